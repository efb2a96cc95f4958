//! The reduced transition system.

use std::sync::atomic::AtomicBool;

use super::generator::{ReducedGenerator, ReductionData};
use super::merged_paths::expand_merged_path;
use super::profitability::{TrialResult, run_trial};
use crate::analysis::DependenceAnalysis;
use crate::reduce::ReducedModel;
use crate::system::{
    Events, PathState, ProcessSystem, StateBatch, SuccessorGenerator, TransitionSystem,
};

pub struct ReducedSystem<'a, S> {
    data: ReductionData<'a, S>,
    pub trial: TrialResult,
}

impl<'a, S: ProcessSystem> ReducedSystem<'a, S> {
    /// `system` must be compiled from `reduced.model`. `cancellation` ends the trial walk early.
    pub fn new(
        system: &'a S,
        reduced: &'a ReducedModel,
        dependence: DependenceAnalysis<'a>,
        cancellation: &AtomicBool,
    ) -> Self {
        let data = ReductionData::new(system, reduced, dependence);
        ReducedSystem { trial: run_trial(&data, cancellation), data }
    }

    pub fn uses_stubborn_sets(&self) -> bool {
        self.trial.is_profitable()
    }

    /// Returns the `states` of a path that ends with `events`, and the states inside its merged steps.
    ///
    /// # Safety
    /// The `states` must be reachable in this system.
    pub unsafe fn expand_merged_path(
        &self,
        states: impl Iterator<Item = PathState>,
        events: Events,
    ) -> impl Iterator<Item = PathState> {
        // SAFETY: the caller guarantees reachability.
        unsafe { expand_merged_path(&self.data, states, events) }
    }
}

// SAFETY: every state is reachable in the wrapped system.
unsafe impl<S: ProcessSystem> TransitionSystem for ReducedSystem<'_, S> {
    fn get_initial_states(&self) -> StateBatch {
        self.data.system.get_initial_states()
    }

    fn get_max_process_count(&self, vector_length: usize) -> usize {
        self.data.system.get_max_process_count(vector_length)
    }

    fn create_generator<'a>(
        &'a self,
        cancellation: &'a AtomicBool,
    ) -> Box<dyn SuccessorGenerator + 'a> {
        if self.data.has_merged_locations || self.uses_stubborn_sets() {
            Box::new(ReducedGenerator::new(&self.data, cancellation, self.uses_stubborn_sets()))
        } else {
            self.data.system.create_generator(cancellation)
        }
    }

    fn get_coverage_flags(&self) -> &[AtomicBool] {
        self.data.system.get_coverage_flags()
    }
}
