//! The bijection between keys and pairs of a bucket and an entry.
//!
//! Quotienting, after Cleary (1984) and Laarman (2019). A key's low 32 bits are mixed, invertibly,
//! with a hash of its upper bits. The high bits of the result select the home bucket, so an entry
//! stores only
//!
//! ```text
//! | upper bits of the key | low mixed bits | probe number, from 1 | metadata |
//! ```
//!
//! Invariant: bucket and entry together determine the key. The mixing does not depend on the key
//! length or the table size, so keys have the same order in every table.

use crate::store::StateKey;

const MIXED_BITS: u32 = 32;
const MIXED_MASK: u64 = (1 << MIXED_BITS) - 1;
const SALT_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const MULTIPLIER: u64 = 0x9e3d_7a6b;
const INVERSE_MULTIPLIER: u64 = {
    // Each Newton iteration doubles the number of correct bits.
    let mut inverse = MULTIPLIER;
    while MULTIPLIER.wrapping_mul(inverse) != 1 {
        inverse = inverse.wrapping_mul(2u64.wrapping_sub(MULTIPLIER.wrapping_mul(inverse)));
    }
    inverse
};

/// A key after invertible mixing.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct HashedKey {
    pub mixed: u64,
    pub upper_bits: u64,
}

impl HashedKey {
    pub const MIXED_BITS: u32 = MIXED_BITS;

    #[inline(always)]
    pub fn new(key: StateKey) -> HashedKey {
        let upper_bits = key.low >> MIXED_BITS | u64::from(key.high) << (64 - MIXED_BITS);
        let folded = (key.low ^ compute_salt(upper_bits)) & MIXED_MASK;
        HashedKey {
            mixed: (folded ^ folded >> (MIXED_BITS / 2)).wrapping_mul(MULTIPLIER) & MIXED_MASK,
            upper_bits,
        }
    }

    #[inline(always)]
    pub fn to_key(self) -> StateKey {
        let shifted = self.mixed.wrapping_mul(INVERSE_MULTIPLIER) & MIXED_MASK;
        let low = shifted ^ shifted >> (MIXED_BITS / 2) ^ compute_salt(self.upper_bits);
        StateKey {
            low: low | self.upper_bits << MIXED_BITS,
            high: (self.upper_bits >> (64 - MIXED_BITS)) as u32,
        }
    }

    /// Returns which of `range_count` equal hash ranges contains the key. `upper_bits` spreads the
    /// keys with equal `mixed` over the buckets of a very large table.
    #[inline(always)]
    pub fn get_range_index(self, range_count: usize) -> usize {
        ((u128::from(self.mixed << (64 - MIXED_BITS) | compute_salt(self.upper_bits))
            * range_count as u128)
            >> 64) as usize
    }
}

#[inline(always)]
fn compute_salt(upper_bits: u64) -> u64 {
    upper_bits.wrapping_mul(SALT_MULTIPLIER) >> (64 - MIXED_BITS)
}

#[derive(Clone, Copy, Debug)]
pub struct TableGeometry {
    pub bucket_count: usize,
    /// Whether slots have 32 bits and not 64.
    pub is_32_bit: bool,
    pub metadata_bits: u32,
    remainder_shift: u32,
    upper_bits_shift: u32,
    remainder_mask: u64,
    /// 2⁶⁴ / `bucket_count`, rounded down.
    hash_range_per_bucket: u64,
}

impl TableGeometry {
    /// A bucket is one cache line.
    pub const BUCKET_BYTES: usize = 64;

    pub fn new(bucket_count: usize, is_32_bit: bool, metadata_bits: u32) -> TableGeometry {
        let bucket_count = bucket_count.max(2);
        // An upper bound on the rounding error of `first_mixed` in `decode_entry`.
        let error = if bucket_count.is_power_of_two() {
            0
        } else {
            (bucket_count as u64 >> (64 - MIXED_BITS)) + 2
        };
        let remainder_count =
            ((MIXED_MASK + 1).div_ceil(bucket_count as u64) + error).next_power_of_two();
        // The probe number has enough bits that exceeding it is rare at the maximum load.
        let remainder_shift = metadata_bits + if is_32_bit { 4 } else { 5 };
        TableGeometry {
            bucket_count,
            is_32_bit,
            metadata_bits,
            remainder_shift,
            upper_bits_shift: remainder_shift + remainder_count.ilog2(),
            remainder_mask: remainder_count - 1,
            hash_range_per_bucket: ((1u128 << 64) / bucket_count as u128) as u64,
        }
    }

    /// Returns the smallest geometry with at least `slot_count` slots that holds `key_bits`, if
    /// any.
    pub fn find_smallest_geometry(
        slot_count: usize,
        key_bits: u32,
        metadata_bits: u32,
        allow_32_bit: bool,
    ) -> Option<TableGeometry> {
        // A larger table's bucket index holds more bits of a key, most of all at a power of two.
        let rounded = slot_count.next_power_of_two();
        let candidates = [
            (slot_count, true),
            (rounded, true),
            (slot_count, false),
            (2 * rounded, true),
            (rounded, false),
        ];
        let geometries =
            candidates.into_iter().filter(|&(_, is_32_bit)| allow_32_bit || !is_32_bit);
        let geometries = geometries.map(|(slot_count, is_32_bit)| {
            TableGeometry::new(
                slot_count.div_ceil(if is_32_bit { 16 } else { 8 }),
                is_32_bit,
                metadata_bits,
            )
        });
        geometries
            .filter(|geometry| key_bits.max(1) <= geometry.get_max_key_bits())
            .min_by_key(TableGeometry::count_bytes)
    }

    /// Returns the maximum key length that a slot holds; 0 if no key fits.
    pub fn get_max_key_bits(&self) -> u32 {
        let slot_bits: u32 = if self.is_32_bit { 32 } else { 64 };
        slot_bits
            .checked_sub(self.upper_bits_shift)
            .map_or(0, |upper_bits| (MIXED_BITS + upper_bits).min(96))
    }

    /// Returns the base-2 logarithm of the number of slots in a bucket.
    #[inline(always)]
    pub fn get_bucket_shift(&self) -> u32 {
        3 + u32::from(self.is_32_bit)
    }

    pub fn count_slots(&self) -> usize {
        self.bucket_count << self.get_bucket_shift()
    }

    pub fn count_bytes(&self) -> usize {
        self.bucket_count * TableGeometry::BUCKET_BYTES
    }

    #[inline(always)]
    pub fn get_metadata_mask(&self) -> u64 {
        (1 << self.metadata_bits) - 1
    }

    /// Returns the home bucket of `hashed`, and its entry for the first probe.
    #[inline(always)]
    pub fn compute_first_probe(&self, hashed: HashedKey) -> (usize, u64) {
        let remainder = (hashed.mixed & self.remainder_mask) << self.remainder_shift;
        (
            hashed.get_range_index(self.bucket_count),
            hashed.upper_bits << self.upper_bits_shift | remainder | 1 << self.metadata_bits,
        )
    }

    #[inline(always)]
    fn get_probe_number(&self, entry: u64) -> usize {
        ((entry & ((1 << self.remainder_shift) - 1)) >> self.metadata_bits) as usize
    }

    /// Returns the bucket and entry of the next quadratic probe, or `None` at the probe limit.
    #[inline(always)]
    pub fn compute_next_probe(&self, bucket: usize, entry: u64) -> Option<(usize, u64)> {
        let (next, entry) =
            (bucket + self.get_probe_number(entry), entry.wrapping_add(1 << self.metadata_bits));
        (self.get_probe_number(entry) != 0).then(|| {
            (if next < self.bucket_count { next } else { next % self.bucket_count }, entry)
        })
    }

    /// Returns the hashed key that `entry` represents in `bucket`.
    #[inline(always)]
    pub fn decode_entry(&self, bucket: usize, entry: u64) -> HashedKey {
        let probe = self.get_probe_number(entry);
        let distance = probe * (probe - 1) / 2;
        let home = bucket
            .checked_sub(distance)
            .unwrap_or_else(|| (bucket + distance * (self.bucket_count - 1)) % self.bucket_count);
        let first_mixed = (home as u64 * self.hash_range_per_bucket) >> (64 - MIXED_BITS);
        let offset =
            (entry >> self.remainder_shift).wrapping_sub(first_mixed) & self.remainder_mask;
        HashedKey { mixed: first_mixed + offset, upper_bits: entry >> self.upper_bits_shift }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bucket_and_entry_decode_to_key() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let bucket_count =
                (1usize << random.u32(1..34)) + [0, 1, random.usize(..1000)][random.usize(..3)];
            let geometry = TableGeometry::new(bucket_count, random.bool(), random.u32(..11));
            if geometry.get_max_key_bits() == 0 {
                continue;
            }
            let value = random.u128(..) >> (128 - geometry.get_max_key_bits());
            let key = StateKey { low: value as u64, high: (value >> 64) as u32 };
            let mut probe = Some(geometry.compute_first_probe(HashedKey::new(key)));
            while let Some((bucket, entry)) = probe {
                assert!(entry != 0 && (!geometry.is_32_bit || entry >> 32 == 0));
                assert_eq!(
                    geometry.decode_entry(bucket, entry | geometry.get_metadata_mask()).to_key(),
                    key
                );
                probe = geometry.compute_next_probe(bucket, entry);
            }
        }
    }
}
