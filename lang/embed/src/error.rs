//! Diagnostics, as a host sees them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_kernels::TensorError;
use cg_render::report::{Files, render};
use cg_render::terminal::Screen;
use cg_source::{Code, Location, Severity};

use crate::component::Fault;

/// Why something failed: at least one error, and any warnings that came with it.
///
/// It displays as the `cg` command reports it, without colour. If a component failed, that is its
/// [`source`](std::error::Error::source).
///
/// ```
/// let error = cg_embed::Program::compile("add.cg", "graph add(a: f32[N], b: f32[M]) { a + b }").unwrap_err();
/// assert_eq!(error.code(), "shape-mismatch");
/// assert_eq!(error.diagnostics()[0].position().map(|at| at.line()), Some(1));
/// assert!(error.to_string().starts_with("error[shape-mismatch]: "));
/// ```
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// One error or warning. It displays as the `cg` command reports it, without colour.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    code: Code,
    message: String,
    position: Option<Position>,
    python: Option<Position>,
    rendered: String,
}

/// Where a [`Diagnostic`] starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    file: PathBuf,
    line: usize,
    column: usize,
}

impl Error {
    /// One that has no source location.
    pub(crate) fn new(code: Code, message: String) -> Error {
        let rendered = format!("error[{}]: {message}", code.name());
        Error { diagnostics: vec![Diagnostic { code, message, position: None, python: None, rendered }], source: None }
    }

    pub(crate) fn of_kernel(error: TensorError) -> Error {
        Error::new(error.code, error.message)
    }

    pub(crate) fn of_driver(error: cg_driver::Error) -> Error {
        match error {
            cg_driver::Error::Unreadable(path, reason) => {
                Error::new(Code::UnreadableFile, format!("cannot read {}: {reason}", path.display()))
            }
            cg_driver::Error::Diagnostics(all) => Error::located(all),
            cg_driver::Error::Misuse(message) => Error::new(Code::UnknownName, message),
            cg_driver::Error::Failure(message) => Error::new(Code::BadArguments, message),
        }
    }

    pub(crate) fn located(diagnostics: impl IntoIterator<Item = cg_source::Diagnostic<Location>>) -> Error {
        Error { diagnostics: Diagnostic::all(diagnostics), source: None }
    }

    pub(crate) fn caused_by(self, fault: Option<Fault>) -> Error {
        Error { source: fault.map(Arc::from), ..self }
    }

    pub(crate) fn first(&self) -> &Diagnostic {
        self.diagnostics.iter().find(|diagnostic| diagnostic.is_error()).expect("an `Error` holds an error")
    }

    /// The [code](Diagnostic::code) of its first error.
    pub fn code(&self) -> &'static str {
        self.first().code()
    }

    /// Its errors and warnings, in the order in which the command reports them.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl Diagnostic {
    /// All but the hints, which only editors show.
    pub(crate) fn all(diagnostics: impl IntoIterator<Item = cg_source::Diagnostic<Location>>) -> Vec<Diagnostic> {
        let mut files = Files::default();
        let shown = diagnostics.into_iter().filter(|diagnostic| diagnostic.severity() != Severity::Hint);
        let convert = |diagnostic: cg_source::Diagnostic<Location>| {
            let Location { source, range } = &diagnostic.at;
            let start = files.get(source).lines.position(range.start);
            let python = diagnostic.origin().and_then(|origin| origin.provenance.python.as_ref());
            Diagnostic {
                python: python.map(|it| Position { file: it.file.clone().into(), line: it.line, column: 1 }),
                rendered: render(&diagnostic, &mut files, Screen::PLAIN).trim_end().to_owned(),
                position: Some(Position { file: source.path.clone(), line: start.line, column: start.column }),
                code: diagnostic.code,
                message: diagnostic.message,
            }
        };
        shown.map(convert).collect()
    }

    /// Its name, such as `shape-mismatch`, which `cg explain` takes. Codes never change; messages may.
    pub fn code(&self) -> &'static str {
        self.code.name()
    }

    /// Whether it is an error, and not a warning.
    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    /// What is wrong, without the place, the labels or the help.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it is, unless it is about no source, as a tensor with too few elements is.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// For a node of a model from PyTorch's dynamo exporter, the line of Python that it comes from.
    pub fn python_position(&self) -> Option<&Position> {
        self.python.as_ref()
    }
}

impl Position {
    /// The file, by the path that it was opened or imported with.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column, from 1, in characters.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reports: Vec<&str> = self.diagnostics.iter().map(|diagnostic| diagnostic.rendered.as_str()).collect();
        f.write_str(&reports.join("\n\n"))
    }
}

/// The same as `Display`, so that `unwrap` and `main` show a report.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}
