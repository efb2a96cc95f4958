//! Compiles a relation to a plan that enumerates its solutions: which primed variables are computed
//! from equations, and which are enumerated between which bounds.
//!
//! Equations are propagated first. The remaining conjuncts are partitioned into groups that share
//! no unknown. A group is split into cases at a disjunction if that avoids a large enumeration;
//! otherwise one variable is enumerated and propagation continues.
//!
//! Invariant: the plan yields exactly the solutions, possibly with duplicates. Each conjunct
//! becomes a test unless a step enforces it, and a case is dropped only if its tests are
//! contradictory. Checked against brute force on generated relations.

mod bounds;
mod contradiction;
mod normal_form;
mod satisfiability;
mod solutions;

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use super::term::KsOperator;
use super::{KsDomain, KsTerm, KsVariable};
use crate::ir::BinaryOp;
use bounds::{VariableBound, isolate_variable};
pub use satisfiability::SatisfiabilityChecker;
pub use solutions::{MAX_TRIES, SolutionEnumerationError, enumerate_solutions};

/// The maximum number of value combinations that are enumerated instead of being split into cases.
const MAX_ENUMERATED_COMBINATIONS: u64 = 8;
/// The maximum number of cases into which conjuncts are copied. Above this limit, finite domains
/// are enumerated instead.
const MAX_COPIED_CASES: usize = 256;
/// The maximum number of term nodes that the solver visits.
const MAX_WORK: usize = 1 << 26;

pub type SolverPlan = Vec<SolverStep>;

/// A step of a plan. Every step also restricts its variable to the variable's domain.
#[derive(Clone, Debug)]
pub enum SolverStep {
    Test(KsTerm),
    Assign(usize, KsTerm),
    /// Enumerates the values of `variable` from the maximum of `lows` to the minimum of `highs`.
    Enumerate {
        variable: usize,
        lows: Vec<KsTerm>,
        highs: Vec<KsTerm>,
    },
    /// Alternative plans, each of which solves the listed variables.
    Cases(Vec<usize>, Vec<SolverPlan>),
}

pub enum SolverError {
    /// The index of an `int` variable that has no bounds.
    Unbounded(usize),
    TooLarge,
}

pub struct RelationSolver<'a> {
    variables: &'a [KsVariable],
    solved: Vec<bool>,
    /// The tests on the path to the current case.
    tests: Vec<KsTerm>,
    case_count: usize,
    work: usize,
}

impl<'a> RelationSolver<'a> {
    pub fn new(variables: &'a [KsVariable]) -> RelationSolver<'a> {
        RelationSolver { variables, solved: Vec::new(), tests: Vec::new(), case_count: 0, work: 0 }
    }

    /// Returns the plan that solves `term` for `unknowns` in the states that satisfy none of the
    /// `excluded` conditions, or `None` if there is provably no solution.
    pub fn create_plan(
        &mut self,
        term: &KsTerm,
        excluded: &[KsTerm],
        unknowns: &[usize],
    ) -> Result<Option<SolverPlan>, SolverError> {
        (self.solved, self.case_count) = (vec![false; self.variables.len()], 0);
        self.tests.clear();
        self.consume_work_budget(self.variables.len())?;
        let mut pending = Vec::new();
        for (term, positive) in excluded.iter().map(|term| (term, false)).chain([(term, true)]) {
            pending.extend_from_slice(
                self.compute_negation_normal_form(term, positive)?.as_conjuncts(),
            );
        }
        self.solve_conjuncts(pending, unknowns)
    }

    pub fn consume_work_budget(&mut self, work: usize) -> Result<(), SolverError> {
        self.work += work;
        if self.work > MAX_WORK { Err(SolverError::TooLarge) } else { Ok(()) }
    }

    /// Returns the unsolved primed variables of `term`, sorted and deduplicated.
    fn list_unknowns(&mut self, term: &KsTerm) -> Result<Vec<usize>, SolverError> {
        let (mut variables, mut size) = (Vec::new(), 0);
        for node in term.iter_nodes() {
            size += 1;
            variables.extend(if let KsTerm::Next(variable) = *node {
                Some(variable)
            } else {
                None
            });
        }
        variables.retain(|&variable| !self.solved[variable]);
        variables.sort_unstable();
        variables.dedup();
        self.consume_work_budget(size).map(|()| variables)
    }

    fn has_no_unknowns(&self, term: &KsTerm) -> bool {
        !term
            .iter_nodes()
            .any(|node| matches!(*node, KsTerm::Next(variable) if !self.solved[variable]))
    }

    /// Returns the plan that solves the `pending` conjuncts for `targets`, which include all their
    /// unknowns, or `None` if the conjuncts are contradictory.
    fn solve_conjuncts(
        &mut self,
        pending: Vec<KsTerm>,
        targets: &[usize],
    ) -> Result<Option<SolverPlan>, SolverError> {
        let mut plan = Vec::new();
        let pending = self.propagate_equations(pending, &mut plan)?;
        if self.is_contradictory()? {
            return Ok(None);
        }
        for (conjuncts, unknowns) in self.partition_conjuncts(pending)? {
            match self.solve_group(conjuncts, &unknowns)? {
                Some(steps) => plan.extend(steps),
                None => return Ok(None),
            }
        }
        for &variable in targets {
            if !std::mem::replace(&mut self.solved[variable], true) {
                if self.variables[variable].domain == KsDomain::INT {
                    return Err(SolverError::Unbounded(variable));
                }
                plan.push(SolverStep::Enumerate { variable, lows: Vec::new(), highs: Vec::new() });
            }
        }
        Ok(Some(plan))
    }

    /// Appends to `plan` each test and equation in `pending` that needs no enumeration. Returns the
    /// remaining conjuncts.
    fn propagate_equations(
        &mut self,
        mut pending: Vec<KsTerm>,
        plan: &mut SolverPlan,
    ) -> Result<Vec<KsTerm>, SolverError> {
        // Tests come first, because a test may guard a division in an equation.
        let mut uses_equations = false;
        loop {
            let (previous_length, mut rest) = (plan.len(), Vec::new());
            for conjunct in pending {
                match self.list_unknowns(&conjunct)?[..] {
                    [] => {
                        self.tests.push(conjunct.clone());
                        plan.push(SolverStep::Test(conjunct));
                    }
                    [variable]
                        if uses_equations
                            && let Some(VariableBound {
                                relation: BinaryOp::Equal,
                                term,
                                is_exact: exact,
                            }) = isolate_variable(&conjunct, variable) =>
                    {
                        self.solved[variable] = true;
                        plan.push(SolverStep::Assign(variable, term));
                        rest.extend((!exact).then_some(conjunct));
                    }
                    _ => rest.push(conjunct),
                }
            }
            if rest.is_empty() || (uses_equations && plan.len() == previous_length) {
                return Ok(rest);
            }
            (pending, uses_equations) = (rest, !uses_equations);
        }
    }

    /// Returns the conjuncts of `pending`, partitioned into groups connected by shared unknowns.
    fn partition_conjuncts(
        &mut self,
        pending: Vec<KsTerm>,
    ) -> Result<Vec<ConjunctGroup>, SolverError> {
        if pending.is_empty() {
            return Ok(Vec::new());
        }
        self.consume_work_budget(self.variables.len())?;
        let unknowns: Vec<Vec<usize>> =
            pending.iter().map(|term| self.list_unknowns(term)).collect::<Result<_, _>>()?;
        let mut connected = UnionFind::new(self.variables.len());
        for pair in unknowns.iter().flat_map(|list| list.windows(2)) {
            connected.union(pair[0], pair[1]);
        }
        let mut groups: BTreeMap<usize, ConjunctGroup> = BTreeMap::new();
        for (conjunct, unknowns) in pending.into_iter().zip(unknowns) {
            let group = groups.entry(connected.find_mut(unknowns[0])).or_default();
            group.0.push(conjunct);
            group.1.extend(unknowns);
        }
        for (_, unknowns) in groups.values_mut() {
            unknowns.sort_unstable();
            unknowns.dedup();
        }
        Ok(groups.into_values().collect())
    }

    fn solve_group(
        &mut self,
        mut conjuncts: Vec<KsTerm>,
        unknowns: &[usize],
    ) -> Result<Option<SolverPlan>, SolverError> {
        for index in 0..conjuncts.len() {
            if self.should_split_cases(&conjuncts[index], conjuncts.len() == 1)? {
                let disjunction = conjuncts.remove(index);
                return self.split_cases(disjunction.as_disjuncts(), &conjuncts, unknowns);
            }
        }
        let step = self.plan_enumeration(&mut conjuncts, unknowns)?;
        Ok(self
            .solve_conjuncts(conjuncts, unknowns)?
            .map(|rest| [step].into_iter().chain(rest).collect()))
    }

    fn should_split_cases(
        &mut self,
        conjunct: &KsTerm,
        is_only_conjunct: bool,
    ) -> Result<bool, SolverError> {
        if !matches!(conjunct, KsTerm::Disjunction(_)) {
            return Ok(false);
        }
        let domains: Vec<KsDomain> = self
            .list_unknowns(conjunct)?
            .into_iter()
            .map(|variable| self.variables[variable].domain)
            .collect();
        let values = domains
            .iter()
            .fold(1_u64, |product, domain| product.saturating_mul(domain.count_values()));
        let is_equation = |term: &KsTerm| {
            matches!(term, KsTerm::Binary(KsOperator::Builtin(BinaryOp::Equal), ..))
                && !self.has_no_unknowns(term)
        };
        let is_profitable = || {
            is_only_conjunct
                || (self.case_count < MAX_COPIED_CASES && conjunct.iter_nodes().any(is_equation))
        };
        Ok(domains.contains(&KsDomain::INT)
            || (values > MAX_ENUMERATED_COMBINATIONS && is_profitable()))
    }

    fn split_cases(
        &mut self,
        disjuncts: &[KsTerm],
        rest: &[KsTerm],
        unknowns: &[usize],
    ) -> Result<Option<SolverPlan>, SolverError> {
        let (mut cases, mut excluded, test_count) = (Vec::new(), Vec::new(), self.tests.len());
        self.case_count += if rest.is_empty() { 0 } else { disjuncts.len() };
        for disjunct in disjuncts {
            self.consume_work_budget(unknowns.len())?;
            unknowns.iter().for_each(|&variable| self.solved[variable] = false);
            let pending = [&excluded, disjunct.as_conjuncts(), rest].concat();
            // Later cases may assume that this disjunct is false, which avoids duplicate solutions.
            if self.has_no_unknowns(disjunct) {
                excluded.extend_from_slice(
                    self.compute_negation_normal_form(disjunct, false)?.as_conjuncts(),
                );
            }
            cases.extend(self.solve_conjuncts(pending, unknowns)?);
            self.tests.truncate(test_count);
        }
        unknowns.iter().for_each(|&variable| self.solved[variable] = true);
        Ok(if cases.len() > 1 {
            Some(vec![SolverStep::Cases(unknowns.to_vec(), cases)])
        } else {
            cases.pop()
        })
    }
}

/// Conjuncts and their unknowns.
type ConjunctGroup = (Vec<KsTerm>, Vec<usize>);
