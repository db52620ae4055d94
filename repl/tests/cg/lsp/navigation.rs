//! Definitions, references, renaming, symbols, folding, semantic tokens and formatting.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Editor, codes, range};
use crate::support::assert_holds;

const LAYERS: &str = "\
contract Layer { graph apply(x: f32[N]) -> f32[N] }
schema Scale { by: f32 }
impl Layer for Scale { graph apply(x) { x * self.by } }
";

const MAIN: &str = "import \"layers.cg\"\r\nprint(\"🙂\"); layers.Scale(by = 2).apply(x = [1.0])\r\n";

const SHIFT: &str = "\u{feff}import \"../layers.cg\"
schema Shift { by: f32 }
impl layers.Layer for Shift { graph apply(x) { x + self.by } }
";

fn at(uri: &str, line: u32, character: u32) -> Value {
    json!({ "textDocument": { "uri": uri }, "position": { "line": line, "character": character } })
}

fn project() -> (Editor, String) {
    let mut editor = Editor::start(&[("layers.cg", LAYERS), ("more/shift.cg", SHIFT), (".hidden/shift.cg", SHIFT)]);
    let main = editor.uri("main.cg");
    assert_eq!(codes(&editor.open(&main, MAIN)), [""; 0]);
    (editor, main)
}

impl Editor {
    #[track_caller]
    fn result_of(&mut self, method: &str, params: Value) -> Value {
        let answer = self.request(method, params);
        assert_eq!(answer["error"], Value::Null);
        answer["result"].clone()
    }

    fn about_file(&mut self, method: &str, uri: &str) -> Value {
        let options = json!({ "tabSize": 2, "insertSpaces": false });
        self.result_of(method, json!({ "textDocument": { "uri": uri }, "options": options }))
    }

    fn rename_at(&mut self, mut params: Value, name: &str) -> Value {
        params["newName"] = name.into();
        self.request("textDocument/rename", params)
    }

    /// Each as `file line:column`, in sorted order.
    fn places(&self, locations: &Value) -> Vec<String> {
        let place = |it: &Value| {
            let (file, start) = (it["uri"].as_str().unwrap().replace(&self.uri(""), ""), &it["range"]["start"]);
            format!("{file} {}:{}", start["line"], start["character"])
        };
        let mut places: Vec<_> = locations.as_array().unwrap().iter().map(place).collect();
        places.sort();
        places
    }
}

#[test]
fn names_are_followed_into_files_that_are_not_open() {
    let (mut editor, main) = project();
    let mut apply = at(&main, 1, 36);
    apply["context"] = json!({ "includeDeclaration": false });
    for (method, expected) in [
        ("definition", &["layers.cg 0:23"][..]),
        ("implementation", &["layers.cg 2:29", "more/shift.cg 2:36"]),
        ("references", &["main.cg 1:34"]),
    ] {
        let found = editor.result_of(&format!("textDocument/{method}"), apply.clone());
        assert_eq!(editor.places(&found), expected);
    }
    let found = editor.result_of("textDocument/documentHighlight", at(&main, 1, 13));
    assert_eq!(found, json!([{ "range": range(0, 7, 18), "kind": 3 }, { "range": range(1, 13, 19), "kind": 2 }]));

    let found = editor.result_of("workspace/symbol", json!({ "query": "BY" }));
    assert_eq!(
        [&found[0]["containerName"], &found[1]["containerName"], &found[2]],
        [&json!("Scale"), &json!("Shift"), &Value::Null]
    );
    fs::remove_file(editor.folder.path("more/shift.cg")).unwrap();
    assert_eq!(editor.result_of("workspace/symbol", json!({ "query": "shift" })), json!([]));
}

#[test]
fn a_rename_reaches_every_impl_or_is_refused() {
    let (mut editor, main) = project();
    let port = at(&main, 1, 40);
    let prepared = editor.result_of("textDocument/prepareRename", port.clone());
    assert_eq!(prepared, json!({ "range": range(1, 40, 41), "placeholder": "x" }));
    let answer = editor.rename_at(port.clone(), "input");
    let changes = answer["result"]["changes"].as_object().unwrap().iter();
    let edits = changes.flat_map(|(uri, edits)| edits.as_array().unwrap().iter().map(move |edit| (uri, edit)));
    assert!(edits.clone().all(|(_, edit)| edit["newText"] == "input"));
    assert_eq!(
        editor.places(&edits.map(|(uri, edit)| json!({ "uri": uri, "range": edit["range"] })).collect()),
        [
            "layers.cg 0:29",
            "layers.cg 2:35",
            "layers.cg 2:40",
            "main.cg 1:40",
            "more/shift.cg 2:42",
            "more/shift.cg 2:47"
        ]
    );

    assert_holds(editor.rename_at(port, "N")["error"]["message"].as_str().unwrap(), &["layers.cg:1", "`N`"]);
    let built_in = editor.request("textDocument/prepareRename", at(&main, 1, 0));
    assert_holds(built_in["error"]["message"].as_str().unwrap(), &["`print`", "cannot be renamed"]);
}

#[test]
fn a_slot_keeps_the_name_that_its_checkpoint_has() {
    let mut editor = Editor::start(&[("save.cg", "save(\"p.npz\", (w = ones([2]), b = 1.0))")]);
    editor.folder.cg(&["run", "save.cg"]).output();
    let uri = editor.uri("a.cg");
    assert_eq!(codes(&editor.open(&uri, "schema P { w: f32[2] }\nlet p: P = load(\"p.npz\")")), [""; 0]);
    assert_holds(editor.rename_at(at(&uri, 0, 11), "v")["error"]["message"].as_str().unwrap(), &["a.cg:2", "`v`"]);
}

#[test]
fn the_library_opens_as_a_read_only_copy_with_no_errors() {
    let mut editor = Editor::start(&[]);
    let uri = "untitled:Untitled-1";
    editor.open(uri, "import \"std/optim\"\noptim.Sgd(1)\nreshape(1, [])");
    for (line, column, name) in [(1, 6, "Sgd"), (2, 0, "reshape")] {
        let found = editor.result_of("textDocument/definition", at(uri, line, column))[0].clone();
        let copy = found["uri"].as_str().unwrap();
        let path: PathBuf = editor.folder.path(copy.strip_prefix(&editor.uri("")).unwrap());
        assert!(copy.contains("/cache/cg/") && fs::metadata(&path).unwrap().permissions().readonly());

        let text = fs::read_to_string(path).unwrap();
        let [line, column] = ["line", "character"].map(|key| found["range"]["start"][key].as_u64().unwrap() as u32);
        assert!(text.lines().nth(line as usize).unwrap()[column as usize..].starts_with(name));
        assert_eq!(codes(&editor.open(copy, &text)), [""; 0]);
        assert_eq!(editor.result_of("textDocument/definition", at(copy, line, column))[0], found);
        assert_holds(editor.rename_at(at(copy, line, column), "a")["error"]["message"].as_str().unwrap(), &["library"]);
    }
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    let mut editor = Editor::start(&[("cache", "not a folder")]);
    editor.open("untitled:a", "relu(1)");
    let answer = editor.request("textDocument/definition", at("untitled:a", 0, 0));
    assert_holds(answer["error"]["message"].as_str().unwrap(), &["cannot write a copy", "cache folder"]);
}

#[test]
fn a_file_with_errors_has_symbols_folds_and_tokens() {
    let capabilities = json!({ "textDocument": { "documentSymbol": { "hierarchicalDocumentSymbolSupport": true } } });
    let mut editor = Editor::with_capabilities(&[], capabilities);
    let uri = editor.uri("a.cg");
    editor.open(&uri, "# a\n# b\nschema P {\n    w: f32\n}\nvar `🙂` = no; `🙂` = 1\n(");
    let symbols = editor.about_file("textDocument/documentSymbol", &uri);
    assert_eq!((&symbols[0]["children"][0]["range"], &symbols[1]["name"]), (&range(3, 4, 10), &json!("🙂")));
    assert_eq!(
        editor.about_file("textDocument/foldingRange", &uri),
        json!([{ "startLine": 0, "endLine": 1, "kind": "comment" }, { "startLine": 2, "endLine": 3 }])
    );
    let tokens = [[2, 7, 1, 3, 1], [1, 4, 1, 8, 1], [0, 3, 3, 1, 4], [2, 4, 4, 9, 9], [0, 11, 4, 9, 10]];
    assert_eq!(editor.about_file("textDocument/semanticTokens/full", &uri)["data"], json!(tokens.concat()));
}

#[test]
fn formatting_edits_only_a_file_that_parses() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, "let a = 1\nlet b=a+no\nb\n");
    let second_line = json!({ "start": { "line": 1, "character": 0 }, "end": { "line": 2, "character": 0 } });
    let edits = editor.about_file("textDocument/formatting", &uri);
    assert_eq!(edits, json!([{ "range": second_line, "newText": "let b = a + no\n" }]));
    for (version, text, edits) in [(1, "let a = 1\n", json!([])), (2, "let a=(", Value::Null)] {
        editor.change(&uri, version, json!([{ "text": text }]));
        assert_eq!(editor.about_file("textDocument/formatting", &uri), edits);
    }
}

#[test]
fn outside_the_folders_a_search_covers_the_files_beside_an_open_one() {
    let (mut editor, _) = project();
    let folders = json!([{ "uri": editor.uri(""), "name": "root" }]);
    for (event, expected) in [
        (json!({ "added": [], "removed": folders }), &["layers.cg 1:15"][..]),
        (json!({ "added": folders, "removed": [] }), &["layers.cg 1:15", "more/shift.cg 1:15"]),
    ] {
        editor.notify("workspace/didChangeWorkspaceFolders", json!({ "event": event }));
        let found = editor.result_of("workspace/symbol", json!({ "query": "by" }));
        assert_eq!(
            editor.places(&found.as_array().unwrap().iter().map(|it| it["location"].clone()).collect()),
            expected
        );
    }
}

#[test]
fn a_model_is_typed_and_read_only_and_has_its_faults_at_its_import() {
    use cg_onnx::Message;
    let mut editor = Editor::start(&[]);
    let mut broken = crate::onnx::dense();
    editor.folder.write("net.onnx", broken.encode_to_vec());
    broken.graph.as_mut().unwrap().node[0].op_type = "Imagined".into();
    editor.folder.write("broken.onnx", broken.encode_to_vec());
    let uri = editor.uri("a.cg");
    let diagnostics = editor.open(&uri, "import \"net.onnx\"\nimport \"broken.onnx\"\nnet.main(ones([2, 5]))");
    assert_eq!(codes(&diagnostics), ["unsupported", "shape-mismatch"]);
    assert_eq!(diagnostics[0]["range"]["start"]["line"], 1);
    let found = editor.result_of("textDocument/definition", at(&uri, 2, 5));
    assert_holds(found[0]["uri"].as_str().unwrap(), &["/cache/cg/", "net.cg"]);
    assert_holds(
        editor.rename_at(at(&uri, 2, 5), "other")["error"]["message"].as_str().unwrap(),
        &["cannot be renamed"],
    );
}
