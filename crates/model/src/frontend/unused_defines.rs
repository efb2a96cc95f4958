//! Checks that the model mentions the name of each `-D` option. Otherwise a parameter sweep over a
//! misspelt name would verify one configuration several times.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::defines::{MacroNames, get_macro_name};
use super::preprocessor::Preprocessor;
use super::{FrontendOptions, ModelLanguage, ks};
use crate::diagnostics::{Diagnostic, FileId, Sources};

/// The compile-time flags of SPIN's verifier, each group with the hint that names its replacement.
const PAN_FLAG_HINTS: [(&[&str], &str); 13] = [
    (&["NP"], "use `--property progress`"),
    (&["SAFETY", "NOCLAIM"], "use `--property safety`"),
    (&["NOREDUCE"], "use `--no-reduce`"),
    (&["BITSTATE", "P_RAND", "T_RAND", "RANDSTOR", "RANDOMIZE"], "use `--swarm`"),
    (&["MEMLIM", "MEMCNT"], "use `--memory`, as in `--memory 8G`"),
    (&["NCORE", "BFS_PAR"], "use `--threads`"),
    (&["NFAIR"], "use `--fair`"),
    (&["NOFAIR"], "omit it: fairness is off without `--fair`"),
    (&["NXT"], "omit it: formulas can always use `X`"),
    (&["BFS", "REACH"], "omit it: the search for safety is breadth-first"),
    (
        &["COLLAPSE", "MA", "HC", "HC0", "HC1", "HC2", "HC3", "HC4", "NOCOMP", "SPACE"],
        "omit it: states are always packed without loss",
    ),
    (
        &["VECTORSZ", "VMAX", "PMAX", "QMAX", "SC"],
        "omit it: state vectors and stacks grow as needed",
    ),
    (
        &["XUSAFE", "NOBOUNDCHECK", "NOSTUTTER", "NIBIS", "CTL", "PEG", "CHECK", "VAR_RANGES"],
        "omit it: lariat has no such option",
    ),
];

/// Returns the names that a `-D` can affect in the model file `path`, whose contents are `bytes`.
///
/// In Promela these are the identifiers of the model, of its included files and of the formulas in
/// `options`, also in skipped `#if` groups. In `.ks` they are the constants. Returns `None` if the
/// text cannot be tokenized or preprocessed, which [`super::load_model`] reports.
pub fn list_macro_names(
    language: ModelLanguage,
    path: &Path,
    bytes: &[u8],
    options: &FrontendOptions,
) -> Option<BTreeSet<String>> {
    let names = scan_model(language, path, bytes, options, &mut Sources::default())?;
    Some(names.mentioned)
}

/// Returns the paths of the files that the Promela model `path`, whose contents are `bytes`, reads
/// in some configuration: also those that a skipped `#if` group includes by a literal name.
pub fn list_includable_files(path: &Path, bytes: &[u8], options: &FrontendOptions) -> Vec<PathBuf> {
    let mut sources = Sources::default();
    scan_model(ModelLanguage::Promela, path, bytes, options, &mut sources);
    sources.iter_files().map(|(name, _)| name.into()).collect()
}

/// Returns the macro names of the model file `path`, whose contents are `bytes`. Adds every file
/// that is read to `sources`.
fn scan_model(
    language: ModelLanguage,
    path: &Path,
    bytes: &[u8],
    options: &FrontendOptions,
    sources: &mut Sources,
) -> Option<MacroNames> {
    let file = sources.add_file(path, bytes);
    let texts = options.formulas.iter().chain(&options.propositions);
    let formulas = texts.map(|text| sources.add_file(Path::new("--ltl"), text.as_bytes()));
    let files: Vec<FileId> = std::iter::once(file).chain(formulas).collect();
    match language {
        ModelLanguage::Promela => {
            Preprocessor::new(options, sources, &mut Vec::new()).collect_mentions(&files)
        }
        ModelLanguage::Ks => ks::list_constant_names(&files, sources),
        ModelLanguage::Dve | ModelLanguage::Hoa => Some(MacroNames::default()),
    }
}

/// Returns the error for a `-D name` that is not among the `known_names` of [`list_macro_names`].
pub fn diagnose_unmentioned_macro(name: &str, known_names: &BTreeSet<String>) -> Diagnostic {
    let message = format!("`-D {name}` has no effect: the model never mentions `{name}`");
    add_hint(Diagnostic::new_error(None, message), name, known_names)
}

fn add_hint(error: Diagnostic, name: &str, known_names: &BTreeSet<String>) -> Diagnostic {
    match PAN_FLAG_HINTS.iter().find(|(flags, _)| flags.contains(&name)) {
        Some((_, hint)) => error.with_help(format!("`-D{name}` is a flag of SPIN's pan.c; {hint}")),
        None => error.with_suggestion(name, known_names.iter().map(String::as_str)),
    }
}

/// Returns an error for each of `options.defines` that the model in `file` does not mention, and
/// a warning for each macro that it mentions but does not use in this configuration.
pub(super) fn check_defines(
    language: ModelLanguage,
    file: FileId,
    options: &FrontendOptions,
    sources: &Sources,
) -> Vec<Diagnostic> {
    if options.iter_all_defines().next().is_none() {
        return Vec::new();
    }
    let (path, text) = (Path::new(sources.get_file_name(file)), sources.get_text(file));
    let Some(MacroNames { mentioned: known_names, used }) =
        scan_model(language, path, text.as_bytes(), options, &mut Sources::default())
    else {
        return Vec::new();
    };
    let diagnose = |name: &str| {
        let reason = match language {
            ModelLanguage::Promela => return diagnose_unmentioned_macro(name, &known_names),
            ModelLanguage::Ks => "the model has no such `const`",
            ModelLanguage::Dve => "DVE has no macros",
            ModelLanguage::Hoa => "HOA has no macros",
        };
        let error = Diagnostic::new_error(None, format!("`-D {name}` has no effect: {reason}"));
        add_hint(error, name, &known_names)
    };
    let names = options.defines.iter().map(|define| get_macro_name(define));
    let errors = names.filter(|name| !known_names.contains(*name)).map(diagnose);
    // Recorded macros are included, so that a resumed run reports the same warnings as the original
    // run.
    let all_names = options.iter_all_defines().map(|define| get_macro_name(define));
    let unused = all_names.filter(|name| known_names.contains(*name) && !used.contains(*name));
    let warnings = unused.map(|name| {
        let message = format!(
            "`-D {name}` has no effect: this configuration of the model never uses `{name}`"
        );
        Diagnostic::new_warning(None, message)
    });
    errors.chain(warnings).collect()
}
