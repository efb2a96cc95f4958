//! Sends and receives states between a worker's visits.
//!
//! Invariant: a successor is sent exactly once, after the local part of its batch was inserted.
//! In-degrees rely on that.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::exchange::{MessageExchange, POLL_INTERVAL};
use super::send_buffer::SendBuffer;
use crate::search::{Chunk, LevelOutput, RoutingWorker, VisitResult, Visitor};

/// The duration for which an idle worker spins. It then yields until `YIELD_DURATION`, and then
/// sleeps.
const SPIN_DURATION: Duration = Duration::from_micros(50);
const YIELD_DURATION: Duration = Duration::from_millis(5);

pub struct DistributedVisitor<'a> {
    exchange: &'a MessageExchange<'a>,
    worker: &'a mut dyn RoutingWorker,
    send_buffer: SendBuffer,
    idle_since: Option<Instant>,
}

impl<'a> DistributedVisitor<'a> {
    pub fn new(
        exchange: &'a MessageExchange,
        worker: &'a mut dyn RoutingWorker,
        send_buffer: SendBuffer,
    ) -> Self {
        DistributedVisitor { exchange, worker, send_buffer, idle_since: None }
    }

    /// Delivers the received messages to the worker. Returns whether all messages were accepted.
    fn deliver_messages(&mut self, output: &mut LevelOutput) -> bool {
        while let Some(mut message) = self.exchange.take_message() {
            if !message.deliver_slices(|slice| self.worker.accept_remote_states(slice, output)) {
                self.exchange.queue_message(message);
                self.exchange.must_pause.store(true, Relaxed);
                return false;
            }
            self.idle_since = None;
        }
        true
    }

    fn back_off(&mut self) {
        let idle_duration = self.idle_since.get_or_insert_with(Instant::now).elapsed();
        // Every level ends with a wait, so a sleep is limited to a small fraction of the waiting
        // time.
        if idle_duration < SPIN_DURATION {
            std::hint::spin_loop()
        } else if idle_duration < YIELD_DURATION {
            std::thread::yield_now()
        } else {
            std::thread::sleep((idle_duration / 64).min(POLL_INTERVAL / 16))
        }
    }

    /// Sends the confirmed states if they take more than `min_bytes`, and drops the others.
    fn flush_send_buffer(&mut self, min_bytes: usize) {
        self.send_buffer.drop_unconfirmed_states();
        if self.send_buffer.count_bytes() > min_bytes {
            self.send_buffer
                .flush_messages(|rank, message| self.exchange.send_states(rank, message));
        }
    }
}

impl Visitor for DistributedVisitor<'_> {
    fn visit_chunk(
        &mut self,
        chunk: &Chunk,
        range: Range<usize>,
        output: &mut LevelOutput,
    ) -> VisitResult {
        let exchange = self.exchange;
        // States that are first found locally keep their parents' order, so messages are queued
        // for as long as possible.
        if exchange.has_sent_end_markers()
            || !(exchange.queue_arrived_messages() || self.deliver_messages(output))
            || exchange.is_ended_early()
        {
            return VisitResult { visited_count: 0, must_pause: true };
        } else if exchange.is_congested() {
            self.back_off();
            return VisitResult { visited_count: 0, must_pause: false };
        }
        self.idle_since = None;
        let result = self.worker.expand_chunk(chunk, range, output, Some(&mut self.send_buffer));
        self.flush_send_buffer(exchange.send_buffer_bytes);
        result
    }

    fn finish_visits(
        &mut self,
        is_level_empty: bool,
        worker_count: usize,
        output: &mut LevelOutput,
    ) {
        let exchange = self.exchange;
        self.flush_send_buffer(0);
        if is_level_empty {
            exchange.finish_worker(worker_count);
        } else if !exchange.has_sent_end_markers() {
            exchange.must_pause.store(true, Relaxed);
        }
        while !exchange.must_pause.load(Relaxed)
            && self.deliver_messages(output)
            && !exchange.has_all_messages()
        {
            self.back_off();
        }
    }
}
