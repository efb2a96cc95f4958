//! The process-level setup of a search: MPI ranks, stop signals and the checkpoint directory.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use lariat::checkpoint::{CheckpointDirectory, RunKey, find_differing_key, read_run_key};
use lariat::diagnostics::{Diagnostic, Sources};
use lariat::distributed::{Communicator, Transport, check_rank_count};
use lariat::search::Collectives;
use lariat::support::MemoryLimit;
use lariat::verify::{ProgressCallback, VerifyError, VerifyOptions};

use super::{SearchArgs, get_error_status, progress};
use crate::cli::signals::register_stop_signals;
use crate::cli::{CliStatus, print_diagnostic, report_error, suppress_diagnostics};

#[derive(clap::Args)]
pub struct LaunchArgs {
    #[command(flatten)]
    pub search: SearchArgs,
    /// Save checkpoints in this directory, periodically and when stopped, and resume from them
    #[arg(long, value_name = "DIR")]
    pub checkpoint: Option<PathBuf>,
    /// The interval between checkpoints
    #[arg(long, value_name = "DURATION", default_value = "10m", requires = "checkpoint", value_parser = humantime::parse_duration)]
    checkpoint_every: Duration,
    /// Distribute the search over the ranks that mpirun or srun has started
    #[arg(long)]
    mpi: bool,
}

pub struct SearchLauncher<'a> {
    args: &'a LaunchArgs,
    start_time: Instant,
    network: Option<Arc<dyn Transport>>,
    has_compared_run_keys: Cell<bool>,
}

#[cfg(feature = "mpi")]
fn start_mpi() -> Result<Arc<dyn Transport>, &'static str> {
    let network = lariat::distributed::MpiTransport::initialize()?;
    // After a panic, the other ranks would block forever. The MPI launcher kills them when one
    // process exits.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(CliStatus::InternalFault as i32)
    }));
    Ok(Arc::new(network))
}

#[cfg(not(feature = "mpi"))]
fn start_mpi() -> Result<Arc<dyn Transport>, &'static str> {
    Err("this lariat was built without MPI; install an MPI library and libclang, and then run \
         `cargo install --locked --path . --features mpi`")
}

fn report_usage_error(message: &str) -> CliStatus {
    report_error(message, CliStatus::BadInput)
}

impl LaunchArgs {
    /// Runs `command` on every rank. Only rank 0 returns its exit status; the others return
    /// success.
    pub fn run_on_ranks(
        &self,
        command: impl FnOnce(&SearchLauncher) -> Result<CliStatus, CliStatus>,
    ) -> Result<CliStatus, CliStatus> {
        let start_time = Instant::now();
        let network = self.mpi.then(start_mpi).transpose();
        let network = network.map_err(report_usage_error)?;
        let launcher = SearchLauncher {
            args: self,
            start_time,
            network,
            has_compared_run_keys: Cell::new(false),
        };
        if self.mpi {
            check_rank_count(launcher.get_communicator().count, |name| std::env::var(name).ok())
                .map_err(|message| report_usage_error(&message))?;
        }
        if !launcher.is_root_rank() {
            suppress_diagnostics();
        }
        let result = command(&launcher);
        if !launcher.has_compared_run_keys.get() {
            launcher.get_communicator().all_gather(None::<RunKey>);
        }
        if launcher.is_root_rank() { result } else { Ok(CliStatus::Holds) }
    }
}

impl SearchLauncher<'_> {
    fn get_communicator(&self) -> Communicator<'_> {
        Communicator::new(self.network.as_deref())
    }

    /// Returns whether this is rank 0, which prints the report.
    pub fn is_root_rank(&self) -> bool {
        self.get_communicator().rank == 0
    }

    /// Returns the key of the run that is stored in the `--checkpoint` directory, if there is one.
    pub fn read_stored_run_key(&self) -> Option<RunKey> {
        read_run_key(self.args.checkpoint.as_ref()?)
    }

    /// Checks that all ranks have the same `run` key, build and checkpoint directory.
    fn compare_run_keys(&self, mut run_key: RunKey) -> Result<(), CliStatus> {
        run_key.insert("lariat build".into(), lariat::get_build_id().into());
        run_key.insert("checkpoint directory".into(), format!("{:?}", self.args.checkpoint));
        self.has_compared_run_keys.set(true);
        for (rank, other) in
            self.get_communicator().all_gather(Some(run_key.clone())).iter().enumerate()
        {
            let Some(other) = other else {
                return Err(report_usage_error(&format!("rank {rank} cannot read its input")));
            };
            if let Some(name) = find_differing_key(&run_key, other) {
                let [expected, found] =
                    [&run_key, other].map(|run_key| run_key.get(name).map_or("", String::as_str));
                return Err(report_usage_error(&format!(
                    "rank {rank} differs from rank 0 in its {name}: `{found}` instead of `{expected}`"
                )));
            }
        }
        Ok(())
    }

    /// Returns an equal share of the free memory if several ranks run on this host.
    fn divide_host_memory(&self) -> Option<usize> {
        let host = self.network.as_ref().and_then(|_| sysinfo::System::host_name().ok());
        let hosts = self.get_communicator().all_gather(host.clone());
        let local_rank_count = hosts.iter().filter(|&other| *other == host).count();
        (local_rank_count > 1).then(|| MemoryLimit::from_free_memory().bytes / local_rank_count)
    }

    fn open_checkpoint_directory(
        &self,
        run_key: &RunKey,
    ) -> Result<Option<Arc<CheckpointDirectory>>, VerifyError> {
        let Some(path) = &self.args.checkpoint else { return Ok(None) };
        let report = |text: &str| {
            print_diagnostic(&Diagnostic::new_warning(None, text), &Sources::default())
        };
        let mut directory = CheckpointDirectory::new(
            path,
            run_key,
            lariat::get_build_id(),
            self.args.checkpoint_every,
            report,
        );
        self.get_communicator().all_reduce_error(if self.is_root_rank() {
            directory.acquire_lock(run_key)
        } else {
            Ok(())
        })?;
        self.get_communicator().all_reduce_error(directory.check_directory_access())?;
        Ok(Some(Arc::new(directory)))
    }

    /// Calls `search` with the settings for `run`. From this call on, a stop signal ends the search
    /// as incomplete.
    pub fn run_search<T>(
        &self,
        run_key: &RunKey,
        search: impl FnOnce(VerifyOptions, ProgressCallback) -> Result<T, VerifyError>,
    ) -> Result<T, CliStatus> {
        self.compare_run_keys(run_key.clone())?;
        let interrupt = Arc::new(AtomicBool::new(false));
        register_stop_signals(&interrupt).expect("the stop signals can be caught");
        let memory = self.args.search.memory.or(self.divide_host_memory());
        let result = self.open_checkpoint_directory(run_key).and_then(|checkpoints| {
            let settings = VerifyOptions {
                memory_limit: memory,
                start_time: Some(self.start_time),
                interrupt_flag: Some(interrupt),
                checkpoint_directory: checkpoints,
                transport: self.network.clone(),
                ..self.args.search.to_settings()
            };
            match self.is_root_rank() {
                true => progress::show_progress(|observer| search(settings, observer)),
                false => search(settings, &mut |_, _| {}),
            }
        });
        result.map_err(|error| match (&error, &self.args.checkpoint) {
            (VerifyError::Checkpoint(cause), Some(path)) => report_usage_error(&format!(
                "cannot use the checkpoint in {}: {cause}",
                path.display()
            )),
            _ if get_error_status(&error) != CliStatus::BadInput => {
                print_diagnostic(
                    &Diagnostic::new_error(None, error.to_string()),
                    &Sources::default(),
                );
                if self.get_communicator().count > 1 {
                    // As after a panic, the other ranks may be blocked.
                    std::process::exit(get_error_status(&error) as i32);
                }
                get_error_status(&error)
            }
            _ => report_usage_error(&error.to_string()),
        })
    }
}
