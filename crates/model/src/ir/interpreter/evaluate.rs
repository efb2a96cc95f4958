//! Evaluation of expressions.

use super::state::QueueRef;
use super::{ChannelMessage, Fault, Interpreter, State};
use crate::ir::{BinaryOp, Expr, LValue, LocationLabel, MAX_PROCESSES, MessagePattern, ProcessRef};

/// The inputs of an expression other than the state.
#[derive(Clone, Copy)]
pub(super) struct EvaluationScope<'a> {
    pub pid: usize,
    pub timeout: bool,
    pub message: &'a [i32],
    pub choice_values: &'a [i32],
    /// The nesting depth of enabledness queries.
    pub query_depth: usize,
}

impl EvaluationScope<'_> {
    pub fn from_pid(pid: usize) -> Self {
        EvaluationScope { pid, timeout: false, message: &[], choice_values: &[], query_depth: 0 }
    }
}

impl Interpreter<'_> {
    /// Returns the value of `expr` in `state`. Constants and scalars, the most common cases, are
    /// evaluated inline.
    #[inline(always)]
    pub(super) fn evaluate_expr(
        &self,
        state: &State,
        scope: EvaluationScope,
        expr: &Expr,
    ) -> Result<i32, Fault> {
        match expr {
            Expr::Constant(constant) => Ok(*constant),
            Expr::Load(lvalue) if lvalue.indices.is_empty() && lvalue.process.is_none() => {
                let owner = self.model[lvalue.variable].owner.map(|_| scope.pid);
                Ok(state.get_frame(owner).cells[self.offsets[lvalue.variable.0]])
            }
            _ => self.evaluate_compound_expr(state, &scope, expr),
        }
    }

    fn evaluate_compound_expr(
        &self,
        state: &State,
        &scope: &EvaluationScope,
        expr: &Expr,
    ) -> Result<i32, Fault> {
        let value = |expr: &Expr| self.evaluate_expr(state, scope, expr);
        let queue = |expr: &Expr| self.find_queue(state, value(expr)?);
        Ok(match expr {
            Expr::Constant(constant) => *constant,
            Expr::Load(lvalue) => self
                .locate_cell(state, scope, lvalue)?
                .map_or(0, |(owner, cell)| state.get_frame(owner).cells[cell]),
            Expr::Unary(operator, operand) => operator.apply_to_operand(value(operand)?),
            Expr::Binary(operator, left, right) => match (operator, value(left)?) {
                (BinaryOp::And, 0) => 0,
                (BinaryOp::Or, left) if left != 0 => 1,
                (_, left) => {
                    operator.apply_to_operands(left, value(right)?).ok_or(Fault::DivisionByZero)?
                }
            },
            Expr::Conditional(condition, then, otherwise) => {
                value(if value(condition)? != 0 { then } else { otherwise })?
            }
            Expr::Checked(operator, left, right) => match (value(left)?, value(right)?) {
                (left, right) if operator.is_overflow(left, right) => return Err(Fault::Overflow),
                (left, right) => {
                    operator.apply_to_operands(left, right).ok_or(Fault::DivisionByZero)?
                }
            },
            &Expr::RangeChecked(ref operand, low, high) => match value(operand)? {
                value if (low..=high).contains(&value) => value,
                value => return Err(Fault::OutOfRange { value, low, high }),
            },
            Expr::Lookup(table, index) => {
                let (table, index) = (&self.model.tables[*table], value(index)?);
                let create_index_error =
                    || Fault::Index { name: "table".into(), index, length: table.len() };
                *table.get(index as usize).ok_or_else(create_index_error)?
            }
            Expr::ChoiceValue(index) => scope.choice_values[*index],
            Expr::Field(index) => scope.message[*index],
            Expr::GlobalChannel(index) => *index as i32 + 1,
            Expr::LocalChannel(index) => {
                let earlier =
                    self.iter_queues(state).take_while(|queue| queue.owner != Some(scope.pid));
                (earlier.count() + index + 1) as i32
            }
            Expr::Length(channel) => state.get_messages(queue(channel)?).len() as i32,
            Expr::Full(channel) => {
                let queue = queue(channel)?;
                (state.get_messages(queue).len() == queue.channel_type.capacity.max(1)).into()
            }
            Expr::Poll(channel, pattern) => match queue(channel)? {
                queue if queue.channel_type.capacity == 0 => return Err(Fault::PolledRendezvous),
                queue => self.find_message(state, scope, queue, pattern)?.is_some().into(),
            },
            Expr::Pid => scope.pid as i32,
            Expr::ProcessCount => state.processes.len() as i32,
            Expr::Timeout => scope.timeout.into(),
            Expr::AtLocation(process, location) => {
                let pid = self.find_process(state, scope, process)?;
                pid.is_some_and(|pid| state.processes[pid].location == *location).into()
            }
            Expr::AnyAtLabel(label) => {
                let mut locations =
                    state.processes.iter().map(|process| self.get_location(process));
                locations
                    .any(|location| {
                        if *label == LocationLabel::Accept {
                            location.accept
                        } else {
                            location.progress
                        }
                    })
                    .into()
            }
            Expr::PcValue(pid) => find_live_pid(state, value(pid)?)
                .map_or(0, |pid| self.get_location(&state.processes[pid]).number),
            Expr::Enabled(pid) => match find_live_pid(state, value(pid)?) {
                Some(pid) => self.is_enabled(state, EvaluationScope { pid, ..scope })?.into(),
                None => 0,
            },
            Expr::IsPreempted => {
                for pid in 0..state.processes.len() {
                    if self.get_priority(state, pid) > self.get_priority(state, scope.pid)
                        && self.is_enabled(state, EvaluationScope { pid, ..scope })?
                    {
                        return Ok(1);
                    }
                }
                0
            }
        })
    }

    /// Returns the owner's pid and the cell index of `lvalue`, or `None` if it refers to a process
    /// that does not exist.
    #[inline(always)]
    pub(super) fn locate_cell(
        &self,
        state: &State,
        scope: EvaluationScope,
        lvalue: &LValue,
    ) -> Result<Option<(Option<usize>, usize)>, Fault> {
        let variable = &self.model[lvalue.variable];
        let owner = match &lvalue.process {
            None => variable.owner.map(|_| scope.pid),
            Some(process) => match self.find_process(state, scope, process)? {
                None => return Ok(None),
                found => found,
            },
        };
        let mut cell = 0;
        for (index, &length) in lvalue.indices.iter().zip(&variable.dimensions) {
            let index = self.evaluate_expr(state, scope, index)?;
            if index < 0 || index as usize >= length {
                return Err(Fault::Index { name: variable.name.clone(), index, length });
            }
            cell = cell * length + index as usize;
        }
        Ok(Some((owner, self.offsets[lvalue.variable.0] + cell)))
    }

    /// Returns the index in `queue` of the message that `pattern` selects.
    pub(super) fn find_message(
        &self,
        state: &State,
        scope: EvaluationScope,
        queue: QueueRef,
        pattern: &MessagePattern,
    ) -> Result<Option<usize>, Fault> {
        let messages = state.get_messages(queue);
        let candidates =
            if pattern.is_random_receive { messages } else { &messages[..messages.len().min(1)] };
        self.find_first_match(state, scope, candidates, pattern)
    }

    pub(super) fn find_first_match(
        &self,
        state: &State,
        scope: EvaluationScope,
        messages: &[ChannelMessage],
        pattern: &MessagePattern,
    ) -> Result<Option<usize>, Fault> {
        let Some(first) = messages.first() else { return Ok(None) };
        if pattern.fields.len() > first.len() {
            return Err(Fault::FieldCount { actual: pattern.fields.len(), expected: first.len() });
        }
        let mut expected_fields = Vec::new();
        for (index, field) in pattern.fields.iter().enumerate() {
            if let Some(expr) = field {
                expected_fields.push((index, self.evaluate_expr(state, scope, expr)?));
            }
        }
        Ok(messages.iter().position(|message| {
            expected_fields.iter().all(|&(index, value)| message[index] == value)
        }))
    }

    fn find_process(
        &self,
        state: &State,
        scope: EvaluationScope,
        process: &ProcessRef,
    ) -> Result<Option<usize>, Fault> {
        let has_process_type =
            |&pid: &usize| state.processes[pid].process_type == process.process_type;
        Ok(match &process.pid {
            Some(pid) => find_live_pid(state, self.evaluate_expr(state, scope, pid)?)
                .filter(has_process_type),
            None => (0..state.processes.len()).find(has_process_type),
        })
    }

    fn get_priority(&self, state: &State, pid: usize) -> i32 {
        let process = &state.processes[pid];
        let variable = self.model[process.process_type].priority;
        variable.map_or(0, |variable| process.frame.cells[self.get_cell_range(variable).start])
    }

    fn is_enabled(&self, state: &State, scope: EvaluationScope) -> Result<bool, Fault> {
        if scope.query_depth > MAX_PROCESSES {
            return Err(Fault::CircularEnabled);
        }
        let moves = self.list_moves_in_scope(
            state,
            EvaluationScope { query_depth: scope.query_depth + 1, ..scope },
        );
        Ok(!moves.map_err(|(_, fault)| fault)?.is_empty())
    }
}

fn find_live_pid(state: &State, pid: i32) -> Option<usize> {
    usize::try_from(pid).ok().filter(|&pid| pid < state.processes.len())
}
