//! The plots of a study.

use plotters::style::text_anchor::HPos;
use plotters::style::{BLACK, FontStyle};

use super::canvas::{
    Axis, GUIDE_COLOUR, PlotLayout, estimate_text_width, get_series_colour, render_plot,
};
use super::results::{
    BYTES_PER_STATE, SECONDS, SampleSummary, StudyResults, StudyRow, compute_geometric_mean,
    select_common_rows,
};

const Y_AXIS_MARGIN: i32 = 66;
const MAX_LABEL_LENGTH: usize = 48;
/// The length in pixels of the line that marks a time as a lower bound.
const BOUND_LENGTH: i32 = 16;

fn create_layout<'a>(
    results: &StudyResults<'a>,
    columns: &[usize],
    size: (i32, i32),
    x: Axis,
    y: Axis,
) -> PlotLayout<'a> {
    let legend = columns.iter().map(|&column| (column, results.get_column_name(column))).collect();
    PlotLayout {
        size,
        left_margin: Y_AXIS_MARGIN,
        x,
        y,
        legend,
        warning_banner: results.format_warning_banner(),
    }
}

/// Returns the columns after the baseline, or `None` if there are none.
fn list_compared_columns(results: &StudyResults) -> Option<Vec<usize>> {
    Some(Vec::from_iter(results.list_columns().skip(1))).filter(|columns| !columns.is_empty())
}

/// One row of a dot plot.
struct DotPlotRow {
    label: String,
    style: FontStyle,
    values: Vec<Option<SampleSummary>>,
}

/// Returns the rows of a dot plot: for each group a heading, its cases, and their geometric mean.
fn list_dot_plot_rows(
    results: &StudyResults,
    columns: &[usize],
    is_shown: impl Fn(&StudyRow) -> bool,
    value: impl Fn(&StudyRow, usize) -> Option<SampleSummary>,
) -> Vec<DotPlotRow> {
    let mut lines = Vec::new();
    let mut add = |label: &str, style, values| {
        let label = match label.char_indices().nth(MAX_LABEL_LENGTH) {
            Some((end, _)) => format!("{}…", &label[..end]),
            None => label.into(),
        };
        lines.push(DotPlotRow { label, style, values });
    };
    for (group, rows) in results.iter_groups() {
        let shown = Vec::from_iter(rows.iter().filter(|row| is_shown(row)));
        if !group.is_empty() && !shown.is_empty() {
            add(group, FontStyle::Bold, Vec::new());
        }
        for row in &shown {
            add(
                &row.study_case.name,
                FontStyle::Normal,
                columns.iter().map(|&column| value(row, column)).collect(),
            );
        }
        let common_rows = select_common_rows(&shown, columns, &value);
        if common_rows.len() > 1 {
            let get_mean = |&column| {
                let (mean, _) =
                    compute_geometric_mean(common_rows.iter().copied(), |row| value(row, column))?;
                SampleSummary::from_median([mean.average])
            };
            let label = match common_rows.len() {
                row_count if row_count == shown.len() => "geometric mean".into(),
                row_count => format!("geometric mean of {row_count} in common"),
            };
            add(&label, FontStyle::Italic, columns.iter().map(get_mean).collect());
        }
    }
    lines
}

/// Returns an SVG dot plot with a marker for each case and configuration, and a whisker over the
/// range of its runs.
fn render_dot_plot(
    results: &StudyResults,
    columns: &[usize],
    title: &str,
    guide: Option<f64>,
    lines: &[DotPlotRow],
) -> String {
    let values = lines.iter().flat_map(|line| line.values.iter().flatten());
    let x = Axis::new_logarithmic(
        title,
        values.flat_map(|summary| [summary.min, summary.max]).chain(guide),
    );
    let (start, rows) = (x.range.start, lines.len() as f64);
    let y = Axis::new_linear("", 0.0..rows).with_ticks(|_| false);
    // The markers of a row are offset vertically, so that they do not overlap.
    let marker_offset = if columns.len() > 3 { 8 } else { 5 };
    let height = (16 + marker_offset * (columns.len() as i32 - 1)).max(21);
    let left = lines.iter().map(|line| estimate_text_width(&line.label)).max().unwrap_or(0) + 12;
    let size = (560, height * lines.len() as i32);
    render_plot(
        PlotLayout { left_margin: left, ..create_layout(results, columns, size, x, y) },
        |canvas| {
            if let Some(guide) = guide {
                canvas.draw_line(
                    [canvas.to_point(guide, 0.0), canvas.to_point(guide, rows)],
                    get_series_colour(0),
                    2,
                );
            }
            for (row_index, line) in lines.iter().enumerate() {
                let (edge, center_y) = canvas.to_point(start, rows - row_index as f64 - 0.5);
                canvas.draw_text(&line.label, (edge - 9, center_y), HPos::Right, line.style, BLACK);
                if row_index % 2 == 1 {
                    canvas.draw_band(center_y, height);
                }
                for (index, (&column, value)) in columns.iter().zip(&line.values).enumerate() {
                    let Some(value) = value else { continue };
                    let y = center_y
                        + marker_offset * (2 * index as i32 + 1 - columns.len() as i32) / 2;
                    let to_point = |x| (canvas.to_point(x, 0.0).0, y);
                    canvas.draw_line(
                        [to_point(value.min), to_point(value.max)],
                        get_series_colour(column),
                        2,
                    );
                    canvas.draw_marker(column, to_point(value.average));
                }
            }
        },
    )
}

pub fn render_speed_up_plot(results: &StudyResults) -> Option<String> {
    let columns = list_compared_columns(results)?;
    let lines = list_dot_plot_rows(
        results,
        &columns,
        |_| true,
        |row, column| row.compute_ratio(0, column, SECONDS),
    );
    Some(render_dot_plot(
        results,
        &columns,
        &format!("speed-up over {}", results.get_column_name(0)),
        Some(1.0),
        &lines,
    ))
}

pub fn render_bytes_per_state_plot(results: &StudyResults) -> Option<String> {
    let columns = Vec::from_iter(results.list_columns());
    let large_count = results.rows.iter().filter(|row| row.has_min_state_count()).count();
    let value = |row: &StudyRow, column| {
        row.get_metric(column, BYTES_PER_STATE).filter(|_| row.disagreement.is_none())
    };
    let lines = list_dot_plot_rows(
        results,
        &columns,
        |row| large_count == 0 || row.has_min_state_count(),
        value,
    );
    let title_suffix = match large_count {
        0 => " (small searches: mostly the fixed memory of the process)",
        _ if large_count < results.rows.len() => " (cases where all store a million or more)",
        _ => "",
    };
    Some(render_dot_plot(
        results,
        &columns,
        &format!("peak bytes/state{title_suffix}"),
        None,
        &lines,
    ))
}

fn get_median_seconds(row: &StudyRow, column: usize) -> Option<f64> {
    row.get_metric(column, SECONDS)
        .filter(|_| row.disagreement.is_none())
        .map(|summary| summary.average)
}

/// Returns the cactus plot: the number of cases that each configuration solves within a time limit.
pub fn render_cactus_plot(results: &StudyResults) -> Option<String> {
    let sorted = |column| {
        let mut times =
            Vec::from_iter(results.rows.iter().filter_map(|row| get_median_seconds(row, column)));
        times.sort_by(f64::total_cmp);
        times
    };
    let columns = Vec::from_iter(results.list_columns());
    let times: Vec<Vec<f64>> = results.list_columns().map(sorted).collect();
    let has_unsupported_cases =
        results.rows.iter().flat_map(|row| &row.entries).any(|element| !element.is_supported);
    let note = if has_unsupported_cases { " (not every tool supports every case)" } else { "" };
    let title = format!("cases solved, of {}{note}", results.rows.len());
    let x = Axis::new_linear(&title, 0.0..results.rows.len() as f64 + 0.5);
    let x = x.with_ticks(|tick| (tick - tick.round()).abs() < 1e-6);
    let y = Axis::new_logarithmic("time limit per case, in seconds", times.concat());
    Some(render_plot(create_layout(results, &columns, (600, 380), x, y), |canvas| {
        for (column, times) in times.iter().enumerate() {
            let points = Vec::from_iter(
                (1..).zip(times).map(|(solved, &element)| canvas.to_point(solved.into(), element)),
            );
            canvas.draw_line(points.clone(), get_series_colour(column), 2);
            points.into_iter().for_each(|point| canvas.draw_marker(column, point));
        }
    }))
}

/// Returns the scatter plot of each configuration's time against the baseline's. A timeout is drawn
/// at the time limit, which is a lower bound. Any other run without a definite verdict is omitted.
pub fn render_scatter_plot(results: &StudyResults) -> Option<String> {
    let columns = list_compared_columns(results)?;
    let time_limit = results.plan.timeout.map(|time| time.as_secs_f64());
    let mut points = Vec::new();
    for (row, &column) in
        results.rows.iter().flat_map(|row| columns.iter().map(move |element| (row, element)))
    {
        // Returns the seconds, and whether they are only a lower bound.
        let get_coordinate = |column: usize| {
            let bound = time_limit.filter(|&limit| row.entries[column].has_timed_out(limit));
            get_median_seconds(row, column)
                .map(|element| (element, false))
                .or(bound.map(|element| (element, true)))
        };
        match [0, column].map(get_coordinate) {
            [Some(x), Some(y)] if !(x.1 && y.1) => points.push((column, [x, y])),
            _ => {}
        }
    }
    let coordinates = || points.iter().flat_map(|(_, pair)| pair);
    let times = Vec::from_iter(coordinates().map(|element| element.0));
    let note = if coordinates().any(|element| element.1) {
        " (line: timed out, a lower bound)"
    } else {
        ""
    };
    let x = Axis::new_logarithmic(
        &format!("seconds for {}{note}", results.get_column_name(0)),
        times.clone(),
    );
    let y = Axis::new_logarithmic(&format!("seconds{note}"), times);
    let (min, max) = (x.range.start, x.range.end);
    Some(render_plot(create_layout(results, &columns, (460, 460), x, y), |canvas| {
        for factor in [1.0, 10.0, 100.0, 1000.0].into_iter().filter(|factor| min * factor < max) {
            let (x, y) = canvas.to_point(max, max / factor);
            canvas.draw_dashed_line(canvas.to_point(min * factor, min), (x, y));
            canvas.draw_text(
                &format!("{factor}×"),
                (x + 5, y),
                HPos::Left,
                FontStyle::Normal,
                GUIDE_COLOUR,
            );
        }
        for (column, [(x, is_x_bound), (y, is_y_bound)]) in points {
            let point = canvas.to_point(x, y);
            if is_x_bound || is_y_bound {
                let (right, up) = if is_x_bound { (BOUND_LENGTH, 0) } else { (0, BOUND_LENGTH) };
                canvas.draw_line(
                    [point, (point.0 + right, point.1 - up)],
                    get_series_colour(column),
                    2,
                );
            }
            canvas.draw_marker(column, point);
        }
    }))
}

/// Returns the plot of mean speed-up over the lowest thread count, for each tool setting that has
/// several thread counts.
pub fn render_scaling_plot(results: &StudyResults) -> Option<String> {
    let configurations = &results.plan.configurations;
    let threads = |column: usize| configurations[column].threads as f64;
    let mut columns = Vec::from_iter(results.list_columns());
    let mut families: Vec<_> = columns
        .chunk_by_mut(|&one, &other| {
            configurations[one].base_name == configurations[other].base_name
        })
        .collect();
    families.retain(|family| family.len() > 1);
    families
        .iter_mut()
        .for_each(|family| family.sort_by_key(|&column| configurations[column].threads));
    let curve = |family: &[usize]| {
        let get_speed_up = |row: &StudyRow, column| row.compute_ratio(family[0], column, SECONDS);
        let rows = select_common_rows(&Vec::from_iter(&results.rows), family, get_speed_up);
        let speed_up = |&column| {
            Some((
                threads(column),
                compute_geometric_mean(rows.iter().copied(), |row| get_speed_up(row, column))?.0,
            ))
        };
        (family[0], Vec::from_iter(family.iter().filter_map(speed_up)))
    };
    let curves: Vec<_> = families.iter().map(|family| curve(family)).collect();
    let counts = families.iter().flat_map(|family| family.iter().map(|&column| threads(column)));
    let (min_threads, max) = (counts.clone().reduce(f64::min)?, counts.reduce(f64::max)?);
    let max_speed_up = curves
        .iter()
        .flat_map(|(_, curve)| curve)
        .map(|element| element.1.max)
        .fold(max / min_threads, f64::max);
    let padding = (max - min_threads) / 25.0;
    let x = Axis::new_linear("threads", min_threads - padding..max + padding);
    let x = x.with_ticks(|tick| (tick - tick.round()).abs() < 1e-6);
    let y = Axis::new_linear("speed-up: mean and range over the cases", 0.0..max_speed_up * 1.05);
    let legend = curves
        .iter()
        .map(|(element, _)| (*element, configurations[*element].base_name.as_str()))
        .collect();
    Some(render_plot(
        PlotLayout { legend, ..create_layout(results, &[], (520, 380), x, y) },
        |canvas| {
            canvas.draw_dashed_line(
                canvas.to_point(min_threads, 1.0),
                canvas.to_point(max, max / min_threads),
            );
            for (column, curve) in &curves {
                let points = curve
                    .iter()
                    .map(|(threads, speed_up)| canvas.to_point(*threads, speed_up.average));
                canvas.draw_line(Vec::from_iter(points), get_series_colour(*column), 2);
                for &(threads, speed_up) in curve {
                    canvas.draw_line(
                        [speed_up.min, speed_up.max]
                            .map(|element| canvas.to_point(threads, element)),
                        get_series_colour(*column),
                        1,
                    );
                    canvas.draw_marker(*column, canvas.to_point(threads, speed_up.average));
                }
            }
        },
    ))
}
