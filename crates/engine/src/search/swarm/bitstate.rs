//! A bitstate table (Holzmann, 1988): a blocked Bloom filter that sets one bit in each word of a
//! cache line.
//!
//! It may report a new state as visited, but never the reverse.

use memmap2::{MmapMut, MmapOptions};

use crate::support::OutOfMemory;

type CacheLine = [u64; 8];

/// The table bits per state at which the false-positive rate is about 0.1%.
const BITS_PER_STATE: usize = 16;
const CACHE_BYTES: usize = 512 << 10;
/// The Stirling numbers S(8, k), which give the eighth moment of a Poisson load.
const STIRLING_NUMBERS: [f64; 8] = [1.0, 127.0, 966.0, 1701.0, 1050.0, 266.0, 28.0, 1.0];

/// SplitMix64's output function.
#[inline(always)]
pub const fn mix_bits(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// Computes state fingerprints that depend on neither the seed nor the vector length: a zero word
/// contributes nothing.
pub struct StateHasher(Vec<u64>);

impl StateHasher {
    pub fn new(vector_length: usize) -> StateHasher {
        StateHasher((0..vector_length as u64).map(|word| mix_bits(word) | 1).collect())
    }

    #[inline(always)]
    pub fn compute_fingerprint(&self, state: &[u64]) -> u64 {
        let folded = state.iter().zip(&self.0).map(|(&word, &key)| {
            let product = u128::from(word) * u128::from(key);
            product as u64 ^ (product >> 64) as u64
        });
        mix_bits(folded.fold(0, u64::wrapping_add))
    }
}

/// The memory that one worker reuses for successive tables. Only touched pages are resident.
pub struct TableArena(MmapMut);

impl TableArena {
    pub fn new(bytes: usize) -> Result<TableArena, OutOfMemory> {
        let map = MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        let map = map.map_err(|_| OutOfMemory)?;
        // A kernel without huge pages returns an error, which only costs speed.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(TableArena(map))
    }

    /// Returns an empty table of `bytes`, a power of two. Each `salt` gives different collisions.
    pub fn create_table(&mut self, bytes: usize, salt: u64) -> BitstateTable<'_> {
        self.0[..bytes].fill(0);
        BitstateTable {
            lines: bytemuck::cast_slice_mut(&mut self.0[..bytes]),
            salt,
            state_count: 0,
        }
    }
}

pub struct BitstateTable<'a> {
    lines: &'a mut [CacheLine],
    salt: u64,
    pub state_count: usize,
}

impl BitstateTable<'_> {
    /// Returns the cache line of `fingerprint`, and a six-bit position for each of the line's
    /// words.
    #[inline(always)]
    fn locate_bits(&self, fingerprint: u64) -> (usize, u64) {
        let hash = mix_bits(fingerprint ^ self.salt);
        ((hash ^ fingerprint.rotate_left(32)) as usize & (self.lines.len() - 1), hash >> 16)
    }

    /// Returns whether `fingerprint` may be present. It has no branch, so that the cache misses of
    /// consecutive calls overlap.
    #[inline(always)]
    pub fn contains_fingerprint(&self, fingerprint: u64) -> bool {
        let (line, bits) = self.locate_bits(fingerprint);
        let words = self.lines[line].iter().enumerate();
        words.fold(1, |is_present, (index, word)| is_present & word >> (bits >> (6 * index) & 63))
            != 0
    }

    /// Inserts `fingerprint`. Returns whether it was new.
    #[inline(always)]
    pub fn insert_fingerprint(&mut self, fingerprint: u64) -> bool {
        let ((line, bits), mut added) = (self.locate_bits(fingerprint), 0);
        for (index, word) in self.lines[line].iter_mut().enumerate() {
            let bit = 1 << (bits >> (6 * index) & 63);
            added |= bit & !*word;
            *word |= bit;
        }
        self.state_count += usize::from(added != 0);
        added != 0
    }

    pub fn clear(&mut self) {
        self.lines.fill([0; 8]);
        self.state_count = 0;
    }

    /// Returns whether lookups are likely to miss the cache, so that batched lookups are faster.
    pub fn exceeds_cache_size(&self) -> bool {
        size_of_val(self.lines) > CACHE_BYTES
    }

    /// Returns the state count at the load of [`BITS_PER_STATE`].
    pub fn get_capacity(&self) -> usize {
        self.lines.len() * (512 / BITS_PER_STATE)
    }

    /// Returns a state count up to which the expected number of false positives is below `risk`.
    pub fn compute_safe_capacity(&self, risk: f64) -> usize {
        let lines = self.lines.len() as f64;
        let expected_collisions = |load: f64| {
            let terms =
                STIRLING_NUMBERS.iter().zip(2..).map(|(s, k)| s * load.powi(k) / f64::from(k));
            lines * terms.sum::<f64>() / 64f64.powi(8)
        };
        let mut loads = std::iter::successors(Some(16.0), |load| Some(load * 0.95));
        loads
            .find(|&load| expected_collisions(load) < risk)
            .map_or(0, |load| (load * lines) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_has_no_false_negatives_and_few_false_positives() {
        let (mut arena, hasher) = (TableArena::new(1 << 18).unwrap(), StateHasher::new(3));
        let mut table = arena.create_table(1 << 18, 7);
        let state = |number: usize| {
            hasher.compute_fingerprint(&[number as u64 % 40, number as u64 / 40 * 65536])
        };
        let (safe, all) = (table.compute_safe_capacity(0.01), table.get_capacity());
        assert!(safe > all / 8 && (0..safe).all(|number| table.insert_fingerprint(state(number))));
        (safe..all).for_each(|number| _ = table.insert_fingerprint(state(number)));
        assert!(table.state_count > all - all / 2000);
        assert!((0..all).all(|number| table.contains_fingerprint(state(number))));
        assert_eq!(hasher.compute_fingerprint(&[5, 6]), hasher.compute_fingerprint(&[5, 6, 0]));
    }
}
