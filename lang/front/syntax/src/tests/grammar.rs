use cg_source::Code;

use super::{SAMPLE, fixed, only_error, tree};
use crate::ast::{ExprKind, ItemKind, StatementKind};
use crate::{KEYWORDS, cut, is_keyword, parse};

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(tree(text), *expected, "in {text}");
    }
}

#[test]
fn every_kind_of_item() {
    let expected = [
        "import layers.cg as nn",
        "dim Hidden = (4 * 96)",
        "storage Logits: f32",
        "storage Image = u8[3, 224, 224]",
        "schema Dense<I, O> {w: f32[I, O], fixed b: f32[O]}",
        "schema Mlp {hidden: Dense<dim 2, dim 16>, onnx::out: [nn.Block<dim (Hidden // 2)>; 3]}",
        "contract Classifier<I, C> {graph forward(x: f32[B, I]) -> Tangent<Dense<I, C>>, graph size() -> i64 {I}}",
        "impl<I> Classifier<I, dim 2> for Mlp {@nofold() graph forward(x) {Logits(tanh(|(nn).dense(|x, (self).hidden)))}}",
        "@allow(two-way-broadcast, unused-name) graph score<T: float>(f: graph(T[N]) -> T, aux y: i64[..S, ?], H: dim = 2) \
         -> tuple(loss: f32, aux n: mlir tensor<4x?xbf16>) requires ((N % H) == 0) requires (N <= 512) {\
         let (a, (b, _)) = split(y[..., none, 1::, ::2], 2, axis = (Neg 1)); \
         var total: f32 = (1e-5 + (0.5 * 255)); \
         for i in range(1000) {total += if chain(i, < 2, <= H) {((a).0).1} \
         else {if (Not b) {(Neg inf)} else {(3.141592653589793 ** (Neg 2))}}}; \
         while (total > 0) {total //= 2; print(\"a\\nα\")}; \
         tuple(loss = (total as f32), n = [zeros([..S, 1]); H])}",
        "test it runs {assert(true)}",
        "let x = [[0.0, 1.0], [NaN, 2.0]]",
        "x[0, 0] = 3",
    ];
    assert_eq!(tree(SAMPLE).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn precedence_is_pythons() {
    check(&[
        ("a or b and not c == d", "(a or (b and (Not (c == d))))"),
        ("a < b | c ^ d & e << f + g * h", "(a < (b | (c ^ (d & (e << (f + (g * h)))))))"),
        ("a - b - c @ d // e % f", "((a - b) - (((c @ d) // e) % f))"),
        ("-a ** b ** c", "(Neg (a ** (b ** c)))"),
        ("a ** -b * ~c", "((a ** (Neg b)) * (Invert c))"),
        ("-a.b[0] + c", "((Neg (a).b[0]) + c)"),
        ("a + b as f32[N]", "((a + b) as f32[N])"),
        ("a < b == c != d", "chain(a, < b, == c, != d)"),
        ("(a < b) == c", "((a < b) == c)"),
        ("f(a < b, c > d, e >> 1)", "f((a < b), (c > d), (e >> 1))"),
        ("x[i : a < b]", "x[i:(a < b):]"),
    ]);
}

#[test]
fn every_assignment_operator() {
    for op in ["", "+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>"] {
        assert_eq!(tree(&format!("p.w{op}=1")), format!("(p).w {op}= 1"));
    }
}

#[test]
fn pipes() {
    check(&[
        ("x |> f |> g(a, b = 1)", "g(|f(|x), a, b = 1)"),
        ("x |> layers.relu", "(layers).relu(|x)"),
        ("x |> p.layers[0].forward(m)", "((p).layers[0]).forward(|x, m)"),
        ("x + (x |> norm)", "(x + norm(|x))"),
        ("(a + b) |> f as f32", "(f(|(a + b)) as f32)"),
        ("-x |> exp", "exp(|(Neg x))"),
    ]);
    let either_way = only_error("x + 2 * y |> norm").1;
    assert_eq!((either_way.code, either_way.fix), (Code::AmbiguousPipe, None));
    for (text, mended) in [
        ("x |> f(a) * 2 + 1", "(x |> f(a)) * 2 + 1"),
        ("x |> f |> g == y", "(x |> f |> g) == y"),
        ("x |> top_k(3).values", "(x |> top_k(3)).values"),
    ] {
        let (broken, error) = only_error(text);
        assert_eq!((broken.as_str(), error.code, fixed(text, &error).as_str()), ("error", Code::AmbiguousPipe, mended));
    }
}

#[test]
fn literals() {
    check(&[
        ("[1., .5, 1.e2, 1E+2, 1_0.2_5, 0b11, 0o17, 0xFe]", "[1.0, 0.5, 100.0, 100.0, 10.25, 3, 15, 254]"),
        ("0xe+1", "(14 + 1)"),
        ("t.0.1.x + f(t).0", "((((t).0).1).x + (f(t)).0)"),
        ("18446744073709551615", "18446744073709551615"),
        ("[(), (a), (a,), [], [a,]]", "[tuple(), a, tuple(a), [], [a]]"),
        (r##""#\t\\\"\x41\u00e9""##, r##""#\t\\\"Aé""##),
    ]);
    for text in ["1f32", "0x", "2x", "1e", r#""C:\data""#, r#""\u{d800}""#] {
        assert_eq!(only_error(text).1.code, Code::SyntaxError, "in {text}");
    }
    for text in ["1e999", &"9".repeat(40)] {
        assert_eq!(only_error(text).1.code, Code::LiteralOutOfRange);
    }
}

#[test]
fn generics_close_inside_longer_operators() {
    check(&[
        ("let a: A<B<C>>= 1", "let a: A<B<C>> = 1"),
        ("let a: A<B>=b>>c", "let a: A<B> = (b >> c)"),
        ("graph f(a: A<1>= b < c, d: D<E<F>>) {}", "graph f(a: A<dim 1> = (b < c), d: D<E<F>>) {}"),
        ("storage S = A<(D) * 2, min(a, b), m.N, (f32, i8), f32[N - 1]>", {
            "storage S = A<dim (D * 2), dim min(a, b), m.N, tuple(f32, i8), f32[(N - 1)]>"
        }),
        ("graph f<M: schema>() -> (f32) requires A < B, C > D {}", {
            "graph f<M: schema>() -> f32 requires (A < B) requires (C > D) {}"
        }),
    ]);
}

#[test]
fn keywords_are_names_where_nothing_else_fits() {
    check(&[
        ("schema S {\n in: f32\n else: f32\n fixed var: f32\n aux aux: i8\n fixed: i8\ndim: i8\n}", {
            "schema S {in: f32, else: f32, fixed var: f32, aux aux: i8, fixed: i8, dim: i8}"
        }),
        ("S(\nvar = a.self.in,\nlet = b.as\n).pi", "(S(var = ((a).self).in, let = (b).as)).pi"),
        ("let dim = 3; dim * graph; schema", "let dim = 3\n(dim * graph)\nschema"),
        ("f(\ndim < 3)", "f((dim < 3))"),
        ("let test = diff; test; aux and fixed", "let test = diff\ntest\n(aux and fixed)"),
        ("graph f(dim: i64, diff: f32) { dim -= 1; storage }", "graph f(dim: i64, diff: f32) {dim -= 1; storage}"),
        ("let `let` = größe + `a b` + `True`", "let let = ((größe + a b) + True)"),
        ("let fn = def + elif; fn(mut)", "let fn = (def + elif)\nfn(mut)"),
    ]);
    assert_eq!(only_error("graph f(x: f32) { let var = x; var + 1 }").0, "graph f(x: f32) {let var = x; (var + 1)}");
    assert_eq!(only_error("graph f(pi: f32) {}").1.message, "expected a name, but `pi` is a literal");
}

#[test]
fn the_keyword_list_matches_the_lexer() {
    let contextual: Vec<_> = KEYWORDS.iter().copied().filter(|word| !is_keyword(word)).collect();
    assert_eq!(contextual, ["aux", "diff", "fixed", "test"]);
    assert!(is_keyword("return") && !is_keyword("lets") && !is_keyword("let x") && !is_keyword("&&"));
}

#[test]
fn spans_lead_back_to_bytes() {
    let text = "  let é = (a + b) * f(x)  # note";
    let raw = &cut(text)[0];
    let ItemKind::Statement(statement) = parse(&raw.tokens).item.kind else { panic!("no statement") };
    let StatementKind::Let { value, .. } = statement.kind else { panic!("no let") };
    let ExprKind::Binary { left, right, .. } = value.kind else { panic!("no product") };
    let texts = [statement.span, value.span, left.span, right.span].map(|span| &text[raw.range(span)]);
    assert_eq!(texts, ["let é = (a + b) * f(x)", "(a + b) * f(x)", "(a + b)", "f(x)"]);
    let range = |start, end| raw.range(cg_source::TokenSpan { start, end });
    assert_eq!([range(0, 0), range(1, 1), range(99, 200), range(0, 200)], [2..2, 5..5, 25..25, 2..25]);
}
