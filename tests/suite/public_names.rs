//! Snapshots of the names that users' programs rely on. clap and serde derive many of them from Rust
//! identifiers, so renaming a field could change one unnoticed.
//!
//! A snapshot is a file in `tests/snapshots/` with one name per line. A name may be added; removing
//! one needs an upgrade step in CHANGELOG.md.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use lariat::{Checker, Counterexample, Error, Model, ModelFile, Report, Stop, Valuation, Verdict};
use regex_lite::Regex;
use serde_json::Value;

const COMMANDS: &str = "check explore show replay simulate ltl claims batch study generate";

/// A model with a rendezvous, an atomic step, output, a dead branch, a failing assertion and a
/// cycle.
const MODEL: &str = r#"
    #ifndef LIMIT
    #define LIMIT 2
    #endif
    byte x; chan c = [0] of { byte }; chan queue = [1] of { byte };
    active proctype P() { do :: atomic { x < LIMIT -> x++; c!x } :: x == 2 -> x = 0 :: x > 5 -> skip od }
    active proctype Q() { byte y; do :: c?y -> printf("%d\n", y); queue!y; queue?y; assert(y < 2) od }
    ltl settles { <> [] (x == 0) }
    ltl vacuous { [] (x == 9 -> <> (x == 1)) }
"#;

type Names = BTreeSet<String>;

/// Runs lariat in `directory` with the space-separated `arguments`. Returns its standard output and
/// its standard error.
fn run_lariat(directory: &Path, arguments: &str) -> [String; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lariat"));
    let output = command.args(arguments.split(' ')).current_dir(directory).output().unwrap();
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

fn assert_snapshot(file_name: &str, actual: &Names) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(file_name);
    let expected: Names = fs::read_to_string(path).unwrap().lines().map(String::from).collect();
    let removed = expected.difference(actual).map(|name| format!("- {name}\n"));
    let added = actual.difference(&expected).map(|name| format!("+ {name}\n"));
    let differences: String = removed.chain(added).collect();
    assert!(differences.is_empty(), "tests/snapshots/{file_name} differs:\n{differences}");
}

/// Adds the path of each object key in `value` to `names`, after `prefix`.
fn collect_key_paths(prefix: &str, value: &Value, names: &mut Names) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_key_paths(prefix, item, names)),
        Value::Object(fields) => {
            for (key, field) in fields {
                names.insert(format!("{prefix}.{key}"));
                collect_key_paths(&format!("{prefix}.{key}"), field, names);
            }
        }
        _ => {}
    }
}

#[test]
fn commands_and_options_match_snapshot() {
    let option_pattern = Regex::new(r"(?m)^ {2,6}(?:(-\w)(?:, )?)?(--[\w-]+)?").unwrap();
    let values_pattern = Regex::new(r"possible values: ([^\]]*)").unwrap();
    let mut names = Names::new();
    for command in COMMANDS.split(' ').chain(["generate completions"]) {
        let [help, _] = run_lariat(Path::new("."), &format!("{command} --help"));
        for captures in option_pattern.captures_iter(&help) {
            for option in captures.iter().skip(1).flatten().map(|found| found.as_str()) {
                names.insert(format!("{command} {option}"));
                // The error for an invalid value of an enumerated option lists the valid values.
                let [_, error] = run_lariat(Path::new("."), &format!("{command} {option} ?"));
                if let Some(values) = values_pattern.captures(&error) {
                    names.extend(
                        values[1].split(", ").map(|value| format!("{command} {option} {value}")),
                    );
                }
            }
        }
    }
    assert_snapshot("options.txt", &names);
}

#[test]
fn toml_keys_match_snapshot() {
    let (directory, mut names) = (tempfile::tempdir().unwrap(), Names::new());
    let (case, tool) =
        ("models = 'm.pml'\n", "models = 'm.pml'\n[[case]]\n[[tool]]\nname = 'lariat'\n");
    let peer = "models = 'm.pml'\n[[case]]\n[[tool]]\nname = 'other'\ncommand = ['true']\n";
    fs::write(directory.path().join("m.pml"), MODEL).unwrap();
    for (command, table, text) in [
        ("batch", "top", String::new()),
        ("batch", "job", format!("[[job]]\n{case}")),
        ("study", "top", String::new()),
        ("study", "case", format!("[[case]]\n{case}")),
        ("study", "case.spin", format!("[[case]]\n{case}[case.spin]\n")),
        ("study", "tool", tool.into()),
        ("study", "tool.setting", format!("{tool}[[tool.setting]]\n")),
        ("study", "tool.patterns", format!("{peer}[tool.patterns]\n")),
    ] {
        fs::write(directory.path().join("file.toml"), text + "zzz = 1\n").unwrap();
        let [_, error] = run_lariat(directory.path(), &format!("{command} file.toml"));
        // The error for an unknown key lists the valid keys.
        let key_list = error.lines().max_by_key(|line| line.matches(", ").count()).unwrap();
        let keys = key_list.split(", ").filter_map(|part| part.rsplit(' ').next());
        names.extend(keys.map(|key| format!("{command} {table}.{}", key.trim_matches('`'))));
    }
    assert_snapshot("toml_keys.txt", &names);
}

#[test]
fn json_fields_and_stored_keys_match_snapshot() {
    let (directory, mut names) = (tempfile::tempdir().unwrap(), Names::new());
    let directory = directory.path();
    let read_file = |name: &str| fs::read_to_string(directory.join(name)).unwrap();
    let mut add_json = |label: &str, text: &str| {
        let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{label}: {error}"));
        collect_key_paths(&format!("{label} "), &value, &mut names);
    };
    fs::write(directory.join("m.pml"), MODEL).unwrap();
    fs::write(directory.join("edited.pml"), MODEL.replace("x++", "x = 2")).unwrap();
    let jobs = "models = 'm.pml'\nproperties = 'safety'\ndefines = { LIMIT = 2 }\n";
    fs::write(directory.join("jobs.toml"), jobs).unwrap();
    fs::write(directory.join("study.toml"), format!("repeats = 1\n[[case]]\n{jobs}")).unwrap();
    for entry in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("models/uml/loan")).unwrap()
    {
        let entry = entry.unwrap();
        fs::copy(entry.path(), directory.join(entry.file_name())).unwrap();
    }
    for arguments in [
        "check m.pml",
        "check m.pml --property deadlock --checkpoint saved",
        "check m.pml --property deadlock --checkpoint saved",
        "check m.pml --property ltl:settles --trail lasso.trail -D LIMIT=2",
        "check m.pml --witness <>(x==1)",
        "check m.pml --property safety --swarm --seed 1 --memory 200M",
        "check m.pml --time 0s",
        "explore m.pml",
        "replay m.pml lasso.trail",
        "replay edited.pml lasso.trail",
        "claims faulty.puml --requirements requirements.en.md --data synthetic.csv",
        "batch jobs.toml",
    ] {
        let [output, _] = run_lariat(directory, &format!("{arguments} --json"));
        add_json(arguments.split(' ').next().unwrap(), &output);
    }
    add_json("trail", &read_file("lasso.trail"));
    add_json("checkpoint", &read_file("saved/checkpoint.json"));
    for entry in fs::read_dir(directory.join("jobs.out")).unwrap().map(Result::unwrap) {
        if entry.path().extension().is_some_and(|extension| extension == "journal") {
            for line in fs::read_to_string(entry.path()).unwrap().lines() {
                add_json("journal", &line[line.find('{').unwrap()..]);
            }
        }
    }
    run_lariat(directory, "study study.toml");
    for file_name in ["jobs.out/results.csv", "study.out/runs.csv", "study.out/medians.csv"] {
        names.insert(format!("{file_name} {}", read_file(file_name).lines().next().unwrap()));
    }
    assert_snapshot("json_fields.txt", &names);
}

struct Toggle;

impl Model for Toggle {
    type State = bool;

    fn initial_states(&self) -> Vec<bool> {
        vec![false]
    }

    fn successors(&self, state: &bool, emit: &mut impl FnMut(bool)) {
        emit(!state)
    }

    fn is_valid_end(&self, _: &bool) -> bool {
        false
    }
}

/// This test compiles only if the library's public names are unchanged.
#[test]
fn library_names_are_usable() -> Result<(), Error> {
    let checker =
        Checker::new(&Toggle).threads(1).memory(8 << 30).proposition("on", |&state| state);
    assert!(checker.explore()?.holds() && checker.deadlock()?.holds());
    let report: Report<bool> = checker.ltl("G !on")?;
    let Counterexample { states, cycle_start, cause, .. } = report.counterexample().unwrap();
    assert_eq!((&states[..], cycle_start, cause.is_empty()), (&[false, true][..], &None, false));
    let Report { verdict, states: 2.., transitions: 1.., notes: _, .. } = report else { panic!() };
    assert!(matches!(verdict, Verdict::Violated(_)));
    let Verdict::Incomplete(stop) = checker.time(Duration::ZERO).explore()?.verdict else {
        panic!()
    };
    match stop {
        Stop::Time => {}
        Stop::Memory | Stop::Interrupted | Stop::Overflow => panic!("{stop}"),
    }
    let file = ModelFile::from_text("m.pml", MODEL)?;
    let checker = Checker::of_file(&file).fair(true);
    let report: Report<Valuation> = checker.property("deadlock")?;
    assert_eq!(report.verdict, Verdict::Holds);
    assert!(checker.explore()?.holds() && checker.ltl("[] (x < 3)")?.holds());
    match ModelFile::open("missing.pml").unwrap_err() {
        error @ (Error::Model(_) | Error::Check(_)) => panic!("{error}"),
        error => assert!(matches!(error, Error::Input(_))),
    }
    Ok(())
}
