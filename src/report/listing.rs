//! Formats a trace for the terminal, with one row for each statement.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::path::Path;

use super::{TraceLine, TraceReport, ValueBinding, ViolationSummary};

/// The number of lines that `check` prints at each end of a long trace.
const END_LINE_COUNT: usize = 50;
const STATEMENT_WIDTH: usize = 60;
/// The maximum number of changes listed in one row. Further changes are only counted.
const MAX_LISTED_CHANGES: usize = 32;

/// Returns `text` with control characters and bidirectional overrides replaced by U+FFFD, so that a
/// model cannot inject terminal escape sequences.
pub fn sanitize_text(text: &str) -> String {
    let is_unsafe = |character: char| match character {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    };
    text.replace(is_unsafe, "\u{fffd}")
}

/// Returns `text`, truncated to `STATEMENT_WIDTH` characters and an ellipsis if it is longer.
pub(super) fn truncate_text(text: &str) -> String {
    match text.char_indices().nth(STATEMENT_WIDTH) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Selects the lines and values to print. An empty list matches everything.
#[derive(Default)]
pub struct TraceFilter {
    /// Process type names, pids, or both as in `user[1]`.
    pub processes: Vec<String>,
    /// Names of variables or channels, or of their elements as in `table[2]`.
    pub variables: Vec<String>,
}

/// Returns whether `name` is `whole`, or an element or field of `whole`.
pub fn is_name_or_member(name: &str, whole: &str) -> bool {
    name.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.']))
}

/// Returns whether `pattern` is the type name, the pid or the full name of `process`.
pub fn matches_process(process: &str, pattern: &str) -> bool {
    is_name_or_member(process, pattern) || process.ends_with(&format!("[{pattern}]"))
}

impl TraceFilter {
    fn matches_name(&self, name: &str) -> bool {
        self.variables.is_empty()
            || self.variables.iter().any(|whole| is_name_or_member(name, whole))
    }

    fn matches_line(&self, line: &TraceLine) -> bool {
        let channel = line.message.iter().filter_map(|message| message.channel.rsplit(':').next());
        let mut names = line.changes.iter().map(|change| change.name.as_str()).chain(channel);
        (self.processes.is_empty()
            || self.processes.iter().any(|pattern| matches_process(&line.process, pattern)))
            && (self.variables.is_empty() || names.any(|name| self.matches_name(name)))
    }

    fn format_bindings(&self, bindings: &[ValueBinding], reader: &str) -> Vec<String> {
        let mut shown = bindings.iter().filter(|binding| self.matches_name(&binding.name));
        let mut texts: Vec<String> = shown
            .by_ref()
            .take(MAX_LISTED_CHANGES)
            .map(|binding| binding.format_for_process(reader))
            .collect();
        texts.extend(
            Some(shown.count())
                .filter(|&omitted_count| omitted_count > 0)
                .map(|omitted_count| format!("and {omitted_count} more")),
        );
        texts
    }

    /// Returns the cells of `line`: step number, process, source location, statement and effects.
    fn format_cells(&self, line: &TraceLine) -> [String; 5] {
        let mut effects = Vec::from_iter(
            line.created_processes.iter().map(|process| format!("starts {process}")),
        );
        if let Some(message) =
            line.message.as_ref().filter(|message| !message.is_sent || line.changes.is_empty())
        {
            effects.push(format!(
                "{} [{}]",
                if message.is_sent { "offers" } else { "gets" },
                message.fields
            ));
        }
        effects.extend(self.format_bindings(&line.changes, &line.process));
        let output = line.output.strip_suffix('\n').unwrap_or(&line.output);
        effects.extend(
            (!line.output.is_empty())
                .then(|| format!("prints \"{}\"", output.replace('\n', "\\n"))),
        );
        let flags = [
            (line.is_process_exit, "ends"),
            (line.assertion_failed, "fails"),
            (line.is_endless, "loops forever within the step"),
        ];
        effects.extend(flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.into()));
        let file = Path::new(line.file).file_name().unwrap_or_default().display();
        let location = format!("{file}:{}", line.line);
        [
            line.step.to_string(),
            line.process.clone(),
            location,
            truncate_text(line.statement),
            effects.join(", "),
        ]
    }
}

/// The widths of all columns but the last. They never decrease.
#[derive(Default)]
pub struct ColumnWidths([usize; 4]);

impl ColumnWidths {
    fn widen_columns(&mut self, cells: &[String; 5]) {
        for (width, cell) in self.0.iter_mut().zip(cells) {
            *width = cell.chars().count().max(*width);
        }
    }

    fn format_row(&self, [step, process, location, statement, effects]: &[String; 5]) -> String {
        let [steps, processes, location_width, statements] = self.0;
        let row = format!(
            "  {step:>steps$}  {process:processes$}  {location:location_width$}  {statement:statements$}  {effects}"
        );
        row.trim_end().replace('\n', "\\n")
    }

    /// Returns the row for `line` of a run in progress, and widens the columns to fit it.
    pub fn format_next_line(&mut self, line: &TraceLine) -> String {
        let cells = TraceFilter::default().format_cells(line);
        self.widen_columns(&cells);
        self.format_row(&cells)
    }
}

/// Returns the `lines` of one move as a menu entry.
pub fn format_menu_entry(lines: &[TraceLine]) -> String {
    let describe = |line: &TraceLine| {
        let [_, process, location, statement, effects] = TraceFilter::default().format_cells(line);
        let effects = if effects.is_empty() { effects } else { format!("  ({effects})") };
        format!("{process}  {location}  {statement}{effects}")
    };
    lines.iter().map(describe).collect::<Vec<_>>().join("  with  ")
}

pub fn format_summary(summary: &ViolationSummary) -> Vec<String> {
    let details = summary.details.iter().map(|detail| format!("    {detail}"));
    [format!("  {}", summary.cause)].into_iter().chain(details).collect()
}

/// Returns the lines of `report` that match `filter`. A never claim moves between any two steps, so
/// unless `filter` names a process, its lines are kept only if they have an effect or end the run.
fn iter_shown_lines<'a>(
    report: &TraceReport<'a>,
    filter: &TraceFilter,
) -> impl Iterator<Item = TraceLine<'a>> {
    let mut lines = report.iter_lines().peekable();
    std::iter::from_fn(move || {
        loop {
            let line = lines.next()?;
            let has_effect = !line.changes.is_empty() || !line.output.is_empty();
            let ends_run = lines.peek().is_none() && report.run.cycle_start.is_none();
            let is_passive_claim =
                line.is_claim_line && !has_effect && !line.assertion_failed && !ends_run;
            if filter.matches_line(&line) && !(filter.processes.is_empty() && is_passive_claim) {
                return Some(line);
            }
        }
    })
}

/// Returns the rows for the lines that `list_lines` yields, each paired with its index among the
/// matching lines. `list_lines` is called twice, since the first pass measures the columns.
fn format_lines<'a, L: Borrow<TraceLine<'a>>, I: Iterator<Item = (usize, L)>>(
    report: &TraceReport,
    filter: &TraceFilter,
    list_lines: impl Fn() -> I,
) -> impl Iterator<Item = String> {
    let mut columns = ColumnWidths::default();
    list_lines().for_each(|(_, line)| columns.widen_columns(&filter.format_cells(line.borrow())));
    let initial = filter.format_bindings(&report.initial_values, "");
    let initial = (!initial.is_empty()).then(|| format!("  at the start: {}", initial.join(", ")));
    let mut cycle_mark =
        report.has_cycle_lines.then(|| "  -- the cycle starts here --".to_string());
    let (mut next, mut step) = (0, 0);
    let rows = list_lines().map(Some).chain([None]).flat_map(move |entry| {
        let Some((position, line)) = entry else { return [cycle_mark.take(), None, None] };
        let (line, omitted_count) = (line.borrow(), position - next);
        let mut cells = filter.format_cells(line);
        if std::mem::replace(&mut step, line.step) == line.step && omitted_count == 0 {
            cells[0].clear();
        }
        next = position + 1;
        let gap = (omitted_count > 0).then(|| format!("  … {omitted_count} lines omitted; to see all, use --html FILE, or --trail FILE and `lariat replay`"));
        [gap, cycle_mark.take_if(|_| line.is_in_cycle), Some(columns.format_row(&cells))]
    });
    initial.into_iter().chain(rows.flatten())
}

/// Returns the rows for all lines of `report` that match `filter`, without the violation summary.
pub fn format_steps(report: &TraceReport, filter: &TraceFilter) -> impl Iterator<Item = String> {
    format_lines(report, filter, || iter_shown_lines(report, filter).enumerate())
}

/// Returns the rows and the violation summary of `report`. A long trace is reduced to its first and
/// last lines and the lines around the start of its cycle.
pub(super) fn format_abridged_trace(report: &TraceReport) -> Vec<String> {
    let filter = &TraceFilter::default();
    let is_early_or_near = |position: usize, cycle_start: Option<usize>| {
        position < END_LINE_COUNT
            || cycle_start.is_some_and(|start| position.abs_diff(start) < END_LINE_COUNT / 2)
    };
    let (mut kept, mut recent, mut cycle_start) = (Vec::new(), VecDeque::new(), None);
    for (position, line) in iter_shown_lines(report, filter).enumerate() {
        cycle_start = cycle_start.or(line.is_in_cycle.then_some(position));
        recent.push_back((position, line));
        if recent.len() > 3 * END_LINE_COUNT {
            kept.extend(recent.pop_front().filter(|old| is_early_or_near(old.0, cycle_start)));
        }
    }
    let line_count = recent.back().map_or(0, |last| last.0 + 1);
    kept.extend(recent.into_iter().filter(|&(position, _)| {
        line_count <= 3 * END_LINE_COUNT
            || line_count - position <= END_LINE_COUNT
            || is_early_or_near(position, cycle_start)
    }));
    let lines =
        format_lines(report, filter, || kept.iter().map(|(position, line)| (*position, line)));
    lines.chain(format_summary(&report.summary)).collect()
}
