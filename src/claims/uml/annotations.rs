//! Parses the tagged values of «critical» and «interpretation domain». They are free text, in which
//! only the names and their order are significant.

use super::ast::{SpannedText, Stereotype};
use super::{AttributeId, ClassId, Decision, Design, UmlType};
use crate::claims::{InputResult, Metric, create_input_error, normalise_name};
use crate::diagnostics::Diagnostic;

const STEREOTYPES: [&str; 4] =
    ["critical", "interpretationdomain", "individualfairness", "indvidualfairness"];
const TAGS: [&str; 7] = [
    "protectedData",
    "senDecisions",
    "sensitiveDecisions",
    "expData",
    "explanatoryData",
    "metric",
    "threshold",
];

#[derive(Debug, Default)]
pub struct Annotations {
    /// The protected names, which need not be attributes.
    pub protected: Vec<String>,
    pub policies: Vec<FairnessPolicy>,
    /// Pairs of an attribute and a decision that may depend on it. `None` stands for every
    /// decision.
    pub explanatory: Vec<(AttributeId, Option<Decision>)>,
}

/// One «interpretation domain».
#[derive(Debug, Default)]
pub struct FairnessPolicy {
    pub decisions: Vec<Decision>,
    pub metric: Option<Metric>,
    pub threshold: Option<f64>,
}

impl Annotations {
    pub fn iter_decisions(&self) -> impl Iterator<Item = Decision> {
        self.policies.iter().flat_map(|policy| policy.decisions.iter().copied())
    }

    pub fn is_explanatory(&self, attribute: AttributeId, decision: Decision) -> bool {
        [None, Some(decision)]
            .iter()
            .any(|&candidate| self.explanatory.contains(&(attribute, candidate)))
    }

    /// Returns the policy that names `decision`, or else the first policy.
    pub fn find_policy(&self, decision: Decision) -> Option<&FairnessPolicy> {
        let mut policies = self.policies.iter();
        policies.find(|policy| policy.decisions.contains(&decision)).or(self.policies.first())
    }
}

pub fn is_stereotype(name: &str) -> bool {
    STEREOTYPES.contains(&normalise_name(name).as_str())
}

pub fn is_tag(name: &str) -> bool {
    TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name))
}

fn split_names(value: &SpannedText) -> impl Iterator<Item = SpannedText> {
    let is_name_character =
        |character: char| character.is_alphanumeric() || character == '_' || character == '.';
    let names = value
        .text
        .split(move |character| !is_name_character(character))
        .map(|name| name.trim_matches('.'))
        .filter(|name| !name.is_empty());
    names.map(|name| SpannedText { text: name.into(), span: value.span })
}

pub fn parse_annotations(
    stereotypes: &[Stereotype],
    design: &Design,
    warnings: &mut Vec<Diagnostic>,
) -> InputResult<Annotations> {
    let (mut annotations, mut explanatory_lists) = (Annotations::default(), Vec::new());
    for Stereotype { class, tags } in stereotypes {
        let class = design.iter_class_ids().find(|&id| Some(&design[id].name) == class.as_ref());
        let (mut policy, mut explanatory) = (FairnessPolicy::default(), Vec::new());
        for (tag, value) in tags {
            let unqualified = value.text.trim_matches(|character: char| {
                character.is_whitespace() || "()\"".contains(character)
            });
            match tag.text.to_lowercase().as_str() {
                "protecteddata" => {
                    for name in split_names(value) {
                        check_qualifier(&name, design)?;
                        warnings.extend(check_spelling(&name, design));
                        if !annotations.protected.contains(&name.text) {
                            annotations.protected.push(name.text);
                        }
                    }
                }
                "sendecisions" | "sensitivedecisions" => {
                    for name in split_names(value) {
                        policy.decisions.extend(resolve_member(&name, "decision", class, design)?);
                    }
                }
                "expdata" | "explanatorydata" => {
                    for name in split_names(value) {
                        explanatory.extend(resolve_member(
                            &name,
                            "explanatory item",
                            class,
                            design,
                        )?);
                    }
                }
                "metric" | "threshold" if unqualified.is_empty() => {}
                "metric" => match unqualified.parse() {
                    Ok(metric) => policy.metric = Some(metric),
                    Err(message) => return create_input_error(value.span, message),
                },
                "threshold" => match Metric::parse_threshold(unqualified) {
                    Ok(threshold) => policy.threshold = Some(threshold),
                    Err(message) => return create_input_error(value.span, message),
                },
                _ => {
                    let message = format!("the tagged value `{}` is not supported", tag.text);
                    let error = Diagnostic::new_error(tag.span, message);
                    return Err(error.with_suggestion(&tag.text, TAGS).into());
                }
            }
        }
        explanatory_lists.push((explanatory, policy.decisions.clone()));
        if !policy.decisions.is_empty() || policy.metric.is_some() || policy.threshold.is_some() {
            annotations.policies.push(policy);
        }
    }
    for (items, decisions) in explanatory_lists {
        let pairs = pair_explanatory_items(&items, &decisions, &annotations, design);
        annotations.explanatory.extend(pairs);
    }
    Ok(annotations)
}

/// Returns the explanatory pairs in `items`, where attributes precede the decisions that they
/// explain. Attributes without a following decision are paired with `default_decisions`.
fn pair_explanatory_items(
    items: &[Decision],
    default_decisions: &[Decision],
    annotations: &Annotations,
    design: &Design,
) -> Vec<(AttributeId, Option<Decision>)> {
    let (mut pairs, mut attributes, mut are_paired) = (Vec::new(), Vec::new(), false);
    for &item in items {
        let is_result =
            |id: AttributeId| design[id].is_derived && design.has_action_for_decision(item);
        match item {
            Decision::Attribute(id)
                if attributes.is_empty()
                    || !annotations.iter_decisions().any(|annotated| annotated == item)
                        && !is_result(id) =>
            {
                if std::mem::take(&mut are_paired) {
                    attributes.clear();
                }
                attributes.push(id);
            }
            _ => {
                pairs.extend(attributes.iter().map(|&id| (id, Some(item))));
                are_paired = true;
            }
        }
    }
    for id in attributes.into_iter().filter(|_| !are_paired) {
        pairs.extend(default_decisions.iter().map(|&decision| (id, Some(decision))));
        pairs.extend(default_decisions.is_empty().then_some((id, None)));
    }
    pairs
}

/// Returns the attributes and operations named `text`: only the member of `class` if it has one,
/// and otherwise all. `role` is for error messages.
fn resolve_member(
    SpannedText { text, span }: &SpannedText,
    role: &str,
    class: Option<ClassId>,
    design: &Design,
) -> InputResult<Vec<Decision>> {
    let attributes = design.iter_attribute_ids().map(|id| {
        let member = &design[id];
        (Decision::Attribute(id), member.owner, member.name.as_str())
    });
    let operations = design.iter_event_ids().filter(|&id| design[id].is_call).map(|id| {
        let member = &design[id];
        (Decision::Call(id), member.receiver, member.name.as_str())
    });
    let members: Vec<_> = attributes.chain(operations).collect();
    let is_named = |&&(_, owner, name): &&(Decision, ClassId, &str)| {
        text == name || text.split_once('.') == Some((&design[owner].name, name))
    };
    let mut found: Vec<_> = members.iter().filter(is_named).collect();
    if found.iter().any(|member| Some(member.1) == class) {
        found.retain(|member| Some(member.1) == class);
    }
    if found.is_empty() {
        let message =
            format!("the {role} `{text}` is invalid: it is neither an attribute nor an operation");
        let member_names = members.iter().map(|member| member.2);
        return Err(Diagnostic::new_error(*span, message)
            .with_suggestion(text, member_names)
            .into());
    }
    match found
        .iter()
        .map(|member| design.get_decision_type(member.0))
        .find(|member| matches!(member, UmlType::Other(_)))
    {
        Some(_) if role == "decision" => create_input_error(
            *span,
            format!("the decision `{text}` is not a boolean, an integer or an enumeration"),
        ),
        _ => Ok(found.iter().map(|member| member.0).collect()),
    }
}

/// Rejects a protected name `Class.attribute` whose attribute exists only in other classes.
fn check_qualifier(SpannedText { text, span }: &SpannedText, design: &Design) -> InputResult<()> {
    let find_attribute =
        |name| design.iter_attribute_ids().find(|&id| design.is_attribute_name(name, id));
    match text.rsplit_once('.').and_then(|(_, name)| find_attribute(name)) {
        Some(id) if find_attribute(text).is_none() => {
            let (class, name) = (&design[design[id].owner].name, &design[id].name);
            let message = format!("the protected `{text}` is not an attribute of that class");
            let help = format!("write `{class}.{name}` or `{name}`");
            Err(Diagnostic::new_error(*span, message).with_help(help).into())
        }
        _ => Ok(()),
    }
}

/// Returns a warning if the protected name `text` is similar to an attribute without matching one.
/// A protected name need not be an attribute, so a typo is not an error.
fn check_spelling(SpannedText { text, span }: &SpannedText, design: &Design) -> Option<Diagnostic> {
    let mut attribute_names = design.attributes.iter().map(|attribute| attribute.name.as_str());
    let warning =
        Diagnostic::new_warning(*span, format!("the protected `{text}` is not an attribute"))
            .with_suggestion(text, attribute_names.clone());
    let unqualified = normalise_name(text.rsplit('.').next()?);
    (warning.help.is_some() && !attribute_names.any(|name| normalise_name(name) == unqualified))
        .then_some(warning)
}
