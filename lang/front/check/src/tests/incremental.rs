use std::sync::{Arc, Mutex};

use super::{NoFiles, write};
use crate::{FileId, Workspace};

const MODEL: &str = "\
schema Dense<I, O> { w: f32[I, O] }
graph dense(x: f32[B, I], p: Dense<I, O>) { x @ p.w }
graph head(x: f32[B, 8]) { x[:2] }
graph net(x: f32[B, 8], p: Dense<8, 8>) { dense(x, p) |> head }
graph apart(x: f32[N]) { x * 2 }
let p = Dense(w = eye(8))
let y = net(ones([4, 8]), p)
";

struct Watched {
    workspace: Workspace,
    queries: Arc<Mutex<Vec<String>>>,
}

impl Watched {
    fn new() -> Watched {
        let queries = Arc::new(Mutex::new(Vec::new()));
        let log = queries.clone();
        Watched {
            workspace: Workspace::observed(NoFiles, crate::infer::Goal::Ir, move |query| {
                log.lock().unwrap().push(query)
            }),
            queries,
        }
    }

    /// The queries that run for an edit and for the diagnostics of `main.cg` after it.
    fn edit(&mut self, path: &str, text: &str) -> Vec<String> {
        write(&mut self.workspace, path, text);
        let main = self.workspace.open("main.cg".as_ref()).unwrap_or(FileId(0));
        self.workspace.analysis().diagnostics(main);
        std::mem::take(&mut self.queries.lock().unwrap())
    }
}

fn reruns(from: &str, to: &str) -> Vec<String> {
    assert!(MODEL.contains(from));
    let mut watched = Watched::new();
    assert!(inferences(&watched.edit("main.cg", MODEL)) >= 7);
    watched.edit("main.cg", &MODEL.replacen(from, to, 1))
}

fn inferences(queries: &[String]) -> usize {
    queries.iter().filter(|query| *query == "checked").count()
}

#[test]
fn spacing_and_comments_rerun_nothing() {
    assert_eq!(reruns("x @ p.w", "x   @   p.w"), [""; 0]);
    assert_eq!(reruns("graph head", "\n# a comment\n## a doc comment\ngraph head"), [""; 0]);
    assert_eq!(reruns("{ x * 2 }", "{\n    # twice\n    x * 2\n\n}"), [""; 0]);
}

#[test]
fn a_body_edit_that_keeps_the_signature_checks_one_item() {
    let mut queries = reruns("x @ p.w", "-x @ p.w");
    queries.sort();
    assert_eq!(queries, ["checked", "interface", "interface_dependencies", "outline"]);
}

#[test]
fn a_call_that_takes_a_default_does_not_depend_on_the_callees_body() {
    let text = "graph f(x: f32, by: f32 = x) { x * by }\nlet y = f(1.0)";
    let mut watched = Watched::new();
    watched.edit("main.cg", text);
    assert_eq!(inferences(&watched.edit("main.cg", &text.replace('*', "+"))), 1);
}

#[test]
fn moving_the_line_that_needs_a_requirement_checks_one_item() {
    assert_eq!(inferences(&reruns("x[:2]", "(-x)[:2]")), 1);
}

#[test]
fn a_changed_signature_reaches_its_callers_and_no_others() {
    // `head`, `net` and `let y`.
    assert_eq!(inferences(&reruns("x[:2]", "x[:3]")), 3);
}

#[test]
fn a_new_item_is_the_only_one_checked() {
    assert_eq!(inferences(&reruns("graph apart", "graph new() { 1 }\nlet z = 2\ngraph apart")), 2);
}

#[test]
fn an_edit_to_an_import_reaches_only_the_items_that_use_what_changed() {
    let mut watched = Watched::new();
    watched.edit("layers.cg", MODEL);
    watched.edit("main.cg", "import \"layers.cg\"\nlet a = layers.apart([1.0])\nlet b = layers.y\n");
    assert_eq!(inferences(&watched.edit("layers.cg", &MODEL.replace("x * 2", "x * 3"))), 1);
    assert_eq!(inferences(&watched.edit("layers.cg", &MODEL.replace("x * 2", "sum(x)"))), 2);
}

#[test]
fn only_a_change_in_a_gradient_s_reach_gets_to_the_callers() {
    const TRAINING: &str = "\
graph inner(w: f32[2], aux x: f32[2]) { w * x }
graph outer(w: f32[2], x: f32[2]) { sum(inner(w, x)) }
graph step(w: f32[2], x: f32[2]) { grad(outer(w, x), w) }
";
    let counts = |queries: Vec<String>| {
        ["checked", "activity", "gradient_diagnostics"].map(|name| queries.iter().filter(|it| *it == name).count())
    };
    let mut watched = Watched::new();
    assert_eq!(counts(watched.edit("main.cg", MODEL))[1..], [0, 0]);
    assert_eq!(counts(watched.edit("main.cg", TRAINING))[1..], [2, 1]);
    assert_eq!(counts(watched.edit("main.cg", &TRAINING.replace("w * x", "(x - w) * -x"))), [1, 1, 0]);
    assert_eq!(counts(watched.edit("main.cg", &TRAINING.replace("w * x", "w // x"))), [1, 2, 1]);
}

#[test]
fn any_run_of_edits_ends_as_a_fresh_check_does() {
    let report = |workspace: &Workspace, file| {
        let analysis = workspace.analysis();
        let diagnostics = analysis.diagnostics(file).into_iter().map(|it| (it.at.range, it.message));
        diagnostics
            .chain(analysis.bindings(file).into_iter().map(|it| (it.at.range, it.ty.to_string())))
            .collect::<Vec<_>>()
    };
    let (mut workspace, mut text, mut seed) = (Workspace::new(NoFiles), MODEL.to_owned(), 7u64);
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    for step in 0..150 {
        let (at, from) = (random(text.len()), random(MODEL.len()));
        let piece = &MODEL[from..(from + random(30)).min(MODEL.len())];
        text.replace_range(at..(at + random(12)).min(text.len()), piece);
        if step % 10 == 9 {
            text = MODEL.to_owned();
        }
        let mut fresh = Workspace::new(NoFiles);
        let (edited_file, fresh_file) = (write(&mut workspace, "main.cg", &text), write(&mut fresh, "main.cg", &text));
        assert_eq!(report(&workspace, edited_file), report(&fresh, fresh_file), "{text}");
    }
}
