//! Static analyses of the IR: value ranges, loops and dependence. Their results hold in every
//! reachable state.

mod accesses;
mod atomic_loops;
mod dependence;
mod footprint;
mod graph;
mod instances;
mod interval;
mod run_time_errors;
mod value_ranges;

pub(crate) use accesses::{get_assigned_variable, iter_loaded_variables};
pub use atomic_loops::{find_atomic_loop_heads, may_chain_rendezvous, may_loop_within_step};
pub use dependence::{DependenceAnalysis, LocationDependencies};
pub use footprint::{AccessMask, BlockingCondition};
pub(crate) use footprint::{Footprint, ResourceMap};
pub(crate) use graph::{DepthFirstOrder, compute_component_indices};
pub(crate) use instances::{find_distinguishing_locals, find_singleton_types};
pub use interval::Interval;
pub use value_ranges::{EvaluationSite, ProcessInstance, ValueRanges};
