//! The emitter of Cranelift IR: its state while it builds one function, and its basic instructions.

mod actions;
mod channels;
mod choices;
mod edges;
mod expressions;
mod function;
mod regions;
mod rendezvous;

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I8X16, I16, I32, I64};
use cranelift_codegen::ir::{Block, Endianness, InstBuilder, MemFlagsData, SigRef, Type, Value};
use cranelift_frontend::{FunctionBuilder, Variable};

use crate::analysis::EvaluationSite;
use crate::codegen::layout::{MemoryCell, PROCESS_COUNT_OFFSET};
use crate::codegen::program::{CodegenProgram, FunctionId};
use crate::codegen::runtime::{self, RuntimeRoutine, WorkerContext};
use crate::ir::{MAX_PROCESSES, ProcessTypeId};
use crate::system::Events;

/// A byte address: a base value plus a constant offset.
#[derive(Clone, Copy)]
pub struct MemoryAddress {
    pub base: Value,
    pub offset: usize,
}

/// An offset or a pid that is either a compile-time constant or a run-time value.
#[derive(Clone, Copy)]
pub enum IntegerOperand {
    Constant(usize),
    Dynamic(Value),
}

/// The process whose statements are being emitted.
#[derive(Clone, Copy)]
pub struct ProcessOperands {
    pub slot: IntegerOperand,
    pub pid: IntegerOperand,
}

pub struct FunctionEmitter<'a, 'f> {
    pub program: &'a CodegenProgram<'a>,
    pub builder: FunctionBuilder<'f>,
    pub context: Value,
    /// The function's second argument, normally the source state.
    pub source: Value,
    /// The address of the next successor.
    pub output: Variable,
    /// The address of the current state, which expressions read and actions write.
    pub state: Value,
    pub process: ProcessOperands,
    pub site: EvaluationSite<'a>,
    /// The fields of the message being transferred.
    pub message: Vec<Value>,
    /// The values of the current edge's choices.
    pub choice_values: Vec<Value>,
    /// The block to jump to if the step is discarded; `None` to return instead.
    pub discard_block: Option<Block>,
    /// Whether the statement is the first of its step. `timeout` is false in all others.
    pub is_first_statement: bool,
    /// The block that handles a run-time error, created on first use.
    pub error_block: Option<Block>,
    signature: SigRef,
}

pub fn get_memory_flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap().with_endianness(Endianness::Little)
}

/// Returns the widest type of at most `byte_count` bytes.
fn select_chunk_type(byte_count: usize) -> Type {
    [I8X16, I64, I32, I16]
        .into_iter()
        .find(|chunk| chunk.bytes() as usize <= byte_count)
        .unwrap_or(I8)
}

impl MemoryAddress {
    pub fn with_added_offset(self, byte_count: usize) -> MemoryAddress {
        MemoryAddress { offset: self.offset + byte_count, ..self }
    }
}

impl<'a, 'f> FunctionEmitter<'a, 'f> {
    /// Starts a function with the signature of [`runtime::CompiledFunction`].
    pub fn new(
        program: &'a CodegenProgram<'a>,
        mut builder: FunctionBuilder<'f>,
        process_type: Option<ProcessTypeId>,
    ) -> Self {
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        let [context, source, first_output, slot, pid] =
            std::array::from_fn(|index| builder.block_params(entry)[index]);
        let output = builder.declare_var(I64);
        builder.def_var(output, first_output);
        let process = match process_type.map(|process_type| {
            (
                program.is_claim(process_type),
                program.ranges.get_pid_range(process_type).get_constant(),
            )
        }) {
            Some((true, _)) | None => ProcessOperands {
                slot: IntegerOperand::Constant(0),
                pid: IntegerOperand::Constant(MAX_PROCESSES),
            },
            Some((_, Some(pid))) => ProcessOperands {
                slot: IntegerOperand::Constant(program.layout.slots[pid as usize].offset as usize),
                pid: IntegerOperand::Constant(pid as usize),
            },
            Some(_) => ProcessOperands {
                slot: IntegerOperand::Dynamic(slot),
                pid: IntegerOperand::Dynamic(pid),
            },
        };
        let signature = builder.func.signature.clone();
        let signature = builder.import_signature(signature);
        let site = EvaluationSite { process_type, ..EvaluationSite::default() };
        FunctionEmitter {
            program,
            builder,
            context,
            source,
            output,
            state: source,
            process,
            site,
            message: Vec::new(),
            choice_values: Vec::new(),
            discard_block: None,
            is_first_statement: true,
            error_block: None,
            signature,
        }
    }

    pub fn create_block(&mut self) -> Block {
        self.builder.create_block()
    }

    pub fn enter_block(&mut self, block: Block) {
        self.builder.switch_to_block(block);
    }

    pub fn emit_jump(&mut self, block: Block) {
        self.builder.ins().jump(block, &[]);
    }

    pub fn emit_jump_with_argument(&mut self, block: Block, argument: Value) {
        self.builder.ins().jump(block, &[argument.into()]);
    }

    /// Emits a jump to `otherwise` if `condition` is zero; otherwise the code falls through.
    pub fn emit_jump_unless(&mut self, condition: Value, otherwise: Block) {
        let next = self.create_block();
        self.builder.ins().brif(condition, next, &[], otherwise, &[]);
        self.builder.seal_block(next);
        self.enter_block(next);
    }

    /// Emits `body` so that it runs only if `condition` is nonzero. `body` must terminate its
    /// block.
    pub fn emit_exit_if(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let rest = self.create_block();
        self.emit_jump_unless(condition, rest);
        body(self);
        self.builder.seal_block(rest);
        self.enter_block(rest);
    }

    /// Emits a loop that runs `body` for each index in `0..count`.
    pub fn emit_loop(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let (head, done, zero) =
            (self.create_block(), self.create_block(), self.emit_word_constant(0));
        let index = self.builder.append_block_param(head, I64);
        self.emit_jump_with_argument(head, zero);
        self.enter_block(head);
        let is_in_range = self.builder.ins().icmp(IntCC::UnsignedLessThan, index, count);
        self.emit_jump_unless(is_in_range, done);
        body(self, index);
        let next = self.builder.ins().iadd_imm_s(index, 1);
        self.emit_jump_with_argument(head, next);
        self.enter_block(done);
    }

    pub fn get_error_block(&mut self) -> Block {
        let builder = &mut self.builder;
        *self.error_block.get_or_insert_with(|| builder.create_block())
    }

    pub fn emit_error_unless(&mut self, condition: Value) {
        let fault = self.get_error_block();
        self.emit_jump_unless(condition, fault);
    }

    pub fn emit_raise_events(&mut self, events: Events) {
        let old = self.load_context_word(offset_of!(WorkerContext, events));
        let new = self.builder.ins().bor_imm_u(old, events.0 as i64);
        self.builder.ins().store(
            get_memory_flags(),
            new,
            self.context,
            offset_of!(WorkerContext, events) as i32,
        );
    }

    pub fn emit_return_output(&mut self) {
        let output = self.get_output();
        self.builder.ins().return_(&[output]);
    }

    /// Finishes the function and returns its builder. `emit_error_exit` emits the handler for
    /// run-time errors.
    pub fn finish_function(
        mut self,
        emit_error_exit: impl FnOnce(&mut Self),
    ) -> FunctionBuilder<'f> {
        if let Some(fault) = self.error_block {
            self.enter_block(fault);
            self.builder.set_cold_block(fault);
            emit_error_exit(&mut self);
        }
        self.builder.seal_all_blocks();
        self.builder
    }

    pub fn get_output(&mut self) -> Value {
        self.builder.use_var(self.output)
    }

    pub fn emit_i32_constant(&mut self, value: i32) -> Value {
        self.builder.ins().iconst(I32, i64::from(value as u32))
    }

    pub fn emit_word_constant(&mut self, value: usize) -> Value {
        self.builder.ins().iconst(I64, value as i64)
    }

    pub fn emit_operand(&mut self, number: IntegerOperand) -> Value {
        match number {
            IntegerOperand::Constant(value) => self.emit_word_constant(value),
            IntegerOperand::Dynamic(value) => value,
        }
    }

    pub fn emit_zero_extension(&mut self, value: Value) -> Value {
        self.builder.ins().uextend(I64, value)
    }

    pub fn emit_narrowing(&mut self, value: Value) -> Value {
        self.builder.ins().ireduce(I32, value)
    }

    pub fn emit_comparison(&mut self, condition: IntCC, value: Value, constant: usize) -> Value {
        self.builder.ins().icmp_imm_u(condition, value, constant as i64)
    }

    pub fn load_context_word(&mut self, offset: usize) -> Value {
        self.builder.ins().load(I64, get_memory_flags(), self.context, offset as i32)
    }

    pub fn load_context_byte(&mut self, offset: usize) -> Value {
        self.builder.ins().uload8(I32, get_memory_flags(), self.context, offset as i32)
    }

    /// Returns the address of `table`, which must outlive the compiled code.
    pub fn emit_table_address<T>(&mut self, table: &[T]) -> MemoryAddress {
        MemoryAddress {
            base: self.emit_word_constant(table.as_ptr().expose_provenance()),
            offset: 0,
        }
    }

    pub fn emit_state_address(&mut self, offset: IntegerOperand) -> MemoryAddress {
        match offset {
            IntegerOperand::Constant(offset) => MemoryAddress { base: self.state, offset },
            IntegerOperand::Dynamic(offset) => {
                MemoryAddress { base: self.builder.ins().iadd(self.state, offset), offset: 0 }
            }
        }
    }

    /// Returns the address of element `index`, a 64-bit value, in an array at `start` with elements
    /// of `element_size` bytes.
    pub fn emit_element_address(
        &mut self,
        start: MemoryAddress,
        index: Value,
        element_size: usize,
    ) -> MemoryAddress {
        let distance = match element_size {
            1 => index,
            _ if element_size.is_power_of_two() => {
                self.builder.ins().ishl_imm_u(index, i64::from(element_size.ilog2()))
            }
            _ => self.builder.ins().imul_imm_u(index, element_size as i64),
        };
        MemoryAddress { base: self.builder.ins().iadd(start.base, distance), ..start }
    }

    pub fn emit_pointer(&mut self, address: MemoryAddress) -> Value {
        self.builder.ins().iadd_imm_u(address.base, address.offset as i64)
    }

    pub fn load_cell(&mut self, start: MemoryAddress, cell: MemoryCell) -> Value {
        let (base, offset, instructions) =
            (start.base, (start.offset + cell.offset) as i32, self.builder.ins());
        let stored = match cell.count_bytes() {
            1 => instructions.uload8(I32, get_memory_flags(), base, offset),
            2 => instructions.uload16(I32, get_memory_flags(), base, offset),
            _ => instructions.load(I32, get_memory_flags(), base, offset),
        };
        if !cell.storage.is_signed {
            return stored;
        }
        let (half, sign) =
            (self.builder.ins().ushr_imm_u(stored, 1), self.builder.ins().band_imm_u(stored, 1));
        let sign = self.builder.ins().ineg(sign);
        self.builder.ins().bxor(half, sign)
    }

    pub fn store_cell(&mut self, start: MemoryAddress, cell: MemoryCell, mut value: Value) {
        if cell.storage.is_signed {
            let (double, sign) =
                (self.builder.ins().ishl_imm_u(value, 1), self.builder.ins().sshr_imm_u(value, 31));
            value = self.builder.ins().bxor(double, sign);
        }
        let (base, offset, instructions) =
            (start.base, (start.offset + cell.offset) as i32, self.builder.ins());
        match cell.count_bytes() {
            1 => instructions.istore8(get_memory_flags(), value, base, offset),
            2 => instructions.istore16(get_memory_flags(), value, base, offset),
            _ => instructions.store(get_memory_flags(), value, base, offset),
        };
    }

    /// Emits a copy of `byte_count` bytes. If the ranges overlap, `destination` must be below
    /// `source`.
    pub fn emit_copy(
        &mut self,
        source: MemoryAddress,
        destination: MemoryAddress,
        byte_count: usize,
    ) {
        if byte_count > 128 {
            let byte_count = self.emit_word_constant(byte_count);
            return self.emit_dynamic_copy(source, destination, byte_count);
        }
        let mut offset = 0;
        while offset < byte_count {
            let chunk = select_chunk_type(byte_count - offset);
            let value = self.builder.ins().load(
                chunk,
                get_memory_flags(),
                source.base,
                (source.offset + offset) as i32,
            );
            self.builder.ins().store(
                get_memory_flags(),
                value,
                destination.base,
                (destination.offset + offset) as i32,
            );
            offset += chunk.bytes() as usize;
        }
    }

    pub fn emit_dynamic_copy(
        &mut self,
        source: MemoryAddress,
        destination: MemoryAddress,
        byte_count: Value,
    ) {
        let (source, destination) = (self.emit_pointer(source), self.emit_pointer(destination));
        self.call_routine_on_state(runtime::copy_bytes, source, &[destination, byte_count]);
    }

    pub fn emit_zero_fill(&mut self, start: MemoryAddress, byte_count: usize) {
        let mut offset = if byte_count > 128 { byte_count / 8 * 8 } else { 0 };
        if offset > 0 {
            let (words, zero) = (self.emit_word_constant(offset / 8), self.emit_word_constant(0));
            self.emit_loop(words, |emitter, index| {
                let word = emitter.emit_element_address(start, index, 8);
                emitter.builder.ins().store(
                    get_memory_flags(),
                    zero,
                    word.base,
                    word.offset as i32,
                );
            });
        }
        while offset < byte_count {
            let chunk = select_chunk_type((byte_count - offset).min(8));
            let zero = self.builder.ins().iconst(chunk, 0);
            self.builder.ins().store(
                get_memory_flags(),
                zero,
                start.base,
                (start.offset + offset) as i32,
            );
            offset += chunk.bytes() as usize;
        }
    }

    pub fn load_process_count(&mut self) -> Value {
        match self.program.layout.stores_process_count {
            true => self.builder.ins().uload8(
                I32,
                get_memory_flags(),
                self.state,
                PROCESS_COUNT_OFFSET as i32,
            ),
            false => self.emit_i32_constant(self.program.layout.slots.len() as i32),
        }
    }

    /// Emits a call of `routine` on the current state, with up to three `arguments`. Returns the
    /// call's result.
    pub fn call_routine(&mut self, routine: RuntimeRoutine, arguments: &[Value]) -> Value {
        self.call_routine_on_state(routine, self.state, arguments)
    }

    fn call_routine_on_state(
        &mut self,
        routine: RuntimeRoutine,
        state: Value,
        arguments: &[Value],
    ) -> Value {
        let callee = self.emit_word_constant(routine as usize);
        let argument = |index: usize| arguments.get(index).copied().unwrap_or(state);
        self.call_address(callee, [state, argument(0), argument(1), argument(2)])
    }

    pub fn call_address(
        &mut self,
        callee: Value,
        [first, second, third, fourth]: [Value; 4],
    ) -> Value {
        let call = self.builder.ins().call_indirect(
            self.signature,
            callee,
            &[self.context, first, second, third, fourth],
        );
        self.builder.inst_results(call)[0]
    }

    /// Emits a load of the address of `function`, and returns that address.
    pub fn load_function_address(&mut self, function: FunctionId) -> Value {
        let entry = self.emit_table_address(
            &self.program.addresses[self.program.get_function_index(function)..],
        );
        self.builder.ins().load(I64, get_memory_flags(), entry.base, 0)
    }
}
