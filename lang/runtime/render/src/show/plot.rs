//! `plot`: a vector as a curve in braille dots, and a matrix as a heat map.

use anstyle::{Ansi256Color, Style};
use cg_source::wording::count;

use crate::terminal::{self, Screen};

const COLUMNS: usize = 64;
const CURVE_ROWS: usize = 12;
const MAP_ROWS: usize = 32;

/// The bit of each dot of a braille cell, by column and then by row.
const DOTS: [[u8; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
/// From dark violet to yellow, in colours that every terminal has.
const RAMP: [u8; 14] = [53, 54, 60, 61, 25, 31, 30, 36, 35, 71, 77, 113, 184, 226];
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

/// The least and greatest finite values.
#[derive(Clone, Copy)]
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn of(values: &[f64]) -> Option<Scale> {
        let finite = values.iter().filter(|value| value.is_finite());
        let scales = finite.map(|&value| Scale { low: value, high: value });
        scales.reduce(|a, b| Scale { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    /// The nearest of `steps` even steps; the middle one where all values are the same.
    fn step(self, value: f64, steps: usize) -> usize {
        // Halved, so that the widest range does not overflow.
        let range = self.high / 2.0 - self.low / 2.0;
        let fraction = if range == 0.0 { 0.5 } else { (value / 2.0 - self.low / 2.0) / range };
        ((fraction * (steps - 1) as f64).round() as usize).min(steps - 1)
    }

    /// Both ends, with enough digits to differ.
    fn labels(self) -> (String, String) {
        let rounded = |value: f64, digits: usize| {
            let near = format!("{value:.digits$e}").parse().ok().filter(|near: &f64| near.is_finite());
            format!("{:?}", near.unwrap_or(value))
        };
        let mut pairs = (3..17).map(|digits| (rounded(self.low, digits), rounded(self.high, digits)));
        pairs.find(|(low, high)| low != high).unwrap_or_else(|| (rounded(self.low, 3), rounded(self.high, 3)))
    }
}

pub fn curve(values: &[f64], screen: Screen) -> String {
    let Some(scale) = Scale::of(values) else { return nothing(values) };
    let (low, high) = scale.labels();
    let margin = low.len().max(high.len());
    let columns = screen.width.saturating_sub(margin + 3).clamp(8, COLUMNS);
    let (width, height) = (2 * columns, 4 * CURVE_ROWS);

    let mut cells = vec![vec![0u8; columns]; CURVE_ROWS];
    let mut previous = None;
    for (index, &value) in values.iter().enumerate() {
        let x = (index * (width - 1)).checked_div(values.len() - 1).unwrap_or(0);
        let point = value.is_finite().then(|| (x, height - 1 - scale.step(value, height)));
        for (x, y) in point.into_iter().flat_map(|point| segment(previous.unwrap_or(point), point)) {
            cells[y / 4][x / 2] |= DOTS[x % 2][y % 4];
        }
        previous = point;
    }

    let mut text = String::new();
    let row_of = |value| (height - 1 - scale.step(value, height)) / 4;
    for (row, cells) in cells.iter().enumerate() {
        let label = [(scale.high, &high), (scale.low, &low)].into_iter().find(|(value, _)| row_of(*value) == row);
        let axis = label.map_or(format!("{:margin$} │", ""), |(_, label)| format!("{label:>margin$} ┤"));
        let dots: String = cells.iter().map(|&bits| braille(bits)).collect();
        text += &format!("{}{}\n", screen.paint(terminal::FAINT, axis), screen.paint(terminal::TYPE, dots.trim_end()));
    }
    let last = if values.len() > 1 { format!("{:>1$}", values.len() - 1, columns - 1) } else { String::new() };
    let axis = format!("{0:margin$} └{1}\n{0:margin$}  0{last}", "", "─".repeat(columns));
    text + &screen.paint(terminal::FAINT, axis) + &left_out(values)
}

fn segment(from: (usize, usize), to: (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
    let steps = from.0.abs_diff(to.0).max(from.1.abs_diff(to.1)).max(1);
    let between = move |a: usize, b: usize, step: usize| (a * (steps - step) + b * step + steps / 2) / steps;
    (0..=steps).map(move |step| (between(from.0, to.0, step), between(from.1, to.1, step)))
}

fn braille(bits: u8) -> char {
    char::from_u32(0x2800 + u32::from(bits)).filter(|_| bits != 0).unwrap_or(' ')
}

/// `values` is row-major. A matrix that does not fit is shrunk, each cell being the mean of its finite values.
pub fn heat_map(values: &[f64], [rows, columns]: [usize; 2], screen: Screen) -> String {
    let (height, width) = (rows.min(MAP_ROWS), columns.min(screen.width.saturating_sub(1).clamp(8, COLUMNS)));
    let cell = |index: usize| {
        let part = |at: usize, of: usize, size: usize| at * size / of..(at + 1) * size / of;
        let block = part(index / width, height, rows)
            .flat_map(|row| &values[row * columns..][part(index % width, width, columns)]);
        let finite = block.filter(|value| value.is_finite());
        let count = finite.clone().count() as f64;
        finite.map(|value| value / count).reduce(|a, b| a + b).unwrap_or(f64::NAN)
    };
    let cells: Vec<_> = (0..height * width).map(cell).collect();
    let Some(scale) = Scale::of(&cells) else { return nothing(values) };

    let levels = if screen.color { RAMP.len() } else { SHADES.len() };
    let swatch = |level: usize, size: usize| match screen.color {
        true => screen.paint(Style::new().fg_color(Some(Ansi256Color(RAMP[level]).into())), "█".repeat(size)),
        false => SHADES[level].to_string().repeat(size),
    };
    // Two characters side by side are about square.
    let size = if 2 * width <= COLUMNS.min(screen.width) { 2 } else { 1 };
    let draw =
        |&value: &f64| if value.is_finite() { swatch(scale.step(value, levels), size) } else { "?".repeat(size) };
    let map: String = cells.chunks(width).map(|row| row.iter().map(draw).collect::<String>() + "\n").collect();
    let (low, high) = scale.labels();
    let ramp: String = (0..levels).map(|level| swatch(level, 1)).collect();
    let shrunk = if cells.len() < values.len() { format!(", averaged to {height} × {width}") } else { String::new() };
    format!("{map}{low} {ramp} {high}   {rows} × {columns}{shrunk}{}", left_out(values))
}

fn nothing(values: &[f64]) -> String {
    format!("nothing to plot: {}", if values.is_empty() { "the tensor is empty" } else { "no value is finite" })
}

fn left_out(values: &[f64]) -> String {
    match values.iter().filter(|value| !value.is_finite()).count() {
        0 => String::new(),
        number => format!("\n{} left out for being nan or infinite", count(number, "value")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rising_line_runs_from_corner_to_corner() {
        let text = curve(&[0.0, 0.5, 1.0], Screen::PLAIN);
        let lines: Vec<_> = text.lines().collect();
        assert!(lines[0].starts_with("1.0 ┤    ") && lines[0].ends_with('⠉'), "{text}");
        assert!(lines[CURVE_ROWS - 1].starts_with("0.0 ┤⣀"), "{text}");
        assert_eq!(lines[CURVE_ROWS + 1].split_whitespace().collect::<Vec<_>>(), ["0", "2"]);
    }

    #[test]
    fn one_spike_among_many_points_is_drawn() {
        let mut values = vec![0.0; 100_000];
        values[54_321] = 9.0;
        assert!(curve(&values, Screen::PLAIN).lines().next().is_some_and(|top| top.starts_with("9.0 ┤ ")));
    }

    #[test]
    fn odd_data_is_drawn_or_explained() {
        assert_eq!(curve(&[], Screen::PLAIN), "nothing to plot: the tensor is empty");
        assert_eq!(heat_map(&[], [3, 0], Screen::PLAIN), "nothing to plot: the tensor is empty");
        assert_eq!(curve(&[f64::NAN], Screen::PLAIN), "nothing to plot: no value is finite");
        assert!(curve(&[2.0, 2.0], Screen::PLAIN).contains(&format!("2.0 ┤{}\n", "⣀".repeat(COLUMNS))));
        assert!(
            curve(&[f64::MIN, f64::NAN, f64::MAX], Screen::PLAIN)
                .ends_with("1 value left out for being nan or infinite")
        );
        assert!(curve(&[1.000001, 1.000002], Screen::PLAIN).starts_with("1.000002 ┤"));
    }

    #[test]
    fn a_heat_map_shades_by_value() {
        let text = heat_map(&[0.0, 1.0, 2.0, 3.0, 4.0, f64::NAN], [2, 3], Screen::PLAIN);
        assert!(text.starts_with("··░░▒▒\n▓▓██??\n0.0 ·░▒▓█ 4.0   2 × 3\n"), "{text}");
        assert!(heat_map(&vec![1.0; 100 * 200], [100, 200], Screen::PLAIN).ends_with("averaged to 32 × 64"));
    }
}
