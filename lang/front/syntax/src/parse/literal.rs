//! The values of numbers and strings.

use std::borrow::Cow;
use std::num::IntErrorKind;
use std::str::Chars;

use cg_source::{Code, Diagnostic, Name, TokenSpan};

use crate::ast::ExprKind;

pub(super) fn number(text: &str, span: TokenSpan) -> Result<ExprKind, Box<Diagnostic<TokenSpan>>> {
    let plain: Cow<str> = if text.contains('_') { text.replace('_', "").into() } else { text.into() };
    let (radix, digits) = match plain.get(..2) {
        Some("0x" | "0X") => (16, &plain[2..]),
        Some("0o" | "0O") => (8, &plain[2..]),
        Some("0b" | "0B") => (2, &plain[2..]),
        _ => (10, &*plain),
    };
    let too_large = || Diagnostic::new(Code::LiteralOutOfRange, span, "this number is too large for any element type");
    if radix == 10 && digits.contains(['.', 'e', 'E']) {
        match digits.parse::<f64>() {
            Ok(value) if value.is_finite() => return Ok(ExprKind::Float(value)),
            Ok(_) => return Err(too_large().help("infinity is written `inf`").into()),
            Err(_) => {}
        }
    }
    match i128::from_str_radix(digits, radix) {
        Ok(value) => Ok(ExprKind::Int(value)),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Err(too_large().into()),
        Err(_) => Err(Diagnostic::new(Code::SyntaxError, span, format!("`{text}` is not a number"))
            .help("a number has no suffix, and takes its type from its context; a product needs its `*`")
            .into()),
    }
}

/// What stands between the quotes of `text`, with its escapes read.
pub(super) fn string(text: &str, span: TokenSpan) -> Result<Name, Box<Diagnostic<TokenSpan>>> {
    let inside = text.split_once('"').and_then(|(_, rest)| rest.strip_suffix('"')).unwrap_or_default();
    unescaped(inside, text.starts_with('f'), span)
}

/// A piece of an f-string: the format of the hole that it closes, and its text.
pub(super) fn format_piece(text: &str, span: TokenSpan) -> Result<(Name, Name), Box<Diagnostic<TokenSpan>>> {
    let (spec, rest) =
        text.strip_prefix("f\"").map_or_else(|| text.split_once('}').unwrap_or_default(), |rest| ("", rest));
    if spec.contains('{') {
        return Err(Diagnostic::new(Code::SyntaxError, span, "a format cannot have a `{…}` of its own").into());
    }
    Ok((spec.strip_prefix(':').unwrap_or(spec).into(), unescaped(&rest[..rest.len() - 1], true, span)?))
}

fn unescaped(inside: &str, doubles_braces: bool, span: TokenSpan) -> Result<Name, Box<Diagnostic<TokenSpan>>> {
    let mut value = String::new();
    let mut characters = inside.chars();
    while let Some(character) = characters.next() {
        if doubles_braces && matches!(character, '{' | '}') && characters.next() != Some(character) {
            let error = Diagnostic::new(Code::SyntaxError, span, format!("this f-string has a lone `{character}`"));
            return Err(error.help("write it twice for the character itself").into());
        }
        if character != '\\' {
            value.push(character);
            continue;
        }
        let letter = characters.clone().next().unwrap_or('\\');
        value.push(escape(&mut characters).ok_or_else(|| {
            Diagnostic::new(Code::SyntaxError, span, format!("this string has a malformed escape, `\\{letter}`"))
                .help(r#"a backslash is written `\\`; the other escapes are `\n`, `\r`, `\t`, `\0`, `\"`, `\x41` and `\u{3b1}`"#)
        })?);
    }
    Ok(value.into())
}

fn escape(characters: &mut Chars) -> Option<char> {
    let letter = characters.next()?;
    let rest = characters.as_str();
    let (digits, rest) = match letter {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        '0' => return Some('\0'),
        '\\' | '"' | '\'' => return Some(letter),
        'x' => rest.split_at_checked(2)?,
        'u' if rest.starts_with('{') => rest[1..].split_once('}')?,
        'u' => rest.split_at_checked(4)?,
        _ => return None,
    };
    *characters = rest.chars();
    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
}
