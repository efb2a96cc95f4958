//! `lariat simulate`: one random or interactive run.

use std::io::{self, BufWriter, ErrorKind, Write};

use fastrand::Rng;
use lariat::ir::IrModel;
use lariat::ir::interpreter::{Fault, Interpreter, Move, MoveEffects};
use lariat::property::Property;
use lariat::report::listing::{self, ColumnWidths, sanitize_text};
use lariat::report::{self, ReportContext, TraceFormatter, list_all_bindings};
use lariat::simulate::{MAX_MOVES_IN_STEP, Simulation, Simulator};
use lariat::trace::trail::PropertySpec;
use lariat::trace::{EnabledMoves, RecordedTrace, ViolationCause};

use super::model::ModelArgs;
use super::output_files::TraceOutputArgs;
use super::{CliStatus, report_error};

/// The minimum step count at which compiling a typical model is faster than interpreting it.
const MIN_COMPILED_STEPS: u64 = 50_000;
const OUTPUT_BUFFER_BYTES: usize = 1 << 16;
/// The maximum number of forced statements within one step that run without a prompt.
const MAX_FORCED_MOVES: usize = 1000;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 1 after a failed assertion, a deadlock or a run-time error, and otherwise 0."
)]
pub struct SimulateArgs {
    #[command(flatten)]
    model: ModelArgs,
    /// The random seed; the same seed reproduces the run [default: random, and printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop a random run after this many steps
    #[arg(long, value_name = "N", default_value_t = 10_000, conflicts_with = "interactive")]
    steps: u64,
    /// Choose each step from a menu, with undo
    #[arg(long, short)]
    interactive: bool,
    /// Print each statement and its effects, in addition to the model's output
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    save: TraceOutputArgs,
}

/// A simulation with its console input and output.
struct SimulationConsole<'a> {
    simulation: Simulation<'a>,
    formatter: TraceFormatter<'a, 'a>,
    random: Rng,
    /// The executed moves, or `None` if no trail is requested.
    moves: Option<Vec<Move>>,
    /// The column layout of the trace, or `None` if only the model's output is printed.
    columns: Option<ColumnWidths>,
    output: ConsoleWriter,
}

struct ConsoleWriter {
    writer: BufWriter<io::StdoutLock<'static>>,
    /// Whether the output so far lacks a final newline.
    is_mid_line: bool,
}

pub fn run_simulate(args: &SimulateArgs) -> Result<CliStatus, CliStatus> {
    let (model, sources) = args.model.load_model(&[], Vec::new())?;
    if args.save.is_requested() {
        args.save.check_paths(&args.model.list_input_paths(&sources))?;
    }
    let (context, interpreter) =
        (ReportContext { model: &model, sources: &sources }, &Interpreter::new(&model));
    let (simulator, formatter) =
        (Simulator::new(interpreter), TraceFormatter { context, interpreter });
    let save = |run: &RecordedTrace| {
        let question =
            PropertySpec { name: Property::Safety.get_name(), ..PropertySpec::default() };
        args.save.save_trace(context, args.model.to_origin(), (&Property::Safety, question), run)
    };
    let seed = args.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let mut random = Rng::with_seed(seed);
    let start = random.u64(..model.count_initial_states() as u64) as usize;
    let initial = match interpreter.create_initial_state(start) {
        Ok(initial) => initial,
        Err(fault) => {
            let run = RecordedTrace::from_initialization_error(fault);
            let report =
                sanitize_text(&formatter.summarize_violation(&run.cause, None, None).cause) + "\n";
            return save(&run).and(super::print_report(&report, CliStatus::Violated));
        }
    };
    let mut console = SimulationConsole {
        simulation: simulator.start_simulation(initial.clone()),
        formatter,
        random,
        moves: args.save.is_requested().then(Vec::new),
        columns: (args.verbose || args.interactive).then(ColumnWidths::default),
        output: ConsoleWriter {
            writer: BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, io::stdout().lock()),
            is_mid_line: false,
        },
    };
    let result = if args.interactive {
        console.run_interactively()
    } else {
        console.run_random_steps(start, args.steps)
    };
    match result.and_then(|stop_reason| console.print_summary(&stop_reason, seed)) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            return Err(report_error(
                &format!("cannot continue the simulation: {error}"),
                CliStatus::BadInput,
            ));
        }
        _ => console
            .moves
            .iter()
            .try_for_each(|moves| save(&simulator.record_run(initial.clone(), moves)))?,
    }
    Ok(match console.simulation.get_cause() {
        ViolationCause::NoViolation => CliStatus::Holds,
        ViolationCause::RunTimeError(Fault::Overflow) => CliStatus::Incomplete,
        _ => CliStatus::Violated,
    })
}

impl ConsoleWriter {
    /// Writes the `printf` output in `effects`.
    fn print_effects(&mut self, model: &IrModel, effects: &MoveEffects) -> io::Result<()> {
        if effects.printed.is_empty() {
            return Ok(());
        }
        let text = sanitize_text(&report::format_output(model, effects));
        self.is_mid_line = text.chars().last().map_or(self.is_mid_line, |last| last != '\n');
        self.writer.write_all(text.as_bytes())
    }
}

impl<'a> SimulationConsole<'a> {
    fn print_line(&mut self, text: &str) -> io::Result<()> {
        let separator = if std::mem::take(&mut self.output.is_mid_line) { "\n" } else { "" };
        writeln!(self.output.writer, "{separator}{}", sanitize_text(text))
    }

    fn execute_move(&mut self, enabled: &EnabledMoves, chosen: Move) -> io::Result<()> {
        self.moves.iter_mut().for_each(|moves| moves.push(chosen));
        if let Some(columns) = &mut self.columns {
            let (step, before) =
                (self.simulation.step_count as usize + 1, self.simulation.stepper.state.clone());
            let effects = self.simulation.apply_move(enabled, chosen);
            let lines = self.formatter.describe_move(
                step,
                chosen,
                [&before, &self.simulation.stepper.state],
                &effects,
            );
            let rows: Vec<String> =
                lines.iter().map(|line| columns.format_next_line(line)).collect();
            return self.print_line(&rows.join("\n"));
        }
        let effects = self.simulation.apply_move(enabled, chosen);
        self.output.print_effects(self.formatter.context.model, &effects)
    }

    /// Executes up to `limit` random steps from the initial state with index `start`. Returns the
    /// stop reason, which is printed if nothing is violated.
    fn run_random_steps(&mut self, start: usize, limit: u64) -> io::Result<String> {
        if limit >= MIN_COMPILED_STEPS && self.moves.is_none() && self.columns.is_none() {
            let print = |effects: &MoveEffects| {
                self.output.print_effects(self.formatter.context.model, effects)
            };
            self.simulation.run_compiled_steps(start, limit, &mut self.random, print)?;
        }
        while self.simulation.step_count < limit {
            if self.simulation.is_in_endless_step() {
                return Ok(format!(
                    "stopped in an atomic sequence that has run {MAX_MOVES_IN_STEP} statements"
                ));
            }
            let Some((enabled, chosen)) = self.simulation.choose_random_move(&mut self.random)
            else {
                break;
            };
            self.execute_move(&enabled, chosen)?;
        }
        Ok(format!("stopped at the limit of {limit} steps; --steps raises it"))
    }

    /// Executes the steps that the user selects, until the input ends. Returns the stop reason.
    fn run_interactively(&mut self) -> io::Result<String> {
        let mut history: Vec<Simulation<'a>> = Vec::new();
        loop {
            let enabled_moves = self.simulation.list_enabled_moves();
            let menu: Vec<(&EnabledMoves, Move)> = enabled_moves
                .iter()
                .flat_map(|enabled| {
                    enabled.moves.iter().map(move |&selected_move| (enabled, selected_move))
                })
                .collect();
            self.show_menu(&menu)?;
            let mut input_line = Vec::new();
            let has_input =
                io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut input_line)? > 0;
            self.output.is_mid_line = !has_input || !io::IsTerminal::is_terminal(&io::stdin());
            let chosen = match String::from_utf8_lossy(&input_line).trim() {
                _ if !has_input => return Ok("stopped".into()),
                "q" | "quit" => return Ok("stopped".into()),
                "" | "r" | "random" => self.simulation.choose_random_move(&mut self.random),
                "u" | "undo" => self.undo_step(history.pop()).map(|()| None)?,
                "v" | "values" => self.show_values().map(|()| None)?,
                other => match other
                    .parse()
                    .ok()
                    .and_then(|number: usize| menu.get(number.checked_sub(1)?))
                {
                    Some(&(enabled, selected_move)) => Some((enabled.clone(), selected_move)),
                    None => {
                        self.print_line(&format!("`{other}` is not on the menu")).map(|()| None)?
                    }
                },
            };
            if let Some((enabled, selected_move)) = chosen {
                history.push(self.simulation.clone());
                self.execute_move(&enabled, selected_move)?;
                self.execute_forced_moves()?;
            }
        }
    }

    fn execute_forced_moves(&mut self) -> io::Result<()> {
        for _ in 0..MAX_FORCED_MOVES {
            match &self.simulation.list_enabled_moves()[..] {
                [enabled]
                    if enabled.moves.len() == 1
                        && self.simulation.stepper.get_step_owner().is_some() =>
                {
                    self.execute_move(enabled, enabled.moves[0])?
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn show_menu(&mut self, menu: &[(&EnabledMoves, Move)]) -> io::Result<()> {
        if menu.is_empty() {
            self.show_final_state("")?;
        }
        for (index, &(enabled, selected_move)) in menu.iter().enumerate() {
            let mut preview = self.simulation.clone();
            let effects = preview.apply_move(enabled, selected_move);
            let lines = self.formatter.describe_move(
                0,
                selected_move,
                [&self.simulation.stepper.state, &preview.stepper.state],
                &effects,
            );
            self.print_line(&format!("{}) {}", index + 1, listing::format_menu_entry(&lines)))?;
        }
        let choices = if menu.is_empty() { "" } else { "a number, Enter for any, " };
        write!(self.output.writer, "{choices}u to undo, v for values, q to quit> ")?;
        self.output.writer.flush()
    }

    fn show_values(&mut self) -> io::Result<()> {
        let values = list_all_bindings(self.formatter.interpreter, &self.simulation.stepper.state);
        values.iter().try_for_each(|binding| {
            self.print_line(&format!("  {}", binding.format_for_process("")))
        })
    }

    fn show_final_state(&mut self, stop_reason: &str) -> io::Result<()> {
        let Simulation { stepper, last_move: last, .. } = &self.simulation;
        let text = match self.simulation.get_cause() {
            ViolationCause::NoViolation if stepper.has_terminated() => {
                "  the run has come to a valid end state".into()
            }
            ViolationCause::NoViolation => format!("  {stop_reason}"),
            cause => listing::format_summary(&self.formatter.summarize_violation(
                &cause,
                Some(&stepper.state),
                *last,
            ))
            .join("\n"),
        };
        self.print_line(&text)
    }

    fn print_summary(&mut self, stop_reason: &str, seed: u64) -> io::Result<()> {
        self.show_final_state(stop_reason)?;
        let Simulation { step_count: steps, move_count: moves, .. } = self.simulation;
        self.print_line(&format!("{steps} steps, {moves} statements, seed {seed}"))?;
        self.output.writer.flush()
    }

    fn undo_step(&mut self, previous: Option<Simulation<'a>>) -> io::Result<()> {
        let Some(previous) = previous else { return self.print_line("there is nothing to undo") };
        self.moves.iter_mut().for_each(|moves| moves.truncate(previous.move_count as usize));
        self.simulation = previous;
        self.print_line(&format!("back at step {}", self.simulation.step_count))
    }
}
