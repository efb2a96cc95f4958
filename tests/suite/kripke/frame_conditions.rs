//! `same(V)` in a disjunct that also assigns a variable.

use std::path::Path;

use lariat::frontend::{self, FrontendOptions, LoadResult, ModelLanguage};

use crate::reference;

fn load_relation(transitions: &str) -> LoadResult {
    let text = format!(
        "var x, y : 0..2  var pc, pc2, at : {{a, b, c}}  var f : bool  var n : int  prop keep = same(V)
         init not f and n = 0 and x = 0 and y = 0 and pc = a and pc2 = a and at = a  trans {transitions}");
    frontend::load_model(
        ModelLanguage::Ks,
        Path::new("m.ks"),
        text.as_bytes(),
        &FrontendOptions::default(),
    )
}

#[test]
fn same_excludes_assigned_program_counter() {
    for (transitions, expected_state_count) in [
        ("pc = a and pc' = b and same(V)", 2),
        ("pc = a and b = pc' and keep", 2),
        ("pc' = b and x' = x + 1 and same(V \\ {x})", 3),
        ("(pc' = b or pc' = c) and same(V)", 3),
        ("pc' in {b, c} and same(V)", 3),
        ("pc' = b and (same(V) or (x' = 1 and same(V \\ {x})))", 3),
        ("pc = a and ((pc' = b and same(V)) or same(V))", 2),
        ("(pc' = b and same(V)) or (pc2' = b and same(V))", 4),
        ("exists l in {b, c}: pc' = l and same(V)", 3),
        ("pc2' = b and pc' = pc2' and same(V)", 2),
        ("y' = x' + 1 and same(V \\ {y})", 2),
        ("x' <= 1 and ((x' = x + 1 and same(V \\ {x})) or same(V))", 2),
        ("not f' and ((y' = 1 and same(V \\ {y})) or same(V))", 2),
        ("exists i in 0..2: x' = i + 1 and same(V \\ {x})", 3),
        ("(x = 0 -> x' = 1) and (x != 0 -> same(x)) and same(V \\ {x})", 2),
    ] {
        let loaded = load_relation(transitions);
        assert_eq!(loaded.diagnostics, [], "{transitions}");
        let space = reference::explore_state_space(&loaded.model.unwrap(), 100).unwrap();
        assert_eq!(space.states.len(), expected_state_count, "{transitions}");
    }
}

#[test]
fn contradictory_disjunct_emits_diagnostic() {
    for (transitions, is_error, expected) in [
        ("x' = x + 1 and same(V)", true, "it changes `x`"),
        ("x' = (1 + x) mod 3 and same(V)", true, "it changes `x`"),
        ("x' != x and same(V)", true, "it changes `x`"),
        ("n' > n and same(V)", true, "it changes `n`"),
        ("not f and f' and same(V)", true, "it changes `f`"),
        ("at = a and at' = b and same(V)", true, "it changes `at`"),
        ("at = a and at' = b and (same(V) or same(V \\ {x}))", true, "it changes `at`"),
        ("x' = y and same(V)", true, "assigns `x`"),
        ("n' = n + 1 and same(V)", true, "assigns `n`"),
        ("f' and same(V)", true, "assigns `f`"),
        ("pc' = b and same(pc, n)", true, "assigns `pc`"),
        ("(x' = 1 and same(V \\ {x})) and (y' = 1 and same(V \\ {y}))", true, "assigns `y`"),
        ("(x' = 1 or y' = 1) and same(V \\ {x})", true, "in some cases, `y`"),
        ("(pc' = b or pc2' = b) and same(V)", true, "in some cases, `pc`"),
        ("pc' != a and same(V)", true, "does not always assign, `pc`"),
        ("x' > 0 and same(V)", false, "the next value of `x`"),
        ("(pc = a and pc = b and same(V)) or same(V)", false, "unsatisfiable"),
        ("(x' = 3 and same(V \\ {x})) or same(V)", false, "unsatisfiable"),
        ("x = 2 and x' = x + 1 and n' = n + 1", false, "unsatisfiable"),
        ("x = x + 1 and same(V \\ {x})", false, "unsatisfiable"),
        ("n > 5 and n < 3 and same(V)", false, "unsatisfiable"),
        ("same(n) and (x' = 0 or (x' = 1 and x' = 2))", false, "unsatisfiable"),
        ("exists i in 0..2: x = i and x != i and same(V)", false, "unsatisfiable"),
    ] {
        let loaded = load_relation(transitions);
        assert_eq!(loaded.model.is_none(), is_error, "{transitions}");
        let is_expected =
            |diagnostic: &lariat::diagnostics::Diagnostic| diagnostic.message.contains(expected);
        assert!(
            loaded.diagnostics.iter().any(is_expected),
            "{transitions}: {:?}",
            loaded.diagnostics
        );
    }
}
