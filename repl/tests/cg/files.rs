//! Files as people have them, and outputs that are whole or absent.

use std::fs;

use crate::support::{Sandbox, assert_holds};

const SHARDS: &str = "save(\"ckpt/a.safetensors\", (layers = [(w = [1.0, 2.0],)], unlisted = 1))
save(\"ckpt/b.safetensors\", (scale = 10.0,))";
const USE: &str = "schema Layer { w: f32[2] }
schema Model { layers: [Layer; 1], scale: f32 }
let p: Model = load(\"ckpt/model.safetensors.index.json\")
print(p.layers[0].w * p.scale)";

fn sharded(scale_file: &str) -> Sandbox {
    let map = format!("{{\"layers.0.w\": \"a.safetensors\", \"scale\": \"{scale_file}\"}}");
    let index = format!("\u{feff}{{\"metadata\": {{\"total_size\": 12}},\r\n\"weight_map\": {map}}}");
    let sandbox = Sandbox::with(&[("make.cg", SHARDS), ("use.cg", USE), ("ckpt/model.safetensors.index.json", &index)]);
    sandbox.cg(&["run", "make.cg"]).output();
    sandbox
}

#[test]
fn a_sharded_checkpoint_loads_through_its_index() {
    let sandbox = sharded("b.safetensors");
    assert_eq!(sandbox.cg(&["run", "use.cg"]).output(), "[10.0, 20.0]\n");
    let schema = sandbox.cg(&["schema", "ckpt/model.safetensors.index.json"]).output();
    assert_holds(&schema, &["schema Model {", "scale: f32"]);
    assert!(!schema.contains("unlisted"), "{schema}");
}

#[test]
fn a_fault_in_a_shard_names_it() {
    let check = |sandbox: &Sandbox, parts: &[&str]| drop(sandbox.cg(&["check", "use.cg"]).fails(1, parts));
    check(&sharded("c.safetensors"), &["shard `c.safetensors`", "no such file"]);
    check(&sharded("a.safetensors"), &["shard `a.safetensors`", "no tensor `scale`"]);
    check(&sharded("../ckpt/b.safetensors"), &["not under the index's own folder"]);
    let sandbox = sharded("b.safetensors");
    sandbox.write("ckpt/b.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    check(&sandbox, &["shard `b.safetensors`", "Git LFS pointer"]);
    sandbox.write("ckpt/model.safetensors.index.json", "{\"hidden_size\": 4}");
    check(&sandbox, &["not the index of a sharded checkpoint", "weight_map"]);
}

#[test]
fn source_gives_the_same_result_however_it_was_saved() {
    let library = "## Удваивает.\ngraph 倍(x: f32[N]) {\n    x * 2  # 🎉\n}\n";
    let main = "import \"my lib/données.cg\" as lib\nlet größe = [1.0, 2.0]\n    |> lib.倍\nprint(\"a b\", größe)\n";
    let forms: [fn(&str) -> String; 5] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace("    ", "\t"),
        |text| text.trim_end().to_owned(),
    ];
    for form in forms {
        let sandbox = Sandbox::with(&[("a b/my lib/données.cg", &form(library)), ("a b/main file.cg", &form(main))]);
        assert_eq!(sandbox.cg(&["run", "a b/main file.cg"]).output(), "a b [2.0, 4.0]\n");
        assert_eq!(sandbox.pipe(&[], ":load a b/main file.cg").output(), "a b [2.0, 4.0]\n");
        sandbox.cg(&["fmt", "a b"]).output();
        assert_eq!(fs::read_to_string(sandbox.path("a b/main file.cg")).unwrap(), main);
    }
}

#[test]
fn a_script_that_saves_is_run_only_when_asked() {
    let script = "let w = [1.0]\nsave(\"out.npy\", w)\ngraph main() { w }\ntest \"w\" { assert(w[0] == 1) }";
    let sandbox = Sandbox::with(&[("saves.cg", script), ("user.cg", "import \"saves.cg\"\nsaves.main()")]);
    let commands =
        ["check saves.cg --types", "run user.cg", "test saves.cg", "draw saves.cg -o g.svg", "validate saves.cg"];
    for command in commands {
        sandbox.cg(&command.split(' ').collect::<Vec<_>>()).output();
        assert!(!sandbox.path("out.npy").exists(), "{command}");
    }
    sandbox.cg(&["run", "saves.cg"]).output();
    assert!(sandbox.path("out.npy").exists());
}

#[test]
fn a_gradient_refuses_to_replay_a_load_of_a_file_that_has_changed() {
    let start = "save(\"d.npy\", [2.0])\nlet x = [1.0]\nlet y = sum(x * (load(\"d.npy\") as f32[1]))\n";
    let run = |rest: &str| Sandbox::with(&[("a.cg", &format!("{start}{rest}"))]).cg(&["run", "a.cg"]);
    assert_eq!(run("print(grad(y, x))").output(), "[2.0]\n");
    assert_eq!(run("save(\"d.npy\", [2.0])\nprint(grad(y, x))").output(), "[2.0]\n");
    run("save(\"d.npy\", [3.0])\ngrad(y, x)").fails(1, &["a.cg:3:", "but it has changed"]);
}

#[test]
fn a_load_below_a_save_has_the_type_that_is_saved() {
    let sandbox = Sandbox::new();
    let run = |source: &str| {
        sandbox.pipe(&[], "save(\"a.npy\", 7)").output();
        sandbox.write("a.cg", source);
        sandbox.cg(&["run", "a.cg"])
    };
    for source in [
        "save(\"a.npy\", [1.0, 2.0])\nprint(load(\"a.npy\"))",
        "save(\"a.npy\", true)\nfor i in range(2) { save(\"./a.npy\", [1.0, 2.0]) }\nprint(load(\"a.npy\"))",
        "let path = \"a.npy\"\nsave(path, [1.0, 2.0])\nprint(load(path))",
        "graph f(x: f32[N]) { save(\"a.npy\", x); load(\"a.npy\") }\nprint(f([1.0, 2.0]))",
    ] {
        assert_eq!(run(source).output(), "[1.0, 2.0]\n", "{source}");
    }
    assert_eq!(run("let a = load(\"a.npy\")\nsave(\"a.npy\", [a, a])\nprint(a)").output(), "7\n");
    run("graph keep() { save(\"a.npy\", [1.0]) }\nkeep()\nload(\"a.npy\")").fails(1, &["needs a type"]);
}

#[test]
fn no_output_replaces_an_input() {
    let source = "graph main(x: f32[1]) { x * load(\"w.npy\") }";
    let sandbox = Sandbox::with(&[("a.cg", source), ("a.dot", source)]);
    sandbox.pipe(&[], "save(\"w.npy\", [2.0])\nsave(\"x.npy\", [3.0])").output();
    sandbox.cg(&["export", "a.cg", "-o", "a.onnx"]).output();
    for command in [
        "run a.cg --input x=x.npy --output ./x.npy",
        "run a.cg --input x=x.npy --output w.npy",
        "export a.onnx -o a.onnx",
        "draw a.dot -o a.dot",
    ] {
        let arguments: Vec<_> = command.split(' ').collect();
        let contents = || fs::read(sandbox.path(arguments[arguments.len() - 1])).unwrap();
        let before = contents();
        sandbox.cg(&arguments).fails(2, &["is also an input"]);
        assert_eq!(contents(), before, "{command}");
    }
}

#[cfg(unix)]
#[test]
fn no_name_or_contents_can_command_the_terminal() {
    let odd = "\x1b[31m\x07\u{9b}\u{202e}";
    let source = format!("test \"{odd}\" {{ print(\"{odd}\") }}\n");
    let sandbox = Sandbox::with(&[(&format!("bad/{odd}.cg"), &format!("nope # {odd}")), ("t.cg", &source)]);
    sandbox.write("i.json", serde_json::json!({ "weight_map": { "a": odd } }).to_string());
    for command in [&["check", "bad"][..], &["test", "t.cg"], &["schema", "i.json"], &["check", &format!("--{odd}")]] {
        let ran = sandbox.cg(command);
        let text = ran.stdout + &ran.stderr;
        assert!(text.contains("\\u{202e}") && !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{text:?}");
    }
    let ran = sandbox.cg(&["check", "bad", "--format", "json"]);
    assert!(ran.stdout.is_ascii() && ran.rows("diagnostic")[0].to_string().contains("\u{9b}\u{202e}.cg"), "{ran:?}");
}

/// A limit on the size of files stands in for a full disk.
#[cfg(target_os = "linux")]
#[test]
fn a_save_that_is_cut_off_leaves_the_old_file_and_nothing_else() {
    let sandbox =
        Sandbox::with(&[("a.cg", "save(\"w.npy\", ones([1000000]))"), ("w.npy", "old")]).limited("ulimit -f 64");
    sandbox.cg(&["run", "a.cg"]).fails(1, &["write-failed", "cannot write"]);
    assert_eq!(fs::read(sandbox.path("w.npy")).unwrap(), b"old");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2);
}
