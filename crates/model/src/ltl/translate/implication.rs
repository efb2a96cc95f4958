//! Syntactic implication between terms.
//!
//! Invariant: the check is sound but incomplete.

use super::term::{DualSide, LtlNode, LtlTerm, LtlTermTable};
use crate::ltl::TooLarge;

/// The maximum operator depth of a proof, which keeps rewriting linear in the formula's depth.
const MAX_PROOF_DEPTH: usize = 8;

impl LtlTermTable<'_> {
    pub fn check_implication(
        &mut self,
        premise: LtlTerm,
        conclusion: LtlTerm,
    ) -> Result<bool, TooLarge> {
        let mut steps = 0;
        let proved = self.prove_implication(premise, conclusion, MAX_PROOF_DEPTH, &mut steps);
        self.bdds.consume_step_budget(steps)?;
        Ok(proved)
    }

    fn prove_implication(
        &mut self,
        premise: LtlTerm,
        conclusion: LtlTerm,
        depth: usize,
        steps: &mut usize,
    ) -> bool {
        *steps += 1;
        if premise == conclusion || premise == LtlTerm::FALSE || conclusion == LtlTerm::TRUE {
            return true;
        }
        if depth == 0 {
            return false;
        }
        if let Some(&cached) = self.implications.get(&(premise, conclusion)) {
            return cached;
        }
        *steps += 8;
        let proved = match (self.get_node(premise), self.get_node(conclusion)) {
            (LtlNode::Letters(p), LtlNode::Letters(q)) => self.bdds.is_subset(p, q) == Ok(true),
            nodes => decompose_implication(premise, conclusion, &nodes, &mut |p, q| {
                self.prove_implication(p, q, depth - 1, steps)
            }),
        };
        self.implications.insert((premise, conclusion), proved);
        proved
    }
}

fn decompose_implication(
    premise: LtlTerm,
    conclusion: LtlTerm,
    nodes: &(LtlNode, LtlNode),
    implies: &mut dyn FnMut(LtlTerm, LtlTerm) -> bool,
) -> bool {
    let by_premise = match nodes.0 {
        LtlNode::Junction(DualSide::Disjunctive, ref parts) => {
            parts.iter().all(|&p| implies(p, conclusion))
        }
        LtlNode::Junction(DualSide::Conjunctive, ref parts) => {
            parts.iter().any(|&p| implies(p, conclusion))
        }
        LtlNode::Until(side, left, right) | LtlNode::WeakUntil(side, left, right) => {
            implies(right, conclusion)
                && (side == DualSide::Conjunctive || implies(left, conclusion))
        }
        LtlNode::Letters(_) | LtlNode::Next(_) => false,
    };
    let by_conclusion = match nodes.1 {
        LtlNode::Junction(DualSide::Conjunctive, ref parts) => {
            parts.iter().all(|&q| implies(premise, q))
        }
        LtlNode::Junction(DualSide::Disjunctive, ref parts) => {
            parts.iter().any(|&q| implies(premise, q))
        }
        LtlNode::Until(side, left, right) | LtlNode::WeakUntil(side, left, right) => {
            implies(premise, right) && (side == DualSide::Disjunctive || implies(premise, left))
        }
        LtlNode::Letters(_) | LtlNode::Next(_) => false,
    };
    // Every operator is monotone, `U` implies `W`, and `M` implies `R`.
    by_premise
        || by_conclusion
        || match *nodes {
            (LtlNode::Next(p), LtlNode::Next(q)) => implies(p, q),
            (
                LtlNode::Until(first, p1, p2) | LtlNode::WeakUntil(first, p1, p2),
                LtlNode::Until(second, q1, q2) | LtlNode::WeakUntil(second, q1, q2),
            ) => {
                first == second
                    && (nodes.0.is_least_fixed_point() || nodes.1.is_greatest_fixed_point())
                    && implies(p1, q1)
                    && implies(p2, q2)
            }
            _ => false,
        }
}
