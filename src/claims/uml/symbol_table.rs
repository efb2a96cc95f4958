//! Name lookup for guards, actions and triggers.

use foldhash::{HashMap, HashSet};

use super::{Attribute, AttributeId, ClassId, Design, EventId, UmlEvent, UmlType};

/// A design under construction, with the names that its guards and actions can refer to.
#[derive(Default)]
pub struct UmlSymbolTable {
    pub design: Design,
    /// For each class: the class itself, followed by its ancestors.
    pub ancestors: Vec<Vec<ClassId>>,
    pub links: Vec<Vec<(String, ClassId)>>,
    pub static_attributes: HashSet<AttributeId>,
    pub enumerations: HashMap<String, UmlType>,
    pub signals: Vec<String>,
}

impl UmlSymbolTable {
    pub fn find_class(&self, name: &str) -> Option<ClassId> {
        self.design.iter_class_ids().find(|&id| self.design[id].name == name)
    }

    pub fn find_enumeration(&self, name: &str) -> Option<UmlType> {
        self.enumerations.get(name).cloned()
    }

    /// Returns the target of the link `name` of `class`. Each class has one object, so a class name
    /// is also a link.
    pub fn find_link(&self, class: ClassId, name: &str) -> Option<ClassId> {
        let mut links = self.ancestors[class.0].iter().flat_map(|owner| &self.links[owner.0]);
        let mut classes = self.design.iter_class_ids();
        (links.find(|link| link.0 == name).map(|link| link.1))
            .or((name == "this" || name == "self").then_some(class))
            .or_else(|| classes.find(|&id| self.design[id].name.eq_ignore_ascii_case(name)))
    }

    pub fn find_declared_attribute(&self, class: ClassId, name: &str) -> Option<AttributeId> {
        let mut attributes = self.design.attributes.iter();
        attributes
            .position(|attribute| attribute.owner == class && attribute.name == name)
            .map(AttributeId)
    }

    /// Returns the attribute `name` of `class`. A subclass gets its own copy of an inherited
    /// attribute that is not static.
    pub fn resolve_attribute(&mut self, class: ClassId, name: &str) -> Option<AttributeId> {
        let id = self.ancestors[class.0]
            .iter()
            .find_map(|&owner| self.find_declared_attribute(owner, name))?;
        if self.design[id].owner == class || self.static_attributes.contains(&id) {
            return Some(id);
        }
        self.design.attributes.push(Attribute { owner: class, ..self.design[id].clone() });
        Some(AttributeId(self.design.attributes.len() - 1))
    }

    /// Returns the event `name` of `class`. `prefer_call` selects between an operation and a signal
    /// of the same name.
    pub fn resolve_event(
        &mut self,
        class: ClassId,
        name: &str,
        prefer_call: bool,
    ) -> Option<EventId> {
        let is_operation = self.design.events.iter().any(|event| {
            event.is_call && event.name == name && self.ancestors[class.0].contains(&event.receiver)
        });
        let is_signal = self.signals.iter().any(|signal| signal == name);
        (is_operation || is_signal)
            .then(|| self.intern_event(class, name, is_operation && (prefer_call || !is_signal)))
    }

    pub fn intern_event(&mut self, receiver: ClassId, name: &str, is_call: bool) -> EventId {
        let events = &mut self.design.events;
        let is_same_event = |event: &UmlEvent| {
            (event.receiver, &*event.name, event.is_call) == (receiver, name, is_call)
        };
        EventId(events.iter().position(is_same_event).unwrap_or_else(|| {
            events.push(UmlEvent { name: name.into(), receiver, is_call });
            events.len() - 1
        }))
    }

    /// Returns the names that are visible in `class`, for spelling suggestions.
    pub fn iter_visible_names(&self, class: ClassId) -> impl Iterator<Item = &str> {
        let ancestors = &self.ancestors[class.0];
        let attributes =
            self.design.attributes.iter().filter(|member| ancestors.contains(&member.owner));
        let events =
            self.design.events.iter().filter(|member| ancestors.contains(&member.receiver));
        let links = ancestors.iter().flat_map(|owner| &self.links[owner.0]);
        (attributes.map(|member| &member.name).chain(events.map(|member| &member.name)))
            .chain(links.map(|link| &link.0))
            .chain(&self.signals)
            .map(String::as_str)
    }
}
