//! The examples in the README and in `docs/` run as shown.
//!
//! Each page gets a directory with a copy of `models/`. Its code blocks are processed in order:
//!
//! - A block that starts with a comment such as `/* bank.pml */` or `// ring.ks` creates that file.
//! - A `diff` block changes the file that its `--- NAME` line names.
//! - In `sh` and `console` blocks, `cd` and `lariat` lines are run. The exit status must be 0, or
//!   what a comment `# exit N` says. A command on a file that does not exist, such as `model.pml`,
//!   must fail only on reading that file.
//! - In a `console` block, the lines after a command must be printed in that order, apart from
//!   spacing and what `…` leaves out.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::support::run_lariat;

const PROGRAMS: [&str; 2] = ["lariat ", "cargo run --release -- "];

fn copy_directory(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_directory(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

fn parse_file_name(block: &str) -> Option<&str> {
    let comment = block.lines().next()?.trim_end_matches(" */");
    let name = ["/* ", "// ", "# "]
        .iter()
        .find_map(|comment_prefix| comment.strip_prefix(comment_prefix))?;
    (name.contains('.') && !name.contains(' ')).then_some(name)
}

/// Applies `diff` to a file in `directory`: each run of `-` lines is replaced by the following `+`
/// lines.
fn apply_diff(directory: &Path, diff: &str) {
    let (name, changes) = diff.strip_prefix("--- ").unwrap().split_once('\n').unwrap();
    let lines: Vec<&str> = changes.lines().filter(|line| line.starts_with(['-', '+'])).collect();
    let mut text = fs::read_to_string(directory.join(name)).unwrap();
    for change in lines.chunk_by(|line, next| line.starts_with('-') || next.starts_with('+')) {
        let [old, new] = ['-', '+'].map(|sign| {
            change.iter().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>().join("\n")
        });
        assert!(text.contains(&old), "{name} has no `{old}`");
        text = text.replacen(&old, &new, 1);
    }
    fs::write(directory.join(name), text).unwrap();
}

/// Runs `line` in `directory`, and compares the result with `expected_output` and the documented
/// exit status. Returns `None` if `line` is not a `lariat` command.
fn run_example(
    directory: &mut PathBuf,
    line: &str,
    expected_output: &str,
) -> Option<Result<(), String>> {
    if let Some(name) = line.strip_prefix("cd ") {
        directory.push(name);
    }
    let arguments = PROGRAMS.iter().find_map(|program| line.strip_prefix(program))?;
    let is_outside_quotes = |offset: &usize| arguments[..*offset].matches('\'').count() % 2 == 0;
    let ends = [" #", " | ", " > "].iter().flat_map(|delimiter| arguments.match_indices(delimiter));
    let end = ends.map(|found| found.0).filter(is_outside_quotes).min();
    let (status, output) = run_lariat(directory, &arguments[..end.unwrap_or(arguments.len())]);
    let expected_status =
        line.split_once("# exit ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
    let is_placeholder = status == 2 && output.contains("cannot read") && !line.contains("models/");
    let normalize_whitespace = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed = normalize_whitespace(&output);
    let rest = expected_output.split(['\n', '…']).map(normalize_whitespace).try_fold(
        &*printed,
        |rest, piece| {
            rest.split_once(&piece).map(|parts| parts.1).ok_or(format!("does not print `{piece}`"))
        },
    );
    let failure = rest
        .err()
        .or((status != expected_status && !is_placeholder).then(|| format!("exits {status}")));
    Some(failure.map_or(Ok(()), |failure| Err(format!("`{line}` {failure}:\n{output}"))))
}

fn run_page_examples(page: &Path) -> Vec<Result<(), String>> {
    let (scratch, text) = (tempfile::tempdir().unwrap(), fs::read_to_string(page).unwrap());
    let (mut directory, mut results) = (scratch.path().to_path_buf(), Vec::new());
    copy_directory(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("models"),
        &directory.join("models"),
    );
    for block in text.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", lines) => {
                let lines = lines.replace("\\\n", "");
                results
                    .extend(lines.lines().filter_map(|line| run_example(&mut directory, line, "")));
            }
            ("console", session) => {
                for exchange in format!("\n{}", session.trim_end()).split("\n$ ").skip(1) {
                    let (line, expected_output) =
                        exchange.split_once('\n').unwrap_or((exchange, ""));
                    results.extend(run_example(&mut directory, line, expected_output));
                }
            }
            ("diff", diff) => apply_diff(&directory, diff),
            (_, text) => parse_file_name(text)
                .into_iter()
                .for_each(|name| fs::write(directory.join(name), text).unwrap()),
        }
    }
    results
}

#[test]
fn manual_examples_match_documented_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> =
        docs.filter(|path| path.extension() == Some("md".as_ref())).collect();
    pages.push(root.join("README.md"));
    let run_page = |page: &PathBuf| {
        let add_page_name = |failure| format!("{}: {failure}", page.display());
        run_page_examples(page)
            .into_iter()
            .map(|result| result.map_err(add_page_name))
            .collect::<Vec<_>>()
    };
    let results: Vec<_> = pages.par_iter().flat_map(run_page).collect();
    assert!(results.len() >= 30, "only {} examples were found", results.len());
    let failures: Vec<String> = results.into_iter().filter_map(Result::err).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
