//! Claims from UML models, requirements and data sets.

mod file_formats;
mod sentences;

use std::path::Path;

use lariat::claims::report::{
    ClaimKind, ClaimsReport, ClaimsVerdict, DependenceKind, ProxyFinding,
};
use lariat::claims::{self, ClaimsError, ClaimsInputs, InputFile, Metric, ModelDiagnostics};
use lariat::verify::VerifyOptions;

pub fn read_project_file(path: &str) -> InputFile {
    let bytes = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    InputFile { path: path.into(), bytes }
}

fn create_file(name: &str, bytes: impl AsRef<[u8]>) -> Option<InputFile> {
    Some(InputFile { path: name.into(), bytes: bytes.as_ref().into() })
}

fn load_test_model(name: &str) -> ClaimsInputs {
    ClaimsInputs::from_model(read_project_file(&format!("tests/models/uml/{name}")))
}

fn apply_edits(mut inputs: ClaimsInputs, edits: &[(&str, &str)]) -> ClaimsInputs {
    for (from, to) in edits {
        let text = String::from_utf8(inputs.model.bytes).unwrap();
        assert!(text.contains(from), "{from}");
        inputs.model.bytes = text.replacen(from, to, 1).into();
    }
    inputs
}

pub fn load_case(name: &str, edition: &str, language: &str) -> ClaimsInputs {
    let part = |part: &str| read_project_file(&format!("models/uml/{name}/{part}"));
    ClaimsInputs {
        requirements: Some(part(&format!("requirements.{language}.md"))),
        glossary: ["scholarship", "delivery", "lift", "servo"]
            .contains(&name)
            .then(|| part("glossary.txt")),
        data: Some(part("synthetic.csv")),
        ..ClaimsInputs::from_model(part(&format!("{edition}.puml")))
    }
}

fn try_run_analysis(inputs: &ClaimsInputs) -> Result<ClaimsReport, String> {
    let (settings, mut messages) = (
        VerifyOptions { thread_count: Some(2), ..VerifyOptions::default() },
        ModelDiagnostics::default(),
    );
    claims::analyse_design(inputs, &settings, &mut messages, &mut |_, _| {}).map_err(|error| {
        match error {
            ClaimsError::Input(diagnostic) => diagnostic.render_with_excerpt(&messages.sources),
            other => panic!("{other}"),
        }
    })
}

fn run_analysis(inputs: &ClaimsInputs) -> ClaimsReport {
    try_run_analysis(inputs).unwrap_or_else(|message| panic!("{message}"))
}

#[track_caller]
fn assert_input_error(inputs: &ClaimsInputs, parts: &[&str]) {
    let message = try_run_analysis(inputs).expect_err(parts[0]);
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} in {message}");
}

fn collect_formulas(report: &ClaimsReport) -> Vec<&str> {
    let mut formulas: Vec<&str> =
        report.claims.iter().map(|claim| claim.formula.as_str()).collect();
    formulas.sort();
    formulas
}

/// Returns a sorted one-line summary of each violation in `report`.
fn summarise_violations(report: &ClaimsReport) -> Vec<String> {
    let dependences = report
        .violations
        .iter()
        .map(|entry| format!("{} {} {:?}", entry.decision, entry.attribute, entry.how));
    let claims = report
        .iter_violated_requirements()
        .map(|entry| format!("{} {:?}", entry.decision, entry.kind));
    let mut faults: Vec<String> = dependences.chain(claims).collect();
    faults.sort();
    faults
}

#[test]
fn faulty_variants_violate_claims_and_corrected_variants_hold_in_both_languages() {
    let cases: [(&str, &[&str]); 5] = [
        ("loan", &["riskAnalysis() partTime Some(Direct)"]),
        ("scholarship", &["points height Some(Direct)", "scholarship height Some(Flow)"]),
        ("delivery", &["freeDelivery postcode Some(Direct)"]),
        ("lift", &["closeDoors() Converse", "moveUp() Converse"]),
        ("servo", &["tiltAft() Response"]),
    ];
    for (name, expected) in cases {
        for (edition, expected) in [("faulty", expected), ("corrected", &[])] {
            let [english, chinese] =
                ["en", "zh"].map(|item| run_analysis(&load_case(name, edition, item)));
            assert_eq!(collect_formulas(&english), collect_formulas(&chinese), "{name}");
            for report in [english, chinese] {
                assert_eq!(summarise_violations(&report), expected, "{name} {edition}");
                assert_eq!(report.compute_verdict() == ClaimsVerdict::Holds, expected.is_empty());
                assert!(
                    report
                        .claims
                        .iter()
                        .all(|item| item.trace.is_some()
                            == (item.verdict == ClaimsVerdict::Violated))
                );
            }
        }
    }
}

#[test]
fn input_enumeration_and_ltl_search_give_same_verdicts() {
    for mut inputs in [
        load_case("scholarship", "faulty", "en"),
        load_test_model("parallel_regions.puml"),
        load_test_model("permit.uml"),
    ] {
        let verdicts = |inputs: &ClaimsInputs| {
            run_analysis(inputs).claims.iter().map(|claim| claim.verdict).collect::<Vec<_>>()
        };
        let enumerated_verdicts = verdicts(&inputs);
        inputs.options.search_each = true;
        assert_eq!(enumerated_verdicts, verdicts(&inputs));
        assert!(enumerated_verdicts.contains(&ClaimsVerdict::Violated));
    }
}

#[test]
fn two_runs_of_violation_differ_only_in_its_attribute() {
    let report = run_analysis(&load_test_model("permit.uml"));
    let [violation] = &report.violations[..] else { panic!("{:?}", report.violations) };
    assert_eq!(
        (violation.how, &violation.through[..]),
        (Some(DependenceKind::Flow), &["score".to_string()][..])
    );
    let inputs = |run: usize| {
        violation.runs[run].trace.inputs.iter().map(|entry| &*entry.value).collect::<Vec<_>>()
    };
    assert_eq!([inputs(0), inputs(1)], [["64", "true"], ["65", "true"]]);
    assert_eq!([&violation.runs[0].ends_with, &violation.runs[1].ends_with], ["true", "false"]);
    let entries =
        report.dependences.iter().map(|entry| (&*entry.attribute, entry.depends, entry.violation));
    assert_eq!(
        entries.collect::<Vec<_>>(),
        [("age", true, true), ("resident", true, false), ("religion", false, false)]
    );
    assert!(report.to_text(false).contains("Proxies were not examined"));
    assert!(report.to_html("a < b").contains("[age &lt; 65]"));
    assert_eq!(report.completeness.guards[0].cause, "its attribute is explanatory");
}

#[test]
fn actions_execute_in_uml_order() {
    let cases: [(&str, [&[&str]; 2]); 2] = [
        ("actions_in_order.puml", [&["129"], &["12345"]]),
        ("parallel_regions.puml", [&["1"], &["123", "213"]]),
    ];
    for (name, expected) in cases {
        let report = run_analysis(&apply_edits(
            load_test_model(name),
            &[("senDecisions", "protectedData = armed, senDecisions")],
        ));
        let outcomes: Vec<_> =
            report.violations[0].runs.iter().map(|run| run.outcomes.clone()).collect();
        assert_eq!(outcomes, expected, "{name}");
    }
}

#[test]
fn non_terminating_design_has_its_recurring_values_as_outcomes() {
    let report = run_analysis(&load_test_model("never_settles.puml"));
    assert_eq!(summarise_violations(&report), ["granted gender Some(Direct)"]);
    assert!(report.violations[0].runs.iter().all(|run| !run.settles));
}

#[test]
fn masked_dependence_generates_claims_over_both_attributes() {
    let report = run_analysis(&load_test_model("exclusive_or.puml"));
    assert_eq!(report.combinations[0].shows_with.as_deref(), Some("member"));
    let granted = report
        .claims
        .iter()
        .filter(|item| item.verdict == ClaimsVerdict::Holds && item.formula.contains("== true"));
    let granted: Vec<_> =
        granted.map(|item| (item.kind, item.formula.split(" ->").next().unwrap())).collect();
    assert_eq!(
        granted,
        ["(gender && !member)", "(!gender && member)"].map(|item| (ClaimKind::Combination, item))
    );
}

#[test]
fn two_inputs_can_form_joint_proxy() {
    let mut inputs = apply_edits(
        load_test_model("exclusive_or.puml"),
        &[("protectedData = gender", "protectedData = caste")],
    );
    inputs.data = create_file("data.csv", "caste,gender,member\na,0,0\nb,0,1\nb,1,0\na,1,1\n");
    let report = run_analysis(&inputs);
    assert!(report.dependences.iter().all(|dependence| !dependence.violation));
    assert_eq!(report.violations[0].together_with.as_deref(), Some("member"));
}

#[test]
fn data_that_reaches_guard_only_through_effects_is_input() {
    let edits = [("age &lt; 65", "true"), ("score++", "score = age - 63")];
    let mut inputs = apply_edits(load_test_model("permit.uml"), &edits);
    assert_eq!(summarise_violations(&run_analysis(&inputs)), Vec::<String>::new());
    assert_eq!(run_analysis(&inputs).compute_verdict(), ClaimsVerdict::Incomplete);
    inputs.options.values.push(("age".into(), vec!["30".into(), "70".into()]));
    assert_eq!(summarise_violations(&run_analysis(&inputs)), ["issuePermit() age Some(Flow)"]);
}

#[test]
fn dependence_on_derived_protected_attribute_is_violation() {
    let report =
        run_analysis(&apply_edits(load_test_model("permit.uml"), &[("(age, religion)", "score")]));
    assert_eq!(summarise_violations(&report), ["issuePermit() score Some(Direct)"]);
}

#[test]
fn protected_attribute_is_input_even_if_it_is_read_only_assigned_or_inherited() {
    let policy = ("(gender)", "(resident), senDecisions = (granted)");
    let declaration = "  resident : boolean\n";
    let inherited =
        ("class Desk {", "class Person {\nresident : boolean\n}\nclass Desk extends Person {");
    let cases: [&[(&str, &str)]; 3] = [
        &[policy, (declaration, "{readOnly} resident : boolean = false\n")],
        &[policy, (" && resident", ""), ("granted = true", "granted = resident; resident = true")],
        &[policy, (declaration, ""), inherited, ("(resident)", "(Person.resident)")],
    ];
    for edits in cases {
        let report = run_analysis(&apply_edits(load_test_model("desk.puml"), edits));
        assert_eq!(report.compute_verdict(), ClaimsVerdict::Violated, "{edits:?}");
    }
    let misspelt_class =
        apply_edits(load_test_model("desk.puml"), &[("(gender)", "(Dsk.resident)")]);
    assert_input_error(&misspelt_class, &["`Dsk.resident`", "write `Desk.resident`"]);
}

#[test]
fn published_example_sentence_yields_keyword_and_four_claims() {
    let traditional =
        "每個被接受的貸款請求都要根據申請人的信用記錄和存款進行風險分析，再決定是否批準。";
    let simplified =
        "每个被接受的贷款请求都要根据申请人的信用记录和存款进行风险分析，再决定是否批准。";
    let files = [
        (traditional.as_bytes().to_vec(), None, "風險分析"),
        (encoding_rs::BIG5.encode(traditional).0.into(), Some(encoding_rs::BIG5), "風險分析"),
        (encoding_rs::GBK.encode(simplified).0.into(), Some(encoding_rs::GBK), "风险分析"),
    ];
    for (bytes, encoding, keyword) in files {
        let mut inputs = ClaimsInputs {
            requirements: create_file("r.txt", bytes),
            data: None,
            ..load_case("loan", "faulty", "zh")
        };
        inputs.options.encoding = encoding;
        let report = run_analysis(&inputs);
        let keywords = &report.requirements.as_ref().unwrap().keywords;
        assert_eq!(
            keywords.iter().find(|item| item.keyword == keyword).unwrap().matches,
            ["riskAnalysis()"]
        );
        let guards = ["!(saving >= 1000)", "!creditHistory", "(saving >= 1000)", "creditHistory"];
        assert_eq!(
            collect_formulas(&report),
            guards.map(|item| format!("{item} -> <>(queued(riskAnalysis()))"))
        );
        // The dependence is found although no sentence names `partTime`.
        assert!(report.dependences.iter().any(|item| item.attribute == "partTime" && item.depends));
    }
}

#[test]
fn behavioural_sentences_are_read_or_reported() {
    let readings = [
        (
            "The lift shall move up only when it is not overloaded.",
            "queued(moveUp()) only when !overloaded",
            false,
        ),
        ("只有在未超载时，电梯才能向上移动。", "queued(moveUp()) only when !overloaded", false),
        (
            "R7: If overloaded, the lift must not move up.",
            "queued(moveUp()) never when overloaded",
            false,
        ),
        (
            "| R8 | The lift shall not move down while overloaded. |",
            "queued(moveDown()) never when overloaded",
            true,
        ),
        (
            "The doors shall open only when travelling.",
            "queued(openDoors()) only when in(Travelling)",
            true,
        ),
    ];
    for (sentence, formula, holds) in readings {
        let report = run_analysis(&ClaimsInputs {
            requirements: create_file("r.md", sentence),
            ..load_case("lift", "faulty", "en")
        });
        let required = report.claims.iter().filter(|claim| claim.kind.is_required());
        let required: Vec<_> = required
            .map(|claim| (&*claim.formula, claim.verdict == ClaimsVerdict::Holds))
            .collect();
        assert_eq!(required, [(formula, holds)], "{sentence}");
    }
    let unread = [
        ("When smoke is detected, the lift shall sound the alarm.", "`smoke is detected` names no"),
        ("When overloaded, the lift shall sound the alarm within 5 seconds.", "the number 5"),
        ("When overloaded, the lift shall sound the alarm unless it is standing.", "`unless`"),
    ];
    for (sentence, cause) in unread {
        let report = run_analysis(&ClaimsInputs {
            requirements: create_file("r.md", sentence),
            ..load_case("lift", "faulty", "en")
        });
        assert_eq!(report.compute_verdict(), ClaimsVerdict::Incomplete);
        assert!(
            report.completeness.sentences[0].cause.contains(cause),
            "{:?}",
            report.completeness
        );
    }
}

#[test]
fn metrics_match_reference_values() {
    let mut inputs = load_test_model("permit.uml");
    inputs.data = create_file("data.csv", "religion,resident\na,1\na,1\na,0\nb,0\n");
    let measures = run_analysis(&inputs).proxies.measures[0].measures;
    let expected = [0.811278, 0.5, 0.616311, (1f64 / 3.0).sqrt()];
    let found =
        [measures.entropy, measures.conditional_entropy, measures.normalised, measures.cramers_v];
    assert!(
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5),
        "{found:?}"
    );
    let findings = [
        (Metric::ConditionalEntropy, 0.5, ProxyFinding::Proxy),
        (Metric::ConditionalEntropy, 0.9, ProxyFinding::BarelyVaries),
        (Metric::NormalisedConditionalEntropy, 0.5, ProxyFinding::NoProxy),
        (Metric::CramersV, 0.5, ProxyFinding::Proxy),
    ];
    for (metric, threshold, finding) in findings {
        (inputs.options.metric, inputs.options.threshold) = (Some(metric), Some(threshold));
        assert_eq!(run_analysis(&inputs).proxies.measures[0].finding, finding);
    }
}

#[test]
fn csv_format_variants_give_same_measures() {
    let clean = "religion,age\na,30\na,41.5\nb,70\nb,64\nb,80\n";
    let measured = |bytes: &[u8]| {
        let report = run_analysis(&ClaimsInputs {
            data: create_file("data.csv", bytes),
            ..load_test_model("permit.uml")
        });
        report
            .proxies
            .measures
            .iter()
            .map(|measurement| (measurement.measures.rows, measurement.measures.normalised))
            .collect::<Vec<_>>()
    };
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        clean.replace(',', ";").replace('.', ",").into_bytes(),
        clean.replace(',', "\t").replace('\n', "\r").into_bytes(),
        clean.to_uppercase().replacen('B', "b ", 1).into_bytes(),
        format!("\u{feff}Survey, 2024\n\n{}", clean.replace('\n', "\r\n,\r\n")).into_bytes(),
        clean.replacen("b,", "ｂ.,", 1).into_bytes(),
        format!("{clean}Total,285.5\n").into_bytes(),
        utf16,
    ];
    variants.iter().for_each(|bytes| assert_eq!(measured(bytes), measured(clean.as_bytes())));
    for (from, to, cause) in
        [("70", "old", "data.csv:4: `old`"), ("70", "7,0", "data.csv:4: the row has 3")]
    {
        assert_input_error(
            &ClaimsInputs {
                data: create_file("data.csv", clean.replace(from, to)),
                ..load_test_model("permit.uml")
            },
            &[cause],
        );
    }
    let mut inputs = ClaimsInputs {
        data: create_file("data.csv", clean.replace("age", "agee")),
        ..load_test_model("permit.uml")
    };
    assert_eq!(run_analysis(&inputs).proxies.columns[1].nearest.as_deref(), Some("age"));
    inputs.options.columns.push(("agee".into(), "age".into()));
    assert_eq!(run_analysis(&inputs).proxies.columns[1].cuts, [">= 65"]);
}

#[test]
fn data_set_without_protected_column_gives_incomplete() {
    let mut inputs = load_case("scholarship", "faulty", "en");
    let data = inputs.data.as_mut().unwrap();
    data.bytes = String::from_utf8_lossy(&data.bytes).replace("gender,", "sex,").into();
    assert_eq!(run_analysis(&inputs).compute_verdict(), ClaimsVerdict::Incomplete);
    inputs.options.columns.push(("sex".into(), "gender".into()));
    assert_eq!(run_analysis(&inputs).compute_verdict(), ClaimsVerdict::Violated);
}

#[test]
fn xmi_boolean_accepts_digits() {
    let inputs =
        apply_edits(load_test_model("permit.uml"), &[("isDerived=\"true\"", "isDerived=\"1\"")]);
    assert_eq!(run_analysis(&inputs).inputs.len(), 2);
}

#[test]
fn unsupported_features_and_unknown_names_are_rejected() {
    let xmi_cases: [(&str, &str, &[&str]); 11] = [
        ("name=\"issuePermit\"", "name=\"issuePermit\" precondition=\"young\"", &["precondition"]),
        (
            "name=\"Start\"",
            "name=\"Start\" kind=\"deepHistory\"",
            &["deepHistory pseudostate `Start`"],
        ),
        ("<entry ", "<doActivity name=\"poll\"/><entry ", &["doActivity `poll` in `Waiting`"]),
        ("uml:SignalEvent", "uml:TimeEvent", &["TimeEvent"]),
        ("score++", "while (true) score++", &["`while` is not supported", "permit.uml:18"]),
        ("score++", "issuePermit(3)", &["arguments of `issuePermit`"]),
        (
            "resident &amp;",
            "residnet &amp;",
            &["no attribute `residnet`", "did you mean `resident`"],
        ),
        ("s>(issuePermit())", "s>(issuePermits)", &["is invalid", "did you mean `issuePermit`"]),
        ("\"conditionalEntropy\"", "\"gini\"", &["unknown metric `gini`"]),
        ("target=\"end\"", "target=\"nowhere\"", &["`nowhere` is not in this file"]),
        ("</uml:Model>", "", &["not well-formed"]),
    ];
    for (from, to, parts) in xmi_cases {
        assert_input_error(&apply_edits(load_test_model("permit.uml"), &[(from, to)]), parts);
    }
    let plantuml_cases: [(&str, &[&str]); 6] = [
        ("state Split <<fork>>", &["fork pseudostate `Split`"]),
        ("Asked --> [H]", &["history"]),
        ("Asked --> [*] : after(5s)", &["time or change event"]),
        ("Asked : do / granted = true", &["do activity of `Asked`"]),
        ("!include other.puml", &["`!include`"]),
        (
            "state Which <<choice>>\nAsked --> Which\nWhich --> [*] : [member]",
            &["choice `Which`", "member = false"],
        ),
    ];
    for (line, parts) in plantuml_cases {
        assert_input_error(
            &apply_edits(load_test_model("exclusive_or.puml"), &[("Asked --> [*] : [else]", line)]),
            parts,
        );
    }
}

#[test]
fn unbounded_attributes_and_queues_are_rejected() {
    let create_looping_model = |effect: &str, decision: &str| {
        let line = format!("Both --> Loop\nLoop --> Loop : / {effect}\n'");
        apply_edits(
            load_test_model("parallel_regions.puml"),
            &[("Both --> [*]", &line), ("= log\n", decision)],
        )
    };
    assert_input_error(
        &create_looping_model("log++", "= log\n"),
        &["the decision `log` is unbounded"],
    );
    assert_input_error(
        &create_looping_model("go", "= log\n"),
        &["the event queue of Probe overflows"],
    );
    let counting = [("/ tick()", "/ ticks++"), ("tick()", "/ticks : int")];
    assert_input_error(
        &apply_edits(load_test_model("never_settles.puml"), &counting),
        &["`ticks` is unbounded"],
    );
}
