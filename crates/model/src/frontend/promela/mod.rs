//! Translates Promela to the IR, with the states and steps that SPIN has without optimizations.
//!
//! [`parser`] builds the tree of [`syntax`]. [`lower`] resolves names and creates a step for each
//! statement, and [`flow`] connects the steps into locations. An unsupported construct is an error,
//! never skipped. Checked against SPIN's state counts for the models in `tests/models/`.

mod flow;
mod hidden;
mod lower;
mod parser;
mod syntax;
mod trace_assertion;

use std::path::Path;

use super::FrontendOptions;
use super::diagnostic_sink::DiagnosticSink;
use super::preprocessor::Preprocessor;
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::ir::IrModel;

pub fn parse_promela(
    file: FileId,
    options: &FrontendOptions,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<IrModel> {
    let mut add_all = |texts: &[String]| -> Vec<FileId> {
        texts.iter().map(|text| sources.add_file(Path::new("--ltl"), text.as_bytes())).collect()
    };
    let (formulas, propositions) = (add_all(&options.formulas), add_all(&options.propositions));

    let mut preprocessor = Preprocessor::new(options, sources, diagnostics);
    let mut preprocess =
        |file| Some(parser::PreprocessedFile { file, tokens: preprocessor.preprocess_file(file)? });
    let model = preprocess(file)?;
    let formulas = formulas.into_iter().map(&mut preprocess).collect::<Option<_>>()?;
    let propositions = propositions.into_iter().map(&mut preprocess).collect::<Option<_>>()?;
    drop(preprocessor);

    let mut sink = DiagnosticSink::new(diagnostics);
    let program = parser::parse_program(model, formulas, propositions, sources, &mut sink)?;
    lower::lower_program(&program, &mut sink)
}
