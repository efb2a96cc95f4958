//! Strongly connected components of the graphs of automata.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

pub struct SccDecomposition {
    /// The component index of each state. No edge leads to a higher index.
    pub component_of: Vec<usize>,
    /// The states of each component.
    pub members: Vec<Vec<usize>>,
    /// Whether each component contains a cycle.
    pub is_cyclic: Vec<bool>,
}

impl SccDecomposition {
    pub fn new(states: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> SccDecomposition {
        let mut graph = DiGraph::<(), (), usize>::with_capacity(states, 0);
        for _ in 0..states {
            graph.add_node(());
        }
        graph.extend_with_edges(edges);
        // Unlike petgraph's `tarjan_scc`, `kosaraju_scc` is iterative.
        let members: Vec<Vec<usize>> = kosaraju_scc(&graph)
            .into_iter()
            .map(|component| component.into_iter().map(NodeIndex::index).collect())
            .collect();
        let mut component_of = vec![0; states];
        for (component, states) in members.iter().enumerate() {
            states.iter().for_each(|&state| component_of[state] = component);
        }
        let mut cyclic = vec![false; members.len()];
        for edge in graph.raw_edges() {
            let component = component_of[edge.source().index()];
            cyclic[component] |= component == component_of[edge.target().index()];
        }
        SccDecomposition { component_of, members, is_cyclic: cyclic }
    }

    /// Returns the states that lie on a cycle.
    pub fn iter_cyclic_states(&self) -> impl Iterator<Item = usize> {
        (0..self.component_of.len()).filter(|&state| self.is_cyclic[self.component_of[state]])
    }
}
