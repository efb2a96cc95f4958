//! Dependence analysis: a decision depends on an input if two vectors that differ only in that
//! input have different outcome sets.

use super::scope::{DesignSlice, InputDomain};
use super::uml::AttributeId;

/// The sensitivity of a decision to one input.
#[derive(Clone, Copy, Debug)]
pub struct Sensitivity {
    /// The number of pairs with different outcome sets. The vectors of a pair have adjacent values
    /// for this input, and equal values for all others.
    pub differing_pair_count: usize,
    pub pair_count: usize,
    /// The last pair of vector indices with different outcome sets.
    pub witness: Option<[usize; 2]>,
}

pub fn compute_sensitivity(outcomes: &[u64], input: &InputDomain) -> Sensitivity {
    let (stride, period) = (input.stride, input.stride * input.values.len());
    let mut sensitivity = Sensitivity { differing_pair_count: 0, pair_count: 0, witness: None };
    for (block_index, block) in outcomes.chunks(period).enumerate() {
        sensitivity.pair_count += period - stride;
        for (offset, _) in
            block.iter().zip(&block[stride..]).enumerate().filter(|(_, pair)| pair.0 != pair.1)
        {
            let first_vector = block_index * period + offset;
            sensitivity.differing_pair_count += 1;
            sensitivity.witness = Some([first_vector, first_vector + stride]);
        }
    }
    sensitivity
}

/// Returns, for each of `inputs` and each of its values, the union of `outcomes` over all vectors
/// with that value. Eliminating one input at a time takes O(`outcomes.len()`).
fn compute_marginals(outcomes: &[u64], inputs: &[&InputDomain]) -> Vec<Vec<u64>> {
    let (mut table, mut marginals) = (outcomes.to_vec(), Vec::new());
    for input in inputs.iter().rev() {
        let length = table.len() / input.values.len();
        marginals.push(
            table
                .chunks(length)
                .map(|sets| sets.iter().fold(0, |union_set, set| union_set | set))
                .collect(),
        );
        let (first, rest) = table.split_at_mut(length);
        for chunk in rest.chunks(length) {
            first.iter_mut().zip(chunk).for_each(|(union_set, set)| *union_set |= set);
        }
        table.truncate(length);
    }
    marginals.reverse();
    marginals
}

/// Returns the inputs of `scope` whose value alone excludes no outcome. No claim about a single
/// such input can show a dependence.
pub fn find_masked_inputs(outcomes: &[u64], scope: &DesignSlice) -> Vec<AttributeId> {
    let inputs: Vec<&InputDomain> = scope.inputs.iter().collect();
    let is_constant = |sets: &Vec<u64>| sets.iter().all(|set| *set == sets[0]);
    let masked = inputs
        .iter()
        .zip(compute_marginals(outcomes, &inputs))
        .filter(|entry| is_constant(&entry.1));
    masked.map(|entry| entry.0.attribute).collect()
}

/// Returns the first other input of `scope` whose value, combined with `input`, excludes an
/// outcome.
pub fn find_interacting_input(
    outcomes: &[u64],
    scope: &DesignSlice,
    input: &InputDomain,
) -> Option<AttributeId> {
    let others: Vec<&InputDomain> =
        scope.inputs.iter().filter(|candidate| candidate.attribute != input.attribute).collect();
    let compute_conditional_marginals = |value_index: usize| {
        let parts = outcomes.chunks(input.stride).skip(value_index).step_by(input.values.len());
        compute_marginals(&parts.flatten().copied().collect::<Vec<_>>(), &others)
    };
    let tables: Vec<_> = (0..input.values.len()).map(compute_conditional_marginals).collect();
    let differs = |&other: &usize| tables.iter().any(|table| table[other] != tables[0][other]);
    (0..others.len()).find(differs).map(|other| others[other].attribute)
}
