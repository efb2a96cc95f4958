//! The unit of verification.

use crate::property::query::Query;
use crate::property::vacuity::{Premise, VacuityCheck};

/// A property of type `P`, with its query and the checks that apply if it holds.
pub struct VerificationTask<'a, P> {
    /// The index among all properties of the run. It names the checkpoints of the task's search.
    pub index: usize,
    /// The name in progress reports.
    pub name: String,
    pub property: &'a P,
    pub query: Query,
    pub vacuity_checks: Vec<VacuityCheck>,
    pub premises: Vec<Premise>,
}

impl<'a, P> VerificationTask<'a, P> {
    /// Returns a task without vacuity checks.
    pub fn new(index: usize, name: String, property: &'a P, query: Query) -> Self {
        let (vacuity_checks, premises) = (Vec::new(), Vec::new());
        VerificationTask { index, name, property, query, vacuity_checks, premises }
    }
}
