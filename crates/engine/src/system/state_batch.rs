//! A batch of state vectors in one buffer.

use crate::support::simd::{Cpu, Kernel, dispatch_kernel};
use crate::support::unrolled;

/// The words after the last state, so that compiled code may copy and read whole SIMD vectors.
const PADDING_WORDS: usize = 8;
const TILE_WORDS: usize = 64;

/// State vectors of equal length. Trailing zero words are not significant: a state is the same at
/// any vector length that holds it.
#[derive(Clone, Debug)]
pub struct StateBatch {
    words: Vec<u64>,
    vector_length: usize,
    len: usize,
    capacity: usize,
}

impl StateBatch {
    pub fn new(vector_length: usize) -> StateBatch {
        StateBatch {
            words: vec![0; vector_length + PADDING_WORDS],
            vector_length,
            len: 0,
            capacity: 1,
        }
    }

    /// Returns a placeholder that allocates nothing.
    pub fn create_placeholder() -> StateBatch {
        StateBatch { words: Vec::new(), vector_length: 0, len: 0, capacity: 0 }
    }

    pub fn from_state(state: &[u64]) -> StateBatch {
        let mut batch = StateBatch::new(state.len());
        batch.push(state);
        batch
    }

    /// Returns the number of words in a state vector.
    #[inline]
    pub fn get_vector_length(&self) -> usize {
        self.vector_length
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the number of states that fit without reallocation.
    #[inline]
    pub fn get_capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Removes all states, and sets the vector length to `vector_length`.
    #[inline]
    pub fn reset_to_length(&mut self, vector_length: usize) {
        if self.vector_length != vector_length {
            *self = StateBatch::new(vector_length);
        }
        self.len = 0;
    }

    /// Copies the states in `range` to the lower index `destination`. Returns the index after the
    /// last copy.
    #[inline]
    pub fn move_states_down(&mut self, range: std::ops::Range<usize>, destination: usize) -> usize {
        if range.start != destination && !range.is_empty() {
            self.words.copy_within(
                range.start * self.vector_length..range.end * self.vector_length,
                destination * self.vector_length,
            );
        }
        destination + range.len()
    }

    /// Keeps only the states at `indices`, which must ascend.
    pub fn retain_indices(&mut self, indices: &[u32]) {
        let width = self.vector_length;
        unrolled!(width, {
            for (index, start) in
                indices.iter().map(|&source_index| source_index as usize * width).enumerate()
            {
                self.words.copy_within(start..start + width, index * width);
            }
        });
        self.len = indices.len();
    }

    /// Removes the states at `indices`, which must ascend. Each gap is filled with the last state.
    pub fn swap_remove_indices(&mut self, indices: &[u32]) {
        let width = self.vector_length;
        unrolled!(width, {
            for &source_index in indices.iter().rev() {
                self.len -= 1;
                let last = self.len * width;
                self.words.copy_within(last..last + width, source_index as usize * width);
            }
        });
    }

    /// Appends the states at `indices` of `other`, which must have the same vector length.
    pub fn extend_from_indices(&mut self, other: &StateBatch, indices: &[u32]) {
        let (width, first) = (self.vector_length, self.len);
        self.set_len(first + indices.len());
        unrolled!(width, {
            for (state, &source_index) in
                self.words[first * width..].chunks_exact_mut(width).zip(indices)
            {
                state.copy_from_slice(other.get_state(source_index as usize));
            }
        });
    }

    /// Sets the number of states. Added states have unspecified contents.
    #[inline]
    pub fn set_len(&mut self, len: usize) {
        self.reserve_states(len);
        self.len = len;
    }

    #[inline]
    pub fn reserve_states(&mut self, state_count: usize) {
        if state_count > self.capacity {
            self.grow_capacity(state_count);
        }
    }

    #[cold]
    fn grow_capacity(&mut self, state_count: usize) {
        self.capacity = state_count.max(2 * self.capacity);
        self.words.resize(self.capacity * self.vector_length + PADDING_WORDS, 0);
    }

    /// Appends `state`, padded with zeros to the vector length, which it must not exceed.
    #[inline]
    pub fn push(&mut self, state: &[u64]) {
        self.set_len(self.len + 1);
        let (prefix, padding) = self.get_state_mut(self.len - 1).split_at_mut(state.len());
        prefix.copy_from_slice(state);
        if !padding.is_empty() {
            padding.fill(0);
        }
    }

    /// Appends copies of the states in `range`.
    #[inline]
    pub fn extend_from_within(&mut self, range: std::ops::Range<usize>) {
        let end = self.len * self.vector_length;
        self.set_len(self.len + range.len());
        self.words
            .copy_within(range.start * self.vector_length..range.end * self.vector_length, end);
    }

    #[inline]
    pub fn get_state(&self, index: usize) -> &[u64] {
        &self.words[index * self.vector_length..][..self.vector_length]
    }

    #[inline]
    pub fn get_state_mut(&mut self, index: usize) -> &mut [u64] {
        &mut self.words[index * self.vector_length..][..self.vector_length]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        (0..self.len).map(|index| self.get_state(index))
    }

    /// Returns the state at `index` in groups of four words. The last group may end with
    /// unspecified words.
    #[inline(always)]
    pub fn get_word_groups(&self, index: usize) -> &[[u64; 4]] {
        self.words[index * self.vector_length..][..self.vector_length.next_multiple_of(4)]
            .as_chunks()
            .0
    }

    /// Returns the concatenated state vectors.
    #[inline]
    pub fn as_words(&self) -> &[u64] {
        &self.words[..self.len * self.vector_length]
    }

    /// Returns the concatenated state vectors, followed by at least eight unspecified words.
    #[inline]
    pub(crate) fn as_padded_words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub fn as_words_mut(&mut self) -> &mut [u64] {
        &mut self.words[..self.len * self.vector_length]
    }

    /// Returns, for each word, the bits in which some state differs from `base`, which may have any
    /// length.
    pub fn compute_differing_bits(&self, base: &[u64]) -> Vec<u64> {
        dispatch_kernel(DifferingBitsKernel { states: self, base }, false)
    }

    /// Returns a copy with `vector_length`, which must not be smaller than the current length.
    pub fn to_vector_length(&self, vector_length: usize) -> StateBatch {
        let mut batch = StateBatch::new(vector_length);
        self.iter().for_each(|state| batch.push(state));
        batch
    }

    /// Returns a pointer to the state at `index`. At least 64 readable bytes follow the state.
    #[inline]
    pub(crate) fn get_padded_pointer(&self, index: usize) -> *const u8 {
        self.words[index * self.vector_length..][..self.vector_length + PADDING_WORDS]
            .as_ptr()
            .cast()
    }

    /// Returns a pointer to memory for `capacity` states and 64 more bytes.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }
}

struct DifferingBitsKernel<'a> {
    states: &'a StateBatch,
    base: &'a [u64],
}

impl Kernel for DifferingBitsKernel<'_> {
    type Output = Vec<u64>;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, _: C) -> Vec<u64> {
        let (width, mut base) = (self.states.vector_length, self.base.to_vec());
        base.resize(width, 0);
        // Repeating `base` lets one SIMD comparison span several short states.
        let tile = base.repeat(TILE_WORDS.div_ceil(width.max(1)));
        let mut bits = vec![0; tile.len()];
        for words in self.states.as_words().chunks(tile.len().max(1)) {
            for ((bits, word), base) in bits.iter_mut().zip(words).zip(&tile) {
                *bits |= word ^ base;
            }
        }
        (width..tile.len()).rev().for_each(|word| bits[word - width] |= bits[word]);
        bits.truncate(width);
        bits
    }
}
