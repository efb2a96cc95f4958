//! A bounded satisfiability check over the current and the next state, for diagnostics.
//!
//! Invariant: a satisfiable conjunction is never reported as unsatisfiable. Dropping a conjunct or
//! exceeding the work limit can only hide a contradiction.

use std::collections::BTreeSet;

use super::solutions::has_solution;
use super::{MAX_WORK, RelationSolver, SolverError, SolverPlan};
use crate::frontend::ks::{KsDomain, KsTerm, KsVariable};

/// The work limits for one stage of a query and for all queries, in term nodes visited.
const MAX_STAGE_WORK: usize = 1 << 17;
const MAX_TOTAL_WORK: usize = 1 << 23;

pub struct SatisfiabilityChecker<'a> {
    variables: &'a [KsVariable],
    total_work: usize,
}

impl<'a> SatisfiabilityChecker<'a> {
    pub fn new(variables: &'a [KsVariable]) -> Self {
        SatisfiabilityChecker { variables, total_work: 0 }
    }

    /// Returns whether provably no pair of states satisfies all `conjuncts`. A conjunct that
    /// contains `same` is ignored.
    pub fn is_unsatisfiable(&mut self, conjuncts: &[&KsTerm]) -> bool {
        if self.total_work > MAX_TOTAL_WORK {
            return false;
        }
        let nodes = conjuncts.iter().flat_map(|conjunct| conjunct.iter_nodes());
        let used: BTreeSet<usize> =
            nodes.inspect(|_| self.total_work += 1).filter_map(get_variable).collect();
        let used = Vec::from_iter(used);
        let variables: Vec<KsVariable> =
            used.iter().map(|&variable| self.variables[variable].clone()).collect();
        let renumber = |variable: usize| used.partition_point(|&other| other < variable);
        let conjuncts: Vec<KsTerm> = conjuncts
            .iter()
            .filter(|conjunct| {
                !conjunct.iter_nodes().any(|node| matches!(node, KsTerm::Same { .. }))
            })
            .map(|conjunct| {
                conjunct.map_leaves(&|leaf| match *leaf {
                    KsTerm::Current(variable) => KsTerm::Current(renumber(variable)),
                    KsTerm::Next(variable) => KsTerm::Next(renumber(variable)),
                    _ => leaf.clone(),
                })
            })
            .collect();
        matches!(self.create_plan(conjuncts.iter().cloned(), &variables), Ok(None))
            || self.refute_by_enumeration(&conjuncts, &variables)
    }

    /// Returns whether enumeration finds no solution of those `conjuncts` that mention no `int`.
    fn refute_by_enumeration(&mut self, conjuncts: &[KsTerm], variables: &[KsVariable]) -> bool {
        let is_bounded = |variable: usize| variables[variable].domain != KsDomain::INT;
        // The solver solves only for primed variables, so each unprimed variable is mapped to an
        // additional primed variable.
        let conjuncts = conjuncts
            .iter()
            .filter(|conjunct| conjunct.iter_nodes().filter_map(get_variable).all(is_bounded))
            .map(|conjunct| {
                conjunct.map_leaves(&|leaf| match *leaf {
                    KsTerm::Current(variable) => KsTerm::Next(variables.len() + variable),
                    _ => leaf.clone(),
                })
            });
        let both_states = [variables, variables].concat();
        match self.create_plan(conjuncts, &both_states) {
            Ok(Some(plan)) => {
                let (result, work) = has_solution(&plan, &both_states, MAX_STAGE_WORK);
                self.total_work += work;
                result == Some(false)
            }
            Ok(None) => true,
            Err(_) => false,
        }
    }

    fn create_plan(
        &mut self,
        conjuncts: impl Iterator<Item = KsTerm>,
        variables: &[KsVariable],
    ) -> Result<Option<SolverPlan>, SolverError> {
        let initial_work = MAX_WORK - MAX_STAGE_WORK;
        let mut solver = RelationSolver { work: initial_work, ..RelationSolver::new(variables) };
        let plan = solver.create_plan(&KsTerm::new_junction(true, conjuncts), &[], &[]);
        self.total_work += solver.work - initial_work;
        plan
    }
}

/// Returns the variable index if `term` is a primed or unprimed variable.
fn get_variable(term: &KsTerm) -> Option<usize> {
    if let KsTerm::Current(variable) | KsTerm::Next(variable) = *term {
        Some(variable)
    } else {
        None
    }
}
