//! A user-defined tool: command templates with placeholders, and patterns for its output.
//!
//! A command is an argument list that no shell interprets, so placeholder values need no quoting.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::{Captures, Regex, RegexBuilder};

use super::trial::{SetupError, StudyTrial, resolve_program};
use crate::diagnostics::Diagnostic;
use crate::jobs::case::{JobCase, JobQuery};
use crate::jobs::process::ProcessOutput;
use crate::jobs::toml_document::{TomlSection, TomlValue};
use crate::jobs::{JobResult, JobVerdict};

pub struct ExternalTool {
    study_directory: PathBuf,
    command: Vec<String>,
    prepare: Vec<Vec<String>>,
    version: Option<Vec<String>>,
    patterns: OutputPatterns,
}

#[derive(Default)]
struct OutputPatterns {
    holds: Option<Regex>,
    violated: Option<Regex>,
    incomplete: Option<Regex>,
    states: Option<Regex>,
    transitions: Option<Regex>,
}

fn parse_command(value: TomlValue) -> Result<Vec<String>, Diagnostic> {
    if value.raw.as_array().is_none_or(|words| words.is_empty()) {
        return Err(value.create_type_error("a list: the program, and then each argument"));
    }
    value.list_items().into_iter().map(TomlValue::parse_string).collect()
}

fn parse_patterns(value: TomlValue) -> Result<OutputPatterns, Diagnostic> {
    let section =
        value.parse_section(&["holds", "violated", "incomplete", "states", "transitions"])?;
    let pattern = |key, groups: usize| {
        section.read_optional(key, |value| {
            let built =
                RegexBuilder::new(&value.parse_string()?).multi_line(true).crlf(true).build();
            let pattern =
                built.map_err(|error| value.create_error(format!("invalid pattern: {error}")))?;
            let missing_group_error =
                value.create_type_error("a pattern with a capture group for the number");
            (pattern.captures_len() > groups).then_some(pattern).ok_or(missing_group_error)
        })
    };
    Ok(OutputPatterns {
        holds: pattern("holds", 0)?,
        violated: pattern("violated", 0)?,
        incomplete: pattern("incomplete", 0)?,
        states: pattern("states", 1)?,
        transitions: pattern("transitions", 1)?,
    })
}

/// Returns the number in the first group of the last match of `pattern` in `text`. Earlier matches
/// may be progress lines.
pub fn find_last_number(pattern: &Regex, text: &str) -> Option<u64> {
    let digits = pattern.captures_iter(text).last()?.get(1)?.as_str().replace([',', '_', ' '], "");
    digits
        .parse::<f64>()
        .ok()
        .filter(|number| number.fract() == 0.0 && *number >= 0.0)
        .map(|number| number as u64)
}

impl ExternalTool {
    pub fn read_tool(
        section: TomlSection,
        study_directory: &Path,
    ) -> Result<ExternalTool, Diagnostic> {
        let prepare = section.read_optional("prepare", |value| match value.list_items() {
            steps if steps.iter().all(|step| step.raw.is_array()) => {
                steps.into_iter().map(parse_command).collect()
            }
            _ => parse_command(value).map(|step| vec![step]),
        })?;
        Ok(ExternalTool {
            study_directory: study_directory.into(),
            command: parse_command(section.get_required("command")?)?,
            prepare: prepare.unwrap_or_default(),
            version: section.read_optional("version", parse_command)?,
            patterns: section.read_optional("patterns", parse_patterns)?.unwrap_or_default(),
        })
    }

    pub fn has_placeholder(&self, placeholder: &str) -> bool {
        self.prepare.iter().flatten().chain(&self.command).any(|word| word.contains(placeholder))
    }

    /// Returns an error message if the tool lacks a pattern, a placeholder or a key that `case`
    /// needs.
    pub fn find_missing_setting(
        &self,
        case: &JobCase,
        memory: Option<usize>,
    ) -> Option<&'static str> {
        let OutputPatterns { holds, violated, .. } = &self.patterns;
        if case.query != JobQuery::Explore && (holds.is_none() || violated.is_none()) {
            Some("`patterns` needs both `holds` and `violated`")
        } else if !case.model_spec.defines.is_empty() && !self.has_placeholder("{defines}") {
            Some("the command needs `{defines}`")
        } else if memory.is_none() && self.has_placeholder("{memory}") {
            Some("`{memory}` needs the key `memory`")
        } else {
            None
        }
    }

    fn create_command(&self, words: &[String]) -> Command {
        let mut command = Command::new(resolve_program(&words[0], &self.study_directory));
        command.args(&words[1..]);
        command
    }

    pub fn create_version_command(&self) -> Option<Command> {
        self.version.as_ref().map(|words| self.create_command(words))
    }

    /// Returns the command for the template `words`, with all placeholders substituted in one pass.
    /// Unknown names in braces are kept.
    fn instantiate_command(&self, words: &[String], trial: StudyTrial, scratch: &Path) -> Command {
        let placeholder = Regex::new(r"\{(\w+)\}").expect("the pattern is valid");
        let value = |captures: &Captures| match (&captures[1], &trial.case.query) {
            ("model", _) => trial.get_model_path().display().to_string(),
            ("stem", _) => trial.get_model_path().with_extension("").display().to_string(),
            ("folder", _) => self.study_directory.display().to_string(),
            ("scratch", _) => scratch.display().to_string(),
            ("threads", _) => trial.limits.threads.to_string(),
            ("memory", _) => (trial.limits.memory_limit.unwrap_or(0) >> 20).to_string(),
            ("question", JobQuery::Explore) => "explore".into(),
            (
                "question",
                JobQuery::Property(text) | JobQuery::Formula(text) | JobQuery::Witness(text),
            ) => text.clone(),
            _ => captures[0].into(),
        };
        let substitute = |(index, word): (usize, &String)| match word.as_str() {
            "{defines}" if index > 0 => trial.list_preprocessor_arguments(),
            "{options}" if index > 0 => trial.setting.options.clone(),
            _ => vec![placeholder.replace_all(word, value).into()],
        };
        self.create_command(&words.iter().enumerate().flat_map(substitute).collect::<Vec<_>>())
    }

    /// Runs the `prepare` commands in `scratch`. Returns their total seconds, or `None` if there
    /// are none.
    pub fn run_prepare_commands(
        &self,
        trial: StudyTrial,
        scratch: &Path,
    ) -> Result<Option<f64>, SetupError> {
        let steps = self.prepare.iter().map(|step| {
            trial.run_build_step(self.instantiate_command(step, trial, scratch), scratch)
        });
        let seconds = steps.sum::<Result<f64, SetupError>>()?;
        Ok((!self.prepare.is_empty()).then_some(seconds))
    }

    pub fn run_trial(&self, trial: StudyTrial, scratch: &Path) -> Option<JobResult> {
        let mut command = self.instantiate_command(&self.command, trial, scratch);
        if !self.has_placeholder("{options}") {
            command.args(&trial.setting.options);
        }
        let query = &trial.case.query;
        // The output of an interrupted tool may describe a partial search, so it is discarded.
        let output = trial.run_timed_command(command, scratch);
        let is_uninterrupted = !output.as_ref().is_ok_and(|output| output.exit.interrupted);
        JobResult::from_run(output, |output| self.patterns.parse_output(output, query))
            .filter(|_| is_uninterrupted)
    }
}

impl OutputPatterns {
    fn parse_output(&self, output: &ProcessOutput, query: &JobQuery) -> JobResult {
        let output_text = output.read_output();
        let find_match = |pattern: &Option<Regex>| {
            Some(pattern.as_ref()?.find(&output_text)?.as_str().to_string())
        };
        let number = |pattern: &Option<Regex>| find_last_number(pattern.as_ref()?, &output_text);
        let matches_holds = self.holds.is_none() || find_match(&self.holds).is_some();
        let (verdict, detail) = match (find_match(&self.violated), find_match(&self.incomplete)) {
            (Some(text), _) if query.get_success_verdict() == JobVerdict::Found => {
                (JobVerdict::None, text)
            }
            (Some(text), _) => (JobVerdict::Violated, text),
            (None, Some(text)) => (JobVerdict::Incomplete, text),
            _ if !output.get_status().success() => (JobVerdict::Crashed, output.format_error()),
            _ if matches_holds => (query.get_success_verdict(), String::new()),
            _ => (
                JobVerdict::Crashed,
                format!("no pattern matches its output\n{}", output.format_error()),
            ),
        };
        let (states, transitions) = (number(&self.states), number(&self.transitions));
        JobResult { states, transitions, ..JobResult::from_process(output, verdict, detail) }
    }
}
