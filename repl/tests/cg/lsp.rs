//! `cg lsp`, spoken to over its real stdin and stdout.

mod assists;
mod data;
mod freshness;
mod navigation;
mod protocol;
mod values;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_holds};

/// Only so that a server that never answers fails its test.
const PATIENCE: Duration = Duration::from_secs(120);

const MISMATCH: &str = "graph f(a: f32[N], b: f32[M]) {\r\n    print(\"🙂é\"); a + b\r\n}\r\n";

pub struct Editor {
    server: Child,
    messages: Receiver<Value>,
    /// Those that came while another was awaited.
    unread: Vec<Value>,
    folder: Sandbox,
    last_id: u32,
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let headers: Vec<String> = output.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|header| header.strip_prefix("Content-Length: "))?;
    serde_json::from_reader(output.take(length.parse().ok()?)).ok()
}

fn framed(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({ "start": { "line": line, "character": start }, "end": { "line": line, "character": end } })
}

fn codes(diagnostics: &[Value]) -> Vec<&str> {
    diagnostics.iter().map(|diagnostic| diagnostic["code"].as_str().unwrap()).collect()
}

impl Editor {
    fn start(files: &[(&str, &str)]) -> Editor {
        let kinds = json!({ "valueSet": (1..=26).collect::<Vec<_>>() });
        let signature =
            json!({ "parameterInformation": { "labelOffsetSupport": true }, "activeParameterSupport": true });
        let text = json!({
            "codeAction": { "codeActionLiteralSupport": {}, "isPreferredSupport": true },
            "completion": { "completionItemKind": kinds },
            "documentSymbol": { "symbolKind": kinds },
            "hover": { "contentFormat": ["markdown"] },
            "publishDiagnostics": { "relatedInformation": true, "tagSupport": { "valueSet": [1] } },
            "signatureHelp": { "signatureInformation": signature },
        });
        Editor::with_capabilities(
            files,
            json!({ "textDocument": text, "workspace": { "symbol": { "symbolKind": kinds } } }),
        )
    }

    fn with_capabilities(files: &[(&str, &str)], capabilities: Value) -> Editor {
        Editor::in_folder(Sandbox::with(files), capabilities)
    }

    pub fn in_folder(folder: Sandbox, capabilities: Value) -> Editor {
        let mut server = folder.command(&["lsp", "--stdio"]).stderr(std::process::Stdio::inherit()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || std::iter::from_fn(|| read_message(&mut output)).try_for_each(|it| sender.send(it)));
        let mut editor = Editor { server, messages, unread: Vec::new(), folder, last_id: 0 };
        let answer = editor.request("initialize", json!({ "capabilities": capabilities, "rootUri": editor.uri("") }));
        assert_eq!(answer["result"]["capabilities"]["textDocumentSync"]["change"], 2);
        editor.notify("initialized", json!({}));
        editor
    }

    pub fn uri(&self, encoded_name: &str) -> String {
        let folder = self.folder.path("").to_string_lossy().replace('\\', "/");
        format!("file:///{}/{encoded_name}", folder.trim_matches('/'))
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&framed(&message.to_string()));
    }

    fn write(&mut self, text: &str) {
        self.server.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index);
            }
            self.unread.push(self.messages.recv_timeout(PATIENCE).unwrap());
        }
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        self.send(json!({ "id": id, "method": method, "params": params }));
        self.receive(|message| message["id"] == id && message["method"].is_null())
    }

    /// Gives its first diagnostics.
    pub fn open(&mut self, uri: &str, text: &str) -> Vec<Value> {
        let document = json!({ "uri": uri, "languageId": "cg", "version": 0, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        self.diagnostics(uri, json!(0))
    }

    fn change(&mut self, uri: &str, version: u32, changes: Value) {
        let params = json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": changes });
        self.notify("textDocument/didChange", params);
    }

    fn close(&mut self, uri: &str) {
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": uri } }));
    }

    fn diagnostics(&mut self, uri: &str, version: Value) -> Vec<Value> {
        let report = self.receive(|message| message["params"]["uri"] == uri && message["params"]["version"] == version);
        report["params"]["diagnostics"].as_array().unwrap().clone()
    }

    pub fn hover(&mut self, uri: &str, line: u32, character: u32) -> Value {
        let params = json!({ "textDocument": { "uri": uri }, "position": { "line": line, "character": character } });
        let answer = self.request("textDocument/hover", params);
        assert_eq!(answer["error"], Value::Null);
        answer["result"].clone()
    }

    fn exit_status(&mut self) -> Option<i32> {
        let end = std::iter::repeat_with(|| self.messages.recv_timeout(PATIENCE)).find_map(Result::err);
        assert_eq!(end, Some(RecvTimeoutError::Disconnected));
        self.server.wait().unwrap().code()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}

#[test]
fn a_mismatch_has_its_code_columns_and_origins() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a%20b%c3%a9%2B.cg");
    let [error] = &editor.open(&uri, MISMATCH)[..] else { panic!("expected one diagnostic") };
    assert_eq!((&error["code"], &error["severity"]), (&json!("shape-mismatch"), &json!(1)));
    assert_eq!(error["range"], range(1, 18, 23));
    let origins = error["relatedInformation"].as_array().unwrap();
    assert!(origins.len() >= 2 && origins.iter().all(|origin| origin["location"]["uri"] == uri), "{origins:?}");

    let hover = editor.hover(&editor.uri("a%20b%C3%A9+.cg"), 1, 22);
    assert_eq!(
        hover,
        json!({ "contents": { "kind": "markdown", "value": "```cg\nb: f32[M]\n```" }, "range": range(1, 22, 23) })
    );
}

#[test]
fn help_is_in_the_message_and_a_hint_is_tagged() {
    let mut editor = Editor::start(&[]);
    let found = editor.open(&editor.uri("a.cg"), "graph f() {\n    let unused = 1\n}\nTrue");
    assert_eq!(codes(&found), ["unused-name", "foreign-syntax"]);
    assert_eq!((&found[0]["severity"], &found[0]["tags"]), (&json!(4), &json!([1])));
    assert_holds(found[1]["message"].as_str().unwrap(), &["\nhelp: write `true`"]);
}

#[test]
fn edits_apply_in_order_and_closing_clears() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor.open(&uri, MISMATCH);
    editor.change(
        &uri,
        1,
        json!([{ "range": range(1, 11, 13), "text": "" }, { "range": range(1, 20, 21), "text": "a\n" }]),
    );
    let typed = "let c = zeros([2, 3]); c[missing]";
    for (column, character) in (0..).zip(typed.chars()) {
        editor.change(&uri, 2 + column, json!([{ "range": range(2, column, column), "text": character }]));
    }
    assert_holds(editor.hover(&uri, 2, 4)["contents"]["value"].as_str().unwrap(), &["c: f32[2, 3]"]);
    let found = editor.diagnostics(&uri, json!(1 + typed.len()));
    let errors: Vec<_> = found.iter().filter(|it| it["severity"] == 1).map(|it| &it["range"]).collect();
    assert_eq!(errors, [&range(2, 25, 32)]);

    editor.change(&uri, 100, json!([{ "text": "(" }]));
    assert_eq!(codes(&editor.diagnostics(&uri, json!(100))), ["syntax-error"]);
    editor.close(&uri);
    assert_eq!(codes(&editor.diagnostics(&uri, Value::Null)), [""; 0]);
    assert_eq!(editor.hover(&uri, 0, 0), Value::Null);
}

#[test]
fn an_importer_follows_its_import_in_the_editor_and_on_disk() {
    let layers = |size: u32| format!("graph first(x: f32[{size}]) {{ x[0] }}");
    let mut editor = Editor::start(&[("layers.cg", &layers(4))]);
    let (main, imported) = (editor.uri("main.cg"), editor.uri("layers.cg"));
    let found = editor.open(&main, "import \"layers.cg\"\nlayers.first(zeros([3]))");
    let origins = found[0]["relatedInformation"].as_array().unwrap();
    assert!(origins.iter().any(|origin| origin["location"]["uri"] == imported), "{origins:?}");

    editor.open(&imported, &layers(4));
    editor.change(&imported, 1, json!([{ "text": layers(3) }]));
    assert_eq!(codes(&editor.diagnostics(&main, json!(0))), [""; 0]);
    editor.close(&imported);
    assert_eq!(codes(&editor.diagnostics(&main, json!(0))), ["shape-mismatch"]);
    editor.folder.write("layers.cg", layers(3));
    editor.notify("workspace/didChangeWatchedFiles", json!({ "changes": [{ "uri": imported, "type": 2 }] }));
    assert_eq!(codes(&editor.diagnostics(&main, json!(0))), [""; 0]);
}

#[test]
fn an_untitled_buffer_imports_from_the_root() {
    let capabilities = json!({ "workspace": { "didChangeWatchedFiles": { "dynamicRegistration": true } } });
    let mut editor = Editor::with_capabilities(&[("sizes.cg", "## The *width*.\ndim D = 8")], capabilities);
    editor.receive(|message| message["method"] == "client/registerCapability");
    let uri = "untitled:Untitled-1";
    assert_eq!(codes(&editor.open(uri, "import \"sizes.cg\"\nzeros([sizes.D])")), [""; 0]);
    assert_eq!(
        editor.hover(uri, 1, 13)["contents"],
        json!({ "kind": "plaintext", "value": "dim D = 8\n\nThe *width*." })
    );
}

#[test]
fn stray_messages_and_deep_code_leave_it_working() {
    let mut editor = Editor::start(&[]);
    let uri = editor.uri("a.cg");
    editor.change(&uri, 1, json!([{ "text": "never opened" }]));
    editor.close(&uri);
    assert_eq!(editor.request("textDocument/hover", json!({}))["error"]["code"], -32602);
    assert_eq!(editor.request("no/such", json!({}))["error"]["code"], -32601);
    let deep = format!("let a = ones([2])\n{}a{}{}", "(".repeat(128), " + a".repeat(1000), ")".repeat(128));
    assert_eq!(codes(&editor.open(&uri, &deep)), [""; 0]);
    editor.change(&uri, 2, json!([{ "range": range(99, 7, 3), "text": "\nlet b = a" }]));
    assert_eq!(editor.hover(&uri, 99, 99), Value::Null);
    assert_holds(editor.hover(&uri, 2, 4)["contents"]["value"].as_str().unwrap(), &["b: f32[2]"]);
}

#[test]
fn it_exits_while_stdin_is_open_and_says_whether_it_was_shut_down() {
    let mut editor = Editor::start(&[]);
    editor.send(json!({ "id": "last", "method": "shutdown", "params": null }));
    editor.notify("exit", Value::Null);
    let answer = editor.receive(|message| message["id"] == "last");
    assert_eq!(answer, json!({ "jsonrpc": "2.0", "id": "last", "result": null }));
    assert_eq!(editor.exit_status(), Some(0));

    let mut editor = Editor::start(&[]);
    editor.notify("exit", Value::Null);
    assert_eq!(editor.exit_status(), Some(1));

    let mut editor = Editor::start(&[]);
    editor.server.stdin = None;
    assert_eq!(editor.exit_status(), Some(1));
}
