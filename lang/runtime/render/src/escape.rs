//! Keeps terminal escape sequences out of the output.
//!
//! Everything that is written passes through [`harmless`]. It lets cg's own colours through, which it knows by a
//! mark that is new in each process, and so cannot come from a file.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

const ESCAPE: &str = "\x1b";

static MARKED_ESCAPE: LazyLock<String> = LazyLock::new(|| format!("{ESCAPE}{:020}", RandomState::new().hash_one(())));

/// A control character other than a newline or a tab, or one that breaks or reorders a line.
pub fn is_harmful(character: char) -> bool {
    let is_bidi =
        matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_break = matches!(character, '\u{2028}' | '\u{2029}');
    (character.is_control() && !matches!(character, '\n' | '\t')) || is_bidi || is_break
}

/// Marks the escapes in `text` as cg's own.
pub(crate) fn trusted(text: &str) -> String {
    text.replace(ESCAPE, &MARKED_ESCAPE)
}

/// `text` as it may be written, with each harmful character spelled as in source: `\u{1b}`.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if !text.contains(is_harmful) {
        return text.into();
    }
    let line = |line| spelled(line, |character| character.escape_unicode().to_string());
    let piece = |piece| str::split(piece, "\r\n").map(line).collect::<Vec<_>>().join("\r\n");
    text.split(MARKED_ESCAPE.as_str()).map(piece).collect::<Vec<_>>().join(ESCAPE).into()
}

/// JSON of the same meaning, in which [`harmless`] finds nothing to change.
pub fn harmless_json(json: &str) -> String {
    spelled(json, |character| format!("\\u{:04x}", u32::from(character)))
}

fn spelled(text: &str, spell: fn(char) -> String) -> String {
    let mut spelled = String::with_capacity(text.len());
    for character in text.chars() {
        if is_harmful(character) { spelled.push_str(&spell(character)) } else { spelled.push(character) }
    }
    spelled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::{STRONG, Screen};

    #[test]
    fn only_painted_escapes_get_through() {
        let painted = Screen { color: true, ..Screen::PLAIN }.paint(STRONG, "é\x1b[1m\u{9b}\u{202e}\r\t\r\n");
        assert_eq!(harmless(&painted), "\x1b[1mé\\u{1b}[1m\\u{9b}\\u{202e}\\u{d}\t\r\n\x1b[0m");
        assert_eq!(harmless_json("\"\u{7f}\u{2066}\""), "\"\\u007f\\u2066\"");
    }
}
