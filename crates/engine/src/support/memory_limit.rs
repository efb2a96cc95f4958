//! The memory limit of the process.

use std::path::Path;

use sysinfo::System;

use super::address_space::get_mappable_bytes;
use super::cgroup;

/// A bound on the resident memory of the whole process.
#[derive(Clone, Copy, Debug)]
pub struct MemoryLimit {
    pub bytes: usize,
}

/// The memory limit is reached, or the system refused an allocation.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct OutOfMemory;

impl MemoryLimit {
    /// Returns the resident memory plus 90% of what is free, on the machine and in the process's
    /// control groups.
    pub fn from_free_memory() -> MemoryLimit {
        MemoryLimit {
            bytes: read_free_bytes()
                .map_or(usize::MAX, |free| get_resident_bytes() + free as usize / 10 * 9),
        }
    }

    /// Returns the number of additional bytes that the process may allocate, within this limit and
    /// its address space.
    pub fn get_available_bytes(self) -> usize {
        self.bytes.saturating_sub(get_resident_bytes()).min(get_mappable_bytes())
    }

    pub fn check_allocation(self, bytes: usize) -> Result<(), OutOfMemory> {
        if bytes < self.get_available_bytes() { Ok(()) } else { Err(OutOfMemory) }
    }
}

/// Returns an error unless `bytes` more can be mapped within the address-space limit.
pub fn check_address_space(bytes: usize) -> Result<(), OutOfMemory> {
    if bytes < get_mappable_bytes() { Ok(()) } else { Err(OutOfMemory) }
}

/// Returns the resident set size of the process.
pub fn get_resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

fn read_free_bytes() -> Option<u64> {
    let machine = System::new().ok().map(|mut system| {
        system.refresh_memory();
        system.available_memory()
    });
    machine.into_iter().chain(cgroup::read_free_bytes(Path::new("/proc/self"))).min()
}
