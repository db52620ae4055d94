//! What each `let` held, after a run that leaves a summary.

use serde_json::{Value, json};

use super::{Editor, codes, range};

const SOURCE: &str = "graph root(x: f32[N]) {
    let y = sqrt(x)
    y + 1
}
let grid: f32[2] = [-1.0, 3.0]
var loss = 8.0
for i in range(3) {
    loss = loss / 2
    let pair = (loss, root(grid + cast(1 - i, f32)))
}
test \"t\" { let two = sum(ones([2])); assert(two == 3) }
";

fn after(command: &[&str], status: i32) -> (Editor, String) {
    let mut editor = Editor::start(&[("a.cg", SOURCE)]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, SOURCE);
    assert_eq!(editor.folder.cg(&[command, &["a.cg", "--summary", "s.json"]].concat()).status, Some(status));
    let shown = json!({ "command": "cg.showValues", "arguments": [editor.folder.path("s.json")] });
    editor.request("workspace/executeCommand", shown);
    (editor, uri)
}

fn values(editor: &mut Editor, uri: &str) -> Vec<String> {
    let whole = json!({ "start": { "line": 0, "character": 0 }, "end": { "line": 99, "character": 0 } });
    let hints = editor.request("textDocument/inlayHint", json!({ "textDocument": { "uri": uri }, "range": whole }));
    let mut hints = hints["result"].as_array().unwrap().clone();
    hints.sort_by_key(|hint| hint["position"]["line"].as_u64());
    let value =
        |hint: &Value| Some(format!("{}: {}", hint["position"]["line"], hint["label"].as_str()?.split_once('‹')?.1));
    hints.iter().filter_map(value).collect()
}

#[test]
fn each_let_shows_what_it_held_and_the_first_nan_is_marked() {
    let (mut editor, uri) = after(&["run"], 0);
    let marked = editor.diagnostics(&uri, json!(0));
    assert_eq!((codes(&marked).pop(), &marked.last().unwrap()["range"]), (Some("non-finite"), &range(1, 8, 9)));
    let expected = [
        "1: 0 … 2, mean 1.287, 2 NaN ⚠ first NaN›",
        "4: -1 … 3, mean 1›",
        "5: 8›",
        "7: 4 → 1›",
        "8: 1 … 4, mean 2.307, 2 NaN›",
    ];
    assert_eq!(values(&mut editor, &uri), expected);
    assert!(editor.hover(&uri, 7, 5).to_string().contains("step by step: █▃▁"));
    assert!(editor.hover(&uri, 2, 4).to_string().contains("over 3 values"));
    assert!(editor.hover(&uri, 4, 5).to_string().contains("histogram: -1 █"));
}

#[test]
fn an_edit_clears_only_what_it_makes_stale() {
    let (mut editor, uri) = after(&["run"], 0);
    let mut lines_after = |version, from: &str, to: &str| {
        editor.change(&uri, version, json!([{ "text": SOURCE.replace(from, to) }]));
        String::from_iter(values(&mut editor, &uri).iter().map(|value| &value[..1]))
    };
    assert_eq!(lines_after(1, "y + 1", "y  +  1 # the same"), "14578");
    assert_eq!(lines_after(2, "y + 1", "y + 2"), "45");
    assert_eq!(lines_after(3, "3.0]", "4.0]"), "5");
    assert_eq!(lines_after(4, "8.0", "9.0"), "4");
    assert_eq!(lines_after(5, "two == 3", "two == 2"), "14578");
}

#[test]
fn a_test_that_fails_leaves_its_values() {
    let (mut editor, uri) = after(&["test"], 1);
    assert_eq!(values(&mut editor, &uri), ["10: 2›"]);
}
