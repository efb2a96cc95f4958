//! The syntax tree of a Promela model, with inlines expanded.

use std::rc::Rc;

use foldhash::HashSet;

use crate::diagnostics::Span;
pub use crate::frontend::reader::Identifier;
use crate::ir::{BinaryOp, UnaryOp};
use crate::ltl::Formula;

#[derive(Default)]
pub struct PromelaProgram {
    pub items: Vec<TopLevelItem>,
    pub formulas: Vec<LtlBlock>,
    pub given_formulas: Vec<LtlBlock>,
    pub given_propositions: Vec<PropositionSyntax>,
    /// The proctype and label of each `@`.
    pub remote_labels: HashSet<(Rc<str>, Rc<str>)>,
    /// The last name in the target of each assignment, receive and loop.
    pub written_names: HashSet<Rc<str>>,
    pub uses_priorities: bool,
}

pub enum TopLevelItem {
    Variables(Declaration),
    Typedef(Identifier, Vec<Declaration>),
    Mtype { subtype: Option<Identifier>, names: Vec<Identifier> },
    Process(Box<ProcessSyntax>),
}

pub struct LtlBlock {
    pub name: Identifier,
    pub formula: Formula,
    pub propositions: Vec<PropositionSyntax>,
}

pub struct PropositionSyntax {
    pub expr: ExprSyntax,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProcessRole {
    Process,
    Never,
    Trace,
    NoTrace,
}

pub struct ProcessSyntax {
    pub role: ProcessRole,
    pub name: Identifier,
    /// The number of instances in the initial state.
    pub active: Option<ExprSyntax>,
    pub parameters: Vec<Declaration>,
    pub priority: Option<ExprSyntax>,
    pub provided: Option<ExprSyntax>,
    pub body: Vec<StatementSyntax>,
    pub closing_brace: Span,
}

pub struct Declaration {
    pub hidden: bool,
    pub kind: TypeSyntax,
    pub variables: Vec<Declarator>,
}

pub enum TypeSyntax {
    Bit,
    Bool,
    Byte,
    Short,
    Int,
    Unsigned,
    Channel,
    Mtype(Option<Identifier>),
    Structure(Identifier),
}

pub struct Declarator {
    pub name: Identifier,
    pub length: Option<ExprSyntax>,
    pub width: Option<ExprSyntax>,
    pub initialiser: Option<Initialiser>,
    pub source: SourceText,
}

pub enum Initialiser {
    Value(ExprSyntax),
    List(Vec<ExprSyntax>),
    Channel { capacity: ExprSyntax, fields: Vec<(TypeSyntax, Span)> },
}

/// The span of a statement, and its text in a trace.
#[derive(Clone)]
pub struct SourceText {
    pub span: Span,
    pub text: String,
}

pub struct StatementSyntax {
    pub labels: Vec<Identifier>,
    pub kind: StatementKind,
    /// The span and text of the statement; for a compound statement, the text of its header only.
    pub source: SourceText,
}

pub enum StatementKind {
    Declaration(Declaration),
    /// `xr` or `xs`.
    Exclusive(Vec<VariablePath>),
    Simple(Box<SimpleStatement>),
    Else,
    Goto(Identifier),
    Break,
    Choice {
        is_loop: bool,
        options: Vec<Vec<StatementSyntax>>,
    },
    Block(BlockKind, Vec<StatementSyntax>),
    Unless {
        body: Box<StatementSyntax>,
        escape: Box<StatementSyntax>,
    },
    Loop(Box<CountedLoop>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    Plain,
    Inline,
    Atomic,
    DStep,
}

/// A statement that is one step.
pub enum SimpleStatement {
    Condition(ExprSyntax),
    Assign(VariablePath, ExprSyntax),
    Assert(ExprSyntax),
    Print(String, Vec<ExprSyntax>),
    PrintName(ExprSyntax),
    SetPriority { pid: ExprSyntax, priority: ExprSyntax },
    Send { channel: VariablePath, values: Vec<ExprSyntax>, sorted: bool },
    Receive { receive: ReceiveSyntax, keep: bool },
}

/// A `for` or a `select`.
pub struct CountedLoop {
    pub variable: VariablePath,
    pub variable_text: String,
    pub range: LoopRange,
    /// The loop body, or `None` for a `select`.
    pub body: Option<Vec<StatementSyntax>>,
}

pub enum LoopRange {
    Range(PropositionSyntax, PropositionSyntax),
    /// The literal bounds of a `select` that SPIN expands before parsing.
    Literal(i32, i32),
    /// An array or a channel, and its text.
    Elements(VariablePath, String),
}

#[derive(Clone)]
pub struct ReceiveSyntax {
    pub channel: VariablePath,
    pub arguments: Vec<ReceiveArgument>,
    pub anywhere: bool,
}

#[derive(Clone)]
pub enum ReceiveArgument {
    Match(ExprSyntax),
    /// A variable to assign, an mtype name to match, or `_`.
    Named(VariablePath),
}

#[derive(Clone)]
pub struct VariablePath {
    pub process: Option<Box<RemoteProcess>>,
    /// The variable segment, followed by the field segments. Never empty.
    pub segments: Vec<PathSegment>,
}

#[derive(Clone)]
pub struct PathSegment {
    pub name: Identifier,
    pub index: Option<ExprSyntax>,
}

/// A proctype's name, indexed by a pid.
pub type RemoteProcess = PathSegment;

#[derive(Clone)]
pub struct ExprSyntax {
    pub kind: Box<ExprKind>,
    pub span: Span,
    /// The height of the tree, which bounds the recursion depth.
    pub height: usize,
}

#[derive(Clone)]
pub enum ExprKind {
    Number(i32),
    Path(VariablePath),
    Unary(UnaryOp, ExprSyntax),
    Binary(BinaryOp, ExprSyntax, ExprSyntax),
    Conditional(ExprSyntax, ExprSyntax, ExprSyntax),
    ChannelQuery(ChannelQuery, VariablePath),
    ProcessQuery(ProcessQuery, ExprSyntax),
    Poll(Box<ReceiveSyntax>),
    At(Box<RemoteProcess>, Identifier),
    Timeout,
    NonProgress,
    Run { proctype: Identifier, arguments: Vec<ExprSyntax>, priority: Option<ExprSyntax> },
}

/// A predefined function of a channel.
#[derive(Clone, Copy)]
pub enum ChannelQuery {
    Length,
    Empty,
    NotEmpty,
    Full,
    NotFull,
}

/// A predefined function of a pid.
#[derive(Clone, Copy)]
pub enum ProcessQuery {
    Enabled,
    Position,
    Priority,
}

impl VariablePath {
    pub fn get_first_name(&self) -> &Identifier {
        &self.segments[0].name
    }

    /// Returns the name if the path has no process, index or field.
    pub fn get_bare_name(&self) -> Option<&str> {
        match (&self.process, &self.segments[..]) {
            (None, [PathSegment { name, index: None }]) => Some(&name.text),
            _ => None,
        }
    }

    fn compute_height(&self) -> usize {
        compute_max_height(
            self.process
                .as_deref()
                .into_iter()
                .chain(&self.segments)
                .flat_map(|segment| &segment.index),
        )
    }
}

impl ExprSyntax {
    pub fn new(kind: ExprKind, span: Span) -> ExprSyntax {
        let child_height = match &kind {
            ExprKind::Number(_) | ExprKind::Timeout | ExprKind::NonProgress => 0,
            ExprKind::Path(path) | ExprKind::ChannelQuery(_, path) => path.compute_height(),
            ExprKind::Unary(_, operand) | ExprKind::ProcessQuery(_, operand) => operand.height,
            ExprKind::Binary(_, left, right) => compute_max_height([left, right]),
            ExprKind::Conditional(condition, then, other) => {
                compute_max_height([condition, then, other])
            }
            ExprKind::At(process, _) => compute_max_height(&process.index),
            ExprKind::Run { arguments, priority, .. } => {
                compute_max_height(arguments.iter().chain(priority))
            }
            ExprKind::Poll(receive) => {
                let heights = receive.arguments.iter().map(|argument| match argument {
                    ReceiveArgument::Match(expr) => expr.height,
                    ReceiveArgument::Named(path) => path.compute_height(),
                });
                heights.fold(receive.channel.compute_height(), usize::max)
            }
        };
        ExprSyntax { kind: Box::new(kind), span, height: child_height + 1 }
    }
}

fn compute_max_height<'a>(exprs: impl IntoIterator<Item = &'a ExprSyntax>) -> usize {
    exprs.into_iter().map(|expr| expr.height).max().unwrap_or(0)
}
