//! Exports the control-flow graph of each process type for Graphviz.

use std::fmt::Write;

use super::ReportContext;
use super::listing::{sanitize_text, truncate_text};
use crate::ir::{LocationId, ProcessType};

/// Returns `text` escaped for a quoted label, in which Graphviz still interprets entities and
/// backslashes.
fn escape_label(text: &str) -> String {
    sanitize_text(text)
        .replace('&', "&amp;")
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}

/// Returns the locations of `process_type` that are reachable from its start, in breadth-first
/// order.
fn list_reachable_locations(process_type: &ProcessType) -> Vec<LocationId> {
    let (mut locations, mut is_found, mut next) =
        (vec![process_type.start], vec![false; process_type.locations.len()], 0);
    is_found[process_type.start.0] = true;
    while let Some(&location_id) = locations.get(next) {
        let targets = process_type[location_id].edges.iter().map(|edge| edge.target);
        locations
            .extend(targets.filter(|target| !std::mem::replace(&mut is_found[target.0], true)));
        next += 1;
    }
    locations
}

/// Returns the graphs in DOT. A location is labelled with its source line, a valid end has a double
/// border, and an atomic edge is dashed.
pub fn format_dot(context: ReportContext) -> String {
    let mut text = String::from("digraph control_flow {\n  node [shape=circle]\n");
    for (type_index, process_type) in context.model.process_types.iter().enumerate() {
        let node = |location_id: LocationId| format!("p{type_index}_{}", location_id.0);
        let _ = writeln!(
            text,
            "  subgraph cluster_{type_index} {{\n    label=\"{}\"",
            escape_label(&process_type.name)
        );
        let _ = writeln!(
            text,
            "    p{type_index} [shape=point]\n    p{type_index} -> {}",
            node(process_type.start)
        );
        for location_id in list_reachable_locations(process_type) {
            let location = &process_type[location_id];
            let line = location
                .edges
                .first()
                .map(|edge| context.get_file_and_line(edge.statement).1.to_string());
            let marks = [(location.accept, "accept"), (location.progress, "progress")];
            let words: Vec<&str> = line
                .as_deref()
                .into_iter()
                .chain(marks.iter().filter(|mark| mark.0).map(|mark| mark.1))
                .collect();
            let border = if location.valid_end { ", peripheries=2" } else { "" };
            let _ = writeln!(
                text,
                "    {} [label=\"{}\"{border}]",
                node(location_id),
                words.join("\\n")
            );
            for edge in location.edges.iter().filter(|edge| !edge.is_exit()) {
                let statement = escape_label(&truncate_text(&context.model[edge.statement].text));
                let style = if edge.is_atomic { ", style=dashed" } else { "" };
                let _ = writeln!(
                    text,
                    "    {} -> {} [label=\"{statement}\"{style}]",
                    node(location_id),
                    node(edge.target)
                );
            }
        }
        text.push_str("  }\n");
    }
    text + "}\n"
}
