//! Searches for states and acceptance cycles, on all workers of the current rayon pool.
//!
//! A search sees a [`Product`](crate::product::Product) and nothing of the model behind it. It has
//! two hooks: a [`Coordinator`] connects it to other partitions of the state space, and a
//! [`CheckpointSink`] saves its [`StateSpace`].

mod batch_expander;
mod bfs;
mod checkpoint_sink;
mod context;
mod control;
mod coordinator;
mod emptiness;
mod frontier;
mod partition;
mod result;
mod sampling;
pub mod space;
mod superstep;
pub mod swarm;
mod work_stealing;

pub(crate) use bfs::{run_bfs, run_bounded_bfs};
pub(crate) use checkpoint_sink::CheckpointSink;
pub use context::SearchContext;
pub use control::{SearchControl, SearchProgress, Stop};
pub(crate) use coordinator::{
    Coordinator, EdgeMetadata, Local, PartitionStatus, RemoteStates, RoutingFormat, RoutingWorker,
    SuccessorRouter,
};
pub(crate) use emptiness::check_emptiness;
pub(crate) use frontier::{Chunk, LevelOutput, StateId, VisitResult, Visitor};
pub use partition::{AllGather, Collectives, Partition};
pub(crate) use result::SearchResult;
pub use result::SearchStatistics;
pub use sampling::compute_fingerprint;
pub(crate) use space::{SearchGoals, StateSpace};
pub use swarm::SwarmStatistics;
