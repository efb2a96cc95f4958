//! Comparison studies: repeated runs of every tool configuration on every case.
//!
//! One process runs at a time. Each round runs all configurations on each case, starting with a
//! different configuration, so that drift in machine speed affects them equally.

mod canvas;
mod external_tool;
mod machine;
mod output;
mod pan_sizes;
mod plan;
mod plots;
mod problem;
mod results;
mod series;
mod spin;
mod tables;
mod tool;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use plan::StudyPlan;
pub use results::StudyResults;
use series::RunSeries;

use super::table::{format_number, format_size, sanitize_line};
use super::toml_document::TomlDocument;
use super::{RunnerContext, create_io_error, remove_report};
use crate::diagnostics::{Diagnostic, FileId, Sources};

pub struct StudyRunner<'a> {
    context: RunnerContext<'a>,
    plan: StudyPlan,
    /// Names and values that describe the machine and the tool versions.
    environment: Vec<(String, String)>,
    /// Indexed by case, then by configuration. `None` if the tool does not support the case.
    series: Vec<Vec<Option<RunSeries>>>,
}

/// The command-line options that override the study file.
#[derive(Default)]
pub struct StudyOverrides {
    pub output: Option<PathBuf>,
    pub repeats: Option<usize>,
    /// Selects the cases whose group, name or model contains one of these strings.
    pub only: Vec<String>,
}

impl<'a> StudyRunner<'a> {
    /// Reads the study file `file`, and queries the version of each tool. Writes no file.
    pub fn open_study(
        sources: &Sources,
        file: FileId,
        overrides: &StudyOverrides,
        context: RunnerContext<'a>,
    ) -> Result<StudyRunner<'a>, Diagnostic> {
        let mut plan = plan::read_plan(
            &TomlDocument::parse(sources, file)?,
            &output::list_file_names(),
            context,
        )?;
        plan.output = overrides.output.clone().unwrap_or(plan.output);
        plan.repeats = overrides.repeats.unwrap_or(plan.repeats);
        let mut environment = Vec::new();
        if !overrides.only.is_empty() {
            plan.cases.retain(|case| {
                let (title, model) = (case.format_title(), &case.case.model_spec.model);
                overrides.only.iter().any(|text| title.contains(text) || model.contains(text))
            });
            environment.push(("Case filter (--only)".into(), overrides.only.join(", ")));
        }
        if plan.cases.is_empty() {
            return Err(Diagnostic::new_error(
                None,
                format!("--only leaves no case of {}", plan.title),
            ));
        }
        for configuration in &plan.configurations {
            environment.push((
                configuration.tool.name.clone(),
                configuration.tool.query_version(context)?,
            ));
        }
        environment.dedup();
        environment.retain(|(_, value)| !value.is_empty());
        let row = |case| {
            plan.configurations
                .iter()
                .map(|configuration| {
                    configuration.tool.supports_case(case).then(RunSeries::default)
                })
                .collect()
        };
        let series = plan.cases.iter().map(row).collect();
        Ok(StudyRunner { context, plan, environment, series })
    }

    pub fn get_output_directory(&self) -> &Path {
        &self.plan.output
    }

    /// Returns the paths of the models and their included files.
    pub fn get_input_paths(&self) -> &[PathBuf] {
        &self.plan.input_paths
    }

    pub fn list_output_paths(&self) -> Vec<PathBuf> {
        self.plan.file_names.iter().map(|name| self.get_output_directory().join(name)).collect()
    }

    /// Creates the output directory, and records the current description of the machine.
    pub fn prepare_output(&mut self) -> Result<(), Diagnostic> {
        self.environment.splice(..0, machine::describe_machine(self.context.cores));
        std::fs::create_dir_all(self.get_output_directory())
            .map_err(|error| create_io_error("create", self.get_output_directory(), error))?;
        // Remove the plots of an earlier study that this study does not overwrite.
        for (name, text) in self.aggregate_results().render_files() {
            if text.is_none() {
                remove_report(&self.get_output_directory().join(name))?;
            }
        }
        Ok(())
    }

    pub fn aggregate_results(&self) -> StudyResults<'_> {
        StudyResults::new(&self.plan, &self.environment, &self.series)
    }

    /// Runs all rounds. Calls `on_progress` with a progress line after each run.
    pub fn run_rounds(&mut self, mut on_progress: impl FnMut(&str, &StudyRunner)) {
        let (repeats, case_count, configuration_count) =
            (self.plan.repeats, self.plan.cases.len(), self.plan.configurations.len());
        for (round, row) in
            (0..repeats).flat_map(|element| (0..case_count).map(move |row| (element, row)))
        {
            for column in
                (0..configuration_count).map(|offset| (offset + round) % configuration_count)
            {
                if self.context.stop.load(Relaxed) {
                    return;
                }
                let Some(run_series) =
                    self.series[row][column].as_mut().filter(|element| !element.has_failed())
                else {
                    continue;
                };
                let (case, configuration) =
                    (&self.plan.cases[row], &self.plan.configurations[column]);
                let trial = self.plan.create_trial(self.context, case, configuration);
                let result = run_series.run_trial(&configuration.tool, trial);
                let outcome = result.as_ref().map_or("interrupted".into(), |element| {
                    let (verdict, seconds) =
                        (element.verdict.as_str(), format_number(element.seconds));
                    match element.peak_bytes {
                        Some(bytes) => format!("{verdict}, {seconds} s, {}", format_size(bytes)),
                        None => verdict.into(),
                    }
                });
                run_series.runs.extend(result.map(|result| (round + 1, result)));
                let progress =
                    format!("[round {}/{repeats}, case {}/{case_count}]", round + 1, row + 1);
                let line = format!(
                    "{progress} {}, {}: {outcome}",
                    case.format_title(),
                    configuration.name
                );
                on_progress(&sanitize_line(&line), self);
            }
        }
    }
}
