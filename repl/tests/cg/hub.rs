//! `hf://` paths, against a hub of the test's own on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::{Sandbox, assert_holds};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const CONTENTS: &str = r#"{"n": 3}"#;
/// From `sha256sum`.
const HASH: &str = "389d42d9a5766a33e43c9a95fe1e7555f2896ab790b0ec7e2c9dd552b9d4a44a";
pub const SOURCE: &str = "let config = load(\"hf://o/m/config.json\")\nprint(config.n)\n";

/// Keeps the head of each request.
pub struct Server {
    address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` is given a request's first line, and gives the status, any headers, a blank line and the body.
    fn new(answer: impl Fn(&str) -> String + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                requests.lock().unwrap().push(head.join("\n"));
                let response = answer(&head[0]).replacen('\n', "\nConnection: close\n", 1).replace('\n', "\r\n");
                _ = write!(&stream, "HTTP/1.1 {response}");
            }
        });
        server
    }

    /// It describes [`CONTENTS`] as `o/m/config.json`, and sends `body`.
    fn sending(body: &'static str) -> Server {
        Server::new(move |request| match request {
            _ if !request.contains("/config.json") => format!("404 Not Found\nX-Repo-Commit: {COMMIT}\n\n"),
            _ => {
                let headers = format!("X-Repo-Commit: {COMMIT}\nETag: \"{HASH}\"\nContent-Length: {}", CONTENTS.len());
                format!("200 OK\n{headers}\n\n{}", if request.starts_with("GET") { body } else { "" })
            }
        })
    }

    pub fn sound() -> Server {
        Server::sending(CONTENTS)
    }

    pub fn client(&self) -> Sandbox {
        let mut sandbox = Sandbox::with(&[("main.cg", SOURCE)]);
        self.serve(&mut sandbox);
        sandbox
    }

    fn serve(&self, sandbox: &mut Sandbox) {
        for (variable, value) in [("HF_ENDPOINT", &*self.address), ("HF_HUB_OFFLINE", "0"), ("NO_PROXY", "*")] {
            sandbox.set(variable, value);
        }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

#[test]
fn a_run_downloads_once_into_the_shared_cache_and_a_check_never() {
    let hub = Server::sound();
    let sandbox = hub.client();
    sandbox.cg(&["check", "main.cg"]).fails(1, &["hf://o/m/config.json", "cg fetch"]);
    assert_eq!(hub.requests().len(), 0);
    assert_eq!(sandbox.run(SOURCE).fails(0, &["downloading hf://o/m/config.json"]).stdout, "3\n");
    let cached = |path: &str| sandbox.read(&format!("cache/huggingface/hub/models--o--m/{path}"));
    assert_eq!(cached("refs/main"), COMMIT);
    assert_eq!([cached(&format!("blobs/{HASH}")), cached(&format!("snapshots/{COMMIT}/config.json"))], [CONTENTS; 2]);

    let asked = hub.requests().len();
    assert_eq!(sandbox.run(&SOURCE.replace("o/m", &format!("o/m@{COMMIT}"))).output(), "3\n");
    assert_eq!(hub.requests().len(), asked);
}

#[test]
fn fetch_gets_what_a_program_and_its_imports_name() {
    let sandbox = Server::sound().client();
    sandbox.write("outer.cg", "import \"main.cg\"");
    assert_holds(&sandbox.cg(&["fetch", "outer.cg"]).output(), &["1 file"]);
    sandbox.cg(&["check", "main.cg"]).output();
    sandbox.cg(&["fetch", "hf://o/m/absent.json"]).fails(1, &["absent.json", "no such file"]);
    assert_eq!(sandbox.run("print(exists(\"hf://o/m/absent.json\"))").output(), "false\n");
}

#[test]
fn a_broken_download_leaves_nothing_and_the_next_run_mends_it() {
    for (body, cause) in [(r#"{"n""#, "broke off"), (r#"{"n": 4}"#, "hash")] {
        let mut sandbox = Server::sending(body).client();
        sandbox.run(SOURCE).fails(1, &["config.json", cause]);
        let blobs = std::fs::read_dir(sandbox.path("cache/huggingface/hub/models--o--m/blobs")).unwrap();
        assert_eq!(blobs.count(), 0);
        Server::sound().serve(&mut sandbox);
        assert_eq!(sandbox.run(SOURCE).output(), "3\n");
    }
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let storage = Server::sound();
    let location = format!("{}/config.json", storage.address);
    let hub = Server::new(move |_| {
        format!(
            "302 Found\nLocation: {location}\nX-Repo-Commit: {COMMIT}\nX-Linked-ETag: \"{HASH}\"\nContent-Length: 0\n\n"
        )
    });
    let mut sandbox = hub.client();
    sandbox.set("HF_TOKEN", "secret");
    assert_eq!(sandbox.run(SOURCE).output(), "3\n");
    assert!(hub.requests().iter().all(|request| request.contains("Bearer secret")));
    assert!(matches!(&storage.requests()[..], [only] if !only.contains("secret")));
}

#[test]
fn a_refusal_and_being_offline_are_explained() {
    let hub = Server::new(|_| "401 Unauthorized\n\n".to_owned());
    let mut sandbox = hub.client();
    sandbox.set("HF_HUB_OFFLINE", "1");
    sandbox.run(SOURCE).fails(1, &["HF_HUB_OFFLINE"]);
    assert_eq!(hub.requests().len(), 0);
    hub.client().run(SOURCE).fails(1, &["HF_TOKEN"]);
}
