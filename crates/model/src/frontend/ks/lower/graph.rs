//! Lowers a graph to lookup tables: the state is a node number, and a single IR edge reads its
//! successors from the tables.

use std::sync::Arc;

use foldhash::HashMap;

use super::expressions::{VariableAccess, load_variable};
use super::{
    add_properties, add_single_process, add_statement, create_empty_edge, create_global_variable,
};
use crate::frontend::ks::{KripkeGraph, KripkeNode, KsDocument, KsDomain, KsPrinter, KsType};
use crate::ir::{
    self, Action, BinaryOp, Choice, Enumeration, Expr, IrModel, LValue, LocationId, VariableId,
};

/// The index of the only IR variable. Nodes are numbered from 1, like enumeration values.
const NODE_VARIABLE: usize = 0;

/// Lookup tables by node. A variable's table is created on first use, so unused propositions cost
/// no memory.
struct NodeTables<'a> {
    graph: &'a KripkeGraph,
    tables: Vec<Arc<[i32]>>,
    lookup_by_variable: HashMap<usize, Expr>,
}

impl NodeTables<'_> {
    fn add_table(&mut self, values: impl Iterator<Item = i32>, index: Expr) -> Expr {
        self.tables.push(values.collect());
        Expr::Lookup(self.tables.len() - 1, index.into())
    }

    fn add_node_table(&mut self, value: impl FnMut(&KripkeNode) -> i32) -> Expr {
        self.add_table(
            [0].into_iter().chain(self.graph.nodes.iter().map(value)),
            load_variable(NODE_VARIABLE),
        )
    }
}

impl VariableAccess for NodeTables<'_> {
    fn load_current(&mut self, variable: usize) -> Expr {
        if !self.lookup_by_variable.contains_key(&variable) {
            let expr = self.add_node_table(|node| node.get_value(variable));
            self.lookup_by_variable.insert(variable, expr);
        }
        self.lookup_by_variable[&variable].clone()
    }
}

pub fn lower_graph(document: &KsDocument, graph: &KripkeGraph, model: &mut IrModel) {
    let format_node =
        |node: &KripkeNode| match KsPrinter::from_document(document).format_labels(node).join(", ")
        {
            labels if labels.is_empty() => node.name.clone(),
            labels => format!("{} {{ {labels} }}", node.name),
        };
    let kind = KsType::Enumeration(model.enumerations.len());
    model.enumerations.push(Enumeration { names: graph.nodes.iter().map(format_node).collect() });
    model.variables.push(create_global_variable(
        "state".into(),
        KsDomain { kind, low: 1, high: graph.nodes.len() as i32 },
    ));
    let initial = graph.nodes.iter().zip(1..).filter(|(node, _)| node.is_initial);
    model
        .initial_values
        .push((VariableId(NODE_VARIABLE), initial.map(|(_, number)| number).collect()));

    let (mut tables, mut edge_count) =
        (NodeTables { graph, tables: Vec::new(), lookup_by_variable: HashMap::default() }, 0);
    let end_offset = tables.add_node_table(|node| {
        edge_count += node.successors.len() as i32;
        edge_count
    });
    // The previous node's entry in the same table is the offset of this node's successors.
    let start_offset = Expr::Lookup(
        0,
        Expr::build_binary(BinaryOp::Subtract, load_variable(NODE_VARIABLE), Expr::Constant(1))
            .into(),
    );
    let targets = graph.nodes.iter().flat_map(|node| &node.successors).map(|&node| node as i32 + 1);
    let target = tables.add_table([1].into_iter().chain(targets), Expr::ChoiceValue(0));
    model.node_spans = graph.nodes.iter().filter_map(|node| node.span).collect();
    let span = *model.node_spans.first().expect("a parsed graph has a node with a span");
    let statement =
        add_statement(model, ir::Statement { span, text: "an edge".into(), is_implicit: true });
    let mut edge = create_empty_edge(LocationId(0), statement);
    edge.choices.push(Choice {
        low: Expr::build_binary(BinaryOp::Add, start_offset, Expr::Constant(1)),
        high: end_offset,
        condition: Expr::TRUE,
    });
    edge.actions.push(Action::Assign(LValue::from_scalar(VariableId(NODE_VARIABLE)), target));

    let has_ends = graph.nodes.iter().any(|node| node.is_valid_end);
    let end = if has_ends {
        tables.add_node_table(|node| node.is_valid_end.into())
    } else {
        Expr::Constant(0)
    };
    add_single_process(model, "graph", vec![edge], end);
    add_properties(document, &mut tables, model);
    model.tables = tables.tables;
}
