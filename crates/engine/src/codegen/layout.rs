//! The layout of an unpacked state vector.
//!
//! ```text
//! | automaton state | process count | globals | channels | transients | slot 0 | slot 1 | …
//! slot:    | process type | location | locals | channels |
//! channel: | length | message 0 | message 1 | …
//! ```
//!
//! Invariant: the free entries of a queue and the slots without a process are zero, so equal states
//! have equal vectors. The layout is fixed before the search; only the number of slots grows.

use std::ops::Range;

use super::location_info::LocationInfo;
use crate::analysis::{Interval, ValueRanges};
use crate::ir::interpreter::{Interpreter, MoveEffects, State, VariableFrame};
use crate::ir::{
    ChannelDeclaration, ChannelTypeId, LocationId, MAX_PROCESSES, ProcessTypeId, ScalarType,
    VariableId,
};

pub const PROCESS_COUNT_OFFSET: usize = 2;
/// The minimum state vector size at which large items are word-aligned, so that the store can
/// intern them separately.
const MIN_ALIGNED_VECTOR_BYTES: usize = 48;
const PREDICTION_MOVE_COUNT: usize = 400;

/// The storage type of a 32-bit value without zigzag encoding.
pub const UNSIGNED_32_BIT: ScalarType = ScalarType::with_bit_count(32, false);

/// An integer of 1, 2 or 4 bytes at an offset. A signed integer is zigzag-encoded (0, -1, 1, -2,
/// …), so that a small negative value sets only low bits.
#[derive(Clone, Copy, Debug)]
pub struct MemoryCell {
    pub offset: usize,
    pub storage: ScalarType,
}

#[derive(Clone, Debug)]
pub enum VariableStorage {
    /// The variable's first cell, relative to the state vector for a global and to the slot for a
    /// local.
    Cells(MemoryCell),
    /// The cells of a variable that has the same value in every state, and so is not stored.
    Constant(Box<[i32]>),
}

#[derive(Clone, Debug)]
pub struct QueueLayout {
    pub capacity: usize,
    pub length: MemoryCell,
    /// The fields of the first message.
    pub fields: Vec<MemoryCell>,
    pub message_bytes: usize,
}

#[derive(Clone, Default, Debug)]
pub struct FrameLayout {
    pub byte_count: usize,
    pub variables: Vec<VariableId>,
    pub channels: Vec<(usize, ChannelTypeId)>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ProcessSlot {
    pub offset: u32,
    pub end: u32,
    /// The predicted process type. The slot stores the XOR of the actual type with this value,
    /// which is usually zero.
    pub predicted_type: u32,
}

pub struct StateLayout {
    pub variable_storage: Vec<VariableStorage>,
    pub queues: Vec<QueueLayout>,
    pub globals: FrameLayout,
    pub transients: Range<usize>,
    pub frames: Vec<FrameLayout>,
    pub slots: Vec<ProcessSlot>,
    /// Whether processes are spawned during the search. Only then does a slot store its process
    /// type.
    pub has_spawns: bool,
    /// Whether the state stores the process count. Otherwise the count equals the number of slots.
    pub stores_process_count: bool,
    /// The cell of the location code, relative to the slot.
    pub location_cell: MemoryCell,
    /// For each process type, the code of each location, and the location of each code.
    pub location_codes: Vec<Vec<usize>>,
    pub locations: Vec<Vec<LocationId>>,
    /// The vector length in words at the start of a search.
    pub initial_vector_length: usize,
    /// The number of leading slots that only ever hold their initial process.
    pub fixed_slot_count: usize,
}

impl MemoryCell {
    pub fn count_bytes(self) -> usize {
        usize::from(self.storage.bit_count / 8)
    }

    pub fn with_added_offset(self, offset: usize) -> MemoryCell {
        MemoryCell { offset: self.offset + offset, ..self }
    }

    #[inline(always)]
    pub fn read_value(self, vector: &[u8]) -> i32 {
        let stored = match self.count_bytes() {
            1 => vector[self.offset].into(),
            length => vector[self.offset..][..length]
                .iter()
                .rfold(0u32, |high, &byte| high << 8 | u32::from(byte)),
        };
        (if self.storage.is_signed { stored >> 1 ^ (stored & 1).wrapping_neg() } else { stored })
            as i32
    }

    fn write_value(self, vector: &mut [u8], value: i32) {
        let value = if self.storage.is_signed { value << 1 ^ value >> 31 } else { value };
        vector[self.offset..][..self.count_bytes()]
            .copy_from_slice(&value.to_le_bytes()[..self.count_bytes()]);
    }
}

impl QueueLayout {
    fn new(ranges: &ValueRanges, id: ChannelTypeId) -> QueueLayout {
        let channel_type = &ranges.model[id];
        let length = MemoryCell {
            offset: 0,
            storage: Interval::new(0, channel_type.capacity as i64).select_storage_type(),
        };
        let mut fields: Vec<MemoryCell> = Vec::new();
        for index in 0..channel_type.fields.len() {
            let previous = fields.last().unwrap_or(&length);
            fields.push(MemoryCell {
                offset: previous.offset + previous.count_bytes(),
                storage: ranges.get_field_range(id, index).select_storage_type(),
            });
        }
        QueueLayout {
            capacity: channel_type.capacity,
            length,
            message_bytes: fields.iter().map(|field| field.count_bytes()).sum(),
            fields,
        }
    }

    pub fn count_bytes(&self) -> usize {
        if self.capacity == 0 {
            0
        } else {
            self.length.count_bytes() + self.capacity * self.message_bytes
        }
    }
}

/// A bump allocator of byte ranges.
struct OffsetAllocator {
    next: usize,
    is_aligned: bool,
}

impl OffsetAllocator {
    fn allocate_bytes(&mut self, byte_count: usize) -> usize {
        let start = if self.is_aligned && byte_count >= 6 {
            self.next.next_multiple_of(8)
        } else {
            self.next
        };
        self.next = start + byte_count;
        start
    }
}

impl StateLayout {
    pub fn new(ranges: &ValueRanges, location_infos: &[LocationInfo]) -> StateLayout {
        let predicted_types = predict_process_types(ranges);
        let dense = StateLayout::build_layout(ranges, location_infos, &predicted_types, false);
        if dense.initial_vector_length * 8 < MIN_ALIGNED_VECTOR_BYTES {
            dense
        } else {
            StateLayout::build_layout(ranges, location_infos, &predicted_types, true)
        }
    }

    fn build_layout(
        ranges: &ValueRanges,
        location_infos: &[LocationInfo],
        predicted_types: &[ProcessTypeId],
        is_aligned: bool,
    ) -> StateLayout {
        let model = ranges.model;
        let has_spawns = !ranges.spawned_types.is_empty();
        let max_location_count = model
            .process_types
            .iter()
            .map(|process_type| process_type.locations.len())
            .max()
            .unwrap_or(1);
        let location_cell = MemoryCell {
            offset: has_spawns.into(),
            storage: Interval::new(0, max_location_count as i64 - 1).select_storage_type(),
        };
        // Locations that occur in stored states get the lowest codes, which keeps the store's keys
        // short.
        let in_code_order = |id: ProcessTypeId| {
            let mut order: Vec<LocationId> = model[id].iter_location_ids().collect();
            order.sort_by_key(|&location_id| {
                (location_id != model[id].start, !location_infos[id.0].is_stored[location_id.0])
            });
            order
        };
        let locations: Vec<Vec<LocationId>> =
            model.iter_process_type_ids().map(in_code_order).collect();
        let invert = |order: &Vec<LocationId>| {
            let mut codes = vec![0; order.len()];
            order.iter().enumerate().for_each(|(code, location_id)| codes[location_id.0] = code);
            codes
        };
        let mut layout = StateLayout {
            variable_storage: vec![
                VariableStorage::Constant(Box::default());
                model.variables.len()
            ],
            queues: (0..model.channel_types.len())
                .map(|channel_type| QueueLayout::new(ranges, ChannelTypeId(channel_type)))
                .collect(),
            globals: FrameLayout::default(),
            transients: 0..0,
            frames: Vec::new(),
            slots: Vec::new(),
            has_spawns,
            stores_process_count: ranges.has_variable_process_count,
            location_cell,
            location_codes: locations.iter().map(invert).collect(),
            locations,
            initial_vector_length: 0,
            fixed_slot_count: 0,
        };
        let (mut globals, mut transients, mut locals) =
            (Vec::new(), Vec::new(), vec![Vec::new(); model.process_types.len()]);
        for (id, variable) in model.variables.iter().enumerate() {
            let shared = if variable.is_transient { &mut transients } else { &mut globals };
            variable.owner.map_or(shared, |owner| &mut locals[owner.0]).push(VariableId(id));
        }
        let mut allocator = OffsetAllocator {
            next: PROCESS_COUNT_OFFSET + usize::from(layout.stores_process_count),
            is_aligned,
        };
        layout.globals = layout.allocate_frame(ranges, &mut allocator, globals, &model.channels);
        let transient_frame = layout.allocate_frame(ranges, &mut allocator, transients, &[]);
        layout.transients = layout.globals.byte_count..transient_frame.byte_count;
        layout.globals.variables.extend(transient_frame.variables);
        for (process_type, variables) in model.process_types.iter().zip(locals) {
            let mut allocator = OffsetAllocator {
                next: location_cell.offset + location_cell.count_bytes(),
                is_aligned: false,
            };
            let frame =
                layout.allocate_frame(ranges, &mut allocator, variables, &process_type.channels);
            layout.frames.push(frame);
        }
        let largest_spawned = ranges
            .spawned_types
            .iter()
            .map(|process_type| layout.frames[process_type.0].byte_count)
            .max()
            .unwrap_or(0);
        let initial = &ranges.initial_state.processes;
        // A slot can be reused only if its process and all processes with higher pids can exit.
        let last_permanent_pid = initial
            .iter()
            .rposition(|process| {
                !model[process.process_type].iter_edges().any(|edge| edge.is_exit())
            })
            .unwrap_or(0);
        layout.fixed_slot_count =
            if has_spawns { initial.len().min(last_permanent_pid + 1) } else { initial.len() };
        for pid in 0..if has_spawns { MAX_PROCESSES } else { initial.len() } {
            let initial_frame_bytes = initial
                .get(pid)
                .map_or(0, |process| layout.frames[process.process_type.0].byte_count);
            let bytes = if pid > last_permanent_pid || pid >= initial.len() {
                initial_frame_bytes.max(largest_spawned)
            } else {
                initial_frame_bytes
            };
            let process_type = predicted_types
                .get(pid)
                .or(predicted_types.last())
                .map_or(0, |process_type| process_type.0 as u32);
            layout.slots.push(ProcessSlot {
                offset: allocator.allocate_bytes(bytes) as u32,
                end: allocator.next as u32,
                predicted_type: process_type,
            });
        }
        let end = predicted_types
            .len()
            .checked_sub(1)
            .map_or(transient_frame.byte_count, |last| layout.slots[last].end as usize);
        layout.initial_vector_length = end.div_ceil(8);
        layout
    }

    fn allocate_frame(
        &mut self,
        ranges: &ValueRanges,
        allocator: &mut OffsetAllocator,
        variables: Vec<VariableId>,
        channels: &[ChannelDeclaration],
    ) -> FrameLayout {
        for &id in &variables {
            let (interval, cells) = (ranges.get_variable_range(id), ranges.model[id].count_cells());
            self.variable_storage[id.0] =
                match (ranges.get_constant_cells(id), interval.get_constant()) {
                    (Some(constant), _) => VariableStorage::Constant(constant.into()),
                    (_, Some(value)) => VariableStorage::Constant(vec![value; cells].into()),
                    _ => {
                        let storage = interval.select_storage_type();
                        VariableStorage::Cells(MemoryCell {
                            offset: allocator
                                .allocate_bytes(cells * usize::from(storage.bit_count / 8)),
                            storage,
                        })
                    }
                };
        }
        let channels = channels.iter().map(|channel| {
            (
                allocator.allocate_bytes(self.queues[channel.channel_type.0].count_bytes()),
                channel.channel_type,
            )
        });
        let channels = channels.collect();
        FrameLayout { byte_count: allocator.next, variables, channels }
    }

    /// Returns the number of process slots in a state vector of `vector_length` words.
    pub fn count_slots(&self, vector_length: usize) -> usize {
        self.slots.partition_point(|slot| slot.end as usize <= vector_length * 8)
    }

    /// Returns the state vector of `state`, an initial state, in which all channels are empty.
    pub fn encode_initial_state(&self, interpreter: &Interpreter, state: &State) -> Vec<u64> {
        let mut vector = vec![0; self.initial_vector_length * 8];
        let write_frame = |vector: &mut [u8], layout: &FrameLayout, frame: &VariableFrame| {
            for &variable in &layout.variables {
                if let VariableStorage::Cells(first) = self.variable_storage[variable.0] {
                    let values =
                        frame.cells[interpreter.get_cell_range(variable)].iter().enumerate();
                    values.for_each(|(index, &value)| {
                        first
                            .with_added_offset(index * first.count_bytes())
                            .write_value(vector, value)
                    });
                }
            }
        };
        write_frame(&mut vector, &self.globals, &state.globals);
        if self.stores_process_count {
            vector[PROCESS_COUNT_OFFSET] = state.processes.len() as u8;
        }
        // Each process has the predicted type of its slot and is at its start location, whose code
        // is 0.
        for (process, slot) in state.processes.iter().zip(&self.slots) {
            write_frame(
                &mut vector[slot.offset as usize..],
                &self.frames[process.process_type.0],
                &process.frame,
            );
        }
        vector.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect()
    }

    pub fn decode_state(
        &self,
        interpreter: &Interpreter,
        claim_type: Option<ProcessTypeId>,
        words: &[u64],
    ) -> State {
        let vector: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let read_frame = |vector: &[u8], layout: &FrameLayout| {
            let mut cells = vec![
                0;
                layout
                    .variables
                    .iter()
                    .map(|&variable| interpreter.get_cell_range(variable).len())
                    .sum()
            ];
            for &variable in &layout.variables {
                for (index, cell) in
                    cells[interpreter.get_cell_range(variable)].iter_mut().enumerate()
                {
                    *cell = match &self.variable_storage[variable.0] {
                        VariableStorage::Cells(first) => {
                            first.with_added_offset(index * first.count_bytes()).read_value(vector)
                        }
                        VariableStorage::Constant(values) => values[index],
                    };
                }
            }
            let read_queue = |&(offset, channel_type): &(usize, ChannelTypeId)| {
                let (queue, vector) = (&self.queues[channel_type.0], &vector[offset..]);
                let length =
                    if queue.capacity == 0 { 0 } else { queue.length.read_value(vector) as usize };
                let message = |index: usize| {
                    queue
                        .fields
                        .iter()
                        .map(|field| {
                            field.with_added_offset(index * queue.message_bytes).read_value(vector)
                        })
                        .collect()
                };
                (0..length).map(message).collect()
            };
            VariableFrame { cells, queues: layout.channels.iter().map(read_queue).collect() }
        };
        let count = if self.stores_process_count {
            vector[PROCESS_COUNT_OFFSET].into()
        } else {
            self.slots.len()
        };
        let read_process = |slot: &ProcessSlot| {
            let vector = &vector[slot.offset as usize..];
            let process_type =
                (slot.predicted_type ^ if self.has_spawns { vector[0].into() } else { 0 }) as usize;
            let mut process = interpreter.create_process(ProcessTypeId(process_type));
            process.location =
                self.locations[process_type][self.location_cell.read_value(vector) as usize];
            process.frame = read_frame(vector, &self.frames[process_type]);
            process
        };
        let claim = claim_type.map(|process_type| {
            let mut claim = interpreter.create_process(process_type);
            claim.location = self.locations[process_type.0][words[0] as u16 as usize];
            claim
        });
        State {
            globals: read_frame(&vector, &self.globals),
            processes: self.slots[..count].iter().map(read_process).collect(),
            claim,
        }
    }
}

/// Returns the type that each pid first has in a short simulation, as a prediction for the search.
fn predict_process_types(ranges: &ValueRanges) -> Vec<ProcessTypeId> {
    let interpreter = Interpreter::new(ranges.model);
    let mut state = ranges.initial_state.clone();
    let mut process_types: Vec<ProcessTypeId> =
        state.processes.iter().map(|process| process.process_type).collect();
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..if ranges.spawned_types.is_empty() { 0 } else { PREDICTION_MOVE_COUNT } {
        // The lowest pid moves first, because that process usually spawns the others.
        let mut moves = (0..state.processes.len())
            .filter_map(|pid| interpreter.list_moves(&state, pid, false).ok());
        let Some(chosen) = moves.find_map(|moves| random.choice(moves)) else { break };
        if interpreter.execute_move(&mut state, chosen, false, &mut MoveEffects::default()).is_err()
        {
            break;
        }
        process_types.extend(
            state.processes.iter().skip(process_types.len()).map(|process| process.process_type),
        );
    }
    process_types
}
