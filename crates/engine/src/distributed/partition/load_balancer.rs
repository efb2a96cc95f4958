//! The load balancer: decides when to choose a new partition function.
//!
//! A sample can be unrepresentative, so the partition sizes are monitored. After each imbalance,
//! the next choice tolerates less skew. The last resort is the hash of whole states, which needs no
//! monitoring.
//!
//! Invariant: all inputs come from collectives, so every rank makes the same decisions.

use serde::{Deserialize, Serialize};

use super::PartitionFunction;
use super::sample::{PartitionSample, compute_excess};

/// The tolerated relative excess of the largest partition in the sampled level, by the number of
/// corrections so far. Later levels usually have more classes, and are better balanced.
const MAX_SKEWS: [f64; 4] = [0.1, 0.06, 0.03, 0.01];
/// The relative excess, in stored states and in the work of recent levels, that triggers a
/// correction.
const MAX_STATE_IMBALANCE: f64 = 0.09;
const MAX_WORK_IMBALANCE: f64 = 0.3;
/// The excess state count in a level whose cost is about that of the level's synchronization.
const TOLERATED_EXCESS: usize = 64;
/// The states per rank at the first evaluation, and the growth factor between evaluations.
const FIRST_EVALUATION_STATES: usize = 1 << 15;
const EVALUATION_GROWTH_FACTOR: usize = 4;
/// The minimum number of states per rank in a level that is sampled.
const MIN_LEVEL_SIZE: usize = 32;
/// The overhead reduction that justifies a migration, by the maximum states per rank, and beyond
/// that maximum. The sample that a partition function was chosen from underestimates its overhead.
const MIN_GAINS: [(usize, f64); 2] = [(1 << 16, 0.07), (1 << 18, 0.15)];
const MIN_LATE_GAIN: f64 = 0.25;
/// The approximate lower bound on the overhead of a partition function.
const MIN_OVERHEAD: f64 = 0.06;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RebalanceReason {
    /// Another partition function might have less overhead.
    Periodic,
    /// The partitions are unbalanced.
    Imbalance,
}

/// The partition function and its load statistics. Checkpoints store the fields in this order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadBalancer {
    pub partition_function: PartitionFunction,
    correction_count: usize,
    /// The total state count at the last evaluation.
    last_evaluation_state_count: usize,
    /// The sizes of the latest level and of the largest level, over all ranks.
    level_sizes: (usize, usize),
    /// Summed over the recent levels: their sizes, and the largest partition's excess over the
    /// mean.
    recent_state_count: usize,
    recent_excess: usize,
}

impl LoadBalancer {
    pub fn new(rank_count: usize) -> LoadBalancer {
        let partition_function = PartitionFunction::from_whole_states(rank_count);
        LoadBalancer {
            partition_function,
            correction_count: 0,
            last_evaluation_state_count: 0,
            level_sizes: (0, 0),
            recent_state_count: 0,
            recent_excess: 0,
        }
    }

    /// Records the `sizes` of all ranks' parts of a new level.
    pub fn record_level(&mut self, sizes: &[usize]) {
        let size: usize = sizes.iter().sum();
        self.level_sizes = (size, self.level_sizes.1.max(size));
        self.recent_state_count += size;
        self.recent_excess += compute_excess(sizes).saturating_sub(TOLERATED_EXCESS);
    }

    /// Returns the reason to evaluate the partition function now, if any, given each rank's count
    /// in `state_counts`.
    pub fn check_rebalance_reason(&mut self, state_counts: &[usize]) -> Option<RebalanceReason> {
        let (rank_count, total) = (state_counts.len(), state_counts.iter().sum::<usize>());
        let exceeds_limit = |excess: usize, total: usize, max_imbalance: f64| {
            (excess * rank_count) as f64 > max_imbalance * total as f64
        };
        let mut is_unbalanced =
            exceeds_limit(compute_excess(state_counts), total, MAX_STATE_IMBALANCE);
        if self.recent_state_count >= total / 3 {
            is_unbalanced |=
                exceeds_limit(self.recent_excess, self.recent_state_count, MAX_WORK_IMBALANCE);
            (self.recent_state_count, self.recent_excess) = (0, 0);
        }
        if is_unbalanced && !self.partition_function.is_hashing_whole_states() {
            return Some(RebalanceReason::Imbalance);
        }
        // If large and small levels alternate, the evaluation is postponed until a large level.
        let (latest, largest) = self.level_sizes;
        let backoff_factor = if 2 * latest < largest { 2 } else { 1 };
        let has_grown = total
            >= backoff_factor
                * (FIRST_EVALUATION_STATES * rank_count)
                    .max(EVALUATION_GROWTH_FACTOR * self.last_evaluation_state_count);
        let may_improve =
            self.correction_count < MAX_SKEWS.len() && latest >= MIN_LEVEL_SIZE * rank_count;
        (has_grown && may_improve).then_some(RebalanceReason::Periodic)
    }

    /// Returns a new partition function, if `sample` shows that its gain exceeds the cost of
    /// migrating `state_count` states.
    pub fn propose_partition_function(
        &self,
        reason: RebalanceReason,
        sample: &PartitionSample,
        state_count: usize,
    ) -> Option<PartitionFunction> {
        let rank_count = self.partition_function.rank_count;
        let choose = |correction_count: usize| match MAX_SKEWS.get(correction_count) {
            Some(&skew) => sample.choose_partition_function(rank_count, skew),
            None => PartitionFunction::from_whole_states(rank_count),
        };
        if reason == RebalanceReason::Imbalance {
            return Some(choose(self.correction_count + 1));
        }
        let min_gain = match MIN_GAINS.iter().find(|size| state_count <= size.0 * rank_count) {
            Some(&(_, gain)) => gain,
            // Shrinking levels indicate that little of the search remains, which reduces the gain.
            None => MIN_LATE_GAIN * self.level_sizes.1 as f64 / self.level_sizes.0 as f64,
        };
        let max_overhead = sample.estimate_overhead(&self.partition_function) - min_gain;
        let chosen = (max_overhead > MIN_OVERHEAD).then(|| choose(self.correction_count));
        chosen.filter(|partition_function| {
            sample.estimate_overhead(partition_function) < max_overhead
        })
    }

    /// Records an evaluation at `state_count`, and adopts `partition_function` if there is one.
    pub fn record_evaluation(
        &mut self,
        reason: RebalanceReason,
        state_count: usize,
        partition_function: Option<PartitionFunction>,
    ) {
        self.last_evaluation_state_count = state_count;
        if let Some(partition_function) = partition_function {
            self.correction_count += usize::from(reason == RebalanceReason::Imbalance);
            (self.partition_function, self.recent_state_count, self.recent_excess) =
                (partition_function, 0, 0);
        }
    }
}
