//! The codec's inner loops. Each processes one column of a batch, so that its branches are
//! predictable and its constants stay in registers.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::intern_table::InternTable;
use super::{Codec, DecodedBatch, EncodeError, EncoderScratch, KeyField, Subvector, WordSource};
use crate::store::KeyList;

use crate::support::simd::{Cpu, Kernel};
use crate::support::{select_indices, unrolled};
use crate::system::StateBatch;

/// The number of leading words that are compared with the parent's in one pass, and not per
/// subvector.
const MAX_COMPARED_WORDS: usize = 64;

pub struct DecodeKernel<'a> {
    pub codec: &'a Codec,
    pub keys: &'a KeyList,
    pub range: Range<usize>,
    pub output: &'a mut DecodedBatch,
}

impl Kernel for DecodeKernel<'_> {
    type Output = ();
    const USES_PEXT: bool = true;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) {
        let DecodeKernel { codec, keys, range, output } = self;
        for source in [WordSource::StateVector, WordSource::InternIndices] {
            let (vectors, tile) =
                (output.get_vectors_mut(source), &codec.tiled_base[source as usize]);
            vectors.set_len(range.len());
            for words in vectors.as_words_mut().chunks_mut(tile.len().max(1)) {
                words.copy_from_slice(&tile[..words.len()]);
            }
        }
        for &KeyField { source, word, mask, shift } in &codec.fields {
            let vectors = output.get_vectors_mut(source);
            let width = vectors.get_vector_length();
            assert!(word < width);
            let vectors = vectors.as_words_mut().chunks_exact_mut(width);
            if shift < 64 {
                for (vector, &low) in vectors.zip(&keys.low[range.clone()]) {
                    vector[word] ^= cpu.deposit_bits(low >> shift, mask);
                }
            } else if let Some(highs) = keys.high.get(range.clone()) {
                for (vector, &high) in vectors.zip(highs) {
                    vector[word] ^= cpu.deposit_bits(u64::from(high) >> (shift - 64), mask);
                }
            }
        }
        for (index, (subvector, table)) in codec.subvectors.iter().enumerate().rev() {
            if table.exceeds_cache_size() {
                for intern_indices in output.intern_indices.iter() {
                    table.prefetch_value(intern_indices[index] as usize);
                }
            }
            let length = subvector.words.len();
            unrolled!(length, load_subvectors(output, index, subvector, table, length));
        }
    }
}

#[inline(always)]
fn load_subvectors(
    output: &mut DecodedBatch,
    index: usize,
    subvector: &Subvector,
    table: &InternTable,
    length: usize,
) {
    for state_index in 0..output.intern_indices.len() {
        let value = &table.get_value(output.intern_indices.get_state(state_index)[index] as usize)
            [..length];
        let words = &mut output.get_vectors_mut(subvector.source).get_state_mut(state_index)
            [subvector.words.start..][..length];
        for (word, stored) in words.iter_mut().zip(value) {
            *word = stored.load(Relaxed);
        }
    }
}

pub struct InternKernel<'a> {
    pub codec: &'a Codec,
    pub batch: &'a mut DecodedBatch,
    pub origin: Option<(&'a DecodedBatch, &'a [u32])>,
    pub scratch: &'a mut EncoderScratch,
}

/// The same subvector of every vector in a batch.
#[derive(Clone, Copy)]
struct SubvectorColumn<'a> {
    words: &'a [u64],
    width: usize,
    length: usize,
}

impl<'a> SubvectorColumn<'a> {
    #[inline(always)]
    fn new(vectors: &'a StateBatch, start: usize, length: usize) -> SubvectorColumn<'a> {
        SubvectorColumn {
            words: vectors.as_words().get(start..).unwrap_or_default(),
            width: vectors.get_vector_length(),
            length,
        }
    }

    #[inline(always)]
    fn get_subvector(self, state_index: u32) -> &'a [u64] {
        &self.words[state_index as usize * self.width..][..self.length]
    }
}

impl Kernel for InternKernel<'_> {
    type Output = Result<(), EncodeError>;

    #[inline(always)]
    fn run_kernel<C: Cpu>(mut self, cpu: C) -> Self::Output {
        if let Some((parents, parent_indices)) =
            self.origin.filter(|_| !self.codec.subvectors.is_empty())
        {
            let (width, intern_indices) =
                (self.codec.subvectors.len(), &mut self.batch.intern_indices);
            unrolled!(width, {
                let parent_column = SubvectorColumn::new(&parents.intern_indices, 0, width);
                for (successor_indices, &parent) in
                    intern_indices.as_words_mut().chunks_exact_mut(width).zip(parent_indices)
                {
                    successor_indices.copy_from_slice(parent_column.get_subvector(parent));
                }
            });
            let (states, changed_words) = (&self.batch.states, &mut self.scratch.changed_words);
            let quads = states.get_vector_length().min(MAX_COMPARED_WORDS).div_ceil(4);
            changed_words.resize(states.len(), 0);
            unrolled!(quads, {
                for (state_index, (changed_words, &parent)) in
                    changed_words.iter_mut().zip(parent_indices).enumerate()
                {
                    let (new, old) = (
                        &states.get_word_groups(state_index)[..quads],
                        &parents.states.get_word_groups(parent as usize)[..quads],
                    );
                    let mut bits = 0;
                    for quad in 0..quads {
                        bits |= cpu.compare_words(&new[quad], &old[quad]) << (4 * quad);
                    }
                    *changed_words = bits;
                }
            });
        }
        for (index, (subvector, _)) in self.codec.subvectors.iter().enumerate() {
            let length = subvector.words.len();
            unrolled!(length, self.intern_subvector(index, length))?;
        }
        Ok(())
    }
}

impl InternKernel<'_> {
    #[inline(always)]
    fn intern_subvector(&mut self, index: usize, length: usize) -> Result<(), EncodeError> {
        let ((subvector, table), count) = (&self.codec.subvectors[index], self.batch.states.len());
        let EncoderScratch { reservations: reservation, changed_words, changed_indices, hashes } =
            &mut *self.scratch;
        let values = SubvectorColumn::new(
            self.batch.get_vectors(subvector.source),
            subvector.words.start,
            length,
        );
        match self.origin {
            Some(_)
                if subvector.source == WordSource::StateVector
                    && subvector.words.end <= MAX_COMPARED_WORDS =>
            {
                let (changed_words, words) =
                    (&changed_words[..count], u64::MAX >> (64 - length) << subvector.words.start);
                select_indices(count, changed_indices, |state_index| {
                    changed_words[state_index] & words != 0
                });
            }
            Some((parents, parent_indices)) => {
                let (parent_column, parent_indices) = (
                    SubvectorColumn::new(
                        parents.get_vectors(subvector.source),
                        subvector.words.start,
                        length,
                    ),
                    &parent_indices[..count],
                );
                select_indices(
                    count,
                    changed_indices,
                    #[inline(always)]
                    |state_index| {
                        let mut difference = 0;
                        for (old, new) in parent_column
                            .get_subvector(parent_indices[state_index])
                            .iter()
                            .zip(values.get_subvector(state_index as u32))
                        {
                            difference |= old ^ new;
                        }
                        difference != 0
                    },
                );
            }
            None => select_indices(count, changed_indices, |_| true),
        }
        hashes.resize(changed_indices.len(), 0);
        let (changed_indices, hashes) = (&changed_indices[..], &mut hashes[..]);
        for (hash, &state_index) in hashes.iter_mut().zip(changed_indices) {
            *hash = InternTable::hash_value(values.get_subvector(state_index));
            table.prefetch_slot(*hash);
        }
        if table.exceeds_cache_size() {
            for &hash in hashes.iter() {
                table.prefetch_value(table.predict_index(hash));
            }
        }
        let reservation = &mut reservation[index];
        for (hash, &state_index) in hashes.iter_mut().zip(changed_indices) {
            *hash = table
                .intern_value(values.get_subvector(state_index), *hash, reservation)
                .map_err(|_| EncodeError::InternTableFull)? as u64;
        }
        let (width, intern_indices) =
            (self.codec.subvectors.len(), self.batch.intern_indices.as_words_mut());
        for (&intern_index, &state_index) in hashes.iter().zip(changed_indices) {
            intern_indices[state_index as usize * width + index] = intern_index;
        }
        Ok(())
    }
}

pub struct EncodeKernel<'a> {
    pub codec: &'a Codec,
    pub batch: &'a DecodedBatch,
    pub keys: &'a mut KeyList,
}

impl Kernel for EncodeKernel<'_> {
    /// Whether the key fields hold every differing bit of every state.
    type Output = bool;
    const USES_PEXT: bool = true;

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, cpu: C) -> bool {
        let EncodeKernel { codec, batch, keys } = self;
        let mut unencoded_bits = 0;
        for source in [WordSource::StateVector, WordSource::InternIndices] {
            let (base, unencoded_mask) =
                (&codec.tiled_base[source as usize], &codec.tiled_unencoded_bits[source as usize]);
            for words in batch.get_vectors(source).as_words().chunks(base.len().max(1)) {
                for ((word, base), unencoded_mask) in words.iter().zip(base).zip(unencoded_mask) {
                    unencoded_bits |= (word ^ base) & unencoded_mask;
                }
            }
        }
        // Bit extraction is linear over XOR, so the base state is removed from the whole key at
        // once.
        let mut base = 0;
        for field in &codec.fields {
            base |= u128::from(
                cpu.extract_bits(codec.base[field.source as usize][field.word], field.mask),
            ) << field.shift;
        }
        keys.clear();
        keys.low.resize(batch.states.len(), base as u64);
        keys.high
            .resize(if codec.key_bits > 64 { batch.states.len() } else { 0 }, (base >> 64) as u32);
        for group in codec.fields.chunk_by(|left, right| left.get_group() == right.get_group()) {
            for fields in group.chunks(4) {
                let (count, vectors) = (fields.len(), batch.get_vectors(fields[0].source));
                if fields[0].shift < 64 {
                    unrolled!(count, extract_fields(cpu, vectors, &fields[..count], &mut keys.low, |low, bits| *low ^= bits), 1 2 3 4);
                } else {
                    unrolled!(count, extract_fields(cpu, vectors, &fields[..count], &mut keys.high, |high, bits| *high ^= bits as u32), 1 2 3 4);
                }
            }
        }
        unencoded_bits == 0
    }
}

/// Extracts up to four `fields` from each of `vectors`, and calls `combine` to merge them into its
/// key half in `halves`.
#[inline(always)]
fn extract_fields<T>(
    cpu: impl Cpu,
    vectors: &StateBatch,
    fields: &[KeyField],
    halves: &mut [T],
    combine: impl Fn(&mut T, u64),
) {
    let mut local_fields = [fields[0]; 4];
    local_fields[..fields.len()].copy_from_slice(fields);
    let (fields, width) = (&local_fields[..fields.len()], vectors.get_vector_length());
    for field in fields {
        assert!(field.word < width);
    }
    for (vector, half) in vectors.as_words().chunks_exact(width).zip(halves) {
        let mut bits = 0;
        for field in fields {
            bits |= cpu.extract_bits(vector[field.word], field.mask).wrapping_shl(field.shift);
        }
        combine(half, bits);
    }
}
