//! Counterexamples: replay of a search's path on the interpreter, validation, minimisation and trails.

mod automaton_run;
mod counterexample;
mod cursor;
mod cycle_closure;
mod endless_step;
mod minimize;
mod path_replay;
mod recorder;
mod recording;
mod state_difference;
mod stepper;
pub mod trail;
mod truth_table;
mod validate;
mod weak_fairness;

pub use counterexample::{OpenLoop, RecordedTrace, ViolationCause};
pub use cursor::{ExecutedMove, ExecutedStep, TraceCursor};
pub use cycle_closure::MAX_RECURRENCE_STEPS;
pub(crate) use endless_step::is_step_inescapable;
pub(crate) use path_replay::PathReplayer;
pub(crate) use recorder::RunRecorder;
pub use recording::StepEnd;
pub use stepper::{EnabledMoves, Stepper};
pub use trail::{Divergence, DivergenceReason, ReplayResult};
pub use truth_table::TruthTable;
pub(crate) use validate::TraceValidator;
pub(crate) use weak_fairness::find_starved_processes;
