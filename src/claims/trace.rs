//! Translates Promela counterexamples into traces over the design's names.

use serde::Serialize;

use super::promela::{GeneratedPromela, TranslationPlan};
use super::uml::{AttributeId, UmlType};
use crate::diagnostics::Sources;
use crate::ir::interpreter::{Interpreter, State};
use crate::ir::{IrModel, VariableId};
use crate::trace::RecordedTrace;

#[derive(Clone, Serialize, Debug)]
pub struct DesignTrace {
    pub inputs: Vec<AttributeValue>,
    pub steps: Vec<DesignStep>,
    /// The index of the first step of the cycle. If it equals the step count, the last state
    /// repeats.
    pub cycle_start: Option<usize>,
}

/// One run-to-completion step.
#[derive(Clone, Serialize, Debug)]
pub struct DesignStep {
    pub transitions: Vec<String>,
    pub changes: Vec<AttributeValue>,
}

#[derive(Clone, PartialEq, Serialize, Debug)]
pub struct AttributeValue {
    pub attribute: String,
    pub value: String,
}

/// Returns the value of the global variable `name` in `state`.
pub fn get_global_value(interpreter: &Interpreter, state: &State, name: &str) -> i32 {
    let id = interpreter.model.variables.iter().position(|variable| variable.name == name);
    id.map_or(0, |id| state.globals.cells[interpreter.get_cell_range(VariableId(id)).start])
}

impl DesignTrace {
    pub fn new(
        plan: &TranslationPlan,
        promela: &GeneratedPromela,
        (model, sources): &(IrModel, Sources),
        counterexample: &RecordedTrace,
    ) -> DesignTrace {
        let TranslationPlan { design, symbols, scope, .. } = plan;
        let interpreter = Interpreter::new(model);
        let value = |state: &State, id| {
            get_global_value(&interpreter, state, symbols.get_attribute_variable(id))
        };
        let get_attribute_value = |state: &State, id: AttributeId| AttributeValue {
            attribute: design.format_attribute_name(id),
            value: design[id].kind.format_value(value(state, id)),
        };
        let is_ready = |state: &State| get_global_value(&interpreter, state, "ready") != 0;
        let mut inputs = None;
        counterexample.visit_states(&interpreter, |state| {
            if inputs.is_none() && is_ready(state) {
                inputs = Some(
                    scope
                        .inputs
                        .iter()
                        .map(|input| get_attribute_value(state, input.attribute))
                        .collect(),
                );
            }
        });
        let mut trace = DesignTrace {
            inputs: inputs.unwrap_or_default(),
            steps: Vec::new(),
            cycle_start: None,
        };
        let Some(mut cursor) = counterexample.create_cursor(&interpreter) else { return trace };
        for index in 0..counterexample.count_states() - 1 {
            if counterexample.cycle_start == Some(index) {
                trace.cycle_start = Some(trace.steps.len());
            }
            let (source, mut transitions) = (cursor.get_state().clone(), Vec::new());
            cursor.execute_step(|transition_instance| {
                let line = sources.get_line_number(
                    model[interpreter.get_edge(transition_instance.mover).statement].span,
                );
                transitions.extend(promela.transitions.get(&line).cloned());
            });
            let endpoints = [&source, cursor.get_state()];
            let has_changed = |&id: &AttributeId| {
                !matches!(design[id].kind, UmlType::Other(_))
                    && value(endpoints[0], id) != value(endpoints[1], id)
            };
            if !transitions.is_empty() {
                let changes = design
                    .iter_attribute_ids()
                    .filter(has_changed)
                    .map(|id| get_attribute_value(endpoints[1], id));
                trace.steps.push(DesignStep { transitions, changes: changes.collect() });
            }
        }
        trace.cycle_start =
            trace.cycle_start.or(counterexample.cycle_start.map(|_| trace.steps.len()));
        trace
    }

    /// Returns the successive values that the trace assigns to `attribute`.
    pub fn collect_assignments(&self, attribute: &str) -> Vec<&AttributeValue> {
        let changes = self.steps.iter().flat_map(|step| &step.changes);
        changes.filter(|change| change.attribute == attribute).collect()
    }
}
