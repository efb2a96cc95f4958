//! Turns a cycle of the reduced model into a cycle of the original model.
//!
//! Slicing and dead-variable resets hide values, so one round of a cycle may not restore the whole
//! state. The round is unrolled until it does. The exception is a sliced variable that takes more
//! than [`MAX_RECURRENCE_STEPS`] steps to recur: such a variable *drifts*, and the cycle is
//! *inexact*.

use foldhash::HashSet;

use super::recorder::RunRecorder;
use super::state_difference::{StateSlot, find_differences};
use super::stepper::create_initial_state;
use super::{ExecutedMove, RecordedTrace, TraceCursor};
use crate::ir::Expr;
use crate::ir::interpreter::{CLAIM_PID, Interpreter, State};
use crate::property::Property;
use crate::reduce::{self, Visibility};

/// The maximum recurrence period, in steps, of a variable for which a cycle is unrolled.
pub const MAX_RECURRENCE_STEPS: usize = 10_000;
/// The bound on the common period of several such variables, in steps.
const MAX_UNROLLED_STEPS: usize = 1_000_000;

/// Executes the moves of one round on a recorder. Returns `None` if one is disabled.
pub(super) type FollowRound<'f> = &'f mut dyn FnMut(&mut RunRecorder) -> Option<()>;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum CycleClosureError {
    /// After this many complete rounds, a move is disabled or has a run-time error.
    Interrupted(usize),
    /// A value on which the run or the property depends does not recur.
    Open,
}

pub(super) struct ClosedCycle {
    start: usize,
    is_inexact: bool,
}

impl ClosedCycle {
    /// Returns the lasso of `run`, which [`close_cycle`] has extended.
    pub fn finish_run(self, run: RunRecorder) -> RecordedTrace {
        RecordedTrace {
            cycle_start: Some(self.start),
            is_inexact_cycle: self.is_inexact,
            ..run.finish_trace()
        }
    }
}

/// The `cycle_rounds` rounds after the first `prefix_rounds` restore every value that recurs.
struct Recurrence {
    prefix_rounds: usize,
    cycle_rounds: usize,
    /// Whether some value does not recur.
    is_inexact: bool,
}

/// The state of a run after `round_count` rounds, whose steps are not recorded.
struct Orbit<'a> {
    run: RunRecorder<'a>,
    round_count: usize,
}

impl<'a> Orbit<'a> {
    fn new(run: &RunRecorder<'a>) -> Orbit<'a> {
        Orbit { run: run.fork_run(), round_count: 0 }
    }

    fn get_state(&self) -> &State {
        &self.run.stepper.state
    }

    fn advance_rounds(
        &mut self,
        count: usize,
        follow_round: FollowRound,
    ) -> Result<(), CycleClosureError> {
        for _ in 0..count {
            if follow_round(&mut self.run).is_none() || self.run.has_failed() {
                return Err(CycleClosureError::Interrupted(self.round_count));
            }
            (self.run, self.round_count) = (self.run.fork_run(), self.round_count + 1);
        }
        Ok(())
    }
}

/// Returns when the state of `run` recurs under `follow_round`, whose rounds have `round_length`
/// steps.
fn find_recurrence(
    run: &RunRecorder,
    round_length: usize,
    follow_round: FollowRound,
) -> Result<Recurrence, CycleClosureError> {
    let (cycle_rounds, drifting) = find_period(run, round_length.max(1), follow_round)?;
    let (mut earlier, mut later) = (Orbit::new(run), Orbit::new(run));
    later.advance_rounds(cycle_rounds, follow_round)?;
    while !find_differences(earlier.get_state(), later.get_state()).is_subset(&drifting) {
        earlier.advance_rounds(1, follow_round)?;
        later.advance_rounds(1, follow_round)?;
    }
    let is_inexact = earlier.get_state() != later.get_state();
    Ok(Recurrence { prefix_rounds: earlier.round_count, cycle_rounds, is_inexact })
}

/// Returns the period of the state of `run` in rounds, and the slots that this period does not
/// restore.
fn find_period(
    run: &RunRecorder,
    round_length: usize,
    follow_round: FollowRound,
) -> Result<(usize, HashSet<StateSlot>), CycleClosureError> {
    let max_period = (MAX_RECURRENCE_STEPS / round_length).max(1);
    // Brent's algorithm finds most exact periods early, and skips the pre-periodic rounds.
    let mut orbit = Orbit::new(run);
    let (mut reference, mut reference_round) = (orbit.get_state().clone(), 0);
    while orbit.round_count < max_period.max(2) {
        orbit.advance_rounds(1, follow_round)?;
        if *orbit.get_state() == reference {
            return Ok((orbit.round_count - reference_round, HashSet::default()));
        } else if orbit.round_count.is_power_of_two() {
            (reference, reference_round) = (orbit.get_state().clone(), orbit.round_count);
        }
    }
    let reference = orbit.get_state().clone();
    let mut best: Option<(usize, HashSet<StateSlot>)> = None;
    // The slots that have not recurred within `max_period` rounds.
    let mut drifting: Option<HashSet<StateSlot>> = None;
    for period in 1..=max_period.max(MAX_UNROLLED_STEPS / round_length) {
        orbit.advance_rounds(1, follow_round)?;
        let differences = find_differences(&reference, orbit.get_state());
        let drifting = drifting.get_or_insert_with(|| differences.clone());
        if period <= max_period {
            drifting.retain(|slot| differences.contains(slot));
        }
        if best.as_ref().is_none_or(|best| differences.len() < best.1.len()) {
            best = Some((period, differences));
        }
        let is_minimal = |slots: &HashSet<StateSlot>| {
            slots.is_empty() || (period >= max_period && slots.is_subset(drifting))
        };
        if best.as_ref().is_some_and(|best| is_minimal(&best.1)) {
            break;
        }
    }
    Ok(best.expect("at least one period is tried"))
}

/// Extends `run`, which is at the start of a cycle, by the rounds that close it. A value may drift
/// only if `drift_property` is given and the slice for that property omits it.
///
/// After an error, `run` ends at the interruption, or after one round if the cycle is open.
pub(super) fn close_cycle(
    run: &mut RunRecorder,
    round_length: usize,
    drift_property: Option<&Property>,
    follow_round: FollowRound,
) -> Result<ClosedCycle, CycleClosureError> {
    let recurrence = find_recurrence(run, round_length, follow_round);
    if recurrence.as_ref().is_ok_and(|found| found.is_inexact || found.cycle_rounds > 1)
        && let Some(property) = drift_property
        && let Some((round, root_length)) = find_round_root(run, property, follow_round)
    {
        let follow_root =
            &mut |run: &mut RunRecorder| run.follow_steps(&mut round.create_cursor(), root_length);
        return close_cycle(run, root_length, drift_property, follow_root);
    }
    let recurrence = recurrence.and_then(|mut recurrence| {
        if recurrence.is_inexact {
            let slice_prefix_rounds = drift_property
                .and_then(|property| close_cycle_in_slice(run, property, follow_round))
                .ok_or(CycleClosureError::Open)?;
            recurrence.prefix_rounds = recurrence.prefix_rounds.max(slice_prefix_rounds);
        }
        Ok(recurrence)
    });
    let mut follow_rounds = |run: &mut RunRecorder, count: usize| {
        (0..count)
            .try_for_each(|round| follow_round(run).ok_or(CycleClosureError::Interrupted(round)))
    };
    let Recurrence { prefix_rounds, cycle_rounds, is_inexact } =
        recurrence.inspect_err(|error| {
            _ = follow_rounds(
                run,
                if let CycleClosureError::Interrupted(count) = error { count + 1 } else { 1 },
            );
        })?;
    follow_rounds(run, prefix_rounds)?;
    let start = run.count_steps();
    follow_rounds(run, cycle_rounds)?;
    Ok(ClosedCycle { start, is_inexact })
}

/// Returns one round from the state of `run`, and the length of its shortest proper prefix that it
/// repeats and that restores the state of the slice for `property`, if there is such a prefix.
///
/// Step merging makes a search's round repeat a loop many times. Unrolling that round would
/// multiply the period of every sliced variable.
fn find_round_root<'a>(
    run: &RunRecorder<'a>,
    property: &Property,
    follow_round: FollowRound,
) -> Option<(RunRecorder<'a>, usize)> {
    let mut round = run.fork_run();
    follow_round(&mut round)?;
    let has_period = |period: usize| {
        let (mut earlier, mut later) = (round.create_cursor(), round.create_cursor());
        later.advance_to_step(period);
        let get_move = |executed: ExecutedMove| (executed.executed_move, executed.end);
        std::iter::from_fn(|| later.execute_move().map(get_move))
            .all(|later_move| earlier.execute_move().map(get_move) == Some(later_move))
    };
    let find_root_length = |mut sliced: RunRecorder| {
        let (first_state, mut cursor) = (sliced.stepper.state.clone(), round.create_cursor());
        for length in 1..=round.count_steps() / 2 {
            sliced.follow_steps(&mut cursor, length)?;
            if round.count_steps().is_multiple_of(length)
                && sliced.stepper.state == first_state
                && has_period(length)
            {
                return Some(length);
            }
        }
        None
    };
    let root_length = replay_moves_in_slice(
        run.stepper.interpreter,
        property,
        run.create_cursor(),
        find_root_length,
    )?;
    Some((round, root_length))
}

/// Executes the moves of `cursor`, which is at the start of a run of `original`, in the slice that
/// keeps everything on which control flow and `property` depend. Returns the result of `inspect` on
/// that run.
fn replay_moves_in_slice<T>(
    original: &Interpreter,
    property: &Property,
    cursor: TraceCursor,
    inspect: impl FnOnce(RunRecorder) -> Option<T>,
) -> Option<T> {
    let initial = cursor.get_state();
    let claim = initial.claim.as_ref().map(|claim| claim.process_type);
    let propositions: Vec<Expr> =
        property.get_propositions().iter().map(|proposition| proposition.expr.clone()).collect();
    let observer = Visibility {
        propositions: &propositions,
        checks_assertions: false,
        runs_claims: claim.is_some(),
        stutter_sensitivity: Some("a counterexample has every step"),
    };
    let slice = reduce::reduce_model(original.model, observer).ok()?;
    let interpreter = Interpreter::new(&slice.model);
    let initial_index =
        original.iter_initial_states().position(|state| state.globals == initial.globals)?;
    let mut run = RunRecorder::new(
        &interpreter,
        create_initial_state(&interpreter, initial_index, claim).ok()?,
    );
    run.follow_cursor(cursor)?;
    inspect(run)
}

/// Returns the number of rounds, 0 or 1, after which one round restores the state of the slice for
/// `property`.
fn close_cycle_in_slice(
    run: &RunRecorder,
    property: &Property,
    follow_round: FollowRound,
) -> Option<usize> {
    replay_moves_in_slice(run.stepper.interpreter, property, run.create_cursor(), |sliced| {
        let mut orbit = Orbit::new(&sliced);
        for round in 0..2 {
            let before = orbit.get_state().clone();
            orbit.advance_rounds(1, follow_round).ok()?;
            if *orbit.get_state() == before {
                return Some(round);
            }
        }
        None
    })
}

/// Returns whether every loop within a step of `run` is closed in the slice for `property`.
pub(super) fn are_loops_closed_in_slice(
    original: &Interpreter,
    property: &Property,
    run: &RecordedTrace,
) -> bool {
    let is_closed = |sliced: RunRecorder| {
        let interpreter = sliced.stepper.interpreter;
        Some(sliced.finish_trace().find_first_open_loop(interpreter).is_none())
    };
    let cursor = run.create_cursor(original);
    cursor.and_then(|cursor| replay_moves_in_slice(original, property, cursor, is_closed))
        == Some(true)
}

/// Executes on `run` the last `loop_length` moves of an endless step, which `cursor` is about to
/// execute, and repeats them until the loop closes. Returns `None` if a move is disabled.
pub(super) fn unroll_step_loop(
    run: &mut RunRecorder,
    cursor: &TraceCursor,
    loop_length: usize,
) -> Option<()> {
    let follow_loop = &mut |run: &mut RunRecorder| {
        let mut cursor = cursor.clone();
        (0..loop_length)
            .try_for_each(|_| run.follow_move(cursor.execute_move()?.executed_move, None))
    };
    let recurrence = find_recurrence(run, loop_length, follow_loop);
    let round_count =
        recurrence.map_or(1, |recurrence| recurrence.prefix_rounds + recurrence.cycle_rounds);
    (0..round_count).try_for_each(|_| follow_loop(run))?;
    run.end_step_as_loop();
    Some(())
}

/// Moves the cycle of `run` toward the initial state for as long as the step before the cycle
/// equals its last step, source state included. The infinite run is unchanged.
pub(super) fn roll_back_cycle(interpreter: &Interpreter, run: &mut RecordedTrace) {
    let Some(start) = run.cycle_start.filter(|&start| start > 0 && start < run.count_steps())
    else {
        return;
    };
    let Some(mut earlier) = run.create_cursor(interpreter) else { return };
    let (period, mut later) = (run.count_steps() - start, earlier.clone());
    later.advance_to_step(period);
    let mut new_start = None;
    for index in 0..start {
        // If there is a never claim, a cycle must start with a step of the claim.
        let may_start =
            earlier.get_state().claim.is_none() || earlier.get_next_pid() == Some(CLAIM_PID);
        let mut is_equal = earlier.get_state() == later.get_state();
        while is_equal && earlier.get_step_index() == index {
            let [left, right] = [&mut earlier, &mut later].map(|cursor| {
                cursor.execute_move().map(|executed| (executed.executed_move, executed.end))
            });
            is_equal = left == right;
        }
        earlier.advance_to_step(index + 1);
        later.advance_to_step(index + 1 + period);
        new_start = new_start.or(may_start.then_some(index)).filter(|_| is_equal);
    }
    if let Some(new_start) = new_start {
        run.truncate_steps(new_start + period);
        run.cycle_start = Some(new_start);
    }
}
