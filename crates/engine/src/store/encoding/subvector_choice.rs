//! Chooses the subvectors to intern, from a sample of the states.
//!
//! Adjacent words are merged bottom-up into segments, the most correlated first, while a merged
//! segment has few distinct values. If the segments' intern indices are still too long for a key,
//! the indices are merged in the same way. A poor choice costs time and memory, but never loses a
//! state.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::HashMap;

use super::{Subvector, WordSource};
use crate::system::StateBatch;

/// The maximum value count of an intern table that fits in the L1 or L2 cache.
const SMALL_TABLE_VALUES: f64 = 2048.0;
/// The maximum length in words of a subvector that is compared and hashed in a few cycles.
const SHORT_SUBVECTOR_WORDS: usize = 6;
/// The minimum size limit of one intern table, independent of the state count.
const MIN_TABLE_BYTES: f64 = 65_536.0;

/// A candidate subvector: consecutive words, with their statistics in the sample.
#[derive(Clone)]
struct WordSegment {
    words: Range<usize>,
    /// The bits that the words take in a key if they are not interned.
    raw_bits: u32,
    /// For each sampled state, the index of its value among the distinct values. Empty if there is
    /// only one value.
    classes: Vec<u32>,
    /// An estimate of the number of distinct values among all states.
    distinct_count: f64,
}

impl WordSegment {
    fn new(
        words: Range<usize>,
        raw_bits: u32,
        values: impl Iterator<Item = u64>,
        state_count: usize,
    ) -> WordSegment {
        let mut class_indices: HashMap<u64, u32> = HashMap::default();
        let mut counts: Vec<u32> = Vec::new();
        let classify = |value: u64| {
            let class = *class_indices.entry(value).or_insert(counts.len() as u32);
            counts.resize(class_indices.len(), 0);
            counts[class as usize] += 1;
            class
        };
        let mut classes: Vec<u32> = values.map(classify).collect();
        // Chao's estimator: the counts of values seen once and twice estimate the unseen values.
        let count_with_frequency =
            |frequency: u32| counts.iter().filter(|&&count| count == frequency).count() as f64;
        let unseen_count = (count_with_frequency(1) * (count_with_frequency(1) - 1.0)
            / (2.0 * (count_with_frequency(2) + 1.0)))
            .min(state_count.saturating_sub(classes.len()) as f64);
        if counts.len() <= 1 {
            classes = Vec::new();
        }
        WordSegment {
            words,
            raw_bits,
            classes,
            distinct_count: (counts.len() as f64 + unseen_count).max(1.0),
        }
    }

    fn merge_with(&self, next: &WordSegment, state_count: usize) -> WordSegment {
        let (words, raw_bits) = (self.words.start..next.words.end, self.raw_bits + next.raw_bits);
        if self.classes.is_empty() || next.classes.is_empty() {
            return WordSegment {
                words,
                raw_bits,
                ..if next.classes.is_empty() { self } else { next }.clone()
            };
        }
        let pairs = self.classes.iter().zip(&next.classes);
        WordSegment::new(
            words,
            raw_bits,
            pairs.map(|(&left, &right)| u64::from(left) << 32 | u64::from(right)),
            state_count,
        )
    }

    /// Returns the bits of an intern index, including one for values that the sample missed.
    fn count_index_bits(&self) -> u32 {
        self.distinct_count.log2().ceil() as u32 + 1
    }

    fn count_min_bits(&self) -> u32 {
        self.raw_bits.min(self.count_index_bits())
    }

    /// Returns whether one table for `self` is smaller than large tables for its halves `first` and
    /// `second`, as when neither has repeated values.
    fn is_smaller_than_halves(&self, first: &WordSegment, second: &WordSegment) -> bool {
        let is_large = |segment: &WordSegment| {
            segment.distinct_count > SMALL_TABLE_VALUES
                && segment.count_index_bits() < segment.raw_bits
        };
        is_large(first)
            && is_large(second)
            && self.estimate_table_bytes()
                < first.estimate_table_bytes() + second.estimate_table_bytes()
    }

    fn estimate_table_bytes(&self) -> f64 {
        self.distinct_count * (self.words.len() + 3) as f64 * 8.0
    }
}

/// Returns the subvectors to intern so that a key has at most about `target_bits`, each with its
/// expected number of values. `varying` has the bits that vary among all `state_count` states.
pub fn choose_subvectors(
    sample: &StateBatch,
    varying: &[u64],
    state_count: usize,
    target_bits: u32,
) -> Vec<(Subvector, usize)> {
    let column = |word: usize| {
        let values = sample.iter().take(if varying[word] == 0 { 0 } else { sample.len() });
        WordSegment::new(
            word..word + 1,
            varying[word].count_ones(),
            values.map(|state| state[word]),
            state_count,
        )
    };
    let mut segments: Vec<WordSegment> = (0..varying.len()).map(column).collect();
    let mut subvectors = Vec::new();
    let mut source = WordSource::StateVector;
    let mut table_bytes = MIN_TABLE_BYTES.max(state_count as f64);
    while segments.iter().map(|segment| segment.raw_bits).sum::<u32>() > target_bits {
        let count = segments.len();
        segments = merge_segments(segments, state_count, target_bits, table_bytes);
        table_bytes *= 4.0;
        let to_subvector = |segment: &WordSegment| {
            (Subvector { source, words: segment.words.clone() }, segment.distinct_count as usize)
        };
        if segments.len() == 1
            || segments.iter().map(WordSegment::count_min_bits).sum::<u32>() <= target_bits
        {
            let mut bits: u32 = segments.iter().map(|segment| segment.raw_bits).sum();
            segments.sort_by_key(|segment| Reverse(segment.raw_bits - segment.count_min_bits()));
            for segment in &segments {
                if bits > target_bits {
                    bits -= segment.raw_bits - segment.count_min_bits();
                    subvectors.push(to_subvector(segment));
                }
            }
            break;
        } else if segments.len() <= count / 2 {
            // Otherwise another level would be nearly as long, so larger tables are tried first.
            for segment in &mut segments {
                subvectors.push(to_subvector(segment));
                (segment.words, segment.raw_bits) =
                    (subvectors.len() - 1..subvectors.len(), segment.count_index_bits());
            }
            source = WordSource::InternIndices;
        }
    }
    subvectors
}

/// Returns `segments` with neighbours merged while that is nearly free, and further while the key
/// exceeds `target_bits` and each table stays within `table_bytes`.
fn merge_segments(
    segments: Vec<WordSegment>,
    state_count: usize,
    target_bits: u32,
    table_bytes: f64,
) -> Vec<WordSegment> {
    let mut bits: u32 = segments.iter().map(WordSegment::count_min_bits).sum();
    // A doubly linked list over the indices of `nodes`. A merged segment is appended as a new node.
    let mut predecessors: Vec<Option<usize>> =
        (0..segments.len()).map(|index| index.checked_sub(1)).collect();
    let mut successors: Vec<Option<usize>> =
        (1..=segments.len()).map(|next| (next < segments.len()).then_some(next)).collect();
    let mut nodes: Vec<Option<WordSegment>> = segments.into_iter().map(Some).collect();
    let mut candidates = BinaryHeap::new();
    let mut new_pairs: Vec<(usize, usize)> =
        (1..nodes.len()).map(|right| (right - 1, right)).collect();
    loop {
        for (left, right) in new_pairs.drain(..) {
            if let (Some(first), Some(second)) = (&nodes[left], &nodes[right]) {
                let merged = first.merge_with(second, state_count);
                // Prefers small tables of short subvectors, and then words with high mutual
                // information.
                let entropy_cost = 2.0 * merged.distinct_count.log2()
                    - 0.75 * (first.distinct_count * second.distinct_count).log2();
                let cost = entropy_cost + 2.0 * (merged.words.len() as f64).log2();
                if merged.estimate_table_bytes() <= table_bytes
                    || merged.is_smaller_than_halves(first, second)
                {
                    candidates.push(Reverse((
                        (cost * 64.0) as i64,
                        merged.words.len(),
                        left,
                        right,
                    )));
                }
            }
        }
        let Some(Reverse((.., left, right))) = candidates.pop() else { break };
        let (Some(first), Some(second)) = (&nodes[left], &nodes[right]) else { continue };
        let merged = first.merge_with(second, state_count);
        let is_cheap = merged.distinct_count <= SMALL_TABLE_VALUES.min(state_count as f64 / 64.0)
            && merged.words.len() <= SHORT_SUBVECTOR_WORDS;
        if bits <= target_bits && !is_cheap && !merged.is_smaller_than_halves(first, second) {
            continue;
        }
        bits = bits + merged.count_min_bits() - first.count_min_bits() - second.count_min_bits();
        let node_index = nodes.len();
        (nodes[left], nodes[right]) = (None, None);
        nodes.push(Some(merged));
        predecessors.push(predecessors[left]);
        successors.push(successors[right]);
        if let Some(previous) = predecessors[node_index] {
            successors[previous] = Some(node_index);
            new_pairs.push((previous, node_index));
        }
        if let Some(next) = successors[node_index] {
            predecessors[next] = Some(node_index);
            new_pairs.push((node_index, next));
        }
    }
    let mut segments: Vec<WordSegment> = nodes.into_iter().flatten().collect();
    segments.sort_by_key(|segment| segment.words.start);
    segments
}
