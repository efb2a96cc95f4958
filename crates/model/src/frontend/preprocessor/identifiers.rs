//! Collects the identifiers that a model mentions, whichever `#if` groups are taken.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use super::definition::{Macro, ReplacementKind};
use super::directive::read_regular_file;
use super::{Lexeme, Preprocessor, TokenKind, format_tokens, lexer};
use crate::diagnostics::FileId;
use crate::frontend::defines::MacroNames;

impl Preprocessor<'_> {
    /// Returns the identifiers in `files`, in the files that they may include, and in the values of
    /// `-D` options. Adds those files to the sources. Returns `None` after a fatal error.
    pub fn collect_mentions(mut self, files: &[FileId]) -> Option<MacroNames> {
        // Computed includes and the names that `##` builds are known only after preprocessing.
        self.apply_options().ok()?;
        files.iter().try_for_each(|&file| self.expand_file(file).map(drop)).ok()?;
        let used: BTreeSet<String> = self.used_macros.iter().map(|name| name.to_string()).collect();
        let mut names = used.clone();
        let mut visited: HashSet<_> = self.included.keys().cloned().collect();
        let mut pending: Vec<FileId> = self.included.values().chain(files).copied().collect();
        while let Some(file) = pending.pop() {
            // A file that only a skipped group includes need not be valid, or exist.
            let lexemes =
                lexer::scan_lexemes(self.sources.get_text(file), file, None).unwrap_or_default();
            for line in lexemes.chunk_by(|_, next| !next.token.starts_line) {
                if let [hash, directive, operand @ ..] = line
                    && hash.token.has_text("#")
                    && directive.token.has_text("include")
                    && let operand_text = format_tokens(operand.iter().map(|lexeme| &lexeme.token))
                    && let Ok(path) = self.resolve_include(&operand_text, hash.token.span, file)
                {
                    if fs::canonicalize(&path).is_ok_and(|canonical| visited.insert(canonical))
                        && let Ok(bytes) = read_regular_file(&path)
                    {
                        pending.push(self.sources.add_file(&path, &bytes));
                    }
                } else {
                    names.extend(list_identifiers(line));
                }
            }
        }
        Some(MacroNames { mentioned: names, used })
    }
}

/// Returns the identifiers in `line` that a macro definition could affect. This excludes the names
/// of directives, the parameters of a macro, and text that is never expanded.
fn list_identifiers(line: &[Lexeme]) -> Vec<String> {
    let [hash, directive, operands @ ..] = line else { return filter_identifiers(line) };
    match (&*directive.token.text, operands) {
        _ if !hash.token.has_text("#") => filter_identifiers(line),
        ("define", [name, rest @ ..]) => {
            let body = Macro::parse_definition(&name.token, rest).unwrap_or_default().body;
            let literals = body.iter().filter(|part| matches!(part.kind, ReplacementKind::Literal));
            filter_identifiers(literals.map(|part| &part.lexeme).chain([name]))
        }
        ("error" | "warning" | "pragma", _) => Vec::new(),
        ("include", [first, ..]) if first.token.has_text("<") => Vec::new(),
        _ => filter_identifiers(operands),
    }
}

fn filter_identifiers<'a>(lexemes: impl IntoIterator<Item = &'a Lexeme>) -> Vec<String> {
    let tokens = lexemes.into_iter().map(|lexeme| &lexeme.token);
    let identifiers = tokens.filter(|token| token.kind == TokenKind::Name);
    identifiers.map(|token| token.text.to_string()).collect()
}
