//! The binary's allocator: mimalloc, with its options and an exit status for a failed allocation.

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{mi_option_purge_delay, mi_option_set};
use mimalloc::MiMalloc;

use crate::cli::CliStatus;

pub struct Allocator;

/// Must be called before a second thread exists.
pub fn configure_allocator() {
    // On the heap, huge pages only round each size class up to megabytes, so mimalloc is built
    // without them. That build disables huge pages for the whole process, but the hash table needs
    // them.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 0usize, 0usize, 0usize, 0usize)
    };
    // A purge delay of 20 ms keeps freed memory from counting against the memory limit for a whole
    // second.
    // SAFETY: no other thread exists yet.
    unsafe { mi_option_set(mi_option_purge_delay, 20) };
}

/// Runs before `main`, since the standard library's first allocation reserves the first arena.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the loader may call the function, which needs no runtime and does not allocate.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = limit_reservations;

#[cfg(target_os = "linux")]
extern "C" fn limit_reservations() {
    if lariat::support::get_address_space_limit().is_some() {
        // The default of 1 GiB would leave no address space for the table.
        const ARENA_KIB: libc::c_long = 32 << 10;
        // SAFETY: no other thread exists yet.
        unsafe { mi_option_set(libmimalloc_sys::mi_option_arena_reserve, ARENA_KIB) };
        // By default, glibc's malloc would reserve 64 MiB for each thread.
        #[cfg(target_env = "gnu")]
        // SAFETY: the call takes no pointers.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1)
        };
    }
}

#[inline(always)]
fn exit_if_null(pointer: *mut u8) -> *mut u8 {
    if pointer.is_null() { exit_out_of_memory() } else { pointer }
}

/// Exits with the status for an incomplete search. The standard library would abort, like a crash.
#[cold]
fn exit_out_of_memory() -> ! {
    let message = b"error: incomplete: a memory allocation failed; check the address-space limit (`ulimit -v`)\n";
    // SAFETY: `write` only reads `message`. Neither call allocates or unwinds.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(CliStatus::Incomplete as i32)
    }
}

// SAFETY: each method passes its arguments to mimalloc's, and returns that result or exits.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        exit_if_null(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        exit_if_null(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        exit_if_null(unsafe { MiMalloc.realloc(pointer, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}
