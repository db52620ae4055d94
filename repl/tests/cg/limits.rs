//! Each limit, met by the command, the REPL and the server in 2 GiB of address space.

use std::io::Write;

use crate::lsp::Editor;
use crate::support::{Sandbox, assert_faultless};

/// Who can tell that a program is past a limit.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Checking,
    Running,
    /// It is within the limits, though a careless checker would never finish it.
    Never,
}

/// `count` lines, each made from its number.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// Binds seven slots to four schemas, in all 16,384 ways.
fn many_instances() -> String {
    let listed = |count, part: &dyn Fn(usize) -> String| (0..count).map(part).collect::<Vec<_>>();
    let generics = listed(7, &|n| format!("M{n}: schema")).join(", ");
    let ports = listed(7, &|n| format!("m{n}: M{n}")).join(", ");
    let rest = listed(6, &|n| format!("m{n}")).join(", ");
    let graph = |level: usize| {
        let calls = listed(4, &|n| format!("k{level}(S{n}(w = 1), {rest})")).join(" + ");
        format!("graph k{}<{generics}>({ports}) {{ {calls} }}", level + 1)
    };
    let (schemas, graphs) = (lines(4, |n| format!("schema S{n} {{ w: f32 }}")), lines(7, graph));
    format!("{schemas}graph k0<{generics}>({ports}) {{ 1 }}\n{graphs}k7({})", "S0(w = 1), ".repeat(7))
}

/// Each program, who refuses it, and what the message says.
fn programs() -> Vec<(String, (String, Found, &'static str))> {
    use Found::*;
    let many = 100_000;
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(many), close.repeat(many));
    let twice = |ports: &str| {
        format!("graph g0{ports} {{ x + x }}\n")
            + &lines(50, |n| format!("graph g{}{ports} {{ g{n}(g{n}(x)) }}", n + 1))
    };
    let generic = |n| format!("graph h{}<M: schema>(m: M) {{ h{n}(m) }}", n + 1);
    let branching = |n| format!("graph k{}<M: schema>(m: M) {{ k{n}(A(m = m)) + k{n}(B(m = m)) }}", n + 1);
    let programs = [
        ("brackets", nested("[", "]"), Checking, "128"),
        ("parentheses", nested("(", ")"), Checking, "128"),
        ("calls", nested("exp(", ")"), Checking, "128"),
        ("blocks", nested("if true { ", " } else { 2 }"), Checking, "128"),
        ("types", format!("let x: {}f32{} = 1", "[".repeat(many), "; 1]".repeat(many)), Checking, "128"),
        ("mlir types", format!("graph f(x: mlir\"{}\") {{ x }}", "tuple<".repeat(many)), Checking, "128"),
        ("operators", format!("1{}", " + 1".repeat(many)), Checking, "1024"),
        ("signs", format!("{}1", "-".repeat(many)), Checking, "limit"),
        ("powers", format!("1{}", " ** 1".repeat(many)), Checking, "limit"),
        ("pipes", format!("1.0{}", " |> exp".repeat(many)), Checking, "1024"),
        ("slots", format!("let t = (a = 1,)\nt{}", ".a".repeat(many)), Checking, "1024"),
        ("tuples", format!("let t = 1.0\n{}", "let t = (t, t)\n".repeat(60)), Checking, "10000"),
        (
            "schemas",
            "schema S0 { w: f32 }\n".to_owned() + &lines(60, |n| format!("schema S{} {{ a: S{n}, b: S{n} }}", n + 1)),
            Checking,
            "10000",
        ),
        ("rank", format!("zeros([{}])", "1, ".repeat(33)), Checking, "32"),
        (
            "constant dim",
            "dim D0 = 3\n".to_owned() + &lines(60, |n| format!("dim D{} = D{n} * D{n}", n + 1)),
            Checking,
            "does not fit `i64`",
        ),
        (
            "symbolic dim",
            format!("graph f(x: f32[N]) {{\nlet d = N\n{}zeros([d])\n}}", "let d = d * d\n".repeat(60)),
            Never,
            "",
        ),
        ("doubled calls", twice("(x: f32[N])"), Never, ""),
        ("doubled generic calls", twice("<T: float>(x: T[N])"), Never, ""),
        ("doubled gradient", twice("(x: f32)") + "let x = 1.0\ngrad(g50(x), x)", Running, "2000000"),
        (
            "levels",
            "schema P { w: f32 }\ngraph h0<M: schema>(m: M) { m }\n".to_owned() + &lines(70, generic) + "h70(P(w = 1))",
            Checking,
            "64",
        ),
        (
            "nested bindings",
            "schema P { w: f32 }\nschema A<M: schema> { m: M }\nschema B<M: schema> { m: M }\n\
             graph k0<M: schema>(m: M) { 1 }\n"
                .to_owned()
                + &lines(50, branching)
                + "k50(P(w = 1))",
            Checking,
            "10000 nodes",
        ),
        ("instances", many_instances(), Checking, "10000 instances"),
        ("import cycle", "import \"cycle.cg\"".to_owned(), Checking, "cycle"),
        ("alias cycle", "storage A = B\nstorage B = A".to_owned(), Checking, "itself"),
        ("source", "import \"large.cg\"".to_owned(), Checking, "64 MiB"),
        ("header", "load(\"terabytes.npy\")".to_owned(), Checking, "cut short"),
        ("inflation", "load(\"endless.npz\")".to_owned(), Checking, "inflates"),
        ("tensor", "sum(normal([100000, 10000], seed = 1))".to_owned(), Running, "memory"),
        ("outer product", "let x = arange(1000000)\nx[:, none] * x[none, :]".to_owned(), Running, "memory"),
        ("list", "let xs = [(1, 2); 1000000000]".to_owned(), Running, "memory"),
        ("growth", "var x: f32[?] = [1.0]\nwhile true { x = concat([x, x]) }".to_owned(), Running, "memory"),
    ];
    programs.map(|(name, text, found, says)| (name.to_owned(), (text + "\n", found, says))).into()
}

fn npy(shape: &str) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
}

fn sandbox(text: &str) -> Sandbox {
    let sandbox =
        Sandbox::with(&[("main.cg", text), ("cycle.cg", "import \"round.cg\""), ("round.cg", "import \"cycle.cg\"")]);
    sandbox.write("terabytes.npy", npy("(1000000, 1000000)"));
    std::fs::File::create(sandbox.path("large.cg")).unwrap().set_len(1 << 32).unwrap();
    let mut archive = zip::ZipWriter::new(std::fs::File::create(sandbox.path("endless.npz")).unwrap());
    archive.start_file("x.npy", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&[npy("(2,)"), vec![0; 1 << 20]].concat()).unwrap();
    archive.finish().unwrap();
    sandbox.limited("ulimit -v 2097152")
}

fn fault(is_right: bool, report: &str) -> Vec<String> {
    if is_right { Vec::new() } else { vec![report.chars().take(1000).collect()] }
}

#[test]
fn the_command_names_the_limit() {
    assert_faultless(&programs(), |_, (text, found, says)| {
        let ran = sandbox(text).cg(&[if *found == Found::Running { "run" } else { "check" }, "main.cg"]);
        let status = i32::from(*found != Found::Never);
        fault(ran.status == Some(status) && ran.stderr.contains(says) && ran.stderr.len() < 20_000, &format!("{ran:?}"))
    });
}

#[test]
fn the_repl_names_the_limit_and_lives_on() {
    assert_faultless(&programs(), |name, (text, _, says)| {
        // Entered one by one, its first half would already be refused.
        let entry = if name == "alias cycle" { ":load main.cg\n" } else { text };
        let ran = sandbox(text).pipe(&[], &format!("let kept = 41\n{entry}kept + 1\n"));
        fault(ran.stdout.ends_with("i64 = 42\n") && ran.stderr.contains(says), &format!("{ran:?}"))
    });
}

#[test]
fn the_server_names_the_limit_and_lives_on() {
    assert_faultless(&programs(), |name, (text, found, says)| {
        let mut editor = Editor::in_folder(sandbox(text), serde_json::json!({}));
        let (uri, other) =
            (editor.uri(if name == "import cycle" { "cycle.cg" } else { "main.cg" }), editor.uri("b.cg"));
        let report = serde_json::json!(editor.open(&uri, text)).to_string();
        let is_named =
            if *found == Found::Checking { report.contains(says) } else { !report.contains("\"severity\":1") };
        editor.hover(&uri, 0, 4);
        fault(is_named && editor.open(&other, "[1.0] + [1.0, 2.0, 3.0] @ [1.0]").len() == 1, &report)
    });
}
