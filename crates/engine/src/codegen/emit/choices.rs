//! Emits an edge with choices as nested loops whose values stay in registers, so that the state is
//! copied only for a valid combination.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, InstBuilder};

use super::edges::ExecutionMode;
use super::{FunctionEmitter, get_memory_flags};
use crate::codegen::runtime::WorkerContext;
use crate::ir::{Edge, ProcessTypeId};
use crate::system::Events;

impl<'a> FunctionEmitter<'a, '_> {
    /// Emits the execution of `edge` for every combination of its choices, followed by a jump to
    /// `done`.
    pub fn emit_choice_loops(&mut self, process_type: ProcessTypeId, edge: &'a Edge, done: Block) {
        self.emit_guard(&edge.guard, done);
        self.choice_values.clear();
        let (mut next, mut loops) = (done, Vec::new());
        for choice in &edge.choices {
            let mut value = self.emit_value(&choice.low);
            if choice.high != choice.low {
                let high = self.emit_value(&choice.high);
                let is_nonempty =
                    self.builder.ins().icmp(IntCC::SignedLessThanOrEqual, value, high);
                self.emit_jump_unless(is_nonempty, next);
                let (head, latch) = (self.create_block(), self.create_block());
                self.emit_jump_with_argument(head, value);
                value = self.builder.append_block_param(head, I32);
                self.enter_block(head);
                loops.push((latch, head, value, high, next));
                (next, self.discard_block) = (latch, Some(latch));
            }
            self.choice_values.push(value);
            self.emit_guard(&choice.condition, next);
        }
        self.emit_edge_start(ExecutionMode::OnCopy);
        self.emit_actions_and_continuation(process_type, edge);
        self.emit_jump(next);
        for (latch, head, value, high, outer) in loops.into_iter().rev() {
            self.enter_block(latch);
            let has_next_value = self.builder.ins().icmp(IntCC::NotEqual, value, high);
            self.emit_jump_unless(has_next_value, outer);
            if !self.program.tests_enabledness {
                // The generator retries with a larger buffer, so the remaining combinations can be
                // skipped.
                let (output, limit) =
                    (self.get_output(), self.load_context_word(offset_of!(WorkerContext, limit)));
                let is_full = self.builder.ins().icmp(IntCC::Equal, output, limit);
                self.emit_exit_if(is_full, Self::emit_return_output);
            }
            let cancellation = self.load_context_word(offset_of!(WorkerContext, cancellation));
            let cancellation = self.builder.ins().atomic_load(I8, get_memory_flags(), cancellation);
            self.emit_exit_if(cancellation, |emitter| {
                emitter.emit_raise_events(Events::CANCELLED);
                emitter.emit_return_output();
            });
            let next_value = self.builder.ins().iadd_imm_u(value, 1);
            self.emit_jump_with_argument(head, next_value);
        }
    }
}
