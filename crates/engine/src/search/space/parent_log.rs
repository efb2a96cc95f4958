//! Delta-coded parent pointers, at about one byte per state.
//!
//! Each worker assigns consecutive IDs to the states that it inserts, and logs each one's parent and
//! successor index. Expansion is deterministic, so those indices lead from an initial state to any
//! other. No key is stored, so re-encoding does not affect the log.

use std::sync::{Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::search::frontier::StateId;
use crate::search::partition::Partition;
use crate::support::lock_mutex;

/// The width of the counter in the low bits of an ID. The high bits hold the log number plus one.
/// The ID of an initial state is its index.
const COUNTER_BITS: u32 = 44;
/// An entry is one byte: the delta from the previous entry's parent, above a successor index.
const INDEX_BITS: u32 = 6;
const MAX_PARENT_DELTA: u64 = 3;
/// An escape code in the successor index field: the index follows in four bytes.
const LONG_INDEX_CODE: u8 = 62;
/// An escape code in the successor index field: the entry only advances the parent, by its delta
/// or, if that is 0, by the next two bytes.
const SKIP_CODE: u8 = 63;

/// The successor index of a state that is its parent under a new ID.
pub const ALIAS_INDEX: u32 = u32::MAX;

/// The maximum number of entries that a lookup decodes.
const MAX_RUN_LENGTH: u64 = 256;
/// The maximum numbers of runs and of bytes in a [`LogSegment`].
const MAX_SEGMENT_LENGTHS: [usize; 2] = [1 << 12, 1 << 18];

/// The start of a sequence of delta-coded entries.
#[derive(Clone, Serialize, Deserialize)]
struct EntryRun {
    first_id: u64,
    byte_offset: usize,
    first_parent: u64,
}

pub struct ParentLog {
    next_id: u64,
    last_parent: u64,
    runs: Vec<EntryRun>,
    bytes: Vec<u8>,
    /// The ID at which the last run is full.
    run_end: u64,
}

/// An exported part of a log, without its bytes. Checkpoints store the fields in this order.
#[derive(Serialize, Deserialize)]
pub struct LogSegment {
    log_number: usize,
    next_id: u64,
    last_parent: u64,
    runs: Vec<EntryRun>,
}

impl ParentLog {
    fn new(log_number: usize) -> ParentLog {
        let next_id = (log_number as u64 + 1) << COUNTER_BITS;
        ParentLog { next_id, last_parent: 0, runs: Vec::new(), bytes: Vec::new(), run_end: 0 }
    }

    /// Appends states, each given by its parent and successor index. Returns the ID of the first.
    #[inline]
    pub fn append_states(&mut self, origins: impl Iterator<Item = (StateId, u32)>) -> StateId {
        let first_id = StateId(self.next_id);
        for (StateId(parent), successor_index) in origins {
            let mut delta = parent.wrapping_sub(self.last_parent);
            if delta > MAX_PARENT_DELTA || self.next_id >= self.run_end {
                delta = self.skip_to_parent(parent);
            }
            let code = successor_index.min(LONG_INDEX_CODE.into()) as u8;
            self.bytes.push((delta as u8) << INDEX_BITS | code);
            if code == LONG_INDEX_CODE {
                self.bytes.extend(successor_index.to_le_bytes());
            }
            (self.last_parent, self.next_id) = (parent, self.next_id + 1);
        }
        first_id
    }

    /// Writes a skip entry or starts a run. Returns the delta that remains to `parent`.
    #[inline(never)]
    fn skip_to_parent(&mut self, parent: u64) -> u64 {
        let delta = u16::try_from(parent.wrapping_sub(self.last_parent)).ok();
        match delta.filter(|_| self.next_id < self.run_end) {
            Some(delta) if u64::from(delta) <= 2 * MAX_PARENT_DELTA => {
                self.bytes.push((MAX_PARENT_DELTA as u8) << INDEX_BITS | SKIP_CODE);
                return u64::from(delta) - MAX_PARENT_DELTA;
            }
            Some(delta) => self.bytes.extend([SKIP_CODE].into_iter().chain(delta.to_le_bytes())),
            None => {
                self.runs.push(EntryRun {
                    first_id: self.next_id,
                    byte_offset: self.bytes.len(),
                    first_parent: parent,
                });
                self.run_end = self.next_id + MAX_RUN_LENGTH;
            }
        }
        0
    }

    /// Calls `write` on the runs and bytes beyond `exported_lengths`, in order, and updates those.
    pub fn export_segments(
        &self,
        exported_lengths: &mut [usize; 2],
        mut write: impl FnMut(LogSegment, &[u8]),
    ) {
        let lengths = self.get_lengths();
        while *exported_lengths != lengths {
            let [runs, bytes] = [0, 1].map(|kind| {
                let start = exported_lengths[kind];
                start..lengths[kind].min(start + MAX_SEGMENT_LENGTHS[kind])
            });
            *exported_lengths = [runs.end, bytes.end];
            let segment = LogSegment {
                log_number: (self.next_id >> COUNTER_BITS) as usize - 1,
                next_id: self.next_id,
                last_parent: self.last_parent,
                runs: self.runs[runs].to_vec(),
            };
            write(segment, &self.bytes[bytes]);
        }
    }

    fn import_segment(&mut self, segment: LogSegment, bytes: &[u8]) {
        (self.next_id, self.last_parent) = (segment.next_id, segment.last_parent);
        self.runs.extend(segment.runs);
        self.bytes.extend(bytes);
    }

    /// Returns the numbers of runs and of bytes.
    pub fn get_lengths(&self) -> [usize; 2] {
        [self.runs.len(), self.bytes.len()]
    }

    /// Returns the log's IDs, the latest first.
    pub fn list_latest_ids(&self) -> impl Iterator<Item = StateId> + use<> {
        (self.next_id >> COUNTER_BITS << COUNTER_BITS..self.next_id).rev().map(StateId)
    }

    /// Returns the parent and the successor index of the state `id`.
    fn find_origin(&self, StateId(id): StateId) -> (StateId, u32) {
        let run = &self.runs[self.runs.partition_point(|run| run.first_id <= id) - 1];
        let (mut parent, mut offset, mut entry_id) =
            (run.first_parent, run.byte_offset, run.first_id);
        loop {
            let (delta, code) =
                (self.bytes[offset] >> INDEX_BITS, self.bytes[offset] % (1 << INDEX_BITS));
            parent += u64::from(delta);
            offset += if code == LONG_INDEX_CODE { 5 } else { 1 };
            if (delta, code) == (0, SKIP_CODE) {
                let long_delta = [self.bytes[offset], self.bytes[offset + 1]];
                parent += u64::from(u16::from_le_bytes(long_delta));
                offset += 2;
            }
            if code != SKIP_CODE && entry_id == id {
                let long = self.bytes[..offset].last_chunk().filter(|_| code == LONG_INDEX_CODE);
                let successor_index = long.map_or(code.into(), |&bytes| u32::from_le_bytes(bytes));
                return (StateId(parent), successor_index);
            }
            entry_id += u64::from(code != SKIP_CODE);
        }
    }
}

/// Returns the number of the log that assigned `id`, or `None` for an initial state.
pub fn get_log_number(id: StateId) -> Option<usize> {
    (id.0 >> COUNTER_BITS).checked_sub(1).map(|number| number as usize)
}

/// The logs of one partition. Log number `n` is on partition `n % count`, at index `n / count`.
pub struct ParentLogs {
    partition: Partition,
    logs: Vec<Mutex<ParentLog>>,
}

impl ParentLogs {
    pub fn new(partition: Partition, worker_count: usize) -> ParentLogs {
        let mut logs = ParentLogs { partition, logs: Vec::new() };
        logs.extend_logs(worker_count);
        logs
    }

    fn extend_logs(&mut self, log_count: usize) {
        let Partition { index, count } = self.partition;
        let create_log = |log_index: usize| Mutex::new(ParentLog::new(log_index * count + index));
        self.logs.extend((self.logs.len()..log_count).map(create_log));
    }

    /// Returns the index of the log with `log_number`, if this partition has it.
    fn get_local_index(&self, log_number: usize) -> Option<usize> {
        let Partition { index, count } = self.partition;
        (log_number % count == index).then_some(log_number / count)
    }

    pub fn count_logs(&self) -> usize {
        self.logs.len()
    }

    pub fn lock_log(&self, log_index: usize) -> MutexGuard<'_, ParentLog> {
        lock_mutex(&self.logs[log_index])
    }

    pub fn lock_each_log(&self) -> impl Iterator<Item = MutexGuard<'_, ParentLog>> {
        self.logs.iter().map(lock_mutex)
    }

    /// Returns the parent and the successor index of the state `id`, if this partition has them.
    pub fn find_origin(&self, id: StateId) -> Option<(StateId, u32)> {
        Some(self.lock_log(self.get_local_index(get_log_number(id)?)?).find_origin(id))
    }

    /// Appends `segment` and its `bytes` to their log, if this partition has it.
    pub fn import_segment(&mut self, segment: LogSegment, bytes: &[u8]) {
        if let Some(log_index) = self.get_local_index(segment.log_number) {
            self.extend_logs(log_index + 1);
            self.lock_log(log_index).import_segment(segment, bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn origins_survive_large_deltas_large_indices_and_export() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut log, mut copy, mut exported) = (ParentLog::new(3), ParentLog::new(3), [0; 2]);
        let (mut expected, mut parent) = (Vec::new(), 0u64);
        for _ in 0..2000 {
            let deltas = [0, 3, 4, 6, 7, 65_535, 65_536, u64::MAX];
            parent =
                parent.wrapping_add(deltas[random.usize(..8).min(random.usize(..8))]) % (1 << 50);
            let origin = (StateId(parent), [0, 61, 62, 63, 1 << 20][random.usize(..5)]);
            expected.push((log.append_states([origin].into_iter()), origin));
            if random.u8(..) < 8 {
                log.export_segments(&mut exported, |part, bytes| copy.import_segment(part, bytes));
            }
        }
        log.export_segments(&mut exported, |part, bytes| copy.import_segment(part, bytes));
        for (id, origin) in expected {
            assert_eq!(get_log_number(id), Some(3));
            assert_eq!([log.find_origin(id), copy.find_origin(id)], [origin; 2]);
        }
    }
}
