//! Samples a product by fixed random walks: to train the state encoding on states far from the
//! initial one, and to fingerprint the product's behaviour for checkpoints.

use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3Default;

use super::control::SearchControl;
use crate::product::{Product, ProductGenerator};
use crate::system::{RandomWalk, StateBatch, WalkStep, strip_trailing_zeros};

const WALK_COUNT: u64 = 8;
const STEPS_PER_WALK: usize = 1024;
/// The interval at which states are sampled, in addition to the states that change a new bit.
const SAMPLING_INTERVAL: usize = 32;

/// Returns reachable states that together vary in every bit that varied on the walks.
pub fn sample_by_random_walk(product: &Product, control: &SearchControl) -> StateBatch {
    let initial_states = product.system.get_initial_states();
    let sample_walk = |seed: u64| {
        let (mut sample, mut varying_bits, mut step_count) = (Vec::new(), Vec::new(), 0usize);
        let visit_step = |step: &WalkStep<()>| {
            let state = step.state.get_state(0);
            varying_bits.resize(state.len(), 0);
            let mut is_sampled = step_count.is_multiple_of(SAMPLING_INTERVAL);
            step_count += 1;
            let base = initial_states.get_state(0).iter().chain(std::iter::repeat(&0));
            for ((varying, word), base) in varying_bits.iter_mut().zip(state).zip(base) {
                is_sampled |= (word ^ base) & !*varying != 0;
                *varying |= word ^ base;
            }
            sample.extend(is_sampled.then(|| state.to_vec()));
        };
        run_walk(product, control, seed, |_, _| (), visit_step);
        sample
    };
    let sample: Vec<Vec<u64>> =
        (0..WALK_COUNT).into_par_iter().flat_map_iter(sample_walk).collect();
    let mut states = StateBatch::new(
        sample.iter().map(Vec::len).max().unwrap_or(initial_states.get_vector_length()),
    );
    sample.iter().for_each(|state| states.push(state));
    states
}

/// Returns a hash of the state layout, successor order, events and automaton edges on the walks.
/// Checkpoints store it.
pub fn compute_fingerprint(product: &Product, control: &SearchControl) -> u64 {
    let serialize_successors = |generator: &ProductGenerator, successors: &StateBatch| {
        let mut bytes: Vec<u8> = Vec::new();
        for (index, successor) in successors.iter().enumerate() {
            bytes.extend_from_slice(bytemuck::cast_slice(strip_trailing_zeros(successor)));
            if product.automaton.is_some() {
                let edge = generator.get_automaton_edge(index);
                bytes.extend(edge.marks.to_le_bytes());
                bytes.extend([u8::from(edge.is_candidate), u8::from(edge.is_internal)]);
            }
        }
        bytes
    };
    let hash_walk = |seed: u64| {
        let mut hasher = Xxh3Default::new();
        run_walk(product, control, seed, serialize_successors, |step| {
            hasher.update(&step.events.0.to_le_bytes());
            hasher.update(&step.annotation);
        });
        hasher.digest()
    };
    (0..WALK_COUNT).into_par_iter().map(hash_walk).reduce(|| 0, u64::wrapping_add)
}

/// Calls `visit_step` on each step of the walk for `seed`, with the result of `annotate`.
fn run_walk<T>(
    product: &Product,
    control: &SearchControl,
    seed: u64,
    annotate: impl Fn(&ProductGenerator, &StateBatch) -> T,
    mut visit_step: impl FnMut(&WalkStep<T>),
) {
    let (generator, mut random) = (product.create_generator(&control.is_cancelled), seed);
    // SAFETY: the state is an initial state.
    let mut walk = unsafe {
        RandomWalk::new(generator, product.system.get_initial_states().get_state(0), false)
    };
    for _ in (0..STEPS_PER_WALK).take_while(|_| control.check_cancellation().is_ok()) {
        // Fingerprints are stored, so the choices must not change with a library's generator.
        random =
            random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let choice_index = (random >> 33) as usize % walk.count_choices();
        if let Some(step) = walk.take_step(choice_index, &annotate) {
            visit_step(&step);
        }
    }
}
