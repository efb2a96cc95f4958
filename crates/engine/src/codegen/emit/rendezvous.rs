//! Emits the code for a rendezvous. The sender builds a [`RendezvousOffer`] on its stack, and the
//! receive function of each ready process generates the successors.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, StackSlotData, StackSlotKind, Value};

use super::channels::TypedQueue;
use super::edges::{ExecutionMode, PriorityGuards};
use super::{FunctionEmitter, IntegerOperand, MemoryAddress, get_memory_flags};
use crate::codegen::layout::{MemoryCell, UNSIGNED_32_BIT};
use crate::codegen::program::FunctionId;
use crate::codegen::runtime::{self, ReceiverSet, RendezvousOffer, WorkerContext};
use crate::ir::{Edge, Expr, LocationId, MessagePattern, ProcessTypeId, Transfer};

fn get_message_cell(index: usize) -> MemoryCell {
    MemoryCell {
        offset: offset_of!(RendezvousOffer, message) + 4 * index,
        storage: UNSIGNED_32_BIT,
    }
}

impl<'a> FunctionEmitter<'a, '_> {
    /// Emits the offer of a message with `values`, followed by a jump to `accepted` or `refused`.
    pub fn emit_offer(
        &mut self,
        edge: &Edge,
        queue: TypedQueue,
        values: &[Expr],
        refused: Block,
        (actions, accepted): (FunctionId, Block),
    ) {
        let message = self.emit_message_values(queue, values);
        let receivers = self.load_context_word(offset_of!(WorkerContext, receivers));
        let receive_mask = self.builder.ins().load(
            I64,
            get_memory_flags(),
            receivers,
            offset_of!(ReceiverSet, receive_mask) as i32,
        );
        let receive_mask = self.builder.ins().ushr(receive_mask, queue.number);
        let has_receiver = self.builder.ins().band_imm_u(receive_mask, 1);
        self.emit_jump_unless(has_receiver, refused);
        let byte_count = get_message_cell(values.len()).offset as u32;
        let stack_slot = self.builder.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            byte_count,
            3,
        ));
        let offer =
            MemoryAddress { base: self.builder.ins().stack_addr(I64, stack_slot, 0), offset: 0 };
        let target = self.site.process_type.map_or(0, |process_type| {
            self.program.layout.location_codes[process_type.0][edge.target.0]
        });
        let header = [
            (offset_of!(RendezvousOffer, channel), self.emit_zero_extension(queue.number)),
            (
                offset_of!(RendezvousOffer, channel_type),
                self.emit_word_constant(queue.channel_type.0),
            ),
            (offset_of!(RendezvousOffer, pid), self.emit_operand(self.process.pid)),
            (offset_of!(RendezvousOffer, slot), self.emit_operand(self.process.slot)),
            (offset_of!(RendezvousOffer, target), self.emit_word_constant(target)),
            (
                offset_of!(RendezvousOffer, actions),
                if edge.actions.is_empty() {
                    self.emit_word_constant(0)
                } else {
                    self.load_function_address(actions)
                },
            ),
            (offset_of!(RendezvousOffer, statement), self.emit_word_constant(edge.statement.0)),
            (offset_of!(RendezvousOffer, is_accepted), self.emit_word_constant(0)),
        ];
        for (offset, value) in header {
            self.builder.ins().store(get_memory_flags(), value, offer.base, offset as i32);
        }
        message
            .iter()
            .enumerate()
            .for_each(|(index, &value)| self.store_cell(offer, get_message_cell(index), value));
        let output = self.get_output();
        let output = self.call_routine(runtime::dispatch_offer, &[output, offer.base]);
        self.builder.def_var(self.output, output);
        let is_accepted = self.load_offer_word(offer, offset_of!(RendezvousOffer, is_accepted));
        self.emit_jump_unless(is_accepted, refused);
        if self.program.tests_enabledness {
            let is_testing_enabledness =
                self.load_context_byte(offset_of!(WorkerContext, is_testing_enabledness));
            self.emit_exit_if(is_testing_enabledness, Self::emit_return_output);
        }
        self.emit_jump(accepted);
    }

    fn load_current_offer(&mut self) -> MemoryAddress {
        MemoryAddress { base: self.load_context_word(offset_of!(WorkerContext, offer)), offset: 0 }
    }

    fn load_offer_word(&mut self, offer: MemoryAddress, offset: usize) -> Value {
        self.builder.ins().load(I64, get_memory_flags(), offer.base, offset as i32)
    }

    fn load_offered_message(&mut self, offer: MemoryAddress, fields: usize) {
        self.message =
            (0..fields).map(|index| self.load_cell(offer, get_message_cell(index))).collect();
    }

    /// Emits the function that generates the successors in which a process at `location` accepts
    /// the current offer.
    pub fn emit_receive_function(&mut self, process_type: ProcessTypeId, location: LocationId) {
        let edges = &self.program.ranges.model[process_type][location].edges;
        let (mut guards, offer) = (PriorityGuards::new(edges, false), self.load_current_offer());
        for edge in edges {
            match &edge.transfer {
                Some(Transfer::Receive { channel, pattern, .. })
                    if self.program.compute_receive_mask(process_type, edge) != 0 =>
                {
                    self.emit_prioritized_edge(&mut guards, edge, |emitter, disabled| {
                        emitter.emit_offer_test(offer, edge, channel, pattern, disabled);
                        emitter.emit_rendezvous(offer, process_type, edge);
                        true
                    });
                }
                _ => guards.skip_edge(),
            }
        }
        self.emit_return_output();
    }

    fn emit_offer_test(
        &mut self,
        offer: MemoryAddress,
        edge: &Edge,
        channel: &Expr,
        pattern: &MessagePattern,
        disabled: Block,
    ) {
        // An error in the channel expression is raised when the receiver itself is expanded.
        let fault = self.error_block.replace(disabled);
        let number = self.emit_word_value(channel);
        self.error_block = fault;
        let offered = self.load_offer_word(offer, offset_of!(RendezvousOffer, channel));
        let is_same_channel = self.builder.ins().icmp(IntCC::Equal, number, offered);
        self.emit_jump_unless(is_same_channel, disabled);
        self.emit_guard(&edge.guard, disabled);
        let ranges = self.program.ranges;
        for channel_type in ranges.list_channel_types(self.site, channel) {
            if ranges.model[channel_type].capacity == 0
                && ranges.model[channel_type].fields.len() != pattern.fields.len()
            {
                let offered =
                    self.load_offer_word(offer, offset_of!(RendezvousOffer, channel_type));
                let is_other = self.emit_comparison(IntCC::NotEqual, offered, channel_type.0);
                self.emit_error_unless(is_other);
            }
        }
        self.load_offered_message(offer, pattern.fields.len());
        let expected_fields = self.emit_expected_fields(pattern);
        if !expected_fields.is_empty() {
            let matching = self
                .emit_field_comparison(&expected_fields, |emitter, index| emitter.message[index]);
            self.emit_jump_unless(matching, disabled);
        }
    }

    fn emit_rendezvous(
        &mut self,
        offer: MemoryAddress,
        process_type: ProcessTypeId,
        edge: &'a Edge,
    ) {
        let one = self.emit_word_constant(1);
        self.builder.ins().store(
            get_memory_flags(),
            one,
            offer.base,
            offset_of!(RendezvousOffer, is_accepted) as i32,
        );
        self.emit_edge_start(ExecutionMode::OnCopy);
        self.emit_edge_actions(edge);
        if self.program.options.track_coverage {
            let statement = self.load_offer_word(offer, offset_of!(RendezvousOffer, statement));
            self.emit_coverage_update(IntegerOperand::Dynamic(statement));
        }
        let slot = self.load_offer_word(offer, offset_of!(RendezvousOffer, slot));
        if self.program.has_sender_actions {
            let (actions, done) = (
                self.load_offer_word(offer, offset_of!(RendezvousOffer, actions)),
                self.create_block(),
            );
            self.emit_jump_unless(actions, done);
            let pid = self.load_offer_word(offer, offset_of!(RendezvousOffer, pid));
            let result = self.call_address(actions, [self.state, self.state, slot, pid]);
            self.emit_error_unless(result);
            self.emit_jump(done);
            self.enter_block(done);
        }
        let (sender, target) = (
            self.emit_state_address(IntegerOperand::Dynamic(slot)),
            self.load_offer_word(offer, offset_of!(RendezvousOffer, target)),
        );
        let target = self.emit_narrowing(target);
        self.store_cell(sender, self.program.layout.location_cell, target);
        self.emit_continuation(process_type, edge);
    }

    /// Emits the function that executes the actions of the sender's `edge`.
    pub fn emit_sender_actions(&mut self, edge: &'a Edge) {
        let offer = self.load_current_offer();
        self.site.transfer = edge.transfer.as_ref();
        self.load_offered_message(offer, edge.transfer.as_ref().map_or(0, Transfer::count_fields));
        self.emit_actions(&edge.actions);
        self.emit_return_output();
    }
}
