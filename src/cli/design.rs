//! Loads a UML design, for `claims` and for the commands that accept one as their model.

use std::path::Path;

use lariat::claims::{self, ClaimsError, ClaimsInputs, InputFile, ModelDiagnostics};
use lariat::verify::{ProgressCallback, VerifyOptions};

use super::input_files::read_file;
use super::search::run_with_progress;
use super::{CliStatus, report_diagnostic, report_error, report_input_error};

pub fn read_claims_file(path: &Path) -> Result<InputFile, CliStatus> {
    Ok(InputFile { path: path.into(), bytes: read_file(path)? })
}

/// Runs `analysis` with a progress display, and prints its warnings and its error.
pub fn run_design_analysis<T>(
    analysis: impl FnOnce(&mut ModelDiagnostics, ProgressCallback) -> Result<T, ClaimsError>,
) -> Result<T, CliStatus> {
    let mut messages = ModelDiagnostics::default();
    let result = run_with_progress(|observer| match analysis(&mut messages, observer) {
        Err(ClaimsError::Engine(error)) => Err(error),
        other => Ok(other),
    });
    messages.warnings.iter().for_each(|warning| report_diagnostic(warning, &messages.sources));
    result?.map_err(|error| match error {
        ClaimsError::Input(diagnostic) => report_input_error(&diagnostic, &messages.sources),
        other => report_error(&other.to_string(), CliStatus::Incomplete),
    })
}

/// Returns the design at `path` as Promela, with the claims derived from its annotations, and a
/// one-line summary of each warning about the design.
pub fn translate_design(path: &Path) -> Result<(String, Vec<String>), CliStatus> {
    let inputs = ClaimsInputs::from_model(read_claims_file(path)?);
    run_design_analysis(|messages, _| {
        let promela = claims::export_promela(&inputs, &VerifyOptions::default(), messages)?;
        let warnings =
            messages.warnings.iter().map(|warning| warning.format_summary(&messages.sources));
        Ok((promela, warnings.collect()))
    })
}
