//! The syntax tree of a `.ks` file, with resolved names.

use foldhash::{HashMap, HashSet};

use super::term::{KsTerm, KsType};
use crate::diagnostics::{Diagnostic, Span};
use crate::ir;
use crate::ltl::Formula;

#[derive(Clone, Default, Debug)]
pub struct KsDocument {
    pub constants: Vec<(String, i32)>,
    /// The declared variables. The elements of an array are consecutive.
    pub variables: Vec<KsVariable>,
    pub enumerations: Vec<Vec<String>>,
    /// Each `prop`, and each user-defined statement label.
    pub definitions: Vec<KsDefinition>,
    pub formulas: Vec<KsProperty>,
    pub given_formulas: Vec<KsProperty>,
    pub given_propositions: Vec<KsAtom>,
    pub body: KsBody,
}

#[derive(Clone, Debug)]
pub enum KsBody {
    Graph(KripkeGraph),
    Relation(KsRelation),
    Program(KsProgram),
}

impl Default for KsBody {
    fn default() -> KsBody {
        KsBody::Graph(KripkeGraph::default())
    }
}

#[derive(Clone, Debug)]
pub struct KsVariable {
    pub name: String,
    /// The element index, if the variable belongs to an array.
    pub index: Option<usize>,
    pub domain: KsDomain,
    pub span: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct KsDomain {
    pub kind: KsType,
    pub low: i32,
    pub high: i32,
}

#[derive(Clone, Debug)]
pub struct KsDefinition {
    pub name: String,
    pub term: KsTerm,
    pub kind: KsType,
}

#[derive(Clone, Debug)]
pub struct KsProperty {
    pub name: String,
    /// The source text of the formula.
    pub text: String,
    pub formula: Formula,
    pub atoms: Vec<KsAtom>,
}

#[derive(Clone, Debug)]
pub struct KsAtom {
    pub term: KsTerm,
    pub text: String,
}

/// The formula S0 and its source span.
#[derive(Clone, Debug)]
pub struct InitialCondition {
    pub term: KsTerm,
    pub span: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct KsRelation {
    pub initial: InitialCondition,
    /// The disjuncts of R.
    pub transitions: Vec<(KsTerm, Span)>,
    /// The condition under which a state without successors is not a deadlock.
    pub end: KsTerm,
}

#[derive(Clone, Default, Debug)]
pub struct KripkeGraph {
    pub nodes: Vec<KripkeNode>,
}

#[derive(Clone, Default, Debug)]
pub struct KripkeNode {
    pub name: String,
    /// `None` if the node was computed by exploration.
    pub span: Option<Span>,
    /// Pairs of variable index and value. Only a Boolean may be omitted, and is then false.
    pub values: Vec<(usize, i32)>,
    pub successors: Vec<usize>,
    pub is_initial: bool,
    pub is_valid_end: bool,
}

#[derive(Clone, Debug)]
pub struct KsProgram {
    pub initial: InitialCondition,
    /// The main thread, followed by the branches of every `cobegin`.
    pub threads: Vec<KsThread>,
    /// The span from the `program` keyword to the closing brace.
    pub span: Span,
}

/// A sequential thread. Its program points are numbered from 0, the entry; its pc is the point plus
/// 1.
#[derive(Clone, Default, Debug)]
pub struct KsThread {
    /// The index of the thread's pc among the document's variables.
    pub pc_variable: usize,
    pub body: Vec<KsStatement>,
    /// The labels of each program point; the first label is the point's name. The last point is the
    /// exit.
    pub labels: Vec<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct KsStatement {
    pub point: usize,
    pub kind: KsStatementKind,
    /// The source statement. For `if` and `while`, its text is the condition.
    pub source: ir::Statement,
}

#[derive(Clone, Debug)]
pub enum KsStatementKind {
    /// An assignment, `skip`, `wait`, `lock` or `unlock`.
    Simple {
        guard: Option<KsTerm>,
        assignment: Option<(usize, KsTerm)>,
    },
    If(KsTerm, Vec<KsStatement>, Vec<KsStatement>),
    While(KsTerm, Vec<KsStatement>),
    /// The thread indices of the branches, and the span of `coend`.
    Cobegin(Vec<usize>, Span),
}

impl KsThread {
    pub fn get_exit_point(&self) -> usize {
        self.labels.len() - 1
    }

    /// Returns the pc value at `point`, or the value for an inactive thread if `point` is `None`.
    pub fn get_pc_value(&self, point: Option<usize>) -> i32 {
        point.unwrap_or(self.labels.len()) as i32 + 1
    }
}

impl KsDomain {
    pub const BOOLEAN: KsDomain = KsDomain { kind: KsType::Boolean, low: 0, high: 1 };
    /// Represents the unbounded integers.
    pub const INT: KsDomain = KsDomain { kind: KsType::Number, low: i32::MIN, high: i32::MAX };

    pub fn count_values(self) -> u64 {
        u64::from(self.high.abs_diff(self.low)) + 1
    }

    pub fn contains_value(self, value: i32) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

impl KripkeGraph {
    /// Makes the node called `name` the only initial node.
    pub fn set_initial_node(&mut self, name: &str) -> Result<(), Diagnostic> {
        self.nodes.iter_mut().for_each(|node| node.is_initial = node.name == name);
        if self.nodes.iter().any(|node| node.is_initial) {
            return Ok(());
        }
        let error = Diagnostic::new_error(None, format!("the state `{name}` is not declared"));
        Err(error.with_suggestion(name, self.nodes.iter().map(|node| node.name.as_str())))
    }
}

impl KripkeNode {
    /// Returns the values of all `variable_count` variables.
    pub fn get_valuation(&self, variable_count: usize) -> Vec<i32> {
        let mut values = vec![0; variable_count];
        self.values.iter().for_each(|&(variable, value)| values[variable] = value);
        values
    }

    pub fn get_value(&self, variable: usize) -> i32 {
        self.values.iter().find(|entry| entry.0 == variable).map_or(0, |entry| entry.1)
    }
}

impl KsDocument {
    /// Adds a scalar variable and returns its index.
    pub fn add_variable(&mut self, name: String, domain: KsDomain) -> usize {
        self.variables.push(KsVariable { name, index: None, domain, span: None });
        self.variables.len() - 1
    }

    /// Adds a variable whose domain is inferred from the values in `texts`. Returns its index and
    /// the encoded value of each text.
    pub fn add_variable_from_texts(&mut self, name: String, texts: &[&str]) -> (usize, Vec<i32>) {
        let booleans = texts.iter().map(|text| text.parse::<bool>().map(i32::from));
        let (domain, values) = if let Ok(values) = booleans.collect() {
            (KsDomain::BOOLEAN, values)
        } else if let Ok(values) =
            texts.iter().map(|text| text.parse()).collect::<Result<Vec<i32>, _>>()
        {
            let (low, high) = values.iter().fold((i32::MAX, i32::MIN), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
            (KsDomain { kind: KsType::Number, low, high }, values)
        } else {
            let (mut names, mut numbers) = (Vec::new(), HashMap::default());
            let number = |&text| {
                *numbers.entry(text).or_insert_with(|| {
                    names.push(String::from(text));
                    names.len() as i32
                })
            };
            let values = texts.iter().map(number).collect();
            (self.add_enumeration(names), values)
        };
        (self.add_variable(name, domain), values)
    }

    pub fn add_enumeration(&mut self, names: Vec<String>) -> KsDomain {
        let (kind, high) = (KsType::Enumeration(self.enumerations.len()), names.len() as i32);
        self.enumerations.push(names);
        KsDomain { kind, low: 1, high }
    }

    /// Returns the names of the constants, variables and definitions.
    pub fn collect_names(&self) -> HashSet<String> {
        let constants = self.constants.iter().map(|constant| &constant.0);
        let variables = self.variables.iter().map(|variable| &variable.name);
        let definitions = self.definitions.iter().map(|definition| &definition.name);
        constants.chain(variables).chain(definitions).cloned().collect()
    }

    /// Returns the condition that `variable`, or its next-state copy if `primed`, equals `value`.
    pub fn create_value_test(&self, variable: usize, primed: bool, value: i32) -> KsTerm {
        let term = if primed { KsTerm::Next(variable) } else { KsTerm::Current(variable) };
        match self.variables[variable].domain.kind {
            KsType::Boolean if value == 0 => term.into_negation(),
            KsType::Boolean => term,
            kind => KsTerm::new_equation(term, KsTerm::Constant(value, kind)),
        }
    }
}

/// Returns `base_name` with enough underscores appended to be absent from `used_names`, and inserts
/// the result there.
pub fn create_unique_name(base_name: &str, used_names: &mut HashSet<String>) -> String {
    let mut name = base_name.to_owned();
    while !used_names.insert(name.clone()) {
        name.push('_');
    }
    name
}
