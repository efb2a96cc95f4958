//! The accessors of a state vector that partial-order reduction needs.

use std::sync::atomic::AtomicBool;

use super::layout::VariableStorage;
use super::{CompiledGenerator, CompiledModel};
use crate::ir::{LocationId, ProcessTypeId, VariableId};
use crate::system::ProcessSystem;

pub(super) fn as_bytes(state: &[u64]) -> &[u8] {
    bytemuck::cast_slice(state)
}

impl ProcessSystem for CompiledModel {
    type Generator<'a> = CompiledGenerator<'a>;

    fn create_process_generator<'a>(
        &'a self,
        cancellation: &'a AtomicBool,
    ) -> CompiledGenerator<'a> {
        CompiledGenerator::new(self, cancellation)
    }

    #[inline(always)]
    fn count_processes(&self, state: &[u64]) -> usize {
        if self.layout.stores_process_count {
            as_bytes(state)[super::layout::PROCESS_COUNT_OFFSET].into()
        } else {
            self.layout.slots.len()
        }
    }

    #[inline(always)]
    fn get_location(&self, state: &[u64], pid: usize) -> (ProcessTypeId, LocationId) {
        let (layout, slot) = (&self.layout, self.layout.slots[pid]);
        let frame = &as_bytes(state)[slot.offset as usize..];
        let process_type =
            (slot.predicted_type ^ if layout.has_spawns { frame[0].into() } else { 0 }) as usize;
        (
            ProcessTypeId(process_type),
            layout.locations[process_type][layout.location_cell.read_value(frame) as usize],
        )
    }

    #[inline(always)]
    fn read_local(&self, state: &[u64], pid: usize, variable: VariableId) -> i32 {
        match &self.layout.variable_storage[variable.0] {
            VariableStorage::Cells(cell) => {
                cell.read_value(&as_bytes(state)[self.layout.slots[pid].offset as usize..])
            }
            VariableStorage::Constant(values) => values[0],
        }
    }

    #[inline(always)]
    fn get_channel_length(&self, state: &[u64], number: usize) -> usize {
        let channel = self.channels[number - 1];
        self.layout.queues[channel.channel_type as usize]
            .length
            .read_value(&as_bytes(state)[channel.offset as usize..]) as usize
    }
}
