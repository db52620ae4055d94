use std::fs;
use std::path::{Path, PathBuf};

use super::{SAMPLE, read, tree};
use crate::{TokenKind as T, cut, format, lex};

fn comments(text: &str) -> Vec<&str> {
    lex(text).filter(|(kind, _)| kind.is_comment()).map(|(_, range)| text[range].trim_end()).collect()
}

/// Formats `text`, and asserts all that the formatter promises.
#[track_caller]
fn formatted(text: &str) -> String {
    let result = format(text).unwrap_or_else(|| panic!("refused:\n{text}"));
    assert_eq!(tree(&result), tree(text));
    assert_eq!(comments(&result), comments(text));
    assert_eq!(format(&result).as_ref(), Some(&result), "not settled, from:\n{text}");
    result
}

#[track_caller]
fn assert_formats(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(formatted(text), format!("{expected}\n"));
    }
}

#[test]
fn spacing() {
    assert_formats(&[
        ("let  a=- b+c*-d**~e-( f )", "let a = -b + c * -d ** ~e - (f)"),
        ("var(a,b)=f (x ,axis=-1) [0] . y|>g", "var (a, b) = f(x, axis = -1)[0].y |> g"),
        ("x[ 1 : n , : , :: -1,...,i:i+2,a+1:,:b-1]", "x[1:n, :, ::-1, ..., i : i + 2, a + 1 :, : b - 1]"),
        ("let a:T < U < 1 > >=[ b ;2 ]", "let a: T<U<1>> = [b; 2]"),
        ("impl < I >C<I>for S{graph f(x){x@x}}", "impl<I> C<I> for S { graph f(x) { x @ x } }"),
        ("@ nofold @allow( a - b,c )let x=not(a<b)", "@nofold @allow(a-b, c) let x = not (a < b)"),
        ("graph f(g:graph (T[.. S,?])->T){ }", "graph f(g: graph(T[..S, ?]) -> T) {}"),
        ("a ;-b;(c);1 . x;d . 0 . 1", "a; -b; (c); 1 .x; d.0.1"),
    ]);
}

#[test]
fn lines_and_indentation() {
    assert_formats(&[
        ("\n\na\n\n\n\nb\n\n", "a\n\nb"),
        ("graph f() {\n\na\n\n\n# last\n\n}", "graph f() {\n    a\n\n    # last\n}"),
        ("for i in r { a\nb }", "for i in r {\n    a\n    b\n}"),
        ("let a = x\n# why\n|> f(\n1\n)\n|> g", "let a = x\n    # why\n    |> f(\n        1,\n    )\n    |> g"),
        ("if a and\nb {\nc\n}\nelse { d }", "if a and\n    b {\n    c\n}\nelse { d }"),
        ("graph f()\n-> T\nrequires a,\nb\n{\nc\n}", "graph f()\n    -> T\n    requires a,\n    b\n{\n    c\n}"),
        ("f([\n1, 2 # two\n])", "f([\n    1, 2, # two\n])"),
        ("# only", "# only"),
    ]);
    assert_eq!(formatted(" \n\n"), "");
}

#[test]
fn separators_change_only_where_they_mean_nothing() {
    assert_formats(&[
        ("f(a,); (a,); (a, b,); [a,]", "f(a); (a,); (a, b); [a]"),
        ("(\na\n)\n[\na; 2\n]\nf(\n)", "(\n    a\n)\n[\n    a; 2\n]\nf(\n)"),
        ("a;; b;\n-c; # d\nif e { f; } else {;}", "a; b\n-c # d\nif e { f } else {; }"),
        ("schema S {\na: A,\nb: B, c: C,\n}", "schema S {\n    a: A\n    b: B, c: C\n}"),
    ]);
}

#[test]
fn aligned_comments_stay_aligned() {
    assert_formats(&[
        ("a     # alone\nb# tight", "a # alone\nb # tight"),
        ("a=1      #: x\n\nbb  =  2 #: y\nc        #! z", "a = 1    #: x\n\nbb = 2   #: y\nc        #! z"),
        ("a=b+c # x\nd     # y", "a = b + c # x\nd         # y"),
        ("\"🙂\"  # x\nd     # y", "\"🙂\"  # x\nd     # y"),
    ]);
}

#[test]
fn long_lines_break_at_their_outermost_level() {
    let long = |text: &str| text.replace('$', &"n".repeat(50));
    for (text, expected) in [
        ("graph f(a: $[N, M]) -> T { g($) }", "graph f(a: $[N, M]) -> T {\n    g($)\n}"),
        ("graph f(a: $, b: $, c: T) -> T {\na\n}", "graph f(\n    a: $,\n    b: $,\n    c: T,\n) -> T {\n    a\n}"),
        ("graph f(a: $) requires $ > 1, b { a }", "graph f(a: $)\n    requires $ > 1, b\n{\n    a\n}"),
        ("schema S { a: $, b: $, c: T }", "schema S {\n    a: $\n    b: $\n    c: T\n}"),
        ("let a = $ |> f($) |> g($)", "let a = $\n    |> f($)\n    |> g($)"),
        ("let a = f($) + $ * 2 + g($)", "let a = f($) + $ * 2 +\n    g($)"),
        ("$.$.$[0]", "$.$.$[0]"),
        ("f($, $, $) #! error", "f($, $, $) #! error"),
    ] {
        assert_formats(&[(&long(text), &long(expected))]);
    }
    let row = format!("    {}\n", ["1000,"; 19].join(" "));
    assert_eq!(formatted(&format!("[{}]", ["1000"; 38].join(","))), format!("[\n{row}{row}]\n"));
}

#[test]
fn a_syntax_error_is_refused() {
    assert_eq!(format("contract C { graph f(x: f32) -> f32 { x \"\n a[1"), None);
    for text in ["let a = (1", "a $ b", "a && b", "// note", "graph f() {", "\"open"] {
        assert_eq!(format(text), None, "{text}");
    }
}

fn sources_under(folder: &Path, found: &mut Vec<(PathBuf, String)>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources_under(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "cg") {
            let text = fs::read_to_string(&path).unwrap();
            found.push((path, text));
        }
    }
}

/// The project's own files, but for the cases that are about syntax errors.
fn project() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let mut found = Vec::new();
    sources_under(&root.join("tests/cases"), &mut found);
    found.retain(|(_, text)| read(text).1.is_empty());
    for folder in ["examples", "lang"] {
        sources_under(&root.join(folder), &mut found);
    }
    assert!(found.len() > 50);
    found
}

#[test]
fn the_project_is_formatted() {
    let stale = project().into_iter().filter(|(_, text)| formatted(text) != *text);
    assert_eq!(stale.map(|(path, _)| path).collect::<Vec<_>>(), [""; 0].map(PathBuf::from), "run `cg fmt` on these");
}

#[test]
fn line_ends_tabs_and_a_byte_order_mark_make_no_difference() {
    for (path, text) in project() {
        let saved = format!("\u{feff}{}", text.replace("\n    ", "\n\t").replace('\n', "\r\n"));
        assert_eq!(format(&saved), format(&text), "{}", path.display());
    }
}

/// `text` with one of `fillers`, by a seeded choice, before each token. An f-string is kept as it is written.
fn respaced(text: &str, mut seed: u64, fillers: impl Fn(T, T) -> &'static [&'static str]) -> String {
    let (mut result, mut end, mut before) = (String::new(), 0, T::Newline);
    let mut is_in_string = false;
    for item in cut(text) {
        for (token, range) in item.tokens.iter().zip(item.ranges()).filter(|(_, range)| !range.is_empty()) {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (gap, fillers) = (&text[end..range.start], fillers(before, token.kind));
            // An indented one would pass for the body of a graph above it that has none, as the prelude's may.
            let is_attribute = token.kind == T::At && range.start == item.start;
            let filler = if is_attribute || is_in_string { "" } else { fillers[(seed >> 33) as usize % fillers.len()] };
            result.extend([gap, filler, &token.text]);
            (end, before) = (range.end, token.kind);
            is_in_string = token.kind == T::FormatHead || is_in_string && token.kind != T::FormatTail;
        }
    }
    result + &text[end..]
}

#[test]
fn spacing_makes_no_difference() {
    for (seed, (path, text)) in (0..).zip(project()) {
        // Where a comment stands after code is the author's choice.
        let text = text.lines().map(without_comment).collect::<Vec<_>>().join("\n");
        let spread = respaced(&text, seed, |_, _| &["", " ", "\t", "   "]);
        assert_eq!(Some(formatted(&spread)), format(&text), "{}", path.display());
    }
}

fn without_comment(line: &str) -> &str {
    lex(line).find(|(kind, _)| kind.is_comment()).map_or(line, |(_, range)| &line[..range.start])
}

#[test]
fn line_breaks_and_comments_may_be_anywhere() {
    let texts = project().into_iter().map(|(_, text)| text).chain(std::iter::repeat_n(SAMPLE.to_owned(), 30));
    for (seed, text) in (0..).zip(texts) {
        formatted(&respaced(&text, seed, |before, next| {
            let may_break = before.is_opener()
                || matches!(before, T::Comma | T::Assign | T::Star | T::Arrow | T::OpenAngle)
                || matches!(next, T::Pipe | T::Else | T::CloseParen | T::CloseBracket | T::CloseBrace | T::OpenBrace);
            // In the first column, a local graph would start an item.
            if may_break && next != T::Graph {
                &["", "", "", "\n", "\n\n\n ", "   # after\n", "\n# above\n\n"]
            } else {
                &["", " "]
            }
        }));
    }
}
