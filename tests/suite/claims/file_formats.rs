//! No byte, line or cell of an input file is silently dropped or misread.

use std::io::{Cursor, Write};

use lariat::claims::report::ClaimsVerdict;
use lariat::claims::{self, ClaimsInputs, ModelDiagnostics};

use super::{apply_edits, assert_input_error, create_file, load_test_model, run_analysis};

fn translate_edited_design(edits: &[(&str, &str)]) -> String {
    let inputs = apply_edits(load_test_model("desk.puml"), edits);
    claims::translate_design(&inputs, &mut ModelDiagnostics::default())
        .unwrap_or_else(|error| panic!("{edits:?}: {error}"))
}

fn attach_data(bytes: impl AsRef<[u8]>) -> ClaimsInputs {
    ClaimsInputs { data: create_file("data", bytes), ..load_test_model("permit.uml") }
}

fn build_archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn build_xlsx(rows: &str) -> Vec<u8> {
    let format_relationship = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    build_archive(&[
        ("_rels/.rels", &format_relationship("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", &format_relationship("worksheet", "worksheets/s.xml")),
        ("xl/workbook.xml", r#"<workbook><sheets><sheet name="s" r:id="r"/></sheets></workbook>"#),
        ("xl/worksheets/s.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

#[test]
fn presentation_lines_do_not_change_design() {
    let expected = translate_edited_design(&[]);
    let lines = [
        "Open -[hidden]-> Done",
        "Done <-[#red,hidden]- Open",
        "Open -down[hidden]-> Done",
        "Open -[hidden]left-> [*]",
        "scale 1.5\nscale max 300 width\nhide empty description",
        "legend a single line",
        "center header Open --> Done",
        "caption\nOpen --> Done\nend caption",
        "note left of Open {\nOpen --> Done\n}",
        "skinparam state {\nArrow {\nColor red\n}\n}",
        "Open : waits for a customer",
        "Open : waits for an appeal while age >= 18",
        "Open ： 等待，不发放（备注）",
    ];
    for line in lines {
        // If the parser missed the block's terminator, the block would extend to the second legend.
        let edits = [
            ("[*] --> Open", &*format!("[*] --> Open\n{line}")),
            ("notifyCustomer()\n@enduml", "notifyCustomer()\nlegend\nend legend\n@enduml"),
        ];
        assert_eq!(translate_edited_design(&edits), expected, "{line}");
    }
}

#[test]
fn element_may_have_name_of_command() {
    for name in ["Scale", "Title", "Note", "Legend", "Header", "Show", "hide", "Skin", "Caption"] {
        let [forward, reverse] = [format!("Open --> {name}"), format!("{name} <-- Open")]
            .map(|arrow| translate_edited_design(&[("Open --> Done", &arrow)]));
        assert_eq!(forward.lines().count(), reverse.lines().count(), "{name}");
        assert!(reverse.contains("Desk_granted = 1") || reverse.contains("Desk_granted = true"));
        let declarations =
            format!("enum Kind {{\n{name}\n}}\nclass Desk {{\nKind kind = {name}\nstate : int");
        assert!(translate_edited_design(&[("class Desk {", &declarations)]).contains("Desk_kind"));
    }
}

#[test]
fn state_declaration_keeps_its_description() {
    let translate =
        |line| translate_edited_design(&[("[*] --> Open", &format!("[*] --> Open\n{line}"))]);
    let expected = translate("Open : entry / granted = true");
    for line in [
        "state Open <<idle>>: entry / granted = true",
        "state Open #pink:entry / granted = true",
        "state Open #back:pink;line:red : entry / granted = true",
    ] {
        assert_eq!(translate(line), expected, "{line}");
    }
    assert_ne!(translate("Open : appeal [resident]"), translate(""));
}

#[test]
fn full_width_punctuation_has_meaning_of_ascii() {
    let translate =
        |line| translate_edited_design(&[("[*] --> Open", &format!("[*] --> Open\n{line}"))]);
    for (full_width, ascii) in [
        ("Open : entry ／ issuePermit", "Open : entry / issuePermit"),
        ("Open：exit／granted＝true；appeal", "Open : exit / granted = true; appeal"),
        (
            "Open : appeal【age ＞＝ ６５ ＆＆ ！resident】",
            "Open : appeal [age >= 65 && !resident]",
        ),
        ("Open －－＞ Done：［resident］／appeal", "Open --> Done : [resident] / appeal"),
    ] {
        assert_eq!(translate(full_width), translate(ascii), "{full_width}");
        assert_ne!(translate(full_width), translate(""), "{full_width}");
    }
    let edits =
        [("<<critical>> {protectedData = (gender)}", "《critical》｛protectedData＝（age）｝")];
    let mut inputs = apply_edits(load_test_model("desk.puml"), &edits);
    inputs.requirements = create_file("r.md", "Age must not affect issuing a permit.");
    assert_eq!(run_analysis(&inputs).compute_verdict(), ClaimsVerdict::Violated);
}

#[test]
fn state_description_that_may_be_action_is_rejected() {
    for description in [
        "entry issuePermit",
        "entry：issuePermit",
        "On exit - appeal is sent",
        "issuePermit",
        "进入时 issuePermit",
        "send appeal",
        "[resident] then Desk.appeal",
        "a remark\\ngranted := true",
        "发放（）",
    ] {
        let line = format!("[*] --> Open\nOpen : {description}");
        let inputs = apply_edits(load_test_model("desk.puml"), &[("[*] --> Open", &line)]);
        assert_input_error(&inputs, &["needs `entry /`"]);
    }
}

#[test]
fn lines_that_may_have_semantics_are_rejected() {
    let cases = [
        ("[*] --> Open", "[*] --> Open --> Done", "not the name of a state"),
        ("[*] --> Open", "[*] --> Open\nOpen : entry: granted = true", "needs `entry /`"),
        ("[*] --> Open", "[*] --> Open\nstate Open begin", "end of the state declaration"),
        ("[*] --> Open", "", "no initial state"),
        ("@startuml Desk", "/' remark\n@startuml Desk", "no closing"),
        ("@startuml Desk", "startuml Desk", "has no `@startuml`"),
        ("class Desk {", "note as remark\nclass Desk {", "no `end note`"),
        ("note top", "\"Base\" <|-- Desk\nnote top", "quoted or qualified"),
    ];
    for (from, to, message) in cases {
        assert_input_error(&apply_edits(load_test_model("desk.puml"), &[(from, to)]), &[message]);
    }
    let cases = [
        (r#"<packagedElement xmi:type="uml:Class" href="b.uml#c"/></uml:Model>"#, "another file"),
        (r#"<ownedMember xmi:type="uml:Activity"/></uml:Model>"#, "Activity"),
        (r#"</uml:Model><uml:StateMachine name="m"/>"#, "outside the model"),
    ];
    for (element, message) in cases {
        assert_input_error(
            &apply_edits(load_test_model("permit.uml"), &[("</uml:Model>", element)]),
            &[message],
        );
    }
    let rule = r#"<ownedRule name="limit"/></uml:Model>"#;
    let mut messages = ModelDiagnostics::default();
    claims::translate_design(
        &apply_edits(load_test_model("permit.uml"), &[("</uml:Model>", rule)]),
        &mut messages,
    )
    .unwrap();
    assert!(
        messages.warnings.iter().any(|warning| warning.message.contains("`limit` is not a guard"))
    );
}

#[test]
fn invalid_byte_is_reported_with_its_file_and_line() {
    let mut inputs = load_test_model("desk.puml");
    inputs.requirements = create_file("r.md", ["当超载时\r\n\r\n".as_bytes(), b"\xff"].concat());
    assert_input_error(&inputs, &["r.md:3: the byte 0xFF is not valid UTF-8", "--encoding"]);
    inputs.requirements = create_file("r.md", "Text.");
    inputs.glossary = create_file("g.txt", b"a = b\rcaf\xe9 = c");
    assert_input_error(&inputs, &["g.txt:2: the byte 0xE9"]);
    inputs.model.bytes.insert(0, 0x80);
    assert_input_error(&inputs, &["desk.puml:1: the byte 0x80"]);
    assert_input_error(&attach_data(b"religion,age\n\xe4,1\n"), &["data:2: the byte 0xE4"]);
}

#[test]
fn encoding_option_overrides_neither_declaration_nor_valid_utf8() {
    let mut inputs = apply_edits(
        load_test_model("permit.uml"),
        &[("UTF-8", "ISO-8859-1"), ("religion", "r§ligion")],
    );
    let text = String::from_utf8(inputs.model.bytes).unwrap().replace('§', "é");
    inputs.model.bytes = encoding_rs::WINDOWS_1252.encode(&text).0.into();
    inputs.data = create_file("data.csv", "réligion,age\na,1\nb,70\n");
    inputs.options.encoding = Some(encoding_rs::GBK);
    assert_eq!(run_analysis(&inputs).proxies.measures[0].protected, "age");
    assert_eq!(run_analysis(&inputs).proxies.columns[0].name.as_deref(), Some("réligion"));
}

#[test]
fn ambiguous_thousands_separator_is_rejected() {
    let format_data = |separator: &str, ages: [&str; 3]| {
        format!("religion;age\na;{}\nb;{}\nb;{}\n", ages[0], ages[1], ages[2])
            .replace(';', separator)
    };
    for (separator, ambiguous) in [(";", "2.600"), (";", "2,600"), ("\t", "2.600"), (",", "2.600")]
    {
        let inputs = attach_data(format_data(separator, ["40", ambiguous, "90"]));
        assert_input_error(&inputs, &[&format!("data:3: `{ambiguous}`"), "write 2600"]);
    }
    assert_input_error(&attach_data(format_data(";", ["1,5", "2.600", "9.5"])), &["`2.600`"]);
    let fixed_precision = attach_data(format_data(",", ["70.500", "2.600", "3.000"]));
    assert_input_error(&fixed_precision, &["data:3: `2.600`", "write 2600", "2.6000"]);
    for (separator, ages) in [
        (";", ["1,5", "2,600", "3"]),
        (",", ["0.500", "2.600", "3.000"]),
        (",", ["70.500", "82.600", "93.000"]),
    ] {
        let report = run_analysis(&attach_data(format_data(separator, ages)));
        assert_eq!(report.proxies.columns[1].categories, 1, "{ages:?} are on one side of 65");
    }
}

#[test]
fn oversized_sparse_sheet_is_rejected_before_expansion() {
    let header = r#"<row r="1"><c r="A1" t="str"><v>age</v></c></row>"#;
    let format_row = |cell: &str, value| format!(r#"<row><c r="{cell}"><v>{value}</v></c></row>"#);
    let rows = [format_row("A2", 1.234), format_row("A3", 70.0), format_row("A9", 80.0)].concat();
    let report = run_analysis(&attach_data(build_xlsx(&format!("{header}{rows}"))));
    assert_eq!(report.proxies.columns[0].cuts, [">= 65"]);
    let xlsx = build_xlsx(&format!("{header}{}", format_row("XFD1048576", 1.0)));
    let content = r#"<table:table><table:table-row table:number-rows-repeated="9000">
        <table:table-cell table:number-columns-repeated="9000" office:value="1"/>"#;
    for bytes in [xlsx, build_archive(&[("content.xml", content)])] {
        assert_input_error(&attach_data(bytes), &["more than 50000000 cells"]);
    }
}

#[test]
fn proxy_that_could_not_be_measured_makes_result_incomplete() {
    let get_verdict = |header: &str, cuts: &[f64]| {
        let rows: String =
            (0..40).map(|index| format!("{index},{},{}\n", index % 2, index / 2 % 2)).collect();
        let mut inputs = apply_edits(
            load_test_model("desk.puml"),
            &[("(gender)", "(income), senDecisions = (granted)")],
        );
        inputs.data = create_file("data.csv", format!("{header}\n{rows}"));
        inputs.options.cuts.push(("income".into(), cuts.into()));
        run_analysis(&inputs).compute_verdict()
    };
    assert_eq!(get_verdict("income,age,resident", &[20.0]), ClaimsVerdict::Holds);
    assert_eq!(get_verdict("income,age,resident", &[]), ClaimsVerdict::Incomplete);
    assert_eq!(get_verdict("income,age,resident\n#DIV/0!,0,0", &[]), ClaimsVerdict::Incomplete);
    assert_eq!(get_verdict("income,age,local", &[20.0]), ClaimsVerdict::Incomplete);
}

#[test]
fn unclosed_quotation_mark_does_not_drop_following_rows() {
    let inputs = attach_data("age,religion\n30,a\n40,\"a\n70,b\n80,b\n");
    assert_input_error(&inputs, &["line 3 has no closing quotation mark"]);
}
