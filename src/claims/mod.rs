//! Derives LTL claims from requirements and annotated UML, and checks them.
//!
//! The method is that of Duan et al., 面向模型檢測的LTL語句自動生成方法, which builds on MBFair (Ramadan et al.).
//! `docs/claims.md` lists the differences.
//!
//! Invariant: dependence is decided for every input, whatever the requirements name. Requirements
//! can add decisions and claims, but never remove a check.

mod analysis;
mod checker;
mod completeness;
mod data;
mod dependence;
mod encoding;
mod enumeration;
mod formulas;
mod generation;
mod metric;
mod promela;
mod proxies;
mod reachable_states;
pub mod report;
mod requirements;
mod scope;
mod sentence_verdicts;
mod state_graph;
mod trace;
mod uml;
mod violations;

use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use analysis::Analysis;
use checker::ClaimChecker;
pub use encoding_rs::Encoding;
pub use metric::Metric;
use report::ClaimsReport;
pub use uml::is_design_file;

use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::verify::{self, ProgressCallback, VerifyOptions};

pub struct InputFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

pub struct ClaimsInputs {
    pub model: InputFile,
    pub requirements: Option<InputFile>,
    pub glossary: Option<InputFile>,
    pub data: Option<InputFile>,
    pub options: ClaimsOptions,
}

#[derive(Clone, Default, Debug)]
pub struct ClaimsOptions {
    /// Maps headers of the data set to attribute or protected names.
    pub columns: Vec<(String, String)>,
    /// For each name, the cut points that discretise its column.
    pub cuts: Vec<(String, Vec<f64>)>,
    /// For each input, the values to enumerate.
    pub values: Vec<(String, Vec<String>)>,
    /// `metric` and `threshold` override the annotations.
    pub metric: Option<Metric>,
    pub threshold: Option<f64>,
    /// The capacity of each event queue.
    pub queue: Option<usize>,
    /// Runs a separate LTL search over all inputs for every claim.
    pub search_each: bool,
    /// The encoding of the files that are not UTF-8 and declare no encoding.
    pub encoding: Option<&'static Encoding>,
}

/// The source text of the model, and its warnings.
#[derive(Default)]
pub struct ModelDiagnostics {
    pub sources: Sources,
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, thiserror::Error)]
pub enum ClaimsError {
    #[error("{}", .0.message)]
    Input(Box<Diagnostic>),
    #[error("{0}")]
    Engine(#[from] verify::VerifyError),
    #[error("the search is incomplete: {0}")]
    Stopped(String),
}

impl From<Box<Diagnostic>> for ClaimsError {
    fn from(diagnostic: Box<Diagnostic>) -> ClaimsError {
        ClaimsError::Input(diagnostic)
    }
}

impl ClaimsInputs {
    pub fn from_model(model: InputFile) -> ClaimsInputs {
        ClaimsInputs {
            model,
            requirements: None,
            glossary: None,
            data: None,
            options: ClaimsOptions::default(),
        }
    }
}

/// Returns the design of `inputs` and its claims as Promela.
pub fn export_promela(
    inputs: &ClaimsInputs,
    settings: &VerifyOptions,
    messages: &mut ModelDiagnostics,
) -> Result<String, ClaimsError> {
    let analysis = Analysis::new(inputs, messages)?;
    if analysis.decisions.is_empty() {
        return Ok(analysis.emit_promela(&formulas::build_behavioural_claims(
            &analysis.create_plan(),
            analysis.get_rules(),
        ))?);
    }
    Ok(analysis.emit_promela(
        &analysis.generate_claims(&analysis.compute_outcome_tables(AnalysisLimits::new(settings))?),
    )?)
}

/// Generates the claims for `inputs`, checks them, and returns the report.
pub fn analyse_design(
    inputs: &ClaimsInputs,
    settings: &VerifyOptions,
    messages: &mut ModelDiagnostics,
    observer: ProgressCallback,
) -> Result<ClaimsReport, ClaimsError> {
    let limits = AnalysisLimits::new(settings);
    let analysis = Analysis::new(inputs, messages)?;
    let has_normative_sentence = analysis.requirements.as_ref().is_some_and(|requirements| {
        !requirements.rules.is_empty()
            || !requirements.independences.is_empty()
            || !requirements.unread.is_empty()
    });
    if analysis.decisions.is_empty() && !has_normative_sentence {
        let error =
            Diagnostic::new_error(None, "there is nothing to check: the model has no decision");
        let help = "name one in `senDecisions`, or give --requirements that name an operation or an assigned attribute";
        return Err(Box::new(error.with_help(help)).into());
    }
    let outcome_tables = analysis.compute_outcome_tables(limits)?;
    let claims = analysis.generate_claims(&outcome_tables);
    let generation_time = limits.started.elapsed();
    let mut report = violations::build_report(
        &analysis,
        &outcome_tables,
        &claims,
        &mut ClaimChecker { limits, progress_callback: observer },
    )?;
    report.seconds = report::AnalysisTimes {
        generate: generation_time.as_secs_f64(),
        total: limits.started.elapsed().as_secs_f64(),
    };
    Ok(report)
}

/// Parses `inputs` as [`analyse_design`] does, and returns the design as Promela without claims.
pub fn translate_design(
    inputs: &ClaimsInputs,
    messages: &mut ModelDiagnostics,
) -> Result<String, ClaimsError> {
    Ok(Analysis::new(inputs, messages)?.emit_promela(&[])?)
}

/// The settings of an analysis, whose timeout applies to all its searches together.
#[derive(Clone, Copy)]
struct AnalysisLimits<'a> {
    settings: &'a VerifyOptions,
    started: Instant,
}

impl AnalysisLimits<'_> {
    fn new(settings: &VerifyOptions) -> AnalysisLimits<'_> {
        AnalysisLimits { settings, started: Instant::now() }
    }

    fn get_remaining_settings(self) -> VerifyOptions {
        let time = self.settings.timeout.map(|time| time.saturating_sub(self.started.elapsed()));
        VerifyOptions { timeout: time, ..self.settings.clone() }
    }
}

type InputResult<T> = Result<T, Box<Diagnostic>>;

fn create_input_error<T>(
    span: impl Into<Option<Span>>,
    message: impl Into<String>,
) -> InputResult<T> {
    Err(Diagnostic::new_error(span, message).into())
}

fn create_span(file: FileId, range: Range<usize>) -> Span {
    Span { file, start: range.start as u32, end: range.end as u32, expansion: None }
}

/// Returns `name` in lower case, without spaces and punctuation.
fn normalise_name(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Returns the ASCII equivalent of a full-width `character`.
fn to_half_width(character: char) -> char {
    match character {
        '！'..='～' => char::from((character as u32 - '！' as u32) as u8 + b'!'),
        '’' => '\'',
        _ => character,
    }
}
