//! Files that are slow to read, or still on the hub.

use serde_json::json;

use super::{Editor, codes, range};
use crate::hub::{SOURCE, Server};

#[test]
fn a_large_table_is_read_in_the_background_and_its_columns_complete() {
    let mut editor = Editor::start(&[("t.csv", &format!("price,weight\n{}", "1.5,20\n".repeat(200_000)))]);
    let uri = editor.uri("a.cg");
    let mut found = editor.open(&uri, "let t = load(\"t.csv\")\nt.prise");
    if found.is_empty() {
        found = editor.diagnostics(&uri, json!(0));
    }
    assert_eq!(found[0]["range"], range(1, 2, 7));
    let at = json!({ "textDocument": { "uri": uri }, "position": { "line": 1, "character": 2 } });
    let items = editor.request("textDocument/completion", at)["result"].clone();
    assert_eq!([&items[0]["label"], &items[1]["label"]], ["price", "weight"]);
}

#[test]
fn only_the_quick_fix_downloads() {
    let hub = Server::sound();
    let capabilities = json!({ "textDocument": { "codeAction": { "codeActionLiteralSupport": {} } } });
    let mut editor = Editor::in_folder(hub.client(), capabilities);
    let uri = editor.uri("main.cg");
    let found = editor.open(&uri, SOURCE);
    assert_eq!(codes(&found), ["unreadable-file"]);
    let asked =
        json!({ "textDocument": { "uri": uri }, "range": range(0, 20, 20), "context": { "diagnostics": found } });
    let command = editor.request("textDocument/codeAction", asked)["result"][0]["command"].clone();
    assert_eq!(hub.requests().len(), 0);
    editor.request("workspace/executeCommand", command);
    assert_eq!(codes(&editor.diagnostics(&uri, json!(0))), [""; 0]);
}
