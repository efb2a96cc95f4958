//! Emits the code that tests and executes edges, and the expansion function of a location.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use foldhash::HashMap;

use super::{FunctionEmitter, IntegerOperand, MemoryAddress};
use crate::codegen::layout::MemoryCell;
use crate::codegen::program::FunctionId;
use crate::codegen::runtime::{self, WorkerContext};
use crate::ir::{Edge, Expr, LValue, LocationId, ProcessTypeId, ScalarType, Transfer};

/// How the emitted code handles an enabled edge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecutionMode {
    /// Only tests the edge.
    TestOnly,
    /// Executes the edge on a copy of the source state.
    OnCopy,
    /// Executes the edge on the current state. If `is_guard_tested`, the guard is known to hold.
    InPlace { is_guard_tested: bool },
}

/// The enabledness flag of each edge emitted so far, if a later edge yields to it.
pub struct PriorityGuards {
    enabled: Vec<Option<Value>>,
    is_required: Vec<bool>,
    /// By start index, the end index and the value of the last disjunction of flags that was
    /// emitted.
    unions: HashMap<usize, (usize, Option<Value>)>,
}

impl PriorityGuards {
    pub fn new(edges: &[Edge], requires_all: bool) -> PriorityGuards {
        let mut range_ends = vec![0; edges.len()];
        for range in edges.iter().flat_map(|edge| &edge.yields_to).filter(|range| !range.is_empty())
        {
            range_ends[range.start] = range.end.max(range_ends[range.start]);
        }
        let covered = range_ends.iter().enumerate().scan(0, |end, (index, &range_ends)| {
            *end = range_ends.max(*end);
            Some(requires_all || index < *end)
        });
        PriorityGuards {
            enabled: Vec::new(),
            is_required: covered.collect(),
            unions: HashMap::default(),
        }
    }

    pub fn skip_edge(&mut self) {
        self.enabled.push(None);
    }

    pub fn get_enabled_flags(&self) -> &[Option<Value>] {
        &self.enabled
    }
}

impl<'a> FunctionEmitter<'a, '_> {
    /// Emits `edge`, the next edge of a location, so that the code from `body` runs unless the edge
    /// yields. That code jumps to the block passed to `body` if the edge is disabled. `body`
    /// returns whether the code falls through for an enabled edge.
    pub fn emit_prioritized_edge(
        &mut self,
        guards: &mut PriorityGuards,
        edge: &'a Edge,
        body: impl FnOnce(&mut Self, Block) -> bool,
    ) {
        let mut any = None;
        for range in &edge.yields_to {
            let (end, mut union) = guards
                .unions
                .get(&range.start)
                .copied()
                .filter(|cached| cached.0 <= range.end)
                .unwrap_or((range.start, None));
            for &enabled in &guards.enabled[end..range.end] {
                union = self.emit_optional_or(union, enabled);
            }
            guards.unions.insert(range.start, (range.end, union));
            any = self.emit_optional_or(any, union);
        }
        let (disabled, process) = (self.create_block(), self.process);
        if let Some(any) = any {
            let is_unblocked = self.emit_comparison(IntCC::Equal, any, 0);
            self.emit_jump_unless(is_unblocked, disabled);
        }
        let (state, is_first_statement) = (self.state, self.is_first_statement);
        self.site.transfer = edge.transfer.as_ref();
        let falls_through = body(self, disabled);
        (self.state, self.is_first_statement, self.process) = (state, is_first_statement, process);
        if !falls_through || !guards.is_required[guards.enabled.len()] {
            if falls_through {
                self.emit_jump(disabled);
            }
            self.enter_block(disabled);
            return guards.skip_edge();
        }
        let next = self.create_block();
        guards.enabled.push(Some(self.builder.append_block_param(next, I8)));
        for (value, following) in [(1, disabled), (0, next)] {
            let value = self.builder.ins().iconst(I8, value);
            self.builder.ins().jump(next, &[value.into()]);
            self.enter_block(following);
        }
    }

    fn emit_optional_or(&mut self, left: Option<Value>, right: Option<Value>) -> Option<Value> {
        left.zip(right).map(|(left, right)| self.builder.ins().bor(left, right)).or(left).or(right)
    }

    /// Emits the enabledness flag of `edge`, which has no transfer, without a branch where
    /// possible.
    pub fn emit_guard_flag(&mut self, guards: &mut PriorityGuards, edge: &Edge) {
        let enabled = self.emit_condition(&edge.guard);
        guards.enabled.push(Some(enabled));
    }

    /// Emits the function that generates all successors of a process at `location`.
    pub fn emit_expansion(&mut self, process_type: ProcessTypeId, location: LocationId) {
        let edges = &self.program.ranges.model[process_type][location].edges;
        let mut guards = PriorityGuards::new(edges, false);
        for (index, edge) in edges.iter().enumerate() {
            if self.program.is_passive_receive(process_type, edge) {
                guards.skip_edge();
                continue;
            }
            self.emit_prioritized_edge(&mut guards, edge, |emitter, disabled| {
                emitter.discard_block = Some(disabled);
                if !edge.choices.is_empty() {
                    emitter.emit_choice_loops(process_type, edge, disabled);
                    return false;
                }
                let rendezvous = emitter.program.location_infos[process_type.0].may_send_rendezvous
                    [location.0]
                    .then(|| {
                        (
                            FunctionId::SenderActions(process_type, location, index),
                            emitter.create_block(),
                        )
                    });
                if emitter.emit_guard_and_transfer(
                    edge,
                    ExecutionMode::OnCopy,
                    disabled,
                    rendezvous,
                ) {
                    emitter.emit_actions_and_continuation(process_type, edge);
                } else if rendezvous.is_none() {
                    return false;
                } else {
                    rendezvous.into_iter().for_each(|(_, accepted)| emitter.enter_block(accepted));
                    return true;
                }
                if let Some((_, accepted)) = rendezvous {
                    emitter.emit_jump(accepted);
                    emitter.enter_block(accepted);
                }
                true
            });
        }
        self.emit_return_output();
    }

    /// Emits the test and the transfer of `edge`, jumping to `disabled` if it is disabled. An
    /// accepted rendezvous send jumps to the block in `rendezvous`, with its successors already
    /// generated. Returns whether the code can fall through, with the actions still to execute.
    pub fn emit_guard_and_transfer(
        &mut self,
        edge: &Edge,
        mode: ExecutionMode,
        disabled: Block,
        rendezvous: Option<(FunctionId, Block)>,
    ) -> bool {
        if mode != (ExecutionMode::InPlace { is_guard_tested: true }) {
            self.emit_guard(&edge.guard, disabled);
        }
        let Some(transfer) = &edge.transfer else {
            self.emit_edge_start(mode);
            return true;
        };
        let (source, transferred, mut falls_through) = (self.state, self.create_block(), false);
        let fields = if mode == ExecutionMode::TestOnly { 0 } else { transfer.count_fields() };
        let message =
            (0..fields).map(|_| self.builder.append_block_param(transferred, I32)).collect();
        self.emit_for_each_channel_type(transfer.get_channel(), |emitter, queue| {
            emitter.state = source;
            let message = match transfer {
                Transfer::Receive { .. } if queue.layout.capacity == 0 => {
                    return emitter.emit_jump(disabled);
                }
                Transfer::Receive { pattern, keep, .. } => {
                    let Some(position) =
                        emitter.emit_message_search(queue, pattern, true, disabled)
                    else {
                        return;
                    };
                    emitter.emit_edge_start(mode);
                    if mode == ExecutionMode::TestOnly {
                        Vec::new()
                    } else {
                        emitter.emit_receive(queue, position, *keep)
                    }
                }
                Transfer::Send { values, sorted, .. } => {
                    if queue.layout.capacity > 0 {
                        let length = emitter.load_queue_length(queue);
                        let has_capacity = emitter.emit_comparison(
                            IntCC::UnsignedLessThan,
                            length,
                            queue.layout.capacity,
                        );
                        emitter.emit_jump_unless(has_capacity, disabled);
                    }
                    if values.len() != queue.layout.fields.len() {
                        return emitter.emit_error();
                    } else if let Some(rendezvous) =
                        rendezvous.filter(|_| queue.layout.capacity == 0)
                    {
                        return emitter.emit_offer(edge, queue, values, disabled, rendezvous);
                    }
                    emitter.emit_edge_start(mode);
                    let message = emitter.emit_message_values(
                        queue,
                        if mode == ExecutionMode::TestOnly { &[] } else { values },
                    );
                    if mode != ExecutionMode::TestOnly {
                        emitter.emit_send(queue, &message, *sorted);
                    }
                    message
                }
            };
            let arguments: Vec<_> = message.into_iter().map(Into::into).collect();
            emitter.builder.ins().jump(transferred, &arguments);
            falls_through = true;
        });
        if falls_through {
            self.enter_block(transferred);
            self.message = message;
            self.state = if mode == ExecutionMode::OnCopy { self.get_output() } else { source };
        }
        falls_through
    }

    /// Emits the start of an enabled edge, and makes the state that it modifies the current state.
    pub fn emit_edge_start(&mut self, mode: ExecutionMode) {
        if mode != ExecutionMode::OnCopy {
            return;
        }
        if self.program.tests_enabledness {
            let is_testing_enabledness =
                self.load_context_byte(offset_of!(WorkerContext, is_testing_enabledness));
            self.emit_exit_if(is_testing_enabledness, |emitter| {
                let output = emitter.get_output();
                let found = emitter.builder.ins().iadd_imm_u(output, 1);
                emitter.builder.ins().return_(&[found]);
            });
        }
        let (source_address, destination) = (
            MemoryAddress { base: self.state, offset: 0 },
            MemoryAddress { base: self.get_output(), offset: 0 },
        );
        if self.program.layout.has_spawns {
            let byte_count = self.emit_vector_bytes();
            self.emit_dynamic_copy(source_address, destination, byte_count);
        } else {
            // The padding of state vectors allows rounding the copy up to a whole SIMD register.
            let byte_count = self.program.layout.initial_vector_length * 8;
            self.emit_copy(
                source_address,
                destination,
                if byte_count > 8 { byte_count.next_multiple_of(16) } else { byte_count },
            );
        }
        self.state = destination.base;
    }

    fn emit_vector_bytes(&mut self) -> Value {
        match self.program.layout.has_spawns {
            true => self.load_context_word(offset_of!(WorkerContext, vector_bytes)),
            false => self.emit_word_constant(self.program.layout.initial_vector_length * 8),
        }
    }

    pub fn emit_coverage_update(&mut self, statement: IntegerOperand) {
        if self.program.options.track_coverage {
            let (base, one) = (
                self.load_context_word(offset_of!(WorkerContext, coverage_flags)),
                self.emit_i32_constant(1),
            );
            let flag = match statement {
                IntegerOperand::Constant(offset) => MemoryAddress { base, offset },
                IntegerOperand::Dynamic(index) => {
                    self.emit_element_address(MemoryAddress { base, offset: 0 }, index, 1)
                }
            };
            self.store_cell(flag, MemoryCell { offset: 0, storage: ScalarType::BYTE }, one);
        }
    }

    /// Emits the actions of `edge`, which follow its transfer.
    pub fn emit_edge_actions(&mut self, edge: &Edge) {
        self.emit_coverage_update(IntegerOperand::Constant(edge.statement.0));
        self.emit_actions(&edge.actions);
    }

    /// Emits the update of the last mover, which follows the actions of `edge`.
    pub fn emit_last_mover_update(&mut self, process_type: ProcessTypeId, edge: &Edge) {
        let model = &self.program.ranges.model;
        if let Some(variable) = model.last_mover.filter(|_| !self.program.is_claim(process_type))
            && !model[process_type][edge.target].must_not_block
        {
            let pid = self.emit_value(&Expr::Pid);
            self.emit_assignment(&LValue::from_scalar(variable), pid);
        }
        self.is_first_statement = false;
    }

    pub fn emit_location_update(&mut self, process_type: ProcessTypeId, location: LocationId) {
        let slot = self.emit_state_address(self.process.slot);
        let code = self.emit_i32_constant(
            self.program.layout.location_codes[process_type.0][location.0] as i32,
        );
        let monitor = MemoryCell { offset: 0, storage: ScalarType::with_bit_count(16, false) };
        self.store_cell(
            slot,
            if self.program.is_claim(process_type) {
                monitor
            } else {
                self.program.layout.location_cell
            },
            code,
        );
    }

    /// Emits the actions of `edge`, whose transfer is complete, and the rest of its step.
    pub fn emit_actions_and_continuation(&mut self, process_type: ProcessTypeId, edge: &'a Edge) {
        self.emit_edge_actions(edge);
        self.emit_continuation(process_type, edge);
    }

    /// Emits the edges that are inlined after `edge`, whose actions are complete. Returns the last
    /// edge of that chain.
    pub fn emit_inlined_chain(
        &mut self,
        process_type: ProcessTypeId,
        mut edge: &'a Edge,
    ) -> &'a Edge {
        loop {
            self.emit_last_mover_update(process_type, edge);
            if self.program.reads_locations && !edge.is_exit() {
                self.emit_location_update(process_type, edge.target);
            }
            if !edge.is_atomic
                || !self.program.location_infos[process_type.0].is_inlined[edge.target.0]
            {
                return edge;
            }
            edge = &self.program.ranges.model[process_type][edge.target].edges[0];
            self.site.transfer = None;
            self.emit_edge_actions(edge);
        }
    }

    /// Emits the rest of the step after the actions of `edge`, outside a region.
    pub fn emit_continuation(&mut self, process_type: ProcessTypeId, edge: &'a Edge) {
        let last = self.emit_inlined_chain(process_type, edge);
        match self.program.location_infos[process_type.0].region_entries[last.target.0] {
            Some((region, entry)) if last.is_atomic => {
                let callee = self.load_function_address(FunctionId::Region(process_type, region));
                let arguments = [
                    self.emit_word_constant(entry),
                    self.state,
                    self.emit_operand(self.process.slot),
                    self.emit_operand(self.process.pid),
                ];
                let output = self.call_address(callee, arguments);
                self.builder.def_var(self.output, output);
            }
            _ if last.is_atomic => self.emit_deferral(process_type, last.target),
            _ => self.emit_step_end(process_type, Some(last.target).filter(|_| !last.is_exit())),
        }
    }

    /// Emits the code that makes the current state a successor, with the process at `location`, or
    /// `None` after an exit.
    pub fn emit_step_end(&mut self, process_type: ProcessTypeId, location: Option<LocationId>) {
        location.into_iter().for_each(|location| self.emit_location_update(process_type, location));
        let transients = self.program.layout.transients.clone();
        self.emit_zero_fill(
            MemoryAddress { base: self.state, offset: transients.start },
            transients.len(),
        );
        let byte_count = self.emit_vector_bytes();
        let next = self.builder.ins().iadd(self.state, byte_count);
        let limit = self.load_context_word(offset_of!(WorkerContext, limit));
        let next = self.builder.ins().umin(next, limit);
        self.builder.def_var(self.output, next);
    }

    pub fn emit_deferral(&mut self, process_type: ProcessTypeId, location: LocationId) {
        self.emit_location_update(process_type, location);
        let pid = self.emit_operand(self.process.pid);
        self.call_routine(runtime::defer_state, &[pid]);
    }
}
