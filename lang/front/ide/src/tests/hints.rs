//! Inlay hints and lenses. A fixture holds the hints that it expects, each between `«` and `»`.

use super::{MODEL, ask};
use crate::{Task, inlay_hints, lenses};

#[track_caller]
fn check(fixtures: &[&str]) {
    for fixture in fixtures {
        let plain: String = fixture.split(['«', '»']).step_by(2).collect();
        let hinted = ask(&plain, |analysis, file, _| {
            let mut text = analysis.source(file).text.clone();
            for hint in inlay_hints(analysis, file, MODEL.len()..text.len()).iter().rev() {
                text.insert_str(hint.offset, &format!("«{}»", hint.label));
            }
            text.split_off(MODEL.len())
        });
        assert_eq!(hinted, *fixture);
    }
}

#[test]
fn bindings_with_no_written_type() {
    check(&[
        "let y«: f32[8]» = input[0]\nvar z: f32 = 1.0",
        "let (a«: f32[5, 4]», _) = split(input, 2, axis = 1)",
        "graph f(n: Net) { for block«: Dense<8, 8>» in n.blocks { let w«: f32[8, 8]» = block.w } }",
        "test \"t\" { print(if true { let é«: f32» = 0.5; é } else { 1.0 }) }",
    ]);
}

#[test]
fn each_step_of_a_pipe() {
    check(&["input\n    |> heads(H = 2)«: f32[5, 2, 4]»\n    |> sum(axis = 0)«: f32[2, 4]»\n    |> print"]);
}

#[test]
fn inferred_outputs_and_requirements() {
    check(&[
        "graph f(x: f32[N])« -> f32[3]»« requires N >= 3» { x[:3] }",
        "graph f(x: f32[N]) -> f32[3] requires N >= 3 { x[:3] }",
        "graph f(x: f32[N], y: f32[M])« -> f32[3]»\n    requires 3 <= N < 9«, M >= 3» { x[:3] + y[:3] }",
    ]);
}

#[test]
fn the_stamped_ports_of_an_impl() {
    check(&["contract Scorer<D> { graph score(x: f32[B, D], aux y: f32[B], K: dim) -> (loss: f32) }
        impl Scorer<4> for Net {
            graph score(x«: f32[B, 4]», «aux »y«: f32[B]», K«: dim»)« -> (loss: f32)»« requires B >= 2» { sum(x[:2]) }
        }"]);
}

#[test]
fn a_mistake_hides_only_the_hints_that_depend_on_it() {
    check(&["graph f(x: f32[N]) {\n let a = missing\n let b«: f32[N]» = x\n let c = x |> \n let d = a\n d }"]);
}

#[test]
fn lenses_run_the_file_and_its_tests_and_draw_its_graphs() {
    let found = ask("print(1)\ntest \"a \\\"b\\\"\" { }\ngraph `x y`() { missing }", |analysis, file, _| {
        let shown = |lens: crate::Lens| (analysis.source(file).text[lens.range].to_owned(), lens.task);
        lenses(analysis, file).into_iter().map(shown).collect::<Vec<_>>()
    });
    let expected = [
        ("heads", Task::DrawGraph("heads".into())),
        ("let", Task::RunFile),
        ("\"a \\\"b\\\"\"", Task::RunTest("a \"b\"".into())),
        ("`x y`", Task::DrawGraph("x y".into())),
    ];
    assert_eq!(found, expected.map(|(text, task)| (text.to_owned(), task)));
}
