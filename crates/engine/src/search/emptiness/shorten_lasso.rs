//! Shortens a lasso within a subgraph of the product: the states near the initial ones and near
//! the lasso.
//!
//! The first cycle that a search closes is rarely short or shallow. Every cycle tried here has all
//! acceptance and fairness marks, so it is as accepting and as fair as the one that it replaces.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::bounded_search::PartialGraph;
use super::couvreur::{Edges, MarkedGraph, build_accepting_cycle};
use crate::product::{AcceptanceMarks, Product, iter_path_states};
use crate::search::context::SearchContext;
use crate::system::SystemPath;

/// The base state count of the subgraph, excluding the lasso's states. The searched state count
/// divided by `SUBGRAPH_DIVISOR` is added.
const MIN_SUBGRAPH_STATES: usize = 2048;
const SUBGRAPH_DIVISOR: usize = 512;
/// The maximum average number of visits per edge of the subgraph.
const VISITS_PER_EDGE: usize = 8;

/// The ratio of the free memory to the maximum size of the subgraph, whose analysis needs several
/// times that size.
const MEMORY_DIVISOR: usize = 8;

struct WorkLimitReached;

/// Returns a shorter lasso than `path`, if one is found with a small fraction of the work of a
/// search of `searched_state_count` states, and within the memory limit.
///
/// # Safety
/// `path` must be a path of `product`.
pub unsafe fn shorten_lasso(
    path: &SystemPath,
    product: &Product,
    context: SearchContext,
    is_fair: bool,
    searched_state_count: usize,
) -> Option<SystemPath> {
    let (cycle_start, max_byte_count) =
        (path.cycle_start?, context.memory_limit.get_available_bytes() / MEMORY_DIVISOR);
    let mut graph = PartialGraph::new(product, context.control, is_fair, max_byte_count);
    let start_nodes = graph.intern_initial_states();
    let region_size = (MIN_SUBGRAPH_STATES + searched_state_count / SUBGRAPH_DIVISOR) / 2;
    graph.expand_breadth_first(0, region_size).ok()?;
    let first_lasso_node = graph.count_nodes();
    let mut lasso = Vec::new();
    // SAFETY: the caller guarantees that `path` is a path of `product`.
    for state in unsafe { iter_path_states(product, path, false) } {
        // SAFETY: the states of a path are reachable.
        lasso.push(unsafe { graph.intern_state(&state.vector) });
        (!graph.is_out_of_memory()).then_some(())?;
    }
    graph.remaining_expansions = lasso.len();
    lasso.iter().try_for_each(|&node| graph.list_edges(node).map(drop)).ok()?;
    (!graph.is_out_of_memory()).then_some(())?;
    graph.expand_breadth_first(first_lasso_node, region_size).ok()?;
    let edges: Vec<Edges<usize>> =
        (0..graph.count_nodes()).map(|node| graph.list_edges(node).ok()).collect::<Option<_>>()?;
    let (bfs_order, distances) = compute_distances(&edges, &start_nodes);
    let sccs = find_accepting_sccs(&edges);
    // A node is excluded once every cycle through it has been considered.
    let mut untried_sccs = sccs.clone();
    let get_lasso_length = |cycle: &Edges<usize>| {
        cycle.iter().map(|edge| distances[edge.0]).min().unwrap_or(0).saturating_add(cycle.len())
    };
    let (mut best_cycle, mut best_length) = (None, lasso.len() - 1);
    let total_work = VISITS_PER_EDGE * edges.iter().map(Vec::len).sum::<usize>();
    let mut remaining_work = total_work;
    for node in [lasso[cycle_start]].into_iter().chain(bfs_order) {
        if untried_sccs[node].is_none() || remaining_work == 0 {
            continue;
        }
        let max_length = best_length.saturating_sub(distances[node].saturating_add(1));
        let mut node_work = remaining_work.min(total_work / 4);
        remaining_work -= node_work;
        let cycle =
            match find_shortest_cycle(&edges, &untried_sccs, node, max_length, &mut node_work) {
                Ok(cycle) => untried_sccs[node].take().and(cycle),
                // With many processes, there are too many subsets of fairness marks to try.
                Err(WorkLimitReached) => {
                    let is_in_scc = |other: usize| sccs[other] == sccs[node];
                    Some(build_accepting_cycle(&mut graph, node, is_in_scc).ok()?.iter().collect())
                }
            };
        remaining_work += node_work;
        if let Some(cycle) = cycle.filter(|cycle| get_lasso_length(cycle) < best_length) {
            (best_length, best_cycle) = (get_lasso_length(&cycle), Some(cycle));
        }
    }
    graph.build_lasso(start_nodes, best_cycle?)
}

/// Returns the nodes that are reachable from `start_nodes` in BFS order, and each node's distance.
fn compute_distances(edges: &[Edges<usize>], start_nodes: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let (mut order, mut distances) = (start_nodes.to_vec(), vec![usize::MAX; edges.len()]);
    start_nodes.iter().for_each(|&node| distances[node] = 0);
    let mut next_index = 0;
    while let Some(&node) = order.get(next_index) {
        for &(target, _) in &edges[node] {
            if distances[target] == usize::MAX {
                distances[target] = distances[node] + 1;
                order.push(target);
            }
        }
        next_index += 1;
    }
    (order, distances)
}

/// Returns, for each node, the index of its SCC if that SCC is accepting.
fn find_accepting_sccs(edges: &[Edges<usize>]) -> Vec<Option<usize>> {
    let node_pairs = edges
        .iter()
        .enumerate()
        .flat_map(|(node, outgoing)| outgoing.iter().map(move |edge| (node, edge.0)));
    let (mut sccs, mut scc_marks) = (vec![None; edges.len()], Vec::new());
    for members in kosaraju_scc(&DiGraph::<(), (), usize>::from_edges(node_pairs)) {
        let scc = Some(scc_marks.len());
        members.iter().for_each(|member| sccs[member.index()] = scc);
        let outgoing = members.iter().flat_map(|member| &edges[member.index()]);
        let inner = outgoing.filter(|edge| sccs[edge.0] == scc);
        scc_marks.push(inner.fold(AcceptanceMarks::default(), |marks, edge| marks.union(edge.1)));
    }
    sccs.into_iter().map(|scc| scc.filter(|&index| scc_marks[index].is_accepting())).collect()
}

/// Returns the shortest accepting cycle through `start_node` within its entry of `sccs`, if one has
/// at most `max_length` edges. It is a BFS over pairs of a node and the marks on the way there, in
/// which each edge takes one unit of `remaining_work`.
fn find_shortest_cycle(
    edges: &[Edges<usize>],
    sccs: &[Option<usize>],
    start_node: usize,
    max_length: usize,
    remaining_work: &mut usize,
) -> Result<Option<Edges<usize>>, WorkLimitReached> {
    let origin = (start_node, AcceptanceMarks::default());
    let (mut parents, mut level) = (HashMap::default(), vec![origin]);
    for _ in 0..max_length {
        for source in std::mem::take(&mut level) {
            for &(target, marks) in
                edges[source.0].iter().filter(|edge| sccs[edge.0] == sccs[start_node])
            {
                *remaining_work = remaining_work.checked_sub(1).ok_or(WorkLimitReached)?;
                let mut pair = (target, source.1.union(marks));
                let Entry::Vacant(entry) = parents.entry(pair) else { continue };
                entry.insert((source, marks));
                level.push(pair);
                if target == start_node && pair.1.is_accepting() {
                    let mut cycle = Vec::new();
                    while pair != origin {
                        cycle.push((pair.0, parents[&pair].1));
                        pair = parents[&pair].0;
                    }
                    cycle.reverse();
                    return Ok(Some(cycle));
                }
            }
        }
        if level.is_empty() {
            break;
        }
    }
    Ok(None)
}
