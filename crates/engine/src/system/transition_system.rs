//! The trait that every searchable system implements.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::generator::SuccessorGenerator;
use crate::system::StateBatch;

/// The bits of a state's first word that hold the state of the property automaton. A system copies
/// them from parent to successor.
pub const AUTOMATON_STATE_MASK: u64 = 0xffff;

/// # Safety
/// Every generator from `create_generator` must be sound on the states from `get_initial_states`, and
/// on the valid successors that any such generator returns.
pub unsafe trait TransitionSystem: Sync {
    fn get_initial_states(&self) -> StateBatch;

    /// Returns an upper bound on the number of processes in a state of `vector_length` words.
    fn get_max_process_count(&self, vector_length: usize) -> usize;

    /// Returns a generator for one thread. It cancels a long step once `cancellation` is set.
    fn create_generator<'a>(
        &'a self,
        cancellation: &'a AtomicBool,
    ) -> Box<dyn SuccessorGenerator + 'a>;

    /// Returns the statement coverage flags, which a generator updates when it is dropped. They are
    /// part of a search's result, so checkpoints store them and partitions merge them.
    fn get_coverage_flags(&self) -> &[AtomicBool] {
        &[]
    }

    /// Returns the current value of each coverage flag.
    fn export_coverage(&self) -> Vec<bool> {
        self.get_coverage_flags().iter().map(|flag| flag.load(Relaxed)).collect()
    }

    /// Sets each coverage flag that is set in `flags`.
    fn merge_coverage(&self, flags: &[bool]) {
        for (flag, &is_set) in self.get_coverage_flags().iter().zip(flags) {
            flag.fetch_or(is_set, Relaxed);
        }
    }
}
