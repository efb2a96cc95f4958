//! Translates model text to the IR. Independent of the search.

use std::path::{Path, PathBuf};

use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::ir::IrModel;
pub use defines::get_macro_name;
pub use unused_defines::{diagnose_unmentioned_macro, list_includable_files, list_macro_names};

/// The maximum nesting depth of brackets, blocks and operators. It bounds all recursion over the
/// IR.
pub const MAX_NESTING_DEPTH: usize = 10_000;
/// The stack size that suffices to parse, compile and run a model nested [`MAX_NESTING_DEPTH`]
/// deep.
pub const STACK_SIZE_BYTES: usize = 512 << 20;
/// The maximum number of variable and message cells of the globals, or of one process.
pub const MAX_CELLS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ModelLanguage {
    Promela,
    Dve,
    Ks,
    Hoa,
}

impl ModelLanguage {
    /// Returns the language that the extension of `path` selects.
    pub fn from_path(path: &Path) -> ModelLanguage {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("dve") => ModelLanguage::Dve,
            Some(extension) if extension.eq_ignore_ascii_case("ks") => ModelLanguage::Ks,
            Some(extension) if extension.eq_ignore_ascii_case("hoa") => ModelLanguage::Hoa,
            _ => ModelLanguage::Promela,
        }
    }
}

/// The command-line options that affect how a model is parsed.
#[derive(Clone, Default, Debug)]
pub struct FrontendOptions {
    /// Macro definitions, each `NAME` or `NAME=VALUE`. A macro that the model overrides or never
    /// mentions is an error.
    pub defines: Vec<String>,
    /// Macros from a trail or checkpoint. They apply before `defines`, and an unused or overridden one
    /// is not an error.
    pub recorded_defines: Vec<String>,
    pub include_directories: Vec<PathBuf>,
    /// Formulas to parse in the model's scope, into [`IrModel::supplied_formulas`].
    pub formulas: Vec<String>,
    /// Expressions to parse in the model's scope, into [`IrModel::supplied_propositions`].
    pub propositions: Vec<String>,
    /// The state of a graph that replaces its initial states.
    pub start_state: Option<String>,
}

impl FrontendOptions {
    fn iter_all_defines(&self) -> impl Iterator<Item = &String> {
        self.recorded_defines.iter().chain(&self.defines)
    }
}

/// The result of loading a model.
#[derive(Debug)]
pub struct LoadResult {
    /// `None` if and only if one of the diagnostics is an error.
    pub model: Option<IrModel>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

/// Loads `bytes` as the contents of the model file `path`. Returns the IR and the diagnostics.
pub fn load_model(
    language: ModelLanguage,
    path: &Path,
    bytes: &[u8],
    options: &FrontendOptions,
) -> LoadResult {
    let mut sources = Sources::default();
    let mut diagnostics = Vec::new();
    let file = sources.add_file(path, bytes);
    let model = parse_model(language, file, options, &mut sources, &mut diagnostics).and_then(
        |parsed_model| match parsed_model {
            ParsedModel::Model(model) => Some(model),
            ParsedModel::Document(document) => ks::lower_document(&document)
                .map(|lowered| lowered.model)
                .map_err(|error| diagnostics.push(*error))
                .ok(),
        },
    );
    LoadResult { model, sources, diagnostics }
}

/// An error-free model: the IR for Promela and DVE, a document for `.ks` and HOA.
pub enum ParsedModel {
    Model(IrModel),
    Document(ks::KsDocument),
}

pub fn parse_model(
    language: ModelLanguage,
    file: FileId,
    options: &FrontendOptions,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<ParsedModel> {
    let mut parsed_model = match language {
        ModelLanguage::Promela => {
            ParsedModel::Model(promela::parse_promela(file, options, sources, diagnostics)?)
        }
        ModelLanguage::Dve => {
            ParsedModel::Model(dve::parse_dve(file, options, sources, diagnostics)?)
        }
        ModelLanguage::Ks => {
            ParsedModel::Document(ks::parse_ks_model(file, options, sources, diagnostics)?)
        }
        ModelLanguage::Hoa => {
            ParsedModel::Document(hoa::parse_hoa_model(file, options, sources, diagnostics)?)
        }
    };
    diagnostics.extend(unused_defines::check_defines(language, file, options, sources));
    match (&options.start_state, &mut parsed_model) {
        (None, _) => {}
        (
            Some(start),
            ParsedModel::Document(ks::KsDocument { body: ks::KsBody::Graph(graph), .. }),
        ) => diagnostics.extend(graph.set_initial_node(start).err()),
        _ => diagnostics.push(Diagnostic::new_error(
            None,
            "`--from` names a state of a graph, but this model has no graph",
        )),
    }
    (!diagnostics.iter().any(Diagnostic::is_error)).then_some(parsed_model)
}

mod defines;
mod diagnostic_sink;
mod dve;
mod formulas;
pub mod hoa;
pub mod ks;
mod operator;
mod preprocessor;
mod promela;
mod reader;
mod unused_defines;
