//! Cuts a long text on two cores.

use std::thread;

use super::cut_whole;
use crate::RawItem;

/// With less text in a half, a thread would cost more than it saves.
const LEAST_BYTES: usize = 32 << 10;

/// `None` if the text is short, or the line chosen for the split is not an anchor.
pub(super) fn cut(text: &str) -> Option<Vec<RawItem>> {
    let middle = Some(text.floor_char_boundary(text.len() / 2)).filter(|&middle| middle >= LEAST_BYTES)?;
    let seam = middle + 1 + text[middle..].find("\ngraph ").or_else(|| text[middle..].find("\nlet "))?;
    let line_end = seam + text[seam..].find('\n')?;
    let (mut items, mut rest) = thread::scope(|scope| {
        let rest = thread::Builder::new().spawn_scoped(scope, || cut_whole(&text[seam..])).ok()?;
        Some((cut_whole(&text[..line_end]), rest.join().ok()?))
    })?;
    let anchor = items.pop().filter(|last| last.is_anchor && last.start == seam)?;
    rest[0].doc = anchor.doc;
    rest.iter_mut().for_each(|item| item.start += seam);
    items.append(&mut rest);
    Some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_halves_are_cut_as_the_whole_is() {
        let half = "## doc\ngraph f() {\n    1\n}\n".repeat(LEAST_BYTES / 20);
        let text = half.repeat(2);
        assert!(cut(&text) == Some(cut_whole(&text)));
        for (opener, closer) in [("contract C {\n", "}"), ("/*\n", "*/")] {
            assert!(cut(&[opener, &text, closer].concat()).is_none(), "{opener}");
        }
    }
}
