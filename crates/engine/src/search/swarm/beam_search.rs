//! Beam search: a breadth-first search that keeps only the best-scoring states of each level.
//!
//! States are expanded in batches, so that the table's cache misses overlap. Each kept state
//! records its parent, and records without a descendant in the beam are garbage-collected.

use super::run::{RunEnd, SwarmRun};
use super::successor_order::SuccessorOrder;
use crate::system::{Events, StateBatch, SuccessorGenerator};

/// The successor count and the word count at which a batch is looked up.
const MAX_BATCH_STATES: usize = 128;
const MAX_BATCH_WORDS: usize = 1 << 14;
/// The number of batches whose parents are copied from a level at a time.
const BATCHES_PER_WINDOW: usize = 8;
const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct ParentRecord {
    parent: u32,
    successor_index: u32,
}

#[derive(Clone, Copy)]
struct BeamMember {
    score: i64,
    fingerprint: u64,
    origin: ParentRecord,
}

/// A state that a beam search has reached, with the successor indices that lead to it.
pub struct StartState {
    successor_indices: Vec<u32>,
    state: Vec<u64>,
}

impl StartState {
    /// Returns the successor indices and the state. The fields are private, so the state is reachable.
    pub fn into_parts(self) -> (Vec<u32>, Vec<u64>) {
        (self.successor_indices, self.state)
    }
}

/// The candidates for one level: up to twice the beam width.
struct BeamLevel {
    words: Vec<u64>,
    members: Vec<BeamMember>,
    /// A state with this score or a higher score is pruned.
    score_threshold: i64,
}

impl BeamLevel {
    fn new(beam_width: usize, vector_length: usize) -> BeamLevel {
        let (words, members) = (2 * beam_width * vector_length, 2 * beam_width);
        BeamLevel {
            words: Vec::with_capacity(words),
            members: Vec::with_capacity(members),
            score_threshold: i64::MAX,
        }
    }

    #[inline(always)]
    fn add_candidate(&mut self, state: &[u64], member: BeamMember, beam_width: usize) {
        if member.score < self.score_threshold {
            self.words.extend_from_slice(state);
            self.members.push(member);
            if self.members.len() == 2 * beam_width {
                self.retain_best_candidates(beam_width);
            }
        }
    }

    fn retain_best_candidates(&mut self, beam_width: usize) {
        if self.members.len() <= beam_width {
            return;
        }
        let vector_length = self.words.len() / self.members.len();
        let mut scores: Vec<(i64, usize)> =
            self.members.iter().map(|member| member.score).zip(0..).collect();
        let (first_pruned, mut kept_count) = (*scores.select_nth_unstable(beam_width).1, 0);
        for index in 0..self.members.len() {
            if (self.members[index].score, index) < first_pruned {
                self.members[kept_count] = self.members[index];
                self.words.copy_within(
                    index * vector_length..(index + 1) * vector_length,
                    kept_count * vector_length,
                );
                kept_count += 1;
            }
        }
        self.members.truncate(kept_count);
        self.words.truncate(kept_count * vector_length);
        self.score_threshold = first_pruned.0;
    }
}

/// Returns the maximum beam width. Half of the scratch memory is for two levels, and half for the
/// parent records.
pub fn compute_max_beam_width(run: &SwarmRun) -> usize {
    let member_bytes =
        4 * (8 * run.vector_length + size_of::<BeamMember>()) + 2 * size_of::<(i64, usize)>();
    (run.scratch_bytes / 2 / member_bytes).max(1)
}

/// Expands up to `beam_width` states of each level up to `max_depth`. Returns the best state of the
/// next level, if any.
pub fn search_beam(
    run: &mut SwarmRun,
    mut order: SuccessorOrder,
    beam_width: usize,
    max_depth: usize,
) -> Result<Option<StartState>, RunEnd> {
    let (vector_length, beam_width) =
        (run.vector_length, beam_width.clamp(1, compute_max_beam_width(run)));
    let batch_length = (MAX_BATCH_WORDS / vector_length).clamp(1, MAX_BATCH_STATES);
    let max_records = (run.scratch_bytes / 2 / (size_of::<ParentRecord>() + 4)).min(1 << 31);
    let mut records: Vec<ParentRecord> = Vec::with_capacity(max_records);
    let [mut level, mut next] = [(); 2].map(|()| BeamLevel::new(beam_width, vector_length));
    let [mut parents, mut successors] = [(); 2].map(|()| StateBatch::new(vector_length));
    // For each parent of a batch, the score to add to those of its successors.
    let (mut base_scores, mut lookups) = (Vec::new(), Vec::new());
    run.expansion.stop_events = run.config.target.event_mask | Events::INVALID_SUCCESSORS;
    run.expansion.max_successor_count = batch_length;
    for (successor_index, state) in run.config.initial_states.iter().enumerate() {
        parents.clear();
        parents.push(state);
        let origin = ParentRecord { parent: NO_PARENT, successor_index: successor_index as u32 };
        let (score, fingerprint) =
            (order.random.u32(..).into(), run.hasher.compute_fingerprint(state));
        next.add_candidate(
            parents.get_state(0),
            BeamMember { score, fingerprint, origin },
            beam_width,
        );
    }
    next.members.iter().for_each(|member| _ = run.table.insert_fingerprint(member.fingerprint));
    for depth in 0..=max_depth {
        next.retain_best_candidates(beam_width);
        if next.members.is_empty() {
            return Ok(None);
        } else if next.score_threshold < i64::MAX {
            run.record_pruning()?;
        }
        std::mem::swap(&mut level, &mut next);
        next.words.clear();
        next.members.clear();
        (next.score_threshold, run.max_depth) = (i64::MAX, depth);
        if records.len() + level.members.len() > max_records {
            remove_dead_records(&mut records, &mut level.members);
            if records.len() + level.members.len() > max_records / 4 * 3 {
                return Err(RunEnd::LimitReached);
            }
        }
        // `parents` holds the members from `window_start` on.
        let (mut window_start, mut batch_start) = (0, 0);
        parents.clear();
        while batch_start < level.members.len() {
            let batch_end = level.members.len().min(batch_start + batch_length);
            if batch_end > window_start + parents.len() {
                parents.clear();
                let states = level.words[batch_start * vector_length..].chunks(vector_length);
                states
                    .take(BATCHES_PER_WINDOW * batch_length)
                    .for_each(|state| parents.push(state));
                window_start = batch_start;
            }
            let range = batch_start - window_start..batch_end - window_start;
            let (first_parent, expansion) = (range.start, &mut run.expansion);
            // SAFETY: a member is an initial state, or a valid successor of an earlier member.
            unsafe { run.generator.expand_batch(&mut parents, range, &mut successors, expansion) };
            run.check_vector_length(&successors)?;
            let parent_count = run.expansion.events.len();
            for (parent, member) in level.members[batch_start..][..parent_count].iter().enumerate()
            {
                let state = parents.get_state(first_parent + parent);
                run.record_visit(member.fingerprint)?;
                records.push(member.origin);
                run.handle_events(run.expansion.events[parent], || {
                    collect_path_indices(member.origin, &records)
                })?;
                order.record_visit(state);
                base_scores.push(order.compute_base_score(state));
            }
            batch_start += parent_count;
            run.transition_count += successors.len();
            lookups.clear();
            lookups.extend(
                successors.iter().map(|state| (run.hasher.compute_fingerprint(state), false)),
            );
            if run.table.exceeds_cache_size() {
                lookups
                    .iter_mut()
                    .for_each(|entry| entry.1 = run.table.contains_fingerprint(entry.0));
            }
            let (first_record, offsets) = (records.len() - parent_count, &run.expansion.offsets);
            for (parent, base) in base_scores.drain(..).enumerate() {
                let start = offsets[parent] as usize;
                let end = offsets.get(parent + 1).map_or(successors.len(), |&end| end as usize);
                for (successor_index, &(fingerprint, is_known)) in
                    lookups[start..end].iter().enumerate()
                {
                    if !is_known && run.table.insert_fingerprint(fingerprint) {
                        let state = successors.get_state(start + successor_index);
                        let score = base
                            + order.compute_score(
                                parents.get_state(first_parent + parent),
                                state,
                                successor_index,
                            );
                        let (parent, successor_index) =
                            ((first_record + parent) as u32, successor_index as u32);
                        let origin = ParentRecord { parent, successor_index };
                        next.add_candidate(
                            state,
                            BeamMember { score, fingerprint, origin },
                            beam_width,
                        );
                    }
                }
            }
        }
    }
    let candidates = next.members.iter().zip(next.words.chunks(vector_length));
    let Some((best, state)) = candidates.min_by_key(|pair| pair.0.score) else { return Ok(None) };
    run.record_pruning()?;
    Ok(Some(StartState {
        successor_indices: collect_path_indices(best.origin, &records),
        state: state.to_vec(),
    }))
}

fn collect_path_indices(last: ParentRecord, records: &[ParentRecord]) -> Vec<u32> {
    let ancestors =
        std::iter::successors(Some(&last), |origin| records.get(origin.parent as usize));
    let mut successor_indices: Vec<u32> = ancestors.map(|origin| origin.successor_index).collect();
    successor_indices.reverse();
    successor_indices
}

/// Keeps only the `records` of the ancestors of `members`. A parent's record precedes its child's.
fn remove_dead_records(records: &mut Vec<ParentRecord>, members: &mut [BeamMember]) {
    let mut new_indices = vec![NO_PARENT; records.len()];
    for member in members.iter() {
        let mut ancestor = member.origin.parent as usize;
        while new_indices.get(ancestor) == Some(&NO_PARENT) {
            (new_indices[ancestor], ancestor) = (0, records[ancestor].parent as usize);
        }
    }
    let renumber = |origin: ParentRecord, new_indices: &[u32]| ParentRecord {
        parent: new_indices.get(origin.parent as usize).copied().unwrap_or(NO_PARENT),
        ..origin
    };
    let mut kept_count = 0;
    for index in 0..records.len() {
        if new_indices[index] != NO_PARENT {
            (records[kept_count], new_indices[index]) =
                (renumber(records[index], &new_indices), kept_count as u32);
            kept_count += 1;
        }
    }
    records.truncate(kept_count);
    members.iter_mut().for_each(|member| member.origin = renumber(member.origin, &new_indices));
}
