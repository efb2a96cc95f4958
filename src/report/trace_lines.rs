//! Describes one move as source lines with their effects.

use serde::Serialize;

use super::values::{StateView, ValueBinding, format_instance_name, format_process_name};
use super::{ReportContext, printf};
use crate::diagnostics::FileId;
use crate::ir::Transfer;
use crate::ir::interpreter::{
    CLAIM_PID, Interpreter, Move, MoveEffects, State, TransitionInstance,
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// One executed statement and its effects.
#[derive(Serialize)]
pub struct TraceLine<'a> {
    /// The step number, from 1. The statements of an atomic sequence or a rendezvous share a step.
    /// A never claim's statements have the number of the next system step.
    pub step: usize,
    pub process: String,
    #[serde(skip)]
    pub(super) is_claim_line: bool,
    #[serde(skip)]
    pub(super) is_in_cycle: bool,
    pub file: &'a str,
    #[serde(skip)]
    pub(super) file_id: FileId,
    pub line: usize,
    pub statement: &'a str,
    pub changes: Vec<ValueBinding>,
    #[serde(skip_serializing_if = "is_default")]
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<MessageTransfer>,
    /// The processes that the statement creates.
    #[serde(rename = "starts", skip_serializing_if = "is_default")]
    pub created_processes: Vec<String>,
    /// Whether the statement removes its process.
    #[serde(rename = "ends", skip_serializing_if = "is_default")]
    pub is_process_exit: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub assertion_failed: bool,
    /// Whether the statement ends a step that loops forever, and so leaves the state unchanged.
    #[serde(rename = "endless", skip_serializing_if = "is_default")]
    pub is_endless: bool,
    /// The proposition values after the step, if this is the step's last line and some value
    /// changed.
    #[serde(rename = "truths", skip_serializing_if = "is_default")]
    pub proposition_values: PropositionValues,
}

/// The value of each proposition; `None` if evaluating it is a run-time error.
pub type PropositionValues = Vec<Option<bool>>;

#[derive(Serialize)]
pub struct MessageTransfer {
    pub channel: String,
    pub fields: String,
    /// Whether the statement sends the message, as opposed to receiving it.
    #[serde(rename = "sent")]
    pub is_sent: bool,
    /// For a received message, the index of the line that sent it.
    #[serde(rename = "from", skip_serializing_if = "Option::is_none")]
    pub send_line_index: Option<usize>,
}

/// Converts moves into trace lines.
#[derive(Clone, Copy)]
pub struct TraceFormatter<'a, 'i> {
    pub context: ReportContext<'a>,
    pub interpreter: &'i Interpreter<'i>,
}

impl<'a> TraceFormatter<'a, '_> {
    /// Returns the lines for the move from the state `before` to `after`: two for a rendezvous,
    /// otherwise one.
    pub fn describe_move(
        self,
        step: usize,
        chosen_move: Move,
        [before, after]: [&State; 2],
        effects: &MoveEffects,
    ) -> Vec<TraceLine<'a>> {
        let (interpreter, model) = (self.interpreter, self.context.model);
        let view = StateView { interpreter, state: before };
        let line = |firing: TransitionInstance| {
            let edge = interpreter.get_edge(firing);
            let (file, _) = self.context.get_file_and_line(edge.statement);
            let message = effects.transferred_message.as_ref().and_then(|(number, message)| {
                let (channel, fields) =
                    (view.format_channel_name(*number)?, view.format_message(*number, message)?);
                let sent = matches!(edge.transfer, Some(Transfer::Send { .. }));
                Some(MessageTransfer { channel, fields, is_sent: sent, send_line_index: None })
            });
            TraceLine {
                step,
                process: format_instance_name(model, firing.process_type, firing.pid),
                is_claim_line: firing.pid == CLAIM_PID,
                is_in_cycle: false,
                file,
                file_id: model[edge.statement].span.file,
                line: self.context.get_source_line(before, edge.statement),
                statement: &model[edge.statement].text,
                changes: Vec::new(),
                output: String::new(),
                message,
                created_processes: Vec::new(),
                is_process_exit: false,
                assertion_failed: false,
                is_endless: false,
                proposition_values: Vec::new(),
            }
        };
        let started = before.processes.len()..after.processes.len();
        let last = TraceLine {
            changes: StateView { interpreter, state: after }.list_changes(Some(before)),
            output: printf::format_output(model, effects),
            created_processes: started.map(|pid| format_process_name(model, after, pid)).collect(),
            is_process_exit: interpreter.get_edge(chosen_move.mover).is_exit(),
            assertion_failed: effects.assertion_failed,
            ..line(chosen_move.get_last_transition())
        };
        chosen_move.receiver.map(|_| line(chosen_move.mover)).into_iter().chain([last]).collect()
    }
}
