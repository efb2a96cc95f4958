//! The interface between models and searches: a transition system over state vectors of 64-bit words.
//!
//! Compiled models and library models implement it. Reductions and the product with a property
//! automaton are wrappers over it, so they stack.

mod events;
mod generator;
mod path;
mod process_set;
mod process_system;
mod random_walk;
mod state_batch;
mod transition_system;

pub use events::Events;
pub(crate) use generator::expand_with_retry;
pub use generator::{Expansion, SuccessorGenerator};
pub(crate) use path::{NEVER_CANCELLED, strip_trailing_zeros};
pub use path::{PathState, SystemPath};
pub use process_set::ProcessSet;
pub(crate) use process_system::{ProcessGenerator, ProcessSystem};
pub(crate) use random_walk::{RandomWalk, WalkStep};
pub use state_batch::StateBatch;
pub use transition_system::{AUTOMATON_STATE_MASK, TransitionSystem};
