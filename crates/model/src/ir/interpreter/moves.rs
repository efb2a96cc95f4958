//! Enabledness and execution of single statements.

use smallvec::{SmallVec, smallvec};

use super::choices::ChoiceValues;
use super::evaluate::EvaluationScope;
use super::{CLAIM_PID, ChannelMessage, Fault, Interpreter, State, guard_index};
use crate::ir::{
    Action, ChannelType, Edge, Expr, LValue, LocationId, MAX_CHANNELS, MAX_PROCESSES,
    ProcessTypeId, Transfer, VariableId,
};

/// An edge, together with the process that takes it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TransitionInstance {
    pub pid: usize,
    pub process_type: ProcessTypeId,
    pub location: LocationId,
    pub edge_index: usize,
}

/// The execution of one statement, or of the send and the receive of a rendezvous.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Move {
    pub mover: TransitionInstance,
    pub receiver: Option<TransitionInstance>,
    /// The index of the combination of values for the mover's choices, in lexicographic order.
    pub choice_index: usize,
}

/// The side effects of a move that are not part of the state.
#[derive(Clone, Default, Debug)]
pub struct MoveEffects {
    pub assertion_failed: bool,
    /// Each printed format string, with its arguments.
    pub printed: Vec<(String, Vec<i32>)>,
    /// The channel number and the message of the transfer, if any.
    pub transferred_message: Option<(i32, ChannelMessage)>,
}

impl Move {
    /// Returns the move of `mover` without a receiver or choices.
    pub fn from_mover(mover: TransitionInstance) -> Move {
        Move { mover, receiver: None, choice_index: 0 }
    }

    /// Returns the transition whose process may continue atomically: the receiver's in a
    /// rendezvous, otherwise the mover's.
    pub fn get_last_transition(&self) -> TransitionInstance {
        self.receiver.unwrap_or(self.mover)
    }
}

impl<'a> Interpreter<'a> {
    pub fn get_edge(&self, transition: TransitionInstance) -> &'a Edge {
        &self.model[transition.process_type][transition.location].edges[transition.edge_index]
    }

    /// Returns the outgoing edges of the location of process `pid`.
    pub fn iter_transitions(
        &self,
        state: &State,
        pid: usize,
    ) -> impl Iterator<Item = TransitionInstance> + use<> {
        let process = state.get_process(pid);
        let (process_type, location) = (process.process_type, process.location);
        (0..self.get_location(process).edges.len()).map(move |edge| TransitionInstance {
            pid,
            process_type,
            location,
            edge_index: edge,
        })
    }

    /// Returns the outgoing edges of process `pid` that the guard index does not rule out.
    fn iter_candidate_transitions(
        &self,
        state: &State,
        pid: usize,
    ) -> impl Iterator<Item = TransitionInstance> + use<> {
        let process = state.get_process(pid);
        let (process_type, location) = (process.process_type, process.location);
        let get_value = |variable: VariableId| {
            state.get_frame(self.model[variable].owner.map(|_| pid)).cells[self.offsets[variable.0]]
        };
        let guard_indices =
            self.guard_indices.get_or_init(|| guard_index::build_guard_indices(self.model));
        let (all_edges, indexed_edges) = match guard_indices.get(&(process_type, location)) {
            Some(guard_index) => (0..0, guard_index.list_candidate_edges(get_value)),
            None => (0..self.get_location(process).edges.len(), Vec::new()),
        };
        all_edges.chain(indexed_edges).map(move |edge| TransitionInstance {
            pid,
            process_type,
            location,
            edge_index: edge,
        })
    }

    /// Returns the enabled moves of process `pid`, or the first edge whose test raises a run-time
    /// error.
    pub fn list_moves(
        &self,
        state: &State,
        pid: usize,
        timeout: bool,
    ) -> Result<Vec<Move>, (TransitionInstance, Fault)> {
        self.list_moves_in_scope(
            state,
            EvaluationScope { timeout, ..EvaluationScope::from_pid(pid) },
        )
    }

    pub(super) fn list_moves_in_scope(
        &self,
        state: &State,
        scope: EvaluationScope,
    ) -> Result<Vec<Move>, (TransitionInstance, Fault)> {
        self.collect_moves(
            state,
            scope,
            |enabled_move, _| enabled_move,
            |enabled_move| enabled_move.mover,
        )
    }

    pub(super) fn list_moves_with_values(
        &self,
        state: &State,
        scope: EvaluationScope,
    ) -> Result<Vec<(Move, ChoiceValues)>, (TransitionInstance, Fault)> {
        self.collect_moves(
            state,
            scope,
            |enabled_move, values| (enabled_move, values),
            |entry| entry.0.mover,
        )
    }

    /// Returns the result of `create_entry` for each enabled move.
    fn collect_moves<T>(
        &self,
        state: &State,
        scope: EvaluationScope,
        create_entry: impl Fn(Move, ChoiceValues) -> T,
        get_mover: impl Fn(&T) -> TransitionInstance,
    ) -> Result<Vec<T>, (TransitionInstance, Fault)> {
        let mut moves = Vec::new();
        for mover in self.iter_candidate_transitions(state, scope.pid) {
            if !self.is_edge_preempted(mover, moves.iter().map(&get_mover)) {
                for receiver in
                    self.list_receivers(state, scope, mover).map_err(|fault| (mover, fault))?
                {
                    if self.get_edge(mover).choices.is_empty() {
                        moves.push(create_entry(
                            Move { mover, receiver, choice_index: 0 },
                            Some(Vec::new()),
                        ));
                        continue;
                    }
                    let combinations =
                        self.list_combinations(state, scope, &self.get_edge(mover).choices);
                    let combinations =
                        combinations.map_err(|fault| (mover, fault))?.into_iter().enumerate();
                    moves.extend(combinations.map(|(choice, values)| {
                        create_entry(Move { mover, receiver, choice_index: choice }, values)
                    }));
                }
            }
        }
        Ok(moves)
    }

    #[inline(always)]
    fn is_edge_preempted(
        &self,
        transition: TransitionInstance,
        mut enabled: impl Iterator<Item = TransitionInstance>,
    ) -> bool {
        let priority_ranges = &self.get_edge(transition).yields_to;
        !priority_ranges.is_empty()
            && enabled
                .any(|other| priority_ranges.iter().any(|range| range.contains(&other.edge_index)))
    }

    /// Returns one entry for each way to execute `transition`: `None` if it needs no partner,
    /// otherwise the receiver.
    #[inline(always)]
    fn list_receivers(
        &self,
        state: &State,
        scope: EvaluationScope,
        transition: TransitionInstance,
    ) -> Result<SmallVec<[Option<TransitionInstance>; 1]>, Fault> {
        let edge = self.get_edge(transition);
        let enable_if = |enabled: bool| Ok(if enabled { smallvec![None] } else { SmallVec::new() });
        if self.evaluate_expr(state, scope, &edge.guard)? == 0 {
            return enable_if(false);
        }
        match &edge.transfer {
            None => enable_if(true),
            Some(Transfer::Receive { channel, pattern, .. }) => {
                let queue = self.find_queue(state, self.evaluate_expr(state, scope, channel)?)?;
                if !state.get_messages(queue).is_empty() {
                    check_field_count(pattern.fields.len(), queue.channel_type)?;
                }
                enable_if(self.find_message(state, scope, queue, pattern)?.is_some())
            }
            Some(Transfer::Send { channel, values, .. }) => {
                let number = self.evaluate_expr(state, scope, channel)?;
                let queue = self.find_queue(state, number)?;
                if queue.channel_type.capacity > 0 {
                    let has_capacity =
                        state.get_messages(queue).len() < queue.channel_type.capacity;
                    if has_capacity {
                        check_field_count(values.len(), queue.channel_type)?;
                    }
                    return enable_if(has_capacity);
                }
                let message = self.build_message(state, scope, values, queue.channel_type)?;
                let mut receivers = Vec::new();
                for pid in (0..state.processes.len()).filter(|&pid| pid != scope.pid) {
                    receivers.extend(self.list_accepting_edges(
                        state,
                        EvaluationScope { pid, ..scope },
                        number,
                        &message,
                    )?);
                }
                Ok(receivers.into_iter().map(Some).collect())
            }
        }
    }

    /// Returns the edges of process `scope.pid` that accept `message` on the rendezvous channel
    /// `number`.
    fn list_accepting_edges(
        &self,
        state: &State,
        scope: EvaluationScope,
        number: i32,
        message: &ChannelMessage,
    ) -> Result<Vec<TransitionInstance>, Fault> {
        let mut accepting_edges = Vec::new();
        for transition in self.iter_transitions(state, scope.pid) {
            let edge = self.get_edge(transition);
            // An error in the channel expression is raised when the receiver's own moves are
            // computed.
            if let Some(Transfer::Receive { channel, pattern, .. }) = &edge.transfer
                && !self.is_edge_preempted(transition, accepting_edges.iter().copied())
                && self.evaluate_expr(state, scope, channel) == Ok(number)
                && self.evaluate_expr(state, scope, &edge.guard)? != 0
            {
                check_field_count(
                    pattern.fields.len(),
                    self.find_queue(state, number)?.channel_type,
                )?;
                if self
                    .find_first_match(state, scope, std::slice::from_ref(message), pattern)?
                    .is_some()
                {
                    accepting_edges.push(transition);
                }
            }
        }
        Ok(accepting_edges)
    }

    fn build_message(
        &self,
        state: &State,
        scope: EvaluationScope,
        values: &[Expr],
        channel_type: &ChannelType,
    ) -> Result<ChannelMessage, Fault> {
        check_field_count(values.len(), channel_type)?;
        let fields = values.iter().zip(&channel_type.fields);
        fields
            .map(
                |(value, field)| Ok(field.truncate_value(self.evaluate_expr(state, scope, value)?)),
            )
            .collect()
    }

    /// Executes the enabled move `chosen` on `state`, and records its side effects in `effects`.
    pub fn execute_move(
        &self,
        state: &mut State,
        chosen: Move,
        timeout: bool,
        effects: &mut MoveEffects,
    ) -> Result<(), Fault> {
        let scope = EvaluationScope { timeout, ..EvaluationScope::from_pid(chosen.mover.pid) };
        let values = match &self.get_edge(chosen.mover).choices[..] {
            [] => Some(Vec::new()),
            choices => self
                .list_combinations(state, scope, choices)?
                .into_iter()
                .nth(chosen.choice_index)
                .ok_or(Fault::Blocked)?,
        };
        self.execute_move_with_values(state, (chosen, values), timeout, effects)
    }

    #[inline(always)]
    pub(super) fn execute_move_with_values(
        &self,
        state: &mut State,
        (chosen, values): (Move, ChoiceValues),
        timeout: bool,
        effects: &mut MoveEffects,
    ) -> Result<(), Fault> {
        let values = values.ok_or(Fault::Overflow)?;
        let scope = EvaluationScope {
            timeout,
            choice_values: &values,
            ..EvaluationScope::from_pid(chosen.mover.pid)
        };
        effects.transferred_message = match &self.get_edge(chosen.mover).transfer {
            Some(transfer) => Some(self.execute_transfer(state, scope, transfer)?),
            None => None,
        };
        let message =
            effects.transferred_message.as_ref().map_or(Vec::new(), |sent| sent.1.clone());
        let scope = EvaluationScope { message: &message, ..scope };
        if let Some(receiver) = chosen.receiver {
            self.execute_actions(
                state,
                EvaluationScope { pid: receiver.pid, ..scope },
                &self.get_edge(receiver).actions,
                effects,
            )?;
        }
        let edge = self.get_edge(chosen.mover);
        self.execute_actions(state, scope, &edge.actions, effects)?;
        if let Some(receiver) = chosen.receiver {
            state.get_process_mut(receiver.pid).location = self.get_edge(receiver).target;
        }
        if !edge.is_exit() {
            state.get_process_mut(scope.pid).location = edge.target;
        }
        let must_continue = || {
            self.model[chosen.get_last_transition().process_type]
                [self.get_edge(chosen.get_last_transition()).target]
                .must_not_block
        };
        if let Some(variable) =
            self.model.last_mover.filter(|_| scope.pid != CLAIM_PID && !must_continue())
        {
            self.assign_lvalue(
                state,
                scope,
                &LValue::from_scalar(variable),
                chosen.get_last_transition().pid as i32,
            )?;
        }
        Ok(())
    }

    /// Updates the queue of `transfer`. Returns the channel number and the message.
    fn execute_transfer(
        &self,
        state: &mut State,
        scope: EvaluationScope,
        transfer: &Transfer,
    ) -> Result<(i32, ChannelMessage), Fault> {
        let channel = transfer.get_channel();
        let number = self.evaluate_expr(state, scope, channel)?;
        let queue = self.find_queue(state, number)?;
        match transfer {
            Transfer::Send { values, sorted, .. } => {
                let message = self.build_message(state, scope, values, queue.channel_type)?;
                if queue.channel_type.capacity > 0 {
                    let messages = &mut state.get_frame_mut(queue.owner).queues[queue.index];
                    let larger = messages.iter().position(|other| *sorted && *other > message);
                    messages.insert(larger.unwrap_or(messages.len()), message.clone());
                }
                Ok((number, message))
            }
            Transfer::Receive { pattern, keep, .. } => {
                let position =
                    self.find_message(state, scope, queue, pattern)?.ok_or(Fault::Blocked)?;
                let messages = &mut state.get_frame_mut(queue.owner).queues[queue.index];
                Ok((
                    number,
                    if *keep { messages[position].clone() } else { messages.remove(position) },
                ))
            }
        }
    }

    pub(super) fn execute_actions(
        &self,
        state: &mut State,
        scope: EvaluationScope,
        actions: &[Action],
        effects: &mut MoveEffects,
    ) -> Result<(), Fault> {
        for action in actions {
            match action {
                Action::Assign(lvalue, value) => {
                    let value = self.evaluate_expr(state, scope, value)?;
                    self.assign_lvalue(state, scope, lvalue, value)?;
                }
                Action::Fill(id, value) => {
                    let variable = &self.model[*id];
                    let value = variable
                        .scalar_type
                        .truncate_value(self.evaluate_expr(state, scope, value)?);
                    state.get_frame_mut(variable.owner.map(|_| scope.pid)).cells
                        [self.get_cell_range(*id)]
                    .fill(value);
                }
                Action::Assert(condition) => {
                    effects.assertion_failed |= self.evaluate_expr(state, scope, condition)? == 0;
                }
                Action::Print(format, arguments) => {
                    let values =
                        arguments.iter().map(|argument| self.evaluate_expr(state, scope, argument));
                    effects.printed.push((format.clone(), values.collect::<Result<_, _>>()?));
                }
                Action::Spawn(process_type, arguments) => {
                    let values =
                        arguments.iter().map(|(_, value)| self.evaluate_expr(state, scope, value));
                    let values: Vec<i32> = values.collect::<Result<_, _>>()?;
                    if state.processes.len() == MAX_PROCESSES {
                        return Err(Fault::TooManyProcesses);
                    }
                    let local_channel_count = self.model[*process_type].channels.len();
                    if local_channel_count > 0
                        && self.iter_queues(state).count() + local_channel_count > MAX_CHANNELS
                    {
                        return Err(Fault::TooManyChannels);
                    }
                    let child = EvaluationScope { pid: state.processes.len(), ..scope };
                    state.processes.push(self.create_process(*process_type));
                    for ((lvalue, _), value) in arguments.iter().zip(values) {
                        self.assign_lvalue(state, child, lvalue, value)?;
                    }
                    self.execute_actions(state, child, &self.model[*process_type].setup, effects)?;
                }
                Action::Exit => drop(state.processes.pop()),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn assign_lvalue(
        &self,
        state: &mut State,
        scope: EvaluationScope,
        lvalue: &LValue,
        value: i32,
    ) -> Result<(), Fault> {
        if let Some((owner, cell)) = self.locate_cell(state, scope, lvalue)? {
            state.get_frame_mut(owner).cells[cell] =
                self.model[lvalue.variable].scalar_type.truncate_value(value);
        }
        Ok(())
    }
}

fn check_field_count(actual: usize, channel_type: &ChannelType) -> Result<(), Fault> {
    let expected = channel_type.fields.len();
    if actual == expected { Ok(()) } else { Err(Fault::FieldCount { actual, expected }) }
}
