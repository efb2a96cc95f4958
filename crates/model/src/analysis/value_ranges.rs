//! Value range analysis: the possible values of each variable and message field, and so the
//! channels that each expression may denote.
//!
//! Invariant: every value in a reachable state is within its interval. Compiled code uses the
//! intervals to size cells and to omit bounds checks, so an interval may be too wide but never too
//! narrow. The analysis is flow-insensitive: any assignment may execute at any time.

use std::collections::BTreeSet;

use super::Interval;
use crate::ir::interpreter::{Interpreter, State};
use crate::ir::{
    Action, BinaryOp, ChannelTypeId, Expr, IrModel, LValue, MAX_PROCESSES, ProcessTypeId,
    ScalarType, Transfer, VariableId,
};

/// After `WIDENING_ROUND` rounds, a growing interval is widened to a machine type. After
/// `MAX_ROUNDS`, every interval becomes the full range of its declared type.
const WIDENING_ROUND: usize = 4;
const MAX_ROUNDS: usize = 40;

pub struct ValueRanges<'a> {
    pub model: &'a IrModel,
    pub initial_state: State,
    variables: Vec<Interval>,
    fields: Vec<Vec<Interval>>,
    tables: Vec<Interval>,
    /// The value of each global that no edge assigns.
    constants: Vec<Option<Vec<i32>>>,
    /// The possible pids of each process type.
    pids: Vec<Interval>,
    /// The process types that some edge spawns.
    pub spawned_types: BTreeSet<ProcessTypeId>,
    /// Whether any process can be spawned or can exit.
    pub has_variable_process_count: bool,
    /// The types of the persistent channels, which outlive every process that uses them: the global
    /// channels and those of pid 0.
    pub persistent_channels: Vec<ChannelTypeId>,
    local_channel_types: BTreeSet<ChannelTypeId>,
}

/// The static context in which an expression is evaluated.
#[derive(Clone, Copy, Default)]
pub struct EvaluationSite<'a> {
    pub process_type: Option<ProcessTypeId>,
    pub transfer: Option<&'a Transfer>,
    pub instance: Option<&'a ProcessInstance>,
}

/// One instance of a process type, with the values of locals that are constant during its lifetime.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ProcessInstance {
    pub process_type: ProcessTypeId,
    pub pid: usize,
    pub locals: Vec<(VariableId, i32)>,
}

impl EvaluationSite<'_> {
    pub fn from_process_type(process_type: ProcessTypeId) -> Self {
        EvaluationSite { process_type: Some(process_type), ..EvaluationSite::default() }
    }
}

fn compute_enclosing_interval(values: &[i32]) -> Interval {
    values
        .iter()
        .map(|&value| Interval::from_value(value))
        .fold(Interval::EMPTY, Interval::compute_union)
}

impl<'a> ValueRanges<'a> {
    pub fn new(model: &'a IrModel, initial_state: State) -> ValueRanges<'a> {
        let spawned_types: BTreeSet<ProcessTypeId> =
            model.iter_edges().flat_map(|edge| edge.iter_spawned_types()).collect();
        let mut ranges = ValueRanges {
            model,
            variables: vec![Interval::EMPTY; model.variables.len()],
            fields: model
                .channel_types
                .iter()
                .map(|channel_type| vec![Interval::EMPTY; channel_type.fields.len()])
                .collect(),
            tables: model.tables.iter().map(|table| compute_enclosing_interval(table)).collect(),
            constants: Vec::new(),
            pids: vec![Interval::EMPTY; model.process_types.len()],
            has_variable_process_count: !spawned_types.is_empty()
                || model.iter_edges().any(|edge| edge.is_exit()),
            local_channel_types: model
                .process_types
                .iter()
                .flat_map(|process_type| &process_type.channels)
                .map(|channel| channel.channel_type)
                .collect(),
            persistent_channels: model
                .channels
                .iter()
                .chain(
                    initial_state
                        .processes
                        .iter()
                        .take(1)
                        .flat_map(|first| &model[first.process_type].channels),
                )
                .map(|channel| channel.channel_type)
                .collect(),
            spawned_types,
            initial_state,
        };
        ranges.initialize_ranges();
        if (0..MAX_ROUNDS).all(|round| ranges.propagate_assignments(round >= WIDENING_ROUND)) {
            ranges.variables = model
                .variables
                .iter()
                .map(|variable| Interval::from_scalar_type(variable.scalar_type))
                .collect();
            ranges.fields = model
                .channel_types
                .iter()
                .map(|channel_type| {
                    channel_type.fields.iter().copied().map(Interval::from_scalar_type).collect()
                })
                .collect();
        }
        ranges
    }

    fn initialize_ranges(&mut self) {
        let (model, interpreter) = (self.model, Interpreter::new(self.model));
        let mut processes = vec![Vec::new(); model.process_types.len()];
        for (pid, process) in self.initial_state.processes.iter().enumerate() {
            self.pids[process.process_type.0] =
                self.pids[process.process_type.0].compute_union(Interval::from_value(pid as i32));
            processes[process.process_type.0].push(&process.frame);
        }
        for process_type in &self.spawned_types {
            self.pids[process_type.0] = Interval::new(0, MAX_PROCESSES as i64 - 1);
        }
        let mut is_assigned = vec![false; model.variables.len()];
        let setups = model.process_types.iter().flat_map(|process_type| &process_type.setup);
        for action in model.iter_edges().flat_map(|edge| &edge.actions).chain(setups) {
            if let Action::Assign(LValue { variable, .. }, _) | Action::Fill(variable, _) = action {
                is_assigned[variable.0] = true;
            }
        }
        let globals = vec![&self.initial_state.globals];
        for (id, variable) in model.variables.iter().enumerate() {
            let cells = interpreter.get_cell_range(VariableId(id));
            let frames = variable.owner.map_or(&globals, |owner| &processes[owner.0]);
            let values = frames.iter().flat_map(|frame| &frame.cells[cells.clone()]);
            let is_zero_initialized =
                variable.owner.is_some_and(|owner| self.spawned_types.contains(&owner));
            let is_last_mover = model.last_mover == Some(VariableId(id));
            self.variables[id] = match () {
                () if is_last_mover => Interval::from_scalar_type(variable.scalar_type),
                () => values
                    .chain(is_zero_initialized.then_some(&0))
                    .map(|&value| Interval::from_value(value))
                    .fold(Interval::EMPTY, Interval::compute_union),
            };
            let is_constant = variable.owner.is_none() && !is_assigned[id] && !is_last_mover;
            self.constants
                .push(is_constant.then(|| self.initial_state.globals.cells[cells].to_vec()));
        }
        for (variable, values) in &model.initial_values {
            self.variables[variable.0] = compute_enclosing_interval(values);
            self.constants[variable.0] = None;
        }
    }

    /// Applies every assignment and send once, with widening if `widen` is set. Returns whether any
    /// interval grew.
    fn propagate_assignments(&mut self, widen: bool) -> bool {
        let model = self.model;
        let mut has_grown = false;
        let mut extend_interval =
            |interval: &mut Interval, addition: Interval, scalar_type: ScalarType| {
                let joined = interval.compute_union(addition.truncate_to_type(scalar_type));
                if joined != *interval {
                    *interval = if widen {
                        Interval::from_scalar_type(joined.select_storage_type())
                            .truncate_to_type(scalar_type)
                    } else {
                        joined
                    };
                    has_grown = true;
                }
            };
        for id in model.iter_process_type_ids() {
            let setup = self.spawned_types.contains(&id).then_some((None, &model[id].setup));
            let edges = model[id].iter_edges().map(|edge| (edge.transfer.as_ref(), &edge.actions));
            for (transfer, actions) in setup.into_iter().chain(edges) {
                let site = EvaluationSite { transfer, ..EvaluationSite::from_process_type(id) };
                if let Some(Transfer::Send { channel, values, .. }) = transfer {
                    for channel_type in self
                        .list_channel_types(site, channel)
                        .into_iter()
                        .filter(|&channel_type| model[channel_type].fields.len() == values.len())
                    {
                        for (index, value) in values.iter().enumerate() {
                            let value = self.compute_range(site, value);
                            extend_interval(
                                &mut self.fields[channel_type.0][index],
                                value,
                                model[channel_type].fields[index],
                            );
                        }
                    }
                }
                for action in actions {
                    let assigned = match action {
                        Action::Assign(LValue { variable, .. }, value)
                        | Action::Fill(variable, value) => vec![(*variable, value)],
                        Action::Spawn(_, arguments) => arguments
                            .iter()
                            .map(|(lvalue, value)| (lvalue.variable, value))
                            .collect(),
                        _ => continue,
                    };
                    for (variable, value) in assigned {
                        let value = self.compute_range(site, value);
                        extend_interval(
                            &mut self.variables[variable.0],
                            value,
                            model[variable].scalar_type,
                        );
                    }
                }
            }
        }
        has_grown
    }

    pub fn get_variable_range(&self, variable: VariableId) -> Interval {
        self.variables[variable.0]
    }

    pub fn get_field_range(&self, channel_type: ChannelTypeId, index: usize) -> Interval {
        self.fields[channel_type.0][index]
    }

    /// Returns the cells of `variable` if it is a global that never changes.
    pub fn get_constant_cells(&self, variable: VariableId) -> Option<&[i32]> {
        self.constants[variable.0].as_deref()
    }

    pub fn get_pid_range(&self, process_type: ProcessTypeId) -> Interval {
        self.pids[process_type.0]
    }

    /// Returns the possible values of `expr` at `site`, in the states where it raises no error.
    pub fn compute_range(&self, site: EvaluationSite, expr: &Expr) -> Interval {
        let compute_operand_range = |expr: &Expr| self.compute_range(site, expr);
        let global_channel_count = self.model.channels.len() as i64;
        match expr {
            Expr::Constant(value) => Interval::from_value(*value),
            Expr::Load(lvalue) if lvalue.process.is_some() => {
                self.get_variable_range(lvalue.variable).compute_union(Interval::from_value(0))
            }
            Expr::Load(lvalue)
                if let Some(local_value) = site.instance.and_then(|instance| {
                    instance.locals.iter().find(|local| local.0 == lvalue.variable)
                }) =>
            {
                Interval::from_value(local_value.1)
            }
            Expr::Load(lvalue) => {
                let cell = self
                    .get_constant_cells(lvalue.variable)
                    .and_then(|cells| Some(cells[self.find_constant_cell(site, lvalue)?]));
                cell.map_or(self.get_variable_range(lvalue.variable), Interval::from_value)
            }
            Expr::Unary(operator, operand) => compute_operand_range(operand).apply_unary(*operator),
            Expr::Binary(BinaryOp::And | BinaryOp::Or, ..) => Interval::BOOLEAN,
            Expr::Binary(operator, left, right) => {
                compute_operand_range(left).apply_binary(*operator, compute_operand_range(right))
            }
            Expr::Checked(operator, left, right) => {
                compute_operand_range(left).apply_binary(*operator, compute_operand_range(right))
            }
            Expr::RangeChecked(_, low, high) => Interval::new((*low).into(), (*high).into()),
            Expr::Lookup(table, _) => self.tables[*table],
            Expr::Conditional(_, then, otherwise) => {
                compute_operand_range(then).compute_union(compute_operand_range(otherwise))
            }
            Expr::Field(index) => {
                let channel_types = site
                    .transfer
                    .into_iter()
                    .flat_map(|transfer| self.list_channel_types(site, transfer.get_channel()));
                channel_types
                    .filter_map(|channel_type| self.fields[channel_type.0].get(*index).copied())
                    .fold(Interval::EMPTY, Interval::compute_union)
            }
            Expr::GlobalChannel(index) => Interval::from_value(*index as i32 + 1),
            Expr::LocalChannel(_) => Interval::new(global_channel_count + 1, i32::MAX.into()),
            Expr::Length(channel) => {
                let capacities = self
                    .list_channel_types(site, channel)
                    .into_iter()
                    .map(|channel_type| self.model[channel_type].capacity);
                Interval::new(0, capacities.max().unwrap_or(0) as i64)
            }
            Expr::Pid if let Some(instance) = site.instance => {
                Interval::from_value(instance.pid as i32)
            }
            Expr::Pid => site
                .process_type
                .map_or(Interval::ALL, |process_type| self.get_pid_range(process_type)),
            Expr::ProcessCount if self.has_variable_process_count => {
                Interval::new(0, MAX_PROCESSES as i64)
            }
            Expr::ProcessCount => Interval::from_value(self.initial_state.processes.len() as i32),
            Expr::PcValue(_) | Expr::ChoiceValue(_) => Interval::ALL,
            Expr::Full(_)
            | Expr::Poll(..)
            | Expr::Timeout
            | Expr::AtLocation(..)
            | Expr::AnyAtLabel(_)
            | Expr::Enabled(_)
            | Expr::IsPreempted => Interval::BOOLEAN,
        }
    }

    /// Returns the index of `lvalue` among the cells of its variable, if that index is constant.
    pub fn find_constant_cell(&self, site: EvaluationSite, lvalue: &LValue) -> Option<usize> {
        let mut dimensions = lvalue.indices.iter().zip(&self.model[lvalue.variable].dimensions);
        dimensions.try_fold(0, |cell, (index, &length)| {
            let index = usize::try_from(self.compute_range(site, index).get_constant()?)
                .ok()
                .filter(|&index| index < length)?;
            Some(cell * length + index)
        })
    }

    /// Returns the types of the channels that `channel` may denote.
    pub fn list_channel_types(
        &self,
        site: EvaluationSite,
        channel: &Expr,
    ) -> BTreeSet<ChannelTypeId> {
        let (numbers, persistent_channels) =
            (self.compute_range(site, channel), &self.persistent_channels);
        let local = self
            .local_channel_types
            .iter()
            .copied()
            .filter(|_| numbers.get_max() > persistent_channels.len() as i64);
        numbers
            .get_positive_range(persistent_channels.len())
            .map(|number| persistent_channels[number - 1])
            .chain(local)
            .collect()
    }

    pub fn may_be_rendezvous(&self, site: EvaluationSite, channel: &Expr) -> bool {
        self.list_channel_types(site, channel)
            .into_iter()
            .any(|channel_type| self.model[channel_type].capacity == 0)
    }

    /// Returns whether `channel` always denotes a global channel.
    pub fn is_global_channel(&self, site: EvaluationSite, channel: &Expr) -> bool {
        self.compute_range(site, channel)
            .is_subset_of(Interval::new(1, self.model.channels.len() as i64))
    }

    pub fn can_index_fail(&self, site: EvaluationSite, lvalue: &LValue) -> bool {
        let mut dimensions = lvalue.indices.iter().zip(&self.model[lvalue.variable].dimensions);
        dimensions.any(|(index, &length)| !self.compute_range(site, index).is_valid_index(length))
    }

    /// Returns whether evaluating `expr` may raise a run-time error.
    pub fn can_expr_fail(&self, site: EvaluationSite, expr: &Expr) -> bool {
        expr.iter_nodes().any(|node| self.can_node_fail(site, node))
    }

    /// Returns whether the outermost operation of `node` may raise a run-time error.
    pub(super) fn can_node_fail(&self, site: EvaluationSite, node: &Expr) -> bool {
        match node {
            Expr::Load(lvalue) => self.can_index_fail(site, lvalue),
            Expr::Binary(BinaryOp::Divide | BinaryOp::Remainder, _, divisor) => {
                self.compute_range(site, divisor).contains_value(0)
            }
            Expr::Length(channel) | Expr::Full(channel) => !self.is_global_channel(site, channel),
            Expr::Lookup(table, index) => {
                !self.compute_range(site, index).is_valid_index(self.model.tables[*table].len())
            }
            Expr::RangeChecked(..) | Expr::Checked(..) => true,
            Expr::Poll(..) | Expr::Enabled(_) | Expr::IsPreempted => true,
            _ => false,
        }
    }
}
