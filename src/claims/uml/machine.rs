//! State machines: a tree of regions and vertices, and the transitions between them.

use std::iter::successors;
use std::ops::Index;

use super::ActionLanguage;
use crate::diagnostics::Span;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct UmlRegionId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct VertexId(pub usize);

#[derive(Debug)]
pub struct StateMachine<L: ActionLanguage> {
    pub regions: Vec<UmlRegion>,
    pub vertices: Vec<Vertex<L>>,
    pub transitions: Vec<UmlTransition<L>>,
}

#[derive(Debug)]
pub struct UmlRegion {
    /// The enclosing state, or `None` for a top-level region.
    pub parent: Option<VertexId>,
}

#[derive(Debug)]
pub struct Vertex<L: ActionLanguage> {
    pub name: String,
    pub kind: VertexKind,
    pub region: UmlRegionId,
    pub entry: Vec<L::UmlAction>,
    pub exit: Vec<L::UmlAction>,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum VertexKind {
    State,
    Initial,
    Choice,
    Final,
}

#[derive(Debug)]
pub struct UmlTransition<L: ActionLanguage> {
    pub source: VertexId,
    pub target: VertexId,
    /// The transition neither exits nor enters its state.
    pub is_internal: bool,
    /// Empty for a completion transition.
    pub triggers: Vec<L::Trigger>,
    pub guard: Option<L::UmlGuard>,
    pub effect: Vec<L::UmlAction>,
    pub span: Span,
}

impl<L: ActionLanguage> Default for StateMachine<L> {
    fn default() -> Self {
        StateMachine { regions: Vec::new(), vertices: Vec::new(), transitions: Vec::new() }
    }
}

impl<L: ActionLanguage> Index<VertexId> for StateMachine<L> {
    type Output = Vertex<L>;

    fn index(&self, id: VertexId) -> &Vertex<L> {
        &self.vertices[id.0]
    }
}

impl<L: ActionLanguage> StateMachine<L> {
    pub(super) fn add_region(&mut self, parent: Option<VertexId>) -> UmlRegionId {
        self.regions.push(UmlRegion { parent });
        UmlRegionId(self.regions.len() - 1)
    }

    pub(super) fn add_vertex(
        &mut self,
        name: &str,
        kind: VertexKind,
        region: UmlRegionId,
        span: Span,
    ) -> VertexId {
        let (entry, exit) = (Vec::new(), Vec::new());
        self.vertices.push(Vertex { name: name.into(), kind, region, entry, exit, span });
        VertexId(self.vertices.len() - 1)
    }

    pub fn iter_region_ids(&self) -> impl Iterator<Item = UmlRegionId> + use<L> {
        (0..self.regions.len()).map(UmlRegionId)
    }

    pub fn iter_vertex_ids(&self) -> impl Iterator<Item = VertexId> + use<L> {
        (0..self.vertices.len()).map(VertexId)
    }

    pub fn get_parent(&self, region: UmlRegionId) -> Option<VertexId> {
        self.regions[region.0].parent
    }

    /// Returns the non-empty regions of `parent`, or the top-level regions for `None`.
    pub fn collect_regions(&self, parent: Option<VertexId>) -> Vec<UmlRegionId> {
        let is_match = |&id: &UmlRegionId| {
            self.get_parent(id) == parent && self.iter_region_vertices(id).next().is_some()
        };
        self.iter_region_ids().filter(is_match).collect()
    }

    pub fn iter_region_vertices(&self, region: UmlRegionId) -> impl Iterator<Item = VertexId> {
        self.iter_vertex_ids().filter(move |&id| self[id].region == region)
    }

    pub fn find_initial_vertex(&self, region: UmlRegionId) -> Option<VertexId> {
        self.iter_region_vertices(region).find(|&id| self[id].kind == VertexKind::Initial)
    }

    pub fn iter_outgoing_transitions(
        &self,
        source: VertexId,
    ) -> impl Iterator<Item = &UmlTransition<L>> {
        self.transitions.iter().filter(move |transition| transition.source == source)
    }

    /// Returns `vertex` and its enclosing states, innermost first.
    pub fn iter_ancestors(&self, vertex: VertexId) -> impl Iterator<Item = VertexId> {
        successors(Some(vertex), |&id| self.get_parent(self[id].region))
    }

    /// Returns the ancestor of `vertex`, or `vertex` itself, that is directly in `region`.
    pub fn find_ancestor_in_region(
        &self,
        vertex: VertexId,
        region: UmlRegionId,
    ) -> Option<VertexId> {
        self.iter_ancestors(vertex).find(|&id| self[id].region == region)
    }

    /// Returns the innermost region that contains both ends of `transition`.
    pub fn find_common_region(&self, transition: &UmlTransition<L>) -> Option<UmlRegionId> {
        let mut regions = self.iter_ancestors(transition.source).map(|id| self[id].region);
        regions.find(|&region| self.find_ancestor_in_region(transition.target, region).is_some())
    }

    /// Returns the vertices that `transition` enters, from the outermost to its target, or `None`
    /// if its ends are in different top-level regions.
    pub fn compute_entry_path(&self, transition: &UmlTransition<L>) -> Option<Vec<VertexId>> {
        let region = self.find_common_region(transition)?;
        let mut path: Vec<VertexId> = self.iter_ancestors(transition.target).collect();
        path.truncate(path.iter().position(|&id| self[id].region == region)? + 1);
        path.reverse();
        Some(path)
    }

    pub fn iter_actions(&self) -> impl Iterator<Item = &L::UmlAction> {
        let state_actions =
            self.vertices.iter().flat_map(|state| state.entry.iter().chain(&state.exit));
        state_actions.chain(self.transitions.iter().flat_map(|transition| &transition.effect))
    }
}
