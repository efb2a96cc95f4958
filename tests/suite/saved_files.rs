//! Line endings, byte order marks and text encodings do not affect the parsed model.

use std::fs;
use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage};

use crate::reference;

/// Returns the state count of the model in `bytes`, and each statement with its line number.
fn summarize_model(path: &Path, bytes: &[u8]) -> (usize, Vec<(usize, String)>) {
    let loaded = frontend::load_model(
        ModelLanguage::from_path(path),
        path,
        bytes,
        &FrontendOptions::default(),
    );
    assert_eq!(loaded.diagnostics, []);
    let model = loaded.model.unwrap();
    let statements = model
        .statements
        .iter()
        .map(|statement| (loaded.sources.get_line_number(statement.span), statement.text.clone()));
    (reference::explore_state_space(&model, 1000).unwrap().states.len(), statements.collect())
}

#[test]
fn line_endings_and_encodings_do_not_change_model() {
    for name in
        ["models/philosophers.pml", "tests/models/dve/every_construct.dve", "models/dekker.ks"]
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        let text = fs::read_to_string(&path).unwrap();
        let with_bom = format!("\u{feff}{text}");
        let variants: [(&str, Vec<u8>); 6] = [
            ("CR LF", text.replace('\n', "\r\n").into()),
            ("a byte order mark", with_bom.clone().into()),
            ("UTF-16", with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("Latin-1", [b"/* caf\xe9 \xe0*/", text.as_bytes(), b"// \xfc"].concat()),
            ("no last newline", text.trim_end().into()),
            ("no-break spaces", text.replace("    ", "\u{a0}\t").into()),
        ];
        let expected = summarize_model(&path, text.as_bytes());
        for (variant, bytes) in variants {
            assert_eq!(summarize_model(&path, &bytes), expected, "{name} with {variant}");
        }
    }
}
