//! Globals, errors, interrupts and limits.

use std::sync::atomic::Ordering;

use cg_source::{Code, limits};

use crate::support::Script;

#[test]
fn a_failed_statement_changes_nothing() {
    let mut script =
        Script::new("var x = uniform([64], seed = 1) * 0\nif true { x[0] = 5.0; assert(x[1] > 0) }\nprint(x)");
    script.run_statement(0).unwrap();
    assert_eq!(script.run_statement(1).unwrap_err().code, Code::AssertionFailed);
    assert_eq!(script.stored_globals(), 1);
    script.edit("var x = uniform([64], seed = 1) * 0\nprint(x)");
    script.run_statement(1).unwrap();
    assert_eq!(script.console.numbers, [0.0]);
}

#[test]
fn a_script_keeps_no_global_past_its_last_reader() {
    let mut script = Script::new("let a = [1.0]\ngraph f() { a * 2 }\nlet b = a + f()\nlet unread = b\nprint(f() + b)");
    script.run().unwrap();
    assert_eq!((script.stored_globals(), &script.console.numbers[..]), (0, &[5.0][..]));
}

#[test]
fn only_the_lets_that_are_read_are_run_and_only_once() {
    let mut script = Script::new(
        "graph noisy(x: f32) -> f32 { print(x); x }
         let a = noisy(1.0)
         let b = noisy(2.0)
         let c = noisy(a + 2)
         print(a + c + c)",
    );
    script.run_statement(3).unwrap();
    assert_eq!(script.console.numbers, [1.0, 3.0, 7.0]);
}

#[test]
fn long_chains_need_no_deep_stack() {
    const LENGTH: usize = 3000;
    let lets: String = (1..=LENGTH).map(|i| format!("let x{i} = x{} + 1\n", i - 1)).collect();
    let mut script = Script::new(&format!("let x0 = 0.0\n{lets}print(x{LENGTH})"));
    script.run_statement(LENGTH + 1).unwrap();
    let graphs: String = (1..=LENGTH).map(|i| format!("graph f{i}(x: f32) -> f32 {{ f{}(x) + 1 }}\n", i - 1)).collect();
    script.edit(&format!("graph f0(x: f32) -> f32 {{ x }}\n{graphs}print(f{LENGTH}(0.0))"));
    script.run().unwrap();
    assert_eq!(script.console.numbers, [LENGTH as f64; 2]);
}

#[test]
fn an_error_lists_the_calls_from_the_inside_out() {
    let mut script = Script::new(
        "graph pick(x: f32[N], ids: i64[K]) { x[ids] }
         graph outer(x: f32[N]) { pick(x, [0, 9]) }
         outer([1.0, 2.0])",
    );
    let error = script.run().unwrap_err();
    let error = script.analysis().locate_diagnostic(error);
    assert_eq!((error.code, error.at.text()), (Code::IndexOutOfBounds, "x[ids]"));
    let labels: Vec<_> = error.labels.iter().map(|label| (&label.message[..], label.at.text())).collect();
    assert_eq!(
        labels,
        [("in `pick`, called here", "pick(x, [0, 9])"), ("in `outer`, called here", "outer([1.0, 2.0])")]
    );
}

#[test]
fn an_edited_graph_is_planned_again() {
    let text =
        |factor| format!("graph f(x: f32) -> f32 {{ x * {factor} }}\ngraph g(x: f32) -> f32 {{ f(x) }}\nprint(g(1.0))");
    let mut script = Script::new(&text(2));
    script.run().unwrap();
    script.edit(&text(3));
    script.run().unwrap();
    assert_eq!(script.console.numbers, [2.0, 3.0]);
}

#[test]
fn an_interrupt_stops_an_endless_loop_and_keeps_the_machine() {
    let mut script = Script::new("let x = [4.0]\nif true { plot(x); while true { } }\nprint(x)");
    assert_eq!(script.run_statement(1).unwrap_err().code, Code::Interrupted);
    script.console.interrupt.store(false, Ordering::Relaxed);
    script.run_statement(2).unwrap();
    assert_eq!(script.console.numbers, [4.0]);
}

#[test]
fn only_a_statements_outermost_loop_shows_progress() {
    let mut script = Script::new(
        "graph f() { for _k in range(2) { } }
         for i in range(0, 10, 2) { for _j in range(7) { f() }; assert(i < 6) }",
    );
    script.run().unwrap_err();
    assert_eq!((script.console.progress, script.console.loops_ended), (Some((3, Some(5))), 1));
}

#[test]
fn generic_graphs_nest_up_to_the_limit() {
    let outcome = |levels: usize| {
        let graphs: String =
            (2..=levels).map(|i| format!("graph f{i}<T: num>(x: T) -> T {{ f{}(x) }}\n", i - 1)).collect();
        Script::new(&format!("graph f1<T: num>(x: T) -> T {{ x }}\n{graphs}f{levels}(1.0)")).run().map_err(|it| it.code)
    };
    assert_eq!(outcome(limits::GENERIC_LEVELS), Ok(()));
    assert_eq!(outcome(limits::GENERIC_LEVELS + 1), Err(Code::LimitExceeded));
}
