//! Couvreur's (1999) SCC-based emptiness check, on one thread and with its stacks on the heap.
//!
//! Weak fairness adds an acceptance set for each process. The search stops at the first partial SCC
//! that has all marks.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::product::AcceptanceMarks;

/// Edges, each given by its target and its marks.
pub type Edges<N> = Vec<(N, AcceptanceMarks)>;

pub trait MarkedGraph {
    type Node: Copy + Eq + Hash;
    type Error;

    /// Returns the outgoing edges of `node`, the same on every call.
    fn list_edges(&mut self, node: Self::Node) -> Result<Edges<Self::Node>, Self::Error>;

    /// Reports that `nodes` lie on no accepting cycle. Returns whether `is_dead` returns true for
    /// them afterwards.
    fn mark_dead(&mut self, _nodes: &[Self::Node]) -> bool {
        false
    }

    fn is_dead(&mut self, _node: Self::Node) -> bool {
        false
    }
}

/// An entry of the root stack: a partial SCC. `M` stands for [`AcceptanceMarks`].
pub struct SccRoot<M> {
    /// The DFS number of the SCC's first node.
    pub number: usize,
    /// The marks of the tree edge into that node, and those within the SCC.
    pub entry_marks: M,
    pub inner_marks: M,
}

/// Handles an edge with `edge_marks` back to the live node `target_number`: pops the `roots` above
/// that node's. Returns its root, and the marks that the caller must store there.
#[inline(always)]
pub fn merge_components<M: Copy>(
    roots: &mut Vec<SccRoot<M>>,
    target_number: usize,
    edge_marks: AcceptanceMarks,
    load_marks: impl Fn(M) -> AcceptanceMarks,
) -> (&mut SccRoot<M>, AcceptanceMarks) {
    let mut marks = edge_marks;
    while let Some(root) = roots.pop_if(|root| root.number > target_number) {
        marks = marks.union(load_marks(root.inner_marks)).union(load_marks(root.entry_marks));
    }
    let root = roots.last_mut().expect("a live node has a root");
    let marks = marks.union(load_marks(root.inner_marks));
    (root, marks)
}

/// The DFS number of a node whose SCC is complete.
const DEAD_NUMBER: usize = usize::MAX;

/// Interns marks, to keep the stacks small.
#[derive(Default)]
struct MarkInterner {
    indices: HashMap<AcceptanceMarks, u32>,
    values: Vec<AcceptanceMarks>,
}

impl MarkInterner {
    fn intern_marks(&mut self, marks: AcceptanceMarks) -> u32 {
        *self.indices.entry(marks).or_insert_with(|| {
            self.values.push(marks);
            self.values.len() as u32 - 1
        })
    }

    fn get_marks(&self, index: u32) -> AcceptanceMarks {
        self.values[index as usize]
    }
}

/// A sequence of edges with interned marks, compact enough for millions of edges.
pub struct EdgeSequence<N> {
    edges: Vec<(N, u32)>,
    interner: MarkInterner,
}

impl<N: Copy> EdgeSequence<N> {
    fn new() -> Self {
        EdgeSequence { edges: Vec::new(), interner: MarkInterner::default() }
    }

    /// Returns the target and the marks of each edge.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (N, AcceptanceMarks)> {
        self.edges.iter().map(|&(target, marks)| (target, self.interner.get_marks(marks)))
    }
}

/// Returns the edges of an accepting cycle that is reachable from one of `start_nodes`.
pub fn find_accepting_cycle<G: MarkedGraph>(
    graph: &mut G,
    start_nodes: impl IntoIterator<Item = G::Node>,
) -> Result<Option<EdgeSequence<G::Node>>, G::Error> {
    let mut interner = MarkInterner::default();
    let no_marks = interner.intern_marks(AcceptanceMarks::default());
    // The DFS number of a live node is its index in `live_nodes`.
    let mut numbers: HashMap<G::Node, usize> = HashMap::default();
    let mut live_nodes: Vec<G::Node> = Vec::new();
    let mut roots: Vec<SccRoot<u32>> = Vec::new();
    // For each node on the DFS path: its number, and the length of `pending_edges` without its own.
    let mut dfs_stack: Vec<(usize, usize)> = Vec::new();
    let mut pending_edges: Vec<(G::Node, u32)> = Vec::new();
    for start_node in start_nodes {
        pending_edges.push((start_node, no_marks));
        while let Some((node, edge_marks)) = pending_edges.pop() {
            match numbers.entry(node) {
                Entry::Vacant(_) if graph.is_dead(node) => {}
                Entry::Vacant(entry) => {
                    let number = *entry.insert(live_nodes.len());
                    roots.push(SccRoot { number, entry_marks: edge_marks, inner_marks: no_marks });
                    dfs_stack.push((number, pending_edges.len()));
                    live_nodes.push(node);
                    let edges = graph.list_edges(node)?.into_iter().rev();
                    pending_edges.extend(
                        edges.map(|(target, marks)| (target, interner.intern_marks(marks))),
                    );
                }
                Entry::Occupied(entry) if *entry.get() != DEAD_NUMBER => {
                    let load_marks = |index: u32| interner.get_marks(index);
                    let (root, marks) = merge_components(
                        &mut roots,
                        *entry.get(),
                        load_marks(edge_marks),
                        load_marks,
                    );
                    if marks.is_accepting() {
                        let scc_numbers = root.number..DEAD_NUMBER;
                        drop((live_nodes, roots, dfs_stack, pending_edges));
                        let is_in_scc = |node: G::Node| {
                            numbers.get(&node).is_some_and(|number| scc_numbers.contains(number))
                        };
                        return build_accepting_cycle(graph, node, is_in_scc).map(Some);
                    }
                    root.inner_marks = interner.intern_marks(marks);
                }
                Entry::Occupied(_) => {}
            }
            while let Some((number, _)) = dfs_stack.pop_if(|frame| frame.1 == pending_edges.len()) {
                if roots.pop_if(|root| root.number == number).is_none() {
                    continue;
                } else if graph.mark_dead(&live_nodes[number..]) {
                    live_nodes.drain(number..).for_each(|node| _ = numbers.remove(&node));
                } else {
                    numbers.extend(live_nodes.drain(number..).map(|node| (node, DEAD_NUMBER)));
                }
            }
        }
    }
    Ok(None)
}

/// Returns a cycle through `start_node` that has all marks. The nodes that satisfy `is_in_scc` must
/// be strongly connected and accepting.
pub fn build_accepting_cycle<G: MarkedGraph>(
    graph: &mut G,
    start_node: G::Node,
    is_in_scc: impl Fn(G::Node) -> bool,
) -> Result<EdgeSequence<G::Node>, G::Error> {
    let (mut cycle, mut cycle_marks) = (EdgeSequence::new(), AcceptanceMarks::default());
    let mut node = start_node;
    while !cycle_marks.is_accepting() || node != start_node {
        let is_goal = |target: G::Node, marks: AcceptanceMarks| {
            if cycle_marks.is_accepting() {
                target == start_node
            } else {
                cycle_marks.union(marks) != cycle_marks
            }
        };
        let (_, edges) = find_shortest_path(graph, vec![node], &is_in_scc, is_goal)?
            .expect("the nodes are strongly connected");
        for (target, marks) in edges.iter() {
            (node, cycle_marks) = (target, cycle_marks.union(marks));
            cycle.edges.push((target, cycle.interner.intern_marks(marks)));
        }
    }
    Ok(cycle)
}

/// Returns the start and the edges of a shortest nonempty path from one of `start_nodes`, through
/// nodes that satisfy `is_allowed`, whose last edge satisfies `is_goal`.
#[expect(clippy::type_complexity)]
pub fn find_shortest_path<G: MarkedGraph>(
    graph: &mut G,
    start_nodes: Vec<G::Node>,
    is_allowed: impl Fn(G::Node) -> bool,
    is_goal: impl Fn(G::Node, AcceptanceMarks) -> bool,
) -> Result<Option<(G::Node, EdgeSequence<G::Node>)>, G::Error> {
    let (mut interner, start_count) = (MarkInterner::default(), start_nodes.len());
    let mut seen = HashSet::from_iter(start_nodes.iter().copied());
    // The BFS queue: each node with the marks of its tree edge and the index of its parent.
    let mut tree = Vec::from_iter(start_nodes.into_iter().map(|node| (node, 0, 0)));
    let mut index = 0;
    while let Some(&(node, ..)) = tree.get(index) {
        for (target, marks) in graph.list_edges(node)?.into_iter().filter(|edge| is_allowed(edge.0))
        {
            if is_goal(target, marks) {
                drop(seen);
                let mut edges = vec![(target, interner.intern_marks(marks))];
                while index >= start_count {
                    let (node, marks, parent_index) = tree[index];
                    edges.push((node, marks));
                    index = parent_index;
                }
                edges.reverse();
                return Ok(Some((tree[index].0, EdgeSequence { edges, interner })));
            } else if seen.insert(target) {
                tree.push((target, interner.intern_marks(marks), index));
            }
        }
        index += 1;
    }
    Ok(None)
}
