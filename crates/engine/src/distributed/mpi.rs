//! The MPI transport, for a job that `mpirun` or `srun` has started.
//!
//! Invariant: MPI is only called with the lock held, as `MPI_THREAD_SERIALIZED` requires. An MPI
//! error aborts the whole job, which is MPI's default.

use std::collections::VecDeque;
use std::sync::Mutex;

use mpi::Threading;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::point_to_point::MatchedReceiveVec;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use super::communicator::Transport;
use crate::support::lock_mutex;

/// The bytes that each rank contributes to the first, fixed-size phase of an all-gather.
const INLINE_GATHER_BYTES: usize = 64;

pub struct MpiTransport {
    rank_and_size: (usize, usize),
    state: Mutex<MpiState>,
}

struct MpiState {
    world: SimpleCommunicator,
    /// Each request borrows the message that it is paired with.
    pending_sends: VecDeque<(Request<'static, [u8]>, Vec<u8>)>,
    unreceived_bytes: usize,
    /// The MPI environment, whose destructor finalises MPI.
    _universe: Universe,
}

// SAFETY: at the threading level that `MpiTransport::initialize` requires, any thread may use MPI's handles,
// one at a time.
unsafe impl Send for MpiState {}

impl MpiState {
    /// Frees the oldest messages whose sends have completed.
    fn free_completed_sends(&mut self) {
        while let Some((request, message)) = self.pending_sends.pop_front() {
            if let Err(request) = request.test() {
                return self.pending_sends.push_front((request, message));
            }
            self.unreceived_bytes -= message.len();
        }
    }
}

impl Drop for MpiState {
    fn drop(&mut self) {
        self.pending_sends.drain(..).for_each(|(request, _message)| request.wait_without_status());
    }
}

impl MpiTransport {
    /// Initialises MPI. The calling thread must also drop the result.
    pub fn initialize() -> Result<MpiTransport, &'static str> {
        let (universe, level) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or("MPI is already initialised")?;
        if level < Threading::Serialized {
            return Err("this MPI library does not support MPI_THREAD_SERIALIZED");
        }

        let world = universe.world();
        let rank_and_size = (world.rank() as usize, world.size() as usize);
        let state = MpiState {
            world,
            pending_sends: VecDeque::new(),
            unreceived_bytes: 0,
            _universe: universe,
        };
        Ok(MpiTransport { rank_and_size, state: Mutex::new(state) })
    }
}

impl std::fmt::Debug for MpiTransport {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "rank {} of {}", self.rank_and_size.0, self.rank_and_size.1)
    }
}

impl Transport for MpiTransport {
    fn get_rank_and_size(&self) -> (usize, usize) {
        self.rank_and_size
    }

    fn send_message(&self, rank: usize, message: Vec<u8>) {
        // SAFETY: the vector's buffer is neither moved nor changed until the request is complete:
        // `free_completed_sends` and `drop` free it only then.
        let bytes: &'static [u8] =
            unsafe { std::slice::from_raw_parts(message.as_ptr(), message.len()) };
        let mut state = lock_mutex(&self.state);
        // A synchronous send completes once it is received, so the unreceived byte count also
        // bounds the receivers' queues.
        let request =
            state.world.process_at_rank(rank as i32).immediate_synchronous_send(StaticScope, bytes);
        state.unreceived_bytes += message.len();
        state.pending_sends.push_back((request, message));
    }

    fn try_receive_message(&self) -> Option<Vec<u8>> {
        // If another worker holds the lock, this worker continues its search.
        let state = self.state.try_lock().ok()?;
        Some(state.world.any_process().immediate_matched_probe()?.matched_receive_vec().0)
    }

    fn count_unreceived_bytes(&self) -> usize {
        let mut state = lock_mutex(&self.state);
        state.free_completed_sends();
        state.unreceived_bytes
    }

    fn all_gather_messages(&self, message: &[u8]) -> Vec<Vec<u8>> {
        let mut state = lock_mutex(&self.state);
        let to_count =
            |bytes: usize| i32::try_from(bytes).expect("an all-gather is smaller than 2 GiB");
        // The status at the end of a superstep is short, so it is sent together with its length.
        let mut local_bytes = to_count(message.len()).to_le_bytes().to_vec();
        local_bytes.extend(message.iter().take(INLINE_GATHER_BYTES));
        local_bytes.resize(INLINE_GATHER_BYTES, 0);
        let mut gathered = vec![0u8; INLINE_GATHER_BYTES * self.rank_and_size.1];
        state.world.all_gather_into(&local_bytes[..], &mut gathered[..]);
        let length = |prefix: &[u8]| i32::from_le_bytes(prefix.as_chunks().0[0]);
        let counts: Vec<i32> = gathered.chunks(INLINE_GATHER_BYTES).map(length).collect();
        let mut offsets: Vec<i32> =
            (size_of::<i32>()..gathered.len()).step_by(INLINE_GATHER_BYTES).map(to_count).collect();
        if counts.iter().any(|&length| length as usize > INLINE_GATHER_BYTES - size_of::<i32>()) {
            let mut total = 0;
            for (offset, &length) in offsets.iter_mut().zip(&counts) {
                *offset = to_count(total);
                total += length as usize;
            }
            gathered = vec![0; total];
            let mut partitions = PartitionMut::new(&mut gathered[..], &counts[..], &offsets[..]);
            state.world.all_gather_varcount_into(message, &mut partitions);
        }
        state.free_completed_sends();
        offsets
            .iter()
            .zip(&counts)
            .map(|(&offset, &length)| gathered[offset as usize..][..length as usize].to_vec())
            .collect()
    }
}
