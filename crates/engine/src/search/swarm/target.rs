//! The product and the violations that a swarm searches for.

use crate::product::Product;
use crate::system::Events;

#[derive(Clone, Copy)]
pub(crate) struct SwarmTarget<'a> {
    pub product: &'a Product<'a>,
    /// A state with one of these events or with a run-time error is a violation, as is an accepting
    /// cycle.
    pub event_mask: Events,
    pub is_fair: bool,
}

impl SwarmTarget<'_> {
    pub(super) fn needs_cycles(&self) -> bool {
        self.product.automaton.is_some_and(|automaton| automaton.needs_cycles())
    }
}
