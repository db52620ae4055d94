//! The one diagnostic value that the command, the REPL and the server all render.

use crate::{Code, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Hint,
    Warning,
    Error,
}

/// Made with `At` as [`Span`], and mapped to [`Location`](crate::Location) to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic<At = Span> {
    pub code: Code,
    pub at: At,
    pub message: String,
    /// Where the things that the message names came from; for a run-time error, the chain of calls.
    pub labels: Vec<Label<At>>,
    pub help: Option<String>,
    pub fix: Option<Fix<At>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label<At = Span> {
    pub at: At,
    pub message: String,
}

/// Edits that mend the mistake as the diagnostic's help describes.
pub type Fix<At = Span> = Vec<(At, Edit)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Replace(String),
    Surround { before: String, after: String },
}

impl Edit {
    /// The text that takes the place of `old`.
    pub fn apply(&self, old: &str) -> String {
        match self {
            Edit::Replace(new) => new.clone(),
            Edit::Surround { before, after } => format!("{before}{old}{after}"),
        }
    }
}

impl<At> Diagnostic<At> {
    pub fn new(code: Code, at: At, message: impl Into<String>) -> Self {
        Diagnostic { code, at, message: message.into(), labels: Vec::new(), help: None, fix: None }
    }

    pub fn severity(&self) -> Severity {
        self.code.severity()
    }

    pub fn is_error(&self) -> bool {
        self.severity() == Severity::Error
    }

    pub fn label(mut self, at: At, message: impl Into<String>) -> Self {
        self.labels.push(Label { at, message: message.into() });
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn replace(self, at: At, text: impl Into<String>) -> Self {
        self.edit(at, Edit::Replace(text.into()))
    }

    pub fn surround(self, at: At, before: impl Into<String>, after: impl Into<String>) -> Self {
        self.edit(at, Edit::Surround { before: before.into(), after: after.into() })
    }

    fn edit(mut self, at: At, edit: Edit) -> Self {
        self.fix.get_or_insert_default().push((at, edit));
        self
    }

    pub fn map<To>(self, mut convert: impl FnMut(At) -> To) -> Diagnostic<To> {
        Diagnostic {
            code: self.code,
            at: convert(self.at),
            message: self.message,
            labels: self.labels.into_iter().map(|it| Label { at: convert(it.at), message: it.message }).collect(),
            help: self.help,
            fix: self.fix.map(|edits| edits.into_iter().map(|(at, edit)| (convert(at), edit)).collect()),
        }
    }
}
