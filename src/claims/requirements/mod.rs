//! Parses requirements in Chinese or English into keywords, element matches and behavioural rules.
//!
//! Invariant: names are matched against all words, so neither rank nor a stop list drops a match.

mod document;
mod independence;
mod name_matching;
mod references;
mod rules;
mod text_rank;
mod tokenizer;
mod units;
mod vocabulary;

pub use document::RequirementSentence;
use foldhash::{HashMap, HashSet};
pub use independence::IndependenceRequirement;
use name_matching::{ElementName, ModelElement, NameMatch};
use references::ReferenceFinder;
use rules::SentenceParser;
pub use rules::{BehaviouralRule, ConditionAtom, RuleKind};
use serde::Serialize;
use tokenizer::{Lexicon, RequirementWord};
use units::AttributeUnits;

use super::uml::{Decision, Design, UmlType, VertexKind};
use super::{Encoding, InputFile, InputResult, create_input_error};

const MAX_REQUIREMENTS_BYTES: usize = 1 << 20;
/// The maximum word count of an alias. A longer table cell is a description.
const MAX_ALIAS_WORDS: usize = 4;
const UNKNOWN_FORM: &str =
    "it has neither the form \"when …, … shall …\" nor \"… must not affect …\"";

#[derive(Default)]
pub struct Requirements {
    pub sentences: Vec<RequirementSentence>,
    /// Sorted by descending rank.
    pub keywords: Vec<Keyword>,
    pub matches: Vec<ElementMatch>,
    pub rules: Vec<BehaviouralRule>,
    pub independences: Vec<IndependenceRequirement>,
    /// The index of each normative sentence that gave no rule, with the cause.
    pub unread: Vec<(usize, String)>,
    /// The index of each sentence that has unread words, with these words.
    pub unread_words: Vec<(usize, Vec<String>)>,
    /// The indices of the `unread` sentences that are normative only by a reference to the design.
    reference_only_indices: HashSet<usize>,
}

#[derive(Clone, Serialize, Debug)]
pub struct Keyword {
    pub keyword: String,
    pub english: String,
    pub rank: f64,
    pub matches: Vec<String>,
}

#[derive(Debug)]
pub struct ElementMatch {
    /// An attribute or an operation.
    pub element: Decision,
    pub words: String,
    pub sentence_index: usize,
    pub rank: f64,
    /// Whether the text has only some of the name's words.
    pub is_partial: bool,
}

impl Requirements {
    pub fn from_file(
        file: &InputFile,
        glossary: Option<&InputFile>,
        encoding: Option<&'static Encoding>,
        design: &Design,
        model_text: &str,
    ) -> InputResult<Requirements> {
        let path = file.path.display();
        if file.bytes.len() > MAX_REQUIREMENTS_BYTES {
            return create_input_error(
                None,
                format!("{path} is larger than {} MiB", MAX_REQUIREMENTS_BYTES >> 20),
            );
        }
        let is_document = [&b"%PDF"[..], b"{\\rtf", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"]
            .iter()
            .any(|item| file.bytes.starts_with(item));
        let text = if is_document { String::new() } else { file.decode_text(encoding)? };
        if is_document || text.contains('\0') {
            return create_input_error(
                None,
                format!("{path} is not plain text or Markdown; save it as UTF-8 text"),
            );
        }
        let lexicon = Lexicon::new(glossary, encoding)?;
        let mut sentences = document::parse_sentences(&text);
        let names = collect_element_names(design, &sentences, &lexicon);
        let references = ReferenceFinder::new(design, &names, &lexicon);
        // The identifiers of XMI would yield spurious units, such as `g` and `m`.
        let is_xmi = model_text.trim_start().starts_with('<');
        let texts = sentences.iter().map(|sentence| sentence.text.as_str());
        let texts = texts.chain(model_text.lines().filter(|_| !is_xmi));
        let units = AttributeUnits::new(texts, design, &names, &lexicon);
        sentences.retain(|item| !item.is_markup || references.is_normative_markup(item));
        if sentences.is_empty() {
            return create_input_error(None, format!("{path} has no sentence and no table"));
        }
        let mut requirements = Requirements { sentences, ..Requirements::default() };
        requirements.find_keywords(design, &names, &lexicon);
        requirements.find_rules(design, &names, &lexicon, &references, &units);
        Ok(requirements)
    }

    /// Returns whether a sentence without a claim may allow `decision` under further conditions.
    pub fn may_allow_decision(&self, decision: Decision) -> bool {
        self.unread.iter().any(|(index, _)| {
            !self.reference_only_indices.contains(index)
                || (self.matches.iter())
                    .any(|found| found.sentence_index == *index && found.element == decision)
        })
    }

    /// Fills `keywords` and `matches`. Keywords are the top third of the words by rank, and all
    /// words that name an element.
    fn find_keywords(
        &mut self,
        design: &Design,
        names: &[(ModelElement, ElementName)],
        lexicon: &Lexicon,
    ) {
        let key = |word: &RequirementWord| {
            word.english.split(' ').map(|item| lexicon.compute_stem(item)).collect::<String>()
        };
        let words: Vec<Vec<RequirementWord>> =
            self.sentences.iter().map(|item| lexicon.segment_words(&item.text)).collect();
        let content = |words: &Vec<RequirementWord>| {
            words.iter().filter(|item| item.is_content).map(key).collect()
        };
        let keys: Vec<Vec<String>> = words.iter().map(content).collect();
        let ranks = text_rank::compute_text_rank(&keys);
        let mut sorted: Vec<f64> = ranks.values().copied().collect();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let min_keyword_rank =
            sorted.get(sorted.len().saturating_sub(1) / 3).copied().unwrap_or(0.0);
        let rank = |word: &RequirementWord| {
            ranks.get(key(word).as_str()).copied().filter(|_| word.is_content).unwrap_or(0.0)
        };
        let mut phrases: HashMap<String, Keyword> = HashMap::default();
        for (sentence, (words, RequirementSentence { text, .. })) in
            words.iter().zip(&self.sentences).enumerate()
        {
            let quote =
                |first: usize, last: usize| &text[words[first].range.start..words[last].range.end];
            let found = match_elements(words, design, names);
            for (element, item) in &found {
                self.matches.push(ElementMatch {
                    element: *element,
                    words: quote(
                        item.word_indices[0],
                        item.word_indices[item.word_indices.len() - 1],
                    )
                    .into(),
                    sentence_index: sentence,
                    rank: item.word_indices.iter().map(|&index| rank(&words[index])).sum(),
                    is_partial: !item.is_complete(),
                });
            }
            let matched_indices: HashSet<usize> =
                found.iter().flat_map(|item| item.1.word_indices.clone()).collect();
            let is_keyword = |&index: &usize| {
                matched_indices.contains(&index)
                    || words[index].is_content && rank(&words[index]) >= min_keyword_rank
            };
            let keywords: Vec<usize> = (0..words.len()).filter(is_keyword).collect();
            for phrase_indices in keywords.chunk_by(|left, right| left + 1 == *right) {
                let (text, parts) = (
                    quote(phrase_indices[0], phrase_indices[phrase_indices.len() - 1]),
                    phrase_indices.iter().map(|&item| &words[item]),
                );
                let keyword = phrases.entry(text.to_lowercase()).or_insert_with(|| Keyword {
                    keyword: text.into(),
                    english: parts
                        .clone()
                        .map(|word| word.english.as_str())
                        .collect::<Vec<_>>()
                        .join(" "),
                    rank: parts.map(rank).sum(),
                    matches: Vec::new(),
                });
                for (element, _) in found.iter().filter(|item| {
                    item.1
                        .word_indices
                        .iter()
                        .any(|item| phrase_indices.binary_search(item).is_ok())
                }) {
                    let name = design.format_decision_name(*element);
                    keyword.matches.extend((!keyword.matches.contains(&name)).then_some(name));
                }
            }
        }
        self.keywords = phrases.into_values().collect();
        self.keywords
            .sort_by(|a, b| b.rank.total_cmp(&a.rank).then_with(|| a.keyword.cmp(&b.keyword)));
        self.matches.sort_by(|a, b| b.rank.total_cmp(&a.rank));
    }

    fn find_rules(
        &mut self,
        design: &Design,
        names: &[(ModelElement, ElementName)],
        lexicon: &Lexicon,
        references: &ReferenceFinder,
        units: &AttributeUnits,
    ) {
        for (index, sentence) in self.sentences.iter().enumerate() {
            let RequirementSentence { text, cells, line, id, is_markup, .. } = sentence;
            if *is_markup {
                self.unread
                    .push((index, "a heading, table header or code block is not read".into()));
                continue;
            }
            // A row of a data dictionary may contain "when" or "not" without being normative.
            let has_modal = vocabulary::has_modal(&lexicon.segment_words(text));
            let counts_constraints = cells.is_empty() || has_modal;
            let (mut is_normative, mut skipped_parts) = (false, Vec::new());
            let in_cells = cells
                .iter()
                .flat_map(|cell| document::split_paragraph(cell, *line))
                .map(|item| item.text);
            let parts: Vec<String> =
                in_cells.chain(cells.is_empty().then(|| text.clone())).collect();
            let next_sentence = self.sentences.get(index + 1).map_or("", |next| &next.text);
            for (part_index, text) in parts.iter().enumerate() {
                let next_text = parts.get(part_index + 1).map_or(next_sentence, String::as_str);
                let words = rules::remove_punctuation(lexicon.segment_words(text));
                let mut reader =
                    SentenceParser { design, lexicon, names, units, text, unread: Vec::new() };
                let result = match reader.parse_independence(&words, index) {
                    Some(result) => result.map(|item| (Vec::new(), item)),
                    None => reader.parse_rules(&words, index).map(|item| (item, Vec::new())),
                };
                let is_constraint = vocabulary::has_constraint(&words);
                let cause = match result {
                    Err(cause) => cause,
                    Ok(_) if !reader.unread.is_empty() => {
                        let cause = format!("no reading for `{}`", reader.unread.join("`, `"));
                        self.unread_words.push((index, reader.unread));
                        cause
                    }
                    Ok((rules, independences))
                        if !rules.is_empty() || !independences.is_empty() =>
                    {
                        if !vocabulary::is_continued(&words, &lexicon.segment_words(next_text)) {
                            self.rules.extend(rules);
                            self.independences.extend(independences);
                            is_normative = true;
                            continue;
                        }
                        "a conjunction joins it to the following text; write one sentence".into()
                    }
                    Ok(_)
                        if vocabulary::has_modal(&words) || counts_constraints && is_constraint =>
                    {
                        UNKNOWN_FORM.into()
                    }
                    Ok(_) => {
                        skipped_parts.push(text.as_str());
                        continue;
                    }
                };
                self.unread.push((index, cause));
                is_normative = true;
            }
            if id.is_some() && !is_normative {
                self.unread.push((index, UNKNOWN_FORM.into()));
            } else if !sentence.is_background
                // In a row with a rule, a cell such as `Alarm` is a title.
                && let Some(name) = (skipped_parts.iter())
                    .any(|part| !is_normative || part.ends_with(['.', '。', ';', '；']))
                    .then(|| references.find_reference(&skipped_parts.join(" | "), cells))
                    .flatten()
            {
                let cause = format!(
                    "it refers to `{name}`, but {UNKNOWN_FORM}; \
                     if it is not a requirement, start it with \"Background:\""
                );
                self.reference_only_indices.extend((!is_normative).then_some(index));
                self.unread.push((index, cause));
            }
        }
    }
}

/// Returns the names of the elements of `design`. A table row of `sentences` with an element's name
/// in one cell adds its other short cells as aliases.
fn collect_element_names(
    design: &Design,
    sentences: &[RequirementSentence],
    lexicon: &Lexicon,
) -> Vec<(ModelElement, ElementName)> {
    let usable =
        design.iter_attribute_ids().filter(|&id| !matches!(design[id].kind, UmlType::Other(_)));
    let attributes = usable.map(|id| (ModelElement::Attribute(id), &design[id].name));
    let events = design.iter_event_ids().map(|id| (ModelElement::Event(id), &design[id].name));
    let states = design.iter_class_ids().flat_map(|class| {
        let machine = &design[class].machine;
        let states = machine.iter_vertex_ids().filter(|&id| machine[id].kind == VertexKind::State);
        states.map(move |id| (ModelElement::State(class, id), &machine[id].name))
    });
    let is_type = |cell: &str| {
        ["bool", "boolean", "int", "integer", "布尔", "布爾", "整数", "整數"]
            .contains(&cell.to_lowercase().as_str())
    };
    let mut names = Vec::new();
    for (element, element_name) in attributes.chain(events).chain(states) {
        names.push((element, ElementName::new(element_name, lexicon)));
        let is_element_name = |cell: &String| cell.trim_end_matches("()") == element_name;
        for row in
            sentences.iter().filter(|row| !row.is_markup && row.cells.iter().any(is_element_name))
        {
            let cells = row.cells.iter().filter(|item| {
                !is_element_name(item) && !is_type(item) && item.contains(char::is_alphabetic)
            });
            let aliases = cells.map(|cell| ElementName::new(cell, lexicon));
            names.extend(
                aliases.filter(|item| item.len() <= MAX_ALIAS_WORDS).map(|alias| (element, alias)),
            );
        }
    }
    names
}

/// Returns the attributes and operations that `words` name. Half of a name's terms suffice for an
/// unassigned attribute, unless they all belong to another name: a wrong subject only adds claims,
/// whereas a wrong decision could add a violation.
fn match_elements(
    words: &[RequirementWord],
    design: &Design,
    names: &[(ModelElement, ElementName)],
) -> Vec<(Decision, NameMatch)> {
    let found = names.iter().filter_map(|(element, name)| match *element {
        ModelElement::Attribute(id) => Some((Decision::Attribute(id), name.find_match(words)?)),
        ModelElement::Event(id) if design[id].is_call => {
            Some((Decision::Call(id), name.find_match(words)?))
        }
        _ => None,
    });
    let (mut complete_matches, partial): (Vec<_>, Vec<_>) =
        found.partition(|item| item.1.is_complete());
    let matched_indices: HashSet<usize> =
        complete_matches.iter().flat_map(|item| item.1.word_indices.clone()).collect();
    complete_matches.extend(partial.into_iter().filter(|(element, found)| {
        matches!(element, Decision::Attribute(_))
            && 2 * found.matched_term_count >= found.term_count
            && found
                .word_indices
                .iter()
                .any(|item| words[*item].is_content && !matched_indices.contains(item))
            && !design.has_action_for_decision(*element)
    }));
    let mut seen = HashSet::default();
    complete_matches.retain(|item| seen.insert(item.0));
    complete_matches
}
