//! Invalid UTF-8 in a model is accepted in a comment or a `printf` string, and is an error
//! elsewhere.

use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage};

/// Returns the rendered diagnostics of the model file `name` with the contents `bytes`.
fn render_diagnostics(name: &str, bytes: &[u8]) -> String {
    let path = Path::new(name);
    let loaded = frontend::load_model(
        ModelLanguage::from_path(path),
        path,
        bytes,
        &FrontendOptions::default(),
    );
    assert_eq!(loaded.model.is_some(), loaded.diagnostics.is_empty());
    loaded
        .diagnostics
        .iter()
        .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
        .collect()
}

#[test]
fn accepts_latin1_in_comments_and_strings() {
    for (name, bytes) in [
        ("m.pml", &b"/* caf\xe9*/ // \xe9\ninit { printf(\"caf\xe9\") }"[..]),
        ("m.pml", b"#if 0\ncaf\xe9\n#endif\ninit { skip }"),
        ("m.dve", b"// \xe9\nprocess P { state a; init a; } system async;"),
        ("m.ks", b"/* \xe9*/ // \xe9\nstate a -> a\ninit a"),
    ] {
        assert_eq!(render_diagnostics(name, bytes), "");
    }
}

#[test]
fn rejects_invalid_bytes_that_could_change_meaning() {
    for (name, bytes, expected) in [
        ("m.pml", &b"\nbyte caf\xe9; init { skip }"[..], "not valid UTF-8"),
        ("m.pml", b"\nbyte c = '\xe9'; init { skip }", "not valid UTF-8"),
        ("m.pml", b"#define GR 1\n#ifdef GR\xdcN\n#endif\ninit { skip }", "must be ASCII"),
        // The Shift JIS character 0x955C ends in a backslash.
        ("m.pml", b"init { skip\n// \x95\\\nassert(false)\n}", "comment out the next line"),
        ("m.dve", b"\nbyte caf\xe9;", "not valid UTF-8"),
        ("m.ks", b"\nstate a { \"\xe9\" } -> b\nstate b { \"\xe8\" } -> b\ninit a", "not valid UTF-8"),
        (
            "m.hoa",
            b"HOA: v1 States: 1 Start: 0\nAP: 1 \"\xe9\" Acceptance: 0 t --BODY-- State: [0] 0 0 --END--",
            "not valid UTF-8",
        ),
    ] {
        let report = render_diagnostics(name, bytes);
        assert!(report.contains(expected) && report.contains(&format!("{name}:2:")), "{report}");
    }
}
