//! The syntax tree of a design, whose names and action texts are not yet resolved.

use super::{ActionLanguage, StateMachine};
use crate::diagnostics::Span;

#[derive(Clone, Debug)]
pub struct SpannedText {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct UnresolvedLanguage;

impl ActionLanguage for UnresolvedLanguage {
    /// The name of a signal or operation; an operation's may end in `()`.
    type Trigger = SpannedText;
    type UmlGuard = SpannedText;
    /// Any number of statements.
    type UmlAction = SpannedText;
}

#[derive(Default)]
pub struct UmlAst {
    pub classes: Vec<ClassDeclaration>,
    pub enumerations: Vec<(String, Vec<String>)>,
    pub signals: Vec<String>,
    pub stereotypes: Vec<Stereotype>,
}

pub struct ClassDeclaration {
    pub name: SpannedText,
    pub parents: Vec<SpannedText>,
    /// A property whose type is a class is a link.
    pub properties: Vec<PropertyDeclaration>,
    pub operations: Vec<String>,
    pub machine: StateMachine<UnresolvedLanguage>,
}

pub struct PropertyDeclaration {
    pub name: SpannedText,
    pub type_name: String,
    pub default: Option<String>,
    pub derived: bool,
    pub read_only: bool,
    pub is_static: bool,
}

/// The tagged values of one applied stereotype.
pub struct Stereotype {
    /// The class whose members have priority when several classes declare the same name.
    pub class: Option<String>,
    pub tags: Vec<(SpannedText, SpannedText)>,
}

impl ClassDeclaration {
    pub fn new(name: SpannedText) -> ClassDeclaration {
        ClassDeclaration {
            name,
            parents: Vec::new(),
            properties: Vec::new(),
            operations: Vec::new(),
            machine: StateMachine::default(),
        }
    }
}

impl PropertyDeclaration {
    pub fn new(name: SpannedText, type_name: &str) -> PropertyDeclaration {
        PropertyDeclaration {
            name,
            type_name: type_name.into(),
            default: None,
            derived: false,
            read_only: false,
            is_static: false,
        }
    }
}
