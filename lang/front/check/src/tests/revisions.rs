//! An edit of one statement in a long graph gives what a fresh check does.

use std::sync::{Arc, Mutex};

use super::{NoFiles, write};
use crate::infer::Goal;
use crate::{FileId, Workspace};

const STATEMENTS: usize = 70;
/// `A` stands for the value before, and `E` for an earlier one. The first six check anywhere, and change no type.
const VALUES: &[&str] = &[
    "tanh(A)",
    "A @ w + E",
    "A * 2 - x",
    "softmax(A)",
    "reshape(reshape(A, [N, 2, 4]), [N, 8])",
    "onnx.Relu(A)",
    "missing + A",
    "tanhh(A)",
    "A @ x",
    "A + sum(E, axis = 1)",
    "A + cast(E, f64)",
    "A + mean(E, axis = 1, keepdims = true) * w[0]",
    "A + x[3]",
    "A[:, :4]",
    "A[A > 0]",
    "E",
    "1",
    "cast(A, f16)",
    "helper(A)",
    "A + table",
    "main(A, w)",
    "stack([row * w[0] for row in A])",
    "if N > 2 { A + x[2] } else { A }",
    "A + w[-N]",
    "A +",
    "nn.dense(A)",
    "x(A)",
    "v69",
];

fn text(values: &[String], output: &str) -> String {
    let lines = String::from_iter(values.iter().enumerate().map(|(at, value)| format!("    let v{at} = {value}\n")));
    format!(
        "let table = ones([8])\ngraph helper(x: f32[N, 8]) {{ x + x[1] }}\n\
         graph main(x: f32[N, 8], w: f32[8, 8]){output} {{\n{lines}    v{}\n}}\nlet _y = main(ones([1, 8]), eye(8))\n",
        values.len() - 1
    )
}

fn value(pattern: &str, at: usize) -> String {
    let name = |at: Option<usize>| at.map_or("x".to_owned(), |at| format!("v{at}"));
    pattern.replace('A', &name(at.checked_sub(1))).replace('E', &name(at.checked_sub(5)))
}

fn said(workspace: &Workspace, file: FileId) -> Vec<String> {
    let all = workspace.analysis().untried_diagnostics(file).into_iter();
    all.map(|it| format!("{:?}", it.map(|at| at.range))).collect()
}

#[test]
fn any_run_of_edits_gives_what_a_fresh_check_does() {
    let mut seed = 1u64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    let (mut workspace, mut fresh) = (Workspace::for_checking(NoFiles), Workspace::new(NoFiles));
    for round in 0..12 {
        let mut values = Vec::from_iter((0..STATEMENTS).map(|at| value(VALUES[random(6)], at)));
        if round % 3 == 2 {
            values[40] = value("A + x[0]", 40);
        }
        let output = if round % 4 == 3 { "" } else { " -> f32[N, 8]" };
        for _ in 0..4 {
            let at = random(STATEMENTS);
            let edits = Vec::from_iter((0..6).map(|_| value(VALUES[random(VALUES.len())], at)));
            for edit in [values[at].clone()].into_iter().chain(edits).chain([value(VALUES[random(6)], at)]) {
                values[at] = edit;
                let (text, _) = (text(&values, output), write(&mut fresh, "main.cg", ""));
                let files = (write(&mut workspace, "main.cg", &text), write(&mut fresh, "main.cg", &text));
                assert_eq!(said(&workspace, files.0), said(&fresh, files.1), "v{at} = {}", values[at]);
            }
        }
    }
}

#[test]
fn an_edit_that_keeps_the_type_or_makes_an_error_checks_one_statement() {
    let queries = Arc::new(Mutex::new(Vec::new()));
    let log = queries.clone();
    let mut workspace = Workspace::observed(NoFiles, Goal::Types, move |query| log.lock().unwrap().push(query));
    let mut values = Vec::from_iter((0..STATEMENTS).map(|at| value(VALUES[at % 5], at)));
    let mut checks = |pattern: &str| {
        values[30] = value(pattern, 30);
        let file = write(&mut workspace, "main.cg", &text(&values, " -> f32[N, 8]"));
        let errors = said(&workspace, file).len();
        let count = |name: &str| queries.lock().unwrap().extract_if(.., |query| query == name).count();
        (errors, count("checked"), count("baseline"))
    };
    checks("cast(A, f32)");
    assert_eq!(checks("tanh(A)"), (0, 0, 1));
    assert_eq!(["missing + A", "A @ x", "A * x"].map(&mut checks), [(1, 0, 0), (1, 0, 0), (0, 0, 0)]);
    assert_eq!(checks("cast(A, f16)"), (1, 1, 0));
}
