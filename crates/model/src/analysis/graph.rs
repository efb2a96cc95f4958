//! Graph algorithms for control-flow graphs.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::ir::ProcessType;

/// The result of a depth-first search.
pub struct DepthFirstOrder {
    /// Every node, in postorder: after its successors, except those on a cycle with it.
    pub postorder: Vec<usize>,
    /// The targets of back edges. Every cycle contains at least one of them.
    pub loop_heads: Vec<usize>,
}

impl DepthFirstOrder {
    /// Runs a depth-first search over the nodes `0..node_count`, from `start` first.
    pub fn new<I: Iterator<Item = usize>>(
        node_count: usize,
        start: usize,
        successors: impl Fn(usize) -> I,
    ) -> DepthFirstOrder {
        let (mut is_visited, mut is_on_stack, mut is_head) =
            (vec![false; node_count], vec![false; node_count], vec![false; node_count]);
        let (mut postorder, mut stack) = (Vec::new(), Vec::new());
        for root in [start].into_iter().chain(0..node_count) {
            let mut entered = Some(root).filter(|&root| !is_visited[root]);
            loop {
                if let Some(node) = entered.take() {
                    (is_visited[node], is_on_stack[node]) = (true, true);
                    stack.push((node, successors(node)));
                }
                let Some((node, targets)) = stack.last_mut() else { break };
                match targets.next() {
                    Some(target) if is_visited[target] => is_head[target] |= is_on_stack[target],
                    Some(target) => entered = Some(target),
                    None => {
                        is_on_stack[*node] = false;
                        postorder.push(*node);
                        stack.pop();
                    }
                }
            }
        }
        DepthFirstOrder {
            postorder,
            loop_heads: (0..node_count).filter(|&node| is_head[node]).collect(),
        }
    }

    /// Searches the control-flow graph of `process_type`.
    pub fn from_process_type(process_type: &ProcessType) -> DepthFirstOrder {
        let targets = |location_index: usize| {
            process_type.locations[location_index].edges.iter().map(|edge| edge.target.0)
        };
        DepthFirstOrder::new(process_type.locations.len(), process_type.start.0, targets)
    }

    /// Calls `update` on every node in postorder, and repeats until no call reports a change.
    pub fn iterate_to_fixpoint(&self, mut update: impl FnMut(usize) -> bool) {
        while self.postorder.iter().fold(false, |changed, &node| update(node) | changed)
            && !self.loop_heads.is_empty()
        {}
    }
}

/// Returns the index of the strongly connected component of each of the nodes `0..node_count`.
pub fn compute_component_indices(
    node_count: usize,
    edges: impl Iterator<Item = (usize, usize)>,
) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::from_edges(edges);
    (graph.node_count()..node_count).for_each(|_| _ = graph.add_node(()));
    let mut component_indices = vec![0; node_count];
    for (component_index, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|node| component_indices[node.index()] = component_index);
    }
    component_indices
}
