//! Parses PlantUML state diagrams.

use foldhash::{HashMap, HashSet};

use super::{SourceSlice, syntax};
use crate::claims::uml::ast::UnresolvedLanguage;
use crate::claims::uml::{
    MAX_DEPTH, StateMachine, UmlRegionId, UmlTransition, VertexId, VertexKind,
};
use crate::claims::{InputResult, create_input_error};

const UNSUPPORTED_KINDS: [&str; 12] = [
    "fork",
    "join",
    "history",
    "history*",
    "junction",
    "entrypoint",
    "exitpoint",
    "inputpin",
    "outputpin",
    "expansioninput",
    "expansionoutput",
    "sdlreceive",
];

/// The declared operations and signals of all classes.
pub(super) struct EventNames {
    pub operations: Vec<String>,
    pub signals: Vec<String>,
}

impl EventNames {
    /// Returns whether the state `description` may call an operation or send a signal. A signal
    /// within prose, as in "waits for a request", does not count.
    fn is_action(&self, description: &str) -> bool {
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
        description.split(['\n', ';']).any(|statement| {
            let is_prose = statement.split_whitespace().count() > 2 && !statement.contains(']');
            statement.split(is_separator).any(|word| {
                let mut signals = self.signals.iter().filter(|_| !is_prose);
                self.operations.iter().any(|name| name == word) || signals.any(|name| name == word)
            })
        })
    }
}

struct StateDiagramParser<'a> {
    event_names: &'a EventNames,
    machine: StateMachine<UnresolvedLanguage>,
    region: UmlRegionId,
    /// The stack of enclosing regions, each with the line that opened the nested state.
    region_stack: Vec<(UmlRegionId, SourceSlice<'a>)>,
    vertices_by_name: HashMap<&'a str, VertexId>,
    /// The declared states. A state is in the region of its declaration, or else of its first
    /// mention.
    declared: HashSet<VertexId>,
    /// The vertex that `[*]` denotes in each region, as a source (`true`) and as a target.
    star_vertices: HashMap<(UmlRegionId, bool), VertexId>,
}

pub(super) fn parse_state_diagram(
    lines: &[SourceSlice],
    event_names: &EventNames,
) -> InputResult<StateMachine<UnresolvedLanguage>> {
    let mut machine = StateMachine::default();
    let mut parser = StateDiagramParser {
        region: machine.add_region(None),
        machine,
        event_names,
        region_stack: Vec::new(),
        vertices_by_name: HashMap::default(),
        declared: HashSet::default(),
        star_vertices: HashMap::default(),
    };
    lines.iter().try_for_each(|&line| parser.parse_line(line))?;
    if let Some((_, line)) = parser.region_stack.last() {
        return create_input_error(line.get_span(), "this brace is never closed");
    }
    let machine = parser.machine;
    let is_invalid_pseudostate = |id: &VertexId| {
        let vertex = &machine[*id];
        vertex.kind != VertexKind::State
            && (vertex.entry.len() + vertex.exit.len() > 0
                || machine.regions.iter().any(|region| region.parent == Some(*id)))
    };
    let is_too_deep = |id: &VertexId| machine.iter_ancestors(*id).nth(MAX_DEPTH).is_some();
    if let Some(vertex) =
        machine.iter_vertex_ids().find(is_invalid_pseudostate).map(|id| &machine[id])
    {
        return create_input_error(
            vertex.span,
            format!(
                "`{}` is not a state, so it cannot have regions, entry actions or exit actions",
                vertex.name
            ),
        );
    } else if let Some(id) = machine.iter_vertex_ids().find(is_too_deep) {
        return create_input_error(
            machine[id].span,
            format!("states nest more than {MAX_DEPTH} deep"),
        );
    }
    Ok(machine)
}

impl<'a> StateDiagramParser<'a> {
    fn parse_line(&mut self, line: SourceSlice<'a>) -> InputResult<()> {
        let (head, label) = line.split_at_optional_separator(":");
        if line.split_word().0.text == "state" {
            self.parse_declaration(line)?;
        } else if line.text == "}" {
            let Some((region, _)) = self.region_stack.pop() else {
                return create_input_error(line.get_span(), "this `}` has no matching `{`");
            };
            self.region = region;
        } else if line.text.len() > 1 && line.text.chars().all(|item| item == '-' || item == '|') {
            self.region = self.machine.add_region(self.machine.get_parent(self.region));
        } else if let Some((source, target)) = parse_arrow(head) {
            if syntax::HIDDEN_STYLE.is_match(head.text) {
                // A hidden arrow is not a transition, but a first mention still assigns a state to
                // this region.
                let mut states = [source, target].into_iter().filter(|item| item.text != "[*]");
                return states.try_for_each(|name| self.resolve_vertex(name, false).map(drop));
            }
            let (source, target) =
                (self.resolve_vertex(source, true)?, self.resolve_vertex(target, false)?);
            self.parse_transition(source, target, false, label, line)?;
        } else if let Some(label) = label {
            let state = self.resolve_vertex(head, false)?;
            self.parse_description(state, label)?;
        } else {
            return create_input_error(line.get_span(), "unsupported syntax in a state diagram");
        }
        Ok(())
    }

    fn resolve_vertex(&mut self, name: SourceSlice<'a>, is_source: bool) -> InputResult<VertexId> {
        let mut add =
            |text, kind| self.machine.add_vertex(text, kind, self.region, name.get_span());
        if name.text == "[*]" {
            let (text, kind) =
                if is_source { ("start", VertexKind::Initial) } else { ("end", VertexKind::Final) };
            Ok(*self
                .star_vertices
                .entry((self.region, is_source))
                .or_insert_with(|| add(text, kind)))
        } else if name.text.ends_with("[H]") || name.text.ends_with("[H*]") {
            name.report_unsupported(&format!("the history pseudostate `{}`", name.text))
        } else if name.text.is_empty()
            || !name.text.chars().all(|character| character.is_alphanumeric() || character == '_')
        {
            create_input_error(
                name.get_span(),
                format!("`{}` is not the name of a state", name.text),
            )
        } else {
            Ok(*self
                .vertices_by_name
                .entry(name.text)
                .or_insert_with(|| add(name.text, VertexKind::State)))
        }
    }

    fn parse_declaration(&mut self, line: SourceSlice<'a>) -> InputResult<()> {
        let (name, rest) = line.split_word().1.split_declared_name();
        let id = self.resolve_vertex(name, false)?;
        if self.declared.insert(id) {
            self.machine.vertices[id.0].region = self.region;
        }
        let length = syntax::STATE_DECORATIONS.find(rest.text).map_or(0, |item| item.end());
        let (head, tail) = (
            rest.create_subslice(&rest.text[..length]),
            rest.create_subslice(&rest.text[length..]),
        );
        for stereotype in head.iter_stereotypes().map(str::to_lowercase) {
            self.machine.vertices[id.0].kind = match stereotype.as_str() {
                "choice" => VertexKind::Choice,
                "start" => VertexKind::Initial,
                "end" => VertexKind::Final,
                kind if UNSUPPORTED_KINDS.contains(&kind) => {
                    return line
                        .report_unsupported(&format!("the {kind} pseudostate `{}`", name.text));
                }
                _ => continue,
            };
        }
        if let Some(label) = tail.text.strip_prefix(':') {
            self.parse_description(id, tail.create_subslice(label))?;
        } else if tail.text == "{" {
            self.region_stack.push((self.region, line));
            let first = self
                .machine
                .iter_region_ids()
                .find(|&item| self.machine.get_parent(item) == Some(id));
            self.region = first.unwrap_or_else(|| self.machine.add_region(Some(id)));
        } else if let Some(inside) = tail.text.strip_prefix('{') {
            if inside.trim() != "}" {
                return create_input_error(
                    line.get_span(),
                    "expected a line break after the `{` of a state",
                );
            }
        } else if !tail.text.is_empty() {
            return create_input_error(
                tail.get_span(),
                "expected `:`, `{` or the end of the state declaration",
            );
        }
        Ok(())
    }

    /// Parses the description `label` of `state`: `entry / …`, `exit / …`, an internal transition,
    /// or a remark.
    fn parse_description(&mut self, state: VertexId, label: SourceSlice<'a>) -> InputResult<()> {
        let Some((event, action)) = label.split_at_separator("/") else {
            let description = label.to_spanned_text().text;
            let has_action_syntax = syntax::ACTION_WITHOUT_SLASH.is_match(&description);
            if !has_action_syntax && syntax::GUARDED_TRIGGER.is_match(label.text) {
                return self.parse_transition(state, state, true, Some(label), label);
            } else if has_action_syntax || self.event_names.is_action(&description) {
                let message =
                    "this action needs `entry /`, `exit /` or `trigger /`; put a remark in a note";
                return create_input_error(label.get_span(), message);
            }
            return Ok(());
        };
        let vertex = &mut self.machine.vertices[state.0];
        match event.text.to_lowercase().as_str() {
            "entry" => vertex.entry.push(action.to_spanned_text()),
            "exit" => vertex.exit.push(action.to_spanned_text()),
            "do" => {
                return label.report_unsupported(&format!("the do activity of `{}`", vertex.name));
            }
            _ if action.text == "defer" => {
                return label.report_unsupported(&format!("the deferred event `{}`", event.text));
            }
            _ => self.parse_transition(state, state, true, Some(label), label)?,
        }
        Ok(())
    }

    /// Adds a transition. `label` is `trigger, trigger [guard] / effect`, in which every part is
    /// optional.
    fn parse_transition(
        &mut self,
        source: VertexId,
        target: VertexId,
        internal: bool,
        label: Option<SourceSlice>,
        line: SourceSlice,
    ) -> InputResult<()> {
        let label = label.unwrap_or(line.create_subslice(&line.text[..0]));
        let (events, rest) =
            label.text.split_at(label.text.find(['[', '/']).unwrap_or(label.text.len()));
        let (guard, rest) = match rest
            .strip_prefix('[')
            .map(|rest| label.create_subslice(rest).split_at_separator("]"))
        {
            Some(Some((guard, rest))) => (Some(guard.to_spanned_text()), rest),
            Some(None) => return create_input_error(label.get_span(), "the guard has no `]`"),
            None => (None, label.create_subslice(rest)),
        };
        let (between, effect) = rest.split_at_optional_separator("/");
        if !between.to_spanned_text().text.is_empty() {
            return create_input_error(between.get_span(), "expected `/` before the effect");
        }
        let triggers =
            events.split(',').map(|event| label.create_subslice(event).to_spanned_text());
        let triggers: Vec<_> = triggers.filter(|event| !event.text.is_empty()).collect();
        let is_timed = |text: &str| {
            text.split(['(', ' ']).take(1).any(|keyword| ["after", "at", "when"].contains(&keyword))
        };
        if let Some(event) = triggers.iter().find(|event| is_timed(&event.text)) {
            return label.report_unsupported(&format!("the time or change event `{}`", event.text));
        }
        let (effect, span) =
            (effect.map(SourceSlice::to_spanned_text).into_iter().collect(), line.get_span());
        let transition =
            UmlTransition { source, target, is_internal: internal, triggers, guard, effect, span };
        self.machine.transitions.push(transition);
        Ok(())
    }
}

/// Returns the source and target if `line` is `A --> B`, `A -left[#red]-> B` or `B <-- A`.
fn parse_arrow(line: SourceSlice) -> Option<(SourceSlice, SourceSlice)> {
    let arrow = syntax::TRANSITION_ARROW.captures(line.text)?;
    let range = arrow.get(0)?.range();
    let (left, right) = (
        line.create_subslice(&line.text[..range.start]),
        line.create_subslice(&line.text[range.end..]),
    );
    match (arrow.name("reverse"), arrow.name("forward")) {
        (None, Some(_)) => Some((left, right)),
        (Some(_), None) => Some((right, left)),
        _ => None,
    }
}
