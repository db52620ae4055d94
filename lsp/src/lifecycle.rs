//! Works around tower-lsp, which refuses a `shutdown` that has `params` and an `initialize` with a value that it
//! does not know, rewrites URIs, and outlives `exit` while stdin is open.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use serde_json::{Value, json};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::Notify;
use tower_lsp::jsonrpc::{Error, Request, Response};
use tower_lsp::{LanguageServer, LspService};
use tower_service::Service;

use crate::input::REFUSED;
use crate::spellings::Spellings;

#[derive(Clone, Default)]
pub struct Lifecycle(Arc<State>);

#[derive(Default)]
struct State {
    shut_down: AtomicBool,
    exited: AtomicBool,
    input_ended: Notify,
    spellings: Mutex<Spellings>,
}

impl State {
    fn spellings(&self) -> MutexGuard<'_, Spellings> {
        self.spellings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A service or an input that takes part in a [`Lifecycle`].
pub struct Watched<T> {
    inner: T,
    state: Arc<State>,
}

impl Lifecycle {
    pub fn service<S>(&self, inner: LspService<S>) -> Watched<LspService<S>> {
        Watched { inner, state: self.0.clone() }
    }

    /// It ends at `exit`, so that the server writes its last answers and returns.
    pub fn input<R: AsyncRead>(&self, inner: R) -> Watched<R> {
        Watched { inner, state: self.0.clone() }
    }

    /// With each URI as the client spells it.
    pub fn respelled(&self, mut message: Value) -> Value {
        self.0.spellings().restore(&mut message);
        message
    }

    pub async fn ended(&self) {
        self.0.input_ended.notified().await;
    }

    pub fn was_shut_down(&self) -> bool {
        self.0.shut_down.load(Ordering::Relaxed)
    }
}

impl<S: LanguageServer> Service<Request> for Watched<LspService<S>> {
    type Response = Option<Response>;
    type Error = <LspService<S> as Service<Request>>::Error;
    type Future = <LspService<S> as Service<Request>>::Future;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        // `exit` is not passed on, as it would cancel the answers that are yet to be written.
        if request.method() == "exit" || self.state.exited.load(Ordering::Relaxed) {
            self.state.exited.store(true, Ordering::Relaxed);
            return Box::pin(async { Ok(None) });
        }
        let params = request.params().unwrap_or(&Value::Null);
        let request = match (request.method(), request.id().cloned()) {
            (REFUSED, Some(id)) => {
                let error = serde_json::from_value(params.clone()).unwrap_or_else(|_| Error::invalid_request());
                return Box::pin(async { Ok(Some(Response::from_error(id, error))) });
            }
            ("initialize", Some(id)) => {
                let untyped = json!({ "capabilities": {}, "initializationOptions": params });
                Request::build("initialize").id(id).params(untyped).finish()
            }
            ("shutdown", Some(id)) => {
                self.state.shut_down.store(true, Ordering::Relaxed);
                Request::build("shutdown").id(id).finish()
            }
            ("textDocument/didOpen", _) if let Some(uri) = params["textDocument"]["uri"].as_str() => {
                self.state.spellings().note(uri);
                request
            }
            _ => request,
        };
        let (answer, lifecycle) = (self.inner.call(request), Lifecycle(self.state.clone()));
        Box::pin(async move {
            let Some((id, result)) = answer.await?.map(Response::into_parts) else { return Ok(None) };
            Ok(Some(Response::from_parts(id, result.map(|result| lifecycle.respelled(result)))))
        })
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        if !self.state.exited.load(Ordering::Relaxed) {
            ready!(Pin::new(&mut self.inner).poll_read(context, buffer))?;
        }
        if buffer.filled().len() == filled {
            self.state.input_ended.notify_one();
        }
        Poll::Ready(Ok(()))
    }
}
