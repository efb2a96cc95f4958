//! From a model and its properties to verdicts: chooses and runs the searches, and has their
//! counterexamples validated.
//!
//! `dispatch` verifies any `ReplayableSystem`. [`verify_properties`] and [`explore_model`] add what
//! is specific to an IR model: grouping properties, reduction, compilation, swarms and the search
//! for run-time errors.

mod diagnosis;
mod dispatch;
mod executor;
mod prepared_model;
mod property_group;
mod replayable_system;
mod run_time_errors;
mod search_plan;
mod session;
mod swarm;
mod task;
mod vacuity_search;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use dispatch::{explore_system, verify_tasks};
pub use executor::SearchExecutor;
pub use replayable_system::ReplayableSystem;
pub use swarm::{SwarmOptions, SwarmReport};
pub use task::VerificationTask;

use crate::checkpoint::{CheckpointDirectory, CheckpointError};
use crate::codegen::CompileError;
use crate::distributed::Transport;
use crate::ir::{IrModel, StatementId};
use crate::ltl::TooLarge;
use crate::property::{Property, VerdictNote};
use crate::reduce::ReductionStatus;
use crate::search::{SearchProgress, SearchStatistics, Stop};
use crate::store::AblationFlags;
use crate::trace::{RecordedTrace, ViolationCause};
use session::VerificationSession;

#[derive(Clone, Default, Debug)]
pub struct VerifyOptions {
    /// The number of workers; by default, the cores that the process may use.
    pub thread_count: Option<usize>,
    /// The limit in bytes for the whole process; by default, most of the available memory.
    pub memory_limit: Option<usize>,
    /// The time limit for all searches together.
    pub timeout: Option<Duration>,
    /// The instant from which `timeout` is measured; by default, the start of the call.
    pub start_time: Option<Instant>,
    pub uses_reduction: bool,
    /// Whether only weakly fair paths count.
    pub is_fair: bool,
    pub ablation_flags: AblationFlags,
    /// If set, a swarm searches for violations instead of an exhaustive search.
    pub swarm: Option<SwarmOptions>,
    /// Setting this flag interrupts the current search and all later ones.
    pub interrupt_flag: Option<Arc<AtomicBool>>,
    pub checkpoint_directory: Option<Arc<CheckpointDirectory>>,
    /// The transport to the other ranks, which must all make the same call.
    pub transport: Option<Arc<dyn Transport>>,
}

/// A verdict whose counterexample has the type `C`.
#[derive(Clone, Debug)]
pub enum PropertyVerdict<C = Box<RecordedTrace>> {
    /// An exhaustive, exact search finished without a counterexample.
    Holds,
    /// The counterexample has been replayed and validated.
    Violated(C),
    Incomplete(Stop),
}

impl PropertyVerdict {
    /// Returns whether the path that the witness `property` requests exists. Returns `None` if this
    /// verdict is inconclusive, or if `property` is not a witness.
    pub fn get_witness_answer(&self, property: &Property) -> Option<bool> {
        match self {
            _ if !matches!(property, Property::Witness(_)) => None,
            PropertyVerdict::Holds => Some(false),
            PropertyVerdict::Violated(counterexample) => matches!(
                counterexample.cause,
                ViolationCause::BadPrefix | ViolationCause::AcceptanceCycle
            )
            .then_some(true),
            PropertyVerdict::Incomplete(_) => None,
        }
    }
}

/// The verdict on one property, with the statistics of its search.
#[derive(Clone, Debug)]
pub struct PropertyOutcome<C = Box<RecordedTrace>> {
    pub verdict: PropertyVerdict<C>,
    pub statistics: SearchStatistics,
    pub duration: Duration,
    pub notes: Vec<VerdictNote>,
    /// The status of each reduction; empty if reduction was not requested.
    pub reductions: Vec<ReductionStatus>,
    pub swarm: Option<SwarmReport>,
    /// The limits of the search, for the report.
    pub limits: SearchLimits,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct SearchLimits {
    /// The memory limit in effect, whether given or derived from the available memory.
    pub memory_bytes: usize,
    pub timeout: Option<Duration>,
}

impl<C> PropertyOutcome<C> {
    fn new(verdict: PropertyVerdict<C>, statistics: SearchStatistics, duration: Duration) -> Self {
        let (remarks, reductions) = (Vec::new(), Vec::new());
        PropertyOutcome {
            verdict,
            statistics,
            duration,
            notes: remarks,
            reductions,
            swarm: None,
            limits: SearchLimits::default(),
        }
    }
}

#[derive(Debug)]
pub struct VerificationResults {
    /// One outcome for each property, in order.
    pub outcomes: Vec<PropertyOutcome>,
    /// The unreachable statements, if a search has covered every state.
    pub unreached_statements: Option<Vec<StatementId>>,
}

/// The library exposes this type and its fields through `lariat::Error::Check`.
#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error("{0}")]
    Compile(#[from] CompileError),
    #[error("property `{name}` cannot be checked: {cause}")]
    Formula { name: String, cause: TooLarge },
    #[error("the worker threads cannot be started: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    #[error("the checkpoint cannot be used: {0}")]
    Checkpoint(#[from] CheckpointError),
    /// A bug in lariat, detected before it could cause a wrong verdict.
    #[error("internal error: {0}")]
    Internal(String),
}

/// Receives the name of the current search and its progress, many times per second.
pub type ProgressCallback<'a> = &'a mut dyn FnMut(&str, SearchProgress);

/// Returns the outcome of each of `properties` on `model`, each decided independently.
pub fn verify_properties(
    model: &IrModel,
    properties: &[Property],
    settings: &VerifyOptions,
    report_progress: ProgressCallback,
) -> Result<VerificationResults, VerifyError> {
    let mut session = VerificationSession::new(model, settings, report_progress)?;
    if let Some(outcome) = session.check_initialization() {
        return Ok(VerificationResults {
            outcomes: vec![outcome; properties.len()],
            unreached_statements: None,
        });
    }
    let mut groups = property_group::group_properties(model, properties, 0, settings)?;
    let mut results = match settings.swarm {
        Some(options) => {
            groups.iter_mut().for_each(|group| group.tracks_coverage = false);
            let outcomes = swarm::run_swarms(&mut session, &groups, options)?;
            VerificationResults { outcomes, unreached_statements: None }
        }
        None => session.verify_groups(&groups)?,
    };
    run_time_errors::enforce_error_freedom(&mut session, properties, &mut results.outcomes)?;
    for (property, outcome) in properties.iter().zip(&mut results.outcomes) {
        session.add_model_notes(property, outcome);
        outcome.limits = session.executor.get_limits();
    }
    Ok(results)
}

/// Visits every reachable state of `model`. Returns a violation only for a run-time error.
pub fn explore_model(
    model: &IrModel,
    settings: &VerifyOptions,
    report_progress: ProgressCallback,
) -> Result<PropertyOutcome, VerifyError> {
    let mut session = VerificationSession::new(model, settings, report_progress)?;
    let outcome = session.check_initialization().map_or_else(|| session.explore_model(), Ok)?;
    Ok(PropertyOutcome { limits: session.executor.get_limits(), ..outcome })
}
