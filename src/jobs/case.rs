//! Expands a table of a job file or a study file into models × macro values × properties.

use std::collections::HashSet;

use std::path::{Path, PathBuf};

use glob::Pattern;
use toml::de::DeValue;

use super::JobVerdict;
use super::limits::create_case_limit_error;
use super::model_files::list_models;
use super::toml_document::{TomlDocument, TomlSection, TomlValue};
use crate::diagnostics::{Diagnostic, Span};

pub const CASE_KEYS: &[&str] = &[
    "models",
    "exclude",
    "language",
    "include",
    "defines",
    "properties",
    "ltl",
    "witness",
    "fair",
    "reduce",
];

/// A model file with its front-end options. Paths are relative to the root directory.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ModelSpec {
    pub model: String,
    pub language: Option<&'static str>,
    pub include: Vec<String>,
    /// Macro names and values, sorted by name.
    pub defines: Vec<(String, String)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum JobQuery {
    Explore,
    Property(String),
    /// The properties of the model whose names match the pattern.
    Matching(Pattern),
    Formula(String),
    Witness(String),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct JobCase {
    pub model_spec: ModelSpec,
    pub query: JobQuery,
    pub fair: bool,
    pub reduce: bool,
}

impl ModelSpec {
    pub fn list_define_arguments(&self) -> impl Iterator<Item = String> {
        self.defines.iter().map(|(name, value)| format!("-D{name}={value}"))
    }

    /// Returns the trailing arguments of a `lariat` command line. No user-supplied text can be
    /// parsed as a separate option.
    pub fn list_arguments(&self) -> Vec<String> {
        let mut arguments: Vec<_> = self.list_define_arguments().collect();
        arguments.extend(self.include.iter().map(|directory| format!("-I={directory}")));
        arguments.extend(self.language.map(|language| format!("--language={language}")));
        arguments.extend(["--".into(), self.model.clone()]);
        arguments
    }

    /// Returns each macro as `NAME=VALUE`.
    pub fn list_define_labels(&self) -> impl Iterator<Item = String> {
        self.defines.iter().map(|(name, value)| format!("{name}={value}"))
    }
}

impl JobQuery {
    /// Returns the verdict for which `lariat` exits with status 0.
    pub fn get_success_verdict(&self) -> JobVerdict {
        match self {
            JobQuery::Explore => JobVerdict::Complete,
            JobQuery::Witness(_) => JobVerdict::Found,
            _ => JobVerdict::Holds,
        }
    }
}

impl JobCase {
    /// Returns the arguments of `lariat` for this case, including the additional `options`.
    pub fn list_arguments(&self, options: impl IntoIterator<Item = String>) -> Vec<String> {
        let is_exploration = self.query == JobQuery::Explore;
        let mut arguments = vec![if is_exploration { "explore" } else { "check" }.to_string()];
        arguments.extend(match &self.query {
            JobQuery::Explore | JobQuery::Matching(_) => None,
            JobQuery::Property(name) => Some(format!("--property={name}")),
            JobQuery::Formula(formula) => Some(format!("--ltl={formula}")),
            JobQuery::Witness(formula) => Some(format!("--witness={formula}")),
        });
        arguments.extend(self.fair.then(|| "--fair".into()));
        arguments.extend((is_exploration && self.reduce).then(|| "--reduce".into()));
        arguments.extend((!is_exploration && !self.reduce).then(|| "--no-reduce".into()));
        arguments.extend(options);
        arguments.extend(self.model_spec.list_arguments());
        arguments
    }

    /// Returns the property and its flags, as in `ltl:starvation, fair`.
    pub fn format_query(&self) -> String {
        let is_exploration = self.query == JobQuery::Explore;
        let mut labels = vec![match &self.query {
            JobQuery::Explore => "explore".into(),
            JobQuery::Matching(pattern) => pattern.to_string(),
            JobQuery::Property(text) | JobQuery::Formula(text) => text.clone(),
            JobQuery::Witness(formula) => format!("witness of {formula}"),
        }];
        labels.extend(self.fair.then(|| "fair".into()));
        labels.extend((is_exploration && self.reduce).then(|| "reduced".into()));
        labels.extend((!is_exploration && !self.reduce).then(|| "unreduced".into()));
        labels.join(", ")
    }
}

/// Returns the directory that model paths are relative to, and in which the checks run.
pub fn read_root(document: &TomlDocument) -> Result<PathBuf, Diagnostic> {
    let root = document
        .get_top_level()
        .read_optional("root", |value| parse_directory(value, &document.directory))?;
    Ok(root.map_or(document.directory.clone(), |root| document.directory.join(root)))
}

/// Returns the span at which an error in the macros of `section` is reported.
pub fn get_defines_span(section: TomlSection) -> Span {
    section.get_value("defines").map_or(section.span, |value| value.span)
}

/// Returns the cases of `section`, or an error if there are more than `max_count`. `default_query`
/// applies if the table names no property or formula.
pub fn read_cases(
    section: TomlSection,
    root: &Path,
    default_query: JobQuery,
    max_count: usize,
) -> Result<Vec<JobCase>, Diagnostic> {
    let languages = ["promela", "dve", "ks", "hoa", "uml"].map(|name| (name, name));
    let language = section.read_optional("language", |value| value.parse_choice(&languages))?;
    let include =
        section.read_list("include", |value| parse_directory(value, root))?.unwrap_or_default();
    let fair = section.read_optional("fair", TomlValue::parse_bool)?.unwrap_or(false);
    let reduce = section.read_optional("reduce", TomlValue::parse_bool)?;
    let (models, queries) = (list_models(section, root)?, read_queries(section, default_query)?);
    let sweeps = section
        .read_optional("defines", |value| value.parse_table())?
        .map(TomlSection::list_values);
    let sweeps: Vec<_> = sweeps.into_iter().flatten().map(parse_sweep).collect::<Result<_, _>>()?;
    let sizes = sweeps.iter().map(Vec::len).chain([models.len(), queries.len()]);
    if sizes.fold(1, usize::saturating_mul) > max_count {
        return Err(create_case_limit_error(section.span));
    }
    let combinations = list_combinations(&sweeps);
    let mut cases = Vec::new();
    for model in &models {
        for defines in &combinations {
            let (model, include, defines) = (model.clone(), include.clone(), defines.clone());
            let model_spec = ModelSpec { model, language, include, defines };
            cases.extend(queries.iter().map(|query| {
                let is_check = *query != JobQuery::Explore;
                let (model_spec, query) = (model_spec.clone(), query.clone());
                JobCase {
                    model_spec,
                    query,
                    fair: fair && is_check,
                    reduce: reduce.unwrap_or(is_check),
                }
            }));
        }
    }
    remove_duplicates(&mut cases);
    Ok(cases)
}

pub fn remove_duplicates(cases: &mut Vec<JobCase>) {
    let mut seen = HashSet::new();
    cases.retain(|case| seen.insert(case.clone()));
}

fn parse_directory(value: TomlValue, root: &Path) -> Result<String, Diagnostic> {
    let name = value.parse_string()?;
    let error = value.create_error(format!("there is no directory `{name}`"));
    root.join(&name).is_dir().then_some(name).ok_or(error)
}

/// Returns the queries of `section`, or `default_query` if there are none. A table that has any of
/// the three keys inherits none of them.
fn read_queries(
    section: TomlSection,
    default_query: JobQuery,
) -> Result<Vec<JobQuery>, Diagnostic> {
    type QueryParser = fn(TomlValue) -> Result<JobQuery, Diagnostic>;
    let kinds: [(&str, QueryParser); 3] = [
        ("properties", parse_property),
        ("ltl", |value| value.parse_string().map(JobQuery::Formula)),
        ("witness", |value| value.parse_string().map(JobQuery::Witness)),
    ];
    let has_own_query = kinds.iter().any(|(key, _)| section.has_own_key(key));
    let mut queries = Vec::new();
    for (key, parse) in
        kinds.into_iter().filter(|(key, _)| !has_own_query || section.has_own_key(key))
    {
        queries.extend(section.read_list(key, parse)?.into_iter().flatten());
    }
    Ok(if queries.is_empty() { vec![default_query] } else { queries })
}

fn parse_property(value: TomlValue) -> Result<JobQuery, Diagnostic> {
    const NAMES: [&str; 7] =
        ["safety", "assertions", "deadlock", "never", "accept", "progress", "explore"];
    let text = value.parse_string()?.trim().to_string();
    let name = text.to_lowercase();
    if text.contains('*') {
        value.parse_with(Pattern::new).map(JobQuery::Matching)
    } else if name == "explore" {
        Ok(JobQuery::Explore)
    } else if NAMES.contains(&name.as_str()) {
        Ok(JobQuery::Property(name))
    } else if text.starts_with("ltl:") || text.starts_with("never:") {
        Ok(JobQuery::Property(text))
    } else {
        Err(value
            .create_error(format!("unknown property `{text}`"))
            .with_help(format!(
                "expected {} or ltl:NAME; use the key `ltl` for a formula",
                NAMES.join(", ")
            ))
            .with_suggestion(&text, NAMES))
    }
}

/// The name and value of a macro, or `None` if the macro is left undefined.
type MacroDefinition = Option<(String, String)>;

fn parse_sweep(values: TomlValue) -> Result<Vec<MacroDefinition>, Diagnostic> {
    let name = values.key;
    let is_identifier =
        name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if !is_identifier || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        return Err(values.create_error(format!("`{name}` is not a valid macro name")));
    }
    let parse_definition = |value: TomlValue| {
        let text = match (value.raw, value.to_integer()) {
            (DeValue::Boolean(defined), _) => defined.then(|| "1".into()),
            (DeValue::String(_), _) => Some(value.parse_string()?),
            (_, Some(integer)) => Some(integer.to_string()),
            _ => return Err(value.create_type_error("an integer, a string, true or false")),
        };
        Ok(text.map(|text| (name.to_string(), text)))
    };
    match values.list_items() {
        items if items.is_empty() => Err(values.create_type_error("a list of at least one value")),
        items => items.into_iter().map(parse_definition).collect(),
    }
}

/// Returns the Cartesian product of `sweeps`. The last sweep varies fastest.
fn list_combinations(sweeps: &[Vec<MacroDefinition>]) -> Vec<Vec<(String, String)>> {
    let get_combination = |mut index: usize| {
        let mut chosen = Vec::new();
        for sweep in sweeps.iter().rev() {
            chosen.extend(sweep[index % sweep.len()].clone());
            index /= sweep.len();
        }
        chosen.sort();
        chosen
    };
    (0..sweeps.iter().map(Vec::len).product()).map(get_combination).collect()
}
