//! Hash-consed formulas in negation normal form.

use std::rc::Rc;

use foldhash::HashMap;

use crate::ltl::TooLarge;
use crate::ltl::bdd::{Bdd, BddManager};

/// A term's index, which is greater than the indices of its operands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct LtlTerm(u32);

impl LtlTerm {
    pub const FALSE: LtlTerm = LtlTerm(0);
    pub const TRUE: LtlTerm = LtlTerm(1);
}

/// Selects one of two dual operators, so that a rule and its dual share their code.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum DualSide {
    /// `||`, `U`, `W` and `F`.
    Disjunctive,
    /// `&&`, `R`, `M` and `G`.
    Conjunctive,
}

impl DualSide {
    pub fn to_dual(self) -> DualSide {
        if self == DualSide::Disjunctive { DualSide::Conjunctive } else { DualSide::Disjunctive }
    }

    /// Returns the absorbing constant of this side's junction. As a left operand, the constant
    /// turns `U` into `F` and `R` into `G`.
    pub fn get_absorbing_constant(self) -> LtlTerm {
        if self == DualSide::Disjunctive { LtlTerm::TRUE } else { LtlTerm::FALSE }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum LtlNode {
    /// A maximal propositional subformula.
    Letters(Bdd),
    /// Two or more operands, sorted.
    Junction(DualSide, Rc<[LtlTerm]>),
    Next(LtlTerm),
    /// `U` or `R`.
    Until(DualSide, LtlTerm, LtlTerm),
    /// `W` or `M`.
    WeakUntil(DualSide, LtlTerm, LtlTerm),
}

impl LtlNode {
    pub fn list_operands(&self) -> Vec<LtlTerm> {
        match *self {
            LtlNode::Letters(_) => Vec::new(),
            LtlNode::Junction(_, ref operands) => operands.to_vec(),
            LtlNode::Next(operand) => vec![operand],
            LtlNode::Until(_, left, right) | LtlNode::WeakUntil(_, left, right) => {
                vec![left, right]
            }
        }
    }

    /// Returns whether the node is a least fixed point (`U` or `M`), which cannot be postponed
    /// infinitely.
    pub fn is_least_fixed_point(&self) -> bool {
        matches!(
            self,
            LtlNode::Until(DualSide::Disjunctive, ..)
                | LtlNode::WeakUntil(DualSide::Conjunctive, ..)
        )
    }

    /// Returns whether the node is a greatest fixed point (`R` or `W`).
    pub fn is_greatest_fixed_point(&self) -> bool {
        matches!(
            self,
            LtlNode::Until(DualSide::Conjunctive, ..)
                | LtlNode::WeakUntil(DualSide::Disjunctive, ..)
        )
    }
}

pub struct LtlTermTable<'a> {
    pub bdds: &'a mut BddManager,
    /// Each node, with whether it is a pure eventuality and whether it is purely universal.
    nodes: Vec<(LtlNode, [bool; 2])>,
    term_by_node: HashMap<LtlNode, LtlTerm>,
    pub(super) implications: HashMap<(LtlTerm, LtlTerm), bool>,
    pub(super) modals: HashMap<(DualSide, LtlTerm), LtlTerm>,
}

impl<'a> LtlTermTable<'a> {
    pub fn new(bdds: &'a mut BddManager) -> LtlTermTable<'a> {
        let constants = [Bdd::FALSE, Bdd::TRUE].map(LtlNode::Letters);
        LtlTermTable {
            bdds,
            nodes: constants.iter().map(|node| (node.clone(), [true; 2])).collect(),
            term_by_node: constants.into_iter().zip([LtlTerm::FALSE, LtlTerm::TRUE]).collect(),
            implications: HashMap::default(),
            modals: HashMap::default(),
        }
    }

    pub fn get_node(&self, term: LtlTerm) -> LtlNode {
        self.nodes[term.0 as usize].0.clone()
    }

    /// Returns the term for `node`, without rewriting.
    pub fn intern_node(&mut self, node: LtlNode) -> Result<LtlTerm, TooLarge> {
        self.bdds.consume_step_budget(8 + node.list_operands().len())?;
        if let Some(&existing) = self.term_by_node.get(&node) {
            return Ok(existing);
        }
        let absorbs = [DualSide::Disjunctive, DualSide::Conjunctive].map(|side| match node {
            LtlNode::Letters(_) | LtlNode::WeakUntil(..) => false,
            LtlNode::Junction(_, ref operands) => {
                operands.iter().all(|&operand| self.absorbs_modal(side, operand))
            }
            LtlNode::Next(operand) => self.absorbs_modal(side, operand),
            LtlNode::Until(inner_side, left, _) if inner_side == side => {
                left == side.get_absorbing_constant()
            }
            LtlNode::Until(_, _, right) => self.absorbs_modal(side, right),
        });
        let term = LtlTerm(u32::try_from(self.nodes.len()).map_err(|_| TooLarge::Steps)?);
        self.nodes.push((node.clone(), absorbs));
        self.term_by_node.insert(node, term);
        Ok(term)
    }

    /// Returns whether `F term` (for `Disjunctive`) or `G term` (for `Conjunctive`) provably equals
    /// `term`: the pure eventualities and purely universal formulas of Etessami and Holzmann
    /// (2000).
    pub fn absorbs_modal(&self, side: DualSide, term: LtlTerm) -> bool {
        self.nodes[term.0 as usize].1[side as usize]
    }

    /// Returns whether `term` is independent of every finite prefix, like `G F a` (Babiak et al.
    /// 2012).
    pub fn is_suspendable(&self, term: LtlTerm) -> bool {
        self.absorbs_modal(DualSide::Disjunctive, term)
            && self.absorbs_modal(DualSide::Conjunctive, term)
    }

    /// Returns the operand of `term` if `term` is an `F` (for `Disjunctive`) or a `G` (for
    /// `Conjunctive`).
    pub fn get_modal_operand(&self, side: DualSide, term: LtlTerm) -> Option<LtlTerm> {
        match self.get_node(term) {
            LtlNode::Until(inner_side, left, right)
                if inner_side == side && left == side.get_absorbing_constant() =>
            {
                Some(right)
            }
            _ => None,
        }
    }

    /// Returns the operands of `term` if it is a junction of `side`, and otherwise `term` alone.
    pub fn list_junction_operands(&self, side: DualSide, term: LtlTerm) -> Vec<LtlTerm> {
        match self.get_node(term) {
            LtlNode::Junction(inner_side, operands) if inner_side == side => operands.to_vec(),
            _ => vec![term],
        }
    }

    /// Returns `roots` and all their subterms, in ascending order.
    pub fn list_subterms(&self, mut roots: Vec<LtlTerm>) -> Vec<LtlTerm> {
        let mut seen = vec![false; self.nodes.len()];
        while let Some(term) = roots.pop() {
            if !std::mem::replace(&mut seen[term.0 as usize], true) {
                roots.extend(self.get_node(term).list_operands());
            }
        }
        (0..).zip(seen).filter(|&(_, seen)| seen).map(|(number, _)| LtlTerm(number)).collect()
    }
}
