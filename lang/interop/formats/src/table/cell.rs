//! What one cell holds.

use cg_tensor::Number;

use super::rows::trimmed;

/// How programs write that a number is missing.
const MISSING: [&str; 11] = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "?"];
/// A spreadsheet takes a cell that starts with one of these for a formula, unless a `'` is before it.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];
/// Besides `.` and `,`, these stand between thousands.
const GROUPING: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    Bool,
    Integer,
    /// An integer that `f64` may round.
    Long,
    /// Digits with a leading zero, or too many for `i64`.
    Digits,
    /// A float with no mark, such as `1e5` or `inf`.
    Float,
    /// `1.5` or `1,234.5`.
    PointFloat,
    /// `1,5` or `1.234,5`.
    CommaFloat,
    /// `1,234,567`, which implies decimal points.
    PointInteger,
    /// `1.234.567`, which implies decimal commas.
    CommaInteger,
    /// `1.234`, whose point is decimal or stands between thousands.
    EitherPoint,
    /// `1,234`, likewise.
    EitherComma,
    Text,
}

impl Kind {
    pub const COUNT: usize = Kind::Text as usize + 1;

    pub fn of(cell: &str) -> Kind {
        let cell = trimmed(cell);
        let digits = unsigned(cell);
        let whole = leading_digits(digits);
        match digits.as_bytes()[whole..] {
            [] if whole > 1 && digits.starts_with('0') => Kind::Digits,
            [] if whole > 18 && cell.parse::<i64>().is_err() => Kind::Digits,
            [] if whole > 15 => Kind::Long,
            [] if whole > 0 => Kind::Integer,
            // The commonest kind by far.
            [b'.', ref fraction @ ..]
                if whole > 0 && fraction.len() != 3 && fraction.iter().all(u8::is_ascii_digit) =>
            {
                Kind::PointFloat
            }
            [b'.' | b',', b'0'..=b'9', ..] => Kind::of_marked(digits),
            _ if whole > 0 => Kind::of_marked(digits),
            // So is this, for text.
            [b'A'..=b'Z' | b'a'..=b'z', ..] if cell.len() > "-infinity".len() => Kind::Text,
            _ if MISSING.contains(&cell) => Kind::Missing,
            _ if ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word)) => Kind::Bool,
            _ if ["inf", "infinity"].iter().any(|word| digits.eq_ignore_ascii_case(word)) => Kind::Float,
            _ => Kind::Text,
        }
    }

    fn of_marked(digits: &str) -> Kind {
        match (is_whole_with(digits, '.', ','), is_whole_with(digits, ',', '.')) {
            (None, None) => Kind::Text,
            (Some(false), None) => Kind::PointFloat,
            (Some(true), None) => Kind::PointInteger,
            (None, Some(false)) => Kind::CommaFloat,
            (None, Some(true)) => Kind::CommaInteger,
            (Some(false), Some(true)) => Kind::EitherPoint,
            (Some(true), Some(false)) => Kind::EitherComma,
            (Some(true), Some(true)) => Kind::Integer,
            (Some(false), Some(false)) if digits.contains('.') => Kind::PointFloat,
            (Some(false), Some(false)) if digits.contains(',') => Kind::CommaFloat,
            (Some(false), Some(false)) => Kind::Float,
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Kind::Missing | Kind::Bool | Kind::Text)
    }
}

fn unsigned(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'-' | b'+', ..] => &cell[1..],
        _ => cell.strip_prefix('\u{2212}').unwrap_or(cell),
    }
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Whether a number has neither a fraction nor an exponent. `None` if it is no number with these marks.
fn is_whole_with(digits: &str, decimal: char, thousands: char) -> Option<bool> {
    let first = leading_digits(digits);
    let mut rest = &digits[first..];
    while let Some(group) = rest.strip_prefix(|it| it == thousands || GROUPING.contains(&it)) {
        let is_grouped = (1..=3).contains(&first) && !digits.starts_with('0') && leading_digits(group) == 3;
        rest = is_grouped.then(|| &group[3..])?;
    }
    let is_whole = rest.is_empty();
    if let Some(fraction) = rest.strip_prefix(decimal) {
        rest = &fraction[leading_digits(fraction)..];
    }
    let exponent = rest.strip_prefix(['e', 'E']).map(|it| it.strip_prefix(['-', '+']).unwrap_or(it));
    (rest.is_empty() || exponent.is_some_and(|it| !it.is_empty() && leading_digits(it) == it.len())).then_some(is_whole)
}

/// For a cell that is no [`Kind::Text`], in a column whose decimal mark is `decimal`. One that is missing is NaN.
pub fn number(cell: &str, decimal: u8) -> Number {
    let parsed = |text: &str| match text.parse::<i64>() {
        Ok(integer) => Some(Number::Int(integer.into())),
        Err(_)
            if text.len() > 18
                && let Ok(integer) = text.parse() =>
        {
            Some(Number::Int(integer))
        }
        Err(_) => text.parse().ok().map(Number::Float),
    };
    let cell = cell.trim();
    let plain = |it: char| match it {
        _ if it == char::from(decimal) => Some('.'),
        '.' | ',' => None,
        '\u{2212}' => Some('-'),
        _ => (!GROUPING.contains(&it)).then_some(it),
    };
    let as_written = (decimal == b'.').then(|| parsed(cell)).flatten();
    as_written.or_else(|| parsed(&cell.chars().filter_map(plain).collect::<String>())).unwrap_or_else(
        || match Kind::of(cell) {
            Kind::Bool => Number::Bool(cell.eq_ignore_ascii_case("true")),
            _ => Number::Float(f64::NAN),
        },
    )
}

/// Whether text needs a `'` before it to stay text in a spreadsheet.
pub fn needs_escape(text: &str) -> bool {
    text.starts_with(FORMULA_STARTS)
}

pub fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.is_empty() || needs_escape(rest)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_kind_and_its_value() {
        use Kind::*;
        for (cell, kind, decimal, value) in [
            (" -12 ", Integer, b'.', -12.0),
            ("\u{2212}3", Integer, b'.', -3.0),
            ("1\u{a0}234", Integer, b',', 1234.0),
            ("007", Digits, b'.', 7.0),
            ("1e3", Float, b',', 1000.0),
            ("-Inf", Float, b'.', f64::NEG_INFINITY),
            (".5", PointFloat, b'.', 0.5),
            ("0.125", PointFloat, b'.', 0.125),
            ("1,234.5", PointFloat, b'.', 1234.5),
            ("1.234e1", PointFloat, b'.', 12.34),
            ("1.234,5", CommaFloat, b',', 1234.5),
            ("1,5E-1", CommaFloat, b',', 0.15),
            ("1,234,567", PointInteger, b'.', 1234567.0),
            ("1.234", EitherPoint, b',', 1234.0),
            ("1,234", EitherComma, b',', 1.234),
            ("TRUE", Bool, b'.', 1.0),
        ] {
            assert_eq!((Kind::of(cell), number(cell, decimal).to_f64()), (kind, value), "{cell}");
        }
        for cell in ["-", ".", "1.2.3", "1,23,4", "2024-01-02", "1e", "12 kg", "e5", "1,.5"] {
            assert_eq!(Kind::of(cell), Text, "{cell}");
        }
    }
}
