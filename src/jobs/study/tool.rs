//! The tools of a study, and the dispatch of a trial to each kind of tool.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::external_tool::ExternalTool;
use super::problem::StudyCase;
use super::spin::Spin;
use super::trial::{SETUP_TIMEOUT, SetupError, StudyTrial, resolve_program};
use crate::diagnostics::{Diagnostic, Span};
use crate::jobs::job_result::run_lariat;
use crate::jobs::toml_document::{TomlSection, TomlValue};
use crate::jobs::{JobResult, JobVerdict, RunnerContext, process};

pub const TOOL_KEYS: &[&str] = &[
    "name", "kind", "program", "compiler", "command", "prepare", "version", "patterns", "groups",
    "threads", "setting",
];
pub struct Tool {
    pub name: String,
    pub span: Span,
    kind: ToolKind,
    /// The groups of cases that the tool runs, or `None` for all groups.
    groups: Option<Vec<(Span, String)>>,
}

enum ToolKind {
    /// The path of another lariat executable, or `None` for the running executable.
    Lariat(Option<PathBuf>),
    Spin(Spin),
    External(Box<ExternalTool>),
}

/// The build products of a trial, which all its timed runs reuse.
#[derive(Default)]
pub struct PreparedTrial {
    scratch: Option<TempDir>,
    /// The arguments of SPIN's verifier.
    arguments: Vec<String>,
    pub compile_seconds: Option<f64>,
}

impl Tool {
    pub fn new_lariat(span: Span) -> Tool {
        Tool { name: "lariat".into(), span, kind: ToolKind::Lariat(None), groups: None }
    }

    pub fn read_tool(section: TomlSection, directory: &Path) -> Result<Tool, Diagnostic> {
        let name = section.get_required("name")?;
        let kinds = ["lariat", "spin", "command"].map(|kind| (kind, kind));
        let kind = match section.get_value("kind") {
            Some(kind) => kind.parse_choice(&kinds)?,
            None if section.has_own_key("command") => "command",
            None => name
                .parse_choice(&kinds[..2])
                .map_err(|_| name.create_error("this tool needs a `kind` or a `command`"))?,
        };
        let kind_keys: &[&str] = match kind {
            "lariat" => &["program"],
            "spin" => &["program", "compiler"],
            _ => &["command", "prepare", "version", "patterns"],
        };
        section
            .check_keys(&[&["name", "kind", "groups", "threads", "setting"], kind_keys].concat())?;
        let path = |key| {
            section
                .read_optional(key, |value| Ok(resolve_program(&value.parse_string()?, directory)))
        };
        let kind = match kind {
            "lariat" => ToolKind::Lariat(path("program")?),
            "spin" => ToolKind::Spin(Spin {
                program: path("program")?.unwrap_or("spin".into()),
                compiler: path("compiler")?.unwrap_or("gcc".into()),
            }),
            _ => ToolKind::External(ExternalTool::read_tool(section, directory)?.into()),
        };
        let groups = section
            .read_list("groups", |value: TomlValue| Ok((value.span, value.parse_string()?)))?;
        Ok(Tool { name: name.parse_string()?, span: section.span, kind, groups })
    }

    pub fn is_spin(&self) -> bool {
        matches!(self.kind, ToolKind::Spin(_))
    }

    pub fn supports_multithreading(&self) -> bool {
        match &self.kind {
            ToolKind::Lariat(_) => true,
            ToolKind::Spin(_) => false,
            ToolKind::External(external) => external.has_placeholder("{threads}"),
        }
    }

    pub fn supports_case(&self, study_case: &StudyCase) -> bool {
        let is_named =
            |groups: &Vec<(Span, String)>| groups.iter().any(|group| group.1 == study_case.group);
        self.groups.as_ref().is_none_or(is_named)
            && (!self.is_spin() || Spin::supports_case(&study_case.case))
    }

    /// Returns an error if the tool names an unknown group, or lacks a pattern or a placeholder
    /// that one of `cases` needs.
    pub fn validate_cases(
        &self,
        cases: &[StudyCase],
        memory: Option<usize>,
    ) -> Result<(), Diagnostic> {
        for (span, group) in self.groups.iter().flatten() {
            if !cases.iter().any(|study_case| study_case.group == *group) {
                return Err(Diagnostic::new_error(
                    *span,
                    format!("no case is in the group `{group}`"),
                ));
            }
        }
        let ToolKind::External(external) = &self.kind else { return Ok(()) };
        let mut supported = cases.iter().filter(|study_case| self.supports_case(study_case));
        let message = supported.find_map(|study_case| {
            Some((study_case, external.find_missing_setting(&study_case.case, memory)?))
        });
        message.map_or(Ok(()), |(study_case, message)| {
            Err(Diagnostic::new_error(
                self.span,
                format!("for `{}`, {message}", study_case.format_title()),
            ))
        })
    }

    /// Returns the version text of the tool, or an error if the tool cannot be started.
    pub fn query_version(&self, context: RunnerContext) -> Result<String, Diagnostic> {
        let create_command = |program: &Path, option: &str| {
            let mut command = Command::new(program);
            command.arg(option);
            command
        };
        let commands = match &self.kind {
            ToolKind::Lariat(other) => {
                vec![create_command(other.as_deref().unwrap_or(context.executable), "--version")]
            }
            ToolKind::Spin(spin) => vec![
                create_command(&spin.program, "-V"),
                create_command(&spin.compiler, "--version"),
            ],
            ToolKind::External(external) => external.create_version_command().into_iter().collect(),
        };
        let first_line = |command| {
            let output =
                process::run_process(command, Stdio::null(), Some(SETUP_TIMEOUT), context.stop);
            let output_text = output
                .map_err(|error| Diagnostic::new_error(self.span, error.to_string()))?
                .read_output();
            Ok(output_text.trim().lines().next().unwrap_or_default().to_string())
        };
        Ok(commands.into_iter().map(first_line).collect::<Result<Vec<_>, Diagnostic>>()?.join("; "))
    }

    /// Builds what `trial` needs for its timed runs.
    pub fn prepare_trial(&self, trial: StudyTrial) -> Result<PreparedTrial, SetupError> {
        let to_crash_result = |error: std::io::Error| {
            JobResult::from_unstarted_run(JobVerdict::Crashed, error.to_string())
        };
        let scratch = || tempfile::tempdir().map_err(to_crash_result);
        Ok(match &self.kind {
            ToolKind::Lariat(_) => PreparedTrial::default(),
            ToolKind::Spin(spin) => {
                let scratch = scratch()?;
                let (arguments, seconds) = spin.build_verifier(trial, scratch.path())?;
                PreparedTrial { scratch: Some(scratch), arguments, compile_seconds: Some(seconds) }
            }
            ToolKind::External(external) => {
                let scratch = scratch()?;
                let compile_seconds = external.run_prepare_commands(trial, scratch.path())?;
                PreparedTrial { scratch: Some(scratch), arguments: Vec::new(), compile_seconds }
            }
        })
    }

    /// Runs `trial` once. Returns `None` if the run was interrupted.
    pub fn run_trial(&self, trial: StudyTrial, prepared: &PreparedTrial) -> Option<JobResult> {
        let directory = prepared.scratch.as_ref().map_or(trial.root, TempDir::path);
        match &self.kind {
            ToolKind::Lariat(other) => {
                let program = other.as_deref().unwrap_or(trial.context.executable);
                let (case, options) = (trial.get_configured_case(), trial.setting.options.clone());
                run_lariat(trial.context, program, directory, &case, &trial.limits, options)
            }
            ToolKind::Spin(_) => Spin::run_verifier(trial, directory, &prepared.arguments),
            ToolKind::External(external) => external.run_trial(trial, directory),
        }
    }
}
