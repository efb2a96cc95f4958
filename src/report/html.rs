//! Writes a run as a self-contained HTML page.
//!
//! Invariant: a model's text reaches the page only as JSON in which `<` is escaped, and the script
//! inserts it only into text nodes. `ci/page.py` tests that in a browser.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use serde::Serialize;

use super::values::{StateView, ValueBinding, format_process_name};
use super::{ReportContext, TraceReport};
use crate::ir::interpreter::{Interpreter, State};
use crate::property::Property;
use crate::trace::{RecordedTrace, ViolationCause};

#[derive(Serialize)]
struct HtmlPage<'a> {
    model: &'a str,
    property: String,
    formula: Option<String>,
    #[serde(rename = "violated")]
    is_violated: bool,
    trace: TraceReport<'a>,
    sources: BTreeMap<&'a str, &'a str>,
    /// The processes of the initial state.
    processes: Vec<String>,
    globals: Vec<ValueBinding>,
    /// For each process type, its local variables before initialisation.
    locals: BTreeMap<&'a str, Vec<ValueBinding>>,
}

/// A writer that escapes each `<`. In JSON, that byte occurs only in strings.
struct ScriptEscaper<'a>(&'a mut dyn Write);

impl Write for ScriptEscaper<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for (index, part) in bytes.split(|&byte| byte == b'<').enumerate() {
            if index > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes the page for `run` to `output`. If the replay of a trail diverged, `divergence` replaces
/// the cause.
pub fn write_page(
    output: &mut dyn Write,
    context: ReportContext,
    name: &str,
    property: &Property,
    run: &RecordedTrace,
    divergence: Option<&str>,
) -> io::Result<()> {
    let (model, interpreter) = (context.model, &Interpreter::new(context.model));
    let mut report = TraceReport::new(context, property, run);
    report.summary.cause = divergence.map_or(report.summary.cause, String::from);
    let first = model.statements.first().map(|statement| statement.span.file);
    let mut files = HashSet::new();
    report.iter_lines().for_each(|line| _ = files.insert(line.file_id));
    files.extend(first.filter(|_| files.is_empty()));
    let initial = run.initial_state.iter();
    let locals = initial.clone().flat_map(|initial| {
        model.iter_process_type_ids().map(|id| {
            let state =
                &State { processes: vec![interpreter.create_process(id)], ..initial.clone() };
            (model[id].name.as_str(), StateView { interpreter, state }.list_bindings(Some(0)))
        })
    });
    let names = |state: &State| {
        Vec::from_iter((0..state.processes.len()).map(|pid| format_process_name(model, state, pid)))
    };
    let page = HtmlPage {
        model: name,
        property: property.get_name(),
        formula: property.get_formula().map(|formula| formula.format_formula()),
        is_violated: run.cause != ViolationCause::NoViolation,
        trace: report,
        sources: files
            .into_iter()
            .map(|file| (context.sources.get_file_name(file), context.sources.get_text(file)))
            .collect(),
        processes: initial.clone().flat_map(names).collect(),
        globals: initial
            .flat_map(|state| StateView { interpreter, state }.list_bindings(None))
            .collect(),
        locals: locals.collect(),
    };
    const DATA_MARKER: char = '\0';
    let template = format!(
        include_str!("page/page.html"),
        style = include_str!("page/page.css"),
        data = DATA_MARKER,
        script = include_str!("page/page.js")
    );
    let (head, tail) = template.split_once(DATA_MARKER).expect("the template has `{data}`");
    output.write_all(head.as_bytes())?;
    serde_json::to_writer(ScriptEscaper(output), &page)?;
    output.write_all(tail.as_bytes())
}
