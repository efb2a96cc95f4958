//! A state as a map from names to values.

use std::collections::BTreeMap;

use super::ReportContext;
use super::values::{StateView, ValueBinding, format_instance_name};
use crate::ir::interpreter::{Interpreter, State};

/// Returns every global scalar of `state`, the source line of each process, and all other nonzero
/// values.
pub(crate) fn create_valuation(
    context: ReportContext,
    interpreter: &Interpreter,
    state: &State,
) -> BTreeMap<String, String> {
    let (model, view) = (context.model, StateView { interpreter, state });
    let scalars = model.variables.iter().filter(|variable| {
        variable.owner.is_none() && variable.dimensions.is_empty() && !variable.is_transient
    });
    let zeros =
        scalars.map(|variable| (variable.name.clone(), view.format_value(variable.scalar_type, 0)));
    let locations = state.processes.iter().enumerate().map(|(pid, process)| {
        let first = interpreter.get_location(process).edges.first();
        let location = first.map_or("end".into(), |edge| {
            format!("line{}", context.sources.get_line_number(model[edge.statement].span))
        });
        (format_instance_name(model, process.process_type, pid), location)
    });
    let named = |ValueBinding { process, name, value, .. }| {
        (process.map(|process| process + ":").unwrap_or_default() + &name, value)
    };
    zeros.chain(view.list_changes(None).into_iter().map(named)).chain(locations).collect()
}
