//! Expressions and actions.
//!
//! Values are wrapping 32-bit signed integers, and every nonzero value is true. Expressions have no
//! side effects, but may raise a run-time error.

use super::{LocationId, ProcessTypeId, VariableId};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Expr {
    Constant(i32),
    Load(LValue),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// The operands are condition, then and else. Only the selected branch is evaluated.
    Conditional(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A field of the message just sent or received. Valid only in the actions of an edge with a
    /// transfer.
    Field(usize),
    /// The number of the global channel with this index. Channel numbers originate only here and in
    /// [`Expr::LocalChannel`], so the value analysis can track them.
    GlobalChannel(usize),
    /// The number of the running process's local channel with this index.
    LocalChannel(usize),
    /// The number of messages in a channel.
    Length(Box<Expr>),
    /// Whether a channel's buffer is full. Always false for a rendezvous channel.
    Full(Box<Expr>),
    /// Whether a receive with the pattern is executable. The pattern may cover a prefix of the
    /// fields.
    Poll(Box<Expr>, MessagePattern),
    /// The running process's pid. Invalid in claims, propositions and [`super::IrModel::setup`].
    Pid,
    ProcessCount,
    /// True only in the first statement of a step from a state that otherwise has no step.
    Timeout,
    /// Whether the process exists and is at the location.
    AtLocation(ProcessRef, LocationId),
    /// Whether any process is at a location with the label.
    AnyAtLabel(LocationLabel),
    /// The [`super::Location::number`] of the process with this pid, or 0 if there is none.
    PcValue(Box<Expr>),
    /// Whether the process with this pid exists and has an enabled edge.
    Enabled(Box<Expr>),
    /// Whether a process with a higher [`super::ProcessType::priority`] has an enabled edge.
    IsPreempted,
    /// The value of the edge's [`super::Choice`] with this index.
    ChoiceValue(usize),
    /// An element of the table with this index in [`super::IrModel::tables`].
    Lookup(usize, Box<Expr>),
    /// The operand's value. A value outside the inclusive bounds is a run-time error.
    RangeChecked(Box<Expr>, i32, i32),
    /// A sum, difference, product or quotient with an overflow check. If the result exceeds 32
    /// bits, the step exists but its target is unknown, so the search is incomplete. Invalid in a
    /// guard, in an edge with a transfer, and in an edge that another edge yields to.
    Checked(BinaryOp, Box<Expr>, Box<Expr>),
}

/// A scalar variable or an array element.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct LValue {
    pub variable: VariableId,
    /// One index for each dimension of the variable. Each is bounds-checked.
    pub indices: Vec<Expr>,
    /// The process that owns the local, for a remote reference. If that process does not exist, the
    /// indices are not evaluated, a load returns 0 and a store has no effect.
    pub process: Option<ProcessRef>,
}

/// The process `pid`, if it has the given process type; without `pid`, the instance of that type
/// with the lowest pid.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ProcessRef {
    pub process_type: ProcessTypeId,
    pub pid: Option<Box<Expr>>,
}

/// The condition that a receive or a poll puts on a message.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct MessagePattern {
    /// The required value of each field, if any.
    pub fields: Vec<Option<Expr>>,
    /// Whether to select the oldest matching message (Promela's `??`) instead of testing only the
    /// head of the queue.
    pub is_random_receive: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LocationLabel {
    Accept,
    Progress,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

/// The operators of C. `And` and `Or` short-circuit and return 0 or 1; shift counts are taken
/// modulo 32.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Action {
    /// Stores the value, truncated to the variable's type.
    Assign(LValue, Expr),
    /// Assigns the value to every element of a global, or of a local of the running process.
    Fill(VariableId, Expr),
    /// If the condition is false, the step is reported as a failed assertion and continues.
    Assert(Expr),
    /// Formatted output as with `printf`, where `%e` prints a name from enumeration 0. A search
    /// also evaluates the arguments, to detect their run-time errors.
    Print(String, Vec<Expr>),
    /// Creates a process with the next pid. The running process evaluates the arguments, which are
    /// assigned to locals of the new process (with constant indices). The new process then runs its
    /// [`super::ProcessType::setup`].
    Spawn(ProcessTypeId, Vec<(LValue, Expr)>),
    /// Removes the running process with its variables and channels. Must be the only action of a
    /// non-atomic edge whose guard requires that the process has the highest pid.
    Exit,
}

impl UnaryOp {
    pub fn apply_to_operand(self, value: i32) -> i32 {
        match self {
            UnaryOp::Negate => value.wrapping_neg(),
            UnaryOp::Not => (value == 0).into(),
            UnaryOp::Complement => !value,
        }
    }
}

impl BinaryOp {
    /// Returns the result for `left` and `right`, or `None` for a division by zero.
    pub fn apply_to_operands(self, left: i32, right: i32) -> Option<i32> {
        Some(match self {
            BinaryOp::Divide | BinaryOp::Remainder if right == 0 => return None,
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Subtract => left.wrapping_sub(right),
            BinaryOp::Multiply => left.wrapping_mul(right),
            BinaryOp::Divide => left.wrapping_div(right),
            BinaryOp::Remainder => left.wrapping_rem(right),
            BinaryOp::ShiftLeft => left.wrapping_shl(right as u32),
            BinaryOp::ShiftRight => left.wrapping_shr(right as u32),
            BinaryOp::BitAnd => left & right,
            BinaryOp::BitOr => left | right,
            BinaryOp::BitXor => left ^ right,
            BinaryOp::Equal => (left == right).into(),
            BinaryOp::NotEqual => (left != right).into(),
            BinaryOp::Less => (left < right).into(),
            BinaryOp::LessOrEqual => (left <= right).into(),
            BinaryOp::Greater => (left > right).into(),
            BinaryOp::GreaterOrEqual => (left >= right).into(),
            BinaryOp::And => (left != 0 && right != 0).into(),
            BinaryOp::Or => (left != 0 || right != 0).into(),
        })
    }

    /// Returns whether the result for `left` and `right` wraps around, for the operators of
    /// [`Expr::Checked`].
    pub fn is_overflow(self, left: i32, right: i32) -> bool {
        match self {
            BinaryOp::Add => left.checked_add(right).is_none(),
            BinaryOp::Subtract => left.checked_sub(right).is_none(),
            BinaryOp::Multiply => left.checked_mul(right).is_none(),
            _ => self == BinaryOp::Divide && (left, right) == (i32::MIN, -1),
        }
    }
}

impl Expr {
    pub const TRUE: Expr = Expr::Constant(1);

    /// Returns `operator` applied to `operand`, with constant folding.
    pub fn build_unary(operator: UnaryOp, operand: Expr) -> Expr {
        match operand {
            Expr::Constant(value) => Expr::Constant(operator.apply_to_operand(value)),
            _ => Expr::Unary(operator, Box::new(operand)),
        }
    }

    /// Returns `operator` applied to `left` and `right`. Folds constants, except in a division by
    /// zero.
    pub fn build_binary(operator: BinaryOp, left: Expr, right: Expr) -> Expr {
        if let (Expr::Constant(left), Expr::Constant(right)) = (&left, &right)
            && let Some(value) = operator.apply_to_operands(*left, *right)
        {
            return Expr::Constant(value);
        }
        Expr::Binary(operator, Box::new(left), Box::new(right))
    }
}

impl LValue {
    /// Returns the lvalue of the scalar `variable`: a global, or a local of the running process.
    pub fn from_scalar(variable: VariableId) -> LValue {
        LValue { variable, indices: Vec::new(), process: None }
    }
}
