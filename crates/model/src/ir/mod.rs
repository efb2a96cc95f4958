//! The intermediate representation (IR): processes as guarded transitions over integer variables
//! and channels, independent of any input language. The [`interpreter`] defines its semantics.

mod expr;
mod index;
pub mod interpreter;
mod model;
mod queries;
mod traversal;

pub use expr::{
    Action, BinaryOp, Expr, LValue, LocationLabel, MessagePattern, ProcessRef, UnaryOp,
};
pub use index::{ChannelTypeId, EnumerationId, LocationId, ProcessTypeId, StatementId, VariableId};
pub use model::*;
pub use traversal::count_nodes;
