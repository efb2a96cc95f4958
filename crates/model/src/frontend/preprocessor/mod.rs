//! The C preprocessor, which SPIN runs on every model.
//!
//! Invariant: the tokens are those that SPIN reads from the output of `gcc -std=gnu99 -E`, on the
//! same lines, since in Promela a line end can separate statements.
//!
//! Macros, pasting and includes are charged to one budget, so time and memory are bounded by the
//! size of the files plus [`MAX_EXPANDED_TOKENS`].

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::FrontendOptions;
use super::defines::{get_macro_name, split_define};
use super::diagnostic_sink::DiagnosticSink;
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use definition::Macro;
use directive::OpenFile;
use expand::PendingItem;
use lexer::Lexeme;
pub use lexer::tokenize_file;
use output::TokenOutput;
pub use token::{SourceToken, TokenKind, format_tokens};

/// The approximate maximum number of tokens that macros and repeated includes may produce,
/// including intermediate results.
const MAX_EXPANDED_TOKENS: usize = 5_000_000;
/// The file name that diagnostics show for `-D` definitions.
const COMMAND_LINE_FILE_NAME: &str = "<command line>";
/// The prefix of the description of a macro expansion.
const MACRO_USE_PREFIX: &str = "in this use of the macro";

/// Returns the span of the outermost macro invocation that contains `span`, or `span` if there is
/// none.
pub fn find_outermost_invocation(sources: &Sources, span: Span) -> Span {
    let uses = sources
        .iter_expansions(span)
        .take_while(|(_, description)| description.starts_with(MACRO_USE_PREFIX));
    uses.last().map_or(span, |&(invocation, _)| invocation)
}

/// The result of an operation whose error aborts preprocessing.
type PreprocessorResult<T> = Result<T, Diagnostic>;

pub struct Preprocessor<'a> {
    sources: &'a mut Sources,
    diagnostics: DiagnosticSink<'a>,
    options: &'a FrontendOptions,
    macros: HashMap<Rc<str>, Rc<Macro>>,
    /// The definitions of [`FrontendOptions::defines`], which the model must not override.
    command_line_macros: HashMap<Rc<str>, Rc<Macro>>,
    /// The macros that have been expanded or tested.
    used_macros: HashSet<Rc<str>>,
    /// The include stack, with the current file last.
    files: Vec<OpenFile>,
    /// The items that precede the rest of the file, in reverse order.
    pending: Vec<PendingItem>,
    /// Files already read, by canonical path.
    included: HashMap<PathBuf, FileId>,
    pragma_once_files: HashSet<PathBuf>,
    /// The line of the latest token read from a file outside macro arguments.
    line: u32,
    /// Whether the next token inherits the leading space of a macro whose expansion was empty.
    has_pending_space: bool,
    /// The nesting depth of macro argument expansion.
    depth: usize,
    budget: usize,
    options_applied: bool,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        options: &'a FrontendOptions,
        sources: &'a mut Sources,
        diagnostics: &'a mut Vec<Diagnostic>,
    ) -> Preprocessor<'a> {
        Preprocessor {
            sources,
            diagnostics: DiagnosticSink::new(diagnostics),
            options,
            macros: definition::create_built_in_macros(),
            command_line_macros: HashMap::new(),
            used_macros: HashSet::new(),
            files: Vec::new(),
            pending: Vec::new(),
            included: HashMap::new(),
            pragma_once_files: HashSet::new(),
            line: 0,
            has_pending_space: false,
            depth: 0,
            budget: MAX_EXPANDED_TOKENS,
            options_applied: false,
        }
    }

    /// Returns the tokens of `file`, or `None` after reporting errors. Its macros stay defined for
    /// later calls.
    pub fn preprocess_file(&mut self, file: FileId) -> Option<Vec<SourceToken>> {
        let tokens =
            self.apply_options().and_then(|()| self.expand_file(file)).unwrap_or_else(|error| {
                self.diagnostics.report_diagnostic(error);
                self.files.clear();
                self.discard_expansions();
                Vec::new()
            });
        (!self.diagnostics.has_errors()).then_some(tokens)
    }

    fn apply_options(&mut self) -> PreprocessorResult<()> {
        if std::mem::replace(&mut self.options_applied, true) {
            return Ok(());
        }
        for define in self.options.iter_all_defines() {
            let (name, value) = split_define(define);
            let line = format!("#define {name} {value}").replace(['\n', '\r'], " ");
            let file = self.sources.add_file(Path::new(COMMAND_LINE_FILE_NAME), line.as_bytes());
            self.expand_file(file)?;
        }
        let names = self.options.defines.iter().map(|define| get_macro_name(define));
        let definitions = names.filter_map(|name| self.macros.get_key_value(name));
        self.command_line_macros =
            definitions.map(|(name, definition)| (name.clone(), definition.clone())).collect();
        Ok(())
    }

    fn expand_file(&mut self, file: FileId) -> PreprocessorResult<Vec<SourceToken>> {
        self.open_file(file, None)?;
        let mut output = TokenOutput::default();
        loop {
            let from_file = self.peek_pending().is_none();
            let Some(lexeme) = self.read_token()? else { break };
            if from_file {
                self.line = lexeme.line;
                if lexeme.token.starts_line {
                    output.start_line(self.line);
                }
            }
            match self.replace_macro(lexeme)? {
                Some(lexeme) => {
                    output.push(lexer::validate_token(lexeme.token)?, self.line, from_file)
                }
                None => output.record_macro_invocation(),
            }
        }
        Ok(output.tokens)
    }

    fn consume_expansion_budget(&mut self, cost: usize, use_span: Span) -> PreprocessorResult<()> {
        self.budget = self.budget.checked_sub(cost).ok_or_else(|| {
            let outermost =
                self.sources.iter_expansions(use_span).last().map_or(use_span, |(span, _)| *span);
            let message =
                format!("macros and includes expand to more than {MAX_EXPANDED_TOKENS} tokens");
            Diagnostic::new_error(outermost, message)
                .with_related(use_span, "the limit was reached here")
        })?;
        Ok(())
    }
}

/// Returns the cost of producing `lexeme`, in the expansion budget.
fn compute_token_cost(lexeme: &Lexeme) -> usize {
    1 + lexeme.token.text.len() / 32
}

mod condition;
mod definition;
mod directive;
mod expand;
mod identifiers;
mod lexer;
mod output;
#[cfg(test)]
mod tests;
mod token;
