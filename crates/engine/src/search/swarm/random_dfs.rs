//! A randomised depth-first search that backtracks by a random distance at its depth limit, and
//! after each restart interval.
//!
//! Cycles are detected as in Couvreur's (1999) algorithm. A *candidate*, a state that may lie on an
//! accepting cycle, is stored in full while its SCC is open; all other states are only in the
//! bitstate table. So a hash collision can hide a cycle, but cannot cause a spurious one.

use std::cmp::Reverse;

use hashbrown::HashTable;

use super::beam_search::StartState;
use super::run::{RunEnd, SwarmRun};
use super::successor_order::{SuccessorOrder, sample_log_uniform};
use crate::product::AcceptanceMarks;
use crate::search::emptiness::{
    Edges, MarkedGraph, SccRoot, build_accepting_cycle, merge_components,
};
use crate::system::{Events, Expansion, StateBatch, SuccessorGenerator, SystemPath};

/// The maximum number of states at the top of the stack whose successors are cached. A power of
/// two.
const MAX_SUCCESSOR_CACHES: usize = 32;
/// The bytes of an open state besides its vector: for the hash table, the root stack and building
/// the cycle.
const OPEN_STATE_BYTES: usize = 256;
/// The number of successors that are selected by a linear scan before the rest are sorted.
const LINEAR_SELECTIONS: usize = 4;
/// The score penalty for leaving the candidates. It exceeds any bias.
const NON_CANDIDATE_PENALTY: i64 = 1 << 40;

/// A successor that is not known to be visited.
#[derive(Clone, Copy)]
struct ScoredSuccessor {
    score: i64,
    successor_index: u32,
    is_candidate: bool,
}

/// The cached successors of the stack's state at `depth`.
struct SuccessorCache {
    depth: usize,
    states: StateBatch,
    edge_marks: Vec<AcceptanceMarks>,
    untried: Vec<ScoredSuccessor>,
    taken_count: usize,
}

impl SuccessorCache {
    /// Removes and returns the best remaining successor. The search rarely returns to a state, so
    /// the first few are selected without sorting.
    #[inline(always)]
    fn pop_best_successor(&mut self) -> Option<ScoredSuccessor> {
        let sort_key =
            |successor: &ScoredSuccessor| Reverse((successor.score, successor.successor_index));
        self.taken_count += 1;
        if self.taken_count <= LINEAR_SELECTIONS {
            let best =
                (0..self.untried.len()).max_by_key(|&index| sort_key(&self.untried[index]))?;
            return Some(self.untried.swap_remove(best));
        } else if self.taken_count == LINEAR_SELECTIONS + 1 {
            self.untried.sort_unstable_by_key(sort_key);
        }
        self.untried.pop()
    }
}

struct DfsFrame {
    node: u32,
    successor_index: u32,
    is_candidate: bool,
}

struct RandomDfs<'a, 'h> {
    run: &'a mut SwarmRun<'h>,
    order: SuccessorOrder<'a>,
    /// The automaton's acceptance sets, if the run searches for cycles.
    all_marks: Option<u64>,
    /// Whether the search usually prefers candidate successors.
    prefers_candidates: bool,
    max_depth: usize,
    /// The number of new states after which the search also backtracks.
    restart_interval: usize,
    /// The successor indices that lead to the parent of the stack's bottom state.
    prefix_indices: Vec<u32>,
    /// The vectors of the nodes: the states on the stack and in open SCCs, oldest first.
    words: Vec<u64>,
    fingerprints: Vec<u64>,
    max_nodes: usize,
    /// The nodes that are candidates, by fingerprint.
    open_nodes: HashTable<u32>,
    roots: Vec<SccRoot<AcceptanceMarks>>,
    stack: Vec<DfsFrame>,
    caches: Vec<SuccessorCache>,
    state: StateBatch,
    lookups: Vec<(u64, bool)>,
}

/// Searches from `start_state`, or else from the initial states. With `is_bounded`, the depth limit
/// and the restart interval are random; otherwise only memory limits the depth.
pub fn search_depth_first(
    run: &mut SwarmRun,
    mut order: SuccessorOrder,
    is_bounded: bool,
    start_state: Option<StartState>,
) -> Result<(), RunEnd> {
    let (target, vector_length, initial) =
        (run.config.target, run.vector_length, run.config.initial_states);
    let all_marks =
        target.product.automaton.filter(|_| target.needs_cycles()).map(|item| item.get_all_marks());
    run.expansion = Expansion::new(target.is_fair && all_marks.is_some());
    let node_bytes =
        8 * vector_length + 8 + size_of::<DfsFrame>() + all_marks.map_or(0, |_| OPEN_STATE_BYTES);
    let max_nodes = (run.scratch_bytes / 8 * 7 / node_bytes).clamp(1, u32::MAX as usize);
    let max_depth =
        if is_bounded { 64 * sample_log_uniform(&mut order.random, max_nodes / 64) } else { !0 };
    let restart_interval = if is_bounded {
        64 * sample_log_uniform(&mut order.random, run.max_state_count / 64)
    } else {
        !0
    };
    let cache = |_| SuccessorCache {
        depth: 0,
        states: StateBatch::new(vector_length),
        edge_marks: Vec::new(),
        untried: Vec::new(),
        taken_count: 0,
    };
    let first_index = order.random.usize(..initial.len().max(1));
    let mut dfs = RandomDfs {
        run,
        max_depth: max_depth.max(64),
        restart_interval: restart_interval.max(64),
        prefix_indices: Vec::new(),
        prefers_candidates: order.random.bool(),
        order,
        all_marks,
        words: Vec::with_capacity(max_nodes * vector_length),
        fingerprints: Vec::with_capacity(max_nodes),
        max_nodes,
        open_nodes: HashTable::new(),
        roots: Vec::with_capacity(all_marks.map_or(0, |_| max_nodes)),
        stack: Vec::with_capacity(max_nodes),
        caches: (0..MAX_SUCCESSOR_CACHES).map(cache).collect(),
        state: StateBatch::new(vector_length),
        lookups: Vec::new(),
    };
    if let Some((successor_indices, state)) = start_state.map(StartState::into_parts) {
        dfs.prefix_indices = successor_indices;
        let successor_index = dfs.prefix_indices.pop().expect("a path has an initial state");
        // Treating a non-candidate as a candidate only costs memory.
        return dfs.search_from_state(&state, successor_index, all_marks.is_some());
    }
    let is_candidate = target.product.is_initial_state_candidate();
    let mut successor_indices = (first_index..initial.len()).chain(0..first_index);
    successor_indices.try_for_each(|successor_index| {
        dfs.search_from_state(
            initial.get_state(successor_index),
            successor_index as u32,
            is_candidate,
        )
    })
}

fn collect_path_indices(prefix_indices: &[u32], stack: &[DfsFrame]) -> Vec<u32> {
    prefix_indices.iter().copied().chain(stack.iter().map(|frame| frame.successor_index)).collect()
}

impl RandomDfs<'_, '_> {
    fn search_from_state(
        &mut self,
        state: &[u64],
        successor_index: u32,
        is_candidate: bool,
    ) -> Result<(), RunEnd> {
        let fingerprint = self.run.hasher.compute_fingerprint(state);
        if self.run.table.insert_fingerprint(fingerprint) {
            self.state.clear();
            self.state.push(state);
            self.push_state(
                ScoredSuccessor { score: 0, successor_index, is_candidate },
                fingerprint,
                AcceptanceMarks::default(),
            )?;
        }
        self.run_until_empty()
    }

    fn run_until_empty(&mut self) -> Result<(), RunEnd> {
        let mut restart_state_count = self.run.table.state_count;
        let successor_bytes =
            8 * self.run.vector_length + size_of::<(ScoredSuccessor, AcceptanceMarks)>();
        let max_successors = self.run.scratch_bytes / 8 / successor_bytes;
        while let Some(frame) = self.stack.last() {
            let (depth, cache_index) =
                (self.stack.len(), self.stack.len() & (self.caches.len() - 1));
            if self.caches[cache_index].depth != depth {
                self.load_state(frame.node);
                self.expand_top_state()?;
            }
            if self.caches.len() * self.caches[cache_index].states.len() > max_successors
                && self.caches.len() > 1
            {
                self.caches.truncate(self.caches.len() / 2);
                self.caches.iter_mut().for_each(|cache| cache.depth = 0);
                continue;
            }
            let cache = &mut self.caches[cache_index];
            let Some(successor) = cache.pop_best_successor() else {
                self.pop_state();
                continue;
            };
            let marks = cache
                .edge_marks
                .get(successor.successor_index as usize)
                .copied()
                .unwrap_or_default();
            let fingerprint = self
                .run
                .hasher
                .compute_fingerprint(cache.states.get_state(successor.successor_index as usize));
            let is_at_limit = depth >= self.max_depth
                || self.run.table.state_count - restart_state_count >= self.restart_interval
                || self.fingerprints.len() >= self.max_nodes;
            if is_at_limit && !self.run.table.contains_fingerprint(fingerprint) {
                self.run.record_pruning()?;
                restart_state_count = self.run.table.state_count;
                (0..sample_log_uniform(&mut self.order.random, depth - 1).max(1))
                    .for_each(|_| self.pop_state());
            } else if self.run.table.insert_fingerprint(fingerprint) {
                self.state.clear();
                self.state.push(cache.states.get_state(successor.successor_index as usize));
                self.push_state(successor, fingerprint, marks)?;
            } else if marks.is_internal {
                self.process_visited_edge(
                    cache_index,
                    successor.successor_index as usize,
                    fingerprint,
                )?;
            }
        }
        Ok(())
    }

    fn get_state(&self, node: u32) -> &[u64] {
        &self.words[node as usize * self.run.vector_length..][..self.run.vector_length]
    }

    fn load_state(&mut self, node: u32) {
        self.state.clear();
        self.state
            .push(&self.words[node as usize * self.run.vector_length..][..self.run.vector_length]);
    }

    fn find_open_node(&self, state: &[u64], fingerprint: u64) -> Option<u32> {
        self.open_nodes.find(fingerprint, |&node| self.get_state(node) == state).copied()
    }

    /// Pushes `self.state` on the stack, and expands it.
    #[inline(always)]
    fn push_state(
        &mut self,
        successor: ScoredSuccessor,
        fingerprint: u64,
        entry: AcceptanceMarks,
    ) -> Result<(), RunEnd> {
        let node = self.fingerprints.len() as u32;
        self.words.extend_from_slice(self.state.get_state(0));
        self.fingerprints.push(fingerprint);
        self.stack.push(DfsFrame {
            node,
            successor_index: successor.successor_index,
            is_candidate: successor.is_candidate,
        });
        if successor.is_candidate {
            self.open_nodes
                .insert_unique(fingerprint, node, |&item| self.fingerprints[item as usize]);
            self.roots.push(SccRoot {
                number: node as usize,
                entry_marks: entry,
                inner_marks: AcceptanceMarks::default(),
            });
        }
        self.run.max_depth =
            self.run.max_depth.max(self.prefix_indices.len() + self.stack.len() - 1);
        self.run.record_visit(fingerprint)?;
        self.order.record_visit(self.state.get_state(0));
        let successors = self.expand_top_state()?;
        self.run.transition_count += successors;
        Ok(())
    }

    fn pop_state(&mut self) {
        let Some(DfsFrame { node, is_candidate, .. }) = self.stack.pop() else { return };
        if is_candidate {
            if self.roots.pop_if(|root| root.number == node as usize).is_none() {
                return;
            }
            for (closed, &fingerprint) in (node..).zip(&self.fingerprints[node as usize..]) {
                if let Ok(entry) = self.open_nodes.find_entry(fingerprint, |&item| item == closed) {
                    entry.remove();
                }
            }
        }
        self.fingerprints.truncate(node as usize);
        self.words.truncate(node as usize * self.run.vector_length);
    }

    /// Expands `self.state`, the top of the stack, into its cache. Returns the number of
    /// successors.
    fn expand_top_state(&mut self) -> Result<usize, RunEnd> {
        let (depth, cache_index) = (self.stack.len(), self.stack.len() & (self.caches.len() - 1));
        let (run, cache) = (&mut *self.run, &mut self.caches[cache_index]);
        // SAFETY: the state is initial, or a valid successor of a state on the stack.
        let events = unsafe {
            run.generator.expand_state(&mut self.state, 0, &mut cache.states, &mut run.expansion)
        };
        run.check_vector_length(&cache.states)?;
        run.handle_events(events, || collect_path_indices(&self.prefix_indices, &self.stack))?;
        self.lookups.clear();
        // Any edge may close a cycle. Without cycles, a small table is only consulted for the
        // successors that are taken.
        if self.all_marks.is_some() || run.table.exceeds_cache_size() {
            for state in cache.states.iter() {
                let fingerprint = run.hasher.compute_fingerprint(state);
                self.lookups.push((fingerprint, run.table.contains_fingerprint(fingerprint)));
            }
        }
        (cache.depth, cache.taken_count) = (depth, 0);
        cache.untried.clear();
        let prefers_candidates =
            self.prefers_candidates && self.all_marks.is_some() && self.order.random.u8(..) >= 16;
        for successor_index in (0..cache.states.len())
            .filter(|&item| !self.lookups.get(item).is_some_and(|item| item.1))
        {
            let is_candidate = self.all_marks.is_some()
                && run.generator.get_automaton_edge(successor_index).is_candidate;
            let score = self.order.compute_score(
                self.state.get_state(0),
                cache.states.get_state(successor_index),
                successor_index,
            ) + NON_CANDIDATE_PENALTY * i64::from(prefers_candidates && !is_candidate);
            cache.untried.push(ScoredSuccessor {
                score,
                successor_index: successor_index as u32,
                is_candidate,
            });
        }
        if let Some(all_marks) = self.all_marks {
            cache.edge_marks.clear();
            cache.edge_marks.extend((0..cache.states.len()).map(|item| {
                AcceptanceMarks::from_edge(&run.generator, &run.expansion, item, all_marks)
            }));
            for successor_index in 0..self.lookups.len() {
                let (fingerprint, is_known) = self.lookups[successor_index];
                if is_known && self.caches[cache_index].edge_marks[successor_index].is_internal {
                    self.process_visited_edge(cache_index, successor_index, fingerprint)?;
                }
            }
        }
        Ok(self.caches[cache_index].states.len())
    }

    /// Processes the edge from the top of the stack to its visited successor `successor_index`. If
    /// that state is open, merges all SCCs from its SCC upwards, and returns a violation if the
    /// result is accepting.
    fn process_visited_edge(
        &mut self,
        cache_index: usize,
        successor_index: usize,
        fingerprint: u64,
    ) -> Result<(), RunEnd> {
        let cache = &self.caches[cache_index];
        let Some(target) =
            self.find_open_node(cache.states.get_state(successor_index), fingerprint)
        else {
            return Ok(());
        };
        let (root, marks) = merge_components(
            &mut self.roots,
            target as usize,
            cache.edge_marks[successor_index],
            |marks| marks,
        );
        root.inner_marks = marks;
        if !marks.is_accepting() {
            return Ok(());
        }
        let first = root.number as u32;
        Err(RunEnd::Found(self.build_lasso(first)?))
    }

    /// Returns the lasso that follows the stack to `root`, and then an accepting cycle in its SCC.
    #[cold]
    fn build_lasso(&mut self, root: u32) -> Result<SystemPath, RunEnd> {
        let depth = self.stack.partition_point(|frame| frame.node <= root);
        let mut successor_indices =
            collect_path_indices(&self.prefix_indices, &self.stack[..depth]);
        let (cycle_start, mut current) = (Some(successor_indices.len() - 1), root);
        for (target, marks) in build_accepting_cycle(self, root, |node| node >= root)?.iter() {
            let edges = self.list_all_edges(std::mem::replace(&mut current, target))?;
            let successor_index = edges.iter().position(|&edge| edge == (Some(target), marks));
            successor_indices.push(successor_index.expect("expansion is deterministic") as u32);
        }
        Ok(SystemPath { successor_indices, events: Events::NONE, cycle_start })
    }

    /// Returns the marks of each edge of `node`, with its target if that is open.
    fn list_all_edges(&mut self, node: u32) -> Result<Vec<(Option<u32>, AcceptanceMarks)>, RunEnd> {
        self.load_state(node);
        let SwarmRun { generator, expansion, .. } = &mut *self.run;
        // SAFETY: the state has been on the stack.
        unsafe {
            generator.expand_state(&mut self.state, 0, &mut self.caches[0].states, expansion)
        };
        self.run.config.control.check_cancellation().map_err(|_| RunEnd::Cancelled)?;
        let edge = |(successor_index, state)| {
            let marks = AcceptanceMarks::from_edge(
                &self.run.generator,
                &self.run.expansion,
                successor_index,
                self.all_marks.unwrap_or(0),
            );
            (self.find_open_node(state, self.run.hasher.compute_fingerprint(state)), marks)
        };
        Ok(self.caches[0].states.iter().enumerate().map(edge).collect())
    }
}

impl MarkedGraph for RandomDfs<'_, '_> {
    type Node = u32;
    type Error = RunEnd;

    fn list_edges(&mut self, node: u32) -> Result<Edges<u32>, RunEnd> {
        let edges = self.list_all_edges(node)?.into_iter();
        Ok(edges.filter_map(|(target, marks)| Some((target?, marks))).collect())
    }
}
