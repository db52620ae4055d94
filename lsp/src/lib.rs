//! The language server. Internal to cg, with no stable API.
//!
//! Handlers only queue jobs, in the order that their messages came. One thread owns the workspace and runs them, so
//! edits are never reordered, and never wait for a snapshot.

mod assist;
mod capabilities;
mod diagnostics;
mod documents;
mod files;
mod folders;
mod handlers;
mod hover;
mod input;
mod library;
mod lifecycle;
mod lines;
mod locator;
mod navigate;
mod spellings;
mod worker;

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};
use tower_lsp::lsp_types::notification::{Notification, PublishDiagnostics};
use tower_lsp::{LspService, Server};

use handlers::Handlers;
use input::Input;
use lifecycle::Lifecycle;
use worker::Worker;

/// How long answers in progress may delay the end of the process.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// Diagnostics as JSON, in which a URI can have any spelling.
enum Publish {}

impl Notification for Publish {
    type Params = Value;
    const METHOD: &'static str = PublishDiagnostics::METHOD;
}

/// Serves one client on stdin and stdout. Success means that it asked for `shutdown` before it left.
pub fn serve() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: the language server cannot start: {error}");
        ExitCode::FAILURE
    })
}

fn run() -> std::io::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (worker, mut reports) = Worker::spawn()?;
    let (service, socket) = LspService::new(|client| Handlers::new(client, worker));
    let (input, lifecycle) = (Input::stdin()?, Lifecycle::default());
    let (client, spellings) = (service.inner().client.clone(), lifecycle.clone());
    runtime.spawn(async move {
        while let Some(report) = reports.recv().await {
            client.send_notification::<Publish>(spellings.respelled(json!(report))).await;
        }
    });

    runtime.block_on(async {
        let server = Server::new(lifecycle.input(input), tokio::io::stdout(), socket);
        // With any limit, a cancellation could wait behind the very requests that it cancels.
        let server = server.concurrency_level(usize::MAX);
        let grace_period = async {
            lifecycle.ended().await;
            tokio::time::sleep(LAST_ANSWERS).await;
        };
        tokio::select! {
            () = server.serve(lifecycle.service(service)) => {}
            () = grace_period => {}
        }
    });
    // Dropping the runtime would wait for a write to stdout that may never return.
    runtime.shutdown_background();
    Ok(if lifecycle.was_shut_down() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
