//! Properties, their translation to queries, and the checks for vacuity.

pub(crate) mod accept_instrumentation;
pub mod query;
pub mod vacuity;
mod verdict_note;

pub use verdict_note::{UntilFailure, VerdictNote};

use crate::diagnostics::Diagnostic;
use crate::ir::{IrModel, LocationLabel, NamedFormula, ProcessTypeId, Proposition};
use crate::ltl::{BuchiAutomaton, Formula, LtlUnaryOperator};

#[derive(Clone, Debug)]
pub enum Property {
    Safety,
    Assertions,
    Deadlock,
    /// A formula that the model declares.
    Named(NamedFormula),
    /// A formula from outside the model.
    Formula(NamedFormula),
    /// The negation of a formula for which a path is requested, so a counterexample is that path.
    Witness(NamedFormula),
    /// An automaton that accepts the counterexamples. Its atoms index `propositions`.
    Automaton {
        name: String,
        automaton: BuchiAutomaton,
        propositions: Vec<Proposition>,
    },
    Claim {
        name: String,
        claim: ProcessTypeId,
    },
    Accept,
    Progress,
}

impl Property {
    /// Returns `safety` and every property that `model` declares by a formula, a claim or a label.
    pub fn list_default_properties(model: &IrModel) -> Vec<Property> {
        let create_claim_property = |&claim: &ProcessTypeId| {
            let name = if model.claims.len() == 1 {
                "never".into()
            } else {
                format!("never:{}", model[claim].name)
            };
            Property::Claim { name, claim }
        };
        let mut properties = vec![Property::Safety];
        properties.extend(model.formulas.iter().cloned().map(Property::Named));
        properties.extend(model.claims.iter().map(create_claim_property));
        properties.extend(model.has_label(LocationLabel::Accept).then_some(Property::Accept));
        properties.extend(model.has_label(LocationLabel::Progress).then_some(Property::Progress));
        properties
    }

    /// Returns every property of `model` that can be selected by name.
    pub fn list_selectable_properties(model: &IrModel) -> Vec<Property> {
        let mut properties = Property::list_default_properties(model);
        properties.retain(|property| !matches!(property, Property::Accept | Property::Progress));
        properties.extend([Property::Assertions, Property::Deadlock]);
        // Without its label, `accept` can never be violated, while `progress` forbids every cycle.
        properties.extend(model.has_label(LocationLabel::Accept).then_some(Property::Accept));
        properties.push(Property::Progress);
        properties
    }

    /// Returns the property of `model` called `name`, or for `never` all its claims. Returns an
    /// error rather than an empty list.
    pub fn find_properties_by_name(
        model: &IrModel,
        name: &str,
    ) -> Result<Vec<Property>, Diagnostic> {
        let mut properties = Property::list_selectable_properties(model);
        let names: Vec<String> = properties.iter().map(Property::get_name).collect();
        properties.retain(|property| {
            property.get_name() == name || (name == "never" && property.get_claim().is_some())
        });
        if !properties.is_empty() {
            return Ok(properties);
        }
        let reason = if name == "accept" { ": no process has an `accept` label" } else { "" };
        Err(Diagnostic::new_error(None, format!("the model has no property `{name}`{reason}"))
            .with_help(format!("its properties are {}", names.join(", "))))
    }

    /// Returns the property whose counterexample is a path that satisfies `named`.
    pub fn create_witness(named: NamedFormula) -> Property {
        Property::Witness(NamedFormula { formula: named.formula.into_negation(), ..named })
    }

    /// Returns `[] true`, which only a run-time error violates.
    pub(crate) fn create_error_property() -> Property {
        Property::Formula(NamedFormula {
            name: "run-time errors".into(),
            formula: Formula::new_unary(LtlUnaryOperator::Always, Formula::Constant(true)),
            propositions: Vec::new(),
        })
    }

    pub fn get_name(&self) -> String {
        match self {
            Property::Safety => "safety".into(),
            Property::Assertions => "assertions".into(),
            Property::Deadlock => "deadlock".into(),
            Property::Named(formula) => format!("ltl:{}", formula.name),
            Property::Formula(formula) | Property::Witness(formula) => formula.name.clone(),
            Property::Automaton { name, .. } | Property::Claim { name, .. } => name.clone(),
            Property::Accept => "accept".into(),
            Property::Progress => "progress".into(),
        }
    }

    pub fn get_claim(&self) -> Option<ProcessTypeId> {
        if let Property::Claim { claim, .. } = self { Some(*claim) } else { None }
    }

    pub fn get_propositions(&self) -> &[Proposition] {
        match self {
            Property::Automaton { propositions, .. } => propositions,
            other => other.get_formula().map_or(&[], |named| &named.propositions),
        }
    }

    pub fn get_formula(&self) -> Option<&NamedFormula> {
        match self {
            Property::Named(formula) | Property::Formula(formula) | Property::Witness(formula) => {
                Some(formula)
            }
            _ => None,
        }
    }
}
