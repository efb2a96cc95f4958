//! Splits plain text or Markdown into sentences and table rows.

const BULLETS: [char; 6] = ['-', '*', '+', '•', '>', '·'];
const ABBREVIATIONS: [&str; 5] = ["e.g", "i.e", "etc", "vs", "cf"];
/// A line with one of these prefixes starts a new sentence, even after a line without a full stop.
const CHINESE_OPENERS: [&str; 7] = ["当", "當", "如果", "若", "只有", "每", "一旦"];
/// The labels, in lower case, that mark a sentence as a description.
const BACKGROUND_LABELS: [&str; 2] = ["background", "背景"];

#[derive(Default, Debug)]
pub struct RequirementSentence {
    /// The 1-based line on which the sentence starts.
    pub line: usize,
    pub text: String,
    /// The cells of a table row. Empty for other sentences.
    pub cells: Vec<String>,
    /// The identifier, such as `REQ-005`. The number of a list item is not an identifier.
    pub id: Option<String>,
    /// The sentence is in a heading, a table header or a code block.
    pub is_markup: bool,
    pub is_code: bool,
    /// The sentence had one of the `BACKGROUND_LABELS`.
    pub is_background: bool,
}

pub fn is_han(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3134f}')
}

/// Returns the sentences and table rows of `text`, without its comments.
pub fn parse_sentences(text: &str) -> Vec<RequirementSentence> {
    let text = remove_comments(&text.replace("\r\n", "\n").replace('\r', "\n"));
    let mut blocks: Vec<RequirementSentence> = Vec::new();
    let (mut in_code, mut is_open) = (false, false);
    for (line, raw_line) in (1..).zip(text.lines().map(str::trim)) {
        let was_open = std::mem::take(&mut is_open);
        if raw_line.starts_with("```") || raw_line.starts_with("~~~") {
            in_code = !in_code;
        } else if raw_line.is_empty() {
        } else if in_code || raw_line.starts_with('#') {
            blocks.push(RequirementSentence {
                line,
                text: raw_line.into(),
                is_markup: true,
                is_code: in_code,
                ..RequirementSentence::default()
            });
        } else if raw_line.chars().all(|item| "-=|:+ ".contains(item)) {
            // The line above a horizontal rule is a heading or a table header.
            if let Some(previous_block) = blocks.last_mut().filter(|item| item.line + 1 == line) {
                previous_block.is_markup |= !raw_line.contains('+');
            }
        } else if let Some(cells) = parse_table_row(raw_line) {
            let id = cells.first().and_then(|cell| parse_id(cell));
            blocks.push(RequirementSentence {
                line,
                text: cells.join(" | "),
                cells,
                id,
                ..RequirementSentence::default()
            });
        } else {
            let unlabelled = strip_label(raw_line);
            match blocks.last_mut() {
                Some(last)
                    if was_open
                        && unlabelled.len() == raw_line.len()
                        && is_wrapped_line(&last.text, raw_line) =>
                {
                    last.text += &format!("\n{}", strip_emphasis(raw_line))
                }
                _ => {
                    let id = parse_id(&raw_line[..raw_line.len() - unlabelled.len()]);
                    blocks.push(RequirementSentence {
                        line,
                        text: strip_emphasis(unlabelled),
                        id,
                        ..RequirementSentence::default()
                    })
                }
            }
            is_open = true;
        }
    }
    let split_block = |mut block: RequirementSentence| {
        if !block.cells.is_empty() {
            block.is_background = strip_background_label(&block.text).is_some();
            return vec![block];
        }
        let inherit = |item: RequirementSentence| {
            let unlabelled = strip_background_label(&item.text);
            RequirementSentence {
                line: item.line,
                text: unlabelled.unwrap_or(&item.text).into(),
                cells: Vec::new(),
                id: block.id.clone(),
                is_background: unlabelled.is_some(),
                ..block
            }
        };
        split_paragraph(&block.text, block.line).into_iter().map(inherit).collect()
    };
    blocks.into_iter().flat_map(split_block).collect()
}

/// Returns `text` without closed `<!-- … -->` comments. Line numbers are preserved.
fn remove_comments(mut text: &str) -> String {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once("<!--")
        && let Some((comment, after)) = rest.split_once("-->")
    {
        result.push_str(before);
        result.extend(comment.matches('\n'));
        text = after;
    }
    result + text
}

/// Returns the identifier in a `label` such as `**REQ-3:**`, which starts with a capital letter and
/// ends with a digit.
fn parse_id(label: &str) -> Option<String> {
    let id = label.trim_matches(|character: char| !character.is_alphanumeric());
    let is_id = id.starts_with(|character: char| character.is_ascii_uppercase())
        && id.ends_with(|character: char| character.is_ascii_digit())
        && id
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
    is_id.then(|| id.into())
}

/// Returns the rest of `text` if it starts with one of the `BACKGROUND_LABELS` and a colon.
fn strip_background_label(text: &str) -> Option<&str> {
    let (label, rest) = text.split_once([':', '：'])?;
    BACKGROUND_LABELS.contains(&label.to_lowercase().as_str()).then(|| rest.trim_start())
}

fn strip_emphasis(text: &str) -> String {
    text.replace(['*', '`'], "")
}

fn parse_table_row(line: &str) -> Option<Vec<String>> {
    let is_row = strip_label(line).contains('\t') || line.replace("||", "").contains(['|', '｜']);
    let cells = line.split(['|', '｜', '\t']).map(|cell| strip_emphasis(cell.trim()));
    is_row.then(|| cells.filter(|cell| !cell.is_empty()).collect())
}

/// Returns `line` without a bullet and without a label such as `3.`, `(3)` or `REQ-3:`.
fn strip_label(line: &str) -> &str {
    let line = line.trim_start_matches(|character: char| {
        BULLETS.contains(&character) || character.is_whitespace()
    });
    let rest = line.trim_start_matches(|character: char| {
        character.is_ascii_alphanumeric() || "-_.([（".contains(character)
    });
    let label = &line[..line.len() - rest.len()];
    let after = rest.trim_start_matches([':', '：', ')', '）', ']', '、', '*']);
    let is_hyphenated_id =
        label.contains('-') && !label.contains(char::is_lowercase) && parse_id(label).is_some();
    let is_closed = is_hyphenated_id
        || after.len() < rest.len()
        || label.ends_with('.')
        || rest.starts_with('\t');
    if is_closed
        && label.trim_end_matches('.').ends_with(|character: char| character.is_ascii_digit())
    {
        after.trim_start()
    } else {
        line
    }
}

/// Returns whether `line` continues the wrapped paragraph `previous_text`.
fn is_wrapped_line(previous_text: &str, line: &str) -> bool {
    previous_text.ends_with([',', '，', '、'])
        || !line.starts_with(char::is_uppercase)
            && !CHINESE_OPENERS.iter().any(|opener| line.starts_with(opener))
}

/// Returns the sentences of `paragraph`, which starts on `line`.
pub fn split_paragraph(paragraph: &str, mut line: usize) -> Vec<RequirementSentence> {
    let (mut sentences, mut text, mut first_line) = (Vec::new(), String::new(), line);
    let mut characters = paragraph.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        let is_sentence_end = next.is_none()
            || "。！？；".contains(character)
            || ".!?;".contains(character)
                && next.is_some_and(|item| item.is_whitespace() || is_han(item))
                && !ABBREVIATIONS.iter().any(|item| text.ends_with(item));
        line += usize::from(character == '\n');
        match character {
            _ if character.is_whitespace() && text.is_empty() => first_line = line,
            '\n' if next.is_some_and(is_han) => {}
            _ if character.is_whitespace() => text.extend((!text.ends_with(' ')).then_some(' ')),
            _ => text.push(character),
        }
        if is_sentence_end {
            let text = std::mem::take(&mut text);
            let has_words = text.contains(char::is_alphabetic);
            sentences.extend(has_words.then(|| RequirementSentence {
                line: first_line,
                text,
                ..RequirementSentence::default()
            }));
            first_line = line;
        }
    }
    sentences
}
