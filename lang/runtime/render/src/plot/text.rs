//! A figure in characters: curves in braille dots, a matrix in shades, and a picture in half blocks.

use anstyle::{Ansi256Color, AnsiColor};
use cg_source::wording::count;
use image::{RgbImage, imageops};

use super::figure::{Figure, Marks, Matrix, Scale, Series, Style, is_finite, scales};
use crate::terminal::{self, Screen};

const COLUMNS: usize = 64;
const CURVE_ROWS: usize = 12;
const MAP_ROWS: usize = 32;

/// The bit of each dot of a braille cell, by column and then by row.
const DOTS: [[u8; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
const COLOURS: [AnsiColor; 6] =
    [AnsiColor::Cyan, AnsiColor::Yellow, AnsiColor::Green, AnsiColor::Magenta, AnsiColor::Red, AnsiColor::Blue];
/// Without colours, the series after the first are told apart by these.
const MARKERS: [char; 6] = ['⣿', '+', 'x', 'o', '*', '#'];
/// From dark violet to yellow, in colours that every terminal has.
const RAMP: [u8; 14] = [53, 54, 60, 61, 25, 31, 30, 36, 35, 71, 77, 113, 184, 226];
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

pub fn draw(figure: &Figure, screen: Screen) -> String {
    let marks = match &figure.marks {
        Marks::Series { all, is_indexed } => curves(all, *is_indexed, screen),
        Marks::Matrix(matrix) => heat_map(matrix, screen),
        Marks::Image(image) => blocks(image, screen),
    };
    let title = (!figure.title.is_empty()).then(|| screen.paint(terminal::STRONG, &figure.title));
    let label =
        |axis: &str, text: &str| (!text.is_empty()).then(|| screen.paint(terminal::FAINT, format!("{axis} {text}")));
    let lines = [title, label("↑", &figure.ylabel), Some(marks), label("→", &figure.xlabel)];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn curves(all: &[Series], is_indexed: bool, screen: Screen) -> String {
    let points = || all.iter().flat_map(|series| &series.points);
    let Some([mut across, up]) = scales(all) else { return nothing(points().count()) };
    let (low, high) = up.labels();
    let margin = low.len().max(high.len());
    let columns = screen.width.saturating_sub(margin + 3).clamp(8, COLUMNS);
    let (width, height) = (2 * columns, 4 * CURVE_ROWS);
    let (first, last) = match points().map(|point| point[0]).fold(0.0, f64::max) {
        last if is_indexed => {
            across = Scale { low: 0.0, high: last.max(1.0) };
            ("0".to_owned(), if last > 0.0 { last.to_string() } else { String::new() })
        }
        _ => across.labels(),
    };

    // The dots of each cell, and the last series to have set one.
    let mut cells = vec![vec![(0u8, 0); columns]; CURVE_ROWS];
    let dot = |&[x, y]: &[f64; 2]| (across.step(x, width), height - 1 - up.step(y, height));
    for (number, series) in all.iter().enumerate() {
        let mut previous = None;
        for point in series.points.iter().map(|point| is_finite(point).then(|| dot(point))) {
            let from = previous.filter(|_| series.style != Style::Points);
            for (x, top) in point.into_iter().flat_map(|point| segment(from.unwrap_or(point), point)) {
                let is_filled = series.style == Style::Bars && all.len() == 1;
                for y in top..if is_filled { height } else { top + 1 } {
                    let cell = &mut cells[y / 4][x / 2];
                    *cell = (cell.0 | DOTS[x % 2][y % 4], number);
                }
            }
            previous = point;
        }
    }

    let glyph = |(bits, number): (u8, usize)| match number % MARKERS.len() {
        _ if bits == 0 => ' ',
        number if number == 0 || screen.color => char::from_u32(0x2800 + u32::from(bits)).unwrap_or(' '),
        number => MARKERS[number],
    };
    let painted = |number: usize, text: String| screen.paint(COLOURS[number % COLOURS.len()].on_default(), text);
    let (mut text, row_of) = (String::new(), |value| (height - 1 - up.step(value, height)) / 4);
    for (row, cells) in cells.iter().enumerate() {
        let label = [(up.high, &high), (up.low, &low)].into_iter().find(|(value, _)| row_of(*value) == row);
        let axis = label.map_or(format!("{:margin$} │", ""), |(_, label)| format!("{label:>margin$} ┤"));
        let used = &cells[..cells.iter().rposition(|cell| cell.0 != 0).map_or(0, |last| last + 1)];
        let runs =
            used.chunk_by(|a, b| a.1 == b.1).map(|run| painted(run[0].1, run.iter().copied().map(glyph).collect()));
        text += &format!("{}{}\n", screen.paint(terminal::FAINT, axis), runs.collect::<String>());
    }
    let ends = format!("{first}{last:>0$}", columns.saturating_sub(first.len()));
    let axis = format!("{0:margin$} └{1}\n{0:margin$}  {2}", "", "─".repeat(columns), ends.trim_end());
    text += &screen.paint(terminal::FAINT, axis);
    let named = all.iter().enumerate().filter_map(|(number, series)| Some((number, series.name.as_ref()?)));
    let legend: Vec<_> =
        named.map(|(number, name)| format!("{} {name}", painted(number, glyph((0xff, number)).into()))).collect();
    if !legend.is_empty() {
        text += &format!("\n{:margin$}  {}", "", legend.join("   "));
    }
    text + &left_out(points().filter(|point| !is_finite(point)).count())
}

fn segment(from: (usize, usize), to: (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
    let steps = from.0.abs_diff(to.0).max(from.1.abs_diff(to.1)).max(1);
    let between = move |a: usize, b: usize, step: usize| (a * (steps - step) + b * step + steps / 2) / steps;
    (0..=steps).map(move |step| (between(from.0, to.0, step), between(from.1, to.1, step)))
}

fn heat_map(matrix: &Matrix, screen: Screen) -> String {
    let Matrix { rows: height, columns: width, values: cells } =
        matrix.shrunk(MAP_ROWS, screen.width.saturating_sub(1).clamp(8, COLUMNS));
    let Some(scale) = Scale::of(cells.iter().copied()) else { return nothing(matrix.values.len()) };

    let levels = if screen.color { RAMP.len() } else { SHADES.len() };
    let swatch = |level: usize, size: usize| match screen.color {
        true => screen.paint(Ansi256Color(RAMP[level]).on_default(), "█".repeat(size)),
        false => SHADES[level].to_string().repeat(size),
    };
    // Two characters side by side are about square.
    let size = if 2 * width <= COLUMNS.min(screen.width) { 2 } else { 1 };
    let draw =
        |&value: &f64| if value.is_finite() { swatch(scale.step(value, levels), size) } else { "?".repeat(size) };
    let map: String = cells.chunks(width).map(|row| row.iter().map(draw).collect::<String>() + "\n").collect();
    let (low, high) = scale.labels();
    let ramp: String = (0..levels).map(|level| swatch(level, 1)).collect();
    let shrunk =
        if cells.len() < matrix.values.len() { format!(", averaged to {height} × {width}") } else { String::new() };
    let left_out = left_out(matrix.values.iter().filter(|value| !value.is_finite()).count());
    format!("{map}{low} {ramp} {high}   {} × {}{shrunk}{left_out}", matrix.rows, matrix.columns)
}

/// Each character is two pixels, one above the other.
fn blocks(image: &RgbImage, screen: Screen) -> String {
    if image.is_empty() {
        return nothing(0);
    }
    let (width, height) = (f64::from(image.width()), f64::from(image.height()));
    let factor = (COLUMNS.min(screen.width.max(1)) as f64 / width).min(2.0 * MAP_ROWS as f64 / height).min(1.0);
    let small = imageops::thumbnail(image, ((width * factor) as u32).max(1), ((height * factor) as u32).max(1));
    let cell = |x: u32, y: u32| {
        let [upper, lower] = [y, (y + 1).min(small.height() - 1)].map(|y| small[(x, y)].0);
        let brightness = upper.iter().chain(&lower).map(|&level| usize::from(level)).sum::<usize>() / 6;
        match screen.color {
            true => screen.paint(nearest_colour(upper).on(nearest_colour(lower)), '▀'),
            false => SHADES[brightness * SHADES.len() / 256].to_string(),
        }
    };
    let rows =
        (0..small.height()).step_by(2).map(|y| (0..small.width()).map(|x| cell(x, y)).collect::<String>() + "\n");
    format!("{}{height} × {width}", rows.collect::<String>())
}

/// Of the 256 that every terminal has: a cube of six levels, and then 24 greys.
fn nearest_colour(pixel: [u8; 3]) -> Ansi256Color {
    let (least, most) = (pixel[0].min(pixel[1]).min(pixel[2]), pixel[0].max(pixel[1]).max(pixel[2]));
    let [red, green, blue] = pixel.map(|level| if level < 48 { 0 } else { (level.max(75) - 35) / 40 });
    match most - least < 16 && (4..244).contains(&most) {
        true => Ansi256Color(232 + (most - 4) / 10),
        false => Ansi256Color(16 + 36 * red + 6 * green + blue),
    }
}

fn nothing(values: usize) -> String {
    format!("nothing to plot: {}", if values == 0 { "the tensor is empty" } else { "no value is finite" })
}

fn left_out(values: usize) -> String {
    if values == 0 { String::new() } else { format!("\n{} left out for being nan or infinite", count(values, "value")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(name: Option<&str>, values: &[f64]) -> Series {
        let points = values.iter().enumerate().map(|(index, &value)| [index as f64, value]).collect();
        Series { name: name.map(str::to_owned), style: Style::Line, points }
    }

    fn curve(values: &[f64]) -> String {
        curves(&[line(None, values)], true, Screen::PLAIN)
    }

    fn map(values: &[f64], [rows, columns]: [usize; 2]) -> String {
        heat_map(&Matrix { rows, columns, values: values.to_vec() }, Screen::PLAIN)
    }

    #[test]
    fn a_rising_line_runs_from_corner_to_corner() {
        let text = curve(&[0.0, 0.5, 1.0]);
        let lines: Vec<_> = text.lines().collect();
        assert!(lines[0].starts_with("1.0 ┤    ") && lines[0].ends_with('⠉'), "{text}");
        assert!(lines[CURVE_ROWS - 1].starts_with("0.0 ┤⣀"), "{text}");
        assert_eq!(lines[CURVE_ROWS + 1].split_whitespace().collect::<Vec<_>>(), ["0", "2"]);
    }

    #[test]
    fn curves_are_told_apart_without_colours() {
        let text = curves(&[line(Some("train"), &[0.0, 0.0]), line(Some("test"), &[1.0, 1.0])], true, Screen::PLAIN);
        assert!(
            text.starts_with("1.0 ┤++++") && text.contains("0.0 ┤⣀⣀") && text.ends_with("⣿ train   + test"),
            "{text}"
        );
    }

    #[test]
    fn one_spike_among_many_points_is_drawn() {
        let mut values = vec![0.0; 100_000];
        values[54_321] = 9.0;
        assert!(curve(&values).lines().next().is_some_and(|top| top.starts_with("9.0 ┤ ")));
    }

    #[test]
    fn odd_data_is_drawn_or_explained() {
        assert_eq!(curve(&[]), "nothing to plot: the tensor is empty");
        assert_eq!(map(&[], [3, 0]), "nothing to plot: the tensor is empty");
        assert_eq!(curve(&[f64::NAN]), "nothing to plot: no value is finite");
        assert!(curve(&[2.0, 2.0]).contains(&format!("2.0 ┤{}\n", "⣀".repeat(COLUMNS))));
        assert!(curve(&[f64::MIN, f64::NAN, f64::MAX]).ends_with("1 value left out for being nan or infinite"));
        assert!(curve(&[1.000001, 1.000002]).starts_with("1.000002 ┤"));
    }

    #[test]
    fn a_heat_map_shades_by_value() {
        let text = map(&[0.0, 1.0, 2.0, 3.0, 4.0, f64::NAN], [2, 3]);
        assert!(text.starts_with("··░░▒▒\n▓▓██??\n0.0 ·░▒▓█ 4.0   2 × 3\n"), "{text}");
        assert!(map(&vec![1.0; 100 * 200], [100, 200]).ends_with("averaged to 32 × 64"));
    }
}
