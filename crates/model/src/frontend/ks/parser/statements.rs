//! Parses the statements of a program, and assigns their labels and pcs.

use super::KsParser;
use super::operands::{KsOperand, TypedTerm};
use crate::diagnostics::Span;

use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::ks::{
    InitialCondition, KsProgram, KsStatement, KsStatementKind, KsTerm, KsThread, KsType,
    create_unique_name,
};
use crate::frontend::reader::{Identifier, TokenReader};
use crate::ir::{self, BinaryOp, MAX_PROCESSES};

/// The tokens that end a statement sequence.
const SEQUENCE_TERMINATORS: [&str; 8] =
    ["", "}", "else", "endif", "endwhile", "endfor", "coend", "||"];

#[derive(Default)]
struct KsProgramBuilder {
    threads: Vec<KsThread>,
    current_thread: usize,
    /// The thread, index and labels of each program point, in source order.
    points: Vec<(usize, usize, Vec<Identifier>)>,
    /// The pending labels for the next program point.
    pending_labels: Vec<Identifier>,
}

impl KsProgramBuilder {
    fn add_point(&mut self) -> usize {
        let labels = &mut self.threads[self.current_thread].labels;
        labels.push(Vec::new());
        self.points.push((
            self.current_thread,
            labels.len() - 1,
            std::mem::take(&mut self.pending_labels),
        ));
        labels.len() - 1
    }

    fn add_statement(
        &mut self,
        (instruction, source): (KsStatementKind, ir::Statement),
    ) -> KsStatement {
        KsStatement { point: self.add_point(), kind: instruction, source }
    }
}

impl KsParser<'_> {
    pub(super) fn parse_program(&mut self) -> FrontendResult<()> {
        let (start, mut builder) = (self.get_previous_token().span, KsProgramBuilder::default());
        self.parse_between_delimiters(["{", "}"], |parser| parser.parse_thread(&mut builder))?;
        let span = self.get_span_since(start);
        let threads = self.label_points(builder, span)?;
        self.program = Some(KsProgram {
            initial: InitialCondition { term: KsTerm::from_bool(true), span: None },
            threads,
            span,
        });
        Ok(())
    }

    /// Names every program point, declares the pcs and user-defined labels, and returns the
    /// threads.
    fn label_points(
        &mut self,
        KsProgramBuilder { mut threads, points, .. }: KsProgramBuilder,
        span: Span,
    ) -> FrontendResult<Vec<KsThread>> {
        let mut used_names = self.document.collect_names();
        used_names
            .extend(points.iter().flat_map(|point| &point.2).map(|label| label.text.to_string()));
        let mut unused =
            (0..).map(|number| format!("l{number}")).filter(|name| !used_names.contains(name));
        for (thread, point, labels) in &points {
            let names = &mut threads[*thread].labels[*point];
            names.extend(labels.iter().map(|label| label.text.to_string()));
            names.extend(labels.is_empty().then(|| unused.next()).flatten());
        }
        let inactive_label =
            (threads.len() > 1).then(|| create_unique_name("none", &mut used_names));
        for (number, thread) in threads.iter_mut().enumerate() {
            let values = thread.labels.iter().map(|names| &names[0]).chain(&inactive_label);
            let (id, mut domain) =
                (self.document.enumerations.len(), self.document.add_enumeration(Vec::new()));
            for text in values {
                domain.high =
                    self.add_enumerator(id, &Identifier { text: text.as_str().into(), span });
            }
            let name = if number == 0 { "pc".into() } else { format!("pc{number}") };
            thread.pc_variable = self.declare_implicit_variable(
                &create_unique_name(&name, &mut used_names),
                domain,
                span,
            )?;
        }
        for (thread, point, labels) in &points {
            let term = self.document.create_value_test(
                threads[*thread].pc_variable,
                false,
                threads[*thread].get_pc_value(Some(*point)),
            );
            for label in labels {
                self.add_definition(
                    label,
                    TypedTerm {
                        size: 8,
                        height: 4,
                        ..TypedTerm::new_leaf(term.clone(), KsType::Boolean, label.span)
                    },
                )?;
            }
        }
        Ok(threads)
    }

    /// Parses a thread and returns its index. Labels after the last statement name its exit point.
    fn parse_thread(&mut self, builder: &mut KsProgramBuilder) -> FrontendResult<usize> {
        let (outer, thread_index) = (builder.current_thread, builder.threads.len());
        if thread_index == MAX_PROCESSES {
            return create_error(
                self.get_span(),
                format!("a program may have at most {} branches", MAX_PROCESSES - 1),
            );
        }
        builder.threads.push(KsThread::default());
        builder.current_thread = thread_index;
        builder.threads[thread_index].body = self.parse_sequence(builder)?;
        builder.add_point();
        builder.current_thread = outer;
        Ok(thread_index)
    }

    fn parse_sequence(
        &mut self,
        builder: &mut KsProgramBuilder,
    ) -> FrontendResult<Vec<KsStatement>> {
        let mut block = Vec::new();
        loop {
            while self.try_consume_text(";") {}
            self.parse_labels(builder)?;
            if SEQUENCE_TERMINATORS.contains(&self.get_canonical_symbol()) {
                return Ok(block);
            } else if !self.is_at_text(";") {
                block.extend(self.parse_statement(builder)?);
            }
        }
    }

    fn parse_labels(&mut self, builder: &mut KsProgramBuilder) -> FrontendResult<()> {
        while self.is_at_name() && self.peek_token(1).has_text(":") {
            builder.pending_labels.push(self.parse_unquoted_name("a label")?);
            self.consume_token();
        }
        Ok(())
    }

    /// Parses statements up to a closing keyword if `delimited`, and otherwise a single statement.
    fn parse_body(
        &mut self,
        builder: &mut KsProgramBuilder,
        delimited: bool,
    ) -> FrontendResult<Vec<KsStatement>> {
        let block = self.parse_with_depth_limit(|parser| match delimited {
            true => parser.parse_sequence(builder),
            false if parser.is_at_text(";") => Ok(Vec::new()),
            false => parser.parse_labels(builder).and_then(|()| parser.parse_statement(builder)),
        })?;
        match builder.pending_labels.first() {
            Some(label) => {
                create_error(label.span, "a label needs a statement after it here; write `skip`")
            }
            None => Ok(block),
        }
    }

    fn parse_statement(
        &mut self,
        builder: &mut KsProgramBuilder,
    ) -> FrontendResult<Vec<KsStatement>> {
        let opening = self.get_span();
        let statement = match self.get_text() {
            "{" => {
                return self
                    .parse_between_delimiters(["{", "}"], |parser| parser.parse_sequence(builder));
            }
            "for" => return self.parse_for_loop(builder),
            "if" => self.parse_if_statement(builder)?,
            "while" => {
                let (_, point, (condition, source)) =
                    (self.consume_token(), builder.add_point(), self.parse_guard()?);
                let body = self.parse_loop_body(builder, "endwhile", opening)?;
                KsStatement { point, kind: KsStatementKind::While(condition, body), source }
            }
            "cobegin" => self.parse_cobegin(builder)?,
            _ => {
                self.is_bar_separator = builder.current_thread > 0;
                let simple = self.parse_simple_statement();
                self.is_bar_separator = false;
                builder.add_statement(simple?)
            }
        };
        Ok(vec![statement])
    }

    fn get_source_since(&self, start: usize) -> ir::Statement {
        ir::Statement {
            span: self.get_span_since(self.cursor.tokens[start].span),
            text: self.get_text_since(start),
            is_implicit: false,
        }
    }

    fn parse_guard(&mut self) -> FrontendResult<(KsTerm, ir::Statement)> {
        let (start, (condition, _)) = (self.cursor.index, self.parse_state_condition()?);
        Ok((condition, self.get_source_since(start)))
    }

    fn parse_loop_body(
        &mut self,
        builder: &mut KsProgramBuilder,
        closing_keyword: &str,
        opening: Span,
    ) -> FrontendResult<Vec<KsStatement>> {
        let delimited = self.try_consume_text("do");
        let body = self.parse_body(builder, delimited)?;
        if delimited {
            self.expect_closing_text(closing_keyword, opening)?;
        }
        Ok(body)
    }

    fn parse_if_statement(
        &mut self,
        builder: &mut KsProgramBuilder,
    ) -> FrontendResult<KsStatement> {
        let (opening, point, (condition, source)) =
            (self.consume_token(), builder.add_point(), self.parse_guard()?);
        let delimited = self.try_consume_text("then");
        let then = self.parse_body(builder, delimited)?;
        if self.is_at_text(";") && self.peek_token(1).has_text("else") {
            self.consume_token();
        }
        let otherwise = if self.try_consume_text("else") {
            self.parse_body(builder, delimited)?
        } else {
            Vec::new()
        };
        if delimited {
            self.expect_closing_text("endif", opening)?;
        }
        Ok(KsStatement { point, kind: KsStatementKind::If(condition, then, otherwise), source })
    }

    /// Parses a `for` loop. Returns its initializer and a `while` whose body ends with its
    /// increment.
    fn parse_for_loop(
        &mut self,
        builder: &mut KsProgramBuilder,
    ) -> FrontendResult<Vec<KsStatement>> {
        let (opening, bracket, mut block) =
            (self.consume_token(), self.expect_text("(")?, Vec::new());
        if self.is_at_name() && self.peek_token(1).has_text(";") {
            let name = self.parse_unquoted_name("a variable")?;
            self.parse_variable_reference(&name)?;
        } else if !self.is_at_text(";") {
            block.push(builder.add_statement(self.parse_simple_statement()?));
        }
        self.expect_text(";")?;
        let default_condition = (
            KsTerm::from_bool(true),
            ir::Statement { span: opening, text: "true".into(), is_implicit: false },
        );
        let (point, (condition, source)) = (
            builder.add_point(),
            if self.is_at_text(";") { default_condition } else { self.parse_guard()? },
        );
        self.expect_text(";")?;
        let step = (!self.is_at_text(")")).then(|| self.parse_simple_statement()).transpose()?;
        self.expect_closing_text(")", bracket)?;
        let mut body = self.parse_loop_body(builder, "endfor", opening)?;
        body.extend(step.map(|step| builder.add_statement(step)));
        block.push(KsStatement { point, kind: KsStatementKind::While(condition, body), source });
        Ok(block)
    }

    fn parse_cobegin(&mut self, builder: &mut KsProgramBuilder) -> FrontendResult<KsStatement> {
        let (start, opening, point) =
            (self.cursor.index, self.consume_token(), builder.add_point());
        let (source, mut branches) = (self.get_source_since(start), Vec::new());
        while branches.is_empty() || self.consume_canonical_symbol("||") {
            let branch = self.parse_with_depth_limit(|parser| parser.parse_thread(builder))?;
            if builder.threads[branch].body.is_empty() {
                return Err(self.create_unexpected_error("a statement"));
            }
            branches.push(branch);
        }
        Ok(KsStatement {
            point,
            kind: KsStatementKind::Cobegin(branches, self.expect_closing_text("coend", opening)?),
            source,
        })
    }

    /// Parses an assignment, `skip`, `wait`, `lock` or `unlock`.
    fn parse_simple_statement(&mut self) -> FrontendResult<(KsStatementKind, ir::Statement)> {
        let (start, keyword) = (self.cursor.index, self.get_token().text.clone());
        let (guard, assignment) = match (&*keyword, self.peek_token(1).has_text("(")) {
            ("skip", _) => (self.consume_token(), (None, None)).1,
            ("wait", true) => {
                self.consume_token();
                let condition =
                    self.parse_between_delimiters(["(", ")"], Self::parse_bracketed_expression)?;
                (Some(self.resolve_condition(condition)?.into_state_term()?), None)
            }
            ("lock" | "unlock", true) => {
                self.consume_token();
                let (variable, value) =
                    self.parse_between_delimiters(["(", ")"], Self::parse_assignment_target)?;
                let (locks, kind) = (&*keyword == "lock", self.resolve_number(value)?.kind);
                let guard = locks.then(|| self.document.create_value_test(variable, false, 0));
                (guard, Some((variable, KsTerm::Constant(locks.into(), kind))))
            }
            _ => (None, Some(self.parse_assignment()?)),
        };
        Ok((KsStatementKind::Simple { guard, assignment }, self.get_source_since(start)))
    }

    /// Parses an assignment target. Returns the variable index and an operand for its current
    /// value.
    fn parse_assignment_target(&mut self) -> FrontendResult<(usize, KsOperand)> {
        let name = self.parse_unquoted_name("a statement")?;
        let variable = self.parse_variable_reference(&name)?;
        let kind = self.document.variables[variable].domain.kind;
        Ok((
            variable,
            KsOperand::Resolved(TypedTerm::new_leaf(KsTerm::Current(variable), kind, name.span)),
        ))
    }

    fn parse_assignment(&mut self) -> FrontendResult<(usize, KsTerm)> {
        let ((variable, current_value), symbol) =
            (self.parse_assignment_target()?, self.get_token().text.clone());
        let operator = match &*symbol {
            ":=" | "=" | "≔" | "←" => None,
            "++" | "+=" => Some(BinaryOp::Add),
            "--" | "-=" => Some(BinaryOp::Subtract),
            _ => return Err(self.create_unexpected_error("`:=`")),
        };
        let one = KsOperand::Resolved(TypedTerm::new_leaf(
            KsTerm::from_number(1),
            KsType::Number,
            self.consume_token(),
        ));
        let operand = if matches!(&*symbol, "++" | "--") { one } else { self.parse_expression()? };
        let [current_value, value] = self.resolve_operand_pair(current_value, operand)?;
        let Some(operator) = operator else { return Ok((variable, value.into_state_term()?)) };
        Ok((
            variable,
            KsTerm::new_builtin(
                operator,
                self.resolve_number(KsOperand::Resolved(current_value))?.term,
                value.into_state_term()?,
            ),
        ))
    }
}
