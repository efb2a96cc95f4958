//! Emits the code for expressions. A value has 32 bits; a condition is an integer of any width that
//! is compared with zero.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::{FunctionEmitter, IntegerOperand, MemoryAddress};
use crate::analysis::Interval;
use crate::codegen::layout::{MemoryCell, UNSIGNED_32_BIT, VariableStorage};
use crate::codegen::runtime::{self, RuntimeRoutine, WorkerContext};
use crate::ir::{BinaryOp, Expr, LValue, ProcessRef, ScalarType, UnaryOp};

/// The maximum node count of an operand that is cheaper to evaluate than to skip with a branch.
const MAX_SPECULATED_NODES: usize = 24;

fn get_condition_code(operator: BinaryOp) -> Option<IntCC> {
    Some(match operator {
        BinaryOp::Equal => IntCC::Equal,
        BinaryOp::NotEqual => IntCC::NotEqual,
        BinaryOp::Less => IntCC::SignedLessThan,
        BinaryOp::LessOrEqual => IntCC::SignedLessThanOrEqual,
        BinaryOp::Greater => IntCC::SignedGreaterThan,
        BinaryOp::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        _ => return None,
    })
}

impl FunctionEmitter<'_, '_> {
    pub fn compute_range(&self, expr: &Expr) -> Interval {
        self.program.ranges.compute_range(self.site, expr)
    }

    /// Returns whether `expr` may be evaluated speculatively: it is small and cannot raise an
    /// error.
    fn can_speculate(&self, expr: &Expr) -> bool {
        let is_slow = |expr: &Expr| {
            matches!(expr, Expr::AnyAtLabel(_) | Expr::PcValue(_) | Expr::LocalChannel(_))
        };
        expr.iter_nodes().nth(MAX_SPECULATED_NODES).is_none()
            && !expr.iter_nodes().any(is_slow)
            && !self.program.ranges.can_expr_fail(self.site, expr)
    }

    /// Emits a jump to `otherwise` if `expr` is false; otherwise the code falls through.
    pub fn emit_guard(&mut self, expr: &Expr, otherwise: Block) {
        match expr {
            Expr::Constant(value) if *value != 0 => {}
            Expr::Binary(BinaryOp::And, left, right) if !self.can_speculate(right) => {
                self.emit_guard(left, otherwise);
                self.emit_guard(right, otherwise);
            }
            _ => {
                let condition = self.emit_condition(expr);
                self.emit_jump_unless(condition, otherwise);
            }
        }
    }

    /// Emits `expr` as a condition. Returns a byte that is 1 if `expr` is true, and 0 otherwise.
    pub fn emit_condition(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Binary(operator @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.emit_condition(left);
                if self.can_speculate(right) {
                    let right = self.emit_condition(right);
                    let instructions = self.builder.ins();
                    return if *operator == BinaryOp::And {
                        instructions.band(left, right)
                    } else {
                        instructions.bor(left, right)
                    };
                }
                let (second, done) = (self.create_block(), self.create_block());
                let result = self.builder.append_block_param(done, I8);
                match operator {
                    BinaryOp::And => {
                        self.builder.ins().brif(left, second, &[], done, &[left.into()])
                    }
                    _ => self.builder.ins().brif(left, done, &[left.into()], second, &[]),
                };
                self.enter_block(second);
                let right = self.emit_condition(right);
                self.emit_jump_with_argument(done, right);
                self.enter_block(done);
                result
            }
            Expr::Binary(operator, left, right)
                if let Some(condition) = get_condition_code(*operator) =>
            {
                let (left, right) = (self.emit_value(left), self.emit_value(right));
                self.builder.ins().icmp(condition, left, right)
            }
            Expr::Unary(UnaryOp::Not, operand) => {
                let operand = self.emit_value(operand);
                self.emit_comparison(IntCC::Equal, operand, 0)
            }
            _ => {
                let value = self.emit_value(expr);
                self.emit_comparison(IntCC::NotEqual, value, 0)
            }
        }
    }

    pub fn emit_value(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Constant(value) => self.emit_i32_constant(*value),
            Expr::Load(lvalue) => self.emit_value_or_zero(|emitter, absent| {
                let (start, cell) = emitter.emit_lvalue_address(lvalue, absent);
                match emitter.program.ranges.get_variable_range(lvalue.variable).get_constant() {
                    Some(value) => emitter.emit_i32_constant(value),
                    None => emitter.load_cell(start, cell),
                }
            }),
            Expr::Unary(UnaryOp::Negate, operand) => {
                let operand = self.emit_value(operand);
                self.builder.ins().ineg(operand)
            }
            Expr::Unary(UnaryOp::Complement, operand) => {
                let operand = self.emit_value(operand);
                self.builder.ins().bnot(operand)
            }
            Expr::Binary(operator, left, right)
                if get_condition_code(*operator).is_none()
                    && !matches!(operator, BinaryOp::And | BinaryOp::Or) =>
            {
                self.emit_arithmetic(*operator, left, right)
            }
            Expr::Unary(..) | Expr::Binary(..) => {
                let condition = self.emit_condition(expr);
                self.builder.ins().uextend(I32, condition)
            }
            Expr::Conditional(condition, then, otherwise) => {
                self.emit_conditional(condition, then, otherwise)
            }
            Expr::Checked(operator, left, right) => {
                self.emit_checked_arithmetic(*operator, left, right)
            }
            Expr::RangeChecked(operand, low, high) => {
                let (value, start) = (self.emit_value(operand), self.emit_i32_constant(*low));
                let (offset, span) = (self.builder.ins().isub(value, start), high.abs_diff(*low));
                let is_in_range =
                    self.emit_comparison(IntCC::UnsignedLessThanOrEqual, offset, span as usize);
                self.emit_error_unless(is_in_range);
                value
            }
            Expr::Lookup(table, index) => {
                let (table, index) =
                    (&self.program.ranges.model.tables[*table], self.emit_word_value(index));
                let is_in_range = self.emit_comparison(IntCC::UnsignedLessThan, index, table.len());
                self.emit_error_unless(is_in_range);
                let start = self.emit_table_address(table);
                let element = self.emit_element_address(start, index, size_of::<i32>());
                self.load_cell(element, MemoryCell { offset: 0, storage: UNSIGNED_32_BIT })
            }
            Expr::ChoiceValue(index) => self.choice_values[*index],
            Expr::Field(index) => self.message[*index],
            Expr::GlobalChannel(index) => self.emit_i32_constant(*index as i32 + 1),
            Expr::LocalChannel(index) => {
                let pid = self.emit_operand(self.process.pid);
                let first = self.call_routine(runtime::get_first_channel_number, &[pid]);
                let first = self.emit_narrowing(first);
                self.builder.ins().iadd_imm_u(first, *index as i64)
            }
            Expr::Length(_) | Expr::Full(_) | Expr::Poll(..) => self.emit_channel_query(expr),
            Expr::Pid => {
                let pid = self.emit_operand(self.process.pid);
                self.emit_narrowing(pid)
            }
            Expr::ProcessCount => self.load_process_count(),
            Expr::Timeout if self.is_first_statement => {
                self.load_context_byte(offset_of!(WorkerContext, timeout))
            }
            Expr::Timeout => self.emit_i32_constant(0),
            Expr::AtLocation(process, location) => self.emit_value_or_zero(|emitter, absent| {
                let slot = emitter.emit_process_lookup(process, absent);
                let position = emitter.load_cell(slot, emitter.program.layout.location_cell);
                let is_at_location = emitter.emit_comparison(
                    IntCC::Equal,
                    position,
                    emitter.program.layout.location_codes[process.process_type.0][location.0],
                );
                emitter.builder.ins().uextend(I32, is_at_location)
            }),
            Expr::AnyAtLabel(label) => {
                let label = self.emit_word_constant(*label as usize);
                let any = self.call_routine(runtime::is_any_process_at_label, &[label]);
                self.emit_narrowing(any)
            }
            Expr::PcValue(pid) => {
                let pid = self.emit_word_value(pid);
                let number = self.call_routine(runtime::get_pc_value, &[pid]);
                self.emit_narrowing(number)
            }
            Expr::Enabled(pid) => {
                let pid = self.emit_word_value(pid);
                self.emit_enabledness_query(runtime::is_process_enabled, pid)
            }
            Expr::IsPreempted => {
                let pid = self.emit_operand(self.process.pid);
                self.emit_enabledness_query(runtime::is_process_preempted, pid)
            }
        }
    }

    /// Emits `expr`, and returns its value zero-extended to 64 bits, so that a negative value
    /// exceeds every valid index.
    pub fn emit_word_value(&mut self, expr: &Expr) -> Value {
        let value = self.emit_value(expr);
        self.emit_zero_extension(value)
    }

    /// Emits `expr`, and returns its value truncated to the given scalar type.
    pub fn emit_truncated_value(&mut self, expr: &Expr, scalar_type: ScalarType) -> Value {
        let value = self.emit_value(expr);
        if self.compute_range(expr).is_subset_of(Interval::from_scalar_type(scalar_type)) {
            value
        } else {
            self.emit_truncation(value, scalar_type)
        }
    }

    pub fn emit_truncation(&mut self, value: Value, scalar_type: ScalarType) -> Value {
        let unused_bit_count = 32 - i64::from(scalar_type.bit_count);
        if !scalar_type.is_signed {
            return self.builder.ins().band_imm_u(value, 0xffff_ffff >> unused_bit_count);
        }
        let shifted = self.builder.ins().ishl_imm_u(value, unused_bit_count);
        self.builder.ins().sshr_imm_u(shifted, unused_bit_count)
    }

    fn emit_enabledness_query(&mut self, routine: RuntimeRoutine, pid: Value) -> Value {
        let timeout = self.emit_word_value(&Expr::Timeout);
        let result = self.call_routine(routine, &[pid, timeout]);
        let has_succeeded = self.emit_comparison(IntCC::NotEqual, result, runtime::NONE);
        self.emit_error_unless(has_succeeded);
        self.emit_narrowing(result)
    }

    fn emit_arithmetic(
        &mut self,
        operator: BinaryOp,
        left_expr: &Expr,
        right_expr: &Expr,
    ) -> Value {
        let (left, right) = (self.emit_value(left_expr), self.emit_value(right_expr));
        let instructions = self.builder.ins();
        match operator {
            BinaryOp::Add => instructions.iadd(left, right),
            BinaryOp::Subtract => instructions.isub(left, right),
            BinaryOp::Multiply => instructions.imul(left, right),
            BinaryOp::ShiftLeft => instructions.ishl(left, right),
            BinaryOp::ShiftRight => instructions.sshr(left, right),
            BinaryOp::BitAnd => instructions.band(left, right),
            BinaryOp::BitOr => instructions.bor(left, right),
            BinaryOp::BitXor => instructions.bxor(left, right),
            _ => {
                let divisors = self.compute_range(right_expr);
                if divisors.contains_value(0) || divisors.is_empty() {
                    self.emit_error_unless(right);
                }
                let is_small = left_expr.iter_nodes().nth(MAX_SPECULATED_NODES).is_none();
                let unsigned = divisors.get_min() >= 0
                    && is_small
                    && self.compute_range(left_expr).get_min() >= 0;
                // `i32::MIN / -1` must wrap around, but traps in 32-bit arithmetic.
                let wide = divisors.contains_value(-1);
                let [left, right] = [left, right]
                    .map(|value| if wide { self.builder.ins().sextend(I64, value) } else { value });
                let result = match (operator == BinaryOp::Divide, unsigned) {
                    (true, true) => self.builder.ins().udiv(left, right),
                    (true, false) => self.builder.ins().sdiv(left, right),
                    (false, true) => self.builder.ins().urem(left, right),
                    (false, false) => self.builder.ins().srem(left, right),
                };
                if wide { self.emit_narrowing(result) } else { result }
            }
        }
    }

    /// Emits the operation in 64 bits, and discards the step unless the result fits in 32 bits.
    /// Returns the result.
    fn emit_checked_arithmetic(&mut self, operator: BinaryOp, left: &Expr, right: &Expr) -> Value {
        let [left, right] = [left, right].map(|operand| {
            let value = self.emit_value(operand);
            self.builder.ins().sextend(I64, value)
        });
        let wide = match operator {
            BinaryOp::Add => self.builder.ins().iadd(left, right),
            BinaryOp::Subtract => self.builder.ins().isub(left, right),
            BinaryOp::Multiply => self.builder.ins().imul(left, right),
            _ => {
                self.emit_error_unless(right);
                self.builder.ins().sdiv(left, right)
            }
        };
        let result = self.emit_narrowing(wide);
        let extended = self.builder.ins().sextend(I64, result);
        let overflowed = self.builder.ins().icmp(IntCC::NotEqual, extended, wide);
        self.emit_exit_if(overflowed, |emitter| {
            emitter.emit_raise_events(crate::system::Events::OVERFLOW);
            match (emitter.discard_block, emitter.site.process_type) {
                (Some(next), _) => emitter.emit_jump(next),
                (None, Some(_)) => emitter.emit_return_output(),
                (None, None) => emitter.emit_error(),
            }
        });
        result
    }

    fn emit_conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Value {
        let condition = self.emit_condition(condition);
        if self.can_speculate(then) && self.can_speculate(otherwise) {
            let (then, otherwise) = (self.emit_value(then), self.emit_value(otherwise));
            return self.builder.ins().select(condition, then, otherwise);
        }
        let done = self.create_block();
        let result = self.builder.append_block_param(done, I32);
        let emit_branch = |emitter: &mut Self, expr: &Expr| {
            let value = emitter.emit_value(expr);
            emitter.emit_jump_with_argument(done, value);
        };
        self.emit_exit_if(condition, |emitter| emit_branch(emitter, then));
        emit_branch(self, otherwise);
        self.enter_block(done);
        result
    }

    /// Returns the value that `body` emits, or 0 on the path through the block that `body` may
    /// create in its second argument.
    fn emit_value_or_zero(
        &mut self,
        body: impl FnOnce(&mut Self, &mut Option<Block>) -> Value,
    ) -> Value {
        let mut absent = None;
        let value = body(self, &mut absent);
        let Some(absent) = absent else { return value };
        let done = self.create_block();
        let result = self.builder.append_block_param(done, I32);
        self.emit_jump_with_argument(done, value);
        self.enter_block(absent);
        let zero = self.emit_i32_constant(0);
        self.emit_jump_with_argument(done, zero);
        self.enter_block(done);
        result
    }

    /// Returns the address and the cell of `lvalue`. If its process may not exist, creates the
    /// block `absent` and jumps there in that case.
    pub fn emit_lvalue_address(
        &mut self,
        lvalue: &LValue,
        absent: &mut Option<Block>,
    ) -> (MemoryAddress, MemoryCell) {
        let program = self.program;
        let variable = &program.ranges.model[lvalue.variable];
        let frame = match (&lvalue.process, variable.owner) {
            (Some(process), _) => self.emit_process_lookup(process, absent),
            (None, Some(_)) => self.emit_state_address(self.process.slot),
            (None, None) => self.emit_state_address(IntegerOperand::Constant(0)),
        };
        let (mut start, cell) = match &program.layout.variable_storage[lvalue.variable.0] {
            VariableStorage::Cells(first) => (frame, *first),
            VariableStorage::Constant(cells) => {
                (self.emit_table_address(cells), MemoryCell { offset: 0, storage: UNSIGNED_32_BIT })
            }
        };
        let mut stride = variable.count_cells() * cell.count_bytes();
        for (index, &length) in lvalue.indices.iter().zip(&variable.dimensions) {
            let (value, interval) = (self.emit_value(index), self.compute_range(index));
            stride /= length;
            if !interval.is_valid_index(length) {
                let is_in_range = self.emit_comparison(IntCC::UnsignedLessThan, value, length);
                self.emit_error_unless(is_in_range);
            }
            start = match interval.get_constant() {
                Some(index) => start.with_added_offset((index as usize).min(length) * stride),
                None => {
                    let index = self.emit_zero_extension(value);
                    self.emit_element_address(start, index, stride)
                }
            };
        }
        (start, cell)
    }

    fn emit_process_lookup(
        &mut self,
        process: &ProcessRef,
        absent: &mut Option<Block>,
    ) -> MemoryAddress {
        let layout = self.program.layout;
        let has_process_type = |pid: &usize| {
            layout
                .slots
                .get(*pid)
                .is_some_and(|slot| slot.predicted_type as usize == process.process_type.0)
        };
        let constant_pid = match process.pid.as_deref() {
            _ if layout.has_spawns => None,
            None => (0..layout.slots.len()).find(has_process_type),
            Some(Expr::Constant(pid)) => Some(*pid as usize).filter(has_process_type),
            Some(_) => None,
        };
        let mut require = |emitter: &mut Self, exists: Value| {
            let absent = *absent.get_or_insert_with(|| emitter.create_block());
            emitter.emit_jump_unless(exists, absent);
        };
        if let Some(pid) = constant_pid {
            if layout.stores_process_count {
                let count = self.load_process_count();
                let exists = self.emit_comparison(IntCC::UnsignedGreaterThan, count, pid);
                require(self, exists);
            }
            return self
                .emit_state_address(IntegerOperand::Constant(layout.slots[pid].offset as usize));
        }
        let pid = match &process.pid {
            Some(pid) => self.emit_word_value(pid),
            None => self.emit_word_constant(runtime::LOWEST_PID),
        };
        let process_type = self.emit_word_constant(process.process_type.0);
        let slot = self.call_routine(runtime::find_process, &[process_type, pid]);
        let exists = self.emit_comparison(IntCC::NotEqual, slot, runtime::NONE);
        require(self, exists);
        self.emit_state_address(IntegerOperand::Dynamic(slot))
    }
}
