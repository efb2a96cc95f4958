//! Bounded on-the-fly searches for an accepting cycle, long before BFS exhausts the state space.
//!
//! Each expands a limited number of states on one thread, in its own memory. One is breadth first,
//! so every lasso is found once the limit is large enough, even in an infinite state space. The
//! others are depth first in random orders, to close long cycles early. Finding none proves nothing.

use std::rc::Rc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::couvreur::{Edges, MarkedGraph, find_accepting_cycle, find_shortest_path};
use crate::product::{ACCEPTED, AcceptanceMarks, PathWalker, Product, ProductGenerator};
use crate::search::context::SearchContext;
use crate::search::control::{SearchControl, Stop};
use crate::system::{
    Events, Expansion, StateBatch, SuccessorGenerator, SystemPath, strip_trailing_zeros,
};

/// The allocation limit per allowed state, which ends a search with long state vectors early.
const MAX_BYTES_PER_STATE: usize = 1 << 13;

/// Runs one search per worker, each of at most `state_limit` states. Returns the shortest lasso.
pub fn run_bounded_searches(
    product: &Product,
    context: SearchContext,
    is_fair: bool,
    state_limit: usize,
) -> Option<SystemPath> {
    let search_count = rayon::current_num_threads().max(2);
    let max_byte_count = (context.memory_limit.get_available_bytes() / 8 / search_count)
        .min(state_limit.saturating_mul(MAX_BYTES_PER_STATE));
    let run_search = |search_index: usize| {
        let seed = (search_index * state_limit) as u64;

        let mut graph = PartialGraph {
            random: (search_index > 0).then(|| fastrand::Rng::with_seed(seed)),
            remaining_expansions: state_limit,
            ..PartialGraph::new(product, context.control, is_fair, max_byte_count)
        };
        graph.find_lasso().ok().flatten()
    };
    let first_index = context.coordinator.get_partition().index * search_count;
    let indices = (first_index..first_index + search_count).into_par_iter();
    indices.filter_map(run_search).min_by_key(SystemPath::count_states)
}

struct StateNode {
    state: Rc<[u64]>,
    /// The outgoing edges, once the state is expanded.
    edges: Option<Edges<usize>>,
}

/// A subgraph of the product that grows on demand, within limits. A node is an index in `nodes`.
///
/// Invariant: every node's state is reachable.
pub struct PartialGraph<'a> {
    product: &'a Product<'a>,
    control: &'a SearchControl,
    generator: ProductGenerator<'a>,
    expansion: Expansion,
    node_indices: HashMap<Rc<[u64]>, usize>,
    nodes: Vec<StateNode>,
    vector_length: usize,
    /// The random generator that shuffles the edges; `None` for the breadth-first search.
    random: Option<fastrand::Rng>,
    /// The remaining expansion limit. At 0, an unexpanded node has no edges.
    pub remaining_expansions: usize,
    remaining_bytes: usize,
}

impl<'a> PartialGraph<'a> {
    /// Returns an empty graph that stops expanding once it has allocated `max_byte_count` bytes.
    pub fn new(
        product: &'a Product,
        control: &'a SearchControl,
        is_fair: bool,
        max_byte_count: usize,
    ) -> PartialGraph<'a> {
        let mut generator = product.create_generator(&control.is_cancelled);
        generator.remove_predicates(Events(!0));
        PartialGraph {
            product,
            control,
            generator,
            expansion: Expansion::new(is_fair),
            node_indices: HashMap::default(),
            nodes: Vec::new(),
            vector_length: product.system.get_initial_states().get_vector_length(),
            random: None,
            remaining_expansions: 0,
            remaining_bytes: max_byte_count,
        }
    }

    pub fn is_out_of_memory(&self) -> bool {
        self.remaining_bytes == 0
    }

    pub fn count_nodes(&self) -> usize {
        self.nodes.len()
    }

    /// Expands `state_count` more states, breadth first from the node `first_node` on.
    pub fn expand_breadth_first(
        &mut self,
        first_node: usize,
        state_count: usize,
    ) -> Result<(), Stop> {
        self.remaining_expansions = state_count;
        let mut node = first_node;
        while self.remaining_expansions > 0 && node < self.nodes.len() {
            self.list_edges(node)?;
            node += 1;
        }
        self.remaining_expansions = 0;
        Ok(())
    }

    fn consume_bytes(&mut self, byte_count: usize) {
        self.remaining_bytes = self.remaining_bytes.saturating_sub(byte_count);
        if self.remaining_bytes == 0 {
            self.remaining_expansions = 0;
        }
    }

    /// Returns the node of `state`, which is added if it is new.
    ///
    /// # Safety
    /// `state` must be reachable in the product.
    pub unsafe fn intern_state(&mut self, state: &[u64]) -> usize {
        self.vector_length = self.vector_length.max(state.len());
        self.node_indices.get(strip_trailing_zeros(state)).copied().unwrap_or_else(|| {
            let state: Rc<[u64]> = strip_trailing_zeros(state).into();
            self.consume_bytes(size_of_val(&*state) + size_of::<StateNode>() * 2);
            self.node_indices.insert(state.clone(), self.nodes.len());
            self.nodes.push(StateNode { state, edges: None });
            self.nodes.len() - 1
        })
    }

    pub fn intern_initial_states(&mut self) -> Vec<usize> {
        // SAFETY: initial states are reachable.
        self.product
            .system
            .get_initial_states()
            .iter()
            .map(|state| unsafe { self.intern_state(state) })
            .collect()
    }

    fn find_lasso(&mut self) -> Result<Option<SystemPath>, Stop> {
        let start_nodes = self.intern_initial_states();
        if self.random.is_none() {
            self.expand_breadth_first(0, self.remaining_expansions)?;
        }
        let cycle = find_accepting_cycle(self, start_nodes.clone())?;
        Ok(cycle.and_then(|cycle| self.build_lasso(start_nodes, cycle.iter().collect())))
    }

    /// Returns `cycle` with a shortest stem from `start_nodes` through the expanded nodes, if there
    /// is one and the search is not stopped.
    pub fn build_lasso(
        &mut self,
        start_nodes: Vec<usize>,
        mut cycle: Edges<usize>,
    ) -> Option<SystemPath> {
        self.remaining_expansions = 0;
        let edge_indices: HashMap<usize, usize> =
            cycle.iter().enumerate().map(|(index, edge)| (edge.0, index)).collect();
        let stem = match start_nodes.iter().find(|node| edge_indices.contains_key(node)) {
            Some(&node) => vec![node],
            None => {
                let is_on_cycle = |node: usize, _| edge_indices.contains_key(&node);
                let (start_node, edges) =
                    find_shortest_path(self, start_nodes, |_| true, is_on_cycle).ok()??;
                [start_node].into_iter().chain(edges.iter().map(|edge| edge.0)).collect()
            }
        };
        cycle.rotate_left(edge_indices[&stem[stem.len() - 1]] + 1);
        let cycle_start = Some(stem.len() - 1);
        let mut walker = PathWalker::new(self.product, self.expansion.fairness_marks.is_some());
        let cycle = cycle.into_iter().map(|(node, marks)| (node, Some(marks.fairness_marks)));
        let steps = stem.into_iter().map(|node| (node, None)).chain(cycle);
        // SAFETY: a node that has an edge has valid successors.
        let indices = steps.map(|(node, marks)| unsafe {
            walker.advance_to_successor(&self.nodes[node].state, marks)
        });
        let successor_indices = indices.collect::<Option<_>>()?;
        Some(SystemPath { successor_indices, events: Events::NONE, cycle_start })
    }

    fn expand_node(&mut self, node: usize) -> Edges<usize> {
        let [mut state, mut successors] = [(); 2].map(|()| StateBatch::new(self.vector_length));
        state.push(&self.nodes[node].state);
        // SAFETY: every node's state is reachable.
        let events = unsafe {
            self.generator.expand_state(&mut state, 0, &mut successors, &mut self.expansion)
        };
        self.vector_length = state.get_vector_length();
        if events.contains_any(Events::INVALID_SUCCESSORS | ACCEPTED) {
            // BFS finds these events, and by a shorter path.
            return Vec::new();
        }
        let all_marks = self.product.automaton.map_or(0, |automaton| automaton.get_all_marks());
        let create_edge = |(index, successor)| {
            // SAFETY: the successors are valid, since no event invalidates them.
            let target = unsafe { self.intern_state(successor) };
            (target, AcceptanceMarks::from_edge(&self.generator, &self.expansion, index, all_marks))
        };
        let mut edges: Edges<usize> = successors.iter().enumerate().map(create_edge).collect();
        if let Some(random) = &mut self.random {
            random.shuffle(&mut edges);
            // Usually prefer the edges that may lie on an accepting cycle.
            if random.u8(..) > 32 {
                edges.sort_by_key(|edge| !edge.1.is_internal);
            }
        }
        edges
    }
}

impl MarkedGraph for PartialGraph<'_> {
    type Node = usize;
    type Error = Stop;

    fn list_edges(&mut self, node: usize) -> Result<Edges<usize>, Stop> {
        self.control.check_cancellation()?;
        if self.nodes[node].edges.is_none() && self.remaining_expansions > 0 {
            self.remaining_expansions -= 1;
            let edges = self.expand_node(node);
            self.consume_bytes(size_of_val(&edges[..]));
            self.nodes[node].edges = Some(edges);
        }
        Ok(self.nodes[node].edges.clone().unwrap_or_default())
    }
}
