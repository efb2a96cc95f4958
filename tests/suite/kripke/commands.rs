//! The command line on `.ks` models.

use std::path::Path;

use crate::support::run_lariat;

#[rustfmt::skip]
const COMMANDS: &[(&str, i32, &str)] = &[
    ("check branch.ks --witness 'F p'", 0, "path found"),
    ("check branch.ks --witness 'F p' --json", 0, r#""verdict":"found""#),
    ("check branch.ks --witness 'F p && F q'", 1, "no such path"),
    ("check branch.ks --witness 'F p && F q' --json", 1, r#""verdict":"none""#),
    ("check branch.ks --witness 'F p' --from right", 1, "no such path"),
    ("check unbounded.ks --witness 'F n < 0' --time 100ms", 3, "incomplete"),
    ("check branch.ks --ltl 'F p' --from left", 0, "holds"),
    ("check branch.ks --from lfet", 2, "did you mean `left`"),
    ("check parity.ks --from s0", 2, "no graph"),
    ("check chain.ks --property deadlock", 1, "chain.ks:3  an edge  state = C"),
    ("check chain.ks --property deadlock", 1, "waits at chain.ks:4"),
    ("check chain.ks --ltl 'p U q'", 1, "`p` ended before `q`"),
    ("check chain.ks --ltl '(v >= 3) U q'", 1, "a dead end before `q`"),
    ("check branch.ks --ltl '!q U q'", 1, "a loop without `q`"),
    ("check unbounded.ks --ltl 'G n < 50'", 1, "violated"),
    ("check unbounded.ks --ltl 'G F n != 7'", 1, "violated"),
    ("check unbounded.ks --ltl 'G n >= 0' --time 100ms", 3, "incomplete"),
    ("show parity.ks --as kripke", 0, "|S| = 2"),
    ("show parity.ks --as kripke --unreachable", 0, "|S| = 4"),
    ("show turn.ks --as kripke --unreachable", 0, "|S| = 150"),
    ("show random1.ks --as kripke --unreachable", 0, "|S| = 6"),
    ("show random1.ks --as kripke", 0, "|S| = 3"),
    ("show exercise.ks --as kripke --max-states 10", 2, "more than 10 states"),
    ("show parity.ks --as labelled", 2, "only a .ks `program`"),
    ("explore ../../../models/token_ring.ks -D N=2", 0, "12 states"),
];

#[test]
fn each_command_returns_expected_status_and_output() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/kripke");
    for &(command, status, expected) in COMMANDS {
        let (actual_status, output) = run_lariat(&directory, command);
        assert!(
            actual_status == status && output.contains(expected),
            "{command}: exit {actual_status}\n{output}"
        );
    }
}

#[test]
fn trail_records_initial_state_and_choices() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(
        directory.path().join("r.ks"),
        "var x, y : 0..5 init y = 0 trans y' > y and same(x)",
    )
    .unwrap();
    std::fs::write(
        directory.path().join("g.ks"),
        "state a -> a\nstate b -> b, c\nstate c { p }\ninit a",
    )
    .unwrap();
    for (model, options) in
        [("r.ks", "--ltl 'G !(x = 3 && y = 4)'"), ("g.ks", "--from b --ltl 'G !p'")]
    {
        assert_eq!(
            run_lariat(directory.path(), &format!("check {model} {options} --trail t")).0,
            1
        );
        let (status, output) = run_lariat(directory.path(), &format!("replay {model} t"));
        assert_eq!(status, 1, "{output}");
    }
}

#[test]
fn hoa_export_rejects_proposition_that_conflicts_with_deadlock_marker() {
    let directory = tempfile::tempdir().unwrap();
    for (text, expected_status) in [
        ("state a { deadlock } -> b\nstate b\ninit a", 2),
        ("state a { deadlock } -> a\ninit a", 2),
        ("state a -> b\nstate b { deadlock }\ninit a", 0),
    ] {
        std::fs::write(directory.path().join("m.ks"), text).unwrap();
        let (status, output) = run_lariat(directory.path(), "show m.ks --as hoa");
        assert_eq!(status, expected_status, "{text}\n{output}");
    }
}
