//! Emits the code for channel operations, specialised for each possible type of the channel.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};

use super::{FunctionEmitter, IntegerOperand, MemoryAddress};
use crate::codegen::layout::{MemoryCell, QueueLayout, UNSIGNED_32_BIT};
use crate::codegen::runtime::{self, ChannelOffset};
use crate::ir::{ChannelTypeId, Expr, MessagePattern};

/// A channel whose type is known at compile time.
#[derive(Clone, Copy)]
pub struct TypedQueue<'a> {
    pub number: Value,
    pub channel_type: ChannelTypeId,
    pub layout: &'a QueueLayout,
    offset: IntegerOperand,
}

impl<'a> FunctionEmitter<'a, '_> {
    /// Emits `body` once for each possible type of `channel`. `body` must terminate its block.
    pub fn emit_for_each_channel_type(
        &mut self,
        channel: &Expr,
        mut body: impl FnMut(&mut Self, TypedQueue<'a>),
    ) {
        let program = self.program;
        let (numbers, number) = (self.compute_range(channel), self.emit_value(channel));
        let queue = |channel_type: ChannelTypeId, offset: IntegerOperand| TypedQueue {
            number,
            channel_type,
            layout: &program.layout.queues[channel_type.0],
            offset,
        };
        let fixed_channel = numbers
            .get_constant()
            .and_then(|number| program.channels.get((number as usize).wrapping_sub(1)));
        if let Some(channel_offset) =
            fixed_channel.filter(|channel_offset| channel_offset.min_process_count == 0)
        {
            return body(
                self,
                queue(
                    ChannelTypeId(channel_offset.channel_type as usize),
                    IntegerOperand::Constant(channel_offset.offset as usize),
                ),
            );
        }
        let (offset, actual) = self.emit_queue_lookup(
            number,
            numbers.get_max() > program.ranges.model.channels.len() as i64,
        );
        let mut channel_types = program.ranges.list_channel_types(self.site, channel);
        let last = channel_types.pop_last();
        for channel_type in channel_types {
            let is_current_type = self.emit_comparison(IntCC::Equal, actual, channel_type.0);
            self.emit_exit_if(is_current_type, |emitter| {
                body(emitter, queue(channel_type, IntegerOperand::Dynamic(offset)))
            });
        }
        match last {
            Some(channel_type) => body(self, queue(channel_type, IntegerOperand::Dynamic(offset))),
            None => self.emit_error(),
        }
    }

    pub fn emit_error(&mut self) {
        let fault = self.get_error_block();
        self.emit_jump(fault);
    }

    /// Emits the lookup of the channel `number`. Returns its offset and its type.
    fn emit_queue_lookup(&mut self, number: Value, may_be_local: bool) -> (Value, Value) {
        let (program, found) = (self.program, self.create_block());
        let (offset, channel_type) = (
            self.builder.append_block_param(found, I64),
            self.builder.append_block_param(found, I32),
        );
        let may_move = may_be_local && program.layout.has_spawns;
        let unlisted = if may_move { self.create_block() } else { self.get_error_block() };
        let index = self.builder.ins().iadd_imm_s(number, -1);
        let is_listed =
            self.emit_comparison(IntCC::UnsignedLessThan, index, program.channels.len());
        self.emit_jump_unless(is_listed, unlisted);
        let (table, index) =
            (self.emit_table_address(&program.channels), self.emit_zero_extension(index));
        let entry = self.emit_element_address(table, index, size_of::<ChannelOffset>());
        let field = |emitter: &mut Self, offset: usize| {
            emitter.load_cell(entry, MemoryCell { offset, storage: UNSIGNED_32_BIT })
        };
        if program.channels.len() > program.ranges.model.channels.len()
            && may_be_local
            && program.layout.stores_process_count
        {
            let (min_process_count, count) = (
                field(self, offset_of!(ChannelOffset, min_process_count)),
                self.load_process_count(),
            );
            let exists =
                self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, min_process_count, count);
            self.emit_error_unless(exists);
        }
        let (listed_offset, listed_format) = (
            field(self, offset_of!(ChannelOffset, offset)),
            field(self, offset_of!(ChannelOffset, channel_type)),
        );
        let listed_offset = self.emit_zero_extension(listed_offset);
        self.builder.ins().jump(found, &[listed_offset.into(), listed_format.into()]);
        if may_move {
            self.enter_block(unlisted);
            let number = self.emit_zero_extension(number);
            let channel_offset = self.call_routine(runtime::find_channel, &[number]);
            let exists = self.emit_comparison(IntCC::NotEqual, channel_offset, runtime::NONE);
            self.emit_error_unless(exists);
            let (offset, channel_type) = (
                self.builder.ins().band_imm_u(channel_offset, 0xffff_ffff),
                self.builder.ins().ushr_imm_u(channel_offset, 32),
            );
            let channel_type = self.emit_narrowing(channel_type);
            self.builder.ins().jump(found, &[offset.into(), channel_type.into()]);
        }
        self.enter_block(found);
        (offset, channel_type)
    }

    pub fn load_queue_length(&mut self, queue: TypedQueue) -> Value {
        if queue.layout.capacity == 0 {
            return self.emit_i32_constant(0);
        }
        let start = self.emit_state_address(queue.offset);
        self.load_cell(start, queue.layout.length)
    }

    /// Emits `expr`, which is a length, a fullness test or a poll, and returns its value.
    pub fn emit_channel_query(&mut self, expr: &Expr) -> Value {
        let done = self.create_block();
        let result = self.builder.append_block_param(done, I32);
        let emit_result =
            |emitter: &mut Self, value: Value| emitter.emit_jump_with_argument(done, value);
        self.emit_for_each_channel_type(expr.get_operands()[0], |emitter, queue| {
            let length = emitter.load_queue_length(queue);
            match expr {
                Expr::Poll(..) if queue.layout.capacity == 0 => emitter.emit_error(),
                Expr::Poll(_, pattern) => {
                    let (no_match, one, zero) = (
                        emitter.create_block(),
                        emitter.emit_i32_constant(1),
                        emitter.emit_i32_constant(0),
                    );
                    if emitter.emit_message_search(queue, pattern, false, no_match).is_some() {
                        emit_result(emitter, one);
                    }
                    emitter.enter_block(no_match);
                    emit_result(emitter, zero);
                }
                Expr::Full(_) => {
                    let full =
                        emitter.emit_comparison(IntCC::Equal, length, queue.layout.capacity.max(1));
                    let full = emitter.builder.ins().uextend(I32, full);
                    emit_result(emitter, full);
                }
                _ => emit_result(emitter, length),
            }
        });
        self.enter_block(done);
        result
    }

    /// Returns the field index and the expected value of each field that `pattern` constrains.
    pub fn emit_expected_fields(&mut self, pattern: &MessagePattern) -> Vec<(usize, Value)> {
        let fields = pattern.fields.iter().enumerate();
        fields
            .filter_map(|(index, field)| Some((index, self.emit_value(field.as_ref()?))))
            .collect()
    }

    /// Returns the condition that each of `expected_fields` equals the field that `load_field`
    /// returns.
    pub fn emit_field_comparison(
        &mut self,
        expected_fields: &[(usize, Value)],
        mut load_field: impl FnMut(&mut Self, usize) -> Value,
    ) -> Value {
        let mut conjunction = None;
        for &(index, value) in expected_fields {
            let field = load_field(self, index);
            let equal = self.builder.ins().icmp(IntCC::Equal, field, value);
            conjunction = Some(
                conjunction
                    .map_or(equal, |conjunction| self.builder.ins().band(conjunction, equal)),
            );
        }
        conjunction.unwrap_or_else(|| self.builder.ins().iconst(I8, 1))
    }

    /// Emits the search for the message that `pattern` selects, jumping to `no_match` if there is
    /// none. With `needs_all_fields`, `pattern` must cover every field. Returns the message's
    /// index, or `None` if the block ends in a run-time error.
    pub fn emit_message_search(
        &mut self,
        queue: TypedQueue,
        pattern: &MessagePattern,
        needs_all_fields: bool,
        no_match: Block,
    ) -> Option<IntegerOperand> {
        let (length, fields) = (self.load_queue_length(queue), &queue.layout.fields);
        self.emit_jump_unless(length, no_match);
        if pattern.fields.len() > fields.len()
            || (needs_all_fields && pattern.fields.len() < fields.len())
        {
            self.emit_error();
            return None;
        }
        let expected_fields = self.emit_expected_fields(pattern);
        let matches_at = |emitter: &mut Self, position: IntegerOperand| {
            let message = emitter.emit_message_address(queue, position);
            emitter.emit_field_comparison(&expected_fields, |emitter, index| {
                emitter.load_cell(message, fields[index])
            })
        };
        if expected_fields.is_empty() {
            return Some(IntegerOperand::Constant(0));
        } else if !pattern.is_random_receive {
            let matching = matches_at(self, IntegerOperand::Constant(0));
            self.emit_jump_unless(matching, no_match);
            return Some(IntegerOperand::Constant(0));
        }
        let (found, length) = (self.create_block(), self.emit_zero_extension(length));
        let position = self.builder.append_block_param(found, I64);
        self.emit_loop(length, |emitter, index| {
            let matching = matches_at(emitter, IntegerOperand::Dynamic(index));
            emitter.emit_exit_if(matching, |emitter| emitter.emit_jump_with_argument(found, index));
        });
        self.emit_jump(no_match);
        self.enter_block(found);
        Some(IntegerOperand::Dynamic(position))
    }

    /// Returns the base address of the message at `position`, to which the cells of
    /// [`QueueLayout::fields`] are relative.
    fn emit_message_address(
        &mut self,
        queue: TypedQueue,
        position: IntegerOperand,
    ) -> MemoryAddress {
        let start = self.emit_state_address(queue.offset);
        match position {
            IntegerOperand::Constant(position) => {
                start.with_added_offset(position * queue.layout.message_bytes)
            }
            IntegerOperand::Dynamic(position) => {
                self.emit_element_address(start, position, queue.layout.message_bytes)
            }
        }
    }

    /// Emits the loads of the message at `position`, and its removal unless `keep` is set. Returns
    /// the field values.
    pub fn emit_receive(
        &mut self,
        queue: TypedQueue,
        position: IntegerOperand,
        keep: bool,
    ) -> Vec<Value> {
        let (layout, message) = (queue.layout, self.emit_message_address(queue, position));
        let values = layout.fields.iter().map(|&field| self.load_cell(message, field)).collect();
        if keep {
            return values;
        }
        let (start, length) =
            (self.emit_state_address(queue.offset), self.load_queue_length(queue));
        let (message_start, last) = (
            message.with_added_offset(layout.length.count_bytes()),
            (layout.capacity - 1) * layout.message_bytes,
        );
        match position {
            IntegerOperand::Constant(position) => self.emit_copy(
                message_start.with_added_offset(layout.message_bytes),
                message_start,
                last - position * layout.message_bytes,
            ),
            IntegerOperand::Dynamic(position) => {
                let byte_count = self.emit_tail_size(layout, position);
                self.emit_dynamic_copy(
                    message_start.with_added_offset(layout.message_bytes),
                    message_start,
                    byte_count,
                );
            }
        }
        self.emit_zero_fill(
            start.with_added_offset(layout.length.count_bytes() + last),
            layout.message_bytes,
        );
        let length = self.builder.ins().iadd_imm_s(length, -1);
        self.store_cell(start, layout.length, length);
        values
    }

    /// Returns the size in bytes of the buffer entries after `position`.
    fn emit_tail_size(&mut self, layout: &QueueLayout, position: Value) -> Value {
        let last = self.emit_word_constant(layout.capacity - 1);
        let entry_count = self.builder.ins().isub(last, position);
        self.builder.ins().imul_imm_u(entry_count, layout.message_bytes as i64)
    }

    pub fn emit_message_values(&mut self, queue: TypedQueue, values: &[Expr]) -> Vec<Value> {
        let fields = &self.program.ranges.model[queue.channel_type].fields;
        values
            .iter()
            .zip(fields)
            .map(|(value, &field)| self.emit_truncated_value(value, field))
            .collect()
    }

    /// Emits the insertion of a message with `values` into `queue`, which must not be full.
    pub fn emit_send(&mut self, queue: TypedQueue, values: &[Value], sorted: bool) {
        let (layout, length) = (queue.layout, self.load_queue_length(queue));
        let mut position = self.emit_zero_extension(length);
        if sorted {
            position = self.emit_insertion_search(queue, position, values);
            let message_start = self
                .emit_message_address(queue, IntegerOperand::Dynamic(position))
                .with_added_offset(layout.length.count_bytes());
            let byte_count = self.emit_tail_size(layout, position);
            self.emit_dynamic_copy(
                message_start,
                message_start.with_added_offset(layout.message_bytes),
                byte_count,
            );
        }
        let message = self.emit_message_address(
            queue,
            if layout.capacity == 1 {
                IntegerOperand::Constant(0)
            } else {
                IntegerOperand::Dynamic(position)
            },
        );
        layout
            .fields
            .iter()
            .zip(values)
            .for_each(|(&field, &value)| self.store_cell(message, field, value));
        let (start, length) =
            (self.emit_state_address(queue.offset), self.builder.ins().iadd_imm_u(length, 1));
        self.store_cell(start, layout.length, length);
    }

    /// Returns the index of the first message in `queue` that is larger than `values`, or `length`
    /// if there is none.
    fn emit_insertion_search(
        &mut self,
        queue: TypedQueue,
        length: Value,
        values: &[Value],
    ) -> Value {
        let found = self.create_block();
        let position = self.builder.append_block_param(found, I64);
        self.emit_loop(length, |emitter, index| {
            let (message, not_larger) = (
                emitter.emit_message_address(queue, IntegerOperand::Dynamic(index)),
                emitter.create_block(),
            );
            for (&field, &value) in queue.layout.fields.iter().zip(values) {
                let stored = emitter.load_cell(message, field);
                let [larger, equal] = [IntCC::SignedGreaterThan, IntCC::Equal]
                    .map(|order| emitter.builder.ins().icmp(order, stored, value));
                emitter
                    .emit_exit_if(larger, |emitter| emitter.emit_jump_with_argument(found, index));
                emitter.emit_jump_unless(equal, not_larger);
            }
            emitter.emit_jump(not_larger);
            emitter.enter_block(not_larger);
        });
        self.emit_jump_with_argument(found, length);
        self.enter_block(found);
        position
    }
}
