//! Read and write sets, from which the dependence between steps is derived.
//!
//! A *resource* is a shared part of the state: a variable's cell, either end of a channel, the
//! process count, or a location that an expression refers to. A footprint has the `accesses` of a
//! step to resources, and the accesses of other processes that are its `conflicts`. If no other
//! process performs a conflicting access, the steps commute, and neither enables nor disables the
//! other.
//!
//! Invariant: an independent pair may be classified as dependent, but never the reverse. The first
//! error costs states; the second can hide a violation. Resources that map to the same bit are a
//! safe over-approximation. `ci/mutate_reduction.py` disables each rule in turn and requires a test
//! to fail.

use std::ops::{BitOr, BitOrAssign};

use foldhash::HashMap;

use super::{EvaluationSite, ValueRanges, get_assigned_variable};
use crate::ir::{
    Action, Edge, Expr, LValue, Location, LocationId, LocationLabel, ProcessTypeId, Transfer,
    VariableId,
};

const MASK_WORDS: usize = 8;
/// The maximum number of resources for one array, and for all non-persistent channels together.
const MAX_RESOURCES_PER_GROUP: usize = 16;

/// A bit set of reads and writes of resources.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct AccessMask([u64; MASK_WORDS]);

impl AccessMask {
    fn from_bit(bit: usize) -> AccessMask {
        let mut mask = AccessMask::default();
        mask.0[bit / 64 % MASK_WORDS] = 1 << (bit % 64);
        mask
    }

    fn from_read(resource: usize) -> AccessMask {
        AccessMask::from_bit(2 * resource)
    }

    fn from_write(resource: usize) -> AccessMask {
        AccessMask::from_bit(2 * resource + 1)
    }

    #[inline(always)]
    pub fn intersects_mask(&self, other: &AccessMask) -> bool {
        self.0.iter().zip(&other.0).fold(0, |common, (left, right)| common | left & right) != 0
    }
}

impl BitOr for AccessMask {
    type Output = AccessMask;

    #[inline(always)]
    fn bitor(self, other: AccessMask) -> AccessMask {
        AccessMask(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for AccessMask {
    #[inline(always)]
    fn bitor_assign(&mut self, other: AccessMask) {
        *self = *self | other;
    }
}

/// A condition under which an edge is blocked until another process moves.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BlockingCondition {
    /// The operands are a channel number and the number of messages in that channel.
    ChannelLength(usize, usize),
    /// A process with a higher pid exists.
    HigherPidExists,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub accesses: AccessMask,
    pub conflicts: AccessMask,
    /// A blocking condition, and the additional conflicts while it holds.
    pub blocked_conflicts: Option<(BlockingCondition, AccessMask)>,
}

impl Footprint {
    fn add_read(&mut self, resource: usize) {
        self.accesses |= AccessMask::from_read(resource);
        self.conflicts |= AccessMask::from_write(resource);
    }

    fn add_write(&mut self, resource: usize) {
        self.accesses |= AccessMask::from_write(resource);
        self.conflicts |= AccessMask::from_read(resource) | AccessMask::from_write(resource);
    }

    /// Adds a write of `resource` that commutes with other such writes, like the location changes
    /// of two processes.
    fn add_commuting_write(&mut self, resource: usize) {
        self.accesses |= AccessMask::from_write(resource);
        self.conflicts |= AccessMask::from_read(resource);
    }

    fn add_footprint(&mut self, other: &Footprint) {
        self.accesses |= other.accesses;
        self.conflicts |= other.conflicts;
    }

    fn add_process_count_read(&mut self) {
        self.add_read(SPAWNS);
        self.add_read(EXITS);
    }

    /// Returns the conflicts, including those that apply only while the edge is blocked.
    pub fn get_all_conflicts(&self) -> AccessMask {
        self.conflicts
            | self
                .blocked_conflicts
                .map(|blocked_conflicts| blocked_conflicts.1)
                .unwrap_or_default()
    }
}

const SPAWNS: usize = 0;
const EXITS: usize = 1;
/// The first of the label resources, one for each [`LocationLabel`].
const LABELS: usize = 2;
/// The first of the channel resources. Each channel has three: its tail, its head, and its set of
/// ready receivers.
const CHANNELS: usize = 4;
const TAIL: usize = 0;
const HEAD: usize = 1;
const RECEIVERS: usize = 2;

/// A channel that an expression may denote.
struct ChannelResources {
    first_resource: usize,
    /// The channel's number and capacity, if the expression can denote no other channel.
    unique_channel: Option<(usize, usize)>,
    may_be_rendezvous: bool,
}

pub struct ResourceMap<'a> {
    pub ranges: &'a ValueRanges<'a>,
    /// The first resource of each shared variable that is assigned.
    variables: HashMap<VariableId, usize>,
    observed_locations: HashMap<(ProcessTypeId, LocationId), usize>,
    /// Whether each location is the target of an atomic edge, indexed by process type and location.
    is_intermediate: Vec<Vec<bool>>,
}

impl<'a> ResourceMap<'a> {
    pub fn new(ranges: &'a ValueRanges, propositions: &[Expr]) -> ResourceMap<'a> {
        let model = ranges.model;
        let expressions = || {
            model
                .process_types
                .iter()
                .flat_map(|process_type| process_type.iter_expressions())
                .chain(propositions.iter().flat_map(Expr::iter_nodes))
        };
        let actions = || {
            model
                .iter_edges()
                .flat_map(|edge| &edge.actions)
                .chain(model.process_types.iter().flat_map(|process_type| &process_type.setup))
        };
        let mut is_shared: Vec<bool> = model
            .variables
            .iter()
            .map(|variable| variable.owner.is_none() && !variable.is_transient)
            .collect();
        let loaded = expressions()
            .filter_map(|expr| if let Expr::Load(lvalue) = expr { Some(lvalue) } else { None });
        let assigned = actions().filter_map(|action| {
            if let Action::Assign(lvalue, _) = action { Some(lvalue) } else { None }
        });
        loaded
            .chain(assigned)
            .for_each(|lvalue| is_shared[lvalue.variable.0] |= lvalue.process.is_some());
        let has_local_channels =
            model.process_types.iter().any(|process_type| !process_type.channels.is_empty());
        let mut next_resource = CHANNELS
            + 3 * (ranges.persistent_channels.len()
                + if has_local_channels { MAX_RESOURCES_PER_GROUP } else { 0 });
        let mut allocate_resources = |count: usize| {
            next_resource += count;
            next_resource - count
        };
        let (mut variables, mut observed_locations) = (HashMap::default(), HashMap::default());
        for variable in
            actions().filter_map(get_assigned_variable).filter(|variable| is_shared[variable.0])
        {
            variables.entry(variable).or_insert_with(|| {
                allocate_resources(model[variable].count_cells().min(MAX_RESOURCES_PER_GROUP))
            });
        }
        for expr in expressions() {
            if let Expr::AtLocation(process, location) = expr {
                observed_locations
                    .entry((process.process_type, *location))
                    .or_insert_with(|| allocate_resources(1));
            }
        }
        let find_intermediate_locations = |id: ProcessTypeId| {
            let mut is_intermediate = vec![false; model[id].locations.len()];
            model[id]
                .iter_edges()
                .for_each(|edge| is_intermediate[edge.target.0] |= edge.is_atomic);
            is_intermediate
        };
        ResourceMap {
            ranges,
            variables,
            observed_locations,
            is_intermediate: model
                .iter_process_type_ids()
                .map(find_intermediate_locations)
                .collect(),
        }
    }

    /// Returns the accesses that evaluating `propositions` performs.
    pub fn compute_proposition_accesses(&self, propositions: &[Expr]) -> AccessMask {
        let mut footprint = Footprint::default();
        propositions.iter().for_each(|expr| {
            self.add_expr_accesses(EvaluationSite::default(), expr, &mut footprint)
        });
        footprint.accesses
    }

    /// Returns the footprint of each edge of `process_type`, by location.
    pub fn compute_footprints(
        &self,
        site: EvaluationSite,
        process_type: ProcessTypeId,
    ) -> Vec<Vec<Footprint>> {
        let definition = &self.ranges.model[process_type];
        let entry_footprints: Vec<Footprint> = definition
            .locations
            .iter()
            .map(|location| self.compute_entry_footprint(site, location))
            .collect();
        definition
            .iter_location_ids()
            .map(|location_id| {
                self.compute_location_footprints(site, process_type, location_id, &entry_footprints)
            })
            .collect()
    }

    fn compute_location_footprints(
        &self,
        site: EvaluationSite,
        process_type: ProcessTypeId,
        location_id: LocationId,
        entry_footprints: &[Footprint],
    ) -> Vec<Footprint> {
        let location = &self.ranges.model[process_type][location_id];
        let priority_edge_count = location
            .edges
            .iter()
            .flat_map(|edge| &edge.yields_to)
            .map(|range| range.end)
            .max()
            .unwrap_or(0);
        let compute_edge_footprint = |(index, edge): (usize, &Edge)| {
            let (site, mut footprint) =
                (EvaluationSite { transfer: edge.transfer.as_ref(), ..site }, Footprint::default());
            // The edge's enabledness decides whether another edge runs or the step ends, so it
            // counts as a read.
            let is_enabledness_read =
                index < priority_edge_count || self.is_intermediate[process_type.0][location_id.0];
            edge.transfer.iter().for_each(|transfer| {
                self.add_transfer_accesses(site, transfer, is_enabledness_read, &mut footprint)
            });
            // An exit edge compares its pid with the process count; the rule for `Exit` covers that
            // read.
            let excluded_node = edge.is_exit().then_some(&Expr::ProcessCount);
            edge.iter_test_operands()
                .flat_map(Expr::iter_nodes)
                .filter(|&node| Some(node) != excluded_node)
                .for_each(|node| self.add_node_accesses(site, node, &mut footprint));
            edge.actions
                .iter()
                .for_each(|action| self.add_action_accesses(site, action, &mut footprint));
            self.add_location_change(process_type, location_id, edge.target, &mut footprint);
            footprint.add_footprint(&entry_footprints[edge.target.0]);
            footprint
        };
        location.edges.iter().enumerate().map(compute_edge_footprint).collect()
    }

    /// Adds to `footprint` the observable effects of moving from `source` to `target`.
    fn add_location_change(
        &self,
        process_type: ProcessTypeId,
        source: LocationId,
        target: LocationId,
        footprint: &mut Footprint,
    ) {
        if source == target {
            return;
        }
        let definition = &self.ranges.model[process_type];
        for location_id in [source, target] {
            self.observed_locations
                .get(&(process_type, location_id))
                .into_iter()
                .for_each(|&resource| footprint.add_commuting_write(resource));
        }
        for (label, differs) in [
            (LocationLabel::Accept, definition[source].accept != definition[target].accept),
            (LocationLabel::Progress, definition[source].progress != definition[target].progress),
        ] {
            if differs {
                footprint.add_commuting_write(LABELS + label as usize);
            }
        }
    }

    /// Returns the footprint of entering `location`, which may enable a rendezvous send. Leaving
    /// needs no rule, because a step from `location` conflicts with every sender.
    pub fn compute_entry_footprint(&self, site: EvaluationSite, location: &Location) -> Footprint {
        let receives = location
            .edges
            .iter()
            .filter_map(|edge| edge.transfer.as_ref())
            .filter(|transfer| matches!(transfer, Transfer::Receive { .. }));
        let channels = receives.flat_map(|transfer| {
            self.list_channel_resources(site, transfer.get_channel(), &mut Footprint::default())
        });
        let mut footprint = Footprint::default();
        for channel_resources in
            channels.filter(|channel_resources| channel_resources.may_be_rendezvous)
        {
            footprint.add_commuting_write(channel_resources.first_resource + RECEIVERS);
        }
        footprint
    }

    fn list_channel_resources(
        &self,
        site: EvaluationSite,
        channel: &Expr,
        footprint: &mut Footprint,
    ) -> Vec<ChannelResources> {
        let (ranges, numbers) = (self.ranges, self.ranges.compute_range(site, channel));
        let (persistent_channels, is_unique) =
            (&ranges.persistent_channels, numbers.get_constant().is_some());
        let describe = |number: usize| {
            let capacity = ranges.model[persistent_channels[number - 1]].capacity;
            ChannelResources {
                first_resource: CHANNELS + 3 * (number - 1),
                unique_channel: is_unique.then_some((number, capacity)),
                may_be_rendezvous: capacity == 0,
            }
        };
        let mut channel_resources: Vec<ChannelResources> =
            numbers.get_positive_range(persistent_channels.len()).map(describe).collect();
        // An exit destroys the channels of pid 0 too, which only a proposition can observe.
        let surviving_channel_count = if site.process_type.is_some() {
            persistent_channels.len()
        } else {
            ranges.model.channels.len()
        };
        if numbers.get_max() > surviving_channel_count as i64 {
            footprint.add_process_count_read();
        }
        let (positive_numbers, may_be_rendezvous) =
            (numbers.get_positive_range(usize::MAX >> 1), ranges.may_be_rendezvous(site, channel));
        for number in (persistent_channels.len().max(*positive_numbers.start() - 1) + 1
            ..=*positive_numbers.end())
            .take(MAX_RESOURCES_PER_GROUP)
        {
            channel_resources.push(ChannelResources {
                first_resource: CHANNELS
                    + 3 * (persistent_channels.len() + number % MAX_RESOURCES_PER_GROUP),
                unique_channel: None,
                may_be_rendezvous,
            });
        }
        channel_resources
    }

    /// Adds the accesses of `transfer` to `footprint`. A buffered send and receive commute while
    /// both are enabled, so each conflicts with the opposite end only while it is blocked.
    fn add_transfer_accesses(
        &self,
        site: EvaluationSite,
        transfer: &Transfer,
        is_enabledness_read: bool,
        footprint: &mut Footprint,
    ) {
        for channel_resources in
            self.list_channel_resources(site, transfer.get_channel(), footprint)
        {
            let (accessed_end, opposite_end, accesses_both_ends) = match transfer {
                Transfer::Send { sorted, .. } => (TAIL, HEAD, *sorted),
                Transfer::Receive { pattern, .. } => (HEAD, TAIL, pattern.is_random_receive),
            };
            let (is_send, opposite_end) =
                (accessed_end == TAIL, channel_resources.first_resource + opposite_end);
            footprint.add_write(channel_resources.first_resource + accessed_end);
            if accesses_both_ends {
                footprint.add_write(opposite_end);
            }
            if is_enabledness_read {
                footprint.accesses |= AccessMask::from_read(opposite_end);
            }
            if is_enabledness_read && is_send && channel_resources.may_be_rendezvous {
                footprint.add_read(channel_resources.first_resource + RECEIVERS);
            }
            match channel_resources.unique_channel {
                Some((number, capacity)) if capacity > 0 => {
                    footprint.blocked_conflicts = Some((
                        BlockingCondition::ChannelLength(
                            number,
                            if is_send { capacity } else { 0 },
                        ),
                        AccessMask::from_write(opposite_end),
                    ));
                }
                _ => footprint.conflicts |= AccessMask::from_write(opposite_end),
            }
        }
    }

    fn iter_cell_resources(
        &self,
        site: EvaluationSite,
        variable: VariableId,
        lvalue: Option<&LValue>,
    ) -> impl Iterator<Item = usize> {
        let count = self.ranges.model[variable].count_cells().min(MAX_RESOURCES_PER_GROUP);
        let cells = lvalue
            .and_then(|lvalue| self.ranges.find_constant_cell(site, lvalue))
            .map_or(0..count, |cell| cell % count..cell % count + 1);
        self.variables
            .get(&variable)
            .into_iter()
            .flat_map(move |first| cells.clone().map(move |cell| first + cell))
    }

    fn add_expr_accesses(&self, site: EvaluationSite, expr: &Expr, footprint: &mut Footprint) {
        expr.iter_nodes().for_each(|node| self.add_node_accesses(site, node, footprint));
    }

    fn add_node_accesses(&self, site: EvaluationSite, node: &Expr, footprint: &mut Footprint) {
        match node {
            Expr::Load(lvalue) => {
                self.iter_cell_resources(site, lvalue.variable, Some(lvalue))
                    .for_each(|cell| footprint.add_read(cell));
                lvalue.process.iter().for_each(|_| footprint.add_process_count_read());
            }
            Expr::Length(channel) | Expr::Full(channel) | Expr::Poll(channel, _) => {
                for channel_resources in self.list_channel_resources(site, channel, footprint) {
                    [TAIL, HEAD]
                        .into_iter()
                        .for_each(|end| footprint.add_read(channel_resources.first_resource + end));
                }
            }
            Expr::AtLocation(process, location) => {
                footprint.add_read(self.observed_locations[&(process.process_type, *location)]);
                footprint.add_process_count_read();
            }
            Expr::AnyAtLabel(label) => {
                footprint.add_read(LABELS + *label as usize);
                footprint.add_process_count_read();
            }
            Expr::ProcessCount => footprint.add_process_count_read(),
            Expr::PcValue(_) | Expr::Enabled(_) | Expr::IsPreempted => {
                *footprint = Footprint {
                    accesses: AccessMask([!0; MASK_WORDS]),
                    conflicts: AccessMask([!0; MASK_WORDS]),
                    blocked_conflicts: None,
                }
            }
            // `timeout` is false in every state where a stubborn set applies, because a step is
            // enabled there.
            Expr::Timeout
            | Expr::Constant(_)
            | Expr::Unary(..)
            | Expr::Binary(..)
            | Expr::Checked(..)
            | Expr::RangeChecked(..)
            | Expr::Lookup(..)
            | Expr::Conditional(..)
            | Expr::ChoiceValue(_)
            | Expr::Field(_)
            | Expr::GlobalChannel(_)
            | Expr::LocalChannel(_)
            | Expr::Pid => {}
        }
    }

    fn add_action_accesses(
        &self,
        site: EvaluationSite,
        action: &Action,
        footprint: &mut Footprint,
    ) {
        action
            .get_operands()
            .into_iter()
            .for_each(|expr| self.add_expr_accesses(site, expr, footprint));
        match action {
            Action::Assign(lvalue, _) => {
                self.iter_cell_resources(site, lvalue.variable, Some(lvalue))
                    .for_each(|cell| footprint.add_write(cell));
                lvalue.process.iter().for_each(|_| footprint.add_process_count_read());
            }
            Action::Fill(variable, _) => self
                .iter_cell_resources(site, *variable, None)
                .for_each(|cell| footprint.add_write(cell)),
            Action::Spawn(child, _) => {
                footprint.add_write(SPAWNS);
                footprint.add_read(EXITS);
                let (site, definition) =
                    (EvaluationSite::from_process_type(*child), &self.ranges.model[*child]);
                definition
                    .setup
                    .iter()
                    .for_each(|action| self.add_action_accesses(site, action, footprint));
                footprint.add_footprint(
                    &self.compute_entry_footprint(site, &definition[definition.start]),
                );
            }
            // Two exits are never enabled together, so an exit conflicts with another exit only
            // while it is blocked. It conflicts with `run`, which reads `EXITS`.
            Action::Exit => {
                footprint.add_commuting_write(EXITS);
                footprint.blocked_conflicts =
                    Some((BlockingCondition::HigherPidExists, AccessMask::from_write(EXITS)));
            }
            Action::Assert(_) | Action::Print(..) => {}
        }
    }
}
