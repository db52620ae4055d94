//! Tells the user of diagnostics: as text on stderr, or as JSON on stdout.

mod json;
mod profile;

use std::sync::Arc;

use cg_check::{Binding, Signature};
use cg_driver::Error;
use cg_render::report::{Files, render};
use cg_source::wording::count;
use cg_source::{Code, Diagnostic, Location, Severity, Source, quoted};
use json::Finding;
pub use json::{Row, Scores};

use crate::arguments::Format;
use crate::stop::{Outcome, Stop};
use crate::terminal::{Screen, complain, remark, say};

#[derive(Default)]
pub struct Reporter {
    format: Format,
    files: Files,
    errors: usize,
    warnings: usize,
}

impl Reporter {
    pub fn new(format: Format) -> Reporter {
        Reporter { format, ..Reporter::default() }
    }

    pub fn report(&mut self, diagnostic: &Diagnostic<Location>) {
        self.errors += usize::from(diagnostic.is_error());
        self.warnings += usize::from(diagnostic.severity() == Severity::Warning);
        match self.format {
            Format::Json => Row::diagnostic(diagnostic, &mut self.files).say(),
            Format::Text if diagnostic.severity() == Severity::Hint => {}
            Format::Text => remark(render(diagnostic, &mut self.files, Screen::stderr())),
        }
    }

    /// Fails if any is an error.
    pub fn report_all(&mut self, diagnostics: &[Diagnostic<Location>]) -> Outcome {
        diagnostics.iter().for_each(|diagnostic| self.report(diagnostic));
        if diagnostics.iter().any(Diagnostic::is_error) { Err(Stop::Failed) } else { Ok(()) }
    }

    /// Reports what [`Sources::check`](cg_driver::Sources::check) found.
    pub fn checked(&mut self, checked: cg_driver::Result<Vec<Diagnostic<Location>>>) -> Outcome {
        let warnings = checked.map_err(|error| self.fail(error))?;
        self.report_all(&warnings)
    }

    pub fn fail(&mut self, error: Error) -> Stop {
        match error {
            Error::Misuse(message) => return Stop::misuse(message),
            Error::Failure(message) => complain(message),
            Error::Diagnostics(all) => all.iter().for_each(|diagnostic| self.report(diagnostic)),
            Error::Unreadable(path, reason) => {
                let message = format!("cannot read {}: {reason}", path.display());
                if self.format == Format::Json {
                    let at = Location { source: Arc::new(Source::new(path, "")), range: 0..0 };
                    self.report(&Diagnostic::new(Code::UnreadableFile, at, message));
                } else {
                    self.errors += 1;
                    complain(message);
                }
            }
        }
        Stop::Failed
    }

    pub fn binding(&mut self, binding: &Binding) {
        let file = self.files.get(&binding.at.source);
        let (line, ty) = (file.lines.position(binding.at.range.start).line, binding.ty.to_string());
        match self.format {
            Format::Json => Row::Type { file: &file.name, line, name: &binding.name, ty: &ty }.say(),
            Format::Text => say(format!("{}:{line}: {}: {ty}", file.name, quoted(&binding.name))),
        }
    }

    /// In JSON they are part of the graph's type, and so are given only with the other `types`.
    pub fn requirements(&mut self, graph: &Signature, at: &Location, types: bool) {
        let file = self.files.get(&at.source);
        let line = file.lines.position(at.range.start).line;
        let all = graph.requirements.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        match self.format {
            Format::Json if types => {
                Row::Type { file: &file.name, line, name: &graph.name, ty: &format!("graph {graph} requires {all}") }
                    .say();
            }
            Format::Json => {}
            Format::Text => say(format!("{}:{line}: {} requires {all}", file.name, graph.name)),
        }
    }

    /// Reports the findings, and returns whether that included the scores, as it does in JSON.
    pub fn validation(&mut self, scores: Scores, paths: &[String], findings: &[Diagnostic<Location>]) -> bool {
        match self.format {
            Format::Text => findings.iter().for_each(|finding| self.report(finding)),
            Format::Json => {
                let findings = findings.iter().map(|finding| Finding::of(finding, &mut self.files)).collect();
                Row::Validation { scores, findings, paths }.say();
            }
        }
        self.format == Format::Json
    }

    /// Fails if any error has been reported.
    pub fn verdict(&self) -> Outcome {
        if self.errors > 0 { Err(Stop::Failed) } else { Ok(()) }
    }

    /// As [`Reporter::verdict`], after counting the reports if there were several.
    pub fn conclude(&self) -> Outcome {
        if self.format == Format::Text && self.errors + self.warnings > 1 {
            let counts =
                [(self.errors, "error"), (self.warnings, "warning")].into_iter().filter(|(number, _)| *number > 0);
            remark(counts.map(|(number, noun)| count(number, noun)).collect::<Vec<_>>().join(", "));
        }
        self.verdict()
    }
}
