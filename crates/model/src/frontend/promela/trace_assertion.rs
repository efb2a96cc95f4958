//! `trace` and `notrace` assertions: an automaton over sends and receives, which instruments the
//! edges that perform them.
//!
//! The automaton's state is a global variable. An event is in scope if the assertion contains the
//! same operation on the same channel. The receiver handles both events of a rendezvous, the send
//! first.

use foldhash::{HashMap, HashSet};

use super::syntax::{ProcessRole, ProcessSyntax};
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult, create_error};
use crate::frontend::operator::build_balanced_tree;
use crate::ir::{
    Action, BinaryOp, ChannelTypeId, Expr, IrModel, LValue, Location, Transfer, UnaryOp,
    VariableId, count_nodes,
};

pub struct TraceAssertion<'a> {
    pub syntax: &'a ProcessSyntax,
    /// The locations of the assertion. Index 0 is the initial location.
    pub locations: Vec<Location>,
    pub state_variable: VariableId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ChannelOperation {
    BufferedSend,
    RendezvousSend,
    Receive,
}

struct ChannelEvent {
    operation: ChannelOperation,
    channel: Expr,
    fields: Vec<Option<Expr>>,
}

struct TraceTransition {
    from: usize,
    to: usize,
    /// `None` for a jump that opens an option, which matches any event in scope.
    event: Option<ChannelEvent>,
}

struct TraceMonitor {
    transitions: Vec<TraceTransition>,
    position: LValue,
    /// For `notrace`, the location of the closing brace, which is also the sink state after a
    /// mismatch.
    forbidden_end: Option<usize>,
}

pub fn instrument_edges(
    model: &mut IrModel,
    assertion: TraceAssertion,
    channel_types: &HashMap<VariableId, ChannelTypeId>,
    diagnostics: &mut DiagnosticSink,
) -> FrontendResult<()> {
    let TraceAssertion { syntax: written, locations, state_variable: position } = assertion;
    let span = written.name.span;
    if locations.iter().any(|location| location.accept || location.progress) {
        return create_error(
            span,
            "`accept` and `progress` labels in a trace assertion are not supported",
        );
    }
    let end =
        locations.iter().position(|location| location.edges.is_empty()).unwrap_or(locations.len());
    let mut transitions = Vec::new();
    for (from, location) in locations.iter().enumerate() {
        for edge in &location.edges {
            let event = match &edge.transfer {
                None => None,
                Some(Transfer::Receive { channel, pattern, .. }) => {
                    let (channel, fields) = (channel.clone(), pattern.fields.clone());
                    Some(ChannelEvent { operation: ChannelOperation::Receive, channel, fields })
                }
                Some(Transfer::Send { channel, values, .. }) => {
                    let format = match channel {
                        Expr::Load(place) => channel_types.get(&place.variable),
                        _ => None,
                    };
                    let operation = match format.map(|&format| model[format].capacity) {
                        Some(0) => ChannelOperation::RendezvousSend,
                        Some(_) => ChannelOperation::BufferedSend,
                        None => {
                            let message = "a channel in a trace assertion needs an initialiser";
                            return create_error(model[edge.statement].span, message);
                        }
                    };
                    let fields = values.iter().cloned().map(Some).collect();
                    Some(ChannelEvent { operation, channel: channel.clone(), fields })
                }
            };
            transitions.push(TraceTransition { from, to: edge.target.0, event });
        }
    }
    let forbidden_end = (written.role == ProcessRole::NoTrace).then_some(end);
    let monitor =
        TraceMonitor { transitions, position: LValue::from_scalar(position), forbidden_end };

    // The last process may terminate in any state of the assertion, but a process may block only at
    // a valid end state of the assertion.
    let unfinished = locations.iter().enumerate().filter(|(_, location)| !location.valid_end);
    let build_position_test = |location_index| {
        Expr::build_binary(
            BinaryOp::Equal,
            Expr::Load(monitor.position.clone()),
            Expr::Constant(location_index),
        )
    };
    let unfinished = build_balanced_tree(
        BinaryOp::Or,
        unfinished.map(|(number, _)| build_position_test(number as i32)).collect(),
    );
    let is_blocked = Expr::build_binary(BinaryOp::And, Expr::ProcessCount, unfinished);
    model.end_conditions.push(Expr::build_unary(UnaryOp::Not, is_blocked));

    let locations =
        model.process_types.iter_mut().flat_map(|process_type| &mut process_type.locations);
    for edge in locations.flat_map(|location| &mut location.edges) {
        let actions = match &edge.transfer {
            Some(Transfer::Send { channel, values, .. }) => {
                monitor.build_monitor_actions(ChannelOperation::BufferedSend, channel, values.len())
            }
            Some(Transfer::Receive { channel, pattern, keep: false }) => {
                [ChannelOperation::RendezvousSend, ChannelOperation::Receive]
                    .into_iter()
                    .flat_map(|operation| {
                        monitor.build_monitor_actions(operation, channel, pattern.fields.len())
                    })
                    .collect()
            }
            _ => continue,
        };
        let cost =
            monitor.transitions.len() + count_nodes(actions.iter().flat_map(Action::get_operands));
        diagnostics.consume_copy_budget(
            cost,
            span,
            "each send and receive checks this assertion",
        )?;
        // Prepend the actions, since a receive may overwrite its own channel variable.
        edge.actions.splice(..0, actions);
    }
    Ok(())
}

impl TraceMonitor {
    /// Returns the actions that check and advance the assertion for an `operation` with
    /// `field_count` fields on `channel`.
    fn build_monitor_actions(
        &self,
        operation: ChannelOperation,
        channel: &Expr,
        field_count: usize,
    ) -> Vec<Action> {
        let equal = |left: &Expr, right| Expr::build_binary(BinaryOp::Equal, left.clone(), right);
        let number = |value: usize| Expr::Constant(value as i32);
        let events = self.transitions.iter().flat_map(|transition| &transition.event);
        let mut seen = HashSet::default();
        let scope: Vec<_> = events
            .filter(|event| event.operation == operation && seen.insert(&event.channel))
            .map(|event| equal(channel, event.channel.clone()))
            .collect();
        if scope.is_empty() {
            return Vec::new();
        }

        let position = Expr::Load(self.position.clone());
        let mut matches = Vec::new();
        for TraceTransition { from, to, event } in &self.transitions {
            let mut tests = vec![equal(&position, number(*from))];
            if let Some(event) = event {
                if event.operation != operation || event.fields.len() > field_count {
                    continue;
                }
                tests.push(equal(channel, event.channel.clone()));
                let expected_fields = event.fields.iter().enumerate();
                tests.extend(
                    expected_fields.filter_map(|(index, value)| {
                        Some(equal(value.as_ref()?, Expr::Field(index)))
                    }),
                );
            }
            matches.push((build_balanced_tree(BinaryOp::And, tests), *to));
        }
        let weighted = |weight: &dyn Fn(usize) -> usize| {
            let terms = matches.iter().filter(|(_, to)| weight(*to) > 0);
            let term = |(test, to): &(Expr, usize)| {
                Expr::build_binary(BinaryOp::Multiply, test.clone(), number(weight(*to)))
            };
            build_balanced_tree(BinaryOp::Add, terms.map(term).collect())
        };
        let count = weighted(&|_| 1);
        let (allowed, otherwise) = match self.forbidden_end {
            None => (equal(&count, number(1)), position.clone()),
            Some(end) => {
                let violation_weight = weighted(&|to| if to == end { 2 } else { 1 });
                (Expr::build_binary(BinaryOp::Less, violation_weight, number(2)), number(end))
            }
        };
        let choose = |test: Expr, then: Expr, otherwise: Expr| {
            Expr::Conditional(test.into(), then.into(), otherwise.into())
        };
        let next = choose(equal(&count, number(1)), weighted(&|to| to), otherwise);
        let in_scope = build_balanced_tree(BinaryOp::Or, scope);
        vec![
            Action::Assert(Expr::build_binary(
                BinaryOp::Or,
                Expr::build_unary(UnaryOp::Not, in_scope.clone()),
                allowed,
            )),
            Action::Assign(self.position.clone(), choose(in_scope, next, position)),
        ]
    }
}
