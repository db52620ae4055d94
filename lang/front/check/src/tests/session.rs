use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cg_source::{Code, Source};

use super::NoFiles;
use crate::{NameKind, Session, Workspace};

/// The codes of the entry's errors, or if it has none, of the errors that accepting it causes.
fn enter(session: &mut Session, text: &str) -> Vec<Code> {
    let mut errors = session.propose(Source::new("entry", text)).diagnostics;
    errors.retain(|it| it.is_error());
    if errors.is_empty() {
        errors = session.accept().errors;
    }
    session.withdraw();
    errors.iter().map(|it| it.code).collect()
}

fn bindings(session: &Session) -> Vec<String> {
    let members = session.analysis().members(session.file()).into_iter();
    members
        .filter_map(
            |it| if let NameKind::TopLevel { ty, .. } = it.kind { Some(format!("{}: {ty}", it.name)) } else { None },
        )
        .collect()
}

#[test]
fn a_redefinition_reaches_graphs_but_not_the_statements_that_have_run() {
    let mut session = Session::new(NoFiles);
    assert_eq!(enter(&mut session, "graph f() { ones([2]) }\ngraph g() -> f32[2] { f() }\nlet a = f()"), []);
    assert_eq!(enter(&mut session, "graph f() { concat([a, a]) }"), [Code::ShapeMismatch]);
    assert_eq!(enter(&mut session, "let b = f()"), []);
    assert_eq!(bindings(&session), ["a: f32[2]", "b: f32[4]"]);
}

#[test]
fn an_entry_runs_as_many_queries_in_a_large_session_as_in_a_small_one() {
    let queries = Arc::new(AtomicUsize::new(0));
    let counter = queries.clone();
    let count = move |_| _ = counter.fetch_add(1, Ordering::Relaxed);
    let mut session = Session::in_workspace(Workspace::observed(NoFiles, crate::infer::Goal::Ir, count));
    let round = |n| {
        for entry in
            ["let a# = 1.0", "graph f#(x: f32) { x * a# }", "let x = f#(1.0)", "let a# = x", "graph f#() { a# }"]
        {
            assert_eq!(enter(&mut session, &entry.replace('#', &format!("{n}"))), []);
        }
        queries.swap(0, Ordering::Relaxed)
    };
    let counts: Vec<usize> = (0..40).map(round).collect();
    assert_eq!(counts[39], counts[4]);
}

#[test]
fn a_withdrawn_entry_leaves_nothing() {
    let mut session = Session::new(NoFiles);
    assert_eq!(enter(&mut session, "graph f() { 1.0 }"), []);
    assert_eq!(enter(&mut session, "graph f() { true }\nlet a = 1\nlet b = nowhere"), [Code::UnknownName]);
    assert_eq!(enter(&mut session, "let c = f()"), []);
    assert_eq!(bindings(&session), ["c: f32"]);
}

#[test]
fn a_replaced_binding_is_kept_only_while_a_gradient_could_need_it() {
    let mut session = Session::new(NoFiles);
    let mut bind = |text: &str| {
        assert_eq!(enter(&mut session, text), []);
        let statement = *session.analysis().items(session.file()).last().unwrap();
        cg_ir::Global { statement, index: 0 }
    };
    let first_x = bind("let x = 2.0");
    let first_w = bind("let w = 3.0");
    let second_w = bind("let w = w * x");
    let third_w = bind("let w = w * x");
    bind("let w = w * x");
    let globals = [first_x, first_w, second_w, third_w];
    // `grad(w, x)` would start from the first `w`, and compute the others again.
    assert_eq!(globals.map(session.liveness()), [true, true, false, false]);
    assert_eq!(enter(&mut session, "let x = 0.0"), []);
    assert_eq!(globals.map(session.liveness()), [false; 4]);
}

#[test]
fn rebinding_uses_the_same_few_items_again() {
    let mut session = Session::new(NoFiles);
    let entries = ["var x = 1.0", "let w = 2.0", "graph f(a: f32) { a * w }"];
    entries.iter().for_each(|entry| assert_eq!(enter(&mut session, entry), []));
    let mut items_after = |rounds| {
        for entry in ["x = tanh(x)", entries[2], "let y = f(x)", "y"].repeat(rounds) {
            assert_eq!(enter(&mut session, entry), []);
            session.forget_replaced();
        }
        session.analysis().layouts.len()
    };
    assert_eq!(items_after(5), items_after(50));
}

#[test]
fn a_gradient_is_still_followed_past_forgotten_statements() {
    let mut session = Session::new(NoFiles);
    for entry in ["let x = 1.0", "let y = 2.0", "let y = y * y", "let y = y * y", "let y = y * y"] {
        assert_eq!(enter(&mut session, entry), []);
        session.forget_replaced();
    }
    let found = session.propose(Source::new("entry", "grad(y, x)")).diagnostics;
    assert_eq!(found.iter().map(|it| it.code).collect::<Vec<_>>(), [Code::UnreachedGradient]);
}
