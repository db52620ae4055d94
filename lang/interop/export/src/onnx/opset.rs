//! The versions of ONNX that can be written.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use cg_source::{Code, Diagnostic, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opset(pub(crate) i64);

impl Opset {
    pub(crate) const VERSIONS: RangeInclusive<i64> = 11..=29;

    /// That of the first release of ONNX with this opset, so that runtimes as old as that can read the model.
    pub(crate) fn ir_version(self) -> i64 {
        const FIRST_OPSETS: [i64; 8] = [12, 15, 19, 21, 23, 24, 25, 28];
        6 + FIRST_OPSETS.iter().filter(|&&first| first <= self.0).count() as i64
    }

    /// The refusal of `what`, if this opset is before `version`.
    pub(crate) fn require(self, version: i64, what: &str, span: Span) -> Option<Diagnostic> {
        let refusal = || Diagnostic::new(Code::Unsupported, span, format!("{what} cannot be exported at opset {self}"));
        (self.0 < version).then(|| refusal().help(format!("ONNX has it from `--opset {version}`")))
    }
}

/// The first with `Gelu`.
impl Default for Opset {
    fn default() -> Opset {
        Opset(20)
    }
}

impl FromStr for Opset {
    type Err = String;

    fn from_str(text: &str) -> Result<Opset, String> {
        let version = text.parse().ok().filter(|version| Opset::VERSIONS.contains(version));
        let (first, last) = Opset::VERSIONS.into_inner();
        version.map(Opset).ok_or_else(|| format!("cg writes opsets {first} to {last}"))
    }
}

impl fmt::Display for Opset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
