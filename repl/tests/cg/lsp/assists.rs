//! Hints, actions, lenses, completion and signature help.

use serde_json::{Value, json};

use super::{Editor, codes, range};
use crate::support::assert_holds;

impl Editor {
    /// The result of a `textDocument/` request about `uri`.
    fn assist(&mut self, method: &str, uri: &str, mut params: Value) -> Value {
        params["textDocument"] = json!({ "uri": uri });
        let answer = self.request(&format!("textDocument/{method}"), params);
        assert_eq!(answer["error"], Value::Null);
        answer["result"].clone()
    }

    /// Applies the action as an editor would, and gives the diagnostics that follow.
    fn apply_action(&mut self, uri: &str, version: u32, action: &Value) -> Vec<Value> {
        let edits = action["edit"]["changes"][uri].as_array().unwrap().iter().rev();
        self.change(uri, version, edits.map(|it| json!({ "range": it["range"], "text": it["newText"] })).collect());
        self.diagnostics(uri, json!(version))
    }
}

fn at(line: u32, character: u32) -> Value {
    json!({ "position": { "line": line, "character": character } })
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap()).collect()
}

#[test]
fn hints_and_lenses_in_a_file_with_a_mistake() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor
        .open(&uri, "graph f(x: f32[N]) {\r\n print(\"🙂\"); let y = x; y\r\n}\r\ntest \"t\" { missing }\r\nlet z = 1");
    let hints = editor.assist("inlayHint", &uri, json!({ "range": range(1, 0, 99) }));
    assert_eq!((each(&hints, "label"), &hints[0]["position"]), (vec![": f32[N]"], &at(1, 19)["position"]));
    let hints = editor.assist("inlayHint", &uri, json!({ "range": range(0, 0, 99) }));
    assert_eq!((each(&hints, "label"), &hints[0]["paddingLeft"]), (vec!["-> f32[N]"], &json!(true)));

    let lenses = editor.assist("codeLens", &uri, json!({}));
    let commands: Vec<Value> = (lenses.as_array().unwrap().iter())
        .map(|it| json!([it["range"]["start"]["line"], it["command"]["command"], it["command"]["arguments"]]))
        .collect();
    assert_eq!(json!(commands), json!([[0, "cg.draw", [uri, "f"]], [3, "cg.test", [uri, "t"]], [4, "cg.run", [uri]]]));
}

#[test]
fn a_quick_fix_mends_its_diagnostic() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    let found = editor.open(&uri, "graph f(é: f16[N]) -> f32[N] { é }\ngraph g() { 1.0 }");
    let asked =
        |line, only: &str| json!({ "range": range(line, 0, 0), "context": { "diagnostics": found, "only": [only] } });
    assert_eq!(editor.assist("codeAction", &uri, asked(1, "quickfix")), json!([]));
    let rewrites = editor.assist("codeAction", &uri, asked(1, "refactor"));
    assert_eq!(each(&rewrites, "title"), ["Write out the inferred signature"]);
    let fixes = editor.assist("codeAction", &uri, asked(0, "quickfix"));
    assert_eq!(fixes[0]["diagnostics"], json!(found));
    assert_eq!(codes(&editor.apply_action(&uri, 1, &fixes[0])), [""; 0]);
    assert_eq!(codes(&editor.apply_action(&uri, 2, &rewrites[0])), [""; 0]);
}

#[test]
fn the_schema_that_is_written_loads_its_checkpoint() {
    let script = "let layer = (w = zeros([2, 3]), b = zeros([3]))\n\
                  save(\"tiny-net.safetensors\", (layers = [layer, layer], steps = 7))";
    let mut editor = Editor::start(&[("save.cg", script)]);
    editor.folder.cg(&["run", "save.cg"]).output();
    let uri = editor.uri("a.cg");
    let found = editor.open(&uri, "let p = load(\"tiny-net.safetensors\")\nlet w: f32[2, 3] = p.layers[1].w");
    assert_eq!(codes(&found), [""; 0]);
    let actions =
        editor.assist("codeAction", &uri, json!({ "range": range(0, 9, 9), "context": { "diagnostics": [] } }));
    assert_eq!(codes(&editor.apply_action(&uri, 1, &actions[0])), [""; 0]);
    assert_eq!(each(&actions, "title"), ["Write the schema for `tiny-net.safetensors`"]);
}

#[test]
fn completion_of_members_and_paths() {
    let mut editor = Editor::start(&[("layers.cg", "")]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, "import \"std/nn\"\nprint(\"🙂\", 1 / nn.den\nimport \"");
    let items = editor.assist("completion", &uri, at(1, 22));
    let dense = items.as_array().unwrap().iter().find(|it| it["label"] == "dense").unwrap();
    assert_eq!(dense["textEdit"], json!({ "range": range(1, 19, 22), "newText": "dense" }));
    assert_holds(dense["detail"].as_str().unwrap(), &["graph dense(x: f32[..S, I]"]);
    assert_eq!(each(&editor.assist("completion", &uri, at(2, 8)), "label")[..2], ["layers.cg", "std/nn"]);

    let mut dividing = at(1, 15);
    dividing["context"] = json!({ "triggerKind": 2, "triggerCharacter": "/" });
    assert_eq!(editor.assist("completion", &uri, dividing), Value::Null);
}

#[test]
fn signature_help_in_an_unclosed_call() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, "## Adds.\ngraph é(a: f32[N], b: f32[N]) { a + b }\nlet x = ones([3])\né(x, ");
    let help = &editor.assist("signatureHelp", &uri, at(3, 5))["signatures"][0];
    let expected = json!({
        "label": "é(a: f32[3], b: f32[3]) -> f32[3]",
        "parameters": [{ "label": [2, 11] }, { "label": [13, 22] }],
        "activeParameter": 1,
        "documentation": "Adds.",
    });
    assert_eq!(*help, expected);
}
