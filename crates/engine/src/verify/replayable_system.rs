//! The interface that a front end implements to have its models verified.

use super::{PropertyVerdict, VerifyError};
use crate::ir::ProcessTypeId;
use crate::product::{Product, PropertyAutomaton};
use crate::search::SearchStatistics;
use crate::system::{SystemPath, TransitionSystem};

/// A transition system, and a way to turn its paths into validated counterexamples.
pub trait ReplayableSystem {
    /// The property against which a counterexample is validated, independently of the query that
    /// found it.
    type Property;
    type Counterexample;
    type Error: From<VerifyError>;

    /// Returns the system to search, which must be the same in every call.
    fn get_transition_system(&self) -> &dyn TransitionSystem;

    /// Returns the verdict on `property` that `path` proves, or an error if the replay does not
    /// confirm it. `statistics` are those of the search, and bound the work spent on minimisation.
    ///
    /// # Safety
    /// `path` must come from a search of `product`, which must wrap
    /// [`Self::get_transition_system`].
    unsafe fn replay_path(
        &self,
        property: &Self::Property,
        path: &SystemPath,
        product: &Product,
        statistics: &SearchStatistics,
    ) -> Result<PropertyVerdict<Self::Counterexample>, Self::Error>;

    /// Returns the automaton of the never claim `claim`, which the system executes itself.
    fn create_claim_automaton(&self, claim: ProcessTypeId) -> PropertyAutomaton {
        unreachable!("claim {} was requested from a system that runs no never claims", claim.0)
    }

    /// Returns an error if the system has violated its own contract during a search, which
    /// invalidates the search's result.
    fn check_contract(&self) -> Result<(), Self::Error> {
        Ok(())
    }
}
