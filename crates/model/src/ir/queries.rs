//! Predicates and iterators over the edges, locations and process types of a model.

use super::{
    Action, Edge, Expr, IrModel, LocationId, LocationLabel, ProcessType, ProcessTypeId, Transfer,
};

impl Transfer {
    pub fn get_channel(&self) -> &Expr {
        let (Transfer::Send { channel, .. } | Transfer::Receive { channel, .. }) = self;
        channel
    }

    /// Returns the number of message fields in the statement.
    pub fn count_fields(&self) -> usize {
        match self {
            Transfer::Send { values, .. } => values.len(),
            Transfer::Receive { pattern, .. } => pattern.fields.len(),
        }
    }
}

impl Edge {
    pub fn is_exit(&self) -> bool {
        matches!(self.actions[..], [Action::Exit])
    }

    pub fn iter_spawned_types(&self) -> impl Iterator<Item = ProcessTypeId> {
        self.actions.iter().filter_map(|action| match action {
            Action::Spawn(process_type, _) => Some(*process_type),
            _ => None,
        })
    }

    /// Returns whether the edge is enabled in every state in which it does not yield to another
    /// edge.
    pub fn is_unconditional(&self) -> bool {
        self.transfer.is_none()
            && self.choices.is_empty()
            && matches!(self.guard, Expr::Constant(value) if value != 0)
    }
}

impl ProcessType {
    pub fn iter_location_ids(&self) -> impl DoubleEndedIterator<Item = LocationId> + use<> {
        (0..self.locations.len()).map(LocationId)
    }

    pub fn iter_edges(&self) -> impl Iterator<Item = &Edge> {
        self.locations.iter().flat_map(|location| &location.edges)
    }

    /// Returns for each location whether a step that reaches it can never end, for any variable
    /// values: some edge is always enabled, and all edges lead atomically to such locations. A loop
    /// with an assertion is excluded, so that it executes and a failed assertion is reported.
    pub fn find_inescapable_locations(&self) -> Vec<bool> {
        let continues_step = |edge: &Edge| {
            let has_assertion =
                edge.actions.iter().any(|action| matches!(action, Action::Assert(_)));
            edge.is_atomic && edge.transfer.is_none() && !has_assertion
        };
        let mut predecessors = vec![Vec::new(); self.locations.len()];
        let mut escapable_locations = Vec::new();
        for (index, location) in self.locations.iter().enumerate() {
            let edges = &location.edges;
            if edges.iter().any(Edge::is_unconditional) && edges.iter().all(continues_step) {
                edges.iter().for_each(|edge| predecessors[edge.target.0].push(index));
            } else {
                escapable_locations.push(index);
            }
        }
        let mut is_inescapable = vec![true; self.locations.len()];
        while let Some(index) = escapable_locations.pop() {
            is_inescapable[index] = false;
            escapable_locations.append(&mut predecessors[index]);
        }
        is_inescapable
    }
}

impl IrModel {
    /// Returns the number of initial states.
    pub fn count_initial_states(&self) -> usize {
        self.initial_values.first().map_or(1, |(_, values)| values.len())
    }

    /// Returns whether a process type other than a claim has a location with `label`.
    pub fn has_label(&self, label: LocationLabel) -> bool {
        let processes = self.iter_process_type_ids().filter(|id| !self.claims.contains(id));
        processes.flat_map(|id| &self[id].locations).any(|location| match label {
            LocationLabel::Accept => location.accept,
            LocationLabel::Progress => location.progress,
        })
    }

    pub fn iter_process_type_ids(&self) -> impl Iterator<Item = ProcessTypeId> + use<> {
        (0..self.process_types.len()).map(ProcessTypeId)
    }

    pub fn iter_edges(&self) -> impl Iterator<Item = &Edge> {
        self.process_types.iter().flat_map(ProcessType::iter_edges)
    }
}
