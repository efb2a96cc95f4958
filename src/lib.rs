//! A parallel explicit-state LTL model checker.
//!
//! Two jugs hold 3 and 5 litres. Is it true that the larger never holds exactly 4?
//!
//! ```
//! use lariat::{Checker, Model};
//!
//! struct Jugs;
//!
//! impl Model for Jugs {
//!     type State = (u8, u8);
//!
//!     fn initial_states(&self) -> Vec<(u8, u8)> {
//!         vec![(0, 0)]
//!     }
//!
//!     fn successors(&self, &(small, large): &(u8, u8), emit: &mut impl FnMut((u8, u8))) {
//!         let (up, down) = (small.min(5 - large), large.min(3 - small));
//!         let pours = [(small - up, large + up), (small + down, large - down)];
//!         let fills_and_drains = [(3, large), (small, 5), (0, large), (small, 0)];
//!         pours.into_iter().chain(fills_and_drains).for_each(emit);
//!     }
//! }
//!
//! let checker = Checker::new(&Jugs).proposition("four", |&(_, large)| large == 4);
//! let report = checker.ltl("G !four")?;
//! let shortest = &report.counterexample().expect("4 litres are reachable").states;
//! assert_eq!(shortest, &[(0, 0), (0, 5), (3, 2), (0, 2), (2, 0), (2, 5), (3, 4)]);
//! assert!(checker.deadlock()?.holds());
//! # Ok::<(), lariat::Error>(())
//! ```
//!
//! Implement [`Model`] for a transition system of your own, or open a [`ModelFile`] in Promela,
//! DVE, `.ks` or HOA. A [`Checker`] runs the same searches on either, and returns a [`Report`].
//!
//! The items on this page are the whole interface. The hidden modules are the stages that the
//! `lariat` command and the tests are built from, and may change in any version.

mod api;
#[doc(hidden)]
pub mod claims;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod jobs;
#[doc(hidden)]
pub mod report;

pub use api::{Checker, Counterexample, Error, Model, ModelFile, Report, Valuation, Verdict};
pub use lariat_engine::search::Stop;
#[doc(hidden)]
pub use lariat_engine::{
    checkpoint, codegen, distributed, product, property, search, simulate, store, support, system,
    trace, verify,
};
#[doc(hidden)]
pub use lariat_model::{analysis, diagnostics, frontend, ir, ltl, reduce};

/// The version, and a hash of the sources, the locked dependencies and the compiler's version.
/// A stored verdict is reused only by the build that computed it.
#[doc(hidden)]
pub fn get_build_id() -> &'static str {
    concat!(env!("CARGO_PKG_VERSION"), "+", env!("LARIAT_SOURCE_HASH"))
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Guide;
