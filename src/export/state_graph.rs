//! Builds the explicit Kripke structure of a model: a graph whose nodes are labelled with every
//! variable and proposition.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{ExportOutcome, ExportRequest, MAX_LISTED_VALUES, create_export_error};
use crate::diagnostics::{Diagnostic, Sources};
use crate::frontend::ParsedModel;
use crate::frontend::ks::{
    self, KripkeGraph, KripkeNode, KsBody, KsDefinition, KsDocument, KsDomain, KsProperty, KsType,
    create_unique_name, quote_name,
};
use crate::ir::interpreter::{Fault, Interpreter, State, StepOutcome};
use crate::ir::{IrModel, NamedFormula};
use crate::report::{ReportContext, create_valuation};
use crate::search::Stop;
use crate::support::get_resident_bytes;
use crate::verify::{self, PropertyVerdict, VerifyOptions};

/// The memory limit for counting the states: a base amount, plus an amount per permitted state.
const COUNTING_BYTES: usize = 96 << 20;
const BYTES_PER_STATE: usize = 256;

/// Returns the state graph of the model `input`, and a document that declares the graph's
/// variables.
pub fn build_state_graph(
    input: ParsedModel,
    sources: &Sources,
    request: ExportRequest,
) -> ExportOutcome<(KsDocument, KripkeGraph)> {
    let mut document = match input {
        ParsedModel::Document(document) => document,
        ParsedModel::Model(_) if request.unreachable => {
            return create_export_error(
                "only a .ks or HOA model can list its unreachable states",
                "omit `--unreachable`",
            );
        }
        ParsedModel::Model(model) => {
            return build_model_graph(ReportContext { model: &model, sources }, request.max_states);
        }
    };
    let mut graph = match std::mem::take(&mut document.body) {
        KsBody::Graph(graph) if request.unreachable => graph,
        KsBody::Graph(graph) => remove_unreachable_nodes(graph),
        body => {
            document.body = match body {
                // Only the formula defines transitions for unreachable combinations of pcs.
                KsBody::Program(program) if request.unreachable => {
                    KsBody::Relation(program.to_relation(&document))
                }
                body => body,
            };
            build_document_graph(&document, request)?
        }
    };
    let mut used_names = document.collect_names();
    let atoms = document
        .given_formulas
        .iter()
        .flat_map(|formula| &formula.atoms)
        .chain(&document.given_propositions);
    let atom_definitions = atoms.map(|atom| KsDefinition {
        name: atom.text.trim_matches('"').into(),
        term: atom.term.clone(),
        kind: KsType::Boolean,
    });
    let atom_definitions: Vec<KsDefinition> =
        atom_definitions.filter(|definition| used_names.insert(definition.name.clone())).collect();
    let definitions = std::mem::take(&mut document.definitions).into_iter().chain(atom_definitions);
    for KsDefinition { name, term, kind } in
        definitions.filter(|definition| !definition.term.has_primes())
    {
        let domain = match kind {
            KsType::Number => KsDomain::INT,
            KsType::Boolean => KsDomain::BOOLEAN,
            KsType::Enumeration(id) => {
                KsDomain { kind, low: 1, high: document.enumerations[id].len() as i32 }
            }
        };
        let variable = document.add_variable(name, domain);
        for node in &mut graph.nodes {
            let value = term
                .evaluate_in_state(&|variable| node.get_value(variable))
                .map_err(|fault| create_run_time_error(&node.name, &fault))?;
            node.values
                .extend((value != 0 || kind != KsType::Boolean).then_some((variable, value)));
        }
    }
    Ok((document, graph))
}

fn create_run_time_error(node: &str, fault: &Fault) -> Box<Diagnostic> {
    Diagnostic::new_error(None, format!("run-time error in state {node}: {fault}"))
        .with_help("`lariat check` prints a trace to this state")
        .into()
}

fn create_state_limit_error<T>(limit: usize) -> ExportOutcome<T> {
    create_export_error(
        format!("the model has more than {limit} states, or infinitely many"),
        "`--max-states` raises the limit",
    )
}

fn remove_unreachable_nodes(KripkeGraph { mut nodes }: KripkeGraph) -> KripkeGraph {
    let mut reached: Vec<bool> = nodes.iter().map(|node| node.is_initial).collect();
    let mut pending: Vec<usize> = (0..nodes.len()).filter(|&node| reached[node]).collect();
    while let Some(node) = pending.pop() {
        pending.extend(
            nodes[node]
                .successors
                .iter()
                .filter(|&&next| !std::mem::replace(&mut reached[next], true)),
        );
    }
    let indices: Vec<usize> = reached
        .iter()
        .scan(0, |count, &kept| Some(std::mem::replace(count, *count + usize::from(kept))))
        .collect();
    nodes
        .iter_mut()
        .flat_map(|node| &mut node.successors)
        .for_each(|target| *target = indices[*target]);
    KripkeGraph {
        nodes: nodes
            .into_iter()
            .zip(reached)
            .filter(|entry| entry.1)
            .map(|entry| entry.0)
            .collect(),
    }
}

/// Returns the state graph of the relation or program in `document`.
fn build_document_graph(
    document: &KsDocument,
    request: ExportRequest,
) -> ExportOutcome<KripkeGraph> {
    let ks::LoweredDocument { model, variables } = ks::lower_document(document)?;
    let interpreter = Interpreter::new(&model);
    let domains = || document.variables.iter().map(|variable| variable.domain);
    let valuation_count =
        domains().fold(1_u64, |product, domain| product.saturating_mul(domain.count_values()));
    if request.unreachable && valuation_count > request.max_states as u64 {
        return create_state_limit_error(request.max_states);
    }
    let template_state = interpreter
        .create_first_initial_state()
        .map_err(|fault| create_run_time_error("s0", &fault))?;
    let with_number = |mut number: u64| {
        let mut state = template_state.clone();
        for (cell, domain) in state.globals.cells.iter_mut().zip(domains()).rev() {
            *cell = domain.low + (number % domain.count_values()) as i32;
            number /= domain.count_values();
        }
        state
    };
    let extra_states = (0..if request.unreachable { valuation_count } else { 0 }).map(with_number);
    let (states, mut nodes) = explore_states(&interpreter, extra_states, request.max_states)?;
    for (state, node) in states.iter().zip(&mut nodes) {
        for (variable, expr) in variables.iter().enumerate() {
            node.values.push((
                variable,
                interpreter
                    .evaluate_global_expr(state, expr)
                    .map_err(|fault| create_run_time_error(&node.name, &fault))?,
            ));
        }
    }
    Ok(KripkeGraph { nodes })
}

/// Checks that `model` has at most `limit` states. Uses the search engine, because the interpreter
/// has no memory limit.
fn check_size(model: &IrModel, limit: usize) -> ExportOutcome<()> {
    let memory =
        limit.saturating_mul(BYTES_PER_STATE).saturating_add(get_resident_bytes() + COUNTING_BYTES);
    let settings = VerifyOptions {
        thread_count: Some(1),
        memory_limit: Some(memory),
        ..VerifyOptions::default()
    };
    let outcome = verify::explore_model(model, &settings, &mut |_, _| {})
        .map_err(|error| Diagnostic::new_error(None, error.to_string()))?;
    if outcome.statistics.state_count > limit
        || matches!(outcome.verdict, PropertyVerdict::Incomplete(Stop::Memory))
    {
        return create_state_limit_error(limit);
    } else if outcome.statistics.transition_count > MAX_LISTED_VALUES {
        return create_export_error(
            format!("the model has more than {MAX_LISTED_VALUES} transitions"),
            "try smaller parameters",
        );
    }
    Ok(())
}

/// Returns the reachable states in breadth-first order followed by `extra_states`, and an
/// unlabelled node for each state.
fn explore_states(
    interpreter: &Interpreter,
    mut extra_states: impl Iterator<Item = State>,
    limit: usize,
) -> ExportOutcome<(Vec<State>, Vec<KripkeNode>)> {
    check_size(interpreter.model, limit)?;
    interpreter
        .create_first_initial_state()
        .map_err(|fault| create_run_time_error("s0", &fault))?;
    let (mut states, mut nodes, mut indices) = (Vec::new(), Vec::new(), HashMap::default());
    let mut number = |state: &State, states: &mut Vec<State>| {
        *indices.entry(state.clone()).or_insert_with(|| {
            states.push(state.clone());
            states.len() - 1
        })
    };
    let last_initial_index =
        interpreter.iter_initial_states().map(|state| number(&state, &mut states)).max();
    loop {
        while nodes.len() == states.len()
            && let Some(state) = extra_states.next()
        {
            number(&state, &mut states);
        }
        let Some(state) = states.get(nodes.len()).cloned() else { return Ok((states, nodes)) };
        let (name, mut successors) = (format!("s{}", nodes.len()), Vec::new());
        if let Some((_, fault)) = interpreter.find_condition_error(&state) {
            return Err(create_run_time_error(&name, &fault));
        }
        for step in interpreter.list_steps(&state) {
            if let StepOutcome::Fault(fault) = &step.outcome {
                return Err(create_run_time_error(&name, fault));
            }
            successors.extend(step.get_target(&state).map(|target| number(target, &mut states)));
        }
        successors.sort_unstable();
        successors.dedup();
        let valid_end = successors.is_empty() && interpreter.is_valid_end(&state);
        nodes.push(KripkeNode {
            name,
            span: None,
            values: Vec::new(),
            successors,
            is_initial: Some(nodes.len()) <= last_initial_index,
            is_valid_end: valid_end,
        });
    }
}

/// Returns the state graph of a Promela or DVE model, with values formatted as in reports.
fn build_model_graph(
    context: ReportContext,
    limit: usize,
) -> ExportOutcome<(KsDocument, KripkeGraph)> {
    let (model, mut document) = (context.model, KsDocument::default());
    let interpreter = Interpreter::new(model);
    let (states, mut nodes) = explore_states(&interpreter, std::iter::empty(), limit)?;
    let valuations: Vec<BTreeMap<String, String>> =
        states.iter().map(|state| create_valuation(context, &interpreter, state)).collect();
    let mut examples: BTreeMap<&String, &String> = BTreeMap::new();
    examples.extend(valuations.iter().flatten());
    if examples.len() * nodes.len() > MAX_LISTED_VALUES {
        return create_export_error(
            format!(
                "listing {} variables in {} states exceeds the limit of {MAX_LISTED_VALUES} values",
                examples.len(),
                nodes.len()
            ),
            "try smaller parameters",
        );
    }
    for (name, example) in examples {
        let zero = match example.as_str() {
            "true" | "false" => "false",
            _ if example.starts_with('[') => "empty",
            _ => "0",
        };
        let texts: Vec<&str> =
            valuations.iter().map(|values| values.get(name).map_or(zero, String::as_str)).collect();
        let (variable, values) = document.add_variable_from_texts(name.clone(), &texts);
        nodes.iter_mut().zip(values).for_each(|(node, value)| node.values.push((variable, value)));
    }
    let (mut used_names, mut added) = (document.collect_names(), HashMap::default());
    let booleans: HashSet<String> = document
        .variables
        .iter()
        .filter(|item| item.domain == KsDomain::BOOLEAN)
        .map(|item| item.name.clone())
        .collect();
    let formulas = || model.formulas.iter().chain(&model.supplied_formulas);
    for proposition in formulas().flat_map(|formula| &formula.propositions) {
        if !booleans.contains(&proposition.text) && !added.contains_key(&proposition.text) {
            let name = create_unique_name(&proposition.text, &mut used_names);
            let variable = document.add_variable(name.clone(), KsDomain::BOOLEAN);
            for (state, node) in states.iter().zip(&mut nodes) {
                let value = interpreter
                    .evaluate_global_expr(state, &proposition.expr)
                    .map_err(|fault| create_run_time_error(&node.name, &fault))?;
                node.values.push((variable, (value != 0).into()));
            }
            added.insert(&proposition.text, name);
        }
    }
    let property = |NamedFormula { name, formula, propositions }: &NamedFormula| {
        let names: Vec<String> = propositions
            .iter()
            .map(|item| quote_name(added.get(&item.text).unwrap_or(&item.text)))
            .collect();
        KsProperty {
            name: name.clone(),
            text: formula.format_with_names(&names),
            formula: formula.clone(),
            atoms: Vec::new(),
        }
    };
    document.formulas = model.formulas.iter().map(property).collect();
    Ok((document, KripkeGraph { nodes }))
}
