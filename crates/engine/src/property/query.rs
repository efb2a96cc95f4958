//! Translates properties into queries, which consist of events, propositions and automata.

use foldhash::HashMap;

use super::Property;
use crate::ir::{
    BinaryOp, Edge, Expr, IrModel, LocationId, LocationLabel, NamedFormula, ProcessTypeId, UnaryOp,
};
use crate::ltl::{
    self, AtomLiteral, BuchiAutomaton, BuchiTransition, FoldedFormula, Formula, LtlBinaryOperator,
    LtlUnaryOperator,
};
use crate::product::PropertyAutomaton;
use crate::system::Events;

/// The distinct expressions to compile as propositions.
#[derive(Default)]
pub struct PropositionTable {
    pub expressions: Vec<Expr>,
    indices: HashMap<Expr, usize>,
}

impl PropositionTable {
    /// Returns the index of `expr`, which is appended if it is new.
    pub fn intern_expression(&mut self, expr: &Expr) -> usize {
        *self.indices.entry(expr.clone()).or_insert_with(|| {
            self.expressions.push(expr.clone());
            self.expressions.len() - 1
        })
    }
}

/// The search target that constitutes a violation of a property.
pub enum Query {
    /// A state that raises one of `events`, or in which the proposition `invariant` is false.
    State { events: Events, invariant: Option<usize> },
    /// A run that `automaton` accepts. Its atoms are indices of propositions.
    Automaton {
        automaton: BuchiAutomaton,
        /// Whether a finite run is extended by repeating its last state.
        has_stutter_extension: bool,
    },
    /// A run that the never claim `claim` accepts.
    Claim {
        claim: ProcessTypeId,
        /// Whether the claim can always stay at its start, so that the product has every state.
        can_idle: bool,
    },
}

impl Query {
    /// Returns the query for `property` of `model`, and adds its expressions to `propositions`.
    pub fn new(
        model: &IrModel,
        property: &Property,
        propositions: &mut PropositionTable,
    ) -> Result<Query, ltl::TooLarge> {
        let mut create_assertion_query = |events: Events| {
            let conditions: Vec<Expr> =
                model.invariants.iter().map(|invariant| invariant.condition.clone()).collect();
            let invariant =
                build_conjunction(&conditions).map(|expr| propositions.intern_expression(&expr));
            Query::State { events, invariant }
        };
        let create_transition = |literal: Option<AtomLiteral>, target: usize, marks: u64| {
            BuchiTransition { label: Vec::from_iter(literal), target, marks }
        };
        Ok(match property {
            Property::Safety => create_assertion_query(Events::ASSERTION | Events::DEADLOCK),
            Property::Assertions => create_assertion_query(Events::ASSERTION),
            Property::Deadlock => Query::State { events: Events::DEADLOCK, invariant: None },
            Property::Named(named) | Property::Formula(named) | Property::Witness(named) => {
                Query::from_formula(&named.formula, |subformula| {
                    propositions.intern_expression(&lower_subformula(subformula, named))
                })?
            }
            Property::Automaton { automaton, propositions: atoms, .. } => {
                let indices: Vec<usize> =
                    atoms.iter().map(|atom| propositions.intern_expression(&atom.expr)).collect();
                let mut automaton = automaton.clone();
                let transitions = automaton.states.iter_mut().flatten();
                for literal in transitions.flat_map(|transition| &mut transition.label) {
                    literal.atom = indices[literal.atom];
                }
                Query::Automaton { automaton, has_stutter_extension: true }
            }
            &Property::Claim { claim, .. } => {
                Query::Claim { claim, can_idle: has_idle_loop(model, claim) }
            }
            Property::Accept => {
                let atom = propositions.intern_expression(&Expr::AnyAtLabel(LocationLabel::Accept));
                let at_accept = Some(AtomLiteral { atom, positive: true });
                let states =
                    vec![vec![create_transition(None, 0, 0), create_transition(at_accept, 0, 1)]];
                let automaton = BuchiAutomaton { states, set_count: 1 };
                Query::Automaton { automaton, has_stutter_extension: true }
            }
            Property::Progress => {
                let atom =
                    propositions.intern_expression(&Expr::AnyAtLabel(LocationLabel::Progress));
                let no_progress = Some(AtomLiteral { atom, positive: false });
                let states = vec![
                    vec![create_transition(None, 0, 0), create_transition(no_progress, 1, 0)],
                    vec![create_transition(no_progress, 1, 1)],
                ];
                let automaton = BuchiAutomaton { states, set_count: 1 };
                Query::Automaton { automaton, has_stutter_extension: false }
            }
        })
    }

    /// Returns the query for a violation of `formula`. `intern_proposition` returns the index of
    /// the proposition for a subformula without temporal operators.
    pub fn from_formula(
        formula: &Formula,
        mut intern_proposition: impl FnMut(&Formula) -> usize,
    ) -> Result<Query, ltl::TooLarge> {
        if let Some(body) = formula.as_invariant() {
            let invariant = Some(intern_proposition(body));
            return Ok(Query::State { events: Events::NONE, invariant });
        }
        let automaton = ltl::translate_formula(
            &abstract_propositions(formula, intern_proposition).into_negation(),
        )?;
        Ok(Query::Automaton { automaton, has_stutter_extension: true })
    }
}

/// Returns the conjunction of `conditions` as a balanced tree, or `None` if there are none.
fn build_conjunction(conditions: &[Expr]) -> Option<Expr> {
    match conditions.split_at(conditions.len() / 2) {
        ([], right) => right.first().cloned(),
        (left, right) => Some(Expr::build_binary(
            BinaryOp::And,
            build_conjunction(left)?,
            build_conjunction(right)?,
        )),
    }
}

/// Returns whether the start location of `claim` has an always enabled self-loop without effects.
fn has_idle_loop(model: &IrModel, claim: ProcessTypeId) -> bool {
    let process_type = &model[claim];
    let is_idle_loop = |edge: &Edge| {
        edge.is_unconditional()
            && edge.yields_to.is_empty()
            && edge.actions.is_empty()
            && !edge.is_atomic
            && edge.target == process_type.start
    };
    process_type[process_type.start].edges.iter().any(is_idle_loop)
}

/// Returns `formula` with one atom, numbered by `intern_proposition`, for each maximal subformula
/// without temporal operators. Such a subformula keeps the short-circuit evaluation that guards an
/// array index, and adds no states to the automaton.
pub fn abstract_propositions(
    formula: &Formula,
    mut intern_proposition: impl FnMut(&Formula) -> usize,
) -> Formula {
    let (formula, subformulas) = formula.with_compound_atoms(0, 0);
    formula.fold_subformulas(|folded| match folded {
        FoldedFormula::Constant(value) => Formula::Constant(value),
        FoldedFormula::Atom(index) => {
            // A proposition and its negation must share an atom, or the automaton cannot relate them.
            let (mut subformula, mut is_positive) = (&subformulas[index], true);
            while let Formula::Unary(LtlUnaryOperator::Not, operand) = subformula {
                (subformula, is_positive) = (operand, !is_positive);
            }
            let atom = Formula::Atom(intern_proposition(subformula));
            if is_positive { atom } else { atom.into_negation() }
        }
        FoldedFormula::Unary(operator, operand) => Formula::new_unary(operator, operand),
        FoldedFormula::Binary(operator, left, right) => Formula::new_binary(operator, left, right),
    })
}

/// Returns the IR expression for `subformula` of `named`, which must have no temporal operator.
pub fn lower_subformula(subformula: &Formula, named: &NamedFormula) -> Expr {
    let negate = |expr: Expr| Expr::build_unary(UnaryOp::Not, expr);
    subformula.fold_subformulas(|folded| match folded {
        FoldedFormula::Constant(value) => Expr::Constant(value.into()),
        FoldedFormula::Atom(atom) => named.propositions[atom].expr.clone(),
        FoldedFormula::Unary(_, operand) => negate(operand),
        FoldedFormula::Binary(LtlBinaryOperator::And, left, right) => {
            Expr::build_binary(BinaryOp::And, left, right)
        }
        FoldedFormula::Binary(LtlBinaryOperator::Implies, left, right) => {
            Expr::build_binary(BinaryOp::Or, negate(left), right)
        }
        FoldedFormula::Binary(LtlBinaryOperator::Equivalent, left, right) => {
            Expr::build_binary(BinaryOp::Equal, negate(left), negate(right))
        }
        FoldedFormula::Binary(_, left, right) => Expr::build_binary(BinaryOp::Or, left, right),
    })
}

/// Returns the property automaton for the never claim `claim` of `model`. Automaton state `i` is
/// the claim's location `locations[i]`.
pub fn build_claim_automaton(
    model: &IrModel,
    claim: ProcessTypeId,
    locations: &[LocationId],
) -> PropertyAutomaton {
    let process_type = &model[claim];
    let state_indices: HashMap<LocationId, usize> =
        locations.iter().enumerate().map(|(index, &id)| (id, index)).collect();
    let list_transitions = |&id: &LocationId| {
        let marks = process_type[id].accept.into();
        let targets = process_type[id].edges.iter().map(|edge| state_indices[&edge.target]);
        targets.map(|target| BuchiTransition { label: Vec::new(), target, marks }).collect()
    };
    let control_flow =
        BuchiAutomaton { states: locations.iter().map(list_transitions).collect(), set_count: 1 };
    let claim_index = model.claims.iter().take_while(|&&other| other != claim).count();
    let is_final = locations.iter().map(|&id| process_type[id].valid_end).collect();
    PropertyAutomaton::from_claim(claim_index, control_flow, is_final)
}
