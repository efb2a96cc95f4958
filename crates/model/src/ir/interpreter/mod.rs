//! The reference semantics of the IR, written for clarity.
//!
//! The interpreter shares no execution logic with the compiled code. It is the oracle in
//! differential tests, and it replays every counterexample before that is reported.

mod choice_log;
mod choices;
mod evaluate;
mod exit_search;
mod guard_index;
mod moves;
mod packed_state;
mod state;
mod step;
mod step_graph;
mod step_search;

use std::sync::OnceLock;

pub use choice_log::{ChoiceLog, ChoicePosition};
pub use moves::{Move, MoveEffects, TransitionInstance};
pub use state::{CLAIM_PID, ChannelMessage, ProcessState, State, VariableFrame};
pub use step::{Step, StepOutcome};

use super::{Expr, IrModel, ProcessTypeId, StatementId, VariableId};
use evaluate::EvaluationScope;

/// A run-time error.
#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
pub enum Fault {
    #[error("index {index} is outside `{name}`, which has {length} elements")]
    Index { name: String, index: i32, length: usize },
    #[error("division by zero")]
    DivisionByZero,
    #[error("the channel variable is uninitialised")]
    NoChannel,
    #[error("channel {0} does not exist, or the process that declared it has exited")]
    DeadChannel(i32),
    #[error("the statement has {actual} message fields, but the channel has {expected}")]
    FieldCount { actual: usize, expected: usize },
    #[error("a rendezvous channel cannot be polled")]
    PolledRendezvous,
    #[error("`run` exceeds the limit of {} processes", super::MAX_PROCESSES)]
    TooManyProcesses,
    #[error("`run` exceeds the limit of {} channels", super::MAX_CHANNELS)]
    TooManyChannels,
    #[error("a d_step blocked after its first statement")]
    Blocked,
    #[error("the atomic sequence or d_step can never end")]
    EndlessStep,
    #[error("the enabledness of a process depends on itself")]
    CircularEnabled,
    #[error("{value} is outside the range {low}..{high}")]
    OutOfRange { value: i32, low: i32, high: i32 },
    /// A limit of the checker, not an error in the model: see [`Expr::Checked`].
    #[error("an integer needs more than 32 bits")]
    Overflow,
}

/// Takes a state, the pid of the process whose step is unfinished there, and a limit on the
/// intermediate states to search. Returns true only if the step can never end.
pub type EndlessStepTest = fn(&Interpreter, &State, usize, usize) -> bool;

pub struct Interpreter<'a> {
    pub model: &'a IrModel,
    /// The offset of each variable in its frame.
    offsets: Vec<usize>,
    transient_variables: Vec<VariableId>,
    global_cell_count: usize,
    local_cell_counts: Vec<usize>,
    guard_indices: OnceLock<guard_index::GuardIndices>,
    /// For each process type, the result of [`super::ProcessType::find_inescapable_locations`].
    inescapable_locations: OnceLock<Vec<Vec<bool>>>,
    endless_step_test: Option<EndlessStepTest>,
}

impl<'a> Interpreter<'a> {
    pub fn new(model: &'a IrModel) -> Interpreter<'a> {
        let mut global_cell_count = 0;
        let mut local_cell_counts = vec![0; model.process_types.len()];
        let mut offsets = Vec::new();
        for variable in &model.variables {
            let cell_count = variable
                .owner
                .map_or(&mut global_cell_count, |owner| &mut local_cell_counts[owner.0]);
            offsets.push(*cell_count);
            *cell_count += variable.count_cells();
        }
        let transients =
            (0..offsets.len()).map(VariableId).filter(|&id| model[id].is_transient).collect();
        Interpreter {
            model,
            offsets,
            transient_variables: transients,
            global_cell_count,
            local_cell_counts,
            guard_indices: OnceLock::new(),
            inescapable_locations: OnceLock::new(),
            endless_step_test: None,
        }
    }

    /// Returns an interpreter that applies `test` during long steps. Otherwise a loop is detected
    /// only when a state repeats, which takes 2³² iterations if the loop increments an `int`.
    pub fn with_endless_step_test(self, test: EndlessStepTest) -> Interpreter<'a> {
        Interpreter { endless_step_test: Some(test), ..self }
    }

    /// Returns the first initial state.
    pub fn create_first_initial_state(&self) -> Result<State, Fault> {
        self.create_initial_state(0)
    }

    /// Returns every initial state, or none if initialisation raises a run-time error.
    pub fn iter_initial_states(&self) -> impl Iterator<Item = State> {
        (0..self.model.count_initial_states())
            .map_while(|index| self.create_initial_state(index).ok())
    }

    /// Returns the initial state at `index`, which must be less than
    /// [`IrModel::count_initial_states`].
    pub fn create_initial_state(&self, index: usize) -> Result<State, Fault> {
        let globals =
            VariableFrame::create_zeroed(self.global_cell_count, self.model.channels.len());
        let mut state = State { globals, processes: Vec::new(), claim: None };
        self.execute_actions(
            &mut state,
            EvaluationScope::from_pid(CLAIM_PID),
            &self.model.setup,
            &mut MoveEffects::default(),
        )?;
        for (variable, values) in &self.model.initial_values {
            state.globals.cells[self.offsets[variable.0]] = values[index];
        }
        self.clear_transients(&mut state);
        Ok(state)
    }

    /// Returns the value of `expr` in `state`, evaluated outside any process.
    pub fn evaluate_global_expr(&self, state: &State, expr: &Expr) -> Result<i32, Fault> {
        self.evaluate_for_process(state, CLAIM_PID, expr)
    }

    /// Returns the value of `expr` in `state`, evaluated by process `pid`.
    pub fn evaluate_for_process(
        &self,
        state: &State,
        pid: usize,
        expr: &Expr,
    ) -> Result<i32, Fault> {
        self.evaluate_expr(state, EvaluationScope::from_pid(pid), expr)
    }

    /// Returns whether every process in `state` is at a valid end location and all end conditions
    /// hold, or the fault of the first end condition that is not true.
    pub fn evaluate_valid_end(&self, state: &State) -> Result<bool, Fault> {
        if !state.processes.iter().all(|process| self.get_location(process).valid_end) {
            return Ok(false);
        }
        self.model.end_conditions.iter().try_fold(true, |is_valid, condition| {
            Ok(is_valid && self.evaluate_global_expr(state, condition)? != 0)
        })
    }

    /// Returns whether [`Self::evaluate_valid_end`] is true for `state`.
    pub fn is_valid_end(&self, state: &State) -> bool {
        self.evaluate_valid_end(state) == Ok(true)
    }

    /// Returns the run-time error of an invariant in `state`, with its statement, or else that of
    /// an end condition if `state` has no successor. An overflow does not count.
    pub fn find_condition_error(&self, state: &State) -> Option<(Option<StatementId>, Fault)> {
        let is_error = |fault: &Fault| *fault != Fault::Overflow;
        let invariant_error = self.model.invariants.iter().find_map(|invariant| {
            let fault =
                self.evaluate_global_expr(state, &invariant.condition).err().filter(is_error)?;
            Some((Some(invariant.statement), fault))
        });
        invariant_error.or_else(|| {
            let fault = self.evaluate_valid_end(state).err().filter(is_error)?;
            self.list_steps(state).is_empty().then_some((None, fault))
        })
    }

    /// Returns a new instance of `process_type`, which may be a claim, before its setup has run.
    pub fn create_process(&self, process_type: ProcessTypeId) -> ProcessState {
        let definition = &self.model[process_type];
        let frame = VariableFrame::create_zeroed(
            self.local_cell_counts[process_type.0],
            definition.channels.len(),
        );
        ProcessState { process_type, location: definition.start, frame }
    }
}
