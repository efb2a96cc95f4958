//! Validates the `defines` of a table against its models, so that a sweep never repeats one check
//! silently.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::case::{JobCase, JobQuery, ModelSpec};
use super::inputs::JobInputs;
use crate::diagnostics::{Diagnostic, Span};

/// Removes the unused macros from each of the `cases` of one table, which can make cases equal.
/// Returns an error at `span` if a model overrides a macro, or if no case uses some macro.
pub fn remove_unused_macros<'a>(
    cases: impl IntoIterator<Item = &'a mut JobCase>,
    span: Span,
    inputs: &HashMap<ModelSpec, JobInputs>,
) -> Result<(), Diagnostic> {
    let (mut unused_macros, mut used_names) = (BTreeMap::new(), BTreeSet::new());
    for JobCase { model_spec: subject, query, .. } in cases {
        let listing = &inputs[&*subject].listing;
        if let Some(message) = listing.override_errors.first() {
            return Err(Diagnostic::new_error(span, message));
        }
        for (name, hint) in &listing.unused_macros {
            let known_hint = unused_macros.entry(name).or_insert(None);
            *known_hint = known_hint.or(hint.as_deref());
        }
        subject.defines.retain(|(name, _)| {
            !listing.unused_macros.contains_key(name) || is_in_formula(name, query)
        });
        used_names.extend(subject.defines.iter().map(|(name, _)| name.clone()));
    }
    match unused_macros.into_iter().find(|(name, _)| !used_names.contains(*name)) {
        None => Ok(()),
        Some((name, hint)) => {
            let message = format!("no model or formula of this table mentions the macro `{name}`");
            let help = "check its spelling; `defines = {}` overrides a top-level `defines`";
            Err(Diagnostic::new_error(span, message).with_help(hint.unwrap_or(help)))
        }
    }
}

fn is_in_formula(name: &str, query: &JobQuery) -> bool {
    let (JobQuery::Formula(formula) | JobQuery::Witness(formula)) = query else { return false };
    formula
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .any(|word| word == name)
}
