//! The static dependence relation from which stubborn sets of processes are built.
//!
//! A set of processes is stubborn in a state if no *future* access of a process outside the set
//! conflicts with the *next* step of a process inside it (Valmari, 1990; Godefroid, 1996, algorithm
//! 2). `por::stubborn_sets` selects a set and enforces the provisos.
//!
//! The analysis uses the steps before step merging, because merging only appends local steps.

use std::sync::Arc;

use dashmap::DashMap;

use super::footprint::{AccessMask, BlockingCondition, ResourceMap};
use super::{DepthFirstOrder, EvaluationSite, ProcessInstance, ValueRanges};
use crate::ir::{Edge, Expr, ProcessTypeId, Transfer};

/// The capacity of the cache. Instances that differ only in a parameter can be arbitrarily many.
const MAX_CACHED_INSTANCES: usize = 4096;

/// The dependence data of one process at one location.
#[derive(Clone, Default)]
pub struct LocationDependencies {
    /// The conflicts of the next step. `blocked_conflicts` has those that each blocked edge adds.
    pub conflicts: AccessMask,
    pub blocked_conflicts: Vec<(BlockingCondition, AccessMask)>,
    /// All future accesses of the process and its descendants.
    pub future_accesses: AccessMask,
    /// Whether the next step may change a proposition.
    pub is_visible: bool,
    /// Whether the process may be the receiver in another process's step.
    pub may_receive: bool,
    /// The location's postorder index, which decreases along every edge except a back edge.
    pub postorder_index: usize,
}

pub struct DependenceAnalysis<'a> {
    resources: ResourceMap<'a>,
    visible_accesses: AccessMask,
    /// All accesses of the processes that continue atomically after a rendezvous receive.
    chained_accesses: AccessMask,
    /// For each process type: all future accesses of a new instance and its descendants, and the
    /// conflicts of its first step if a rendezvous can make that part of the spawning step.
    spawned_dependencies: Vec<(AccessMask, AccessMask)>,
    cache: DashMap<ProcessInstance, Arc<[LocationDependencies]>, foldhash::fast::RandomState>,
}

impl LocationDependencies {
    fn get_all_conflicts(&self) -> AccessMask {
        self.blocked_conflicts
            .iter()
            .fold(self.conflicts, |union, blocked_conflicts| union | blocked_conflicts.1)
    }
}

impl<'a> DependenceAnalysis<'a> {
    /// `ranges` must be those of the model before step merging.
    pub fn new(ranges: &'a ValueRanges, propositions: &[Expr]) -> DependenceAnalysis<'a> {
        let (model, resources) = (ranges.model, ResourceMap::new(ranges, propositions));
        let continues_after_receive = |id: ProcessTypeId, edge: &Edge| match &edge.transfer {
            Some(Transfer::Receive { channel, .. }) => {
                edge.is_atomic
                    && ranges.may_be_rendezvous(EvaluationSite::from_process_type(id), channel)
            }
            _ => false,
        };
        let chained_accesses = model
            .iter_process_type_ids()
            .filter(|&id| model[id].iter_edges().any(|edge| continues_after_receive(id, edge)))
            .flat_map(|id| {
                resources
                    .compute_footprints(EvaluationSite::from_process_type(id), id)
                    .into_iter()
                    .flatten()
            })
            .fold(AccessMask::default(), |union, edge| union | edge.accesses);
        let mut dependence = DependenceAnalysis {
            visible_accesses: resources.compute_proposition_accesses(propositions),
            resources,
            chained_accesses,
            spawned_dependencies: vec![Default::default(); model.process_types.len()],
            cache: DashMap::default(),
        };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for &id in &ranges.spawned_types {
                let first = &dependence
                    .compute_dependencies(EvaluationSite::from_process_type(id), id)
                    [model[id].start.0];
                let conflicts = if first.may_receive {
                    first.get_all_conflicts()
                } else {
                    AccessMask::default()
                };
                let dependencies = (first.future_accesses, conflicts);
                has_grown |=
                    std::mem::replace(&mut dependence.spawned_dependencies[id.0], dependencies)
                        != dependencies;
            }
        }
        dependence
    }

    /// Returns the dependence data of `instance` for each of its locations.
    pub fn get_dependencies(&self, instance: ProcessInstance) -> Arc<[LocationDependencies]> {
        if let Some(dependencies) = self.cache.get(&instance) {
            return dependencies.clone();
        }
        let dependencies: Arc<[LocationDependencies]> = self
            .compute_dependencies(
                EvaluationSite {
                    instance: Some(&instance),
                    ..EvaluationSite::from_process_type(instance.process_type)
                },
                instance.process_type,
            )
            .into();
        if self.cache.len() < MAX_CACHED_INSTANCES {
            self.cache.insert(instance, dependencies.clone());
        }
        dependencies
    }

    fn compute_dependencies(
        &self,
        site: EvaluationSite,
        id: ProcessTypeId,
    ) -> Vec<LocationDependencies> {
        let process_type = &self.resources.ranges.model[id];
        let mut dependencies = vec![LocationDependencies::default(); process_type.locations.len()];
        let mut may_receive_reply = vec![false; process_type.locations.len()];
        for (location_index, footprints) in
            self.resources.compute_footprints(site, id).into_iter().enumerate()
        {
            let (location, dependencies) =
                (&process_type.locations[location_index], &mut dependencies[location_index]);
            let entry_conflicts = self.resources.compute_entry_footprint(site, location).conflicts;
            dependencies.may_receive = entry_conflicts != AccessMask::default();
            may_receive_reply[location_index] =
                entry_conflicts.intersects_mask(&self.chained_accesses);
            for (edge, footprint) in location.edges.iter().zip(footprints) {
                let (future_accesses, conflicts) = edge.iter_spawned_types().fold(
                    (footprint.accesses, footprint.conflicts),
                    |(future_accesses, conflicts), child| {
                        (
                            future_accesses | self.spawned_dependencies[child.0].0,
                            conflicts | self.spawned_dependencies[child.0].1,
                        )
                    },
                );
                dependencies.future_accesses |= future_accesses;
                dependencies.conflicts |= conflicts;
                dependencies.blocked_conflicts.extend(footprint.blocked_conflicts.filter(
                    |blocked_conflicts| !dependencies.blocked_conflicts.contains(blocked_conflicts),
                ));
            }
        }
        let order = DepthFirstOrder::from_process_type(process_type);
        // A sender moves again within the step if its receiver continues atomically and sends back
        // to it.
        let continues = |edge: &Edge| {
            let sends = matches!(edge.transfer, Some(Transfer::Send { .. }));
            edge.is_atomic || (sends && may_receive_reply[edge.target.0])
        };
        order.iterate_to_fixpoint(|location_index| {
            let previous = (
                dependencies[location_index].future_accesses,
                dependencies[location_index].conflicts,
            );
            let mut updated = previous;
            for edge in &process_type.locations[location_index].edges {
                let target = &dependencies[edge.target.0];
                updated.0 |= target.future_accesses;
                if continues(edge) {
                    updated.1 |= target.get_all_conflicts();
                }
            }
            (
                dependencies[location_index].future_accesses,
                dependencies[location_index].conflicts,
            ) = updated;
            updated != previous
        });
        for (postorder_index, &location_index) in order.postorder.iter().enumerate() {
            (
                dependencies[location_index].postorder_index,
                dependencies[location_index].is_visible,
            ) = (
                postorder_index,
                dependencies[location_index].conflicts.intersects_mask(&self.visible_accesses),
            );
        }
        dependencies
    }
}
