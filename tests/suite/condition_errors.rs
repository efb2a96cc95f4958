//! A run-time error in a DVE `assert` or a `.ks` `end` condition violates every property.

use crate::support::{TestDirectory, run_lariat};

/// Asserts that every command on the model `text` in the file `name` exits with `expected_status`
/// and prints `expected_text`. `formula` must hold unless the model has a run-time error.
fn assert_all_commands(
    name: &str,
    text: &str,
    formula: &str,
    expected_status: i32,
    expected_text: &str,
) {
    let directory = TestDirectory::with_files(&[(name, text)]);
    let mut commands = ["explore", "explore --reduce", "simulate"].map(String::from).to_vec();
    for property in ["--property deadlock", "--property assertions", &format!("--ltl '{formula}'")]
    {
        for option in ["", "--no-reduce", "--fair"] {
            commands.push(format!("check {property} {option} --trail t"));
        }
    }
    commands.push("check --property deadlock --property assertions".into());
    for command in commands {
        let (status, output) = run_lariat(&directory.get_path(""), &format!("{command} {name}"));
        assert!(status == expected_status && output.contains(expected_text), "{command}\n{output}");
        if expected_status == 1 && command.ends_with("--trail t") {
            directory.assert_output(&format!("replay {name} t"), 1, &[expected_text]);
        }
    }
}

fn format_dve_model(index: usize) -> String {
    format!(
        "byte a[2], i, d; process P {{ state s, t, u; init s; assert u: a[i] == 0;
         trans s -> t {{ effect d = 1, i = d + {index} - 1; }}, t -> u {{}}, u -> u {{}}; }} system async;"
    )
}

#[test]
fn error_in_dve_assertion_violates_every_property() {
    let expected = "run-time error in the assertion";
    assert_all_commands("m.dve", &format_dve_model(2), "<> (d == 1)", 1, expected);
    let text = "byte i; process P { state s; init s; assert s: 1 / i == 0; trans s -> s {}; } system async;";
    assert_all_commands("m.dve", text, "[] true", 1, expected);
}

#[test]
fn dve_assertion_without_reachable_error_violates_nothing() {
    assert_all_commands("m.dve", &format_dve_model(1), "<> (d == 1)", 0, "");
}

#[test]
fn error_in_end_condition_counts_only_in_state_without_successors() {
    let format_model = |end| format!("var x : 0..3 init x = 0 trans x = 0 and x' = 1 end {end}");
    let expected = "run-time error in the `end` condition: division by zero";
    assert_all_commands("m.ks", &format_model("1 / (x - 1) = 0"), "F x = 1", 1, expected);
    assert_all_commands("m.ks", &format_model("1 / x = 1"), "F x = 1", 0, "");
}
