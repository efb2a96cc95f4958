//! The communicator of the processes that share a run. Messages are opaque bytes.
//!
//! All ranks run the same program. Invariant: they make the same collective calls in the same
//! order, so any value that decides on such a call must itself come from a collective.

use crate::search::{AllGather, Collectives, Partition};

/// The MPI operations that a search needs. Any thread may call them.
pub trait Transport: Send + Sync + std::fmt::Debug {
    /// Returns this process's rank and the number of ranks.
    fn get_rank_and_size(&self) -> (usize, usize);
    /// Sends `message` to `rank` without blocking. Messages may arrive in any order.
    fn send_message(&self, rank: usize, message: Vec<u8>);
    /// Returns a message that has arrived, if any, without blocking.
    fn try_receive_message(&self) -> Option<Vec<u8>>;
    /// Returns the number of bytes that this rank has sent and that have not been received yet.
    fn count_unreceived_bytes(&self) -> usize;
    /// Blocks until all ranks have called it. Returns the `message` of each, in rank order.
    fn all_gather_messages(&self, message: &[u8]) -> Vec<Vec<u8>>;
}

/// This process's rank among `count`. A run without MPI has one rank, and sends nothing.
#[derive(Clone, Copy, Debug)]
pub struct Communicator<'a> {
    pub rank: usize,
    pub count: usize,
    /// `None` if there is only one rank.
    pub transport: Option<&'a dyn Transport>,
}

impl AllGather for Communicator<'_> {
    fn get_partition(&self) -> Partition {
        Partition { index: self.rank, count: self.count }
    }

    fn all_gather_bytes(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.transport
            .map_or_else(|| vec![bytes.to_vec()], |transport| transport.all_gather_messages(bytes))
    }
}

impl<'a> Communicator<'a> {
    pub fn new(transport: Option<&'a dyn Transport>) -> Communicator<'a> {
        let (rank, count) = transport.map_or((0, 1), Transport::get_rank_and_size);
        Communicator { rank, count, transport: transport.filter(|_| count > 1) }
    }

    /// Sends each of `messages` to its rank, and returns the messages that all ranks have sent to
    /// this rank. No other message may be in flight, or be sent before the next collective call.
    pub fn all_to_all(self, messages: Vec<(usize, Vec<u8>)>) -> Vec<Vec<u8>> {
        let Some(transport) = self.transport else { return Vec::new() };
        let destinations =
            self.all_gather(Vec::from_iter(messages.iter().map(|message| message.0)));
        let expected_count =
            destinations.iter().flatten().filter(|&&destination| destination == self.rank).count();
        messages
            .into_iter()
            .for_each(|(destination, message)| transport.send_message(destination, message));
        let poll = || {
            transport.try_receive_message().or_else(|| {
                std::thread::yield_now();
                None
            })
        };
        std::iter::repeat_with(poll).flatten().take(expected_count).collect()
    }
}
