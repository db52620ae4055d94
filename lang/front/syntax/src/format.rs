//! The formatter. It sets spacing and indentation, keeps the author's line breaks, and adds some to long lines.

mod indent;
mod print;
mod spacing;
mod words;
mod wrap;

use crate::{RawItem, cut, parse};

const INDENT: usize = 4;
const WIDTH: usize = 120;

/// `text` in the one style, or `None` if it has a syntax error or would not read back as the same program.
pub fn format(text: &str) -> Option<String> {
    let items = cut(text);
    if items.iter().any(|item| !parse(&item.tokens).diagnostics.is_empty()) {
        return None;
    }
    let mut words = words::read(text, &items);
    spacing::space(&mut words);
    wrap::open_tall_blocks(&mut words);
    let mut lines = indent::lines(&words);
    while wrap::break_long_lines(&mut words, &lines) {
        lines = indent::lines(&words);
    }
    let formatted = print::print(&words, &lines);
    let again = cut(&formatted);
    (items.len() == again.len() && items.iter().zip(&again).all(|(old, new)| is_same(old, new))).then_some(formatted)
}

fn is_same(old: &RawItem, new: &RawItem) -> bool {
    old.doc == new.doc && (old.tokens == new.tokens || outline(old) == outline(new))
}

/// An item's tree and errors as text, without their spans, which a trailing comma shifts.
fn outline(item: &RawItem) -> String {
    let tree = format!("{:?}", parse(&item.tokens));
    let mut parts = tree.split("Span {");
    parts.next().into_iter().chain(parts.map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))).collect()
}
