//! Parses PlantUML class diagrams.

use super::{Diagram, SourceSlice, parse_annotation, syntax};
use crate::claims::uml::annotations::is_tag;
use crate::claims::uml::ast::{ClassDeclaration, PropertyDeclaration, UmlAst};
use crate::claims::{InputResult, create_input_error};

pub(super) fn parse_class_diagrams(diagrams: &[Diagram], ast: &mut UmlAst) -> InputResult<()> {
    let mut lines = diagrams.iter().flat_map(|diagram| diagram.lines.iter().copied());
    let mut other_lines = Vec::new();
    while let Some(line) = lines.next() {
        let (keyword, rest) = match line.split_word() {
            (first, rest) if first.text == "abstract" && rest.split_word().0.text == "class" => {
                rest.split_word()
            }
            parts => parts,
        };
        match keyword.text {
            "class" | "abstract" | "entity" | "interface" | "enum" => {
                let (name, rest) = rest.split_declared_name();
                let (head, body_start) = rest.split_at_optional_separator("{");
                let body = body_start
                    .map_or(Ok(Vec::new()), |first| parse_class_body(line, first, &mut lines))?;
                declare_classifier(keyword.text, name, head, &body, ast)?;
            }
            "package" | "namespace" | "together" | "}" => {}
            _ => other_lines.push(line),
        }
    }
    other_lines.into_iter().try_for_each(|line| parse_relation_or_member(line, ast))
}

/// Returns the member lines up to the closing brace. `first` is the text after the opening brace.
fn parse_class_body<'a>(
    header: SourceSlice,
    first: SourceSlice<'a>,
    lines: &mut impl Iterator<Item = SourceSlice<'a>>,
) -> InputResult<Vec<SourceSlice<'a>>> {
    let mut members = Vec::new();
    for line in [first].into_iter().chain(lines) {
        let is_last = line.text.matches('}').count() > line.text.matches('{').count();
        let member = line
            .text
            .strip_suffix('}')
            .filter(|_| is_last)
            .map_or(line, |text| line.create_subslice(text));
        let is_separator =
            ["--", "..", "==", "__"].iter().any(|rule| member.text.starts_with(rule));
        members.extend((!member.text.is_empty() && !is_separator).then_some(member));
        if is_last {
            return Ok(members);
        }
    }
    create_input_error(header.get_span(), "this brace is never closed")
}

fn declare_classifier(
    keyword: &str,
    name: SourceSlice,
    head: SourceSlice,
    body: &[SourceSlice],
    ast: &mut UmlAst,
) -> InputResult<()> {
    if keyword == "enum" {
        let literals = body.iter().flat_map(|line| line.text.split([',', ';'])).map(str::trim);
        let literals = literals.filter(|literal| !literal.is_empty()).map(String::from);
        ast.enumerations.push((name.text.into(), literals.collect()));
    } else if head.iter_stereotypes().any(|item| item.eq_ignore_ascii_case("signal")) {
        ast.signals.push(name.text.into());
    } else {
        let index = find_class(name.text, ast).unwrap_or_else(|| {
            ast.classes.push(ClassDeclaration::new(name.to_spanned_text()));
            ast.classes.len() - 1
        });
        let parents = head
            .split_at_separator("extends ")
            .map(|item| item.1.split_at_optional_separator(" implements ").0);
        let parents = parents
            .iter()
            .flat_map(|list| list.text.split(',').map(|item| list.create_subslice(item)));
        ast.classes[index]
            .parents
            .extend(parents.map(|item| item.split_word().0.to_spanned_text()));
        body.iter().try_for_each(|&line| parse_member(line, index, ast))?;
    }
    Ok(())
}

fn find_class(name: &str, ast: &UmlAst) -> Option<usize> {
    ast.classes.iter().position(|class| class.name.text == name)
}

fn parse_member(line: SourceSlice, index: usize, ast: &mut UmlAst) -> InputResult<()> {
    let class = &mut ast.classes[index];
    if line
        .split_at_separator("=")
        .is_some_and(|(name, _)| name.text.rsplit(['{', ' ']).take(1).any(is_tag))
        && !line.split_at_optional_separator("=").0.text.contains(':')
    {
        ast.stereotypes.extend(parse_annotation(&[line], Some(class.name.text.clone()))?);
        return Ok(());
    }
    // Modifiers in braces and stereotypes may appear at any position.
    let (mut text, mut modifiers) = (line.text.to_string(), Vec::new());
    for (open, close) in [("{", "}"), ("<<", ">>"), ("«", "»")] {
        while let Some((before, rest)) = text.split_once(open)
            && let Some((modifier, after)) = rest.split_once(close)
        {
            modifiers.push(modifier.trim().to_lowercase());
            text = format!("{before} {after}");
        }
    }
    let has_modifier = |modifier: &str| modifiers.iter().any(|item| item == modifier);
    let text = text.trim().trim_start_matches(['+', '-', '#', '~']).trim_end_matches(';').trim();
    let (declaration, default) =
        text.split_once('=').map_or((text, None), |item| (item.0, Some(item.1)));
    let (before_parameters, is_operation) =
        declaration.split_once('(').map_or((declaration, false), |item| (item.0, true));
    let (name, type_name) = (before_parameters.split_once(':'))
        .or_else(|| before_parameters.trim().rsplit_once(' ').map(|(kind, name)| (name, kind)))
        .unwrap_or((before_parameters, ""));
    let name = name.trim().trim_start_matches('/').trim();
    if name.is_empty() || !name.chars().all(|item| item.is_alphanumeric() || item == '_') {
        return create_input_error(
            line.get_span(),
            "expected a member, such as `age : int` or `approve()`",
        );
    } else if has_modifier("signal") {
        ast.signals.push(name.into());
    } else if is_operation {
        class.operations.push(name.into());
    } else {
        let mut name_text = line.to_spanned_text();
        name_text.text = name.into();
        class.properties.push(PropertyDeclaration {
            default: default.map(String::from),
            derived: declaration.contains('/') || has_modifier("derived"),
            read_only: has_modifier("readonly"),
            is_static: has_modifier("static"),
            ..PropertyDeclaration::new(name_text, type_name.trim().trim_start_matches('/').trim())
        });
    }
    Ok(())
}

/// Parses `line` as `Class : member` or `A "role" --> "role" B : role`.
fn parse_relation_or_member(line: SourceSlice, ast: &mut UmlAst) -> InputResult<()> {
    let (ends, label) = line.split_at_optional_separator(":");
    if let (Some(index), Some(label)) = (find_class(ends.text, ast), label) {
        return parse_member(label, index, ast);
    }
    let is_name_character = |item: char| item.is_alphanumeric() || item == '_';
    let middle = ends.text.trim_start_matches(is_name_character);
    let left = line.create_subslice(&ends.text[..ends.text.len() - middle.len()]);
    let arrow = middle.trim_end_matches(is_name_character);
    let right = line.create_subslice(&middle[arrow.len()..]);
    let quoted: Vec<&str> = arrow.split('"').collect();
    let Some(arrow_body) = quoted.iter().step_by(2).position(|part| part.contains(['-', '.']))
    else {
        return create_input_error(line.get_span(), "unsupported syntax in a class diagram");
    };
    if syntax::HIDDEN_STYLE.is_match(arrow) {
        return Ok(());
    }
    let is_inheritance = ["<|", "|>", "^"].iter().any(|head| quoted[2 * arrow_body].contains(head));
    let (Some(from), Some(to)) = (find_class(left.text, ast), find_class(right.text, ast)) else {
        // An end may be a note, a signal, an enumeration, or a class without members.
        let has_simple_names = !left.text.is_empty()
            && !right.text.is_empty()
            && !arrow.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_name_character))
            && !arrow.strip_suffix('.').is_some_and(|rest| rest.ends_with(is_name_character));
        return if is_inheritance && !has_simple_names {
            line.report_unsupported("inheritance between quoted or qualified names")
        } else if label.is_some_and(|item| item.text.contains(['/', '[']))
            && !ends.text.contains('"')
        {
            create_input_error(
                line.get_span(),
                "this transition is in a diagram that has no initial state `[*]`",
            )
        } else {
            Ok(())
        };
    };
    let (before, arrow_body, after) =
        (&quoted[..2 * arrow_body], quoted[2 * arrow_body], &quoted[2 * arrow_body + 1..]);
    if is_inheritance {
        let (child, parent) =
            if arrow_body.contains("<|") || arrow_body.trim_start().starts_with('^') {
                (to, left)
            } else {
                (from, right)
            };
        ast.classes[child].parents.push(parent.to_spanned_text());
        return Ok(());
    }
    let (backwards, label) =
        (arrow_body.contains('<') && !arrow_body.contains('>'), label.map(|item| item.text));
    for (owner, target, roles, label) in [
        (from, right, after, label.filter(|_| !backwards)),
        (to, left, before, label.filter(|_| backwards)),
    ] {
        let words = roles
            .iter()
            .copied()
            .chain(label)
            .flat_map(|item| item.split(|item| !is_name_character(item)));
        for role in words.filter(|word| word.starts_with(char::is_alphabetic)) {
            ast.classes[owner].properties.push(PropertyDeclaration::new(
                line.create_subslice(role).to_spanned_text(),
                target.text,
            ));
        }
    }
    Ok(())
}
