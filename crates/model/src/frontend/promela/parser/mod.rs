//! The recursive-descent parser for Promela. This file parses the top level.
//!
//! Invariant: no tree is deeper than [`crate::frontend::MAX_NESTING_DEPTH`], so later passes may
//! recurse. After an error, parsing resumes at the next statement or top-level item.

mod declarations;
mod expressions;
mod formulas;
mod inlines;
mod statements;
mod tokens;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::syntax::{
    ExprKind, ExprSyntax, Identifier, ProcessRole, ProcessSyntax, PromelaProgram, TopLevelItem,
};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult, create_error};
use crate::frontend::preprocessor::SourceToken;
use crate::frontend::reader::{TokenCursor, TokenReader};
use inlines::{AssignmentTarget, InlineDefinition};
use tokens::KEYWORDS;

/// A file after preprocessing.
pub struct PreprocessedFile {
    pub file: FileId,
    pub tokens: Vec<SourceToken>,
}

struct PromelaParser<'a, 'd> {
    sources: &'a mut Sources,
    diagnostics: &'a mut DiagnosticSink<'d>,
    program: PromelaProgram,
    cursor: TokenCursor,
    /// Whether a line end separates statements: true in a body, outside parentheses.
    is_line_end_separator: bool,
    depth: usize,
    typedefs: HashSet<Rc<str>>,
    proctypes: HashSet<Rc<str>>,
    /// The global variables and mtype names, which shadow temporal operators with the same
    /// spelling.
    globals: HashSet<Rc<str>>,
    inlines: HashMap<Rc<str>, Rc<InlineDefinition>>,
    /// The target of `return` for each inline being expanded, innermost last.
    return_targets: Vec<Option<AssignmentTarget>>,
    /// Formulas are parsed last, since they may refer to later declarations.
    deferred_formulas: Vec<(Identifier, TokenCursor)>,
    unnamed_formula_count: usize,
    claim_count: usize,
}

/// Returns the syntax tree of `model`, `formulas` and `propositions`, or `None` after reporting
/// errors.
pub fn parse_program(
    model: PreprocessedFile,
    formulas: Vec<PreprocessedFile>,
    propositions: Vec<PreprocessedFile>,
    sources: &mut Sources,
    diagnostics: &mut DiagnosticSink,
) -> Option<PromelaProgram> {
    let cursor = TokenCursor::from_file_tokens(
        PromelaParser::remove_unmatched_comment_ends(model.tokens, diagnostics),
        model.file,
    );
    let mut parser = PromelaParser {
        sources,
        diagnostics,
        program: PromelaProgram::default(),
        cursor,
        is_line_end_separator: false,
        depth: 0,
        typedefs: HashSet::default(),
        proctypes: HashSet::default(),
        globals: HashSet::default(),
        inlines: HashMap::default(),
        return_targets: Vec::new(),
        deferred_formulas: Vec::new(),
        unnamed_formula_count: 0,
        claim_count: 0,
    };
    while !parser.is_at_end() && !parser.diagnostics.has_aborted() {
        let start = parser.cursor.index;
        if let Err(error) = parser.parse_item() {
            parser.diagnostics.report_diagnostic(*error);
            parser.skip_item(start);
        }
    }
    parser.parse_properties(formulas, propositions);
    (!parser.diagnostics.has_errors()).then_some(parser.program)
}

impl PromelaParser<'_, '_> {
    fn parse_item(&mut self) -> FrontendResult<()> {
        let item = match self.get_text() {
            ";" | "->" => {
                self.consume_token();
                return Ok(());
            }
            "inline" => return self.parse_inline_definition(),
            "ltl" => return self.defer_formula(),
            "typedef" => self.parse_typedef()?,
            "active" | "proctype" | "D_proctype" | "init" | "never" | "trace" | "notrace" => {
                TopLevelItem::Process(self.parse_process()?.into())
            }
            _ if self.is_at_mtype_names() => self.parse_mtype_names()?,
            _ if self.is_at_declaration() => {
                let declaration = self.parse_declaration()?;
                self.globals.extend(
                    declaration.variables.iter().map(|declarator| declarator.name.text.clone()),
                );
                TopLevelItem::Variables(declaration)
            }
            _ => {
                return Err(self.add_spelling_suggestion(
                    *self.create_unexpected_error("a declaration or a process"),
                ));
            }
        };
        self.program.items.push(item);
        Ok(())
    }

    /// Returns `error` with a suggestion: the keyword, type or inline that is similar to the name
    /// at the cursor.
    fn add_spelling_suggestion(&self, error: Diagnostic) -> Box<Diagnostic> {
        if !self.is_at_name() {
            return error.into();
        }
        let defined = self.typedefs.iter().chain(self.inlines.keys()).map(|name| &**name);
        error.with_suggestion(self.get_text(), KEYWORDS.iter().copied().chain(defined)).into()
    }

    /// Error recovery: skips the invalid item that began at token index `start`.
    fn skip_item(&mut self, start: usize) {
        let error_index = std::mem::replace(&mut self.cursor.index, start);
        let mut brace_depth = 0usize;
        while !self.is_at_end() {
            brace_depth = (brace_depth + usize::from(self.is_at_text("{")))
                .saturating_sub(self.is_at_text("}").into());
            self.consume_token();
            let is_at_boundary = self.get_token().starts_line
                || matches!(&*self.get_previous_token().text, ";" | "}");
            let starts_item =
                self.is_at_top_level_keyword() || brace_depth == 0 && self.is_at_declaration();
            if self.cursor.index >= error_index && is_at_boundary && starts_item {
                return;
            }
        }
    }

    fn is_at_top_level_keyword(&self) -> bool {
        matches!(
            self.get_text(),
            "active" | "proctype" | "init" | "never" | "ltl" | "inline" | "typedef"
        )
    }

    fn parse_process(&mut self) -> FrontendResult<ProcessSyntax> {
        let default_count = ExprSyntax::new(ExprKind::Number(1), self.get_span());
        let mut active = None;
        if self.try_consume_text("active") {
            active = Some(self.parse_index()?.unwrap_or(default_count.clone()));
            if !self.is_at_text("proctype") && !self.is_at_text("D_proctype") {
                return Err(
                    self.add_spelling_suggestion(*self.create_unexpected_error("`proctype`"))
                );
            }
        }
        let keyword = self.consume_word();
        let mut parameters = Vec::new();
        let (role, name) = match &*keyword.text {
            "init" => {
                active = Some(default_count);
                (ProcessRole::Process, keyword)
            }
            "trace" => (ProcessRole::Trace, keyword),
            "notrace" => (ProcessRole::NoTrace, keyword),
            "never" => {
                let default =
                    Identifier { text: format!("never_{}", self.claim_count).into(), ..keyword };
                self.claim_count += 1;
                (ProcessRole::Never, if self.is_at_name() { self.consume_word() } else { default })
            }
            spelling => {
                if spelling == "D_proctype" {
                    let message = "`D_proctype` is read as `proctype`: determinism is not checked";
                    self.diagnostics.report_warning(keyword.span, message);
                }
                let name = self.parse_name("the name of the proctype")?;
                self.proctypes.insert(name.text.clone());
                parameters =
                    self.parse_parenthesised(|parser| parser.parse_declarations_until(")"))?;
                (ProcessRole::Process, name)
            }
        };
        let priority = self.parse_priority()?;
        let provided = if self.try_consume_text("provided") {
            Some(self.parse_parenthesised(Self::parse_expression)?)
        } else {
            None
        };
        if let Some(clause) = priority.as_ref().or(provided.as_ref())
            && role != ProcessRole::Process
        {
            return create_error(
                clause.span,
                "only a process can have a `priority` or `provided` clause",
            );
        }
        self.is_line_end_separator = true;
        let body = self.parse_braced_sequence();
        self.is_line_end_separator = false;
        let (body, closing_brace) = (body?, self.get_span_since(self.cursor.index - 1));
        Ok(ProcessSyntax {
            role,
            name,
            active,
            parameters,
            priority,
            provided,
            body,
            closing_brace,
        })
    }

    fn parse_priority(&mut self) -> FrontendResult<Option<ExprSyntax>> {
        if !self.try_consume_text("priority") {
            return Ok(None);
        }
        self.program.uses_priorities = true;
        self.parse_operand().map(Some)
    }
}
