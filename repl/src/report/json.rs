//! The rows of `--format json`. Their fields are a stable interface.

use cg_render::report::{Files, severity_name};
use cg_source::{Diagnostic, Location};
use serde::Serialize;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Row<'a> {
    Diagnostic {
        #[serde(flatten)]
        at: Extent,
        severity: &'static str,
        code: &'static str,
        message: &'a str,
        labels: Vec<Label<'a>>,
        help: Option<&'a str>,
    },
    Type {
        file: &'a str,
        line: usize,
        name: &'a str,
        #[serde(rename = "type")]
        ty: &'a str,
    },
    Test {
        file: &'a str,
        line: usize,
        name: &'a str,
    },
    TypeInfo {
        cg: &'a str,
        mlir: Option<&'a str>,
        dialect: Option<&'a str>,
        width: Option<u32>,
        is: &'a [&'a str],
        promotes_to: &'a [String],
    },
    /// A figure is a number, a formula, or null if only the run knows it.
    Info {
        name: &'a str,
        parameters: Option<serde_json::Value>,
        bytes: Option<serde_json::Value>,
        flops: Option<serde_json::Value>,
        peak_bytes: Option<serde_json::Value>,
    },
    Diff {
        name: &'a str,
        other: &'a str,
        file: &'a str,
        line: Option<usize>,
        steps: &'a [u64],
        error: f64,
        agrees: bool,
    },
    Bench {
        runs: usize,
        median_ms: f64,
        min_ms: f64,
        load_ms: f64,
    },
    Profile {
        file: &'a str,
        line: usize,
        #[serde(flatten)]
        timing: Timing,
    },
    ProfileOperation {
        name: &'a str,
        #[serde(flatten)]
        timing: Timing,
    },
    ProfileCall {
        graph: &'a str,
        file: &'a str,
        line: usize,
        #[serde(flatten)]
        timing: Timing,
    },
    Validation {
        #[serde(flatten)]
        scores: Scores,
        findings: Vec<Finding<'a>>,
        paths: &'a [String],
    },
}

#[derive(Serialize, Clone, Copy)]
pub struct Scores {
    pub compatibility: f64,
    pub portability: f64,
    pub stability: f64,
    pub performance_consistency: f64,
}

#[derive(Serialize)]
pub struct Finding<'a> {
    #[serde(flatten)]
    at: Extent,
    code: &'static str,
    message: &'a str,
}

#[derive(Serialize)]
pub struct Extent {
    file: String,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

#[derive(Serialize)]
pub struct Label<'a> {
    #[serde(flatten)]
    at: Extent,
    message: &'a str,
}

impl<'a> Row<'a> {
    pub(super) fn diagnostic(diagnostic: &'a Diagnostic<Location>, files: &mut Files) -> Row<'a> {
        let labels = diagnostic.labels.iter();
        Row::Diagnostic {
            at: Extent::of(&diagnostic.at, files),
            severity: severity_name(diagnostic.severity()),
            code: diagnostic.code.name(),
            message: &diagnostic.message,
            labels: labels.map(|label| Label { at: Extent::of(&label.at, files), message: &label.message }).collect(),
            help: diagnostic.help.as_deref(),
        }
    }

    pub fn say(&self) {
        let row = serde_json::to_string(self).expect("a row has only text and numbers in it");
        crate::terminal::say(crate::terminal::harmless_json(&row));
    }
}

impl Scores {
    pub fn named(self) -> [(&'static str, f64); 4] {
        [
            ("compatibility", self.compatibility),
            ("portability", self.portability),
            ("stability", self.stability),
            ("performance_consistency", self.performance_consistency),
        ]
    }
}

impl<'a> Finding<'a> {
    pub(super) fn of(diagnostic: &'a Diagnostic<Location>, files: &mut Files) -> Finding<'a> {
        Finding { at: Extent::of(&diagnostic.at, files), code: diagnostic.code.name(), message: &diagnostic.message }
    }
}

impl Extent {
    fn of(at: &Location, files: &mut Files) -> Extent {
        let file = files.get(&at.source);
        let (start, end) = (file.lines.position(at.range.start), file.lines.position(at.range.end));
        Extent {
            file: file.name.clone(),
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Timing {
    pub ms: f64,
    pub backward_ms: f64,
    pub share: f64,
    pub gflops: f64,
}
