//! Each action is applied, and its result is checked again.

use std::path::Path;

use cg_check::Workspace;

use super::Files;
use crate::actions;

const SCHEMAS: &str = "schema Part { Part: f32[2] }\n\n## Load it.\nschema Tiny {\n    Tiny: Part\n}\n";

/// The title of each action at `$`, or between two, and the text that it leaves.
fn applied(fixture: &str) -> Vec<(String, String)> {
    let (text, start) = (fixture.replace('$', ""), fixture.find('$').unwrap());
    let selection = start..fixture.rfind('$').unwrap().saturating_sub(1).max(start);
    let mut workspace = Workspace::new(Files);
    let file = workspace.set_text(Path::new("models/main.cg"), text.clone());
    let schemas_of = |path: &Path| (path == Path::new("models/tiny.npz")).then(|| SCHEMAS.to_owned());
    let apply = |action: crate::Action| {
        let mut text = text.clone();
        action.edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
        (action.title, text)
    };
    actions(workspace.analysis(), file, selection, schemas_of, |path| path.ends_with("layers.cg"))
        .into_iter()
        .map(apply)
        .collect()
}

fn errors(text: &str) -> Vec<String> {
    let mut workspace = Workspace::new(Files);
    let file = workspace.set_text(Path::new("models/main.cg"), text.to_owned());
    workspace.analysis().diagnostics(file).into_iter().filter(|it| it.is_error()).map(|it| it.message).collect()
}

#[track_caller]
fn check(title: &str, fixture: &str, expected: &str) {
    assert_eq!(applied(fixture), [(title.to_owned(), expected.to_owned())]);
    assert_eq!(errors(expected), [""; 0], "in {expected}");
}

#[test]
fn a_diagnostic_gives_its_fix_anywhere_on_its_line() {
    check("Write `true`", "$let a = True", "let a = true");
    check("Write `softmax`", "sof$tmx([1.0])", "softmax([1.0])");
    check("Write `range(start, stop + 1)`", "for i in 0$..=3 { }", "for i in range(0, 3 + 1) { }");
    check("Write `_a`", "test \"t\" { let $a = 1 }", "test \"t\" { let _a = 1 }");
    assert_eq!(applied("contract C { graph g(a: f32) }\nschema S {}\nimpl C for S { graph g($a) {} }"), []);
    assert_eq!(applied("let a = True\n$let b = 1"), []);
}

#[test]
fn the_nearest_fix_is_first() {
    let titles: Vec<String> = applied("let a = True; let b = Fal$se").into_iter().map(|(title, _)| title).collect();
    assert_eq!(titles, ["Write `false`", "Write `true`"]);
}

#[test]
fn an_inferred_signature_is_written_out() {
    let cases = [
        (
            "graph $f(x: f32[T, D], H: dim)",
            " -> f32[T, H, D // H] requires H >= 1, D % H == 0",
            "reshape(x, [T, H, D // H])",
        ),
        ("graph $f(x: f32[N], y: f32[M]) -> f32[3] requires N > 2", ", M >= 3", "x[:3] + y[:3]"),
        ("graph $f<T: int>(x: T[..S])", " -> T[..S]", "x + 300"),
        ("graph $f(x: f32[N])", " -> f32[?]", "x[x > 0]"),
        (
            "import \"layers.cg\" as l\ngraph $f(p: l.Dense<I, 2>)",
            " -> (Dense: [l.Dense<I, 2>; 2], n: i64)",
            "(Dense = [p, p], n = 1)",
        ),
    ];
    for (header, added, body) in cases {
        let expected = format!("{}{added} {{ {body} }}", header.replace('$', ""));
        check("Write out the inferred signature", &format!("{header} {{ {body} }}"), &expected);
        assert_eq!(applied(&format!("{header}{added} {{ {body} }}")), []);
    }
}

#[test]
fn a_signature_that_would_mean_something_else_is_not_offered() {
    assert_eq!(applied("graph $f(x: float[N]) { x }"), []);
    assert_eq!(applied("contract C { graph g() -> f32 }\ngraph $f(c: C) { c }"), []);
    assert_eq!(applied("graph f(x: f32) {\n    $x\n}"), []);
}

#[test]
fn missing_graphs_are_added_to_an_impl() {
    let start = "contract C { graph a(x: f32, aux y: f32) -> f32\n graph b() -> f32\n graph c() -> f32 { 1.0 } }\nschema S {}\n";
    let cases = [
        ("Add the 2 missing graphs", "impl $C for S {}", "impl C for S {\n    graph a(x, y) {}\n    graph b() {}\n}"),
        (
            "Add the missing graph `a`",
            "impl C for S {\n\tgraph b() { 2.0 } # two\n$}",
            "impl C for S {\n\tgraph b() { 2.0 } # two\n\tgraph a(x, y) {}\n}",
        ),
    ];
    for ((title, before, after), ending) in cases.into_iter().zip(["\n", "\r\n"]) {
        let (before, after) =
            ([start, before].concat().replace('\n', ending), [start, after].concat().replace('\n', ending));
        assert_eq!(applied(&before), [(title.to_owned(), after.clone())]);
        assert_eq!(errors(&after.replace(") {}", ") { 0.0 }")), [""; 0]);
    }
    assert_eq!(applied(&format!("{start}impl $C for S {{ graph b() {{ 2.0 }}")), []);
}

#[test]
fn the_schema_of_a_checkpoint_is_written_under_names_that_are_free() {
    let title = "Write the schema for `tiny.npz`";
    let schemas = |part, root| format!("schema {part} {{ Part: f32[2] }}\n\nschema {root} {{\n    Tiny: {part}\n}}\n");
    check(
        title,
        "dim D = 1\n## Weights.\nlet p = $load(\"tiny.npz\")",
        &format!("dim D = 1\n{}\n## Weights.\nlet p: Tiny = load(\"tiny.npz\")", schemas("Part", "Tiny")),
    );
    check(
        title,
        "schema Part {}; let p: $Mine = load(\"tiny.npz\")",
        &format!("schema Part {{}}; let p: Mine = load(\"tiny.npz\")\n{}", schemas("Part2", "Mine")),
    );
    assert_eq!(applied("schema S { extra: f32[2] }\nlet p: S = $load(\"tiny.npz\")"), []);
    assert_eq!(applied("let p = $load(\"other.npz\")"), []);
}

#[test]
fn an_unknown_name_gets_its_import() {
    let call = "embed(zeros([2], dtype = i64), nn.new_embedding(4, 3, seed = 0))";
    let [title, added] = ["Add `import \"std/nn\"`", "import \"std/nn\"\n\n"];
    check(title, &format!("# About.\n\n$nn.{call}"), &format!("# About.\n\n{added}nn.{call}"));
    check(
        "Add `import \"layers.cg\"`",
        "import \"std/nn\"\n$layers.gain",
        "import \"std/nn\"\nimport \"layers.cg\"\nlayers.gain",
    );
    let port = |ty: &str| format!("import \"layers.cg\"\nimport \"std/nn\" as n\ngraph f(_p: {ty}<1, 2>) {{}}");
    assert!(applied(&port("$Dense")).contains(&("Write `layers.Dense`".to_owned(), port("layers.Dense"))));
    assert!(applied("$new_embedding(4, 3, seed = 0)")[0].1.starts_with("import \"std/nn\"\n\nnn.new_embedding"));
}

#[test]
fn a_declaration_is_mended_from_where_it_fails() {
    check("Make `a` a `var`", "let a = 1\n$a = 2", "var a = 1\na = 2");
    check(
        "Make `y` a `var`",
        "test \"t\" {\n let (y, z) = (1, 2)\n $y += z\n}",
        "test \"t\" {\n var (y, z) = (1, 2)\n y += z\n}",
    );
    let start = "schema Box<T: float, N> { v: T[N] }\ncontract C<N> {}\n";
    for (list, before, after) in [
        ("T: float, N", "impl $C<N> for Box<T, N> {}", "impl<T: float, N> C<N> for Box<T, N> {}"),
        ("T: float, N", "impl $C<3> for Box {}", "impl<T: float, N> C<3> for Box<T, N> {}"),
        ("M", "impl<T: float> $C<M> for Box<T, M> {}", "impl<T: float, M> C<M> for Box<T, M> {}"),
    ] {
        check(&format!("Add the generics `{list}`"), &[start, before].concat(), &[start, after].concat());
    }
}

#[test]
fn a_constructor_gets_its_missing_slots() {
    let start = "import \"layers.cg\"\nschema Net { first: layers.Dense<2, 3>, steps: i64[2] }\nlet w = ones([4, 5])\n";
    for (title, before, after) in [
        (
            "Add the missing slot `b`",
            "$layers.Dense(w = ones([2, 3]))",
            "layers.Dense(w = ones([2, 3]), b = zeros([3]))",
        ),
        ("Add the 2 missing slots", "$layers.Dense()", "layers.Dense(w = w, b = zeros([5]))"),
        (
            "Add the 2 missing slots",
            "$Net()",
            "Net(first = layers.Dense(w = zeros([2, 3]), b = zeros([3])), steps = zeros([2], dtype = i64))",
        ),
    ] {
        check(title, &[start, before].concat(), &[start, after].concat());
    }
}

#[test]
fn a_selection_becomes_a_graph() {
    let title = "Extract as a graph";
    let header = "## Doc.\ngraph f<T: float>(x: T[B, D], H: dim) -> T[B, H, D // H] {\n";
    check(
        title,
        &format!("{header}$    let y = tanh(x)\n    let z = reshape(y, [B, H, D // H])\n$    z + 1\n}}"),
        &format!(
            "graph extracted<T: float>(x: T[B, D], H: dim) {{\n    let y = tanh(x)\n    let z = reshape(y, [B, H, D // H])\n    \
             z\n}}\n\n{header}    let z = extracted(x, H)\n    z + 1\n}}"
        ),
    );
    check(
        title,
        "var sum = 0.0\nlet n = 3\n$let x = ones([n])\nsum += x[0]$\nprint(x, sum)",
        "var sum = 0.0\nlet n = 3\ngraph extracted(n: i64, sum: f32) {\n    var sum = sum\n    let x = ones([n])\n    \
         sum += x[0]\n    (x, sum)\n}\n\nlet (x, new_sum) = extracted(n, sum)\nsum = new_sum\nprint(x, sum)",
    );
    check(
        title,
        "let a = 1.0\n2 * $exp(a)$",
        "let a = 1.0\ngraph extracted(a: f32) {\n    exp(a)\n}\n\n2 * extracted(a)",
    );
    // Neither an exit nor a gradient can cross a graph's edge.
    assert_eq!(applied("for i in range(2) {\n $if i > 0 { break }$\n}"), []);
    assert_eq!(applied("let w = 1.0\nlet loss = w * w\n$grad(loss, w)$"), []);
    assert_eq!(applied("graph f(w: f32) {\n let a = w * 2\n $grad(a * w, w)$\n}"), []);
    assert_eq!(applied("graph f(x: f32) {\n $let a = x * 2\n let b = a * a$\n grad(b + a, a)\n}"), []);
    assert_eq!(applied("graph f(w: f32, x: f32) {\n $grad(x * w, w)$\n}").len(), 1);
    assert_eq!(applied("let x = [1.0]\n$sum(x)\nmean(x)$"), []);
}

#[test]
fn a_binding_is_inlined_where_it_means_the_same() {
    let graph = |body: &str| format!("graph f(x: f32) -> f32 {{\n{body}\n}}");
    check("Inline `y`", &graph("    let $y = x + 1\n    y * exp(y)"), &graph("    (x + 1) * exp(x + 1)"));
    check("Inline `a`", "let a = exp(1.0); 2 * $a", "2 * exp(1.0)");
    assert_eq!(applied(&graph("    let $y = x + 1\n    let x = 2.0\n    x * y")), []);
    assert_eq!(applied("var x = 1\nlet $y = x\nx = 2\ny"), []);
    assert_eq!(applied("let $line = read_line()\nline + line"), []);
    assert_eq!(applied("let x = 1.0\nlet $a = x * 2\n[a + x for x in [10.0, 20.0]]"), []);
    assert_eq!(applied("let x = 3.0\nlet $a = x\ngrad(a * x, a)"), []);
    assert_eq!(applied("graph f(x: f32) { print(x); x }\nlet $a = f(1.0)\na + a"), []);
}
