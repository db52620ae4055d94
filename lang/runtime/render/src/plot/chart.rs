//! Curves, points, bars and heat maps with their axes, on any of plotters' backends.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::figure::{self, Figure, Marks, Matrix, Scale, Style, is_finite, scales};

pub const SIZE: (u32, u32) = (720, 450);
const MAP_CELLS: usize = 150;
const COLOURS: [RGBColor; 6] = [
    RGBColor(31, 119, 180),
    RGBColor(255, 127, 14),
    RGBColor(44, 160, 44),
    RGBColor(214, 39, 40),
    RGBColor(148, 103, 189),
    RGBColor(140, 86, 75),
];
/// From dark violet to yellow.
const RAMP: [[f64; 3]; 5] = [[68., 1., 84.], [59., 82., 139.], [33., 145., 140.], [94., 201., 98.], [253., 231., 37.]];

/// The one font is built in, so that a plot is the same on every machine.
pub fn font(size: u32) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        _ = plotters::style::register_font("sans-serif", FontStyle::Normal, epaint_default_fonts::UBUNTU_LIGHT)
    });
    ("sans-serif", size).into_font()
}

pub fn svg(figure: &Figure) -> Result<String, String> {
    let mut text = String::new();
    draw(figure, &SVGBackend::with_string(&mut text, SIZE).into_drawing_area())?;
    Ok(text)
}

pub fn draw<B: DrawingBackend>(figure: &Figure, area: &DrawingArea<B, Shift>) -> Result<(), String> {
    let [across, up] = match &figure.marks {
        // A loss that has turned to NaN gets empty axes, as an error would end the run.
        Marks::Series { all, .. } => {
            let [across, up] = scales(all).unwrap_or([Scale { low: 0.0, high: 1.0 }; 2]);
            [padded(across)?, padded(up)?]
        }
        Marks::Matrix(matrix) if !matrix.values.is_empty() => [0.0..matrix.columns as f64, matrix.rows as f64..0.0],
        _ => return Err("it has no elements".to_owned()),
    };
    drawn(figure, area, across, up).map_err(|error| error.to_string())
}

/// With a margin. The library cannot place ticks on a range that is empty, or too wide for a float.
fn padded(Scale { low, high }: Scale) -> Result<Range<f64>, String> {
    let size = low.abs().max(high.abs());
    if size > 1e300 {
        return Err(format!("{size:e} is too large to plot"));
    }
    let margin = if high - low > (1e-12 * size).max(1e-300) { (high - low) / 25.0 } else { (size / 25.0).max(0.5) };
    Ok(low - margin..high + margin)
}

fn tick(value: &f64) -> String {
    let rounded: f64 = format!("{value:.11e}").parse().unwrap_or(*value);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

fn drawn<B: DrawingBackend>(
    figure: &Figure,
    area: &DrawingArea<B, Shift>,
    across: Range<f64>,
    up: Range<f64>,
) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
    area.fill(&WHITE)?;
    let cells = if let Marks::Matrix(matrix) = &figure.marks { Some(shaded(matrix)) } else { None };
    let caption = match cells.as_ref().map(|(_, scale)| scale.labels()) {
        Some((low, high)) => format!("{}  (dark {low}, light {high})", figure.title),
        None => figure.title.clone(),
    };
    let mut builder = ChartBuilder::on(area);
    if !caption.is_empty() {
        builder.caption(caption.trim(), font(22));
    }
    let pixel = [(across.end - across.start) / f64::from(SIZE.0), (up.end - up.start) / f64::from(SIZE.1)];
    let mut chart = builder.margin(14).x_label_area_size(46).y_label_area_size(76).build_cartesian_2d(across, up)?;
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.1)).label_style(font(15)).axis_desc_style(font(17));
    mesh.x_label_formatter(&tick).y_label_formatter(&tick).x_desc(&figure.xlabel).y_desc(&figure.ylabel).draw()?;

    chart.draw_series(cells.into_iter().flat_map(|(cells, _)| cells))?;
    let Marks::Series { all, .. } = &figure.marks else { return area.present() };
    for (series, colour) in all.iter().zip(COLOURS.into_iter().cycle()) {
        let marks = match series.style {
            Style::Line => {
                let runs = series.points.split(|point| !is_finite(point)).filter(|run| !run.is_empty());
                chart.draw_series(runs.map(|run| PathElement::new(thinned(run, pixel[0]), colour.stroke_width(2))))?
            }
            Style::Points => {
                let circle = |&[x, y]: &[f64; 2]| Circle::new((x, y), 3, colour.mix(0.7).filled());
                chart.draw_series(visible(series, pixel).map(circle))?
            }
            Style::Bars => {
                let bar =
                    |top: &[[f64; 2]]| Rectangle::new([(top[0][0], 0.0), top[1].into()], colour.mix(0.7).filled());
                chart.draw_series(series.points.chunks_exact(2).map(bar))?
            }
        };
        if let Some(name) = &series.name {
            marks.label(name).legend(move |(x, y)| Rectangle::new([(x, y - 4), (x + 16, y + 4)], colour.filled()));
        }
    }
    if all.iter().any(|series| series.name.is_some()) {
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperRight)
            .label_font(font(15))
            .background_style(WHITE.mix(0.8))
            .draw()?;
    }
    area.present()
}

/// Of neighbours in one column of pixels, only the ends and the extremes show.
fn thinned(points: &[[f64; 2]], pixel: f64) -> Vec<(f64, f64)> {
    let columns = points.chunk_by(|a, b| (a[0] / pixel).floor() == (b[0] / pixel).floor());
    let kept = columns.flat_map(|column| {
        let by_height = |a: &&[f64; 2], b: &&[f64; 2]| a[1].total_cmp(&b[1]);
        [column.first(), column.iter().min_by(by_height), column.iter().max_by(by_height), column.last()]
    });
    let mut kept: Vec<(f64, f64)> = kept.flatten().map(|&point| point.into()).collect();
    kept.dedup();
    kept
}

/// One point for each pixel that has any.
fn visible(series: &figure::Series, pixel: [f64; 2]) -> impl Iterator<Item = &[f64; 2]> {
    let mut taken = HashSet::new();
    series
        .points
        .iter()
        .filter(move |point| is_finite(point) && taken.insert([0, 1].map(|axis| (point[axis] / pixel[axis]) as i64)))
}

fn shaded(matrix: &Matrix) -> (Vec<Rectangle<(f64, f64)>>, Scale) {
    let Matrix { rows, columns, values } = matrix.shrunk(MAP_CELLS, MAP_CELLS);
    let scale = Scale::of(values.iter().copied()).unwrap_or(Scale { low: 0.0, high: 0.0 });
    let corner = |row: usize, column: usize| {
        ((column * matrix.columns) as f64 / columns as f64, (row * matrix.rows) as f64 / rows as f64)
    };
    let cell = |(index, value): (usize, f64)| {
        let (row, column, along) = (index / columns, index % columns, scale.fraction(value) * (RAMP.len() - 1) as f64);
        let below = (along as usize).min(RAMP.len() - 2);
        let [red, green, blue] = [0, 1, 2].map(|channel| {
            Scale { low: RAMP[below][channel], high: RAMP[below + 1][channel] }.at(along - below as f64) as u8
        });
        Rectangle::new([corner(row, column), corner(row + 1, column + 1)], RGBColor(red, green, blue).filled())
    };
    (values.into_iter().enumerate().filter(|(_, value)| value.is_finite()).map(cell).collect(), scale)
}
