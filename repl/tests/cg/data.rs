//! Tensor files on the command line: a graph's inputs and outputs, and `cg schema`.

use crate::support::{Sandbox, assert_holds};

const PROGRAM: &str = r#"
schema Scale<N> { by: f32[N] }
let offset = 0.5
print("a statement")
graph main(x: f32[N], p: Scale<N>, times: f32 = 1.0) { x * p.by * times + offset }
graph halves(x: f32[N]) -> (low: f32[N // 2], total: f32) requires N % 2 == 0 { (x[:N // 2], sum(x)) }
graph named<T: num>(x: T[..S]) -> (y: T[..S]) { x + x }
graph heads(x: f32[D], H: dim) { reshape(x, [H, D // H]) }
"#;

const FILES: &str = r#"
save("x.npy", [1.0, 2.0])
save("odd.npy", [1.0, 2.0, 3.0])
save("ints.npy", [[1, 2]])
save("two.npy", 2)
save("p.npz", (by = [10.0, 100.0]))
save("all.safetensors", (x = [3.0, 4.0], p = (by = [2.0, 2.0]), times = 10.0, extra = 0))
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with(&[("a.cg", PROGRAM)]);
    sandbox.pipe(&[], FILES).output();
    sandbox
}

fn run(sandbox: &Sandbox, options: &str) -> crate::support::Ran {
    sandbox.cg(&["run", "a.cg"].into_iter().chain(options.split(' ')).collect::<Vec<_>>())
}

#[test]
fn a_graph_runs_on_files_and_no_statement_does() {
    let sandbox = sandbox();
    assert_eq!(run(&sandbox, "--input x=x.npy --input p=p.npz").output(), "f32[2] = [10.5, 200.5]\n");
    assert_eq!(run(&sandbox, "--inputs all.safetensors --no-opt").output(), "f32[2] = [60.5, 80.5]\n");
    assert_eq!(run(&sandbox, "--inputs all.safetensors --input x=x.npy").output(), "f32[2] = [20.5, 40.5]\n");
    assert_eq!(run(&sandbox, "--graph named --input x=ints.npy").output(), "i64[1, 2] = [[2, 4]]\n");
    assert_eq!(
        run(&sandbox, "--graph heads --input x=x.npy --input H=two.npy").output(),
        "f32[2, 1] =\n[[1.0],\n [2.0]]\n"
    );
}

#[test]
fn outputs_are_saved_under_their_names() {
    let sandbox = sandbox();
    for (options, slots) in [
        ("--inputs all.safetensors", &["result: f32[2]"][..]),
        ("--graph halves --input x=x.npy", &["low: f32[1]", "total: f32"]),
        ("--graph named --input x=x.npy", &["y: f32[2]"]),
    ] {
        assert_eq!(run(&sandbox, &format!("{options} --output out.safetensors")).output(), "");
        assert_holds(&sandbox.cg(&["schema", "out.safetensors"]).output(), slots);
    }
    run(&sandbox, "--graph named --input x=x.npy --output y.npy").output();
    assert_eq!(sandbox.pipe(&[], "load(\"y.npy\")").output(), "f32[2] = [2.0, 4.0]\n");
}

#[test]
fn inputs_are_held_against_ports_and_requirements() {
    let sandbox = sandbox();
    run(&sandbox, "--input x=odd.npy --input p=p.npz").fails(1, &["3", "2", "a.cg:5:"]);
    run(&sandbox, "--graph halves --input x=odd.npy").fails(1, &["unmet-requirement", "N % 2"]);
    run(&sandbox, "--graph halves --input x=ints.npy").fails(1, &["i64"]);
    run(&sandbox, "--graph halves --input x=none.npy").fails(1, &["none.npy", "no such file"]);
    run(&sandbox, "--input x=x.npy").fails(1, &["`p: Scale<N>`", "--input"]);
    run(&sandbox, "--graph halves --input y=x.npy").fails(2, &["`y`", "`x`"]);
    run(&sandbox, "--graph halves --input x=x.npy --input x=x.npy").fails(2, &["twice"]);
    run(&sandbox, "--graph halfs").fails(2, &["`halves`"]);
    run(&sandbox, "--inputs all.safetensors --output out.xlsx").fails(2, &[".safetensors"]);
}

#[test]
fn the_printed_schema_loads_the_checkpoint() {
    let sandbox = Sandbox::new();
    let layer = "(attention = (self = (w = ones([2, 2]))), `odd name` = 1)";
    let saving = format!("save(\"net.safetensors\", (layers = [{layer}; 12], head = ([1.0], [1.0, 2.0])))");
    sandbox.pipe(&[], &saving).output();
    let schemas = sandbox.cg(&["schema", "net.safetensors"]).output();
    assert_holds(&schemas, &["layers: [Layer; 12]", "`odd name`: i64", "`1`: f32[2]"]);
    let loading = "let net: Net = load(\"net.safetensors\")\nsum(net.layers[11].attention.self.w) + net.head.`1`[1]\n";
    sandbox.write("a.cg", schemas + loading);
    assert_eq!(sandbox.cg(&["run", "a.cg"]).output(), "f32 = 6.0\n");
}

#[test]
fn a_schema_that_does_not_fit_stops_everything() {
    let sandbox = sandbox();
    sandbox.write("b.cg", "print(\"ran\")\nschema P { by: f32[3] }\nlet p: P = load(\"p.npz\")\n");
    assert_eq!(sandbox.cg(&["run", "b.cg"]).fails(1, &["checkpoint-mismatch", "`by`"]).stdout, "");
}
