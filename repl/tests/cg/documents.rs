//! JSON, text, pictures and sound; finding files; and what the command line gives to ports.

use crate::support::{Sandbox, assert_holds};

const CONFIG: &str = r#"{"hidden": 6, "heads": 2, "eps": 1e-5, "name": "tiny", "mean": [0.5, 1],
    "id2label": {"1": "dog", "0": "cat"}, "layers": [{"n": 1}, {"n": 2}], "bias": null}"#;

#[test]
fn the_integers_of_a_json_file_are_sizes() {
    let sandbox = Sandbox::with(&[("Config.JSON", CONFIG)]);
    let opening = "let config = load(\"Config.JSON\")\ndim D = config.hidden // config.heads\n";
    let uses = "let x: f32[3] = zeros([D]) + config.eps
        print(config.name, config.id2label[1], config.layers[1].n + len(config.layers), sum(config.mean))";
    assert_eq!(sandbox.run(&format!("{opening}{uses}")).output(), "tiny dog 4 1.5\n");
    sandbox.run(&format!("{opening}let x: f32[4] = zeros([D])")).fails(1, &["shape-mismatch"]);
    sandbox.run("let c: (hiden: i64) = load(\"Config.JSON\")").fails(1, &["no key `hiden`", "`hidden`"]);
}

#[test]
fn the_floats_of_a_json_file_keep_their_precision_unless_the_context_is_narrower() {
    let sandbox = Sandbox::with(&[("a.json", r#"{"t": 1700000000.5, "all": [1700000000.5, 1]}"#)]);
    let uses = [
        "c.t + 1",
        "-c.t",
        "sum(c.all)",
        "[c.t, 1]",
        "c.all[0]",
        "[c.all, [0.5, 1]]",
        "if c.t > 0 { c.t } else { 0.5 }",
    ];
    let shown = sandbox.run(&format!("let c = load(\"a.json\")\n{}", uses.join("\n"))).output();
    assert_eq!((shown.matches("f64").count(), shown.matches("f32").count()), (uses.len(), 0), "{shown}");
    assert_holds(&sandbox.run("load(\"a.json\").all * ones([2])").output(), &["f32[2]"]);
}

#[test]
fn damaged_and_bottomless_json_is_refused() {
    Sandbox::with(&[("a.json", "{\n\"a\": 1,\n}")]).run("load(\"a.json\")").fails(1, &["a.json", "line 3"]);
    Sandbox::with(&[("a.json", &"[".repeat(100_000))]).run("load(\"a.json\")").fails(1, &["a.json", "128"]);
}

#[test]
fn text_loads_whole_or_by_lines_however_they_end() {
    let source = r#"let lines: [string; 3] = load("a.md")
        assert(load("a.md") == "é\n\nb\n" and lines[0] == "é")
        save("b.txt", lines)"#;
    for text in ["é\n\nb\n", "\u{feff}é\r\n\r\nb\r\n"] {
        let sandbox = Sandbox::with(&[("a.md", text)]);
        sandbox.run(source).output();
        assert_eq!(sandbox.read("b.txt"), "é\n\nb\n");
    }
}

#[test]
fn a_picture_and_a_sound_come_back_as_they_were_saved() {
    let sandbox = Sandbox::new();
    let values = "let grey = cast(reshape(arange(6), [2, 3, 1]), u8)\nlet samples = normal([2, 5], seed = 1)\n";
    sandbox.run(&format!("{values}save(\"a.png\", grey)\nsave(\"a.wav\", (samples = samples, rate = 8000))")).output();
    let loading = "let (same, sound) = (load(\"a.png\"), load(\"a.wav\"))
        let colour: u8[?, ?, 3] = load(\"a.png\")
        assert(same == grey)
        assert(colour[1, 2] == [5, 5, 5])
        assert(sound.samples == samples and sound.rate == 8000)";
    sandbox.run(&format!("{values}{loading}")).output();
    for name in ["a.png", "a.wav"] {
        let whole = std::fs::read(sandbox.path(name)).unwrap();
        sandbox.write(name, &whole[..whole.len() - 20]);
        sandbox.run(&format!("load(\"{name}\")")).fails(1, &[name]);
    }
}

#[test]
fn a_checkpoint_decides_a_generic_schema_or_gives_tuples() {
    let sandbox = Sandbox::new();
    sandbox.run("save(\"m.safetensors\", (layers = [(w = ones([2, 3], dtype = f16), b = 1.0); 4], n = 7))").output();
    let source = "schema Layer<T: float, I, O> { w: T[I, O] }
        schema Model<T: float, I, O, L> { layers: [Layer<T, I, O>; L] }
        let p: Model = load(\"m.safetensors\")
        let plain = load(\"m.safetensors\")
        let w: f16[2, 3] = plain.layers[3].w + p.layers[0].w";
    sandbox.write("main.cg", source);
    assert_holds(&sandbox.cg(&["check", "--types", "main.cg"]).output(), &["Model<f16, 2, 3, 4>"]);
}

#[test]
fn files_are_listed_in_order_and_loaded_by_a_computed_path() {
    let files = [("d/b.TXT", "2"), ("d/a.txt", "1"), ("d/.hidden.txt", "0"), ("d/e/c.txt", "3"), ("d/f.md", "4")];
    let sandbox = Sandbox::with(&files);
    let each =
        |pattern| format!("for path in files(\"{pattern}\") {{ let text: string = load(path); print(path, text) }}");
    assert_eq!(sandbox.run(&each("d/*.txt")).output(), "d/a.txt 1\nd/b.TXT 2\n");
    assert_eq!(sandbox.run(&each("d/**/c.*")).output(), "d/e/c.txt 3\n");
    sandbox.run("load(files(\"d/*\")[0])").fails(1, &["needs a type"]);
}

#[test]
fn a_script_resumes_from_a_checkpoint_that_may_be_absent() {
    let source = "var step = 0\nif exists(\"step.npy\") { step = load(\"step.npy\") }\nsave(\"step.npy\", step + 1)\nprint(step)";
    let sandbox = Sandbox::new();
    assert_eq!([(); 3].map(|()| sandbox.run(source).output()), ["0\n", "1\n", "2\n"]);
}

#[test]
fn the_parts_of_a_checkpoint_never_change_places() {
    let sandbox = Sandbox::new();
    for (file, saved) in [("named.npz", "(w = w, b = b)"), ("plain.npz", "(w, b)")] {
        let source = format!(
            "var (w, b) = ([1.0], [10.0])
            if exists(\"{file}\") {{ (w, b) = load(\"{file}\") }}
            w += 1
            save(\"{file}\", {saved})
            print(w[0], b[0])"
        );
        assert_eq!([(); 2].map(|()| sandbox.run(&source).output()), ["2.0 10.0\n", "3.0 10.0\n"]);
    }
    assert_eq!(sandbox.run("let (w, b) = load(\"plain.npz\")\nprint(w[0], b[0])").output(), "3.0 10.0\n");
    sandbox.run("let all = load(\"named.npz\")\nlet (w, b) = all").fails(1, &["not their order"]);
}

#[test]
fn lines_are_read_from_the_standard_input() {
    let sandbox = Sandbox::with(&[("a.cg", "while has_line() { print(f\"[{read_line()}]\", end = \"\") }")]);
    assert_eq!(sandbox.pipe(&["run", "a.cg"], "é\r\n\nlast").output(), "[é][][last]");
}

#[test]
fn ports_take_literals_and_documents() {
    let source = "let unit = \"cm\"
        graph main(t: (x: f32[R]), rate: f32, N: dim, note: string, loud: bool = false) {
            print(f\"{sum(t.x) * rate} {unit} {N} {note} {loud}\")
        }";
    let sandbox = Sandbox::with(&[("a.cg", source), ("t.csv", "x,y\n1,a\n2,b\n")]);
    let run = |rate| sandbox.cg(&["run", "a.cg", "--input=t=t.csv", rate, "--input=N=3", "--input=note=a=b.txt"]);
    assert_eq!(run("--input=rate=0.5").output(), "1.5 cm 3 a=b.txt false\n");
    run("--input=rate=fast").fails(2, &["`rate: f32`", "fast"]);
    sandbox.cg(&["run", "a.cg"]).fails(0, &["--input t=…", "--input note=…"]);
}

#[test]
fn main_runs_only_where_the_statements_just_define_things() {
    let (sandbox, source) = (Sandbox::new(), "let n = 2\ngraph main(k: i64 = 1) { print(n + k) }\n");
    assert_eq!(sandbox.run(source).output(), "3\n");
    assert_eq!(sandbox.run(&format!("{source}main(5)")).output(), "7\n");
}
