use cg_source::Code;

use crate::{cut, parse};

fn codes(text: &str) -> Vec<Code> {
    cut(text).iter().flat_map(|raw| parse(&raw.tokens).diagnostics).map(|diagnostic| diagnostic.code).collect()
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("let a = {}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn nesting_stops_at_128() {
    for (open, close) in [("(", ")"), ("[", "]"), ("f(1, ", ")"), ("if a { ", " }")] {
        assert_eq!(codes(&nested(open, "1", close, 128)), []);
        assert_eq!(codes(&nested(open, "1", close, 129)), [Code::LimitExceeded]);
        assert_eq!(codes(&nested(open, "1", "", 50_000)), [Code::LimitExceeded]);
    }
    assert_eq!(codes(&format!("storage S = {}", "A<1, ".repeat(129))), [Code::LimitExceeded]);
}

#[test]
fn chains_stop_at_1024() {
    let links = [("", " + a * p.b"), ("", " ** a"), ("", ".b"), ("", "[0]"), ("", " |> f"), ("-", ""), ("not ", "")];
    for (before, after) in links.into_iter().chain([("if a { 1 } else ", ""), ("if ", " {}")]) {
        let middle = if before.ends_with("else ") { "{ 2 }" } else { "x" };
        assert_eq!(codes(&nested(before, middle, after, 1000)), [], "{before}{after}");
        assert_eq!(codes(&nested(before, middle, after, 1025)), [Code::LimitExceeded], "{before}{after}");
    }
    assert_eq!(codes(&nested("(", "x", &format!("{})", " + 1".repeat(100)), 11)), [Code::LimitExceeded]);
}

#[test]
fn long_flat_code_is_fine() {
    assert_eq!(codes(&format!("[{}]", "-1.5, a < b, ".repeat(10_000))), []);
    assert_eq!(codes(&format!("graph f() {{\n{}}}", "let a = f(a) + 1\n".repeat(5_000))), []);
    assert_eq!(codes(&format!("graph f() {{\n{}}}", "let a = f(a\n".repeat(5_000))).len(), 5_000);
}

/// With any backtracking these would never finish.
#[test]
fn a_mistake_deep_inside_is_read_once() {
    for (open, close) in
        [("a + b * (", ")"), ("x[1:", "]"), ("x as A<f32[", "]>"), ("x as A<(", ")>"), ("if a { let b = ", " }")]
    {
        assert_eq!(codes(&nested(open, "*", close, 60)), [Code::SyntaxError], "{open}");
    }
}
