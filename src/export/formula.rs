//! Prints a graph, a relation or a program as the formulas S0 and R.

use foldhash::HashSet;

use super::{
    ExportOutcome, MAX_LISTED_VALUES, create_export_error, format_declarations, format_ltl_blocks,
    join_lines,
};
use crate::frontend::ks::{
    InitialCondition, KripkeGraph, KripkeNode, KsBody, KsDocument, KsPrinter, KsRelation, KsTerm,
    create_unique_name, quote_name,
};

pub fn format_formulas(mut document: KsDocument, latex: bool) -> ExportOutcome<String> {
    let relation = match std::mem::take(&mut document.body) {
        KsBody::Graph(graph) => convert_graph_to_relation(&mut document, graph)?,
        KsBody::Relation(relation) => relation,
        KsBody::Program(program) => program.to_relation(&document),
    };
    let printer = KsPrinter { document: &document, latex };
    let transitions: Vec<KsTerm> = relation.transitions.into_iter().map(|(term, _)| term).collect();
    let mut parts = vec![
        (printer.select_syntax("init", "\\mathcal{S}_0"), relation.initial.term.as_disjuncts()),
        (printer.select_syntax("trans", "\\mathcal{R}"), &transitions),
    ];
    parts.extend(
        (relation.end != KsTerm::from_bool(false))
            .then(|| (printer.select_syntax("end", "\\mathit{end}"), relation.end.as_disjuncts())),
    );
    let equations =
        parts.into_iter().flat_map(|(name, disjuncts)| format_definition(printer, name, disjuncts));
    if latex {
        let domain = |index: usize| {
            format!(
                "{} \\in{{}} & {}",
                printer.format_variable(index),
                printer.format_domain(document.variables[index].domain)
            )
        };
        let rows: Vec<String> =
            (0..document.variables.len()).map(domain).chain(equations).collect();
        return Ok(format!("\\begin{{align*}}\n{}\n\\end{{align*}}\n", rows.join(" \\\\\n")));
    }
    let definitions = document.definitions.iter().map(|definition| {
        format!("prop {} = {}", quote_name(&definition.name), printer.format_term(&definition.term))
    });
    Ok(join_lines(
        format_declarations(&document)
            .into_iter()
            .chain(equations)
            .chain(definitions)
            .chain(format_ltl_blocks(&document)),
    ))
}

/// Returns the definition of the formula `name`, with one line for each of `disjuncts`.
fn format_definition(printer: KsPrinter, name: &str, disjuncts: &[KsTerm]) -> Vec<String> {
    let line = |(index, term): (usize, &KsTerm)| {
        let start = match (index, printer.latex) {
            (0, false) => name.into(),
            (_, false) => format!("{:>1$}", "or", name.len()),
            (0, true) => format!("{name} \\equiv{{}} &"),
            (_, true) => "\\lor{} &".into(),
        };
        let term = printer.format_term(term);
        if disjuncts.len() == 1 { format!("{start} {term}") } else { format!("{start} ({term})") }
    };
    disjuncts.iter().enumerate().map(line).collect()
}

/// Returns `graph` as a relation in which a state is the conjunction of its values. If two nodes
/// have equal values, adds a distinguishing variable to `document`.
fn convert_graph_to_relation(
    document: &mut KsDocument,
    mut graph: KripkeGraph,
) -> ExportOutcome<KsRelation> {
    let conjunction_count: usize =
        graph.nodes.iter().map(|node| 2 + 2 * node.successors.len()).sum();
    if conjunction_count * (document.variables.len() + 1) > MAX_LISTED_VALUES {
        return create_export_error(
            format!(
                "the formula for this graph would have more than {MAX_LISTED_VALUES} equations"
            ),
            "try `--as kripke`",
        );
    }
    let (mut valuations, variable_count) = (HashSet::default(), document.variables.len());
    if !graph.nodes.iter().all(|node| valuations.insert(node.get_valuation(variable_count))) {
        let domain =
            document.add_enumeration(graph.nodes.iter().map(|node| node.name.clone()).collect());
        let mut used_names = document.collect_names();
        used_names.extend(graph.nodes.iter().map(|node| node.name.clone()));
        let variable = document.add_variable(create_unique_name("node", &mut used_names), domain);
        graph
            .nodes
            .iter_mut()
            .zip(1..)
            .for_each(|(node, value)| node.values.push((variable, value)));
    }
    let equalities = |node: &KripkeNode, primed: bool| {
        let values = node.get_valuation(document.variables.len()).into_iter().enumerate();
        values
            .map(|(variable, value)| document.create_value_test(variable, primed, value))
            .collect::<Vec<_>>()
    };
    let any_of = |predicate: fn(&&KripkeNode) -> bool| {
        KsTerm::new_junction(
            false,
            graph
                .nodes
                .iter()
                .filter(predicate)
                .map(|node| KsTerm::new_junction(true, equalities(node, false))),
        )
    };
    let edges = graph
        .nodes
        .iter()
        .flat_map(|node| node.successors.iter().map(move |&target| (node, target)));
    let edge = |(node, target): (&KripkeNode, usize)| {
        KsTerm::new_junction(
            true,
            [equalities(node, false), equalities(&graph.nodes[target], true)].concat(),
        )
    };
    let transitions = KsTerm::new_junction(false, edges.map(edge));
    Ok(KsRelation {
        initial: InitialCondition {
            term: any_of(|node| node.is_initial),
            span: graph.nodes[0].span,
        },
        transitions: transitions
            .as_disjuncts()
            .iter()
            .cloned()
            .zip(graph.nodes[0].span.into_iter().cycle())
            .collect(),
        end: any_of(|node| node.is_valid_end),
    })
}
