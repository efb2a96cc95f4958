//! Cancellation and progress counters of a running search.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam::utils::CachePadded;

use serde::{Deserialize, Serialize};

use crate::support::OutOfMemory;

/// Why a search is incomplete.
#[derive(Clone, Copy, PartialEq, Eq, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Stop {
    #[error("memory limit reached")]
    Memory,
    #[error("time limit reached")]
    Time,
    #[error("interrupted")]
    Interrupted,
    #[error("32-bit integer overflow")]
    Overflow,
}

impl From<OutOfMemory> for Stop {
    fn from(_: OutOfMemory) -> Stop {
        Stop::Memory
    }
}

/// Lower bounds on the state count and the depth of a running search.
#[derive(Clone, Copy, Default, Debug)]
pub struct SearchProgress {
    pub states: usize,
    pub depth: usize,
}

#[derive(Default)]
pub struct SearchControl {
    pub is_cancelled: CachePadded<AtomicBool>,
    reason: OnceLock<Stop>,
    /// Whether [`Stop::Time`] is ignored.
    is_timeout_disabled: AtomicBool,
    /// Set to make the workers pause once.
    pub(super) is_pause_requested: CachePadded<AtomicBool>,
    /// The state count, which workers update in large increments to avoid contention.
    pub(super) state_count: CachePadded<AtomicUsize>,
    pub(super) depth: CachePadded<AtomicUsize>,
}

impl SearchControl {
    /// Requests cancellation. Only the first `reason` is recorded.
    pub fn request_stop(&self, reason: Stop) {
        if reason != Stop::Time || !self.is_timeout_disabled.load(Relaxed) {
            self.reason.get_or_init(|| reason);
            self.is_cancelled.store(true, Relaxed);
        }
    }

    /// Lets the search run past the time limit, to find the path to a violation that is known.
    pub(crate) fn disable_timeout(&self) {
        self.is_timeout_disabled.store(true, Relaxed);
    }

    /// Requests a pause, in which the search checks whether a checkpoint is due.
    pub(crate) fn request_pause(&self) {
        self.is_pause_requested.store(true, Relaxed);
    }

    pub fn get_progress(&self) -> SearchProgress {
        SearchProgress { states: self.state_count.load(Relaxed), depth: self.depth.load(Relaxed) }
    }

    #[inline]
    pub fn check_cancellation(&self) -> Result<(), Stop> {
        if self.is_cancelled.load(Relaxed) { Err(*self.reason.wait()) } else { Ok(()) }
    }
}
