//! Cuts an edited text, reading only the items around the edit.

use std::borrow::Borrow;
use std::ops::Range;

use crate::{RawItem, Token, TokenKind as T, cut, is_incomplete};

/// How the items of a text differ from those of its last version.
pub struct Recut {
    /// The positions of the old items that `items` replace.
    pub replaced: Range<usize>,
    pub items: Vec<RawItem>,
    /// How many bytes the items after those have moved.
    pub shift: isize,
}

/// `items` are those of `old`. The part of `new` that is cut runs from an anchor above the edit through one below it.
pub fn recut(old: &str, items: &[impl Borrow<RawItem>], new: &str) -> Recut {
    let edit = replaced_bytes(old.as_bytes(), new.as_bytes());
    let shift = new.len() as isize - old.len() as isize;
    let item = |position: usize| -> &RawItem { items[position].borrow() };
    let starting_by = |offset| items.partition_point(|item| item.borrow().start <= offset);
    let new_start = |position: usize| match items.get(position) {
        Some(item) => item.borrow().start.strict_add_signed(shift),
        None => new.len(),
    };

    if let Some(position) = starting_by(edit.start).checked_sub(1)
        && let Some(edited) = with_line_replaced(item(position), old, new, &edit)
    {
        return Recut { replaced: position..position + 1, items: vec![edited], shift };
    }

    let untouched = starting_by(edit.start).saturating_sub(1);
    let above = (0..untouched).rfind(|&position| item(position).is_anchor);
    let cut_up_to = |end: usize| {
        let start = above.map_or(0, |above| item(above).start);
        let mut window = cut(&new[start..end]);
        window.iter_mut().for_each(|item| item.start += start);
        if let (Some(above), Some(first)) = (above, window.first_mut()) {
            first.doc.clone_from(&item(above).doc);
        }
        window
    };

    let first = above.unwrap_or(0);
    let mut anchors = (starting_by(edit.end)..items.len()).filter(|&position| item(position).is_anchor);
    let mut skipped = 0;
    while let Some(below) = anchors.nth(skipped) {
        let mut window = cut_up_to(new_start(below + 1));
        if let Some(anchor) = window.last_mut().filter(|last| last.is_anchor && last.start == new_start(below)) {
            // Only its doc comment is above it. Its tokens may depend on the text past the window.
            let (start, doc) = (anchor.start, std::mem::take(&mut anchor.doc));
            *anchor = item(below).clone();
            (anchor.start, anchor.doc) = (start, doc);
            return Recut { replaced: first..below + 1, items: window, shift };
        }
        // After the edit, that item is no longer an anchor. Doubling the step keeps the search linear.
        skipped = 2 * skipped + 1;
    }
    Recut { replaced: first..items.len(), items: cut_up_to(new.len()), shift }
}

/// `item` after an edit that leaves one of its inner lines a plain `let`. Such a line is cut alike wherever it is.
fn with_line_replaced(item: &RawItem, old: &str, new: &str, edit: &Range<usize>) -> Option<RawItem> {
    let start = old.as_bytes()[..edit.start].iter().rposition(|&byte| byte == b'\n')? + 1;
    let end = edit.end + old.as_bytes()[edit.end..].iter().position(|&byte| byte == b'\n')?;
    let before = plain_let(&old[start..end])?;
    let after = plain_let(&new[start..(end + new.len()).checked_sub(old.len())?])?;
    let first = item.token_at(start + before.start)?.start as usize;
    let [above, own @ .., below] = item.tokens.get(first.checked_sub(1)?..=first + before.tokens.len())? else {
        return None;
    };
    let is_line = item.ranges().nth(first)?.start == start + before.start && *own == *before.tokens;
    (is_line && matches!(above.kind, T::Newline | T::OpenBrace) && below.kind == T::Newline)
        .then(|| item.with_statement(first..first + own.len(), &after, start, new.len() as isize - old.len() as isize))
}

/// The tokens of an indented `let name = …` that has no bearing on the lines around it.
fn plain_let(line: &str) -> Option<RawItem> {
    let is_plain = !line.contains(['\n', '{', '}', ';', '"', '`', '@']) && !line.contains("*/") && !line.contains("/*");
    (is_plain && line.starts_with([' ', '\t']) && !line.trim_end().contains('\r') && !is_incomplete(line))
        .then_some(())?;
    let [statement] = cut(line).try_into().ok()?;
    let starts =
        matches!(&statement.tokens[..], [a, b, c, _, ..] if [a.kind, b.kind, c.kind] == [T::Let, T::Name, T::Assign]);
    let mut open = Vec::new();
    let fits = |token: &Token| match token.kind {
        T::OpenParen | T::OpenBracket => {
            open.push(token.kind == T::OpenParen);
            true
        }
        T::CloseParen | T::CloseBracket => open.pop() == Some(token.kind == T::CloseParen),
        T::OpenAngle | T::OpenBrace | T::Unterminated | T::ForeignComment | T::If | T::For | T::While => false,
        kind => !kind.is_item_keyword(),
    };
    let is_balanced = statement.tokens.iter().all(fits) && open.is_empty();
    (starts && is_balanced).then_some(statement)
}

/// The range of `old` that remains without the prefix and suffix that it shares with `new`.
fn replaced_bytes(old: &[u8], new: &[u8]) -> Range<usize> {
    // Whole blocks compare many times faster than their bytes do.
    const BLOCK: usize = 1024;
    fn matching<T: PartialEq>(left: impl Iterator<Item = T>, right: impl Iterator<Item = T>) -> usize {
        left.zip(right).take_while(|(left, right)| left == right).count()
    }
    let front = BLOCK * matching(old.chunks_exact(BLOCK), new.chunks_exact(BLOCK));
    let front = front + matching(old[front..].iter(), new[front..].iter());
    let (old, new) = (&old[front..], &new[front..]);
    let back = BLOCK * matching(old.rchunks_exact(BLOCK), new.rchunks_exact(BLOCK));
    let back = back + matching(old.iter().rev().skip(back), new.iter().rev().skip(back));
    front..front + old.len() - back
}
