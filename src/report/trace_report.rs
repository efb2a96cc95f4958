//! A counterexample as a stream of source lines, with its initial values and its violation summary.

use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::ReportContext;
use super::trace_lines::{PropositionValues, TraceFormatter, TraceLine};
use super::values::{StateView, ValueBinding};
use super::violation_summary::ViolationSummary;
use crate::ir::interpreter::{CLAIM_PID, Interpreter, Move, MoveEffects, State};
use crate::ir::{Proposition, Transfer};
use crate::property::Property;
use crate::trace::{RecordedTrace, StepEnd, TraceCursor, ViolationCause};

/// The report of one run. Its lines are recomputed on each iteration, so its size does not depend
/// on their number.
pub struct TraceReport<'a> {
    context: ReportContext<'a>,
    interpreter: Interpreter<'a>,
    property: &'a Property,
    pub(super) run: &'a RecordedTrace,
    /// The nonzero values of the initial state.
    pub initial_values: Vec<ValueBinding>,
    /// The number of system steps.
    pub length: usize,
    /// Whether there is a cycle with at least one line.
    pub(super) has_cycle_lines: bool,
    pub summary: ViolationSummary,
}

/// Matches receives to sends. Maps a channel and field values to the indices of the lines that sent
/// such messages and are still unmatched. The oldest send is matched first.
#[derive(Default)]
struct MessageMatcher(HashMap<(String, String), VecDeque<usize>>);

impl MessageMatcher {
    fn match_message(&mut self, index: usize, line: &mut TraceLine, keep: bool) {
        if let Some(message) = &mut line.message {
            let key = (message.channel.clone(), message.fields.clone());
            let senders = self.0.entry(key.clone()).or_default();
            match message.is_sent {
                true => senders.push_back(index),
                false => {
                    message.send_line_index =
                        if keep { senders.front().copied() } else { senders.pop_front() }
                }
            }
            if senders.is_empty() {
                self.0.remove(&key);
            }
        } else if line.is_process_exit {
            self.0.retain(|(channel, _), _| !channel.starts_with(&line.process));
        }
    }
}

/// Advances `cursor` past never claim steps that leave the state unchanged, which would double the
/// line count. The last step of a `run` without a cycle is not skipped.
fn skip_idle_claim_steps(cursor: &mut TraceCursor, run: &RecordedTrace) {
    while cursor.get_next_pid() == Some(CLAIM_PID)
        && (cursor.get_step_index() + 1 < run.count_steps() || run.cycle_start.is_some())
    {
        let mut lookahead = cursor.clone();
        let step = lookahead.execute_step(|_| {});
        let has_fault = step.is_some_and(|step| matches!(step.end, StepEnd::Fault(_)));
        if has_fault || lookahead.get_state() != cursor.get_state() {
            return;
        }
        *cursor = lookahead;
    }
}

/// Returns the move in the last step of `run` that has a run-time error, or else the first that
/// fails an assertion, and the state that explains it. Without such a move, returns only the last
/// state.
fn find_failing_move(
    interpreter: &Interpreter,
    run: &RecordedTrace,
) -> (Option<Move>, Option<State>) {
    let last_step = run.count_steps().saturating_sub(1);
    let Some(mut cursor) = run.create_cursor_at(interpreter, last_step) else {
        return (None, None);
    };
    let mut failing_move = None;
    loop {
        let before = cursor.clone();
        let Some(executed) = cursor.execute_move() else { break };
        if let Some(StepEnd::Fault(_)) = executed.end {
            failing_move = Some((executed.executed_move, before.get_state().clone()));
        } else if executed.effects.assertion_failed && failing_move.is_none() {
            { before }.execute_observed_move(|state| {
                failing_move = Some((executed.executed_move, state.clone()))
            });
        }
    }
    let (chosen_move, state) = failing_move.unzip();
    (chosen_move, state.or_else(|| Some(cursor.get_state().clone())))
}

impl<'a> TraceReport<'a> {
    pub fn new(
        context: ReportContext<'a>,
        property: &'a Property,
        run: &'a RecordedTrace,
    ) -> TraceReport<'a> {
        let interpreter = Interpreter::new(context.model);
        let formatter = TraceFormatter { context, interpreter: &interpreter };
        let (failing_move, state) = find_failing_move(&interpreter, run);
        let mut summary = formatter.summarize_violation(&run.cause, state.as_ref(), failing_move);
        let cycle = run.cycle_start.and_then(|start| run.create_cursor_at(&interpreter, start));
        let has_cycle_lines = cycle.is_some_and(|mut cursor| {
            skip_idle_claim_steps(&mut cursor, run);
            cursor.get_next_pid().is_some()
        });
        if run.cycle_start.is_some() && !has_cycle_lines {
            summary.cause =
                "the run terminates here, and repeating its last state forever violates the property"
                    .into();
        }
        if let (Property::Witness(_), ViolationCause::BadPrefix | ViolationCause::AcceptanceCycle) =
            (property, &run.cause)
        {
            summary.cause = match run.cycle_start {
                None => "the formula holds on every continuation of this path",
                Some(start) if start < run.count_steps() => {
                    "the formula holds on the path that repeats the cycle forever"
                }
                Some(_) => "the formula holds on the path that repeats its last state forever",
            }
            .into();
        }
        summary.details.extend(formatter.describe_propositions(property, run));
        let open_loops = run.find_open_loops(&interpreter);
        let drifts = open_loops.iter().filter_map(|open| {
            formatter.describe_unrestored_variables("a loop within a step", &open.first, &open.last)
        });
        summary.details.extend(BTreeSet::from_iter(drifts));
        let at_start = |state| StateView { interpreter: &interpreter, state }.list_changes(None);
        let initial = run.initial_state.as_ref().map(at_start).unwrap_or_default();
        let length = run.get_length();
        TraceReport {
            context,
            interpreter,
            property,
            run,
            initial_values: initial,
            length,
            has_cycle_lines,
            summary,
        }
    }

    fn evaluate_propositions(&self, state: &State) -> PropositionValues {
        let value = |proposition: &Proposition| {
            self.interpreter.evaluate_global_expr(state, &proposition.expr).ok()
        };
        self.property
            .get_propositions()
            .iter()
            .map(|proposition| value(proposition).map(|value| value != 0))
            .collect()
    }

    fn evaluate_initial_propositions(&self) -> PropositionValues {
        self.run
            .initial_state
            .as_ref()
            .map(|state| self.evaluate_propositions(state))
            .unwrap_or_default()
    }

    /// Returns an iterator that executes the run again and yields its lines.
    pub fn iter_lines(&self) -> impl Iterator<Item = TraceLine<'a>> {
        let formatter = TraceFormatter { context: self.context, interpreter: &self.interpreter };
        let mut cursor = self.run.create_cursor(&self.interpreter);
        let (mut matcher, mut proposition_values) =
            (MessageMatcher::default(), self.evaluate_initial_propositions());
        let (mut line_count, mut step_number, mut is_between_steps) = (0, 1, true);
        let describe_next_move = move || {
            let cursor = cursor.as_mut()?;
            if is_between_steps {
                skip_idle_claim_steps(cursor, self.run);
            }
            let in_cycle =
                self.run.cycle_start.is_some_and(|value| value <= cursor.get_step_index());
            let (before, mut after) = (cursor.get_state().clone(), None);
            let executed = cursor.execute_observed_move(|state| after = Some(state.clone()))?;
            let (chosen_move, endless) =
                (executed.executed_move, executed.end == Some(StepEnd::Endless));
            let (after, effects) = match &after {
                _ if endless => (cursor.get_state(), executed.effects),
                Some(after) => (after, executed.effects),
                None => (&before, MoveEffects::default()),
            };
            let transfer = &self.interpreter.get_edge(chosen_move.mover).transfer;
            let keep = matches!(transfer, Some(Transfer::Receive { keep: true, .. }));
            let mut lines =
                formatter.describe_move(step_number, chosen_move, [&before, after], &effects);
            for line in &mut lines {
                matcher.match_message(line_count, line, keep);
                (line.is_endless, line.is_in_cycle) = (endless, in_cycle);
                line_count += 1;
            }
            if executed.end == Some(StepEnd::Next) {
                let new_values = self.evaluate_propositions(cursor.get_state());
                if let Some(line) = lines.last_mut().filter(|_| new_values != proposition_values) {
                    line.proposition_values.clone_from(&new_values);
                    proposition_values = new_values;
                }
            }
            is_between_steps = executed.end.is_some();
            step_number += usize::from(is_between_steps && chosen_move.mover.pid != CLAIM_PID);
            Some(lines)
        };
        std::iter::from_fn(describe_next_move).flatten()
    }
}

/// Serialises as the lines of `report`, and counts the lines before the cycle.
struct CountedLines<'a> {
    report: &'a TraceReport<'a>,
    prefix_length: Cell<usize>,
}

impl Serialize for CountedLines<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let count = |line: &TraceLine| {
            self.prefix_length.update(|value| value + usize::from(!line.is_in_cycle))
        };
        serializer.collect_seq(self.report.iter_lines().inspect(count))
    }
}

impl Serialize for TraceReport<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let propositions =
            self.property.get_propositions().iter().map(|proposition| proposition.text.as_str());
        let lines = CountedLines { report: self, prefix_length: Cell::new(0) };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("cause", &self.summary.cause)?;
        map.serialize_entry("details", &self.summary.details)?;
        map.serialize_entry("length", &self.length)?;
        map.serialize_entry("initial", &self.initial_values)?;
        map.serialize_entry("propositions", &Vec::from_iter(propositions))?;
        map.serialize_entry("truths", &self.evaluate_initial_propositions())?;
        map.serialize_entry("lines", &lines)?;
        // The index of the first line of the cycle. If the cycle has no line, the last state
        // repeats.
        let cycle_start = self.run.cycle_start.map(|_| lines.prefix_length.get());
        map.serialize_entry("cycle_start", &cycle_start)?;
        map.end()
    }
}
