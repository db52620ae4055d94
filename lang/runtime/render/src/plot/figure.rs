//! A plot as plain numbers, whatever it is then drawn on.

use cg_eval::Plot;
use cg_ir::PlotKind;
use cg_tensor::{Number, Tensor};
use cg_types::DType;
use image::RgbImage;

use crate::escape::harmless;

pub struct Figure {
    pub marks: Marks,
    pub title: String,
    pub xlabel: String,
    pub ylabel: String,
}

pub enum Marks {
    Series {
        all: Vec<Series>,
        /// Whether x is only the index.
        is_indexed: bool,
    },
    Matrix(Matrix),
    Image(RgbImage),
}

pub struct Series {
    pub name: Option<String>,
    pub style: Style,
    pub points: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Line,
    Points,
    /// The points are the top corners of bars, two for each.
    Bars,
}

pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    /// Row by row.
    pub values: Vec<f64>,
}

/// The least and greatest finite values.
#[derive(Clone, Copy)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
}

impl Figure {
    pub fn of(plot: &Plot) -> Result<Figure, String> {
        let count = plot.tensors().map(Tensor::len).fold(0, usize::saturating_add);
        if !cg_tensor::could_hold(count.saturating_mul(4 * size_of::<f64>())) {
            return Err(format!("a plot of {count} values does not fit in memory"));
        }
        let values = |tensor: &Tensor| tensor.numbers().map(Number::to_f64).collect::<Vec<_>>();
        let points = |y: &Tensor| {
            let x = plot.x.as_ref().map_or_else(|| (0..y.len()).map(|index| index as f64).collect(), values);
            x.into_iter().zip(values(y)).map(Into::into).collect::<Vec<[f64; 2]>>()
        };
        let series = |style, points: &dyn Fn(&Tensor) -> Vec<[f64; 2]>| {
            let one = |(name, y): &(Option<_>, Tensor)| Series {
                name: name.as_deref().map(one_line),
                style,
                points: points(y),
            };
            plot.series.iter().map(one).collect::<Vec<_>>()
        };
        let marks = match (plot.kind, &plot.series[..]) {
            (PlotKind::Image, [(_, pixels)]) => Marks::Image(image(pixels)?),
            (PlotKind::Lines, [(_, matrix)]) if let &[rows, columns] = matrix.shape() => {
                Marks::Matrix(Matrix { rows, columns, values: values(matrix) })
            }
            (PlotKind::Histogram, _) => {
                let scale = Scale::of(plot.tensors().flat_map(values));
                let bars = |x: &Tensor| scale.map(|scale| histogram(&values(x), scale, plot.bins)).unwrap_or_default();
                Marks::Series { all: series(Style::Bars, &bars), is_indexed: false }
            }
            (kind, _) => {
                let mut all = series(if kind == PlotKind::Points { Style::Points } else { Style::Line }, &points);
                all.extend(plot.line.as_ref().map(points).map(|mut points| {
                    points.retain(|point| point.iter().all(|it| it.is_finite()));
                    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
                    Series { name: None, style: Style::Line, points }
                }));
                Marks::Series { all, is_indexed: plot.x.is_none() }
            }
        };
        Ok(Figure {
            marks,
            title: one_line(&plot.title),
            xlabel: one_line(&plot.xlabel),
            ylabel: one_line(&plot.ylabel),
        })
    }

    pub fn is_drawable(&self) -> bool {
        match &self.marks {
            Marks::Series { all, .. } => scales(all).is_some(),
            Marks::Matrix(matrix) => matrix.values.iter().any(|value| value.is_finite()),
            Marks::Image(image) => !image.is_empty(),
        }
    }
}

/// XML cannot hold the two characters that Unicode leaves out.
fn one_line(text: &str) -> String {
    harmless(text).replace(['\r', '\n', '\t', '\u{fffe}', '\u{ffff}'], " ")
}

/// Those of x and of y, unless no point is finite. Bars stand on 0.
pub fn scales(all: &[Series]) -> Option<[Scale; 2]> {
    let points = || all.iter().flat_map(|series| &series.points).filter(|point| is_finite(point));
    let floor = all.iter().any(|series| series.style == Style::Bars).then_some(0.0);
    Some([Scale::of(points().map(|point| point[0]))?, Scale::of(points().map(|point| point[1]).chain(floor))?])
}

pub fn is_finite([x, y]: &[f64; 2]) -> bool {
    x.is_finite() && y.is_finite()
}

fn histogram(values: &[f64], mut scale: Scale, bins: usize) -> Vec<[f64; 2]> {
    if scale.low == scale.high {
        scale = Scale { low: scale.low - 0.5, high: scale.high + 0.5 };
    }
    let mut counts = vec![0.0; bins];
    for &value in values.iter().filter(|value| value.is_finite()) {
        counts[((scale.fraction(value) * bins as f64) as usize).min(bins - 1)] += 1.0;
    }
    let edge = |index: usize| scale.at(index as f64 / bins as f64);
    counts.into_iter().enumerate().flat_map(|(bin, count)| [[edge(bin), count], [edge(bin + 1), count]]).collect()
}

/// Floats run from 0 to 1, and what is transparent is white.
fn image(pixels: &Tensor) -> Result<RgbImage, String> {
    let (height, width, channels) = match *pixels.shape() {
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        ref shape => return Err(format!("a picture is `[H, W]`, or `[H, W, C]` with 1 to 4 channels, not {shape:?}")),
    };
    let full = match pixels.dtype() {
        DType::U16 => 65535.0,
        dtype if dtype.is_int() => 255.0,
        _ => 1.0,
    };
    let levels: Vec<f32> = pixels.numbers().map(|level| (level.to_f64() / full).clamp(0.0, 1.0) as f32).collect();
    let colours = levels.chunks_exact(channels).flat_map(|pixel| {
        let opacity = if channels % 2 == 0 { pixel[channels - 1] } else { 1.0 };
        [0, 1, 2].map(|at| (255.0 * (pixel[if channels < 3 { 0 } else { at }] * opacity + 1.0 - opacity)).round() as u8)
    });
    let size = u32::try_from(width).ok().zip(u32::try_from(height).ok());
    size.and_then(|(width, height)| RgbImage::from_raw(width, height, colours.collect()))
        .ok_or("it is too large".to_owned())
}

impl Matrix {
    /// At most this large. Each cell is the mean of the finite values that it covers.
    pub fn shrunk(&self, rows: usize, columns: usize) -> Matrix {
        let (rows, columns) = (rows.min(self.rows), columns.min(self.columns));
        let cell = |index: usize| {
            let part = |at: usize, of: usize, size: usize| at * size / of..(at + 1) * size / of;
            let block = part(index / columns, rows, self.rows)
                .flat_map(|row| &self.values[row * self.columns..][part(index % columns, columns, self.columns)]);
            let finite = block.filter(|value| value.is_finite());
            let count = finite.clone().count() as f64;
            finite.map(|value| value / count).reduce(|a, b| a + b).unwrap_or(f64::NAN)
        };
        Matrix { rows, columns, values: (0..rows * columns).map(cell).collect() }
    }
}

impl Scale {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Scale> {
        let scales =
            values.into_iter().filter(|value| value.is_finite()).map(|value| Scale { low: value, high: value });
        scales.reduce(|a, b| Scale { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    /// From 0 to 1; a half where all values are the same.
    pub fn fraction(self, value: f64) -> f64 {
        // Halved, so that the widest range does not overflow.
        let range = self.high / 2.0 - self.low / 2.0;
        if range == 0.0 { 0.5 } else { (value / 2.0 - self.low / 2.0) / range }
    }

    /// The inverse of [`Scale::fraction`].
    pub fn at(self, fraction: f64) -> f64 {
        self.low * (1.0 - fraction) + self.high * fraction
    }

    /// The nearest of `steps` even steps.
    pub fn step(self, value: f64, steps: usize) -> usize {
        ((self.fraction(value) * (steps - 1) as f64).round() as usize).min(steps - 1)
    }

    /// Both ends, with enough digits to differ.
    pub fn labels(self) -> (String, String) {
        let rounded = |value: f64, digits: usize| {
            let near = format!("{value:.digits$e}").parse().ok().filter(|near: &f64| near.is_finite());
            format!("{:?}", near.unwrap_or(value))
        };
        let mut pairs = (3..17).map(|digits| (rounded(self.low, digits), rounded(self.high, digits)));
        pairs.find(|(low, high)| low != high).unwrap_or_else(|| (rounded(self.low, 3), rounded(self.high, 3)))
    }
}
