//! The limit on virtual memory, as set by `ulimit -v` or `ulimit -d`.

use std::sync::LazyLock;

/// These bytes and a sixteenth of the limit stay unmapped, for infallible heap allocations.
const RESERVE_BYTES: usize = 64 << 20;

/// Returns the lower of RLIMIT_AS and RLIMIT_DATA, or `None` if both are infinite.
pub fn get_address_space_limit() -> Option<usize> {
    static LIMIT: LazyLock<Option<usize>> = LazyLock::new(|| {
        let read_limit = |resource| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
            // SAFETY: the call only writes `limit`.
            unsafe { libc::getrlimit(resource, &mut limit) };
            (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
        };
        [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().filter_map(read_limit).min()
    });
    *LIMIT
}

/// Returns the number of additional bytes that the process may map; `usize::MAX` without a limit.
pub(crate) fn get_mappable_bytes() -> usize {
    get_address_space_limit().map_or(usize::MAX, |limit| {
        let mapped = memory_stats::memory_stats().map_or(0, |stats| stats.virtual_mem);
        limit.saturating_sub(mapped + RESERVE_BYTES + limit / 16)
    })
}
