//! The events that the expansion of a state can raise.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

/// A bit set of the events that the expansion of one state raised.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug, Serialize, Deserialize)]
#[repr(transparent)]
pub struct Events(pub u64);

impl Events {
    pub const NONE: Events = Events(0);
    /// A step had a run-time error. Successors may be missing.
    pub const RUN_TIME_ERROR: Events = Events(1);
    pub const ASSERTION: Events = Events(1 << 1);
    pub const DEADLOCK: Events = Events(1 << 2);
    /// A successor needs a longer state vector. The other events and the successors are invalid.
    pub const VECTOR_TOO_SHORT: Events = Events(1 << 3);
    /// The search was cancelled within a very long step. The other events and the successors are
    /// invalid.
    pub const CANCELLED: Events = Events(1 << 4);
    /// A step overflowed, so its successor is missing. The other successors are valid.
    pub const OVERFLOW: Events = Events(1 << 5);
    /// The events that invalidate an expansion's successors.
    pub const INVALID_SUCCESSORS: Events =
        Events(Events::RUN_TIME_ERROR.0 | Events::VECTOR_TOO_SHORT.0 | Events::CANCELLED.0);
    /// The number of events whose meaning a search can define.
    pub const GOAL_COUNT: usize = 56;

    pub const fn from_goal_index(index: usize) -> Events {
        Events(1 << (64 - Events::GOAL_COUNT + index))
    }

    #[inline]
    pub fn contains_any(self, other: Events) -> bool {
        self.0 & other.0 != 0
    }

    pub fn intersect_with(self, other: Events) -> Events {
        Events(self.0 & other.0)
    }

    pub fn remove_events(self, other: Events) -> Events {
        Events(self.0 & !other.0)
    }
}

impl BitOr for Events {
    type Output = Events;

    #[inline]
    fn bitor(self, other: Events) -> Events {
        Events(self.0 | other.0)
    }
}

impl BitOrAssign for Events {
    #[inline]
    fn bitor_assign(&mut self, other: Events) {
        self.0 |= other.0;
    }
}
