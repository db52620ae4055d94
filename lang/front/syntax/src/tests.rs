mod foreign;
mod format;
mod grammar;
mod layout;
mod limits;
mod recovery;
mod recut;
mod sketch;

use std::ops::Range;

use cg_source::Diagnostic;

use crate::{cut, parse};

const SAMPLE: &str = include_str!("tests/sample.cg");

/// The trees of `text`, one to a line, and its diagnostics in bytes.
fn read(text: &str) -> (String, Vec<Diagnostic<Range<usize>>>) {
    let (mut trees, mut diagnostics) = (Vec::new(), Vec::new());
    for raw in cut(text) {
        let parsed = parse(&raw.tokens);
        trees.push(sketch::item(&parsed.item));
        diagnostics.extend(parsed.diagnostics.into_iter().map(|it| it.map(|span| raw.range(span))));
    }
    (trees.join("\n"), diagnostics)
}

#[track_caller]
fn tree(text: &str) -> String {
    let (tree, diagnostics) = read(text);
    assert_eq!(diagnostics, [], "in {text}");
    tree
}

#[track_caller]
fn only_error(text: &str) -> (String, Diagnostic<Range<usize>>) {
    let (tree, mut diagnostics) = read(text);
    assert_eq!(diagnostics.len(), 1, "in {text}: {diagnostics:#?}");
    (tree, diagnostics.remove(0))
}

fn fixed(text: &str, diagnostic: &Diagnostic<Range<usize>>) -> String {
    let mut edits = diagnostic.fix.clone().unwrap_or_default();
    edits.sort_by_key(|(range, _)| range.start);
    edits.into_iter().rfold(text.to_owned(), |mut text, (range, edit)| {
        text.replace_range(range.clone(), &edit.apply(&text[range]));
        text
    })
}
