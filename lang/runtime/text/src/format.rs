//! Numbers and strings as Python's format specifications write them.

use cg_tensor::Number;
use cg_types::{DType, FormatSpec};

pub fn formatted(number: Number, dtype: DType, spec: &FormatSpec) -> String {
    let (value, precision) = (number.to_f64(), spec.precision.unwrap_or(6));
    let text = match (number, spec.kind) {
        (Number::Bool(_) | Number::Complex(..), _) => return padded(&number.spelled(dtype), spec, '>'),
        (Number::Int(whole), Some(kind @ ('x' | 'b'))) => {
            let (sign, size) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
            if kind == 'x' { format!("{sign}{size:x}") } else { format!("{sign}{size:b}") }
        }
        (_, Some('%')) if !value.is_finite() => number.spelled(dtype) + "%",
        _ if !value.is_finite() => number.spelled(dtype),
        (_, Some('f')) => format!("{value:.precision$}"),
        (_, Some('%')) => format!("{:.precision$}%", value * 100.0),
        (_, Some('e')) => scientific(value, precision),
        (_, Some('g')) => general(value, precision.max(1), false),
        _ if spec.precision.is_some() => general(value, precision.max(1), true),
        _ => number.spelled(dtype),
    };
    let (sign, digits) = text.strip_prefix('-').map_or((spec.sign, &text[..]), |digits| (Some('-'), digits));
    let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
    let room = spec.width.saturating_sub(usize::from(sign.is_some()) + rest.len());
    let room = if spec.pads_with_zeros && spec.align.is_none() { room } else { 0 };
    let whole = grouped(whole, spec.grouping.filter(|_| value.is_finite()), room);
    padded(&format!("{}{whole}{rest}", String::from_iter(sign)), spec, '>')
}

/// `text` in the width of `spec`, on the side that it gives or else on the `usual` one.
pub fn padded(text: &str, spec: &FormatSpec, usual: char) -> String {
    let room = spec.width.saturating_sub(text.chars().count());
    let before = match spec.align.unwrap_or(usual) {
        '<' => 0,
        '^' => room / 2,
        _ => room,
    };
    let fill = spec.fill.unwrap_or(if spec.pads_with_zeros { '0' } else { ' ' }).to_string();
    fill.repeat(before) + text + &fill.repeat(room - before)
}

/// With leading zeros up to a width of `room`.
fn grouped(digits: &str, mark: Option<char>, room: usize) -> String {
    let (mut backwards, mut digits, mut count) = (String::new(), digits.chars().rev(), 0);
    while let Some(digit) = digits.next().or((backwards.len() < room).then_some('0')) {
        backwards.extend(mark.filter(|_| count > 0 && count % 3 == 0));
        backwards.push(digit);
        count += 1;
    }
    backwards.chars().rev().collect()
}

fn mantissa_and_exponent(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
    (mantissa.to_owned(), exponent.parse().expect("an exponent is an integer"))
}

fn scientific(value: f64, precision: usize) -> String {
    let (mantissa, exponent) = mantissa_and_exponent(value, precision);
    format!("{mantissa}e{exponent:+03}")
}

/// To this many significant digits. With `keeps_point`, a whole number ends in `.0`.
fn general(value: f64, digits: usize, keeps_point: bool) -> String {
    let trimmed = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    let (mantissa, exponent) = mantissa_and_exponent(value, digits - 1);
    if !(-4..digits as i32 - i32::from(keeps_point)).contains(&exponent) {
        return format!("{}e{exponent:+03}", trimmed(mantissa));
    }
    let text = trimmed(format!("{value:.*}", (digits as i32 - 1 - exponent) as usize));
    if keeps_point && !text.contains('.') { text + ".0" } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_they_do_in_python() {
        let float = |value: f64, spec: &str| formatted(Number::Float(value), DType::F64, &spec.parse().unwrap());
        let int = |value: i128, spec: &str| formatted(Number::Int(value), DType::I64, &spec.parse().unwrap());
        assert_eq!([float(0.12345, ".3f"), float(-2.5, "08.2f"), float(0.5, "+.1%")], ["0.123", "-0002.50", "+50.0%"]);
        assert_eq!([float(1234.5, ".2e"), float(1e-5, "g"), float(100.0, "g")], ["1.23e+03", "1e-05", "100"]);
        assert_eq!([float(12.0, ".3"), float(123.0, ".3"), float(f64::NAN, "5.1f")], ["12.0", "1.23e+02", "  nan"]);
        assert_eq!(
            [int(1234567, ","), int(7, "*^5"), int(-255, "x"), int(5, "03")],
            ["1,234,567", "**7**", "-ff", "005"]
        );
        assert_eq!([int(1234, "08,"), int(3, ".1f"), int(5, "<3d")], ["0,001,234", "3.0", "5  "]);
    }
}
