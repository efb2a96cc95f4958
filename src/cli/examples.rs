//! The examples at the end of each `--help`.

use clap::Command;

const EXIT_STATUS: &str =
    "Exit status: 0 all hold, 1 violated, 2 invalid input, 3 incomplete, 4 internal error.";

/// Example command lines, with `|` between arguments. The top-level help shows the first example of
/// each command.
const EXAMPLES: &[&str] = &[
    "check|model.pml",
    "check|model.pml|--ltl|[] (request -> <> grant)|--fair",
    "check|model.pml|--property|deadlock|-D|N=5|--trail|bug.trail",
    "check|model.pml|--memory|8G|--time|2h|--json",
    "explore|model.dve",
    "explore|model.pml|--reduce|--threads|4|--json",
    "show|model.ks|--as|dot",
    "show|model.pml|--as|dot|--control-flow",
    "replay|model.pml|bug.trail",
    "replay|model.pml|bug.trail|--variable|turn|--html|bug.html",
    "simulate|model.pml|--seed|7|--verbose",
    "simulate|model.pml|--interactive",
    "ltl|G (a -> F b)",
    "ltl|[] <> ready|--negate|--as|never",
    "claims|shop.uml|--requirements|needs.md|--data|orders.csv",
    "batch|nightly.toml",
    "batch|nightly.toml|--cores|8|--memory|64G|--shard|2/4",
    "batch|nightly.toml|--merge",
    "study|race.toml",
    "study|race.toml|--only|peterson|--repeats|1|--output|trial",
    "generate|completions|bash",
    "generate|manual|man1",
];

fn list_examples(name: &str) -> impl Iterator<Item = &'static str> {
    EXAMPLES.iter().copied().filter(move |example| example.split('|').next() == Some(name))
}

fn format_examples(examples: impl Iterator<Item = &'static str>) -> String {
    let quote_argument =
        |word: &str| if word.contains(' ') { format!(" '{word}'") } else { format!(" {word}") };
    let format_example = |example: &str| {
        format!("\n  lariat{}", String::from_iter(example.split('|').map(quote_argument)))
    };
    format!("Examples:{}", String::from_iter(examples.map(format_example)))
}

pub fn add_examples(program: Command) -> Command {
    let first_examples =
        program.get_subcommands().filter_map(|command| list_examples(command.get_name()).next());
    let overview = format!("{}\n\n{EXIT_STATUS}", format_examples(first_examples));
    program.after_help(overview).mut_subcommands(|command| {
        let notes = command.get_after_help().map(|notes| format!("{notes}\n\n"));
        let text = notes.unwrap_or_default() + &format_examples(list_examples(command.get_name()));
        if command.is_hide_set() { command } else { command.after_help(text) }
    })
}

#[cfg(test)]
mod tests {
    use super::super::build_cli;
    use super::*;

    #[test]
    fn every_command_has_examples_and_accepts_them() {
        for command in build_cli().get_subcommands().filter(|command| !command.is_hide_set()) {
            assert!(list_examples(command.get_name()).next().is_some(), "{command} has no example");
        }
        for example in EXAMPLES {
            let parsed =
                build_cli().try_get_matches_from(["lariat"].into_iter().chain(example.split('|')));
            assert!(parsed.is_ok(), "{example}: {parsed:?}");
        }
    }
}
