//! Matches the names of model elements in a text: their words, in any order, within a small window.

use super::tokenizer::{Lexicon, RequirementWord};
use crate::claims::uml::{AttributeId, ClassId, EventId, VertexId};

/// The words of a name that a sentence may omit.
const OPTIONAL_WORDS: [&str; 17] = [
    "is", "has", "have", "was", "the", "a", "an", "of", "for", "to", "status", "state", "flag",
    "num", "number", "value", "的",
];
/// The maximum number of other words between the terms of a name.
const MAX_GAP_WORDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ModelElement {
    Attribute(AttributeId),
    Event(EventId),
    State(ClassId, VertexId),
}

/// The tokenized name or alias of an element.
#[derive(Clone)]
pub struct ElementName {
    terms: Vec<RequirementWord>,
    /// The stem of each pair of adjacent terms, so that `overWeight` matches "overweight".
    compound_stems: Vec<String>,
    /// The words of the name that are not among its terms.
    optional_words: Vec<RequirementWord>,
}

#[derive(Clone, Debug)]
pub struct NameMatch {
    /// The indices of the matching words, in ascending order.
    pub word_indices: Vec<usize>,
    pub matched_term_count: usize,
    pub term_count: usize,
}

impl NameMatch {
    /// Returns the number of other words between the matching words.
    pub fn count_gaps(&self) -> usize {
        self.word_indices[self.word_indices.len() - 1] + 1
            - self.word_indices[0]
            - self.word_indices.len()
    }

    pub fn is_complete(&self) -> bool {
        self.matched_term_count == self.term_count
    }
}

impl ElementName {
    pub fn new(text: &str, lexicon: &Lexicon) -> ElementName {
        let mut terms = lexicon.segment_words(text);
        terms.retain(|term| term.normal_form.starts_with(char::is_alphanumeric));
        let is_optional =
            |term: &RequirementWord| OPTIONAL_WORDS.contains(&term.normal_form.as_str());
        let mut fillers = Vec::new();
        if !terms.iter().all(is_optional) {
            (fillers, terms) = terms.into_iter().partition(is_optional);
        }
        let joined = terms.windows(2).map(|pair| {
            lexicon.compute_stem(&format!("{}{}", pair[0].normal_form, pair[1].normal_form))
        });
        ElementName { compound_stems: joined.collect(), terms, optional_words: fillers }
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Returns whether one complete sense of `word` is in the name. `resident` does not cover 非居民,
    /// which translates to "non-resident".
    pub fn covers_word(&self, word: &RequirementWord) -> bool {
        let iter_name_words = || self.terms.iter().chain(&self.optional_words);
        let is_name_stem = |stem: &String| {
            iter_name_words()
                .flat_map(RequirementWord::iter_stems)
                .chain(&self.compound_stems)
                .any(|item| item == stem)
        };
        iter_name_words().any(|item| item.normal_form == word.normal_form)
            || word.senses.iter().any(|sense| !sense.is_empty() && sense.iter().all(is_name_stem))
    }

    fn matches_term(&self, word: &RequirementWord, term: usize) -> bool {
        let name_term = &self.terms[term];
        let joined =
            &self.compound_stems[term.saturating_sub(1)..self.compound_stems.len().min(term + 1)];
        word.normal_form == name_term.normal_form
            || word.iter_stems().any(|word_stem| {
                name_term.iter_stems().any(|stem| stem == word_stem) || joined.contains(word_stem)
            })
    }

    /// Returns the match in `words` that covers the most terms. Ties are broken by the shortest
    /// span.
    pub fn find_match(&self, words: &[RequirementWord]) -> Option<NameMatch> {
        let terms = self.terms.len();
        let match_at = |start: usize| {
            let is_in_clause = |&index: &usize| {
                ![",", ";", "|", ":", "、"].contains(&words[index].normal_form.as_str())
            };
            let window =
                (start..words.len().min(start + terms + MAX_GAP_WORDS)).take_while(is_in_clause);
            let find_term =
                |term: usize| window.clone().find(|&index| self.matches_term(&words[index], term));
            let mut word_indices: Vec<usize> = (0..terms).filter_map(find_term).collect();
            let matched_term_count = word_indices.len();
            word_indices.sort();
            word_indices.dedup();
            NameMatch { word_indices, matched_term_count, term_count: terms }
        };
        let starts = (0..words.len())
            .filter(|&candidate| (0..terms).any(|term| self.matches_term(&words[candidate], term)));
        let found = starts.map(match_at).filter(|found| found.matched_term_count > 0);
        found.min_by_key(|candidate| {
            (
                terms - candidate.matched_term_count,
                candidate.count_gaps(),
                candidate.word_indices.len(),
            )
        })
    }
}
