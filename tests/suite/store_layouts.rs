//! The visited set makes progress and stays exact, for any states and any retry order.

use std::collections::{HashSet, VecDeque};

use fastrand::Rng;
use lariat::store::{AblationFlags, KeyList, ResizeRequest, VisitedSet};
use lariat::support::MemoryLimit;

use crate::support::{create_settings, explore_model, get_seed_range, load_promela};

type StateVector = Vec<u64>;

/// Returns states that differ from `base` in a random set of words, so that a codec fitted to one
/// batch rejects the next.
fn generate_batch(random: &mut Rng, base: &[u64]) -> Vec<StateVector> {
    let (start, stride) = (random.usize(..base.len()), [1, 1, 2, 7][random.usize(..4)]);
    let word_count = [1, 3, 6, base.len()][random.usize(..4)];
    let mask = [!0, 1 << 63, 0x0098_967f_0098_967f, random.u64(..)][random.usize(..4)];
    let is_correlated = random.bool();
    let generate_state = |_| {
        let mut state = base.to_vec();
        for word in state[start..].iter_mut().step_by(stride).take(word_count) {
            *word ^= if is_correlated { mask } else { mask & random.u64(..) };
        }
        state
    };
    (0..1 + start % 12).map(generate_state).collect()
}

#[test]
fn rejected_batches_are_stored_in_any_retry_order() {
    for seed in get_seed_range(16) {
        let mut random = Rng::with_seed(seed);
        let width = [1, 2, 5, 24, 70, 130][random.usize(..6)];
        let base: StateVector = (0..width).map(|_| random.u64(..) & random.u64(..)).collect();
        let ablation_flags = AblationFlags {
            no_simd: random.bool(),
            no_32_bit_slots: random.bool(),
            no_learned_bits: random.bool(),
            ..AblationFlags::default()
        };
        let metadata_bits = [0, 8][random.usize(..2)];
        let mut visited =
            VisitedSet::new(&base, metadata_bits, MemoryLimit { bytes: 8 << 30 }, ablation_flags)
                .unwrap();
        let (mut expected, mut keys) = (HashSet::<StateVector>::new(), KeyList::default());
        for _ in 0..6 {
            let mut queue: VecDeque<_> =
                (0..random.usize(2..16)).map(|_| generate_batch(&mut random, &base)).collect();
            let mut rejection_count = 0;
            while let Some(states) = queue.pop_front() {
                let mut batch = visited.take_batch();
                batch.get_parentless_states_mut().clear();
                states.iter().for_each(|state| batch.get_parentless_states_mut().push(state));
                let result = visited.insert_batch(&mut batch);
                for &index in &batch.lookups.inserted_indices {
                    assert!(expected.insert(states[index as usize].clone()), "seed {seed}");
                }
                keys.extend_from_indices(&batch.keys, &batch.lookups.inserted_indices);
                let Err(request) = result else {
                    assert!(states.iter().all(|state| expected.contains(state)), "seed {seed}");
                    rejection_count = 0;
                    continue;
                };
                queue.push_back(states);
                rejection_count += 1;
                // Between re-encodings, a batch may need larger intern tables and then longer keys.
                assert!(rejection_count <= 4 * queue.len(), "seed {seed}: livelock");
                let subvector_request = (random.u8(..8) == 0).then_some(ResizeRequest::Subvectors);
                let requests = subvector_request.into_iter().chain([request]).collect();
                visited
                    .apply_resize_requests(requests, expected.len(), 1.0, &mut [&mut keys], drop)
                    .unwrap();
            }
        }
        let decoded = visited.decode_states(&keys, 0..keys.len());
        assert_eq!(decoded.iter().map(<[u64]>::to_vec).collect::<HashSet<_>>(), expected);
    }
}

/// The model's fourth BFS level has several chunks whose batches each need a different codec.
#[test]
fn options_that_fill_separate_arrays_are_explored_completely() {
    const ARRAY_COUNT: usize = 23;
    let join = |line: fn(usize) -> String| (0..ARRAY_COUNT).map(line).collect::<String>();
    let arrays = join(|index| format!("int a{index}[6];\n"));
    let options = join(|index| {
        format!(
            ":: nempty(c) && count < 2 && a{index}[0] == 0 -> \
             d_step {{ count++; for (i : 0 .. 5) {{ a{index}[i] = 9999999 }}; i = 0 }}\n"
        )
    });
    let text = format!(
        "{arrays}byte count, i; chan c = [1] of {{ bit }};
         active [3] proctype Q() {{ end: c!1 }}
         active proctype P() {{ end: do\n{options}od }}"
    );
    let model = load_promela(&text, &[], &[]);
    // For each sender: every set of at most two arrays, and every choice of the next array.
    let expected = 1 + 3 * ((1 + 23 + 23 * 22 / 2) + (23 + 23 * 22));
    for thread_count in [1, 3] {
        assert_eq!(
            explore_model(&model, &create_settings(thread_count)).statistics.state_count,
            expected
        );
    }
}
