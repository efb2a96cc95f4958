//! Swarm statistics, with an estimate of the distinct visited states by adaptive sampling.
//!
//! The sample holds each visited state whose fingerprint is below a bound. It cannot estimate the
//! visited fraction of the state space, since regions that no run reaches do not affect it.

use serde::{Deserialize, Serialize};

/// The maximum sample size. Subsampling keeps at least about half of it, for a standard error of at
/// most 1.6%.
const MAX_SAMPLE_SIZE: usize = 8192;

/// The sampled fingerprints of one run.
pub struct FingerprintSample {
    bound: u64,
    fingerprints: Vec<u64>,
}

impl FingerprintSample {
    /// Returns an empty sample that accepts fingerprints up to `bound`.
    pub fn new(bound: u64) -> FingerprintSample {
        FingerprintSample { bound, fingerprints: Vec::new() }
    }

    #[inline(always)]
    pub fn add_fingerprint(&mut self, fingerprint: u64) {
        if fingerprint <= self.bound {
            self.fingerprints.push(fingerprint);
            if self.fingerprints.len() > MAX_SAMPLE_SIZE {
                self.bound /= 2;
                self.fingerprints.retain(|&kept| kept <= self.bound);
            }
        }
    }
}

/// The combined statistics of some runs. A repeated run adds no distinct states.
#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct SwarmStatistics {
    pub run_count: usize,
    /// States, counted once for each run that expanded them.
    pub visit_count: usize,
    pub transition_count: usize,
    /// The maximum depth that any run reached.
    pub max_depth: usize,
    pub max_table_bytes: usize,
    /// Whether some run pruned no state, and is unlikely to have had a hash collision.
    pub is_saturated: bool,
    /// Whether some step was skipped because of a 32-bit integer overflow.
    pub has_overflowed: bool,
    /// The negated base-2 logarithm of the sampling rate.
    sampling_shift: u32,
    /// The sampled fingerprints. They are sorted and distinct, except in the statistics of a single
    /// run.
    sampled: Vec<u64>,
}

impl SwarmStatistics {
    pub(super) fn from_sample(sample: FingerprintSample) -> SwarmStatistics {
        let sampling_shift = sample.bound.leading_zeros();
        SwarmStatistics {
            sampling_shift,
            sampled: sample.fingerprints,
            ..SwarmStatistics::default()
        }
    }

    /// Returns the largest fingerprint that the sample accepts.
    pub(super) fn get_sample_bound(&self) -> u64 {
        u64::MAX >> self.sampling_shift
    }

    pub fn merge_statistics(&mut self, other: SwarmStatistics) {
        self.run_count += other.run_count;
        self.visit_count += other.visit_count;
        self.transition_count += other.transition_count;
        self.max_depth = self.max_depth.max(other.max_depth);
        self.max_table_bytes = self.max_table_bytes.max(other.max_table_bytes);
        self.is_saturated |= other.is_saturated;
        self.has_overflowed |= other.has_overflowed;
        self.sampling_shift = self.sampling_shift.max(other.sampling_shift);
        self.sampled.extend(other.sampled);
        // The stable sort merges the already sorted prefix in linear time.
        self.sampled.sort();
        self.sampled.dedup();
        loop {
            self.sampled.truncate(
                self.sampled.partition_point(|&fingerprint| fingerprint <= self.get_sample_bound()),
            );
            if self.sampled.len() <= MAX_SAMPLE_SIZE {
                return;
            }
            self.sampling_shift += 1;
        }
    }

    /// Returns the number of distinct visited states, which is exact unless [`Self::is_estimate`].
    pub fn count_distinct_states(&self) -> usize {
        self.visit_count.min(self.sampled.len() << self.sampling_shift)
    }

    /// Returns whether [`Self::count_distinct_states`] is extrapolated from the sample.
    pub fn is_estimate(&self) -> bool {
        self.sampling_shift > 0
    }

    /// Returns whether every reachable state was visited, barring an unlikely hash collision.
    pub fn is_exhaustive(&self) -> bool {
        self.is_saturated && !self.has_overflowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::swarm::bitstate::mix_bits;

    #[test]
    fn overlapping_searches_give_size_of_their_union() {
        let (state_count, mut statistics) = (2_000_000, SwarmStatistics::default());
        for seed in [1, 2, 3, 4, 5, 5] {
            let (mut random, mut sample) =
                (fastrand::Rng::with_seed(mix_bits(seed)), FingerprintSample::new(!0));
            (0..state_count)
                .filter(|_| random.u8(..10) == 0)
                .for_each(|state| sample.add_fingerprint(mix_bits(state)));
            statistics.merge_statistics(SwarmStatistics {
                visit_count: state_count as usize / 10,
                ..SwarmStatistics::from_sample(sample)
            });
        }
        let visited_fraction = 1.0 - 0.9f64.powi(5);
        assert!(
            (statistics.count_distinct_states() as f64 / (visited_fraction * state_count as f64)
                - 1.0)
                .abs()
                < 0.05
        );
        assert!(statistics.is_estimate());
    }
}
