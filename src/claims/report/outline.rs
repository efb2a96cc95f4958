//! The human-readable report, as headings, paragraphs and tables.

use super::{
    AttributeValue, ClaimReport, ClaimsReport, ClaimsVerdict, CoverageGap, DependenceKind,
    DependenceReport, DependenceViolation, DesignTrace, Evidence, ProxyFinding, ProxyMeasurement,
    ProxyReport, RequirementsReport, SentenceVerdict,
};

pub enum OutlineBlock {
    Heading(String),
    Paragraph(String),
    Table(Vec<&'static str>, Vec<Vec<String>>),
    /// Runs to show side by side, each with its caption and lines.
    Runs(Vec<(String, Vec<String>)>),
    /// A run that is collapsed in HTML, and printed in text only with `--traces`.
    CollapsedRun(String, Vec<String>),
}

use OutlineBlock::{CollapsedRun, Heading, Paragraph, Runs, Table};

pub fn build_outline(report: &ClaimsReport) -> Vec<OutlineBlock> {
    let mut blocks = build_model_section(report);
    blocks.extend(report.requirements.iter().flat_map(build_keyword_section));
    blocks.extend(build_proxy_section(&report.proxies));
    blocks.extend(build_claim_section(&report.claims));
    blocks.extend(build_dependence_section(report));
    blocks.extend(build_completeness_section(report));
    blocks.extend(report.violations.iter().flat_map(build_violation_section));
    blocks.extend(report.iter_violated_requirements().flat_map(build_counterexample_section));
    blocks.extend([Heading("Result".into()), Paragraph(format_result(report))]);
    blocks.retain(|block| !matches!(block, Table(_, rows) if rows.is_empty()));
    blocks
}

fn format_list(items: &[String]) -> String {
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

fn build_model_section(report: &ClaimsReport) -> Vec<OutlineBlock> {
    let inputs: Vec<String> = report
        .inputs
        .iter()
        .map(|input| format!("{} {{{}}}", input.attribute, input.values.join(", ")))
        .collect();
    let lines =
        [("Decisions", &report.decisions), ("Protected", &report.protected), ("Inputs", &inputs)];
    let lines = lines.map(|(label, items)| format!("{label}: {}", format_list(items)));
    vec![Heading("Model".into()), Paragraph(lines.join("\n"))]
}

fn build_keyword_section(requirements: &RequirementsReport) -> Vec<OutlineBlock> {
    let (matched, unmatched): (Vec<_>, Vec<_>) =
        requirements.keywords.iter().partition(|entry| !entry.matches.is_empty());
    let keywords = matched.iter().map(|entry| {
        vec![entry.keyword.clone(), format!("{:.2}", entry.rank), format_list(&entry.matches)]
    });
    let matches = requirements.matches.iter().map(|entry| {
        let element = format!("{}{}", entry.element, if entry.partial { " (in part)" } else { "" });
        vec![
            element,
            entry.words.clone(),
            entry.sentence.line.to_string(),
            entry.sentence.text.clone(),
        ]
    });
    let unmatched = unmatched.iter().map(|entry| match entry.keyword.is_ascii() {
        true => entry.keyword.clone(),
        false => format!("{} ({})", entry.keyword, entry.english),
    });
    vec![
        Heading("Keywords".into()),
        Table(vec!["keyword", "rank", "matches"], keywords.collect()),
        Paragraph(format!("Matched nothing: {}", format_list(&unmatched.collect::<Vec<_>>()))),
        Table(vec!["element", "words", "line", "sentence"], matches.collect()),
    ]
}

fn build_proxy_section(proxies: &ProxyReport) -> Vec<OutlineBlock> {
    let mut blocks = vec![Heading("Proxies".into())];
    if !proxies.examined {
        blocks.push(Paragraph(
            "Proxies were not examined, since no data set was given (--data).".into(),
        ));
        return blocks;
    }
    let row = |entry: &ProxyMeasurement| {
        let finding = match entry.finding {
            ProxyFinding::Proxy => "proxy",
            ProxyFinding::BarelyVaries => "no proxy: P barely varies",
            ProxyFinding::NoProxy => "no proxy",
        };
        let cuts = proxies
            .columns
            .iter()
            .filter(|column| entry.columns.contains(&column.header))
            .flat_map(|entry| &entry.cuts);
        let column = entry.columns.iter().chain(cuts).cloned().collect::<Vec<_>>().join(" ");
        let [entropy, value] = [entry.measures.entropy, entry.metric.get_value(&entry.measures)]
            .map(|entry| format!("{entry:.4}"));
        vec![
            entry.protected.clone(),
            column,
            entropy,
            entry.metric.get_name().into(),
            value,
            entry.threshold.to_string(),
            finding.into(),
        ]
    };
    let header = vec!["protected P", "column", "H(P)", "metric", "value", "threshold", "finding"];
    blocks.push(Table(header, proxies.measures.iter().map(row).collect()));
    let mut notes = Vec::new();
    for entry in proxies.measures.iter().filter(|entry| entry.finding == ProxyFinding::BarelyVaries)
    {
        let note = format!(
            "{} barely varies: its own entropy is within the threshold, so any column would pass, and none counts as its proxy.",
            entry.protected
        );
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    for column in proxies.columns.iter().filter(|column| column.name.is_none()) {
        let (header, nearest) = (&column.header, column.nearest.as_deref());
        let hint = |name: &str| match proxies
            .columns
            .iter()
            .any(|entry| entry.name.as_deref() == Some(name))
        {
            true => format!(" The nearest name, `{name}`, has a column."),
            false => {
                format!(" The nearest name is `{name}`; map it with --column '{header}={name}'.")
            }
        };
        let hint = nearest.map(hint).unwrap_or_default();
        notes.push(format!("The column `{header}` matches no attribute.{hint}"));
    }
    if !proxies.without_column.is_empty() {
        notes.push(format!(
            "Not examined, since the data set has no column for: {}.",
            format_list(&proxies.without_column)
        ));
    }
    blocks.extend((!notes.is_empty()).then(|| Paragraph(notes.join("\n"))));
    blocks
}

fn build_claim_section(claims: &[ClaimReport]) -> Vec<OutlineBlock> {
    let row = |claim: &ClaimReport| {
        let verdict = match claim.verdict {
            ClaimsVerdict::Holds => "holds".into(),
            ClaimsVerdict::Violated => "violated".into(),
            ClaimsVerdict::Incomplete => {
                format!("incomplete: {}", claim.stopped.as_deref().unwrap_or(""))
            }
        };
        let lines: Vec<String> =
            claim.sentences.iter().map(|entry| entry.line.to_string()).collect();
        let origin = (!lines.is_empty()).then(|| lines.join(", "));
        [claim.name.clone(), verdict]
            .into_iter()
            .chain(origin)
            .chain([claim.formula.clone()])
            .collect()
    };
    let (required, pairs): (Vec<&ClaimReport>, Vec<&ClaimReport>) =
        claims.iter().partition(|entry| entry.kind.is_required());
    let mut blocks = vec![
        Heading("Claims".into()),
        Table(vec!["claim", "verdict", "formula"], pairs.iter().copied().map(row).collect()),
    ];
    let note = "A violated pair alone is not a violation: the dependences determine the result.";
    blocks.extend((!pairs.is_empty()).then(|| Paragraph(note.into())));
    blocks.extend(pairs.iter().filter_map(|entry| {
        Some(CollapsedRun(
            format!("{}: {}", entry.name, entry.formula),
            format_trace(entry.trace.as_ref()?),
        ))
    }));
    blocks.push(Table(
        vec!["claim", "verdict", "line", "requirement"],
        required.into_iter().map(row).collect(),
    ));
    blocks.extend(claims.is_empty().then(|| Paragraph("There are none.".into())));
    blocks
}

fn build_dependence_section(report: &ClaimsReport) -> Vec<OutlineBlock> {
    let row = |entry: &DependenceReport| {
        let dependence_kind = match entry.how {
            Some(DependenceKind::Direct) => {
                format!("direct, in {} of {} pairs", entry.differing, entry.pairs)
            }
            Some(DependenceKind::Flow) => {
                format!("by flow, in {} of {} pairs", entry.differing, entry.pairs)
            }
            None => "no".into(),
        };
        let remarks = [
            entry.protected.then(|| "protected".into()),
            (!entry.proxy_of.is_empty())
                .then(|| format!("proxy of {}", entry.proxy_of.join(" and "))),
            entry.explanatory.then(|| "explanatory".into()),
            entry.violation.then(|| "VIOLATION".into()),
        ];
        vec![
            entry.decision.clone(),
            entry.attribute.clone(),
            dependence_kind,
            remarks.into_iter().flatten().collect::<Vec<String>>().join(", "),
        ]
    };
    let rows = report.dependences.iter().map(row).collect();
    let combinations = report.combinations.iter().map(|entry| {
        let other = entry.shows_with.as_deref().unwrap_or("several other inputs");
        format!(
            "The dependence of {} on {} shows only in combination with {other}.",
            entry.decision, entry.attribute
        )
    });
    let mut blocks = vec![
        Heading("Dependences".into()),
        Table(vec!["decision", "attribute", "depends", "remarks"], rows),
    ];
    blocks.extend(combinations.reduce(|all, next| all + "\n" + &next).map(Paragraph));
    blocks
}

fn build_completeness_section(report: &ClaimsReport) -> Vec<OutlineBlock> {
    let gaps = &report.completeness;
    let row = |kind: &str, gap: &CoverageGap| {
        let kind = gap.line.map_or(kind.into(), |line| format!("line {line}"));
        vec![kind, gap.item.clone(), gap.cause.clone()]
    };
    let kinds = [("guard", &gaps.guards), ("decision", &gaps.decisions), ("", &gaps.sentences)];
    let rows: Vec<_> =
        kinds.iter().flat_map(|(kind, gaps)| gaps.iter().map(|gap| row(kind, gap))).collect();
    let block = if rows.is_empty() {
        Paragraph("Nothing.".into())
    } else {
        Table(vec!["kind", "item", "why"], rows)
    };
    vec![Heading("Not covered by a claim".into()), block]
}

fn format_assignments(settings: &[AttributeValue]) -> String {
    format_list(
        &settings
            .iter()
            .map(|assignment| format!("{} = {}", assignment.attribute, assignment.value))
            .collect::<Vec<_>>(),
    )
}

fn format_trace(trace: &DesignTrace) -> Vec<String> {
    let mut lines = vec![format!("inputs: {}", format_assignments(&trace.inputs))];
    for (index, step) in trace.steps.iter().enumerate() {
        lines.extend((trace.cycle_start == Some(index)).then(|| "start of the cycle:".into()));
        for (part, transition) in step.transitions.iter().enumerate() {
            let number = if part == 0 { (index + 1).to_string() } else { String::new() };
            lines.push(format!("{number:>3}  {transition}"));
        }
        lines.extend(
            (!step.changes.is_empty())
                .then(|| format!("       now {}", format_assignments(&step.changes))),
        );
    }
    lines.extend(
        (trace.cycle_start == Some(trace.steps.len()))
            .then(|| "terminal state: no transition is enabled".into()),
    );
    lines
}

fn build_violation_section(violation: &DependenceViolation) -> Vec<OutlineBlock> {
    let DependenceViolation { decision, attribute, together_with, through, .. } = violation;
    let source = together_with
        .as_ref()
        .map_or(attribute.clone(), |other| format!("{attribute} together with {other}"));
    let format_evidence = |Evidence { protected, proxy }: &Evidence| match proxy {
        Some(entry) => {
            let (metric, value) =
                (entry.metric.get_name(), entry.metric.get_value(&entry.measures));
            format!(
                "{source} is a proxy of the protected {protected}: {metric} {value:.4}, threshold {}.",
                entry.threshold
            )
        }
        None => format!("{attribute} is protected."),
    };
    let dependence_kind = violation.how.map(|dependence_kind| match dependence_kind {
        DependenceKind::Direct => "The dependence is direct.".into(),
        DependenceKind::Flow if through.is_empty() => "The dependence is by flow.".into(),
        DependenceKind::Flow => {
            format!("The dependence is by flow, through {}.", format_list(through))
        }
    });
    let lines: Vec<String> =
        violation.grounds.iter().map(format_evidence).chain(dependence_kind).collect();
    let runs = violation.runs.iter().map(|run| {
        let input = run.trace.inputs.iter().filter(|entry| entry.attribute == *attribute).cloned();
        let (input, all) =
            (format_assignments(&input.collect::<Vec<_>>()), run.outcomes.join(", "));
        let caption = match run.settles {
            true => format!(
                "With {input}, the outcomes are {{{all}}}. This run ends with {}:",
                run.ends_with
            ),
            false => format!(
                "With {input}, no run terminates, and {{{all}}} recur. This run reaches {}:",
                run.ends_with
            ),
        };
        (caption, format_trace(&run.trace))
    });
    vec![
        Heading(format!("Violation: {decision} depends on {source}")),
        Paragraph(lines.join("\n")),
        Runs(runs.collect()),
    ]
}

fn build_counterexample_section(claim: &ClaimReport) -> Vec<OutlineBlock> {
    let quotes =
        claim.sentences.iter().map(|sentence| format!("Line {}: {}", sentence.line, sentence.text));
    let lines: Vec<String> = quotes.chain([format!("As LTL: {}", claim.promela)]).collect();
    let run = claim.trace.iter().map(|trace| ("Counterexample:".into(), format_trace(trace)));
    vec![
        Heading(format!("Violation of {}: {}", claim.name, claim.formula)),
        Paragraph(lines.join("\n")),
        Runs(run.collect()),
    ]
}

fn format_result(report: &ClaimsReport) -> String {
    let count = report.violations.len() + report.iter_violated_requirements().count();
    let mut lines = vec![match report.compute_verdict() {
        ClaimsVerdict::Violated if count == 1 => "1 violation.".into(),
        ClaimsVerdict::Violated => format!("{count} violations."),
        ClaimsVerdict::Incomplete => "No violation was found, but the check is incomplete.".into(),
        ClaimsVerdict::Holds => "No violation.".to_string(),
    }];
    for name in report.inputs.iter().filter(|input| !input.exact).map(|input| &input.attribute) {
        lines.push(format!(
            "The values of {name} are only samples, since the design uses it in arithmetic. List the relevant values with --values, or mark the attribute as derived."
        ));
    }
    for sentence in &report.sentences {
        let Some(cause) = &sentence.cause else { continue };
        let is_unchecked = sentence.verdict == SentenceVerdict::Unchecked;
        let verdict = if is_unchecked { "unchecked" } else { "incomplete" };
        lines.push(format!("Line {} is {verdict}: {cause}.\n  {}", sentence.line, sentence.text));
    }
    if report.requirements.as_ref().is_some_and(|entry| !entry.ignored.is_empty()) {
        lines.push(
            "Reword an unread word, or map it with --glossary, as in `servo = system`.".into(),
        );
    }
    let descriptions = report.sentences.iter().filter(|entry| !entry.normative);
    let mut descriptions: Vec<String> = descriptions.map(|entry| entry.line.to_string()).collect();
    descriptions.dedup();
    if !descriptions.is_empty() {
        let numbers = format_list(&descriptions);
        lines.push(format!(
            "Classified as descriptions, and not checked: the sentences on lines {numbers}."
        ));
    }
    if !report.unsent_events.is_empty() {
        lines.push(format!(
            "Nothing sends {}, so some transitions were never explored. Add a class that sends them.",
            format_list(&report.unsent_events)
        ));
    }
    for name in &report.proxies.without_cut {
        lines.push(format!(
            "The column of {name} has too many values for proxy detection. Group them with --cut {name}=N,…"
        ));
    }
    let ProxyReport { examined, without_column, .. } = &report.proxies;
    let unexamined =
        report.protected.iter().filter(|entry| !examined || without_column.contains(entry));
    let unexamined: Vec<String> = unexamined.cloned().collect();
    if !unexamined.is_empty() {
        lines.push(format!("Proxies of {} were not examined.", format_list(&unexamined)));
    }
    let is_used = |name: &&String| {
        report.has_non_explanatory_dependence(name) && !report.protected.contains(name)
    };
    let used: Vec<String> = without_column.iter().filter(is_used).cloned().collect();
    lines.extend((!used.is_empty()).then(|| {
        format!(
            "Not examined as proxies, although a decision depends on them: {}.",
            format_list(&used)
        )
    }));
    lines.extend(report.lacks_columns().then(|| {
        "If the data set has such a column under another name, use --column HEADER=NAME.".into()
    }));
    lines.push(format!(
        "{} claims, {} states, {:.2} s.",
        report.claims.len(),
        report.states,
        report.seconds.total
    ));
    lines.join("\n")
}
