//! Reads a study file into its cases and its tool configurations.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::problem::{StudyCase, read_study_cases};
use super::tool::{self, Tool};
use super::trial::{StudyTrial, ToolSetting};
use crate::diagnostics::Diagnostic;
use crate::jobs::limits::{self, JobLimits, MAX_CASES, MAX_THREADS};
use crate::jobs::toml_document::{TomlDocument, TomlSection, TomlValue};
use crate::jobs::{RunnerContext, case};

const TOP_KEYS: &[&str] = &[
    "title",
    "description",
    "root",
    "output",
    "write",
    "repeats",
    "threads",
    "memory",
    "time",
    "tool",
    "case",
];
const SETTING_KEYS: &[&str] = &["name", "options", "compile", "reduce"];
const MAX_CONFIGURATIONS: usize = 100;
const DEFAULT_REPEATS: u64 = 3;

pub struct StudyPlan {
    pub title: String,
    pub description: Option<String>,
    pub root: PathBuf,
    pub input_paths: Vec<PathBuf>,
    pub output: PathBuf,
    /// The names of the output files to write.
    pub file_names: Vec<&'static str>,
    pub repeats: usize,
    pub memory_limit: Option<usize>,
    pub timeout: Option<Duration>,
    /// The first configuration is the baseline.
    pub configurations: Vec<ToolConfiguration>,
    /// The cases of a group are contiguous.
    pub cases: Vec<StudyCase>,
}

/// A tool with a setting and a thread count: one column of the tables.
pub struct ToolConfiguration {
    pub name: String,
    /// `name` without the thread count.
    pub base_name: String,
    pub tool: Rc<Tool>,
    pub setting: ToolSetting,
    pub threads: usize,
}

impl StudyPlan {
    pub fn create_trial<'a>(
        &'a self,
        context: RunnerContext<'a>,
        case: &'a StudyCase,
        configuration: &'a ToolConfiguration,
    ) -> StudyTrial<'a> {
        StudyTrial {
            context,
            root: &self.root,
            case: &case.case,
            pan_sizes: case.pan_sizes,
            setting: &configuration.setting,
            limits: JobLimits {
                threads: configuration.threads,
                memory_limit: self.memory_limit,
                timeout: self.timeout,
            },
        }
    }
}

/// Reads the study in `document`. `file_names` are the output files that `write` can select.
pub fn read_plan(
    document: &TomlDocument,
    file_names: &[&'static str],
    context: RunnerContext,
) -> Result<StudyPlan, Diagnostic> {
    let top =
        document.get_top_level().check_keys(&[TOP_KEYS, case::CASE_KEYS, &["group"]].concat())?;
    let root = case::read_root(document)?;
    let (configurations, (memory, time)) =
        (read_configurations(document)?, limits::read_limits(top)?);
    let mut inputs = HashMap::new();
    let cases =
        read_study_cases(document, &root, MAX_CASES / configurations.len(), context, &mut inputs)?;
    let models = inputs.keys().map(|model_spec| root.join(&model_spec.model));
    let input_paths =
        inputs.values().flat_map(|candidate| candidate.list_paths(&root)).chain(models).collect();
    for configuration in &configurations {
        configuration.tool.validate_cases(&cases, memory)?;
    }
    let is_unsupported = |candidate: &&StudyCase| {
        !configurations.iter().any(|configuration| configuration.tool.supports_case(candidate))
    };
    if let Some(case) = cases.iter().find(is_unsupported) {
        let message = format!("no tool supports `{}`", case.format_title());
        return Err(Diagnostic::new_error(configurations[0].tool.span, message));
    }
    if let Some(unused) = configurations
        .iter()
        .find(|candidate| !cases.iter().any(|case| candidate.tool.supports_case(case)))
    {
        let message = format!("`{}` supports none of the cases", unused.tool.name);
        return Err(Diagnostic::new_error(unused.tool.span, message));
    }
    let choices = Vec::from_iter(file_names.iter().map(|&name| (name, name)));
    let repeats = top.read_optional("repeats", |value| value.parse_number(1..=1000))?;
    Ok(StudyPlan {
        title: document.read_title()?,
        description: top.read_optional("description", TomlValue::parse_string)?,
        root,
        input_paths,
        output: document.read_output_directory()?,
        file_names: top
            .read_list("write", |value| value.parse_choice(&choices))?
            .unwrap_or(file_names.into()),
        repeats: repeats.unwrap_or(DEFAULT_REPEATS) as usize,
        memory_limit: memory,
        timeout: time,
        configurations,
        cases,
    })
}

fn read_thread_counts(section: TomlSection) -> Result<Option<Vec<usize>>, Diagnostic> {
    let counts =
        section.read_list("threads", |value| Ok(value.parse_number(1..=MAX_THREADS)? as usize))?;
    match counts {
        Some(counts) if counts.is_empty() => Err(section
            .get_required("threads")?
            .create_type_error("a list of at least one thread count")),
        counts => Ok(counts),
    }
}

fn read_configurations(document: &TomlDocument) -> Result<Vec<ToolConfiguration>, Diagnostic> {
    let default_threads = read_thread_counts(document.get_top_level())?.unwrap_or(vec![1]);
    let sections =
        document.get_top_level().read_list("tool", |value| value.parse_section(tool::TOOL_KEYS))?;
    let mut configurations = Vec::new();
    let mut add = |tool: Tool, settings: Vec<ToolSetting>, counts: &[usize]| {
        let counts = if tool.supports_multithreading() { counts } else { &[1] };
        let tool = Rc::new(tool);
        for setting in if settings.is_empty() { vec![ToolSetting::default()] } else { settings } {
            let suffix = setting.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            let base_name = format!("{}{suffix}", tool.name);
            for &threads in counts {
                let name = match threads {
                    1 if counts.len() == 1 => base_name.clone(),
                    1 => format!("{base_name}, 1 thread"),
                    _ => format!("{base_name}, {threads} threads"),
                };
                if configurations.iter().any(|other: &ToolConfiguration| other.name == name) {
                    return Err(Diagnostic::new_error(
                        tool.span,
                        format!("`{name}` is listed twice"),
                    ));
                } else if configurations.len() == MAX_CONFIGURATIONS {
                    let message = format!(
                        "a study may have at most {MAX_CONFIGURATIONS} tool configurations"
                    );
                    return Err(Diagnostic::new_error(tool.span, message));
                }
                let (base_name, tool, setting) = (base_name.clone(), tool.clone(), setting.clone());
                configurations.push(ToolConfiguration { name, base_name, tool, setting, threads });
            }
        }
        Ok(())
    };
    let sections = sections.unwrap_or_default();
    if sections.is_empty() {
        add(Tool::new_lariat(document.get_top_level().span), Vec::new(), &default_threads)?;
    }
    for section in sections {
        let tool = Tool::read_tool(section, &document.directory)?;
        let settings =
            section.read_list("setting", |value| parse_setting(value, &tool))?.unwrap_or_default();
        if section.has_own_key("threads") && !tool.supports_multithreading() {
            return Err(section.get_required("threads")?.create_error(
                "`threads` has no effect: the command of this tool has no `{threads}`",
            ));
        }
        add(tool, settings, read_thread_counts(section)?.as_ref().unwrap_or(&default_threads))?;
    }
    Ok(configurations)
}

fn parse_setting(value: TomlValue, tool: &Tool) -> Result<ToolSetting, Diagnostic> {
    let section = value.parse_section(SETTING_KEYS)?;
    if let Some(value) = section.get_value("compile").filter(|_| !tool.is_spin()) {
        return Err(value.create_error("`compile` is only for SPIN"));
    }
    Ok(ToolSetting {
        name: section.read_optional("name", TomlValue::parse_string)?,
        options: section.read_strings("options")?,
        compile: section.read_strings("compile")?,
        reduce: section.read_optional("reduce", TomlValue::parse_bool)?,
    })
}
