//! Reads the files that the command line names.

use std::io::Read;
use std::path::Path;

use lariat::diagnostics::{Diagnostic, Sources, Span};
use lariat::ltl::{BuchiAutomaton, hoa};

use super::{CliStatus, report_error, report_input_error};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Returns the contents of `path`. Prints an error if it is unreadable or exceeds
/// [`MAX_FILE_BYTES`].
pub fn read_file(path: &Path) -> Result<Vec<u8>, CliStatus> {
    let mut bytes = Vec::new();
    let cause = match std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
    {
        Ok(length) if length as u64 <= MAX_FILE_BYTES => return Ok(bytes),
        Ok(_) => format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20),
        Err(error) => error.to_string(),
    };
    Err(report_error(&format!("cannot read {}: {cause}", path.display()), CliStatus::BadInput))
}

/// Parses `bytes`, the HOA file at `path`. Returns the automaton and its atomic propositions.
pub fn parse_automaton(
    path: &Path,
    bytes: &[u8],
) -> Result<(BuchiAutomaton, Vec<String>), CliStatus> {
    let mut sources = Sources::default();
    let file = sources.add_file(path, bytes);
    hoa::parse_automaton(sources.get_text(file)).map_err(|error| {
        let span = Span {
            file,
            start: error.range.start as u32,
            end: error.range.end as u32,
            expansion: None,
        };
        report_input_error(&Diagnostic::new_error(span, error.message), &sources)
    })
}
