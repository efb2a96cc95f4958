//! The state graph of one input vector, with states indexed in discovery order. Its buffers are
//! reused for the next vector.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use petgraph::graph::DiGraph;

use super::reachable_states::ReachableStates;

pub struct VectorStateGraph<'a> {
    pub states: ReachableStates<'a>,
    state_indices: HashTable<u32>,
    hasher: RandomState,
    targets: Vec<u32>,
    /// The offset in `targets` of each expanded state's successors, followed by the end offset.
    target_offsets: Vec<usize>,
    /// The indices of the states without a successor.
    pub terminal_states: Vec<u32>,
    /// After [`Graph::sort_topologically`], the states that are not reachable from a cycle, in topological order.
    pub order: Vec<u32>,
    in_degrees: Vec<u32>,
}

impl<'a> VectorStateGraph<'a> {
    /// Returns an empty graph for states of the same system as `states`.
    pub fn new(states: &ReachableStates<'a>) -> VectorStateGraph<'a> {
        VectorStateGraph {
            states: states.create_empty(),
            state_indices: HashTable::new(),
            hasher: RandomState::default(),
            targets: Vec::new(),
            target_offsets: Vec::new(),
            terminal_states: Vec::new(),
            order: Vec::new(),
            in_degrees: Vec::new(),
        }
    }

    pub fn reset_to_root(&mut self, source: &ReachableStates, index: usize) {
        self.states.clear();
        self.state_indices.clear();
        self.targets.clear();
        self.terminal_states.clear();
        self.target_offsets.clear();
        self.target_offsets.push(0);
        self.intern_state(source, index);
    }

    fn intern_state(&mut self, source: &ReachableStates, index: usize) -> u32 {
        let state_vector = source.as_batch().get_state(index);
        let VectorStateGraph { states, state_indices, hasher, .. } = self;
        let get_state = |&state_index: &u32| states.as_batch().get_state(state_index as usize);
        let entry = state_indices.entry(
            hasher.hash_one(state_vector),
            |candidate| get_state(candidate) == state_vector,
            |candidate| hasher.hash_one(get_state(candidate)),
        );
        let state_index = *entry.or_insert(states.len() as u32).get();
        if state_index as usize == states.len() {
            states.push_state_from(source, index);
        }
        state_index
    }

    /// Records `successors` as the successors of the first unexpanded state.
    pub fn add_successors(&mut self, successors: &ReachableStates) {
        self.terminal_states
            .extend(successors.is_empty().then_some(self.target_offsets.len() as u32 - 1));
        for index in 0..successors.len() {
            let state_index = self.intern_state(successors, index);
            self.targets.push(state_index);
        }
        self.target_offsets.push(self.targets.len());
    }

    pub fn get_targets(&self, state: u32) -> &[u32] {
        &self.targets[self.target_offsets[state as usize]..self.target_offsets[state as usize + 1]]
    }

    /// Fills `order` with Kahn's algorithm. Returns whether the graph is acyclic.
    pub fn sort_topologically(&mut self) -> bool {
        let VectorStateGraph { targets, target_offsets, order, in_degrees, .. } = self;
        in_degrees.clear();
        in_degrees.resize(self.states.len(), 0);
        targets.iter().for_each(|&target| in_degrees[target as usize] += 1);
        order.clear();
        order.extend((in_degrees[0] == 0).then_some(0));
        let mut next = 0;
        while let Some(&state) = order.get(next) {
            for &target in
                &targets[target_offsets[state as usize]..target_offsets[state as usize + 1]]
            {
                in_degrees[target as usize] -= 1;
                order.extend((in_degrees[target as usize] == 0).then_some(target));
            }
            next += 1;
        }
        order.len() == in_degrees.len()
    }

    /// Returns the states of the bottom strongly connected components.
    pub fn find_bottom_states(&self) -> Vec<u32> {
        let edges = (0..self.states.len() as u32)
            .flat_map(|state| self.get_targets(state).iter().map(move |&target| (state, target)));
        let mut bottom = Vec::new();
        for component in petgraph::algo::kosaraju_scc(&DiGraph::<(), ()>::from_edges(edges)) {
            let members: HashSet<u32> = component.iter().map(|node| node.index() as u32).collect();
            if members
                .iter()
                .flat_map(|&state_index| self.get_targets(state_index))
                .all(|state_index| members.contains(state_index))
            {
                bottom.extend(members);
            }
        }
        bottom
    }
}
