//! Names, spans and diagnostics: what every other crate shares. Internal to cg, with no stable API.

mod code;
mod diagnostic;
pub mod limits;
mod span;
pub mod wording;

pub use code::Code;
pub use diagnostic::{Diagnostic, Edit, Fix, Label, Severity};
pub use span::{ItemId, Location, Origin, Provenance, PythonLine, Source, Span, TokenSpan};

/// An identifier, without the backticks that may have quoted it.
pub type Name = smol_str::SmolStr;

/// What a port or a slot does in differentiation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Diff,
    Fixed,
    Aux,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Role::Diff => "diff",
            Role::Fixed => "fixed",
            Role::Aux => "aux",
        }
    }
}

/// `name` as it must be written in source: in backticks unless it is an identifier.
pub fn quoted(name: &str) -> String {
    let mut chars = name.chars();
    let starts_well = chars.next().is_some_and(|first| first == '_' || unicode_ident::is_xid_start(first));
    if starts_well && chars.all(unicode_ident::is_xid_continue) {
        return name.to_owned();
    }
    let spell = |(at, character): (usize, char)| match character {
        '`' => character.escape_unicode().to_string(),
        _ if character.is_control() || name[at..].starts_with("\\u{") => character.escape_unicode().to_string(),
        _ => character.to_string(),
    };
    format!("`{}`", name.char_indices().map(spell).collect::<String>())
}

/// The name that stands between backticks, where `\u{60}` is a character and any other backslash is itself.
pub fn unquoted(text: &str) -> Name {
    let mut pieces = text.trim_matches('`').split("\\u{");
    let start = pieces.next().unwrap_or_default().to_owned();
    let name = pieces.fold(start, |name, piece| {
        let escape = piece.split_once('}');
        match escape.and_then(|(digits, rest)| Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))) {
            Some((character, rest)) => name + character.encode_utf8(&mut [0; 4]) + rest,
            None => name + "\\u{" + piece,
        }
    });
    name.into()
}
