//! Errors and warnings about a model's text.

use codespan_reporting::diagnostic::{self, Label};
use codespan_reporting::files::Files;
use codespan_reporting::term;

use super::{Sources, Span};

/// The maximum number of enclosing expansions that a message shows.
const MAX_SHOWN_EXPANSIONS: usize = 4;
/// The maximum line length for a source excerpt. For a longer line, only the position is shown.
const MAX_EXCERPT_LINE_LENGTH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Option<Span>,
    pub message: String,
    /// Related spans, each with its label.
    pub related: Vec<(Span, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new_error(span: impl Into<Option<Span>>, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            severity: Severity::Error,
            span: span.into(),
            message: message.into(),
            related: Vec::new(),
            help: None,
        }
    }

    pub fn new_warning(span: impl Into<Option<Span>>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::new_error(span, message) }
    }

    pub fn with_related(mut self, span: Span, label: impl Into<String>) -> Diagnostic {
        self.related.push((span, label.into()));
        self
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    /// Adds a "did you mean" hint if one of `candidates` has a small edit distance to `name`.
    pub fn with_suggestion<'a>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Diagnostic {
        let name = name.to_lowercase();
        let max_distance = name.len().div_ceil(3);
        let nearest = candidates
            .into_iter()
            .filter(|candidate| {
                name.len() < 200 && candidate.len().abs_diff(name.len()) <= max_distance
            })
            .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
            .filter(|&(distance, _)| distance <= max_distance && distance < name.len())
            .min();
        match nearest {
            Some((_, candidate)) => self.with_help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Returns the diagnostic as one line, such as "model.pml:3: the message".
    pub fn format_summary(&self, sources: &Sources) -> String {
        let locate = |span: Span| {
            format!("{}:{}: ", sources.get_file_name(span.file), sources.get_line_number(span))
        };
        self.span.map(locate).unwrap_or_default() + &self.message
    }

    /// Returns the message with its file, line, column and source excerpt.
    pub fn render_with_excerpt(&self, sources: &Sources) -> String {
        let range = |span: Span| span.start as usize..span.end as usize;
        let primary = self.span.map(|span| Label::primary(span.file.0 as usize, range(span)));
        let expansions = self.span.into_iter().flat_map(|span| sources.iter_expansions(span));
        let secondary =
            expansions.take(MAX_SHOWN_EXPANSIONS).chain(&self.related).map(|(span, label)| {
                Label::secondary(span.file.0 as usize, range(*span)).with_message(label)
            });
        let severity = match self.severity {
            Severity::Error => diagnostic::Severity::Error,
            Severity::Warning => diagnostic::Severity::Warning,
        };
        let message = diagnostic::Diagnostic::new(severity)
            .with_message(&self.message)
            .with_labels_iter(primary.into_iter().chain(secondary))
            .with_notes_iter(self.help.iter().map(|help| format!("help: {help}")));
        let is_long = |label: &Label<usize>| {
            let line = sources.files.line_index(label.file_id, label.range.start);
            let line = line.and_then(|line| sources.files.line_range(label.file_id, line));
            line.is_ok_and(|line| line.len() > MAX_EXCERPT_LINE_LENGTH)
        };
        let mut config = term::Config::default();
        if message.labels.iter().any(is_long) {
            config.display_style = term::DisplayStyle::Medium;
        }
        term::emit_into_string(&config, &sources.files, &message)
            .unwrap_or_else(|_| format!("{}\n", self.message))
    }
}
