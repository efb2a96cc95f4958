//! A seed determines a whole run, including its table size, so that no setting changes its result.

use super::bitstate::mix_bits;

/// The table size at level 0. Each level doubles it.
const MIN_TABLE_BYTES: usize = 32 << 10;
const MAX_LEVEL: u32 = if usize::BITS < 64 { 14 } else { 20 };
const EXHAUSTIVE_FLAG: u64 = 32;

/// The low half is random. The high half is the size level, plus [`EXHAUSTIVE_FLAG`] for an
/// exhaustive run; any other high half means level 0.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RunSeed(pub u64);

impl RunSeed {
    /// Returns the seed of run `run_index` in shard `index` of `count`, in the sequence that starts
    /// with `self`.
    ///
    /// Each level is half as frequent as the level below, so all get the same time (Luby et al.,
    /// 1993). Exhaustive runs are so rare that together they cost about as much as one more level.
    pub fn derive_seed(
        self,
        run_index: u64,
        (index, count): (usize, usize),
        max_level: u32,
    ) -> RunSeed {
        let number = run_index * count as u64 + index as u64;
        if number == 0 {
            return self;
        }
        let high = match (run_index + 1).is_power_of_two() {
            true => u64::from(max_level.min((run_index + 1).ilog2() + 2)) + EXHAUSTIVE_FLAG,
            false => u64::from(max_level.min(run_index.trailing_zeros())),
        };
        RunSeed(high << 32 | mix_bits(mix_bits(self.0) ^ number) >> 32)
    }

    pub fn get_level(self) -> u32 {
        let level = self.0 >> 32 & !EXHAUSTIVE_FLAG;
        if level <= MAX_LEVEL.into() { level as u32 } else { 0 }
    }

    /// Returns whether the run tries to visit the whole state space, and ends as soon as it would
    /// prune a state.
    pub fn is_exhaustive(self) -> bool {
        self.0 >> 32 == u64::from(self.get_level()) + EXHAUSTIVE_FLAG
    }
}

pub fn get_table_bytes(level: u32) -> usize {
    MIN_TABLE_BYTES << level
}

/// Returns the bytes for the DFS stack or the beam's levels at size `level`.
pub fn get_scratch_bytes(level: u32) -> usize {
    (4 * get_table_bytes(level)).clamp(1 << 20, (32 << 20) + get_table_bytes(level) / 2)
}

pub fn get_run_bytes(level: u32) -> usize {
    get_table_bytes(level) + get_scratch_bytes(level)
}

pub fn find_max_level(bytes: usize) -> Option<u32> {
    (0..=MAX_LEVEL).rfind(|&level| get_run_bytes(level) <= bytes)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn shards_have_distinct_seeds_and_equal_levels() {
        let list_shard_seeds = |index| {
            Vec::from_iter(
                (0..512).map(|run_index| RunSeed(7).derive_seed(run_index, (index, 2), 5)),
            )
        };
        let [first, second] = [0, 1].map(list_shard_seeds);
        assert_eq!(first[0], RunSeed(7));
        assert_eq!(BTreeSet::from_iter(first.iter().chain(&second).map(|seed| seed.0)).len(), 1024);
        assert!(
            first.iter().zip(&second).skip(1).all(|pair| pair.0.get_level() == pair.1.get_level())
        );
        assert_eq!(first.iter().map(|seed| seed.get_level()).max(), Some(5));
        assert!(RunSeed(u64::MAX).get_level() == 0 && !RunSeed(u64::MAX).is_exhaustive());
    }
}
