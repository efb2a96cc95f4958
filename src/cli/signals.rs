//! Signal handlers for a graceful stop and for the file size limit.

use std::io;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXCPU, SIGXFSZ, c_int};
use signal_hook::flag;

/// Registers handlers that set `stop` on SIGINT and SIGTERM, and on SIGHUP, SIGUSR1 and SIGXCPU
/// unless the process inherited them as ignored, as under `nohup`.
pub fn register_stop_signals(stop: &Arc<AtomicBool>) -> io::Result<()> {
    let optional = [SIGHUP, SIGUSR1, SIGXCPU].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = optional.chain([SIGINT, SIGTERM]);
    signals.try_for_each(|signal| flag::register(signal, stop.clone()).map(drop))
}

/// Makes a write past RLIMIT_FSIZE fail with EFBIG instead of killing the process. Unlike SIG_IGN,
/// a handler is not inherited by child processes.
pub fn catch_file_size_signal() {
    flag::register(SIGXFSZ, Arc::default()).expect("SIGXFSZ can be caught");
}

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with a null new action, the call only writes `action`, which is valid when zeroed.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
