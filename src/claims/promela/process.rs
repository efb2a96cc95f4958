//! Translates one object's state machine to a Promela process.
//!
//! A step starts the machine, handles a completion event or, if none is pending, dequeues the next
//! event. Transitions may end at pseudostates, and a loop at the end of the step continues until
//! only states are active. So no transition is emitted twice, and parallel regions are entered in
//! every order.

use super::{PromelaWriter, TranslationPlan};
use crate::claims::uml::{
    ClassId, Decision, EventId, ResolvedLanguage, StateMachine, UmlAction, UmlGuard, UmlRegionId,
    UmlTransition, VertexId, VertexKind,
};
use crate::diagnostics::Diagnostic;

const MAX_DEFAULT_QUEUE_CAPACITY: usize = 64;

struct ProcessEmitter<'a> {
    plan: &'a TranslationPlan<'a>,
    class: ClassId,
    machine: &'a StateMachine<ResolvedLanguage>,
}

pub fn emit_process_variables(plan: &TranslationPlan, class: ClassId, writer: &mut PromelaWriter) {
    let (emitter, symbols) = (ProcessEmitter::new(plan, class), plan.symbols);
    writer.emit_line("");
    if emitter.has_queue() {
        writer.emit_line(format!(
            "chan {} = [{}] of {{ mtype }};",
            symbols.get_queue_name(class),
            emitter.get_queue_capacity()
        ));
        writer.emit_line(format!("mtype {};", symbols.get_event_variable(class)));
    }
    for region in emitter.machine.iter_region_ids() {
        let (name, flag) = (
            symbols.get_region_variable(class, region),
            symbols.get_completion_flag(class, region),
        );
        writer.emit_line(format!("short {name}; bool {flag};"));
        for (index, vertex) in emitter.machine.iter_region_vertices(region).enumerate() {
            writer.emit_line(format!(
                "#define {} {}",
                symbols.get_vertex_constant(class, vertex),
                index + 1
            ));
        }
    }
}

pub fn emit_process(plan: &TranslationPlan, class: ClassId, writer: &mut PromelaWriter) {
    let emitter = ProcessEmitter::new(plan, class);
    writer.emit_block(
        &format!("active proctype {}() {{", plan.symbols.get_process_name(class)),
        "}\n",
        |writer| {
            writer.emit_line("bool started;");
            for region in emitter.machine.iter_region_ids() {
                writer.emit_line(format!(
                    "short {};",
                    plan.symbols.get_selection_variable(class, region)
                ));
            }
            writer.emit_line("end: do");
            writer.emit_block(":: atomic {", "}", |writer| {
                writer.emit_block("if", "fi;", |writer| emitter.emit_steps(writer));
                emitter.emit_pseudostate_loop(writer);
            });
            writer.emit_line("od");
        },
    );
}

impl<'a> ProcessEmitter<'a> {
    fn new(plan: &'a TranslationPlan, class: ClassId) -> ProcessEmitter<'a> {
        ProcessEmitter { plan, class, machine: &plan.design[class].machine }
    }

    fn has_queue(&self) -> bool {
        self.plan.iter_received_events(self.class).next().is_some()
    }

    fn get_queue_capacity(&self) -> usize {
        let TranslationPlan { design, scope, queue_capacity: queue, .. } = self.plan;
        let sent =
            scope.classes.iter().flat_map(|&sender| design[sender].machine.iter_sent_events());
        let send_count = sent.filter(|&event| design[event].receiver == self.class).count();
        queue.unwrap_or((2 * send_count).clamp(1, MAX_DEFAULT_QUEUE_CAPACITY))
    }

    fn get_region_variable(&self, region: UmlRegionId) -> &'a str {
        self.plan.symbols.get_region_variable(self.class, region)
    }

    fn get_completion_flag(&self, region: UmlRegionId) -> &'a str {
        self.plan.symbols.get_completion_flag(self.class, region)
    }

    fn format_is_active(&self, vertex: VertexId) -> String {
        self.plan.symbols.format_is_active(self.plan.design, self.class, vertex)
    }

    fn iter_vertices_of_kind(&self, kind: VertexKind) -> impl Iterator<Item = VertexId> {
        self.machine.iter_vertex_ids().filter(move |&id| self.machine[id].kind == kind)
    }

    fn collect_completion_transitions(
        &self,
        source: VertexId,
    ) -> Vec<&'a UmlTransition<ResolvedLanguage>> {
        self.machine
            .iter_outgoing_transitions(source)
            .filter(|transition| transition.triggers.is_empty())
            .collect()
    }

    fn collect_triggered_transitions(
        &self,
        event: EventId,
    ) -> Vec<&'a UmlTransition<ResolvedLanguage>> {
        self.machine
            .transitions
            .iter()
            .filter(|transition| transition.triggers.contains(&event))
            .collect()
    }

    fn emit_steps(&self, writer: &mut PromelaWriter) {
        let TranslationPlan { symbols, watched_calls, watched_events, .. } = self.plan;
        let mut no_pending_call = String::new();
        for &call in watched_calls
            .iter()
            .filter(|&&item| self.machine.iter_sent_events().any(|sent| sent == item))
        {
            let flag = symbols.get_call_flag(self.class, call);
            writer.emit_option(flag, |writer| writer.emit_line(format!("{flag} = false;")));
            no_pending_call += &format!("!{flag} && ");
        }
        writer.emit_option("ready && !started", |writer| {
            writer.emit_line("started = true;");
            self.machine
                .collect_regions(None)
                .into_iter()
                .for_each(|item| self.emit_default_entry(item, writer));
        });
        let mut idle_condition = format!("{no_pending_call}started");
        for state in self.iter_vertices_of_kind(VertexKind::State) {
            let (flag, transitions) = (
                self.get_completion_flag(self.machine[state].region),
                self.collect_completion_transitions(state),
            );
            if !transitions.is_empty() {
                writer.emit_option(
                    &format!("{no_pending_call}{flag} && {}", self.format_is_active(state)),
                    |writer| {
                        writer.emit_line(format!("{flag} = false;"));
                        self.emit_transition_choice(&transitions, None, writer, |_| {});
                    },
                );
            }
        }
        if !self.has_queue() {
            return;
        }
        self.machine
            .iter_region_ids()
            .for_each(|item| idle_condition += &format!(" && !{}", self.get_completion_flag(item)));
        let (queue, event) =
            (symbols.get_queue_name(self.class), symbols.get_event_variable(self.class));
        let is_watched =
            self.plan.iter_received_events(self.class).any(|item| watched_events.contains(&item));
        writer.emit_option(
            &format!("{idle_condition} && {event} == 0 && len({queue}) > 0"),
            |writer| {
                writer.emit_line(format!("{queue}?{event};"));
                if !is_watched {
                    self.emit_dispatch(writer);
                }
            },
        );
        if is_watched {
            writer.emit_option(&format!("{event} != 0"), |writer| self.emit_dispatch(writer));
        }
    }

    /// Emits the dispatch of the current event. An event that enables no transition is dropped.
    fn emit_dispatch(&self, writer: &mut PromelaWriter) {
        let variable = self.plan.symbols.get_event_variable(self.class);
        writer.emit_block("if", "fi;", |writer| {
            for event in self.plan.iter_received_events(self.class) {
                let transitions = self.collect_triggered_transitions(event);
                let Some(first) = transitions.first() else { continue };
                let region = self.machine[first.source].region;
                writer.emit_option(
                    &format!("{variable} == {}", self.plan.symbols.get_message_name(event)),
                    |writer| {
                        if transitions
                            .iter()
                            .all(|transition| self.machine[transition.source].region == region)
                        {
                            self.emit_transition_choice(&transitions, Some(event), writer, |_| {});
                        } else {
                            self.emit_selection(&transitions, writer);
                            self.emit_selected_transitions(&transitions, event, writer);
                        }
                    },
                );
            }
            writer.emit_option("else", |_| {});
        });
        writer.emit_line(format!("{variable} = 0;"));
    }

    /// Returns the guard of `transition`. `else` is true if no transition of `alternatives` with
    /// the same source is enabled.
    fn format_guard(
        &self,
        transition: &UmlTransition<ResolvedLanguage>,
        alternatives: &[&UmlTransition<ResolvedLanguage>],
    ) -> String {
        let format_explicit_guard =
            |alternative: &UmlTransition<ResolvedLanguage>| match &alternative.guard {
                Some(UmlGuard::When(condition)) => {
                    Some(format!("({})", self.plan.symbols.format_expression(condition)))
                }
                Some(UmlGuard::Else) => None,
                None => Some("true".into()),
            };
        format_explicit_guard(transition).unwrap_or_else(|| {
            let alternatives =
                alternatives.iter().filter(|alternative| alternative.source == transition.source);
            format!(
                "!({})",
                join_conditions(
                    alternatives.filter_map(|alternative| format_explicit_guard(alternative)),
                    " || ",
                    "false"
                )
            )
        })
    }

    fn format_is_enabled(
        &self,
        transition: &UmlTransition<ResolvedLanguage>,
        alternatives: &[&UmlTransition<ResolvedLanguage>],
    ) -> String {
        format!(
            "{} && {}",
            self.format_is_active(transition.source),
            self.format_guard(transition, alternatives)
        )
    }

    fn emit_transition_choice(
        &self,
        transitions: &[&UmlTransition<ResolvedLanguage>],
        event: Option<EventId>,
        writer: &mut PromelaWriter,
        emit_else: impl FnOnce(&mut PromelaWriter),
    ) {
        writer.emit_block("if", "fi;", |writer| {
            for transition in transitions {
                let condition = match event {
                    Some(_) => self.format_is_enabled(transition, transitions),
                    None => self.format_guard(transition, transitions),
                };
                writer.emit_option(&condition, |writer| {
                    self.emit_transition(transition, event, writer)
                });
            }
            if event.is_some()
                || transitions
                    .iter()
                    .all(|candidate| matches!(candidate.guard, Some(UmlGuard::When(_))))
            {
                writer.emit_option("else", emit_else);
            }
        });
    }

    /// Emits the selection of one enabled transition per region, before any fires. Inner states
    /// have priority.
    fn emit_selection(
        &self,
        transitions: &[&UmlTransition<ResolvedLanguage>],
        writer: &mut PromelaWriter,
    ) {
        let machine = self.machine;
        let mut sources: Vec<VertexId> =
            transitions.iter().map(|candidate| candidate.source).collect();
        sources.sort_by_key(|&id| (std::cmp::Reverse(machine.iter_ancestors(id).count()), id));
        sources.dedup();
        for &source in &sources {
            let inner = sources.iter().filter(|&&candidate| {
                machine.iter_ancestors(candidate).skip(1).any(|candidate| candidate == source)
            });
            let no_inner_selection: String = inner
                .map(|&candidate| format!("{} == 0 && ", self.get_selection_variable(candidate)))
                .collect();
            writer.emit_block("if", "fi;", |writer| {
                for (index, candidate) in
                    transitions.iter().enumerate().filter(|candidate| candidate.1.source == source)
                {
                    writer.emit_option(
                        &format!(
                            "{no_inner_selection}{}",
                            self.format_is_enabled(candidate, transitions)
                        ),
                        |writer| {
                            writer.emit_line(format!(
                                "{} = {};",
                                self.get_selection_variable(source),
                                index + 1
                            ));
                        },
                    );
                }
                writer.emit_option("else", |_| {});
            });
        }
    }

    fn get_selection_variable(&self, source: VertexId) -> &str {
        self.plan.symbols.get_selection_variable(self.class, self.machine[source].region)
    }

    /// Emits the firing of the selected `transitions` in every order. If one transition exits the
    /// source state of another, only the first to fire is executed.
    fn emit_selected_transitions(
        &self,
        transitions: &[&UmlTransition<ResolvedLanguage>],
        event: EventId,
        writer: &mut PromelaWriter,
    ) {
        let exits_source_of =
            |first_transition: &UmlTransition<ResolvedLanguage>,
             other: &UmlTransition<ResolvedLanguage>| {
                let exited_vertex = self.find_exited_vertex(first_transition);
                self.machine.iter_ancestors(other.source).any(|state| Some(state) == exited_vertex)
            };
        writer.emit_block("do", "od;", |writer| {
            for (index, transition) in transitions.iter().enumerate() {
                let selection_variable = self.get_selection_variable(transition.source);
                writer.emit_option(&format!("{selection_variable} == {}", index + 1), |writer| {
                    writer.emit_line(format!("{selection_variable} = 0;"));
                    for (number, other) in (1..).zip(transitions) {
                        let other_variable = self.get_selection_variable(other.source);
                        if other_variable != selection_variable && (exits_source_of(transition, other) || exits_source_of(other, transition)) {
                            writer.emit_line(format!("{other_variable} = ({other_variable} == {number} -> 0 : {other_variable});"));
                        }
                    }
                    self.emit_transition(transition, Some(event), writer);
                });
            }
            writer.emit_line(":: else -> break");
        });
    }

    /// Emits the loop that leaves all active pseudostates. Choices have priority over initial
    /// pseudostates.
    fn emit_pseudostate_loop(&self, writer: &mut PromelaWriter) {
        let mut pseudostates = self
            .iter_vertices_of_kind(VertexKind::Initial)
            .chain(self.iter_vertices_of_kind(VertexKind::Choice));
        if pseudostates.all(|id| self.find_trivial_initial_transition(id).is_some()) {
            return;
        }
        let options = |kind: VertexKind, writer: &mut PromelaWriter| {
            for id in self
                .iter_vertices_of_kind(kind)
                .filter(|&id| self.find_trivial_initial_transition(id).is_none())
            {
                let (vertex, transitions) =
                    (&self.machine[id], self.collect_completion_transitions(id));
                if transitions.is_empty() {
                    continue;
                }
                writer.emit_option(&self.format_is_active(id), |writer| {
                    self.emit_transition_choice(&transitions, None, writer, |writer| {
                        // A region whose initial transition is not enabled never starts.
                        writer
                            .emit_line(format!("{} = 0;", self.get_region_variable(vertex.region)));
                        if kind == VertexKind::Choice {
                            let message = format!(
                                "the choice `{}` can be reached with no branch enabled",
                                vertex.name
                            );
                            writer.emit_design_error(
                                Diagnostic::new_error(vertex.span, message)
                                    .with_help("add a branch `[else]`"),
                            );
                        }
                    });
                });
            }
        };
        let starts = self
            .iter_vertices_of_kind(VertexKind::Initial)
            .filter(|&id| self.find_trivial_initial_transition(id).is_none());
        let starts = join_conditions(starts.map(|id| self.format_is_active(id)), " || ", "false");
        writer.emit_block("do", "od;", |writer| {
            options(VertexKind::Choice, writer);
            writer.emit_option("else", |writer| {
                writer.emit_block("if", "fi;", |writer| {
                    options(VertexKind::Initial, writer);
                    writer.emit_line(format!(":: !({starts}) -> break"));
                });
            });
        });
        writer.emit_line("skip");
    }

    /// Returns the only transition from `initial`, if it has no guard, effect or entry action and
    /// can therefore be inlined.
    fn find_trivial_initial_transition(
        &self,
        initial: VertexId,
    ) -> Option<&'a UmlTransition<ResolvedLanguage>> {
        let &[transition] = &self.collect_completion_transitions(initial)[..] else { return None };
        let (source, target) = (&self.machine[initial], &self.machine[transition.target]);
        let is_trivial = source.kind == VertexKind::Initial
            && transition.guard.is_none()
            && transition.effect.is_empty()
            && target.region == source.region
            && target.kind != VertexKind::Choice
            && target.entry.is_empty();
        is_trivial.then_some(transition)
    }

    /// Returns the outermost vertex that `transition` exits.
    fn find_exited_vertex(&self, transition: &UmlTransition<ResolvedLanguage>) -> Option<VertexId> {
        let region =
            self.machine.find_common_region(transition).filter(|_| !transition.is_internal)?;
        self.machine.find_ancestor_in_region(transition.source, region)
    }

    fn emit_transition(
        &self,
        transition: &UmlTransition<ResolvedLanguage>,
        event: Option<EventId>,
        writer: &mut PromelaWriter,
    ) {
        let TranslationPlan { design, symbols, .. } = self.plan;
        let [source, target] = [transition.source, transition.target];
        let mut description = format!(
            "{}: {} -> {}",
            design[self.class].name, self.machine[source].name, self.machine[target].name
        );
        description.extend(event.map(|event| format!(" on {}", design.format_event_name(event))));
        description.extend(transition.guard.as_ref().map(|guard| match guard {
            UmlGuard::When(condition) => format!(" [{}]", condition.format_for_design(design)),
            UmlGuard::Else => " [else]".into(),
        }));
        let effects = transition.effect.iter().map(|action| match action {
            UmlAction::Assign(id, value) => {
                format!(
                    "{} = {}",
                    design.format_attribute_name(*id),
                    value.format_for_design(design)
                )
            }
            UmlAction::Send(event) => design.format_event_name(*event),
        });
        description.extend(
            effects.reduce(|all, next| format!("{all}; {next}")).map(|all| format!(" / {all}")),
        );
        let [from, to] = [source, target].map(|id| symbols.get_vertex_constant(self.class, id));
        writer.emit_transition_marker(&format!("{from} -> {to}"), description);
        let exited_vertex = self.find_exited_vertex(transition);
        exited_vertex.into_iter().for_each(|vertex| self.emit_exit(vertex, writer));
        self.emit_actions(&transition.effect, writer);
        if let Some(path) = exited_vertex.and(self.machine.compute_entry_path(transition)) {
            self.emit_entry(&path, writer);
        }
    }

    fn emit_exit(&self, vertex: VertexId, writer: &mut PromelaWriter) {
        let machine = self.machine;
        let regions = machine.collect_regions(Some(vertex));
        let has_exit_action = |id: VertexId| {
            let mut all = machine.iter_vertex_ids();
            all.any(|element_id| {
                !machine[element_id].exit.is_empty()
                    && machine.iter_ancestors(element_id).any(|element_id| element_id == id)
            })
        };
        let inner = regions.iter().flat_map(|&region| machine.iter_region_vertices(region));
        let active: Vec<VertexId> = inner.filter(|&id| has_exit_action(id)).collect();
        if !active.is_empty() {
            writer.emit_block("do", "od;", |writer| {
                active.iter().for_each(|&id| {
                    writer.emit_option(&self.format_is_active(id), |writer| {
                        self.emit_exit(id, writer)
                    })
                });
                writer.emit_line(":: else -> break");
            });
        }
        let is_inside = |&element_id: &UmlRegionId| {
            machine.get_parent(element_id).is_some_and(|parent| {
                machine.iter_ancestors(parent).any(|element_id| element_id == vertex)
            })
        };
        for region in machine.iter_region_ids().filter(is_inside).chain([machine[vertex].region]) {
            writer.emit_line(format!(
                "{} = 0; {} = false;",
                self.get_region_variable(region),
                self.get_completion_flag(region)
            ));
        }
        self.emit_actions(&machine[vertex].exit, writer);
    }

    fn emit_activation(&self, id: VertexId, writer: &mut PromelaWriter) {
        let value = self.plan.symbols.get_vertex_constant(self.class, id);
        writer
            .emit_line(format!("{} = {value};", self.get_region_variable(self.machine[id].region)));
    }

    /// Emits the entry of the vertices in `path`, outermost first, and the default entry of their
    /// other regions.
    fn emit_entry(&self, path: &[VertexId], writer: &mut PromelaWriter) {
        let Some((&id, rest)) = path.split_first() else { return };
        let (vertex, regions) = (&self.machine[id], self.machine.collect_regions(Some(id)));
        self.emit_activation(id, writer);
        self.emit_actions(&vertex.entry, writer);
        match (vertex.kind, self.machine.get_parent(vertex.region)) {
            (VertexKind::State, _) if regions.is_empty() => {
                self.emit_completion(id, "true", writer)
            }
            (VertexKind::Final, Some(parent)) => {
                let format_is_final = |region: UmlRegionId| {
                    let finals = self
                        .iter_vertices_of_kind(VertexKind::Final)
                        .filter(|&final_state| self.machine[final_state].region == region);
                    format!(
                        "({})",
                        join_conditions(
                            finals.map(|final_state| self.format_is_active(final_state)),
                            " || ",
                            "false"
                        )
                    )
                };
                let all =
                    self.machine.collect_regions(Some(parent)).into_iter().map(format_is_final);
                self.emit_completion(parent, &join_conditions(all, " && ", "true"), writer);
            }
            _ => {}
        }
        for region in regions {
            match rest.first() {
                Some(&next) if self.machine[next].region == region => self.emit_entry(rest, writer),
                _ => self.emit_default_entry(region, writer),
            }
        }
    }

    fn emit_completion(&self, state: VertexId, condition: &str, writer: &mut PromelaWriter) {
        if !self.collect_completion_transitions(state).is_empty() {
            writer.emit_line(format!(
                "{} = {condition};",
                self.get_completion_flag(self.machine[state].region)
            ));
        }
    }

    fn emit_default_entry(&self, region: UmlRegionId, writer: &mut PromelaWriter) {
        let Some(initial) = self.machine.find_initial_vertex(region) else { return };
        match self.find_trivial_initial_transition(initial) {
            Some(transition) => self.emit_entry(&[transition.target], writer),
            None => self.emit_activation(initial, writer),
        }
    }

    fn emit_actions(&self, actions: &[UmlAction], writer: &mut PromelaWriter) {
        let TranslationPlan { symbols, scope, .. } = self.plan;
        for action in actions {
            match action {
                UmlAction::Assign(target, _) if scope.freed.contains(target) => {}
                UmlAction::Assign(target, value) => {
                    writer.emit_line(format!(
                        "{} = {};",
                        symbols.get_attribute_variable(*target),
                        symbols.format_expression(value)
                    ));
                }
                UmlAction::Send(event) => self.emit_send(*event, writer),
            }
        }
    }

    fn emit_send(&self, event: EventId, writer: &mut PromelaWriter) {
        let TranslationPlan { design, symbols, scope, decisions, watched_calls, .. } = self.plan;
        let receiver = ProcessEmitter::new(self.plan, design[event].receiver);
        if !scope.classes.contains(&receiver.class) {
            return;
        }
        if decisions.contains(&Decision::Call(event)) {
            writer.emit_line(format!(
                "{} = true;",
                symbols.get_decision_variable(Decision::Call(event))
            ));
        }
        if watched_calls.contains(&event) {
            writer.emit_line(format!("{} = true;", symbols.get_call_flag(self.class, event)));
        }
        let (queue, capacity) =
            (symbols.get_queue_name(receiver.class), receiver.get_queue_capacity());
        writer.emit_block("if", "fi;", |writer| {
            // An event that triggers no transition is enqueued at most once, so a loop cannot
            // overflow the queue.
            let mut not_queued_condition = String::new();
            if receiver.collect_triggered_transitions(event).is_empty() {
                writer.emit_option(&symbols.format_is_queued(design, event), |_| {});
                not_queued_condition =
                    format!("!({}) && ", symbols.format_is_queued(design, event));
            }
            writer.emit_option(
                &format!("{not_queued_condition}len({queue}) < {capacity}"),
                |writer| {
                    writer.emit_line(format!("{queue}!{};", symbols.get_message_name(event)));
                },
            );
            writer.emit_option(
                &format!("{not_queued_condition}len({queue}) == {capacity}"),
                |writer| {
                    let name = &design[receiver.class].name;
                    let message =
                        format!("the event queue of {name} overflows its capacity of {capacity}");
                    let help = "increase --queue, or make the sender wait for a reply";
                    writer.emit_design_error(Diagnostic::new_error(None, message).with_help(help));
                },
            );
        });
    }
}

fn join_conditions(
    parts: impl Iterator<Item = String>,
    separator: &str,
    default_text: &str,
) -> String {
    parts.reduce(|all, next| all + separator + &next).unwrap_or_else(|| default_text.into())
}
