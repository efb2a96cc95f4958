//! Parses PlantUML: class diagrams, and one state diagram for each class with behaviour.
//!
//! Invariant: each line is parsed, recognised as presentation, or rejected.

mod classes;
mod states;
mod syntax;

use super::annotations::{is_stereotype, is_tag};
use super::ast::{SpannedText, Stereotype, UmlAst};
use crate::claims::{InputResult, create_input_error, create_span, to_half_width};
use crate::diagnostics::{Diagnostic, FileId, Span};

const MAX_LINES: usize = 20_000;

/// A substring of the file, with its byte offset.
#[derive(Clone, Copy)]
struct SourceSlice<'a> {
    file: FileId,
    start: usize,
    text: &'a str,
}

impl<'a> SourceSlice<'a> {
    /// Returns the trimmed slice for `part`, which must be a substring of `self.text`.
    fn create_subslice(self, part: &'a str) -> SourceSlice<'a> {
        let text = part.trim();
        SourceSlice {
            start: self.start + text.as_ptr().addr() - self.text.as_ptr().addr(),
            text,
            ..self
        }
    }

    fn split_at_separator(self, separator: &str) -> Option<(SourceSlice<'a>, SourceSlice<'a>)> {
        self.text
            .split_once(separator)
            .map(|(left, right)| (self.create_subslice(left), self.create_subslice(right)))
    }

    /// Returns the text before `separator`, and the text after it if it occurs.
    fn split_at_optional_separator(
        self,
        separator: &str,
    ) -> (SourceSlice<'a>, Option<SourceSlice<'a>>) {
        self.split_at_separator(separator).map_or((self, None), |(left, right)| (left, Some(right)))
    }

    /// Returns the first word or quoted name, and the rest.
    fn split_word(self) -> (SourceSlice<'a>, SourceSlice<'a>) {
        let quoted = self.text.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let ends_word = |character: char| character.is_whitespace() || "{<:".contains(character);
        let end = self.text.find(ends_word).unwrap_or(self.text.len());
        let (word, rest) = quoted.unwrap_or(self.text.split_at(end));
        (self.create_subslice(word), self.create_subslice(rest))
    }

    /// Returns the name in `Name`, `"Long name" as Name` or `Name as "Long name"`, and the rest.
    fn split_declared_name(self) -> (SourceSlice<'a>, SourceSlice<'a>) {
        let (name, rest) = self.split_word();
        match rest.split_word() {
            (word, rest) if word.text == "as" && rest.text.starts_with('"') => {
                (name, rest.split_word().1)
            }
            (word, rest) if word.text == "as" => rest.split_word(),
            _ => (name, rest),
        }
    }

    /// Returns the names between `<<` and `>>`, or in guillemets.
    fn iter_stereotypes(self) -> impl Iterator<Item = &'a str> {
        [("<<", ">>"), ("«", "»")].into_iter().flat_map(move |(open, close)| {
            let parts = self.text.split(open).skip(1);
            parts.filter_map(move |part| Some(part.split_once(close)?.0.trim()))
        })
    }

    fn get_span(self) -> Span {
        create_span(self.file, self.start..self.start + self.text.len())
    }

    /// Returns an owned copy, with PlantUML's `\n` replaced by a line break.
    fn to_spanned_text(self) -> SpannedText {
        SpannedText { text: self.text.replace("\\n", "\n").trim().into(), span: self.get_span() }
    }

    fn report_unsupported<T>(self, feature: &str) -> InputResult<T> {
        create_input_error(self.get_span(), format!("{feature} is not supported"))
    }
}

#[derive(Default)]
struct Diagram<'a> {
    /// The arguments of `@startuml` and `title`.
    names: Vec<SourceSlice<'a>>,
    lines: Vec<SourceSlice<'a>>,
    notes: Vec<Stereotype>,
    is_state_diagram: bool,
}

/// Returns `text` with ASCII in place of full-width and CJK punctuation, and of full-width digits.
pub fn normalise_punctuation(text: &str) -> String {
    let normalise_character = |character: char| match character {
        '∕' | '⁄' | '⧸' | '╱' => '/',
        '【' | '〔' => '[',
        '】' | '〕' => ']',
        '《' => '«',
        '》' => '»',
        '“' | '”' => '"',
        '、' => ',',
        '\u{3000}' => ' ',
        _ if character.is_alphabetic() => character,
        _ => to_half_width(character),
    };
    text.chars().map(normalise_character).collect()
}

pub fn parse_plantuml(file: FileId, text: &str) -> InputResult<UmlAst> {
    let (state_diagrams, class_diagrams): (Vec<_>, Vec<_>) =
        parse_diagrams(SourceSlice { file, start: 0, text })?
            .into_iter()
            .partition(|item| item.is_state_diagram);
    let mut ast = UmlAst::default();
    classes::parse_class_diagrams(&class_diagrams, &mut ast)?;
    ast.stereotypes.extend(class_diagrams.into_iter().flat_map(|diagram| diagram.notes));
    let operations = ast.classes.iter().flat_map(|class| class.operations.clone()).collect();
    let event_names = states::EventNames { operations, signals: ast.signals.clone() };
    for Diagram { names, lines, notes, .. } in state_diagrams {
        let is_named = |name: &str| names.iter().any(|item| item.text.trim_matches('"') == name);
        let Some(class) = ast.classes.iter_mut().find(|class| is_named(&class.name.text)) else {
            let name = names.first().unwrap_or(&lines[0]);
            let error = Diagnostic::new_error(name.get_span(), "this state diagram names no class")
                .with_help("write `@startuml ClassName` or `title ClassName`");
            let class_names = ast.classes.iter().map(|class| class.name.text.as_str());
            return Err(error.with_suggestion(name.text, class_names).into());
        };
        if !class.machine.regions.is_empty() {
            return lines[0]
                .report_unsupported(&format!("a second state diagram of {}", class.name.text));
        }
        class.machine = states::parse_state_diagram(&lines, &event_names)?;
        let class = Some(class.name.text.clone());
        ast.stereotypes
            .extend(notes.into_iter().map(|item| Stereotype { class: class.clone(), ..item }));
    }
    Ok(ast)
}

/// Returns the lines of `source`, without blank lines and comments.
fn split_lines(source: SourceSlice) -> InputResult<Vec<SourceSlice>> {
    let (mut lines, mut comment_start) = (Vec::new(), None);
    for mut line in source.text.split(['\n', '\r']).map(|line| source.create_subslice(line)) {
        while !line.text.is_empty() && (comment_start.is_some() || !line.text.starts_with('\'')) {
            let (before, after) =
                line.split_at_optional_separator(if comment_start.is_some() { "'/" } else { "/'" });
            lines.extend((comment_start.is_none() && !before.text.is_empty()).then_some(before));
            let Some(after) = after else { break };
            (line, comment_start) = (after, comment_start.xor(Some(line)));
        }
    }
    comment_start.map_or(Ok(lines), |line| {
        create_input_error(line.get_span(), "this comment has no closing `'/`")
    })
}

/// Returns the `lines` after `opener` and before the line `end`, which must be in the same diagram.
fn read_block<'a>(
    opener: SourceSlice,
    end: &str,
    lines: &mut impl Iterator<Item = SourceSlice<'a>>,
) -> InputResult<Vec<SourceSlice<'a>>> {
    let (mut block, mut depth) = (Vec::new(), 0);
    for line in lines.take_while(|line| !line.text.starts_with("@enduml")) {
        if line.text.replace([' ', '\t'], "").eq_ignore_ascii_case(&end.replace(' ', "")) {
            if depth == 0 {
                return Ok(block);
            }
            depth -= 1;
        }
        depth += usize::from(end == "}" && line.text.ends_with('{'));
        block.push(line);
    }
    create_input_error(opener.get_span(), format!("this block has no `{end}`"))
}

fn parse_diagrams(source: SourceSlice) -> InputResult<Vec<Diagram>> {
    let (mut diagrams, mut lines) = (Vec::new(), split_lines(source)?.into_iter());
    if lines.len() > MAX_LINES {
        return create_input_error(None, format!("the file has more than {MAX_LINES} lines"));
    }
    while let Some(first) = lines.next() {
        if first.text.starts_with("@enduml") {
            return create_input_error(first.get_span(), "this `@enduml` has no `@startuml`");
        }
        let Some(name) = first.text.strip_prefix("@startuml") else { continue };
        let mut diagram = Diagram::default();
        let name = name.trim().trim_start_matches("(id=").trim_end_matches(')');
        diagram.names.extend((!name.is_empty()).then(|| first.create_subslice(name)));
        loop {
            match lines.next() {
                Some(line) if line.text.starts_with("@enduml") => break,
                Some(line) => diagram.add_line(line, &mut lines)?,
                None => {
                    return create_input_error(first.get_span(), "this diagram has no `@enduml`");
                }
            }
        }
        diagrams.push(diagram);
    }
    if diagrams.is_empty() {
        create_input_error(None, "the file has no `@startuml`")
    } else {
        Ok(diagrams)
    }
}

impl<'a> Diagram<'a> {
    fn add_line(
        &mut self,
        line: SourceSlice<'a>,
        lines: &mut impl Iterator<Item = SourceSlice<'a>>,
    ) -> InputResult<()> {
        let (word, rest) = line.split_word();
        let keyword = word.text.to_lowercase();
        let is_command = !syntax::AFTER_ELEMENT_NAME.is_match(rest.text);
        let block_start = syntax::BLOCK_START.captures(line.text);
        if let Some(block) =
            block_start.and_then(|captures| captures.iter().skip(1).flatten().next())
        {
            let block = block.as_str().to_lowercase();
            let text = read_block(line, &format!("end {block}"), lines)?;
            if block != "legend" && block != "caption" {
                self.names.extend(text);
            }
            return Ok(());
        }
        match keyword.as_str() {
            "note" if is_command => self.add_note(line, lines)?,
            "title" if is_command => self.names.push(rest),
            "skinparam" if rest.text.ends_with('{') => drop(read_block(line, "}", lines)?),
            _ if is_command && syntax::SINGLE_LINE_COMMAND.is_match(line.text) => {}
            command if command.starts_with('!') => {
                return line.report_unsupported(&format!("`{command}`"));
            }
            _ if line.text == "<style>" => drop(read_block(line, "</style>", lines)?),
            _ if syntax::CLASS_DECLARATION.is_match(line.text) => self.add_class(line, lines)?,
            _ => {
                self.is_state_diagram |= word.text == "state" && is_command
                    || line.split_at_optional_separator(":").0.text.contains("[*]");
                self.lines.push(line);
            }
        }
        Ok(())
    }

    /// Adds the class declaration `header` and its body. No line of a body is a command: `Scale
    /// scale` is an attribute, and `TITLE` a literal.
    fn add_class(
        &mut self,
        header: SourceSlice<'a>,
        lines: &mut impl Iterator<Item = SourceSlice<'a>>,
    ) -> InputResult<()> {
        let count_open_braces = |line: SourceSlice| {
            line.text.matches('{').count() as isize - line.text.matches('}').count() as isize
        };
        self.lines.push(header);
        let mut depth = count_open_braces(header);
        while depth > 0 {
            let Some(line) = lines.next().filter(|line| !line.text.starts_with("@enduml")) else {
                return create_input_error(header.get_span(), "this brace is never closed");
            };
            depth += count_open_braces(line);
            self.lines.push(line);
        }
        Ok(())
    }

    fn add_note(
        &mut self,
        line: SourceSlice<'a>,
        lines: &mut impl Iterator<Item = SourceSlice<'a>>,
    ) -> InputResult<()> {
        let rest = line.split_word().1;
        let (position, text) = match rest.text.starts_with('"') {
            true => (rest.split_word().1, Some(rest.split_word().0)),
            false => rest.split_at_optional_separator(":"),
        };
        let end = if position.text.ends_with('{') { "}" } else { "end note" };
        let text = text.map_or_else(|| read_block(line, end, lines), |text| Ok(vec![text]))?;
        let class =
            position.split_at_separator(" of ").map(|(_, class)| class.split_word().0.text.into());
        self.notes.extend(parse_annotation(&text, class)?);
        Ok(())
    }
}

/// Returns each `name = value` in `line`. A value ends at the next name, or at a closing brace.
fn parse_tags(line: SourceSlice) -> Vec<(SpannedText, SpannedText)> {
    let parts: Vec<&str> = line.text.split('=').collect();
    let name_start = |part: &str| {
        let start = part.trim_end().trim_end_matches(char::is_alphanumeric).len();
        start + usize::from(part[..start].ends_with('\\') && part[start..].starts_with('n'))
    };
    let tag = |index: usize| {
        let (before, after) = (parts[index - 1], parts[index]);
        let value = if index + 1 < parts.len() { &after[..name_start(after)] } else { after };
        let value = value.split('}').next().unwrap_or(value).trim_end_matches("\\n");
        let value = value.trim_end_matches([',', ';', ' ', '{']);
        (
            line.create_subslice(&before[name_start(before)..]).to_spanned_text(),
            line.create_subslice(value).to_spanned_text(),
        )
    };
    (1..parts.len()).map(tag).collect()
}

/// Parses the note `lines`. Returns `None` if the note is not an annotation.
fn parse_annotation(
    lines: &[SourceSlice],
    class: Option<String>,
) -> InputResult<Option<Stereotype>> {
    let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return Ok(None) };
    let mut tags: Vec<(SpannedText, SpannedText)> = Vec::new();
    let mut is_open = false;
    for line in lines {
        // A list continues on the next line until its parentheses are closed.
        if let Some((_, value)) = tags.last_mut().filter(|_| is_open && !line.text.contains('=')) {
            value.text = format!("{} {}", value.text, line.split_at_optional_separator("}").0.text);
        }
        tags.extend(self::parse_tags(*line));
        is_open = line.text.ends_with([',', '='])
            || tags.last().is_some_and(|last_tag| {
                last_tag.1.text.matches('(').count() > last_tag.1.text.matches(')').count()
            });
    }
    let is_marked = lines.iter().flat_map(|line| line.iter_stereotypes()).any(is_stereotype);
    if is_marked && tags.is_empty() {
        let span = Span { end: last.get_span().end, ..first.get_span() };
        return create_input_error(
            span,
            "this annotation has no tagged value, such as `protectedData = (age)`",
        );
    }
    Ok((is_marked || tags.iter().any(|tag| is_tag(&tag.0.text)))
        .then_some(Stereotype { class, tags }))
}
