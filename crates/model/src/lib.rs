//! The front ends, intermediate representation and reductions of the lariat model checker.
//!
//! This crate is internal to `lariat`, and may change in any version.

pub mod analysis;
pub mod diagnostics;
pub mod frontend;
pub mod ir;
pub mod ltl;
pub mod reduce;
