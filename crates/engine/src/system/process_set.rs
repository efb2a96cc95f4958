//! A bit set of pids.

use serde::{Deserialize, Serialize};

/// A set of pids below 256.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, Serialize, Deserialize)]
pub struct ProcessSet(pub [u64; 4]);

impl ProcessSet {
    pub const ALL: ProcessSet = ProcessSet([!0; 4]);

    #[inline]
    pub fn with_pid(mut self, pid: usize) -> ProcessSet {
        self.0[pid / 64] |= 1 << (pid % 64);
        self
    }

    #[inline]
    pub fn contains_pid(self, pid: usize) -> bool {
        self.0[pid / 64] >> (pid % 64) & 1 != 0
    }

    #[inline]
    pub fn union_with(self, other: ProcessSet) -> ProcessSet {
        ProcessSet(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline]
    pub fn to_complement(self) -> ProcessSet {
        ProcessSet(self.0.map(|word| !word))
    }
}
