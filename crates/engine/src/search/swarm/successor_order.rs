//! The randomised order in which a run prefers successors.
//!
//! Uniform choice keeps every queue and counter near its mean, and so misses deep bugs. Most runs
//! therefore have a bias. A bias reads only the bytes of state vectors, so it applies to any model.

use fastrand::Rng;

use super::bitstate::mix_bits;

/// The number of bytes of a state that have their own value counts. Later bytes share them,
/// cyclically.
const COUNTED_BYTES: usize = 512;

enum OrderBias<'a> {
    None,
    /// Prefers the first processes and choices, or the last if the weight is negative.
    Position(i64),
    /// Incrementing or decrementing each byte has a random cost, redrawn after `period` states.
    /// This starves some processes and favours some statements.
    ByteCost {
        salt: u64,
        period: usize,
        remaining: usize,
    },
    /// Prefers byte values with a low visit count in this run, which spreads the search evenly over
    /// each byte's range.
    Rarity(Vec<[u32; 256]>),
    /// Prefers states that are similar to this target state.
    Similarity(&'a [u64]),
}

pub struct SuccessorOrder<'a> {
    bias: OrderBias<'a>,
    /// A mask for the random part of a score.
    noise_mask: u64,
    pub random: Rng,
}

/// Returns a random number up to `max`, with each binary order of magnitude equally likely.
pub fn sample_log_uniform(random: &mut Rng, max: usize) -> usize {
    let floor = 1 << random.u32(..=max.max(1).ilog2());
    random.usize(floor..2 * floor).min(max)
}

/// Returns about 256 times the binary logarithm of `count + 1`, plus a constant.
#[inline(always)]
fn approximate_log2(count: u32) -> i64 {
    i64::from((count.wrapping_add(1) as f32).to_bits() >> 15)
}

/// Returns the sum of `cost(word index, byte index, value)` over the bytes of `state`.
#[inline(always)]
fn sum_byte_costs(state: &[u64], cost: impl Fn(usize, usize, u8) -> i64) -> i64 {
    let sum_word_costs = |(index, word): (usize, &u64)| {
        (0..8).map(|byte| cost(index, byte, word.to_le_bytes()[byte])).sum::<i64>()
    };
    state.iter().enumerate().map(sum_word_costs).sum()
}

/// Returns the sum of `cost(byte index, old value, new value)` over the bytes that differ between
/// `from` and `to`.
#[inline(always)]
fn sum_change_costs(from: &[u64], to: &[u64], cost: impl Fn(usize, u8, u8) -> i64) -> i64 {
    let mut sum = 0;
    for (index, (&old, &new)) in from.iter().zip(to).enumerate() {
        let mut changed = old ^ new;
        while changed != 0 {
            let shift = changed.trailing_zeros() & !7;
            sum += cost(8 * index + shift as usize / 8, (old >> shift) as u8, (new >> shift) as u8);
            changed &= !(0xff << shift);
        }
    }
    sum
}

#[inline(always)]
fn compute_byte_distance(value: u8, target_value: u8) -> i64 {
    64 * i64::from(value.abs_diff(target_value).min(32)) + 192 * i64::from(value != target_value)
}

impl<'a> SuccessorOrder<'a> {
    pub fn create_uniform(random: Rng) -> SuccessorOrder<'a> {
        SuccessorOrder { bias: OrderBias::None, noise_mask: 0xffff, random }
    }

    pub fn from_target_state(target: &'a [u64], random: Rng) -> SuccessorOrder<'a> {
        SuccessorOrder { bias: OrderBias::Similarity(target), noise_mask: 0x3f, random }
    }

    pub fn create_random(mut random: Rng, vector_length: usize) -> SuccessorOrder<'a> {
        let bias = match random.u8(..16) {
            0..2 => return SuccessorOrder::create_uniform(random),
            2 => OrderBias::Position(if random.bool() { 1024 } else { -1024 }),
            3..8 => OrderBias::ByteCost {
                salt: 0,
                period: 16 * sample_log_uniform(&mut random, 1 << 14),
                remaining: 0,
            },
            _ => OrderBias::Rarity(vec![[0; 256]; COUNTED_BYTES.min(8 * vector_length)]),
        };
        let noise_mask = match bias {
            OrderBias::Rarity(_) => (1 << random.u32(4..10)) - 1,
            _ => (1 << random.u32(8..13)) - 1,
        };
        SuccessorOrder { bias, noise_mask, random }
    }

    /// Updates the bias for the expansion of `state`.
    #[inline(always)]
    pub fn record_visit(&mut self, state: &[u64]) {
        match &mut self.bias {
            OrderBias::ByteCost { salt, period, remaining } => {
                if *remaining == 0 {
                    (*salt, *remaining) = (self.random.u64(..), *period);
                }
                *remaining -= 1;
            }
            OrderBias::Rarity(counts) => {
                for words in state.chunks(COUNTED_BYTES / 8) {
                    for (word, counts) in words.iter().zip(counts.as_chunks_mut::<8>().0) {
                        for (byte, counts) in word.to_le_bytes().into_iter().zip(counts) {
                            counts[usize::from(byte)] = counts[usize::from(byte)].wrapping_add(1);
                        }
                    }
                }
            }
            OrderBias::None | OrderBias::Position(_) | OrderBias::Similarity(_) => {}
        }
    }

    /// Returns the term to add to the scores of the successors of `state`, to make them comparable
    /// with those of other states.
    #[inline(always)]
    pub fn compute_base_score(&self, state: &[u64]) -> i64 {
        match &self.bias {
            OrderBias::None | OrderBias::Position(_) => 0,
            OrderBias::ByteCost { salt, .. } => sum_byte_costs(state, |word, byte, value| {
                2 * i64::from(value)
                    * i64::from(mix_bits(salt ^ word as u64).to_le_bytes()[byte] as i8)
            }),
            OrderBias::Rarity(counts) => sum_byte_costs(state, |word, byte, value| {
                approximate_log2(counts[(8 * word + byte) % COUNTED_BYTES][usize::from(value)])
            }),
            OrderBias::Similarity(target) => {
                sum_change_costs(state, target, |_, old, new| compute_byte_distance(old, new))
            }
        }
    }

    /// Returns the score of the transition from `from` to `to`, which has `successor_index`. Lower
    /// is better.
    #[inline(always)]
    pub fn compute_score(&mut self, from: &[u64], to: &[u64], successor_index: usize) -> i64 {
        let bias = match &self.bias {
            OrderBias::None => 0,
            OrderBias::Position(sign) => sign * successor_index as i64,
            OrderBias::ByteCost { salt, .. } => {
                sum_change_costs(from, to, |byte_index, old, new| {
                    i64::from(
                        mix_bits(salt ^ (2 * byte_index as u64 + u64::from(new > old))) as i16 >> 5,
                    )
                })
            }
            OrderBias::Rarity(counts) => sum_change_costs(from, to, |byte_index, old, new| {
                let counts = &counts[byte_index % COUNTED_BYTES];
                approximate_log2(counts[usize::from(new)])
                    - approximate_log2(counts[usize::from(old)])
            }),
            OrderBias::Similarity(target) => sum_change_costs(from, to, |byte_index, old, new| {
                let target_value =
                    target.get(byte_index / 8).map_or(0, |word| word.to_le_bytes()[byte_index % 8]);
                compute_byte_distance(new, target_value) - compute_byte_distance(old, target_value)
            }),
        };
        bias + (self.random.u64(..) & self.noise_mask) as i64
    }
}
