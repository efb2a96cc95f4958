//! Classifies the loops within a step: those without an exit, and those through an `accept` label.
//!
//! The nodes are the intermediate states that the step search stored, and each edge stands for a
//! deterministic sequence of moves. So the graph's size does not grow with such a sequence.

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Reversed};

use super::{ChoiceLog, Fault, State, Step, StepOutcome};

/// The node of the source state. It has no incoming edges.
pub(super) const ROOT_NODE: u32 = 0;

/// The moves from `source_node` to the next stored state. Only the first move has alternatives.
#[derive(Clone, Copy)]
pub(super) struct StepSegment {
    pub source_node: u32,
    /// The index of the first move among the `branch_count` enabled moves.
    pub branch_index: usize,
    pub branch_count: usize,
    pub move_count: usize,
    /// Whether some process is at an `accept` label after one of the moves.
    pub is_accepting: bool,
}

impl StepSegment {
    pub fn new(source_node: u32, branch_index: usize, branch_count: usize) -> StepSegment {
        StepSegment { source_node, branch_index, branch_count, move_count: 0, is_accepting: false }
    }
}

#[derive(Default)]
pub(super) struct StepGraph {
    /// Each segment with its target node.
    pub segments: Vec<(StepSegment, u32)>,
    /// The nodes from which a segment ends the step.
    pub exit_nodes: Vec<u32>,
    /// For each step with [`StepOutcome::Loop`], its index and a node on its loop.
    pub loops: Vec<(usize, u32)>,
}

type SegmentGraph = DiGraph<(), StepSegment>;

impl StepGraph {
    /// Turns each of `steps` whose loop has no reachable exit into a run-time error. If there is an
    /// `accept_target`, appends a step to that state for each accepting component.
    pub fn classify_loops(&self, steps: &mut Vec<Step>, accept_target: Option<State>) {
        let edges = self.segments.iter();
        let graph = SegmentGraph::from_edges(
            edges.map(|&(segment, target_node)| (segment.source_node, target_node, segment)),
        );
        let mut search = Dfs::empty(Reversed(&graph));
        search.stack.extend(self.exit_nodes.iter().map(|&node| NodeIndex::from(node)));
        while search.next(Reversed(&graph)).is_some() {}
        for &(step_index, node) in &self.loops {
            if !search.discovered.contains(node as usize) {
                steps[step_index].outcome = StepOutcome::Fault(Fault::EndlessStep);
            }
        }
        if let Some(target) = accept_target {
            self.append_accepting_loops(&graph, steps, &target);
        }
    }

    fn append_accepting_loops(&self, graph: &SegmentGraph, steps: &mut Vec<Step>, target: &State) {
        let components = kosaraju_scc(graph);
        let mut component_indices = vec![0; graph.node_count()];
        for (index, nodes) in components.iter().enumerate() {
            nodes.iter().for_each(|node| component_indices[node.index()] = index);
        }
        let mut accepting_edges = vec![None; components.len()];
        for edge in graph.edge_references().filter(|edge| edge.weight().is_accepting) {
            let component = component_indices[edge.source().index()];
            if component == component_indices[edge.target().index()] {
                accepting_edges[component].get_or_insert(edge);
            }
        }
        // Each component with a cycle has a step that loops in it, and all its nodes have the same
        // movers and assertion result as that step.
        for &(step_index, node) in &self.loops {
            let Some(edge) = accepting_edges[component_indices[node as usize]].take() else {
                continue;
            };
            let stem = find_path(graph, ROOT_NODE.into(), edge.source());
            let cycle =
                [vec![*edge.weight()], find_path(graph, edge.target(), edge.source())].concat();
            let mut choices = ChoiceLog::default();
            for segment in stem.iter().chain(&cycle) {
                choices.record_choice(segment.branch_index, segment.branch_count);
            }
            steps.push(Step {
                choices,
                move_count: count_moves(&stem) + count_moves(&cycle),
                loop_length: count_moves(&cycle),
                outcome: StepOutcome::AcceptLoop(target.clone()),
                ..steps[step_index].clone()
            });
        }
    }
}

fn count_moves(segments: &[StepSegment]) -> usize {
    segments.iter().map(|segment| segment.move_count).sum()
}

/// Returns the segments of a path from `source` to `target`, which must be reachable.
fn find_path(graph: &SegmentGraph, source: NodeIndex, target: NodeIndex) -> Vec<StepSegment> {
    let path = astar(graph, source, |node| node == target, |edge| edge.weight().move_count, |_| 0);
    let (_, nodes) = path.expect("the target is reachable");
    let edges = nodes.windows(2).map(|pair| graph.find_edge(pair[0], pair[1]));
    edges.map(|edge| graph[edge.expect("a path consists of edges")]).collect()
}
