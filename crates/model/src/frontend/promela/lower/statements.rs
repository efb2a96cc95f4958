//! Lowers sequences, choices, blocks and jumps to fragments of the control-flow graph.

use std::rc::Rc;

use foldhash::HashMap;

use super::labels::{BlockId, LabelTable};
use super::{ItemKind, PromelaLowering};
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::flow::{
    ControlFlowGraph, FlowStep, Fragment, NodeId, StateLabels, StatementOrigin, StepKind,
};
use crate::frontend::promela::syntax::{
    BlockKind, Identifier, LoopRange, SourceText, StatementKind, StatementSyntax,
};
use crate::ir::{self, Expr, StatementId, VariableId};

/// The state of lowering one body.
#[derive(Default)]
pub struct BodyState {
    pub name: Rc<str>,
    pub graph: ControlFlowGraph,
    pub labels: LabelTable,
    pub gotos: Vec<(NodeId, Identifier, BlockId)>,
    /// The statements of all jumps. Most jumps take no step.
    pub jumps: Vec<StatementId>,
    /// The `break`s of each open loop.
    pub loops: Vec<Vec<NodeId>>,
    /// The counter variable that all channel loops of a block share.
    pub counters: HashMap<BlockId, VariableId>,
    /// Whether a statement has been lowered. After the first statement, a declaration is a step.
    pub has_statement: bool,
}

/// The fragments of a sequence, each with a flag for whether it has a label.
pub type LabelledFragments = Vec<(Fragment, bool)>;

impl PromelaLowering<'_, '_> {
    pub fn add_statement(
        &mut self,
        SourceText { span, text }: SourceText,
        implicit: bool,
    ) -> StatementOrigin {
        self.model.statements.push(ir::Statement { span, text, is_implicit: implicit });
        (StatementId(self.model.statements.len() - 1), span)
    }

    /// Adds an implicit statement with `text`, for a node that is a step only at the end of an
    /// atomic sequence.
    pub fn add_implicit_statement(&mut self, span: Span, text: &str) -> StatementOrigin {
        self.add_statement(SourceText { span, text: text.into() }, true)
    }

    pub fn add_step(&mut self, step: FlowStep, source: SourceText) -> Fragment {
        // `false` is intentionally never executed, so it is not reported as unreached.
        let origin = self.add_statement(source, step.guard == Expr::Constant(0));
        self.body.graph.add_step(step, origin)
    }

    pub fn lower_sequence(
        &mut self,
        statements: &[StatementSyntax],
    ) -> FrontendResult<LabelledFragments> {
        let mut fragments = Vec::new();
        for statement in statements {
            let before = fragments.len();
            self.recover_from_error(|this| this.lower_statement(statement, &mut fragments))?;
            if fragments.len() == before && !statement.labels.is_empty() {
                fragments.push((self.add_implicit_skip(statement.source.span), true));
                self.define_labels(&statement.labels, fragments[before].0)?;
            }
        }
        Ok(fragments)
    }

    /// Adds an implicit `skip` at `span`, where a step is required and the text has none.
    fn add_implicit_skip(&mut self, span: Span) -> Fragment {
        let origin = self.add_implicit_statement(span, "skip");
        self.body.graph.add_step(FlowStep::from_kind(StepKind::Ordinary), origin)
    }

    pub fn link_fragments(&mut self, fragments: LabelledFragments, span: Span) -> Fragment {
        let unlabelled: Vec<_> = fragments.into_iter().map(|(fragment, _)| fragment).collect();
        if unlabelled.is_empty() {
            self.add_implicit_skip(span)
        } else {
            self.body.graph.link_sequence(&unlabelled)
        }
    }

    fn lower_statement(
        &mut self,
        statement: &StatementSyntax,
        fragments: &mut LabelledFragments,
    ) -> FrontendResult<()> {
        let StatementSyntax { labels, kind, source } = statement;
        let declares = matches!(kind, StatementKind::Declaration(_) | StatementKind::Exclusive(_));
        self.body.has_statement |= !declares || !labels.is_empty();
        let new_fragments = match kind {
            StatementKind::Declaration(declaration) => {
                self.lower_declaration(declaration, self.body.has_statement)?
            }
            StatementKind::Exclusive(channels) => {
                return channels
                    .iter()
                    .try_for_each(|channel| self.resolve_channel(channel).map(drop));
            }
            StatementKind::Simple(simple) => {
                let step = self.lower_step(simple, source.span)?;
                vec![self.add_step(step, source.clone())]
            }
            StatementKind::Else if self.item_kind == ItemKind::Trace => {
                return create_error(source.span, "a trace assertion cannot have an `else`");
            }
            StatementKind::Else => {
                vec![self.add_step(FlowStep::from_kind(StepKind::Else), source.clone())]
            }
            StatementKind::Goto(label) => self.lower_jump(Some(label), statement)?,
            StatementKind::Break => self.lower_jump(None, statement)?,
            StatementKind::Choice { is_loop, options } => {
                vec![self.lower_choice(*is_loop, options, source.span)?]
            }
            StatementKind::Block(block, body) => {
                vec![self.lower_block(*block, body, source.span)?]
            }
            StatementKind::Unless { body, escape } => {
                vec![self.lower_unless(body, escape, source.span)?]
            }
            StatementKind::Loop(counted_loop) => {
                self.lower_counted_loop(counted_loop, source.span)?
            }
        };
        // SPIN puts the label of a `for` on its loop, after the first assignment.
        let labelled = match kind {
            StatementKind::Loop(counted_loop)
                if !matches!(counted_loop.range, LoopRange::Literal(..)) =>
            {
                1
            }
            _ => 0,
        };
        if let Some(&fragment) = new_fragments.get(labelled) {
            self.define_labels(labels, fragment)?;
        }
        fragments.extend(new_fragments.into_iter().map(|fragment| (fragment, !labels.is_empty())));
        Ok(())
    }

    fn define_labels(&mut self, labels: &[Identifier], fragment: Fragment) -> FrontendResult<()> {
        for label in labels {
            let marks = StateLabels::from_label(&label.text);
            if marks.has_any_label() && self.body.graph.is_in_d_step() {
                self.diagnostics.report_warning(
                    label.span,
                    "this label has no effect: a `d_step` has no inner states",
                );
            }
            self.body.graph.add_labels(fragment.entry, marks);
            self.recover_from_error(|this| this.body.labels.define_label(label, fragment.entry))?;
        }
        Ok(())
    }

    /// Lowers a `goto target`, or a `break` if `target` is `None`. A label that marks a state makes
    /// the jump a step.
    fn lower_jump(
        &mut self,
        target: Option<&Identifier>,
        statement: &StatementSyntax,
    ) -> FrontendResult<Vec<Fragment>> {
        let jump = self.add_jump(target, statement.source.clone())?;
        let is_state = |label: &Identifier| {
            let remote = (self.body.name.clone(), label.text.clone());
            StateLabels::from_label(&label.text).has_any_label()
                || self.program.remote_labels.contains(&remote)
        };
        if statement.labels.iter().any(is_state) {
            return Ok(vec![
                self.add_step(FlowStep::from_kind(StepKind::Ordinary), statement.source.clone()),
                jump,
            ]);
        }
        Ok(vec![jump])
    }

    pub fn add_jump(
        &mut self,
        target: Option<&Identifier>,
        source: SourceText,
    ) -> FrontendResult<Fragment> {
        let origin = self.add_statement(source, true);
        let jump = self.body.graph.add_jump(origin);
        self.body.jumps.push(origin.0);
        match (target, self.body.loops.last_mut()) {
            (Some(label), _) => {
                self.body.gotos.push((jump.entry, label.clone(), self.body.labels.current))
            }
            (None, Some(breaks)) => breaks.push(jump.entry),
            (None, None) => return create_error(origin.1, "this `break` is not inside a loop"),
        }
        Ok(jump)
    }

    fn lower_choice(
        &mut self,
        is_loop: bool,
        syntax_options: &[Vec<StatementSyntax>],
        span: Span,
    ) -> FrontendResult<Fragment> {
        self.body.loops.extend(is_loop.then(Vec::new));
        let mut options = Vec::new();
        for option in syntax_options {
            let mut fragments = self.lower_sequence(option)?;
            if self.item_kind != ItemKind::Claim {
                self.remove_redundant_skips(&mut fragments);
            }
            options.push(self.link_fragments(fragments, span));
        }
        self.close_choice(is_loop, options, span)
    }

    pub fn close_choice(
        &mut self,
        is_loop: bool,
        options: Vec<Fragment>,
        span: Span,
    ) -> FrontendResult<Fragment> {
        let breaks = if is_loop { self.body.loops.pop() } else { None };
        let origin = self.add_implicit_statement(span, if is_loop { "od" } else { "fi" });
        self.body.graph.add_choice(options, breaks, origin)
    }

    /// Removes from the option `fragments` each `skip` that follows a `skip` or a print, as SPIN
    /// does, unless it is last or either statement has a label.
    fn remove_redundant_skips(&mut self, fragments: &mut LabelledFragments) {
        let (mut remaining, mut follows_skip_or_print) = (fragments.len(), false);
        fragments.retain(|&(fragment, labelled)| {
            remaining -= 1;
            let kind =
                if labelled { StepKind::Ordinary } else { self.body.graph.get_step_kind(fragment) };
            let dropped = follows_skip_or_print && kind == StepKind::Skip && remaining > 0;
            follows_skip_or_print = matches!(kind, StepKind::Skip | StepKind::Print);
            self.model[self.body.graph.get_statement(fragment)].is_implicit |= dropped;
            !dropped
        });
    }

    /// Lowers `body` in a new scope for names and labels.
    pub fn lower_scoped_sequence(
        &mut self,
        body: &[StatementSyntax],
        is_inline: bool,
    ) -> FrontendResult<LabelledFragments> {
        self.symbols.open_block();
        self.body.labels.open_block(is_inline);
        let fragments = self.lower_sequence(body);
        self.body.labels.close_block();
        self.symbols.close_block();
        fragments
    }

    fn lower_block(
        &mut self,
        block: BlockKind,
        body: &[StatementSyntax],
        span: Span,
    ) -> FrontendResult<Fragment> {
        let outer = self.body.graph.open_block(block);
        let fragments = self.lower_scoped_sequence(body, block == BlockKind::Inline)?;
        let body = self.link_fragments(fragments, span);
        let origin = self.add_implicit_statement(span, "}");
        Ok(self.body.graph.close_block(outer, body, origin))
    }

    fn lower_unless(
        &mut self,
        body: &StatementSyntax,
        escape: &StatementSyntax,
        span: Span,
    ) -> FrontendResult<Fragment> {
        if self.body.graph.is_in_d_step() {
            self.diagnostics.report_warning(span, "an `unless` inside a `d_step` has no effect");
        }
        // A label on the body moves to an additional block around the whole `unless`.
        let moves_label = !body.labels.is_empty() && matches!(body.kind, StatementKind::Block(..));
        let outer = moves_label.then(|| self.body.graph.open_block(BlockKind::Plain));
        let escape_index = self.body.graph.open_unless();
        let covered = self.lower_unless_operand(body, moves_label)?;
        self.body.graph.open_escape(escape_index);
        let sides = [covered, self.lower_unless_operand(escape, false)?];
        let origin = self.add_implicit_statement(span, "}");
        let unless = self.body.graph.close_unless(escape_index, sides, origin);
        let Some(outer) = outer else { return Ok(unless) };
        let outer_block = self.body.graph.close_block(outer, unless, origin);
        self.define_labels(&body.labels, outer_block)?;
        Ok(outer_block)
    }

    /// Lowers `statement`, the body or the escape of an `unless`. Plain braces add no node there.
    fn lower_unless_operand(
        &mut self,
        statement: &StatementSyntax,
        is_label_moved: bool,
    ) -> FrontendResult<Fragment> {
        let span = statement.source.span;
        let fragments = match &statement.kind {
            StatementKind::Block(block @ (BlockKind::Plain | BlockKind::Inline), body)
                if is_label_moved || statement.labels.is_empty() =>
            {
                self.lower_scoped_sequence(body, *block == BlockKind::Inline)?
            }
            StatementKind::Block(block, body) if is_label_moved => {
                return self.lower_block(*block, body, span);
            }
            _ => self.lower_sequence(std::slice::from_ref(statement))?,
        };
        Ok(self.link_fragments(fragments, span))
    }
}

impl BodyState {
    pub fn with_name(name: Rc<str>) -> BodyState {
        BodyState { name, ..BodyState::default() }
    }
}
