//! The `.ks` language: Kripke structures as graphs, as first-order formulas and as small programs.
//!
//! [`parser`] builds a [`KsDocument`], and [`mod@lower`] translates the document to IR. Invariant:
//! the states and transitions of the structure correspond one-to-one to those of the IR.

mod document;
mod frame_condition;
mod lexer;
mod lower;
mod parser;
mod print;
mod program_semantics;
mod solve;
mod term;

pub use document::{
    InitialCondition, KripkeGraph, KripkeNode, KsBody, KsDefinition, KsDocument, KsDomain,
    KsProgram, KsProperty, KsRelation, KsStatement, KsStatementKind, KsVariable,
    create_unique_name,
};
pub(crate) use document::{KsAtom, KsThread};
pub use lower::{LoweredDocument, lower_document};
pub(crate) use parser::KsParser;

pub use print::{KsPrinter, quote_name};
pub use term::{KsTerm, KsType};

use super::FrontendOptions;
use super::defines::MacroNames;
use crate::diagnostics::{Diagnostic, FileId, Sources};

/// The maximum number of variables in a relation or a program, counting each array element.
const MAX_VARIABLES: usize = 4096;

pub(super) fn parse_ks_model(
    file: FileId,
    options: &FrontendOptions,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<KsDocument> {
    let mut parser = KsParser::new(file, diagnostics);
    parser.parse_file(file, sources.get_text(file), options)?;
    parser.finish_document(options, sources)
}

/// Returns the constants that `files`, a model followed by its formulas, declare and use. Returns
/// `None` if the model cannot be tokenized.
pub(super) fn list_constant_names(files: &[FileId], sources: &Sources) -> Option<MacroNames> {
    let mut names = MacroNames::default();
    for &file in files {
        let mut lexer = lexer::KsLexer::new(file, sources.get_text(file));
        let mut is_declaration = false;
        while let Some(token) = match lexer.read_token() {
            Err(_) if file == files[0] => return None,
            result => result.ok().flatten(),
        } {
            let name = token.text.trim_matches('"');
            if is_declaration {
                names.mentioned.insert(name.into());
            } else if !names.used.contains(name) {
                names.used.insert(name.into());
            }
            is_declaration = token.has_text("const");
        }
    }
    names.used.retain(|name| names.mentioned.contains(name));
    Some(names)
}
