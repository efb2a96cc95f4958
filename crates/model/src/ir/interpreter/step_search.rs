//! Enumerates the steps of a process by a depth-first search over its atomic moves.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::choices::ChoiceValues;
use super::evaluate::EvaluationScope;
use super::exit_search::StoragePolicy;
use super::packed_state::{pack_state, read_number, unpack_state};
use super::step_graph::{ROOT_NODE, StepGraph, StepSegment};
use super::{
    CLAIM_PID, ChoiceLog, ChoicePosition, Fault, Interpreter, Move, MoveEffects, State, Step,
    StepOutcome,
};
use crate::ir::{Expr, LocationLabel};

/// The depth at which [`Interpreter::endless_step_test`] first runs. It reruns at each doubling.
const FIRST_TEST_DEPTH: usize = 1 << 16;
/// The state limit of [`Interpreter::endless_step_test`] is the current depth divided by this
/// value.
const TEST_LIMIT_DIVISOR: usize = 16;
/// The stack entries below this index keep their moves. Later entries recompute them, to save
/// memory, unless they have more than [`MAX_RECOMPUTED_MOVES`].
const CACHED_STACK_ENTRIES: usize = 1 << 10;
const MAX_RECOMPUTED_MOVES: usize = 16;
/// The maximum number of selected steps that a filtered search compares with a new step for
/// equivalence.
const MAX_COMPARED_STEPS: usize = 8;

/// A predicate that selects the steps to return. The predicate must not read [`Step::choices`].
type StepFilter<'a> = &'a dyn Fn(&Step) -> bool;

/// A state within a step, with all data that determines the step's remaining moves and its result.
struct IntermediateState {
    state: State,
    /// The pid of the process that moves next.
    owner: usize,
    movers: BTreeSet<usize>,
    assertion_failed: bool,
}

impl IntermediateState {
    /// Replaces the contents of `words` by the encoding of this state.
    fn pack_into_words(&self, words: &mut Vec<i32>) {
        words.clear();
        pack_state(&self.state, words);
        words.extend([self.owner as i32, self.assertion_failed.into()]);
        words.extend(self.movers.iter().map(|&pid| pid as i32));
    }

    fn from_packed(mut words: &[i32]) -> IntermediateState {
        IntermediateState {
            state: unpack_state(&mut words),
            owner: read_number(&mut words),
            assertion_failed: read_number(&mut words) != 0,
            movers: words.iter().map(|&pid| pid as usize).collect(),
        }
    }
}

/// A move that is yet to be executed, with its source.
type PendingMove = (IntermediateState, (Move, ChoiceValues));

/// A stored state on the depth-first stack.
struct StackEntry {
    source: Rc<[i32]>,
    node: u32,
    /// The number of moves before `source`, and the end of their choices.
    depth: usize,
    choices_end: ChoicePosition,
    branch_count: usize,
    next_branch_index: usize,
    /// The moves from `source`; empty if the moves are recomputed on backtracking.
    cached_moves: Box<[(Move, ChoiceValues)]>,
}

struct StepSearch<'a> {
    interpreter: &'a Interpreter<'a>,
    pid: usize,
    timeout: bool,
    policy: StoragePolicy,
    steps: Vec<Step>,
    filter: Option<StepFilter<'a>>,
    /// The indices of the finished steps that `filter` accepted.
    selected_indices: Vec<usize>,
    /// The choices and the number of moves on the current path.
    choices: ChoiceLog,
    depth: usize,
    next_test_depth: usize,
    /// The depth-first stack, in ascending order of node index.
    stack: Vec<StackEntry>,
    /// For the encoding of each stored state, its node in `graph`.
    visited: HashMap<Rc<[i32]>, u32>,
    /// A scratch buffer for the encoding of one state.
    words: Vec<i32>,
    graph: StepGraph,
    /// The moves since the last stored state on the current path.
    segment: StepSegment,
}

impl Interpreter<'_> {
    /// Returns the steps of all processes from `state`, ordered by pid.
    pub fn list_steps(&self, state: &State) -> Vec<Step> {
        self.search_system_steps(state, None)
    }

    /// As [`Self::list_steps`], but omits most finished steps that `filter` rejects, and those that
    /// have an equivalent with no more moves. Each process that has a step keeps at least one.
    pub fn list_filtered_steps(&self, state: &State, filter: StepFilter) -> Vec<Step> {
        self.search_system_steps(state, Some(filter))
    }

    fn search_system_steps(&self, state: &State, filter: Option<StepFilter>) -> Vec<Step> {
        let collect_steps = |timeout: bool| -> Vec<Step> {
            (0..state.processes.len())
                .flat_map(|pid| self.search_process_steps(state, pid, timeout, filter))
                .collect()
        };
        let steps = collect_steps(false);
        if steps.is_empty() { collect_steps(true) } else { steps }
    }

    /// Returns the steps of [`State::claim`] from `state`.
    pub fn list_claim_steps(&self, state: &State) -> Vec<Step> {
        self.list_process_steps(state, CLAIM_PID, false)
    }

    /// Returns the steps that process `pid` starts from `state`. `timeout` applies to the first
    /// move.
    pub fn list_process_steps(&self, state: &State, pid: usize, timeout: bool) -> Vec<Step> {
        self.search_process_steps(state, pid, timeout, None)
    }

    fn search_process_steps(
        &self,
        state: &State,
        pid: usize,
        timeout: bool,
        filter: Option<StepFilter>,
    ) -> Vec<Step> {
        let mut search = StepSearch {
            interpreter: self,
            pid,
            timeout,
            policy: StoragePolicy::new(state),
            steps: Vec::new(),
            filter,
            selected_indices: Vec::new(),
            words: Vec::new(),
            choices: ChoiceLog::default(),
            depth: 0,
            next_test_depth: FIRST_TEST_DEPTH,
            stack: Vec::new(),
            visited: HashMap::default(),
            graph: StepGraph::default(),
            segment: StepSegment::new(ROOT_NODE, 0, 1),
        };
        let mut pending_move = search.enter_state(IntermediateState {
            state: state.clone(),
            owner: pid,
            movers: BTreeSet::new(),
            assertion_failed: false,
        });
        while let Some(next_move) = pending_move.or_else(|| search.select_next_branch()) {
            pending_move = search.execute_move(next_move).and_then(|next| search.enter_state(next));
        }
        if !search.graph.loops.is_empty() {
            let accept_target = self.model.accept_parity.map(|parity| {
                let mut target = state.clone();
                target.globals.cells[self.get_cell_range(parity).start] ^= 1;
                target
            });
            search.graph.classify_loops(&mut search.steps, accept_target);
        }
        search.steps
    }
}

impl StepSearch<'_> {
    /// Finds the moves from `current`. Returns the only move if `current` need not be stored;
    /// otherwise pushes `current` on the stack, or ends the step there.
    fn enter_state(&mut self, current: IntermediateState) -> Option<PendingMove> {
        let (interpreter, depth) = (self.interpreter, self.depth);
        let scope = EvaluationScope {
            timeout: self.timeout && depth == 0,
            ..EvaluationScope::from_pid(current.owner)
        };
        match interpreter.list_moves_with_values(&current.state, scope) {
            Err((_, fault)) => self.finish_step(current, depth + 1, Some(fault)),
            Ok(mut moves) if moves.len() == 1 && (depth == 0 || !self.policy.is_stored(depth)) => {
                return Some((current, moves.remove(0)));
            }
            Ok(moves) if !moves.is_empty() => self.push_state(current, moves),
            Ok(_) if depth == 0 => {}
            Ok(_)
                if interpreter
                    .get_location(current.state.get_process(current.owner))
                    .must_not_block =>
            {
                let blocked_count =
                    interpreter.iter_transitions(&current.state, current.owner).take(1).count();
                self.finish_step(current, depth + blocked_count, Some(Fault::Blocked));
            }
            Ok(_) => self.finish_step(current, depth, None),
        }
        None
    }

    fn push_state(&mut self, source: IntermediateState, moves: Vec<(Move, ChoiceValues)>) {
        let node = if self.depth == 0 { ROOT_NODE } else { self.visited.len() as u32 + 1 };
        source.pack_into_words(&mut self.words);
        let source: Rc<[i32]> = self.words[..].into();
        let is_cached =
            self.stack.len() < CACHED_STACK_ENTRIES || moves.len() > MAX_RECOMPUTED_MOVES;
        if node != ROOT_NODE {
            self.visited.insert(source.clone(), node);
            self.graph.segments.push((self.segment, node));
        }
        self.stack.push(StackEntry {
            source,
            node,
            depth: self.depth,
            choices_end: self.choices.get_end_position(),
            branch_count: moves.len(),
            next_branch_index: 0,
            cached_moves: if is_cached { moves.into() } else { Box::default() },
        });
    }

    /// Backtracks to the deepest stored state that has a remaining move, and returns that move.
    fn select_next_branch(&mut self) -> Option<PendingMove> {
        loop {
            let entry = self.stack.last_mut()?;
            if entry.next_branch_index < entry.branch_count {
                let (index, source) =
                    (entry.next_branch_index, IntermediateState::from_packed(&entry.source));
                entry.next_branch_index += 1;
                // Only the first entry can depend on `timeout`, and its moves are cached.
                let next_move = entry.cached_moves.get(index).cloned().unwrap_or_else(|| {
                    let scope = EvaluationScope::from_pid(source.owner);
                    let moves = self.interpreter.list_moves_with_values(&source.state, scope);
                    moves.expect("the moves have been listed before").swap_remove(index)
                });
                self.depth = entry.depth;
                self.choices.truncate_to_position(entry.choices_end);
                self.choices.record_choice(index, entry.branch_count);
                self.segment = StepSegment::new(entry.node, index, entry.branch_count);
                return Some((source, next_move));
            }
            self.stack.pop();
        }
    }

    /// Executes the move `chosen` on `next`. Returns the result if the step continues from a state
    /// that is not stored yet.
    fn execute_move(
        &mut self,
        (mut next, (chosen, values)): PendingMove,
    ) -> Option<IntermediateState> {
        let (interpreter, mut effects) = (self.interpreter, MoveEffects::default());
        let timeout = self.timeout && self.depth == 0;
        let result = interpreter.execute_move_with_values(
            &mut next.state,
            (chosen, values),
            timeout,
            &mut effects,
        );
        self.depth += 1;
        self.segment.move_count += 1;
        next.owner = chosen.get_last_transition().pid;
        next.movers.extend([chosen.mover.pid, next.owner]);
        next.assertion_failed |= effects.assertion_failed;
        if result.is_err() || !interpreter.get_edge(chosen.get_last_transition()).is_atomic {
            self.finish_step(next, self.depth, result.err());
            return None;
        } else if self.is_proved_nonterminating(&next) {
            self.push_step(next, self.depth, 0, |_| StepOutcome::Fault(Fault::EndlessStep));
            return None;
        }
        self.segment.is_accepting |= interpreter.model.accept_parity.is_some()
            && interpreter
                .evaluate_global_expr(&next.state, &Expr::AnyAtLabel(LocationLabel::Accept))
                == Ok(1);
        next.pack_into_words(&mut self.words);
        let Some(&node) = self.visited.get(&self.words[..]) else { return Some(next) };
        self.graph.segments.push((self.segment, node));
        if let Ok(index) = self.stack.binary_search_by_key(&node, |entry| entry.node) {
            let stack_depth = self.stack[index].depth;
            self.graph.loops.push((self.steps.len(), node));
            self.push_step(next, self.depth, self.depth - stack_depth, |_| StepOutcome::Loop);
        }
        None
    }

    /// Returns whether the step is known to reach no exit from `current`, before a state repeats.
    fn is_proved_nonterminating(&mut self, current: &IntermediateState) -> bool {
        let (interpreter, state, owner) = (self.interpreter, &current.state, current.owner);
        let is_test_due = self.depth == self.next_test_depth;
        if is_test_due {
            self.next_test_depth *= 2;
        }
        let test = interpreter.endless_step_test.filter(|_| is_test_due);
        interpreter.is_at_inescapable_location(state, owner)
            || test.is_some_and(|test| {
                test(interpreter, state, owner, self.depth / TEST_LIMIT_DIVISOR)
            })
    }

    /// Records a step of `move_count` moves that ends in `last`, or in `error` if there is one.
    fn finish_step(&mut self, last: IntermediateState, move_count: usize, error: Option<Fault>) {
        if self.segment.source_node != ROOT_NODE {
            self.graph.exit_nodes.push(self.segment.source_node);
        }
        let interpreter = self.interpreter;
        self.push_step(last, move_count, 0, |mut state| {
            interpreter.clear_transients(&mut state);
            error.map_or(StepOutcome::Next(state), StepOutcome::Fault)
        });
    }

    fn push_step(
        &mut self,
        last: IntermediateState,
        move_count: usize,
        loop_length: usize,
        create_outcome: impl FnOnce(State) -> StepOutcome,
    ) {
        let IntermediateState { state, owner, mut movers, assertion_failed } = last;
        movers.insert(owner);
        let step = Step {
            pid: self.pid,
            choices: ChoiceLog::default(),
            move_count,
            loop_length,
            movers,
            timeout: self.timeout,
            assertion_failed,
            outcome: create_outcome(state),
        };
        match self.select_step_index(&step) {
            Some(index) if index < self.steps.len() => {
                self.steps[index] = Step { choices: self.choices.clone(), ..step };
            }
            Some(_) => self.steps.push(Step { choices: self.choices.clone(), ..step }),
            None => {}
        }
    }

    /// Returns the index at which `step` is recorded, or `None` if the filter omits it.
    fn select_step_index(&mut self, step: &Step) -> Option<usize> {
        let end = self.steps.len();
        let Some(filter) = self.filter.filter(|_| matches!(step.outcome, StepOutcome::Next(_)))
        else {
            return Some(end);
        };
        if !filter(step) {
            return (end == 0).then_some(end);
        }
        let is_equivalent = |&index: &usize| {
            let other = &self.steps[index];
            (&other.outcome, &other.movers, other.assertion_failed)
                == (&step.outcome, &step.movers, step.assertion_failed)
        };
        // Comparing at most `MAX_COMPARED_STEPS` recent steps keeps the search linear.
        let mut candidates = self.selected_indices.iter().rev().take(MAX_COMPARED_STEPS).copied();
        if let Some(index) = candidates.find(is_equivalent) {
            return (step.move_count < self.steps[index].move_count).then_some(index);
        }
        self.selected_indices.push(end);
        Some(end)
    }
}
