//! Exhaustive enumeration of the input vectors, with the compiled successor generator.
//!
//! Inputs are chosen before any object moves, so each vector's states are searched independently,
//! in a cache-resident table that is then cleared. The tests compare the results with the LTL
//! search.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, PoisonError};

use foldhash::HashSet;
use rayon::prelude::*;

use super::promela::{GeneratedPromela, TranslationPlan};
use super::reachable_states::{CheckedGenerator, ReachableStates};
use super::state_graph::VectorStateGraph;
use super::trace::get_global_value;
use super::uml::{Decision, UmlType};
use super::{ClaimsError, InputResult, create_input_error};
use crate::codegen::{self, CompiledModel};
use crate::diagnostics::Diagnostic;
use crate::ir::interpreter::Interpreter;
use crate::ir::{Expr, IrModel};
use crate::search::{SearchControl, Stop};
use crate::support::MemoryLimit;
use crate::system::{Events, StateBatch};
use crate::verify::{self, SearchExecutor, VerifyOptions};

/// The bit of an outcome set that means that no run terminates. The other bits are then the values
/// that recur.
pub const NON_TERMINATING: u64 = 1 << 63;
const MAX_DECISION_VALUES: usize = 63;
/// The maximum value count of an integer for one input vector. Above it, the integer is reported as
/// unbounded.
const MAX_INTEGER_VALUES: usize = 1 << 16;
/// The number of parallel tasks that suffices for load balancing.
const MIN_TASK_COUNT: usize = 256;
/// The minimum vector count at which optimising the machine code is profitable.
const MIN_VECTORS_TO_OPTIMISE: usize = 1 << 14;
const READY_PROPOSITION: usize = 0;

/// The outcomes of one decision. Bit `i` of a set represents `values[i]`.
pub struct OutcomeTable {
    /// Every reachable value of the decision.
    pub values: Vec<i32>,
    /// For each vector, the set of values in terminal states.
    pub outcomes: Vec<u64>,
    /// For each vector, the set of values that occur on every run. Invalid if the design has a
    /// cycle.
    pub inevitable: Vec<u64>,
}

pub struct InputEnumeration {
    /// One table for each decision of the plan.
    pub tables: Vec<OutcomeTable>,
    pub state_count: usize,
    pub is_cyclic: bool,
}

impl OutcomeTable {
    /// Returns the values in `set`, in ascending order.
    pub fn decode_set(&self, set: u64) -> Vec<i32> {
        let indexed_values = self.values.iter().enumerate();
        let mut members: Vec<i32> =
            indexed_values.filter(|entry| set >> entry.0 & 1 != 0).map(|entry| *entry.1).collect();
        members.sort();
        members
    }

    pub fn encode_value(&self, value: i32) -> u64 {
        self.values.iter().position(|&candidate| candidate == value).map_or(0, |index| 1 << index)
    }
}

/// A [`Table`] that the workers write concurrently.
struct ConcurrentOutcomeTable {
    decision: Decision,
    /// The indices of the propositions for the decision's bits, least significant first.
    bit_propositions: std::ops::Range<usize>,
    values: Mutex<Vec<i32>>,
    outcomes: Vec<AtomicU64>,
    inevitable: Vec<AtomicU64>,
}

struct EnumerationContext<'a> {
    plan: &'a TranslationPlan<'a>,
    promela: &'a GeneratedPromela,
    model: &'a IrModel,
    compiled: &'a CompiledModel,
    /// For each input value but the first: its proposition index, and its term of the vector index.
    index_terms: Vec<(usize, usize)>,
    tables: Vec<ConcurrentOutcomeTable>,
    control: &'a SearchControl,
    memory_limit: MemoryLimit,

    is_cyclic: AtomicBool,
    state_count: AtomicUsize,
}

/// Returns the outcome tables of the decisions in `plan`. Unless `is_strict`, a queue overflow
/// drops the event and a choice without an enabled branch stops its region; otherwise both are
/// errors.
pub fn enumerate_inputs(
    plan: &TranslationPlan,
    settings: &VerifyOptions,
    is_strict: bool,
) -> Result<InputEnumeration, ClaimsError> {
    let (symbols, vectors) = (plan.symbols, plan.scope.count_vectors());
    let (mut propositions, mut index_terms, mut columns) =
        (vec!["ready".to_string()], Vec::new(), Vec::new());
    for input in &plan.scope.inputs {
        for (digit, &value) in input.values.iter().enumerate().skip(1) {
            index_terms.push((propositions.len(), digit * input.stride));
            propositions.push(format!(
                "{} == {}",
                symbols.get_attribute_variable(input.attribute),
                symbols.format_number(value)
            ));
        }
    }
    for &decision in plan.decisions {
        let width =
            if *plan.design.get_decision_type(decision) == UmlType::Boolean { 1 } else { 32 };
        let bits = propositions.len()..propositions.len() + width;
        propositions.extend(
            (0..width)
                .map(|bit| format!("({} >> {bit}) & 1", symbols.get_decision_variable(decision))),
        );
        let [outcomes, inevitable] = [(); 2].map(|()| (0..vectors).map(|_| 0.into()).collect());
        columns.push(ConcurrentOutcomeTable {
            decision,
            bit_propositions: bits,
            values: Mutex::default(),
            outcomes,
            inevitable,
        });
    }
    let mut promela = plan.emit_model(&[])?;
    promela.faults.retain(|_| is_strict);
    let (model, _) = promela.load_model(propositions)?;
    let propositions: Vec<Expr> = model
        .supplied_propositions
        .iter()
        .map(|given_proposition| given_proposition.expr.clone())
        .collect();
    let options = codegen::CompileOptions {
        optimise: vectors >= MIN_VECTORS_TO_OPTIMISE,
        ..Default::default()
    };
    let compiled =
        CompiledModel::new(&model, &propositions, options).map_err(verify::VerifyError::from)?;
    let mut ignore_progress = |_: &str, _| {};
    let executor = SearchExecutor::new(settings, &mut ignore_progress)?;
    let (columns, states, cyclic) = executor.run_search("input vectors", |context| {
        let shared = EnumerationContext {
            plan,
            promela: &promela,
            model: &model,
            compiled: &compiled,
            index_terms,
            tables: columns,
            control: context.control,
            memory_limit: context.memory_limit,
            is_cyclic: false.into(),
            state_count: 0.into(),
        };
        let result = shared.run_tasks();
        result.map(|()| {
            (shared.tables, shared.state_count.into_inner(), shared.is_cyclic.into_inner())
        })
    })?;
    let unwrap_atomics =
        |sets: Vec<AtomicU64>| sets.into_iter().map(AtomicU64::into_inner).collect();
    let table = |column: ConcurrentOutcomeTable| OutcomeTable {
        values: column.values.into_inner().unwrap_or_else(PoisonError::into_inner),
        outcomes: unwrap_atomics(column.outcomes),
        inevitable: unwrap_atomics(column.inevitable),
    };
    Ok(InputEnumeration {
        tables: columns.into_iter().map(table).collect(),
        state_count: states,
        is_cyclic: cyclic,
    })
}

impl EnumerationContext<'_> {
    /// Expands the input choices breadth first until there are enough tasks, then runs the tasks.
    /// Each level assigns one input, so all states of a level are `ready` or none is.
    fn run_tasks(&self) -> Result<(), ClaimsError> {
        let mut generator = CheckedGenerator::new(self.compiled, self.control);
        let mut level = ReachableStates::from_initial_states(self.compiled);
        while level.len() < MIN_TASK_COUNT && !generator.is_true(&level, 0, READY_PROPOSITION) {
            let mut next_level = level.create_empty();
            for index in 0..level.len() {
                generator.append_successors(&level, index, &mut next_level)?;
            }
            level = next_level;
        }
        let run_task =
            |index| EnumerationWorker::new(self, &level).enumerate_subtree(&level, index);
        (0..level.len()).into_par_iter().try_for_each(run_task)
    }

    /// Returns an error if an integer attribute appears unbounded in `states`, or memory is
    /// exhausted.
    fn check_state_bounds(&self, states: &StateBatch) -> Result<(), ClaimsError> {
        let (TranslationPlan { design, symbols, scope, .. }, interpreter) =
            (self.plan, Interpreter::new(self.model));
        let machines = scope.classes.iter().map(|&class| &design[class].machine);
        let mut seen: Vec<_> = (machines.flat_map(|machine| machine.iter_assignments()))
            .filter(|(id, value)| {
                design[*id].kind == UmlType::Integer
                    && value.iter_read_attributes().next().is_some()
            })
            .map(|(id, _)| (id, HashSet::default()))
            .collect();
        for state_vector in states.iter().take(if seen.is_empty() { 0 } else { usize::MAX }) {
            let state = self.compiled.decode_state(&interpreter, None, state_vector);
            for (id, values) in &mut seen {
                values.insert(get_global_value(
                    &interpreter,
                    &state,
                    symbols.get_attribute_variable(*id),
                ));
                if values.len() > MAX_INTEGER_VALUES {
                    let name = design.format_attribute_name(*id);
                    let message =
                        format!("`{name}` is unbounded: it takes over {MAX_INTEGER_VALUES} values");
                    return Err(Box::new(Diagnostic::new_error(design[*id].span, message)).into());
                }
            }
        }
        // The memory limit must also cover the next doubling of `states`.
        match self.memory_limit.get_available_bytes() < 4 * size_of_val(states.as_words()) {
            true => Err(ClaimsError::Stopped(Stop::Memory.to_string())),
            false => Ok(()),
        }
    }

    /// Returns the first design error in `states`, annotated with the inputs of `vector`.
    fn find_design_error(&self, states: &StateBatch, vector: usize) -> Option<Diagnostic> {
        let (TranslationPlan { design, scope, .. }, interpreter) =
            (self.plan, Interpreter::new(self.model));
        let mut fault = states.iter().find_map(|state_vector| {
            let number = get_global_value(
                &interpreter,
                &self.compiled.decode_state(&interpreter, None, state_vector),
                "fault",
            );
            self.promela.faults.get((number as usize).checked_sub(1)?).cloned()
        })?;
        for (index, input) in scope.inputs.iter().enumerate() {
            let value =
                design[input.attribute].kind.format_value(input.get_value_in_vector(vector));
            let prefix = if index == 0 { ", with the inputs" } else { "," };
            fault.message +=
                &format!("{prefix} {} = {value}", design.format_attribute_name(input.attribute));
        }
        Some(fault)
    }
}

struct EnumerationWorker<'a> {
    context: &'a EnumerationContext<'a>,
    generator: CheckedGenerator<'a>,
    successors: ReachableStates<'a>,
    graph: VectorStateGraph<'a>,
    /// For each table: a local copy of its values, and each state's value as a singleton set.
    cached_values: Vec<Vec<i32>>,
    value_sets: Vec<Vec<u64>>,
}

impl<'a> EnumerationWorker<'a> {
    fn new(shared: &'a EnumerationContext, states: &ReachableStates<'a>) -> EnumerationWorker<'a> {
        EnumerationWorker {
            context: shared,
            generator: CheckedGenerator::new(shared.compiled, shared.control),
            successors: states.create_empty(),
            graph: VectorStateGraph::new(states),
            cached_values: vec![Vec::new(); shared.tables.len()],
            value_sets: vec![Vec::new(); shared.tables.len()],
        }
    }

    /// Explores each input vector that extends the choices in the state at `index` of `roots`.
    fn enumerate_subtree(
        &mut self,
        roots: &ReachableStates,
        index: usize,
    ) -> Result<(), ClaimsError> {
        let (mut stack, mut states) = (roots.create_empty(), 0);
        stack.push_state_from(roots, index);
        while let Some(top) = stack.len().checked_sub(1) {
            if self.generator.is_true(&stack, top, READY_PROPOSITION) {
                let index_terms = self.context.index_terms.iter();
                let true_terms =
                    index_terms.filter(|digit| self.generator.is_true(&stack, top, digit.0));
                let vector = true_terms.map(|digit| digit.1).sum();
                self.graph.reset_to_root(&stack, top);
                self.explore_vector(vector)?;
                self.record_outcomes(vector);
                states += self.graph.states.len();
                stack.truncate(top);
            } else {
                self.successors.clear();
                self.generator.append_successors(&stack, top, &mut self.successors)?;
                stack.truncate(top);
                (0..self.successors.len())
                    .for_each(|index| stack.push_state_from(&self.successors, index));
            }
        }
        self.context.state_count.fetch_add(states, Relaxed);
        Ok(())
    }

    /// Builds the state graph of the input `vector` breadth first from its root.
    fn explore_vector(&mut self, vector: usize) -> Result<(), ClaimsError> {
        self.value_sets.iter_mut().for_each(Vec::clear);
        let mut index = 0;
        while index < self.graph.states.len() {
            for column in 0..self.value_sets.len() {
                let set = self.encode_decision_value(column, index)?;
                self.value_sets[column].push(set);
            }
            self.successors.clear();
            let events = self.generator.append_successors(
                &self.graph.states,
                index,
                &mut self.successors,
            )?;
            if events.contains_any(Events::ASSERTION)
                && let Some(fault) =
                    self.context.find_design_error(self.successors.as_batch(), vector)
            {
                return Err(Box::new(fault).into());
            }
            self.graph.add_successors(&self.successors);
            index += 1;
            if index > MAX_INTEGER_VALUES && index.is_power_of_two() {
                self.context.check_state_bounds(self.graph.states.as_batch())?;
            }
        }
        Ok(())
    }

    fn encode_decision_value(&mut self, column: usize, state: usize) -> InputResult<u64> {
        let ConcurrentOutcomeTable { decision, bit_propositions: bits, values, .. } =
            &self.context.tables[column];
        let mut bit = |proposition| self.generator.is_true(&self.graph.states, state, proposition);
        let value = bits
            .clone()
            .rev()
            .fold(0, |high: i32, proposition| high << 1 | i32::from(bit(proposition)));
        let cached_values = &mut self.cached_values[column];
        if !cached_values.contains(&value) {
            let mut values = values.lock().unwrap_or_else(PoisonError::into_inner);
            if !values.contains(&value) {
                values.push(value);
            }
            cached_values.clone_from(&values);
        }
        match cached_values
            .iter()
            .take(MAX_DECISION_VALUES)
            .position(|&candidate| candidate == value)
        {
            Some(index) => Ok(1 << index),
            None => {
                let name = self.context.plan.design.format_decision_name(*decision);
                create_input_error(
                    None,
                    format!(
                        "the decision `{name}` is unbounded: it takes over {MAX_DECISION_VALUES} values"
                    ),
                )
            }
        }
    }

    fn record_outcomes(&mut self, vector: usize) {
        let graph = &mut self.graph;
        let is_acyclic = graph.sort_topologically();
        let recurring = graph.terminal_states.is_empty().then(|| graph.find_bottom_states());
        if !is_acyclic {
            self.context.is_cyclic.store(true, Relaxed);
        }
        for (column, sets) in self.context.tables.iter().zip(&mut self.value_sets) {
            let (final_states, termination_bit) = recurring
                .as_ref()
                .map_or((&graph.terminal_states, 0), |item| (item, NON_TERMINATING));
            let outcome = final_states
                .iter()
                .fold(termination_bit, |accumulator, &state| accumulator | sets[state as usize]);
            column.outcomes[vector].store(outcome, Relaxed);
            for &state in graph.order.iter().rev() {
                let successor_sets =
                    graph.get_targets(state).iter().map(|&item| sets[item as usize]);
                sets[state as usize] |=
                    successor_sets.reduce(|accumulator, set| accumulator & set).unwrap_or(0);
            }
            column.inevitable[vector].store(sets[0], Relaxed);
        }
    }
}
