//! `lariat generate`: shell completions and manual pages.

use std::path::PathBuf;

use clap_complete::Shell;

use super::{CliStatus, build_cli, print_report, report_error};

#[derive(clap::Args)]
pub struct GenerateArgs {
    #[command(subcommand)]
    target: GenerateTarget,
}

#[derive(clap::Subcommand)]
enum GenerateTarget {
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Write lariat.1, and a manual page for each command, into a directory
    Manual {
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
}

pub fn run_generate(args: &GenerateArgs) -> Result<CliStatus, CliStatus> {
    match &args.target {
        GenerateTarget::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut build_cli(), "lariat", &mut script);
            print_report(&String::from_utf8_lossy(&script), CliStatus::Holds)
        }
        GenerateTarget::Manual { directory } => std::fs::create_dir_all(directory)
            .and_then(|()| clap_mangen::generate_to(build_cli(), directory))
            .map(|()| CliStatus::Holds)
            .map_err(|error| {
                report_error(
                    &format!("cannot write {}: {error}", directory.display()),
                    CliStatus::BadInput,
                )
            }),
    }
}
