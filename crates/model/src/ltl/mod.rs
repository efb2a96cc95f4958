//! Linear temporal logic: formulas and their automata. Independent of models.

mod automaton;
mod bdd;
mod compound_atoms;
mod formula;
pub mod hoa;
mod lasso_semantics;
pub mod print;
mod scc;
mod sum_of_products;
pub mod syntax;
pub mod text;
mod translate;

pub use automaton::{
    AtomLiteral, AutomatonComponent, BuchiAutomaton, BuchiTransition, ComponentStrength, MAX_SETS,
    MAX_STATES, MAX_TRANSITIONS, TooLarge,
};
pub use formula::{FoldedFormula, Formula, LtlBinaryOperator, LtlUnaryOperator};
pub use translate::{AcceptanceKind, translate_formula, translate_with_acceptance};

/// Returns the result of running `operation` on a stack of `bytes` bytes, or `None` if the stack
/// cannot be allocated.
pub fn run_with_stack<T: Send>(bytes: usize, operation: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(bytes).spawn_scoped(scope, operation).ok()?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
