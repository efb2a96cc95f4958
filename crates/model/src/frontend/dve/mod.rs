//! Translates DVE, the language of DiVinE and of the BEEM benchmark, to the IR.
//!
//! A transition may name a process that is declared later, so there are two passes: first the
//! [`declarations`], then the [`transitions`], whose expressions are lowered as they are parsed.
//! Invariant: one DVE step is one step of the IR, so the counts are those that BEEM publishes.

mod declarations;
mod expressions;
mod transitions;

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;

use super::FrontendOptions;
use super::diagnostic_sink::DiagnosticSink;
use super::formulas::{FormulaReader, normalize_formula_tokens};
use super::preprocessor::tokenize_file;
use super::reader::{TokenCursor, TokenReader, split_symbol};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::ir::{IrModel, LocationId, NamedFormula, ProcessTypeId, VariableId};

pub fn parse_dve(
    file: FileId,
    options: &FrontendOptions,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<IrModel> {
    let mut sink = DiagnosticSink::new(diagnostics);
    let tokens = sink.check_result(tokenize_file(file, sources).map_err(Box::new))?;
    let mut parser = DveParser {
        cursor: TokenCursor::from_file_tokens(split_symbol(split_symbol(tokens, "--"), "!!"), file),
        diagnostics: sink,
        depth: 0,
        model: IrModel::default(),
        globals: DveScope::default(),
        processes: Vec::new(),
        pids: Vec::new(),
        context: DveContext::Global,
    };
    parser.parse_declarations();
    if !parser.diagnostics.has_errors() {
        parser.parse_process_bodies();
        parser.parse_properties(options, sources);
    }
    (!parser.diagnostics.has_errors()).then_some(parser.model)
}

struct DveParser<'d> {
    cursor: TokenCursor,
    diagnostics: DiagnosticSink<'d>,
    depth: usize,
    model: IrModel,
    globals: DveScope,
    /// Indexed by process type.
    processes: Vec<DveProcess>,
    /// The pid of each process type, set after the first pass; `None` for the property process.
    pids: Vec<Option<usize>>,
    context: DveContext,
}

/// The scope of the expression being parsed.
#[derive(Clone, Copy, PartialEq)]
enum DveContext {
    Global,
    Process(ProcessTypeId),
    /// The locals of the process are in scope, but are read through a remote reference.
    RemoteProcess(ProcessTypeId),
}

#[derive(Default)]
struct DveScope {
    names: HashMap<Rc<str>, (DveSymbol, Span)>,
    cell_count: usize,
}

#[derive(Clone)]
enum DveSymbol {
    Constant(i32),
    /// A constant array: its initializers, and a variable for indices that are not constant.
    ConstantArray(Rc<[i32]>, VariableId),
    Variable(VariableId),
    Channel(usize),
    Process(ProcessTypeId),
}

#[derive(Default)]
struct DveProcess {
    locals: DveScope,
    states: HashMap<Rc<str>, (LocationId, Span)>,
    /// Whether each location is a committed state.
    committed: Vec<bool>,
    /// The token index at which the assertions and transitions start.
    body_start: usize,
}

impl DveParser<'_> {
    fn parse_properties(&mut self, options: &FrontendOptions, sources: &mut Sources) {
        self.context = DveContext::Global;
        for text in &options.formulas {
            let parsed = self
                .tokenize_formula(text, sources)
                .and_then(|cursor| self.parse_to_end(cursor, Self::parse_formula));
            self.model.supplied_formulas.extend(parsed.map(|(formula, propositions)| {
                NamedFormula { name: text.clone(), formula, propositions }
            }));
        }
        for text in &options.propositions {
            let cursor = self.tokenize_formula(text, sources);
            let parsed = cursor
                .and_then(|cursor| self.parse_to_end(cursor, |parser| parser.parse_proposition(0)));
            self.model.supplied_propositions.extend(parsed);
        }
    }

    fn tokenize_formula(&mut self, text: &str, sources: &mut Sources) -> Option<TokenCursor> {
        let file = sources.add_file(Path::new("--ltl"), text.as_bytes());
        let tokens =
            self.diagnostics.check_result(tokenize_file(file, sources).map_err(Box::new))?;
        Some(TokenCursor::from_file_tokens(
            normalize_formula_tokens(split_symbol(tokens, "--")),
            file,
        ))
    }

    /// Advances the cursor until `is_stop` holds or the input ends.
    fn skip_tokens_until(&mut self, is_stop: impl Fn(&Self) -> bool) {
        while !self.is_at_end() && !is_stop(self) {
            self.consume_token();
        }
    }
}

impl<'d> TokenReader<'d> for DveParser<'d> {
    #[rustfmt::skip]
    const KEYWORDS: &'static [&'static str] = &[
        "accept", "and", "assert", "async", "byte", "channel", "commit", "const", "effect", "false",
        "guard", "imply", "init", "int", "not", "or", "process", "property", "state", "sync",
        "system", "trans", "true",
    ];

    fn get_cursor(&self) -> &TokenCursor {
        &self.cursor
    }

    fn get_cursor_mut(&mut self) -> &mut TokenCursor {
        &mut self.cursor
    }

    fn get_diagnostic_sink(&mut self) -> &mut DiagnosticSink<'d> {
        &mut self.diagnostics
    }

    fn get_depth_mut(&mut self) -> &mut usize {
        &mut self.depth
    }

    fn get_unsupported_reason(text: &str) -> Option<&'static str> {
        (text == "#").then_some("DVE has no preprocessor")
    }
}
