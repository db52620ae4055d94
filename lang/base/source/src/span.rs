//! Where things are. The solver counts in tokens, so that spacing and comments never reach it; only reports count bytes.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// A half-open range of one item's tokens. An empty span is the point just after the token before `start`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TokenSpan {
    pub start: u32,
    pub end: u32,
}

impl TokenSpan {
    /// The smallest span that covers both.
    pub fn to(self, other: TokenSpan) -> TokenSpan {
        TokenSpan { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn contains(self, other: TokenSpan) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// One item or top-level statement. It keeps its id while the text in and around it is edited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId(pub u32);

impl ItemId {
    const FIRST_INSTANCE: u32 = 1 << 31;

    /// The id of a function that is no item: a graph of a contract or an impl, or a generic graph with its slots bound.
    pub fn of_instance(index: usize) -> ItemId {
        ItemId(ItemId::FIRST_INSTANCE + index as u32)
    }

    /// The inverse of [`ItemId::of_instance`].
    pub fn instance(self) -> Option<usize> {
        self.0.checked_sub(ItemId::FIRST_INSTANCE).map(|index| index as usize)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub item: ItemId,
    pub tokens: TokenSpan,
}

/// One version of a file, or one entry in the REPL.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// Empty unless the text is the translation of a model. In order of position.
    pub origins: Vec<Origin>,
}

/// The node of a model that a part of its translation stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub range: Range<usize>,
    /// As a message names it.
    pub node: String,
    pub provenance: Provenance,
}

/// What the model's exporter has recorded of a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// The dotted name of the module that it is in. It is empty at the top.
    pub module: String,
    pub python: Option<PythonLine>,
    /// Whether PyTorch's dynamo exporter wrote it.
    pub is_traced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PythonLine {
    pub file: String,
    pub line: usize,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Source {
        Source { path: path.into(), text: text.into(), origins: Vec::new() }
    }
}

/// A [`Span`] resolved to bytes, always on character boundaries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Location {
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// The node of a model that it starts in.
    pub fn origin(&self) -> Option<&Origin> {
        let (origins, start) = (&self.source.origins, self.range.start);
        let origin = origins.get(origins.partition_point(|origin| origin.range.end <= start))?;
        origin.range.contains(&start).then_some(origin)
    }
}

impl crate::Diagnostic<Location> {
    /// The node of a model that it is about. An unmet requirement is reported at the call, with the node in a label.
    pub fn origin(&self) -> Option<&Origin> {
        self.at.origin().or_else(|| self.labels.iter().find_map(|label| label.at.origin()))
    }
}
