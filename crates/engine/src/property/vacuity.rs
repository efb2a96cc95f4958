//! Derives from a formula the conditions under which it holds vacuously.

use super::query::{PropositionTable, abstract_propositions, lower_subformula};
use super::verdict_note::VerdictNote;
use crate::ir::NamedFormula;
use crate::ltl::{Formula, LtlBinaryOperator, LtlUnaryOperator};

/// The limit on vacuity checks, each of which evaluates a proposition in every state until it is
/// refuted.
const MAX_CHECKS_PER_FORMULA: usize = 24;
/// The limit on premises, each of which requires a search.
const MAX_PREMISES_PER_FORMULA: usize = 8;

/// `note` applies unless `proposition` has `refuting_value` in some reachable state.
pub struct VacuityCheck {
    pub proposition: usize,
    pub refuting_value: bool,
    pub note: VerdictNote,
}

/// The left side of an implication.
pub struct Premise {
    pub text: String,
    /// Holds on the runs on which the implication applies. Its atoms are indices of propositions.
    pub formula: Formula,
}

/// Returns the checks for `named`: first that each propositional premise is sometimes true, then
/// that each atom takes both values. Adds their expressions to `propositions`.
pub fn collect_vacuity_checks(
    named: &NamedFormula,
    propositions: &mut PropositionTable,
) -> Vec<VacuityCheck> {
    let premises = named.formula.iter_subformulas().filter_map(get_propositional_premise);
    let mut premises: Vec<&Formula> = premises.take(MAX_CHECKS_PER_FORMULA).collect();
    premises.dedup();
    let mut create_check = |subformula: &Formula, refuting_value: bool, note: VerdictNote| {
        let proposition = propositions.intern_expression(&lower_subformula(subformula, named));
        VacuityCheck { proposition, refuting_value, note }
    };
    let mut checks: Vec<VacuityCheck> = premises
        .iter()
        .map(|premise| {
            create_check(
                premise,
                true,
                VerdictNote::UnreachablePremise(named.format_subformula(premise)),
            )
        })
        .collect();
    // If an invariant has one atom, the verdict already implies that the atom is constant.
    let atoms = match named.formula.list_atoms() {
        atoms if atoms.len() == 1 && named.formula.as_invariant().is_some() => Vec::new(),
        atoms => atoms,
    };
    let max_atom_count = (MAX_CHECKS_PER_FORMULA - checks.len()) / 2;
    for atom in atoms.into_iter().take(max_atom_count).map(Formula::Atom) {
        let values = [true, false].into_iter().filter(|&value| value || !premises.contains(&&atom));
        checks.extend(values.map(|value| {
            create_check(
                &atom,
                !value,
                VerdictNote::ConstantProposition(named.format_subformula(&atom), value),
            )
        }));
    }
    checks
}

/// Returns the premises of the implications at positive polarity in `named`, and adds their
/// expressions to `propositions`. Under a temporal operator, a premise counts as satisfied at any
/// position of a run; a propositional one is omitted there, since a [`VacuityCheck`] covers it.
pub fn collect_premises(named: &NamedFormula, propositions: &mut PropositionTable) -> Vec<Premise> {
    let (mut premises, mut pending) = (Vec::new(), vec![(&named.formula, false)]);
    while premises.len() < MAX_PREMISES_PER_FORMULA
        && let Some((subformula, is_nested)) = pending.pop()
    {
        match subformula {
            Formula::Unary(operator, body) if operator.is_temporal() => pending.push((body, true)),
            Formula::Binary(LtlBinaryOperator::Implies, left, right) => {
                pending.push((right, is_nested));
                if is_nested && left.is_propositional() {
                    continue;
                }
                let mut formula = abstract_propositions(left, |subformula| {
                    propositions.intern_expression(&lower_subformula(subformula, named))
                });
                if is_nested {
                    formula = Formula::new_unary(LtlUnaryOperator::Eventually, formula);
                }
                premises.push(Premise { text: named.format_subformula(left), formula });
            }
            Formula::Binary(operator, left, right)
                if *operator != LtlBinaryOperator::Equivalent =>
            {
                let is_nested = is_nested || operator.is_temporal();
                pending.extend([(&**right, is_nested), (&**left, is_nested)]);
            }
            _ => {}
        }
    }
    premises
}

/// Returns a note if `named` has the form `p -> …`, where `[] (p -> …)` was probably intended.
pub fn detect_initial_state_premise(named: &NamedFormula) -> Option<VerdictNote> {
    let premise = get_propositional_premise(&named.formula)?;
    Some(VerdictNote::InitialStatePremise(named.format_subformula(premise)))
}

/// Returns `p` if `formula` is `p -> …` and `p` has no temporal operator.
fn get_propositional_premise(formula: &Formula) -> Option<&Formula> {
    match formula {
        Formula::Binary(LtlBinaryOperator::Implies, left, _) if left.is_propositional() => {
            Some(left)
        }
        _ => None,
    }
}
