//! The partition function, which maps a state to the rank that owns it.
//!
//! It hashes bytes that few transitions change, so most successors stay on the rank that generates
//! them. A poor choice of bytes costs time and balance, but never loses a state.
//!
//! Invariant: the owner depends only on the state vector, at any vector length, and not on a rank's
//! key encoding. Checkpoints rely on the hash never changing.

mod byte_choice;
mod load_balancer;
mod sample;
mod weighted_sum;

use serde::{Deserialize, Serialize};

use crate::support::{select_indices, select_indices_outside};
use crate::system::StateBatch;
pub use load_balancer::{LoadBalancer, RebalanceReason};
pub use sample::{PartitionSample, compute_sample_size};
use weighted_sum::WordWeights;

#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct PartitionFunction {
    rank_count: usize,
    /// The hash terms, sorted by word index. If `None`, whole states are hashed.
    terms: Option<Vec<HashTerm>>,
}

/// The summand `(state[word] & mask) * factor`. The high bits of the sum select the rank.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
struct HashTerm {
    word: usize,
    mask: u64,
    factor: u64,
}

impl PartitionFunction {
    /// Returns a function that balances any set of states, but sends most successors to other
    /// ranks.
    pub fn from_whole_states(rank_count: usize) -> PartitionFunction {
        PartitionFunction { rank_count, terms: None }
    }

    pub fn is_hashing_whole_states(&self) -> bool {
        self.terms.is_none()
    }

    #[inline]
    pub fn get_rank_of_hash(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.rank_count as u128) >> 64) as usize
    }

    pub fn create_hasher(&self, vector_length: usize) -> PartitionHasher {
        let weights = self.terms.as_ref().map(|terms| {
            let mut weights = WordWeights::default();
            // Words beyond the vector length are zero.
            let terms = terms.iter().take_while(|term| term.word < vector_length);
            terms.for_each(|term| weights.add_term(term.word, term.mask, term.factor));
            weights
        });
        PartitionHasher { vector_length, weights, hashes: Vec::new() }
    }

    /// Replaces `indices` by those of the `hashes` that `rank` does not own.
    pub fn find_remote_indices(&self, rank: usize, hashes: &[u64], indices: &mut Vec<u32>) {
        let get_first_hash = |rank: usize| ((rank as u128) << 64).div_ceil(self.rank_count as u128);
        let span = get_first_hash(rank + 1) - get_first_hash(rank) - 1;
        select_indices_outside(hashes, get_first_hash(rank) as u64, span as u64, indices);
    }

    /// Returns the owner of each of `states`.
    pub fn compute_owners(&self, states: &StateBatch) -> Vec<usize> {
        self.create_hasher(states.get_vector_length())
            .hash_states(states)
            .iter()
            .map(|&hash| self.get_rank_of_hash(hash))
            .collect()
    }

    pub fn compute_owner(&self, state: &[u64]) -> usize {
        self.compute_owners(&StateBatch::from_state(state))[0]
    }

    /// Keeps only the `states` that `rank` owns. Returns their former indices.
    pub fn retain_owned_states(&self, rank: usize, states: &mut StateBatch) -> Vec<u32> {
        let (owners, mut indices) = (self.compute_owners(states), Vec::new());
        select_indices(states.len(), &mut indices, |index| owners[index] == rank);
        states.retain_indices(&indices);
        indices
    }
}

/// Computes a partition function's hash for states of one vector length.
pub struct PartitionHasher {
    vector_length: usize,
    weights: Option<WordWeights>,
    hashes: Vec<u64>,
}

impl PartitionHasher {
    pub fn hash_states(&mut self, states: &StateBatch) -> &[u64] {
        assert_eq!(states.get_vector_length(), self.vector_length);
        if let Some(weights) = &self.weights {
            weights.compute_sums(states, &mut self.hashes);
        } else {
            self.hashes.clear();
            self.hashes.extend(states.iter().map(hash_whole_state));
        }
        &self.hashes
    }
}

#[inline(always)]
fn hash_whole_state(state: &[u64]) -> u64 {
    let (mut sum, mut factor) = (0u64, 0x9e37_79b9_7f4a_7c15u64);
    for &word in state {
        let product = u128::from(word) * u128::from(factor);
        sum = sum.wrapping_add(product as u64 ^ (product >> 64) as u64);
        factor = factor.wrapping_add(0xd1b5_4a32_d192_ed02);
    }
    (sum ^ sum >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_one_owner_at_any_vector_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (rank_count, mut states) =
                (random.usize(2..10), StateBatch::new(random.usize(1..12)));
            states.set_len(random.usize(..200));
            states.as_words_mut().fill_with(|| random.u64(..));
            let mut term = |word| HashTerm { word, mask: random.u64(..), factor: random.u64(..) };
            let terms = Vec::from_iter((0..14).filter(|word| word % 3 != 1).map(&mut term));
            for owners in [
                PartitionFunction { rank_count, terms: Some(terms) },
                PartitionFunction::from_whole_states(rank_count),
            ] {
                let expected = owners.compute_owners(&states);
                assert_eq!(expected, owners.compute_owners(&states.to_vector_length(16)));
                let (hashes, mut remote) = (
                    owners.create_hasher(states.get_vector_length()).hash_states(&states).to_vec(),
                    Vec::new(),
                );
                for rank in 0..rank_count {
                    owners.find_remote_indices(rank, &hashes, &mut remote);
                    let (local, expected_remote): (Vec<u32>, Vec<u32>) = (0..states.len() as u32)
                        .partition(|&index| expected[index as usize] == rank);
                    assert_eq!(
                        (owners.retain_owned_states(rank, &mut states.clone()), &remote),
                        (local, &expected_remote)
                    );
                }
            }
        }
    }

    /// Checkpoints store the terms, so this definition must not change.
    #[test]
    fn hash_is_sum_of_its_terms() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut states = StateBatch::new(random.usize(1..30));
            states.set_len(random.usize(..20));
            states.as_words_mut().fill_with(|| random.u64(..));
            let words = Vec::from_iter((0..32).filter(|_| random.u8(..4) == 0));
            let term = |word| HashTerm { word, mask: random.u64(..), factor: random.u64(..) };
            let terms = Vec::from_iter(words.into_iter().map(term));
            let sum = |state: &[u64]| {
                let product = |term: &HashTerm| {
                    (state.get(term.word).unwrap_or(&0) & term.mask).wrapping_mul(term.factor)
                };
                terms.iter().map(product).fold(0, u64::wrapping_add)
            };
            let owners = PartitionFunction { rank_count: 2, terms: Some(terms.clone()) };
            assert_eq!(
                owners.create_hasher(states.get_vector_length()).hash_states(&states),
                Vec::from_iter(states.iter().map(sum))
            );
        }
    }

    #[test]
    fn rank_owns_both_ends_of_its_hash_range() {
        for rank_count in 2..40 {
            let (owners, step) =
                (PartitionFunction::from_whole_states(rank_count), u64::MAX / rank_count as u64);
            let hashes_around = |boundary: u64| {
                (0..80).map(move |offset| (boundary * step).wrapping_add(offset).wrapping_sub(40))
            };
            let (hashes, mut remote) =
                (Vec::from_iter((0..rank_count as u64).flat_map(hashes_around)), Vec::new());
            for rank in 0..rank_count {
                owners.find_remote_indices(rank, &hashes, &mut remote);
                let is_remote =
                    |&index: &u32| owners.get_rank_of_hash(hashes[index as usize]) != rank;
                assert_eq!(remote, Vec::from_iter((0..hashes.len() as u32).filter(is_remote)));
            }
        }
    }
}
