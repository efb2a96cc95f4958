//! Describes a violation: its cause, and the variable and proposition values that explain it.

use std::collections::BTreeSet;

use super::trace_lines::TraceFormatter;
use super::values::{StateView, format_instance_name, format_process_name};
use crate::ir::interpreter::{CLAIM_PID, Move, State};
use crate::ir::{Action, Edge, Expr, Transfer};
use crate::property::Property;
use crate::trace::{MAX_RECURRENCE_STEPS, RecordedTrace, TruthTable, ViolationCause};

/// The maximum number of steps or statements in a list.
const MAX_LISTED_ITEMS: usize = 8;

pub struct ViolationSummary {
    pub cause: String,
    /// The operands of a failed assertion, the blocked statement of each process, or the
    /// proposition values.
    pub details: Vec<String>,
}

/// Returns the first `MAX_LISTED_ITEMS` of `items` and the count of the rest, joined by
/// `separator`.
pub(super) fn join_truncated(mut items: Vec<String>, separator: &str) -> String {
    if items.len() > MAX_LISTED_ITEMS {
        let more = format!("{} more", items.split_off(MAX_LISTED_ITEMS).len());
        items.push(more);
    }
    items.join(separator)
}

fn format_truth_value(truth: Option<bool>) -> String {
    truth.map_or("undefined".into(), |truth| truth.to_string())
}

/// Returns a phrase that lists the steps after which the proposition at `index` is true, in the
/// cycle that begins at the step index `start`.
fn describe_truth_in_cycle(truth_table: &TruthTable, index: usize, start: usize) -> String {
    let (steps, first) =
        (start + 1..truth_table.state_count, truth_table.get_value(start + 1, index));
    if steps.clone().all(|step| truth_table.get_value(step, index) == first) {
        return format!("{} throughout the cycle", format_truth_value(first));
    }
    let is_true = |step: usize| steps.contains(&step) && truth_table.is_true(step, index);
    let mut range_starts = steps.clone().filter(|&step| is_true(step) && !is_true(step - 1));
    let format_range = |first: usize| match (first..).take_while(|&step| is_true(step)).count() {
        1 => first.to_string(),
        length => format!("{first}–{}", first + length - 1),
    };
    let mut ranges = Vec::from_iter(range_starts.by_ref().take(MAX_LISTED_ITEMS).map(format_range));
    ranges.extend(
        Some(range_starts.count()).filter(|&count| count > 0).map(|count| format!("{count} more")),
    );
    format!("true in the cycle only after step {}", ranges.join(", "))
}

/// Returns the expressions that determine whether `edge` is enabled.
pub(super) fn iter_conditions(edge: &Edge) -> impl Iterator<Item = &Expr> {
    [&edge.guard].into_iter().chain(edge.transfer.as_ref().map(Transfer::get_channel))
}

impl TraceFormatter<'_, '_> {
    /// Returns the values that `exprs` read in `state` for the process `pid`, as in "x = 1, y = 2",
    /// or `None` if they read no variable.
    fn format_operands<'e>(
        self,
        state: &State,
        pid: usize,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Option<String> {
        let reader =
            state.processes.get(pid).map(|_| format_process_name(self.context.model, state, pid));
        let read = StateView { interpreter: self.interpreter, state }.list_operands(pid, exprs);
        let shown: Vec<String> = read
            .iter()
            .map(|item| item.format_for_process(reader.as_deref().unwrap_or("")))
            .collect();
        (!shown.is_empty()).then(|| shown.join(", "))
    }

    pub(super) fn format_operand_suffix<'e>(
        self,
        state: &State,
        pid: usize,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> String {
        self.format_operands(state, pid, exprs)
            .map(|values| format!(", with {values}"))
            .unwrap_or_default()
    }

    /// Returns the summary of `cause`, which arose in `state`, and in `failing_move` if a move
    /// raised it.
    pub fn summarize_violation(
        self,
        cause: &ViolationCause,
        state: Option<&State>,
        failing_move: Option<Move>,
    ) -> ViolationSummary {
        let (context, interpreter, model) = (self.context, self.interpreter, self.context.model);
        let asserted =
            |edge: &'_ Edge| edge.actions.iter().any(|action| matches!(action, Action::Assert(_)));
        let failing_edge = failing_move.map(|chosen_move| {
            let by_receiver = chosen_move.receiver.filter(|&firing| {
                matches!(cause, ViolationCause::Assertion(_))
                    && asserted(interpreter.get_edge(firing))
            });
            let firing = by_receiver.unwrap_or(chosen_move.mover);
            (firing, interpreter.get_edge(firing))
        });
        let location = failing_edge.map(|(firing, edge)| {
            format!(
                "{} in {}",
                context.quote_statement(edge.statement),
                format_instance_name(model, firing.process_type, firing.pid)
            )
        });
        let in_statement = || {
            let ((firing, edge), state) = failing_edge.zip(state)?;
            self.format_operands(state, firing.pid, edge.iter_operands())
        };
        let in_invariant = |statement| {
            let invariants = model.invariants.iter().filter(|item| item.statement == statement);
            self.format_operands(state?, CLAIM_PID, invariants.map(|item| &item.condition))
        };
        let (cause, values) = match cause {
            ViolationCause::Assertion(None) => {
                (format!("the assertion {} fails", location.unwrap_or_default()), in_statement())
            }
            ViolationCause::Assertion(Some(statement)) => {
                let values = in_invariant(*statement);
                (format!("the assertion {} fails", context.quote_statement(*statement)), values)
            }
            ViolationCause::Deadlock => {
                let waiting = state.into_iter().flat_map(|state| {
                    let pids = 0..state.processes.len();
                    let blocked_pids = pids
                        .filter(|&pid| !interpreter.get_location(&state.processes[pid]).valid_end);
                    blocked_pids.map(move |pid| self.describe_blocked_process(state, pid))
                });
                return ViolationSummary {
                    cause: "deadlock: no process can move".into(),
                    details: waiting.collect(),
                };
            }
            ViolationCause::RunTimeError(fault) => {
                let location = location.unwrap_or("the initial values".into());
                (format!("run-time error in {location}: {fault}"), in_statement())
            }
            ViolationCause::ConditionError(Some(statement), fault) => {
                let assertion = context.quote_statement(*statement);
                (
                    format!("run-time error in the assertion {assertion}: {fault}"),
                    in_invariant(*statement),
                )
            }
            ViolationCause::ConditionError(None, fault) => {
                let values = state.and_then(|state| {
                    self.format_operands(state, CLAIM_PID, model.end_conditions.iter())
                });
                (format!("run-time error in the `end` condition: {fault}"), values)
            }
            ViolationCause::PropositionError(fault) => {
                (format!("run-time error in a proposition: {fault}"), None)
            }
            ViolationCause::BadPrefix => ("violated by a finite prefix".into(), None),
            ViolationCause::AcceptanceCycle => {
                ("acceptance cycle: repeating it forever violates the property".into(), None)
            }
            ViolationCause::NoViolation => ("nothing is violated".into(), None),
        };
        ViolationSummary { cause, details: Vec::from_iter(values) }
    }

    fn describe_blocked_process(self, state: &State, pid: usize) -> String {
        let name = format_process_name(self.context.model, state, pid);
        let edges = &self.interpreter.get_location(state.get_process(pid)).edges;
        let Some(first) = edges.first() else { return format!("{name} has no transition") };
        let options =
            edges.iter().map(|edge| format!("`{}`", self.context.model[edge.statement].text));
        let (file, _) = self.context.get_file_and_line(first.statement);
        let line = self.context.get_source_line(state, first.statement);
        let values = self.format_operand_suffix(state, pid, edges.iter().flat_map(iter_conditions));
        format!(
            "{name} waits at {file}:{line} for {}{values}",
            join_truncated(options.collect(), " or ")
        )
    }

    /// Returns the detail lines on the propositions of `property` in the last state of `run`, or
    /// along its cycle.
    pub(super) fn describe_propositions(
        self,
        property: &Property,
        run: &RecordedTrace,
    ) -> Vec<String> {
        if let Some(start) = run.cycle_start.filter(|&start| start < run.count_steps()) {
            return self.describe_cycle(property, run, start);
        }
        let is_about_state = matches!(
            run.cause,
            ViolationCause::BadPrefix
                | ViolationCause::PropositionError(_)
                | ViolationCause::AcceptanceCycle
        );
        let last = is_about_state.then(|| run.compute_last_state(self.interpreter));
        let Some(state) = &last.flatten() else { return Vec::new() };
        let lines = property.get_propositions().iter().map(|item| {
            let is_variable = matches!(item.expr, Expr::Load(_));
            let values = self.format_operand_suffix(
                state,
                CLAIM_PID,
                [&item.expr].into_iter().filter(|_| !is_variable),
            );
            let truth = self
                .interpreter
                .evaluate_global_expr(state, &item.expr)
                .ok()
                .map(|value| value != 0);
            format!("`{}` is {}{values}", item.text, format_truth_value(truth))
        });
        lines.chain(self.describe_accept_label(property, state)).collect()
    }

    /// Returns the detail lines on `property` for the cycle of `run`, which begins at the step
    /// index `start`.
    fn describe_cycle(self, property: &Property, run: &RecordedTrace, start: usize) -> Vec<String> {
        let (interpreter, propositions) = (self.interpreter, property.get_propositions());
        let truth_table =
            TruthTable::new(interpreter, run, propositions.iter().map(|item| &item.expr));
        let mut lines = Vec::from_iter(propositions.iter().enumerate().map(|(index, item)| {
            format!("`{}` is {}", item.text, describe_truth_in_cycle(&truth_table, index, start))
        }));
        let Some(mut cursor) = run.create_cursor_at(interpreter, start) else { return lines };
        let first = cursor.get_state().clone();
        let (mut accepting, mut claim_statements) = (None, BTreeSet::new());
        while cursor.get_next_pid().is_some() {
            accepting =
                accepting.or_else(|| self.describe_accept_label(property, cursor.get_state()));
            cursor.execute_step(|chosen_move| {
                if chosen_move.mover.pid == CLAIM_PID {
                    claim_statements.insert(interpreter.get_edge(chosen_move.mover).statement);
                }
            });
        }
        lines.extend(accepting);
        if let Property::Progress = property {
            lines.push("no process passes a progress label in the cycle".into());
        }
        if let Property::Claim { .. } = property {
            let quoted = claim_statements
                .into_iter()
                .map(|statement| self.context.quote_statement(statement));
            lines.push(format!(
                "the claim accepts, by executing {}",
                join_truncated(quoted.collect(), ", ")
            ));
        }
        lines.extend(self.describe_unrestored_variables("the cycle", &first, cursor.get_state()));
        lines
    }

    /// Returns a sentence that names every variable that differs between the `first` and the `last`
    /// state of the loop `subject`, or `None` if none differs.
    pub(super) fn describe_unrestored_variables(
        self,
        subject: &str,
        first: &State,
        last: &State,
    ) -> Option<String> {
        let changes =
            StateView { interpreter: self.interpreter, state: last }.list_changes(Some(first));
        let names = Vec::from_iter(changes.into_iter().map(|item| {
            item.process.map(|process| process + ":").unwrap_or_default() + &item.name
        }));
        (!names.is_empty()).then(|| {
            format!(
                "{subject} does not restore {}: sliced, since nothing checked depends on it, and it would take over {} steps to recur",
                names.join(", "),
                indicatif::HumanCount(MAX_RECURRENCE_STEPS as u64)
            )
        })
    }

    /// If `property` is `accept`, returns a sentence on the first process that is at an accept
    /// label in `state`.
    fn describe_accept_label(self, property: &Property, state: &State) -> Option<String> {
        matches!(property, Property::Accept).then_some(())?;
        let pid = state
            .processes
            .iter()
            .position(|process| self.interpreter.get_location(process).accept)?;
        let first = self.interpreter.get_location(&state.processes[pid]).edges.first();
        let location =
            first.map(|edge| format!(" on {}", self.context.quote_statement(edge.statement)));
        let name = format_process_name(self.context.model, state, pid);
        Some(format!(
            "{name} is at the accept label{} infinitely often",
            location.unwrap_or_default()
        ))
    }
}
