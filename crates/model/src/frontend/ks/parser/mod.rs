//! Parses `.ks` text to a [`KsDocument`] in one pass. Names must be declared before use, except in
//! LTL formulas and node lists.

mod declarations;
mod expressions;
mod graph;
mod operands;
mod precedence;
mod statements;

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;

use super::frame_condition::FrameResolver;
use super::lexer::{KEYWORDS, KsLexer, get_canonical_spelling};
use super::{
    InitialCondition, KsAtom, KsBody, KsDocument, KsProgram, KsProperty, KsRelation, KsTerm,
};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::frontend::FrontendOptions;
use crate::frontend::defines::split_define;
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult, create_error};
use crate::frontend::formulas::FormulaReader;
use crate::frontend::preprocessor::{SourceToken, TokenKind, format_tokens};
use crate::frontend::reader::{Identifier, TokenCursor, TokenReader};
use operands::KsOperand;

/// A graph is tokenized in chunks of about this many tokens.
const CHUNK_TOKEN_COUNT: usize = 4096;

pub struct KsParser<'d> {
    cursor: TokenCursor,
    diagnostics: DiagnosticSink<'d>,
    depth: usize,
    document: KsDocument,
    symbols: HashMap<Rc<str>, KsSymbol>,
    /// The variables of the enclosing quantifiers, with their current values.
    bound_variables: Vec<(Rc<str>, KsOperand)>,
    /// For each enumerator name, the pairs of enumeration index and value.
    enumerators: HashMap<Rc<str>, Vec<(usize, i32)>>,
    /// The values of constants from `-D` options.
    overrides: HashMap<String, i32>,
    /// Whether the current text is never evaluated, so that an out-of-range index is no error.
    is_dead_code: bool,
    /// Whether `||` currently separates `cobegin` branches instead of meaning `or`.
    is_bar_separator: bool,
    /// The spans of the operands of the most recently completed disjunction.
    disjunct_spans: Vec<Span>,
    /// The operands of every `or` and the instances of every `exists` so far.
    cases: Vec<(KsTerm, Span)>,
    graph: Option<graph::KripkeGraphBuilder>,
    initial: InitialCondition,
    end: Option<KsTerm>,
    transitions: Option<Vec<(KsTerm, Span)>>,
    program: Option<KsProgram>,
    /// The `ltl` blocks, which are parsed last.
    ltl_blocks: Vec<(Option<Identifier>, TokenCursor)>,
}

#[derive(Clone)]
enum KsSymbol {
    Variable(usize),
    Array {
        first: usize,
        length: usize,
    },
    /// A constant, a `prop` or a label.
    Value(operands::TypedTerm),
}

impl<'d> KsParser<'d> {
    pub(in crate::frontend) fn new(
        file: FileId,
        diagnostics: &'d mut Vec<Diagnostic>,
    ) -> KsParser<'d> {
        KsParser {
            cursor: TokenCursor::from_file_tokens(Vec::new(), file),
            diagnostics: DiagnosticSink::new(diagnostics),
            depth: 0,
            document: KsDocument::default(),
            symbols: HashMap::default(),
            bound_variables: Vec::new(),
            enumerators: HashMap::default(),
            overrides: HashMap::default(),
            is_dead_code: false,
            is_bar_separator: false,
            disjunct_spans: Vec::new(),
            cases: Vec::new(),
            graph: None,
            initial: InitialCondition { term: KsTerm::from_bool(true), span: None },
            end: None,
            transitions: None,
            program: None,
            ltl_blocks: Vec::new(),
        }
    }

    pub(super) fn parse_file(
        &mut self,
        file: FileId,
        text: &str,
        options: &FrontendOptions,
    ) -> Option<()> {
        for define in options.iter_all_defines() {
            let (name, value) = split_define(define);
            let error =
                || Diagnostic::new_error(None, format!("`-D {define}` needs an integer")).into();
            let value = self.diagnostics.check_result(value.parse().map_err(|_| error()))?;
            self.overrides.insert(name.trim().into(), value);
        }
        let result = self.parse_items(file, KsLexer::new(file, text));
        self.diagnostics.check_result(result)
    }

    fn parse_items(&mut self, file: FileId, mut lexer: KsLexer) -> FrontendResult<()> {
        let is_graph = graph::has_nodes(lexer.clone())?;
        self.graph = is_graph.then(graph::KripkeGraphBuilder::default);
        loop {
            let tokens = lexer.read_tokens_until(|token, count| {
                is_graph
                    && count >= CHUNK_TOKEN_COUNT
                    && token.starts_line
                    && token.has_text("state")
            })?;
            if tokens.is_empty() {
                break;
            }
            self.cursor = TokenCursor::from_file_tokens(tokens, file);
            while !self.is_at_end() {
                self.parse_item()?;
            }
        }
        let (initial, end) =
            (self.initial.clone(), self.end.take().unwrap_or(KsTerm::from_bool(false)));
        self.document.body = match (self.transitions.take(), self.program.take()) {
            _ if is_graph => KsBody::Graph(self.finish_graph()?),
            (Some(transitions), _) => KsBody::Relation(KsRelation { initial, transitions, end }),
            (_, Some(_)) if end != KsTerm::from_bool(false) => {
                return create_error(
                    self.get_span(),
                    "a program has no `end`: it may stop after its last statement",
                );
            }
            (_, Some(program)) => KsBody::Program(KsProgram { initial, ..program }),
            _ => {
                return create_error(
                    self.get_span(),
                    "the file has no `state`, no `trans` and no `program`",
                );
            }
        };
        Ok(())
    }

    fn parse_item(&mut self) -> FrontendResult<()> {
        let (keyword, is_graph) = (self.get_token().text.clone(), self.graph.is_some());
        let parse: fn(&mut Self) -> FrontendResult<()> = match &*keyword {
            ";" => |_| Ok(()),
            "const" => Self::parse_constant_declaration,
            "var" => Self::parse_variable_declaration,
            "prop" => Self::parse_definition,
            "ltl" => Self::collect_ltl_block,
            "state" if is_graph => Self::parse_node,
            "init" if is_graph => |parser| parser.parse_marked_nodes(true),
            "end" if is_graph => |parser| parser.parse_marked_nodes(false),
            "init" => |parser| {
                let (term, span) = parser.parse_state_condition()?;
                let earlier = parser.initial.term.as_conjuncts().iter().cloned();
                parser.initial = InitialCondition {
                    term: KsTerm::new_junction(true, earlier.chain([term])),
                    span: Some(span),
                };
                parser.diagnostics.consume_copy_budget(
                    parser.initial.term.as_conjuncts().len(),
                    span,
                    "its `init` lines are joined",
                )
            },
            "end" if self.end.is_some() => {
                return create_error(
                    self.get_span(),
                    "duplicate `end`: combine the conditions with `or`",
                );
            }
            "end" => {
                |parser| parser.parse_state_condition().map(|(term, _)| parser.end = Some(term))
            }
            "trans" if self.transitions.is_some() => {
                return create_error(
                    self.get_span(),
                    "duplicate `trans`: combine the formulas with `or` or `and`",
                );
            }
            "trans" | "program"
                if is_graph || self.transitions.is_some() || self.program.is_some() =>
            {
                return create_error(
                    self.get_span(),
                    "a file must contain only one graph, one `trans` or one `program`",
                );
            }
            "trans" => Self::parse_relation,
            "program" => Self::parse_program,
            _ => {
                return Err(self.create_unexpected_error(
                    "`var`, `const`, `state`, `init`, `trans`, `program`, `end`, `prop` or `ltl`",
                ));
            }
        };
        self.consume_token();
        parse(self)
    }

    fn parse_relation(&mut self) -> FrontendResult<()> {
        let value = self.parse_expression()?;
        let (span, term) = (value.get_span(), self.resolve_condition(value)?.term);
        // Quantifier instances have no span of their own.
        if self.disjunct_spans.len() != term.as_disjuncts().len() {
            self.disjunct_spans = vec![span; term.as_disjuncts().len()];
        }
        let mut resolver = FrameResolver::new(&self.document, &mut self.diagnostics);
        let resolve = |(disjunct, span)| (resolver.resolve_disjunct(disjunct, span), span);
        self.transitions = Some(
            term.as_disjuncts().iter().zip(self.disjunct_spans.drain(..)).map(resolve).collect(),
        );
        if !matches!(term, KsTerm::Disjunction(_)) {
            self.cases.push((term, span));
        }
        if !self.diagnostics.has_errors() {
            FrameResolver::new(&self.document, &mut self.diagnostics)
                .report_unsatisfiable_cases(&std::mem::take(&mut self.cases));
        }
        Ok(())
    }

    fn collect_ltl_block(&mut self) -> FrontendResult<()> {
        let name = if self.is_at_text("{") {
            None
        } else {
            Some(self.parse_unquoted_name("the formula's name")?)
        };
        let (opening, start, mut brace_depth) = (self.expect_text("{")?, self.cursor.index, 0);
        while !self.is_at_end() && (brace_depth > 0 || !self.is_at_text("}")) {
            brace_depth += i32::from(self.is_at_text("{")) - i32::from(self.is_at_text("}"));
            self.consume_token();
        }
        let tokens = self.cursor.tokens[start..self.cursor.index].to_vec();
        let closing = self.expect_closing_text("}", opening)?;
        self.ltl_blocks.push((name, TokenCursor::new(tokens, closing)));
        Ok(())
    }

    /// Parses the `ltl` blocks and the formulas and propositions in `options`. Returns the
    /// document, or `None` if any error was reported.
    pub(in crate::frontend) fn finish_document(
        mut self,
        options: &FrontendOptions,
        sources: &mut Sources,
    ) -> Option<KsDocument> {
        let (mut unnamed, mut names) = (0.., HashMap::default());
        for (name, cursor) in std::mem::take(&mut self.ltl_blocks) {
            let span = name.as_ref().map_or(cursor.tokens[0].span, |name| name.span);
            let name = name.map(|name| name.text.to_string());
            let name = name.or_else(|| unnamed.next().map(|number| format!("ltl_{number}")))?;
            if let Some(first) = names.insert(name.clone(), span) {
                let error =
                    Diagnostic::new_error(span, format!("there are two formulas named `{name}`"));
                self.diagnostics.report_diagnostic(error.with_related(first, "the first"));
            }
            let property = self.parse_property(name, cursor);
            self.document.formulas.extend(property);
        }
        let mut tokenize_option = |parser: &mut Self, text: &str| {
            let file = sources.add_file(Path::new("--ltl"), text.as_bytes());
            let tokens = parser.diagnostics.check_result(
                KsLexer::new(file, sources.get_text(file)).read_tokens_until(|_, _| false),
            )?;
            Some(TokenCursor::from_file_tokens(tokens, file))
        };
        for text in &options.formulas {
            let property = tokenize_option(&mut self, text)
                .and_then(|cursor| self.parse_property(text.clone(), cursor));
            self.document.given_formulas.extend(property);
        }
        for text in &options.propositions {
            // A proposition of an automaton may be a name that needs quotes in `.ks`.
            let text = if self.symbols.contains_key(&**text) {
                super::quote_name(text)
            } else {
                text.clone()
            };
            let cursor = tokenize_option(&mut self, &text)?;
            let atom = self.parse_to_end(cursor, |parser| {
                parser.parse_proposition(0).and_then(|proposition| parser.resolve_atom(proposition))
            });
            self.document.given_propositions.extend(atom);
        }
        (!self.diagnostics.has_errors()).then_some(self.document)
    }

    fn parse_property(&mut self, name: String, mut cursor: TokenCursor) -> Option<KsProperty> {
        let text = format_tokens(&cursor.tokens[..cursor.tokens.len() - 1]);
        cursor.tokens = Rc::new(
            cursor.tokens.iter().flat_map(|token| self.split_operator_token(token)).collect(),
        );
        self.parse_to_end(cursor, |parser| {
            let (formula, operands) = parser.parse_formula()?;
            let atoms = operands
                .into_iter()
                .map(|proposition| parser.resolve_atom(proposition))
                .collect::<FrontendResult<_>>()?;
            Ok(KsProperty { name, text, formula, atoms })
        })
    }

    /// Returns `token` split into prefix operators (`GF` into `G F`), unless it is a declared name.
    fn split_operator_token(&self, token: &SourceToken) -> Vec<SourceToken> {
        let text = &token.text;
        if text.len() < 2
            || !text.trim_matches(['F', 'G', 'X']).is_empty()
            || self.is_declared_name(text)
        {
            return vec![token.clone()];
        }
        (0..text.len())
            .map(|offset| SourceToken { text: text[offset..=offset].into(), ..token.clone() })
            .collect()
    }

    fn resolve_atom(&mut self, (operand, text): (KsOperand, String)) -> FrontendResult<KsAtom> {
        let value = self.resolve_condition(operand)?;
        Ok(KsAtom { term: value.into_state_term()?, text })
    }

    /// Returns the canonical spelling of the token at the cursor.
    fn get_canonical_symbol(&self) -> &str {
        get_canonical_spelling(self.get_text())
    }

    fn consume_canonical_symbol(&mut self, symbol: &str) -> bool {
        let found = self.get_canonical_symbol() == symbol;
        if found {
            self.consume_token();
        }
        found
    }

    /// Parses a name and strips its quotes. `description` names the expected token in an error.
    fn parse_unquoted_name(&mut self, description: &str) -> FrontendResult<Identifier> {
        let mut name = self.parse_name(description)?;
        if name.text.starts_with('"') {
            name.text = name.text[1..name.text.len() - 1].into();
        }
        Ok(name)
    }

    /// Returns the span from `start` to the last consumed token.
    fn get_span_since(&self, start: Span) -> Span {
        Span { end: self.get_previous_token().span.end.max(start.end), ..start }
    }
}

impl<'d> TokenReader<'d> for KsParser<'d> {
    const KEYWORDS: &'static [&'static str] = KEYWORDS;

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
        (text == "#").then_some("a comment starts with `//`, and there is no preprocessor")
    }

    fn is_name(token: &SourceToken) -> bool {
        token.kind == TokenKind::Text
            || (token.kind == TokenKind::Name && KEYWORDS.binary_search(&&*token.text).is_err())
    }
}

impl<'d> FormulaReader<'d> for KsParser<'d> {
    type Proposition = (KsOperand, String);

    fn parse_proposition(&mut self, min_precedence: u8) -> FrontendResult<Self::Proposition> {
        let start = self.cursor.index;
        Ok((self.parse_binary_expression(min_precedence)?, self.get_text_since(start)))
    }

    fn get_constant_value((operand, _): &Self::Proposition) -> Option<i32> {
        operand.as_constant()
    }

    fn is_declared_name(&self, name: &str) -> bool {
        // A state named `G` is common, and must not shadow the operator.
        let is_node = matches!(self.symbols.get(name), Some(KsSymbol::Variable(variable)) if self.is_node_proposition(*variable));
        self.symbols.contains_key(name) && !is_node
    }

    fn get_operator_text(&self) -> &str {
        match self.get_canonical_symbol() {
            "mod" => "%",
            "in" => "==",
            other => other,
        }
    }
}
