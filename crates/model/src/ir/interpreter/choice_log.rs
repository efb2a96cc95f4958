//! A log of the branches that an execution takes, which determine its moves.

/// One move index for each state with several enabled moves, run-length encoded. A state with a
/// single move has no entry, so a deterministic loop of any length takes no memory.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct ChoiceLog {
    /// Each index with its repeat count.
    runs: Vec<(u32, u32)>,
}

/// A position in a [`ChoiceLog`]: after `offset` entries of the run at `run_index`.
#[derive(Clone, Copy, Default, Debug)]
pub struct ChoicePosition {
    run_index: usize,
    offset: u32,
}

impl ChoiceLog {
    /// Records that the move at `index` was chosen among `move_count` moves.
    pub fn record_choice(&mut self, index: usize, move_count: usize) {
        match self.runs.last_mut() {
            _ if move_count == 1 => {}
            Some((last, count)) if *last as usize == index && *count < u32::MAX => *count += 1,
            _ => self.runs.push((index as u32, 1)),
        }
    }

    /// Returns the index of the move chosen among `move_count` moves at `position`, and advances
    /// `position`.
    pub fn read_choice(&self, position: &mut ChoicePosition, move_count: usize) -> usize {
        if move_count == 1 {
            return 0;
        } else if position.offset == self.runs[position.run_index].1 {
            *position = ChoicePosition { run_index: position.run_index + 1, offset: 0 };
        }
        position.offset += 1;
        self.runs[position.run_index].0 as usize
    }

    pub(super) fn get_end_position(&self) -> ChoicePosition {
        let offset = self.runs.last().map_or(0, |run| run.1);
        ChoicePosition { run_index: self.runs.len().saturating_sub(1), offset }
    }

    /// Removes the entries after the position `end`.
    pub(super) fn truncate_to_position(&mut self, end: ChoicePosition) {
        self.runs.truncate(end.run_index + usize::from(end.offset > 0));
        if let Some(last) = self.runs.last_mut() {
            last.1 = end.offset;
        }
    }
}
