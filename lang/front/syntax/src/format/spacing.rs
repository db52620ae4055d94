//! Which words have a space between them.

use super::words::{Word, follows_operand};
use crate::TokenKind as T;

pub(super) fn space(words: &mut [Word]) {
    for index in 1..words.len() {
        words[index].spaced = is_spaced(words, index);
    }
    for opener in 0..words.len() {
        if words[opener].kind == T::OpenBracket {
            space_slices(words, opener);
        }
    }
}

pub(super) fn is_binary(words: &[Word], index: usize) -> bool {
    words[index].kind.binary_op().is_some() && !words[index].in_attribute && follows_operand(words, index)
}

fn is_spaced(words: &[Word], index: usize) -> bool {
    let (before, word) = (&words[index - 1], &words[index]);
    match (before.kind, word.kind) {
        (T::OpenBrace, T::CloseBrace) => false,
        (_, T::Comma | T::Semicolon | T::Colon | T::CloseParen | T::CloseBracket | T::CloseAngle | T::OpenAngle) => {
            false
        }
        (T::OpenParen | T::OpenBracket | T::OpenAngle | T::Dot | T::DotDot | T::Tilde, _) => false,
        // `1.x` would be a number.
        (T::Number, T::Dot) => index < 2 || words[index - 2].kind != T::Dot,
        (_, T::Dot) => false,
        (T::Minus | T::Plus | T::At, _) => is_binary(words, index - 1),
        (_, T::Minus) => !word.in_attribute,
        (_, T::OpenParen | T::OpenBracket) => !follows_operand(words, index),
        _ => true,
    }
}

/// A slice's `:` binds loosest, and is spaced only where its bounds have operators: `x[1:n]`, `x[i : i + 2]`.
fn space_slices(words: &mut [Word], opener: usize) {
    let (mut colons, mut has_operator) = (Vec::new(), false);
    let mut index = opener + 1;
    loop {
        match words[index].kind {
            T::Colon => colons.push(index),
            T::Comma | T::CloseBracket => {
                for colon in colons.drain(..) {
                    let is_bound = |word: &Word| !matches!(word.kind, T::Colon | T::Comma | T::CloseBracket);
                    words[colon].spaced = words[colon - 1].kind == T::Comma
                        || has_operator && colon - 1 != opener && is_bound(&words[colon - 1]);
                    words[colon + 1].spaced = has_operator && is_bound(&words[colon + 1]);
                }
                has_operator = false;
            }
            kind => has_operator |= is_binary(words, index) || matches!(kind, T::Pipe | T::As),
        }
        if words[index].closes() {
            return;
        }
        index = words[index].group.map_or(index, |group| group.closer) + 1;
    }
}
