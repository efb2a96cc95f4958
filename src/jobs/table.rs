//! A table of strings, rendered as text, CSV, Markdown or LaTeX with each cell escaped.

use bytesize::ByteSize;
use indicatif::HumanCount;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

use crate::report::listing;

#[derive(Default)]
pub struct ReportTable {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns that contain numbers, which are right-aligned.
    pub numeric_columns: std::ops::Range<usize>,
}

impl ReportTable {
    pub fn new(header: &[&str], numeric_columns: std::ops::Range<usize>) -> ReportTable {
        ReportTable {
            header: header.iter().map(|name| name.to_string()).collect(),
            rows: vec![],
            numeric_columns,
        }
    }

    fn escape_rows(&self, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
        let all_rows = [&self.header].into_iter().chain(&self.rows);
        all_rows.map(move |row| row.iter().map(|cell| escape(cell)).collect())
    }

    pub fn format_text(&self) -> String {
        let mut table = Builder::from_iter(self.escape_rows(sanitize_line)).build();
        table
            .with(Style::empty())
            .modify(Columns::new(self.numeric_columns.clone()), Alignment::right());
        table.to_string().lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }

    pub fn format_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        self.escape_rows(escape_csv_cell)
            .for_each(|row| writer.write_record(row).expect("all rows have the same length"));
        String::from_utf8_lossy(&writer.into_inner().expect("writing to a Vec cannot fail")).into()
    }

    pub fn format_markdown(&self) -> String {
        let rule =
            |column| if self.numeric_columns.contains(&column) { "--:" } else { "---" }.to_string();
        let mut lines: Vec<_> = self.escape_rows(escape_markdown).collect();
        lines.insert(1, (0..self.header.len()).map(rule).collect());
        lines.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect()
    }

    /// Returns a `tabular` environment for the LaTeX package booktabs.
    pub fn format_latex(&self) -> String {
        let align = |column| if self.numeric_columns.contains(&column) { 'r' } else { 'l' };
        let columns: String = (0..self.header.len()).map(align).collect();
        let mut lines: Vec<_> =
            self.escape_rows(escape_latex).map(|row| row.join(" & ") + " \\\\\n").collect();
        lines.insert(1, "\\midrule\n".into());
        let body = lines.concat();
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n"
        )
    }
}

/// Returns `text` without terminal control characters and characters that XML forbids.
pub fn sanitize_text(text: &str) -> String {
    listing::sanitize_text(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

pub fn sanitize_line(text: &str) -> String {
    sanitize_text(&text.replace(['\n', '\r', '\t'], " "))
}

/// Returns `text` with a leading `'` if a spreadsheet would evaluate it as a formula.
fn escape_csv_cell(text: &str) -> String {
    let text = sanitize_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

pub fn escape_markdown(text: &str) -> String {
    let escape = |character| match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' => {
            format!("\\{character}")
        }
        _ => character.into(),
    };
    sanitize_line(text).chars().map(escape).collect()
}

pub fn escape_latex(text: &str) -> String {
    let escape = |character| match character {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{character}"),
        // At the start of a row, `[` and `*` would modify the preceding `\\`; `--` is a dash.
        '[' | '*' | '-' => format!("{{{character}}}"),
        '\\' => "\\textbackslash{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        _ => character.into(),
    };
    sanitize_line(text).chars().map(escape).collect()
}

/// Formats `value` with three significant digits, but with all integer digits and at most three
/// decimals.
pub fn format_number(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

pub fn format_count(value: Option<u64>) -> String {
    value.map(|value| HumanCount(value).to_string()).unwrap_or_default()
}

pub fn format_size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

pub fn format_optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
