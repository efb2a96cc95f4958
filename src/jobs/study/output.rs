//! The output files of a study, and its report for the terminal.

use super::plots;
use super::results::StudyResults;
use super::tables::{self, CaptionedTable};
use crate::jobs::ReportFile;
use crate::jobs::table::{escape_latex, escape_markdown, sanitize_line};

/// Renders one file. Returns `None` if it does not apply, such as a speed-up plot of one
/// configuration.
type StudyRenderer = fn(&StudyResults) -> Option<String>;

const STUDY_FILES: [(&str, StudyRenderer); 9] = [
    ("report.md", |results| Some(format_markdown_report(results))),
    ("tables.tex", |results| Some(format_latex_tables(results))),
    ("runs.csv", |results| Some(tables::create_run_table(results).format_csv())),
    ("medians.csv", |results| Some(tables::create_median_table(results).format_csv())),
    ("speed-up.svg", plots::render_speed_up_plot),
    ("bytes-per-state.svg", plots::render_bytes_per_state_plot),
    ("cactus.svg", plots::render_cactus_plot),
    ("scatter.svg", plots::render_scatter_plot),
    ("scaling.svg", plots::render_scaling_plot),
];

pub fn list_file_names() -> [&'static str; STUDY_FILES.len()] {
    STUDY_FILES.map(|(name, _)| name)
}

impl StudyResults<'_> {
    /// Returns the name of each selected output file, with its contents if this study has that file.
    pub(super) fn render_files(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        self.list_renderers().map(|(name, render)| (name, render(self)))
    }

    fn list_renderers(&self) -> impl Iterator<Item = (&'static str, StudyRenderer)> {
        let find_renderer = |name: &&str| STUDY_FILES.into_iter().find(|file| file.0 == *name);
        self.plan.file_names.iter().filter_map(find_renderer)
    }

    pub fn list_report_files(&self) -> impl Iterator<Item = ReportFile> {
        self.render_files().filter_map(|(name, text)| {
            Some(ReportFile { path: self.plan.output.join(name), text: text? })
        })
    }

    pub fn format_text(&self) -> String {
        let format_table = |table: CaptionedTable| {
            format!("{}\n{}\n", sanitize_line(&table.caption), table.table.format_text())
        };
        let location = format!("tables and plots are in {}", self.plan.output.display());
        let notes = self
            .list_disagreements_and_failures()
            .into_iter()
            .chain(self.format_warning_banner())
            .chain([location]);
        let notes: String = notes.map(|note| sanitize_line(&note) + "\n").collect();
        let (time, summary) = (
            format_table(tables::create_time_table(self)),
            format_table(tables::create_summary_table(self)),
        );
        format!("{}\n\n{time}{summary}{notes}", sanitize_line(&self.plan.title))
    }
}

fn create_detail_tables(results: &StudyResults) -> [CaptionedTable; 5] {
    [
        tables::create_time_table,
        tables::create_memory_table,
        tables::create_state_table,
        tables::create_verdict_table,
        tables::create_method_table,
    ]
    .map(|create_table| create_table(results))
}

fn format_markdown_report(results: &StudyResults) -> String {
    let section = |content: CaptionedTable| {
        format!(
            "## {}\n\n{}\n\n{}",
            content.title,
            escape_markdown(&content.caption),
            content.table.format_markdown()
        )
    };
    let mut parts = vec![format!("# {}\n", escape_markdown(&results.plan.title))];
    parts.extend(results.format_warning_banner().map(|banner| format!("**{banner}.**\n")));
    let paragraphs = results.plan.description.iter().map(|text| text.replace('\r', ""));
    for text in paragraphs {
        parts.extend(text.split("\n\n").map(|paragraph| escape_markdown(paragraph.trim()) + "\n"));
    }
    let problems: String = results
        .list_disagreements_and_failures()
        .iter()
        .map(|content| format!("- {}\n", escape_markdown(content)))
        .collect();
    parts.extend(
        (!problems.is_empty())
            .then(|| format!("## Disagreements and missing verdicts\n\n{problems}")),
    );
    parts.push(section(tables::create_summary_table(results)));
    for (name, render) in results.list_renderers() {
        let plot = name.strip_suffix(".svg").filter(|_| render(results).is_some());
        parts.extend(plot.map(|plot| format!("![{plot}]({name})\n")));
    }
    parts.extend(create_detail_tables(results).map(section));
    parts.join("\n")
}

fn format_latex_tables(results: &StudyResults) -> String {
    let banner =
        results.format_warning_banner().map(|banner| format!("{banner}. ")).unwrap_or_default();
    let float = |captioned: CaptionedTable| {
        let caption = escape_latex(&format!("{banner}{}. {}", captioned.title, captioned.caption));
        let table = captioned.table.format_latex();
        format!(
            "\n\\begin{{table}}\n\\centering\\small\n\\caption{{{caption}}}\n{table}\\end{{table}}\n"
        )
    };
    let tables: String = [tables::create_summary_table(results)]
        .into_iter()
        .chain(create_detail_tables(results))
        .map(float)
        .collect();
    format!("% Needs \\usepackage{{booktabs}}.\n{tables}")
}
