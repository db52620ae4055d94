//! The thread that owns the documents. It does jobs in order, and checks files when there is nothing else to do.

use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use cg_check::{CancellationToken, STACK_BYTES};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tower_lsp::jsonrpc;
use tower_lsp::lsp_types::{Diagnostic, PublishDiagnosticsParams as Report, Url};

use crate::diagnostics::Translator;
use crate::documents::{Document, Documents};
use crate::files::Files;

enum Job {
    Change(Box<dyn FnOnce(&mut Documents) + Send>),
    Question(Box<dyn FnOnce(&Documents) + Send>),
}

/// Cancels the latest check, if that is still running.
type Brake = Arc<Mutex<CancellationToken>>;

pub struct Worker(Arc<(mpsc::Sender<Job>, Brake)>);

impl Worker {
    /// Also gives the diagnostics to publish, in order.
    pub fn spawn() -> io::Result<(Worker, UnboundedReceiver<Report>)> {
        let ((sender, jobs), (reports, receiver)) = (mpsc::channel(), unbounded_channel());
        let brake = Brake::default();
        let sender = Arc::new((sender, brake.clone()));
        // Weak, so that the thread ends with the worker.
        let waker = Arc::downgrade(&sender);
        let files = Files::new(move || {
            waker.upgrade().into_iter().for_each(|it| Worker(it).change(Documents::read_disk_again))
        });
        std::thread::Builder::new().name("analysis".into()).stack_size(STACK_BYTES).spawn(|| {
            Work {
                jobs,
                brake,
                documents: Documents::new(files),
                publisher: Publisher { reports, published: HashMap::new() },
            }
            .run();
        })?;
        Ok((Worker(sender), receiver))
    }

    pub fn change(&self, change: impl FnOnce(&mut Documents) + Send + 'static) {
        let (jobs, brake) = &*self.0;
        // Under the lock, so that no check starts between the two and is cancelled by a change that it has seen.
        let brake = brake.lock().unwrap_or_else(PoisonError::into_inner);
        _ = jobs.send(Job::Change(Box::new(change)));
        brake.cancel();
    }

    /// The question is queued at once, not when the answer is awaited.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Documents) -> T + Send + 'static,
    ) -> impl Future<Output = jsonrpc::Result<T>> {
        let (reply, answer) = oneshot::channel();
        _ = self.0.0.send(Job::Question(Box::new(|documents| {
            // A request that the client cancels drops `answer`.
            if !reply.is_closed() {
                _ = reply.send(question(documents));
            }
        })));
        // A panic drops `reply`.
        async { answer.await.map_err(|_| jsonrpc::Error::internal_error()) }
    }

    /// As [`Worker::ask`], for a question that reads [`Documents::project`].
    pub fn ask_of_project<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Documents) -> T + Send + 'static,
    ) -> impl Future<Output = jsonrpc::Result<T>> {
        self.change(Documents::read_project);
        self.ask(question)
    }
}

struct Work {
    jobs: mpsc::Receiver<Job>,
    brake: Brake,
    documents: Documents,
    publisher: Publisher,
}

impl Work {
    fn run(mut self) {
        let mut is_checked = true;
        loop {
            let interruption = if is_checked { None } else { self.check().err() };
            is_checked = interruption.is_none();
            let Some(job) = interruption.or_else(|| self.jobs.recv().ok()) else { return };
            match job {
                Job::Question(question) => _ = catch_unwind(AssertUnwindSafe(|| question(&self.documents))),
                Job::Change(change) => {
                    if catch_unwind(AssertUnwindSafe(|| change(&mut self.documents))).is_err() {
                        self.documents.start_afresh();
                    }
                    self.publisher.clear_closed(&self.documents);
                    is_checked = false;
                }
            }
        }
    }

    /// Checks every open file, unless a job comes first. Starting over is cheap, as finished items are remembered.
    fn check(&mut self) -> Result<(), Job> {
        let yield_to_job = || self.jobs.try_recv().map_or(Ok(()), Err);
        let (analysis, token) = self.documents.analysis().cancellable();
        *self.brake.lock().unwrap_or_else(PoisonError::into_inner) = token;
        let mut translator = Translator::new(&self.documents);
        for document in self.documents.latest_first() {
            yield_to_job()?;
            let Some(file) = document.file else { continue };
            let mut diagnostics = Vec::new();
            // The prelude's text is valid only in the prelude.
            let items = if document.is_library_copy { &[] } else { self.documents.analysis().items(file) };
            let check = |&item| {
                yield_to_job()?;
                let found = translator.item(&analysis, item);
                found
                    .map(|it| diagnostics.extend(it))
                    .ok_or_else(|| self.jobs.recv().expect("a change has cancelled it"))
            };
            analysis.with_help_on(items, || items.iter().try_for_each(check))?;
            diagnostics.extend(crate::assist::values::faults(&self.documents, document));
            self.publisher.publish(document, diagnostics);
        }
        Ok(())
    }
}

struct Publisher {
    reports: UnboundedSender<Report>,
    published: HashMap<Url, Report>,
}

impl Publisher {
    /// Sends nothing if the client already has this report.
    fn publish(&mut self, document: &Document, diagnostics: Vec<Diagnostic>) {
        let report = Report { uri: document.uri.clone(), diagnostics, version: Some(document.version) };
        if self.published.get(&report.uri) != Some(&report) {
            self.published.insert(report.uri.clone(), report.clone());
            _ = self.reports.send(report);
        }
    }

    fn clear_closed(&mut self, documents: &Documents) {
        for (uri, _) in self.published.extract_if(|uri, _| documents.get(uri).is_none()) {
            _ = self.reports.send(Report { uri, diagnostics: Vec::new(), version: None });
        }
    }
}

#[cfg(test)]
mod tests {
    use tower_lsp::lsp_types::TextDocumentItem;

    use super::*;

    #[tokio::test]
    async fn a_panic_fails_one_job_and_loses_no_text() {
        let (worker, _reports) = Worker::spawn().unwrap();
        let uri = Url::parse("untitled:a").unwrap();
        let document = TextDocumentItem::new(uri.clone(), "cg".into(), 0, "let a = 1".into());
        worker.change(|documents| documents.open(document));
        assert_eq!(worker.ask::<()>(|_| panic!("in a question")).await, Err(jsonrpc::Error::internal_error()));
        worker.change(|_| panic!("in a change"));
        let text =
            worker.ask(move |documents| Some(documents.analysis().source(documents.get(&uri)?.file?).text.clone()));
        assert_eq!(text.await, Ok(Some("let a = 1".to_owned())));
    }

    #[test]
    fn a_change_cuts_short_the_check_of_an_item() {
        let mut documents = Documents::new(Files::new(|| ()));
        let uri = Url::parse("untitled:a").unwrap();
        documents.open(TextDocumentItem::new(uri.clone(), "cg".into(), 0, "graph f() { missing }".into()));
        let ((analysis, token), (jobs, _queue)) = (documents.analysis().cancellable(), mpsc::channel());
        let item = analysis.items(documents.get(&uri).unwrap().file.unwrap())[0];
        Worker(Arc::new((jobs, Arc::new(token.into())))).change(|_| ());
        assert_eq!(Translator::new(&documents).item(&analysis, item), None);
        assert_eq!(Translator::new(&documents).item(documents.analysis(), item).unwrap().len(), 1);
    }

    #[tokio::test]
    async fn a_cancelled_question_is_never_worked_on() {
        let (worker, _reports) = Worker::spawn().unwrap();
        let ((release, held), (work, done)) = (mpsc::channel::<()>(), mpsc::channel());
        worker.change(move |_| _ = held.recv());
        drop(worker.ask(move |_| work.send(())));
        drop(release);
        assert_eq!(done.recv(), Err(mpsc::RecvError));
    }
}
