//! Shortens a path by deleting steps and replaying the remaining steps approximately.
//!
//! After a deletion the states differ from the original path's, so each step is replaced by the
//! transition that changes the most similar bytes, or skipped if none is similar. The result is
//! always a path of the product, and is kept only if it is still a violation.

use fastrand::Rng;

use super::successor_order::sample_log_uniform;
use super::target::SwarmTarget;
use crate::product::{AcceptanceMarks, ProductGenerator};
use crate::search::SearchControl;
use crate::system::{Events, Expansion, StateBatch, SuccessorGenerator, SystemPath};

/// Splicing ends after `MAX_FAILURES + MAX_FAILURES_PER_STEP * steps` consecutive failed trials.
const MAX_FAILURES: usize = 64;
const MAX_FAILURES_PER_STEP: usize = 4;
/// The number of state pairs from which a deletion selects the most similar pair.
const CANDIDATE_PAIRS: usize = 32;
/// The excess of skipped over executed steps at which a trial fails.
const MAX_SKIPPED_STEPS: usize = 32;

struct PathSplicer<'a> {
    target: SwarmTarget<'a>,
    control: &'a SearchControl,
    generator: ProductGenerator<'a>,
    expansion: Expansion,
    path: SystemPath,
    /// The states of `path`.
    states: StateBatch,
    /// A trial's states and successor indices, from where it diverges from `path`.
    tail: StateBatch,
    successor_indices: Vec<u32>,
    /// The successors of the trial's last state.
    successors: StateBatch,
    /// The number of successors that may still be generated.
    remaining_work: usize,
}

/// Why a trial ends before its last step.
enum TrialEnd {
    Found(Events),
    Failed,
}

/// Returns the high bit of each non-zero byte of `word`.
#[inline(always)]
fn mark_nonzero_bytes(word: u64) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    (((word & LOW) + LOW) | word) & !LOW
}

/// Returns the similarity of two transitions, each given as its source and target. It is negative
/// if they mostly differ.
#[inline(always)]
fn compute_similarity(
    (from, to): (&[u64], &[u64]),
    (original_from, original_to): (&[u64], &[u64]),
) -> i64 {
    let words = from.iter().zip(to).zip(original_from.iter().zip(original_to));
    let scores = words.filter(|((a, b), (c, d))| a != b || c != d).map(|((a, b), (c, d))| {
        let (changed, original) = (mark_nonzero_bytes(a ^ b), mark_nonzero_bytes(c ^ d));
        let equal_results = changed & original & !mark_nonzero_bytes(b ^ d);
        let matches =
            [changed & original, equal_results, equal_results & !mark_nonzero_bytes(a ^ c)];
        2 * i64::from(matches.map(u64::count_ones).iter().sum::<u32>())
            - i64::from((changed ^ original).count_ones())
    });
    scores.sum()
}

/// Returns `path` or a shorter violation. `states` are those of `path`, and `work` bounds the
/// number of generated successors.
///
/// # Safety
///
/// Every state in `states` must be reachable in the product of `target`.
pub unsafe fn splice_path(
    (path, states): (SystemPath, StateBatch),
    target: SwarmTarget,
    control: &SearchControl,
    work: usize,
    random: &mut Rng,
) -> SystemPath {
    let generator = target.product.create_generator(&control.is_cancelled);
    let expansion = Expansion::new(target.is_fair && path.cycle_start.is_some());
    let [tail, successors] = [(); 2].map(|()| StateBatch::new(states.get_vector_length()));
    let successor_indices = Vec::new();
    let mut splicer = PathSplicer {
        target,
        control,
        generator,
        expansion,
        path,
        states,
        tail,
        successor_indices,
        successors,
        remaining_work: work,
    };
    let mut failure_count = 0;
    while splicer.remaining_work > 0 && splicer.path.count_steps() > 1 {
        let steps = splicer.path.count_steps();
        if random.u8(..4) == 0 {
            splicer.try_deleting_byte_changes(random)
        } else {
            splicer.try_deleting_range(random)
        }
        failure_count = if splicer.path.count_steps() < steps { 0 } else { failure_count + 1 };
        if failure_count > MAX_FAILURES + MAX_FAILURES_PER_STEP * steps {
            break;
        }
    }
    splicer.path
}

impl PathSplicer<'_> {
    /// Tries to delete the steps between two similar states. Deletions near the end are cheap to
    /// try.
    fn try_deleting_range(&mut self, random: &mut Rng) {
        let steps = self.path.count_steps();
        let last =
            self.path.cycle_start.filter(|&start| start > 0 && random.bool()).unwrap_or(steps);
        let end = last + 1 - sample_log_uniform(random, last);
        let (max_distance, is_from_start) = (sample_log_uniform(random, end), random.bool());
        let start = |_| {
            if is_from_start {
                random.usize(..max_distance)
            } else {
                end - random.usize(max_distance.div_ceil(2)..=max_distance)
            }
        };
        let difference = |&start: &usize| {
            let words = self.states.get_state(start).iter().zip(self.states.get_state(end));
            words.map(|(old, new)| mark_nonzero_bytes(old ^ new).count_ones()).sum::<u32>()
        };
        let start =
            (0..CANDIDATE_PAIRS.min(max_distance)).map(start).min_by_key(difference).unwrap_or(0);
        self.try_deletion(start, |_, step| (start..end).contains(&step));
    }

    /// Tries to delete all steps that change a random byte, from a random position on.
    fn try_deleting_byte_changes(&mut self, random: &mut Rng) {
        let steps = self.path.count_steps();
        let start = if random.bool() { 0 } else { steps - sample_log_uniform(random, steps) };
        let change = |states: &StateBatch, step: usize, byte: usize| {
            (states.get_state(step)[byte / 8] ^ states.get_state(step + 1)[byte / 8]).to_le_bytes()
                [byte % 8]
        };
        let step = random.usize(start..steps);
        let bytes = (0..8 * self.states.get_vector_length())
            .filter(|&byte| change(&self.states, step, byte) != 0);
        if let Some(byte) = random.choice(Vec::from_iter(bytes)) {
            self.try_deletion(start, |states, step| {
                step >= start && change(states, step, byte) != 0
            });
        }
    }

    /// Replays the path from position `start` without the steps that satisfy `is_dropped`, and
    /// adopts the result if it is a shorter violation.
    fn try_deletion(&mut self, start: usize, is_dropped: impl Fn(&StateBatch, usize) -> bool) {
        let start = start.min(self.path.cycle_start.unwrap_or(start));
        self.tail.reset_to_length(self.states.get_vector_length());
        self.successor_indices.clear();
        self.tail.push(self.states.get_state(start));
        let (events, cycle_start) = match self.replay_path_suffix(start, &is_dropped) {
            Ok(cycle_start) => (Events::NONE, Some(start + cycle_start)),
            Err(TrialEnd::Found(events)) => (events, None),
            Err(TrialEnd::Failed) => return,
        };
        if start + self.successor_indices.len() < self.path.count_steps() {
            (self.path.events, self.path.cycle_start) = (events, cycle_start);
            self.path.successor_indices.truncate(start + 1);
            self.path.successor_indices.extend(&self.successor_indices);
            self.states.set_len(start);
            self.tail.iter().for_each(|state| self.states.push(state));
        }
    }

    /// Replays the path from position `start`. Returns the index in `tail` at which an accepting
    /// cycle starts.
    fn replay_path_suffix(
        &mut self,
        start: usize,
        is_dropped: &impl Fn(&StateBatch, usize) -> bool,
    ) -> Result<usize, TrialEnd> {
        let (steps, cycle_start) = (self.path.count_steps(), self.path.cycle_start);
        self.expand_last_state()?;
        self.replay_steps(start..cycle_start.unwrap_or(steps), is_dropped)?;
        let cycle = cycle_start.ok_or(TrialEnd::Failed)?..steps;
        // The first iteration may only lead into the cycle.
        for _ in 0..2 {
            let first = self.successor_indices.len();
            let marks = self.replay_steps(cycle.clone(), is_dropped)?;
            if marks.is_accepting()
                && self.tail.get_state(first) == self.tail.get_state(self.successor_indices.len())
            {
                return Ok(first);
            }
        }
        Err(TrialEnd::Failed)
    }

    fn expand_last_state(&mut self) -> Result<(), TrialEnd> {
        let (tail, successors) = (&mut self.tail, &mut self.successors);
        // SAFETY: the state is on the path, or a valid successor of the previous state in the tail.
        let events = unsafe {
            self.generator.expand_state(
                tail,
                self.successor_indices.len(),
                successors,
                &mut self.expansion,
            )
        };
        // A trial must stay within the vector length of the path.
        let is_widened = tail.get_vector_length() > self.states.get_vector_length();
        let matching_events = events.intersect_with(self.path.events);
        self.remaining_work = self
            .control
            .check_cancellation()
            .map_or(0, |()| self.remaining_work.saturating_sub(1 + self.successors.len()));
        if is_widened {
            Err(TrialEnd::Failed)
        } else if matching_events != Events::NONE && !events.contains_any(Events::CANCELLED) {
            Err(TrialEnd::Found(matching_events))
        } else if events.contains_any(Events::INVALID_SUCCESSORS)
            || self.remaining_work == 0
            || self.tail.len() >= self.states.len()
        {
            Err(TrialEnd::Failed)
        } else {
            Ok(())
        }
    }

    /// Appends to `tail` the transitions most similar to the path's `steps`. Returns the union of
    /// their acceptance marks.
    fn replay_steps(
        &mut self,
        steps: std::ops::Range<usize>,
        is_dropped: &impl Fn(&StateBatch, usize) -> bool,
    ) -> Result<AcceptanceMarks, TrialEnd> {
        let (mut marks, mut remaining_skips) = (AcceptanceMarks::default(), MAX_SKIPPED_STEPS);
        self.remaining_work = self.remaining_work.saturating_sub(steps.len() / 16);
        for step in steps {
            if is_dropped(&self.states, step) {
                continue;
            }
            let (from, original) = (
                self.tail.get_state(self.successor_indices.len()),
                (self.states.get_state(step), self.states.get_state(step + 1)),
            );
            let scores = self.successors.iter().enumerate().map(|(successor_index, to)| {
                (
                    compute_similarity((from, to), original),
                    successor_index == self.path.successor_indices[step + 1] as usize,
                    successor_index,
                )
            });
            let Some((0.., _, successor_index)) = scores.max() else {
                self.remaining_work = self.remaining_work.saturating_sub(self.successors.len() / 2);
                remaining_skips = remaining_skips.checked_sub(1).ok_or(TrialEnd::Failed)?;
                continue;
            };
            if let Some(automaton) = self.target.product.automaton {
                marks = marks.union(AcceptanceMarks::from_edge(
                    &self.generator,
                    &self.expansion,
                    successor_index,
                    automaton.get_all_marks(),
                ));
            }
            remaining_skips += 1;
            self.tail.push(self.successors.get_state(successor_index));
            self.successor_indices.push(successor_index as u32);
            self.expand_last_state()?;
        }
        Ok(marks)
    }
}
