//! Formats the variables and channels of a state under their source names.

use serde::Serialize;

use crate::ir::interpreter::{CLAIM_PID, ChannelMessage, Interpreter, State, VariableFrame};
use crate::ir::{
    ChannelDeclaration, Expr, IrModel, ProcessTypeId, ScalarType, ValueNotation, VariableId,
};

/// The maximum array length for which a list of all values includes the zero elements.
const MAX_LISTED_CELLS: usize = 64;
/// The maximum number of operand values listed for a statement.
const MAX_LISTED_OPERANDS: usize = 24;

/// A cell of a variable, or a channel, with its value.
#[derive(Clone, PartialEq, Eq, Debug, Serialize)]
pub struct ValueBinding {
    /// The owning process, or `None` for a global.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    pub name: String,
    pub value: String,
    /// Whether the variable is reset at the end of the step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
}

impl ValueBinding {
    /// Returns the binding as in `x = 1`. A local variable of any process but `reader` is prefixed
    /// with its process.
    pub fn format_for_process(&self, reader: &str) -> String {
        match self.process.as_deref().filter(|&process| process != reader) {
            Some(process) => format!("{process}:{} = {}", self.name, self.value),
            None => format!("{} = {}", self.name, self.value),
        }
    }
}

pub fn format_process_name(model: &IrModel, state: &State, pid: usize) -> String {
    format_instance_name(model, state.get_process(pid).process_type, pid)
}

pub(super) fn format_instance_name(
    model: &IrModel,
    process_type: ProcessTypeId,
    pid: usize,
) -> String {
    if pid == CLAIM_PID { "never".into() } else { format!("{}[{pid}]", model[process_type].name) }
}

/// Resolves the names and values in one state.
#[derive(Clone, Copy)]
pub(super) struct StateView<'a> {
    pub interpreter: &'a Interpreter<'a>,
    pub state: &'a State,
}

/// The reference against which a frame's values are compared. Equal values are not listed.
#[derive(Clone, Copy)]
enum Baseline<'a> {
    Earlier(&'a VariableFrame),
    Zero,
    /// All values are listed.
    ListAll,
}

impl<'a> StateView<'a> {
    fn get_channels(self, owner: Option<usize>) -> &'a [ChannelDeclaration] {
        let model = self.interpreter.model;
        owner.map_or(&model.channels, |pid| &model[self.state.processes[pid].process_type].channels)
    }

    fn iter_owners(self) -> impl Iterator<Item = Option<usize>> {
        [None].into_iter().chain((0..self.state.processes.len()).map(Some))
    }

    /// Returns the owner of the channel `number`, and the channel's index in that owner's frame.
    fn find_channel(self, number: i32) -> Option<(Option<usize>, usize)> {
        let all = |owner| (0..self.get_channels(owner).len()).map(move |index| (owner, index));
        self.iter_owners().flat_map(all).nth(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    fn create_binding(self, owner: Option<usize>, name: String, value: String) -> ValueBinding {
        let process = owner.map(|pid| format_process_name(self.interpreter.model, self.state, pid));
        ValueBinding { process, name, value, transient: false }
    }

    pub fn format_channel_name(self, number: i32) -> Option<String> {
        let (owner, index) = self.find_channel(number)?;
        let prefix =
            owner.map(|pid| format_process_name(self.interpreter.model, self.state, pid) + ":");
        Some(prefix.unwrap_or_default() + &self.get_channels(owner)[index].name)
    }

    pub fn format_value(self, scalar: ScalarType, value: i32) -> String {
        let name = match (scalar.notation, value) {
            (ValueNotation::Boolean, 0 | 1) => Some((value == 1).to_string()),
            (ValueNotation::Enumeration(id), 1..) => {
                self.interpreter.model[id].names.get(value as usize - 1).cloned()
            }
            (ValueNotation::ChannelDeclaration, _) => self.format_channel_name(value),
            _ => None,
        };
        name.unwrap_or_else(|| value.to_string())
    }

    fn format_fields(self, channel: &ChannelDeclaration, message: &ChannelMessage) -> String {
        let fields = self.interpreter.model[channel.channel_type].fields.iter().zip(message);
        fields
            .map(|(&scalar, &field)| self.format_value(scalar, field))
            .collect::<Vec<_>>()
            .join(",")
    }

    /// Returns the fields of `message`, formatted with the field types of the channel `number`.
    pub fn format_message(self, number: i32, message: &ChannelMessage) -> Option<String> {
        let (owner, index) = self.find_channel(number)?;
        Some(self.format_fields(&self.get_channels(owner)[index], message))
    }

    fn create_queue_binding(self, owner: Option<usize>, index: usize) -> ValueBinding {
        let (channel, messages) =
            (&self.get_channels(owner)[index], &self.state.get_frame(owner).queues[index]);
        let contents = match messages.is_empty() {
            true => "empty".into(),
            false => messages
                .iter()
                .map(|message| format!("[{}]", self.format_fields(channel, message)))
                .collect(),
        };
        self.create_binding(owner, channel.name.clone(), contents)
    }

    /// Returns the binding of the element of the variable `id` at `indices`, named as in
    /// `grid[1].row[0]`.
    fn create_cell_binding(
        self,
        owner: Option<usize>,
        id: VariableId,
        indices: impl Iterator<Item = usize>,
        value: i32,
    ) -> ValueBinding {
        let variable = &self.interpreter.model[id];
        let name = indices.fold(variable.name.clone(), |name, index| {
            name.replacen("[]", &format!("[{index}]"), 1)
        });
        ValueBinding {
            transient: variable.is_transient,
            ..self.create_binding(owner, name, self.format_value(variable.scalar_type, value))
        }
    }

    fn list_frame_bindings(self, owner: Option<usize>, baseline: Baseline) -> Vec<ValueBinding> {
        let (model, frame) = (self.interpreter.model, self.state.get_frame(owner));
        let mut bindings = Vec::new();
        if matches!(baseline, Baseline::Earlier(earlier) if earlier == frame) {
            return bindings;
        }
        let process_type = owner.map(|pid| self.state.processes[pid].process_type);
        for id in
            (0..model.variables.len()).map(VariableId).filter(|&id| model[id].owner == process_type)
        {
            let (variable, cells) = (&model[id], self.interpreter.get_cell_range(id));
            for (index, cell) in cells.clone().enumerate() {
                let value = frame.cells[cell];
                let is_listed = match baseline {
                    Baseline::Earlier(earlier) => value != earlier.cells[cell],
                    Baseline::ListAll if cells.len() <= MAX_LISTED_CELLS => !variable.is_transient,
                    _ => value != 0,
                };
                if is_listed {
                    let indices =
                        variable.dimensions.iter().scan(cells.len(), |stride, &length| {
                            *stride /= length;
                            Some(index / *stride % length)
                        });
                    let binding = self.create_cell_binding(owner, id, indices, value);
                    // Omit a channel variable that still refers to the channel declared with it.
                    let referenced_channel = (variable.scalar_type.notation
                        == ValueNotation::ChannelDeclaration)
                        .then(|| self.find_channel(value));
                    let is_declared_channel = |(channel_owner, channel_index): (_, usize)| {
                        channel_owner == owner
                            && self.get_channels(channel_owner)[channel_index].name == binding.name
                    };
                    if !referenced_channel.flatten().is_some_and(is_declared_channel) {
                        bindings.push(binding);
                    }
                }
            }
        }
        let is_listed = |&index: &usize| match baseline {
            Baseline::Earlier(earlier) => earlier.queues[index] != frame.queues[index],
            Baseline::Zero => !frame.queues[index].is_empty(),
            Baseline::ListAll => model[self.get_channels(owner)[index].channel_type].capacity > 0,
        };
        bindings.extend(
            (0..frame.queues.len())
                .filter(is_listed)
                .map(|index| self.create_queue_binding(owner, index)),
        );
        bindings
    }

    /// Returns the bindings that differ from the state `before`, or from zero if it is `None`.
    pub fn list_changes(self, before: Option<&State>) -> Vec<ValueBinding> {
        let changes = |owner: Option<usize>| {
            let earlier =
                before.filter(|before| owner.is_none_or(|pid| pid < before.processes.len()));
            self.list_frame_bindings(
                owner,
                earlier.map_or(Baseline::Zero, |state| Baseline::Earlier(state.get_frame(owner))),
            )
        };
        self.iter_owners().flat_map(changes).collect()
    }

    /// Returns the local bindings of the process `owner`, or the global bindings if it is `None`.
    pub fn list_bindings(self, owner: Option<usize>) -> Vec<ValueBinding> {
        self.list_frame_bindings(owner, Baseline::ListAll)
    }

    /// Returns the distinct variables and channels that `exprs` read in the process `pid`.
    pub fn list_operands<'e>(
        self,
        pid: usize,
        exprs: impl Iterator<Item = &'e Expr>,
    ) -> Vec<ValueBinding> {
        let (model, state) = (self.interpreter.model, self.state);
        let value = |expr: &Expr| self.interpreter.evaluate_for_process(state, pid, expr).ok();
        let queue = |number: i32| {
            let (owner, index) = self.find_channel(number)?;
            (model[self.get_channels(owner)[index].channel_type].capacity > 0)
                .then(|| self.create_queue_binding(owner, index))
        };
        let read = |expr: &Expr| match expr {
            // Message fields and chosen values are unavailable after their statement has executed.
            _ if expr
                .iter_nodes()
                .any(|node| matches!(node, Expr::Field(_) | Expr::ChoiceValue(_))) =>
            {
                None
            }
            Expr::GlobalChannel(_) | Expr::LocalChannel(_) => queue(value(expr)?),
            Expr::Load(place)
                if model[place.variable].scalar_type.notation
                    == ValueNotation::ChannelDeclaration =>
            {
                queue(value(expr)?)
            }
            Expr::Load(place) => {
                let owner = match &place.process {
                    None => model[place.variable].owner.map(|_| pid),
                    Some(other) => {
                        let requested_pid = other.pid.as_deref().map(value);
                        let is_referenced = |&pid: &usize| {
                            requested_pid
                                .is_none_or(|requested_pid| requested_pid == Some(pid as i32))
                        };
                        let mut referenced_pids = (0..state.processes.len()).filter(is_referenced);
                        Some(
                            referenced_pids.find(|&pid| {
                                state.processes[pid].process_type == other.process_type
                            })?,
                        )
                    }
                };
                let indices = place.indices.iter().filter_map(value).map(|index| index as usize);
                Some(self.create_cell_binding(owner, place.variable, indices, value(expr)?))
            }
            _ => None,
        };
        let mut bindings = Vec::new();
        for expr in exprs {
            let nodes: Vec<&Expr> = expr.iter_nodes().take(MAX_LISTED_OPERANDS * 8).collect();
            for binding in nodes.into_iter().rev().filter_map(read) {
                if bindings.len() < MAX_LISTED_OPERANDS && !bindings.contains(&binding) {
                    bindings.push(binding);
                }
            }
        }
        bindings
    }
}

/// Returns the bindings of every variable and buffered channel of `state`.
pub fn list_all_bindings(interpreter: &Interpreter, state: &State) -> Vec<ValueBinding> {
    let view = StateView { interpreter, state };
    view.iter_owners().flat_map(|owner| view.list_bindings(owner)).collect()
}
