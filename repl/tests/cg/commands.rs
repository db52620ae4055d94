//! The commands: their output, their streams and their exit statuses.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::{Sandbox, assert_holds};

const MISMATCH: &str = "graph add(a: f32[N], b: f32[M]) {\n    a + b\n}\n";
const WARNING: &str = "graph loss(a: f32[N, 1], b: f32[N]) { mean(a - b) }\n";

#[test]
fn help_and_version() {
    let sandbox = Sandbox::new();
    assert_holds(&sandbox.cg(&["--help"]).output(), &["run", "check", "test", "explain", "schema", "bench", "lsp"]);
    assert_holds(&sandbox.cg(&["run", "--help"]).output(), &["--graph", "--inputs", "--threads", "--no-opt"]);
    assert_eq!(sandbox.cg(&["--version"]).output(), format!("cg {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn wrong_usage_exits_with_2() {
    let sandbox = Sandbox::with(&[("a.cg", "")]);
    sandbox.cg(&["check"]).fails(2, &["PATHS"]);
    sandbox.cg(&["chekc"]).fails(2, &["cg check"]);
    sandbox.cg(&["chekc", "a.cg"]).fails(2, &["cg check"]);
    sandbox.cg(&["run", "a.cg", "--threads", "0"]).fails(2, &["--threads"]);
    sandbox.cg(&["run", "a.cg", "--input", "x.npy"]).fails(2, &["x=input.npy"]);
    sandbox.cg(&["check", "a.cg", "--format", "xml"]).fails(2, &["json"]);
}

#[test]
fn a_file_that_is_not_source_is_called_what_it_is() {
    let sandbox = Sandbox::with(&[("empty/notes.txt", ""), ("m.onnx", ""), ("x.npy", "")]);
    sandbox.write("latin.cg", b"let a = 1\n# caf\xe9\n");
    std::fs::File::create(sandbox.path("huge.cg")).unwrap().set_len(65 << 20).unwrap();
    sandbox.cg(&["check", "none.cg"]).fails(1, &["none.cg", "no such file"]);
    sandbox.cg(&["check", "empty"]).fails(1, &["no .cg or .onnx file"]);
    sandbox.cg(&["run", "empty"]).fails(1, &["folder"]);
    sandbox.cg(&["run", "latin.cg"]).fails(1, &["line 2 is not UTF-8"]);
    sandbox.cg(&["run", "huge.cg"]).fails(1, &["64 MiB"]);
    sandbox.cg(&["run", "m.onnx"]).fails(1, &["m.onnx", "empty"]);
    sandbox.cg(&["run", "x.npy"]).fails(1, &["cg schema"]);
    assert_eq!(sandbox.cg(&["check", "none.cg", "--format", "json"]).rows("diagnostic")[0]["code"], "unreadable-file");
}

#[test]
fn check_reports_on_stderr_and_fails_only_for_errors() {
    let sandbox = Sandbox::with(&[("bad.cg", MISMATCH), ("odd.cg", WARNING)]);
    let checked = sandbox.cg(&["check", "bad.cg"]).fails(1, &["error[shape-mismatch]", "bad.cg:2:", "a + b"]);
    assert!(checked.stdout.is_empty() && !checked.stderr.contains('\x1b'));
    sandbox.cg(&["check", "odd.cg"]).fails(0, &["warning[two-way-broadcast]"]);
    sandbox.cg(&["check", "."]).fails(1, &["1 error, 1 warning"]);
}

#[test]
fn check_runs_nothing() {
    let sandbox = Sandbox::with(&[("a.cg", "print(1)\nsave(\"x.npy\", [1])\n")]);
    assert_eq!(sandbox.cg(&["check", "a.cg"]).output(), "");
    assert!(!sandbox.path("x.npy").exists());
}

#[test]
fn json_rows_count_characters_whatever_the_line_ends() {
    let text = "let h = zeros([2, 16])\nprint(\"🦀\", nowhere)\n";
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let checked = Sandbox::with(&[("a.cg", &text)]).cg(&["check", "a.cg", "--types", "--format", "json"]);
        assert_eq!((checked.status, checked.stderr.as_str()), (Some(1), ""));
        assert_eq!(
            checked.rows("type"),
            [json!({"kind": "type", "file": "a.cg", "line": 1, "name": "h", "type": "f32[2, 16]"})]
        );
        let row = checked.rows("diagnostic").into_iter().find(|row| row["severity"] == "error").unwrap();
        let expected = json!({
            "kind": "diagnostic", "file": "a.cg", "line": 2, "column": 12, "end_line": 2, "end_column": 19,
            "severity": "error", "code": "unknown-name", "message": row["message"], "labels": [], "help": row["help"],
        });
        assert_eq!(row, expected);
    }
}

#[test]
fn hints_are_given_only_in_json() {
    let sandbox = Sandbox::with(&[("a.cg", "graph f(x: f32) {\n    let idle = x\n    x\n}\n")]);
    let checked = sandbox.cg(&["check", "a.cg", "--types"]);
    assert_eq!((checked.stdout.as_str(), checked.stderr.as_str()), ("a.cg:1: x: f32\na.cg:2: idle: f32\n", ""));
    assert_eq!(sandbox.cg(&["check", "a.cg", "--format", "json"]).rows("diagnostic")[0]["severity"], "hint");
}

#[test]
fn an_error_in_an_imported_file_is_shown_once() {
    let sandbox = Sandbox::with(&[
        ("a.cg", "import \"lib/bad.cg\"\n"),
        ("lib/bad.cg", MISMATCH),
        ("more/b.cg", "import \"../lib/bad.cg\"\nprint(1)\n"),
        (".hidden/c.cg", MISMATCH),
    ]);
    assert_eq!(sandbox.cg(&["check", ".", "a.cg"]).fails(1, &["bad.cg:2:"]).stderr.matches("error[").count(), 1);
    assert_eq!(sandbox.cg(&["run", "more/b.cg"]).fails(1, &["bad.cg:2:"]).stdout, "");
}

#[test]
fn run_prints_each_expression_with_its_type() {
    let program = r#"
schema Dense<I> { w: f32[I, 2], b: f32 }
let x = [[1.5, -20.0], [0.125, 3.0]]
1 + 2
x
arange(2000)
x[x > 1]
"text"
(loss = 0.1, steps = 3)
(1,)
Dense(w = x, b = 0.0)
print("step", 3, [0.5, 1.0], (loss = 0.25))
"#;
    let expected = r#"i64 = 3
f32[2, 2] =
[[  1.5,   -20.0],
 [  0.125,   3.0]]
i64[2000] = [0, 1, 2, ..., 1997, 1998, 1999]
f32[2] = [1.5, 3.0]
string = "text"
(loss: f32 = 0.1, steps: i64 = 3)
(i64 = 1,)
Dense<2>(
    w: f32[2, 2] =
        [[  1.5,   -20.0],
         [  0.125,   3.0]],
    b: f32 = 0.0,
)
step 3 [0.5, 1.0] (loss = 0.25)
"#;
    assert_eq!(Sandbox::with(&[("a.cg", program)]).cg(&["run", "a.cg"]).output(), expected);
}

#[test]
fn a_large_model_is_shown_in_outline() {
    let program = "schema Layer { w: f32[64, 64], scale: f32 }\n[Layer(w = zeros([64, 64]), scale = 2.0); 100]\n";
    assert_eq!(
        Sandbox::with(&[("a.cg", program)]).cg(&["run", "a.cg"]).output(),
        "[Layer; 100] = [Layer(w: f32[64, 64], scale: f32 = 2.0), ... 99 more]\n"
    );
}

#[test]
fn a_run_stops_at_its_error_with_the_chain_of_calls() {
    let sandbox = Sandbox::with(&[
        ("lib.cg", "graph share(x: i64[N], by: i64[N]) {\n    x // by\n}\n"),
        ("a.cg", "import \"lib.cg\"\nprint(\"before\")\nlib.share([1], [0])\nprint(\"after\")\n"),
    ]);
    let ran = sandbox.cg(&["run", "a.cg"]).fails(1, &["error[division-by-zero]", "lib.cg:2:", "a.cg:3:"]);
    assert_eq!(ran.stdout, "before\n");
}

#[test]
fn plots_are_plain_text_in_a_pipe() {
    let drawn = Sandbox::with(&[("a.cg", "plot([0.0, 2.0, 1.0])\nplot(eye(2))\n")]).cg(&["run", "a.cg"]).output();
    assert_holds(&drawn, &["2.0 ┤", "0.0 ┤", "██··\n··██\n"]);
}

#[test]
fn a_closed_pipe_ends_a_run_quietly() {
    let sandbox = Sandbox::with(&[("a.cg", "while true { print(\"again\") }\n")]);
    let mut child = sandbox.command(&["run", "a.cg"]).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "again");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}

#[cfg(unix)]
#[test]
fn no_command_succeeds_without_a_reader() {
    let sandbox = Sandbox::with(&[("a.cg", "let a = 1\na\ntest \"t\" { assert(true) }\n")]);
    for command in [&["run", "a.cg"][..], &["test", "a.cg"], &["check", "a.cg", "--types"], &["ir", "a.cg"]] {
        // A child that another test is starting could keep a pipe's reader open, but cannot undo a shutdown.
        let (writer, _reader) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.shutdown(std::net::Shutdown::Write).unwrap();
        let output = sandbox.command(command).stdout(std::os::fd::OwnedFd::from(writer)).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()), "{command:?}");
    }
}

#[test]
fn test_names_each_test_and_goes_on_after_a_failure() {
    let tests =
        "print(\"a statement\")\ntest \"wrong\" { assert(sum(ones([2])) == 3) }\ntest \"right\" { assert(true) }\n";
    let sandbox = Sandbox::with(&[("a.cg", tests), ("b.cg", "nowhere\ntest \"blocked\" { assert(true) }\n")]);
    let tested = sandbox.cg(&["test", "."]).fails(1, &["assertion-failed", "a.cg:2:", "unknown-name"]);
    assert_holds(&tested.stdout, &["a.cg: wrong", "a.cg: right", "1 passed, 1 failed, 1 not run"]);
    assert!(!tested.stdout.contains("a statement"));
}

#[test]
fn bench_prints_one_row_and_none_of_the_output() {
    let sandbox = Sandbox::with(&[("a.cg", "print(sum(ones([4])))\ngraph main() { ones([2]) }\n")]);
    for options in [&[][..], &["--graph", "main", "--threads", "1"]] {
        let benched = sandbox.cg(&[&["bench", "a.cg", "--format", "json"], options].concat());
        let row = &benched.rows("bench")[0];
        let number = |field: &str| row[field].as_f64().unwrap();
        assert!(number("runs") >= 3.0 && number("min_ms") <= number("median_ms") && number("load_ms") > 0.0, "{row}");
        assert_eq!(benched.output().lines().count(), 1);
    }
}

#[test]
fn one_test_can_be_run_by_its_name() {
    let sandbox = Sandbox::with(&[("a.cg", "test \"good\" { assert(true) }\ntest \"bad\" { assert(false) }\n")]);
    assert!(sandbox.cg(&["test", "a.cg", "--name", "good"]).output().ends_with("1 passed, 0 failed\n"));
    assert!(sandbox.cg(&["test", "a.cg", "--name", "oo"]).output().ends_with("1 passed, 0 failed\n"));
    sandbox.cg(&["test", "a.cg", "--name", "goods"]).fails(2, &["no test", "`goods`"]);
}

#[test]
fn a_test_that_asks_to_be_refused_fails_if_it_is_not() {
    let source = "@rejects(shape-mismatch)\ntest \"fine\" { assert(true) }\n\
                  @rejects(shape-mismatch)\ntest \"other\" { assert(sum(normal([2], 1)) > 99) }\n";
    let ran = Sandbox::with(&[("a.cg", source)]).cg(&["test", "a.cg"]);
    assert!(ran.stdout.ends_with("0 passed, 2 failed\n"), "{}", ran.stdout);
    ran.fails(1, &["shape-mismatch"]);
}

#[test]
fn a_failed_assertion_shows_its_values_and_steps() {
    let source = "var x = 1.5\nfor i in range(9) {\n    x *= 2\n    assert(x < 20)\n}\n";
    Sandbox::with(&[("a.cg", source)]).cg(&["run", "a.cg"]).fails(1, &["24.0", "20", "in step 3"]);
}
