//! Reads source files and executes preprocessor directives.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::definition::Macro;
use super::expand::{USE_COST, quote_text};
use super::{
    Lexeme, Preprocessor, PreprocessorResult, SourceToken, TokenKind, condition, format_tokens,
    lexer,
};
use crate::diagnostics::{Diagnostic, ExpansionId, FileId, Span};

/// The maximum nesting depth of `#include`, as in gcc.
const MAX_INCLUDE_DEPTH: usize = 200;
const MAX_INCLUDE_BYTES: u64 = 256 << 20;
const DIRECTIVES: [&str; 14] = [
    "define", "undef", "include", "if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else",
    "endif", "error", "warning", "pragma",
];

pub(super) struct OpenFile {
    id: FileId,
    lexemes: std::vec::IntoIter<Lexeme>,
    conditionals: Vec<Conditional>,
    /// The value of `__FILE__`, and the offset of `__LINE__`. Diagnostics ignore `#line`.
    pub quoted_name: Rc<str>,
    pub line_offset: i64,
}

struct Conditional {
    opening_span: Span,
    group: GroupState,
    has_else: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum GroupState {
    Taken,
    /// The current group is skipped, but a later group may be selected.
    Pending,
    /// The current group and all later groups are skipped.
    Finished,
}

impl OpenFile {
    pub fn peek_token(&self) -> Option<&SourceToken> {
        self.lexemes.as_slice().first().map(|lexeme| &lexeme.token)
    }

    /// Returns whether the rest of the current group is a single `#undef`.
    fn is_at_lone_undef(&self) -> bool {
        let texts: Vec<&str> =
            self.lexemes.as_slice().iter().take(5).map(|lexeme| &*lexeme.token.text).collect();
        matches!(texts[..], ["#", "undef", _, "#", "endif"])
    }

    /// Returns whether the rest of the current group is a single `#define` of `name`.
    fn is_at_lone_define(&self, name: &str) -> bool {
        let mut lines = self.lexemes.as_slice().chunk_by(|_, next| !next.token.starts_line);
        [&["#", "define", name][..], &["#", "endif"]].into_iter().all(|prefix| {
            lines.next().is_some_and(|line| {
                let texts = line.iter().take(prefix.len()).map(|lexeme| &*lexeme.token.text);
                texts.eq(prefix.iter().copied())
            })
        })
    }

    fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|innermost| innermost.group != GroupState::Taken)
    }
}

impl Preprocessor<'_> {
    pub(super) fn open_file(
        &mut self,
        id: FileId,
        expansion: Option<ExpansionId>,
    ) -> PreprocessorResult<()> {
        self.files.push(OpenFile {
            id,
            lexemes: lexer::scan_lexemes(self.sources.get_text(id), id, expansion)?.into_iter(),
            conditionals: Vec::new(),
            quoted_name: quote_text(self.sources.get_file_name(id)),
            line_offset: 0,
        });
        Ok(())
    }

    /// Returns the next token that is neither skipped nor part of a directive.
    pub(super) fn read_file_token(&mut self) -> PreprocessorResult<Option<Lexeme>> {
        while let Some(file) = self.files.last_mut() {
            match file.lexemes.next() {
                Some(hash) if hash.token.starts_line && hash.token.has_text("#") => {
                    let length = file
                        .lexemes
                        .as_slice()
                        .iter()
                        .take_while(|next| !next.token.starts_line)
                        .count();
                    let directive_tokens: Vec<Lexeme> =
                        file.lexemes.by_ref().take(length).collect();
                    let outer_line = std::mem::replace(&mut self.line, hash.line);
                    if let [name, rest @ ..] = &directive_tokens[..] {
                        self.execute_directive(name, rest)?;
                    }
                    self.line = outer_line;
                }
                Some(_) if file.is_skipping() => {}
                Some(lexeme) => return Ok(Some(lexeme)),
                None => {
                    if let Some(unclosed) = file.conditionals.last() {
                        return Err(Diagnostic::new_error(
                            unclosed.opening_span,
                            "this conditional has no `#endif`",
                        ));
                    }
                    self.files.pop();
                }
            }
        }
        Ok(None)
    }

    fn get_current_file(&mut self) -> &mut OpenFile {
        self.files.last_mut().expect("a directive is in a file")
    }

    fn execute_directive(&mut self, directive: &Lexeme, rest: &[Lexeme]) -> PreprocessorResult<()> {
        let name = &directive.token;
        let message =
            || format!("#{} {}", name.text, format_tokens(rest.iter().map(|lexeme| &lexeme.token)));
        let is_skipped = self.get_current_file().is_skipping();
        match &*name.text {
            "if" | "ifdef" | "ifndef" => {
                let group = if is_skipped {
                    GroupState::Finished
                } else {
                    self.evaluate_group_condition(name, rest)?
                };
                self.get_current_file().conditionals.push(Conditional {
                    opening_span: name.span,
                    group,
                    has_else: false,
                });
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => self.end_group(name, rest)?,
            _ if is_skipped => {}
            "define" => self.define_macro(parse_macro_name(name, rest)?, &rest[1..]),
            "undef" => self.undefine_macro(parse_macro_name(name, rest)?),
            "include" => self.include_file(name.span, rest)?,
            "error" => {
                self.diagnostics.report_diagnostic(Diagnostic::new_error(name.span, message()))
            }
            "warning" => {
                self.diagnostics.report_diagnostic(Diagnostic::new_warning(name.span, message()))
            }
            "pragma" if rest.first().is_some_and(|word| word.token.has_text("once")) => {
                self.pragma_once_files
                    .extend(fs::canonicalize(self.sources.get_file_name(name.span.file)));
            }
            "pragma" | "ident" => {}
            "line" => {
                let operands = self.expand_tokens(rest, name.span, false)?;
                self.set_line_number(operands.first().unwrap_or(directive), operands.get(1))?;
            }
            // A line marker in already preprocessed text.
            _ if name.kind == TokenKind::Number => self.set_line_number(directive, rest.first())?,
            unknown => self.diagnostics.report_diagnostic(
                Diagnostic::new_error(name.span, format!("`#{unknown}` is not a directive"))
                    .with_help("a comment starts with `//` or `/*`")
                    .with_suggestion(unknown, DIRECTIVES),
            ),
        }
        Ok(())
    }

    fn evaluate_group_condition(
        &mut self,
        directive: &SourceToken,
        rest: &[Lexeme],
    ) -> PreprocessorResult<GroupState> {
        // The test in `#ifdef N`, `#undef N`, `#endif` is not a use of `N`, nor is the test that
        // guards the default value of `N`.
        if let Some(file) = self.files.last().filter(|file| !file.is_at_lone_undef()) {
            let names = rest.iter().map(|lexeme| &lexeme.token.text);
            let is_used =
                |name: &&Rc<str>| self.macros.contains_key(*name) && !file.is_at_lone_define(name);
            self.used_macros.extend(names.filter(is_used).cloned());
        }
        let is_true = match &*directive.text {
            "else" => true,
            "if" | "elif" => condition::evaluate_condition(
                &self.expand_tokens(rest, directive.span, true)?,
                directive.span,
            )?,
            test => {
                self.macros.contains_key(&parse_macro_name(directive, rest)?.text)
                    != test.ends_with("ndef")
            }
        };
        Ok(if is_true { GroupState::Taken } else { GroupState::Pending })
    }

    fn end_group(&mut self, directive: &SourceToken, rest: &[Lexeme]) -> PreprocessorResult<()> {
        let create_error = |reason| {
            Diagnostic::new_error(directive.span, format!("this `#{}` {reason}", directive.text))
        };
        let innermost = self
            .get_current_file()
            .conditionals
            .pop()
            .ok_or_else(|| create_error("has no `#if`"))?;
        if directive.has_text("endif") {
            return Ok(());
        }
        if innermost.has_else {
            return Err(create_error("follows an `#else`")
                .with_related(innermost.opening_span, "of this conditional"));
        }
        let group = match innermost.group {
            GroupState::Pending => self.evaluate_group_condition(directive, rest)?,
            GroupState::Taken | GroupState::Finished => GroupState::Finished,
        };
        self.get_current_file().conditionals.push(Conditional {
            group,
            has_else: directive.has_text("else"),
            ..innermost
        });
        Ok(())
    }

    fn define_macro(&mut self, name: &SourceToken, rest: &[Lexeme]) {
        let new = match Macro::parse_definition(name, rest) {
            Ok(new) => Rc::new(new),
            Err(error) => return self.diagnostics.report_diagnostic(error),
        };
        let old = self.macros.insert(name.text.clone(), new.clone());
        if let Some(command_line_macro) = self.command_line_macros.get(&name.text) {
            // `-D FLAG` and `#define FLAG` are equivalent for a Boolean flag.
            let is_same_flag = new.text.is_empty() && command_line_macro.text == "1";
            if command_line_macro.text != new.text && !is_same_flag {
                let text = &name.text;
                let message = format!(
                    "this `#define` overrides `-D {text}`: it replaces `{:.40}` with `{:.40}`",
                    command_line_macro.text, new.text
                );
                let help = format!("for `-D {text}` to apply, put this under `#ifndef {text}`");
                self.diagnostics
                    .report_diagnostic(Diagnostic::new_error(name.span, message).with_help(help));
            }
        } else if let Some(old) = old
            && let Some(earlier) = old.span
            && old.text != new.text
        {
            let message =
                format!("this replaces an earlier definition of the macro `{}`", name.text);
            let warning = Diagnostic::new_warning(name.span, message);
            self.diagnostics.report_diagnostic(warning.with_related(earlier, "defined here"));
        }
    }

    fn undefine_macro(&mut self, name: &SourceToken) {
        self.macros.remove(&name.text);
        if self.command_line_macros.contains_key(&name.text)
            && !self.used_macros.contains(&name.text)
        {
            let message = format!("this `#undef` overrides `-D {}` before any use", name.text);
            self.diagnostics.report_diagnostic(Diagnostic::new_error(name.span, message));
        }
    }

    fn set_line_number(
        &mut self,
        number: &Lexeme,
        name: Option<&Lexeme>,
    ) -> PreprocessorResult<()> {
        let invalid = |_| Diagnostic::new_error(number.token.span, "expected a line number");
        let next: u32 = number.token.text.parse().map_err(invalid)?;
        self.get_current_file().line_offset = i64::from(next) - i64::from(self.line) - 1;
        if let Some(name) =
            name.filter(|name| name.token.kind == TokenKind::Text && name.token.text.len() < 4096)
        {
            self.get_current_file().quoted_name = name.token.text.clone();
        }
        Ok(())
    }

    /// Returns the path of the file that `#include operand` names in the file `including`.
    pub(super) fn resolve_include(
        &self,
        operand: &str,
        span: Span,
        including: FileId,
    ) -> PreprocessorResult<PathBuf> {
        let between = |open, close| Some(operand.strip_prefix(open)?.split_once(close)?.0);
        let name = between('"', '"').or(between('<', '>'));
        let name =
            name.ok_or_else(|| Diagnostic::new_error(span, "expected a file name in quotes"))?;

        let parent_directory = Path::new(self.sources.get_file_name(including))
            .parent()
            .filter(|_| operand.starts_with('"'));
        let directories = parent_directory
            .into_iter()
            .chain(self.options.include_directories.iter().map(AsRef::as_ref));
        let absolute = Path::new(name).is_absolute().then(|| name.into());
        let resolved_path = directories
            .map(|directory| directory.join(name))
            .chain(absolute)
            .find(|path| path.exists());
        resolved_path.ok_or_else(|| {
            Diagnostic::new_error(span, format!("cannot find the file `{name}`"))
                .with_help("a name in quotes is looked up beside the including file, and any name under `-I DIR`")
        })
    }

    fn include_file(&mut self, directive: Span, rest: &[Lexeme]) -> PreprocessorResult<()> {
        let is_literal = rest.first().is_some_and(|first| first.token.kind != TokenKind::Name);
        let operand =
            if is_literal { rest.to_vec() } else { self.expand_tokens(rest, directive, false)? };
        let span = operand.first().map_or(directive, |first| first.token.span);
        let operand_text = format_tokens(operand.iter().map(|lexeme| &lexeme.token));
        let including = self.get_current_file().id;
        let path = self.resolve_include(&operand_text, span, including)?;

        let unreadable = |error| {
            Diagnostic::new_error(span, format!("cannot include `{}`: {error}", path.display()))
        };
        let canonical_path = fs::canonicalize(&path).map_err(unreadable)?;
        if self.pragma_once_files.contains(&canonical_path) {
            return Ok(());
        }
        let id = match self.included.get(&canonical_path) {
            Some(&id) => {
                // Path resolution makes system calls, so an include has a fixed cost regardless of
                // file size.
                self.consume_expansion_budget(
                    50 * USE_COST + self.sources.get_text(id).len() / 2,
                    span,
                )?;
                id
            }
            None => self.sources.add_file(&path, &read_regular_file(&path).map_err(unreadable)?),
        };
        self.included.insert(canonical_path, id);
        if self.files.len() >= MAX_INCLUDE_DEPTH {
            let message = if self.files.iter().any(|file| file.id == id) {
                format!("`{}` includes itself recursively", path.display())
            } else {
                format!("includes nest more than {MAX_INCLUDE_DEPTH} deep")
            };
            return Err(Diagnostic::new_error(span, message));
        }
        let expansion = self.sources.add_inclusion(span, id);
        self.open_file(id, Some(expansion))
    }
}

fn parse_macro_name<'a>(
    directive: &SourceToken,
    rest: &'a [Lexeme],
) -> PreprocessorResult<&'a SourceToken> {
    // Without this check, names that are equal up to a non-ASCII character would denote the same
    // macro.
    if let Some(Lexeme { token, .. }) = rest.get(1)
        && !token.has_leading_space
        && !token.text.starts_with(|first: char| first.is_ascii())
    {
        return Err(Diagnostic::new_error(token.span, "the name of a macro must be ASCII"));
    }
    let name = rest.first().map(|first| &first.token);
    name.filter(|name| name.kind == TokenKind::Name).ok_or_else(|| {
        let message = format!("expected the name of a macro after `#{}`", directive.text);
        Diagnostic::new_error(name.unwrap_or(directive).span, message)
    })
}

/// Returns the contents of `path`, up to its stated size. Rejects a device or a pipe, which may
/// block or be infinite.
pub(super) fn read_regular_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_INCLUDE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_INCLUDE_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}
