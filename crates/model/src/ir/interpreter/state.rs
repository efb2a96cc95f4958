//! The interpreter's representation of states.

use std::ops::Range;

use super::{Fault, Interpreter};
use crate::ir::{ChannelType, Location, LocationId, MAX_PROCESSES, ProcessTypeId, VariableId};

/// The pseudo-pid of the never claim. No process has this pid.
pub const CLAIM_PID: usize = MAX_PROCESSES;

pub type ChannelMessage = Vec<i32>;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct State {
    pub globals: VariableFrame,
    pub processes: Vec<ProcessState>,
    /// The claim that is being checked, if any.
    pub claim: Option<ProcessState>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ProcessState {
    pub process_type: ProcessTypeId,
    pub location: LocationId,
    pub frame: VariableFrame,
}

/// The variables and channels of one process, or the global variables and channels.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct VariableFrame {
    pub cells: Vec<i32>,
    pub queues: Vec<Vec<ChannelMessage>>,
}

/// Identifies the queue of a channel within a state.
#[derive(Clone, Copy)]
pub(super) struct QueueRef<'a> {
    pub owner: Option<usize>,
    pub index: usize,
    pub channel_type: &'a ChannelType,
}

impl VariableFrame {
    pub(super) fn create_zeroed(cell_count: usize, channel_count: usize) -> VariableFrame {
        VariableFrame { cells: vec![0; cell_count], queues: vec![Vec::new(); channel_count] }
    }
}

impl State {
    /// Returns the global frame, followed by the frame of each process.
    pub fn iter_frames(&self) -> impl Iterator<Item = &VariableFrame> {
        [&self.globals].into_iter().chain(self.processes.iter().map(|process| &process.frame))
    }

    /// Returns the approximate size of the state, in cells.
    pub fn estimate_size(&self) -> usize {
        let message_count =
            |frame: &VariableFrame| frame.queues.iter().map(Vec::len).sum::<usize>();
        self.iter_frames()
            .map(|frame| frame.cells.len() + 16 * (1 + frame.queues.len() + message_count(frame)))
            .sum()
    }

    pub fn get_process(&self, pid: usize) -> &ProcessState {
        self.claim.as_ref().filter(|_| pid == CLAIM_PID).unwrap_or_else(|| &self.processes[pid])
    }

    pub(super) fn get_process_mut(&mut self, pid: usize) -> &mut ProcessState {
        self.claim.as_mut().filter(|_| pid == CLAIM_PID).unwrap_or_else(|| &mut self.processes[pid])
    }

    pub fn get_frame(&self, owner: Option<usize>) -> &VariableFrame {
        owner.map_or(&self.globals, |pid| &self.processes[pid].frame)
    }

    pub fn get_frame_mut(&mut self, owner: Option<usize>) -> &mut VariableFrame {
        owner.map_or(&mut self.globals, |pid| &mut self.processes[pid].frame)
    }

    pub(super) fn get_messages(&self, queue: QueueRef) -> &[ChannelMessage] {
        &self.get_frame(queue.owner).queues[queue.index]
    }
}

impl<'a> Interpreter<'a> {
    pub fn get_location(&self, process: &ProcessState) -> &'a Location {
        &self.model[process.process_type][process.location]
    }

    /// Returns the range of the cells of `variable` within its frame, in row-major order.
    pub fn get_cell_range(&self, variable: VariableId) -> Range<usize> {
        let start = self.offsets[variable.0];
        start..start + self.model[variable].count_cells()
    }

    pub fn clear_transients(&self, state: &mut State) {
        for &id in &self.transient_variables {
            state.globals.cells[self.get_cell_range(id)].fill(0);
        }
    }

    /// Returns every channel that exists in `state`, in order of channel number.
    pub(super) fn iter_queues(&self, state: &State) -> impl Iterator<Item = QueueRef<'a>> {
        let model = self.model;
        let local_channels = state.processes.iter().enumerate();
        let local_channels =
            local_channels.map(|(pid, process)| (Some(pid), &model[process.process_type].channels));
        [(None, &model.channels)].into_iter().chain(local_channels).flat_map(
            move |(owner, channels)| {
                let channels = channels.iter().enumerate();
                channels.map(move |(index, channel)| QueueRef {
                    owner,
                    index,
                    channel_type: &model[channel.channel_type],
                })
            },
        )
    }

    pub(super) fn find_queue(&self, state: &State, number: i32) -> Result<QueueRef<'a>, Fault> {
        match number {
            0 => Err(Fault::NoChannel),
            ..0 => Err(Fault::DeadChannel(number)),
            _ => self.iter_queues(state).nth(number as usize - 1).ok_or(Fault::DeadChannel(number)),
        }
    }
}
