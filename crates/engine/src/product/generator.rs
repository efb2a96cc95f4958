//! The product and its successor generator, which wraps that of any transition system.

use std::sync::atomic::AtomicBool;

use foldhash::HashSet;

use super::automaton::{AutomatonEdge, MAX_ENUMERATED_ATOMS, PropertyAutomaton};
use super::segments::assign_segment_indices;
use crate::ltl::ComponentStrength;
use crate::system::{
    AUTOMATON_STATE_MASK, Events, ProcessSet, StateBatch, SuccessorGenerator, TransitionSystem,
    strip_trailing_zeros,
};

/// The path to this state is a bad prefix: every continuation is a counterexample.
pub const ACCEPTED: Events = Events::from_goal_index(0);

/// Raises `event` in the states in which `proposition` has `value`.
#[derive(Clone, Copy, Debug)]
pub struct StatePredicate {
    pub proposition: usize,
    pub value: bool,
    pub event: Events,
    /// The events that a run-time error in the proposition raises.
    pub error_events: Events,
}

/// A system with an optional property automaton and state predicates.
pub struct Product<'a> {
    pub system: &'a dyn TransitionSystem,
    pub automaton: Option<&'a PropertyAutomaton>,
    pub predicates: &'a [StatePredicate],
    /// States, without trailing zeros, that raise [`ACCEPTED`]. Only used with an automaton.
    pub target_states: Option<&'a HashSet<&'a [u64]>>,
}

impl<'a> Product<'a> {
    pub fn new(
        system: &'a dyn TransitionSystem,
        automaton: Option<&'a PropertyAutomaton>,
        predicates: &'a [StatePredicate],
    ) -> Product<'a> {
        Product { system, automaton, predicates, target_states: None }
    }

    /// Returns a generator for one thread. It cancels a long step once `cancellation` is set.
    pub fn create_generator(&'a self, cancellation: &'a AtomicBool) -> ProductGenerator<'a> {
        let automaton_state_count = self.automaton.map_or(0, |automaton| automaton.atoms.len());
        ProductGenerator {
            product: self,
            inner: self.system.create_generator(cancellation),
            predicates: self.predicates.to_vec(),
            edge_cache: vec![Vec::new(); automaton_state_count],
            atom_values: Vec::new(),
            claim_successors: StateBatch::new(0),
            is_internal_only: false,
            segment_edges: Vec::new(),
            segment_offsets: Vec::new(),
            segment_indices: Vec::new(),
        }
    }

    /// Returns whether an initial state may lie on an accepting cycle.
    pub fn is_initial_state_candidate(&self) -> bool {
        self.automaton
            .is_some_and(|automaton| automaton.get_strength(0) != ComponentStrength::Rejecting)
    }
}

/// A *segment* is a range of successors in a batch that share one automaton edge.
pub struct ProductGenerator<'a> {
    product: &'a Product<'a>,
    inner: Box<dyn SuccessorGenerator + 'a>,
    predicates: Vec<StatePredicate>,
    /// The enabled edges, by automaton state and by valuation of the atoms that it reads.
    edge_cache: Vec<Vec<Option<Box<[AutomatonEdge]>>>>,
    atom_values: Vec<bool>,
    claim_successors: StateBatch,
    is_internal_only: bool,
    segment_edges: Vec<AutomatonEdge>,
    segment_offsets: Vec<u32>,
    /// For each successor of a finished batch, its segment.
    segment_indices: Vec<u32>,
}

impl ProductGenerator<'_> {
    /// Stops evaluating the predicates that raise only `events`.
    pub fn remove_predicates(&mut self, events: Events) {
        self.predicates.retain(|predicate| predicate.event.remove_events(events) != Events::NONE);
    }

    /// Generates only the edges within an accepting SCC of the automaton from now on.
    pub fn restrict_to_internal_edges(&mut self) {
        self.is_internal_only = true;
        self.edge_cache.iter_mut().for_each(Vec::clear);
    }

    /// Returns the automaton edge to the successor at `index` of the last batch.
    #[inline(always)]
    pub fn get_automaton_edge(&self, index: usize) -> AutomatonEdge {
        self.segment_edges[self.segment_indices[index] as usize]
    }

    /// # Safety
    /// The state at `index` must be reachable.
    #[inline(never)]
    unsafe fn expand_with_automaton(
        &mut self,
        automaton: &PropertyAutomaton,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        let automaton_state = (states.get_state(index)[0] & AUTOMATON_STATE_MASK) as usize;
        let is_target = |targets: &HashSet<&[u64]>| {
            targets.contains(strip_trailing_zeros(states.get_state(index)))
        };
        if automaton.is_final[automaton_state] || self.product.target_states.is_some_and(is_target)
        {
            return ACCEPTED;
        }
        // SAFETY: the caller guarantees reachability.
        unsafe {
            if let Some(claim) = automaton.claim {
                self.expand_with_claim(automaton, claim, states, index, successors, fairness_marks)
            } else if self.push_enabled_edges(automaton, automaton_state, states, index).is_some() {
                self.fill_segments(automaton, states, index, successors, fairness_marks)
            } else {
                Events::RUN_TIME_ERROR
            }
        }
    }

    /// Appends the enabled edges of `automaton_state` to `segment_edges`. Returns `None` if a
    /// proposition has a run-time error.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    #[inline(always)]
    unsafe fn push_enabled_edges(
        &mut self,
        automaton: &PropertyAutomaton,
        automaton_state: usize,
        states: &StateBatch,
        index: usize,
    ) -> Option<()> {
        let (atoms, is_internal_only) = (&automaton.atoms[automaton_state], self.is_internal_only);
        // SAFETY: the caller guarantees reachability.
        let mut evaluate_atom =
            |atom: usize| unsafe { self.inner.evaluate_proposition(states, index, atom) };
        if atoms.len() > MAX_ENUMERATED_ATOMS {
            self.atom_values.clear();
            for &atom in atoms {
                self.atom_values.push(evaluate_atom(atom)?);
            }
            let get_value = |atom_index: usize| self.atom_values[atom_index];
            let edges =
                automaton.compute_enabled_edges(automaton_state, get_value, is_internal_only);
            self.segment_edges.extend(edges);
            return Some(());
        }
        let mut valuation = 0usize;
        for (atom_index, &atom) in atoms.iter().enumerate() {
            valuation |= usize::from(evaluate_atom(atom)?) << atom_index;
        }
        let cache = &mut self.edge_cache[automaton_state];
        if cache.is_empty() {
            cache.resize(1 << atoms.len(), None);
        }
        let get_value = |atom_index: usize| valuation >> atom_index & 1 != 0;
        let edges = cache[valuation].get_or_insert_with(|| {
            automaton.compute_enabled_edges(automaton_state, get_value, is_internal_only)
        });
        // There are seldom more than two edges, for which a call to `memcpy` is slower.
        self.segment_edges.reserve(edges.len());
        edges.iter().for_each(|&edge| self.segment_edges.push(edge));
        Some(())
    }

    /// # Safety
    /// The state at `index` must be reachable.
    #[inline(never)]
    unsafe fn expand_with_claim(
        &mut self,
        automaton: &PropertyAutomaton,
        claim: usize,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        mut fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        let source = (states.get_state(index)[0] & AUTOMATON_STATE_MASK) as usize;
        let mut claim_states =
            std::mem::replace(&mut self.claim_successors, StateBatch::create_placeholder());
        claim_states.reset_to_length(states.get_vector_length());
        // SAFETY: the caller guarantees reachability.
        let claim_events =
            unsafe { self.inner.expand_claim(states, index, claim, &mut claim_states) };
        let mut events = claim_events.remove_events(Events::ASSERTION)
            | if claim_events.contains_any(Events::ASSERTION) { ACCEPTED } else { Events::NONE };
        let marks =
            automaton.automaton.states[source].first().map_or(0, |transition| transition.marks);
        for (claim_index, state) in claim_states.iter().enumerate() {
            let edge =
                automaton.create_edge(source, (state[0] & AUTOMATON_STATE_MASK) as usize, marks);
            if edge.is_target_final {
                events |= ACCEPTED;
            } else if edge.is_internal || !self.is_internal_only {
                self.segment_edges.push(edge);
            }
            // Claim steps that differ only in the claim's location share one expansion of the system.
            let is_same_system_state = |next: &[u64]| {
                (next[0] ^ state[0]) & !AUTOMATON_STATE_MASK == 0 && next[1..] == state[1..]
            };
            if claim_index + 1 == claim_states.len()
                || !is_same_system_state(claim_states.get_state(claim_index + 1))
            {
                let marks = fairness_marks.as_deref_mut();
                // SAFETY: the state is a successor of a reachable one by a step of the claim.
                events |= unsafe {
                    self.fill_segments(automaton, &claim_states, claim_index, successors, marks)
                };
            }
        }
        self.claim_successors = claim_states;
        events
    }

    /// Appends the system's successors once for each entry of `segment_edges` that has no offset yet.
    ///
    /// # Safety
    /// The state at `index` must be reachable.
    #[inline(always)]
    unsafe fn fill_segments(
        &mut self,
        automaton: &PropertyAutomaton,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        mut fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        let first_segment = self.segment_offsets.len();
        match self.segment_edges.get(first_segment) {
            None => return Events::NONE,
            Some(edge) if edge.is_target_final => {
                self.segment_edges.truncate(first_segment);
                return ACCEPTED;
            }
            Some(_) => {}
        }
        let offset = successors.len();
        // SAFETY: the caller guarantees reachability.
        let events = unsafe {
            self.inner.append_successors(states, index, successors, fairness_marks.as_deref_mut())
        };
        if successors.len() == offset
            && automaton.has_stutter_extension
            && !events.contains_any(Events::OVERFLOW)
        {
            successors.push(states.get_state(index));
            fairness_marks.iter_mut().for_each(|marks| marks.push(ProcessSet::ALL));
        }
        let successor_count = successors.len() - offset;
        self.segment_offsets.push(offset as u32);
        for _ in first_segment + 1..self.segment_edges.len() {
            self.segment_offsets.push(successors.len() as u32);
            successors.extend_from_within(offset..offset + successor_count);
            if let Some(marks) = &mut fairness_marks {
                marks.extend_from_within(marks.len() - successor_count..);
            }
        }
        events.remove_events(Events::ASSERTION | Events::DEADLOCK)
    }
}

impl SuccessorGenerator for ProductGenerator<'_> {
    #[inline(always)]
    unsafe fn append_successors(
        &mut self,
        states: &StateBatch,
        index: usize,
        successors: &mut StateBatch,
        fairness_marks: Option<&mut Vec<ProcessSet>>,
    ) -> Events {
        // SAFETY: the caller guarantees reachability.
        let mut events = unsafe {
            match self.product.automaton {
                None => self.inner.append_successors(states, index, successors, fairness_marks),
                Some(automaton) => {
                    self.expand_with_automaton(automaton, states, index, successors, fairness_marks)
                }
            }
        };
        for predicate in &self.predicates {
            // SAFETY: the caller guarantees reachability.
            events |= match unsafe {
                self.inner.evaluate_proposition(states, index, predicate.proposition)
            } {
                Some(value) if value == predicate.value => predicate.event,
                Some(_) => Events::NONE,
                None => predicate.error_events,
            };
        }
        events
    }

    unsafe fn evaluate_proposition(
        &mut self,
        states: &StateBatch,
        index: usize,
        proposition: usize,
    ) -> Option<bool> {
        // SAFETY: the caller guarantees reachability.
        unsafe { self.inner.evaluate_proposition(states, index, proposition) }
    }

    fn get_next_vector_length(&self, vector_length: usize) -> usize {
        self.inner.get_next_vector_length(vector_length)
    }

    #[inline(always)]
    fn begin_batch(&mut self) {
        self.inner.begin_batch();
        self.segment_edges.clear();
        self.segment_offsets.clear();
    }

    /// Writes the target of each successor's automaton edge into the successor.
    #[inline]
    fn finish_batch(&mut self, successors: &mut StateBatch) {
        self.inner.finish_batch(successors);
        if self.segment_edges.is_empty() {
            return;
        }
        assign_segment_indices(&self.segment_offsets, successors.len(), &mut self.segment_indices);
        let vector_length = successors.get_vector_length();
        let states = successors.as_words_mut().chunks_exact_mut(vector_length);
        for (state, &segment) in states.zip(&self.segment_indices) {
            let target = self.segment_edges[segment as usize].target;
            state[0] = state[0] & !AUTOMATON_STATE_MASK | u64::from(target);
        }
    }
}
