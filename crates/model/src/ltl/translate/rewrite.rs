//! Term constructors that apply rewrite rules (Somenzi and Bloem 2000, Etessami and Holzmann 2000).
//!
//! Invariant: each rule is an equivalence, and no rule introduces a `G`, `R` or `W` into a term
//! without any. A comment states a rule for one side; the dual rule also applies unless the code
//! tests the side. In the rules, `e` equals `F e`, `u` equals `G u`, and `s` satisfies both.

use foldhash::HashSet;

use super::term::{DualSide, LtlNode, LtlTerm, LtlTermTable};
use crate::ltl::TooLarge;
use crate::ltl::bdd::Bdd;

/// The maximum operand count of a junction for the quadratic search for implications between
/// operands.
const MAX_COMPARED_OPERANDS: usize = 24;

type TermResult = Result<LtlTerm, TooLarge>;

impl LtlTermTable<'_> {
    pub fn build_junction(&mut self, side: DualSide, operands: Vec<LtlTerm>) -> TermResult {
        let (mut letters, mut next_operands, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for operand in
            operands.iter().flat_map(|&operand| self.list_junction_operands(side, operand))
        {
            match self.get_node(operand) {
                LtlNode::Letters(set) => letters.push(set),
                LtlNode::Next(next_operand) => next_operands.push(next_operand),
                _ => rest.push(operand),
            }
        }
        self.bdds.consume_step_budget(4 * (letters.len() + next_operands.len() + rest.len()))?;
        if !next_operands.is_empty() {
            // X a || X b = X (a || b)
            let next_operand = self.join_operands(side, next_operands)?;
            rest.push(self.build_next(next_operand)?);
        }
        let letters = self.bdds.join_sets(side == DualSide::Conjunctive, &letters)?;
        rest.push(self.intern_node(LtlNode::Letters(letters))?);
        if rest.contains(&side.get_absorbing_constant()) {
            return Ok(side.get_absorbing_constant());
        }
        rest.retain(|&operand| operand != side.to_dual().get_absorbing_constant());
        self.remove_subsumed_operands(side, &mut rest)?;
        self.merge_weak_until(side, &mut rest)?;
        self.merge_modals(side, &mut rest)?;
        self.intern_junction(side, rest)
    }

    /// Returns the junction of `operands`, or a single operand unchanged.
    fn join_operands(&mut self, side: DualSide, operands: Vec<LtlTerm>) -> TermResult {
        if let [only] = *operands { Ok(only) } else { self.build_junction(side, operands) }
    }

    fn intern_junction(&mut self, side: DualSide, operands: Vec<LtlTerm>) -> TermResult {
        let mut operands: Vec<_> = operands
            .iter()
            .flat_map(|&operand| self.list_junction_operands(side, operand))
            .collect();
        operands.sort_unstable();
        operands.dedup();
        match *operands {
            [] => Ok(side.to_dual().get_absorbing_constant()),
            [only] => Ok(only),
            _ => self.intern_node(LtlNode::Junction(side, operands.into())),
        }
    }

    /// Sorts `operands`, and removes each operand that another operand subsumes.
    fn remove_subsumed_operands(
        &mut self,
        side: DualSide,
        operands: &mut Vec<LtlTerm>,
    ) -> Result<(), TooLarge> {
        operands.sort_unstable();
        operands.dedup();
        if operands.len() <= MAX_COMPARED_OPERANDS {
            for index in (0..operands.len()).rev() {
                for other in (0..operands.len()).filter(|&other| other != index) {
                    if self.is_subsumed_by(side, operands[index], operands[other])? {
                        operands.remove(index);
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Applies `(a U b) || G a = a W b`, the usual encoding for tools without `W`, to `operands`.
    fn merge_weak_until(
        &mut self,
        side: DualSide,
        operands: &mut Vec<LtlTerm>,
    ) -> Result<(), TooLarge> {
        let (mut merged, mut used) = (operands.clone(), HashSet::default());
        for operand in &mut merged {
            if let LtlNode::Until(inner_side, left, right) = self.get_node(*operand)
                && inner_side == side
            {
                let always_left = self.build_modal(side.to_dual(), left)?;
                if operands.binary_search(&always_left).is_ok() {
                    used.insert(always_left);
                    *operand = self.intern_node(LtlNode::WeakUntil(side, left, right))?;
                }
            }
        }
        merged.retain(|operand| !used.contains(operand));
        *operands = merged;
        Ok(())
    }

    /// Factors a common `F` or `G` out of `operands`, so that the automaton makes one
    /// nondeterministic choice for all of them. This gives `n` strong fairness pairs 2^n states
    /// instead of 3^n.
    fn merge_modals(
        &mut self,
        side: DualSide,
        operands: &mut Vec<LtlTerm>,
    ) -> Result<(), TooLarge> {
        if side == DualSide::Disjunctive {
            // G e1 || G e2 = G (e1 || e2)
            self.factor_modal(side, DualSide::Conjunctive, operands)?;
        }
        // F a || F b || s = F (a || b || s), and F u1 && F u2 && s = F (u1 && u2 && s)
        self.factor_modal(side, DualSide::Disjunctive, operands)
    }

    fn factor_modal(
        &mut self,
        side: DualSide,
        modal: DualSide,
        operands: &mut Vec<LtlTerm>,
    ) -> Result<(), TooLarge> {
        let (mut inner, mut suspendable, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for &operand in operands.iter() {
            match self.get_modal_operand(modal, operand) {
                Some(body) if side == modal || self.absorbs_modal(side, body) => inner.push(body),
                _ if modal == DualSide::Disjunctive && self.is_suspendable(operand) => {
                    suspendable.push(operand)
                }
                _ => rest.push(operand),
            }
        }
        if !inner.is_empty() && inner.len() + suspendable.len() > 1 {
            let body = self.build_junction(side, [inner, suspendable].concat())?;
            rest.push(self.intern_modal(modal, body)?);
            *operands = rest;
        }
        Ok(())
    }

    pub fn build_next(&mut self, operand: LtlTerm) -> TermResult {
        if self.is_suspendable(operand) {
            Ok(operand)
        } else {
            self.intern_node(LtlNode::Next(operand))
        }
    }

    /// Returns `left U right` for `Disjunctive`, and `left R right` for `Conjunctive`.
    pub fn build_until(&mut self, side: DualSide, left: LtlTerm, right: LtlTerm) -> TermResult {
        if self.absorbs_modal(side, right) || self.is_subsumed_by(side, left, right)? {
            return Ok(right);
        }
        if self.is_absorbing_junction(side, left, right)? {
            return self.build_modal(side, right);
        }
        match (self.get_node(left), self.get_node(right)) {
            (LtlNode::Next(left), LtlNode::Next(right)) => {
                let next_operand = self.build_until(side, left, right)?;
                self.build_next(next_operand)
            }
            // a U (b U c) = b U c, if a implies b
            (
                _,
                LtlNode::Until(inner_side, inner, _) | LtlNode::WeakUntil(inner_side, inner, _),
            ) if inner_side == side && self.is_subsumed_by(side, left, inner)? => Ok(right),
            // (a U b) U b = a U b
            (LtlNode::Until(inner_side, _, inner), _) if inner_side == side && inner == right => {
                Ok(left)
            }
            _ => self.intern_node(LtlNode::Until(side, left, right)),
        }
    }

    /// Returns `left W right` for `Disjunctive`, and `left M right` for `Conjunctive`.
    pub fn build_weak_until(
        &mut self,
        side: DualSide,
        left: LtlTerm,
        right: LtlTerm,
    ) -> TermResult {
        if self.is_absorbing_junction(side, left, right)? || right == side.get_absorbing_constant()
        {
            Ok(side.get_absorbing_constant())
        } else if right == side.to_dual().get_absorbing_constant() {
            self.build_modal(side.to_dual(), left)
        } else if self.is_subsumed_by(side, left, right)? {
            Ok(right)
        } else if self.absorbs_modal(side.to_dual(), left) {
            // u W b = u || b
            self.build_junction(side, vec![left, right])
        } else {
            self.intern_node(LtlNode::WeakUntil(side, left, right))
        }
    }

    /// Returns `F body` for `Disjunctive`, and `G body` for `Conjunctive`.
    pub fn build_modal(&mut self, side: DualSide, body: LtlTerm) -> TermResult {
        if self.absorbs_modal(side, body) {
            return Ok(body);
        }
        if let Some(&cached) = self.modals.get(&(side, body)) {
            return Ok(cached);
        }
        let result = match self.get_node(body) {
            LtlNode::Next(next_operand) => {
                let next_operand = self.build_modal(side, next_operand)?;
                self.build_next(next_operand)?
            }
            // F (a U b) = F b
            LtlNode::Until(inner_side, _, right) if inner_side == side => {
                self.build_modal(side, right)?
            }
            // G (a W b) = G (a || b)
            LtlNode::WeakUntil(inner_side, left, right) if inner_side != side => {
                let either = self.build_junction(inner_side, vec![left, right])?;
                self.build_modal(side, either)?
            }
            LtlNode::Until(inner_side, left, right)
                if left == inner_side.get_absorbing_constant() =>
            {
                self.build_nested_modal(side, right)?
            }
            LtlNode::Junction(inner_side, operands) => {
                self.distribute_modal(side, inner_side, &operands, body)?
            }
            _ => self.intern_modal(side, body)?,
        };
        self.modals.insert((side, body), result);
        Ok(result)
    }

    fn distribute_modal(
        &mut self,
        side: DualSide,
        inner_side: DualSide,
        operands: &[LtlTerm],
        body: LtlTerm,
    ) -> TermResult {
        // G (a && b) = G a && G b, and F (u1 && u2) = F u1 && F u2
        if inner_side == DualSide::Conjunctive
            && (side == DualSide::Conjunctive || self.absorbs_modal(DualSide::Conjunctive, body))
        {
            let modal_operands = operands.iter().map(|&operand| self.build_modal(side, operand));
            let modal_operands = modal_operands.collect::<Result<_, _>>()?;
            return self.build_junction(inner_side, modal_operands);
        }
        // G (a || s) = G a || s, F (a && s) = F a && s, and F (a || e) = F a || e
        let (mut outside, inside): (Vec<_>, Vec<_>) = operands.iter().partition(|&&operand| {
            if inner_side == side {
                self.absorbs_modal(side, operand)
            } else {
                self.is_suspendable(operand)
            }
        });
        if outside.is_empty() {
            return self.intern_modal(side, body);
        }
        let inside = self.intern_junction(inner_side, inside)?;
        outside.push(self.build_modal(side, inside)?);
        self.build_junction(inner_side, outside)
    }

    /// Returns `G F body` for `Conjunctive`, and `F G body` for `Disjunctive`.
    fn build_nested_modal(&mut self, side: DualSide, body: LtlTerm) -> TermResult {
        let LtlNode::Junction(inner_side, operands) = self.get_node(body) else {
            return self.intern_nested_modal(side, body);
        };
        let (mut outside, mut inside, mut changed) = (Vec::new(), Vec::new(), false);
        for &operand in operands.iter() {
            match self.get_node(operand) {
                // G F (a && u) = G F a && G F u, and likewise with `e` or `||`
                _ if self.absorbs_modal(DualSide::Disjunctive, operand)
                    || self.absorbs_modal(DualSide::Conjunctive, operand) =>
                {
                    outside.push(operand);
                }
                // G F (a || X b) = G F (a || b)
                LtlNode::Next(next_operand) if inner_side != side => {
                    inside.push(next_operand);
                    changed = true;
                }
                _ => inside.push(operand),
            }
        }
        if outside.is_empty() && !changed {
            return self.intern_nested_modal(side, body);
        }
        outside.push(self.build_junction(inner_side, inside)?);
        for part in &mut outside {
            let inner = self.build_modal(side.to_dual(), *part)?;
            *part = self.build_modal(side, inner)?;
        }
        self.build_junction(inner_side, outside)
    }

    fn intern_nested_modal(&mut self, side: DualSide, body: LtlTerm) -> TermResult {
        let inner = self.intern_modal(side.to_dual(), body)?;
        self.intern_modal(side, inner)
    }

    fn intern_modal(&mut self, side: DualSide, body: LtlTerm) -> TermResult {
        if self.absorbs_modal(side, body) {
            return Ok(body);
        }
        self.intern_node(LtlNode::Until(side, side.get_absorbing_constant(), body))
    }

    /// Returns whether the junction of `left` and `right` provably equals the absorbing constant of
    /// `side`.
    fn is_absorbing_junction(
        &mut self,
        side: DualSide,
        left: LtlTerm,
        right: LtlTerm,
    ) -> Result<bool, TooLarge> {
        let (LtlNode::Letters(first), LtlNode::Letters(second)) =
            (self.get_node(left), self.get_node(right))
        else {
            return Ok(left == side.get_absorbing_constant());
        };
        Ok(match side {
            DualSide::Disjunctive => self.bdds.compute_set_union(first, second)? == Bdd::TRUE,
            DualSide::Conjunctive => self.bdds.intersect_sets(first, second)? == Bdd::FALSE,
        })
    }

    /// Returns whether the junction of `term` and `other` provably equals `other`.
    fn is_subsumed_by(
        &mut self,
        side: DualSide,
        term: LtlTerm,
        other: LtlTerm,
    ) -> Result<bool, TooLarge> {
        if side == DualSide::Disjunctive {
            self.check_implication(term, other)
        } else {
            self.check_implication(other, term)
        }
    }
}
