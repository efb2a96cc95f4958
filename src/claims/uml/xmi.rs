//! Reads the XMI that Papyrus and other Eclipse UML2 tools save.

use foldhash::{HashMap, HashSet};
use roxmltree::{Document, Node, ParsingOptions};

use super::annotations::{is_stereotype, is_tag};
use super::ast::{
    ClassDeclaration, PropertyDeclaration, SpannedText, Stereotype, UmlAst, UnresolvedLanguage,
};
use super::resolve::check_size;
use super::{MAX_DEPTH, StateMachine, UmlTransition, VertexId, VertexKind};
use crate::claims::{InputResult, create_input_error, create_span};
use crate::diagnostics::{Diagnostic, FileId, Span};

/// The maximum number of XML elements and text nodes. Each takes about 100 bytes.
const MAX_NODES: u32 = 4_000_000;
/// Child elements without behaviour. A rule is read only if a `guard` refers to it.
const IGNORED_ELEMENTS: [&str; 5] =
    ["eAnnotations", "ownedComment", "ownedRule", "Extension", "nameExpression"];
/// Package members that neither have nor contain behaviour.
const PASSIVE_KINDS: [&str; 19] = [
    "Abstraction",
    "Actor",
    "AnyReceiveEvent",
    "CallEvent",
    "ChangeEvent",
    "Constraint",
    "DataType",
    "Dependency",
    "GeneralizationSet",
    "InformationFlow",
    "InstanceSpecification",
    "Interface",
    "PrimitiveType",
    "Profile",
    "Realization",
    "SignalEvent",
    "TimeEvent",
    "Usage",
    "UseCase",
];
/// Elements that can have behaviour.
const ACTIVE_KINDS: [&str; 4] = ["Class", "Component", "StateMachine", "Activity"];
const ACTION_LANGUAGES: [&str; 5] = ["", "java", "c", "c++", "natural language"];

pub fn parse_xmi(file: FileId, text: &str, warnings: &mut Vec<Diagnostic>) -> InputResult<UmlAst> {
    // An XML declaration must be at offset 0, but editors insert blank lines before it.
    let offset = text.len() - text.trim_start().len();
    let options = ParsingOptions { nodes_limit: MAX_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text[offset..], options).or_else(|error| {
        if error == roxmltree::Error::NodesLimitReached {
            return create_input_error(
                None,
                format!("the file has more than {MAX_NODES} XML elements and texts"),
            );
        }
        let line = text[offset..].split_inclusive('\n').take(error.pos().row as usize - 1);
        let start = offset + line.map(str::len).sum::<usize>();
        create_input_error(
            create_span(file, start..start),
            format!("the file is not well-formed XML: {error}"),
        )
    })?;
    let nodes_by_id = document
        .descendants()
        .filter_map(|node| Some((get_xmi_attribute(node, "id")?, node)))
        .collect();
    let parser = XmiParser { file, offset, nodes_by_id };
    let root = document.root_element();
    let mut ast = UmlAst::default();
    let top_level_nodes: Vec<Node> =
        if get_tag(root) == "XMI" { iter_child_elements(root).collect() } else { vec![root] };
    let (models, applied): (Vec<Node>, _) =
        top_level_nodes.into_iter().partition(|&node| matches!(get_tag(node), "Model" | "Package"));
    if models.is_empty() {
        return create_input_error(
            parser.get_span(root),
            "the file holds no uml:Model; Papyrus saves it as NAME.uml",
        );
    }
    if let Some(&node) = applied
        .iter()
        .find(|&&element| ACTIVE_KINDS.contains(&get_kind(element)) && !has_base(element))
    {
        return parser.report_unsupported(node, &format!("{} outside the model", get_kind(node)));
    }
    for &model in &models {
        parser.parse_package(model, &mut ast, 0)?;
    }
    check_size(&ast)?;
    for association in document.descendants().filter(|&node| get_kind(node) == "Association") {
        parser.parse_association(association, &mut ast)?;
    }
    ast.stereotypes.extend(applied.into_iter().filter_map(|node| parser.parse_stereotype(node)));
    let guards: HashSet<&str> = document
        .descendants()
        .filter_map(|element| get_unqualified_attribute(element, "guard"))
        .collect();
    let is_constraint =
        |node: &Node| get_tag(*node) == "ownedRule" || get_kind(*node) == "Constraint";
    for rule in document.descendants().filter(is_constraint) {
        if !get_xmi_attribute(rule, "id").is_some_and(|id| guards.contains(id)) {
            let message =
                format!("the constraint `{}` is not a guard, so it has no effect", get_name(rule));
            warnings.push(Diagnostic::new_warning(parser.get_span(rule), message));
        }
    }
    Ok(ast)
}

/// Returns the attribute `name` of `node` in the XMI namespace, whose URI differs between versions.
fn get_xmi_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let mut attributes = node.attributes();
    attributes
        .find(|attribute| attribute.name() == name && attribute.namespace().is_some())
        .map(|attribute| attribute.value())
}

fn get_unqualified_attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let mut attributes = node.attributes();
    attributes
        .find(|attribute| attribute.name() == name && attribute.namespace().is_none())
        .map(|attribute| attribute.value())
}

fn get_tag<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

fn get_kind<'a>(node: Node<'a, '_>) -> &'a str {
    get_xmi_attribute(node, "type")
        .map_or(get_tag(node), |name| name.rsplit(':').next().unwrap_or(name))
}

fn get_name<'a>(node: Node<'a, '_>) -> &'a str {
    get_unqualified_attribute(node, "name").unwrap_or("").trim()
}

/// Returns whether `node` is a stereotype application, which refers to the element that it extends.
fn has_base(node: Node) -> bool {
    node.attributes().any(|attribute| attribute.name().starts_with("base_"))
}

/// Returns whether the attribute `flag` of `node` is true, as an XML Schema boolean.
fn is_flag_set(node: Node, flag: &str) -> bool {
    matches!(get_unqualified_attribute(node, flag).map(str::trim), Some("true" | "1"))
}

fn iter_child_elements<'a, 'i>(node: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children()
        .filter(|&child| child.is_element() && !IGNORED_ELEMENTS.contains(&get_tag(child)))
}

fn iter_children_with_tag<'a, 'i>(
    node: Node<'a, 'i>,
    expected_tag: &'static str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    iter_child_elements(node).filter(move |&child| get_tag(child) == expected_tag)
}

fn collect_text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|text| text.text()).collect()
}

struct XmiParser<'a, 'i> {
    file: FileId,
    offset: usize,
    nodes_by_id: HashMap<&'a str, Node<'a, 'i>>,
}

/// A machine under construction. Transitions are parsed last, since they may have forward
/// references.
#[derive(Default)]
struct MachineBuilder<'a, 'i> {
    machine: StateMachine<UnresolvedLanguage>,
    vertices: HashMap<roxmltree::NodeId, VertexId>,
    transitions: Vec<Node<'a, 'i>>,
}

impl<'a, 'i> XmiParser<'a, 'i> {
    /// Returns the span of the first line of `node`, limited to 200 bytes.
    fn get_span(&self, node: Node) -> Span {
        let text = &node.document().input_text()[node.range()];
        let line = text.lines().next().unwrap_or("");
        let start = self.offset + node.range().start;
        create_span(self.file, start..start + line.floor_char_boundary(200))
    }

    fn create_text(&self, node: Node, text: impl Into<String>) -> SpannedText {
        SpannedText { text: text.into(), span: self.get_span(node) }
    }

    fn report_unsupported<T>(&self, node: Node, feature: &str) -> InputResult<T> {
        let owner = node.ancestors().skip(1).map(get_name).find(|name| !name.is_empty());
        let element_name = Some(get_name(node)).filter(|name| !name.is_empty());
        let element_name = element_name.map(|name| format!(" `{name}`")).unwrap_or_default();
        let owner = owner.map(|name| format!(" in `{name}`")).unwrap_or_default();
        create_input_error(
            self.get_span(node),
            format!("the {feature}{element_name}{owner} is not supported"),
        )
    }

    fn reject_other_features(
        &self,
        node: Node,
        tags: &[&str],
        attributes: &[&str],
    ) -> InputResult<()> {
        if let Some(other) =
            iter_child_elements(node).find(|&child| !tags.contains(&get_tag(child)))
        {
            return self.report_unsupported(other, get_tag(other));
        }
        match attributes
            .iter()
            .find(|attribute| get_unqualified_attribute(node, attribute).is_some())
        {
            Some(attribute) => {
                self.report_unsupported(node, &format!("{attribute} of the {}", get_kind(node)))
            }
            None => Ok(()),
        }
    }

    fn find_by_id(&self, node: Node, role: &str, id: &str) -> InputResult<Node<'a, 'i>> {
        match self.nodes_by_id.get(id) {
            Some(&target) => Ok(target),
            None => create_input_error(
                self.get_span(node),
                format!("the {role} `{id}` is not in this file"),
            ),
        }
    }

    fn resolve_reference(&self, node: Node, role: &str) -> InputResult<Node<'a, 'i>> {
        match get_unqualified_attribute(node, role) {
            Some(id) => self.find_by_id(node, role, id),
            None => {
                let description =
                    format!("{} `{}`", get_kind(node), get_name(node)).replace(" ``", "");
                create_input_error(
                    self.get_span(node),
                    format!("the {description} has no {role} in this file"),
                )
            }
        }
    }

    fn parse_package(
        &self,
        package: Node<'a, 'i>,
        ast: &mut UmlAst,
        depth: usize,
    ) -> InputResult<()> {
        if depth > MAX_DEPTH {
            return create_input_error(
                self.get_span(package),
                format!("packages nest more than {MAX_DEPTH} deep"),
            );
        }
        let members =
            ["packagedElement", "nestedClassifier", "ownedMember", "ownedType", "nestedPackage"];
        for node in iter_child_elements(package).filter(|&child| members.contains(&get_tag(child)))
        {
            match get_kind(node) {
                other
                    if get_unqualified_attribute(node, "href").is_some()
                        && !PASSIVE_KINDS.contains(&other) =>
                {
                    return self
                        .report_unsupported(node, &format!("{other} stored in another file"));
                }
                "Package" | "Model" => self.parse_package(node, ast, depth + 1)?,
                "Class" | "Component" => {
                    ast.classes.push(self.parse_class(node)?);
                    self.parse_package(node, ast, depth + 1)?;
                }
                "Enumeration" => {
                    let literals = iter_children_with_tag(node, "ownedLiteral")
                        .map(|literal| get_name(literal).into());
                    ast.enumerations.push((get_name(node).into(), literals.collect()));
                }
                "Signal" => {
                    self.reject_other_features(node, &["ownedAttribute"], &[])?;
                    ast.signals.push(get_name(node).into());
                }
                "StateMachine" => {
                    return self.report_unsupported(node, "StateMachine outside a class");
                }
                "Association" => {}
                passive if PASSIVE_KINDS.contains(&passive) => {
                    if let Some(behaviour) = iter_children_with_tag(node, "ownedBehavior").next() {
                        return self
                            .report_unsupported(behaviour, &format!("behaviour of the {passive}"));
                    } else if let Some(slot) = iter_children_with_tag(node, "slot").next() {
                        return self.report_unsupported(slot, "slot value of an instance");
                    }
                    self.parse_package(node, ast, depth + 1)?;
                }
                other => return self.report_unsupported(node, other),
            }
        }
        Ok(())
    }

    fn parse_class(&self, node: Node<'a, 'i>) -> InputResult<ClassDeclaration> {
        let mut class = ClassDeclaration::new(self.create_text(node, get_name(node)));
        for child in iter_child_elements(node) {
            match (get_tag(child), get_kind(child)) {
                ("ownedAttribute", "Port") => return self.report_unsupported(child, "Port"),
                ("ownedAttribute", _) => class.properties.push(self.parse_property(child)?),
                ("ownedOperation", _) => {
                    let behaviour = ["method", "precondition", "postcondition", "bodyCondition"];
                    self.reject_other_features(child, &["ownedParameter"], &behaviour)?;
                    class.operations.push(get_name(child).trim_end_matches("()").into());
                }
                ("generalization", _) => class.parents.push(
                    self.create_text(child, get_name(self.resolve_reference(child, "general")?)),
                ),
                ("ownedBehavior", "StateMachine") if class.machine.regions.is_empty() => {
                    class.machine = self.parse_machine(child)?
                }
                ("ownedBehavior", "StateMachine") => {
                    return self.report_unsupported(child, "second StateMachine");
                }
                ("ownedReception", _) => {
                    self.reject_other_features(child, &["ownedParameter"], &["method"])?
                }
                ("nestedClassifier" | "packagedElement" | "interfaceRealization", _) => {}
                (_, other) => return self.report_unsupported(child, other),
            }
        }
        Ok(class)
    }

    fn parse_property(&self, node: Node) -> InputResult<PropertyDeclaration> {
        let library = iter_children_with_tag(node, "type")
            .find_map(|child| get_unqualified_attribute(child, "href")?.rsplit('#').next());
        let type_name = match get_unqualified_attribute(node, "type") {
            Some(id) => get_name(self.find_by_id(node, "type", id)?),
            None => library.unwrap_or(""),
        };
        let is_link = get_unqualified_attribute(node, "type")
            .is_some_and(|id| get_kind(self.nodes_by_id[id]) == "Class");
        let is_list = iter_children_with_tag(node, "upperValue")
            .any(|child| get_unqualified_attribute(child, "value") != Some("1"));
        let list_name = format!("{type_name}[*]");
        let type_name = if is_list && !is_link { &list_name } else { type_name };
        let default = iter_children_with_tag(node, "defaultValue")
            .next()
            .map(|value| self.parse_value(value));
        Ok(PropertyDeclaration {
            default: (default.transpose()?.flatten().map(|text| text.text))
                .or(get_unqualified_attribute(node, "default").map(String::from)),
            derived: is_flag_set(node, "isDerived"),
            read_only: is_flag_set(node, "isReadOnly"),
            is_static: is_flag_set(node, "isStatic"),
            ..PropertyDeclaration::new(self.create_text(node, get_name(node)), type_name)
        })
    }

    /// Returns the text of the value or behaviour `node`, or `None` for a literal with its type's
    /// default.
    fn parse_value(&self, node: Node) -> InputResult<Option<SpannedText>> {
        match get_kind(node) {
            "OpaqueExpression" | "OpaqueBehavior" | "FunctionBehavior" => {}
            "InstanceValue" => {
                return Ok(Some(
                    self.create_text(node, get_name(self.resolve_reference(node, "instance")?)),
                ));
            }
            literal if literal.starts_with("Literal") => {
                return Ok(get_unqualified_attribute(node, "value")
                    .map(|value| self.create_text(node, value)));
            }
            other => return self.report_unsupported(node, other),
        }
        let mut languages = iter_children_with_tag(node, "language").map(collect_text);
        let mut bodies = iter_children_with_tag(node, "body")
            .map(|item| (item, languages.next().unwrap_or_default()));
        let Some(first) = bodies.next() else {
            let misplaced = get_unqualified_attribute(node, "body")
                .map(|_| "`body` as an XML attribute of the");
            return misplaced.map_or(Ok(None), |item| {
                self.report_unsupported(node, &format!("{item} {}", get_tag(node)))
            });
        };
        let is_known =
            |item: &(Node, String)| ACTION_LANGUAGES.contains(&item.1.to_lowercase().trim());
        match [first.clone()].into_iter().chain(bodies).find(is_known) {
            Some((body, _)) => Ok(Some(self.create_text(body, collect_text(body)))),
            None => self.report_unsupported(
                node,
                &format!("language {} of the {}", first.1, get_tag(node)),
            ),
        }
    }

    fn parse_behaviours(
        &self,
        node: Node<'a, 'i>,
        role: &'static str,
    ) -> InputResult<Vec<SpannedText>> {
        let body = |behaviour| match self.parse_value(behaviour)? {
            Some(text) => Ok(text),
            None => self.report_unsupported(behaviour, &format!("{role} without a body")),
        };
        iter_children_with_tag(node, role).map(body).collect()
    }

    /// Adds a link to each class for the ends that the association `node` owns.
    fn parse_association(&self, node: Node, ast: &mut UmlAst) -> InputResult<()> {
        let ids = get_unqualified_attribute(node, "memberEnd").unwrap_or("").split_whitespace();
        let ends: Vec<Node> = ids.filter_map(|id| self.nodes_by_id.get(id).copied()).collect();
        let &[first, second] = &ends[..] else { return Ok(()) };
        for (owner_end, target_end) in [(first, second), (second, first)] {
            let (owner, link) =
                (self.parse_property(owner_end)?.type_name, self.parse_property(target_end)?);
            let has_target = ast.classes.iter().any(|class| class.name.text == link.type_name);
            let class = ast.classes.iter_mut().find(|class| class.name.text == owner);
            if let Some(class) = class.filter(|_| has_target && get_tag(target_end) == "ownedEnd") {
                class.properties.push(link);
            }
        }
        Ok(())
    }

    fn parse_machine(&self, node: Node<'a, 'i>) -> InputResult<StateMachine<UnresolvedLanguage>> {
        self.reject_other_features(node, &["region"], &["extendedStateMachine", "specification"])?;
        let mut builder = MachineBuilder::default();
        self.parse_regions(node, None, &mut builder, 0)?;
        for &node in &builder.transitions {
            let transition = self.parse_transition(node, &builder)?;
            builder.machine.transitions.push(transition);
        }
        Ok(builder.machine)
    }

    fn parse_regions(
        &self,
        owner: Node<'a, 'i>,
        parent: Option<VertexId>,
        builder: &mut MachineBuilder<'a, 'i>,
        depth: usize,
    ) -> InputResult<()> {
        if depth > MAX_DEPTH {
            return create_input_error(
                self.get_span(owner),
                format!("states nest more than {MAX_DEPTH} deep"),
            );
        }
        for node in iter_children_with_tag(owner, "region") {
            self.reject_other_features(node, &["subvertex", "transition"], &["extendedRegion"])?;
            let region = builder.machine.add_region(parent);
            builder.transitions.extend(iter_children_with_tag(node, "transition"));
            for vertex in iter_children_with_tag(node, "subvertex") {
                let (vertex_kind, parts): (_, &[&str]) =
                    match (get_kind(vertex), get_unqualified_attribute(vertex, "kind")) {
                        ("State", _) => (VertexKind::State, &["region", "entry", "exit"]),
                        ("FinalState", _) => (VertexKind::Final, &[]),
                        ("Pseudostate", None | Some("initial")) => (VertexKind::Initial, &[]),
                        ("Pseudostate", Some("choice")) => (VertexKind::Choice, &[]),
                        (_, Some(other)) => {
                            return self
                                .report_unsupported(vertex, &format!("{other} pseudostate"));
                        }
                        (other, None) => return self.report_unsupported(vertex, other),
                    };
                self.reject_other_features(
                    vertex,
                    parts,
                    &["submachine", "stateInvariant", "redefinedState"],
                )?;
                let machine = &mut builder.machine;
                let id = machine.add_vertex(
                    get_name(vertex),
                    vertex_kind,
                    region,
                    self.get_span(vertex),
                );
                machine.vertices[id.0].entry = self.parse_behaviours(vertex, "entry")?;
                machine.vertices[id.0].exit = self.parse_behaviours(vertex, "exit")?;
                builder.vertices.insert(vertex.id(), id);
                self.parse_regions(vertex, Some(id), builder, depth + 1)?;
            }
        }
        Ok(())
    }

    fn parse_transition(
        &self,
        node: Node<'a, 'i>,
        builder: &MachineBuilder,
    ) -> InputResult<UmlTransition<UnresolvedLanguage>> {
        self.reject_other_features(node, &["trigger", "effect"], &["redefinedTransition"])?;
        let end = |role: &str| match builder.vertices.get(&self.resolve_reference(node, role)?.id())
        {
            Some(&vertex) => Ok(vertex),
            None => create_input_error(
                self.get_span(node),
                format!("the {role} is not a vertex of this state machine"),
            ),
        };
        let guard = get_unqualified_attribute(node, "guard")
            .map(|_| self.parse_guard(self.resolve_reference(node, "guard")?));
        Ok(UmlTransition {
            source: end("source")?,
            target: end("target")?,
            is_internal: match get_unqualified_attribute(node, "kind") {
                None | Some("external") => false,
                Some("internal") => true,
                Some(other) => {
                    return self.report_unsupported(node, &format!("{other} transition"));
                }
            },
            triggers: iter_children_with_tag(node, "trigger")
                .map(|child| self.parse_trigger(child))
                .collect::<InputResult<_>>()?,
            guard: guard.transpose()?,
            effect: self.parse_behaviours(node, "effect")?,
            span: self.get_span(node),
        })
    }

    fn parse_guard(&self, rule: Node) -> InputResult<SpannedText> {
        let specification = iter_children_with_tag(rule, "specification").next();
        match specification.map(|child| self.parse_value(child)).transpose()?.flatten() {
            Some(text) => Ok(text),
            None if specification.map(get_kind) == Some("LiteralBoolean") => {
                Ok(self.create_text(rule, "false"))
            }
            None => self.report_unsupported(rule, "guard without a body"),
        }
    }

    fn parse_trigger(&self, node: Node) -> InputResult<SpannedText> {
        self.reject_other_features(node, &[], &["port"])?;
        let event = self.resolve_reference(node, "event")?;
        match get_kind(event) {
            "SignalEvent" => {
                Ok(self.create_text(node, get_name(self.resolve_reference(event, "signal")?)))
            }
            "CallEvent" => {
                let operation =
                    get_name(self.resolve_reference(event, "operation")?).trim_end_matches("()");
                Ok(self.create_text(node, format!("{operation}()")))
            }
            other => self.report_unsupported(event, other),
        }
    }

    /// Parses the stereotype application `node`. Returns `None` for a stereotype of another
    /// profile.
    fn parse_stereotype(&self, node: Node) -> Option<Stereotype> {
        let (bases, values): (Vec<_>, Vec<_>) = (node.attributes())
            .filter(|item| item.namespace().is_none())
            .partition(|item| item.name().starts_with("base_"));
        let values = values.iter().map(|item| {
            (self.create_text(node, item.name()), self.create_text(node, item.value()))
        });
        let nested = iter_child_elements(node).map(|item| {
            (self.create_text(item, get_tag(item)), self.create_text(item, collect_text(item)))
        });
        let tags: Vec<(SpannedText, SpannedText)> = values.chain(nested).collect();
        let base = bases.first().and_then(|base| self.nodes_by_id.get(base.value()));
        let class = base.and_then(|base| base.ancestors().find(|&item| get_kind(item) == "Class"));
        let names_data = |tag: &str| is_tag(tag) && !matches!(tag, "metric" | "threshold");
        (is_stereotype(get_tag(node)) || tags.iter().any(|(tag, _)| names_data(&tag.text)))
            .then(|| Stereotype { class: class.map(|class| get_name(class).into()), tags })
    }
}
