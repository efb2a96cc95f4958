//! Chooses the bytes that the partition function hashes, from a sample.
//!
//! States that agree in those bytes form a class, and a class has one owner. If two states of a
//! level are in the same class with probability `p`, the relative standard deviation of a rank's
//! part of the level is `√(p · (ranks − 1))`. So bytes are added greedily until `p` is small
//! enough, by the ratio of class splitting to additional cross-rank transitions. The same is then
//! done for the stored states.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::sample::PartitionSample;
use super::{HashTerm, PartitionFunction};

/// The number of candidate bytes that are kept after each greedy step.
const MAX_COLUMNS: usize = 256;
/// The minimum number of pairs within classes from which a sample can estimate their probability.
const MIN_PAIRS: f64 = 16.0;
/// The tolerated class size in a level, per unit of skew. Random variation dominates the imbalance
/// of a small level.
const CLASS_SIZE_PER_SKEW: f64 = 32.0;
/// The cost of hashing one more byte and one more word, as a fraction of cross-rank transitions.
const BYTE_COST: f64 = 0.003;
const WORD_COST: f64 = 0.01;
const HASH_ATTEMPTS: u64 = 32;

/// One byte of every sampled state: first the frontier states, then the stored states.
struct ByteColumn {
    word: usize,
    mask: u64,
    values: Vec<u8>,
    /// The sampled transitions that change the byte.
    changes: FixedBitSet,
}

/// The classes of sampled states that have at least two members.
struct StateClasses(Vec<Vec<u32>>);

impl StateClasses {
    fn count_pairs(&self) -> usize {
        self.0.iter().map(|class| class.len() * class.len().saturating_sub(1) / 2).sum()
    }

    /// Returns the number of pairs within a class that also agree in `values`.
    fn count_equal_value_pairs(&self, values: &[u8]) -> usize {
        let (mut counts, mut pairs) = ([0usize; 256], 0);
        for class in &self.0 {
            let values = class.iter().map(|&state| usize::from(values[state as usize]));
            for value in values.clone() {
                pairs += counts[value];
                counts[value] += 1;
            }
            values.for_each(|value| counts[value] = 0);
        }
        pairs
    }

    fn split_by_values(&mut self, values: &[u8]) {
        let value = |state: &u32| values[*state as usize];
        self.0.iter_mut().for_each(|class| class.sort_by_key(value));
        let subclasses = self.0.iter().flat_map(|item| item.chunk_by(|a, b| value(a) == value(b)));
        self.0 = subclasses.filter(|subclass| subclass.len() > 1).map(Vec::from).collect();
    }
}

impl PartitionSample {
    /// Returns a column for each byte that varies among the sampled states.
    fn collect_columns(&self) -> Vec<ByteColumn> {
        let states = || self.frontier.iter().chain(self.stored.iter());
        let varying = [&self.frontier, &self.stored]
            .map(|item| item.compute_differing_bits(self.frontier.get_state(0)));
        let column = |byte: usize| {
            let changes = |(from, to): (&[u64], &[u64])| get_byte(from, byte) != get_byte(to, byte);
            let changes = Vec::from_iter(self.iter_transitions().map(changes));
            let block =
                |flags: &[bool]| flags.iter().rfold(0, |bits, &item| bits << 1 | usize::from(item));
            let blocks = changes.chunks(usize::BITS as usize).map(block);
            ByteColumn {
                word: byte / 8,
                mask: 0xff << (byte % 8 * 8),
                values: states().map(|state| get_byte(state, byte)).collect(),
                changes: FixedBitSet::with_capacity_and_blocks(changes.len(), blocks),
            }
        };
        let bytes = (0..8 * self.frontier.get_vector_length()).into_par_iter();
        bytes
            .filter(|&byte| varying.iter().any(|bits| get_byte(bits, byte) != 0))
            .map(column)
            .collect()
    }

    /// Returns a partition function whose largest partition is about `1 + skew` times the mean.
    pub fn choose_partition_function(&self, rank_count: usize, skew: f64) -> PartitionFunction {
        // The maximum of n normal deviates is about √(2 ln n) standard deviations.
        let probability = skew.powi(2) / (2.0 * (rank_count as f64).ln() * (rank_count - 1) as f64);
        let (frontier_count, total_count) =
            (self.frontier.len(), self.frontier.len() + self.stored.len());
        let level_probability =
            probability.max(CLASS_SIZE_PER_SKEW * skew / self.level_size as f64);
        let mut goals =
            [(0..frontier_count, level_probability), (frontier_count..total_count, probability)]
                .map(|(states, max_probability)| {
                    let classes = StateClasses(vec![states.map(|state| state as u32).collect()]);
                    (max_probability * classes.count_pairs() as f64, classes)
                });
        if goals.iter().any(|goal| goal.0 < MIN_PAIRS) {
            return PartitionFunction::from_whole_states(rank_count);
        }
        let (mut columns, mut masks) =
            (self.collect_columns(), vec![0u64; self.frontier.get_vector_length()]);
        let mut cross_rank_transitions = FixedBitSet::with_capacity(self.iter_transitions().len());
        while let Some((allowed, classes)) =
            goals.iter().find(|item| item.1.count_pairs() as f64 > item.0)
        {
            let pairs = classes.count_pairs() as f64;
            let score_column = |column: ByteColumn| {
                // Splitting beyond `allowed` has no benefit.
                let gain = (pairs
                    / allowed.max(classes.count_equal_value_pairs(&column.values) as f64))
                .ln();
                let steps = column.changes.difference_count(&cross_rank_transitions) as f64;
                let hashing = BYTE_COST + if masks[column.word] == 0 { WORD_COST } else { 0.0 };
                (gain / (steps / cross_rank_transitions.len().max(1) as f64 + hashing), column)
            };
            let mut ranked: Vec<(f64, ByteColumn)> =
                columns.into_par_iter().map(score_column).collect();
            ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
            if ranked.first().is_none_or(|best| best.0 == 0.0) {
                return PartitionFunction::from_whole_states(rank_count);
            }
            columns = ranked.into_iter().take(MAX_COLUMNS).map(|ranked| ranked.1).collect();
            let best = columns.remove(0);
            cross_rank_transitions.union_with(&best.changes);
            masks[best.word] |= best.mask;
            goals.iter_mut().for_each(|goal| goal.1.split_by_values(&best.values));
        }
        // These bytes add no overhead, and may split the classes of later levels.
        for ByteColumn { word, mask, changes, .. } in columns {
            if masks[word] != 0 && changes.is_subset(&cross_rank_transitions) {
                masks[word] |= mask;
            }
        }
        self.choose_hash_factors(rank_count, &masks)
    }

    /// Returns the function over `masks` with the least overhead among several with random factors.
    fn choose_hash_factors(&self, rank_count: usize, masks: &[u64]) -> PartitionFunction {
        let attempt = |seed: u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let words = masks.iter().enumerate().filter(|word| *word.1 != 0);
            let term = |(word, &mask)| HashTerm { word, mask, factor: random.u64(..) | 1 };
            let partition_function =
                PartitionFunction { rank_count, terms: Some(words.map(term).collect()) };
            (self.estimate_overhead(&partition_function), partition_function)
        };
        let attempts = (0..HASH_ATTEMPTS).into_par_iter().map(attempt);
        attempts.min_by(|left, right| left.0.total_cmp(&right.0)).expect("ATTEMPTS is positive").1
    }
}

fn get_byte(state: &[u64], byte: usize) -> u8 {
    (state[byte / 8] >> (byte % 8 * 8)) as u8
}
