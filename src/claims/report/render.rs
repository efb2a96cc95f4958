//! Renders an outline as text, or as a self-contained HTML page.

use tabled::builder::Builder;
use tabled::settings::Style;

use super::outline::OutlineBlock;

const STYLE: &str = "\
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
p { white-space: pre-wrap; overflow-wrap: anywhere }
table { border-collapse: collapse; margin: 1rem 0 }
th, td { text-align: left; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #8884 }
pre { background: #8882; padding: .6rem; overflow-x: auto; font-size: 13px }
.runs { display: flex; flex-wrap: wrap; gap: 1rem }
figure { flex: 1 1 28rem; min-width: 0; margin: 0 }";

pub fn render_text(blocks: &[OutlineBlock], all_traces: bool) -> String {
    let run = |caption: &str, lines: &[String]| format!("{caption}\n  {}", lines.join("\n  "));
    let paragraph = |block: &OutlineBlock| match block {
        OutlineBlock::Heading(text) => Some(format!("== {text}")),
        OutlineBlock::Paragraph(text) => Some(text.clone()),
        OutlineBlock::Table(header, rows) => {
            let header = header.iter().map(|item| item.to_string()).collect();
            let mut table =
                Builder::from_iter([header].into_iter().chain(rows.iter().cloned())).build();
            let text = table.with(Style::empty()).to_string();
            Some(text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"))
        }
        OutlineBlock::Runs(runs) => {
            Some(runs.iter().map(|item| run(&item.0, &item.1)).collect::<Vec<_>>().join("\n\n"))
        }
        OutlineBlock::CollapsedRun(caption, lines) => all_traces.then(|| run(caption, lines)),
    };
    blocks.iter().filter_map(paragraph).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn format_html_element(tag: &str, text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{tag}>{escaped}</{tag}>")
}

pub fn render_html(blocks: &[OutlineBlock], title: &str) -> String {
    let listing = |lines: &[String]| format_html_element("pre", &lines.join("\n"));
    let markup = |block: &OutlineBlock| match block {
        OutlineBlock::Heading(text) => format_html_element("h2", text),
        OutlineBlock::Paragraph(text) => format_html_element("p", text),
        OutlineBlock::Table(header, rows) => {
            let header: String =
                header.iter().map(|cell| format_html_element("th", cell)).collect();
            let cells = |row: &Vec<String>| {
                row.iter().map(|item| format_html_element("td", item)).collect::<String>()
            };
            let rows: String =
                rows.iter().map(|row| format!("<tr>{}</tr>\n", cells(row))).collect();
            format!("<table>\n<tr>{header}</tr>\n{rows}</table>")
        }
        OutlineBlock::Runs(runs) => {
            let figures = runs.iter().map(|item| {
                format!(
                    "<figure>{}{}</figure>",
                    format_html_element("figcaption", &item.0),
                    listing(&item.1)
                )
            });
            format!("<div class=\"runs\">{}</div>", figures.collect::<String>())
        }
        OutlineBlock::CollapsedRun(caption, lines) => {
            format!(
                "<details>{}{}</details>",
                format_html_element("summary", caption),
                listing(lines)
            )
        }
    };
    let body = blocks.iter().map(markup).collect::<Vec<_>>().join("\n");
    let (name, heading) = (format_html_element("title", title), format_html_element("h1", title));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n\
         {name}\n<style>\n{STYLE}\n</style>\n{heading}\n{body}\n</html>\n"
    )
}
