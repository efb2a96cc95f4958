//! Determines which kind of code each location needs.
//!
//! A step starts in an *expansion function*, which tries each edge of a location on a copy of the
//! source state. It continues through atomic edges *in place* while only one edge at a time is
//! enabled. If several are enabled, a rendezvous partner is needed, or a loop exceeds its iteration
//! limit, the state is *deferred* to the generator, which calls that location's expansion function
//! on it.

use petgraph::unionfind::UnionFind;

use crate::analysis::{EvaluationSite, ValueRanges, find_atomic_loop_heads};
use crate::ir::{Edge, Location, LocationId, ProcessType, ProcessTypeId, Transfer};

pub struct LocationInfo {
    /// Whether a stored state can have a process at the location.
    pub is_stored: Vec<bool>,
    pub has_expansion: Vec<bool>,
    /// Whether a send at the location may be a rendezvous.
    pub may_send_rendezvous: Vec<bool>,
    /// Whether a step is always deferred at the location: an edge may have several successors,
    /// through its receivers or its choices, or the generator must visit the location to classify a
    /// loop.
    pub is_deferred: Vec<bool>,
    /// The result of [`ProcessType::find_inescapable_locations`].
    pub is_inescapable: Vec<bool>,
    /// Whether the location is a loop head. Every cycle of atomic edges contains a loop head.
    pub is_loop_head: Vec<bool>,
    /// Whether the location's only edge is inlined after the only atomic edge that leads to it.
    pub is_inlined: Vec<bool>,
    /// The entry locations of each region: a set of locations that one function executes in place.
    pub regions: Vec<Vec<LocationId>>,
    /// For an entry location, the index of its region and its index among that region's entries.
    pub region_entries: Vec<Option<(usize, usize)>>,
}

/// Returns whether each edge of `location` yields to all earlier edges, so that at most one is
/// enabled.
pub fn has_total_priority_order(location: &Location) -> bool {
    let count_preceding_edges = |edge: &Edge| {
        let mut ranges = edge.yields_to.clone();
        ranges.sort_by_key(|range| range.start);
        ranges
            .iter()
            .fold(0, |end, range| if range.start <= end { end.max(range.end) } else { end })
    };
    location.edges.iter().enumerate().all(|(index, edge)| count_preceding_edges(edge) >= index)
}

impl LocationInfo {
    pub fn new(ranges: &ValueRanges, id: ProcessTypeId) -> LocationInfo {
        let process_type = &ranges.model[id];
        let site = EvaluationSite::from_process_type(id);
        let may_be_rendezvous_send = |edge: &Edge| matches!(&edge.transfer, Some(Transfer::Send { channel, .. }) if ranges.may_be_rendezvous(site, channel));
        let count = process_type.locations.len();
        let (mut is_stored, mut is_loop_head, mut atomic_in_degrees) =
            (vec![false; count], vec![false; count], vec![0; count]);
        is_stored[process_type.start.0] = true;
        for source in process_type.iter_location_ids() {
            for edge in &process_type[source].edges {
                let target = &process_type[edge.target];
                let can_block =
                    !target.must_not_block && !target.edges.iter().any(Edge::is_unconditional);
                is_stored[edge.target.0] |=
                    !edge.is_atomic || may_be_rendezvous_send(edge) || can_block;
                atomic_in_degrees[edge.target.0] += usize::from(edge.is_atomic);
            }
        }
        for head in find_atomic_loop_heads(process_type) {
            is_loop_head[head] = true;
        }
        let may_send_rendezvous: Vec<bool> = process_type
            .locations
            .iter()
            .map(|location| location.edges.iter().any(may_be_rendezvous_send))
            .collect();
        let has_choices = |location_index: usize| {
            process_type.locations[location_index].edges.iter().any(|edge| !edge.choices.is_empty())
        };
        let is_inescapable = process_type.find_inescapable_locations();
        let is_loop_relevant = |location_index: usize| {
            is_inescapable[location_index]
                || (ranges.model.accept_parity.is_some()
                    && process_type.locations[location_index].accept)
        };
        let is_deferred: Vec<bool> = (0..count)
            .map(|location_index| {
                may_send_rendezvous[location_index]
                    || has_choices(location_index)
                    || is_loop_relevant(location_index)
            })
            .collect();
        let is_expanded = |location_index: usize| {
            is_stored[location_index]
                || is_loop_head[location_index]
                || is_deferred[location_index]
                || !has_total_priority_order(&process_type.locations[location_index])
        };
        let has_expansion: Vec<bool> = (0..count).map(is_expanded).collect();
        let is_inlined = |location_index: usize| {
            atomic_in_degrees[location_index] == 1
                && !is_loop_head[location_index]
                && !is_deferred[location_index]
                && matches!(&process_type.locations[location_index].edges[..], [edge] if edge.is_unconditional())
        };
        let inlined = (0..count).map(is_inlined).collect();
        let mut location_info = LocationInfo {
            is_stored,
            has_expansion,
            may_send_rendezvous,
            is_deferred,
            is_inescapable,
            is_loop_head,
            is_inlined: inlined,
            regions: Vec::new(),
            region_entries: vec![None; count],
        };
        location_info.find_regions(process_type);
        location_info
    }

    /// Returns the last edge of the chain of inlined edges that starts with `edge`.
    fn find_chain_end<'a>(&self, process_type: &'a ProcessType, mut edge: &'a Edge) -> &'a Edge {
        while edge.is_atomic && self.is_inlined[edge.target.0] {
            edge = &process_type[edge.target].edges[0];
        }
        edge
    }

    fn find_regions(&mut self, process_type: &ProcessType) {
        let mut connected = UnionFind::new(process_type.locations.len());
        let mut is_intermediate = vec![false; process_type.locations.len()];
        process_type
            .iter_edges()
            .filter(|edge| edge.is_atomic)
            .for_each(|edge| is_intermediate[edge.target.0] = true);
        for source in process_type
            .iter_location_ids()
            .filter(|source| is_intermediate[source.0] && !self.is_deferred[source.0])
        {
            for edge in process_type[source].edges.iter().filter(|edge| edge.is_atomic) {
                connected.union(source.0, edge.target.0);
            }
        }
        let mut region_indices = vec![None; process_type.locations.len()];
        for source in process_type.iter_location_ids() {
            for edge in process_type[source].edges.iter().filter(|_| self.has_expansion[source.0]) {
                let last = self.find_chain_end(process_type, edge);
                if last.is_atomic
                    && !self.is_deferred[last.target.0]
                    && self.region_entries[last.target.0].is_none()
                {
                    let region = *region_indices[connected.find_mut(last.target.0)]
                        .get_or_insert(self.regions.len());
                    self.regions.resize(self.regions.len().max(region + 1), Vec::new());
                    self.region_entries[last.target.0] = Some((region, self.regions[region].len()));
                    self.regions[region].push(last.target);
                }
            }
        }
    }
}
