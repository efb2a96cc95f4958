//! Replays a trail on a model, which may have been edited since the trail was saved.
//!
//! The trail only selects moves. The step boundaries, the closure of the cycle and the violation
//! are all recomputed.

use foldhash::HashMap;

use super::{EdgesByText, ProcessStep, Trail};
use crate::ir::IrModel;
use crate::ir::interpreter::{CLAIM_PID, Fault, Interpreter, Move, State, TransitionInstance};
use crate::property::Property;
use crate::trace::RecordedTrace;
use crate::trace::cycle_closure::{
    ClosedCycle, CycleClosureError, are_loops_closed_in_slice, close_cycle, roll_back_cycle,
};
use crate::trace::recorder::RunRecorder;
use crate::trace::stepper::create_initial_state;
use crate::trace::validate::TraceValidator;

pub struct ReplayResult {
    /// The replayed steps up to the first violation. The cause is `ViolationCause::NoViolation` if
    /// there is none.
    pub run: RecordedTrace,
    /// Where and why the replay diverged, unless a violation came first.
    pub divergence: Option<Divergence>,
}

pub struct Divergence {
    /// The 1-based number of the trail's step at which the replay diverges.
    pub step: usize,
    /// The number of completed rounds of the cycle.
    pub rounds: usize,
    pub reason: DivergenceReason,
    /// The state at the divergence, which may be intermediate within a step.
    pub state: State,
}

pub enum DivergenceReason {
    /// The model has none of the trail's process types.
    OtherModel,
    /// The index of the trail's initial state is out of range.
    MissingInitialState,
    /// An integer overflows 32 bits.
    Overflow,
    /// No process of the type `process_type` has `pid`.
    MissingProcess {
        process_type: String,
        pid: usize,
    },
    /// The location of the process `pid` has no statement `text`, which was on `line`.
    MissingStatement {
        pid: usize,
        text: String,
        line: usize,
    },
    NotEnabled(TransitionInstance),
    /// The process with this pid is inside an atomic sequence that the trail does not continue.
    InsideAtomic(usize),
    /// The never claim and the system do not alternate.
    NotAlternating,
    /// The cycle, or a loop within a step, does not return to its first state.
    OpenCycle,
}

struct TrailReplayer<'a> {
    trail: &'a Trail,
    /// A cache of the edge for each pair of a location and a statement index of the trail.
    edges: HashMap<(TransitionInstance, usize), TransitionInstance>,
    edges_by_text: EdgesByText,
    /// The index of the trail's current step.
    step_index: usize,
    /// The number of completed rounds of the cycle.
    round_count: usize,
}

impl Trail {
    pub fn replay_on_model(&self, model: &IrModel, property: &Property) -> ReplayResult {
        let interpreter = Interpreter::new(model);
        // A run-time error beyond the point at which the claim blocks is found without the claim.
        let has_claim = self.steps.has_claim_moves() || self.steps.count_steps() == 0;
        let claim = property.get_claim().filter(|_| has_claim);
        let initial = match create_initial_state(
            &interpreter,
            self.initial_index.min(model.count_initial_states() - 1),
            claim,
        ) {
            Ok(initial) => initial,
            Err(fault) => {
                return ReplayResult {
                    run: RecordedTrace::from_initialization_error(fault),
                    divergence: None,
                };
            }
        };
        let mut run = RunRecorder::new(&interpreter, initial);
        let mut replayer = TrailReplayer {
            trail: self,
            edges: HashMap::default(),
            edges_by_text: EdgesByText::default(),
            step_index: 0,
            round_count: 0,
        };
        let result = replayer.replay_trail(&mut run, property);
        let (mut index, rounds, state) =
            (replayer.step_index, replayer.round_count, run.stepper.state.clone());
        let (mut run, mut reason) = match result {
            Ok(Some(cycle)) => (cycle.finish_run(run), None),
            result => (run.finish_trace(), result.err()),
        };
        if let Some(open) = run.find_first_open_loop(&interpreter)
            && !(self.is_inexact_cycle && are_loops_closed_in_slice(&interpreter, property, &run))
        {
            run.truncate_steps(open);
            (run.cycle_start, index, reason) = (None, open, Some(DivergenceReason::OpenCycle));
        }
        roll_back_cycle(&interpreter, &mut run);
        let validator = TraceValidator::new(&interpreter, property, self.property.fair);
        let is_violated = !matches!(
            reason,
            Some(DivergenceReason::OtherModel | DivergenceReason::MissingInitialState)
        ) && validator.classify_violation(&mut run);
        let by_system = |&index: &usize| {
            self.steps.iter_moves(index).any(|trail_move| trail_move.mover.0.is_some())
        };
        let divergence = reason.filter(|_| !is_violated).map(|reason| {
            let step = 1 + (0..index.min(self.steps.count_steps())).filter(by_system).count();
            Divergence { step, rounds, reason, state }
        });
        ReplayResult { run, divergence }
    }
}

impl TrailReplayer<'_> {
    /// Executes the whole trail on `run`. Returns its closed cycle, if it has one.
    fn replay_trail(
        &mut self,
        run: &mut RunRecorder,
        property: &Property,
    ) -> Result<Option<ClosedCycle>, DivergenceReason> {
        let (trail, model) = (self.trail, run.stepper.interpreter.model);
        let is_known =
            |process_type: &crate::ir::ProcessType| trail.processes.contains(&process_type.name);
        if !trail.processes.is_empty() && !model.process_types.iter().any(is_known) {
            return Err(DivergenceReason::OtherModel);
        } else if trail.initial_index >= model.count_initial_states() {
            return Err(DivergenceReason::MissingInitialState);
        }
        let step_count = trail.steps.count_steps();
        self.replay_steps(run, 0..trail.cycle_start.unwrap_or(step_count))?;
        let Some(first) = trail.cycle_start.filter(|_| !run.has_failed()) else { return Ok(None) };
        let mut last_reason = None;
        let follow_round = &mut |run: &mut RunRecorder| {
            last_reason = self.replay_steps(run, first..step_count).err();
            last_reason.is_none().then_some(())
        };
        match close_cycle(
            run,
            step_count - first,
            trail.is_inexact_cycle.then_some(property),
            follow_round,
        ) {
            Ok(cycle) => Ok(Some(cycle)),
            Err(CycleClosureError::Open) => Err(DivergenceReason::OpenCycle),
            Err(CycleClosureError::Interrupted(rounds)) => {
                self.round_count = rounds;
                last_reason.map_or(Ok(None), Err)
            }
        }
    }

    fn replay_steps(
        &mut self,
        run: &mut RunRecorder,
        steps: std::ops::Range<usize>,
    ) -> Result<(), DivergenceReason> {
        for index in steps {
            self.step_index = index;
            for saved in self.trail.steps.iter_moves(index) {
                if run.has_failed() {
                    return Ok(());
                }
                self.replay_move(run, saved)?;
            }
        }
        run.stepper.get_step_owner().map(DivergenceReason::InsideAtomic).map_or(Ok(()), Err)
    }

    fn replay_move(
        &mut self,
        run: &mut RunRecorder,
        saved: &super::TrailMove,
    ) -> Result<(), DivergenceReason> {
        let pid = saved.mover.0.unwrap_or(CLAIM_PID);
        match run.stepper.get_step_owner() {
            Some(owner) if owner != pid => return Err(DivergenceReason::InsideAtomic(owner)),
            None if run.stepper.state.claim.is_some() => {
                let claim_was_last = run.last_pid == Some(CLAIM_PID);
                if (pid == CLAIM_PID) != (!claim_was_last || run.stepper.has_terminated()) {
                    return Err(DivergenceReason::NotAlternating);
                }
            }
            _ => {}
        }
        let mover = self.resolve_statement(run, saved.mover)?;
        let receiver = saved
            .receiver
            .map(|process_step| self.resolve_statement(run, process_step))
            .transpose()?;
        run.try_move(Move { mover, receiver, choice_index: saved.choice })
            .ok_or(DivergenceReason::NotEnabled(mover))?;
        if run.recording.get_fault() == Some(&Fault::Overflow) {
            return Err(DivergenceReason::Overflow);
        } else if saved.is_endless {
            run.end_step_as_loop();
        }
        Ok(())
    }

    fn resolve_statement(
        &mut self,
        run: &RunRecorder,
        (pid, statement_index): ProcessStep,
    ) -> Result<TransitionInstance, DivergenceReason> {
        let (interpreter, state) = (run.stepper.interpreter, &run.stepper.state);
        let (model, expected) = (interpreter.model, &self.trail.statements[statement_index]);
        let process = pid.map_or(state.claim.as_ref(), |pid| state.processes.get(pid));
        let pid = pid.unwrap_or(CLAIM_PID);
        let process = process
            .filter(|process| {
                pid == CLAIM_PID || model[process.process_type].name == expected.process
            })
            .ok_or_else(|| DivergenceReason::MissingProcess {
                process_type: expected.process.clone(),
                pid,
            })?;
        let location_key = TransitionInstance {
            pid,
            process_type: process.process_type,
            location: process.location,
            edge_index: 0,
        };
        if let Some(&firing) = self.edges.get(&(location_key, statement_index)) {
            return Ok(firing);
        }
        let firing = self
            .edges_by_text
            .find_edges(model, location_key, &expected.text)
            .get(expected.occurrence)
            .map(|&edge| TransitionInstance { edge_index: edge, ..location_key })
            .ok_or_else(|| DivergenceReason::MissingStatement {
                pid,
                text: expected.text.clone(),
                line: expected.line,
            })?;
        self.edges.insert((location_key, statement_index), firing);
        Ok(firing)
    }
}
