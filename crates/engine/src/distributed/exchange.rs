//! The message exchange within a superstep, and the detection of its end.
//!
//! Each rank sends every other an end marker with the number of messages to expect, since MPI does
//! not order the messages of different threads. A rank that must synchronize sends its markers
//! early, and the others then do too.
//!
//! Invariant: a superstep is over only when every message sent in it has been accepted. In-degrees
//! rely on that.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::time::Duration;

use crossbeam::queue::SegQueue;

use super::communicator::{Communicator, Transport};
use super::message::{EndMarker, EndReason, Message, StateMessage, encode_end_marker};
use crate::search::{SearchContext, Stop};
use crate::support::MemoryLimit;

/// The uncompressed size of a message, if the memory limit allows.
const MESSAGE_BYTES: usize = 128 << 10;
/// The memory limit divided by this constant bounds each of: send buffers, messages in flight and
/// queued messages.
const MEMORY_DIVISOR: usize = 64;
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct MessageExchange<'a> {
    transport: &'a dyn Transport,
    communicator: Communicator<'a>,
    /// A send buffer is flushed when it exceeds this size.
    pub send_buffer_bytes: usize,
    max_backlog_bytes: usize,
    /// Received messages that no worker has accepted yet, and their size.
    queued_messages: SegQueue<StateMessage>,
    queued_bytes: AtomicUsize,
    /// The number of messages sent to each rank in this superstep.
    sent_counts: Vec<AtomicUsize>,
    /// The announced minus the received message count in this superstep. It may wrap below zero.
    outstanding_count: AtomicUsize,
    /// The number of end markers received in this superstep, and the bit set of their reasons.
    end_marker_count: AtomicUsize,
    end_reasons: AtomicU8,
    has_sent_end_markers: AtomicBool,
    /// The number of workers that found the level empty since the last pause, and whether any
    /// worker must pause.
    finished_worker_count: AtomicUsize,
    pub must_pause: AtomicBool,
    pub sent_bytes: AtomicUsize,
}

impl<'a> MessageExchange<'a> {
    /// Returns `None` if `communicator` has no other rank.
    pub fn new(
        communicator: Communicator<'a>,
        memory_limit: MemoryLimit,
    ) -> Option<MessageExchange<'a>> {
        let (thread_count, max_bytes) =
            (rayon::current_num_threads(), memory_limit.bytes / MEMORY_DIVISOR);
        let send_buffer_bytes =
            (MESSAGE_BYTES * (communicator.count - 1)).min(max_bytes / thread_count);
        Some(MessageExchange {
            transport: communicator.transport?,
            communicator,
            send_buffer_bytes,
            max_backlog_bytes: (32 * send_buffer_bytes * thread_count).min(max_bytes),
            queued_messages: SegQueue::new(),
            queued_bytes: AtomicUsize::new(0),
            sent_counts: (0..communicator.count).map(|_| AtomicUsize::new(0)).collect(),
            outstanding_count: AtomicUsize::new(0),
            end_marker_count: AtomicUsize::new(0),
            end_reasons: AtomicU8::new(0),
            has_sent_end_markers: AtomicBool::new(false),
            finished_worker_count: AtomicUsize::new(0),
            must_pause: AtomicBool::new(false),
            sent_bytes: AtomicUsize::new(0),
        })
    }

    pub fn send_states(&self, rank: usize, message: Vec<u8>) {
        self.sent_bytes.fetch_add(message.len(), Relaxed);
        self.sent_counts[rank].fetch_add(1, Relaxed);
        self.transport.send_message(rank, message);
    }

    /// Returns whether the number of sent but unreceived bytes exceeds its limit.
    pub fn is_congested(&self) -> bool {
        self.transport.count_unreceived_bytes() > self.max_backlog_bytes
    }

    /// Sends the end markers, once per superstep. Every send buffer must be empty.
    pub fn send_end_markers(&self, reason: EndReason) {
        if !self.has_sent_end_markers.swap(true, Relaxed) {
            for rank in (0..self.communicator.count).filter(|&rank| rank != self.communicator.rank)
            {
                let message_count = self.sent_counts[rank].swap(0, Relaxed);
                self.transport
                    .send_message(rank, encode_end_marker(EndMarker { message_count, reason }));
            }
        }
    }

    pub fn has_sent_end_markers(&self) -> bool {
        self.has_sent_end_markers.load(Relaxed)
    }

    /// Records that one of `worker_count` workers has finished the level and flushed its buffer.
    /// The last worker sends the end markers.
    pub fn finish_worker(&self, worker_count: usize) {
        // AcqRel orders every worker's last messages before the markers.
        if self.finished_worker_count.fetch_add(1, AcqRel) + 1 == worker_count {
            self.send_end_markers(EndReason::LevelFinished);
        }
    }

    /// Returns whether another rank has ended the superstep before finishing the level.
    pub fn is_ended_early(&self) -> bool {
        self.end_reasons.load(Relaxed) != 0
    }

    /// Returns whether another rank has ended the superstep early for `reason`.
    pub fn has_end_reason(&self, reason: EndReason) -> bool {
        self.end_reasons.load(Relaxed) & reason.to_bit() != 0
    }

    /// Returns whether all ranks have ended the superstep, and all their messages have arrived.
    pub fn has_all_messages(&self) -> bool {
        // Acquire pairs with the Release that counts a marker, after the messages that it announces.
        self.has_sent_end_markers()
            && self.end_marker_count.load(Acquire) + 1 == self.communicator.count
            && self.outstanding_count.load(Relaxed) == 0
    }

    /// Returns whether the superstep has ended. The workers must be paused. If it has ended, the
    /// ranks must run a collective before the next superstep, so that each message is counted in
    /// its own superstep.
    pub fn try_finish_superstep(&self, must_synchronize: bool) -> bool {
        self.finished_worker_count.store(0, Relaxed);
        self.must_pause.store(false, Relaxed);
        if must_synchronize || self.is_ended_early() {
            self.send_end_markers(EndReason::Synchronize);
        }
        let is_finished = self.has_all_messages() && self.queued_messages.is_empty();
        if is_finished {
            self.end_marker_count.store(0, Relaxed);
            self.end_reasons.store(0, Relaxed);
            self.has_sent_end_markers.store(false, Relaxed);
        }
        is_finished
    }

    /// Ends the superstep, and discards its remaining messages.
    pub fn abort_superstep(&self) {
        while !self.try_finish_superstep(true) {
            self.discard_messages();
            std::thread::sleep(POLL_INTERVAL / 64);
        }
    }

    fn discard_messages(&self) {
        while self.take_message().is_some() {}
    }

    pub fn queue_message(&self, message: StateMessage) {
        self.queued_bytes.fetch_add(message.count_bytes(), Relaxed);
        self.queued_messages.push(message);
    }

    /// Queues the messages that have arrived. Returns whether the queue has capacity for more.
    pub fn queue_arrived_messages(&self) -> bool {
        while self.queued_bytes.load(Relaxed) <= self.max_backlog_bytes {
            let Some(message) = self.receive_message() else { return true };
            self.queue_message(message);
        }
        false
    }

    /// Returns the next queued message, or else a newly received message.
    pub fn take_message(&self) -> Option<StateMessage> {
        let release_bytes = |message: &StateMessage| {
            _ = self.queued_bytes.fetch_sub(message.count_bytes(), Relaxed)
        };
        self.queued_messages.pop().inspect(release_bytes).or_else(|| self.receive_message())
    }

    fn receive_message(&self) -> Option<StateMessage> {
        loop {
            match Message::from_bytes(self.transport.try_receive_message()?) {
                Message::End(EndMarker { message_count, reason }) => {
                    self.outstanding_count.fetch_add(message_count, Relaxed);
                    self.end_reasons.fetch_or(reason.to_bit(), Relaxed);
                    self.end_marker_count.fetch_add(1, Release);
                }
                Message::States(message) => {
                    self.outstanding_count.fetch_sub(1, Relaxed);
                    return Some(message);
                }
            }
        }
    }
}

/// Runs `work` independently on each rank, and returns the local result. The first result that
/// satisfies `is_decisive` interrupts the other ranks.
pub fn run_until_decided<T>(
    communicator: Communicator,
    context: SearchContext,
    work: impl FnOnce() -> T,
    is_decisive: impl Fn(&T) -> bool,
) -> T {
    let Some(exchange) = MessageExchange::new(communicator, context.memory_limit) else {
        return work();
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !exchange.has_all_messages() {
                exchange.discard_messages();
                if exchange.is_ended_early() {
                    context.control.request_stop(Stop::Interrupted);
                }
                std::thread::sleep(POLL_INTERVAL);
            }
        });
        let result = work();
        let is_early = is_decisive(&result);
        exchange.send_end_markers(if is_early {
            EndReason::Synchronize
        } else {
            EndReason::LevelFinished
        });
        result
    })
}
