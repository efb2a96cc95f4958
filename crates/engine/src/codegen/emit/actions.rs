//! Emits the code for actions.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::{FunctionEmitter, IntegerOperand, ProcessOperands};
use crate::analysis::EvaluationSite;
use crate::codegen::layout::{
    MemoryCell, PROCESS_COUNT_OFFSET, ProcessSlot, UNSIGNED_32_BIT, VariableStorage,
};
use crate::codegen::runtime::{self, WorkerContext};
use crate::ir::{
    Action, Expr, LValue, MAX_CHANNELS, MAX_PROCESSES, ProcessTypeId, ScalarType, VariableId,
};
use crate::system::Events;

const PROCESS_COUNT_CELL: MemoryCell =
    MemoryCell { offset: PROCESS_COUNT_OFFSET, storage: ScalarType::BYTE };

impl FunctionEmitter<'_, '_> {
    pub fn emit_actions(&mut self, actions: &[Action]) {
        let model = self.program.ranges.model;
        for action in actions {
            match action {
                Action::Assign(lvalue, value) => {
                    let value =
                        self.emit_truncated_value(value, model[lvalue.variable].scalar_type);
                    self.emit_assignment(lvalue, value);
                }
                Action::Fill(variable, value) => self.emit_fill(*variable, value),
                Action::Assert(condition) => {
                    let (failed, done) = (self.create_block(), self.create_block());
                    self.emit_guard(condition, failed);
                    self.emit_jump(done);
                    self.enter_block(failed);
                    self.builder.set_cold_block(failed);
                    self.emit_raise_events(Events::ASSERTION);
                    self.emit_jump(done);
                    self.enter_block(done);
                }
                Action::Print(_, arguments) => {
                    for argument in arguments {
                        if self.program.ranges.can_expr_fail(self.site, argument) {
                            self.emit_value(argument);
                        }
                    }
                }
                Action::Spawn(process_type, arguments) => self.emit_spawn(*process_type, arguments),
                Action::Exit => {
                    let slot = self.emit_state_address(self.process.slot);
                    let byte_count = self.site.process_type.map_or(0, |process_type| {
                        self.program.layout.frames[process_type.0].byte_count
                    });
                    self.emit_zero_fill(slot, byte_count);
                    let (state, count) = (
                        self.emit_state_address(IntegerOperand::Constant(0)),
                        self.emit_value(&Expr::Pid),
                    );
                    self.store_cell(state, PROCESS_COUNT_CELL, count);
                }
            }
        }
    }

    /// Emits a store of `value` to `lvalue`. `value` must already be truncated to the variable's
    /// type.
    pub fn emit_assignment(&mut self, lvalue: &LValue, value: Value) {
        let mut absent = None;
        let (start, cell) = self.emit_lvalue_address(lvalue, &mut absent);
        if let VariableStorage::Cells(_) = self.program.layout.variable_storage[lvalue.variable.0] {
            self.store_cell(start, cell, value);
        }
        if let Some(absent) = absent {
            self.emit_jump(absent);
            self.enter_block(absent);
        }
    }

    fn emit_fill(&mut self, id: VariableId, expr: &Expr) {
        let variable = &self.program.ranges.model[id];
        let value = self.emit_truncated_value(expr, variable.scalar_type);
        let VariableStorage::Cells(first) = self.program.layout.variable_storage[id.0] else {
            return;
        };
        let frame = self.emit_state_address(if variable.owner.is_some() {
            self.process.slot
        } else {
            IntegerOperand::Constant(0)
        });
        if *expr == Expr::Constant(0) {
            self.emit_zero_fill(
                frame.with_added_offset(first.offset),
                variable.count_cells() * first.count_bytes(),
            );
        } else if variable.count_cells() <= 8 {
            (0..variable.count_cells()).for_each(|index| {
                self.store_cell(frame.with_added_offset(index * first.count_bytes()), first, value)
            });
        } else {
            let cells = self.emit_word_constant(variable.count_cells());
            self.emit_loop(cells, |emitter, index| {
                let start = emitter.emit_element_address(frame, index, first.count_bytes());
                emitter.store_cell(start, first, value);
            });
        }
    }

    fn emit_spawn(&mut self, process_type: ProcessTypeId, arguments: &[(LValue, Expr)]) {
        let (model, layout) = (self.program.ranges.model, self.program.layout);
        let values: Vec<Value> = arguments
            .iter()
            .map(|(lvalue, value)| {
                self.emit_truncated_value(value, model[lvalue.variable].scalar_type)
            })
            .collect();
        let count = self.load_process_count();
        let is_within_limit = self.emit_comparison(IntCC::UnsignedLessThan, count, MAX_PROCESSES);
        self.emit_error_unless(is_within_limit);
        let (pid, slots) = (
            self.emit_zero_extension(count),
            self.load_context_word(offset_of!(WorkerContext, slot_count)),
        );
        if let local_channel_count @ 1.. = model[process_type].channels.len() {
            let first = self.call_routine(runtime::get_first_channel_number, &[pid]);
            let is_within_limit = self.emit_comparison(
                IntCC::UnsignedLessThanOrEqual,
                first,
                (MAX_CHANNELS + 1).saturating_sub(local_channel_count),
            );
            self.emit_error_unless(is_within_limit);
        }
        let no_slot = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, pid, slots);
        self.emit_exit_if(no_slot, |emitter| {
            emitter.emit_raise_events(Events::VECTOR_TOO_SHORT);
            emitter.emit_return_output();
        });
        let table = self.emit_table_address(&layout.slots);
        let entry = self.emit_element_address(table, pid, size_of::<ProcessSlot>());
        let [offset, expected] =
            [offset_of!(ProcessSlot, offset), offset_of!(ProcessSlot, predicted_type)].map(
                |offset| self.load_cell(entry, MemoryCell { offset, storage: UNSIGNED_32_BIT }),
            );
        let child = ProcessOperands {
            slot: IntegerOperand::Dynamic(self.emit_zero_extension(offset)),
            pid: IntegerOperand::Dynamic(pid),
        };
        let (state, slot) = (
            self.emit_state_address(IntegerOperand::Constant(0)),
            self.emit_state_address(child.slot),
        );
        let difference = self.builder.ins().bxor_imm_u(expected, process_type.0 as i64);
        self.store_cell(slot, MemoryCell { offset: 0, storage: ScalarType::BYTE }, difference);
        let count = self.builder.ins().iadd_imm_u(count, 1);
        self.store_cell(state, PROCESS_COUNT_CELL, count);
        let parent = (self.process, self.site);
        (self.process, self.site) = (child, EvaluationSite::from_process_type(process_type));
        arguments
            .iter()
            .zip(values)
            .for_each(|((lvalue, _), value)| self.emit_assignment(lvalue, value));
        self.emit_actions(&model[process_type].setup);
        (self.process, self.site) = parent;
    }
}
