//! The trail format, in which a run is saved.
//!
//! A move is identified by its pid and the text of its statement, never by a position in a file or
//! a table, so a trail stays valid after lines move, comments change or lariat is upgraded. Every
//! release must open the trails of all earlier ones: `tests/trails/` has a sample of each version.

mod replay;
mod steps;

use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::HashMap;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub use replay::{Divergence, DivergenceReason, ReplayResult};
use steps::{LoadedSteps, RecordedSteps};

use super::{RecordedTrace, ViolationCause};
use crate::diagnostics::Sources;
use crate::ir::interpreter::{Interpreter, State, TransitionInstance};
use crate::ir::{IrModel, LocationId, MAX_PROCESSES, ProcessTypeId};

/// The length of the file prefix that is searched for the format and version of an unreadable
/// trail.
const HEADER_BYTES: u64 = 1 << 20;
const FORMAT: &str = "lariat-trail";
const VERSION: u64 = 1;

/// `S` is [`LoadedSteps`] in a trail that was read, and [`RecordedSteps`] in one to be written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trail<S = LoadedSteps> {
    format: String,
    version: u64,
    pub model: ModelOrigin,
    pub property: PropertySpec,
    /// `None` for a simulation without a violation.
    pub violation: Option<ViolationKind>,
    /// The index of the initial state.
    #[serde(rename = "start", default, skip_serializing_if = "is_default")]
    pub(super) initial_index: usize,
    /// The number of `steps` before the cycle.
    pub(super) cycle_start: Option<usize>,
    /// Whether the cycle or a loop within a step left some variable unrestored when the trail was
    /// saved.
    #[serde(rename = "drifts", default, skip_serializing_if = "is_default")]
    pub(super) is_inexact_cycle: bool,
    /// The names of the model's process types.
    pub(super) processes: Vec<String>,
    pub(super) statements: Vec<TrailStatement>,
    pub(super) steps: S,
}

/// The file and options with which the model was loaded.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelOrigin {
    pub file: String,
    #[serde(skip_serializing_if = "is_default")]
    pub language: Option<String>,
    /// The node of a graph at which the check started.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<String>,
    pub defines: Vec<String>,
    pub include_dirs: Vec<String>,
}

/// The checked property.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PropertySpec {
    pub name: String,
    /// The text of a formula that is not part of the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub formula: Option<String>,
    /// The text of an automaton, in HOA.
    #[serde(default, skip_serializing_if = "is_default")]
    pub automaton: Option<String>,
    pub fair: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ViolationKind {
    Assertion,
    Deadlock,
    RunTimeError,
    BadPrefix,
    Cycle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TrailStatement {
    pub process: String,
    pub text: String,
    /// The number of earlier edges at the same location with the same text.
    #[serde(rename = "twin", default, skip_serializing_if = "is_default")]
    pub occurrence: usize,
    /// The source line, used only in messages.
    pub line: usize,
}

/// A pid, or `None` for the never claim, and an index into the trail's statements.
pub(super) type ProcessStep = (Option<usize>, usize);

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TrailMove {
    #[serde(rename = "run")]
    pub mover: ProcessStep,
    /// The receiver in a rendezvous.
    #[serde(rename = "with", default, skip_serializing_if = "is_default")]
    pub receiver: Option<ProcessStep>,
    /// The index of the statement's nondeterministic choice, in ascending order of the values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: usize,
    /// Whether the step ends after this move, in a loop that can run forever.
    #[serde(rename = "endless", default, skip_serializing_if = "is_default")]
    pub is_endless: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum TrailReadError {
    #[error("the file is not a lariat trail")]
    NotATrail,
    #[error(
        "the file has version {0} of the trail format, and this lariat reads version {VERSION}"
    )]
    UnsupportedVersion(u64),
    #[error("the file is truncated: {0}")]
    Truncated(serde_json::Error),
    #[error("the file is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Io(#[from] io::Error),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ViolationKind {
    pub fn from_cause(cause: &ViolationCause) -> Option<ViolationKind> {
        Some(match cause {
            ViolationCause::Assertion(_) => ViolationKind::Assertion,
            ViolationCause::Deadlock => ViolationKind::Deadlock,
            ViolationCause::RunTimeError(_)
            | ViolationCause::ConditionError(..)
            | ViolationCause::PropositionError(_) => ViolationKind::RunTimeError,
            ViolationCause::BadPrefix => ViolationKind::BadPrefix,
            ViolationCause::AcceptanceCycle => ViolationKind::Cycle,
            ViolationCause::NoViolation => return None,
        })
    }
}

/// A cache of each location's edge indices by statement text, with whitespace removed.
#[derive(Default)]
pub(super) struct EdgesByText(HashMap<(ProcessTypeId, LocationId), HashMap<String, Vec<usize>>>);

impl EdgesByText {
    /// Returns the ascending indices of the edges at the location of `firing` whose statement is
    /// `text`, ignoring whitespace.
    pub fn find_edges(
        &mut self,
        model: &IrModel,
        firing: TransitionInstance,
        text: &str,
    ) -> &[usize] {
        let strip_whitespace = |text: &str| text.split_whitespace().collect::<String>();
        let by_text = self.0.entry((firing.process_type, firing.location)).or_insert_with(|| {
            let mut by_text: HashMap<String, Vec<usize>> = HashMap::default();
            for (index, edge) in
                model[firing.process_type][firing.location].edges.iter().enumerate()
            {
                by_text
                    .entry(strip_whitespace(&model[edge.statement].text))
                    .or_default()
                    .push(index);
            }
            by_text
        });
        by_text.get(&strip_whitespace(text)).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Trail<RecordedSteps<'a>> {
    pub fn new(
        model: &'a IrModel,
        sources: &Sources,
        origin: ModelOrigin,
        property: PropertySpec,
        run: &'a RecordedTrace,
    ) -> Self {
        let interpreter = Interpreter::new(model);
        let (mut statements, mut statement_indices) = (Vec::new(), HashMap::default());
        let (mut edges_by_text, mut cursor) =
            (EdgesByText::default(), run.create_cursor(&interpreter));
        while let Some(executed) = cursor.as_mut().and_then(|cursor| cursor.execute_move()) {
            for firing in
                [executed.executed_move.mover, executed.executed_move.get_last_transition()]
            {
                statement_indices.entry(TransitionInstance { pid: 0, ..firing }).or_insert_with(
                    || {
                        let statement = &model[interpreter.get_edge(firing).statement];
                        let edges_by_text =
                            edges_by_text.find_edges(model, firing, &statement.text);
                        statements.push(TrailStatement {
                            process: model[firing.process_type].name.clone(),
                            text: statement.text.clone(),
                            occurrence: edges_by_text
                                .partition_point(|&edge| edge < firing.edge_index),
                            line: sources.get_line_number(statement.span),
                        });
                        statements.len() - 1
                    },
                );
            }
        }
        let is_first = |state: State| {
            run.initial_state.as_ref().is_some_and(|first| first.globals == state.globals)
        };
        Trail {
            format: FORMAT.into(),
            version: VERSION,
            model: origin,
            property,
            violation: ViolationKind::from_cause(&run.cause),
            initial_index: interpreter.iter_initial_states().position(is_first).unwrap_or(0),
            cycle_start: run.cycle_start,
            is_inexact_cycle: run.is_inexact_cycle
                || run.find_first_open_loop(&interpreter).is_some(),
            processes: model
                .process_types
                .iter()
                .map(|process_type| process_type.name.clone())
                .collect(),
            statements,
            steps: RecordedSteps { model, run, statement_indices },
        }
    }

    pub fn write_json(&self, mut output: impl io::Write) -> io::Result<()> {
        serde_json::to_writer(&mut output, self)?;
        writeln!(output)
    }
}

/// The fields that identify a file, as far as its text can be parsed.
#[derive(Default)]
struct TrailHeader {
    format: Option<String>,
    version: Option<u64>,
}

impl<'de> Visitor<'de> for &mut TrailHeader {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "format" => self.format = map.next_value()?,
                "version" => self.version = map.next_value()?,
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

impl Trail {
    pub fn read_bytes(bytes: &[u8]) -> Result<Trail, TrailReadError> {
        Trail::read_stream(bytes)
    }

    /// Reads a trail of any size from `input`, and keeps four bytes for each move and eight for
    /// each step.
    pub fn read_stream(input: impl Read) -> Result<Trail, TrailReadError> {
        let mut input = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
        let (mut head, mut header) = (Vec::new(), TrailHeader::default());
        input.by_ref().take(HEADER_BYTES).read_to_end(&mut head)?;
        let is_complete =
            serde_json::Deserializer::from_slice(&head).deserialize_map(&mut header).is_ok();
        let parsed =
            serde_json::from_reader::<_, Trail>(BufReader::new(head.as_slice().chain(input)));
        if let Ok(trail) = &parsed {
            header =
                TrailHeader { format: Some(trail.format.clone()), version: Some(trail.version) };
        }
        let is_foreign = match header.format {
            Some(format) => format != FORMAT,
            None => is_complete || !String::from_utf8_lossy(&head).contains(FORMAT),
        };
        if is_foreign {
            return Err(TrailReadError::NotATrail);
        } else if let Some(version) = header.version.filter(|&version| version != VERSION) {
            return Err(TrailReadError::UnsupportedVersion(version));
        }
        let trail = parsed.map_err(|error| match error {
            _ if error.is_io() => TrailReadError::Io(error.into()),
            _ if error.is_eof() => TrailReadError::Truncated(error),
            _ => TrailReadError::Damaged(error.to_string()),
        })?;
        trail.find_inconsistency().map(TrailReadError::Damaged).map_or(Ok(trail), Err)
    }

    /// Returns a description of the first inconsistency in the trail, if there is one.
    fn find_inconsistency(&self) -> Option<String> {
        let is_valid = |index: usize| {
            let moves = self.steps.iter_moves(index);
            let mut process_steps = moves
                .flat_map(|trail_move| trail_move.receiver.into_iter().chain([trail_move.mover]))
                .peekable();
            process_steps.peek().is_some()
                && process_steps.all(|(pid, statement)| {
                    pid < Some(MAX_PROCESSES) && statement < self.statements.len()
                })
        };
        if let Some(index) = (0..self.steps.count_steps()).find(|&index| !is_valid(index)) {
            Some(format!("entry {} of `steps` is empty, or has a number out of range", index + 1))
        } else if self.cycle_start > Some(self.steps.count_steps()) {
            Some("`cycle_start` exceeds the length of `steps`".into())
        } else {
            (self.cycle_start.is_some() != (self.violation == Some(ViolationKind::Cycle)))
                .then(|| "`violation` and `cycle_start` disagree".into())
        }
    }
}
