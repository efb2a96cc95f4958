//! The integration tests, in one binary.

pub mod batch;
pub mod claims;
mod compiled;
mod dve;
pub mod formulas;
pub mod generate;
mod generated_models;
mod known_answers;
mod kripke;
mod library;
mod liveness;
mod ltl_formats;
mod ltl_syntax;
mod ltl_translate;
mod manual;
mod mutation;
mod promela;
mod races;
mod reduction;
pub mod reference;
mod saved_files;
mod study;
pub mod support;
mod surroundings;
mod swarm;
mod trails;
