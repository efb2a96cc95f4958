//! The generalized Büchi acceptance condition of the product, with weak fairness as further sets.

use super::generator::ProductGenerator;
use crate::system::{Expansion, ProcessSet};

/// The acceptance marks of an edge, or their union over a path or an SCC.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub struct AcceptanceMarks {
    /// Whether an edge stays within an accepting SCC of the automaton.
    pub is_internal: bool,
    /// A bit for each acceptance set. The bits that the automaton does not use are set.
    pub automaton_marks: u64,
    pub fairness_marks: ProcessSet,
}

impl AcceptanceMarks {
    /// Returns the marks of the edge to the successor at `index` of the last `expansion` by
    /// `generator`. `all_marks` has a bit for each acceptance set of the automaton.
    pub fn from_edge(
        generator: &ProductGenerator,
        expansion: &Expansion,
        index: usize,
        all_marks: u64,
    ) -> AcceptanceMarks {
        let edge = generator.get_automaton_edge(index);
        AcceptanceMarks {
            is_internal: edge.is_internal,
            automaton_marks: edge.marks | !all_marks,
            fairness_marks: expansion.get_fairness_marks(index),
        }
    }

    pub fn union(self, other: AcceptanceMarks) -> AcceptanceMarks {
        AcceptanceMarks {
            is_internal: self.is_internal || other.is_internal,
            automaton_marks: self.automaton_marks | other.automaton_marks,
            fairness_marks: self.fairness_marks.union_with(other.fairness_marks),
        }
    }

    /// Returns whether a cycle with these marks is accepting and weakly fair.
    pub fn is_accepting(self) -> bool {
        self.is_internal && self.automaton_marks == !0 && self.fairness_marks == ProcessSet::ALL
    }
}
