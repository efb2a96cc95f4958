//! Finds the references of a text to the design. They make the text normative whatever its verb,
//! because no list of modal words is complete.

use super::document::RequirementSentence;
use super::name_matching::{ElementName, ModelElement};
use super::rules::{is_number, remove_punctuation};
use super::tokenizer::{Lexicon, RequirementWord};
use super::vocabulary::{self, NEUTRAL};
use crate::claims::data::strip_qualifier;
use crate::claims::uml::{Decision, Design};

struct DesignName {
    text: String,
    name: ElementName,
    /// The name is an event, a state or an assigned attribute, as opposed to an input.
    is_behaviour: bool,
    is_alias: bool,
}

impl DesignName {
    fn has_term(&self, word: &RequirementWord) -> bool {
        self.name.find_match(std::slice::from_ref(word)).is_some()
    }
}

pub struct ReferenceFinder<'a> {
    lexicon: &'a Lexicon,
    names: Vec<DesignName>,
}

impl<'a> ReferenceFinder<'a> {
    /// Creates a finder for `element_names` and the protected names of `design`. The first name of
    /// an element is its own, and the names that follow it are aliases.
    pub fn new(
        design: &Design,
        element_names: &[(ModelElement, ElementName)],
        lexicon: &'a Lexicon,
    ) -> ReferenceFinder<'a> {
        let elements = element_names.iter().enumerate().map(|(index, (element, name))| {
            let (text, is_behaviour) = match *element {
                ModelElement::Attribute(id) => {
                    (&design[id].name, design.has_action_for_decision(Decision::Attribute(id)))
                }
                ModelElement::Event(id) => (&design[id].name, true),
                ModelElement::State(class, id) => (&design[class].machine[id].name, true),
            };
            let is_alias = index > 0 && element_names[index - 1].0 == *element;
            DesignName { text: text.clone(), name: name.clone(), is_behaviour, is_alias }
        });
        let protected = design.annotations.protected.iter().map(|text| DesignName {
            text: text.clone(),
            name: ElementName::new(strip_qualifier(text), lexicon),
            is_behaviour: false,
            is_alias: false,
        });
        ReferenceFinder { lexicon, names: elements.chain(protected).collect() }
    }

    /// Returns the name of the design that `text` refers to. Returns `None` if there is none, or if
    /// `cells`, the table row of `text`, are an entry of a data dictionary.
    pub fn find_reference(&self, text: &str, cells: &[String]) -> Option<&str> {
        let words = self.lexicon.segment_words(text);
        let scored =
            self.names.iter().filter_map(|entry| Some((score_match(entry, &words)?, entry)));
        let (_, entry) = scored.max_by_key(|(score, _)| *score)?;
        (!self.is_definition(cells)).then_some(entry.text.as_str())
    }

    /// Returns whether the heading, table header or line of code `markup` may state a requirement.
    pub fn is_normative_markup(&self, markup: &RequirementSentence) -> bool {
        let words = self.lexicon.segment_words(&markup.text);
        let is_statement = markup.is_code
            || markup.text.ends_with(['.', '。'])
            || vocabulary::has_constraint(&words);
        let is_decision_table = !markup.cells.is_empty()
            && self.names.iter().any(|entry| {
                entry.is_behaviour && score_match(entry, &words).is_some_and(|score| score.0)
            });
        vocabulary::has_modal(&words)
            || is_decision_table
            || is_statement && self.find_reference(&markup.text, &markup.cells).is_some()
    }

    /// Returns whether one of `cells` is a name, which the other cells only explain: they refer to
    /// no other behaviour, and relate a behaviour to no input, condition or number.
    fn is_definition(&self, cells: &[String]) -> bool {
        let cells: Vec<Vec<RequirementWord>> =
            cells.iter().map(|cell| remove_punctuation(self.lexicon.segment_words(cell))).collect();
        let iter_own_names = || self.names.iter().filter(|entry| !entry.is_alias);
        iter_own_names().any(|defined| {
            let is_covered = |word: &RequirementWord| {
                word.is_in(NEUTRAL) || defined.name.covers_word(word) || defined.has_term(word)
            };
            let is_name = |cell: &Vec<RequirementWord>| {
                score_match(defined, cell).is_some_and(|(is_complete, _)| {
                    // The translation of an input's name may match in part.
                    is_complete && cell.iter().all(is_covered)
                        || !defined.is_behaviour && cell.len() <= defined.name.len()
                })
            };
            let is_explanation = |cell: &Vec<RequirementWord>| {
                let words: Vec<_> = cell.iter().filter(|word| !is_covered(word)).cloned().collect();
                let mut others =
                    iter_own_names().filter(|other| other.is_behaviour || defined.is_behaviour);
                let is_restricted =
                    vocabulary::has_constraint(&words) || words.iter().any(is_number);
                !(defined.is_behaviour && is_restricted)
                    && others.all(|other| score_match(other, &words).is_none())
            };
            cells.iter().any(is_name) && cells.iter().all(is_explanation)
        })
    }
}

/// Returns whether `words` contain all terms of `entry`, and the matched term count. Returns `None`
/// unless `words` contain all terms, or a term that is not a stop word.
fn score_match(entry: &DesignName, words: &[RequirementWord]) -> Option<(bool, usize)> {
    let found = entry.name.find_match(words)?;
    let has_content = words.iter().any(|word| word.is_content && entry.has_term(word));
    (found.is_complete() || has_content).then_some((found.is_complete(), found.matched_term_count))
}
