//! The entry point of the emitter: the body and the error exit of one function.

use cranelift_codegen::ir::InstBuilder;
use cranelift_frontend::FunctionBuilder;

use super::FunctionEmitter;
use crate::codegen::program::{CodegenProgram, FunctionId};
use crate::codegen::runtime;
use crate::ir::{Expr, LValue};
use crate::system::Events;

impl<'a> CodegenProgram<'a> {
    /// Emits the body of `function` into `builder`, and returns `builder`.
    pub fn emit_function<'f>(
        &'a self,
        function: FunctionId,
        builder: FunctionBuilder<'f>,
    ) -> FunctionBuilder<'f> {
        use FunctionId::*;
        let process_type = match function {
            Expansion(id, _)
            | Receive(id, _)
            | Region(id, _)
            | SenderActions(id, ..)
            | Priority(id) => Some(id),
            Proposition(_) => None,
        };
        let (model, mut emitter) =
            (self.ranges.model, FunctionEmitter::new(self, builder, process_type));
        let emit_return = |emitter: &mut FunctionEmitter, expr: &Expr| {
            let value = emitter.emit_word_value(expr);
            emitter.builder.ins().return_(&[value]);
        };
        match function {
            Expansion(id, location_id) => emitter.emit_expansion(id, location_id),
            Receive(id, location_id) => emitter.emit_receive_function(id, location_id),
            Region(id, region) => {
                emitter.emit_region(id, &self.location_infos[id.0].regions[region])
            }
            SenderActions(id, location_id, edge) => {
                emitter.emit_sender_actions(&model[id][location_id].edges[edge])
            }
            Priority(id) => emit_return(
                &mut emitter,
                &model[id].priority.map_or(Expr::Constant(0), |variable| {
                    Expr::Load(LValue::from_scalar(variable))
                }),
            ),
            Proposition(index) => emit_return(&mut emitter, &self.propositions[index]),
        }
        // The successors of a state with a run-time error are invalid, so the function returns
        // none.
        let first_output = emitter
            .builder
            .func
            .layout
            .entry_block()
            .map(|entry| emitter.builder.block_params(entry)[2]);
        emitter.finish_function(|emitter| {
            emitter.emit_raise_events(Events::RUN_TIME_ERROR);
            let result = match (function, first_output) {
                (Proposition(_), _) => emitter.emit_word_constant(runtime::NONE),
                (SenderActions(..), _) | (_, None) => emitter.emit_word_constant(0),
                (_, Some(out)) => out,
            };
            emitter.builder.ins().return_(&[result]);
        })
    }
}
