//! Each fixture marks its cursor with `$`.

mod edits;
mod extras;
mod hints;
mod soundness;
mod typing;

use std::path::Path;

use cg_check::{Analysis, FileId, Host, Session, Workspace};
use cg_source::Source;
use cg_types::{DType, Header, TensorInfo};

use crate::{complete, describe, hover};

const LAYERS: &str = "\
## Weights and a bias.
schema Dense<I, O> { w: f32[I, O], fixed b: f32[O] }
## Applies a layer.
graph dense(x: f32[B, I], p: Dense<I, O>, scale: f32 = 1.0) { (x @ p.w + p.b) * scale }
let gain = 2.0
var count = 0
";

const MODEL: &str = "\
import \"layers.cg\"
dim Width = 2 * 4
storage Logits: f32
schema Net { blocks: [layers.Dense<Width, Width>; 2], `out put`: f32[3], in: i64 }
## Splits the width.
graph heads(x: f32[T, D], H: dim) { reshape(x, [T, H, D // H]) }
## The input.
let input = zeros([5, Width])
";

pub(crate) const CODEC: &str = "\
contract Codec<D> { graph encode<T: float>(x: T[B, D], H: dim, gain: f32 = 1.0) -> T[B, D] }
schema Dense<I> { w: f32[I] }
";

/// Has `layers.cg`, `codec.cg` and the checkpoint `tiny.npz`.
pub(crate) struct Files;

impl Host for Files {
    fn read_source(&self, path: &Path) -> Result<String, String> {
        let found = [("layers.cg", LAYERS), ("codec.cg", CODEC)].into_iter().find(|(name, _)| path.ends_with(name));
        found.map(|(_, text)| text.to_owned()).ok_or_else(|| "no such file".to_owned())
    }

    fn read_header(&self, path: &Path) -> Result<Header, String> {
        let info = TensorInfo::new(Ok(DType::F32), vec![2]);
        let header = Header::Named([("Tiny.Part".to_owned(), info.clone()), ("extra".to_owned(), info)].into());
        path.ends_with("tiny.npz").then_some(header).ok_or_else(|| "no such file".to_owned())
    }
}

fn ask<T>(fixture: &str, question: impl FnOnce(&Analysis, FileId, usize) -> T) -> T {
    let text = format!("{MODEL}{fixture}");
    let mut workspace = Workspace::new(Files);
    let file = workspace.set_text(Path::new("main.cg"), text.replace('$', ""));
    question(workspace.analysis(), file, text.find('$').unwrap_or_default())
}

/// The text that is hovered, and then what is said of it.
#[track_caller]
fn check_hover(cases: &[(&str, &str)]) {
    for (fixture, expected) in cases {
        let found = ask(fixture, |analysis, file, offset| {
            let hover = hover(analysis, file, offset)?;
            Some(format!("{} => {}", &analysis.source(file).text[hover.range], hover.description))
        });
        assert_eq!(found.unwrap_or_default(), *expected, "in {fixture}");
    }
}

#[track_caller]
fn check_completions(cases: &[(&str, &[&str])]) {
    for (fixture, expected) in cases {
        let found: Vec<String> = ask(fixture, complete).candidates.into_iter().map(|it| it.text).collect();
        assert_eq!(found, *expected, "in {fixture}");
    }
}

#[test]
fn hover_gives_the_type_of_any_value() {
    check_hover(&[
        ("let $y = input[0]", "y => y: f32[8]"),
        ("inp$ut", "input => input: f32[5, 8]\n\nThe input."),
        ("graph f(a: f32[N, 1], b: f32[1, M]) { a $* b + 1 }", "a * b => f32[N, M]"),
        ("graph f(a: f32[N]) { let b = a > 0; $b }", "b => b: bool[N]"),
        ("graph f(aux $a: f32[N]) { a }", "a => aux a: f32[N]"),
        ("graph f(n: Net) { n.blocks[0].$w }", "w => diff w: f32[8, 8]"),
        ("input$[1:3]", "input[1:3] => f32[2, 8]"),
        ("sum(input, $axis = [0, 1])", "axis => axis: i64[2]"),
        ("graph f(a: f32[N]) { ($a + }", "a => a: f32[N]"),
        ("input * $2", "2 => f32"),
        ("let a: u8 = $3", "3 => u8"),
        ("for i in range(3) { print($i) }", "i => i: i64"),
        ("let a = ) \nlet $b = 1.5", "b => b: f32"),
    ]);
}

#[test]
fn hover_gives_the_role_of_a_port_or_slot_where_it_is_used() {
    check_hover(&[
        ("graph f(fixed a: f32[N]) { $a }", "a => fixed a: f32[N]"),
        ("graph f(fixed a: f32[N]) { let a = a; $a }", "a => a: f32[N]"),
        ("graph f(n: Net) { n.blocks[0].$b }", "b => fixed b: f32[8]"),
        ("graph f(t: (loss: f32, aux seen: f32)) { t.$seen }", "t.seen => aux seen: f32"),
        ("graph f(n: Net) { let $g = tangent(n.blocks[0]); g }", "g => g: Tangent<Dense<8, 8>>"),
    ]);
}

#[test]
fn hover_gives_declarations() {
    let heads = "heads => graph heads(x: f32[T, D], H: dim) -> f32[T, H, D // H]\n    requires H >= 1, D % H == 0";
    check_hover(&[
        ("$heads(input, H = 2)", &format!("{heads}\n# here: f32[5, 2, 4]\n\nSplits the width.")),
        ("graph $f(x: CpuTensor) { sum(x) }", "f => graph f(x: CpuTensor) -> f32"),
        ("graph f(x: f32[$Width]) { x }", "Width => dim Width = 8"),
        ("$layers.gain", "layers => import \"layers.cg\""),
        ("layers.$gain", "gain => gain: f32"),
        ("graph f(p: layers.$Dense<1, 2>) { p }", {
            "Dense => schema Dense<I, O> { w: f32[I, O], fixed b: f32[O] }\n# 4 parameters (2 diff), 16 bytes\n\nWeights and a bias."
        }),
    ]);
}

#[test]
fn hover_describes_a_written_type() {
    let wide = "# dialect: builtin\n# width: 64 bits\n# is:";
    check_hover(&[
        ("graph f(x: $Logits[3]) { x }", {
            "Logits => storage Logits: f32  # under float, num, tensor, any\n# cg: Logits[3]\n# mlir: tensor<3xf32>\n\
             # dialect: builtin\n# width: 32 bits\n# is: ranked_tensor, shaped, tensor\n# promotes to: f64[3], c64[3], c128[3]"
        }),
        (
            "cast(input, $u64)",
            &format!("u64 => storage u64: int  # under num, tensor, any\n# cg: u64\n# mlir: ui64\n{wide} integer"),
        ),
        (
            r#"graph f(x: $mlir"si64") { x }"#,
            &format!("mlir\"si64\" => i64\n# cg: i64\n# mlir: si64\n{wide} integer\n# promotes to: index"),
        ),
        ("graph f($index: f32) { index }", "index => index: f32"),
        ("graph f(t: (vector: f32)) { t.$vector }", "t.vector => vector: f32"),
    ]);
}

#[test]
fn hover_documents_built_in_operations() {
    let found = ask("input |> $softmax", hover).unwrap().description;
    assert!(found.code.starts_with("graph softmax") && found.code.ends_with("# here: f32[5, 8]"), "{found}");
    assert_eq!(ask("$relu(input)", hover).unwrap().description.code, "graph relu(x: num[..])\n# here: f32[5, 8]");
    assert!(found.code.contains("= -1") && !found.doc.is_empty(), "{found}");
}

#[test]
fn hover_is_silent_where_nothing_is_known() {
    check_hover(&[
        ("input $ + 1", ""),
        ("input # $input", ""),
        ("$let a = 1", ""),
        ("1 + $missing", ""),
        ("input$", ""),
    ]);
}

#[test]
fn completion_of_names() {
    check_completions(&[
        ("inp$", &["input"]),
        ("graph f(inputs: f32) { let inp = 1; inp$ }", &["inp", "inputs", "input"]),
        ("graph f(inputs: f32) {\n let a = 1 + inp$", &["inputs", "input"]),
        ("graph f(inputs: f32) { inputs }\ninp$", &["input"]),
        ("log_s$", &["log_softmax"]),
        ("let a: bf$", &["bf16"]),
        ("whi$", &["while"]),
        ("let `while` = 1\nwhi$", &["`while`", "while"]),
        ("# inp$", &[]),
        ("print(\"inp$", &[]),
    ]);
}

#[test]
fn completion_after_a_dot() {
    check_completions(&[
        ("graph f(n: Net) { n.$ }", &["blocks", "`out put`", "in"]),
        ("graph f(n: Net) { n.`o$", &["`out put`"]),
        ("graph f(n: Net) { 1 + n.blocks[max(0, 1)].$}", &["w", "b"]),
        ("let t = (1, 2.0)\nt.$", &["0", "1"]),
        ("graph g() { (loss = 1.0, n = 2) }\ng().l$", &["loss"]),
        ("layers.$", &["Dense", "dense", "gain"]),
        ("input.$", &[]),
        ("missing.$", &[]),
    ]);
}

#[test]
fn descriptions_by_name() {
    let info = |name| ask("", |analysis, file, _| describe(analysis, file, name)).map(|it| it.to_string());
    assert_eq!(info("input").unwrap(), "let input: f32[5, 8]\n\nThe input.");
    assert_eq!(info("f16").unwrap(), "storage f16: float  # under num, tensor, any");
    assert_eq!(
        info("layers.dense").unwrap(),
        "graph dense(x: f32[B, I], p: Dense<I, O>, scale: f32 = 1.0) -> f32[B, O]\n\nApplies a layer."
    );
    assert_eq!(
        info("Net").unwrap(),
        "schema Net {\n    blocks: [layers.Dense<Width, Width>; 2],\n    `out put`: f32[3],\n    in: i64,\n}"
    );
    assert_eq!([info("missing"), info("1 + input"), info("")], [None, None, None]);
}

#[test]
fn a_session_completes_the_entry_on_trial() {
    let mut session = Session::new(Files);
    let entry = |text: &str| Source::new("entry", text);
    session.propose(entry("let pair = (left = 1, right = 2)"));
    session.accept();
    session.propose(entry("1 + pair.ri"));
    let found = complete(session.analysis(), session.file(), 11);
    assert_eq!((found.replaces, found.candidates[0].text.as_str()), (9..11, "right"));
}

#[test]
fn every_offset_of_unfinished_code_is_answered() {
    let text = "graph f(é: Net) {\n let b = é.blocks[0].w |> tanh(\n \"🙂";
    ask(text, |analysis, file, _| {
        let text = &analysis.source(file).text;
        for offset in MODEL.len()..text.len() + 2 {
            assert!(hover(analysis, file, offset).is_none_or(|it| it.range.contains(&offset)));
            assert_eq!(complete(analysis, file, offset).replaces.end, offset);
        }
    });
}

#[test]
fn hover_gives_the_stamped_type_and_role_of_a_slot_or_a_bare_port() {
    let contract = "contract Scorer<D> { graph score(x: f32[B, D], aux y: f32[B]) -> f32 }\n";
    let in_impl =
        |ports: &str, body: &str| format!("{contract}impl Scorer<4> for Net {{ graph score({ports}) {{ {body} }} }}");
    check_hover(&[
        (&in_impl("$x, y", "sum(x)"), "x => diff x: f32[B, 4]"),
        (&in_impl("x, y", "sum($y)"), "y => aux y: f32[B]"),
        (
            &format!("{contract}graph f($s: Scorer<2>) {{ s }}"),
            "s => diff s: Scorer<2>\n    graph score(x: f32[B, 2], aux y: f32[B]) -> f32",
        ),
    ]);
}

#[test]
fn onnx_operators_are_completed_and_described() {
    let offered = ask("let y = onnx.$", |analysis, file, offset| complete(analysis, file, offset).candidates);
    assert!(offered.iter().any(|candidate| candidate.text == "Reshape"));
    assert!(offered.iter().all(|candidate| !candidate.text.starts_with('_')));
    let shown = ask("let y = onnx.Fla$tten(input)", hover).expect("an operator has a description").description;
    assert!(shown.code.starts_with("graph Flatten(input, axis = 1)"), "{}", shown.code);
    assert!(shown.doc.contains("as a matrix"), "{}", shown.doc);
}
