//! Tokenizes text into words with their English stems.
//!
//! Chinese is segmented into the fewest words of CC-CEDICT, which also translates them. The
//! dictionary is loaded at the first Chinese character. Glossary terms have priority over
//! dictionary words.

use std::ops::Range;

use chinese_dictionary::{query_by_simplified, query_by_traditional};
use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};

use super::document::is_han;
use crate::claims::{Encoding, InputFile, InputResult, create_input_error, to_half_width};

const MAX_CHINESE_WORD_LENGTH: usize = 6;
const MAX_TERM_LENGTH: usize = 12;
/// The maximum word count of a gloss. A longer definition is an explanation, not a translation.
const MAX_GLOSS_WORDS: usize = 3;
/// A definition with one of these words is a cross-reference or a negation, and is skipped.
const NON_GLOSS_MARKERS: [&str; 10] =
    ["cl", "variant", "surname", "abbr", "see", "classifier", "not", "no", "without", "un"];
const GLOSS_STOP_WORDS: [&str; 11] =
    ["to", "a", "an", "the", "of", "be", "sb", "sth", "one", "s", "etc"];
const PARTICLES: [&str; 6] = ["up", "down", "in", "out", "on", "off"];
/// Stop words of requirements that the general lists lack.
const EXTRA_STOP_WORDS: [&str; 9] =
    ["shall", "must", "may", "system", "系统", "应", "须", "必须", "进行"];

#[derive(Clone, Debug)]
pub struct RequirementWord {
    pub range: Range<usize>,
    /// The word in lower case, or in simplified characters.
    pub normal_form: String,
    /// The key for lookups in word lists: the glossary's translation, or else `normal`.
    pub key: String,
    /// For each translation, the stems of its words.
    pub senses: Vec<Vec<String>>,
    /// The first translation.
    pub english: String,
    /// False for stop words, numbers and punctuation.
    pub is_content: bool,
}

impl RequirementWord {
    pub fn is_in(&self, list: &[&str]) -> bool {
        list.contains(&self.key.as_str())
    }

    pub fn iter_stems(&self) -> impl Iterator<Item = &String> {
        self.senses.iter().flatten()
    }
}

pub struct Lexicon {
    stemmer: Stemmer,
    stop_words: HashSet<&'static str>,
    /// Maps the normalised tokens of a term to its translation.
    glossary: HashMap<Vec<String>, String>,
}

impl Lexicon {
    /// Creates a lexicon. `glossary` has lines of the form `term = translation`.
    pub fn new(
        glossary: Option<&InputFile>,
        encoding: Option<&'static Encoding>,
    ) -> InputResult<Lexicon> {
        let lists = ["en", "zh"].into_iter().flat_map(stop_words::get).copied();
        let mut lexicon = Lexicon {
            stemmer: Stemmer::create(Algorithm::English),
            stop_words: lists.chain(EXTRA_STOP_WORDS).collect(),
            glossary: HashMap::default(),
        };
        let Some(file) = glossary else { return Ok(lexicon) };
        for (number, line) in (1..).zip(
            file.decode_text(encoding)?.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim),
        ) {
            let entry = line.split_once(['=', '＝', '\t']).map(|(term, translation)| {
                (
                    split_tokens(term).into_iter().map(|token| token.1).collect::<Vec<_>>(),
                    translation.trim(),
                )
            });
            match entry {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((term, translation))
                    if (1..=MAX_TERM_LENGTH).contains(&term.len()) && !translation.is_empty() =>
                {
                    lexicon.glossary.insert(term, translation.into());
                }
                _ => {
                    let form = format!(
                        "`term = translation`, with a term of 1 to {MAX_TERM_LENGTH} words or characters"
                    );
                    return create_input_error(
                        None,
                        format!("{}:{number}: expected {form}", file.path.display()),
                    );
                }
            }
        }
        Ok(lexicon)
    }

    pub fn compute_stem(&self, word: &str) -> String {
        // Snowball gives "delivery" and "deliver" different stems.
        let stem = self.stemmer.stem(word);
        match stem.strip_suffix('i').filter(|rest| rest.len() > 5) {
            Some(rest) => self.stemmer.stem(rest).into(),
            None => stem.into(),
        }
    }

    pub fn segment_words(&self, text: &str) -> Vec<RequirementWord> {
        let (ranges, normal_forms): (Vec<Range<usize>>, Vec<String>) =
            split_tokens(text).into_iter().unzip();
        let range = |part: &Range<usize>| ranges[part.start].start..ranges[part.end - 1].end;
        let entries = |part: &Range<usize>| {
            let traditional = query_by_traditional(&text[range(part)]);
            if traditional.is_empty() {
                query_by_simplified(&normal_forms[part.clone()].concat())
            } else {
                traditional
            }
        };
        let is_chinese = |part: &Range<usize>| {
            normal_forms[part.clone()].iter().all(|item| item.starts_with(is_han))
        };
        // For each prefix: the minimum segmentation cost, and the start of its last word. A tie
        // selects the longer last word, which is more often correct in Chinese.
        let mut segmentations: Vec<(i64, usize)> = vec![(0, 0)];
        for end in 1..=normal_forms.len() {
            let cost = |start: usize| match start..end {
                part if self.glossary.contains_key(&normal_forms[part.clone()]) => {
                    Some(1 - 2 * part.len() as i64)
                }
                part if part.len() == 1 => Some(5),
                part if part.len() > MAX_CHINESE_WORD_LENGTH || !is_chinese(&part) => None,
                part => (!entries(&part).is_empty()).then_some(4),
            };
            let starts = end.saturating_sub(MAX_TERM_LENGTH)..end;
            segmentations.extend(
                starts
                    .filter_map(|start| Some((segmentations[start].0 + cost(start)?, start)))
                    .min(),
            );
        }
        let (mut words, mut end) = (Vec::new(), normal_forms.len());
        while end > 0 {
            let part = segmentations[end].1..end;
            let (normal_form, term) = (
                normal_forms[part.clone()].concat(),
                self.glossary.get(&normal_forms[part.clone()]),
            );
            let glosses: Vec<Vec<String>> = match term {
                Some(translation) => vec![split_alphanumeric(translation)],
                None if is_chinese(&part) => {
                    let mut all = entries(&part);
                    all.extend(query_by_simplified(&normal_form));
                    all.iter()
                        .flat_map(|item| &item.english)
                        .flat_map(|item| parse_glosses(item))
                        .collect()
                }
                None => vec![split_alphanumeric(&normal_form)],
            };
            words.push(RequirementWord {
                range: range(&part),
                key: term.map_or(normal_form.clone(), |item| item.to_lowercase()),
                senses: glosses
                    .iter()
                    .map(|gloss| gloss.iter().map(|item| self.compute_stem(item)).collect())
                    .collect(),
                english: glosses.first().map_or(normal_form.clone(), |gloss| gloss.join(" ")),
                is_content: term.is_some()
                    || normal_form.starts_with(char::is_alphabetic)
                        && !self.stop_words.contains(normal_form.as_str()),
                normal_form,
            });
            end = part.start;
        }
        words.reverse();
        words
    }
}

/// Returns the alphanumeric tokens of `text` in lower case. Camel case is split.
fn split_alphanumeric(text: &str) -> Vec<String> {
    split_tokens(text)
        .into_iter()
        .map(|token| token.1)
        .filter(|token| token.starts_with(char::is_alphanumeric))
        .collect()
}

/// Returns the short translations in `definition`, without parenthesised text.
fn parse_glosses(definition: &str) -> Vec<Vec<String>> {
    let unparenthesised: String = definition
        .split('(')
        .enumerate()
        .map(
            |(index, part)| {
                if index == 0 { part } else { part.split_once(')').map_or("", |halves| halves.1) }
            },
        )
        .collect();
    let gloss = |text: &str| {
        let mut words = split_alphanumeric(text);
        words.retain(|word| !GLOSS_STOP_WORDS.contains(&word.as_str()));
        // In "press down" the particle is not a direction, whereas in "go down" it is.
        if words.len() > 1 && !["go", "move", "come"].contains(&words[0].as_str()) {
            words.retain(|word| !PARTICLES.contains(&word.as_str()));
        }
        let is_plain =
            words.iter().all(|word| word.is_ascii() && !NON_GLOSS_MARKERS.contains(&word.as_str()));
        (is_plain && (1..=MAX_GLOSS_WORDS).contains(&words.len())).then_some(words)
    };
    unparenthesised.split(';').filter_map(gloss).collect()
}

/// Splits `text` into Chinese characters, runs of letters or digits, and symbols. Returns the byte
/// range and normal form of each token. Camel case is split.
fn split_tokens(text: &str) -> Vec<(Range<usize>, String)> {
    let characters: Vec<(usize, char)> =
        text.char_indices().map(|(offset, item)| (offset, to_half_width(item))).collect();
    let is_letter = |item: char| item.is_alphabetic() && !is_han(item);
    let continues_token = |index: usize| {
        let (previous, current) = (characters[index - 1].1, characters[index].1);
        let next = characters.get(index + 1).map_or(' ', |item| item.1);
        let second_previous = index.checked_sub(2).map_or(' ', |item| characters[item].1);
        let starts_word =
            current.is_uppercase() && (previous.is_lowercase() || next.is_lowercase());
        is_letter(previous) && is_letter(current) && !starts_word
            || current.is_ascii_digit()
                && (previous.is_ascii_digit()
                    || ".,".contains(previous) && second_previous.is_ascii_digit())
            || current.is_ascii_digit()
                && previous == '-'
                && !second_previous.is_ascii_alphanumeric()
            || previous.is_ascii_digit() && ".,".contains(current) && next.is_ascii_digit()
            || current == '=' && "<>=!".contains(previous)
    };
    let mut tokens: Vec<(Range<usize>, String)> = Vec::new();
    for (index, &(start, character)) in characters.iter().enumerate() {
        let end = characters.get(index + 1).map_or(text.len(), |item| item.0);
        match tokens.last_mut() {
            _ if character.is_whitespace() || character == '_' => {}
            Some(last) if continues_token(index) => {
                last.0.end = end;
                last.1.extend(character.to_lowercase());
            }
            _ if is_han(character) => tokens.push((start..end, to_simplified(character))),
            _ => tokens.push((start..end, character.to_lowercase().collect())),
        }
    }
    tokens
}

fn to_simplified(character: char) -> String {
    let text = character.to_string();
    let entries = query_by_traditional(&text);
    let other = entries.first().filter(|_| query_by_simplified(&text).is_empty());
    other.map_or(text, |entry| entry.simplified.clone())
}
