//! `cg validate`, `cg run --trap-nan` and the profile.

use serde_json::Value;

use crate::support::{Sandbox, assert_holds};

fn validation(source: &str, options: &[&str]) -> Value {
    let ran = Sandbox::with(&[("a.cg", source)]).cg(&[&["validate", "a.cg", "--format", "json"], options].concat());
    assert_eq!(ran.status, Some(0), "{ran:?}");
    ran.rows("validation").remove(0)
}

/// The source of each finding with this code.
fn blamed<'a>(source: &'a str, row: &Value, code: &str) -> Vec<&'a str> {
    let number = |finding: &Value, field: &str| finding[field].as_u64().unwrap() as usize - 1;
    let findings = row["findings"].as_array().unwrap().iter().filter(|finding| finding["code"] == code);
    findings
        .map(|it| &source.lines().nth(number(it, "line")).unwrap()[number(it, "column")..number(it, "end_column")])
        .collect()
}

#[test]
fn a_sound_graph_scores_one_and_has_no_findings() {
    let source = "graph main(x: f32[B, 32], w: f32[32, 8], aux y: i64[B]) {
        let h = layer_norm(gelu(x @ w), ones([8]), zeros([8]))
        (h, mean(h), grad(cross_entropy(h, y), w))
    }";
    let row = validation(source, &["--dim", "B=5", "--min", "1", "--threads", "3"]);
    assert_eq!(row["findings"], serde_json::json!([]));
    assert_eq!([&row["compatibility"], &row["portability"], &row["stability"]], [1.0; 3]);
    assert!((0.0..=1.0).contains(&row["performance_consistency"].as_f64().unwrap()));
    assert_holds(&row["paths"].to_string(), &["reference", "1 thread, as written", "3 threads, optimised"]);
    assert_eq!(
        validation(source, &["--dim", "B=5", "--threads", "1", "--no-opt"])["paths"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn instability_is_blamed_on_the_operation_that_starts_it() {
    let cases = [
        ("graph main() {\n let x: f16[2] = [795, -795]\n x / sqrt(mean(x * x))\n}", "x * x", 0.0),
        ("graph main() {\n let x = [1e-25, 2e-25]\n let power = x * x\n x / sqrt(sum(power))\n}", "x * x", 0.0),
        ("let x = [1e-6, 1.0]\nlet e = exp(x)\nlet rise = e - 1\nrise / x", "e - 1", 0.5),
        ("graph square<T: float>(x: T[N]) { x * x }\nsqrt(square([300, 3] as f16[2]))", "x * x", 0.5),
        // The mask overflows first, but does no harm.
        (
            "let x: f16[3] = [0.3, 0.4, 0.5]\nlet low: f16[3] = [0, 0, -60000]\nlet p = softmax(x + low * 2)\n\
             let moved = p[:2] + 2000\nmoved - 2000",
            "moved - 2000",
            0.0,
        ),
        // The shadow run has many kernels for each of the first operations, and the other run one.
        (
            "let x: f16[2, 3] = normal([2, 3], seed = 1)\nlet y = layer_norm(attention(x, x, x), x[0], x[1]) |> gelu\n\
             let big = (softmax(y) + 1) * 300\nlet square = big * big\nsqrt(square)",
            "big * big",
            0.0,
        ),
        // At a symbolic size, the body of `softmax` has a branch of its own.
        ("graph f(x: f16[B, N]) { softmax(x) + 300 }\nlet big = f(ones([2, 3]))\nsqrt(big * big)", "big * big", 0.0),
        ("var w = 1.0\nwhile w + 1e-3 != w { w = w * 2 }\nw", "w + 1e-3 != w", 0.0),
        ("let x: f16[1] = [1e-3]\nlet y = sum(1 / x)\ngrad(y, x)", "1 / x", 0.0),
    ];
    for (source, operation, score) in cases {
        let row = validation(source, &[]);
        assert_eq!(blamed(source, &row, "unstable"), [operation], "{row}");
        assert_eq!(row["stability"], score, "{source}");
    }
}

#[test]
fn a_sum_that_hangs_on_its_order_is_not_portable() {
    let source = "graph main() {\n let x = [1e8, 1.0, -1e8, 1.0] * 2\n let total = sum(x)\n (total * 2, x[0])\n}";
    let row = validation(source, &[]);
    assert_eq!((blamed(source, &row, "not-portable"), &row["portability"]), (vec!["sum(x)"], &0.5.into()));
    let sandbox = Sandbox::with(&[("a.cg", source)]);
    sandbox.cg(&["validate", "a.cg", "--min", "0.6"]).fails(1, &["a.cg:3:14", "portability is 0.500, below 0.6"]);
    sandbox.cg(&["validate", "a.cg", "--min", "0.5"]).output();
}

#[test]
fn an_operation_that_the_opset_lacks_is_incompatible() {
    let source = "graph main(x: i32[4]) {\n let doubled = x + x\n doubled & x\n}";
    let row = validation(source, &["--opset", "17"]);
    assert_eq!((blamed(source, &row, "incompatible"), &row["compatibility"]), (vec!["doubled & x"], &0.5.into()));
    assert_eq!(validation(source, &[])["compatibility"], 1.0);
}

const NORM: &str = "graph main(x: f32[B, 8]) {
    let big = x * 800
    let squares = big * big
    let norm = sqrt(mean(squares, axis = -1, keepdims = true))
    let y = big / norm
    tanh(y)
}";

#[test]
fn half_precision_names_the_lines_that_must_stay_wide() {
    let row = validation(NORM, &["--dim", "B=4", "--precision", "f16"]);
    assert!(row["stability"].as_f64().unwrap() < 0.5);
    assert_eq!(blamed(NORM, &row, "unstable"), ["big * big"]);
    let wide = ["big * big", "sqrt(mean(squares, axis = -1, keepdims = true))"];
    assert_eq!(blamed(NORM, &row, "needs-precision"), wide);
    assert_eq!(validation(NORM, &["--dim", "B=4", "--precision", "bf16"])["stability"], 1.0);
}

#[test]
fn a_loop_that_never_ends_at_half_precision_is_a_finding() {
    let source = "var x = 0.0\nwhile x < 3000 { x = x + 1 }\nx";
    let row = validation(source, &["--precision", "f16"]);
    assert_eq!(row["stability"], 0.0);
    assert_holds(&row["findings"].to_string(), &["does not end"]);
}

#[test]
fn weights_are_widened_and_nothing_is_saved() {
    let sandbox = Sandbox::with(&[
        ("make.cg", "save(\"w.npz\", (w = [300, 2] as f16[2], n = 1))"),
        ("a.cg", "let p: (w: f16[2], n: i64) = load(\"w.npz\")\nsave(\"out.npy\", p.w * p.w)"),
    ]);
    sandbox.cg(&["run", "make.cg"]).output();
    assert_eq!(sandbox.cg(&["validate", "a.cg", "--format", "json"]).rows("validation")[0]["stability"], 0.5);
    assert!(!sandbox.path("out.npy").exists());
}

#[test]
fn seeded_inputs_take_sizes_from_given_ones_and_ask_for_the_rest() {
    let source = "graph main(x: f32[B, D], w: f32[D, K], H: dim = 1) requires K > H { x @ w }";
    let sandbox = Sandbox::with(&[("a.cg", source), ("make.cg", "save(\"x.npy\", ones([2, 3]))")]);
    sandbox.cg(&["run", "make.cg"]).output();
    let validate = |options: &[&str]| sandbox.cg(&[&["validate", "a.cg", "--input", "x=x.npy"], options].concat());
    validate(&[]).fails(2, &["`w: f32[D, K]`", "--dim K=4"]);
    validate(&["--dim", "Q=4"]).fails(2, &["no dim `Q`", "`K`"]);
    validate(&["--dim", "K=4,B=7"]).fails(1, &["`B` is 7, but 2"]);
    validate(&["--dim", "K=4,H=4"]).fails(1, &["unmet-requirement"]);
    assert_holds(&validate(&["--dim", "K=4"]).output(), &["8 of 8 output elements"]);
}

#[test]
fn the_repl_validates_and_profiles_and_keeps_nothing() {
    let input = format!(
        "{NORM}\n:validate main --dim B=2 --precision f16\nlet x: f16[1] = [795]\n:validate x * x\n\
         :profile let y = normal([8, 8], seed = 1) @ ones([8, 8])\n:vars"
    );
    let ran = Sandbox::new().pipe(&[], &input);
    assert_holds(&ran.stderr, &["needs-precision", "but 632025.0 in `f64`"]);
    let output = ran.output();
    assert_holds(&output, &["0 of 1 output element as in f64", "GFLOP/s", "let x: f16[1]"]);
    assert!(!output.contains("let y:"), "{output}");
}

#[test]
fn the_trap_stops_at_the_first_operation_that_leaves_the_finite() {
    let trap = |source| Sandbox::with(&[("a.cg", source)]).cg(&["run", "a.cg", "--trap-nan"]);
    trap("let x = [4.0, -1.0]\nlet y = log(x) * 2\nsum(y)").fails(1, &["non-finite", "a.cg:2:9", "at [1]", "-1.0"]);
    trap("let x = [1.0, 0.0]\nlet y = sum(sqrt(x))\ngrad(y, x)").fails(1, &["the gradient of this", "a.cg:2:13"]);
    for literals in ["log([0.0, 1.0])", "sqrt(-1.0)", "1 / 0"] {
        trap(literals).fails(1, &["non-finite", "a.cg:1:1"]);
    }
    trap("mean(zeros([0]))").fails(1, &["an empty `f32[0]`"]);
    trap("exp([-inf, 100.0])").fails(1, &["inf at [1]", "100.0"]);
    trap("var x = 2.0\nfor _ in range(9) { x = x * x }").fails(1, &["a.cg:2:25"]);
    trap("let a = full([3, 3], 1e30)\na @ a").fails(1, &["a.cg:2:1", "`f32[3, 3]` from 1e30 to 1e30"]);
    let masked = "let x = where([true, false], [1.0, 2.0], -inf)\nlet q = ones([2, 2])\n\
        (softmax(x), logsumexp(x), attention(q, q, q, mask = [false, false]), nan + x)";
    trap(masked).output();
}

#[test]
fn the_profile_charges_each_line_its_time_and_arithmetic() {
    let source = "graph main(a: f32[N, N]) {\n let b = a @ a\n argsort(b)\n}";
    let ran =
        Sandbox::with(&[("a.cg", source)]).cg(&["bench", "a.cg", "--dim", "N=50", "--profile", "--format", "json"]);
    let rows = ran.rows("profile");
    let figure = |row: &Value, field: &str| row[field].as_f64().unwrap();
    let product = rows.iter().find(|row| row["line"] == 2).unwrap();
    assert!((figure(product, "gflops") * figure(product, "ms") * 1e6 - 250_000.0).abs() < 1.0, "{product}");
    assert!((rows.iter().map(|row| figure(row, "share")).sum::<f64>() - 1.0).abs() < 1e-6);
    assert_eq!((rows.len(), ran.rows("bench").len()), (2, 1));
}

#[test]
fn the_profile_totals_by_operation_and_by_call_and_keeps_gradients_apart() {
    let source = "graph square(a: f32[N, N]) { a @ a }\ngraph main(a: f32[N, N]) {\n let b = square(a)\n \
                  (grad(sum(b), a), square(b))\n}";
    let ran =
        Sandbox::with(&[("a.cg", source)]).cg(&["bench", "a.cg", "--dim", "N=50", "--profile", "--format", "json"]);
    let calls = ran.rows("profile-call");
    let backward = |line: i64| {
        let call = calls.iter().find(|row| row["graph"] == "square" && row["line"] == line).unwrap();
        call["backward_ms"].as_f64().unwrap()
    };
    assert!(backward(3) > 0.0 && backward(4) == 0.0);
    assert!(calls.len() >= 2 && ran.rows("profile").iter().any(|row| row["backward_ms"].as_f64() > Some(0.0)));
    assert!(ran.rows("profile-operation").iter().any(|row| row["name"] == "matmul"));
}

#[test]
fn the_profile_counts_a_vjp_rule_as_backward() {
    let source = "graph rule(x: f32[N], t: f32[N]) { cumsum(t * x, axis = 0) }\n@vjp(rule)\ngraph f(x: f32[N]) { exp(x) }\n\
                  graph main(a: f32[N]) { grad(sum(f(a)), a) }";
    for flags in [&[][..], &["--no-opt"]] {
        let command = [&["bench", "a.cg", "--dim", "N=50", "--profile", "--format", "json"], flags].concat();
        let rows = Sandbox::with(&[("a.cg", source)]).cg(&command).rows("profile-operation");
        let row = rows.iter().find(|row| row["name"] == "cumsum").unwrap();
        assert_eq!(row["backward_ms"], row["ms"]);
    }
}
