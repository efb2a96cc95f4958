//! Parses behavioural requirements: "when …, the system shall …", "… only when …", "… shall not …".
//!
//! Invariant: a sentence becomes a rule only if each clause has all terms of exactly one
//! best-matching element, and each other word is consumed by the parser or is neutral in its
//! position.

use super::name_matching::{ElementName, ModelElement, NameMatch};
use super::tokenizer::{Lexicon, RequirementWord};
use super::units::AttributeUnits;
use super::vocabulary::{
    ASSIGNMENT_NEUTRAL, CALL_NEUTRAL, CONDITION_NEUTRAL, NEUTRAL, OCCURRENCES, STATE_NEUTRAL,
    TEST_NEUTRAL, UNITS,
};
use crate::claims::uml::{
    AttributeId, ClassId, Decision, Design, EventId, UmlExpr, UmlOperator, UmlType, VertexId,
};

const CONDITION_OPENERS: &[&str] = &[
    "when", "whenever", "if", "while", "once", "当", "每当", "如果", "若", "一旦", "假如", "只要",
    "只有", "仅当",
];
const ONLY: &[&str] = &["only", "只有", "仅", "仅当", "只", "才", "才能", "才可"];
const MODALS: &[&str] = &[
    "shall", "must", "should", "will", "may", "应", "应当", "应该", "必须", "须", "需要", "将",
    "才", "才能", "才可", "不得", "禁止", "不能", "不可",
];
/// Modals of permission, which give a claim only with "only" or a negation.
const PERMISSIONS: &[&str] = &["may"];
/// Modals whose negation removes an obligation instead of stating a prohibition.
const NECESSITIES: &[&str] = &["须", "必须", "需要"];
const CONDITION_ENDS: &[&str] = &[",", "then", "时", "则", "后"];
const AND: &[&str] = &["and", "but", ",", "且", "并且", "并", "而且", "同时", "和", "、", "但"];
const OR: &[&str] = &["or", "或", "或者"];
const CONDITION_NEGATIONS: &[&str] = &[
    "not", "no", "without", "t", "false", "不", "未", "没", "没有", "无", "非", "尚未", "不是",
    "并未", "假",
];
const RESPONSE_NEGATIONS: &[&str] = &["not", "no", "never", "不", "不得", "禁止", "不能", "不可"];
/// Connectives that the parser does not support.
const UNSUPPORTED_CONNECTIVES: &[&str] = &[
    "unless",
    "until",
    "except",
    "neither",
    "nor",
    "before",
    "otherwise",
    "除非",
    "直到",
    "之前",
    "否则",
];
const COMPARISONS: [(UmlOperator, &[&str]); 5] = [
    (UmlOperator::AtLeast, &[">=", "≥", "least", "reaches", "至少", "达到", "以上"]),
    (UmlOperator::AtMost, &["<=", "≤", "most", "至多", "最多", "以下"]),
    (
        UmlOperator::Greater,
        &[
            ">", "above", "over", "exceed", "exceeds", "greater", "more", "higher", "大于", "高于",
            "超过", "多于",
        ],
    ),
    (UmlOperator::Less, &["<", "below", "under", "less", "lower", "fewer", "小于", "低于", "少于"]),
    (UmlOperator::NotEqual, &["!=", "≠", "differs"]),
];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RuleKind {
    When,
    OnlyWhen,
    NotWhen,
}

#[derive(Clone, Debug)]
pub enum ConditionAtom {
    Predicate(UmlExpr),
    /// The receiver has dequeued the event, and handles it in its next step.
    EventDequeued(EventId),
    InState {
        class: ClassId,
        state: VertexId,
        negated: bool,
    },
}

#[derive(Clone, Debug)]
pub struct BehaviouralRule {
    pub sentence_index: usize,
    pub kind: RuleKind,
    /// The condition in disjunctive normal form.
    pub condition: Vec<Vec<ConditionAtom>>,
    pub decision: Decision,
    /// The required value; 1 for a call.
    pub value: i32,
}

pub struct SentenceParser<'a> {
    pub design: &'a Design,
    pub lexicon: &'a Lexicon,
    pub names: &'a [(ModelElement, ElementName)],
    pub units: &'a AttributeUnits,
    pub text: &'a str,
    /// The words that the parser did not consume. If there are any, the rules are discarded.
    pub unread: Vec<String>,
}

/// Returns `words` without the final punctuation and the `()` of operations.
pub fn remove_punctuation(mut words: Vec<RequirementWord>) -> Vec<RequirementWord> {
    words.pop_if(|word| word.is_in(&[".", "。", ";", "!"]));
    let is_call = |index: usize| {
        words
            .get(index..index + 2)
            .is_some_and(|pair| pair[0].normal_form == "(" && pair[1].normal_form == ")")
    };
    let is_kept = |&index: &usize| !is_call(index) && !index.checked_sub(1).is_some_and(is_call);
    (0..words.len()).filter(is_kept).map(|index| words[index].clone()).collect()
}

pub fn split_clauses<'a>(
    words: &'a [RequirementWord],
    separators: &'a [&str],
) -> impl Iterator<Item = &'a [RequirementWord]> {
    words.split(|word| word.is_in(separators)).filter(|clause| !clause.is_empty())
}

/// Returns the `words` that are not part of `name`. A hyphen inside the match is part of the name.
fn remove_name(
    words: &[RequirementWord],
    name: &ElementName,
    found: &NameMatch,
) -> Vec<RequirementWord> {
    let span = found.word_indices[0]..found.word_indices[found.word_indices.len() - 1];
    let is_accounted = |index: usize, word: &RequirementWord| {
        let is_operator =
            word.is_in(CONDITION_NEGATIONS) || word.is_in(RESPONSE_NEGATIONS) || is_number(word);
        name.covers_word(word) && (found.word_indices.contains(&index) || !is_operator)
            || word.normal_form == "-" && span.contains(&index)
    };
    let kept = words.iter().enumerate().filter(|&(index, word)| !is_accounted(index, word));
    kept.map(|(_, word)| word.clone()).collect()
}

/// Removes and returns the first of `words` that is in `list`. A second occurrence remains unread.
fn take_word(words: &mut Vec<RequirementWord>, list: &[&str]) -> Option<RequirementWord> {
    words.iter().position(|word| word.is_in(list)).map(|index| words.remove(index))
}

/// Rejects a `condition` whose "or" is ambiguous: "A, B or C", and "is not A or B".
fn check_disjunction(condition: &[RequirementWord]) -> Result<(), String> {
    for (index, _) in condition.iter().enumerate().filter(|entry| entry.1.is_in(OR)) {
        let (before, after) = (&condition[..index], &condition[index + 1..]);
        let has_subject = after.first().is_some_and(|word| word.is_in(&["the", "it"]));
        if before.iter().any(|word| word.is_in(&[",", "、"])) {
            return Err("a list with commas and `or` is ambiguous".into());
        } else if !has_subject && before.iter().any(|word| word.is_in(CONDITION_NEGATIONS)) {
            return Err("the scope of its negation is ambiguous before `or`".into());
        }
    }
    Ok(())
}

impl SentenceParser<'_> {
    /// Returns the rules of the sentence `words`: none if it has no behavioural form, and an error
    /// if it is ambiguous or unsupported.
    pub fn parse_rules(
        &mut self,
        words: &[RequirementWord],
        sentence: usize,
    ) -> Result<Vec<BehaviouralRule>, String> {
        let find =
            |list: &[&str], from: usize| (from..words.len()).find(|&item| words[item].is_in(list));
        let Some(opener) = find(CONDITION_OPENERS, 0) else { return Ok(Vec::new()) };
        let Some(modal) = find(MODALS, opener).or(find(MODALS, 0)) else { return Ok(Vec::new()) };
        if let Some(index) = find(UNSUPPORTED_CONNECTIVES, 0) {
            return Err(format!("`{}` is not supported", self.quote_words(&words[index..=index])));
        }
        // "If and only if" is four words, and 当且仅当 is three.
        let opener_length = [
            &[CONDITION_OPENERS, AND, ONLY, CONDITION_OPENERS][..],
            &[CONDITION_OPENERS, AND, ONLY],
        ]
        .into_iter()
        .find(|lists| {
            let phrase = words.get(opener..opener + lists.len());
            phrase.is_some_and(|item| item.iter().zip(*lists).all(|(word, list)| word.is_in(list)))
        })
        .map_or(1, <[_]>::len);
        let (start, is_biconditional) = (opener + opener_length, opener_length > 1);
        // Elsewhere "only" may restrict the subject or the response, and remains unread.
        let only_positions = [opener.checked_sub(1), (modal < opener).then_some(modal + 1)];
        let only_index = only_positions.into_iter().flatten().find(|&item| words[item].is_in(ONLY));
        let is_only = only_index.is_some() || words[opener].is_in(ONLY) || words[modal].is_in(ONLY);
        let select = |range: std::ops::Range<usize>| -> Vec<RequirementWord> {
            range.filter(|&item| Some(item) != only_index).map(|item| words[item].clone()).collect()
        };
        let (mut condition, subject, actions) = if modal > opener {
            let last = |list: &[&str]| (start + 1..modal).rfind(|&item| words[item].is_in(list));
            let end = last(CONDITION_ENDS).or(last(&["the"])).unwrap_or(modal).max(start);
            if end == modal && words[modal - 1].is_in(RESPONSE_NEGATIONS) {
                return Err("its condition needs a comma after it".into());
            }
            (
                &words[start..end],
                [select(0..opener), select(end..modal)].concat(),
                select(modal..words.len()),
            )
        } else {
            (&words[start..], select(0..modal), select(modal..opener))
        };
        while let Some((_, rest)) =
            condition.split_last().filter(|item| item.0.is_in(CONDITION_ENDS))
        {
            condition = rest;
        }
        check_disjunction(condition)?;
        if let Some(inner) =
            condition.iter().chain(&actions).find(|item| item.is_in(CONDITION_OPENERS))
        {
            return Err(format!(
                "a second `{}` is not supported",
                self.quote_words(std::slice::from_ref(inner))
            ));
        } else if actions.iter().any(|word| word.is_in(OR)) {
            return Err("a disjunction of responses is not supported".into());
        }
        // "While" describes a duration, so its clauses cannot name an event.
        let allows_events = !words[opener].is_in(&["while"]);
        let mut disjuncts = Vec::new();
        for alternative in split_clauses(condition, OR) {
            disjuncts.push(
                split_clauses(alternative, AND)
                    .map(|clause| self.parse_condition_atom(clause, allows_events))
                    .collect::<Result<Vec<_>, _>>()?,
            );
        }
        disjuncts.retain(|facts| !facts.is_empty());
        let subject: Vec<RequirementWord> =
            subject.into_iter().filter(|item| !item.is_in(CONDITION_ENDS)).collect();
        let responses = split_clauses(&actions, AND)
            .map(|action| self.parse_response(&[&subject, action].concat()));
        let responses: Vec<_> = responses.collect::<Result<_, _>>()?;
        if disjuncts.is_empty() || responses.is_empty() {
            return Err("it lacks a condition or a response".into());
        } else if responses.iter().any(|item| item.2)
            && (is_only || is_biconditional || responses.len() > 1)
        {
            return Err("the scope of its negation is ambiguous".into());
        }
        let is_negated = responses[0].2;
        let kinds: &[RuleKind] = match (is_biconditional, is_only, is_negated) {
            (true, ..) => &[RuleKind::When, RuleKind::OnlyWhen],
            (_, true, _) => &[RuleKind::OnlyWhen],
            (.., true) => &[RuleKind::NotWhen],
            _ => &[RuleKind::When],
        };
        if kinds != [RuleKind::When] {
            let clauses = split_clauses(condition, OR).flat_map(|words| split_clauses(words, AND));
            for (clause, fact) in clauses.zip(disjuncts.iter().flatten()) {
                self.check_event_is_explicit(clause, fact)?;
            }
        }
        // These words have a meaning that the claims of this kind do not express.
        let unsupported: &[&[&str]] = match kinds[0] {
            RuleKind::When => &[PERMISSIONS],
            RuleKind::NotWhen => &[NECESSITIES, &["once", "一旦", "后"]],
            RuleKind::OnlyWhen => &[],
        };
        self.record_unread_words(
            words.iter().filter(|word| unsupported.iter().any(|item| word.is_in(item))),
        );
        let build_rules = |(decision, value, _)| {
            let condition = &disjuncts;
            kinds.iter().map(move |&kind| BehaviouralRule {
                sentence_index: sentence,
                kind,
                condition: condition.clone(),
                decision,
                value,
            })
        };
        Ok(responses.into_iter().flat_map(build_rules).collect())
    }

    /// Rejects an event `atom` unless `clause` states that the event occurs. "When the motor is
    /// stopped" may denote the whole period after `stopMotor()`, which a restriction must cover.
    fn check_event_is_explicit(
        &self,
        clause: &[RequirementWord],
        atom: &ConditionAtom,
    ) -> Result<(), String> {
        match atom {
            ConditionAtom::EventDequeued(id)
                if !clause.iter().any(|word| word.is_in(OCCURRENCES)) =>
            {
                Err(format!(
                    "`{}` may denote the event `{}` or the period after it; write \"occurs\", or name a state",
                    self.quote_words(clause),
                    self.design.format_event_name(*id)
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn quote_words(&self, words: &[RequirementWord]) -> &str {
        let start = words.iter().map(|word| word.range.start).min().unwrap_or(0);
        self.text[start..words.iter().map(|word| word.range.end).max().unwrap_or(0)]
            .trim_matches([',', '，', ' '])
    }

    fn record_unread_words<'w>(&mut self, words: impl Iterator<Item = &'w RequirementWord>) {
        for word in words {
            let text = self.text[word.range.clone()].to_string();
            if !self.unread.contains(&text) {
                self.unread.push(text);
            }
        }
    }

    fn check_remaining_words(
        &mut self,
        rest: &[RequirementWord],
        element: ModelElement,
        neutral: &[&[&str]],
    ) {
        self.record_unread_words(self.find_unread_words(rest, element, neutral).into_iter());
    }

    /// Returns the words of `rest` that are not `neutral`, and do not name a class that owns, sends
    /// or assigns `element`.
    fn find_unread_words<'w>(
        &self,
        rest: &'w [RequirementWord],
        element: ModelElement,
        neutral: &[&[&str]],
    ) -> Vec<&'w RequirementWord> {
        let design = self.design;
        let is_involved = |&class: &ClassId| {
            let machine = &design[class].machine;
            match element {
                ModelElement::Attribute(id) => {
                    design[id].owner == class || machine.iter_assignments().any(|item| item.0 == id)
                }
                ModelElement::Event(id) => {
                    design[id].receiver == class
                        || machine.iter_sent_events().any(|item| item == id)
                }
                ModelElement::State(owner, _) => owner == class,
            }
        };
        let classes = design.iter_class_ids().filter(is_involved);
        let classes: Vec<ElementName> =
            classes.map(|id| ElementName::new(&design[id].name, self.lexicon)).collect();
        let unread = rest.iter().filter(|word| {
            !word.is_in(NEUTRAL)
                && !neutral.iter().any(|list| word.is_in(list))
                && !classes.iter().any(|class| class.covers_word(word))
        });
        unread.collect()
    }

    /// Returns the element with the longest and most compact match in `clause`, and the remaining
    /// words. `get_priority` excludes elements and breaks ties; `expected_kind` is for error
    /// messages.
    fn find_element(
        &self,
        clause: &[RequirementWord],
        expected_kind: &str,
        get_priority: impl Fn(ModelElement) -> Option<u8>,
    ) -> Result<(ModelElement, Vec<RequirementWord>), String> {
        let candidate = |(element, name): &(ModelElement, ElementName)| {
            let (get_priority, found) =
                (get_priority(*element)?, name.find_match(clause).filter(NameMatch::is_complete)?);
            Some((
                (found.term_count, std::cmp::Reverse(found.count_gaps()), get_priority),
                *element,
                remove_name(clause, name, &found),
            ))
        };
        let candidates: Vec<_> = self.names.iter().filter_map(candidate).collect();
        match candidates.iter().max_by_key(|entry| entry.0) {
            None => Err(format!("`{}` names no {expected_kind}", self.quote_words(clause))),
            Some(best) if candidates.iter().any(|entry| entry.0 == best.0 && entry.1 != best.1) => {
                Err(format!("`{}` matches more than one {expected_kind}", self.quote_words(clause)))
            }
            Some((_, element, rest)) => Ok((*element, rest.clone())),
        }
    }

    /// Returns the operator and value that `rest` specifies for the attribute `id`, and removes
    /// their words from `rest`.
    fn parse_value(
        &self,
        id: AttributeId,
        clause: &[RequirementWord],
        rest: &mut Vec<RequirementWord>,
    ) -> Result<(UmlOperator, i32), String> {
        let name = self.design.format_attribute_name(id);
        match &self.design[id].kind {
            UmlType::Boolean => {
                take_word(rest, &["true", "真"]);
                self.reject_number(rest).map(|()| (UmlOperator::Equal, 1))
            }
            UmlType::Enumeration(literals) => {
                let found = (0..).zip(literals).filter_map(|(value, literal)| {
                    let literal = ElementName::new(literal, self.lexicon);
                    let found = literal.find_match(rest).filter(NameMatch::is_complete)?;
                    Some((value, found.term_count, remove_name(rest, &literal, &found)))
                });
                let (value, _, remaining) = found
                    .max_by_key(|item| item.1)
                    .ok_or(format!("it gives no literal for `{name}`"))?;
                *rest = remaining;
                Ok((UmlOperator::Equal, value))
            }
            UmlType::Integer | UmlType::Other(_) => {
                let index = rest.iter().position(is_number);
                let (index, value) = (index
                    .and_then(|item| Some((item, parse_integer(&rest[item].normal_form)?))))
                .ok_or(format!("it needs one integer for `{name}`"))?;
                let number = rest.remove(index);
                if rest.get(index).is_some_and(|word| word.is_in(UNITS)) {
                    let unit = rest.remove(index);
                    if let Some(other_unit) = self.units.find_conflict(id, &unit) {
                        return Err(format!(
                            "`{name}` has the unit `{}` here and `{other_unit}` elsewhere; \
                             write each number in the unit of the model",
                            unit.key
                        ));
                    }
                }
                let comparison =
                    COMPARISONS.iter().find_map(|item| Some((item.0, take_word(rest, item.1)?)));
                let Some((operator, word)) = comparison else {
                    return Ok((UmlOperator::Equal, value));
                };
                if clause
                    .iter()
                    .find(|item| !item.is_in(NEUTRAL))
                    .is_some_and(|item| item.range == number.range)
                {
                    return Err(format!("`{name}` must come before `{}`", word.normal_form));
                }
                take_word(rest, if word.is_in(&["least", "most"]) { &["at"] } else { &["than"] });
                let or_equal =
                    rest.iter().any(|word| word.is_in(&["equal", "equals", "等于", "="]));
                let operator = match operator {
                    UmlOperator::Greater if or_equal => UmlOperator::AtLeast,
                    UmlOperator::Less if or_equal => UmlOperator::AtMost,
                    operator => operator,
                };
                Ok((operator, value))
            }
        }
    }

    fn reject_number(&self, rest: &[RequirementWord]) -> Result<(), String> {
        match rest.iter().find(|word| is_number(word)) {
            Some(number) => {
                Err(format!("the number {} belongs to no integer attribute", number.normal_form))
            }
            None => Ok(()),
        }
    }

    /// Returns the element that the condition `clause` names, and the remaining words.
    fn find_condition_element(
        &self,
        clause: &[RequirementWord],
        allows_events: bool,
    ) -> Result<(ModelElement, Vec<RequirementWord>), String> {
        let kinds = if allows_events { "attribute, event or state" } else { "attribute or state" };
        self.find_element(clause, kinds, |element| match element {
            ModelElement::Attribute(_) => Some(2),
            ModelElement::Event(_) => allows_events.then_some(1),
            ModelElement::State(..) => Some(0),
        })
    }

    /// Returns whether every word of `clause` can be parsed as a state or a boolean attribute.
    fn is_state_predicate(&self, clause: &[RequirementWord]) -> bool {
        self.find_condition_element(clause, false).is_ok_and(|(element, rest)| {
            !matches!(element, ModelElement::Attribute(id) if self.design[id].kind != UmlType::Boolean)
                && self.find_unread_words(&rest, element, get_neutral_words(element)).is_empty()
        })
    }

    fn parse_condition_atom(
        &mut self,
        clause: &[RequirementWord],
        allows_events: bool,
    ) -> Result<ConditionAtom, String> {
        let design = self.design;
        let (element, mut rest) = self.find_condition_element(clause, allows_events)?;
        if let ModelElement::Event(id) = element
            && self.is_state_predicate(clause)
        {
            let (text, event) = (self.quote_words(clause), design.format_event_name(id));
            return Err(format!(
                "`{text}` matches both the event `{event}` and a state or attribute; \
                 write \"occurs\" for the event, or \"while\" for the other"
            ));
        }
        let is_negated = take_word(&mut rest, CONDITION_NEGATIONS).is_some();
        let fact = match element {
            ModelElement::Attribute(id) => {
                let (operator, value) = self.parse_value(id, clause, &mut rest)?;
                let test = match &design[id].kind {
                    UmlType::Boolean => UmlExpr::Attribute(id),
                    UmlType::Integer => UmlExpr::new_binary(
                        operator,
                        UmlExpr::Attribute(id),
                        UmlExpr::Constant(value),
                    ),
                    kind => UmlExpr::new_binary(
                        operator,
                        UmlExpr::Attribute(id),
                        UmlExpr::Literal(value, kind.format_value(value)),
                    ),
                };
                ConditionAtom::Predicate(if is_negated { test.into_negation() } else { test })
            }
            ModelElement::Event(id) if is_negated => {
                return Err(format!(
                    "the absence of `{}` is not supported as a condition",
                    design.format_event_name(id)
                ));
            }
            ModelElement::Event(id) => {
                self.reject_number(&rest).map(|()| ConditionAtom::EventDequeued(id))?
            }
            ModelElement::State(class, state) => self
                .reject_number(&rest)
                .map(|()| ConditionAtom::InState { class, state, negated: is_negated })?,
        };
        self.check_remaining_words(&rest, element, get_neutral_words(element));
        Ok(fact)
    }

    /// Returns the operation or assigned attribute that `clause` names, and the remaining words.
    fn find_decision(
        &self,
        clause: &[RequirementWord],
    ) -> Result<(Decision, ModelElement, Vec<RequirementWord>), String> {
        let design = self.design;
        let (element, rest) = self.find_element(
            clause,
            "operation or assigned attribute",
            |candidate| match candidate {
                ModelElement::Event(id) => design[id].is_call.then_some(1),
                ModelElement::Attribute(id) => {
                    design.has_action_for_decision(Decision::Attribute(id)).then_some(0)
                }
                ModelElement::State(..) => None,
            },
        )?;
        match element {
            ModelElement::Attribute(id) => Ok((Decision::Attribute(id), element, rest)),
            ModelElement::Event(id) => Ok((Decision::Call(id), element, rest)),
            ModelElement::State(..) => Err("a state is not supported as a response".into()),
        }
    }

    /// Returns the decision that `clause` names. Any other non-neutral word is recorded as unread.
    pub fn parse_decision(&mut self, clause: &[RequirementWord]) -> Result<Decision, String> {
        let (decision, element, rest) = self.find_decision(clause)?;
        self.check_remaining_words(&rest, element, &[]);
        Ok(decision)
    }

    /// Returns the decision in `clause`, its value, and whether the response is negated.
    fn parse_response(
        &mut self,
        clause: &[RequirementWord],
    ) -> Result<(Decision, i32, bool), String> {
        let (decision, element, mut rest) = self.find_decision(clause)?;
        let is_negated = take_word(&mut rest, RESPONSE_NEGATIONS).is_some();
        take_word(&mut rest, MODALS);
        // After a modal verb, 将 marks the object.
        take_word(&mut rest, &["将"]);
        let (value, neutral) = match decision {
            Decision::Attribute(id) => {
                let (UmlOperator::Equal, value) = self.parse_value(id, clause, &mut rest)? else {
                    let name = self.design.format_attribute_name(id);
                    return Err(format!("a response must give `{name}` one value"));
                };
                let is_false = self.design[id].kind == UmlType::Boolean
                    && take_word(&mut rest, &["false", "假"]).is_some();
                (if is_false { 0 } else { value }, ASSIGNMENT_NEUTRAL)
            }
            Decision::Call(_) => self.reject_number(&rest).map(|()| (1, CALL_NEUTRAL))?,
        };
        self.check_remaining_words(&rest, element, &[neutral]);
        Ok((decision, value, is_negated))
    }
}

/// Returns the lists of words that are neutral beside `element` in a condition.
fn get_neutral_words(element: ModelElement) -> &'static [&'static [&'static str]] {
    match element {
        ModelElement::Attribute(_) => &[CONDITION_NEUTRAL, TEST_NEUTRAL],
        ModelElement::Event(_) => &[CONDITION_NEUTRAL, OCCURRENCES, &["been"]],
        ModelElement::State(..) => &[CONDITION_NEUTRAL, STATE_NEUTRAL],
    }
}

/// Parses `text`, in which a comma must separate thousands: `1,5` is not 15.
fn parse_integer(text: &str) -> Option<i32> {
    text.split(',')
        .skip(1)
        .all(|group| group.len() == 3)
        .then(|| text.replace(',', "").parse().ok())?
}

pub fn is_number(word: &RequirementWord) -> bool {
    word.normal_form.ends_with(|character: char| character.is_ascii_digit())
}
