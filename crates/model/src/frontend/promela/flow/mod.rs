//! The control-flow graph of one body: statements, jumps and joins.
//!
//! Which positions are states is observable, through state counts and the `X` operator, so the
//! graph has the same nodes as SPIN's: a join after each choice, a node for each block, and an exit
//! node after each loop. [`locations`] converts the graph to the IR's locations.

mod locations;

use std::ops::{BitOr, Index, IndexMut};

use super::syntax::BlockKind;
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::ir::{Action, Expr, StatementId, Transfer};
pub use locations::{BodyAutomaton, BodyOptions};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct NodeId(usize);

/// The guard and effects of a statement, without its target.
#[derive(Clone)]
pub struct FlowStep {
    pub guard: Expr,
    pub transfer: Option<Transfer>,
    pub actions: Vec<Action>,
    pub kind: StepKind,
}

/// The kinds of step that control flow distinguishes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Ordinary,
    Else,
    Skip,
    Print,
    /// A receive from a channel that may be a rendezvous.
    RendezvousReceive,
}

impl FlowStep {
    pub fn from_guard(guard: Expr) -> FlowStep {
        FlowStep { guard, ..FlowStep::from_kind(StepKind::Ordinary) }
    }

    pub fn from_actions(actions: Vec<Action>) -> FlowStep {
        FlowStep { actions, ..FlowStep::from_kind(StepKind::Ordinary) }
    }

    pub fn from_kind(kind: StepKind) -> FlowStep {
        FlowStep { guard: Expr::TRUE, transfer: None, actions: Vec::new(), kind }
    }
}

/// The `end`, `accept` and `progress` labels of a node.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct StateLabels {
    pub end: bool,
    pub accept: bool,
    pub progress: bool,
}

impl StateLabels {
    pub fn from_label(label: &str) -> StateLabels {
        let [end, accept, progress] = ["end", "accept", "progress"].map(|w| label.starts_with(w));
        StateLabels { end, accept, progress }
    }

    pub fn has_any_label(self) -> bool {
        self != StateLabels::default()
    }
}

impl BitOr for StateLabels {
    type Output = StateLabels;

    fn bitor(self, other: StateLabels) -> StateLabels {
        StateLabels {
            end: self.end || other.end,
            accept: self.accept || other.accept,
            progress: self.progress || other.progress,
        }
    }
}

enum FlowNodeKind {
    Step(Box<FlowStep>),
    /// A `goto` or a `break`, whose target is `next`.
    Jump,
    /// The join point of the options of a choice, or of the two sides of an `unless`.
    Join,
    /// The target of the `break` statements of a loop.
    LoopExit,
    Choice(Vec<NodeId>),
    Block(Fragment),
    DStep(NodeId),
    /// The inner exit of the given `d_step`.
    DStepExit(NodeId),
    /// An `unless`, with the first node of its body.
    Unless(NodeId),
    /// The closing brace.
    End,
}

pub struct FlowNode {
    kind: FlowNodeKind,
    statement: StatementId,
    span: Span,
    next: Option<NodeId>,
    context: BlockContext,
    /// Whether the process continues atomically after this node.
    atomic: bool,
    marks: StateLabels,
    /// The marks inherited from labels on the guards that lead to this node.
    inherited_marks: StateLabels,
    number: i32,
}

/// The blocks that enclose a node.
#[derive(Clone, Copy, Default)]
pub struct BlockContext {
    in_atomic: bool,
    /// The index of the enclosing `d_step` within the body.
    d_step: Option<usize>,
    /// The index of the innermost `unless` whose body contains the node.
    escape: Option<usize>,
}

struct Escape {
    outer: Option<usize>,
    first: Option<NodeId>,
}

/// The subgraph of one statement or sequence.
#[derive(Clone, Copy)]
pub struct Fragment {
    first: NodeId,
    /// The node that a label on the statement refers to.
    pub entry: NodeId,
    last: NodeId,
}

/// A statement of the model and its span.
pub type StatementOrigin = (StatementId, Span);

#[derive(Default)]
pub struct ControlFlowGraph {
    nodes: Vec<FlowNode>,
    escapes: Vec<Escape>,
    context: BlockContext,
    state_number: i32,
    d_step_count: usize,
}

impl Index<NodeId> for ControlFlowGraph {
    type Output = FlowNode;

    fn index(&self, id: NodeId) -> &FlowNode {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for ControlFlowGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut FlowNode {
        &mut self.nodes[id.0]
    }
}

impl ControlFlowGraph {
    fn add_node(&mut self, kind: FlowNodeKind, (statement, span): StatementOrigin) -> Fragment {
        self.state_number += i32::from(!matches!(kind, FlowNodeKind::DStepExit(_)));
        self.nodes.push(FlowNode {
            kind,
            statement,
            span,
            next: None,
            context: self.context,
            atomic: self.context.in_atomic,
            marks: StateLabels::default(),
            inherited_marks: StateLabels::default(),
            number: self.state_number,
        });
        let node = NodeId(self.nodes.len() - 1);
        Fragment { first: node, entry: node, last: node }
    }

    pub fn add_step(&mut self, step: FlowStep, origin: StatementOrigin) -> Fragment {
        self.add_node(FlowNodeKind::Step(step.into()), origin)
    }

    /// Adds a jump, whose target [`ControlFlowGraph::set_jump_target`] sets later.
    pub fn add_jump(&mut self, origin: StatementOrigin) -> Fragment {
        self.add_node(FlowNodeKind::Jump, origin)
    }

    pub fn add_end_node(&mut self, origin: StatementOrigin) -> Fragment {
        self.add_node(FlowNodeKind::End, origin)
    }

    pub fn set_jump_target(&mut self, jump: NodeId, target: NodeId) -> FrontendResult<()> {
        let (from, to) = (self[jump].context, self[target].context);
        if from.d_step != to.d_step {
            let direction = if from.d_step.is_some() { "leave" } else { "enter" };
            return create_error(
                self[jump].span,
                format!("a jump must not {direction} a `d_step`"),
            );
        }
        self[jump].next = Some(target);
        Ok(())
    }

    pub fn add_labels(&mut self, node: NodeId, marks: StateLabels) {
        self[node].marks = self[node].marks | marks;
    }

    pub fn is_in_d_step(&self) -> bool {
        self.context.d_step.is_some()
    }

    /// Returns the last node of the statement `node`, descending into blocks.
    fn find_last_node(&self, mut node: NodeId) -> NodeId {
        while let FlowNodeKind::Block(body) = self[node].kind {
            node = body.last;
        }
        node
    }

    fn link_nodes(&mut self, from: NodeId, to: NodeId) {
        let from = self.find_last_node(from);
        if !matches!(self[from].kind, FlowNodeKind::Jump) {
            self[from].next = Some(to);
        }
    }

    /// Links `fragments`, which must not be empty, and returns their sequence.
    pub fn link_sequence(&mut self, fragments: &[Fragment]) -> Fragment {
        for pair in fragments.windows(2) {
            self.link_nodes(pair[0].last, pair[1].first);
        }
        Fragment { last: fragments[fragments.len() - 1].last, ..fragments[0] }
    }

    pub fn get_step_kind(&self, fragment: Fragment) -> StepKind {
        match &self[fragment.first].kind {
            FlowNodeKind::Step(step) => step.kind,
            _ => StepKind::Ordinary,
        }
    }

    pub fn get_statement(&self, fragment: Fragment) -> StatementId {
        self[fragment.first].statement
    }

    /// Adds an `if` with `options`, or a `do` if `breaks` is given.
    pub fn add_choice(
        &mut self,
        mut options: Vec<Fragment>,
        breaks: Option<Vec<NodeId>>,
        origin: StatementOrigin,
    ) -> FrontendResult<Fragment> {
        options.sort_by_key(|&option| self.get_step_kind(option) == StepKind::Else);
        if let [.., earlier, last] = options[..]
            && self.get_step_kind(earlier) == StepKind::Else
        {
            let error = Diagnostic::new_error(self[last.first].span, "a second `else`");
            return Err(error.with_related(self[earlier.first].span, "the first").into());
        }
        let firsts = options.iter().map(|option| option.first).collect();
        let entry = self.add_node(FlowNodeKind::Choice(firsts), origin).entry;
        let join = self.add_node(FlowNodeKind::Join, origin).entry;
        options.iter().for_each(|option| self.link_nodes(option.last, join));
        let Some(breaks) = breaks else { return Ok(Fragment { first: entry, entry, last: join }) };
        self.link_nodes(join, entry);
        let loop_exit = self.add_node(FlowNodeKind::LoopExit, origin).entry;
        breaks.into_iter().try_for_each(|jump| self.set_jump_target(jump, loop_exit))?;
        Ok(Fragment { first: join, entry, last: loop_exit })
    }

    /// Starts a block of the kind `block`. Returns the outer context for
    /// [`ControlFlowGraph::close_block`].
    pub fn open_block(&mut self, block: BlockKind) -> BlockContext {
        let outer = self.context;
        self.context.in_atomic |= matches!(block, BlockKind::Atomic | BlockKind::DStep);
        if block == BlockKind::DStep {
            self.d_step_count += 1;
            self.context.d_step.get_or_insert(self.d_step_count);
        }
        outer
    }

    pub fn close_block(
        &mut self,
        outer: BlockContext,
        body: Fragment,
        origin: StatementOrigin,
    ) -> Fragment {
        let inner = self.context;
        if inner.d_step != outer.d_step {
            let exit_node =
                self.add_node(FlowNodeKind::DStepExit(NodeId(self.nodes.len() + 1)), origin).entry;
            self.link_nodes(body.last, exit_node);
            self.context = outer;
            return self.add_node(FlowNodeKind::DStep(body.first), origin);
        }
        if inner.in_atomic != outer.in_atomic {
            let last = self.find_last_node(body.last);
            self[last].atomic = false;
        }
        self.context = outer;
        self.add_node(FlowNodeKind::Block(body), origin)
    }

    /// Starts the body of an `unless`, and returns the index of its escape.
    pub fn open_unless(&mut self) -> usize {
        self.escapes.push(Escape { outer: self.context.escape, first: None });
        *self.context.escape.insert(self.escapes.len() - 1)
    }

    /// Ends the body of the `unless` with `escape_index`, and starts its escape.
    pub fn open_escape(&mut self, escape_index: usize) {
        self.context.escape = self.escapes[escape_index].outer;
    }

    pub fn close_unless(
        &mut self,
        escape_index: usize,
        [body, escape]: [Fragment; 2],
        origin: StatementOrigin,
    ) -> Fragment {
        self.escapes[escape_index].first = Some(escape.first);
        let unless = self.add_node(FlowNodeKind::Unless(body.first), origin);
        let join = self.add_node(FlowNodeKind::Join, origin).entry;
        self.link_nodes(body.last, join);
        self.link_nodes(escape.last, join);
        Fragment { last: join, ..unless }
    }
}
