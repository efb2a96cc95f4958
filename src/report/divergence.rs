//! Describes where and why the replay of a trail diverges.

use super::ReportContext;
use super::trace_lines::TraceFormatter;
use super::values::format_process_name;
use super::violation_summary::{iter_conditions, join_truncated};
use crate::ir::interpreter::{CLAIM_PID, Interpreter};
use crate::trace::{Divergence, DivergenceReason};

/// Returns a sentence with the step and the reason of `divergence`.
pub fn describe_divergence(context: ReportContext, divergence: &Divergence) -> String {
    let formatter = TraceFormatter { context, interpreter: &Interpreter::new(context.model) };
    let (model, state) = (context.model, &divergence.state);
    let name = |pid: usize| format_process_name(model, state, pid);
    let describe_location = |pid: usize| {
        let edges = &formatter.interpreter.get_location(state.get_process(pid)).edges;
        let quoted: Vec<String> =
            edges.iter().map(|edge| context.quote_statement(edge.statement)).collect();
        if quoted.is_empty() { "its end".into() } else { join_truncated(quoted, " or ") }
    };
    let reason = match &divergence.reason {
        DivergenceReason::OtherModel => {
            return "the trail was saved from another model: the two have no process type in common".into();
        }
        DivergenceReason::MissingInitialState => {
            return "the trail starts in an initial state that the model does not have".into();
        }
        DivergenceReason::Overflow => "32-bit integer overflow".into(),
        DivergenceReason::MissingProcess { pid: CLAIM_PID, .. } => {
            "the trail has a step of a never claim, but the property has no claim".into()
        }
        DivergenceReason::MissingProcess { process_type: kind, pid } => {
            format!("there is no process {kind}[{pid}]")
        }
        DivergenceReason::MissingStatement { pid, text, line } => {
            format!(
                "the trail has {} execute `{text}` (saved from line {line}), but that process is at {}",
                name(*pid),
                describe_location(*pid)
            )
        }
        DivergenceReason::NotEnabled(firing) => {
            let edge = formatter.interpreter.get_edge(*firing);
            let values = formatter.format_operand_suffix(state, firing.pid, iter_conditions(edge));
            format!(
                "{} cannot execute {}{values}",
                name(firing.pid),
                context.quote_statement(edge.statement)
            )
        }
        DivergenceReason::InsideAtomic(pid) => format!(
            "{} is inside an atomic sequence, and must continue with {}",
            name(*pid),
            describe_location(*pid)
        ),
        DivergenceReason::NotAlternating => {
            "the never claim and the processes do not alternate".into()
        }
        DivergenceReason::OpenCycle => {
            "the loop that ends here does not return to its first state".into()
        }
    };
    let round = (divergence.rounds > 0)
        .then(|| format!(", in round {} of the cycle", divergence.rounds + 1));
    format!("replay diverges at step {}{}: {reason}", divergence.step, round.unwrap_or_default())
}
