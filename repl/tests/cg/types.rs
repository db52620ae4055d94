//! `cg type`, and `:info` on a type.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_holds};

fn info(ty: &str) -> Value {
    let ran = Sandbox::new().cg(&["type", ty, "--format", "json"]);
    assert_eq!(ran.status, Some(0), "{ty}: {ran:?}");
    ran.rows("type-info").remove(0)
}

#[test]
fn a_type_is_described_in_text_and_json() {
    let promotes_to = ["f64[?, 4]", "c64[?, 4]", "c128[?, 4]"];
    let expected = json!({"kind": "type-info", "cg": "f32[?, 4]", "mlir": "tensor<?x4xf32>", "dialect": "builtin",
        "width": 32, "is": ["ranked_tensor", "shaped", "tensor"], "promotes_to": promotes_to});
    assert_eq!(info("f32[?, 4]"), expected);
    let text = Sandbox::new().cg(&["type", "f32[B, 2 * N]"]).output();
    assert_holds(&text, &["f32[B, 2 * N]", "tensor<?x?xf32>", "builtin", "32 bits", "ranked_tensor", "f64[B, 2 * N]"]);
}

#[test]
fn both_spellings_are_described_alike() {
    for (cg, mlir, width, kinds) in [
        ("bool", "i1", Some(1), "bool integer"),
        ("u8", "ui8", Some(8), "integer"),
        ("index", "index", Some(64), "index"),
        ("c128", "complex<f64>", Some(128), "complex"),
        ("bf16[..]", "tensor<*xbf16>", Some(16), "shaped tensor unranked_tensor"),
        ("memref<f32[4, ?]>", "memref<4x?xf32>", Some(32), "memref shaped"),
        ("memref<f32>", "memref<f32>", Some(32), "memref shaped"),
        ("memref<f32[..]>", "memref<*xf32>", Some(32), "shaped unranked_memref"),
        ("vector<i8[8]>", "vector<8xi8>", Some(8), "shaped vector"),
        ("(f32, i64[2])", "tuple<f32, tensor<2xi64>>", None, "tuple"),
        ("()", "tuple<>", None, "tuple unit"),
        ("none", "none", None, "none"),
        ("graph(f32[?]) -> (f32, i64)", "(tensor<?xf32>) -> (f32, i64)", None, "function"),
        ("address", "!cg.address", None, "opaque"),
        (r#"mlir"tensor<4xi7>""#, "tensor<4xi7>", Some(7), "ranked_tensor shaped tensor"),
        (r#"mlir"tuple<() -> f32>""#, "tuple<() -> f32>", None, "tuple"),
        (r#"mlir"!a.b<\"c\">""#, r#"!a.b<"c">"#, None, "opaque"),
    ] {
        let row = info(cg);
        assert_eq!(row, info(&format!("mlir{mlir:?}")));
        let kinds: Vec<_> = kinds.split(' ').collect();
        assert_eq!(json!([row["cg"], row["mlir"], row["width"], row["is"]]), json!([cg, mlir, width, kinds]));
    }
}

#[test]
fn a_spelling_may_say_more_than_the_other() {
    for (written, cg, mlir, dialect) in [
        (r#"mlir"tensor< f32 >""#, "f32", Some("tensor<f32>"), Some("builtin")),
        (r#"mlir"si32""#, "i32", Some("si32"), Some("builtin")),
        (r#"mlir"!llvm<ptr>""#, r#"mlir"!llvm.ptr""#, Some("!llvm.ptr"), Some("llvm")),
        ("[(loss: f16); 2]", "[(loss: f16); 2]", Some("tuple<tuple<f16>, tuple<f16>>"), Some("builtin")),
        ("[f32; 1000000000000]", "[f32; 1000000000000]", None, None),
        ("AnyTensor", "tensor[..]", None, None),
    ] {
        let row = info(written);
        assert_eq!(json!([row["cg"], row["mlir"], row["dialect"]]), json!([cg, mlir, dialect]));
    }
}

#[test]
fn promote_accepts_just_what_is_listed() {
    let elements: Vec<_> = "bool i8 i16 i32 i64 u8 u16 u32 u64 index f16 bf16 f32 f64 c64 c128".split(' ').collect();
    let (mut source, mut refused) = (String::new(), Vec::new());
    for from in &elements {
        let listed = info(from)["promotes_to"].take();
        for to in &elements {
            source += &format!("graph {from}_to_{to}(x: {from}) -> {to} {{ promote(x, {to}) }}\n");
            if from != to && !listed.as_array().unwrap().contains(&json!(to)) {
                refused.push(json!([source.lines().count(), "lossy-promotion"]));
            }
        }
    }
    let errors = Sandbox::with(&[("all.cg", &source)]).cg(&["check", "all.cg", "--format", "json"]).rows("diagnostic");
    assert_eq!(errors.iter().map(|it| json!([it["line"], it["code"]])).collect::<Vec<_>>(), refused);
}

#[test]
fn what_is_no_type_is_refused() {
    let refused = |ty, parts: &[&str]| {
        let ran = Sandbox::new().cg(&["type", ty]).fails(1, parts);
        assert!(ran.stdout.is_empty() && !ran.stderr.contains("lone type"), "{ran:?}");
    };
    refused("float32", &["unknown-name", "`f32`"]);
    refused("tensor<4xf32>", &[r#"`mlir"tensor<4xf32>"`"#]);
    refused(r#"mlir"vector<?xf32>""#, &["invalid-type", "character 8"]);
    for text in ["", "f32[", "dim", "f32 = 1.0", "f32, y: f32", "f32) -> (f32", "f32) {}\ngraph g(y: f32"] {
        refused(text, &["not a type"]);
    }
}

#[test]
fn info_describes_the_types_of_a_session() {
    let entries = "storage Logits: f16\nschema Pair<N> { a: Logits[N], b: u8 }\n:info Logits\n:info Pair<3>\n";
    let output = Sandbox::new().pipe(&[], entries).output();
    assert_holds(&output, &["storage Logits: f16", "16 bits", "promotes to: f32, f64", "tuple<tensor<3xf16>, ui8>"]);
    Sandbox::new().pipe(&[], ":info vector<f32[?]>\n").fails(1, &["invalid-type"]);
}

#[test]
fn a_file_fills_a_port_of_any_container() {
    let source = r#"
graph double<T: num>(x: memref<T[N]>) { to_memref(to_tensor(x) * 2) }
graph measure(x: vector) { shape(x) }
graph keep(x: mlir"tensor<2xi7>") { x }
save("x.npy", [3, 4])
"#;
    let sandbox = Sandbox::with(&[("a.cg", source)]);
    sandbox.cg(&["run", "a.cg"]).output();
    let run = |graph| sandbox.cg(&["run", "a.cg", "--graph", graph, "--input", "x=x.npy"]);
    assert_eq!(run("double").output(), "memref<i64[2]> = [6, 8]\n");
    assert_eq!(run("measure").output(), "i64[1] = [2]\n");
    run("keep").fails(1, &["no kernels"]);
}
