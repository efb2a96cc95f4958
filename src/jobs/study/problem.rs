//! Reads the `[[case]]` tables of a study file.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::pan_sizes::PanSizes;
use super::trial::SETUP_TIMEOUT;
use crate::diagnostics::Diagnostic;
use crate::jobs::RunnerContext;
use crate::jobs::case::{self, JobCase, JobQuery, ModelSpec};
use crate::jobs::inputs::JobInputs;
use crate::jobs::macros::remove_unused_macros;
use crate::jobs::toml_document::{TomlDocument, TomlValue};

const STUDY_CASE_KEYS: &[&str] = &["group", "name", "spin"];

/// A case with its display name: one row of the tables.
pub struct StudyCase {
    pub group: String,
    /// Unique within `group`.
    pub name: String,
    pub case: JobCase,
    pub pan_sizes: Option<PanSizes>,
}

impl StudyCase {
    pub fn format_title(&self) -> String {
        if self.group.is_empty() {
            self.name.clone()
        } else {
            format!("{}: {}", self.group, self.name)
        }
    }
}

/// Returns the cases of `document`, at most `max_count`. Adds the files of each model to `inputs`.
pub fn read_study_cases(
    document: &TomlDocument,
    root: &Path,
    max_count: usize,
    context: RunnerContext,
    inputs: &mut HashMap<ModelSpec, JobInputs>,
) -> Result<Vec<StudyCase>, Diagnostic> {
    let (mut cases, mut seen, mut groups) = (Vec::new(), HashSet::new(), HashMap::new());
    for section in document.list_sections("case", &[case::CASE_KEYS, STUDY_CASE_KEYS].concat())? {
        let group = section.read_optional("group", TomlValue::parse_string)?.unwrap_or_default();
        let name = section.read_optional("name", TomlValue::parse_string)?;
        let spin = section.read_optional("spin", PanSizes::parse_sizes)?;
        let index = groups.len();
        groups.entry(group.clone()).or_insert(index);
        let mut table_cases =
            case::read_cases(section, root, JobQuery::Explore, max_count - cases.len())?;
        for JobCase { model_spec: subject, .. } in &table_cases {
            let read_inputs = || JobInputs::from_model(subject, root, Some(SETUP_TIMEOUT), context);
            inputs.entry(subject.clone()).or_insert_with(read_inputs);
        }
        remove_unused_macros(&mut table_cases, case::get_defines_span(section), inputs)?;
        case::remove_duplicates(&mut table_cases);
        for case in table_cases {
            if let JobQuery::Matching(_) = case.query {
                return Err(section
                    .get_required("properties")?
                    .create_error("a study needs property names, not patterns"));
            }
            if !seen.insert((group.clone(), case.clone())) {
                let message =
                    format!("`{}` is listed twice with the same property", case.model_spec.model);
                return Err(Diagnostic::new_error(section.span, message));
            }
            let file = Path::new(&case.model_spec.model).file_name().unwrap_or_default();
            let mut words = vec![name.clone().unwrap_or(file.to_string_lossy().into())];
            words.extend(case.model_spec.list_define_labels());
            cases.push(StudyCase {
                group: group.clone(),
                name: words.join(" "),
                case,
                pan_sizes: spin,
            });
        }
    }
    if cases.is_empty() {
        return Err(Diagnostic::new_error(document.get_top_level().span, "the file has no cases"));
    }
    cases.sort_by_key(|study_case| groups[&study_case.group]);
    disambiguate_names(&mut cases, |_, study_case| study_case.case.format_query());
    disambiguate_names(&mut cases, |_, study_case| study_case.case.model_spec.model.clone());
    disambiguate_names(&mut cases, |index, _| format!("case {}", index + 1));
    Ok(cases)
}

/// Appends the result of `format_suffix` to each name that several `cases` share, if it differs
/// among them.
fn disambiguate_names(cases: &mut [StudyCase], format_suffix: fn(usize, &StudyCase) -> String) {
    let mut suffixes: HashMap<String, HashSet<String>> = HashMap::new();
    for (index, study_case) in cases.iter().enumerate() {
        suffixes
            .entry(study_case.format_title())
            .or_default()
            .insert(format_suffix(index, study_case));
    }
    for (index, study_case) in cases.iter_mut().enumerate() {
        if suffixes[&study_case.format_title()].len() > 1 {
            study_case.name = format!("{}, {}", study_case.name, format_suffix(index, study_case));
        }
    }
}
