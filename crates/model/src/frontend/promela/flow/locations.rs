//! Converts the control-flow graph to the locations and edges of the IR.
//!
//! A location is a node at which a step can end. Jumps and joins take no step, unless they end an
//! atomic sequence. The edges of a location are the first statements of the escapes that enclose
//! it, followed by the first statements of all its options and blocks.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::{ControlFlowGraph, FlowNodeKind, FlowStep, Fragment, NodeId, StateLabels, StepKind};
use crate::diagnostics::Diagnostic;
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult, create_error};
use crate::frontend::operator::build_balanced_tree;
use crate::ir::{
    Action, BinaryOp, Edge, Expr, Location, LocationId, Transfer, UnaryOp, count_nodes,
};

const EDGE_COPY_CAUSE: &str = "options and escapes are copied to each location";
/// The size of an edge without its expressions, in the units of
/// [`DiagnosticSink::consume_copy_budget`].
const EDGE_COST: usize = 4;

/// Settings that apply to every statement of a body.
#[derive(Default)]
pub struct BodyOptions {
    /// Whether the closing brace has an edge that terminates the process.
    pub can_terminate: bool,
    /// A claim is violated at a valid end state, so its `end` labels must be ignored.
    pub is_claim: bool,
    pub provided: Option<Expr>,
    pub uses_priorities: bool,
}

pub struct BodyAutomaton {
    /// The locations of the body. Index 0 is the initial location.
    pub locations: Vec<Location>,
    /// The location of each requested node, or `None` if no step ends there.
    pub label_locations: Vec<Option<LocationId>>,
}

/// An edge without the guard and actions of its statement.
struct EdgeCandidate {
    node: NodeId,
    yields_to: Vec<Range<usize>>,
    target: NodeId,
    atomic: bool,
    /// Whether the edge is an `else` that yields to all earlier edges of its location.
    is_outer_else: bool,
    /// For a rendezvous receive in a `d_step`, the earlier options of that `d_step`. `yields_to` is
    /// insufficient: a rendezvous receive yields only to edges that accept the same message.
    earlier_options: Vec<NodeId>,
}

/// The position of a statement relative to a `d_step`.
#[derive(Clone, Copy)]
enum DStepPosition {
    Outside,
    /// The statement opens the `d_step`, whose edges start at this index. An `else` here belongs to
    /// the choice that encloses the `d_step`.
    Opening(usize),
    /// The statement is in a choice within the `d_step`, and yields to the edges from this index
    /// on.
    Inside(usize),
}

impl DStepPosition {
    fn get_first_preempting_index(self) -> Option<usize> {
        match self {
            DStepPosition::Outside => None,
            DStepPosition::Opening(index) | DStepPosition::Inside(index) => Some(index),
        }
    }
}

struct LocationBuilder<'a, 'd> {
    graph: ControlFlowGraph,
    options: BodyOptions,
    diagnostics: &'a mut DiagnosticSink<'d>,
    /// The memoized results of [`LocationBuilder::resolve_jumps`].
    resolved_targets: HashMap<(NodeId, bool), NodeId>,
    /// Whether each node already contributes to some location.
    is_collected: Vec<bool>,
}

impl ControlFlowGraph {
    pub fn build_automaton(
        mut self,
        body: Fragment,
        named: &[NodeId],
        options: BodyOptions,
        diagnostics: &mut DiagnosticSink,
    ) -> FrontendResult<BodyAutomaton> {
        for id in (0..self.nodes.len()).map(NodeId) {
            if let (FlowNodeKind::Jump, Some(target)) = (&self[id].kind, self[id].next) {
                self[id].atomic = self[id].context.in_atomic && self[target].context.in_atomic;
            }
        }
        let is_collected = vec![false; self.nodes.len()];
        let mut builder = LocationBuilder {
            graph: self,
            options,
            diagnostics,
            resolved_targets: HashMap::default(),
            is_collected,
        };
        let start = builder.resolve_jumps(body.first, false)?;
        let mut candidates = HashMap::default();
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if let Entry::Vacant(entry) = candidates.entry(node) {
                let node_edges = builder.collect_location_edges(node)?;
                pending.extend(node_edges.iter().map(|candidate| candidate.target));
                entry.insert(node_edges);
            }
        }
        builder.build_locations(start, candidates, named)
    }
}

impl LocationBuilder<'_, '_> {
    /// Returns the node at which a step to `node` ends, following jumps and joins. An `atomic` step
    /// ends before it leaves the atomic sequence.
    fn resolve_jumps(&mut self, mut node: NodeId, atomic: bool) -> FrontendResult<NodeId> {
        let mut visited_nodes = Vec::new();
        let target = loop {
            if let Some(&cached_target) = self.resolved_targets.get(&(node, atomic)) {
                break cached_target;
            }
            let successor = match self.graph[node].kind {
                FlowNodeKind::Jump | FlowNodeKind::Join | FlowNodeKind::LoopExit => {
                    self.graph[node].next
                }
                FlowNodeKind::Unless(body) => {
                    node = body;
                    continue;
                }
                _ => None,
            };
            match successor.filter(|&next| !atomic || self.graph[next].atomic) {
                Some(_) if visited_nodes.len() > self.graph.nodes.len() => {
                    return create_error(
                        self.graph[node].span,
                        "this jump is part of a cycle that has only jumps",
                    );
                }
                Some(next) => visited_nodes.push(std::mem::replace(&mut node, next)),
                None => break node,
            }
        };
        self.resolved_targets
            .extend(visited_nodes.into_iter().map(|node| ((node, atomic), target)));
        Ok(target)
    }

    /// Returns the target of the step at `node`, and whether the process then continues atomically.
    fn find_step_target(&mut self, node: NodeId) -> FrontendResult<(NodeId, bool)> {
        let atomic = self.graph[node].atomic;
        let Some(next) = self.graph[node].next else { return Ok((node, false)) };
        let target = self.resolve_jumps(next, atomic)?;
        match self.graph[target].kind {
            FlowNodeKind::DStepExit(d_step) => self.find_step_target(d_step),
            _ => Ok((target, atomic)),
        }
    }

    /// Returns the first node from `node` on that is neither a join nor an `unless`.
    fn find_opening_node(&self, mut node: NodeId) -> NodeId {
        loop {
            node = match (&self.graph[node].kind, self.graph[node].next) {
                (FlowNodeKind::Join, Some(next)) => next,
                (FlowNodeKind::Unless(body), _) => *body,
                _ => return node,
            }
        }
    }

    fn collect_location_edges(&mut self, node: NodeId) -> FrontendResult<Vec<EdgeCandidate>> {
        let body_edges = self.collect_first_steps(node)?;
        if self.graph[node].context.d_step.is_some() {
            return Ok(body_edges);
        }
        // An outer escape has a lower index and a higher priority.
        let mut escapes = BTreeMap::new();
        for candidate in &body_edges {
            let covered = &self.graph[candidate.node];
            let mut escape =
                covered.context.escape.filter(|_| !matches!(covered.kind, FlowNodeKind::Join));
            while let Some(escape_index) =
                escape.filter(|escape_index| !escapes.contains_key(escape_index))
            {
                escapes.insert(escape_index, covered.atomic && covered.context.d_step.is_none());
                escape = self.graph.escapes[escape_index].outer;
            }
        }
        if escapes.is_empty() {
            return Ok(body_edges);
        }
        let mut candidates = Vec::new();
        for (escape_index, atomic) in escapes {
            if let Some(first) = self.graph.escapes[escape_index].first {
                let first = self.resolve_jumps(first, atomic)?;
                append_lower_priority_edges(&mut candidates, self.collect_first_steps(first)?);
            }
        }
        append_lower_priority_edges(&mut candidates, body_edges);
        Ok(candidates)
    }

    /// Returns the edges for the first statements of `node`, excluding escapes.
    fn collect_first_steps(&mut self, node: NodeId) -> FrontendResult<Vec<EdgeCandidate>> {
        let mut candidates = Vec::new();
        let nesting = self.graph[node]
            .context
            .d_step
            .map_or(DStepPosition::Outside, |_| DStepPosition::Inside(0));
        self.collect_edges(node, StateLabels::default(), nesting, &mut candidates)?;
        for candidate in candidates.iter().rev().skip(1).filter(|candidate| candidate.is_outer_else)
        {
            let message = "this `else` does not wait for the outer options written after it";
            self.diagnostics.report_warning(self.graph[candidate.node].span, message);
        }
        Ok(candidates)
    }

    /// Appends the edges for the first statements of `node` to `candidates`. `marks` are the labels
    /// of the enclosing options, and apply to the target of each edge.
    fn collect_edges(
        &mut self,
        node: NodeId,
        marks: StateLabels,
        mut nesting: DStepPosition,
        candidates: &mut Vec<EdgeCandidate>,
    ) -> FrontendResult<()> {
        if std::mem::replace(&mut self.is_collected[node.0], true) {
            let content = match &self.graph[node].kind {
                FlowNodeKind::Step(step) => {
                    let transfer = step.transfer.iter().flat_map(Transfer::get_operands);
                    let actions = step.actions.iter().flat_map(Action::get_operands);
                    count_nodes(transfer.chain(actions).chain([&step.guard]))
                }
                _ => 0,
            };
            self.diagnostics.consume_copy_budget(
                EDGE_COST + content,
                self.graph[node].span,
                EDGE_COPY_CAUSE,
            )?;
        }
        let inner = match &self.graph[node].kind {
            FlowNodeKind::Choice(options) => {
                nesting = nesting
                    .get_first_preempting_index()
                    .map_or(DStepPosition::Outside, DStepPosition::Inside);
                options.clone()
            }
            FlowNodeKind::Block(body) => vec![body.first],
            &FlowNodeKind::DStep(first) => {
                let (target, _) = self.find_step_target(node)?;
                self.propagate_labels(target, marks);
                let nesting = DStepPosition::Opening(candidates.len());
                return self.collect_edges(
                    self.find_opening_node(first),
                    StateLabels::default(),
                    nesting,
                    candidates,
                );
            }
            FlowNodeKind::End if !self.options.can_terminate => return Ok(()),
            kind => {
                let is_else =
                    matches!(kind, FlowNodeKind::Step(step) if step.kind == StepKind::Else);
                let is_outer_else = is_else && !matches!(nesting, DStepPosition::Inside(_));
                let first_preempting_index =
                    if is_outer_else { Some(0) } else { nesting.get_first_preempting_index() };
                let preempting_range = first_preempting_index.map(|from| from..candidates.len());
                let yields_to =
                    preempting_range.into_iter().filter(|range| !range.is_empty()).collect();
                let is_handshake = matches!(kind, FlowNodeKind::Step(step) if step.kind == StepKind::RendezvousReceive);
                let earlier = first_preempting_index
                    .filter(|_| is_handshake)
                    .map_or(&[][..], |from| &candidates[from..]);
                let earlier_options: Vec<_> =
                    earlier.iter().map(|candidate| candidate.node).collect();
                self.diagnostics.consume_copy_budget(
                    earlier_options.len(),
                    self.graph[node].span,
                    EDGE_COPY_CAUSE,
                )?;
                let (target, atomic) = self.find_step_target(node)?;
                self.propagate_labels(target, marks);
                candidates.push(EdgeCandidate {
                    node,
                    yields_to,
                    target,
                    atomic,
                    is_outer_else,
                    earlier_options,
                });
                return Ok(());
            }
        };
        for first in inner {
            let first = self.find_opening_node(first);
            let option_marks = if matches!(nesting, DStepPosition::Outside) {
                self.graph[first].marks
            } else {
                marks
            };
            self.collect_edges(first, marks | option_marks, nesting, candidates)?;
        }
        Ok(())
    }

    fn propagate_labels(&mut self, target: NodeId, marks: StateLabels) {
        self.graph[target].inherited_marks = self.graph[target].inherited_marks | marks;
        if marks.end
            && matches!(self.graph[target].kind, FlowNodeKind::Join)
            && let Ok((after, _)) = self.find_step_target(target)
        {
            self.graph[after].inherited_marks.end = true;
        }
    }

    /// Extends `candidate` over the jumps that end an atomic sequence, unless `named` contains
    /// those jumps or the process can be preempted there. Preemption is possible after a send,
    /// because a rendezvous ends atomicity.
    fn merge_trailing_jumps(
        &mut self,
        candidate: &mut EdgeCandidate,
        named: &HashSet<NodeId>,
    ) -> FrontendResult<()> {
        let sends = matches!(&self.graph[candidate.node].kind,
            FlowNodeKind::Step(step) if matches!(step.transfer, Some(Transfer::Send { .. })));
        if sends || self.options.provided.is_some() || self.options.uses_priorities {
            return Ok(());
        }
        while candidate.atomic {
            let current_node = &self.graph[candidate.target];
            let is_uninterruptible = match current_node.kind {
                FlowNodeKind::Join => true,
                FlowNodeKind::Jump | FlowNodeKind::LoopExit => {
                    current_node.context.escape.is_none()
                }
                _ => false,
            };
            if !is_uninterruptible
                || current_node.inherited_marks.has_any_label()
                || named.contains(&candidate.target)
            {
                break;
            }
            (candidate.target, candidate.atomic) = self.find_step_target(candidate.target)?;
        }
        Ok(())
    }

    fn build_locations(
        mut self,
        start: NodeId,
        mut candidates: HashMap<NodeId, Vec<EdgeCandidate>>,
        named: &[NodeId],
    ) -> FrontendResult<BodyAutomaton> {
        let named: Vec<NodeId> = named.iter().map(|&node| self.find_opening_node(node)).collect();
        let named_nodes = named.iter().copied().collect();
        let mut location_indices = HashMap::from_iter([(start, 0)]);
        let mut order = vec![start];
        let mut locations = Vec::new();
        while let Some(&node) = order.get(locations.len()) {
            let node_edges = candidates.remove(&node).unwrap_or_default();
            let mut edges = Vec::with_capacity(node_edges.len());
            for mut candidate in node_edges {
                self.merge_trailing_jumps(&mut candidate, &named_nodes)?;
                let target = *location_indices.entry(candidate.target).or_insert_with(|| {
                    order.push(candidate.target);
                    order.len() - 1
                });
                edges.push(self.build_edge(node, candidate, LocationId(target))?);
            }
            let current_node = &self.graph[node];
            let must_move = current_node.context.d_step.is_some();
            let marks = if must_move {
                StateLabels::default()
            } else {
                current_node.marks | current_node.inherited_marks
            };
            locations.push(Location {
                edges,
                valid_end: matches!(current_node.kind, FlowNodeKind::End)
                    || marks.end && !self.options.is_claim,
                accept: marks.accept,
                progress: marks.progress,
                must_not_block: must_move,
                number: current_node.number,
            });
        }
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let is_step = matches!(node.kind, FlowNodeKind::Step(_));
            if node.marks.has_any_label()
                && is_step
                && self.is_collected[id]
                && !location_indices.contains_key(&NodeId(id))
            {
                let message = "a label on a guard marks the state after the guard";
                let help = "to mark the state before it, label the enclosing statement";
                self.diagnostics
                    .report_diagnostic(Diagnostic::new_warning(node.span, message).with_help(help));
            }
        }
        let named =
            named.iter().map(|node| location_indices.get(node).copied().map(LocationId)).collect();
        Ok(BodyAutomaton { locations, label_locations: named })
    }

    /// Returns the condition under which `node` is executable without a rendezvous.
    fn build_enabling_condition(&self, node: NodeId) -> Expr {
        let FlowNodeKind::Step(step) = &self.graph[node].kind else { return Expr::TRUE };
        let can_transfer = match &step.transfer {
            None => Expr::TRUE,
            Some(Transfer::Send { channel, .. }) => {
                Expr::build_unary(UnaryOp::Not, Expr::Full(channel.clone().into()))
            }
            Some(Transfer::Receive { channel, pattern, .. }) => build_conjunction(
                Expr::Length(channel.clone().into()),
                Expr::Poll(channel.clone().into(), pattern.clone()),
            ),
        };
        build_conjunction(step.guard.clone(), can_transfer)
    }

    fn build_edge(
        &mut self,
        from: NodeId,
        candidate: EdgeCandidate,
        target: LocationId,
    ) -> FrontendResult<Edge> {
        let node = &self.graph[candidate.node];
        let FlowStep { mut guard, transfer, actions, .. } = match &node.kind {
            FlowNodeKind::Step(step) => FlowStep::clone(step),
            FlowNodeKind::End => {
                let highest =
                    Expr::build_binary(BinaryOp::Subtract, Expr::ProcessCount, Expr::Constant(1));
                let guard = Expr::build_binary(BinaryOp::Equal, Expr::Pid, highest);
                FlowStep { guard, ..FlowStep::from_actions(vec![Action::Exit]) }
            }
            _ => FlowStep::from_kind(StepKind::Ordinary),
        };
        if !candidate.earlier_options.is_empty() {
            let conditions =
                candidate.earlier_options.iter().map(|&id| self.build_enabling_condition(id));
            let is_preempted = build_balanced_tree(BinaryOp::Or, conditions.collect());
            self.diagnostics.consume_copy_budget(
                count_nodes([&is_preempted]),
                node.span,
                EDGE_COPY_CAUSE,
            )?;
            guard = build_conjunction(Expr::build_unary(UnaryOp::Not, is_preempted), guard);
        }
        if self.graph[from].context.d_step.is_none() {
            if self.options.uses_priorities {
                guard = build_conjunction(build_priority_guard(transfer.as_ref()), guard);
            }
            if let Some(provided) = &self.options.provided {
                self.diagnostics.consume_copy_budget(
                    count_nodes([provided]),
                    node.span,
                    "`provided` guards each step",
                )?;
                guard = build_conjunction(provided.clone(), guard);
            }
        }
        let EdgeCandidate { yields_to, atomic, .. } = candidate;
        Ok(Edge {
            yields_to,
            guard,
            transfer,
            choices: Vec::new(),
            actions,
            target,
            is_atomic: atomic,
            statement: node.statement,
        })
    }
}

/// Appends the edges `lower_priority` to `candidates`, each yielding to all existing edges.
fn append_lower_priority_edges(
    candidates: &mut Vec<EdgeCandidate>,
    lower_priority: Vec<EdgeCandidate>,
) {
    let shift = candidates.len();
    candidates.extend(lower_priority.into_iter().map(|mut candidate| {
        let shifted_ranges =
            candidate.yields_to.iter().map(|range| range.start + shift..range.end + shift);
        candidate.yields_to =
            (shift > 0).then_some(0..shift).into_iter().chain(shifted_ranges).collect();
        candidate
    }));
}

fn build_conjunction(first: Expr, second: Expr) -> Expr {
    if second == Expr::TRUE { first } else { Expr::build_binary(BinaryOp::And, first, second) }
}

/// Returns the condition that no process of higher priority is enabled, for an edge with
/// `transfer`. In a rendezvous only the sender's priority counts, and a receive that is executable
/// on an empty channel is a rendezvous.
fn build_priority_guard(transfer: Option<&Transfer>) -> Expr {
    let highest = Expr::build_unary(UnaryOp::Not, Expr::IsPreempted);
    let Some(Transfer::Receive { channel, .. }) = transfer else { return highest };
    let empty = Expr::build_unary(UnaryOp::Not, Expr::Length(channel.clone().into()));
    Expr::build_binary(BinaryOp::Or, empty, highest)
}
