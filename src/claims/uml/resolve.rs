//! Resolves the names in a syntax tree, and rejects ill-formed state machines.

use super::ast::{self, SpannedText, UmlAst, UnresolvedLanguage};
use super::symbol_table::UmlSymbolTable;
use super::{
    Attribute, AttributeId, ClassId, Design, EventId, ResolvedLanguage, StateMachine, UmlAction,
    UmlClass, UmlRegionId, UmlTransition, UmlType, Vertex, VertexKind, action_parser, annotations,
};
use crate::claims::{InputResult, create_input_error};
use crate::diagnostics::Diagnostic;

/// Elements are found by linear search, whose cost these limits bound.
const MAX_ELEMENTS: usize = 2000;
const MAX_CLASSES: usize = 200;
const INTEGER_TYPES: [&str; 7] =
    ["int", "integer", "long", "short", "byte", "eint", "unlimitednatural"];

pub fn resolve_design(mut ast: UmlAst, warnings: &mut Vec<Diagnostic>) -> InputResult<Design> {
    check_size(&ast)?;
    let mut symbols =
        UmlSymbolTable { signals: std::mem::take(&mut ast.signals), ..UmlSymbolTable::default() };
    for (name, literals) in ast.enumerations.drain(..).filter(|entry| !entry.1.is_empty()) {
        symbols.enumerations.insert(name, UmlType::Enumeration(literals));
    }
    for SpannedText { text, span } in ast.classes.iter().map(|class| &class.name) {
        if symbols.find_class(text).is_some() {
            return create_input_error(*span, format!("two classes are named `{text}`"));
        }
        symbols
            .design
            .classes
            .push(UmlClass { name: text.clone(), machine: StateMachine::default() });
    }
    for id in symbols.design.iter_class_ids() {
        symbols.declare_class(id, &ast.classes)?;
    }
    for (id, class) in symbols.design.iter_class_ids().zip(ast.classes) {
        check_machine(&class.machine)?;
        symbols.design.classes[id.0].machine = symbols.resolve_machine(id, class.machine)?;
    }
    symbols.design.annotations =
        annotations::parse_annotations(&ast.stereotypes, &symbols.design, warnings)?;
    Ok(symbols.design)
}

pub fn check_size(ast: &UmlAst) -> InputResult<()> {
    let total =
        |count: fn(&ast::ClassDeclaration) -> usize| ast.classes.iter().map(count).sum::<usize>();
    let counts = [
        ("classes", ast.classes.len(), MAX_CLASSES),
        ("attributes", total(|class| class.properties.len()), MAX_ELEMENTS),
        ("operations", total(|class| class.operations.len()), MAX_ELEMENTS),
        ("signals", ast.signals.len(), MAX_ELEMENTS),
        ("regions", total(|class| class.machine.regions.len()), MAX_ELEMENTS),
        ("states", total(|class| class.machine.vertices.len()), MAX_ELEMENTS),
        ("transitions", total(|class| class.machine.transitions.len()), MAX_ELEMENTS),
    ];
    match counts.into_iter().find(|(_, count, limit)| count > limit) {
        Some((element_kind, _, limit)) => {
            create_input_error(None, format!("the model has more than {limit} {element_kind}"))
        }
        None if total(|class| class.machine.vertices.len()) == 0 => {
            create_input_error(None, "the model has no class with a state machine")
        }
        None => Ok(()),
    }
}

fn check_machine(machine: &StateMachine<UnresolvedLanguage>) -> InputResult<()> {
    let mut entered_by_default: Vec<UmlRegionId> = machine.collect_regions(None);
    for transition in &machine.transitions {
        let (source, target) = (&machine[transition.source], &machine[transition.target]);
        let path = machine.compute_entry_path(transition).unwrap_or_default();
        let cause = match source.kind {
            _ if path.is_empty() => "joins two parallel top regions",
            _ if target.kind == VertexKind::Initial => "leads to an initial pseudostate",
            VertexKind::Final => "leaves a final state",
            VertexKind::Initial if machine[path[0]].region != source.region => {
                "leaves the region that it should start"
            }
            VertexKind::Initial | VertexKind::Choice if !transition.triggers.is_empty() => {
                "leaves a pseudostate, and so cannot have a trigger"
            }
            VertexKind::Initial | VertexKind::Choice if transition.is_internal => {
                "is internal, but leaves a pseudostate"
            }
            _ if transition.is_internal && transition.source != transition.target => {
                "is internal, but joins two states"
            }
            _ if transition.is_internal => continue,
            _ => {
                let regions = path.iter().flat_map(|&state| machine.collect_regions(Some(state)));
                entered_by_default.extend(regions.filter(|&id| {
                    machine.find_ancestor_in_region(transition.target, id).is_none()
                }));
                continue;
            }
        };
        let ends = format!("from `{}` to `{}`", source.name, target.name);
        return create_input_error(transition.span, format!("the transition {ends} {cause}"));
    }
    entered_by_default.sort();
    entered_by_default.dedup();
    // Default entry into a state also enters its regions, which the loop above has collected for
    // the transition from the initial pseudostate.
    for region in entered_by_default {
        let vertices: Vec<_> =
            machine.iter_region_vertices(region).map(|id| &machine[id]).collect();
        let quantifier =
            match vertices.iter().filter(|vertex| vertex.kind == VertexKind::Initial).count() {
                0 => "no",
                1 => continue,
                _ => "more than one",
            };
        let Vertex { name, span, .. } = vertices[0];
        return create_input_error(
            *span,
            format!("the region of `{name}` has {quantifier} initial pseudostate"),
        );
    }
    let has_no_outgoing = |id: &_| {
        matches!(machine[*id].kind, VertexKind::Initial | VertexKind::Choice)
            && machine.iter_outgoing_transitions(*id).next().is_none()
    };
    match machine.iter_vertex_ids().find(has_no_outgoing).map(|id| &machine[id]) {
        Some(end) => create_input_error(
            end.span,
            format!("no transition leaves the pseudostate `{}`", end.name),
        ),
        None => Ok(()),
    }
}

impl UmlSymbolTable {
    fn declare_class(&mut self, id: ClassId, classes: &[ast::ClassDeclaration]) -> InputResult<()> {
        let class = &classes[id.0];
        let ancestors = self.collect_ancestors(id, classes)?;
        let has_machine = |id: &&ClassId| !classes[id.0].machine.vertices.is_empty();
        if let Some(&parent) = ancestors.iter().find(has_machine).filter(|&&first| first != id) {
            let (name, parent) = (&class.name, &self.design[parent].name);
            let cause = format!("{} inherits the state machine of {parent}", name.text);
            return create_input_error(name.span, format!("{cause}, which is not supported"));
        }
        self.ancestors.push(ancestors);
        self.links.push(Vec::new());
        for property in &class.properties {
            match self.find_class(&property.type_name) {
                Some(target) => self.links[id.0].push((property.name.text.clone(), target)),
                None => self.declare_attribute(id, property)?,
            }
        }
        for name in &class.operations {
            self.intern_event(id, name, true);
        }
        Ok(())
    }

    fn collect_ancestors(
        &self,
        id: ClassId,
        classes: &[ast::ClassDeclaration],
    ) -> InputResult<Vec<ClassId>> {
        let (mut ancestors, mut next) = (vec![id], 0);
        while let Some(class) = ancestors.get(next) {
            for SpannedText { text, span } in &classes[class.0].parents {
                match self.find_class(text) {
                    Some(parent) if ancestors.contains(&parent) => {}
                    Some(parent) => ancestors.push(parent),
                    None => {
                        return create_input_error(
                            *span,
                            format!("the superclass `{text}` is not in the model"),
                        );
                    }
                }
            }
            next += 1;
        }
        Ok(ancestors)
    }

    fn declare_attribute(
        &mut self,
        owner: ClassId,
        property: &ast::PropertyDeclaration,
    ) -> InputResult<()> {
        let SpannedText { text: name, span } = property.name.clone();
        if self.find_declared_attribute(owner, &name).is_some() {
            return create_input_error(
                span,
                format!("{} has two attributes `{name}`", self.design[owner].name),
            );
        }
        let kind = match property.type_name.to_lowercase().as_str() {
            "bool" | "boolean" | "eboolean" => UmlType::Boolean,
            other if INTEGER_TYPES.contains(&other) => UmlType::Integer,
            _ => (self.find_enumeration(&property.type_name))
                .unwrap_or_else(|| UmlType::Other(property.type_name.clone())),
        };
        let default = property.default.as_ref().filter(|_| !matches!(kind, UmlType::Other(_)));
        let Some(initial) = default.map_or(Some(0), |text| kind.parse_literal(text.trim())) else {
            return create_input_error(
                span,
                format!("the default value of `{name}` is not a literal of its type"),
            );
        };
        if property.is_static {
            self.static_attributes.insert(AttributeId(self.design.attributes.len()));
        }
        let (derived, constant) = (property.derived, property.read_only && default.is_some());
        let attribute = Attribute {
            name,
            owner,
            declaring_class: owner,
            kind,
            initial_value: initial,
            is_derived: derived,
            is_constant: constant,
            span,
        };
        self.design.attributes.push(attribute);
        Ok(())
    }

    fn resolve_machine(
        &mut self,
        class: ClassId,
        unresolved: StateMachine<UnresolvedLanguage>,
    ) -> InputResult<StateMachine<ResolvedLanguage>> {
        let mut machine = StateMachine { regions: unresolved.regions, ..StateMachine::default() };
        for Vertex { name, kind, region, entry, exit, span } in unresolved.vertices {
            let (entry, exit) =
                (self.resolve_actions(class, &entry)?, self.resolve_actions(class, &exit)?);
            machine.vertices.push(Vertex { name, kind, region, entry, exit, span });
        }
        for UmlTransition {
            source,
            target,
            is_internal: internal,
            triggers,
            guard,
            effect,
            span,
        } in unresolved.transitions
        {
            let triggers = triggers.iter().map(|text| self.resolve_trigger(class, text));
            machine.transitions.push(UmlTransition {
                triggers: triggers.collect::<InputResult<_>>()?,
                guard: guard
                    .map(|text| action_parser::parse_guard(&text, class, self))
                    .transpose()?,
                effect: self.resolve_actions(class, &effect)?,
                source,
                target,
                is_internal: internal,
                span,
            });
        }
        Ok(machine)
    }

    fn resolve_actions(
        &mut self,
        class: ClassId,
        texts: &[SpannedText],
    ) -> InputResult<Vec<UmlAction>> {
        let lists = texts.iter().map(|text| action_parser::parse_effect(text, class, self));
        Ok(lists.collect::<InputResult<Vec<_>>>()?.concat())
    }

    fn resolve_trigger(
        &mut self,
        class: ClassId,
        SpannedText { text, span }: &SpannedText,
    ) -> InputResult<EventId> {
        let name = text.strip_suffix("()").unwrap_or(text);
        self.resolve_event(class, name, name != text).ok_or_else(|| {
            let class_name = &self.design[class].name;
            let message =
                format!("the trigger `{text}` is not an operation or a signal of {class_name}");
            Diagnostic::new_error(*span, message)
                .with_suggestion(name, self.iter_visible_names(class))
                .into()
        })
    }
}
