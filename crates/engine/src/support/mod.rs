//! Utilities that do not depend on models or searches: memory limits, SIMD dispatch, serialization.

mod address_space;
mod cgroup;
mod memory_limit;
mod select;
mod serialization;
pub(crate) mod simd;
mod synchronization;
mod unrolled;

pub use address_space::get_address_space_limit;
pub(crate) use address_space::get_mappable_bytes;
pub(crate) use memory_limit::check_address_space;
pub use memory_limit::{MemoryLimit, OutOfMemory, get_resident_bytes};
pub(crate) use select::{iter_set_bits, select_indices, select_indices_outside};
pub(crate) use serialization::decode_value;
pub use serialization::encode_value;
pub use synchronization::lock_mutex;
pub(crate) use unrolled::unrolled;
