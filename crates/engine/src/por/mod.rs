//! Partial-order reduction: a wrapper over a [`ProcessSystem`](crate::system::ProcessSystem) that
//! takes only the steps of a stubborn set of processes, and merges local steps into earlier ones.
//!
//! Invariant: the choice depends on the system's state alone, not on the search or the property
//! automaton. So the wrapper is a plain transition system, stutter-equivalent to the wrapped one,
//! and any search may run on it. `tests/suite/reduction.rs` compares it with the full search.

mod generator;
mod merged_paths;
mod profitability;
mod reduced_system;
mod stubborn_sets;

pub(crate) use reduced_system::ReducedSystem;
