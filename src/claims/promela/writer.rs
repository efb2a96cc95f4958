//! Builds indented Promela text, with a map from lines to transitions.

use std::collections::BTreeMap;

use super::GeneratedPromela;
use crate::diagnostics::Diagnostic;

#[derive(Default)]
pub struct PromelaWriter {
    lines: Vec<String>,
    depth: usize,
    transitions: BTreeMap<usize, String>,
    faults: Vec<Diagnostic>,
}

impl PromelaWriter {
    pub fn emit_line(&mut self, text: impl AsRef<str>) {
        for line in text.as_ref().split('\n') {
            self.lines.push(format!("{}{line}", "  ".repeat(self.depth)).trim_end().into());
        }
    }

    fn emit_indented(&mut self, body: impl FnOnce(&mut PromelaWriter)) {
        self.depth += 1;
        body(self);
        self.depth -= 1;
    }

    pub fn emit_block(&mut self, open: &str, close: &str, body: impl FnOnce(&mut PromelaWriter)) {
        self.emit_line(open);
        // The options of `if` and `do` are aligned with the keyword.
        if open.ends_with('{') {
            self.emit_indented(body)
        } else {
            body(self)
        }
        self.emit_line(close);
    }

    /// Emits one option of an `if` or `do`, with the guard `condition`.
    pub fn emit_option(&mut self, condition: &str, body: impl FnOnce(&mut PromelaWriter)) {
        self.emit_line(format!(":: {condition}"));
        let length = self.lines.len();
        self.emit_indented(body);
        if self.lines.len() > length {
            self.lines[length - 1].push_str(" ->");
        }
    }

    /// Emits the marker of a transition. SPIN's simulator prints `short`, and our traces print
    /// `full`.
    pub fn emit_transition_marker(&mut self, short: &str, full: String) {
        self.emit_line(format!("printf(\"{short}\\n\");"));
        self.transitions.insert(self.lines.len(), full);
    }

    /// Emits statements that signal the design error `cause`.
    pub fn emit_design_error(&mut self, cause: Diagnostic) {
        let index =
            self.faults.iter().position(|diagnostic| *diagnostic == cause).unwrap_or_else(|| {
                self.faults.push(cause);
                self.faults.len() - 1
            });
        self.emit_line(format!("fault = {}; assert(fault == 0);", index + 1));
    }

    pub fn into_promela(self) -> GeneratedPromela {
        let text = self.lines.join("\n") + "\n";
        GeneratedPromela { text, transitions: self.transitions, faults: self.faults }
    }
}
