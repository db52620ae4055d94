//! Each pass is seen to fire in `cg ir`, and `@nofold` to stop it.

mod programs;
mod random;

use crate::support::{Sandbox, assert_faultless, assert_holds};

const PORTS: &str =
    "x: f32[N, 4], y: f32[N, 4], w: f32[4, 4], b: f32[4], n: i64, image: f32[1, 4, 6, 6], k: f32[4, 4, 3, 3]";
const ITEMS: &str = "graph twice(x: f32[..S]) -> f32[..S] { x + x }\n";

/// The body of a graph, and the operations that are left of it, or after a `…` the last of them.
const PASSES: [(&str, &str, &str); 38] = [
    ("constants", "x + sum(exp(zeros([2, 3])))", "add(x, 6.0)"),
    ("literals", "x * (2.0 * 3.0)", "mul(x, 6.0)"),
    ("the cap on constants", "sum(ones([100, 100]) + 1)", "broadcast_to(1.0, [100, 100]); add(%0, 1.0); sum(%1)"),
    ("neutral numbers", "exp((x * 1 / 1 - 0) ** 1)", "exp(x)"),
    ("neutral tensors", "exp(-(-x) * ones([N, 4]))", "exp(x)"),
    ("zeros that matter", "x * 0 + 0", "fused add(mul(x, 0.0), 0.0)"),
    ("an integer zero", "abs(n + 0)", "abs(n)"),
    ("a pad by nothing", "exp(pad(x, [0, 0], [0, 0]))", "exp(x)"),
    ("reshapes", "exp(reshape(reshape(x, [4 * N]), [N, 4])[0:N])", "exp(x)"),
    ("a known branch", "if sum(ones([2])) > 1 { exp(x) } else { y }", "exp(x)"),
    ("a loop of no steps", "var z = x; for i in range(0) { z = z * y }; exp(z)", "exp(x)"),
    ("a call", "twice(twice(x))", "fused $0 = add(x, x); add($0, $0)"),
    ("a tuple", "var pair = (x, y); pair.0 = exp(pair.1); pair.0", "exp(y)"),
    ("shared subexpressions", "cumsum(x, axis = 0) * cumsum(x, axis = 0)", "cumsum(x, axis = 0); mul(%0, %0)"),
    ("dead code", "let _unused = exp(x) @ w; sin(x)", "sin(x)"),
    ("dead code that may fail", "let _unused = 1 // cast(b, i32); sin(x)", "cast(b); floordiv(1, %0); sin(x)"),
    (
        "invariants",
        "var z = x; for i in range(n) { z = z * exp(y) }; z",
        "exp(y); for %2 in range(0, n, 1) carrying %3 = x {; mul(%3, %0)",
    ),
    ("two transposes", "exp(transpose(swapaxes(x, 0, 1)))", "exp(x)"),
    ("a transpose in a sum", "sum(transpose(x), axis = 0)", "sum(x, axis = [1])"),
    ("transposes in a product", "transpose(x) @ y @ transpose(w)", "fused matmul(x.T, y); fused matmul(%0, w.T)"),
    ("a chain", "where(x > y, tanh(x * 2), y)", "fused where(gt(x, y), tanh(mul(x, 2.0)), y)"),
    ("no work done twice", "x * exp(b)", "exp(b); mul(x, %0)"),
    ("a layer", "gelu(y + (b + x @ w))", "fused gelu(matmul(x, w) + b + y)"),
    ("a step of descent", "w - 0.5 * grad(sum((x @ w) * y), w)", "…fused matmul_or_zero(x.T, %2) * -0.5 + w"),
    ("a convolution", "relu(conv(image, k, b))", "fused relu(conv(image, k) + b)"),
    (
        "a batch norm",
        "relu(batch_norm(conv(image, k, padding = 1), b, w[0], w[1], w[2]) + image)",
        "…fused relu((conv(image, k, padding = [(1, 1), (1, 1)]) - %4) * %5 + %6 + image)",
    ),
    ("a batch norm of rows", "batch_norm(x @ w, b, w[0], w[1], w[2])", "…fused (matmul(x, w) - %4) * %5 + %6"),
    (
        "a layer norm",
        "let c = x - mean(x, axis = 1, keepdims = true); c / sqrt(mean(c ** 2, axis = 1, keepdims = true) + 0.5) * b + b",
        "layer_norm(x, b, b, 0.5)",
    ),
    ("an RMS norm", "b * (x * rsqrt(mean(x * x, axis = -1, keepdims = true) + 0.5))", "rms_norm(x, b, 0.5)"),
    ("a GELU", "x * (erf(x / sqrt(2.0)) + 1) * 0.5", "gelu(x)"),
    (
        "its approximation",
        "0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ** 3)))",
        "gelu(x, approximate = true)",
    ),
    ("what is no GELU", "x * (erf(x * 0.7) + 1) * 0.5", "fused mul(mul(x, add(erf(mul(x, 0.7)), 1.0)), 0.5)"),
    (
        "dequantised operands",
        "cast(round(relu(conv((cast(cast(image, u8), f32) - 3) * 2, cast(cast(k, i8), f32) * 4, b)) / 5) + 1, u8)",
        "…fused relu(byte_conv(%0, %1, 3.0, 0, bias = 0, scale = 8.0, shift = b, step = 5.0, zero = 1.0))",
    ),
    (
        "a dequantised layer",
        "(cast(cast(x, i8), f32) * 2) @ (cast(cast(w, i8), f32) * b) + y",
        "…fused byte_product(%0, %1, 0, 0, bias = 0, scale = %2, shift = -0.0, step = 1.0, zero = 0.0) + y",
    ),
    ("what is no zero point", "(cast(cast(x, u8), f32) - 0.5) @ cast(cast(w, i8), f32)", "…matmul(%0, %1)"),
    ("a scale along the sum", "(cast(cast(x, u8), f32) * b) @ cast(cast(w, i8), f32)", "…matmul(%0, %1)"),
    ("a SiLU", "x * sigmoid(x)", "silu(x)"),
    ("attention", "softmax(x @ transpose(w) / 2 + b) @ w", "fused attention(x, w, w, scale = 0.5, mask = b)"),
];

fn ir(text: &str, flags: &[&str]) -> String {
    Sandbox::with(&[("a.cg", text)]).cg(&[&["ir", "a.cg"], flags].concat()).output()
}

/// What the nodes of the first function do, without their types and places.
fn operations(listing: &str) -> String {
    let code = listing.lines().take_while(|line| *line != "}").filter_map(|line| line.split_once(" # "));
    let operation = |code: &str| code.split_once(" = ").map_or(code, |(_, operation)| operation).trim().to_owned();
    code.map(|(code, _)| operation(code)).collect::<Vec<_>>().join("; ")
}

#[test]
fn each_pass_fires_unless_it_is_told_not_to() {
    let cases = PASSES.map(|(name, value, expected)| (name.to_owned(), (value, expected)));
    assert_faultless(&cases, |_, (value, expected)| {
        let optimised = operations(&ir(&main("", value), &[]));
        let kept = main("@nofold", value);
        let (kept, written) = (ir(&kept, &[]), ir(&kept, &["--no-opt"]));
        let mut faults = Vec::new();
        if expected.strip_prefix('…').map_or(optimised != *expected, |last| !optimised.ends_with(last)) {
            faults.push(format!("it leaves {optimised}"));
        }
        if operations(&kept) != operations(&written) || kept.contains("fused") {
            faults.push(format!("under @nofold it leaves\n{kept}\nof\n{written}"));
        }
        faults
    });
}

/// A graph with this body, which `attribute` covers.
fn main(attribute: &str, body: &str) -> String {
    format!("{ITEMS}{attribute}\ngraph main({PORTS}) {{\n{}\n}}", body)
}

#[test]
fn nofold_on_a_let_keeps_only_that() {
    let text = "graph main(x: f32[N]) {\n@nofold let p = pad(x, [0], [0])\n@nofold let _unused = x * 1\nexp(p * 1)\n}";
    let listing = ir(text, &[]);
    assert_eq!(operations(&listing), "pad(x, [0], [0], 0.0); mul(x, 1.0); exp(%0)");
    assert_holds(&listing, &["graph main(N: i64, x: f32[N]) {", "@nofold %0: f32[N] = pad", "# line 2", "return %2"]);
}

#[test]
fn nofold_keeps_its_operation_through_calls_and_gradients() {
    let text = "graph kept(x: f32[N]) { @nofold let p = pad(x, [0], [0]); sum(p * p) }
                graph plain(x: f32[N]) { sum(x / 1) }
                graph main(x: f32[3]) { @nofold let loss = plain(x); grad(kept(x) + loss, x) }
                graph forward(x: f32[3]) { kept(x) }";
    assert_holds(&operations(&ir(text, &[])), &["pad(x", "div(x, 1.0)"]);
    assert_holds(&operations(&ir(text, &["--graph", "forward"])), &["pad(x"]);
}

#[test]
fn what_may_fail_leaves_a_loop_only_if_it_would_have_run_first() {
    let hoists = |range: &str, before: &str| {
        let body = format!("var z = x; for i in range({range}) {{ {before}; z = z + w[n] }}; z");
        let operations = operations(&ir(&main("", &body), &[]));
        operations.find("w[").unwrap() < operations.find("for ").unwrap()
    };
    assert!(hoists("3", "z = exp(z)"));
    assert!(!hoists("n", "z = exp(z)"));
    assert!(!hoists("3", "print(i)"));
}

#[test]
fn a_call_is_specialised_on_its_sizes() {
    let terms = vec!["sum(cumsum(x * 2, axis = 0))"; 40].join(" + ");
    let listing = ir(&format!("graph large(x: f32[N]) {{ ({terms}) / N }}\nlarge(normal([8], seed = 1))"), &[]);
    assert_holds(&listing, &["statement {", "call large(8, %0)", "x: f32[8]", ", 8.0)"]);
}

#[test]
fn calls_that_double_are_not_all_inlined() {
    let graphs: String = (1..=50).map(|n| format!("graph g{n}(x: f32[N]) {{ g{0}(g{0}(x)) }}\n", n - 1)).collect();
    let listing = ir(&format!("graph g0(x: f32[N]) {{ x + x }}\n{graphs}"), &["--graph", "g50"]);
    assert!(listing.contains("call g49") && listing.lines().count() < 10_000);
}

#[test]
fn the_repl_shows_a_graph_or_an_expression() {
    let input = "graph f(x: f32[N]) { exp(x * 1) }\nlet v = [1.0, 2.0]\n:ir f\n:ir f --no-opt\n:ir f(v) + v\n";
    let shown = Sandbox::new().pipe(&[], input).output();
    assert_holds(&shown, &["= exp(x)", "= mul(x, 1.0)", "= global v", "fused add(exp(%0), %0)"]);
}

#[test]
fn a_graph_that_was_inlined_can_be_replaced() {
    let terms = vec!["f(x)"; 60].join(" + ");
    let input =
        format!("graph f(x: f32) {{ x }}\ngraph g(x: f32) {{ {terms} }}\ng(1.0)\ngraph f(x: f32) {{ -x }}\ng(1.0)\n");
    assert_eq!(Sandbox::new().pipe(&[], &input).output(), "f32 = 60.0\nf32 = -60.0\n");
}
