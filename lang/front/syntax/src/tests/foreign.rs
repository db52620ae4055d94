use cg_source::Code;

use super::{fixed, only_error, tree};

#[test]
fn a_habit_is_one_error_whose_fix_gives_the_same_tree() {
    for (text, mended) in [
        ("f(True)", "f(true)"),
        ("a = False", "a = false"),
        ("x[:, None]", "x[:, none]"),
        ("f(mask = null)", "f(mask = none)"),
        ("graph f() -> None {}", "graph f() -> () {}"),
        ("def f(x: f32) { x }", "graph f(x: f32) { x }"),
        ("fn f<T>(x: T) -> T { x }", "graph f<T>(x: T) -> T { x }"),
        ("struct S { a: f32 }", "schema S { a: f32 }"),
        ("if a { 1 }\nelif b { 2 } else { 3 }", "if a { 1 }\nelse if b { 2 } else { 3 }"),
        ("a&&b", "a and b"),
        ("a||b", "a or b"),
        ("!a", "not a"),
        ("let mut a = 1", "var a = 1"),
        (r#"print('a "b"')"#, r#"print("a \"b\"")"#),
        ("for i in 0..n { i }", "for i in range(0, n) { i }"),
        ("if a:\n    b\n    c\nd", "if a {\n    b\n    c }\nd"),
        ("graph f() {\n  while a: b\n  c\n}", "graph f() {\n  while a { b }\n  c\n}"),
        ("def f(x: f32) -> f32:\n    x\nf(1)", "graph f(x: f32) -> f32 {\n    x }\nf(1)"),
        ("f(a: 1, b: 2)", "f(a = 1, b = 2)"),
        ("graph f() {\n  // it's (odd\n  1\n}", "graph f() {\n  # it's (odd\n  1\n}"),
        ("graph f() {\n  a // the result\n}", "graph f() {\n  a # the result\n}"),
        ("f(1, // one\n 2)", "f(1, # one\n 2)"),
        ("f( /* a\nb */\n 2)", "f( # a\n# b\n 2)"),
    ] {
        let (broken, error) = only_error(text);
        assert_eq!(error.code, Code::ForeignSyntax, "in {text}");
        assert!(error.help.is_some(), "in {text}");
        assert_eq!(fixed(text, &error), mended);
        assert_eq!(broken, tree(mended));
    }
}

#[test]
fn habits_that_change_the_tree() {
    for (text, expected, mended) in [
        ("// note\nlet a = 1", "broken\nlet a = 1", "# note\nlet a = 1"),
        ("storage S: f32 // scores", "broken S", "storage S: f32 # scores"),
        ("#[allow(unused_name)]\nlet a = 1", "broken\nlet a = 1", "@allow(unused-name)\nlet a = 1"),
        ("for i in 1..=n {}", "for i in range(1, n) {}", "for i in range(1, n + 1) {}"),
    ] {
        let (broken, error) = only_error(text);
        assert_eq!(
            (broken.as_str(), error.code, fixed(text, &error).as_str()),
            (expected, Code::ForeignSyntax, mended)
        );
    }
}

#[test]
fn habits_with_no_fix() {
    let (broken, error) = only_error("f(/* a */ 1)");
    assert_eq!((broken.as_str(), error.code, error.fix), ("f(1)", Code::ForeignSyntax, None));
}

#[test]
fn what_only_looks_foreign() {
    assert_eq!(tree("#[B, T]\na // b and c // 2e1 as T"), "(((a // b) and (c // 20.0)) as T)");
    assert_eq!(tree("a // if b { 1 } else { 2 }"), "(a // if b {1} else {2})");
    assert_eq!(tree("S(None = a.True, return = 1).break"), "(S(None = (a).True, return = 1)).break");
}
