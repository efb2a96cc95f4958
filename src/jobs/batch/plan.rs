//! Expands a job file into its list of jobs.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use crate::diagnostics::{Diagnostic, Span};
use crate::jobs::JobVerdict;
use crate::jobs::case::{self, JobCase, JobQuery, ModelSpec};
use crate::jobs::inputs::JobInputs;
use crate::jobs::limits::{self, MAX_CASES, MAX_THREADS, parse_time};
use crate::jobs::macros::remove_unused_macros;
use crate::jobs::toml_document::{TomlDocument, TomlSection, TomlValue};

const JOB_KEYS: &[&str] = &["expect", "threads", "memory", "time", "checkpoint", "swarm", "seed"];
const TOP_KEYS: &[&str] = &["title", "root", "output", "job"];

#[derive(Clone)]
pub struct Job {
    pub case: JobCase,
    pub options: JobOptions,
}

#[derive(Clone, Copy)]
pub struct JobOptions {
    /// The span of the table that defines the job.
    pub span: Span,
    defines_span: Span,
    expected_verdict: JobVerdict,
    pub threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub timeout: Option<Duration>,
    /// `None` disables checkpoints. `Some(None)` enables them with the default interval.
    pub checkpoint: Option<Option<Duration>>,
    swarm: bool,
    seed: Option<u64>,
}

impl Job {
    pub fn get_expected_verdict(&self) -> JobVerdict {
        match self.options.expected_verdict {
            JobVerdict::Holds => self.case.query.get_success_verdict(),
            other => other,
        }
    }

    /// Returns the options that determine the verdict in addition to the case.
    pub fn list_search_arguments(&self) -> Vec<String> {
        let swarm = self.options.swarm.then(|| "--swarm".into());
        swarm.into_iter().chain(self.options.seed.map(|seed| format!("--seed={seed}"))).collect()
    }

    /// Returns the property and the options that distinguish this job from others on its model.
    pub fn format_query(&self) -> String {
        let model_spec = &self.case.model_spec;
        let mut words = vec![self.case.format_query()];
        words.extend(model_spec.list_define_labels());
        words.extend(model_spec.include.iter().map(|directory| format!("-I {directory}")));
        words.extend(model_spec.language.map(|language| format!("as {language}")));
        words.extend(self.options.swarm.then(|| "swarm".into()));
        words.extend(self.options.seed.map(|seed| format!("seed {seed}")));
        words.join(", ")
    }

    /// Returns the id of the job in journals and in file names. It is the same on every machine.
    pub fn compute_id(&self) -> String {
        let hash =
            xxh3_64(self.case.list_arguments(self.list_search_arguments()).join("\0").as_bytes());
        let stem = Path::new(&self.case.model_spec.model).file_stem().unwrap_or_default();
        let text = format!("{} {}", stem.display(), self.format_query());
        let words = text.split(|character: char| !character.is_ascii_alphanumeric());
        let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        format!("{slug:.48}-{hash:016x}")
    }
}

/// Returns the root directory and the jobs of `document`, with property patterns unexpanded.
pub fn read_jobs(document: &TomlDocument) -> Result<(PathBuf, Vec<Job>), Diagnostic> {
    let keys = [case::CASE_KEYS, JOB_KEYS].concat();
    document.get_top_level().check_keys(&[TOP_KEYS, &keys].concat())?;
    let root = case::read_root(document)?;
    let all_properties = JobQuery::Matching(glob::Pattern::new("*").expect("the pattern is valid"));
    let mut jobs = Vec::new();
    for section in document.list_sections("job", &keys)? {
        let options = read_options(section)?;
        for case in
            case::read_cases(section, &root, all_properties.clone(), MAX_CASES - jobs.len())?
        {
            if options.swarm && case.query == JobQuery::Explore {
                return Err(section
                    .get_required("swarm")?
                    .create_error("a swarm cannot `explore`"));
            }
            jobs.push(Job { case, options });
        }
    }
    if jobs.is_empty() {
        return Err(Diagnostic::new_error(document.get_top_level().span, "the file has no jobs"));
    }
    Ok((root, jobs))
}

fn read_options(section: TomlSection) -> Result<JobOptions, Diagnostic> {
    use JobVerdict::{Found, Holds, Rejected, RunTimeError, Violated};
    let verdicts = [Holds, Violated, RunTimeError, Found, JobVerdict::None, Rejected]
        .map(|verdict| (verdict.as_str(), verdict));
    let (memory, time) = limits::read_limits(section)?;
    let swarm = section.read_optional("swarm", TomlValue::parse_bool)?.unwrap_or(false);
    let checkpoint = section.read_optional("checkpoint", |value| match value.parse_bool() {
        Ok(is_enabled) => Ok(is_enabled.then_some(None)),
        Err(_) => value.parse_with(parse_time).map(|interval| Some(Some(interval))),
    })?;
    let threads = section.read_optional("threads", |value| value.parse_number(1..=MAX_THREADS))?;
    let seed = section.read_optional("seed", |value| value.parse_number(0..=i64::MAX as u64))?;
    // A swarm has no checkpoints, and only a swarm has a seed. Inherited values are ignored.
    if swarm && checkpoint.flatten().is_some() && section.has_own_key("checkpoint") {
        return Err(section.get_required("checkpoint")?.create_error("a swarm has no checkpoints"));
    } else if !swarm && section.has_own_key("seed") {
        return Err(section.get_required("seed")?.create_error("`seed` needs `swarm = true`"));
    }
    Ok(JobOptions {
        span: section.span,
        defines_span: case::get_defines_span(section),
        expected_verdict: section
            .read_optional("expect", |value| value.parse_choice(&verdicts))?
            .unwrap_or(Holds),
        threads: threads.map(|threads| threads as usize),
        memory_limit: memory,
        timeout: time,
        checkpoint: checkpoint.flatten().filter(|_| !swarm),
        seed: seed.filter(|_| swarm),
        swarm,
    })
}

/// Applies [`remove_unused_macros`] to the `jobs` of each table.
pub fn check_macros(
    jobs: &mut [Job],
    inputs: &HashMap<ModelSpec, JobInputs>,
) -> Result<(), Diagnostic> {
    jobs.chunk_by_mut(|left, right| left.options.span == right.options.span).try_for_each(|table| {
        let span = table[0].options.defines_span;
        remove_unused_macros(table.iter_mut().map(|job| &mut job.case), span, inputs)
    })
}

/// Returns `jobs` with one job for each property that a pattern matches. Among jobs with equal ids,
/// the last overrides the others.
pub fn expand_patterns(
    jobs: Vec<Job>,
    inputs: &HashMap<ModelSpec, JobInputs>,
) -> Result<Vec<Job>, Diagnostic> {
    let (mut expanded, mut indices_by_id) = (Vec::new(), HashMap::new());
    for table in jobs.chunk_by(|left, right| left.options.span == right.options.span) {
        let span = table[0].options.span;
        let mut is_empty = true;
        for job in table.iter().flat_map(|job| expand_pattern(job, &inputs[&job.case.model_spec])) {
            is_empty = false;
            match indices_by_id.entry(job.compute_id()) {
                Entry::Occupied(slot) => expanded[*slot.get()] = job,
                Entry::Vacant(_) if expanded.len() == MAX_CASES => {
                    return Err(limits::create_case_limit_error(span));
                }
                Entry::Vacant(slot) => {
                    slot.insert(expanded.len());
                    expanded.push(job);
                }
            }
        }
        if is_empty {
            return Err(Diagnostic::new_error(
                span,
                "no property of these models matches `properties`",
            ));
        }
    }
    reject_unmatched_patterns(&jobs, inputs)?;
    Ok(expanded)
}

/// Returns an error if a property pattern of `jobs` matches in no model of the whole file.
fn reject_unmatched_patterns(
    jobs: &[Job],
    inputs: &HashMap<ModelSpec, JobInputs>,
) -> Result<(), Diagnostic> {
    let matched =
        jobs.iter().filter(|job| !expand_pattern(job, &inputs[&job.case.model_spec]).is_empty());
    let matched: HashSet<&JobQuery> = matched.map(|job| &job.case.query).collect();
    for job in jobs.iter().filter(|job| !matched.contains(&job.case.query)) {
        if let JobQuery::Matching(pattern) = &job.case.query {
            let message = format!("no property of these models matches `{pattern}`");
            return Err(Diagnostic::new_error(job.options.span, message));
        }
    }
    Ok(())
}

/// Returns one job for each property that the pattern of `job` matches. If the model has an error,
/// returns `job` itself, whose run reports that error.
fn expand_pattern(job: &Job, inputs: &JobInputs) -> Vec<Job> {
    let (JobQuery::Matching(pattern), Some(names)) = (&job.case.query, &inputs.listing.properties)
    else {
        return vec![job.clone()];
    };
    let create_job = |name: &String| {
        let case = JobCase { query: JobQuery::Property(name.clone()), ..job.case.clone() };
        Job { case, options: job.options }
    };
    names.iter().filter(|name| pattern.matches(name)).map(create_job).collect()
}
