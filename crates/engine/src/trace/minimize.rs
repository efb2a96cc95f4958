//! Minimises a counterexample on the interpreter, where no reduction hides a step.
//!
//! A reduced search schedules processes that are irrelevant to the violation, and a lasso of the
//! product has extra steps for its automaton. Every shorter candidate is executed and validated, so
//! it is as valid and as fair as the original. The work limit counts moves, not time, so the result
//! is reproducible.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use foldhash::HashSet;

use super::cycle_closure::roll_back_cycle;
use super::recorder::RunRecorder;
use super::stepper::Stepper;
use super::validate::TraceValidator;
use super::{RecordedTrace, StepEnd};
use crate::ir::interpreter::{Fault, Move, MoveEffects, State, TransitionInstance};

/// The minimum work limit, which takes a few milliseconds. The unit of work is an interpreter move
/// on a small state, which costs about thirty transitions of a search.
const MIN_WORK: usize = 12_000;
const TRANSITIONS_PER_WORK: usize = 600;
/// The state size, in cells, that doubles the cost of a move.
const CELLS_PER_WORK: usize = 256;
/// The maximum number of moves in the base run per unit of work, since a candidate may omit most of
/// them.
const BASE_MOVES_PER_WORK: usize = 4;

/// The moves of one step. The last move is paired with the end of the step.
type StepMoves = Vec<(Move, Option<StepEnd>)>;

/// The steps from which candidates are selected. The cycle is not unrolled, so it may be open.
#[derive(Default)]
struct BaseRun {
    steps: Vec<StepMoves>,
    cycle_start: Option<usize>,
}

struct TraceMinimizer<'a> {
    validator: &'a TraceValidator<'a>,
    initial_state: State,
    best: RecordedTrace,
    base_run: BaseRun,
    /// The number of moves that may still be executed.
    remaining_work: usize,
}

fn iter_firings(step: &StepMoves) -> impl DoubleEndedIterator<Item = TransitionInstance> {
    step.iter().flat_map(|(chosen_move, _)| [chosen_move.mover, chosen_move.get_last_transition()])
}

/// Returns a counterexample no longer than `best`, with work in proportion to the
/// `transition_count` of the search. For a lasso, `first_round` is the range of step indices of the
/// cycle before it was unrolled.
pub fn minimize_trace(
    validator: &TraceValidator,
    best: RecordedTrace,
    first_round: Option<Range<usize>>,
    transition_count: usize,
) -> RecordedTrace {
    // A never claim alternates with the system, so no step of either can be removed alone.
    let Some(initial_state) = best.initial_state.clone().filter(|state| state.claim.is_none())
    else {
        return best;
    };
    let work = MIN_WORK + transition_count / TRANSITIONS_PER_WORK;
    // The sizes of the first states suffice, since no candidate has more than `work` moves.
    let (mut max_state_size, mut move_count) = (initial_state.estimate_size(), 0);
    if let Some(mut cursor) = best.create_cursor(validator.interpreter) {
        while move_count < work && cursor.execute_move().is_some() {
            max_state_size = max_state_size.max(cursor.get_state().estimate_size());
            move_count += 1;
        }
    }
    let work = work / (1 + max_state_size / CELLS_PER_WORK);
    let mut minimizer = TraceMinimizer {
        validator,
        initial_state,
        best,
        base_run: BaseRun::default(),
        remaining_work: work,
    };
    minimizer.base_run = minimizer.create_base_run(first_round).unwrap_or_default();
    loop {
        let previous_step_count = minimizer.best.count_steps();
        let firings = minimizer.base_run.steps.iter().flat_map(iter_firings);
        let movers: BTreeSet<usize> = firings.map(|firing| firing.pid).collect();
        for &pid in movers.iter().rev() {
            minimizer.remove_trailing_steps(pid);
            minimizer.remove_local_loops(pid);
        }
        if minimizer.best.count_steps() == previous_step_count || minimizer.remaining_work == 0 {
            break;
        }
    }
    if validator.is_history_independent() {
        minimizer.search_shorter_run();
    }
    minimizer.best
}

impl TraceMinimizer<'_> {
    fn consume_work(&mut self, move_count: usize) -> Option<()> {
        let remaining_work = self.remaining_work.checked_sub(move_count);
        self.remaining_work = remaining_work.unwrap_or(0);
        remaining_work.map(drop)
    }

    /// Returns the steps of the best run up to the end of `first_round`, or `None` if they have too
    /// many moves for the remaining work.
    fn create_base_run(&self, first_round: Option<Range<usize>>) -> Option<BaseRun> {
        let step_count = self.best.count_steps();
        let (cycle_start, step_count) = match first_round {
            Some(round) if round.end < step_count => (Some(round.start), round.end),
            _ => (self.best.cycle_start, step_count),
        };
        let mut cursor = self.best.create_cursor(self.validator.interpreter)?;
        let (mut steps, mut step) = (Vec::new(), Vec::new());
        for _ in 0..BASE_MOVES_PER_WORK * self.remaining_work {
            if steps.len() == step_count {
                return Some(BaseRun { steps, cycle_start });
            }
            let executed = cursor.execute_move()?;
            step.push((executed.executed_move, executed.end.clone()));
            steps.extend(executed.end.map(|_| std::mem::take(&mut step)));
        }
        None
    }

    /// Executes the base run's steps at the indices `kept`, and adopts the result if it is a better
    /// counterexample. `cycle_start` is an index into `kept`. Returns `None` if the result is not
    /// adopted.
    fn try_candidate(&mut self, kept: &[usize], cycle_start: Option<usize>) -> Option<()> {
        self.consume_work(kept.iter().map(|&index| self.base_run.steps[index].len()).sum())?;
        let follow = |run: &mut RunRecorder, indices: &[usize]| {
            let mut moves = indices.iter().flat_map(|&index| &self.base_run.steps[index]);
            moves.try_for_each(|(chosen_move, end)| run.follow_move(*chosen_move, end.as_ref()))
        };
        let (prefix, cycle) = kept.split_at(cycle_start.unwrap_or(kept.len()));
        let mut run = RunRecorder::new(self.validator.interpreter, self.initial_state.clone());
        follow(&mut run, prefix)?;
        // The first round may still overwrite dead variables; the second must then close.
        follow(&mut run, cycle)?;
        let cycle_start = cycle_start.map(|_| run.count_steps());
        follow(&mut run, cycle)?;
        let mut shorter = RecordedTrace { cycle_start, ..run.finish_trace() };
        self.validator.classify_violation(&mut shorter).then_some(())?;
        roll_back_cycle(self.validator.interpreter, &mut shorter);
        self.adopt_run_if_better(shorter)
    }

    /// Adopts `run` if it has the same kind of cause as the best run, and is shorter or replaces an
    /// inexact cycle by an exact one. Returns `None` otherwise.
    fn adopt_run_if_better(&mut self, run: RecordedTrace) -> Option<()> {
        let is_better = (run.is_inexact_cycle, run.count_steps())
            < (self.best.is_inexact_cycle, self.best.count_steps())
            && std::mem::discriminant(&run.cause) == std::mem::discriminant(&self.best.cause)
            && run.find_first_open_loop(self.validator.interpreter).is_none();
        is_better.then(|| {
            self.best = run;
            self.base_run = self.create_base_run(None).unwrap_or_default();
        })
    }

    /// Tries the base run without the steps at the ascending indices `dropped`.
    fn try_removing_steps(&mut self, dropped: &[usize]) -> Option<()> {
        let all = 0..self.base_run.steps.len();
        let kept: Vec<usize> = all.filter(|index| dropped.binary_search(index).is_err()).collect();
        let start =
            self.base_run.cycle_start.map(|start| kept.partition_point(|&index| index < start));
        self.try_candidate(&kept, start)
    }

    /// Returns the indices of the base run's steps in which `pid` moves, or none if the work limit
    /// is reached.
    fn list_process_steps(&mut self, pid: usize) -> Vec<usize> {
        let step_count = self.base_run.steps.len();
        let scanned_count = self.consume_work(step_count / 64).map_or(0, |()| step_count);
        (0..scanned_count)
            .filter(|&index| {
                iter_firings(&self.base_run.steps[index]).any(|firing| firing.pid == pid)
            })
            .collect()
    }

    /// Removes trailing steps of `pid`, and halves their number after each failed attempt.
    fn remove_trailing_steps(&mut self, pid: usize) {
        let (mut step_indices, mut stride) = (self.list_process_steps(pid), usize::MAX);
        while stride > 0 && self.remaining_work > 0 && !step_indices.is_empty() {
            stride = stride.min(step_indices.len());
            match self.try_removing_steps(&step_indices[step_indices.len() - stride..]) {
                Some(()) => step_indices = self.list_process_steps(pid),
                None => stride /= 2,
            }
        }
    }

    /// Tries to remove each sequence of steps of `pid` that returns to its starting location.
    fn remove_local_loops(&mut self, pid: usize) {
        let (mut step_indices, mut first) = (self.list_process_steps(pid), 0);
        while first < step_indices.len() && self.consume_work(step_indices.len() / 64).is_some() {
            let firing = |index: usize| {
                iter_firings(&self.base_run.steps[index]).filter(move |firing| firing.pid == pid)
            };
            let start_location = firing(step_indices[first]).next().map(|firing| firing.location);
            let target = |&index: &usize| {
                firing(index)
                    .next_back()
                    .map(|last| self.validator.interpreter.get_edge(last).target)
            };
            let length =
                step_indices[first..].iter().position(|index| target(index) == start_location);
            match length
                .and_then(|length| self.try_removing_steps(&step_indices[first..=first + length]))
            {
                Some(()) => step_indices = self.list_process_steps(pid),
                None => first += 1,
            }
        }
    }

    /// Spends the remaining work on a breadth-first search, which finds a shortest run in a small
    /// model.
    fn search_shorter_run(&mut self) -> Option<()> {
        let (validator, best_length) = (self.validator, self.best.count_steps());
        // The BFS tree: each move with the index of its predecessor.
        let mut move_tree: Vec<(Move, Option<usize>)> = Vec::new();
        let mut seen = HashSet::default();
        let mut queue = VecDeque::from([(
            Stepper::new(validator.interpreter, self.initial_state.clone()),
            false,
            0,
            None,
        )]);
        while let Some((stepper, failed, depth, parent_index)) =
            queue.pop_front_if(|entry| entry.2 + 1 < best_length)
        {
            for enabled_moves in stepper.list_enabled_moves() {
                for &chosen in &enabled_moves.moves {
                    self.consume_work(2)?;
                    let (mut next, mut effects) = (stepper.clone(), MoveEffects::default());
                    let has_fault = match next.apply_move(&enabled_moves, chosen, &mut effects) {
                        Err(Fault::Overflow) => continue,
                        result => result.is_err(),
                    };
                    let failed = failed
                        || (effects.assertion_failed && validator.is_assertion_checked(false));
                    if !has_fault
                        && !seen.insert((next.state.clone(), next.get_step_owner(), failed))
                    {
                        continue;
                    }
                    move_tree.push((chosen, parent_index));
                    let tree_index = Some(move_tree.len() - 1);
                    if next.get_step_owner().is_some() {
                        queue.push_front((next, failed, depth, tree_index));
                    } else if has_fault
                        || failed
                        || validator.find_state_violation(&next.state).is_some()
                        || validator.is_deadlock(&next)
                    {
                        let tree_indices: Vec<usize> =
                            std::iter::successors(tree_index, |&index| move_tree[index].1)
                                .collect();
                        let mut run =
                            RunRecorder::new(validator.interpreter, self.initial_state.clone());
                        tree_indices
                            .into_iter()
                            .rev()
                            .try_for_each(|index| run.try_move(move_tree[index].0))?;
                        let mut shortest = run.finish_trace();
                        return validator
                            .classify_violation(&mut shortest)
                            .then(|| self.best = shortest);
                    } else {
                        queue.push_back((next, false, depth + 1, tree_index));
                    }
                }
            }
        }
        None
    }
}
