//! The interface between compiled code and Rust: the calling convention, the per-worker context,
//! and the runtime routines for operations that iterate over all processes.
//!
//! # Calling contract
//! `context` belongs to the calling worker and is not borrowed during the call. `state` points to a
//! padded vector that holds a reachable state, or an intermediate state of a step from a reachable
//! state. The value ranges and the checks in compiled code keep every access within that vector.

use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::layout::{FrameLayout, PROCESS_COUNT_OFFSET, ProcessSlot};
use crate::ir::MAX_PROCESSES;
use crate::system::Events;

/// A compiled function. It expands process `pid`, whose slot is at offset `slot` in the state at
/// `source`, writes the successors starting at `output`, and returns their end.
pub type CompiledFunction = unsafe extern "C" fn(
    context: *mut WorkerContext,
    source: *const u8,
    out: *mut u8,
    slot: usize,
    pid: usize,
) -> *mut u8;

/// The result of a routine that finds nothing, and of a proposition that raises a run-time error.
pub const NONE: usize = usize::MAX;
/// A pid argument that selects the instance with the lowest pid. No 32-bit value equals it.
pub const LOWEST_PID: usize = 1 << 32;

/// The run-time data of one location.
#[derive(Clone, Copy)]
pub struct LocationEntry {
    pub expand: CompiledFunction,
    /// Receives a rendezvous offer. Called only if `receive_mask` is nonzero.
    pub receive: CompiledFunction,
    /// Bit `n % 64` is set if the location may receive on the rendezvous channel `n`.
    pub receive_mask: u64,
    pub number: i32,
    /// Indexed by [`crate::ir::LocationLabel`].
    pub labels: [bool; 2],
    pub valid_end: bool,
    pub must_not_block: bool,
    pub may_send_rendezvous: bool,
    /// Whether a step that reaches this location can never end.
    pub is_inescapable: bool,
}

/// The offset and type of a channel. For the channels of a process type, the offset is relative to
/// the slot.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct ChannelOffset {
    pub offset: u32,
    pub channel_type: u32,
    /// The channel exists while at least this many processes exist.
    pub min_process_count: u32,
}

impl ChannelOffset {
    /// Returns the channels of `frame`, which begins at offset `start`.
    pub fn iter_frame_channels(
        frame: &FrameLayout,
        start: u32,
        min_process_count: u32,
    ) -> impl Iterator<Item = ChannelOffset> {
        frame.channels.iter().map(move |&(offset, channel_type)| ChannelOffset {
            offset: start + offset as u32,
            channel_type: channel_type.0 as u32,
            min_process_count,
        })
    }
}

pub struct ProcessTypeEntry {
    pub first_entry: usize,
    pub channels: Vec<ChannelOffset>,
    /// Returns the priority of the process in a slot.
    pub priority: Option<CompiledFunction>,
}

/// The offset of a slot, and the first location entry of its expected process type.
#[derive(Clone, Copy)]
pub struct SlotEntry {
    pub offset: u32,
    pub first_entry: u32,
}

/// The rendezvous receivers of one state, with one entry for each process.
#[repr(C)]
pub struct ReceiverSet {
    /// The union of the receive masks of all processes.
    pub receive_mask: u64,
    count: usize,
    receivers: [MaybeUninit<ReceiverEntry>; MAX_PROCESSES + 1],
}

#[derive(Clone, Copy)]
struct ReceiverEntry {
    receive_mask: u64,
    receive: CompiledFunction,
    slot: u32,
    pid: u32,
}

impl ReceiverSet {
    pub fn create_empty() -> ReceiverSet {
        ReceiverSet { receive_mask: 0, count: 0, receivers: [MaybeUninit::uninit(); _] }
    }

    /// Replaces the entries by those of the processes in `state`.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract for the model of `tables`.
    #[inline(always)]
    pub unsafe fn collect_receivers(&mut self, tables: &RuntimeTables, state: *const u8) {
        let mut receive_mask = 0;
        // SAFETY: the caller guarantees that `state` is valid.
        let process_count = unsafe { tables.count_processes(state) };
        for pid in 0..process_count {
            // SAFETY: `pid` is less than the process count.
            let (slot, entry) = unsafe { tables.locate_process(state, pid) };
            self.receivers[pid as u8 as usize].write(ReceiverEntry {
                receive_mask: entry.receive_mask,
                receive: entry.receive,
                slot: slot as u32,
                pid: pid as u32,
            });

            receive_mask |= entry.receive_mask;
        }
        (self.receive_mask, self.count) = (receive_mask, process_count);
    }

    #[inline(always)]
    fn get_receivers(&self) -> &[ReceiverEntry] {
        // SAFETY: `collect_receivers` initialised the first `count` entries.
        unsafe { self.receivers[..self.count].assume_init_ref() }
    }
}

pub struct RuntimeTables {
    pub entries: Vec<LocationEntry>,
    pub process_types: Vec<ProcessTypeEntry>,
    pub slots: Vec<ProcessSlot>,
    pub slot_entries: Vec<SlotEntry>,
    pub global_channel_count: usize,

    pub stores_process_count: bool,
    /// The bit fields of the process type and the location in the first word of a slot.
    pub process_type_mask: u64,
    pub location_shift: u32,
    pub location_mask: u64,
}

/// A pending rendezvous send, allocated on the sender's stack.
#[repr(C)]
pub struct RendezvousOffer {
    pub channel: usize,
    pub channel_type: usize,
    pub pid: usize,
    pub slot: usize,
    /// The code of the sender's target location.
    pub target: usize,
    /// Executes the sender's actions on `output`. Returns null after a run-time error.
    pub actions: Option<CompiledFunction>,
    /// The index of the sender's statement.
    pub statement: usize,
    /// Set to 1 by a receiver that accepts the offer.
    pub is_accepted: usize,
    pub message: [i32; 0],
}

#[repr(C)]
pub struct WorkerContext {
    /// The last state vector of the output buffer. Successors that do not fit overwrite it.
    pub limit: *mut u8,
    pub vector_bytes: usize,
    /// The number of process slots in a state vector.
    pub slot_count: usize,
    pub events: Events,
    pub timeout: u8,
    /// Nonzero if the caller only tests enabledness. A function then returns `output + 1` at the
    /// first enabled edge.
    pub is_testing_enabledness: u8,
    /// The receivers in the state being expanded, if the model has a rendezvous.
    pub receivers: *const ReceiverSet,
    pub offer: *const RendezvousOffer,
    /// A coverage flag for each statement.
    pub coverage_flags: *mut u8,
    pub tables: *const RuntimeTables,
    pub query_depth: usize,
    /// The state being expanded, until its local channels have been cached in `source_channels`.
    pub uncached_source: Option<NonNull<u8>>,
    pub source_channels: Vec<usize>,
    /// The search's cancellation flag.
    pub cancellation: *const std::sync::atomic::AtomicBool,
    /// The stack of intermediate states of unfinished steps, and the pid that continues in each.
    pub deferred_states: Vec<u64>,
    pub deferred_pids: Vec<u8>,
    /// If present, records each receiver that was called.
    pub receiver_outputs: Option<Vec<ReceiverOutput>>,
}

/// The successors and deferred states that one receiver produced for one offer.
pub struct ReceiverOutput {
    pub pid: usize,
    pub successors: std::ops::Range<*mut u8>,
    pub deferred: std::ops::Range<usize>,
}

impl RuntimeTables {
    /// Returns the number of processes in `state`.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract.
    #[inline(always)]
    pub unsafe fn count_processes(&self, state: *const u8) -> usize {
        if self.stores_process_count {
            // SAFETY: the layout stores the process count in this byte of `state`.
            unsafe { state.add(PROCESS_COUNT_OFFSET).read().into() }
        } else {
            self.slots.len()
        }
    }

    /// Returns the type of the process in `slot`.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract, and `slot` must be occupied in it.
    #[inline(always)]
    unsafe fn get_process_type(&self, state: *const u8, slot: ProcessSlot) -> usize {
        // SAFETY: the caller guarantees that `slot` is occupied, so it lies within `state`.
        let first = unsafe { state.add(slot.offset as usize).read() };
        slot.predicted_type as usize ^ (u64::from(first) & self.process_type_mask) as usize
    }

    /// Returns the slot offset and the location entry of process `pid`.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract, and process `pid` must exist in it.
    #[inline(always)]
    pub unsafe fn locate_process(&self, state: *const u8, pid: usize) -> (usize, &LocationEntry) {
        // SAFETY: each live pid has a slot with a valid process type and location code, and the
        // padding of state vectors allows reading a whole word there.
        unsafe {
            let SlotEntry { offset, first_entry } = *self.slot_entries.get_unchecked(pid);
            let word = state.add(offset as usize).cast::<u64>().read_unaligned();
            let first = match word & self.process_type_mask {
                0 => first_entry as usize,
                difference => {
                    self.process_types
                        [self.slots[pid].predicted_type as usize ^ difference as usize]
                        .first_entry
                }
            };
            (
                offset as usize,
                self.entries.get_unchecked(
                    first + (word >> self.location_shift & self.location_mask) as usize,
                ),
            )
        }
    }

    /// Returns the type (upper 32 bits) and the offset (lower 32 bits) of each local channel, in
    /// order of channel number.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract while the iterator is in use.
    unsafe fn iter_local_channels(&self, state: *const u8) -> impl Iterator<Item = usize> {
        // SAFETY: the caller guarantees that `state` is valid.
        unsafe { self.iter_processes(state) }.flat_map(|(slot, process_type)| {
            self.process_types[process_type].channels.iter().map(move |channel| {
                (channel.channel_type as usize) << 32 | (slot + channel.offset as usize)
            })
        })
    }

    /// Returns the slot offset and the process type of each process.
    ///
    /// # Safety
    /// `state` must satisfy the calling contract while the iterator is in use.
    unsafe fn iter_processes(&self, state: *const u8) -> impl Iterator<Item = (usize, usize)> {
        // SAFETY: the slots below the process count are occupied.
        unsafe {
            self.slots[..self.count_processes(state)]
                .iter()
                .map(move |&slot| (slot.offset as usize, self.get_process_type(state, slot)))
        }
    }
}

/// A runtime routine. It has the ABI of [`CompiledFunction`], with integers as the last three
/// arguments.
pub type RuntimeRoutine =
    unsafe extern "C" fn(*mut WorkerContext, *const u8, usize, usize, usize) -> usize;

/// Passes `offer` to every process that may receive it. Returns the end of the successors, which
/// start at `output`.
///
/// # Safety
/// The calling contract must hold. `offer` must be the address of an initialised
/// [`RendezvousOffer`], and the context's receiver set must be that of `state`. Unless the context
/// only tests enabledness, `output` must be within the output buffer.
pub unsafe extern "C" fn dispatch_offer(
    context: *mut WorkerContext,
    state: *const u8,
    output: usize,
    offer: usize,
    _: usize,
) -> usize {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let (first, offer) = (
            ptr::with_exposed_provenance_mut::<u8>(output),
            ptr::with_exposed_provenance::<RendezvousOffer>(offer),
        );
        let (channel, sender) = ((*offer).channel % 64, (*offer).pid as u32);
        let (mut output, outer) = (first, std::mem::replace(&mut (*context).offer, offer));
        for group in (*(*context).receivers).get_receivers().chunks(64) {
            let may_receive = |receiver: &ReceiverEntry| {
                receiver.receive_mask >> channel & u64::from(receiver.pid != sender)
            };
            let mut remaining_receivers =
                group.iter().rfold(0, |bits, receiver| bits << 1 | may_receive(receiver));
            while remaining_receivers != 0
                && ((*context).is_testing_enabledness == 0 || output == first)
            {
                let ReceiverEntry { receive, slot, pid, .. } =
                    group[remaining_receivers.trailing_zeros() as usize];
                let before = (output, (*context).deferred_pids.len());
                remaining_receivers &= remaining_receivers - 1;
                output = receive(context, state, output, slot as usize, pid as usize);
                if let Some(receiver_outputs) = (*context)
                    .receiver_outputs
                    .as_mut()
                    .filter(|_| (*context).is_testing_enabledness == 0)
                {
                    receiver_outputs.push(ReceiverOutput {
                        pid: pid as usize,
                        successors: before.0..output,
                        deferred: before.1..(*context).deferred_pids.len(),
                    });
                }
            }
        }
        (*context).offer = outer;
        output.expose_provenance()
    }
}

/// Pushes `state` on the stack of deferred states, from which the generator continues the step of
/// process `pid`.
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn defer_state(
    context: *mut WorkerContext,
    state: *const u8,
    pid: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds, and a state vector consists of aligned words.
    let (context, state) = unsafe {
        (&mut *context, std::slice::from_raw_parts(state.cast(), (*context).vector_bytes / 8))
    };
    context.deferred_states.extend_from_slice(state);
    context.deferred_pids.push(pid as u8);
    0
}

/// Copies `byte_count` bytes from `source` to `destination`. The ranges may overlap.
///
/// # Safety
/// `source` must be readable and `destination` writable for `byte_count` bytes.
pub unsafe extern "C" fn copy_bytes(
    _: *mut WorkerContext,
    source: *const u8,
    destination: usize,
    byte_count: usize,
    _: usize,
) -> usize {
    // SAFETY: the caller guarantees that both ranges are valid.
    unsafe { ptr::copy(source, ptr::with_exposed_provenance_mut(destination), byte_count) };
    0
}

/// Returns the slot offset of process `pid` if it has type `process_type`, otherwise [`NONE`].
/// `pid` may be [`LOWEST_PID`].
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn find_process(
    context: *mut WorkerContext,
    state: *const u8,
    process_type: usize,
    pid: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds.
    let mut processes = unsafe { (*(*context).tables).iter_processes(state) };
    let found = if pid == LOWEST_PID {
        processes.find(|process| process.1 == process_type)
    } else {
        processes.nth(pid)
    };
    found.filter(|process| process.1 == process_type).map_or(NONE, |process| process.0)
}

/// Returns the type (upper 32 bits) and the offset (lower 32 bits) of the local channel `number`,
/// or [`NONE`].
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn find_channel(
    context: *mut WorkerContext,
    state: *const u8,
    number: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds.
    let (context, tables) = unsafe { (&mut *context, &*(*context).tables) };
    let index = number.wrapping_sub(tables.global_channel_count + 1);
    if let Some(source) = context.uncached_source.take() {
        context.source_channels.clear();
        // SAFETY: the generator set `source` to the reachable state that it is expanding.
        context.source_channels.extend(unsafe { tables.iter_local_channels(source.as_ptr()) });
    }
    // The cache is a valid prefix: a step only adds channels, except for an exit, which ends the
    // step.
    // SAFETY: the calling contract holds.
    context
        .source_channels
        .get(index)
        .copied()
        .or_else(|| unsafe { tables.iter_local_channels(state) }.nth(index))
        .unwrap_or(NONE)
}

/// Returns the number of the first local channel of process `pid`.
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn get_first_channel_number(
    context: *mut WorkerContext,
    state: *const u8,
    pid: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds.
    let (tables, processes) =
        unsafe { (&*(*context).tables, (*(*context).tables).iter_processes(state)) };
    let earlier: usize = processes
        .take(pid)
        .map(|(_, process_type)| tables.process_types[process_type].channels.len())
        .sum();
    tables.global_channel_count + earlier + 1
}

/// Returns 1 if some process is at a location with `label`, otherwise 0.
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn is_any_process_at_label(
    context: *mut WorkerContext,
    state: *const u8,
    label: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds.
    unsafe {
        let tables = &*(*context).tables;
        (0..tables.count_processes(state))
            .fold(false, |any, pid| any | tables.locate_process(state, pid).1.labels[label])
            .into()
    }
}

/// Returns the location number of process `pid`, or 0 if that process does not exist.
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn get_pc_value(
    context: *mut WorkerContext,
    state: *const u8,
    pid: usize,
    _: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds.
    unsafe {
        let tables = &*(*context).tables;
        if pid < tables.count_processes(state) {
            tables.locate_process(state, pid).1.number as u32 as usize
        } else {
            0
        }
    }
}

/// Returns 1 if process `pid` has an enabled edge, 0 if not, or [`NONE`] after a run-time error.
///
/// # Safety
/// The calling contract must hold.
pub unsafe extern "C" fn is_process_enabled(
    context: *mut WorkerContext,
    state: *const u8,
    pid: usize,
    timeout: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds. An enabledness test writes no successor, so the output
    // may be null.
    unsafe {
        let tables = &*(*context).tables;
        if pid >= tables.count_processes(state) {
            return 0;
        } else if (*context).query_depth > MAX_PROCESSES {
            return NONE;
        }
        let mut receivers = ReceiverSet::create_empty();
        receivers.collect_receivers(tables, state);
        let saved = (
            (*context).events,
            (*context).is_testing_enabledness,
            (*context).timeout,
            (*context).receivers,
        );
        (
            (*context).events,
            (*context).is_testing_enabledness,
            (*context).timeout,
            (*context).receivers,
        ) = (Events::NONE, 1, timeout as u8, &raw const receivers);
        (*context).query_depth += 1;
        let (slot, entry) = tables.locate_process(state, pid);
        let found = !(entry.expand)(context, state, ptr::null_mut(), slot, pid).is_null();
        let failed = (*context).events.contains_any(Events::RUN_TIME_ERROR);
        (*context).query_depth -= 1;
        (
            (*context).events,
            (*context).is_testing_enabledness,
            (*context).timeout,
            (*context).receivers,
        ) = saved;
        if failed { NONE } else { found.into() }
    }
}

/// Returns 1 if a process with a higher priority than `pid` has an enabled edge, 0 if not, or
/// [`NONE`] after a run-time error.
///
/// # Safety
/// The calling contract must hold, and process `pid` must exist in `state`.
pub unsafe extern "C" fn is_process_preempted(
    context: *mut WorkerContext,
    state: *const u8,
    pid: usize,
    timeout: usize,
    _: usize,
) -> usize {
    // SAFETY: the calling contract holds. A priority function writes nothing, so the output may be
    // null.
    unsafe {
        let tables = &*(*context).tables;
        let priority = |pid: usize| {
            let slot = tables.slots[pid];
            let read = tables.process_types[tables.get_process_type(state, slot)].priority;
            read.map_or(0, |read| {
                read(context, state, ptr::null_mut(), slot.offset as usize, pid).addr() as i32
            })
        };
        let base_priority = priority(pid);
        let higher =
            (0..tables.count_processes(state)).filter(|&other| priority(other) > base_priority);
        higher
            .map(|other| is_process_enabled(context, state, other, timeout, 0))
            .find(|&result| result != 0)
            .unwrap_or(0)
    }
}

/// The function of a location that needs no code. Returns `output` unchanged.
///
/// # Safety
/// There are no requirements; the function is `unsafe` only to match [`CompiledFunction`].
pub unsafe extern "C" fn expand_empty_location(
    _: *mut WorkerContext,
    _: *const u8,
    output: *mut u8,
    _: usize,
    _: usize,
) -> *mut u8 {
    output
}
