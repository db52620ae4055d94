//! Completion and signature help, in code that is half typed.

use std::path::Path;

use super::{MODEL, ask, check_completions};
use crate::{actions, complete_file, complete_unfiltered, inlay_hints, signature_help};

const SCORER: &str = "\
contract Scorer<D> {
    ## Higher is better.
    graph score(x: f32[Batch, D], scale: f32 = 2.0) -> f32[Batch]
}
schema Dot<D> { v: f32[D] }
graph best(scorer: Scorer<D>, x: f32[N, D]) { max(scorer.score(x)) }
";

const IMPL: &str = "impl<D> Scorer<D> for Dot<D> { graph score(x, scale) { x @ self.v * scale } }\n";

/// The label, with the active port between `«` and `»`.
#[track_caller]
fn check_help(cases: &[(&str, &str)]) {
    for (fixture, expected) in cases {
        let shown = ask(&format!("{SCORER}{IMPL}{fixture}"), signature_help).map(|mut help| {
            if let Some(port) = help.active.map(|active| help.ports[active].clone()) {
                help.label.insert(port.end, '»');
                help.label.insert(port.start, '«');
            }
            help.label
        });
        assert_eq!(shown.unwrap_or_default(), *expected, "in {fixture}");
    }
}

#[test]
fn help_shows_the_sizes_that_earlier_arguments_decide() {
    let second = "dense(x: f32[5, 8], «p: Dense<8, O>», scale: f32 = 1.0) -> f32[5, O]";
    check_help(&[
        ("layers.dense($", "dense(«x: f32[B, I]», p: Dense<I, O>, scale: f32 = 1.0) -> f32[B, O]"),
        ("layers.dense(input, $", second),
        ("layers.dense(tanh(input) * 2, $)", second),
        ("input |> layers.dense($", second),
        ("input |> relu |> layers.dense($)", second),
        ("graph f(n: Net) {\n let y = layers.dense(\n input, # rows\n $\n y\n}", second),
        ("graph f(n: Net, a: f32[T, 8]) { layers.dense(a, n.blocks[0], $", {
            "dense(x: f32[T, 8], p: Dense<8, 8>, «scale: f32 = 1.0») -> f32[T, 8]"
        }),
        ("heads(H = 2, $", "heads(«x: f32[T, D]», H: dim) -> f32[T, 2, D // 2]"),
        ("heads(H = Width, x = [[1, $", "heads(«x: f32[T, D]», H: dim) -> f32[T, 8, D // 8]"),
        ("layers.Dense(w = input, $", "Dense(w: f32[5, 8], «fixed b: f32[8]») -> Dense<5, 8>"),
        ("heads(input, 2, $", "heads(x: f32[5, 8], H: dim) -> f32[5, 2, 4]"),
    ]);
}

#[test]
fn help_knows_contracts_and_built_in_operations() {
    check_help(&[
        ("let d = Dot(input[0])\nd.score($", "score(«x: f32[Batch, 8]», scale: f32 = 2.0) -> f32[Batch]"),
        ("let d = Dot(input[0])\nbest(d, $", "best(scorer: Scorer<8>, «x: f32[N, 8]») -> f32"),
        ("graph f(s: Scorer<8>) { s.score(input, $) }", "score(x: f32[5, 8], «scale: f32 = 2.0») -> f32[5]"),
        ("let relu = 1\nheads(relu(1 + ($", "relu(«x: num[..]»)"),
    ]);
    assert_eq!(
        ask(&format!("{SCORER}graph f(s: Scorer<8>) {{ s.score($"), signature_help).unwrap().doc,
        "Higher is better."
    );
}

#[test]
fn there_is_no_help_outside_a_call() {
    check_help(&[("heads(input, 2)$", ""), ("missing($", ""), ("graph relu($", ""), ("relu(if true { $", "")]);
}

#[test]
fn completion_of_contract_graphs_and_self() {
    let in_impl = |body: &str| format!("{SCORER}impl<D> Scorer<D> for Dot<D> {{\n graph score(x, scale) {{ {body}");
    check_completions(&[
        (&format!("{SCORER}graph f(s: Scorer<8>) {{ s.$"), &["score"]),
        (&format!("{SCORER}{IMPL}Dot(input[0]).$"), &["v", "score"]),
        (&format!("{SCORER}Dot(input[0]).$"), &["v"]),
        (&in_impl("self.$ } }"), &["v", "score"]),
        (&in_impl("1 + sel$"), &["self"]),
        (&in_impl("zeros([Ba$"), &["Batch"]),
    ]);
}

#[test]
fn completion_of_named_arguments() {
    check_completions(&[
        ("sum(input, keep$", &["keepdims = "]),
        ("sum(input, keepdims = true, keep$", &[]),
        ("sum(input, axis = keep$", &[]),
        ("input |> heads(H$)", &["H = "]),
        ("input |> heads(x$)", &[]),
        ("Net(`o$", &["`out put` = ", "one_hot", "ones", "ones_like", "outer", "opaque", "or"]),
    ]);
}

#[test]
fn completion_of_types_and_dims() {
    check_completions(&[
        ("let a: in$", &["index", "int"]),
        ("graph f(x: f32[3]) -> Lo$", &["Logits"]),
        ("input[1:inp$", &["input"]),
        ("graph f<Elem: float>(x: Elem[3]) { let y: El$", &["Elem"]),
        ("graph f(x: f32[Rows, 3]) { zeros([Ro$", &["Rows"]),
        ("graph f(x: f32[Rows, Wide], y: f32[Wi$", &["Width", "Wide"]),
        ("graph f(x: f32[..Rest, 3]) -> f32[..R$", &["Rest"]),
        ("let inp$", &[]),
    ]);
    assert_eq!(ask("1.$", complete_unfiltered).candidates, []);
}

#[test]
fn completion_of_paths() {
    let list = |folder: &Path| match folder.to_str() {
        Some("") => [".git/", "w.npz", "main.cg", "layers.cg", "parts/", "notes.txt"].map(String::from).into(),
        Some("parts/") => vec!["é.cg".to_owned()],
        _ => Vec::new(),
    };
    let paths = |fixture| {
        ask(fixture, |analysis, file, offset| {
            let found = complete_file(
                analysis,
                file,
                offset,
                |name| [".npy", ".npz", ".safetensors"].iter().any(|end| name.ends_with(end)),
                list,
            )?;
            let texts: Vec<String> = found.candidates.into_iter().map(|it| it.text).collect();
            Some(format!("{} => {}", &analysis.source(file).text[found.replaces], texts.join(" ")))
        })
    };
    assert!(paths("import \"la$").unwrap().starts_with("la => layers.cg parts/ std/nn std/optim"));
    assert!(paths("import \"std/$\"").unwrap().starts_with(" => nn optim"));
    assert_eq!(paths("import \"parts/x$\"").unwrap(), "x => é.cg");
    assert_eq!(paths("let p = load(\"$").unwrap(), " => parts/ w.npz");
    assert_eq!([paths("print(\"$"), paths("import \"a.cg\"$")], [None, None]);
}

#[test]
fn every_request_is_answered_after_each_keystroke() {
    let text = format!("{SCORER}{IMPL}let é = Dot(v = input[0]).score(input |> relu, scale = 1.0) # 🙂\n");
    let mut workspace = cg_check::Workspace::new(super::Files);
    for (typed, _) in text.char_indices() {
        let file = workspace.set_text(Path::new("main.cg"), [MODEL, &text[..typed]].concat());
        let (analysis, end) = (workspace.analysis(), MODEL.len() + typed);
        assert_eq!(complete_unfiltered(analysis, file, end).replaces.end, end);
        assert!(signature_help(analysis, file, end).is_none_or(|help| help.label.contains('(')));
        assert!(!inlay_hints(analysis, file, 0..end).is_empty());
        assert!(
            actions(analysis, file, 0..end, |_| None, |_| false)
                .iter()
                .flat_map(|it| &it.edits)
                .all(|(at, _)| at.end <= end)
        );
    }
}
