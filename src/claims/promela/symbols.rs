//! Promela identifiers for the elements of a design.
//!
//! Invariant: the identifiers are ASCII and distinct, and none is a keyword of Promela or of the C
//! code that SPIN generates: each contains an underscore, and the keywords of that form are in
//! `RESERVED`.

use foldhash::{HashMap, HashSet};

use crate::claims::uml::{
    AttributeId, ClassId, Decision, Design, EventId, UmlExpr, UmlRegionId, VertexId,
};

const RESERVED: [&str; 14] = [
    "c_code",
    "c_decl",
    "c_expr",
    "c_state",
    "c_track",
    "d_step",
    "D_proctype",
    "pc_value",
    "get_priority",
    "set_priority",
    "choose_inputs",
    "accept_all",
    "accept_init",
    "T0_init",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SymbolKey {
    Process(ClassId),
    Queue(ClassId),
    Event(ClassId),
    Attribute(AttributeId),
    Message(EventId),
    Called(EventId),
    Calling(ClassId, EventId),
    Region(ClassId, UmlRegionId),
    Completed(ClassId, UmlRegionId),
    Selected(ClassId, UmlRegionId),
    Vertex(ClassId, VertexId),
}

#[derive(Default)]
pub struct PromelaSymbols {
    names: HashMap<SymbolKey, String>,
    used_names: HashSet<String>,
}

impl PromelaSymbols {
    pub fn new(design: &Design) -> PromelaSymbols {
        let mut symbols = PromelaSymbols {
            used_names: RESERVED.map(String::from).into_iter().collect(),
            ..PromelaSymbols::default()
        };
        for id in design.iter_attribute_ids() {
            symbols.add_symbol(
                SymbolKey::Attribute(id),
                &design[design[id].owner].name,
                &design[id].name,
            );
        }
        for id in design.iter_event_ids() {
            let event = &design[id];
            symbols.add_symbol(
                SymbolKey::Message(id),
                if event.is_call { "call" } else { "signal" },
                &event.name,
            );
            symbols.add_symbol(SymbolKey::Called(id), "called", &event.name);
        }
        for id in design.iter_class_ids() {
            let (class, machine) = (&design[id].name, &design[id].machine);
            symbols.add_symbol(SymbolKey::Process(id), class, "object");
            symbols.add_symbol(SymbolKey::Queue(id), class, "queue");
            symbols.add_symbol(SymbolKey::Event(id), class, "event");
            for call in machine.iter_sent_events() {
                symbols.add_symbol(
                    SymbolKey::Calling(id, call),
                    class,
                    &format!("calls_{}", design[call].name),
                );
            }
            for region in machine.iter_region_ids() {
                let number = region.0 + 1;
                symbols.add_symbol(
                    SymbolKey::Region(id, region),
                    class,
                    &format!("region{number}"),
                );
                symbols.add_symbol(
                    SymbolKey::Completed(id, region),
                    class,
                    &format!("completed{number}"),
                );
                symbols.add_symbol(
                    SymbolKey::Selected(id, region),
                    class,
                    &format!("selected{number}"),
                );
            }
            for vertex in machine.iter_vertex_ids() {
                symbols.add_symbol(SymbolKey::Vertex(id, vertex), class, &machine[vertex].name);
            }
        }
        symbols
    }

    fn add_symbol(&mut self, key: SymbolKey, owner: &str, name: &str) {
        if self.names.contains_key(&key) {
            return;
        }
        let to_ascii = |text: &str| -> String {
            let characters = text
                .chars()
                .filter(|character| character.is_ascii_alphanumeric() || *character == '_')
                .take(60);
            let characters: String = characters.collect();
            if characters.starts_with(char::is_alphabetic) {
                characters
            } else {
                format!("x{characters}")
            }
        };
        let stem = format!("{}_{}", to_ascii(owner), to_ascii(name));
        let (mut symbol, mut number) = (stem.clone(), 1);
        while !self.used_names.insert(symbol.clone()) {
            number += 1;
            symbol = format!("{stem}_{number}");
        }
        self.names.insert(key, symbol);
    }

    pub fn get_process_name(&self, class: ClassId) -> &str {
        &self.names[&SymbolKey::Process(class)]
    }

    pub fn get_queue_name(&self, class: ClassId) -> &str {
        &self.names[&SymbolKey::Queue(class)]
    }

    /// Returns the variable that holds the event that `class` has dequeued, or 0.
    pub fn get_event_variable(&self, class: ClassId) -> &str {
        &self.names[&SymbolKey::Event(class)]
    }

    pub fn get_attribute_variable(&self, id: AttributeId) -> &str {
        &self.names[&SymbolKey::Attribute(id)]
    }

    pub fn get_message_name(&self, id: EventId) -> &str {
        &self.names[&SymbolKey::Message(id)]
    }

    /// Returns the attribute of `decision`, or the flag that records whether its call was ever
    /// made.
    pub fn get_decision_variable(&self, decision: Decision) -> &str {
        match decision {
            Decision::Attribute(id) => self.get_attribute_variable(id),
            Decision::Call(id) => &self.names[&SymbolKey::Called(id)],
        }
    }

    /// Returns the flag that is true directly after a step in which `caller` made `call`.
    pub fn get_call_flag(&self, caller: ClassId, call: EventId) -> &str {
        &self.names[&SymbolKey::Calling(caller, call)]
    }

    /// Returns the variable that holds the active vertex of `region`, or 0.
    pub fn get_region_variable(&self, class: ClassId, region: UmlRegionId) -> &str {
        &self.names[&SymbolKey::Region(class, region)]
    }

    /// Returns the flag that is true while the completion event of the active state of `region` is
    /// pending.
    pub fn get_completion_flag(&self, class: ClassId, region: UmlRegionId) -> &str {
        &self.names[&SymbolKey::Completed(class, region)]
    }

    /// Returns the variable that holds, within a step, the transition selected in `region`, or 0.
    pub fn get_selection_variable(&self, class: ClassId, region: UmlRegionId) -> &str {
        &self.names[&SymbolKey::Selected(class, region)]
    }

    pub fn get_vertex_constant(&self, class: ClassId, vertex: VertexId) -> &str {
        &self.names[&SymbolKey::Vertex(class, vertex)]
    }

    pub fn format_is_active(&self, design: &Design, class: ClassId, vertex: VertexId) -> String {
        let region = design[class].machine[vertex].region;
        format!(
            "{} == {}",
            self.get_region_variable(class, region),
            self.get_vertex_constant(class, vertex)
        )
    }

    pub fn format_is_queued(&self, design: &Design, event: EventId) -> String {
        format!(
            "{}??[{}]",
            self.get_queue_name(design[event].receiver),
            self.get_message_name(event)
        )
    }

    pub fn format_number(&self, value: i32) -> String {
        self.format_expression(&UmlExpr::Constant(value))
    }

    pub fn format_expression(&self, expr: &UmlExpr) -> String {
        expr.format_with_overrides(&|leaf| match leaf {
            UmlExpr::Attribute(id) => Some(self.get_attribute_variable(*id).into()),
            UmlExpr::Literal(value, _) => Some(value.to_string()),
            _ => None,
        })
    }
}
