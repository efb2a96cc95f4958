//! Compiles the IR to machine code with Cranelift. Independent of the state store.
//!
//! A model is compiled once. The code operates on unpacked state vectors and is shared by all
//! instances of a process type, so neither a wider value nor a new process requires recompilation.
//!
//! Invariant: the code produces the same successors and run-time errors as the interpreter.
//! [`StateSample::compare_with_interpreter`] checks this, and the tests run it on generated models.

mod atomic_loop;
mod differential;
mod emit;
mod generator;
mod jit;
mod layout;
mod location_info;
mod path_executor;
mod process_system;
mod program;
mod runtime;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub use differential::StateSample;
pub(crate) use generator::CompiledGenerator;
pub(crate) use path_executor::PathExecutor;

use crate::analysis::ValueRanges;
use crate::ir::interpreter::{Fault, Interpreter, State};
use crate::ir::{Expr, IrModel, LocationId, MAX_PROCESSES, ProcessTypeId, StatementId};
use crate::system::{AUTOMATON_STATE_MASK, StateBatch, SuccessorGenerator, TransitionSystem};
use layout::{StateLayout, VariableStorage};
use location_info::LocationInfo;
use program::{CodegenProgram, FunctionId};
use runtime::{
    ChannelOffset, CompiledFunction, LocationEntry, ProcessTypeEntry, RuntimeTables, SlotEntry,
};

/// Offsets within a state vector must fit the signed 32-bit displacement of an instruction, with a
/// margin.
const MAX_VECTOR_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, Default, Debug)]
pub struct CompileOptions {
    /// Whether to record statement coverage.
    pub track_coverage: bool,
    /// Whether Cranelift's optimiser runs.
    pub optimise: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("run-time error in the initial state: {0}")]
    Setup(Fault),
    #[error("the model is too large: {0}")]
    TooLarge(&'static str),
    #[error("code generation failed: {0}")]
    Backend(String),
}

pub struct CompiledModel {
    layout: StateLayout,
    tables: RuntimeTables,
    initial_states: StateBatch,
    propositions: Vec<CompiledFunction>,
    end_conditions: Vec<CompiledFunction>,
    /// The invariants that may raise a run-time error, which each expansion evaluates.
    fallible_invariants: Vec<CompiledFunction>,
    /// For each never claim, the range of its location entries.
    claims: Vec<Range<usize>>,
    has_rendezvous: bool,
    has_timeout: bool,
    /// A flag for each statement that has executed, followed by a flag for each process type that
    /// has looped within a step.
    coverage_flags: Vec<AtomicBool>,
    /// The offset of the byte that holds [`IrModel::accept_parity`].
    accept_parity_offset: Option<usize>,
    channels: Box<[ChannelOffset]>,
    /// For each variable, whether it is a global that no compiled expression loads.
    is_write_only: Vec<bool>,
    /// Keeps alive the executable memory and the function address table that the code refers to.
    _code: (memmap2::Mmap, Box<[AtomicUsize]>),
    _data: Vec<std::sync::Arc<[i32]>>,
}

impl CompiledModel {
    pub fn new(
        model: &IrModel,
        propositions: &[Expr],
        options: CompileOptions,
    ) -> Result<CompiledModel, CompileError> {
        let interpreter = Interpreter::new(model);
        let ranges = ValueRanges::new(
            model,
            interpreter.create_first_initial_state().map_err(CompileError::Setup)?,
        );
        check_limits(&ranges)?;
        let location_infos: Vec<LocationInfo> =
            model.iter_process_type_ids().map(|id| LocationInfo::new(&ranges, id)).collect();
        let layout = StateLayout::new(&ranges, &location_infos);
        let mut conditions: Vec<Expr> =
            propositions.iter().chain(&model.end_conditions).cloned().collect();
        let first_invariant_index = conditions.len();
        conditions.extend(ranges.iter_fallible_invariants().cloned());
        let mut initial = StateBatch::new(layout.initial_vector_length);
        for state in interpreter.iter_initial_states() {
            initial.push(&layout.encode_initial_state(&interpreter, &state));
        }
        let program = CodegenProgram::new(&ranges, &location_infos, &layout, &conditions, options);
        let memory = jit::compile_program(&program)?;
        let get_function = |function: FunctionId| {
            let address =
                program.addresses[program.functions.binary_search(&function).ok()?].load(Relaxed);
            // SAFETY: `jit` stored at `address` a function with this signature, in the host's C
            // calling convention, and `memory` lives as long as the result.
            Some(unsafe {
                std::mem::transmute::<*const (), CompiledFunction>(
                    std::ptr::with_exposed_provenance(address),
                )
            })
        };
        let tables = build_runtime_tables(&program, get_function);
        let get_condition_functions = |range: Range<usize>| {
            range.filter_map(|index| get_function(FunctionId::Proposition(index))).collect()
        };
        let get_entry_range = |claim: &ProcessTypeId| {
            let first = tables.process_types[claim.0].first_entry;
            first..first + model[*claim].locations.len()
        };
        Ok(CompiledModel {
            initial_states: initial,
            is_write_only: find_write_only_globals(model, &conditions),
            _data: model.tables.clone(),
            propositions: get_condition_functions(0..propositions.len()),
            end_conditions: get_condition_functions(propositions.len()..first_invariant_index),
            fallible_invariants: get_condition_functions(first_invariant_index..conditions.len()),
            claims: model.claims.iter().map(get_entry_range).collect(),
            has_rendezvous: location_infos
                .iter()
                .any(|location_info| location_info.may_send_rendezvous.contains(&true)),
            has_timeout: model
                .process_types
                .iter()
                .flat_map(|process_type| process_type.iter_expressions())
                .any(|expr| *expr == Expr::Timeout),
            coverage_flags: (0..model.statements.len() + model.process_types.len())
                .map(|_| AtomicBool::new(false))
                .collect(),
            accept_parity_offset: model.accept_parity.map(|id| {
                match &layout.variable_storage[id.0] {
                    VariableStorage::Cells(cell) => cell.offset,
                    VariableStorage::Constant(_) => {
                        unreachable!("an edge assigns the accept parity")
                    }
                }
            }),
            _code: (memory, program.addresses),
            channels: program.channels,
            tables,
            layout,
        })
    }

    /// Returns `state_vector` in the interpreter's representation. If `claim` is given, the
    /// automaton state is decoded as that claim's location.
    pub fn decode_state(
        &self,
        interpreter: &Interpreter,
        claim: Option<ProcessTypeId>,
        state_vector: &[u64],
    ) -> State {
        self.layout.decode_state(interpreter, claim, state_vector)
    }

    /// Returns the location of `claim` for each automaton state. The first is the start location.
    pub fn get_claim_locations(&self, claim: ProcessTypeId) -> &[LocationId] {
        &self.layout.locations[claim.0]
    }

    /// Returns whether `statement` executed in a finished search. Requires statement coverage in
    /// the compile options.
    pub fn is_statement_reached(&self, statement: StatementId) -> bool {
        self.coverage_flags[statement.0].load(Relaxed)
    }

    /// Returns whether an instance of `process_type` closed a loop within a step, in a finished
    /// search.
    pub fn has_looped_within_step(&self, process_type: ProcessTypeId) -> bool {
        self.coverage_flags[self.get_loop_flag_index(process_type)].load(Relaxed)
    }

    fn get_loop_flag_index(&self, process_type: ProcessTypeId) -> usize {
        self.coverage_flags.len() - self.tables.process_types.len() + process_type.0
    }
}

/// Returns for each variable whether it is a global that neither a process of `model` nor one of
/// `conditions` loads.
fn find_write_only_globals(model: &IrModel, conditions: &[Expr]) -> Vec<bool> {
    let mut is_write_only: Vec<bool> =
        model.variables.iter().map(|variable| variable.owner.is_none()).collect();
    let statements =
        model.process_types.iter().flat_map(|process_type| process_type.iter_expressions());
    for expr in statements.chain(conditions.iter().flat_map(Expr::iter_nodes)) {
        if let Expr::Load(lvalue) = expr {
            is_write_only[lvalue.variable.0] = false;
        }
    }
    is_write_only
}

fn check_limits(ranges: &ValueRanges) -> Result<(), CompileError> {
    let model = ranges.model;
    let channel_cells = |channel: &crate::ir::ChannelDeclaration| {
        1 + model[channel.channel_type].capacity * model[channel.channel_type].fields.len()
    };
    let locals = model
        .process_types
        .iter()
        .flat_map(|process_type| &process_type.channels)
        .map(channel_cells);
    let cells = |is_local: bool| {
        model
            .variables
            .iter()
            .filter(move |variable| variable.owner.is_some() == is_local)
            .map(|variable| variable.count_cells())
    };
    let processes = if ranges.spawned_types.is_empty() {
        ranges.initial_state.processes.len()
    } else {
        MAX_PROCESSES
    };
    let max_cell_count =
        cells(false).chain(model.channels.iter().map(channel_cells)).sum::<usize>()
            + processes * cells(true).chain(locals).sum::<usize>();
    if max_cell_count * 4 > MAX_VECTOR_BYTES {
        Err(CompileError::TooLarge("the maximum size of a state exceeds the limit of 1 GiB"))
    } else if !ranges.spawned_types.is_empty() && model.process_types.len() > 256 {
        Err(CompileError::TooLarge("a model that uses `run` may have at most 256 process types"))
    } else if model
        .claims
        .iter()
        .any(|&claim| model[claim].locations.len() > AUTOMATON_STATE_MASK as usize)
    {
        Err(CompileError::TooLarge("a never claim may have at most 65,535 states"))
    } else {
        Ok(())
    }
}

fn build_runtime_tables(
    program: &CodegenProgram,
    get_function: impl Fn(FunctionId) -> Option<CompiledFunction>,
) -> RuntimeTables {
    let (model, layout) = (program.ranges.model, program.layout);
    let (mut entries, mut process_types) = (Vec::new(), Vec::new());
    for id in model.iter_process_type_ids() {
        let channels = ChannelOffset::iter_frame_channels(&layout.frames[id.0], 0, 0).collect();
        process_types.push(ProcessTypeEntry {
            first_entry: entries.len(),
            channels,
            priority: get_function(FunctionId::Priority(id)),
        });
        entries.extend(layout.locations[id.0].iter().map(|&location_id| {
            let location = &model[id][location_id];
            LocationEntry {
                expand: get_function(FunctionId::Expansion(id, location_id))
                    .unwrap_or(runtime::expand_empty_location),
                receive: get_function(FunctionId::Receive(id, location_id))
                    .unwrap_or(runtime::expand_empty_location),
                receive_mask: location
                    .edges
                    .iter()
                    .fold(0, |bits, edge| bits | program.compute_receive_mask(id, edge)),
                number: location.number,
                labels: [location.accept, location.progress],
                valid_end: location.valid_end,
                must_not_block: location.must_not_block,
                is_inescapable: program.location_infos[id.0].is_inescapable[location_id.0],
                may_send_rendezvous: program.location_infos[id.0].may_send_rendezvous
                    [location_id.0],
            }
        }));
    }
    RuntimeTables {
        slot_entries: layout
            .slots
            .iter()
            .map(|slot| SlotEntry {
                offset: slot.offset,
                first_entry: process_types[slot.predicted_type as usize].first_entry as u32,
            })
            .collect(),
        entries,
        process_types,
        slots: layout.slots.clone(),
        global_channel_count: model.channels.len(),
        stores_process_count: layout.stores_process_count,
        process_type_mask: if layout.has_spawns { 0xff } else { 0 },
        location_shift: 8 * layout.location_cell.offset as u32,
        location_mask: (1 << layout.location_cell.storage.bit_count) - 1,
    }
}

// SAFETY: the initial states and the code use one layout, and the code preserves its value ranges.
unsafe impl TransitionSystem for CompiledModel {
    fn get_initial_states(&self) -> StateBatch {
        self.initial_states.clone()
    }

    fn get_max_process_count(&self, vector_length: usize) -> usize {
        self.layout.count_slots(vector_length)
    }

    fn create_generator<'a>(
        &'a self,
        cancellation: &'a AtomicBool,
    ) -> Box<dyn SuccessorGenerator + 'a> {
        Box::new(CompiledGenerator::new(self, cancellation))
    }

    fn get_coverage_flags(&self) -> &[AtomicBool] {
        &self.coverage_flags
    }
}
