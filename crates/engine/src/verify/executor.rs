//! The thread pool that runs searches, and the watchdog that enforces their limits.

use std::cell::RefCell;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, RecvTimeoutError};
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{ProgressCallback, SearchLimits, VerifyError, VerifyOptions};
use crate::checkpoint::{CheckpointError, CheckpointSequence, resume_search};
use crate::distributed::{Communicator, DistributedCoordinator};
use crate::product::Product;
use crate::search::{
    Collectives, Coordinator, Local, SearchContext, SearchControl, SearchProgress, SearchResult,
    Stop,
};
use crate::support::{MemoryLimit, get_address_space_limit, get_mappable_bytes};

/// The worker stack size, which suffices to compile the most deeply nested expression that a front
/// end accepts.
const WORKER_STACK_BYTES: usize = if cfg!(debug_assertions) { 64 << 20 } else { 24 << 20 };
/// The minimum ratio of the mappable address space to the total size of the worker stacks, by
/// default.
const STACK_DIVISOR: usize = 3;
/// The interval at which the watchdog checks the deadline and the memory limit.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The ratio of the memory limit to the maximum size of the checkpoint writer's queue.
const QUEUE_DIVISOR: usize = 128;

pub struct SearchExecutor<'a> {
    pub settings: &'a VerifyOptions,
    report_progress: RefCell<ProgressCallback<'a>>,
    pub pool: ThreadPool,
    memory_limit: MemoryLimit,
    pub communicator: Communicator<'a>,
    pub deadline: Option<Instant>,
}

impl<'a> SearchExecutor<'a> {
    pub fn new(
        settings: &'a VerifyOptions,
        report_progress: ProgressCallback<'a>,
    ) -> Result<SearchExecutor<'a>, VerifyError> {
        let thread_count = settings.thread_count.unwrap_or_else(|| {
            let core_count = std::thread::available_parallelism().map_or(1, usize::from);
            core_count.min(get_mappable_bytes() / STACK_DIVISOR / WORKER_STACK_BYTES).max(1)
        });
        let limit_bytes =
            settings.memory_limit.unwrap_or_else(|| MemoryLimit::from_free_memory().bytes);
        Ok(SearchExecutor {
            settings,
            report_progress: report_progress.into(),
            pool: ThreadPoolBuilder::new()
                .num_threads(thread_count)
                .stack_size(WORKER_STACK_BYTES)
                .build()?,
            memory_limit: MemoryLimit {
                bytes: limit_bytes.min(get_address_space_limit().unwrap_or(usize::MAX)),
            },
            communicator: Communicator::new(settings.transport.as_deref()),
            deadline: settings.timeout.and_then(|time| {
                settings.start_time.unwrap_or_else(Instant::now).checked_add(time)
            }),
        })
    }

    pub fn get_limits(&self) -> SearchLimits {
        SearchLimits { memory_bytes: self.memory_limit.bytes, timeout: self.settings.timeout }
    }

    /// As [`SearchExecutor::run_search`], for a search of `product` that resumes from and saves the
    /// checkpoints named `key`. `ignores_deadline` is for finding the path to a known violation.
    ///
    /// Another build may have different semantics, so its checkpoint is trusted only for violations,
    /// which are replayed. Any other result comes from a new search.
    pub fn run_resumable_search(
        &self,
        name: &str,
        key: &str,
        product: &Product,
        ignores_deadline: bool,
        search: impl Fn(SearchContext) -> SearchResult + Sync,
    ) -> Result<SearchResult, VerifyError> {
        let run_from_checkpoint = |checkpoints: Option<CheckpointSequence>| {
            let checkpoints = checkpoints.as_ref();
            self.run_with_watchdog(name, checkpoints, ignores_deadline, |context| {
                resume_search(product, checkpoints, context, &search)
            })
        };
        let (mut checkpoints, mut resumed_from) = (self.open_checkpoints(key)?, None);
        if checkpoints
            .as_ref()
            .is_some_and(|checkpoints| checkpoints.is_from_other_build && !checkpoints.is_finished)
        {
            let result = run_from_checkpoint(checkpoints)?;
            let is_suspended = result.stop.is_some_and(|stop| stop != Stop::Overflow);
            if is_suspended || result.witnesses.iter().all(Option::is_some) {
                return Ok(result);
            }
            // Every rank must have closed its files before any rank lists the directory.
            self.communicator.all_gather(());
            (checkpoints, resumed_from) =
                (self.open_checkpoints(key)?, result.statistics.resumed_from);
        }
        checkpoints
            .iter_mut()
            .filter(|checkpoints| checkpoints.is_from_other_build)
            .for_each(CheckpointSequence::ignore_latest_checkpoint);
        let mut result = run_from_checkpoint(checkpoints)?;
        result.statistics.resumed_from = result.statistics.resumed_from.or(resumed_from);
        Ok(result)
    }

    /// Returns the sequence of checkpoints named `key`, or `None` if checkpoints are off.
    fn open_checkpoints(&self, key: &str) -> Result<Option<CheckpointSequence<'a>>, VerifyError> {
        let (directory, rank_and_size) = (
            self.settings.checkpoint_directory.as_deref(),
            (self.communicator.rank, self.communicator.count),
        );
        let open_sequence = |directory| {
            CheckpointSequence::open_latest_checkpoint(
                directory,
                key,
                rank_and_size,
                self.memory_limit.bytes / QUEUE_DIVISOR,
            )
        };
        let checkpoints =
            self.communicator.all_reduce_error(directory.map(open_sequence).transpose())?;
        let latest = checkpoints.as_ref().and_then(CheckpointSequence::get_latest_id);
        if self.communicator.all_gather(latest).iter().any(|&other| other != latest) {
            return Err(CheckpointError::NotShared.into());
        }
        Ok(checkpoints)
    }

    /// Returns the result of `search`, which runs on the workers while this thread enforces the limits
    /// and reports progress under `name`.
    pub fn run_search<T: Send>(
        &self,
        name: &str,
        search: impl FnOnce(SearchContext) -> T + Send,
    ) -> T {
        self.run_with_watchdog(name, None, false, search)
    }

    pub fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Returns the reason that stops all further searches: an interrupt or the deadline.
    fn get_global_stop_reason(&self) -> Option<Stop> {
        let is_interrupted =
            self.settings.interrupt_flag.as_ref().is_some_and(|flag| flag.load(Relaxed));

        is_interrupted
            .then_some(Stop::Interrupted)
            .or(self.is_past_deadline().then_some(Stop::Time))
    }

    fn run_with_watchdog<T: Send>(
        &self,
        name: &str,
        checkpoints: Option<&CheckpointSequence>,
        ignores_deadline: bool,
        search: impl FnOnce(SearchContext) -> T + Send,
    ) -> T {
        let (control, (sender, receiver)) = (SearchControl::default(), channel::bounded(1));
        let (control, memory_limit, ablation_flags, communicator) =
            (&control, self.memory_limit, self.settings.ablation_flags, self.communicator);
        let run_on_workers = move || {
            let distributed = DistributedCoordinator::new(communicator, control, memory_limit);
            let coordinator: &dyn Coordinator =
                distributed.as_ref().map_or(&Local, |coordinator| coordinator);
            search(SearchContext {
                control,
                memory_limit,
                ablation_flags,
                coordinator,
                checkpoint_sink: None,
            })
        };
        if ignores_deadline {
            control.disable_timeout();
        }
        self.get_global_stop_reason().into_iter().for_each(|stop| control.request_stop(stop));
        let result = self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(run_on_workers())));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Err(RecvTimeoutError::Timeout) => {}
                    result => return result,
                }
                // A search that ignores the deadline must still stop at the memory limit.
                self.get_global_stop_reason()
                    .into_iter()
                    .for_each(|stop| control.request_stop(stop));
                if self.memory_limit.get_available_bytes() == 0 {
                    control.request_stop(Stop::Memory);
                } else if control.check_cancellation().is_ok()
                    && checkpoints.is_some_and(CheckpointSequence::should_pause)
                {
                    control.request_pause();
                }
                let progress = control.get_progress();
                let state_count = progress.states * self.communicator.count;
                self.report_progress.borrow_mut()(
                    name,
                    SearchProgress { states: state_count, ..progress },
                );
            }
        });
        result.expect("the scope propagates a panic of the search")
    }
}
