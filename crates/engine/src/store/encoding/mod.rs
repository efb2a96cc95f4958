//! Encodes state vectors as keys, with a layout that is learned during the search.
//!
//! A key holds only the bits that have ever differed from the base state. If those are too many,
//! subvectors are replaced by their indices in intern tables, and sequences of indices likewise, as
//! in SPIN's COLLAPSE and in tree compression. Only the subvectors in which a successor differs
//! from its parent are looked up.
//!
//! Invariant: a state gets a key only if every bit in which it differs from the base state is in a
//! subvector or in a key field, so no two states share a key. Widening adds high bits, which are
//! zero in all earlier keys, so those stay valid.

mod intern_table;
mod kernels;
mod subvector_choice;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::KeyList;

use crate::support::OutOfMemory;
use crate::support::simd::dispatch_kernel;
use crate::system::StateBatch;
use intern_table::{IndexReservation, InternTable};
use kernels::{DecodeKernel, EncodeKernel, InternKernel};
pub use subvector_choice::choose_subvectors;

/// The array that a word is read from: the state vector, or its vector of intern indices.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum WordSource {
    StateVector,
    InternIndices,
}

/// Consecutive words that are interned. The index of subvector `n` is word `n` of
/// [`WordSource::InternIndices`]. A subvector comes after those whose indices it contains.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Subvector {
    pub source: WordSource,
    pub words: Range<usize>,
}

/// The bits under `mask` of one word, stored from bit `shift` of the key, within one key half.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct KeyField {
    source: WordSource,
    word: usize,
    mask: u64,
    shift: u32,
}

impl KeyField {
    fn get_group(&self) -> (usize, u32) {
        (self.source as usize, self.shift / 64)
    }
}

const TILE_WORDS: usize = 256;

/// A bit mask for each word of each [`WordSource`].
pub type WordMasks = [Vec<u64>; 2];

/// Why some state of a batch has no key yet.
#[derive(Debug)]
pub enum EncodeError {
    NewBits(WordMasks),
    InternTableFull,
}

pub struct Codec {
    base: WordMasks,
    /// The bits that a subvector or a key field holds.
    encoded_bits: WordMasks,
    /// `base` and the complement of `encoded_bits`, repeated so that SIMD loops can span many
    /// states.
    tiled_base: WordMasks,
    tiled_unencoded_bits: WordMasks,
    subvectors: Vec<(Subvector, InternTable)>,
    /// The key fields, sorted by word source and key half.
    fields: Vec<KeyField>,
    key_bits: u32,
    portable: bool,
}

/// A codec without the contents of its intern tables.
#[derive(Serialize, Deserialize)]
pub struct CodecLayout {
    base: Vec<u64>,
    /// Each subvector, with an upper bound on its intern indices.
    subvectors: Vec<(Subvector, usize)>,
    fields: Vec<KeyField>,
}

/// A batch of state vectors with their intern indices.
pub struct DecodedBatch {
    pub states: StateBatch,
    intern_indices: StateBatch,
}

/// One worker's scratch buffers for encoding. Valid only for the codec that created them.
pub struct EncoderScratch {
    reservations: Vec<IndexReservation>,
    /// For each state, one bit for each leading word that differs from the parent's.
    changed_words: Vec<u64>,
    changed_indices: Vec<u32>,
    hashes: Vec<u64>,
}

impl EncoderScratch {
    /// Drops the reserved indices, since a checkpoint treats all earlier reservations as used or
    /// lost.
    pub fn drop_reservations(&mut self) {
        self.reservations.fill(IndexReservation::default());
    }
}

impl DecodedBatch {
    #[inline(always)]
    fn get_vectors(&self, source: WordSource) -> &StateBatch {
        if source == WordSource::StateVector { &self.states } else { &self.intern_indices }
    }

    #[inline(always)]
    fn get_vectors_mut(&mut self, source: WordSource) -> &mut StateBatch {
        if source == WordSource::StateVector { &mut self.states } else { &mut self.intern_indices }
    }
}

impl Codec {
    /// Returns a codec whose keys have no bits yet. Each of `subvectors` has its expected number of
    /// values.
    pub fn new(
        base: Vec<u64>,
        subvectors: Vec<(Subvector, usize)>,
        portable: bool,
    ) -> Result<Codec, OutOfMemory> {
        let base = [base, vec![0; subvectors.len()]];
        let mut encoded_bits = base.clone().map(|words| vec![0; words.len()]);
        let mut tables = Vec::new();
        for (subvector, expected_count) in subvectors {
            encoded_bits[subvector.source as usize][subvector.words.clone()].fill(!0);
            let table = InternTable::new(
                subvector.words.len(),
                (2 * expected_count).next_power_of_two().max(256),
            )?;
            tables.push((subvector, table));
        }
        let (tiled_base, tiled_unencoded_bits) = Default::default();
        let mut codec = Codec {
            base,
            encoded_bits,
            tiled_base,
            tiled_unencoded_bits,
            subvectors: tables,
            fields: Vec::new(),
            key_bits: 0,
            portable,
        };
        codec.update_kernel_inputs();
        Ok(codec)
    }

    pub fn export_layout(&self) -> CodecLayout {
        let subvectors = self
            .subvectors
            .iter()
            .map(|(subvector, table)| (subvector.clone(), table.len()))
            .collect();
        CodecLayout { base: self.base[0].clone(), subvectors, fields: self.fields.clone() }
    }

    /// Returns a codec with the keys of `layout`, once the contents of its intern tables are
    /// imported.
    pub fn with_layout(layout: &CodecLayout, portable: bool) -> Result<Codec, OutOfMemory> {
        let subvectors = layout
            .subvectors
            .iter()
            .map(|(subvector, index_bound)| (subvector.clone(), index_bound.div_ceil(2)));
        let mut codec = Codec::new(layout.base.clone(), subvectors.collect(), portable)?;
        for field in &layout.fields {
            codec.encoded_bits[field.source as usize][field.word] |= field.mask;
            codec.key_bits += field.mask.count_ones();
        }
        codec.fields.clone_from(&layout.fields);
        codec.update_kernel_inputs();
        Ok(codec)
    }

    pub fn get_intern_table(&self, index: usize) -> &InternTable {
        &self.subvectors[index].1
    }

    /// Recomputes the tiled masks and the field order, which the kernels read.
    fn update_kernel_inputs(&mut self) {
        let tile = |vector: &[u64]| {
            vector.repeat((TILE_WORDS / vector.len().max(1)).next_multiple_of(4).max(1))
        };
        self.tiled_base = self.base.each_ref().map(|vector| tile(vector));
        self.tiled_unencoded_bits = self
            .encoded_bits
            .each_ref()
            .map(|vector| tile(vector).into_iter().map(|bits| !bits).collect());
        self.fields.sort_by_key(KeyField::get_group);
    }

    pub fn get_base_state(&self) -> &[u64] {
        &self.base[0]
    }

    pub fn get_key_bits(&self) -> u32 {
        self.key_bits
    }

    pub fn count_subvectors(&self) -> usize {
        self.subvectors.len()
    }

    pub fn count_fields(&self) -> usize {
        self.fields.len()
    }

    pub fn count_intern_table_bytes(&self) -> usize {
        self.subvectors.iter().map(|(_, table)| table.count_bytes()).sum()
    }

    /// Returns an upper bound on the bytes that [`Codec::grow_intern_tables`] allocates.
    pub fn estimate_growth_bytes(&self) -> usize {
        self.subvectors
            .iter()
            .filter(|(_, table)| table.is_full())
            .map(|(_, table)| 2 * table.count_bytes())
            .sum()
    }

    pub fn grow_intern_tables(&mut self) -> Result<(), OutOfMemory> {
        self.subvectors
            .iter_mut()
            .filter(|(_, table)| table.is_full())
            .try_for_each(|(_, table)| table.grow_capacity())
    }

    pub fn create_decoded_batch(&self) -> DecodedBatch {
        DecodedBatch {
            states: StateBatch::new(self.base[0].len()),
            intern_indices: StateBatch::new(self.subvectors.len()),
        }
    }

    pub fn create_scratch(&self) -> EncoderScratch {
        EncoderScratch {
            reservations: vec![IndexReservation::default(); self.subvectors.len()],
            changed_words: Vec::new(),
            changed_indices: Vec::new(),
            hashes: Vec::new(),
        }
    }

    /// Extends state vectors to at least `vector_length` words.
    pub fn extend_vector_length(&mut self, vector_length: usize) {
        let vector_length = vector_length.max(self.base[0].len());
        self.base[0].resize(vector_length, 0);
        self.encoded_bits[0].resize(vector_length, 0);
        self.update_kernel_inputs();
    }

    /// Returns, for each word of a state vector, the bits that have differed from the base state.
    pub fn compute_varying_bits(&self) -> Vec<u64> {
        let mut bits = self.encoded_bits[0].clone();
        for (subvector, table) in self
            .subvectors
            .iter()
            .filter(|(subvector, _)| subvector.source == WordSource::StateVector)
        {
            bits[subvector.words.clone()].copy_from_slice(
                &table.compute_varying_bits(&self.base[0][subvector.words.clone()]),
            );
        }
        bits
    }

    /// Returns, for each intern table, a mask that covers all indices reserved so far.
    pub fn compute_index_masks(&self) -> Vec<u64> {
        self.subvectors
            .iter()
            .map(|(_, table)| table.len().next_power_of_two() as u64 - 1)
            .collect()
    }

    /// Returns the key length after [`Codec::widen_keys`] with `bits`.
    pub fn count_key_bits_with(&self, bits: &WordMasks) -> u32 {
        let mask_pairs = bits
            .iter()
            .zip(&self.encoded_bits)
            .flat_map(|(bits, encoded_bits)| bits.iter().zip(encoded_bits));
        self.key_bits
            + mask_pairs
                .map(|(bits, encoded_bits)| (bits & !encoded_bits).count_ones())
                .sum::<u32>()
    }

    /// Adds key fields for `bits`. Panics if the keys would exceed 96 bits.
    pub fn widen_keys(&mut self, bits: &WordMasks) {
        assert!(self.count_key_bits_with(bits) <= 96, "a key would exceed 96 bits");
        for source in [WordSource::StateVector, WordSource::InternIndices] {
            for (word, &requested) in bits[source as usize].iter().enumerate() {
                let mut missing = requested & !self.encoded_bits[source as usize][word];
                self.encoded_bits[source as usize][word] |= missing;
                while missing != 0 {
                    let mut mask = missing;
                    while mask.count_ones() > 64 - self.key_bits % 64 {
                        mask &= mask - 1;
                    }
                    self.fields.push(KeyField { source, word, mask, shift: self.key_bits });
                    self.key_bits += mask.count_ones();
                    missing ^= mask;
                }
            }
        }
        self.update_kernel_inputs();
    }

    pub fn decode_keys(&self, keys: &KeyList, range: Range<usize>, output: &mut DecodedBatch) {
        dispatch_kernel(DecodeKernel { codec: self, keys, range, output }, self.portable);
    }

    /// Computes the intern indices of `batch.states`. `origin` has the decoded parents and, for
    /// each state, the index of its parent.
    pub fn intern_subvectors(
        &self,
        batch: &mut DecodedBatch,
        origin: Option<(&DecodedBatch, &[u32])>,
        scratch: &mut EncoderScratch,
    ) -> Result<(), EncodeError> {
        batch.intern_indices.set_len(batch.states.len());
        dispatch_kernel(InternKernel { codec: self, batch, origin, scratch }, self.portable)
    }

    /// Replaces `keys` by those of `batch`, whose subvectors must be interned.
    pub fn encode_keys(&self, batch: &DecodedBatch, keys: &mut KeyList) -> Result<(), EncodeError> {
        if dispatch_kernel(EncodeKernel { codec: self, batch, keys }, self.portable) {
            return Ok(());
        }
        let find_differing_bits = |source: WordSource| {
            batch.get_vectors(source).compute_differing_bits(&self.base[source as usize])
        };
        Err(EncodeError::NewBits(
            [WordSource::StateVector, WordSource::InternIndices].map(find_differing_bits),
        ))
    }
}
