//! A sample of a search, on which the overhead of a partition function is estimated.

use super::PartitionFunction;
use crate::system::StateBatch;

/// Bounds the words in a sample of very long state vectors, and in its successors.
const MAX_SAMPLE_WORDS: usize = 1 << 20;
/// The maximum number of transitions sampled to estimate each byte's change frequency.
const MAX_SAMPLED_TRANSITIONS: usize = 2048;
/// The additional cost of a cross-rank transition, relative to a local transition.
const CROSS_RANK_COST: f64 = 0.9;

/// Returns the number of states to sample. More ranks need finer classes, which need more pairs of
/// states to measure.
pub fn compute_sample_size(rank_count: usize, vector_length: usize) -> usize {
    (1024 * (2 * rank_count).isqrt()).min(MAX_SAMPLE_WORDS / vector_length)
}

pub struct PartitionSample {
    /// Frontier states in random order, and the size of the frontier over all ranks.
    pub(super) frontier: StateBatch,
    pub(super) level_size: usize,
    pub(super) stored: StateBatch,
    /// The successors of the first few frontier states.
    successors: StateBatch,
    parent_indices: Vec<usize>,
}

impl PartitionSample {
    /// `expand` must replace its second argument by the successors of its first.
    pub fn new(
        frontier: StateBatch,
        level_size: usize,
        stored: StateBatch,
        mut expand: impl FnMut(&[u64], &mut StateBatch),
    ) -> PartitionSample {
        let (mut successors, mut generated) = (
            StateBatch::new(frontier.get_vector_length()),
            StateBatch::new(frontier.get_vector_length()),
        );
        let (mut parent_indices, max_transitions) = (
            Vec::new(),
            MAX_SAMPLED_TRANSITIONS.min(MAX_SAMPLE_WORDS / frontier.get_vector_length()),
        );
        for parent in 0..frontier.len() {
            expand(frontier.get_state(parent), &mut generated);
            generated.iter().take(max_transitions).for_each(|state| successors.push(state));
            parent_indices.resize(successors.len(), parent);
            if successors.len() >= max_transitions {
                break;
            }
        }
        PartitionSample { frontier, level_size, stored, successors, parent_indices }
    }

    /// Returns the source and target of each sampled transition.
    pub(super) fn iter_transitions(&self) -> impl ExactSizeIterator<Item = (&[u64], &[u64])> {
        self.parent_indices
            .iter()
            .map(|&parent| self.frontier.get_state(parent))
            .zip(self.successors.iter())
    }

    /// Returns the estimated relative slowdown under `partition_function`, compared with perfect
    /// balance and no cross-rank transitions.
    pub fn estimate_overhead(&self, partition_function: &PartitionFunction) -> f64 {
        let skew = |ranks: &[usize]| {
            let mut sizes = vec![0; partition_function.rank_count];
            ranks.iter().for_each(|&rank| sizes[rank] += 1);
            (compute_excess(&sizes) * partition_function.rank_count) as f64
                / ranks.len().max(1) as f64
        };
        let [frontier, stored, successors] = [&self.frontier, &self.stored, &self.successors]
            .map(|states| partition_function.compute_owners(states));
        let transitions = self.parent_indices.iter().zip(&successors);
        let cross_rank_count =
            transitions.filter(|&(&parent, &rank)| frontier[parent] != rank).count();
        // A function that balances both the stored states and the frontier is likely to stay
        // balanced.
        skew(&frontier).max(skew(&stored))
            + CROSS_RANK_COST * cross_rank_count as f64 / successors.len().max(1) as f64
    }
}

/// Returns the maximum of `sizes` minus their mean.
pub fn compute_excess(sizes: &[usize]) -> usize {
    sizes.iter().max().map_or(0, |max| max - sizes.iter().sum::<usize>() / sizes.len())
}
