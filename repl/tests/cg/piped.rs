//! The REPL with its input from a pipe.

use std::io::{BufRead, BufReader, Write};

use crate::support::{Ran, Sandbox, assert_holds};

fn repl(input: &str) -> Ran {
    Sandbox::new().pipe(&[], input)
}

#[test]
fn piped_input_is_a_script_with_no_prompts() {
    let ran = repl("let x = [1.0, 4.0]\n# A comment.\nsqrt(x)\r\nprint(\"end\")");
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.output(), "f32[2] = [1.0, 2.0]\nend\n");
}

#[test]
fn entries_may_take_several_lines() {
    let input = "graph f(x: f32) {\n    g(x) +\n        1\n}\ngraph g(x: f32) { 2 * x }\n3.0\n    |> f\nif false { 1 }\nelse { 2 }\n";
    assert_eq!(repl(input).output(), "f32 = 7.0\ni64 = 2\n");
}

#[test]
fn a_writer_that_waits_for_each_answer_gets_it() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&[]).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for number in 0..2 {
        writeln!(child.stdin.as_mut().unwrap(), "{number} + 1").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), format!("i64 = {}", number + 1));
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_failed_line_changes_nothing_and_the_rest_still_runs() {
    let input = "\
var x = [1, 2]
let zero = [0]
x[0] = 5; let y = 1; graph f() { 1 }; [1] // zero
for i in range(2) { x[i] = 9; assert(i == 0) }
let x = nowhere
x
:vars
";
    let ran = repl(input).fails(1, &["division-by-zero", "<line 3>", "assertion-failed", "unknown-name"]);
    assert_eq!(ran.stdout, "i64[2] = [1, 2]\nvar x: i64[2]\nlet zero: i64[1]\n");
}

#[test]
fn unfinished_input_is_an_error() {
    assert_eq!(repl("1\nsum([1,\n").fails(1, &["syntax-error"]).stdout, "i64 = 1\n");
}

#[test]
fn a_redefinition_reaches_its_callers() {
    let input = "graph f(x: f32) { x + 1 }\ngraph g(x: f32) { f(x) }\ng(1.0)\ngraph f(x: f32) { x + 2 }\ng(1.0)\n";
    assert_eq!(repl(input).output(), "f32 = 2.0\nf32 = 3.0\n");
}

#[test]
fn a_redefinition_reports_the_callers_that_it_breaks() {
    let input = "\
graph f(x: f32) { x }
graph g(x: f32) { f(x) }
graph f(x: i64) { x }
f(1)
g(1.0)
graph f(x: f32) { -x }
g(1.0)
";
    let ran = repl(input).fails(1, &["`g` no longer checks", "graph g(x: f32) { f(x) }"]);
    assert_eq!(ran.stdout, "i64 = 1\nf32 = -1.0\n");
}

#[test]
fn type_and_info_run_nothing() {
    let input = "## Doubles.\ngraph twice(x: f32[N]) { 2 * x }\n:type twice(zeros([3]))\n:type print(1)\n:type twice\n:in twice\n";
    let declaration = "graph twice(x: f32[N]) -> f32[N]";
    assert_eq!(repl(input).output(), format!("f32[3]\n()\n{declaration}\n{declaration}\n\nDoubles.\n"));
    assert_holds(&repl(":info softmax").output(), &["graph softmax", "axis"]);
    repl("graph f(x: f32) { x }\n:type f(nowhere)").fails(1, &["unknown-name"]);
    repl("let all = [(a = 1), (a = 2)]\n:type all[nowhere]").fails(1, &["unknown-name"]);
    repl(":type let y = 1\ny").fails(1, &["unknown-name"]);
}

#[test]
fn time_reset_help_and_quit() {
    assert_holds(&repl(":time let x = 1 + 1\nx").output(), &["took ", " ms\ni64 = 2"]);
    repl("let x = 1\n:reset\nx").fails(1, &["unknown-name"]);
    assert_eq!(repl("1\n:quit\nnowhere").output(), "i64 = 1\n");
    let commands = [":type", ":info", ":vars", ":load", ":reload", ":save", ":time", ":reset", ":help", ":quit"];
    assert_holds(&repl(":help").output(), &commands);
}

#[test]
fn a_misused_command_says_how_to_use_it() {
    repl(":laod a.cg").fails(1, &["`:load`"]);
    repl("exit()").fails(1, &["`:quit`"]);
    repl(":re").fails(1, &["`:reload` or `:reset`"]);
    repl(":load").fails(1, &[":load FILE"]);
    repl(":load none.cg").fails(1, &["none.cg", "no such file"]);
    repl(":reload").fails(1, &["no file"]);
    repl(":info softmx").fails(1, &["`softmax`"]);
}

#[test]
fn a_test_runs_as_it_is_entered() {
    let ran = repl("test \"right\" { assert(true) }\ntest \"wrong\" { assert(sum(ones([2])) == 3) }");
    assert_eq!(ran.fails(1, &["assertion-failed"]).stdout, "ok   right\n");
}

#[test]
fn reload_reads_loaded_and_imported_files_again() {
    let sandbox = Sandbox::with(&[("a.cg", "import \"b.cg\"\ngraph f() { b.k + 1 }\n"), ("b.cg", "let k = [10]\n")]);
    let mut child = sandbox.command(&["a.cg"]).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut ask = |input: &str| {
        writeln!(child.stdin.as_mut().unwrap(), "{input}").unwrap();
        answers.next().unwrap().unwrap()
    };
    assert_eq!(ask("f()"), "i64[1] = [11]");
    sandbox.write("a.cg", "import \"b.cg\"\ngraph f() { b.k + 2 }\n");
    sandbox.write("b.cg", "let k = [20, 30]\n");
    assert_eq!(ask(":reload\nf()"), "i64[2] = [22, 32]");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_file_that_is_loaded_again_names_its_sizes_anew() {
    let text = "let hits: i64[K, 1] = nonzero(load(\"x.npy\"))\nlet twin: i64[K, 1] = hits\ngraph count() { K }\n";
    let input = "save(\"x.npy\", [1, 0])\n:load a.cg\ncount()\nsave(\"x.npy\", [1, 1])\n:reload\ncount()";
    assert_eq!(Sandbox::with(&[("a.cg", text)]).pipe(&[], input).output(), "i64 = 1\ni64 = 2\n");
}

/// Enters `input`, saves the session at `path`, and holds the file's output against the session's.
pub fn saved(sandbox: &Sandbox, input: &str, path: &str) -> String {
    let session = sandbox.pipe(&[], &format!("{input}\n:save {path} --force\n"));
    let text = std::fs::read_to_string(sandbox.path(path)).unwrap();
    assert!(!session.stdout.is_empty(), "{}", session.stderr);
    let ran = sandbox.cg(&["run", path]);
    assert_eq!((ran.status, ran.stdout), (Some(0), session.stdout), "{text}{}", ran.stderr);
    text
}

#[test]
fn a_saved_session_has_only_what_succeeded() {
    let text = saved(&Sandbox::new(), "## Two.\nlet x = 2\nnowhere\nvar y = x\ny += 1\ny", "s.cg");
    assert_eq!(text, "## Two.\nlet x = 2\nvar y = x\ny += 1\ny\n");
}

#[test]
fn a_saved_session_keeps_the_meaning_that_each_name_had() {
    let input = "\
dim N = 2
schema P { w: f32[N] }
graph f(p: P) { relu(p.w) }
graph g(p: P) { f(p) + 1 }
graph stale(p: P) { f(p) @ ones([2]) }
let a = g(P(w = [-1.0, 1.0]))
let k = 10.0
graph f(p: P) { p.w * k }
g(P(w = a))
dim N = 3
graph relu(x: f32) { x }
g(P(w = ones([N]))) + relu(-1.0)
a";
    assert_holds(&saved(&Sandbox::new(), input, "s.cg"), &["graph f(p: P) { p.w * k }", "# graph stale"]);
}

#[test]
fn a_saved_session_finds_its_files_from_another_folder() {
    let model = "import \"lib.cg\"\nlet w = load(\"w.npy\")\ngraph f() { lib.twice(w) }\n";
    let library = "graph twice(x: f32[N]) { 2 * x }\n";
    let sandbox = Sandbox::with(&[("in/model.cg", model), ("in/lib.cg", library), ("out/.keep", "")]);
    let input = "save(\"in/w.npy\", [1.0])\n:load in/model.cg\nf()\n:reload\nf()";
    saved(&sandbox, input, "out/s.cg");
    assert_holds(&saved(&sandbox, input, "s.cg"), &["import \"in/lib.cg\""]);
}

#[test]
fn saving_over_a_source_file_loses_nothing() {
    let text = "# About it.\nimport \"b.cg\"\n\n## Doubles.\ngraph f(x: f32) { 2 * x }  # Twice.\n";
    let sandbox = Sandbox::with(&[("a.cg", text), ("b.cg", "dim N = 1\n")]);
    assert_eq!(saved(&sandbox, ":load a.cg\nf(1.0)", "a.cg"), format!("{text}f(1.0)\n"));
    sandbox.pipe(&["a.cg"], ":save b.cg").fails(1, &["imports b.cg"]);
    assert_eq!(std::fs::read_to_string(sandbox.path("b.cg")).unwrap(), "dim N = 1\n");
}

#[test]
fn only_what_the_session_wrote_is_replaced_unasked() {
    let sandbox = Sandbox::with(&[("work.cg", "# A week of work.\n"), ("f.svg", "drawn by hand")]);
    let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
    let input = "graph f(x: f32) { x }\n:load work.cg\n:save work.cg\n:draw f\n";
    sandbox.pipe(&[], input).fails(1, &["work.cg exists", "f.svg exists", "--force"]);
    assert_eq!([read("work.cg"), read("f.svg")], ["# A week of work.\n", "drawn by hand"]);
    sandbox.pipe(&[], "graph f(x: f32) { x }\n:draw f --force\n:save --force work.cg\n1\n:save ./work.cg").output();
    assert_eq!(read("work.cg"), "graph f(x: f32) { x }\n1\n");

    let mut child = sandbox.command(&[]).spawn().unwrap();
    let mut remarks = BufReader::new(child.stderr.take().unwrap()).lines();
    let mut save = || {
        writeln!(child.stdin.as_mut().unwrap(), "1\n:save new.cg").unwrap();
        remarks.next().unwrap().unwrap()
    };
    assert_eq!(save(), "saved new.cg");
    sandbox.write("new.cg", "2\n");
    assert_holds(&save(), &["has been changed since"]);
    assert_eq!((child.wait().unwrap().code(), read("new.cg")), (Some(1), "2\n".to_owned()));
}

#[test]
fn in_a_long_script_each_line_still_fails_alone() {
    let steps = "n += 1\n".repeat(100);
    let script = format!("var n = 0\n{steps}n = 1 // (n - sum([100]))\n{steps}n = nowhere\n{steps}print(n)\n");
    let ran = Sandbox::new().pipe(&[], &script).fails(1, &["<line 102>", "<line 203>"]);
    assert_eq!(ran.stdout, "300\n");
}

#[test]
fn a_long_script_means_the_same_wherever_its_chunks_end() {
    let entry = "graph f(x: i64) { g(x) }\ngraph g(x: i64) {\n    x + 1\n}\n# é\nlet n = n\n\n    |> f\n";
    let ran = Sandbox::new()
        .pipe(&[], &format!("let n = 0\n{}n\noops", format!("{entry}#{}\n", "-".repeat(401)).repeat(150)));
    assert_eq!(ran.fails(1, &["<line 1353>"]).stdout, "i64 = 150\n");
}
