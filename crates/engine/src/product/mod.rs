//! The synchronous product of a transition system and a property automaton, built on the fly.
//!
//! The automaton moves first, reading the state, and then the system takes a step. The automaton's
//! state is stored in the low bits of the state vector.

mod acceptance;
mod automaton;
mod generator;
mod path_walker;
mod segments;

pub(crate) use acceptance::AcceptanceMarks;
pub(crate) use automaton::PropertyAutomaton;
pub use generator::Product;
pub(crate) use generator::{ACCEPTED, ProductGenerator, StatePredicate};
pub(crate) use path_walker::PathWalker;
pub use path_walker::iter_path_states;
pub(crate) use segments::assign_segment_indices;
