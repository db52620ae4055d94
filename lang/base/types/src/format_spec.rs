//! What follows the `:` in `f"{loss:>8.3f}"`. It is the usual part of Python's format specification.

use std::str::FromStr;

use crate::{Class, Storage};

/// The greatest width or precision.
const LONGEST: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FormatSpec {
    pub fill: Option<char>,
    /// `<`, `>` or `^`.
    pub align: Option<char>,
    /// `+` or a space, for a number that is not negative.
    pub sign: Option<char>,
    pub pads_with_zeros: bool,
    pub width: usize,
    /// `,` or `_`, between thousands.
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    /// One of `d x b f e g % s`.
    pub kind: Option<char>,
}

impl FromStr for FormatSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<FormatSpec, String> {
        fn take(rest: &mut &str, among: &str) -> Option<char> {
            let first = rest.chars().next().filter(|&first| among.contains(first))?;
            *rest = &rest[first.len_utf8()..];
            Some(first)
        }
        fn count(rest: &mut &str) -> Option<usize> {
            let digits;
            (digits, *rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
        }
        let fill = text.chars().next().filter(|_| text.chars().nth(1).is_some_and(|second| "<>^".contains(second)));
        let rest = &mut &text[fill.map_or(0, char::len_utf8)..];
        let spec = FormatSpec {
            fill,
            align: take(rest, "<>^"),
            sign: take(rest, "+ "),
            pads_with_zeros: take(rest, "0").is_some(),
            width: count(rest).unwrap_or(0),
            grouping: take(rest, ",_"),
            precision: take(rest, ".").map(|_| count(rest).ok_or("a precision must follow the `.`")).transpose()?,
            kind: take(rest, "dxbfeg%s"),
        };
        match () {
            () if !rest.is_empty() => Err(format!("`{text}` is not a format")),
            () if spec.width.max(spec.precision.unwrap_or(0)) > LONGEST => {
                Err(format!("a width or a precision is at most {LONGEST}"))
            }
            () if matches!(spec.kind, Some('d' | 'x' | 'b')) && spec.precision.is_some() => {
                Err("an integer has no precision".to_owned())
            }
            () if matches!(spec.kind, Some('x' | 'b')) && spec.grouping.is_some() => {
                Err("only decimal digits can be grouped".to_owned())
            }
            () => Ok(spec),
        }
    }
}

impl FormatSpec {
    /// What it is for, if that is not a value of this storage.
    pub fn refuses(&self, storage: &Storage) -> Option<&'static str> {
        let is_real = storage.is(Class::Num) && !storage.is(Class::Complex);
        let is_text = matches!(storage.base(), Storage::String | Storage::Address);
        let is_numeric = self.sign.or(self.grouping).is_some() || self.pads_with_zeros;
        match self.kind {
            Some('d' | 'x' | 'b') => (!storage.is(Class::Int)).then_some("an integer"),
            Some('s') => (!is_text || is_numeric).then_some("a string"),
            None if !is_numeric && (is_text || self.precision.is_none()) => None,
            _ => (!is_real).then_some("a real number"),
        }
    }
}
