//! Emits the code that continues a step in place, through a region of atomic locations.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, InstBuilder};
use cranelift_frontend::{Switch, Variable};
use foldhash::HashMap;

use super::FunctionEmitter;
use super::edges::{ExecutionMode, PriorityGuards};
use crate::codegen::location_info::has_total_priority_order;
use crate::ir::{Edge, LocationId, ProcessTypeId};

/// The loop iteration count at which the state is deferred, so that the generator can detect a
/// cycle.
const MAX_IN_PLACE_ITERATIONS: i32 = 1 << 12;

struct RegionBuilder {
    process_type: ProcessTypeId,
    blocks: HashMap<LocationId, Block>,
    pending_blocks: Vec<(LocationId, Block)>,
    remaining_iterations: Variable,
}

impl<'a> FunctionEmitter<'a, '_> {
    /// Emits the function of a region. Its `source` argument is an index into `entries`, and it
    /// modifies the state at `output`.
    pub fn emit_region(&mut self, process_type: ProcessTypeId, entries: &[LocationId]) {
        (self.state, self.is_first_statement) = (self.get_output(), false);
        let mut region = RegionBuilder {
            process_type,
            blocks: HashMap::default(),
            pending_blocks: Vec::new(),
            remaining_iterations: self.builder.declare_var(I32),
        };
        let remaining_iterations = self.emit_i32_constant(MAX_IN_PLACE_ITERATIONS);
        self.builder.def_var(region.remaining_iterations, remaining_iterations);
        let first = self.get_location_block(&mut region, entries[0]);
        let mut switch = Switch::new();
        for (index, &entry) in entries.iter().enumerate().skip(1) {
            switch.set_entry(index as u128, self.get_location_block(&mut region, entry));
        }
        let entry = self.emit_narrowing(self.source);
        switch.emit(&mut self.builder, entry, first);
        while let Some((location, block)) = region.pending_blocks.pop() {
            self.enter_block(block);
            self.emit_location(&mut region, location);
        }
    }

    fn get_location_block(&mut self, region: &mut RegionBuilder, location: LocationId) -> Block {
        *region.blocks.entry(location).or_insert_with(|| {
            let block = self.create_block();
            region.pending_blocks.push((location, block));
            block
        })
    }

    fn emit_deferral_and_return(&mut self, process_type: ProcessTypeId, location: LocationId) {
        self.emit_deferral(process_type, location);
        self.builder.ins().return_(&[self.state]);
    }

    fn emit_location(&mut self, region: &mut RegionBuilder, id: LocationId) {
        let process_type = region.process_type;
        let (location_info, location) = (
            &self.program.location_infos[process_type.0],
            &self.program.ranges.model[process_type][id],
        );
        // Ending a step advances `output`, but on every path to this block it still points to the
        // current state.
        self.builder.def_var(self.output, self.state);
        if location_info.is_deferred[id.0] {
            return self.emit_deferral_and_return(process_type, id);
        } else if location_info.is_loop_head[id.0] {
            let remaining_iterations = self.builder.use_var(region.remaining_iterations);
            let remaining_iterations = self.builder.ins().iadd_imm_s(remaining_iterations, -1);
            self.builder.def_var(region.remaining_iterations, remaining_iterations);
            let is_limit_reached = self.emit_comparison(IntCC::Equal, remaining_iterations, 0);
            self.emit_exit_if(is_limit_reached, |emitter| {
                emitter.emit_deferral_and_return(process_type, id)
            });
        }
        let tested = (!has_total_priority_order(location))
            .then(|| self.emit_deferral_if_branching(process_type, id));
        for (index, edge) in location.edges.iter().enumerate() {
            let enabled = tested.as_ref().map(|guards| guards.get_enabled_flags()[index]);
            if enabled == Some(None) || self.program.is_passive_receive(process_type, edge) {
                continue;
            }
            let disabled = self.create_block();
            enabled
                .flatten()
                .into_iter()
                .for_each(|enabled| self.emit_jump_unless(enabled, disabled));
            self.site.transfer = edge.transfer.as_ref();
            if self.emit_guard_and_transfer(
                edge,
                ExecutionMode::InPlace { is_guard_tested: tested.is_some() },
                disabled,
                None,
            ) {
                self.emit_edge_in_place(region, edge);
            }
            self.enter_block(disabled);
        }
        if location.must_not_block {
            return self.emit_error();
        }
        self.emit_step_end(process_type, Some(id));
        self.emit_return_output();
    }

    fn emit_deferral_if_branching(
        &mut self,
        process_type: ProcessTypeId,
        id: LocationId,
    ) -> PriorityGuards {
        let edges = &self.program.ranges.model[process_type][id].edges;
        let mut guards = PriorityGuards::new(edges, true);
        for edge in edges {
            if self.program.is_passive_receive(process_type, edge) {
                guards.skip_edge();
            } else if edge.transfer.is_none() && edge.yields_to.is_empty() {
                self.emit_guard_flag(&mut guards, edge);
            } else {
                self.emit_prioritized_edge(&mut guards, edge, |emitter, disabled| {
                    emitter.emit_guard_and_transfer(edge, ExecutionMode::TestOnly, disabled, None)
                });
            }
        }
        let mut count = self.emit_i32_constant(0);
        for &enabled in guards.get_enabled_flags().iter().flatten() {
            let one = self.builder.ins().uextend(I32, enabled);
            count = self.builder.ins().iadd(count, one);
        }
        let is_branching = self.emit_comparison(IntCC::UnsignedGreaterThan, count, 1);
        self.emit_exit_if(is_branching, |emitter| {
            emitter.emit_deferral_and_return(process_type, id)
        });
        guards
    }

    fn emit_edge_in_place(&mut self, region: &mut RegionBuilder, edge: &'a Edge) {
        self.emit_edge_actions(edge);
        let last = self.emit_inlined_chain(region.process_type, edge);
        if last.is_atomic {
            let block = self.get_location_block(region, last.target);
            return self.emit_jump(block);
        }
        self.emit_step_end(region.process_type, Some(last.target).filter(|_| !last.is_exit()));
        self.emit_return_output();
    }
}
