//! Schedules swarm searches for violations. No verdict from here is "holds".
//!
//! The state queries of a group share one job, and every other query has its own. The jobs run
//! round-robin, and the time slice doubles with each round.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::executor::SearchExecutor;
use super::prepared_model::PreparedModel;
use super::property_group::{ModelTask, PropertyGroup};
use super::replayable_system::ReplayableSystem;
use super::search_plan::SearchPlan;
use super::session::VerificationSession;
use super::{PropertyOutcome, PropertyVerdict, VerifyError};
use crate::distributed::run_until_decided;
use crate::search::swarm::{
    SwarmPlan, SwarmResult, SwarmStatistics, SwarmTarget, SwarmViolation, run_swarm,
    shorten_violation,
};
use crate::search::{Collectives, SearchContext, SearchStatistics, Stop};
use crate::system::Events;

const FIRST_TIME_SLICE: Duration = Duration::from_millis(200);

/// The options of a swarm search.
#[derive(Clone, Copy, Default, Debug)]
pub struct SwarmOptions {
    /// The seed of the first search; by default a random one.
    pub seed: Option<u64>,
}

/// The statistics of a swarm for one property.
#[derive(Clone, Debug)]
pub struct SwarmReport {
    /// The seed of the search that found a violation, or else of the first search.
    pub seed: u64,

    pub statistics: SwarmStatistics,
}

/// The swarm searches for tasks that share a product.
struct SwarmJob<'a> {
    undecided_tasks: Vec<&'a ModelTask<'a>>,
    next_search_index: u64,
    statistics: SwarmStatistics,
    duration: Duration,
}

/// Runs jobs on one prepared model.
struct SwarmJobRunner<'a, 'e> {
    executor: &'a SearchExecutor<'e>,
    model: &'a PreparedModel<'a>,
    plan: SwarmPlan,
    /// The outcomes so far, by task index.
    outcomes: &'a mut BTreeMap<usize, PropertyOutcome>,
}

/// Returns the outcomes of swarm searches for all tasks of `groups`, by task index.
pub(super) fn run_swarms(
    session: &mut VerificationSession,
    groups: &[PropertyGroup],
    options: SwarmOptions,
) -> Result<Vec<PropertyOutcome>, VerifyError> {
    let SearchExecutor { settings, communicator, .. } = session.executor;
    let choose_seed = || options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let plan = SwarmPlan {
        seed: communicator.broadcast_from(0, choose_seed),
        shard: (communicator.rank, communicator.count),
        first_index: 0,
        is_ordered: options.seed.is_some(),
        is_bounded: settings.timeout.is_none(),
        pause_time: None,
    };
    let mut jobs_by_group: Vec<Vec<SwarmJob>> =
        groups.iter().map(|group| group.iter_searches().map(SwarmJob::new).collect()).collect();
    let (mut outcomes, mut time_slice) = (BTreeMap::new(), FIRST_TIME_SLICE);
    while let job_count @ 1.. = jobs_by_group.iter().map(Vec::len).sum::<usize>() {
        let mut waiting_count = job_count;
        for (group, jobs) in groups.iter().zip(&mut jobs_by_group).filter(|pair| !pair.1.is_empty())
        {
            session.search_group(group, |executor, model| {
                let mut runner = SwarmJobRunner { executor, model, plan, outcomes: &mut outcomes };
                for job in jobs.iter_mut() {
                    runner.plan.pause_time = (job_count > 1)
                        .then(|| compute_slice_end(executor.deadline, time_slice, waiting_count));
                    runner.run_time_slice(job)?;
                    waiting_count -= 1;
                }
                Ok(())
            })?;
            jobs.retain(|job| !job.undecided_tasks.is_empty());
        }
        time_slice *= 2;
    }
    Ok(outcomes.into_values().collect())
}

/// Returns the end of a `time_slice` that starts now, shortened so that each of the `waiting_count`
/// jobs left in this round gets equal time before `deadline`.
fn compute_slice_end(
    deadline: Option<Instant>,
    time_slice: Duration,
    waiting_count: usize,
) -> Instant {
    let now = Instant::now();
    let remaining = deadline.map(|deadline| (deadline - now) / waiting_count as u32);
    now + remaining.map_or(time_slice, |remaining| remaining.min(time_slice))
}

impl<'a> SwarmJob<'a> {
    fn new(tasks: &'a [ModelTask<'a>]) -> SwarmJob<'a> {
        SwarmJob {
            undecided_tasks: tasks.iter().collect(),
            next_search_index: 0,
            statistics: SwarmStatistics::default(),
            duration: Duration::ZERO,
        }
    }
}

impl SwarmJobRunner<'_, '_> {
    /// Returns `local_result` merged with the results of the other ranks, so that all ranks make
    /// the same decisions.
    fn merge_rank_results(&self, local_result: SwarmResult) -> SwarmResult {
        let SwarmResult { violation, statistics, next_index, stop } = local_result;
        let stop = stop.or(self.executor.is_past_deadline().then_some(Stop::Time));
        let mut merged = SwarmResult { next_index, ..SwarmResult::default() };
        for (violation, statistics, stop) in
            self.executor.communicator.all_gather((violation, statistics, stop))
        {
            (merged.violation, merged.stop) =
                (merged.violation.or(violation), merged.stop.or(stop));
            merged.statistics.merge_statistics(statistics);
        }
        merged
    }

    /// Continues `job` until all its tasks have an outcome or the time slice ends.
    fn run_time_slice(&mut self, job: &mut SwarmJob) -> Result<(), VerifyError> {
        while !job.undecided_tasks.is_empty() {
            let (start_time, tasks) = (Instant::now(), &job.undecided_tasks);
            let search_plan =
                SearchPlan::from_queries(self.model, tasks.iter().map(|task| &task.query));
            let (product, targets) = (search_plan.create_product(), &search_plan.goals.targets);
            let event_mask = targets.iter().fold(Events::NONE, |mask, &target| mask | target);
            let SearchExecutor { settings, communicator, .. } = *self.executor;
            let target = SwarmTarget { product: &product, event_mask, is_fair: settings.is_fair };
            let plan = SwarmPlan { first_index: job.next_search_index, ..self.plan };
            let names: Vec<&str> = tasks.iter().map(|task| task.name.as_str()).collect();
            let result = self.executor.run_search(&names.join(", "), |context| {
                let is_decisive = |result: &SwarmResult| {
                    result.violation.is_some() || result.statistics.is_saturated
                };
                run_until_decided(
                    communicator,
                    context,
                    || run_swarm(target, plan, context),
                    is_decisive,
                )
            });
            let result = self.merge_rank_results(result);
            job.next_search_index = result.next_index;
            job.statistics.merge_statistics(result.statistics);
            job.duration += start_time.elapsed();
            if let Some(violation) = &result.violation {
                let tasks = std::mem::take(&mut job.undecided_tasks);
                for (task, &events) in tasks.into_iter().zip(targets) {
                    if violation.path.events.contains_any(events | Events::RUN_TIME_ERROR)
                        || product.automaton.is_some()
                    {
                        let target = SwarmTarget { event_mask: events, ..target };
                        // SAFETY: `violation` was found in `product`, which wraps `self.model`.
                        unsafe { self.record_violation(job, task, violation, target) }?;
                    } else {
                        job.undecided_tasks.push(task);
                    }
                }
                continue;
            }
            let saturation_stop =
                if job.statistics.has_overflowed { Stop::Overflow } else { Stop::Interrupted };
            let stop = job.statistics.is_saturated.then_some(saturation_stop).or(result.stop);
            let Some(stop) = stop else { break };
            for task in std::mem::take(&mut job.undecided_tasks) {
                self.record_outcome(job, task, PropertyVerdict::Incomplete(stop), self.plan.seed);
            }
        }
        Ok(())
    }

    /// Shortens and replays `violation`, and records it as the outcome of `task`.
    ///
    /// # Safety
    /// `violation` must have been found in the product of `target`, and that must wrap `self.model`.
    unsafe fn record_violation(
        &mut self,
        job: &mut SwarmJob,
        task: &ModelTask,
        violation: &SwarmViolation,
        target: SwarmTarget,
    ) -> Result<(), VerifyError> {
        // SAFETY: the swarm that found `violation` has searched the product of `target`.
        let shorten =
            |context: SearchContext| unsafe { shorten_violation(violation, target, context) };
        let path = self.executor.run_search(&task.name, shorten);
        let start_time = Instant::now();
        let statistics = SearchStatistics {
            transition_count: violation.transition_count,
            ..SearchStatistics::default()
        };
        // SAFETY: the caller guarantees that `path` comes from a search of the product of `target`.
        let verdict =
            unsafe { self.model.replay_path(task.property, &path, target.product, &statistics) }?;
        job.duration += start_time.elapsed();

        self.record_outcome(job, task, verdict, violation.seed);
        Ok(())
    }

    fn record_outcome(
        &mut self,
        job: &SwarmJob,
        task: &ModelTask,
        verdict: PropertyVerdict,
        seed: u64,
    ) {
        let statistics = SearchStatistics {
            state_count: job.statistics.count_distinct_states(),
            transition_count: job.statistics.transition_count,
            storage: "bit-state tables".into(),
            ..SearchStatistics::default()
        };
        let mut outcome = PropertyOutcome::new(verdict, statistics, job.duration);
        outcome.swarm = Some(SwarmReport { seed, statistics: job.statistics.clone() });
        self.model.annotate_outcome(task.property, &mut outcome);
        self.outcomes.insert(task.index, outcome);
    }
}
