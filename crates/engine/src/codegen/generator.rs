//! The successor generator: runs the compiled code of all processes on a state, and completes the
//! steps that the code defers.

use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::CompiledModel;
use super::atomic_loop::{AtomicLoopDetector, AtomicLoopVisit};
use super::runtime::{
    CompiledFunction, LocationEntry, NONE, ReceiverSet, RuntimeTables, WorkerContext,
};
use crate::ir::{LocationLabel, MAX_PROCESSES};
use crate::system::{
    AUTOMATON_STATE_MASK, Events, ProcessGenerator, ProcessSet, ProcessSystem, StateBatch,
    SuccessorGenerator,
};

/// The number of deferred states, per process and source state, at which cycle detection starts.
const LOOP_DETECTION_THRESHOLD: usize = 128;

pub struct CompiledGenerator<'a> {
    compiled: &'a CompiledModel,
    tables: &'a RuntimeTables,
    cancellation: &'a AtomicBool,
    context: WorkerContext,
    coverage_flags: Vec<u8>,
    /// The receivers of the source state, and those of the current deferred state.
    receiver_sets: Vec<ReceiverSet>,
    /// 2³² divided by the vector length, rounded up. It converts a word count to a state count
    /// without a division.
    reciprocal: usize,
    /// For the last expansion, the byte offset of the end of each process's successors.
    successor_ends: [usize; MAX_PROCESSES + 1],
    /// Whether the last expansion had to set `timeout`.
    has_timed_out: bool,
    /// The location entries of the claim being expanded.
    claim_entries: std::ops::Range<usize>,
    /// The deferred state being expanded.
    resumed_state: StateBatch,
    /// If fairness is tracked, the moving processes of each deferred state and of each successor.
    deferred_movers: Vec<ProcessSet>,
    movers: Vec<ProcessSet>,
    /// If fairness is tracked, the processes that have a step.
    enabled: ProcessSet,
}

impl<'a> CompiledGenerator<'a> {
    pub fn new(compiled: &'a CompiledModel, cancellation: &'a AtomicBool) -> CompiledGenerator<'a> {
        let mut coverage_flags = vec![0; compiled.coverage_flags.len()];
        let context = WorkerContext {
            limit: std::ptr::null_mut(),
            vector_bytes: 0,
            slot_count: 0,
            events: Events::NONE,
            timeout: 0,
            is_testing_enabledness: 0,
            receivers: std::ptr::null(),
            offer: std::ptr::null(),
            coverage_flags: coverage_flags.as_mut_ptr(),
            tables: &compiled.tables,
            query_depth: 0,
            uncached_source: None,
            source_channels: Vec::new(),
            cancellation,
            deferred_states: Vec::new(),
            deferred_pids: Vec::new(),
            receiver_outputs: None,
        };
        let (resumed_state, enabled) = (StateBatch::new(0), ProcessSet::default());
        CompiledGenerator {
            compiled,
            tables: &compiled.tables,
            cancellation,
            context,
            coverage_flags,
            claim_entries: 0..0,
            receiver_sets: vec![ReceiverSet::create_empty(), ReceiverSet::create_empty()],
            reciprocal: 0,
            successor_ends: [0; _],
            has_timed_out: false,
            resumed_state,
            deferred_movers: Vec::new(),
            movers: Vec::new(),
            enabled,
        }
    }

    /// Sets the value of `timeout` for `expand_process`. It must be false for every other method.
    pub(super) fn set_timeout(&mut self, timeout: bool) {
        self.context.timeout = timeout.into();
    }

    /// Makes the state at `index` the source of the next expansion, and returns its address.
    #[inline(always)]
    fn set_source(&mut self, states: &StateBatch, index: usize) -> *const u8 {
        let source = states.get_padded_pointer(index);
        self.context.uncached_source = NonNull::new(source.cast_mut());
        source
    }

    #[inline(always)]
    fn convert_bytes_to_state_count(&self, byte_count: usize) -> usize {
        (byte_count / 8 * self.reciprocal) >> 32
    }

    /// # Safety
    /// `source` must point to a reachable state.
    #[inline(always)]
    unsafe fn collect_source_receivers(&mut self, source: *const u8) {
        if self.compiled.has_rendezvous {
            // SAFETY: the caller guarantees that `source` is reachable.
            unsafe { self.receiver_sets[0].collect_receivers(self.tables, source) };
            self.context.receivers = &raw const self.receiver_sets[0];
        }
    }

    #[inline(always)]
    fn set_vector_length(&mut self, vector_length: usize) {
        if self.context.vector_bytes != vector_length * 8 {
            let layout = &self.compiled.layout;
            assert!(
                vector_length == layout.initial_vector_length
                    || (layout.has_spawns && vector_length > layout.initial_vector_length)
            );
            (self.context.vector_bytes, self.context.slot_count) =
                (vector_length * 8, layout.count_slots(vector_length));
            self.resumed_state = StateBatch::from_state(&vec![0; vector_length]);
            self.reciprocal = (1usize << 32).div_ceil(vector_length);
        }
    }

    /// Calls `generate` to append states to `successors`, and retries with a larger capacity if
    /// they do not fit. Returns the events of the last call.
    #[inline(always)]
    fn collect_successors(
        &mut self,
        states: &StateBatch,
        successors: &mut StateBatch,
        mut generate: impl FnMut(&mut Self, *mut u8) -> *mut u8,
    ) -> Events {
        assert!(states.get_vector_length() == successors.get_vector_length());
        self.set_vector_length(states.get_vector_length());
        let (first, vector_bytes) = (successors.len(), self.context.vector_bytes);
        successors.reserve_states(first + 2);
        loop {
            let start = successors.as_mut_ptr();
            self.context.limit = start.wrapping_add((successors.get_capacity() - 1) * vector_bytes);
            self.context.events = Events::NONE;
            let end = generate(self, start.wrapping_add(first * vector_bytes));
            if end != self.context.limit {
                successors.set_len(self.convert_bytes_to_state_count(end.addr() - start.addr()));
                return self.context.events;
            }
            if self.cancellation.load(Relaxed) {
                return Events::CANCELLED;
            }
            assert!(
                successors.get_capacity() * states.get_vector_length() < 1 << 31,
                "the successors of one state exceed the limit of 16 GiB"
            );
            successors.reserve_states(2 * successors.get_capacity());
        }
    }

    /// Writes the successors of `source` for all processes, starting at `first`, and returns their
    /// end. Retries with `timeout` true if there are none.
    ///
    /// # Safety
    /// `source` must point to a reachable state, and `first` into the output buffer, at most at the
    /// limit.
    #[inline(always)]
    unsafe fn expand_all_processes<const TRACK_MOVERS: bool>(
        &mut self,
        source: *const u8,
        first: *mut u8,
    ) -> *mut u8 {
        let tables = self.tables;
        // SAFETY: guaranteed by the caller.
        unsafe {
            let count = tables.count_processes(source);
            if TRACK_MOVERS {
                self.movers.clear();
                self.enabled = ProcessSet::default();
            }
            self.collect_source_receivers(source);
            loop {
                let mut output = first;
                for pid in 0..count {
                    let (slot, entry) = tables.locate_process(source, pid);
                    output =
                        self.expand_steps::<TRACK_MOVERS>(entry.expand, source, output, slot, pid);
                    self.successor_ends[pid as u8 as usize] = output.addr() - first.addr();
                }
                if output == first
                    && self.compiled.has_timeout
                    && self.context.timeout == 0
                    && !self.context.events.contains_any(Events::RUN_TIME_ERROR)
                {
                    self.context.timeout = 1;
                    continue;
                }
                self.has_timed_out = std::mem::take(&mut self.context.timeout) != 0;
                if output == first
                    && !self.context.events.contains_any(Events::RUN_TIME_ERROR | Events::OVERFLOW)
                {
                    self.check_end_state(source);
                }
                if !self.compiled.fallible_invariants.is_empty() {
                    self.check_invariant_errors(source);
                }
                return output;
            }
        }
    }

    /// Raises the events of `source`, which has no successor: a deadlock unless it is a valid end
    /// state, or the fault of an end condition.
    ///
    /// # Safety
    /// `source` must point to a reachable state.
    #[inline(never)]
    unsafe fn check_end_state(&mut self, source: *const u8) {
        // SAFETY: the caller guarantees that `source` is reachable.
        let events = unsafe {
            let is_at_end = (0..self.tables.count_processes(source))
                .all(|pid| self.tables.locate_process(source, pid).1.valid_end);
            let mut conditions = self.compiled.end_conditions.iter();
            let is_valid = conditions.try_fold(is_at_end, |is_valid, &code| {
                Ok(is_valid && self.evaluate_condition(source, code)?)
            });
            match is_valid {
                Ok(true) => Events::NONE,
                Ok(false) => Events::DEADLOCK,
                Err(events) => events,
            }
        };
        self.context.events |= events;
    }

    /// Raises the event of each invariant that cannot be evaluated in `source`.
    ///
    /// # Safety
    /// `source` must point to a reachable state.
    #[cold]
    unsafe fn check_invariant_errors(&mut self, source: *const u8) {
        for &code in &self.compiled.fallible_invariants {
            // SAFETY: the caller guarantees that `source` is reachable.
            if let Err(events) = unsafe { self.evaluate_condition(source, code) } {
                self.context.events |= events;
            }
        }
    }

    /// Returns the value of the proposition `code` in `state`, or the event of its fault: an
    /// overflow or a run-time error.
    ///
    /// # Safety
    /// `state` must point to a reachable state, and `code` must be a proposition of this model.
    #[inline(always)]
    unsafe fn evaluate_condition(
        &mut self,
        state: *const u8,
        code: CompiledFunction,
    ) -> Result<bool, Events> {
        let earlier_events = std::mem::take(&mut self.context.events);
        // SAFETY: the caller guarantees that `state` is reachable, and a proposition writes
        // nothing.
        let value = unsafe { code(&raw mut self.context, state, std::ptr::null_mut(), 0, 0) };
        let events = std::mem::replace(&mut self.context.events, earlier_events);
        match value.addr() {
            NONE if events.contains_any(Events::OVERFLOW) => Err(Events::OVERFLOW),
            NONE => Err(Events::RUN_TIME_ERROR),
            address => Ok(address != 0),
        }
    }

    /// Writes the successors of `source` for process `pid`, starting at `first`, and returns their
    /// end.
    ///
    /// # Safety
    /// `source` must point to a reachable state, and `first` into the output buffer, at most at the
    /// limit. `expand` and `slot` must be the expansion function and the slot offset of `pid` in
    /// that state.
    #[inline(always)]
    unsafe fn expand_steps<const TRACK_MOVERS: bool>(
        &mut self,
        expand: CompiledFunction,
        source: *const u8,
        first: *mut u8,
        slot: usize,
        pid: usize,
    ) -> *mut u8 {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let earlier_events = self.context.events;
            if TRACK_MOVERS {
                self.context.events = earlier_events.remove_events(Events::OVERFLOW);
            }
            let mut output = self.call_function::<TRACK_MOVERS>(
                expand,
                source,
                first,
                slot,
                pid,
                ProcessSet::default(),
            );
            if !self.context.deferred_pids.is_empty() {
                output = self.finish_deferred_steps::<TRACK_MOVERS>(source, output);
            }
            if TRACK_MOVERS {
                if output != first || self.context.events.contains_any(Events::OVERFLOW) {
                    self.enabled = self.enabled.with_pid(pid);
                }
                self.context.events |= earlier_events;
            }
            output
        }
    }

    /// Calls `code` once, within a step in which `earlier_movers` have moved. Returns the end of
    /// the successors, which start at `first`.
    ///
    /// # Safety
    /// As for `expand_steps`, except that `source` may be an intermediate state of a step.
    #[inline(always)]
    unsafe fn call_function<const TRACK_MOVERS: bool>(
        &mut self,
        code: CompiledFunction,
        source: *const u8,
        first: *mut u8,
        slot: usize,
        pid: usize,
        earlier_movers: ProcessSet,
    ) -> *mut u8 {
        // SAFETY: guaranteed by the caller.
        let output = unsafe { code(&raw mut self.context, source, first, slot, pid) };
        if TRACK_MOVERS {
            let (before, vector_bytes) = (self.movers.len(), self.context.vector_bytes);
            let get_successor_index = |pointer: *mut u8| {
                before + (pointer.min(output).addr() - first.addr()) / vector_bytes
            };
            self.movers.resize(get_successor_index(output), earlier_movers.with_pid(pid));
            self.deferred_movers
                .resize(self.context.deferred_pids.len(), earlier_movers.with_pid(pid));
            for receiver_output in self
                .context
                .receiver_outputs
                .iter_mut()
                .flat_map(|receiver_outputs| receiver_outputs.drain(..))
            {
                let (finished, deferred) = (
                    &mut self.movers[get_successor_index(receiver_output.successors.start)
                        ..get_successor_index(receiver_output.successors.end)],
                    &mut self.deferred_movers[receiver_output.deferred],
                );
                finished
                    .iter_mut()
                    .chain(deferred)
                    .for_each(|movers| *movers = movers.with_pid(receiver_output.pid));
            }
        }
        output
    }

    /// Expands the deferred states until none remains. Returns the end of the successors, which
    /// start at `output`.
    ///
    /// # Safety
    /// `source` must point to the reachable state whose expansion deferred the states, and `output`
    /// into the output buffer, at most at the limit.
    #[inline(never)]
    unsafe fn finish_deferred_steps<const TRACK_MOVERS: bool>(
        &mut self,
        source: *const u8,
        mut output: *mut u8,
    ) -> *mut u8 {
        let outer = (self.context.receivers, std::mem::take(&mut self.context.timeout));
        let (mut detector, mut count) = (None::<AtomicLoopDetector>, 0);
        while let Some(pid) = self.context.deferred_pids.pop().map(usize::from) {
            let start = self.context.deferred_states.len() - self.resumed_state.get_vector_length();
            self.resumed_state
                .get_state_mut(0)
                .copy_from_slice(&self.context.deferred_states[start..]);
            self.context.deferred_states.truncate(start);
            let movers = if TRACK_MOVERS {
                self.deferred_movers.pop().unwrap_or_default()
            } else {
                ProcessSet::default()
            };
            let stack_height = self.context.deferred_pids.len();
            count += 1;
            if count > LOOP_DETECTION_THRESHOLD {
                if self.cancellation.load(Relaxed) {
                    self.context.events |= Events::CANCELLED;
                }
                if self.context.events.contains_any(Events::INVALID_SUCCESSORS)
                    || output == self.context.limit
                {
                    detector = None;
                    continue;
                }
                let detector = detector.get_or_insert_default();
                let visit = detector.visit_state(
                    self.resumed_state.get_state(0),
                    pid,
                    movers,
                    stack_height,
                );
                // SAFETY: `source` is the state being expanded, and `output` is below the limit.
                output = unsafe {
                    self.emit_loop_successors::<TRACK_MOVERS>(
                        detector, &visit, source, output, pid, movers,
                    )
                };
                if !matches!(visit, AtomicLoopVisit::New) {
                    continue;
                }
            }
            let state = self.resumed_state.get_padded_pointer(0);
            // SAFETY: compiled code deferred the state with its process at a location that has an
            // expansion function.
            unsafe {
                let (slot, entry) = if pid == MAX_PROCESSES {
                    (0, self.get_claim_entry(state))
                } else {
                    self.tables.locate_process(state, pid)
                };
                if entry.is_inescapable {
                    self.context.events |= Events::RUN_TIME_ERROR;
                    continue;
                }
                if entry.may_send_rendezvous {
                    self.receiver_sets[1].collect_receivers(self.tables, state);
                    self.context.receivers = &raw const self.receiver_sets[1];
                }
                let first = output;
                output = self.call_function::<TRACK_MOVERS>(
                    entry.expand,
                    state,
                    output,
                    slot,
                    pid,
                    movers,
                );
                if output == first
                    && self.context.deferred_pids.len() == stack_height
                    && output != self.context.limit
                    && !self.context.events.contains_any(Events::OVERFLOW)
                {
                    if entry.must_not_block {
                        self.context.events |= Events::RUN_TIME_ERROR;
                    }
                    let transients = self.compiled.layout.transients.clone();
                    output = self.emit_successor::<TRACK_MOVERS>(state, output, movers);
                    first.add(transients.start).write_bytes(0, transients.len());
                }
                if let Some(detector) = &mut detector
                    && (output != first || self.context.events.contains_any(Events::OVERFLOW))
                {
                    detector.mark_exit();
                }
            }
        }
        // If the buffer is full or the successors are invalid, a missing successor may have been an
        // exit.
        if output != self.context.limit
            && !self.context.events.contains_any(Events::INVALID_SUCCESSORS)
            && detector.is_some_and(AtomicLoopDetector::has_inescapable_loop)
        {
            self.context.events |= Events::RUN_TIME_ERROR;
        }
        (self.context.receivers, self.context.timeout) = outer;
        output
    }

    /// Writes at `output` the successors that represent the loops closed by `visit`. Returns their
    /// end.
    ///
    /// # Safety
    /// `source` must point to the state being expanded, and `output` into the output buffer, at
    /// most at the limit.
    #[cold]
    unsafe fn emit_loop_successors<const TRACK_MOVERS: bool>(
        &mut self,
        detector: &mut AtomicLoopDetector,
        visit: &AtomicLoopVisit,
        source: *const u8,
        mut output: *mut u8,
        pid: usize,
        movers: ProcessSet,
    ) -> *mut u8 {
        if matches!(visit, AtomicLoopVisit::OnPath) {
            if pid != MAX_PROCESSES {
                let (process_type, _) =
                    self.compiled.get_location(self.resumed_state.get_state(0), pid);
                self.coverage_flags[self.compiled.get_loop_flag_index(process_type)] = 1;
            }
            // SAFETY: guaranteed by the caller.
            output = unsafe { self.emit_successor::<TRACK_MOVERS>(source, output, movers) };
        }
        let Some(parity_offset) = self.compiled.accept_parity_offset else { return output };
        let state = self.resumed_state.get_padded_pointer(0);
        // SAFETY: the resumed state is an intermediate state of a valid step, and `parity_offset`
        // is within a state vector.
        unsafe {
            let is_accepting = |pid| {
                self.tables.locate_process(state, pid).1.labels[LocationLabel::Accept as usize]
            };
            if matches!(visit, AtomicLoopVisit::New)
                && (0..self.tables.count_processes(state)).any(is_accepting)
            {
                detector.mark_accepting_state();
            }
            if detector.take_accepting_cycle() {
                let parity = output.add(parity_offset);
                output = self.emit_successor::<TRACK_MOVERS>(source, output, movers);
                *parity ^= 1;
            }
        }
        output
    }

    /// Copies `state` to `output` as a successor. Returns the address for the next successor.
    ///
    /// # Safety
    /// `state` must point to a state vector outside the output buffer, and `output` into that
    /// buffer, at most at the limit.
    unsafe fn emit_successor<const TRACK_MOVERS: bool>(
        &mut self,
        state: *const u8,
        output: *mut u8,
        movers: ProcessSet,
    ) -> *mut u8 {
        // SAFETY: `output` is at most the limit, where a whole state vector fits.
        unsafe { output.copy_from_nonoverlapping(state, self.context.vector_bytes) };
        if TRACK_MOVERS {
            self.movers.push(movers);
        }
        output.wrapping_add(self.context.vector_bytes).min(self.context.limit)
    }

    /// Returns the value of the proposition `code` in `state`, or `None` for a run-time error.
    ///
    /// # Safety
    /// `state` must point to a reachable state, and `code` must be a proposition of this model.
    #[inline(always)]
    unsafe fn evaluate_proposition(
        &mut self,
        state: *const u8,
        code: CompiledFunction,
    ) -> Option<bool> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.evaluate_condition(state, code) }.ok()
    }

    /// Returns the entry of the current claim's location in `state`.
    ///
    /// # Safety
    /// `state` must point to a state vector.
    unsafe fn get_claim_entry(&self, state: *const u8) -> &'a LocationEntry {
        // SAFETY: the caller guarantees that the first word of `state` is readable.
        let code = unsafe { state.cast::<u64>().read() } & AUTOMATON_STATE_MASK;
        &self.tables.entries[self.claim_entries.clone()][code as usize]
    }
}

impl SuccessorGenerator for CompiledGenerator<'_> {
    fn get_next_vector_length(&self, vector_length: usize) -> usize {
        let layout = &self.compiled.layout;
        let slots = layout.count_slots(vector_length);
        let last = (slots + slots / 8).min(layout.slots.len() - 1);
        (layout.slots[last].end as usize).div_ceil(8)
    }

    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn append_successors(
        &mut self,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        let source = self.set_source(states, index);
        let Some(fairness_marks) = fairness_marks else {
            // SAFETY: the caller guarantees reachability, and `collect_successors` passes an
            // address within the output buffer.
            return self.collect_successors(states, successors, |generator, output| unsafe {
                generator.expand_all_processes::<false>(source, output)
            });
        };
        self.context.receiver_outputs = Some(Vec::new());
        // SAFETY: the caller guarantees reachability, and `collect_successors` passes an address
        // within the output buffer.
        let events = self.collect_successors(states, successors, |generator, output| unsafe {
            generator.expand_all_processes::<true>(source, output)
        });
        self.context.receiver_outputs = None;
        fairness_marks.extend(
            self.movers.iter().map(|movers| movers.union_with(self.enabled.to_complement())),
        );
        events
    }

    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn evaluate_proposition(
        &mut self,
        states: &StateBatch,
        index: usize,
        proposition: usize,
    ) -> Option<bool> {
        self.set_vector_length(states.get_vector_length());
        let source = self.set_source(states, index);
        // SAFETY: the caller guarantees reachability.
        unsafe { self.evaluate_proposition(source, self.compiled.propositions[proposition]) }
    }

    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn expand_claim(
        &mut self,
        states: &StateBatch,
        index: usize,
        claim: usize,
        successors: &mut StateBatch,
    ) -> Events {
        let source = self.set_source(states, index);
        self.claim_entries = self.compiled.claims[claim].clone();
        // SAFETY: the caller guarantees reachability, the entry belongs to `claim`, and
        // `collect_successors` passes an address within the output buffer.
        self.collect_successors(states, successors, |generator, output| unsafe {
            generator.expand_steps::<false>(
                generator.get_claim_entry(source).expand,
                source,
                output,
                0,
                MAX_PROCESSES,
            )
        })
    }
}

impl ProcessGenerator for CompiledGenerator<'_> {
    #[inline(always)]
    fn list_successor_ends(&self, process_count: usize) -> impl Iterator<Item = usize> {
        self.successor_ends[..process_count]
            .iter()
            .map(|&bytes| self.convert_bytes_to_state_count(bytes))
    }

    fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    /// # Safety
    /// The state at `index` must be reachable.
    unsafe fn expand_process(
        &mut self,
        states: &StateBatch,
        index: usize,
        pid: usize,
        successors: &mut StateBatch,
    ) -> Events {
        let source = self.set_source(states, index);
        assert!(pid < self.compiled.count_processes(states.get_state(index)));
        // SAFETY: the caller guarantees reachability, process `pid` exists, and
        // `collect_successors` passes an address within the output buffer.
        self.collect_successors(states, successors, |generator, output| unsafe {
            generator.collect_source_receivers(source);
            let (slot, entry) = generator.tables.locate_process(source, pid);
            generator.expand_steps::<false>(entry.expand, source, output, slot, pid)
        })
    }
}

impl Drop for CompiledGenerator<'_> {
    fn drop(&mut self) {
        let flags = self.coverage_flags.iter().zip(&self.compiled.coverage_flags);
        flags
            .filter(|(local_flag, _)| **local_flag != 0)
            .for_each(|(_, shared)| shared.store(true, Relaxed));
    }
}
