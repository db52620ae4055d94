//! Bad messages, clients that can take little, and the spelling of URIs.

use serde_json::{Value, json};

use super::{Editor, MISMATCH, codes, framed, range};

fn at(uri: &str, line: u32, character: u32) -> Value {
    json!({ "textDocument": { "uri": uri }, "position": { "line": line, "character": character } })
}

#[test]
fn a_bad_message_gets_an_error_and_the_next_gets_its_answer() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, "let a = 1");
    for (message, id, code) in [
        (framed("{not json"), Value::Null, -32700),
        (framed(&"[".repeat(1000)), Value::Null, -32700),
        (framed("[]"), Value::Null, -32600),
        (framed(r#"{"id": "x", "method": 1}"#), json!("x"), -32600),
        (framed(r#"{"jsonrpc": "2.0", "id": 1.5, "method": "shutdown"}"#), Value::Null, -32600),
        ("Content-Length: many\r\n\r\n{}".to_owned(), Value::Null, -32700),
        ("Content-Type: text/plain\r\n\r\n".to_owned(), Value::Null, -32700),
        ("content-length: 1\r\nX-Other: 1\r\n\r\n{}".to_owned(), Value::Null, -32700),
    ] {
        editor.write(&message);
        let error = editor.receive(|message| message["error"].is_object());
        assert_eq!((&error["id"], &error["error"]["code"]), (&id, &json!(code)), "{message}");
        assert_eq!(editor.hover(&uri, 0, 4)["range"], range(0, 4, 5));
    }
}

#[test]
fn half_a_surrogate_pair_takes_one_column() {
    let mut editor = Editor::start(&[]);
    let document = r#"{"uri": "untitled:a", "languageId": "cg", "version": 0, "text": "print(\"\ud83d\", zz)"}"#;
    let params = format!(r#""params": {{"textDocument": {document}}}"#);
    editor.write(&framed(&format!(r#"{{"jsonrpc": "2.0", "method": "textDocument/didOpen", {params}}}"#)));
    assert_eq!(editor.diagnostics("untitled:a", json!(0))[0]["range"], range(0, 11, 13));
}

#[test]
fn a_capability_that_is_not_understood_spoils_no_other() {
    let folding = json!({ "foldingRangeKind": { "valueSet": ["custom"] }, "rangeLimit": 1 });
    let text = json!({ "foldingRange": folding, "hover": { "contentFormat": ["html", "markdown"] }, "rename": 7 });
    let mut editor = Editor::with_capabilities(&[], json!({ "textDocument": text }));
    editor.open("untitled:a", "# a\n# b\ngraph f() {\n    1\n}");
    assert_eq!(editor.hover("untitled:a", 2, 6)["contents"]["kind"], "markdown");
    let folds = editor.request("textDocument/foldingRange", at("untitled:a", 0, 0));
    assert_eq!(folds["result"], json!([{ "startLine": 0, "endLine": 1 }]));
}

#[test]
fn a_client_that_declares_little_gets_only_the_basic_protocol() {
    let mut editor = Editor::with_capabilities(&[], json!({ "workspace": { "applyEdit": true } }));
    let uri = "file://";
    let text = format!("schema Pair {{ a: f32 }}\n{MISMATCH}graph g() {{ let unused = f(True, 1) }}\n");
    let found = editor.open(uri, &text);
    assert!(codes(&found).contains(&"shape-mismatch"), "{found:?}");
    assert!(found.iter().all(|it| it["relatedInformation"].is_null() && it["tags"].is_null()), "{found:?}");
    assert_eq!(editor.request("textDocument/documentSymbol", at(uri, 0, 0))["result"][0]["kind"], 5);
    let items = editor.request("textDocument/completion", at(uri, 0, 17))["result"].take();
    assert!(items[0].is_object() && items.as_array().unwrap().iter().all(|it| it["kind"].as_u64().unwrap() <= 18));
    let signature = editor.request("textDocument/signatureHelp", at(uri, 4, 27))["result"]["signatures"][0].take();
    assert!(signature["parameters"][0]["label"].is_string() && signature["activeParameter"].is_null(), "{signature}");

    let params = json!({ "textDocument": { "uri": uri }, "range": range(4, 27, 31), "context": { "diagnostics": [] } });
    let command = editor.request("textDocument/codeAction", params)["result"][0].take();
    editor.request("workspace/executeCommand", command);
    let edit = editor.receive(|message| message["method"] == "workspace/applyEdit");
    assert_eq!(edit["params"]["edit"]["changes"][uri][0]["newText"], "true");
}

#[test]
fn a_uri_comes_back_as_it_was_spelled() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("./a b é.cg");
    editor.open(&uri, "let a = 1\na");
    assert_eq!(editor.request("textDocument/definition", at(&uri, 1, 0))["result"][0]["uri"], uri);
    assert_eq!(editor.request("textDocument/codeLens", at(&uri, 0, 0))["result"][0]["command"]["arguments"][0], uri);
    let mut params = at(&uri, 1, 0);
    params["newName"] = "b".into();
    assert!(editor.request("textDocument/rename", params)["result"]["changes"][&uri].is_array());
}

#[cfg(unix)]
#[test]
fn a_rename_follows_an_import_through_a_link_and_its_parent() {
    let main = "import \"../lib.cg\"\nlib.twice(1.0)\n";
    let mut editor = Editor::start(&[
        (".store/lib.cg", "graph twice(x: f32) { x * 2 }"),
        (".store/pkg/m.cg", main),
        ("lib.cg", "let important = 12345678"),
    ]);
    std::os::unix::fs::symlink(".store/pkg", editor.folder.path("pkg")).unwrap();
    let uri = editor.uri("pkg/m.cg");
    editor.open(&uri, main);
    let mut params = at(&uri, 1, 6);
    params["newName"] = "double".into();
    let changes = editor.request("textDocument/rename", params)["result"]["changes"].take();
    let others: Vec<_> = changes.as_object().unwrap().keys().filter(|edited| **edited != uri).collect();
    assert!(matches!(others[..], [library] if library.ends_with("/.store/lib.cg")), "{changes}");
}
