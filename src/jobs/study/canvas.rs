//! The axes, markers and legend that all plots share, drawn as SVG by plotters.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::jobs::table::sanitize_line;

pub type PixelPoint = (i32, i32);

/// The colour-blind-safe palette of Okabe and Ito. Series also differ in marker shape.
const COLOURS: [RGBColor; 7] = [
    RGBColor(85, 85, 85),
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const SHAPES: [&[PixelPoint]; 6] = [
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[], // a circle
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (5, 0), (0, 6), (-5, 0)],
    &[(0, 6), (6, -4), (-6, -4)],
    &[(6, 0), (-4, 6), (-4, -6)],
];
pub const GUIDE_COLOUR: RGBColor = RGBColor(130, 130, 130);
const GRID_COLOUR: RGBColor = RGBColor(228, 228, 228);
const FONT_SIZE: i32 = 18;
/// An upper estimate of the width of a character. The viewer selects the font, so text cannot be
/// measured.
const CHARACTER_WIDTH: i32 = 9;
const LINE_HEIGHT: i32 = 22;
const MARGIN: i32 = 14;
const MAX_TICKS: usize = 11;
const INFALLIBLE: &str = "drawing into a string does not fail";

#[derive(Clone)]
pub struct Axis {
    title: String,
    is_logarithmic: bool,
    ticks: Vec<f64>,
    pub range: Range<f64>,
}

impl Axis {
    /// Creates a logarithmic axis with round ticks that enclose `values`.
    pub fn new_logarithmic(title: &str, values: impl IntoIterator<Item = f64>) -> Axis {
        let values: Vec<f64> = values.into_iter().filter(|value| *value > 0.0).collect();
        let min = values.iter().copied().reduce(f64::min).unwrap_or(1.0) / 1.02;
        let max = values.iter().copied().reduce(f64::max).unwrap_or(10.0) * 1.02;
        let ticks = |steps: &[u8]| {
            let tick = |power, step| {
                format!("{step}e{power}").parse().expect("the literal is a valid float")
            };
            let all = (-20..20).flat_map(|power| steps.iter().map(move |step| tick(power, step)));
            let all: Vec<f64> = all.collect();
            let first = all.partition_point(|&tick| tick <= min).saturating_sub(1);
            all[first..=all.partition_point(|&tick| tick < max).min(all.len() - 1)].to_vec()
        };
        let tick_steps = [
            &[10, 12, 15, 20, 30, 40, 50, 60, 70, 80, 90][..],
            &[10, 15, 20, 30, 50, 70],
            &[1, 2, 5],
            &[1, 3],
        ];
        let ticks = tick_steps
            .map(ticks)
            .into_iter()
            .find(|candidate| candidate.len() <= MAX_TICKS)
            .unwrap_or(ticks(&[1]));
        let range = ticks[0]..ticks[ticks.len() - 1];
        Axis { title: title.into(), is_logarithmic: true, ticks, range }
    }

    pub fn new_linear(title: &str, range: Range<f64>) -> Axis {
        let ticks = RangedCoordf64::from(range.clone()).key_points(MAX_TICKS);
        Axis { title: title.into(), is_logarithmic: false, ticks, range }
    }

    pub fn with_ticks(mut self, is_kept: impl Fn(&f64) -> bool) -> Axis {
        self.ticks.retain(is_kept);
        self
    }

    fn to_pixel(&self, value: f64, (start, end): (i32, i32)) -> i32 {
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let fraction = (scaled(value) - scaled(self.range.start))
            / (scaled(self.range.end) - scaled(self.range.start));
        start + (fraction.clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limits: (i32, i32)) -> i32 {
        self.to_pixel(*value, limits)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

pub struct PlotLayout<'a> {
    /// The width and height of the plot area, in pixels.
    pub size: (i32, i32),
    /// The width of the margin to the left of the plot area.
    pub left_margin: i32,
    pub x: Axis,
    pub y: Axis,
    /// For each series, the index that selects its colour and shape, and its name.
    pub legend: Vec<(usize, &'a str)>,
    pub warning_banner: Option<String>,
}

pub struct Canvas<'a> {
    root: DrawingArea<SVGBackend<'a>, Shift>,
    coordinates: Cartesian2d<Axis, Axis>,
}

pub fn estimate_text_width(text: &str) -> i32 {
    let width = |character: char| match character {
        'f' | 'i' | 'j' | 'l' | 'r' | 't' | ' ' | ',' | '.' | ':' | '-' => CHARACTER_WIDTH * 2 / 3,
        'A'..='Z' | 'm' | 'w' => CHARACTER_WIDTH * 4 / 3,
        _ if character.len_utf8() > 2 => CHARACTER_WIDTH * 2,
        _ => CHARACTER_WIDTH,
    };
    text.chars().map(width).sum()
}

pub fn get_series_colour(series: usize) -> RGBColor {
    COLOURS[series % COLOURS.len()]
}

fn create_font(style: FontStyle) -> FontDesc<'static> {
    FontDesc::new(FontFamily::Name("Helvetica, Arial, sans-serif"), FONT_SIZE.into(), style)
}

pub fn render_plot(layout: PlotLayout, draw: impl FnOnce(&Canvas)) -> String {
    let PlotLayout { size, left_margin: left, x, y, legend, warning_banner } = layout;
    let (right, bottom) = (MARGIN + 4 * CHARACTER_WIDTH, 52);
    let width = MARGIN + left + size.0 + right;
    let mut next =
        (MARGIN, MARGIN + LINE_HEIGHT / 2 + if warning_banner.is_some() { LINE_HEIGHT } else { 0 });
    let mut allocate_position = |name: &str| {
        let entry_width = estimate_text_width(name) + 4 * CHARACTER_WIDTH;
        let position = if next.0 > MARGIN && next.0 + entry_width > width {
            (MARGIN, next.1 + LINE_HEIGHT)
        } else {
            next
        };
        next = (position.0 + entry_width, position.1);
        position
    };
    let positions: Vec<PixelPoint> =
        legend.iter().map(|(_, name)| allocate_position(name)).collect();
    // A legend of one line starts above the axes, if it fits there.
    let is_one_line = positions.iter().all(|position| position.1 == next.1);
    let indent = if is_one_line { left.min(width - next.0).max(0) } else { 0 };
    let top = next.1 + LINE_HEIGHT;
    let mut svg = String::new();
    {
        let image_size = (width as u32, (top + size.1 + bottom + MARGIN) as u32);
        let root = SVGBackend::with_string(&mut svg, image_size).into_drawing_area();
        root.fill(&WHITE).expect(INFALLIBLE);
        let titles = [&x, &y].map(|axis| sanitize_line(&axis.title));
        let mut builder = ChartBuilder::on(&root);
        builder.margin(MARGIN).margin_top(top).margin_right(right);
        builder.x_label_area_size(bottom).y_label_area_size(left);
        let mut chart = builder.build_cartesian_2d(x, y).expect(INFALLIBLE);
        let label = |value: &f64| ((value * 1e9).round() / 1e9).to_string();
        let mut mesh = chart.configure_mesh();
        mesh.bold_line_style(GRID_COLOUR).label_style(create_font(FontStyle::Normal));
        mesh.x_desc(&titles[0])
            .y_desc(&titles[1])
            .x_label_formatter(&label)
            .y_label_formatter(&label);
        mesh.draw().expect(INFALLIBLE);
        let canvas = Canvas { coordinates: chart.as_coord_spec().clone(), root };
        if let Some(warning_banner) = warning_banner {
            canvas.draw_text(
                &warning_banner,
                (MARGIN, MARGIN + LINE_HEIGHT / 2),
                HPos::Left,
                FontStyle::Bold,
                RED,
            );
        }
        for ((series, name), (x, y)) in legend.into_iter().zip(positions) {
            canvas.draw_marker(series, (indent + x + CHARACTER_WIDTH, y));
            canvas.draw_text(
                name,
                (indent + x + 5 * CHARACTER_WIDTH / 2, y),
                HPos::Left,
                FontStyle::Normal,
                BLACK,
            );
        }
        draw(&canvas);
        canvas.root.present().expect(INFALLIBLE);
    }
    svg
}

impl Canvas<'_> {
    pub fn to_point(&self, x: f64, y: f64) -> PixelPoint {
        self.coordinates.translate(&(x, y))
    }

    pub fn draw_line(&self, points: impl Into<Vec<PixelPoint>>, colour: RGBColor, width: u32) {
        self.root.draw(&PathElement::new(points, colour.stroke_width(width))).expect(INFALLIBLE);
    }

    pub fn draw_dashed_line(&self, from: PixelPoint, to: PixelPoint) {
        self.root.draw(&DashedPathElement::new([from, to], 5, 4, GUIDE_COLOUR)).expect(INFALLIBLE);
    }

    /// Shades a horizontal band of `height` pixels around `center_y`.
    pub fn draw_band(&self, center_y: i32, height: i32) {
        let Range { start, end } = self.coordinates.get_x_axis_pixel_range();
        let corners = [(start, center_y - height / 2), (end, center_y + height / 2)];
        self.root.draw(&Rectangle::new(corners, BLACK.mix(0.045).filled())).expect(INFALLIBLE);
    }

    pub fn draw_marker(&self, series: usize, (x, y): PixelPoint) {
        let style = get_series_colour(series).mix(0.9).filled();
        let corners =
            SHAPES[series % SHAPES.len()].iter().map(|(right, down)| (x + right, y + down));
        match Vec::from_iter(corners) {
            corners if corners.is_empty() => self.root.draw(&Circle::new((x, y), 5, style)),
            corners => self.root.draw(&Polygon::new(corners, style)),
        }
        .expect(INFALLIBLE);
    }

    pub fn draw_text(
        &self,
        text: &str,
        position: PixelPoint,
        anchor: HPos,
        style: FontStyle,
        colour: RGBColor,
    ) {
        let style = create_font(style).color(&colour).pos(Pos::new(anchor, VPos::Center));
        self.root.draw_text(&sanitize_line(text), &style, position).expect(INFALLIBLE);
    }
}
