//! The code generator, searches and verification session of the lariat model checker.
//!
//! This crate is internal to `lariat`, and may change in any version.

pub mod checkpoint;
pub mod codegen;
pub mod distributed;
mod por;
pub mod product;
pub mod property;
pub mod search;
pub mod simulate;
pub mod store;
pub mod support;
pub mod system;
pub mod trace;
pub mod verify;

use lariat_model::{analysis, diagnostics, ir, ltl, reduce};
