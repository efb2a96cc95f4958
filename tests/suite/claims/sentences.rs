//! A requirement sentence is either parsed completely and gets a verdict, or makes the result
//! incomplete.

use lariat::claims::ClaimsInputs;
use lariat::claims::report::SentenceVerdict::{self, Holds, Incomplete, Unchecked, Violated};
use lariat::claims::report::{ClaimsReport, ClaimsVerdict};

use super::{apply_edits, create_file, load_test_model, run_analysis};

fn check_requirements(text: &str, edits: &[(&str, &str)]) -> ClaimsReport {
    run_analysis(&ClaimsInputs {
        requirements: create_file("r.md", text),
        ..apply_edits(load_test_model("desk.puml"), edits)
    })
}

/// Checks `cases` as one file. Each case is a sentence, its verdict and a substring of its cause.
#[track_caller]
fn assert_verdicts(
    cases: &[(&str, SentenceVerdict, &str)],
    edits: &[(&str, &str)],
) -> ClaimsReport {
    let text: Vec<&str> = cases.iter().map(|case| case.0).collect();
    let report = check_requirements(&text.join("\n\n"), edits);
    assert_eq!(report.sentences.len(), cases.len());
    let is_mismatch = |(actual, expected): &(
        &lariat::claims::report::SentenceReport,
        &(&str, SentenceVerdict, &str),
    )| {
        actual.verdict != expected.1
            || !actual.normative
            || !actual.cause.as_deref().unwrap_or("").contains(expected.2)
    };
    let mismatches: Vec<_> = report.sentences.iter().zip(cases).filter(is_mismatch).collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
    report
}

#[test]
fn unread_word_is_reported_and_suppresses_claim() {
    let cases = [
        ("If the age is under 18, the system shall refuse to issue a permit.", "`refuse`"),
        ("When a non-resident, the system shall notify the customer.", "`non`"),
        ("If resident, the system shall issue a permit again.", "`again`"),
        ("If resident, the system shall stop issuing a permit.", "`stop`"),
        ("If resident, the system may issue a permit.", "`may`"),
        ("If resident, only the system shall issue a permit.", "`only`"),
        ("If resident, nobody shall issue a permit.", "`nobody`"),
        ("Even if resident, the system shall issue a permit.", "`Even`"),
        ("If it was resident, the system shall issue a permit.", "`was`"),
        ("If !resident, the system shall issue a permit.", "`!`"),
        ("If the age is about 18, the system shall issue a permit.", "`about`"),
        ("If the age is over 2 hundred, the system shall issue a permit.", "`hundred`"),
        ("If the age is over 1,8, the system shall issue a permit.", "one integer"),
        ("If 18 exceeds the age, the system shall issue a permit.", "must come before"),
        ("If resident and (age < 5 or age > 9), it shall issue a permit.", "`(`"),
        ("If resident, age < 5 or age > 9, it shall issue a permit.", "ambiguous"),
        ("If it is not resident or granted, it shall issue a permit.", "negation"),
        ("Once resident, the system shall not issue a permit.", "`Once`"),
        ("如果年龄不足18岁，系统应通知客户。", "`不足`"),
        ("如果是非居民，系统应通知客户。", "非"),
        ("如果年龄小于18岁，系统应拒绝通知客户。", "`拒绝`"),
        ("如果年龄小于18岁，系统不需要通知客户。", ""),
    ];
    let report = assert_verdicts(&cases.map(|(text, cause)| (text, Unchecked, cause)), &[]);
    assert!(report.claims.iter().all(|claim| !claim.kind.is_required()));
    assert_eq!(report.compute_verdict(), ClaimsVerdict::Incomplete);
    assert!(report.to_text(false).contains("Line 1 is unchecked: no reading for `refuse`"));
}

#[test]
fn normative_sentence_without_claim_makes_result_incomplete() {
    let sentences = [
        "The system shall never issue a permit.",
        "A permit is not issued to minors.",
        "Permits are issued only to residents.",
        "The customer is notified when the age is under 18.",
        "The desk has to notify the customer.",
        "REQ-7: The desk rejects minors.",
        "| R8 | The desk rejects minors. |",
        "## The system shall never issue a permit",
        "The system shall never issue a permit\n---",
        "如果年龄小于18岁，系统严禁通知客户。",
        "系统不允许通知客户。",
        "系统不应通知客户。",
    ];
    let report = assert_verdicts(&sentences.map(|text| (text, Unchecked, "")), &[]);
    assert_eq!(report.compute_verdict(), ClaimsVerdict::Incomplete);
    let without_decision = check_requirements("The pump shall be quiet.", &[]);
    assert_eq!(without_decision.compute_verdict(), ClaimsVerdict::Incomplete);
}

#[test]
fn json_has_line_id_and_verdict_of_each_sentence() {
    let text = "# Desk\n<!-- It shall\nbe ignored. -->\nThe desk is small.\n\
                - **REQ-1:** If the age is under 18 years, the desk shall not issue a permit.\n\
                REQ-2 Gender must not affect issuePermit().\n";
    let json = check_requirements(text, &[]).to_json();
    let sentences = json["sentences"].as_array().unwrap().iter();
    let entries =
        sentences.map(|entry| format!("{} {} {}", entry["line"], entry["id"], entry["verdict"]));
    let expected = [r#"4 null "unchecked""#, r#"5 "REQ-1" "holds""#, r#"6 "REQ-2" "holds""#];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
    assert_eq!(json["verdict"], "holds");
}

#[test]
fn requirements_with_only_descriptions_give_incomplete() {
    let report =
        check_requirements("Background: The desk issues permits.", &[("note top", "' note top")]);
    assert_eq!(report.compute_verdict(), ClaimsVerdict::Incomplete);
}

#[test]
fn trigger_that_never_occurs_makes_its_sentence_incomplete() {
    let cases = [
        ("When an appeal arrives, the desk shall not issue a permit.", Incomplete, "never occurs"),
        ("If age < 5 and age > 9, it shall not notify the customer.", Incomplete, "never occurs"),
        ("If age < 5 or an appeal arrives, it shall not issue a permit.", Incomplete, "appeal"),
        ("If age < 5, it shall not issue a permit.", Holds, ""),
        ("If age < 5, it shall not notify the customer.", Violated, ""),
    ];
    assert_verdicts(&cases, &[("[*] --> Open", "[*] --> Open\nUnreachable --> Open : / appeal")]);
}

#[test]
fn unsent_trigger_event_makes_result_incomplete() {
    let edits = [("[*] --> Open", "[*] --> Idle\nIdle --> Open : appeal")];
    let cases = [
        ("If age < 5, it shall not notify the customer.", Incomplete, "nothing sends `appeal`"),
        ("If age < 5, it shall notify the customer.", Incomplete, "nothing sends `appeal`"),
    ];
    assert_verdicts(&cases, &edits);
    let annotated = [edits[0], ("(gender)", "(age), senDecisions = (granted)")];
    assert_eq!(
        run_analysis(&apply_edits(load_test_model("desk.puml"), &annotated)).compute_verdict(),
        ClaimsVerdict::Incomplete
    );
}

#[test]
fn inferred_converse_is_not_violated_while_sentence_is_unparsed() {
    let first = "If the age is under 18, the desk shall notify the customer.";
    assert_verdicts(&[(first, Violated, "")], &[]);
    let second = "The desk shall inform foreigners.";
    assert_verdicts(&[(first, Incomplete, "other conditions"), (second, Unchecked, "")], &[]);
}

#[test]
fn verdict_that_depends_on_interpretation_is_incomplete() {
    let cases = [
        ("If resident, granted shall be false.", Incomplete, "does not keep"),
        ("The desk shall not issue a permit while Open.", Incomplete, "before or after"),
        ("The desk shall not issue a permit while Done.", Incomplete, "before or after"),
        ("The desk shall not issue a permit while Refused.", Holds, ""),
    ];
    assert_verdicts(&cases, &[]);
}

#[test]
fn biconditional_retains_explicit_converse() {
    let cases = [
        ("The desk shall notify the customer if and only if age < 18.", Violated, ""),
        ("If not resident, the desk shall notify the customer.", Holds, ""),
    ];
    assert_verdicts(&cases, &[]);
}

#[test]
fn dependences_determine_verdict_of_independence_sentence() {
    let cases = [
        ("Issuing a permit must not depend on age.", Violated, ""),
        ("Gender must not affect issuing a permit.", Holds, ""),
        ("性别不得影响通知客户。", Holds, ""),
        ("Issuing a permit must not depend on resident.", Unchecked, "`protectedData`"),
        ("Gender must not affect issuing a permit twice.", Unchecked, "`twice`"),
    ];
    assert_verdicts(&cases, &[("(gender)", "(gender, age)")]);
    let excused = [("Issuing a permit must not depend on age.", Incomplete, "explanatory")];
    assert_verdicts(&excused, &[("(gender)", "(age), expData = (age)")]);
}

#[test]
fn glossary_resolves_unread_word() {
    let report = run_analysis(&ClaimsInputs {
        requirements: create_file(
            "r.md",
            "If the age is short of 18, the clerk shall refuse to issue a permit.",
        ),
        glossary: create_file("g.txt", "short of = below\nclerk = system\nrefuse to = not"),
        ..load_test_model("desk.puml")
    });
    assert_eq!(report.claims.last().unwrap().formula, "queued(issuePermit()) never when age < 18");
    assert_eq!(report.compute_verdict(), ClaimsVerdict::Holds);
}

#[test]
fn restriction_without_modal_verb_is_normative() {
    let sentences = [
        "Only residents get a permit.",
        "Notify the customer of each refusal.",
        "The decision is independent of gender.",
        "Every time a minor applies, the desk refuses.",
        "未成年人不予发放许可。",
        "许可仅限居民。",
        "系统会通知客户。",
    ];
    assert_verdicts(&sentences.map(|text| (text, Unchecked, "")), &[]);
}

#[test]
fn sentence_that_continues_in_following_text_gives_no_claim() {
    for text in [
        "The desk shall issue a permit if resident and\nAge is at least 18.",
        "The desk shall issue a permit if resident,\n- the age is at least 18",
        "If resident, the desk shall issue a permit; unless the age is under 18.",
        "| R1 | If resident, the desk shall issue a permit. But minors get none. |",
        "如果年龄小于18岁，系统不得通知客户；但是居民除外。",
    ] {
        let sentence = &check_requirements(text, &[]).sentences[0];
        assert_eq!(sentence.verdict, Unchecked, "{text}");
        assert!(sentence.cause.as_ref().unwrap().contains("conjunction"), "{sentence:?}");
    }
}

/// Returns edits that make the desk send itself `appeal` after a refusal, and add `transitions`.
fn add_appeal(transitions: &str) -> [(&str, &str); 2] {
    [("/ notifyCustomer()", "/ notifyCustomer(); appeal"), ("[*] --> Open", transitions)]
}

#[test]
fn prohibited_response_in_later_step_makes_sentence_incomplete() {
    let text = "When an appeal arrives, the desk shall not issue a permit.";
    let transitions = "[*] --> Open\nRefused --> Review : appeal\nReview --> Done";
    assert_verdicts(&[(text, Holds, "")], &add_appeal(transitions));
    let transitions = format!("{transitions} : / issuePermit()");
    assert_verdicts(&[(text, Incomplete, "in a later step")], &add_appeal(&transitions));
}

#[test]
fn clause_that_matches_event_and_state_is_not_read_as_event() {
    let cases = [
        ("When appealing, the desk shall not issue a permit.", Unchecked, "matches both"),
        ("While appealing, the desk shall not issue a permit.", Violated, ""),
        ("When an appeal occurs, the desk shall not notify the customer.", Holds, ""),
    ];
    let transitions =
        "[*] --> Open\nRefused --> Appealing : appeal / appeal\nAppealing : appeal / issuePermit()";
    assert_verdicts(&cases, &add_appeal(transitions));
}

#[test]
fn restriction_on_operation_result_is_not_parsed_as_call() {
    let sentences = [
        "The desk shall not issue a permit when the customer is notified.",
        "The desk shall issue a permit only when the customer is notified.",
    ];
    assert_verdicts(&sentences.map(|text| (text, Unchecked, "the period after it")), &[]);
}

#[test]
fn condition_that_changes_in_responding_step_gives_incomplete() {
    let edits = [("issuePermit(); granted = true", "granted = true; issuePermit()")];
    let cases = [
        ("The desk shall not issue a permit when granted.", Incomplete, "before or after"),
        ("The desk shall issue a permit only when granted.", Incomplete, "before or after"),
    ];
    assert_verdicts(&cases, &edits);
}

#[test]
fn inferred_converse_accepts_response_on_entry() {
    let cases = [
        ("When granted, the desk shall issue a permit.", Holds, ""),
        ("When in the Refused state, the desk shall notify the customer.", Holds, ""),
    ];
    assert_verdicts(&cases, &[]);
}

#[test]
fn independence_sentence_needs_column_of_its_protected_name() {
    let report = run_analysis(&ClaimsInputs {
        requirements: create_file("r.md", "Gender must not affect issuing a permit."),
        data: create_file("data.csv", "sex,age,resident\nf,1,0\nm,20,1\n"),
        ..load_test_model("desk.puml")
    });
    assert_eq!(report.sentences[0].verdict, Incomplete);
}

#[test]
fn sentence_that_refers_to_design_is_normative_without_modal_word() {
    let sentences = [
        "The desk refuses to issue a permit to minors.",
        "Requirement: the desk notifies the customer.",
        "It is essential that the desk notify the customer.",
        "Minors go home empty of any permit.",
        "Gender is irrelevant.",
        "系统拒绝通知客户。",
        "| when resident | do not issue a permit |",
        "| resident | issuePermit() |",
        "| issuePermit() | not at night |",
        "| R1 | If age < 5, it shall not issue a permit. The desk notifies the customer. |",
        "| case | issue permit |\n|---|---|",
        "## The desk notifies the customer.",
        "```\nresident => issuePermit\n```",
    ];
    for text in sentences {
        let report = check_requirements(text, &[]);
        assert!(report.sentences[0].cause.is_some(), "{text}");
        assert_eq!(report.compute_verdict(), ClaimsVerdict::Incomplete, "{text}");
    }
}

#[test]
fn background_sentences_titles_and_dictionary_rows_are_descriptions() {
    let text = "# Issuing permits\n\nThe desk is small.\nBackground: Residents get a permit.\n\
                背景：系统通知客户。\n\n| name | meaning |\n|---|---|\n| age | in years |\n\
                | issuePermit() | prints the permit |\n| gender | as in the passport |\n\
                | R1 | Permits | If age < 5, it shall not issue a permit. |";
    let report = check_requirements(text, &[]);
    assert_eq!(report.compute_verdict(), ClaimsVerdict::Holds, "{:#?}", report.sentences);
    let modal = check_requirements("Background: The desk shall be small.", &[]);
    assert_eq!(modal.compute_verdict(), ClaimsVerdict::Incomplete);
}

#[test]
fn reference_to_another_element_does_not_hide_violated_converse() {
    let rule = "If the age is under 18, the desk shall notify the customer.";
    assert_verdicts(&[(rule, Violated, ""), ("Residents get a permit.", Unchecked, "")], &[]);
    let related = ("The desk notifies foreign customers.", Unchecked, "`notifyCustomer`");
    assert_verdicts(&[(rule, Incomplete, "other conditions"), related], &[]);
}

#[test]
fn number_in_conflicting_unit_gives_no_claim() {
    let rule = "If the age is under 18 years, it shall not issue a permit.";
    assert_verdicts(&[(rule, Holds, "")], &[("class Desk", "' age in years\nclass Desk")]);
    let conflict = "`years` here and `months` elsewhere";
    assert_verdicts(
        &[(rule, Unchecked, conflict)],
        &[("class Desk", "' age in months\nclass Desk")],
    );
    let report = check_requirements(&format!("{rule}\n\n| age | counted in months |"), &[]);
    assert!(report.sentences[0].cause.as_ref().unwrap().contains(conflict));
    let cases = [
        ("If doseMg is under 1 g, it shall not issue a permit.", Unchecked, "`g` here and `mg`"),
        ("If doseMg is under 18 mg, it shall not issue a permit.", Holds, ""),
    ];
    assert_verdicts(&cases, &[("age : int", "doseMg : int"), ("[age", "[doseMg")]);
}
