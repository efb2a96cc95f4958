//! Weighted sums of the words of state vectors, four words at a time.
//!
//! Invariant: the sums are the same on every processor, since they decide which rank owns a state.
//! A window may extend three words past its state vector, into the next vector or the padding,
//! where its masks are zero. Checked by `hash_is_sum_of_its_terms`, and by the test of [`Cpu`]
//! against its portable form.

use crate::support::simd::{Cpu, Kernel, dispatch_kernel_avx512};
use crate::support::unrolled;
use crate::system::StateBatch;

/// A mask and a factor for each of some words of a state vector.
#[derive(Default)]
pub struct WordWeights(Vec<WeightWindow>);

/// The weights of four consecutive words.
#[derive(Clone, Copy)]
struct WeightWindow {
    word: usize,
    masks: [u64; 4],
    factors: [u64; 4],
}

impl WordWeights {
    /// Adds the term `(state[word] & mask) * factor`. Words must be added in ascending order.
    pub fn add_term(&mut self, word: usize, mask: u64, factor: u64) {
        if self.0.last().is_none_or(|last| word >= last.word + 4) {
            self.0.push(WeightWindow { word, masks: [0; 4], factors: [0; 4] });
        }
        let last = self.0.last_mut().expect("the last window contains `word`");
        let lane = word - last.word;
        assert!(last.masks[lane..].iter().all(|&mask| mask == 0), "word {word} is out of order");
        (last.masks[lane], last.factors[lane]) = (mask, factor);
    }

    /// Replaces `sums` by the wrapping sum of each of `states`, which must contain every weighted
    /// word.
    pub fn compute_sums(&self, states: &StateBatch, sums: &mut Vec<u64>) {
        sums.resize(states.len().next_multiple_of(4), 0);
        dispatch_kernel_avx512(WeightedSumKernel { windows: &self.0, states, sums }, false);
        sums.truncate(states.len());
    }
}

struct WeightedSumKernel<'a> {
    windows: &'a [WeightWindow],
    states: &'a StateBatch,
    sums: &'a mut [u64],
}

impl Kernel for WeightedSumKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) {
        let WeightedSumKernel { windows, states, sums } = self;
        let (count, width, full_group_count) =
            (windows.len(), states.get_vector_length(), states.len() / 4);
        let window_end = windows.last().map_or(0, |last| last.word + 4);
        let (sums, mut words) = (sums.as_chunks_mut().0, states.as_padded_words());
        let state = |index: usize| {
            &states.as_padded_words()[index.min(states.len() - 1) * width..][..window_end]
        };
        if let Some(last) = sums.get_mut(full_group_count) {
            *last = sum_four_states(
                cpu,
                windows,
                [0, 1, 2, 3].map(|index| state(4 * full_group_count + index)),
            );
        }
        unrolled!(count, for sums in &mut sums[..full_group_count] {
            let state = |index: usize| &words[index * width..][..window_end];
            *sums = sum_four_states(cpu, &windows[..count], [state(0), state(1), state(2), state(3)]);
            words = &words[4 * width..];
        }, 1 2 3);
    }
}

#[inline(always)]
fn sum_four_states(cpu: impl Cpu, windows: &[WeightWindow], states: [&[u64]; 4]) -> [u64; 4] {
    let mut lanes = [[0; 4]; 4];
    for WeightWindow { word, masks, factors } in windows {
        for (lanes, state) in lanes.iter_mut().zip(states) {
            let words = state[*word..].first_chunk().expect("a padded state covers every window");
            *lanes = cpu.add_products(*lanes, words, masks, factors);
        }
    }
    cpu.sum_lanes(lanes)
}
