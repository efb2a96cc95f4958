//! The tableau construction from a term to an automaton (Couvreur 1999).
//!
//! A state is a conjunction of terms. Each `U` and `M` has an acceptance set, which excludes an
//! edge on the letters where the edge postpones that term. Differences from the paper:
//!
//! - A state also contains the terms that its members always expand, so `G F a` is one state
//!   whether or not `F a` is pending.
//! - An edge is removed where an edge with a subset of its target terms and at least its marks
//!   exists.
//! - Suspendable terms are not expanded while the state contains a term that every accepting run
//!   eventually discharges (after Babiak et al. 2013). The delay is finite, and so cannot affect a
//!   suspendable term.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::graph::{BddAutomaton, BddEdges, BddLabel, DominanceMode};
use super::term::{DualSide, LtlNode, LtlTerm, LtlTermTable};
use crate::ltl::TooLarge;
use crate::ltl::bdd::Bdd;

/// A conjunction of terms, sorted and deduplicated.
type TableauState = Rc<[LtlTerm]>;
type TableauExpansion = Rc<BddEdges<TableauState>>;

pub fn build_tableau(
    terms: &mut LtlTermTable,
    root: LtlTerm,
    trim: DominanceMode,
) -> Result<BddAutomaton, TooLarge> {
    let subterms = terms.list_subterms(vec![root]);
    let greatest_fixed_points = subterms
        .iter()
        .copied()
        .filter(|&term| terms.get_node(term).is_greatest_fixed_point())
        .collect();
    let mut tableau = Tableau {
        acceptance_terms: subterms
            .iter()
            .copied()
            .filter(|&term| terms.get_node(term).is_least_fixed_point())
            .collect(),
        recurring: terms.list_subterms(greatest_fixed_points),
        terms,
        trim,
        expansions: HashMap::default(),
    };
    let initial = tableau.create_state(root)?;
    Ok(BddAutomaton::from_successors(initial, tableau.acceptance_terms.len(), |state| {
        tableau.compute_successors(state)
    })?
    .0)
}

struct Tableau<'a, 'b> {
    terms: &'a mut LtlTermTable<'b>,
    trim: DominanceMode,
    /// The term of each acceptance set, sorted.
    acceptance_terms: Vec<LtlTerm>,
    /// The terms that may occur infinitely often on an accepting run, sorted.
    recurring: Vec<LtlTerm>,
    expansions: HashMap<LtlTerm, TableauExpansion>,
}

impl Tableau<'_, '_> {
    fn compute_successors(
        &mut self,
        state: &TableauState,
    ) -> Result<BddEdges<TableauState>, TooLarge> {
        let entailed: HashSet<LtlTerm> =
            state.iter().flat_map(|&term| self.list_entailed_terms(term)).collect();
        let is_transient = |&term: &LtlTerm| {
            !self.terms.is_suspendable(term) && self.recurring.binary_search(&term).is_err()
        };
        let suspends = state.iter().any(is_transient);
        let mut edges = self.create_edge(Bdd::TRUE, Rc::new([]))?;
        for &term in state.iter().filter(|term| !entailed.contains(term)) {
            let is_suspended = suspends && self.terms.is_suspendable(term);
            let factor =
                if is_suspended { self.postpone_term(term)? } else { self.expand_term(term)? };
            edges = self.join_expansions(DualSide::Conjunctive, &edges, &factor)?;
        }
        Ok(Rc::unwrap_or_clone(edges))
    }

    /// Returns the operands that every expansion of `term` also expands.
    fn list_entailed_terms(&self, term: LtlTerm) -> Vec<LtlTerm> {
        match self.terms.get_node(term) {
            LtlNode::Until(DualSide::Conjunctive, _, right)
            | LtlNode::WeakUntil(DualSide::Conjunctive, _, right) => {
                self.terms.list_junction_operands(DualSide::Conjunctive, right)
            }
            _ => Vec::new(),
        }
    }

    fn create_state(&mut self, term: LtlTerm) -> Result<TableauState, TooLarge> {
        let (mut members, mut stack) =
            (HashSet::default(), self.terms.list_junction_operands(DualSide::Conjunctive, term));
        while let Some(term) = stack.pop() {
            self.terms.bdds.consume_step_budget(4)?;
            if term != LtlTerm::TRUE && members.insert(term) {
                stack.extend(self.list_entailed_terms(term));
            }
        }
        Ok(create_sorted_state(members.into_iter().collect()))
    }

    fn expand_term(&mut self, term: LtlTerm) -> Result<TableauExpansion, TooLarge> {
        if let Some(cached) = self.expansions.get(&term) {
            return Ok(cached.clone());
        }
        let expansion = match self.terms.get_node(term) {
            LtlNode::Letters(letters) => self.create_edge(letters, Rc::new([]))?,
            LtlNode::Next(operand) => self.postpone_term(operand)?,
            LtlNode::Junction(side, operands) => {
                let mut joined = self.expand_term(operands[0])?;
                for &operand in &operands[1..] {
                    let operand = self.expand_term(operand)?;
                    joined = self.join_expansions(side, &joined, &operand)?;
                }
                joined
            }
            // a U b = b || (a && X (a U b)), and a R b = b && (a || X (a R b))
            LtlNode::Until(side, left, right) | LtlNode::WeakUntil(side, left, right) => {
                let mut postponed = self.postpone_term(term)?;
                if let Ok(set) = self.acceptance_terms.binary_search(&term) {
                    let labels = Rc::make_mut(&mut postponed).0.values_mut();
                    labels.for_each(|label| label.marks[set] = Bdd::FALSE);
                }
                let (left, right) = (self.expand_term(left)?, self.expand_term(right)?);
                let left_and_postponed = self.join_expansions(side.to_dual(), &left, &postponed)?;
                self.join_expansions(side, &right, &left_and_postponed)?
            }
        };
        self.expansions.insert(term, expansion.clone());
        Ok(expansion)
    }

    fn create_edge(
        &mut self,
        guard: Bdd,
        target: TableauState,
    ) -> Result<TableauExpansion, TooLarge> {
        self.terms.bdds.consume_step_budget(4 * self.acceptance_terms.len())?;
        let edge = (target, BddLabel::new_uniform(guard, self.acceptance_terms.len(), true));
        Ok(Rc::new(BddEdges((guard != Bdd::FALSE).then_some(edge).into_iter().collect())))
    }

    fn postpone_term(&mut self, term: LtlTerm) -> Result<TableauExpansion, TooLarge> {
        let target = self.create_state(term)?;
        self.create_edge(Bdd::TRUE, target)
    }

    fn join_expansions(
        &mut self,
        side: DualSide,
        left: &BddEdges<TableauState>,
        right: &BddEdges<TableauState>,
    ) -> Result<TableauExpansion, TooLarge> {
        let bdds = &mut *self.terms.bdds;
        let mut edges = BddEdges::new();
        if side == DualSide::Disjunctive {
            for (target, label) in left.0.iter().chain(&right.0) {
                edges.add_edge(target.clone(), label.clone(), bdds)?;
            }
        } else {
            for (first_target, first) in &left.0 {
                for (second_target, second) in &right.0 {
                    if bdds.intersect_sets(first.guard, second.guard)? != Bdd::FALSE {
                        bdds.consume_step_budget(first_target.len() + second_target.len())?;
                        let target =
                            create_sorted_state([&**first_target, &**second_target].concat());
                        let label = first.combine_labels(second, |left, right| {
                            bdds.intersect_sets(left, right)
                        })?;
                        edges.add_edge(target, label, bdds)?;
                    }
                }
            }
        }
        Ok(Rc::new(edges.remove_dominated_edges(self.trim, bdds, is_proper_subset)?))
    }
}

fn create_sorted_state(mut terms: Vec<LtlTerm>) -> TableauState {
    terms.sort();
    terms.dedup();
    terms.into()
}

fn is_proper_subset(small: &TableauState, large: &TableauState) -> bool {
    small.len() < large.len() && small.iter().all(|term| large.binary_search(term).is_ok())
}
