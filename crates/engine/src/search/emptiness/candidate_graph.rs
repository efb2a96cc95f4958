//! The candidate set that OWCTY leaves, as a graph for Couvreur's algorithm.
//!
//! All partitions run the same search in lockstep, and each answers the queries on its own states.

use super::couvreur::{Edges, MarkedGraph, find_accepting_cycle};
use crate::product::{AcceptanceMarks, PathWalker, Product};
use crate::search::batch_expander::BatchExpander;
use crate::search::context::SearchContext;
use crate::search::control::{SearchControl, Stop};
use crate::search::coordinator::Coordinator;
use crate::search::partition::Collectives;
use crate::search::space::{IN_CANDIDATE_SET, StateSpace};
use crate::store::{KeyList, KeyTable, SlotIndex, VisitedSet};
use crate::system::{StateBatch, SuccessorGenerator};

/// The number of start nodes that one broadcast fetches.
const START_BATCH_LENGTH: usize = 1024;

/// An accepting cycle without a stem.
pub struct StemlessCycle {
    /// The state at which the cycle starts and ends. It is reachable.
    pub first_state: Vec<u64>,
    pub successor_indices: Vec<u32>,
}

/// Returns an accepting cycle among the candidates of `space`, if there is one. `all_marks` has a
/// bit for each acceptance set. Candidates on no accepting cycle are removed on the way.
///
/// # Safety
/// `space` must hold states of `product`.
pub unsafe fn find_cycle_among_candidates(
    space: &StateSpace,
    product: &Product,
    context: SearchContext,
    all_marks: u64,
    is_fair: bool,
) -> Result<Option<StemlessCycle>, Stop> {
    let (SearchContext { control, coordinator, .. }, visited) = (context, &space.visited);
    let expander = BatchExpander::for_internal_edges(product, visited, control, is_fair);
    let partition_count = coordinator.get_partition().count;
    let mut graph =
        CandidateGraph { visited, control, coordinator, partition_count, expander, all_marks };
    let start_nodes = (0..partition_count).flat_map(|owner| {
        let slots = list_candidate_slots(owner, coordinator, visited.get_table());
        slots.map(move |slot| CandidateNode::new(owner, slot, partition_count))
    });
    let Some(cycle) = find_accepting_cycle(&mut graph, start_nodes)? else { return Ok(None) };
    control.disable_timeout();
    let first_state = graph.fetch_state(cycle.iter().next_back().expect("a cycle has an edge").0);
    // SAFETY: the state is from the visited set of a partition.
    let mut walker = unsafe { PathWalker::from_state(product, is_fair, &first_state) };
    // SAFETY: the source of an edge has valid successors.
    let indices = cycle.iter().map(|(node, marks)| unsafe {
        walker.advance_to_successor(&graph.fetch_state(node), Some(marks.fairness_marks))
    });
    let successor_indices =
        indices.collect::<Option<_>>().expect("a state always has the same successors");
    Ok(Some(StemlessCycle { successor_indices, first_state }))
}

/// Returns the candidate slots on the partition `owner`. `table` is the local partition's table.
fn list_candidate_slots(
    owner: usize,
    coordinator: &dyn Coordinator,
    table: &KeyTable,
) -> impl Iterator<Item = SlotIndex> {
    let mut local_slots = table.iter_slots_with_flag(IN_CANDIDATE_SET);
    let fetch_slots = move || {
        let take_slots = || Vec::from_iter(local_slots.by_ref().take(START_BATCH_LENGTH));
        coordinator.broadcast_from(owner, take_slots)
    };
    std::iter::repeat_with(fetch_slots).take_while(|slots| !slots.is_empty()).flatten()
}

/// A slot and the index of its partition, in one word to keep the stacks small.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CandidateNode(usize);

impl CandidateNode {
    fn new(owner: usize, slot: SlotIndex, partition_count: usize) -> CandidateNode {
        CandidateNode(slot.0 * partition_count + owner)
    }

    fn get_owner_and_slot(self, partition_count: usize) -> (usize, SlotIndex) {
        (self.0 % partition_count, SlotIndex(self.0 / partition_count))
    }
}

struct CandidateGraph<'a> {
    visited: &'a VisitedSet,
    control: &'a SearchControl,
    coordinator: &'a dyn Coordinator,
    partition_count: usize,
    expander: BatchExpander<'a>,
    all_marks: u64,
}

impl CandidateGraph<'_> {
    fn get_key(&self, slot: SlotIndex) -> KeyList {
        KeyList::from_iter([self.visited.get_table().get_key(slot)])
    }

    fn fetch_state(&self, node: CandidateNode) -> Vec<u64> {
        let (owner, slot) = node.get_owner_and_slot(self.partition_count);
        let decode_state =
            || self.visited.decode_states(&self.get_key(slot), 0..1).get_state(0).to_vec();
        self.coordinator.broadcast_from(owner, decode_state)
    }

    /// Returns the candidates in the expander's batch, each with its entry of `successor_indices`.
    fn filter_candidates(
        &mut self,
        successor_indices: impl Iterator<Item = u32>,
    ) -> Vec<(u32, SlotIndex)> {
        self.visited.find_slots(&mut self.expander.batch);
        let slots = successor_indices.zip(self.expander.batch.lookups.slots.iter().copied());
        slots
            .filter(|&(_, slot)| {
                self.visited.get_table().get_metadata(slot) & IN_CANDIDATE_SET != 0
            })
            .collect()
    }

    /// Returns the successors of `node` that are local candidates, each with its successor index.
    fn find_local_successors(
        &mut self,
        node: CandidateNode,
    ) -> Result<Vec<(u32, SlotIndex)>, Stop> {
        if self.partition_count == 1 {
            let key = self.get_key(node.get_owner_and_slot(1).1);
            // SAFETY: the key is from `visited`.
            let result = unsafe { self.expander.expand_keys(self.visited, &key, 0..1) };
            assert_eq!(result.required_vector_length, None, "BFS has stored every successor");
            return self.control.check_cancellation().map(|()| self.filter_candidates(0..));
        }
        let mut state = StateBatch::from_state(&self.fetch_state(node));
        let BatchExpander { generator, expansion, batch, .. } = &mut self.expander;
        // SAFETY: the state is from the visited set of a partition.
        unsafe {
            generator.expand_state(&mut state, 0, batch.get_parentless_states_mut(), expansion)
        };
        self.control.check_cancellation()?;
        let local_indices = self.coordinator.retain_local_states(batch.get_parentless_states_mut());
        Ok(self.filter_candidates(local_indices.into_iter()))
    }
}

impl MarkedGraph for CandidateGraph<'_> {
    type Node = CandidateNode;
    type Error = Stop;

    fn list_edges(&mut self, node: CandidateNode) -> Result<Edges<CandidateNode>, Stop> {
        // After a stop, this partition may lack the edge labels for the others' successors.
        let results = self.coordinator.all_gather(self.find_local_successors(node));
        let successors: Vec<_> = results.into_iter().collect::<Result<_, _>>()?;
        let BatchExpander { generator, expansion, .. } = &self.expander;
        let mut edges = Vec::new();
        for (owner, successors) in successors.into_iter().enumerate() {
            edges.extend(successors.into_iter().map(|(index, slot)| {
                let marks = AcceptanceMarks::from_edge(
                    generator,
                    expansion,
                    index as usize,
                    self.all_marks,
                );
                (CandidateNode::new(owner, slot, self.partition_count), marks)
            }));
        }
        Ok(edges)
    }

    fn mark_dead(&mut self, nodes: &[CandidateNode]) -> bool {
        let local_index = self.coordinator.get_partition().index;
        for (owner, slot) in nodes.iter().map(|node| node.get_owner_and_slot(self.partition_count))
        {
            if owner == local_index {
                self.visited.get_table().update_metadata(slot, |_| 0);
            }
        }
        true
    }

    fn is_dead(&mut self, node: CandidateNode) -> bool {
        let (owner, slot) = node.get_owner_and_slot(self.partition_count);
        let is_removed = || self.visited.get_table().get_metadata(slot) & IN_CANDIDATE_SET == 0;
        self.coordinator.broadcast_from(owner, is_removed)
    }
}
