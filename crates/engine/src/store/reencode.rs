//! Re-encodes all keys after a new choice of subvectors.
//!
//! First the subvectors of all states are interned in the new codec, which shows whether the keys
//! will fit before any state is at risk. Then the table is drained into bins by hash, and the bins
//! into the new table, so that memory is freed about as fast as it is allocated.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::encoding::{Codec, DecodedBatch, EncoderScratch, choose_subvectors};
use super::pages::{HUGE_PAGE_BYTES, MappedWords};

use super::resize::{SAMPLING_THRESHOLD, merge_bit_masks};
use super::table::HashedKey;
use super::{KeyList, KeyTable, SlotMetadata, TableGeometry, VisitedSet};
use crate::support::{OutOfMemory, check_address_space};
use crate::system::StateBatch;

/// The bits of a new key that stay free for values that the search has not reached yet.
const HEADROOM_BITS: u32 = 14;
/// The minimum number of key bits that must stay free if each intern index gets one extra bit.
const MIN_HEADROOM_BITS: u32 = 5;
/// The state count below which re-encoding is too cheap to need avoiding.
const MIN_STATES_FOR_INTERNING_ALL: usize = 256;
/// The minimum state count at which intern indices get no extra bits.
const MIN_STATES_FOR_MINIMAL_KEYS: usize = 1 << 22;
const MAX_SAMPLE_STATES: usize = 2048;
/// Bounds the words in a sample of very long state vectors.
const MAX_SAMPLE_WORDS: usize = 1 << 21;
const STATES_PER_BIN: usize = 1 << 15;
const BUCKETS_PER_CHUNK: usize = 1 << 11;

impl VisitedSet {
    /// Switches to a codec that encodes the stored states and the rejected batches, in a table of
    /// about `slot_count` slots, and rewrites `key_lists`. `is_forced` means that the key width exceeds
    /// the slot width.
    pub(super) fn reencode_keys(
        &mut self,
        state_count: usize,
        slot_count: usize,
        is_forced: bool,
        key_lists: &mut [&mut KeyList],
    ) -> Result<(), OutOfMemory> {
        let pending_states: Vec<StateBatch> = self
            .rejected_batches
            .iter()
            .map(|batch| batch.to_vector_length(self.get_vector_length()))
            .collect();
        let mut sample = self.sample_states(
            state_count,
            MAX_SAMPLE_STATES.min(MAX_SAMPLE_WORDS / self.get_vector_length()).max(16),
        );
        let mut varying = self.codec.compute_varying_bits();
        for batch in &pending_states {
            merge_bit_masks(
                &mut varying,
                &batch.compute_differing_bits(self.codec.get_base_state()),
            );
        }
        let sampled_pending_states =
            pending_states.iter().flat_map(StateBatch::iter).take(MAX_SAMPLE_STATES / 4);
        sampled_pending_states.for_each(|state| sample.push(state));
        let max_key_bits = TableGeometry::new(
            slot_count.div_ceil(8),
            false,
            self.table.get_geometry().metadata_bits,
        )
        .get_max_key_bits();
        let raw_bits: u32 = varying.iter().map(|bits| bits.count_ones()).sum();
        let mut target_bits = if raw_bits + 2 <= max_key_bits {
            max_key_bits
        } else {
            max_key_bits - self.compute_headroom_bits()
        };
        // If new words keep starting to vary, all words go into subvectors, or each would force
        // another re-encoding.
        let interns_all_words = self.last_choice_state_count >= MIN_STATES_FOR_INTERNING_ALL
            && state_count < 2 * self.last_choice_state_count
            && is_forced;
        let expected: Vec<u64> =
            varying.iter().map(|&bits| if interns_all_words { !0 } else { bits }).collect();
        let codec = loop {
            let subvectors =
                choose_subvectors(&sample, &expected, state_count.max(sample.len()), target_bits);
            let mut codec = Codec::new(
                self.codec.get_base_state().to_vec(),
                subvectors,
                self.ablation_flags.no_simd,
            )?;
            self.intern_all_states(&mut codec, &pending_states)?;
            let bits = [varying.clone(), codec.compute_index_masks()];
            match codec.count_key_bits_with(&bits).saturating_sub(max_key_bits) {
                0 => {
                    // Intern indices grow, and a bit that is added later needs a separate field.
                    let padded_bits =
                        [varying.clone(), bits[1].iter().map(|bits| bits << 1 | 1).collect()];
                    let has_headroom = codec.count_key_bits_with(&padded_bits) + MIN_HEADROOM_BITS
                        <= max_key_bits
                        && state_count < MIN_STATES_FOR_MINIMAL_KEYS;
                    codec.widen_keys(if has_headroom { &padded_bits } else { &bits });
                    break codec;
                }
                excess_bits => {
                    assert!(target_bits > 0, "at a target of 0 bits, the key is one intern index");
                    target_bits = target_bits.saturating_sub(excess_bits + HEADROOM_BITS);
                }
            }
        };
        let key_bits = codec.get_key_bits();
        let requested = self.find_geometry(slot_count, key_bits).ok_or(OutOfMemory)?;
        let geometry = self
            .limit_geometry(requested, key_bits)
            .filter(|geometry| geometry.count_slots() >= state_count / 9 * 10)
            .ok_or(OutOfMemory)?;
        let bin_bytes =
            state_count * 8 * HashBin::count_entry_words(key_bits, geometry.metadata_bits);
        self.memory_limit
            .check_allocation(bin_bytes.saturating_sub(self.table.get_geometry().count_bytes()))?;
        // Bins are mapped at twice their expected size, and `rebuild_table` must not fail halfway.
        check_address_space(2 * bin_bytes + geometry.count_bytes() + 4 * HUGE_PAGE_BYTES)?;
        let old_codec = std::mem::replace(&mut self.codec, codec);
        let transcoder = || KeyTranscoder::new(&old_codec, &self.codec);
        key_lists
            .par_iter_mut()
            .for_each_init(transcoder, |transcoder, keys| **keys = transcoder.transcode_keys(keys));
        self.generation += 1;
        self.table = self
            .rebuild_table(&old_codec, geometry, state_count)
            .inspect_err(|_| self.has_all_states = false)?;
        (self.last_choice_state_count, self.is_at_memory_limit) = (state_count, false);
        self.last_choice_key_bits = (state_count >= SAMPLING_THRESHOLD).then_some(key_bits);
        Ok(())
    }

    /// Returns the bits to leave free in a new key. Keys that have grown since the last re-encoding
    /// will keep growing, and a late re-encoding is the most expensive.
    fn compute_headroom_bits(&self) -> u32 {
        let growth_bits =
            self.last_choice_key_bits.map_or(0, |bits| self.codec.get_key_bits() - bits);
        HEADROOM_BITS + growth_bits.min(HEADROOM_BITS)
    }

    /// Returns about `sample_size` of the `state_count` stored states. The table is ordered by
    /// hash, so its first states are a uniform sample.
    pub(crate) fn sample_states(&self, state_count: usize, sample_size: usize) -> StateBatch {
        let buckets = self.table.get_geometry().bucket_count;
        let mut keys = KeyList::default();
        self.table.for_each_entry(
            0..buckets.min((buckets * sample_size).div_ceil(state_count.max(1))),
            |entry| keys.push(entry.get_key()),
        );
        self.decode_states(&keys, 0..keys.len())
    }

    fn intern_all_states(
        &self,
        codec: &mut Codec,
        pending_states: &[StateBatch],
    ) -> Result<(), OutOfMemory> {
        let mut pending_stripes: Vec<Range<usize>> =
            self.table.split_into_stripes().filter(|_| codec.count_subvectors() > 0).collect();
        loop {
            let intern_stripe = |transcoder: &mut KeyTranscoder, mut stripe: Range<usize>| {
                while !stripe.is_empty() {
                    let end = stripe.end.min(stripe.start + 32);
                    let mut keys = KeyList::default();
                    self.table
                        .for_each_entry(stripe.start..end, |entry| keys.push(entry.get_key()));
                    if !transcoder
                        .split_into_ranges(&keys)
                        .all(|range| transcoder.intern_subvectors(&keys, range))
                    {
                        return Some(stripe);
                    }
                    stripe.start = end;
                }
                None
            };
            pending_stripes = pending_stripes
                .into_par_iter()
                .map_init(|| KeyTranscoder::new(&self.codec, codec), intern_stripe)
                .flatten()
                .collect();
            let mut transcoder = KeyTranscoder::new(&self.codec, codec);
            let mut intern_pending = |batch: &StateBatch| {
                transcoder.new_batch.states = batch.clone();
                codec
                    .intern_subvectors(&mut transcoder.new_batch, None, &mut transcoder.encoder)
                    .is_ok()
            };
            if pending_stripes.is_empty() && pending_states.iter().all(&mut intern_pending) {
                return Ok(());
            }
            self.memory_limit.check_allocation(codec.estimate_growth_bytes())?;
            codec.grow_intern_tables()?;
        }
    }

    /// Moves the `state_count` states, whose keys are those of `old_codec`, into a new table of
    /// `geometry`.
    fn rebuild_table(
        &self,
        old_codec: &Codec,
        geometry: TableGeometry,
        state_count: usize,
    ) -> Result<KeyTable, OutOfMemory> {
        let bin_count = state_count.div_ceil(STATES_PER_BIN).clamp(1, 256);
        let bins: Vec<HashBin> = (0..bin_count)
            .map(|_| {
                HashBin::new(
                    2 * state_count / bin_count + 1024,
                    self.codec.get_key_bits(),
                    geometry.metadata_bits,
                )
            })
            .collect::<Result<_, _>>()?;
        self.table.split_into_stripes().try_for_each_init(
            || KeyTranscoder::new(old_codec, &self.codec),
            |transcoder, stripe| {
                let mut entries_by_bin = vec![Vec::new(); bin_count];
                for start in stripe.clone().step_by(BUCKETS_PER_CHUNK) {
                    let (mut keys, mut metadata_list) = (KeyList::default(), Vec::new());
                    self.table.for_each_entry(
                        start..stripe.end.min(start + BUCKETS_PER_CHUNK),
                        |entry| {
                            keys.push(entry.get_key());
                            metadata_list.push(entry.get_metadata());
                        },
                    );
                    for (hashed, metadata) in transcoder
                        .transcode_keys(&keys)
                        .iter()
                        .map(HashedKey::new)
                        .zip(metadata_list)
                    {
                        entries_by_bin[hashed.get_range_index(bin_count)].push((hashed, metadata));
                    }
                    bins.iter()
                        .zip(&entries_by_bin)
                        .try_for_each(|(bin, entries)| bin.append_entries(entries))?;
                    entries_by_bin.iter_mut().for_each(Vec::clear);
                }
                self.table.release_buckets(stripe);
                Ok(())
            },
        )?;
        let table = KeyTable::new(geometry)?;
        let drain_bin = |bin: HashBin| table.insert_with_metadata(bin.iter_entries());
        bins.into_par_iter().try_for_each(drain_bin).map_err(|_| OutOfMemory)?;
        Ok(table)
    }
}

/// One worker's buffers for converting the keys of one codec to those of another.
struct KeyTranscoder<'a> {
    old_codec: &'a Codec,
    new_codec: &'a Codec,
    old_batch: DecodedBatch,
    new_batch: DecodedBatch,
    encoder: EncoderScratch,
}

impl<'a> KeyTranscoder<'a> {
    fn new(old_codec: &'a Codec, new_codec: &'a Codec) -> KeyTranscoder<'a> {
        KeyTranscoder {
            old_codec,
            new_codec,
            old_batch: old_codec.create_decoded_batch(),
            new_batch: new_codec.create_decoded_batch(),
            encoder: new_codec.create_scratch(),
        }
    }

    /// Returns index ranges of `keys` whose decoded states fit in the cache.
    fn split_into_ranges(&self, keys: &KeyList) -> impl Iterator<Item = Range<usize>> + use<> {
        let (length, step) =
            (keys.len(), (4096 / self.old_codec.get_base_state().len()).clamp(1, 256));
        (0..length).step_by(step).map(move |start| start..length.min(start + step))
    }

    fn intern_subvectors(&mut self, keys: &KeyList, range: Range<usize>) -> bool {
        self.old_codec.decode_keys(keys, range, &mut self.old_batch);
        std::mem::swap(&mut self.old_batch.states, &mut self.new_batch.states);
        self.new_codec.intern_subvectors(&mut self.new_batch, None, &mut self.encoder).is_ok()
    }

    fn transcode_keys(&mut self, keys: &KeyList) -> KeyList {
        let (mut transcoded, mut chunk) = (KeyList::with_capacity(keys.len()), KeyList::default());
        for range in self.split_into_ranges(keys) {
            let is_encoded = self.intern_subvectors(keys, range)
                && self.new_codec.encode_keys(&self.new_batch, &mut chunk).is_ok();
            assert!(is_encoded, "the new codec must encode every stored state");
            chunk.iter().for_each(|key| transcoded.push(key));
        }
        transcoded
    }
}

/// The entries of one hash range. Each takes one word, or two if it has more than 64 bits.
struct HashBin {
    words: MappedWords,
    used_word_count: AtomicUsize,
    entry_words: usize,
    metadata_bits: u32,
}

impl HashBin {
    fn count_entry_words(key_bits: u32, metadata_bits: u32) -> usize {
        (key_bits.max(HashedKey::MIXED_BITS) + metadata_bits).div_ceil(64) as usize
    }

    fn new(capacity: usize, key_bits: u32, metadata_bits: u32) -> Result<HashBin, OutOfMemory> {
        let entry_words = HashBin::count_entry_words(key_bits, metadata_bits);
        Ok(HashBin {
            words: MappedWords::allocate_zeroed(entry_words * capacity, false)?,
            used_word_count: AtomicUsize::new(0),
            entry_words,
            metadata_bits,
        })
    }

    fn append_entries(&self, entries: &[(HashedKey, SlotMetadata)]) -> Result<(), OutOfMemory> {
        let length = self.entry_words * entries.len();
        let start = self.used_word_count.fetch_add(length, Relaxed);
        let words = self.words.get(start..start + length).ok_or(OutOfMemory)?;
        for (words, &(hashed, metadata)) in words.chunks_exact(self.entry_words).zip(entries) {
            let entry = (u128::from(hashed.upper_bits) << HashedKey::MIXED_BITS
                | u128::from(hashed.mixed))
                << self.metadata_bits
                | u128::from(metadata);
            words
                .iter()
                .zip([entry, entry >> 64])
                .for_each(|(word, half)| word.store(half as u64, Relaxed));
        }
        Ok(())
    }

    fn iter_entries(&self) -> impl Iterator<Item = (HashedKey, SlotMetadata)> {
        self.words[..self.used_word_count.load(Relaxed)].chunks_exact(self.entry_words).map(
            |words| {
                let entry =
                    words.iter().rfold(0, |high, word| high << 64 | u128::from(word.load(Relaxed)));
                let (hash, metadata) =
                    (entry >> self.metadata_bits, entry % (1 << self.metadata_bits));
                (
                    HashedKey {
                        mixed: (hash % (1 << HashedKey::MIXED_BITS)) as u64,
                        upper_bits: (hash >> HashedKey::MIXED_BITS) as u64,
                    },
                    metadata as SlotMetadata,
                )
            },
        )
    }
}
