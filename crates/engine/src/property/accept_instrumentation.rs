//! Makes an `accept` label inside an atomic sequence visible, although no stored state is at it.
//!
//! Each step that passes such a label flips a parity bit, so a cycle has such a step if the bit
//! changes on it. A step that loops forever through a label also flips the bit, which is
//! [`Model::accept_parity`].

use super::query::{PropositionTable, Query};
use crate::analysis::{may_chain_rendezvous, may_loop_within_step};
use crate::ir::{
    Action, BinaryOp, Edge, Expr, IrModel, LValue, LocationLabel, ScalarType, Transfer, UnaryOp,
    Variable, VariableId,
};
use crate::ltl::{AtomLiteral, BuchiAutomaton, BuchiTransition};

fn create_load(variable: VariableId) -> Expr {
    Expr::Load(LValue::from_scalar(variable))
}

/// Returns `original` with the parity bit, and that bit; `None` if no step can pass an `accept` label.
pub fn instrument_accept_labels(original: &IrModel) -> Option<(IrModel, VariableId)> {
    let mut model = original.clone();
    let [parity, flipped] = [("parity", false), ("flipped", true)].map(|(name, transient)| {
        model.variables.push(Variable {
            name: name.into(),
            scalar_type: ScalarType::BIT,
            dimensions: Vec::new(),
            owner: None,
            is_transient: transient,
        });
        VariableId(model.variables.len() - 1)
    });
    let flip_once = [
        Action::Assign(
            LValue::from_scalar(parity),
            Expr::build_binary(
                BinaryOp::BitXor,
                create_load(parity),
                Expr::build_unary(UnaryOp::Not, create_load(flipped)),
            ),
        ),
        Action::Assign(LValue::from_scalar(flipped), Expr::TRUE),
    ];
    // A sender moves again within the step if its receiver continues and sends a message back.
    let has_relays = may_chain_rendezvous(original);
    let may_continue = |edge: &Edge| {
        edge.is_atomic || (has_relays && matches!(edge.transfer, Some(Transfer::Send { .. })))
    };
    let mut is_instrumented = false;
    for id in original.iter_process_type_ids().filter(|id| !original.claims.contains(id)) {
        let edges = model[id].locations.iter_mut().flat_map(|location| &mut location.edges);
        for edge in edges.filter(|edge| may_continue(edge) && original[id][edge.target].accept) {
            edge.actions.extend(flip_once.clone());
            is_instrumented = true;
        }
    }
    model.accept_parity = may_loop_within_step(original).then_some(parity);
    is_instrumented.then_some((model, parity))
}

/// Returns the query for a cycle on which a process is at an `accept` label or `parity` changes,
/// and adds its expressions to `propositions`.
pub fn create_accept_query(parity: VariableId, propositions: &mut PropositionTable) -> Query {
    let (parity_atom, at_accept_atom) = (
        propositions.intern_expression(&create_load(parity)),
        propositions.intern_expression(&Expr::AnyAtLabel(LocationLabel::Accept)),
    );
    // The automaton's state is the bit's value in the previous state.
    let list_transitions = |previous: usize| {
        let create_parity_literal =
            |value: usize| AtomLiteral { atom: parity_atom, positive: value == 1 };
        vec![
            BuchiTransition {
                label: vec![create_parity_literal(previous)],
                target: previous,
                marks: 0,
            },
            BuchiTransition {
                label: vec![
                    create_parity_literal(previous),
                    AtomLiteral { atom: at_accept_atom, positive: true },
                ],
                target: previous,
                marks: 1,
            },
            BuchiTransition {
                label: vec![create_parity_literal(1 - previous)],
                target: 1 - previous,
                marks: 1,
            },
        ]
    };
    Query::Automaton {
        automaton: BuchiAutomaton {
            states: vec![list_transitions(0), list_transitions(1)],
            set_count: 1,
        },
        has_stutter_extension: true,
    }
}
