//! `lariat ltl`: prints a formula's automaton.

use std::path::Path;

use lariat::diagnostics::{Diagnostic, Sources};
use lariat::ltl::{self, AcceptanceKind, print};

use super::{CliStatus, report_input_error};

#[derive(clap::Args)]
pub struct LtlArgs {
    /// The formula, such as '[] (request -> <> grant)' or 'G(a -> Fb)'
    #[arg(allow_hyphen_values = true)]
    formula: String,
    /// The output format
    #[arg(long = "as", value_name = "FORM", default_value = "hoa")]
    form: AutomatonFormat,
    /// The kind of automaton [default: generalised, or state-buchi for a never claim]
    #[arg(long, value_name = "KIND")]
    acceptance: Option<AcceptanceArg>,
    /// Translate the negation, whose automaton accepts the counterexamples
    #[arg(long)]
    negate: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AutomatonFormat {
    /// The Hanoi Omega-Automata format
    Hoa,
    /// A Promela never claim
    Never,
    /// A graph for Graphviz
    Dot,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AcceptanceArg {
    /// Several acceptance sets of transitions
    #[value(alias = "generalized")]
    Generalised,
    /// One acceptance set of transitions
    Buchi,
    /// One acceptance set of states
    StateBuchi,
}

pub fn run_ltl(args: &LtlArgs) -> Result<CliStatus, CliStatus> {
    let mut sources = Sources::default();
    let text = format_automaton(args, &mut sources)
        .map_err(|error| report_input_error(&error, &sources))?;
    super::print_report(&text, CliStatus::Holds)
}

fn format_automaton(args: &LtlArgs, sources: &mut Sources) -> Result<String, Diagnostic> {
    let acceptance = match (args.form, args.acceptance) {
        (AutomatonFormat::Never, None) | (_, Some(AcceptanceArg::StateBuchi)) => {
            AcceptanceKind::StateBuchi
        }
        (AutomatonFormat::Never, Some(_)) => {
            return Err(Diagnostic::new_error(
                None,
                "a never claim needs `--acceptance state-buchi`",
            ));
        }
        (_, Some(AcceptanceArg::Buchi)) => AcceptanceKind::Buchi,
        (_, Some(AcceptanceArg::Generalised) | None) => AcceptanceKind::Generalised,
    };
    let file = sources.add_file(Path::new("formula"), args.formula.as_bytes());
    let parsed = ltl::text::parse_formula(sources, file)?;
    let formula = if args.negate { parsed.formula.into_negation() } else { parsed.formula };
    let automaton = ltl::translate_with_acceptance(&formula, acceptance)
        .map_err(|limit| Diagnostic::new_error(None, limit.to_string()))?;
    let print = match args.form {
        AutomatonFormat::Hoa => print::format_hoa,
        AutomatonFormat::Never => print::format_never_claim,
        AutomatonFormat::Dot => print::format_dot,
    };
    Ok(print(&automaton, &parsed.names, &formula.format_with_names(&parsed.spellings)))
}
