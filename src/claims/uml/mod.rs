//! A design: classes with one object each, their state machines, and fairness annotations.
//!
//! Invariant: each behavioural element of a file is either in the [`Design`] or rejected by name.
//! Both parsers produce an [`ast::UmlAst`], and `resolve` resolves its names and action texts.

mod action_parser;
mod annotations;
mod ast;
mod expr;
mod machine;
mod plantuml;
mod resolve;
mod symbol_table;
mod xmi;

use std::path::Path;

pub use annotations::Annotations;
pub use expr::{UmlExpr, UmlOperator};
pub use machine::{StateMachine, UmlRegionId, UmlTransition, Vertex, VertexId, VertexKind};

use super::{InputResult, normalise_name};
use crate::diagnostics::{Diagnostic, Sources, Span};

/// The maximum nesting depth of packages, states and parentheses.
const MAX_DEPTH: usize = 64;

macro_rules! ids {
    ($($id:ident indexes $field:ident of $element:ty;)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub struct $id(pub usize);

        impl std::ops::Index<$id> for Design {
            type Output = $element;

            fn index(&self, id: $id) -> &$element {
                &self.$field[id.0]
            }
        }
    )*};
}

ids! {
    ClassId indexes classes of UmlClass;
    AttributeId indexes attributes of Attribute;
    EventId indexes events of UmlEvent;
}

#[derive(Debug, Default)]
pub struct Design {
    pub classes: Vec<UmlClass>,
    pub attributes: Vec<Attribute>,
    pub events: Vec<UmlEvent>,
    pub annotations: Annotations,
}

#[derive(Debug)]
pub struct UmlClass {
    pub name: String,
    /// Has no region if the class has no state machine.
    pub machine: StateMachine<ResolvedLanguage>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub owner: ClassId,
    /// Differs from `owner` in the copy of an inherited attribute.
    pub declaring_class: ClassId,
    pub kind: UmlType,
    pub initial_value: i32,
    pub is_derived: bool,
    /// The attribute is read-only and has a default value.
    pub is_constant: bool,
    pub span: Span,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum UmlType {
    Boolean,
    Integer,
    Enumeration(Vec<String>),
    /// An unsupported type. An attribute of this type may be declared, but not used.
    Other(String),
}

/// A call of an operation, or a signal, as one class receives it.
#[derive(Debug)]
pub struct UmlEvent {
    pub name: String,
    pub receiver: ClassId,
    pub is_call: bool,
}

#[derive(Clone, PartialEq, Debug)]
pub enum UmlAction {
    Assign(AttributeId, UmlExpr),
    Send(EventId),
}

/// The representation of a machine's triggers, guards and actions: unresolved or resolved.
pub trait ActionLanguage {
    type Trigger: std::fmt::Debug;
    type UmlGuard: std::fmt::Debug;
    type UmlAction: std::fmt::Debug;
}

#[derive(Debug)]
pub struct ResolvedLanguage;

impl ActionLanguage for ResolvedLanguage {
    type Trigger = EventId;
    type UmlGuard = UmlGuard;
    type UmlAction = UmlAction;
}

#[derive(Clone, Debug)]
pub enum UmlGuard {
    When(UmlExpr),
    Else,
}

/// A result of the design: an attribute's value, or whether an operation is called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Decision {
    Attribute(AttributeId),
    Call(EventId),
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| {
        extensions.iter().any(|candidate| extension.eq_ignore_ascii_case(candidate))
    })
}

/// Returns whether `path` has an extension of XMI or PlantUML.
pub fn is_design_file(path: &Path) -> bool {
    has_extension(path, &["uml", "xmi", "puml", "plantuml"])
}

/// Parses `text`, the contents of `path`, and returns its design. PlantUML is also detected by
/// `@startuml`, since it is often saved as `.uml`.
pub fn parse_design(
    path: &Path,
    text: &str,
    sources: &mut Sources,
    warnings: &mut Vec<Diagnostic>,
) -> InputResult<Design> {
    let is_plantuml = has_extension(path, &["puml", "plantuml"])
        || !text.trim_start().starts_with('<') && text.contains("@startuml");
    let text = if is_plantuml { &plantuml::normalise_punctuation(text) } else { text };
    let file = sources.add_file(path, text.as_bytes());
    let text = sources.get_text(file);
    let ast = if is_plantuml {
        plantuml::parse_plantuml(file, text)?
    } else {
        xmi::parse_xmi(file, text, warnings)?
    };
    resolve::resolve_design(ast, warnings)
}

impl Design {
    pub fn iter_class_ids(&self) -> impl Iterator<Item = ClassId> + use<> {
        (0..self.classes.len()).map(ClassId)
    }

    pub fn iter_attribute_ids(&self) -> impl Iterator<Item = AttributeId> + use<> {
        (0..self.attributes.len()).map(AttributeId)
    }

    pub fn iter_event_ids(&self) -> impl Iterator<Item = EventId> + use<> {
        (0..self.events.len()).map(EventId)
    }

    /// Returns the name of the attribute `id`, qualified with its class if the name is ambiguous.
    pub fn format_attribute_name(&self, id: AttributeId) -> String {
        let Attribute { name, owner, .. } = &self[id];
        let is_ambiguous = self.attributes.iter().filter(|other| other.name == *name).count() > 1;
        self.qualify_name(*owner, name, is_ambiguous)
    }

    /// Returns the name of the event `id`, qualified with its class if the name is ambiguous.
    pub fn format_event_name(&self, id: EventId) -> String {
        let UmlEvent { name, receiver, is_call } = &self[id];
        let is_ambiguous = self.events.iter().filter(|other| other.name == *name).count() > 1;
        self.qualify_name(*receiver, name, is_ambiguous) + if *is_call { "()" } else { "" }
    }

    fn qualify_name(&self, class: ClassId, name: &str, is_ambiguous: bool) -> String {
        if is_ambiguous { format!("{}.{name}", self[class].name) } else { name.into() }
    }

    pub fn format_decision_name(&self, decision: Decision) -> String {
        match decision {
            Decision::Attribute(id) => self.format_attribute_name(id),
            Decision::Call(id) => self.format_event_name(id),
        }
    }

    pub fn get_decision_type(&self, decision: Decision) -> &UmlType {
        match decision {
            Decision::Attribute(id) => &self[id].kind,
            Decision::Call(_) => &UmlType::Boolean,
        }
    }

    /// Returns whether `name`, which may be qualified with a class, refers to the attribute `id`.
    /// Case and punctuation are ignored.
    fn is_attribute_name(&self, name: &str, id: AttributeId) -> bool {
        let attribute = &self[id];
        let (qualifier, name) = name.rsplit_once('.').unwrap_or(("", name));
        let is_qualifier =
            |class: ClassId| normalise_name(&self[class].name) == normalise_name(qualifier);
        normalise_name(name) == normalise_name(&attribute.name)
            && (qualifier.is_empty()
                || is_qualifier(attribute.owner)
                || is_qualifier(attribute.declaring_class))
    }

    /// Returns the entry of `protectedData` that refers to the attribute `id`.
    pub fn find_protected_name(&self, id: AttributeId) -> Option<&String> {
        self.annotations.protected.iter().find(|name| self.is_attribute_name(name, id))
    }

    /// Returns whether some action assigns the attribute or makes the call of `decision`.
    pub fn has_action_for_decision(&self, decision: Decision) -> bool {
        let mut actions = self.classes.iter().flat_map(|class| class.machine.iter_actions());
        actions.any(|action| match (action, decision) {
            (UmlAction::Assign(target, _), Decision::Attribute(id)) => *target == id,
            (UmlAction::Send(event), Decision::Call(id)) => *event == id,
            _ => false,
        })
    }
}

impl StateMachine<ResolvedLanguage> {
    pub fn iter_guards(&self) -> impl Iterator<Item = &UmlExpr> {
        self.transitions.iter().filter_map(|transition| match &transition.guard {
            Some(UmlGuard::When(condition)) => Some(condition),
            _ => None,
        })
    }

    pub fn iter_assignments(&self) -> impl Iterator<Item = (AttributeId, &UmlExpr)> {
        self.iter_actions().filter_map(|action| match action {
            UmlAction::Assign(target, value) => Some((*target, value)),
            UmlAction::Send(_) => None,
        })
    }

    pub fn iter_sent_events(&self) -> impl Iterator<Item = EventId> {
        self.iter_actions().filter_map(|action| match action {
            UmlAction::Send(event) => Some(*event),
            UmlAction::Assign(..) => None,
        })
    }
}

impl UmlType {
    pub fn format_value(&self, value: i32) -> String {
        match self {
            UmlType::Boolean => (value != 0).to_string(),
            UmlType::Enumeration(literals) => literals[value as usize].clone(),
            UmlType::Integer | UmlType::Other(_) => value.to_string(),
        }
    }

    /// Returns the value of the literal `text`.
    pub fn parse_literal(&self, text: &str) -> Option<i32> {
        match self {
            UmlType::Boolean => text.to_lowercase().parse::<bool>().ok().map(i32::from),
            UmlType::Enumeration(literals) => {
                let text = text.rsplit(['.', ':']).next()?;
                literals.iter().position(|literal| literal == text).map(|index| index as i32)
            }
            UmlType::Integer | UmlType::Other(_) => text.parse().ok(),
        }
    }
}
