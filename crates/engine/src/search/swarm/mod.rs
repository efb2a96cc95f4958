//! Swarm search (Holzmann, Joshi and Groce, 2011): many small bitstate searches, or *runs*, that
//! differ in successor order, depth, table size and hash function. They share no state, and finding
//! no violation proves nothing.
//!
//! Invariant: a run depends only on its seed and the product. The thread count and the memory limit
//! only choose the seeds. The tests repeat the seed of each violation with other settings.

mod beam_search;
mod bitstate;
mod random_dfs;
mod run;
mod seed;
mod shorten;
mod splice;
mod statistics;
mod successor_order;
mod target;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub(crate) use shorten::shorten_violation;
pub use statistics::SwarmStatistics;
pub(crate) use target::SwarmTarget;

use super::context::SearchContext;
use super::control::Stop;
use crate::support::lock_mutex;
use crate::system::{StateBatch, SystemPath};
use bitstate::TableArena;
use run::{RunConfig, RunEnd, SwarmRun};
use seed::{RunSeed, find_max_level, get_run_bytes, get_table_bytes};
use successor_order::{SuccessorOrder, sample_log_uniform};

/// A worker's memory besides its table and its scratch memory: successors, counters and a sample.
const WORKER_OVERHEAD_BYTES: usize = 2 << 20;
/// The approximate number of largest-size runs per worker after which a swarm without a time limit
/// ends.
const MAX_LARGEST_RUNS: u64 = 8;

/// The sequence of runs to make.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SwarmPlan {
    /// The seed of the first run, from which all other seeds are derived.
    pub seed: u64,
    /// An index and a count. Each shard has distinct seeds, and shard 0 starts with `seed` itself.
    pub shard: (usize, usize),
    /// The index of the first run within the shard.
    pub first_index: u64,
    /// Whether a violation waits for all earlier runs, so that the run with the lowest index is
    /// reported and not the fastest.
    pub is_ordered: bool,
    pub is_bounded: bool,
    pub pause_time: Option<Instant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SwarmViolation {
    /// A swarm that starts with this seed finds the same violation.
    pub seed: u64,
    pub path: SystemPath,
    /// The transition count of the run that found the violation.
    pub transition_count: usize,
}

#[derive(Clone, Default, Debug)]
pub(crate) struct SwarmResult {
    pub violation: Option<SwarmViolation>,
    pub statistics: SwarmStatistics,
    /// The run index to resume from: every earlier run has finished without a violation.
    pub next_index: u64,
    /// The reason for cancellation, or `Memory` once the swarm has made all runs that its memory
    /// limit allows.
    pub stop: Option<Stop>,
}

/// Searches for `target` until a run finds a violation or is exhaustive, `plan` is finished or
/// paused, or the search is cancelled.
pub(crate) fn run_swarm(
    target: SwarmTarget,
    plan: SwarmPlan,
    context: SearchContext,
) -> SwarmResult {
    let swarm = SwarmWorkers {
        target,
        plan,
        context,
        initial: target.product.system.get_initial_states(),
        next_untaken_index: AtomicU64::new(plan.first_index),
        first_cancelled_index: AtomicU64::new(u64::MAX),
        result: Mutex::new((
            SwarmResult { next_index: u64::MAX, ..SwarmResult::default() },
            u64::MAX,
        )),
    };
    let is_at_memory_limit = swarm.run_workers().is_none();
    let stop =
        context.control.check_cancellation().err().or(is_at_memory_limit.then_some(Stop::Memory));
    let (mut result, violation_index) =
        swarm.result.into_inner().unwrap_or_else(PoisonError::into_inner);
    // An earlier run was paused just before the violation was found; both are repeated on
    // resumption.
    result
        .violation
        .take_if(|_| plan.is_ordered && result.next_index < violation_index && stop.is_none());
    SwarmResult {
        next_index: result.next_index.min(swarm.next_untaken_index.into_inner()),
        stop,
        ..result
    }
}

struct SwarmWorkers<'a> {
    target: SwarmTarget<'a>,
    plan: SwarmPlan,
    context: SearchContext<'a>,
    initial: StateBatch,
    /// The lowest run index that no worker has taken.
    next_untaken_index: AtomicU64,
    /// The lowest index of a cancelled run. All later runs are also cancelled.
    first_cancelled_index: AtomicU64,
    /// The result, and the index of the run that found its violation.
    result: Mutex<(SwarmResult, u64)>,
}

impl SwarmWorkers<'_> {
    /// Runs the plan on all workers that fit in memory. Returns `None` if the memory limit ends the
    /// swarm.
    fn run_workers(&self) -> Option<()> {
        let (plan, available_bytes) =
            (self.plan, self.context.memory_limit.get_available_bytes() / 32 * 31);
        let overhead_bytes = WORKER_OVERHEAD_BYTES + 64 * 8 * self.initial.get_vector_length();
        let worker_count =
            rayon::current_num_threads().min(available_bytes / (get_run_bytes(0) + overhead_bytes));
        let mut max_level =
            find_max_level((available_bytes / worker_count.max(1)).checked_sub(overhead_bytes)?)?;
        let seed_level = RunSeed(plan.seed).get_level();
        if (plan.first_index, plan.shard.0) == (0, 0) && seed_level > max_level {
            // The seed comes from a swarm with fewer threads, and its run needs the memory of
            // several workers.
            (get_run_bytes(seed_level) + overhead_bytes <= available_bytes).then_some(())?;
            self.run_worker(&mut TableArena::new(get_table_bytes(seed_level)).ok()?, seed_level, 1);
        }
        // Under an address-space limit, the system may refuse a mapping that the memory limit
        // allows.
        let reserve =
            |level: u32| (0..worker_count).map(move |_| TableArena::new(get_table_bytes(level)));
        while TableArena::new(worker_count * (get_run_bytes(max_level) + overhead_bytes)).is_err() {
            max_level = max_level.checked_sub(1)?;
        }
        let arenas: Vec<TableArena> = reserve(max_level).collect::<Result<_, _>>().ok()?;
        let end_index = if plan.is_bounded {
            (MAX_LARGEST_RUNS * worker_count as u64) << max_level
        } else {
            !0
        };
        rayon::scope(|scope| {
            for mut arena in arenas {
                scope.spawn(move |_| self.run_worker(&mut arena, max_level, end_index));
            }
        });
        (self.next_untaken_index.load(Relaxed) < end_index || self.is_run_cancelled(u64::MAX - 1))
            .then_some(())
    }

    fn is_run_cancelled(&self, run_index: u64) -> bool {
        let first_cancelled_index = self.first_cancelled_index.load(Relaxed);
        let is_paused = || self.plan.pause_time.is_some_and(|time| Instant::now() >= time);
        run_index >= first_cancelled_index
            || self.context.control.check_cancellation().is_err()
            || (first_cancelled_index == u64::MAX && is_paused())
    }

    /// Executes runs in `arena`, with size levels up to `max_level` and indices below `end_index`.
    fn run_worker(&self, arena: &mut TableArena, max_level: u32, end_index: u64) {
        let take = |run_index: u64| {
            (run_index < end_index && !self.is_run_cancelled(run_index)).then_some(run_index + 1)
        };
        let mut total = SwarmStatistics::default();
        while let Ok(run_index) = self.next_untaken_index.try_update(Relaxed, Relaxed, take) {
            let seed = RunSeed(self.plan.seed).derive_seed(run_index, self.plan.shard, max_level);
            let config = RunConfig {
                target: self.target,
                initial_states: &self.initial,
                control: self.context.control,
                is_cancelled: &|| self.is_run_cancelled(run_index),
                level: seed.get_level(),
                seed: seed.0,
                sample_bound: total.get_sample_bound(),
            };
            let (end_reason, statistics) =
                config.run_search(arena, |run| run_seeded_search(run, seed));
            let mut guard = lock_mutex(&self.result);
            let (result, violation_index) = &mut *guard;
            if statistics.is_saturated || matches!(end_reason, Some(RunEnd::Found(_))) {
                self.first_cancelled_index
                    .fetch_min(if self.plan.is_ordered { run_index } else { 0 }, Relaxed);
            }
            if matches!(end_reason, Some(RunEnd::Found(_) | RunEnd::Cancelled)) {
                result.next_index = result.next_index.min(run_index);
            }
            if let Some(RunEnd::Found(path)) = end_reason.filter(|_| run_index < *violation_index) {
                result.violation = Some(SwarmViolation {
                    seed: seed.0,
                    path,
                    transition_count: statistics.transition_count,
                });
                *violation_index = run_index;
            }
            drop(guard);
            total.merge_statistics(statistics);
        }
        lock_mutex(&self.result).0.statistics.merge_statistics(total);
    }
}

/// Executes the run that `seed` encodes.
fn run_seeded_search(run: &mut SwarmRun, seed: RunSeed) -> Result<(), RunEnd> {
    let (mut random, has_cycles) =
        (Rng::with_seed(bitstate::mix_bits(seed.0)), run.config.target.needs_cycles());
    if seed.is_exhaustive() {
        run.require_exhaustive();
        return match has_cycles {
            true => random_dfs::search_depth_first(
                run,
                SuccessorOrder::create_uniform(random),
                false,
                None,
            ),
            false => beam_search::search_beam(
                run,
                SuccessorOrder::create_uniform(random),
                usize::MAX,
                usize::MAX,
            )
            .map(drop),
        };
    }
    let order = SuccessorOrder::create_random(random.fork(), run.vector_length);
    let beam_width = 4 * sample_log_uniform(&mut random, run.max_state_count >> 9);
    if random.bool() {
        return random_dfs::search_depth_first(run, order, random.bool(), None);
    } else if !has_cycles {
        return beam_search::search_beam(run, order, beam_width, usize::MAX).map(drop);
    }
    // A beam search detects no cycles, but it can supply a deep start state for the DFS.
    let depth = 8 * sample_log_uniform(&mut random, run.max_state_count / (128 * beam_width));
    let start_state = beam_search::search_beam(run, order, beam_width, depth)?;
    run.table.clear();
    let order = SuccessorOrder::create_random(random.fork(), run.vector_length);
    random_dfs::search_depth_first(run, order, true, start_state)
}
