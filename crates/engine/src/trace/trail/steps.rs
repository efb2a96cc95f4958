//! The `steps` of a trail, which are written and read one move at a time.

use std::cell::RefCell;
use std::fmt;

use foldhash::HashMap;
use serde::de::{DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::TrailMove;
use crate::ir::IrModel;
use crate::ir::interpreter::{CLAIM_PID, Interpreter, TransitionInstance};
use crate::trace::{RecordedTrace, StepEnd, TraceCursor};

/// The steps of a run. Serialising them executes the run.
pub struct RecordedSteps<'a> {
    pub(super) model: &'a IrModel,
    pub(super) run: &'a RecordedTrace,
    /// For each firing with its pid set to 0, the index of its statement in the trail.
    pub(super) statement_indices: HashMap<TransitionInstance, usize>,
}

/// Serialises as the moves of the step at which `cursor` is, and advances `cursor`.
struct NextStep<'a> {
    steps: &'a RecordedSteps<'a>,
    cursor: RefCell<Option<TraceCursor<'a>>>,
}

impl Serialize for RecordedSteps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let interpreter = Interpreter::new(self.model);
        let next = NextStep { steps: self, cursor: self.run.create_cursor(&interpreter).into() };
        serializer.collect_seq(std::iter::repeat_n(&next, self.run.count_steps()))
    }
}

impl Serialize for NextStep<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let to_process_step = |firing: TransitionInstance| {
            let index = self.steps.statement_indices[&TransitionInstance { pid: 0, ..firing }];
            ((firing.pid != CLAIM_PID).then_some(firing.pid), index)
        };
        let (mut cursor, mut has_ended) = (self.cursor.borrow_mut(), false);
        serializer.collect_seq(std::iter::from_fn(|| {
            let executed = cursor.as_mut().filter(|_| !has_ended)?.execute_move()?;
            has_ended = executed.end.is_some();
            Some(TrailMove {
                mover: to_process_step(executed.executed_move.mover),
                receiver: executed.executed_move.receiver.map(to_process_step),
                choice: executed.executed_move.choice_index,
                is_endless: executed.end.as_ref().is_some_and(StepEnd::is_loop),
            })
        }))
    }
}

/// The steps of a trail file, with each distinct move stored once.
#[derive(Clone, Default, Debug)]
pub struct LoadedSteps {
    distinct_moves: Vec<TrailMove>,
    distinct_indices: HashMap<TrailMove, u32>,
    /// The moves of all steps, as indices into `distinct_moves`.
    move_indices: Vec<u32>,
    /// For each step, its end offset in `move_indices`.
    step_ends: Vec<usize>,
}

impl LoadedSteps {
    pub(super) fn count_steps(&self) -> usize {
        self.step_ends.len()
    }

    pub(super) fn has_claim_moves(&self) -> bool {
        self.distinct_moves.iter().any(|saved| saved.mover.0.is_none())
    }

    pub(super) fn iter_moves(&self, step_index: usize) -> impl Iterator<Item = &TrailMove> {
        let start = step_index.checked_sub(1).map_or(0, |previous| self.step_ends[previous]);
        let move_indices = &self.move_indices[start..self.step_ends[step_index]];
        move_indices.iter().map(|&move_index| &self.distinct_moves[move_index as usize])
    }
}

impl<'de> Deserialize<'de> for LoadedSteps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(LoadedSteps::default())
    }
}

impl<'de> Visitor<'de> for LoadedSteps {
    type Value = LoadedSteps;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of steps")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut steps: A) -> Result<LoadedSteps, A::Error> {
        while steps.next_element_seed(StepAppender(&mut self))?.is_some() {}
        Ok(self)
    }
}

/// Deserialises one step and appends it.
struct StepAppender<'a>(&'a mut LoadedSteps);

impl<'de> DeserializeSeed<'de> for StepAppender<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for StepAppender<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of moves")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut moves: A) -> Result<(), A::Error> {
        let steps = self.0;
        while let Some(saved) = moves.next_element::<TrailMove>()? {
            let move_index = steps.distinct_indices.entry(saved).or_insert_with_key(|saved| {
                steps.distinct_moves.push(saved.clone());
                steps.distinct_moves.len() as u32 - 1
            });
            steps.move_indices.push(*move_index);
        }
        steps.step_ends.push(steps.move_indices.len());
        Ok(())
    }
}
