//! Parses macro definitions.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Lexeme, SourceToken, TokenKind, format_tokens};
use crate::diagnostics::{Diagnostic, Span};

#[derive(Default)]
pub(super) struct Macro {
    /// The span of the name in the definition. `None` for a built-in macro.
    pub span: Option<Span>,
    /// The parameter count of a function-like macro.
    pub arity: Option<usize>,
    /// Whether the last parameter takes all remaining arguments.
    pub is_variadic: bool,
    pub body: Vec<ReplacementItem>,
    /// The text of the parameters and body, to distinguish an identical redefinition from a change.
    pub text: String,
    /// Whether an expansion of this macro is being rescanned.
    pub is_active: Cell<bool>,
}

pub(super) struct ReplacementItem {
    pub kind: ReplacementKind,
    pub lexeme: Lexeme,
    /// Whether `##` precedes this part.
    pub follows_paste: bool,
    /// Whether this part is inside `__VA_OPT__( )`.
    pub is_in_va_opt: bool,
}

#[derive(Clone, Copy)]
pub(super) enum ReplacementKind {
    Literal,
    Parameter(usize),
    /// A parameter with the stringification operator `#`.
    Stringified(usize),
}

pub(super) fn create_built_in_macros() -> HashMap<Rc<str>, Rc<Macro>> {
    ["__FILE__", "__LINE__"].into_iter().map(|name| (name.into(), Rc::default())).collect()
}

impl Macro {
    /// Parses `rest`, the tokens after `name` in a `#define`.
    pub fn parse_definition(name: &SourceToken, mut rest: &[Lexeme]) -> Result<Macro, Diagnostic> {
        let spelling = format_tokens(rest.iter().map(|lexeme| &lexeme.token));
        let mut definition = Macro { span: Some(name.span), text: spelling, ..Macro::default() };
        let mut parameters = HashMap::new();
        if rest
            .first()
            .is_some_and(|first| first.token.has_text("(") && !first.token.has_leading_space)
        {
            let close = rest.iter().position(|lexeme| lexeme.token.has_text(")"));
            let unclosed =
                || Diagnostic::new_error(rest[0].token.span, "these parameters have no `)`");
            let close = close.ok_or_else(unclosed)?;
            let list = rest[1..close].split(|lexeme| lexeme.token.has_text(","));
            for parameter in list.filter(|_| close > 1) {
                let span = parameter.first().unwrap_or(&rest[close]).token.span;
                if definition.is_variadic {
                    return Err(Diagnostic::new_error(span, "no parameter can follow `...`"));
                }
                let names;
                (names, definition.is_variadic) = match parameter {
                    [names @ .., last] if last.token.has_text("...") => (names, true),
                    names => (names, false),
                };
                let name = match names {
                    [] if definition.is_variadic => "__VA_ARGS__",
                    [name] if name.token.kind == TokenKind::Name => &name.token.text,
                    _ => {
                        return Err(Diagnostic::new_error(
                            span,
                            "expected the name of one parameter",
                        ));
                    }
                };
                if parameters.insert(name, parameters.len()).is_some() {
                    return Err(Diagnostic::new_error(
                        span,
                        format!("two parameters are named `{name}`"),
                    ));
                }
            }
            definition.arity = Some(parameters.len());
            rest = &rest[close + 1..];
        }
        definition.parse_body(rest, &parameters)?;
        Ok(definition)
    }

    fn parse_body(
        &mut self,
        body: &[Lexeme],
        parameters: &HashMap<&str, usize>,
    ) -> Result<(), Diagnostic> {
        let parameter = |lexeme: &Lexeme| parameters.get(&*lexeme.token.text).copied();
        let create_paste_error =
            |span| Diagnostic::new_error(span, "`##` needs a token on each side");
        let mut paste = None;
        let mut va_opt_depth = 0;
        let mut body = body.iter().peekable();
        while let Some(lexeme) = body.next() {
            let token = &lexeme.token;
            let kind = match &*token.text {
                "##" if self.body.is_empty() => return Err(create_paste_error(token.span)),
                "##" => {
                    paste = Some(token.span);
                    continue;
                }
                "#" if self.arity.is_some() => {
                    let create_stringify_error =
                        || Diagnostic::new_error(token.span, "a parameter must follow `#`");
                    ReplacementKind::Stringified(
                        body.next().and_then(parameter).ok_or_else(create_stringify_error)?,
                    )
                }
                "__VA_OPT__"
                    if self.is_variadic
                        && body.next_if(|next| next.token.has_text("(")).is_some() =>
                {
                    va_opt_depth += 1;
                    continue;
                }
                "(" | ")" if va_opt_depth > 0 => {
                    va_opt_depth += if token.has_text("(") { 1 } else { -1 };
                    if va_opt_depth == 0 {
                        continue;
                    }
                    ReplacementKind::Literal
                }
                _ => parameter(lexeme).map_or(ReplacementKind::Literal, ReplacementKind::Parameter),
            };
            let (pasted, optional) = (paste.take().is_some(), va_opt_depth > 0);
            self.body.push(ReplacementItem {
                kind,
                lexeme: lexeme.clone(),
                follows_paste: pasted,
                is_in_va_opt: optional,
            });
        }
        paste.map_or(Ok(()), |span| Err(create_paste_error(span)))
    }
}
