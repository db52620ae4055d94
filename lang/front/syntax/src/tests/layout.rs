use super::{SAMPLE, read, tree};
use crate::{Token, TokenKind, cut, is_incomplete};

fn tokens(text: &str) -> Vec<Vec<Token>> {
    cut(text).into_iter().map(|item| item.tokens.to_vec()).collect()
}

#[test]
fn spacing_and_comments_leave_the_tokens_alone() {
    for edited in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace("    ", "\t"),
        SAMPLE.replace("    ", ""),
        SAMPLE.replace("@allow", "  @allow"),
        SAMPLE.replace('\n', " # note\n\n  ## more\n   "),
        SAMPLE.replace("{ ", "{\n").replace(" }", "\n}").replace(", ", ",\n").replace(">>", "> >"),
    ] {
        assert_eq!(tokens(&edited), tokens(SAMPLE), "in {edited}");
    }
}

#[test]
fn where_a_statement_ends() {
    for (text, expected) in [
        ("a\n-b; c\n(d)\n[e]", "a\n(Neg b)\nc\nd\n[e]"),
        ("let a =\n b +\n c >\n d", "let a = ((b + c) > d)"),
        ("x\n  |> f\n\n  # why\n  |> g", "g(|f(|x))"),
        ("if a { b }\nelse { c }", "if a {b} else {c}"),
        ("f(a\n + b\n // c, [d\n - e])", "f((a + (b // c)), [(d - e)])"),
        ("f(if a {\n b\n -c\n })", "f(if a {b; (Neg c)})"),
        ("let a = b as T<1>\nc.and\nd", "let a = (b as T<dim 1>)\n(c).and\nd"),
        ("a\n@nofold\nlet b = c @\n d", "a\n@nofold() let b = (c @ d)"),
        ("schema S<\n A,\n B\n> { a: A,\n\n b: B, }", "schema S<A, B> {a: A, b: B}"),
        ("graph f() { a; ; b;\n}; c", "graph f() {a; b}\nc"),
    ] {
        assert_eq!(tree(text), expected);
    }
}

#[test]
fn an_unindented_graph_belongs_to_a_contract_only_if_that_closes() {
    assert_eq!(
        tree("contract C {\ngraph a()\n@nofold\ngraph b() {}\n}"),
        "contract C {graph a(), @nofold() graph b() {}}"
    );
    let (trees, errors) = read("contract C {\ngraph a() {}\n@nofold\ngraph b() {}");
    assert_eq!((trees.as_str(), errors.len()), ("broken C\ngraph a() {}\n@nofold() graph b() {}", 1));
}

#[test]
fn docs_and_keys() {
    let text = "## lost\n\n## One.\n##\n##   Two.\n@nofold\ngraph f() {\n## inner\nx\n}\nvar (`a b`, c) = 1 ## no\nf()";
    let found: Vec<_> = cut(text).into_iter().map(|item| (crate::key(&item.tokens), item.doc)).collect();
    let expected = [(Some(TokenKind::Graph), "f", "One.\n\n  Two."), (Some(TokenKind::Var), "a b", ""), (None, "", "")];
    assert_eq!(found, expected.map(|(keyword, name, doc)| ((keyword, name.into()), doc.to_owned())));
}

#[test]
fn which_entries_need_another_line() {
    for text in ["f(1,", "graph f() {\n let a = 1\n", "a +", "let a = # why", "x |>", "[[1]", "@nofold", "a >"] {
        assert!(is_incomplete(text), "{text}");
    }
    for text in ["", "# (", "f(1)", "\"(\"", "f(\"a", "a)", "x as T<1>", "a.or", "a;", "f(\nlet a = 1"] {
        assert!(!is_incomplete(text), "{text}");
    }
}
