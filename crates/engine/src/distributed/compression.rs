//! Column compression of a batch of states, for a receiver whose visited set has another encoding.
//!
//! Only the bits that vary within the batch are stored, in one column for each word.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::support::simd::{Cpu, Kernel, dispatch_kernel};
use crate::support::unrolled;
use crate::system::StateBatch;

/// The data needed to decompress a batch.
#[derive(Clone, Serialize, Deserialize)]
pub struct CompressedBatchHeader {
    pub count: usize,
    first_state: Vec<u64>,
    varying_bits: Vec<u64>,
}

impl CompressedBatchHeader {
    /// Returns the header for `states`, which must not be empty.
    pub fn new(states: &StateBatch) -> CompressedBatchHeader {
        let first_state = states.get_state(0);
        CompressedBatchHeader {
            count: states.len(),
            first_state: first_state.to_vec(),
            varying_bits: states.compute_differing_bits(first_state),
        }
    }

    /// Appends the compressed `states`, for which the header was created, to `bytes`.
    pub fn compress_states(&self, states: &StateBatch, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + self.count_bytes(), 0);
        dispatch_kernel(CompressKernel { header: self, states, bytes: &mut bytes[start..] }, false);
    }

    pub fn get_vector_length(&self) -> usize {
        self.first_state.len()
    }

    /// Replaces `states` by those in `range` of the batch at the start of `bytes`. `states` must
    /// have at least the batch's vector length.
    pub fn decompress_states(&self, bytes: &[u8], range: Range<usize>, states: &mut StateBatch) {
        dispatch_kernel(DecompressKernel { header: self, bytes, range, states }, false);
    }

    /// Returns the index, the mask and the compressed byte count of each word that varies.
    #[inline(always)]
    fn iter_columns(&self) -> impl Iterator<Item = (usize, u64, usize)> {
        let words = self.varying_bits.iter().enumerate().filter(|word| *word.1 != 0);
        words.map(|(word, &mask)| (word, mask, mask.count_ones().div_ceil(8) as usize))
    }

    /// Returns the size of the compressed batch.
    fn count_bytes(&self) -> usize {
        self.iter_columns().map(|column| column.2 * self.count).sum()
    }
}

struct CompressKernel<'a> {
    header: &'a CompressedBatchHeader,
    states: &'a StateBatch,
    bytes: &'a mut [u8],
}

impl Kernel for CompressKernel<'_> {
    type Output = ();
    const USES_PEXT: bool = true;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) {
        let CompressKernel { header, states, mut bytes } = self;
        for (word, mask, length) in header.iter_columns() {
            let column = bytes
                .split_off_mut(..length * states.len())
                .expect("`bytes` has the compressed size");
            assert!(word < states.get_vector_length());
            let states = states.as_words().chunks_exact(states.get_vector_length());
            unrolled!(length, for (state, bytes) in states.zip(column.chunks_exact_mut(length)) {
                bytes.copy_from_slice(&cpu.extract_bits(state[word], mask).to_le_bytes()[..length]);
            }, 1 2 3 4 5 6 7 8);
        }
    }
}

struct DecompressKernel<'a> {
    header: &'a CompressedBatchHeader,
    bytes: &'a [u8],
    range: Range<usize>,
    states: &'a mut StateBatch,
}

impl Kernel for DecompressKernel<'_> {
    type Output = ();
    const USES_PEXT: bool = true;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) {
        let DecompressKernel { header, mut bytes, range, states } = self;
        states.clear();
        states.push(&header.first_state);
        while states.len() < range.len() {
            states.extend_from_within(0..states.len().min(range.len() - states.len()));
        }
        let width = states.get_vector_length();
        for (word, mask, length) in header.iter_columns() {
            let (column, constant_bits) =
                (&bytes[range.start * length..], header.first_state[word] & !mask);
            assert!(word < width);
            let states = states.as_words_mut().chunks_exact_mut(width);
            unrolled!(length, for (state, bytes) in states.zip(column.chunks_exact(length)) {
                let mut bits = [0; 8];
                bits[..length].copy_from_slice(bytes);
                state[word] = constant_bits | cpu.deposit_bits(u64::from_le_bytes(bits), mask);
            }, 1 2 3 4 5 6 7 8);
            bytes = &bytes[header.count * length..];
        }
    }
}
