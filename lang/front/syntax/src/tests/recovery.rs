use super::{SAMPLE, only_error, read};
use crate::{cut, is_incomplete, parse};

/// Each case is a text, where its one error is, what it says, and what is left.
#[track_caller]
fn check(cases: &[[&str; 4]]) {
    for [text, at, message, left] in cases {
        let (tree, error) = only_error(text);
        assert_eq!([&text[error.at], &error.message, &tree], [*at, *message, *left], "in {text}");
    }
}

#[test]
fn messages_say_what_was_expected_and_found() {
    check(&[
        ["f(1 + )", ")", "expected an expression, found `)`", "broken"],
        ["f(a b)", "b", "expected `,` or `)`, found `b`", "broken"],
        ["f(a]", "]", "expected `,` or `)`, found `]`", "broken"],
        ["x[]", "]", "expected an index, found `]`", "broken"],
        ["a.", "", "expected a slot's name, found the end of the line", "broken"],
        ["a b", "b", "expected the end of the statement, found `b`", "broken"],
        ["}", "}", "expected an expression, found `}`", "broken"],
        ["a $ b", "$", "`$` has no meaning here", "broken"],
        ["import numpy as np", "numpy", "expected a path in quotes, found `numpy`", "broken np"],
        ["schema S { a f32 }", "f32", "expected `:` and a type, found `f32`", "broken S"],
        ["graph f(x: ) { x }", ")", "expected a type, found `)`", "broken f"],
        ["graph f { x }", "{", "expected `(`, found `{`", "broken f"],
        ["graph (x: f32) { x }", "(", "expected a name, found `(`", "broken"],
        ["graph f(x: A<1) {}", ")", "expected `,` or `>`, found `)`", "broken f"],
    ]);
}

#[test]
fn a_broken_let_binds_its_names() {
    check(&[
        ["let a: f32 = * 2", "*", "expected an expression, found `*`", "let a: f32 = error"],
        ["let a: 3 = 1", "3", "expected a type, found `3`", "let a = error"],
        ["var a # later\nb", "", "expected `=`, found the end of the line", "var a = error\nb"],
        ["let a, b = f()", ",", "expected `=`, found `,`", "let (a, b) = error"],
        ["let (a, 1, b) = f()", "1", "expected a name or `)`, found `1`", "let (a, b) = error"],
        ["let a =\nlet b = 1", "", "expected an expression, found the end of the line", "let a = error\nlet b = 1"],
        ["const n = 3", "n", "expected the end of the statement, found `n`", "var n = error"],
    ]);
}

#[test]
fn a_broken_statement_spares_its_neighbours() {
    check(&[
        [
            "test \"t\" { a; b c [d; 2]; e }",
            "c",
            "expected the end of the statement, found `c`",
            "test t {a; error; e}",
        ],
        ["if a {\n if b { ) }\n c\n}", ")", "expected an expression, found `)`", "if a {if b {error}; c}"],
        ["if a {\n for 1 in b {\n c\n }\n d\n}", "1", "expected a name, found `1`", "if a {error; d}"],
        ["if a { f(\"b) }\nc", "\"b) }", "this string is never closed", "if a {error; error}\nc"],
        ["if a {\n dim D = 1\n D\n}", "D", "expected the end of the statement, found `D`", "if a {let D = error; D}"],
        ["graph f()\n  let a = 1\n  a\n}\nb", "", "expected `->` or `{`, found the end of the line", "broken f\nb"],
    ]);
}

#[test]
fn an_unclosed_bracket_is_reported_at_its_opening() {
    let (paren, brace) = ("this `(` is never closed", "this `{` is never closed");
    check(&[
        ["let a = f(1,\nlet b = (2)", "(", paren, "let a = error\nlet b = 2"],
        ["let a = f(g(1)\nprint(a)", "(", paren, "let a = error\nprint(a)"],
        ["if a {\n f(b,\n while c {}\n d\n}", "(", paren, "if a {error; while c {}; d}"],
        ["if a {\n let b = f(c,\n b\n}\nd", "(", paren, "if a {let b = error; error}\nd"],
        ["f([1, 2)\ng()", "[", "this `[` is never closed", "broken\ng()"],
        ["graph f(x: f32 {\n x\n}\nlet a = 1", "(", paren, "broken f\nlet a = 1"],
        ["graph f() {\nif a {\nb\ngraph g() {}", "{", brace, "graph f() {if a {b; error}; error}\ngraph g() {}"],
        ["graph f() {\n  a\nlet b = 1", "{", brace, "graph f() {a; error}\nlet b = 1"],
        ["schema S {\n a: f32\ndim D = 1", "{", brace, "broken S\ndim D = 1"],
    ]);
}

fn survives(text: &str) {
    is_incomplete(text);
    for diagnostic in read(text).1 {
        let labels = diagnostic.labels.into_iter().map(|label| label.at);
        let edits = diagnostic.fix.into_iter().flatten().map(|(at, _)| at);
        assert!(labels.chain(edits).chain([diagnostic.at]).all(|at| text.get(at).is_some()), "in {text}");
    }
    for raw in cut(text) {
        let parsed = parse(&raw.tokens);
        let is_broken = super::sketch::item(&parsed.item).contains("error")
            || matches!(parsed.item.kind, crate::ast::ItemKind::Error { .. });
        assert!(!is_broken || !parsed.diagnostics.is_empty(), "an unreported error in {text}");
    }
}

#[test]
fn every_prefix_and_suffix_parses() {
    for (at, _) in SAMPLE.char_indices() {
        survives(&SAMPLE[..at]);
        survives(&SAMPLE[at..]);
    }
}

#[test]
fn a_missing_token_spoils_no_later_item() {
    let intact = read(SAMPLE).0;
    let last_item = intact.lines().find(|line| line.starts_with("test")).unwrap();
    let before_it = SAMPLE.find("test \"").unwrap();
    for (_, range) in crate::lex(&SAMPLE[..before_it - 2]) {
        let text = [&SAMPLE[..range.start], " ", &SAMPLE[range.end..]].concat();
        assert!(read(&text).0.lines().any(|line| line == last_item), "in {text}");
    }
}

#[test]
fn any_soup_of_tokens_parses() {
    let words = "( ) [ ] { } < > >> >= , : ; . .. = + - @ |> -> // /* */ ' \" ` \n \n \n 1 a a é let var if else elif \
                 for in graph def impl schema test return aux as #";
    let words: Vec<_> = words.split(' ').collect();
    let mut seed = 1_u64;
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % count
    };
    for _ in 0..20_000 {
        let text: String = (0..pick(16)).flat_map(|_| [words[pick(words.len())], ["", " ", " "][pick(3)]]).collect();
        survives(&text);
    }
}
