//! Distributed search (Stern and Dill, 1997): each rank stores one partition of the state space, and
//! successors are sent to their owners. [`DistributedCoordinator`] implements the search's hook.

mod communicator;
mod compression;
mod coordinator;
mod exchange;
mod launcher;
mod message;
#[cfg(feature = "mpi")]
mod mpi;
mod partition;
mod repartition;
mod send_buffer;
mod visitor;

pub use communicator::{Communicator, Transport};
pub(crate) use coordinator::DistributedCoordinator;
pub(crate) use exchange::run_until_decided;
pub use launcher::check_rank_count;
#[cfg(feature = "mpi")]
pub use mpi::MpiTransport;
