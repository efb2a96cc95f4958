//! The Büchi emptiness check: does the product have an accepting, and optionally weakly fair, cycle?
//!
//! 1. A breadth-first search stores the product and counts in-degrees. Bounded searches look for a
//!    cycle each time it has grown fourfold.
//! 2. OWCTY removes the states that cannot lie on an accepting cycle. If the property holds it
//!    usually removes all, and for a weak automaton in one pass.
//! 3. Couvreur's algorithm decides on the remaining candidates, and builds the cycle.
//!
//! Fairness conditions are tested only once the acceptance sets remove nothing more, so they cost
//! nothing where the property holds without fairness.

mod bounded_search;
mod candidate_graph;
mod couvreur;
mod owcty;
mod shorten_lasso;

use foldhash::{HashMap, HashSet};

pub use couvreur::{Edges, MarkedGraph, SccRoot, build_accepting_cycle, merge_components};
pub use shorten_lasso::shorten_lasso;

use super::bfs::{BfsOutcome, BreadthFirstSearch, find_path_to_recent_state, run_bfs};
use super::context::SearchContext;
use super::control::Stop;
use super::partition::Collectives;
use super::result::SearchResult;
use super::space::{EdgeCondition, SearchGoals, StateSpace};
use crate::product::{ACCEPTED, PathWalker, Product, PropertyAutomaton};
use crate::system::{Events, SystemPath, strip_trailing_zeros};
use bounded_search::run_bounded_searches;
use candidate_graph::{StemlessCycle, find_cycle_among_candidates};
use owcty::run_owcty;

/// The approximate slowdown factor of Couvreur's algorithm when each state requires a collective
/// operation.
const PARTITIONED_SEARCH_SLOWDOWN: usize = 64;
/// The approximate ratio of the run time of Couvreur's algorithm to that of one single-worker OWCTY
/// pass.
const PASSES_PER_EXACT_SEARCH: usize = 4;
/// The state count at which the first bounded searches run.
const FIRST_BOUNDED_SEARCH_AT: usize = 1 << 12;
/// The ratio of the stored state count to the state limit of a bounded search, which is slower per
/// state than BFS.
const BOUNDED_SEARCH_DIVISOR: usize = 512;
/// The ratio of the stored state count to the number of states that are regenerated to find a stem
/// without a second search.
const RECENT_STATES_DIVISOR: usize = 256;
/// The ratio of the memory limit to the maximum size of the state vectors that the stem search
/// holds.
const STEM_MEMORY_DIVISOR: usize = 64;
/// The size of the hash table entries and the allocation header of one state in the stem search.
const STEM_BYTES_PER_STATE: usize = 192;

/// Returns one witness: a path to an [`ACCEPTED`] state or a run-time error, or an accepting lasso.
/// `automaton` is that of `product`. The result also says which of `recorded_events` occurred.
pub fn check_emptiness(
    product: &Product,
    automaton: &PropertyAutomaton,
    is_fair: bool,
    recorded_events: Events,
    context: SearchContext,
) -> SearchResult {
    let goals = SearchGoals { targets: vec![ACCEPTED], recorded_events, records_paths: true };
    if !automaton.needs_cycles() {
        return run_bfs(product, &goals, context);
    }
    let search = BreadthFirstSearch { product, goals: &goals, context };
    let mut space = match search.create_state_space(true) {
        Ok(space) => space,
        Err(stop) => return SearchResult::from_stop(goals.targets.len(), stop),
    };
    // SAFETY: `search` has created `space`.
    let cycle = unsafe { search_accepting_cycle(search, &mut space, automaton, is_fair) };
    let mut result = search.create_result(&space, cycle.as_ref().err().copied());
    match cycle {
        Ok(Some(AcceptingCycle::WithStem(path))) => result.witnesses[0] = Some(path),
        Ok(Some(AcceptingCycle::WithoutStem(cycle))) => {
            match find_stem(cycle, space, product, context) {
                Ok(path) => result.witnesses[0] = Some(path),
                Err(stop) => result.stop = Some(stop),
            }
        }
        _ => {}
    }
    if let Some(path) = &mut result.witnesses[0] {
        let state_count = result.statistics.state_count;
        // SAFETY: the search of `product` has generated `path`.
        let shorter = unsafe { shorten_lasso(path, product, context, is_fair, state_count) };
        if let Some(shorter) = shorter {
            *path = shorter;
        }
    }
    result
}

enum AcceptingCycle {
    WithStem(SystemPath),
    WithoutStem(StemlessCycle),
}

/// Runs the three stages. Returns `None` if there is no accepting cycle, or if BFS found a witness.
///
/// # Safety
/// `search` must have created `space`.
unsafe fn search_accepting_cycle(
    search: BreadthFirstSearch,
    space: &mut StateSpace,
    automaton: &PropertyAutomaton,
    is_fair: bool,
) -> Result<Option<AcceptingCycle>, Stop> {
    let BreadthFirstSearch { product, context, .. } = search;
    let (coordinator, thread_count) = (context.coordinator, rayon::current_num_threads());
    let mut max_state_count = FIRST_BOUNDED_SEARCH_AT;
    loop {
        // SAFETY: the caller guarantees the origin of `space`.
        match unsafe { search.explore_space(space, max_state_count) }? {
            BfsOutcome::AllTargetsReached => return Ok(None),
            BfsOutcome::Exhausted => break,
            BfsOutcome::StateLimitReached => {}
        }
        let state_limit = (space.state_count / BOUNDED_SEARCH_DIVISOR * 2 / thread_count.max(2))
            .max(FIRST_BOUNDED_SEARCH_AT / 8);
        let lassos =
            coordinator.all_gather(run_bounded_searches(product, context, is_fair, state_limit));
        if let Some(path) = lassos.into_iter().flatten().min_by_key(SystemPath::count_states) {
            return Ok(Some(AcceptingCycle::WithStem(path)));
        }
        max_state_count = 4 * space.total_state_count;
    }
    let slowdown = if coordinator.is_partitioned() { PARTITIONED_SEARCH_SLOWDOWN } else { 1 };
    let owcty_speedup = slowdown * coordinator.all_reduce_sum(thread_count);
    let acceptance_conditions: Vec<EdgeCondition> =
        (0..automaton.count_tested_sets()).map(EdgeCondition::AcceptanceSet).collect();
    let fairness_conditions =
        (0..product.system.get_max_process_count(space.visited.get_vector_length()))
            .map(EdgeCondition::WeakFairness);
    let mut stages = vec![acceptance_conditions.clone()];
    // Each process costs a pass, so with many processes Couvreur's algorithm alone is faster.
    if is_fair && fairness_conditions.len() <= PASSES_PER_EXACT_SEARCH * owcty_speedup {
        stages.push(fairness_conditions.chain(acceptance_conditions).collect());
    }
    // SAFETY: the caller guarantees the origin of `space`.
    if unsafe { run_owcty(space, product, context, &stages, owcty_speedup) }? == 0 {
        return Ok(None);
    }
    let all_marks = automaton.get_all_marks();
    // SAFETY: as above.
    let cycle = unsafe { find_cycle_among_candidates(space, product, context, all_marks, is_fair) };
    // The candidates that Couvreur's algorithm has removed stay removed when the search resumes.
    if let Some(sink) = context.checkpoint_sink.filter(|_| cycle.is_err()) {
        sink.save(space);
    }
    Ok(cycle?.map(AcceptingCycle::WithoutStem))
}

/// Returns the lasso of a breadth-first path from an initial state and `cycle`. The path leads to
/// the nearest state of `cycle`, or of an even sample if its states exceed their share of memory.
fn find_stem(
    cycle: StemlessCycle,
    space: StateSpace,
    product: &Product,
    context: SearchContext,
) -> Result<SystemPath, Stop> {
    let StemlessCycle { first_state, successor_indices: mut cycle_indices } = cycle;
    let bytes_per_state = size_of_val(&first_state[..]) + STEM_BYTES_PER_STATE;
    let max_state_count =
        (context.memory_limit.bytes / STEM_MEMORY_DIVISOR / bytes_per_state).max(1);
    // The memory limits of the partitions may differ, and all must take the same sample.
    let stride =
        context.coordinator.broadcast_from(0, || cycle_indices.len().div_ceil(max_state_count));
    // SAFETY: the first state of `cycle` is reachable.
    let mut walker = unsafe { PathWalker::from_state(product, false, &first_state) };
    let mut step_indices: HashMap<Vec<u64>, usize> = HashMap::default();
    for (step_index, &successor_index) in cycle_indices.iter().enumerate() {
        // SAFETY: the step is one of `cycle`.
        let target = unsafe { walker.follow_index(successor_index) }.expect("the step exists");
        if step_index % stride == 0 {
            step_indices.insert(strip_trailing_zeros(target).to_vec(), step_index);
        }
    }
    let targets: HashSet<&[u64]> = step_indices.keys().map(Vec::as_slice).collect();
    let recent_path = find_path_to_recent_state(
        &space,
        product,
        context.coordinator,
        max_state_count.min(space.total_state_count / RECENT_STATES_DIVISOR),
        |state| targets.contains(strip_trailing_zeros(state)),
    );
    drop(space);
    let mut successor_indices = match recent_path {
        Some(indices) => indices,
        None => {
            let product = Product { target_states: Some(&targets), predicates: &[], ..*product };
            let goals = SearchGoals {
                targets: vec![ACCEPTED],
                recorded_events: Events::NONE,
                records_paths: true,
            };
            let mut result =
                run_bfs(&product, &goals, SearchContext { checkpoint_sink: None, ..context });
            let path = result.witnesses.remove(0);
            path.ok_or_else(|| result.stop.expect("the cycle is reachable"))?.successor_indices
        }
    };
    let cycle_start = successor_indices.len() - 1;
    let mut walker = PathWalker::new(product, false);
    for &index in &successor_indices[..cycle_start] {
        // SAFETY: the step is one of the stem, whose states `target_states` has left unchanged.
        unsafe { walker.follow_index(index) };
    }
    // SAFETY: as above.
    let entry_state =
        unsafe { walker.follow_index(successor_indices[cycle_start]) }.expect("the step exists");
    cycle_indices.rotate_left(step_indices[strip_trailing_zeros(entry_state)] + 1);
    successor_indices.extend(cycle_indices);
    Ok(SystemPath { successor_indices, events: Events::NONE, cycle_start: Some(cycle_start) })
}
