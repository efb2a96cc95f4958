//! Measures on a fixed random walk whether stubborn sets omit enough steps to repay their cost.
//!
//! The result decides the state space, so a checkpoint resumes only while it stays the same.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::generator::{ReducedGenerator, ReductionData};
use crate::system::{ProcessSystem, RandomWalk, StateBatch};

const TRIAL_STEP_COUNT: usize = 1500;
/// The maximum number of successor words that the trial walk allocates.
const MAX_TRIAL_WORDS: usize = 1 << 22;
/// Stubborn sets are used if the fraction of omitted steps exceeds the reciprocal of this constant.
pub const MIN_REDUCTION_DIVISOR: usize = 12;

/// The successors of the states on the walk, with and without stubborn sets.
#[derive(Clone, Copy, Default, Debug)]
pub struct TrialResult {
    pub reduced_step_count: usize,
    pub unreduced_step_count: usize,
}

impl TrialResult {
    pub fn count_omitted_steps(self) -> usize {
        self.unreduced_step_count.saturating_sub(self.reduced_step_count)
    }

    pub fn is_profitable(self) -> bool {
        self.count_omitted_steps() * MIN_REDUCTION_DIVISOR > self.unreduced_step_count
    }
}

/// The measured ratio of omitted steps, and the threshold.
impl fmt::Display for TrialResult {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let step_count = self.unreduced_step_count.max(1);
        let percentage = 100.0 * self.count_omitted_steps() as f64 / step_count as f64;
        let threshold = 100.0 / MIN_REDUCTION_DIVISOR as f64;
        write!(
            formatter,
            "a trial run omitted {percentage:.1}% of the steps, and the threshold is {threshold:.1}%"
        )
    }
}

pub fn run_trial<S: ProcessSystem>(
    data: &ReductionData<S>,
    cancellation: &AtomicBool,
) -> TrialResult {
    let generator = ReducedGenerator::new(data, cancellation, true);
    // SAFETY: the state is an initial state. Steps are cached because a step may be very long.
    let mut walk =
        unsafe { RandomWalk::new(generator, data.system.get_initial_states().get_state(0), true) };
    let (mut random, mut result) = (fastrand::Rng::with_seed(0), TrialResult::default());
    let (mut choice_index, mut word_count) = (0, 0);
    for _ in 0..TRIAL_STEP_COUNT {
        let count_steps = |generator: &ReducedGenerator<S>, successors: &StateBatch| {
            word_count += successors.get_capacity() * successors.get_vector_length();
            generator.count_unreduced_successors()
        };
        match walk.take_step(choice_index, count_steps) {
            Some(step) if !step.successors.is_empty() => {
                result.reduced_step_count += step.successors.len();
                result.unreduced_step_count += step.annotation;
                choice_index = random.usize(..step.successors.len());
            }
            _ => {
                walk.restart();
                choice_index = 0;
            }
        }
        if word_count > MAX_TRIAL_WORDS || cancellation.load(Relaxed) {
            break;
        }
    }
    result
}
