//! Reads a Kripke structure in HOA as a `.ks` graph.
//!
//! HOA has neither terminal states nor variables. Two conventions, which `show` follows, encode
//! them: a state in which [`DEADLOCK`] holds and whose only edge is a self-loop has no successor,
//! and propositions `x=1`, `x=2` of which exactly one holds in every state define a variable `x`.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashSet;

use super::FrontendOptions;
use super::diagnostic_sink::INVALID_UTF8;
use super::ks::{
    KripkeGraph, KripkeNode, KsBody, KsDocument, KsDomain, KsParser, create_unique_name,
};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::ltl::hoa::{self, HoaKripkeStructure};

pub const DEADLOCK: &str = "deadlock";

pub(super) fn parse_hoa_model(
    file: FileId,
    options: &FrontendOptions,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<KsDocument> {
    let span = |range: &Range<usize>| Span {
        file,
        start: range.start as u32,
        end: range.end as u32,
        expansion: None,
    };
    let report_error = |error: hoa::HoaError| {
        diagnostics.push(Diagnostic::new_error(span(&error.range), error.message))
    };
    let structure =
        hoa::parse_kripke_structure(sources.get_text(file)).map_err(report_error).ok()?;
    // Every invalid byte decodes to U+FFFD, so different propositions would get one name.
    let is_invalid = |name: &&String| name.contains(char::REPLACEMENT_CHARACTER);
    if let Some(name) = structure.propositions.iter().find(is_invalid) {
        let start = sources.get_text(file).find(name.as_str());
        let location = start.map(|start| span(&(start..start + name.len())));
        diagnostics.push(Diagnostic::new_error(location, INVALID_UTF8));
        return None;
    }
    let (mut document, mut used_names) = (KsDocument::default(), HashSet::default());
    for name in &structure.propositions {
        document.add_variable(create_unique_name(name, &mut used_names), KsDomain::BOOLEAN);
    }
    let encoded_values = add_encoded_variables(&structure, &mut document, &used_names);
    let deadlock = structure.propositions.iter().position(|name| name == DEADLOCK);
    let mut names = HashSet::default();
    let are_named = structure
        .states
        .iter()
        .all(|state| state.name.as_ref().is_some_and(|name| names.insert(name)));
    let node = |(state_index, state): (usize, &hoa::HoaState)| {
        let is_deadlock = state.successors == [state_index]
            && deadlock.is_some_and(|proposition| state.true_propositions.contains(&proposition));
        let values = state.true_propositions.iter().flat_map(|&proposition| {
            [(proposition, 1)].into_iter().chain(encoded_values[proposition])
        });
        KripkeNode {
            name: state
                .name
                .clone()
                .filter(|_| are_named)
                .unwrap_or_else(|| state.number.to_string()),
            span: Some(span(&state.range)),
            values: values.collect(),
            successors: if is_deadlock { Vec::new() } else { state.successors.clone() },
            is_initial: state.is_initial,
            is_valid_end: false,
        }
    };
    let nodes = structure.states.iter().enumerate().map(node).collect();
    document.body = KsBody::Graph(KripkeGraph { nodes });
    let mut parser = KsParser::new(file, diagnostics);
    parser.import_document(document);
    parser.finish_document(options, sources)
}

/// Adds to `document` a variable for each group of propositions `x=value` whose name `x` is not in
/// `used_names`. Returns the variable and value that each proposition encodes, if any.
fn add_encoded_variables(
    structure: &HoaKripkeStructure,
    document: &mut KsDocument,
    used_names: &HashSet<String>,
) -> Vec<Option<(usize, i32)>> {
    let equations: Vec<Option<(&str, &str)>> =
        structure.propositions.iter().map(|name| name.split_once('=')).collect();
    // For each name: its propositions, and the number of leading states with exactly one true.
    let mut groups: BTreeMap<&str, (Vec<_>, usize)> = BTreeMap::new();
    for (proposition, equation) in equations.iter().enumerate() {
        equation.iter().for_each(|(name, value)| {
            groups.entry(name).or_default().0.push((proposition, *value))
        });
    }
    for (state_index, state) in structure.states.iter().enumerate() {
        for (name, _) in
            state.true_propositions.iter().filter_map(|&proposition| equations[proposition])
        {
            groups.entry(name).and_modify(|(_, count)| {
                *count = if *count == state_index { state_index + 1 } else { usize::MAX }
            });
        }
    }
    let mut encoded_values = vec![None; equations.len()];
    for (name, (members, count)) in groups {
        if count == structure.states.len() && !used_names.contains(name) {
            let (variable, values) = document.add_variable_from_texts(
                name.into(),
                &members.iter().map(|member| member.1).collect::<Vec<_>>(),
            );
            members
                .iter()
                .zip(values)
                .for_each(|(member, value)| encoded_values[member.0] = Some((variable, value)));
        }
    }
    encoded_values
}
