//! The warnings, notes and unreached statements that a check reports besides its verdict.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct JobNotes {
    /// Warnings about the source text, each with its file and line.
    pub warnings: Vec<String>,
    /// Notes about the property, including `vacuity_notes`.
    pub notes: Vec<String>,
    pub vacuity_notes: Vec<String>,
    /// The unreached statements, or `None` unless a search covered every state.
    pub unreached: Option<Vec<UnreachedStatement>>,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct UnreachedStatement {
    pub file: String,
    pub line: usize,
    pub statement: String,
}

impl JobNotes {
    /// Returns whether `--deny-warnings` fails the check.
    pub(super) fn has_warnings(&self) -> bool {
        !self.warnings.is_empty() || !self.vacuity_notes.is_empty()
    }

    /// Returns the label and the lines of each kind of note.
    pub(super) fn group_by_kind(&self) -> [(&'static str, Vec<String>); 4] {
        let other_notes = self.notes.iter().filter(|note| !self.vacuity_notes.contains(note));
        let format_statement = |statement: &UnreachedStatement| {
            format!("{}:{}: {}", statement.file, statement.line, statement.statement)
        };
        [
            ("warning", self.warnings.clone()),
            ("vacuity", self.vacuity_notes.clone()),
            ("note", other_notes.cloned().collect()),
            ("unreached", self.unreached.iter().flatten().map(format_statement).collect()),
        ]
    }

    /// Returns all notes, each prefixed by its label, as in "warning: model.pml:3: …".
    pub(super) fn list_lines(&self) -> Vec<String> {
        let label = |(kind, lines): (&'static str, Vec<String>)| {
            lines.into_iter().map(move |line| format!("{kind}: {line}"))
        };
        self.group_by_kind().into_iter().flat_map(label).collect()
    }
}
