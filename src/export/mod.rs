//! Prints a model in another form: each stage from a program to its Kripke structure.
//!
//! Invariant: output in `.ks` or HOA, when parsed again, has the states and verdicts of the model.
//! The tests check this round trip on generated programs.

mod formula;
mod graph_formats;
mod labelled_program;
mod state_graph;

use std::path::Path;

use crate::diagnostics::{Diagnostic, Sources};
use crate::frontend::ks::{self, KsBody, KsDocument, KsPrinter};
use crate::frontend::{self, FrontendOptions, ModelLanguage};

/// The maximum number of values in a form that lists every variable for every state.
const MAX_LISTED_VALUES: usize = 1 << 25;

#[derive(Clone, Copy, PartialEq, Eq, Debug, clap::ValueEnum)]
pub enum ExportFormat {
    /// A .ks program with a label on every statement
    Labelled,
    /// The formulas S0 and R of a .ks model, as .ks
    Formula,
    /// The same formulas as LaTeX
    Latex,
    /// The states, initial states, edges and labels, as a .ks graph
    Kripke,
    /// The state graph for Graphviz
    Dot,
    /// The state graph in the Hanoi Omega-Automata format
    Hoa,
    /// A UML model and its claims, for SPIN
    Promela,
}

#[derive(Clone, Copy, Debug)]
pub struct ExportRequest {
    pub form: ExportFormat,
    /// Whether a graph includes the unreachable valuations of the variables.
    pub unreachable: bool,
    /// The state limit for a computed graph. Does not apply to a model that is a graph.
    pub max_states: usize,
}

#[derive(Debug)]
pub struct ExportResult {
    /// `None` exactly when `diagnostics` contains an error.
    pub text: Option<String>,
    pub sources: Sources,
    pub diagnostics: Vec<Diagnostic>,
}

type ExportOutcome<T> = Result<T, Box<Diagnostic>>;

fn create_export_error<T>(message: impl Into<String>, help: &str) -> ExportOutcome<T> {
    Err(Diagnostic::new_error(None, message).with_help(help).into())
}

/// Parses `bytes` as the model file `path`, and returns the model in the form that `request`
/// selects.
pub fn export_model(
    language: ModelLanguage,
    path: &Path,
    bytes: &[u8],
    options: &FrontendOptions,
    request: ExportRequest,
) -> ExportResult {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    let file = sources.add_file(path, bytes);
    let printed = frontend::parse_model(language, file, options, &mut sources, &mut diagnostics)
        .map(|input| {
            let title = path.file_name().unwrap_or_default().to_string_lossy();
            match (request.form, input) {
                (
                    ExportFormat::Labelled,
                    frontend::ParsedModel::Document(KsDocument {
                        body: KsBody::Program(program),
                        ..
                    }),
                ) => {
                    Ok(labelled_program::format_labelled_program(&program, sources.get_text(file)))
                }
                (ExportFormat::Labelled, _) => create_export_error(
                    "only a .ks `program` has a labelled form",
                    "try `--as kripke`",
                ),
                (
                    form @ (ExportFormat::Formula | ExportFormat::Latex),
                    frontend::ParsedModel::Document(document),
                ) => formula::format_formulas(document, form == ExportFormat::Latex),
                (ExportFormat::Formula | ExportFormat::Latex, _) => create_export_error(
                    "only a .ks or HOA model can be shown as a formula",
                    "try `--as kripke`",
                ),
                (ExportFormat::Promela, _) if language == ModelLanguage::Promela => {
                    Ok(sources.get_text(file).into())
                }
                (ExportFormat::Promela, _) => create_export_error(
                    "only a UML model can be shown as Promela",
                    "try `--as kripke`",
                ),
                (form, input) => {
                    let (document, graph) =
                        state_graph::build_state_graph(input, &sources, request)?;
                    match form {
                        ExportFormat::Dot => {
                            Ok(graph_formats::format_dot(&document, &graph, &title))
                        }
                        ExportFormat::Hoa => graph_formats::format_hoa(&document, &graph, &title),
                        _ => Ok(graph_formats::format_ks_graph(&document, &graph)),
                    }
                }
            }
        });
    let text = printed.and_then(|result| result.map_err(|error| diagnostics.push(*error)).ok());
    ExportResult { text, sources, diagnostics }
}

/// Returns the `const` and `var` lines of `document`.
fn format_declarations(document: &KsDocument) -> Vec<String> {
    let constant =
        |(name, value): &(String, i32)| format!("const {} = {value}", ks::quote_name(name));
    let declaration = |variables: &[ks::KsVariable]| {
        let name = |array: &[ks::KsVariable]| match array[0].index {
            Some(_) => format!("{}[{}]", ks::quote_name(&array[0].name), array.len()),
            None => ks::quote_name(&array[0].name),
        };
        let names: Vec<String> =
            variables.chunk_by(|left, right| left.name == right.name).map(name).collect();
        format!(
            "var {} : {}",
            names.join(", "),
            KsPrinter::from_document(document).format_domain(variables[0].domain)
        )
    };
    let variables =
        document.variables.chunk_by(|left, right| left.domain == right.domain).map(declaration);
    document.constants.iter().map(constant).chain(variables).collect()
}

/// Returns the `ltl` lines of `document`.
fn format_ltl_blocks(document: &KsDocument) -> impl Iterator<Item = String> {
    document
        .formulas
        .iter()
        .map(|formula| format!("ltl {} {{ {} }}", ks::quote_name(&formula.name), formula.text))
}

fn join_lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().flat_map(|line| [line, "\n".into()]).collect()
}
