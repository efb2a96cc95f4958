//! Runs a random simulation on compiled code, up to the first move that may be a violation.
//!
//! The compiled model is a copy without atomic edges, so a process has one successor for each of
//! its moves, in the same order. In that copy, each move writes instrumentation variables: its
//! `printf` arguments, and the process that continues the atomic step.
//!
//! Invariant: the moves are those that the interpreter would choose with the same random numbers,
//! so the interpreter can continue at any point. The tests compare the two on generated models.

use fastrand::Rng;

use super::{Simulation, choose_move_index, choose_random_process};
use crate::codegen::{CompileOptions, CompiledModel, PathExecutor};
use crate::ir::interpreter::{Interpreter, MoveEffects};
use crate::ir::{Action, Edge, Expr, IrModel, LValue, ScalarType, Transfer, Variable, VariableId};
use crate::system::ProcessSystem;
use crate::trace::{ViolationCause, is_step_inescapable};

/// The instrumentation variables. They are zero before each move.
struct Instrumentation {
    /// 1 after an atomic edge that is not a receive.
    continues_atomically: VariableId,
    /// 1 after a receive, or 2 after an atomic receive. A nonzero value overrides the sender's
    /// `continues_atomically`.
    receive_kind: VariableId,
    receiver: VariableId,
    /// The 1-based index in `prints` of the executed print statement.
    print_number: VariableId,
    arguments: Vec<VariableId>,
    /// The effects of each print statement, with placeholders for the argument values.
    prints: Vec<MoveEffects>,
}

fn add_instrumentation_variable(variables: &mut Vec<Variable>) -> VariableId {
    let (name, dimensions) = ("note".into(), Vec::new());
    variables.push(Variable {
        name,
        scalar_type: ScalarType::INT,
        dimensions,
        owner: None,
        is_transient: false,
    });
    VariableId(variables.len() - 1)
}

fn create_assignment(variable_id: VariableId, value: Expr) -> Action {
    Action::Assign(LValue::from_scalar(variable_id), value)
}

impl Instrumentation {
    /// Returns the instrumented copy of `model`, or `None` if a transient variable would have to
    /// persist across moves or a move could print twice.
    fn instrument_model(model: &IrModel) -> Option<(IrModel, Instrumentation)> {
        let edges =
            || model.process_types.iter().flat_map(|process_type| process_type.iter_edges());
        let has_atomics = edges().any(|edge| edge.is_atomic);
        let may_print_twice = |edge: &Edge| {
            let prints = edge.actions.iter().filter(|action| matches!(action, Action::Print(..)));
            prints.count() > usize::from(edge.transfer.is_none())
        };
        if edges().any(may_print_twice)
            || (has_atomics && model.variables.iter().any(|variable| variable.is_transient))
        {
            return None;
        }
        let mut copy = model.clone();
        let [continues_atomically, received, receiver, printed] =
            std::array::from_fn(|_| add_instrumentation_variable(&mut copy.variables));
        let (arguments, prints) = (Vec::new(), Vec::new());
        let mut instrumentation = Instrumentation {
            continues_atomically,
            receive_kind: received,
            receiver,
            print_number: printed,
            arguments,
            prints,
        };
        let locations =
            copy.process_types.iter_mut().flat_map(|process_type| &mut process_type.locations);
        for edge in locations.flat_map(|location| &mut location.edges) {
            let mut actions =
                if has_atomics { instrumentation.instrument_atomicity(edge) } else { Vec::new() };
            for action in std::mem::take(&mut edge.actions) {
                match action {
                    Action::Print(format, values) => {
                        actions.extend(instrumentation.instrument_print(
                            format,
                            values,
                            &mut copy.variables,
                        ));
                    }
                    other => actions.push(other),
                }
            }
            (edge.actions, edge.is_atomic) = (actions, false);
        }
        Some((copy, instrumentation))
    }

    fn instrument_atomicity(&self, edge: &Edge) -> Vec<Action> {
        match edge.transfer {
            Some(Transfer::Receive { .. }) => vec![
                create_assignment(self.receive_kind, Expr::Constant(1 + i32::from(edge.is_atomic))),
                create_assignment(self.receiver, Expr::Pid),
            ],
            _ if edge.is_atomic => {
                vec![create_assignment(self.continues_atomically, Expr::Constant(1))]
            }
            _ => Vec::new(),
        }
    }

    fn instrument_print(
        &mut self,
        format: String,
        values: Vec<Expr>,
        variables: &mut Vec<Variable>,
    ) -> impl Iterator<Item = Action> {
        self.arguments.resize_with(self.arguments.len().max(values.len()), || {
            add_instrumentation_variable(variables)
        });
        let printed = vec![(format, vec![0; values.len()])];
        self.prints.push(MoveEffects { printed, ..MoveEffects::default() });
        let number = create_assignment(self.print_number, Expr::Constant(self.prints.len() as i32));
        self.arguments
            .iter()
            .zip(values)
            .map(|(&variable_id, value)| create_assignment(variable_id, value))
            .chain([number])
    }

    /// Returns the pid that continues the atomic step, if enabled, after a move of `mover`. Resets
    /// the variables that it reads.
    #[inline(always)]
    fn read_and_reset_step_owner(&self, walk: &mut PathExecutor, mover: usize) -> Option<usize> {
        let continues_atomically = walk.read_and_reset_variable(self.continues_atomically) != 0;
        match walk.read_and_reset_variable(self.receive_kind) {
            0 => continues_atomically.then_some(mover),
            received => {
                Some(walk.read_and_reset_variable(self.receiver) as usize).filter(|_| received == 2)
            }
        }
    }

    #[inline(always)]
    fn read_and_reset_print_effects(&mut self, walk: &mut PathExecutor) -> Option<&MoveEffects> {
        let effects = &mut self.prints
            [(walk.read_and_reset_variable(self.print_number) as usize).checked_sub(1)?];
        let values = effects.printed[0].1.iter_mut().zip(&self.arguments);
        values.for_each(|(value, &variable_id)| *value = walk.read_and_reset_variable(variable_id));
        Some(effects)
    }
}

impl Simulation<'_> {
    /// Has the effect of repeating [`Simulation::choose_random_move`] and
    /// [`Simulation::apply_move`] for at most `step_limit` steps, and passes each move's output to
    /// `print`. It may stop earlier. The simulation must be at the initial state with
    /// `initial_index`.
    pub fn run_compiled_steps<E>(
        &mut self,
        initial_index: usize,
        step_limit: u64,
        random: &mut Rng,
        mut print: impl FnMut(&MoveEffects) -> Result<(), E>,
    ) -> Result<(), E> {
        assert_eq!(self.move_count, 0);
        let Some((model, mut instrumentation)) =
            Instrumentation::instrument_model(self.stepper.interpreter.model)
                .filter(|_| self.violation.is_none())
        else {
            return Ok(());
        };
        let invariants: Vec<Expr> =
            model.invariants.iter().map(|invariant| invariant.condition.clone()).collect();
        // The interpreter also runs models that are too large to compile.
        let Ok(compiled) = CompiledModel::new(&model, &invariants, CompileOptions::default())
        else {
            return Ok(());
        };
        let (mut walk, mut owner, mut result) =
            (PathExecutor::new(&compiled, initial_index), None, Ok(()));
        let decode_state = |walk: &PathExecutor, global_cell_count: usize| {
            let mut state =
                compiled.decode_state(&Interpreter::new(&model), None, walk.get_state());
            state.globals.cells.truncate(global_cell_count);
            state
        };
        let global_cell_count = self.stepper.state.globals.cells.len();
        while self.step_count < step_limit && !self.is_in_endless_step() && result.is_ok() {
            // Leave to the interpreter the move after which it reports a step that cannot finish.
            if let Some((pid, point_limit)) = owner.zip(self.get_exit_search_limit())
                && is_step_inescapable(
                    self.stepper.interpreter,
                    &decode_state(&walk, global_cell_count),
                    pid,
                    point_limit,
                )
            {
                break;
            }
            // If the move is not executed, the interpreter must draw the same random numbers.
            let mut next_random = random.clone();
            let selection = match owner {
                Some(pid) => Some((pid, walk.expand_process(pid, false))),
                None => choose_random_process(
                    compiled.count_processes(walk.get_state()),
                    &mut next_random,
                    |pid, timeout| {
                        Some((pid, walk.expand_process(pid, timeout)))
                            .filter(|selection| selection.1 != Some(0))
                    },
                ),
            };
            let Some((pid, Some(moves))) = selection else { break };
            if moves == 0 {
                let (process_type, location) = compiled.get_location(walk.get_state(), pid);
                if model[process_type][location].must_not_block {
                    break;
                }
                owner = None;
            } else if walk.advance_to_successor(choose_move_index(moves, &mut next_random)) {
                *random = next_random;
                self.move_count += 1;
                owner = instrumentation.read_and_reset_step_owner(&mut walk, pid);
                result = instrumentation
                    .read_and_reset_print_effects(&mut walk)
                    .map_or(Ok(()), &mut print);
            } else {
                break;
            }
            if owner.is_none() {
                self.end_step();
            }
        }
        self.stepper.state = decode_state(&walk, global_cell_count);
        if let Some(owner) = owner {
            self.violation =
                self.stepper.continue_atomic_step(owner).err().map(ViolationCause::RunTimeError);
            if self.stepper.get_step_owner().is_none() {
                self.end_step();
            }
        }
        if self.violation.is_none() && self.stepper.get_step_owner().is_none() {
            self.violation = self.validator.find_state_violation(&self.stepper.state);
        }
        result
    }
}
