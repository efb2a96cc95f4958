//! A `-D` that cannot take effect is invalid input.

use std::fs;
use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage};

use crate::support::run_lariat;

const BODY: &str = "byte x; active proctype p() { x = 1; assert(x == 0) }\n";

fn write_files(files: &[(&str, &str)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

#[track_caller]
fn assert_run(directory: &Path, arguments: &str, expected_status: i32, expected_text: &str) {
    let (status, output) = run_lariat(directory, arguments);
    assert!(status == expected_status && output.contains(expected_text), "{arguments}\n{output}");
}

/// Returns the rendered diagnostics of `header` followed by `BODY`, with `defines`, in a directory
/// that contains `sizes.h`.
fn render_diagnostics(header: &str, defines: &[&str]) -> String {
    let directory = write_files(&[("sizes.h", "#ifndef SIZE\n#define SIZE 2\n#endif\n")]);
    let defines = defines.iter().map(|&define| define.into()).collect();
    let options = FrontendOptions { defines, ..FrontendOptions::default() };
    let (path, text) = (directory.path().join("m.pml"), format!("{header}\n{BODY}"));
    let loaded = frontend::load_model(ModelLanguage::Promela, &path, text.as_bytes(), &options);
    let has_error = loaded.diagnostics.iter().any(|diagnostic| diagnostic.is_error());
    assert_eq!(loaded.model.is_none(), has_error, "{header}");
    loaded
        .diagnostics
        .iter()
        .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
        .collect()
}

#[test]
fn accepts_define_that_model_uses() {
    for (header, defines) in [
        ("byte a[N];", &["N=2"][..]),
        ("#ifdef FLAG\n#endif", &["FLAG"]),
        ("#include \"sizes.h\"\nbyte a[SIZE];", &["SIZE=3"]),
        ("#ifndef N\n#define N 2\n#define M 3\n#endif", &["N=3"]),
        ("#define GET(n) SIZE_##n\nbyte a[GET(A)];", &["SIZE_A=3"]),
        ("byte a[N];", &["N=M", "M=2"]),
        ("byte a[F(1)];", &["F(n)=n+1"]),
        ("#define N 2\nbyte a[N];", &["N=2"]),
        ("#define FLAG\n#ifdef FLAG\n#endif", &["FLAG"]),
        ("byte a[N];\n#undef N", &["N=2"]),
        ("byte a[NP];", &["NP=2"]),
        ("#ifdef FAST\n#undef FAST\n#define SPEED 2\n#endif", &["FAST"]),
    ] {
        assert_eq!(render_diagnostics(header, defines), "", "{header}");
    }
}

#[test]
fn warns_of_define_that_is_mentioned_but_unused() {
    for (header, define) in [
        ("#if 0\nbyte a[N];\n#endif", "N=2"),
        ("#include \"sizes.h\"", "SIZE=3"),
        ("#if !defined(N)\n#define N 2\n#endif", "N=3"),
        ("#ifdef LARGE\n#include \"sizes.h\"\n#include \"absent.h\"\n#endif", "SIZE=3"),
        ("#define HEADER \"sizes.h\"\n#include HEADER", "SIZE=3"),
        ("#define N 2", "N=2"),
        ("#define GET(n) (n + N)", "N=2"),
    ] {
        let report = render_diagnostics(header, &[define]);
        assert!(
            report.starts_with("warning") && report.contains("never uses"),
            "{header}\n{report}"
        );
    }
    let directory = write_files(&[("m.ks", "const N = 2 var x : 0..1 init x = 0 trans same(V)")]);
    assert_run(directory.path(), "check m.ks -DN=7", 0, "never uses `N`");
    assert_run(directory.path(), "check m.ks -DN=7 --deny-warnings --ltl 'G x < N'", 0, "holds");
    // The second run resumes from the checkpoint.
    for _ in 0..2 {
        assert_run(
            directory.path(),
            "check m.ks -DN=7 --deny-warnings --checkpoint c",
            1,
            "never uses",
        );
    }
}

#[test]
fn rejects_define_that_is_overridden_or_never_mentioned() {
    for (header, define, expected) in [
        ("#define N 2", "N=4", "overrides `-D N`"),
        ("#define FLAG", "FLAG=0", "overrides `-D FLAG`"),
        ("#if N > 2\n#undef N\n#define N 2\n#endif", "N=4", "overrides `-D N`"),
        ("#define N 2", "N=4", "replaces `4` with `2`"),
        ("#undef FLAG", "FLAG", "`#undef` overrides"),
        ("#ifdef FLAG\n#undef FLAG\n#endif", "FLAG", "`#undef` overrides"),
        ("#define NEXT(N) (N + 1)\nbyte a[NEXT(2)];", "N=4", "never mentions `N`"),
        (
            "#ifdef LARGE\n#error N is too large\n#include <N.h>\n#endif",
            "N=4",
            "never mentions `N`",
        ),
        ("/* N */ #define TEXT \"N\"", "N=4", "never mentions `N`"),
        ("#include \"sizes.h\"", "size=4", "did you mean `SIZE`?"),
        ("", "NP", "--property progress"),
        ("", "BITSTATE", "--swarm"),
        ("", "SAFETY", "--property safety"),
        ("", "NOREDUCE", "--no-reduce"),
        ("", "MEMLIM=1024", "--memory"),
    ] {
        let report = render_diagnostics(header, &[define]);
        assert!(report.starts_with("error") && report.contains(expected), "{header}\n{report}");
    }
}

#[test]
fn every_command_and_language_rejects_unmentioned_define() {
    let directory = write_files(&[
        ("m.pml", BODY),
        ("m.dve", "process P { state a; init a; trans a -> a {}; } system async;"),
        ("m.ks", "const LIMIT = 2 var n : 0..LIMIT trans n' = n"),
        (
            "m.hoa",
            "HOA: v1 States: 1 Start: 0 AP: 0 Acceptance: 0 t --BODY-- State: [t] 0 0 --END--",
        ),
    ]);
    for model in ["m.pml", "m.dve", "m.ks", "m.hoa"] {
        for command in ["check", "explore", "simulate", "show --as dot"] {
            assert_run(directory.path(), &format!("{command} {model} -DLIMT=3"), 2, "no effect");
        }
    }
    assert_run(directory.path(), "explore m.ks -DLIMT=3", 2, "did you mean `LIMIT`?");
    assert_run(directory.path(), "explore m.ks -DLIMIT=3", 0, "4 states");
    assert_run(directory.path(), "check m.pml -DLIMIT=2 --ltl '[] (x < LIMIT)'", 0, "holds");
}

#[test]
fn replays_trail_that_recorded_ineffective_define() {
    let directory = write_files(&[("m.pml", &format!("#define N 2\n{BODY}"))]);
    assert_run(directory.path(), "check m.pml --property safety --trail t", 1, "violated");
    let path = directory.path().join("t");
    let mut trail: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    trail["model"]["defines"] = serde_json::json!(["UNUSED=1", "N=4"]);
    fs::write(path, trail.to_string()).unwrap();
    assert_run(directory.path(), "replay m.pml t", 1, "assert");
    assert_run(directory.path(), "replay m.pml t -DOTHER", 2, "never mentions `OTHER`");
}

#[test]
fn resumes_checkpoint_that_recorded_ineffective_define() {
    let directory = write_files(&[("m.pml", BODY)]);
    let saved = directory.path().join("saved");
    fs::create_dir(&saved).unwrap();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/checkpoints/version_2_unused_define");
    for entry in fs::read_dir(sample).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), saved.join(entry.file_name())).unwrap();
    }
    assert_run(directory.path(), "explore m.pml -DUNUSED --checkpoint saved", 0, "4 states");
    assert_run(directory.path(), "explore m.pml -DUNUSED --checkpoint new", 2, "never mentions");
}
