//! Formats results as text, JSON and HTML. It does not depend on how states are stored.

pub mod control_flow;
mod divergence;
pub mod html;
pub mod json;
pub mod listing;
mod printf;
mod swarm;
pub mod text;
mod trace_lines;
mod trace_report;
mod unreached;
mod valuation;
mod values;
mod violation_summary;

use indicatif::HumanBytes;

use crate::diagnostics::Sources;
use crate::ir::interpreter::State;
use crate::ir::{IrModel, StatementId};
use crate::ltl::{Formula, LtlUnaryOperator};
use crate::property::{Property, UntilFailure, VerdictNote};
use crate::search::Stop;
use crate::verify::{PropertyVerdict, SearchLimits};
pub use divergence::describe_divergence;
pub use printf::format_output;
pub use trace_lines::{TraceFormatter, TraceLine};
pub use trace_report::TraceReport;
pub(crate) use valuation::create_valuation;
pub use values::{ValueBinding, list_all_bindings};
pub use violation_summary::ViolationSummary;

/// A model and its source files.
#[derive(Clone, Copy)]
pub struct ReportContext<'a> {
    pub model: &'a IrModel,
    pub sources: &'a Sources,
}

impl<'a> ReportContext<'a> {
    fn get_file_and_line(&self, statement: StatementId) -> (&'a str, usize) {
        let span = self.model[statement].span;
        (self.sources.get_file_name(span.file), self.sources.get_line_number(span))
    }

    /// Returns the source line of `statement` when it executes in `state`. In an explicit graph,
    /// that is the line of the current node.
    fn get_source_line(&self, state: &State, statement: StatementId) -> usize {
        let node = state.globals.cells.first().and_then(|&number| (number as usize).checked_sub(1));
        let span = node.and_then(|node| self.model.node_spans.get(node));
        self.sources.get_line_number(*span.unwrap_or(&self.model[statement].span))
    }

    /// Returns the text and location of `statement`, as in "`x > 0` at model.pml:3".
    fn quote_statement(&self, statement: StatementId) -> String {
        let (file, line) = self.get_file_and_line(statement);
        format!("`{}` at {file}:{line}", self.model[statement].text)
    }
}

/// Returns the text of `stop`, with the value of the limit that was reached.
fn format_stop_reason(stop: Stop, limits: SearchLimits) -> String {
    match (stop, limits.timeout) {
        (Stop::Memory, _) => {
            format!("{stop} (--memory {})", HumanBytes(limits.memory_bytes as u64))
        }
        (Stop::Time, Some(timeout)) => {
            format!("{stop} (--time {})", humantime::format_duration(timeout))
        }
        _ => stop.to_string(),
    }
}

fn get_verdict_name(verdict: &PropertyVerdict) -> &'static str {
    match verdict {
        PropertyVerdict::Holds => "holds",
        PropertyVerdict::Violated(_) => "violated",
        PropertyVerdict::Incomplete(_) => "incomplete",
    }
}

/// Returns the fully parenthesised formula of `property`. For a witness, it is not negated.
fn format_formula(property: &Property) -> Option<String> {
    let named = property.get_formula()?;
    match (property, &named.formula) {
        (Property::Witness(_), Formula::Unary(LtlUnaryOperator::Not, witness_formula)) => {
            Some(named.format_subformula(witness_formula))
        }
        _ => Some(named.format_formula()),
    }
}

pub(crate) fn format_note(remark: &VerdictNote) -> String {
    match remark {
        VerdictNote::UntilViolation(failure, left, right) => match failure {
            UntilFailure::LeftOperandFalse => format!("`{left}` ended before `{right}`"),
            UntilFailure::Cycle => {
                format!("a loop without `{right}`, although `{left}` keeps holding")
            }
            UntilFailure::TerminalState => {
                format!("a dead end before `{right}`, although `{left}` keeps holding")
            }
        },
        VerdictNote::StarvedProcesses(processes) => format!(
            "enabled but never scheduled in the cycle: {}; --fair excludes such runs (weak fairness)",
            processes.join(", ")
        ),
        VerdictNote::UnreachablePremise(part) => {
            format!("`{part}` is never true, so the implication holds vacuously")
        }
        VerdictNote::UnsatisfiablePremise { premise, is_fair: fair } => format!(
            "no {} satisfies the premise `{premise}`, so the implication is vacuous",
            if *fair { "fair run" } else { "run" }
        ),
        VerdictNote::StepMayNotEnd(process_type) => format!(
            "an atomic step of `{process_type}` may not end: it can loop forever, and no property observes its intermediate states"
        ),
        VerdictNote::NoProgressLabel => {
            "the model has no `progress` label, so every cycle is a non-progress cycle".into()
        }
        VerdictNote::ErrorSearchIncomplete => {
            "the search for this property finished, but the search of the whole model for run-time errors did not".into()
        }
        VerdictNote::ConstantProposition(part, value) => {
            format!("`{part}` is {value} in every reachable state")
        }
        VerdictNote::InitialStatePremise(part) => {
            format!(
                "`{part}` is tested in the first state only; write `[] (…)` around the formula to test it in all"
            )
        }
    }
}
