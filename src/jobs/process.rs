//! Runs a child process with a timeout, measures it, and kills its descendants when it exits.
//!
//! The child leads a process group, and signals are sent to the whole group. The child is reaped
//! only after the last signal, so its pid cannot have been reused by an unrelated process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1, SIGXCPU, pid_t};
use serde::{Deserialize, Serialize};

/// The interval at which the stop flag and the timeout are checked. An exit is detected
/// immediately.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAXRSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };
/// The signals that request a graceful stop.
const STOP_SIGNALS: [i32; 5] = [SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXCPU];

#[derive(Serialize, Deserialize)]
pub struct ProcessExit {
    pub wait_status: i32,
    /// Whether the process was killed at its timeout.
    pub timed_out: bool,
    /// Whether the process received a stop signal, from the runner or from another process.
    pub interrupted: bool,
    pub seconds: f64,
    /// The peak resident size of the process, or of the largest child that it waited for. This is
    /// at least the anonymous memory of its parent at the `fork`.
    pub peak_bytes: Option<u64>,
}

pub struct ProcessOutput {
    pub exit: ProcessExit,
    pub stdout: File,
    pub stderr: File,
}

/// Runs `command`, and captures its output in temporary files.
pub fn run_process(
    mut command: Command,
    stdin: Stdio,
    timeout: Option<Duration>,
    stop: &AtomicBool,
) -> io::Result<ProcessOutput> {
    let (mut output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(stdin).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let exit = supervise_process(command, timeout, stop)?;
    output.rewind()?;
    Ok(ProcessOutput { exit, stdout: output, stderr: errors })
}

/// Runs `command` until it exits. Sends SIGTERM once `stop` is set, and SIGKILL after `timeout`.
pub fn supervise_process(
    mut command: Command,
    timeout: Option<Duration>,
    stop: &AtomicBool,
) -> io::Result<ProcessExit> {
    command.process_group(0);
    #[cfg(target_os = "linux")]
    set_parent_death_signal(&mut command);
    let start_time = Instant::now();
    let child = command.spawn().map_err(|error| {
        let program = command.get_program().display();
        io::Error::new(error.kind(), format!("cannot start {program}: {error}"))
    });
    let pid = child?.id() as pid_t;
    let (mut timed_out, mut has_sent_sigterm) = (false, false);
    let seconds = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || sender.send(wait_for_exit(pid).map(|()| start_time.elapsed())));
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {}
                result => return result.map_err(io::Error::other)?,
            }
            if !has_sent_sigterm && stop.load(Relaxed) {
                has_sent_sigterm = true;
                signal_group(pid, SIGTERM);
            }
            if !timed_out && timeout.is_some_and(|timeout| start_time.elapsed() > timeout) {
                timed_out = true;
                signal_group(pid, SIGKILL);
            }
        }
    })?
    .as_secs_f64();
    signal_group(pid, SIGKILL);
    let (status, peak_bytes) = reap_child(pid)?;
    // A cluster scheduler signals all processes at once, so the child may exit before `stop` is
    // set.
    let signalled = status.signal().is_some_and(|signal| STOP_SIGNALS.contains(&signal));
    let interrupted = signalled || stop.load(Relaxed);
    let (wait_status, peak_bytes) = (status.into_raw(), Some(peak_bytes));
    Ok(ProcessExit { wait_status, timed_out, interrupted, seconds, peak_bytes })
}

impl ProcessOutput {
    pub fn get_status(&self) -> ExitStatus {
        ExitStatus::from_raw(self.exit.wait_status)
    }

    /// Returns the exit status, followed by the end of standard error, or of standard output if the
    /// former is empty.
    pub fn format_error(&self) -> String {
        let text = [&self.stderr, &self.stdout].map(|file| read_tail(file, 4000));
        let said = text.iter().map(|text| text.trim()).find(|text| !text.is_empty());
        said.map_or(self.get_status().to_string(), |text| format!("{}\n{text}", self.get_status()))
    }

    /// Returns the last 4 MiB of standard output, followed by those of standard error.
    pub fn read_output(&self) -> String {
        [&self.stdout, &self.stderr].map(|file| read_tail(file, 4 << 20)).join("\n")
    }
}

fn read_tail(mut file: &File, length: u64) -> String {
    let mut bytes = Vec::new();
    let read = file.metadata().and_then(|metadata| {
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(length)))?;
        file.read_to_end(&mut bytes)
    });
    read.map_or_else(|error| error.to_string(), |_| String::from_utf8_lossy(&bytes).into())
}

/// Makes the kernel kill the child of `command` when the calling thread exits, even by SIGKILL.
#[cfg(target_os = "linux")]
fn set_parent_death_signal(command: &mut Command) {
    let parent = std::process::id();
    let request_signal = move || {
        // SAFETY: the call takes no pointers.
        if unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL as libc::c_ulong) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // The parent may have exited before the `prctl` call.
        let is_orphan = std::os::unix::process::parent_id() != parent;
        if is_orphan { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(request_signal) };
}

fn signal_group(leader: pid_t, signal: i32) {
    // SAFETY: the call takes no pointers. It fails only if the group has no process left.
    unsafe { libc::killpg(leader, signal) };
}

/// Blocks until the child `pid` has exited, without reaping it.
fn wait_for_exit(pid: pid_t) -> io::Result<()> {
    let mut signal_info = std::mem::MaybeUninit::uninit();
    let flags = libc::WEXITED | libc::WNOWAIT;
    // SAFETY: the pointer is valid for writing a `siginfo_t`.
    while unsafe { libc::waitid(libc::P_PID, pid as libc::id_t, signal_info.as_mut_ptr(), flags) }
        != 0
    {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

/// Reaps the exited child `pid`. Returns its exit status and its peak resident size in bytes.
fn reap_child(pid: pid_t) -> io::Result<(ExitStatus, u64)> {
    // SAFETY: `rusage` contains only integers, so the all-zero value is valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers refer to live values of the types that `wait4` writes.
    if unsafe { libc::wait4(pid, &mut status, 0, &mut usage) } != pid {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage.ru_maxrss as u64 * MAXRSS_UNIT))
}
