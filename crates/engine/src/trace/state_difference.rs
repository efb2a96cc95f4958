//! Compares two states of the interpreter, slot by slot.

use foldhash::HashSet;

use crate::ir::interpreter::State;

/// The index of a frame, and the 1-based index of a cell or channel queue in that frame.
pub(super) type StateSlot = (usize, usize);
/// The pseudo-slot for the control locations of all processes.
pub(super) const CONTROL_SLOT: StateSlot = (0, 0);

/// Returns the slots in which the states `left` and `right` differ.
pub(super) fn find_differences(left: &State, right: &State) -> HashSet<StateSlot> {
    let list_locations = |state: &State| {
        Vec::from_iter(
            state.processes.iter().map(|process| (process.process_type, process.location)),
        )
    };
    let mut slots = HashSet::default();
    if left.claim != right.claim || list_locations(left) != list_locations(right) {
        slots.insert(CONTROL_SLOT);
    }
    for (frame, (left, right)) in left.iter_frames().zip(right.iter_frames()).enumerate() {
        let cells = left.cells.iter().zip(&right.cells).map(|(left, right)| left != right);
        let queues = left.queues.iter().zip(&right.queues).map(|(left, right)| left != right);
        let differing = cells.chain(queues).enumerate().filter(|slot| slot.1);
        slots.extend(differing.map(|(index, _)| (frame, index + 1)));
    }
    slots
}
