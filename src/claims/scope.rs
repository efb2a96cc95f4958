//! The slice of a design that a set of decisions depends on, and the domains of its inputs.
//!
//! Invariant: a class is removed only if it neither sends to a retained class nor assigns a
//! relevant attribute. An input is `exact` only if each possible value satisfies the same
//! comparisons as one of the enumerated values.

use std::collections::{BTreeMap, BTreeSet};

use super::uml::{AttributeId, ClassId, Decision, Design, UmlExpr, UmlOperator, UmlType};
use super::{InputResult, create_input_error};

const MAX_VECTORS: usize = 1 << 24;
const MAX_SAMPLES: usize = 16;

/// The input values from `--values`.
pub type GivenValues = BTreeMap<AttributeId, Vec<i32>>;

/// The slicing criterion.
#[derive(Default)]
pub struct SliceCriterion {
    pub decisions: Vec<Decision>,
    /// Conditions of requirements, which are treated as guards.
    pub conditions: Vec<UmlExpr>,
    pub classes: BTreeSet<ClassId>,
    /// Decisions that keep their initial values, even if guards read them.
    pub fixed_decisions: Vec<Decision>,
    /// Attributes that are inputs if they are read, even if they are assigned or read-only.
    pub required_inputs: BTreeSet<AttributeId>,
    /// Turns the other derived attributes into inputs, and drops the assignments to them.
    pub free_derived: bool,
}

#[derive(Clone, PartialEq, Debug)]
pub struct InputDomain {
    pub attribute: AttributeId,
    pub values: Vec<i32>,
    pub is_exact: bool,
    /// The difference between the indices of two vectors with adjacent values for this input.
    pub stride: usize,
}

#[derive(Clone, PartialEq, Debug)]
pub struct DesignSlice {
    pub classes: BTreeSet<ClassId>,
    pub inputs: Vec<InputDomain>,
    /// The derived attributes that guards read, or that flow into a relevant attribute.
    pub intermediates: BTreeSet<AttributeId>,
    /// The derived attributes whose assignments are dropped.
    pub freed: BTreeSet<AttributeId>,
}

impl DesignSlice {
    pub fn new(
        design: &Design,
        criterion: &SliceCriterion,
        given_values: &GivenValues,
    ) -> InputResult<DesignSlice> {
        let is_required = |id: AttributeId| criterion.required_inputs.contains(&id);
        let may_vary = |id: AttributeId| {
            (!design[id].is_constant || is_required(id))
                && !criterion.fixed_decisions.contains(&Decision::Attribute(id))
        };
        let is_freed =
            |id: AttributeId| criterion.free_derived && design[id].is_derived && may_vary(id);
        let (classes, relevant) = compute_slice(design, criterion, &is_freed);
        let machines = || classes.iter().map(|&id| &design[id].machine);
        let guards: Vec<&UmlExpr> = machines()
            .flat_map(|machine| machine.iter_guards())
            .chain(&criterion.conditions)
            .collect();
        let flows: Vec<(AttributeId, &UmlExpr)> = (machines()
            .flat_map(|item| item.iter_assignments()))
        .filter(|(target, _)| relevant.contains(target) && !is_freed(*target))
        .collect();
        let in_guards: BTreeSet<AttributeId> =
            guards.iter().flat_map(|item| item.iter_read_attributes()).collect();
        let in_flows: BTreeSet<AttributeId> =
            flows.iter().flat_map(|item| item.1.iter_read_attributes()).collect();
        let read = || in_guards.union(&in_flows).copied().filter(|&id| may_vary(id));
        let is_input = |&id: &AttributeId| match design[id].is_derived {
            true => is_freed(id),
            false => {
                in_guards.contains(&id)
                    || is_required(id)
                    || !design.has_action_for_decision(Decision::Attribute(id))
            }
        };
        let uses: Vec<&UmlExpr> = (guards.iter().copied().chain(flows.iter().map(|flow| flow.1)))
            .flat_map(UmlExpr::collect_comparisons)
            .collect();
        let (mut inputs, mut stride) = (Vec::new(), 1usize);
        for attribute in read().filter(is_input) {
            let (values, is_exact) = match (given_values.get(&attribute), &design[attribute].kind) {
                (Some(values), _) => (values.clone(), true),
                (_, UmlType::Enumeration(literals)) => ((0..literals.len() as i32).collect(), true),
                (_, UmlType::Boolean) => (vec![0, 1], true),
                _ => compute_integer_domain(attribute, &uses, &flows),
            };
            let count = values.len();
            inputs.push(InputDomain { attribute, values, is_exact, stride });
            stride = stride.saturating_mul(count);
        }
        if stride > MAX_VECTORS {
            let cause = format!("the {} inputs have over {MAX_VECTORS} combinations", inputs.len());
            return create_input_error(
                None,
                format!("{cause}; fix some with `--values NAME=VALUE`"),
            );
        }
        Ok(DesignSlice {
            intermediates: read().filter(|&id| design[id].is_derived).collect(),
            freed: read().filter(|&id| is_freed(id)).collect(),
            classes,
            inputs,
        })
    }

    pub fn count_vectors(&self) -> usize {
        self.inputs.iter().map(|input| input.values.len()).product()
    }

    pub fn find_input(&self, attribute: AttributeId) -> Option<&InputDomain> {
        self.inputs.iter().find(|input| input.attribute == attribute)
    }

    /// Returns the initial value of `attribute` under the input vector with index `vector`.
    pub fn get_initial_value(&self, design: &Design, vector: usize, attribute: AttributeId) -> i32 {
        self.find_input(attribute)
            .map_or(design[attribute].initial_value, |input| input.get_value_in_vector(vector))
    }
}

impl InputDomain {
    pub fn get_value_in_vector(&self, vector: usize) -> i32 {
        self.values[vector / self.stride % self.values.len()]
    }
}

/// Returns the classes and attributes that are relevant to `criterion`.
fn compute_slice(
    design: &Design,
    criterion: &SliceCriterion,
    is_freed: &impl Fn(AttributeId) -> bool,
) -> (BTreeSet<ClassId>, BTreeSet<AttributeId>) {
    let mut classes = criterion.classes.clone();
    let mut relevant: BTreeSet<_> =
        criterion.conditions.iter().flat_map(UmlExpr::iter_read_attributes).collect();
    for &decision in &criterion.decisions {
        match decision {
            Decision::Attribute(id) => relevant.insert(id),
            Decision::Call(id) => classes.insert(design[id].receiver),
        };
    }
    loop {
        let previous_sizes = (classes.len(), relevant.len());
        for id in design.iter_class_ids() {
            let machine = &design[id].machine;
            for (target, value) in machine.iter_assignments() {
                if relevant.contains(&target) && !is_freed(target) {
                    classes.insert(id);
                    relevant.extend(value.iter_read_attributes());
                }
            }
            if machine.iter_sent_events().any(|event| classes.contains(&design[event].receiver)) {
                classes.insert(id);
            }
            if classes.contains(&id) {
                relevant.extend(machine.iter_guards().flat_map(UmlExpr::iter_read_attributes));
            }
        }
        if previous_sizes == (classes.len(), relevant.len()) {
            return (classes, relevant);
        }
    }
}

/// Returns the values to enumerate for `attribute`, and whether they are exact. There is one value
/// for each equivalence class of its comparisons with constants. An attribute that is also used in
/// arithmetic gets samples around the constants that it or its results are compared with.
fn compute_integer_domain(
    attribute: AttributeId,
    uses: &[&UmlExpr],
    flows: &[(AttributeId, &UmlExpr)],
) -> (Vec<i32>, bool) {
    let attribute_uses: Vec<&&UmlExpr> =
        uses.iter().filter(|item| item.iter_read_attributes().any(|id| id == attribute)).collect();
    let bounds: Vec<_> = attribute_uses.iter().filter_map(|item| item.as_bound()).collect();
    let get_boundary_values = |operator, constant: i32| match operator {
        UmlOperator::AtLeast | UmlOperator::Less => vec![constant.saturating_sub(1), constant],
        UmlOperator::Greater | UmlOperator::AtMost => vec![constant, constant.saturating_add(1)],
        _ => vec![constant.saturating_sub(1), constant, constant.saturating_add(1)],
    };
    let mut values: BTreeSet<i32> =
        bounds.iter().flat_map(|item| get_boundary_values(item.1, item.2)).collect();
    if bounds.len() == attribute_uses.len() {
        let mut seen = BTreeSet::new();
        let evaluate_bounds = |value: i32| {
            bounds.iter().map(|item| item.1.compare_values(value, item.2)).collect::<Vec<_>>()
        };
        values.retain(|&value| seen.insert(evaluate_bounds(value)));
        return (values.into_iter().collect(), true);
    }
    let mut reached = BTreeSet::from([attribute]);
    while let Some(flow) = flows.iter().find(|(target, value)| {
        !reached.contains(target) && value.iter_read_attributes().any(|id| reached.contains(&id))
    }) {
        reached.insert(flow.0);
    }
    let related_uses =
        uses.iter().filter(|item| item.iter_read_attributes().any(|id| reached.contains(&id)));
    let samples = related_uses.flat_map(|item| item.collect_leaves()).flat_map(|leaf| match leaf {
        UmlExpr::Constant(constant) => get_boundary_values(UmlOperator::Equal, *constant),
        _ => Vec::new(),
    });
    for sample in [0, 1].into_iter().chain(samples) {
        if values.len() < MAX_SAMPLES {
            values.insert(sample);
        }
    }
    (values.into_iter().collect(), false)
}
