//! A model's declarations and control flow.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use super::{
    Action, ChannelTypeId, EnumerationId, Expr, LocationId, MessagePattern, ProcessTypeId,
    StatementId, VariableId,
};
use crate::diagnostics::Span;
use crate::ltl::Formula;

/// The maximum number of live processes, and of process types in a model that spawns processes.
pub const MAX_PROCESSES: usize = 255;
/// The maximum number of live channels. A spawn that would exceed this limit fails.
pub const MAX_CHANNELS: usize = 255;

/// A state consists of the value of every variable, the messages in every channel, and a stack of
/// processes, each at a location of its process type. A pid is an index into that stack.
#[derive(Clone, Default, Debug)]
pub struct IrModel {
    pub variables: Vec<Variable>,
    pub channel_types: Vec<ChannelType>,
    /// The global channels. Channels are numbered from 1: these first, then the local channels of
    /// each live process in pid order.
    pub channels: Vec<ChannelDeclaration>,
    pub process_types: Vec<ProcessType>,
    /// The actions that compute the initial state from the all-zero state without processes.
    pub setup: Vec<Action>,
    /// Scalar globals that are assigned after `setup`, each with its value in every initial state.
    /// The lists have equal, nonzero length. If there are no entries, there is one initial state.
    pub initial_values: Vec<(VariableId, Arc<[i32]>)>,
    /// Nonempty constant tables for [`Expr::Lookup`]. They are not part of the state.
    pub tables: Vec<Arc<[i32]>>,
    /// The model's never claims. A claim is a process type that is never spawned: it has no locals
    /// (its variables are globals) or channels, and does not communicate, spawn or exit. A claim is
    /// violated by a cycle through an `accept` location, by a failure of its own assertion, or by
    /// reaching a `valid_end` location.
    pub claims: Vec<ProcessTypeId>,
    /// State assertions. A reachable state that violates an invariant, including the initial state
    /// or a deadlock, counts as a failed assertion. A failure to evaluate an invariant is a
    /// run-time error of the model.
    pub invariants: Vec<Invariant>,
    /// A state without successors is a deadlock unless all these conditions hold, regardless of the
    /// process locations. They are evaluated outside any process, and only in such a state, where
    /// a failure to evaluate them is a run-time error of the model.
    pub end_conditions: Vec<Expr>,
    /// The LTL formulas declared in the model.
    pub formulas: Vec<NamedFormula>,
    /// The LTL formulas supplied by the caller, each named by its text.
    pub supplied_formulas: Vec<NamedFormula>,
    /// The propositions supplied by the caller, in the order given.
    pub supplied_propositions: Vec<Proposition>,
    /// A global that receives the pid of each process that moves; in a rendezvous, the receiver's.
    /// An edge to a [`Location::must_not_block`] location does not update it.
    pub last_mover: Option<VariableId>,
    /// A global bit that is flipped by a step that loops forever through an `accept` label. Present
    /// only in a model that is instrumented for the property `accept`.
    pub accept_parity: Option<VariableId>,
    pub statements: Vec<Statement>,
    /// For an explicit graph, the source span of each node. The model's first variable is the node
    /// number, starting at 1.
    pub node_spans: Arc<[Span]>,
    pub enumerations: Vec<Enumeration>,
}

/// A scalar or an array of scalars. A structure becomes one variable for each scalar field.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name, with `[]` at the position of each dimension's index, as in `grid[].row[]`.
    pub name: String,
    pub scalar_type: ScalarType,
    pub dimensions: Vec<usize>,
    /// The process type whose instances each have a copy; `None` for a global.
    pub owner: Option<ProcessTypeId>,
    /// Whether this is a global that is reset at the end of each step, and so is zero in every
    /// stored state.
    pub is_transient: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ScalarType {
    /// The width, from 1 to 32.
    pub bit_count: u8,
    pub is_signed: bool,
    pub notation: ValueNotation,
}

/// How reports format a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ValueNotation {
    Number,
    Boolean,
    ChannelDeclaration,
    Enumeration(EnumerationId),
}

#[derive(Clone, Default, Debug)]
pub struct Enumeration {
    /// The names of the values 1, 2, and so on.
    pub names: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ChannelType {
    /// The buffer size in messages; 0 for a rendezvous channel.
    pub capacity: usize,
    pub fields: Vec<ScalarType>,
}

#[derive(Clone, Debug)]
pub struct ChannelDeclaration {
    pub name: String,
    pub channel_type: ChannelTypeId,
}

/// The code and local channels that the instances of a Promela `proctype` share.
#[derive(Clone, Debug)]
pub struct ProcessType {
    pub name: String,
    /// The local channels of each instance.
    pub channels: Vec<ChannelDeclaration>,
    /// The actions that a new process runs after its parameters are set: assignments and fills
    /// only.
    pub setup: Vec<Action>,
    pub locations: Vec<Location>,
    pub start: LocationId,
    /// The local that holds a process's priority. Only [`Expr::IsPreempted`] interprets it.
    pub priority: Option<VariableId>,
}

#[derive(Clone, Default, Debug)]
pub struct Location {
    pub edges: Vec<Edge>,
    /// Whether this is a valid end location. A state without successors is not a deadlock if every
    /// process is at such a location.
    pub valid_end: bool,
    pub accept: bool,
    pub progress: bool,
    /// Whether blocking here is a run-time error. Only atomic edges lead to such a location.
    pub must_not_block: bool,
    /// The value of [`Expr::PcValue`].
    pub number: i32,
}

/// One statement. An edge is enabled if no edge in `yields_to` is enabled, its guard is true, and
/// its transfer is executable. The three conditions are tested in that order.
#[derive(Clone, Debug)]
pub struct Edge {
    /// Index ranges of the earlier edges of the same location that take priority over this edge. A
    /// rendezvous receive is never enabled by itself; it accepts an offer unless an edge in these
    /// ranges accepts the same offer.
    pub yields_to: Vec<Range<usize>>,
    pub guard: Expr,
    pub transfer: Option<Transfer>,
    /// Nondeterministic choices, made in order if the guard holds. The edge has one move for each
    /// combination of values, and is disabled if there is none. An edge with choices has no
    /// transfer, and no edge yields to it.
    pub choices: Vec<Choice>,
    /// Executed in order after the transfer. In a rendezvous, the receiver's actions run before the
    /// sender's, and then both processes change location.
    pub actions: Vec<Action>,
    pub target: LocationId,
    /// Whether the process continues from `target` within the same step, unless it blocks there.
    /// After a rendezvous only the receiver's flag counts. A step that reaches a state from which
    /// it can never end is a run-time error.
    pub is_atomic: bool,
    pub statement: StatementId,
}

/// Selects any value from `low` to `high` that satisfies `condition`. All three expressions read
/// the state before the edge and the earlier choices; `condition` also reads this choice.
#[derive(Clone, Debug)]
pub struct Choice {
    pub low: Expr,
    pub high: Expr,
    pub condition: Expr,
}

#[derive(Clone, Debug)]
pub enum Transfer {
    /// A `sorted` send inserts its message before the first larger message.
    Send { channel: Expr, values: Vec<Expr>, sorted: bool },
    /// The edge's actions read the message through [`Expr::Field`]. With `keep`, the message stays
    /// in the queue.
    Receive { channel: Expr, pattern: MessagePattern, keep: bool },
}

/// A statement of the source text. Several edges may refer to the same statement.
#[derive(Clone, Debug)]
pub struct Statement {
    pub span: Span,
    /// The text on one line, with macros and inline parameters expanded.
    pub text: String,
    /// Whether the front end generated the statement, such as the end of a process, or expects it
    /// not to execute. An implicit statement is never reported as unreached.
    pub is_implicit: bool,
}

#[derive(Clone, Debug)]
pub struct Invariant {
    /// Evaluated outside any process, like a proposition.
    pub condition: Expr,
    pub statement: StatementId,
}

#[derive(Clone, Debug)]
pub struct NamedFormula {
    pub name: String,
    /// The formula, whose atoms are indices into `propositions`.
    pub formula: Formula,
    pub propositions: Vec<Proposition>,
}

#[derive(Clone, Debug)]
pub struct Proposition {
    pub expr: Expr,
    pub text: String,
}

macro_rules! impl_index {
    ($id:ident: $owner:ident.$table:ident -> $item:ident) => {
        impl Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$table[id.0]
            }
        }

        impl IndexMut<$id> for $owner {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$table[id.0]
            }
        }
    };
}

impl_index!(VariableId: IrModel.variables -> Variable);
impl_index!(ChannelTypeId: IrModel.channel_types -> ChannelType);
impl_index!(ProcessTypeId: IrModel.process_types -> ProcessType);
impl_index!(StatementId: IrModel.statements -> Statement);
impl_index!(EnumerationId: IrModel.enumerations -> Enumeration);
impl_index!(LocationId: ProcessType.locations -> Location);

impl ProcessType {
    /// Returns a process type called `name`, without locations.
    pub(crate) fn with_name(name: &str) -> ProcessType {
        ProcessType {
            name: name.into(),
            channels: Vec::new(),
            setup: Vec::new(),
            locations: Vec::new(),
            start: LocationId(0),
            priority: None,
        }
    }
}

impl Variable {
    pub fn count_cells(&self) -> usize {
        self.dimensions.iter().product()
    }
}

impl ScalarType {
    pub const BIT: ScalarType = ScalarType::with_bit_count(1, false);
    pub const BYTE: ScalarType = ScalarType::with_bit_count(8, false);
    pub const SHORT: ScalarType = ScalarType::with_bit_count(16, true);
    pub const INT: ScalarType = ScalarType::with_bit_count(32, true);

    pub const fn with_bit_count(bit_count: u8, is_signed: bool) -> ScalarType {
        ScalarType { bit_count, is_signed, notation: ValueNotation::Number }
    }

    /// Returns `value` truncated to this type, as an assignment stores it.
    pub fn truncate_value(self, value: i32) -> i32 {
        let unused_bit_count = 32 - u32::from(self.bit_count);
        if self.is_signed {
            value << unused_bit_count >> unused_bit_count
        } else {
            ((value as u32) << unused_bit_count >> unused_bit_count) as i32
        }
    }
}

impl NamedFormula {
    /// Returns the formula as parsed, fully parenthesised.
    pub fn format_formula(&self) -> String {
        self.format_subformula(&self.formula)
    }

    pub fn format_subformula(&self, subformula: &Formula) -> String {
        subformula.format_with_names(
            &self.propositions.iter().map(|proposition| &proposition.text).collect::<Vec<_>>(),
        )
    }
}
