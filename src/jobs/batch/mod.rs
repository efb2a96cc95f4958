//! Runs the checks of a job file in separate processes, and records finished jobs in a journal.
//!
//! Invariant: the journal contains only jobs that were not interrupted, each with the fingerprint
//! of its input files. An entry is reused only for the same fingerprint and the same build.

mod output_directory;

mod journal;

mod plan;
mod report;
mod row;
mod scheduler;
mod shard;
mod stale_reports;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use journal::Journal;
pub use journal::{JournalContents, JournalEntry};
use output_directory::{OutputDirectory, TRAIL_EXTENSIONS};
use plan::Job;
pub use report::BatchReport;
use row::{JobRow, JobState, JobTask};
use scheduler::ResourceRequest;
pub use shard::JobShard;
use stale_reports::{RemovedReports, has_journal_entries, list_report_paths};

use super::case::{JobQuery, ModelSpec};
use super::inputs::{JobInputs, get_contents_hash};
use super::job_result::run_lariat;
use super::limits::JobLimits;
use super::toml_document::{TomlDocument, get_default_output_directory};
use super::{JobResult, JobVerdict, RunnerContext, remove_file_if_exists, remove_report};
use crate::diagnostics::{Diagnostic, FileId, Sources};

/// The minimum default memory limit of a job, even if it reduces the number of concurrent jobs.
const MIN_DEFAULT_MEMORY: usize = 256 << 20;

pub struct BatchRunner<'a> {
    title: String,
    shard: Option<JobShard>,
    shared: BatchContext<'a>,
    tasks: Vec<JobTask>,
    /// The state of each element of `tasks`.
    states: Vec<JobState>,
    journal: Journal,
    removed_reports: RemovedReports,
    pub warnings: Vec<Diagnostic>,
}

/// The read-only data that all running jobs share.
struct BatchContext<'a> {
    context: RunnerContext<'a>,
    root: PathBuf,
    directory: OutputDirectory,
    inputs: HashMap<ModelSpec, JobInputs>,
}

impl<'a> BatchRunner<'a> {
    /// Reads the job file `file`, and loads the journal entries of its jobs. Returns `None` if
    /// `host.stop` is set before the models have been read.
    pub fn open_batch(
        sources: &Sources,
        file: FileId,
        output: Option<PathBuf>,
        shard: Option<JobShard>,
        deny_warnings: bool,
        context: RunnerContext<'a>,
    ) -> Result<Option<BatchRunner<'a>>, Diagnostic> {
        let remove_reports = |_: &Diagnostic| remove_stale_reports(sources, file, output.clone());
        let document = TomlDocument::parse(sources, file).inspect_err(remove_reports)?;
        let (root, mut jobs) = plan::read_jobs(&document).inspect_err(remove_reports)?;
        let title = document.read_title().inspect_err(remove_reports)?;
        let configured_output = document.read_output_directory().inspect_err(remove_reports)?;
        let output = output.unwrap_or(configured_output);
        let mut warnings = check_resource_requests(&jobs, context);
        let directory = OutputDirectory::create_directory(output)?;
        let mut entries =
            output_directory::read_latest_entries(&directory.display_path, &mut warnings)?;
        let journal = directory.open_journal(shard)?;
        let mut removed_reports = RemovedReports::default();
        if !entries.is_empty() {
            let models: HashSet<_> = jobs.iter().map(|job| &job.case.model_spec.model).collect();
            let paths = models.into_iter().map(|model| root.join(model));
            let paths = Vec::from_iter(paths.chain([sources.get_file_name(file).into()]));
            removed_reports = RemovedReports::remove_reports(&directory.display_path, &paths)?;
        }

        let mut inputs = HashMap::new();
        read_inputs(&jobs, &root, context, &mut inputs);
        if !context.stop.load(Relaxed) {
            plan::check_macros(&mut jobs, &inputs)?;
            read_inputs(&jobs, &root, context, &mut inputs);
        }
        if context.stop.load(Relaxed) {
            return Ok(None);
        }
        let jobs = plan::expand_patterns(jobs, &inputs)?.into_iter().enumerate();
        let shard_jobs =
            jobs.filter(|(index, _)| shard.is_none_or(|shard| shard.contains_job(*index)));
        let jobs: Vec<Job> = shard_jobs.map(|(_, job)| job).collect();
        let default_threads = (context.cores / jobs.len().max(1)).max(1);
        let task = |job: Job| JobTask {
            id: job.compute_id(),
            limits: compute_limits(&job, default_threads, context),
            job,
            deny_warnings,
        };
        let tasks: Vec<JobTask> = jobs.into_iter().map(task).collect();

        let shared = BatchContext { context, root, directory, inputs };
        warnings.extend(check_builds(&tasks, &entries));
        let state = |task: &JobTask| {
            let entry =
                entries.remove(&task.id).filter(|entry| shared.is_entry_current(task, entry));
            entry.map_or(JobState::NotRun, JobState::Recorded)
        };
        let states = tasks.iter().map(state).collect();
        Ok(Some(BatchRunner {
            title,
            shard,
            shared,
            tasks,
            states,
            journal,
            removed_reports,
            warnings,
        }))
    }

    /// Returns the paths of the models and their included files.
    pub fn list_input_paths(&self) -> Vec<PathBuf> {
        let BatchContext { inputs, root, .. } = &self.shared;
        let paths: HashSet<_> =
            inputs.values().flat_map(|job_inputs| job_inputs.list_paths(root)).collect();
        paths.into_iter().collect()
    }

    pub fn list_output_paths(&self) -> Vec<PathBuf> {
        list_report_paths(&self.shared.directory.display_path).collect()
    }

    /// Recreates the removed reports with their modes; for a shard, removes the reports. Must be
    /// called before the first write, after checking that no report is an input file.
    pub fn reset_reports(&mut self) -> Result<(), Diagnostic> {
        match self.shard {
            Some(_) => self.list_output_paths().iter().try_for_each(|path| remove_report(path)),
            None => std::mem::take(&mut self.removed_reports).recreate_reports(),
        }
    }

    pub fn create_report(&self) -> BatchReport<'_> {
        BatchReport::new(&self.title, self.shard, &self.shared.directory, &self.tasks, &self.states)
    }

    /// Imports the newer results and their trails from the output directory `other`.
    pub fn merge_results(&mut self, other: &Path) -> Result<(), Diagnostic> {
        if Journal::list_journals(other)?.is_empty() {
            return Err(Diagnostic::new_error(None, format!("{} has no journal", other.display())));
        }
        let mut entries = output_directory::read_latest_entries(other, &mut self.warnings)?;
        self.warnings.extend(check_builds(&self.tasks, &entries));
        for (task, state) in self.tasks.iter().zip(&mut self.states) {
            let is_newer = |entry: &JournalEntry| {
                self.shared.is_entry_current(task, entry)
                    && state
                        .get_entry()
                        .is_none_or(|current| current.finished_at < entry.finished_at)
            };
            if let Some(entry) = entries.remove(&task.id).filter(is_newer) {
                self.shared.directory.copy_trails(&task.id, other)?;
                self.journal.append_entry(&entry)?;
                *state = JobState::Recorded(entry);
            }
        }
        Ok(())
    }

    /// Discards the results that another run could change, or all results if `rerun_all` is set.
    /// Returns the number of jobs to run.
    pub fn discard_outdated_results(&mut self, rerun_all: bool) -> Result<usize, Diagnostic> {
        let directory = &self.shared.directory;
        for (task, state) in self.tasks.iter().zip(&mut self.states) {
            if rerun_all {
                directory.remove_checkpoints(&task.id)?;
            }
            if rerun_all
                || !state.get_entry().is_some_and(|entry| task.can_reuse_entry(entry, directory))
            {
                *state = JobState::NotRun;
            }
        }
        Ok(self.states.iter().filter(|state| state.get_entry().is_none()).count())
    }

    /// Runs the jobs that have no result. Calls `on_progress` after each job, with a progress line
    /// and the current report.
    pub fn run_jobs(
        &mut self,
        mut on_progress: impl FnMut(&str, BatchReport),
    ) -> Result<(), Diagnostic> {
        let BatchRunner { title, shard, shared, tasks, states, journal, .. } = self;
        let to_request = |JobLimits { threads, memory_limit: memory, .. }| ResourceRequest {
            cores: threads,
            memory: memory.unwrap_or(shared.context.memory),
        };
        let pending = (0..tasks.len()).filter(|&index| states[index].get_entry().is_none());
        let pending: Vec<_> =
            pending.map(|index| (index, to_request(tasks[index].limits))).collect();
        let capacity =
            ResourceRequest { cores: shared.context.cores, memory: shared.context.memory };
        let mut result = Ok(());
        let execute = |index: usize| shared.execute_task(&tasks[index]);
        scheduler::run_scheduled_jobs(
            pending,
            capacity,
            shared.context.stop,
            execute,
            |index, state| {
                if let (JobState::Finished(entry), Ok(())) = (&state, &result) {
                    result = journal.append_entry(entry).and_then(|()| {
                        match entry.result.verdict.is_definite() {
                            true => shared.directory.remove_checkpoints(&entry.job),
                            false => Ok(()),
                        }
                    });
                    // Stop after a journal error, because further results could not be recorded.
                    shared.context.stop.fetch_or(result.is_err(), Relaxed);
                }
                states[index] = state;
                let line =
                    JobRow { task: &tasks[index], state: &states[index] }.format_progress_line();
                on_progress(
                    &line,
                    BatchReport::new(title, *shard, &shared.directory, tasks, states),
                );
            },
        );
        result
    }
}

impl BatchContext<'_> {
    fn get_inputs(&self, task: &JobTask) -> &JobInputs {
        &self.inputs[&task.job.case.model_spec]
    }

    /// Returns whether `entry` was computed by this build for the current inputs of `task`. Without
    /// a fingerprint, only an indefinite verdict is reused.
    fn is_entry_current(&self, task: &JobTask, entry: &JournalEntry) -> bool {
        entry.build.as_deref() == Some(crate::get_build_id())
            && entry.fingerprint == self.get_inputs(task).fingerprint
            && (entry.fingerprint.is_some() || !entry.result.verdict.is_definite())
    }

    fn execute_task(&self, task: &JobTask) -> JobState {
        let (context, case) = (self.context, &task.job.case);
        let result = match self.prepare_task_options(task) {
            Ok(options) => {
                run_lariat(context, context.executable, &self.root, case, &task.limits, options)
            }
            Err(error) => Some(JobResult::from_unstarted_run(JobVerdict::Crashed, error.message)),
        };
        let Some(result) = result else { return JobState::Aborted("interrupted") };
        if self.get_inputs(task).have_changed(
            &case.model_spec,
            &self.root,
            task.limits.get_kill_timeout(),
            context,
        ) {
            return JobState::Aborted("its files changed while the batch ran");
        }
        JobState::Finished(JournalEntry {
            job: task.id.clone(),
            fingerprint: self.get_inputs(task).fingerprint.clone(),
            build: Some(crate::get_build_id().into()),
            finished_at: humantime::format_rfc3339_micros(SystemTime::now()).to_string(),
            limits: task.limits,
            result,
        })
    }

    /// Removes the old trails and outdated checkpoints of `task`. Returns the options for its
    /// search and its output paths.
    fn prepare_task_options(&self, task: &JobTask) -> Result<Vec<String>, Diagnostic> {
        let mut options = task.job.list_search_arguments();
        for extension in
            TRAIL_EXTENSIONS.into_iter().filter(|_| task.job.case.query != JobQuery::Explore)
        {
            remove_file_if_exists(&self.directory.get_trail_path(&task.id, extension))?;
            options.push(format!(
                "--{extension}={}",
                self.directory.get_trail_path(&task.id, extension).display()
            ));
        }
        if let Some((interval, fingerprint)) =
            task.job.options.checkpoint.zip(self.get_inputs(task).fingerprint.as_ref())
        {
            let directory = self
                .directory
                .prepare_checkpoint_directory(&task.id, get_contents_hash(fingerprint))?;
            options.push(format!("--checkpoint={}", directory.display()));
            options.extend(
                interval.map(|interval| format!("--checkpoint-every={}ms", interval.as_millis())),
            );
        }
        Ok(options)
    }
}

/// Returns a warning if some of the `entries` for `tasks` were recorded by another build.
fn check_builds(tasks: &[JobTask], entries: &HashMap<String, JournalEntry>) -> Option<Diagnostic> {
    let recorded = tasks.iter().filter_map(|task| entries.get(&task.id));
    let count =
        recorded.filter(|entry| entry.build.as_deref() != Some(crate::get_build_id())).count();
    let message = format!("results from another build of lariat must be checked again: {count}");
    (count > 0).then(|| Diagnostic::new_warning(None, message))
}

/// Removes the reports of the previous run after the job file `file` was rejected, so that they
/// cannot be mistaken for current results.
fn remove_stale_reports(sources: &Sources, file: FileId, output: Option<PathBuf>) {
    let configured_output = || {
        TomlDocument::parse(sources, file)
            .and_then(|document| document.read_output_directory())
            .ok()
    };
    let directory = output
        .or_else(configured_output)
        .unwrap_or(get_default_output_directory(Path::new(sources.get_file_name(file))));
    if has_journal_entries(&directory) {
        // The error in the job file takes precedence over a removal error.
        let _ = RemovedReports::remove_reports(&directory, &[sources.get_file_name(file).into()]);
    }
}

/// Adds to `inputs` each model of `jobs` that it does not contain.
fn read_inputs(
    jobs: &[Job],
    root: &Path,
    context: RunnerContext,
    inputs: &mut HashMap<ModelSpec, JobInputs>,
) {
    let mut timeouts = HashMap::new();
    for job in jobs.iter().filter(|job| !inputs.contains_key(&job.case.model_spec)) {
        timeouts.insert(&job.case.model_spec, compute_limits(job, 1, context).get_kill_timeout());
    }
    let models = Vec::from_iter(timeouts);
    scheduler::run_scheduled_jobs(
        (0..models.len()).map(|index| (index, ResourceRequest { cores: 1, memory: 0 })),
        ResourceRequest { cores: context.cores, memory: 0 },
        context.stop,
        |index| JobInputs::from_model(models[index].0, root, models[index].1, context),
        |index, job_inputs| drop(inputs.insert(models[index].0.clone(), job_inputs)),
    );
}

/// Returns the limits that `job` requests, capped by `host`. The default memory limit is
/// proportional to the thread count.
fn compute_limits(job: &Job, default_threads: usize, context: RunnerContext) -> JobLimits {
    let threads = job.options.threads.unwrap_or(default_threads).min(context.cores);
    let default_memory = (context.memory / context.cores * threads).max(MIN_DEFAULT_MEMORY);
    let memory = job.options.memory_limit.unwrap_or(default_memory).min(context.memory);
    JobLimits { threads, memory_limit: Some(memory), timeout: job.options.timeout }
}

fn check_resource_requests(jobs: &[Job], context: RunnerContext) -> Vec<Diagnostic> {
    let oversized = jobs.iter().map(|job| job.options).find(|options| {
        options.threads > Some(context.cores) || options.memory_limit > Some(context.memory)
    });
    let (cores, memory) = (context.cores, super::table::format_size(context.memory as u64));
    let message = format!(
        "jobs request more than --cores or --memory allows, and are limited to {cores} threads and {memory}"
    );
    oversized.map(|options| Diagnostic::new_warning(options.span, message)).into_iter().collect()
}
