use super::{problems, the_problem};

/// Each label's text in the source, with its message.
fn labels(text: &str) -> Vec<String> {
    the_problem(text).labels.iter().map(|label| format!("{}: {}", label.at.text(), label.message)).collect()
}

#[track_caller]
fn assert_mended(text: &str, mended: &str) {
    let mut edits = the_problem(text).fix.expect("a fix");
    edits.sort_by_key(|(at, _)| std::cmp::Reverse(at.range.start));
    let mut result = text.to_owned();
    edits.iter().for_each(|(at, edit)| result.replace_range(at.range.clone(), &edit.apply(at.text())));
    assert!(result.contains(mended), "{result}");
    assert_eq!(problems(&result).first().map(|it| it.message.clone()), None);
}

#[test]
fn each_size_is_traced_to_where_it_first_appeared() {
    let labels = labels(
        "schema P { first: f32[4, 128], second: f32[256, 10] }
         graph f(x: f32[B, 4], p: P) { let h = relu(x @ p.first) * 2; h @ p.second }",
    );
    assert!(labels.contains(&"first: the size 128 comes from here".into()), "{labels:#?}");
    assert!(labels.contains(&"second: the size 256 comes from here".into()), "{labels:#?}");
}

#[test]
fn a_variable_is_traced_to_the_argument_that_decided_it() {
    let labels = labels(
        "graph pair(a: f32[N], b: f32[N]) { a + b }\nlet two = ones([2])\nlet three = ones([3])\npair(two, three)",
    );
    assert!(labels.contains(&"two: the size 2 comes from here".into()), "{labels:#?}");
    assert!(labels.contains(&"three: the size 3 comes from here".into()), "{labels:#?}");
}

#[test]
fn each_storage_is_traced_too() {
    let labels = labels("graph f(a: f32[N], b: f32[N]) { let low = cast(a, f16) * 2; low + exp(b) }");
    assert!(labels.contains(&"cast(a, f16): `f16` comes from here".into()), "{labels:#?}");
    assert!(labels.contains(&"b: `f32` comes from here".into()), "{labels:#?}");
}

#[test]
fn a_requirement_is_traced_through_the_calls_that_inherit_it() {
    let labels = labels("graph inner(x: f32[N]) { x[7] }\ngraph outer(x: f32[M]) { inner(x) }\nouter(ones([3]))");
    assert!(labels.iter().any(|label| label.ends_with("this is what needs it") && label.contains('7')), "{labels:#?}");
}

#[test]
fn a_gradient_is_traced_to_what_blocks_it() {
    let labels = labels(
        "graph snap(x: f32, z: f32) { round(z) + round(x) }
         graph step(x: f32, z: f32) { grad(snap(x, z), x) }",
    );
    assert_eq!(labels, ["round(x): no gradient crosses `round`"]);
}

#[test]
fn fixes_mend_the_mistake() {
    assert_mended("softmx([1.0])", "softmax([1.0])");
    assert_mended("graph f(a: f16[N], b: f32[N]) { a + b }", "promote(a, f32) + b");
    assert_mended("graph f(a: i64[N], b: f32[N]) { a + b }", "cast(a, f32) + b");
    assert_mended("graph f(a: f64[N]) -> f32[N] { a }", "cast(a, f32)");
    assert_mended("storage L: f32\ngraph f(a: f32[N]) -> L[N] { a }", "L(a)");
    assert_mended("graph f(x: f32[R, C]) { x - max(x, axis = 1) }", "keepdims = true");
    assert_mended("graph f(x: f32[B, 3], w: f32[5, 3]) { x @ w }", "x @ transpose(w)");
    assert_mended("graph f(x: f32[R, C]) { sum(x, 1) }", "sum(x, axis = 1)");
    assert_mended("graph f(x: f32[N]) { grad(x * x, x) }", "grad(sum(x * x), x)");
    assert_mended("graph f(x: f32[N]) { x.shape }", "{ shape(x) }");
    assert_mended("schema P { weight: f32 }\ngraph f(p: P) { p.weigth }", "p.weight");
}

#[test]
fn a_fix_keeps_the_meaning() {
    assert_mended("arange(0, 64, 2) / 64", "cast(arange(0, 64, 2), f32) / 64");
    assert_mended("graph f(a: i64, b: i64) { (a + 1) / b }", " / cast(b, f32)");
    assert_mended("topk([1.0], 1)", "top_k(");
    assert_mended("sum([[1.0]], dim = 1)", "axis = 1");
    for text in [
        "graph f(x: f32[N]) -> i64[N] { x }",
        "graph f(a: f32[N], b: f32[N]) { if a != b { 1 } else { 0 } }",
        "graph f(layer1: f32) { layer2 }",
        "graph f(q_proj: f32) { k_proj }",
        "graph f(encoded: f32) { decoded }",
        "graph f(x: f32) { var total = x; totl = total + 1; total }",
    ] {
        assert_eq!(the_problem(text).fix, None, "in {text}");
    }
}

#[test]
fn a_fix_that_does_not_check_is_not_offered() {
    for text in ["randn([2])", "graph f(n: i64) { zeros([n / 2]) }", "graph step(x: f32) -> f32 { stepp(x) }"] {
        assert_eq!(the_problem(text).fix, None, "in {text}");
    }
}

#[test]
fn a_function_of_another_library_is_no_slip() {
    for call in ["nanmax", "sinc", "eig", "logit", "selu", "onnx.Tanhshrink"] {
        let problem = the_problem(&format!("{call}([1.0])"));
        assert!(problem.fix.is_none() && !problem.help.unwrap_or_default().contains("did you mean"), "for {call}");
    }
}

#[test]
fn what_may_mean_something_else_gets_no_fix() {
    for text in ["rmse([1.0], [1.0])", "sqr(2.0)", "geglu([1.0])", "graph f(x: f32, i: i64[2]) { x * 10 ** i }"] {
        assert_eq!(the_problem(text).fix, None, "for {text}");
    }
    assert_mended("rleu([1.0])", "relu([1.0])");
}

#[test]
fn a_slip_is_found_among_many_names() {
    let lets: String = (0..500).map(|n| format!("let value{n} = 1\nlet other{n}_weight = 1\n")).collect();
    assert_mended(&format!("{lets}valeu250 + 1"), "value250 + 1");
    assert_mended(&format!("{lets}pther250_weight + 1"), "other250_weight + 1");
}

#[test]
fn an_impls_need_is_traced_through_a_slot() {
    let labels = labels(
        "contract C { graph go(x: f32[N]) -> f32 }
         schema S {}
         impl C for S { graph go(x) { sum(reshape(x, [2, N // 2])) } }
         graph use(c: C) { c.go(ones([7])) }
         use(S())",
    );
    assert_eq!(
        labels,
        ["c.go(ones([7])): it is reached through this", "reshape(x, [2, N // 2]): this is what needs it"]
    );
}
