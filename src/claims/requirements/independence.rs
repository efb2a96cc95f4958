//! Sentences that restate an annotation: "P must not affect D", "D must not depend on P".

use super::name_matching::ElementName;
use super::rules::{SentenceParser, split_clauses};
use super::tokenizer::RequirementWord;
use super::vocabulary::NEUTRAL;
use crate::claims::data::strip_qualifier;
use crate::claims::uml::Decision;

const SEPARATORS: &[&str] = &["and", "or", ",", "和", "与", "及", "或", "、"];
/// Each verb, and whether the decision is its subject.
const VERBS: [(&str, bool); 7] = [
    ("affect", false),
    ("influence", false),
    ("影响", false),
    ("depend on", true),
    ("依赖", true),
    ("依赖于", true),
    ("取决于", true),
];
const PROHIBITIONS: [&str; 10] = [
    "must not",
    "shall not",
    "should not",
    "may not",
    "must never",
    "shall never",
    "不得",
    "不能",
    "不可",
    "不应",
];

/// The requirement that a decision does not depend on a protected name, nor on a proxy of it.
pub struct IndependenceRequirement {
    pub sentence: usize,
    pub decision: Decision,
    pub protected: String,
}

impl SentenceParser<'_> {
    /// Parses `words` as an independence requirement. Returns `None` if the sentence has another
    /// form.
    pub fn parse_independence(
        &mut self,
        words: &[RequirementWord],
        sentence: usize,
    ) -> Option<Result<Vec<IndependenceRequirement>, String>> {
        let (decisions, names) = split_at_verb(words)?;
        Some(self.build_independence_pairs(decisions, names, sentence))
    }

    fn build_independence_pairs(
        &mut self,
        decisions: &[RequirementWord],
        names: &[RequirementWord],
        sentence: usize,
    ) -> Result<Vec<IndependenceRequirement>, String> {
        let mut requirements = Vec::new();
        for clause in split_clauses(decisions, SEPARATORS) {
            let decision = self.parse_decision(clause)?;
            for clause in split_clauses(names, SEPARATORS) {
                let protected = self.parse_protected_name(clause)?;
                requirements.push(IndependenceRequirement { sentence, decision, protected });
            }
        }
        Ok(requirements)
    }

    fn parse_protected_name(&self, clause: &[RequirementWord]) -> Result<String, String> {
        let is_named = |protected: &&String| {
            let name = ElementName::new(strip_qualifier(protected), self.lexicon);
            name.find_match(clause).is_some_and(|found| found.is_complete())
                && clause.iter().all(|word| word.is_in(NEUTRAL) || name.covers_word(word))
        };
        let protected = self.design.annotations.protected.iter().find(is_named);
        protected
            .cloned()
            .ok_or_else(|| format!("`{}` is not in `protectedData`", self.quote_words(clause)))
    }
}

/// Returns the rest of `text` if it starts with `prefix`, whose spaces are ignored.
fn strip_unspaced_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    prefix.chars().filter(|&character| character != ' ').try_fold(text, str::strip_prefix)
}

/// Returns the `words` that name the decisions, and the `words` that name the protected data.
fn split_at_verb(words: &[RequirementWord]) -> Option<(&[RequirementWord], &[RequirementWord])> {
    const MAX_PHRASE_WORDS: usize = 4;
    let mut ranges = (0..words.len()).flat_map(|start| {
        (start..=words.len().min(start + MAX_PHRASE_WORDS)).rev().map(move |end| start..end)
    });
    ranges.find_map(|range| {
        let phrase: String =
            words[range.clone()].iter().flat_map(|word| word.key.split(' ')).collect();
        let verb = PROHIBITIONS.iter().find_map(|item| strip_unspaced_prefix(&phrase, item))?;
        let &(_, is_decision_first) =
            VERBS.iter().find(|item| strip_unspaced_prefix(verb, item.0) == Some(""))?;
        let (subject, object) = (&words[..range.start], &words[range.end..]);
        Some(if is_decision_first { (subject, object) } else { (object, subject) })
    })
}
