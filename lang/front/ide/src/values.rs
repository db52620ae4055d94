//! What each `let` held in a run. The run leaves a [`Summary`], which is shown for as long as the source means the same.

mod fingerprint;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cg_check::{Analysis, FileId};
use cg_source::wording::{count, rounded, spread};
use cg_source::{ItemId, Span, TokenSpan};
use cg_syntax::ast::{ExprKind, Node, StatementKind};
pub use fingerprint::Fingerprints;
use serde::{Deserialize, Serialize};

use crate::headers::point;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub values: Vec<Held>,
}

/// All that one statement gave one name.
#[derive(Serialize, Deserialize)]
pub struct Held {
    /// The fingerprint of its item, and the first token of the statement there.
    pub place: (u64, u32),
    pub name: String,
    /// The fingerprints of the statements, tests and graphs that the run reached it from.
    pub roots: Vec<u64>,
    pub times: u64,
    /// The least, the mean and the greatest of the finite elements.
    pub spread: Option<[f64; 3]>,
    pub nans: u64,
    pub infinities: u64,
    /// If it is the first value of the run to hold a NaN, or an infinity: how many times it had been bound before.
    pub first_nan: Option<u64>,
    pub first_infinity: Option<u64>,
    /// Some elements of the last value.
    pub sample: Vec<f64>,
    /// A scalar's values at even steps, and then its last. `None` is not finite.
    pub course: Vec<Option<f64>>,
}

/// A [`Held`] in the text as it is now.
pub struct Shown<'a> {
    pub held: &'a Held,
    pub name: Range<usize>,
    /// Where its type ends, whether that is written or hinted.
    pub offset: usize,
    pub is_var: bool,
}

impl Summary {
    /// Those in `file` that no edit has made stale. The run may have started in any of `others`.
    pub fn shown(&self, analysis: &Analysis, file: FileId, others: &[FileId]) -> Vec<Shown<'_>> {
        if self.values.is_empty() {
            return Vec::new();
        }
        let mut fingerprints = Fingerprints::new(analysis);
        let files = others.iter().chain([&file]).flat_map(|&file| analysis.with_imports(file));
        let items = files.flat_map(|file| analysis.items(file));
        let current: HashSet<u64> = items.map(|&item| fingerprints.of(item)).collect();
        let valid = self.values.iter().filter(|held| held.roots.iter().all(|root| current.contains(root)));
        let valid: HashMap<_, _> = valid.map(|held| ((held.place, held.name.as_str()), held)).collect();
        let mut shown = Vec::new();
        for &item in analysis.items(file) {
            let own = fingerprints.of(item);
            for Bound { start, name, span, end, is_var } in bindings(analysis, item) {
                shown.extend(valid.get(&((own, start), name)).map(|held| Shown {
                    held,
                    name: analysis.locate(Span { item, tokens: span }).range,
                    offset: point(analysis, item, end),
                    is_var,
                }));
            }
        }
        shown
    }
}

/// A name that is bound or assigned.
struct Bound<'a> {
    /// The first token of its statement.
    start: u32,
    name: &'a str,
    span: TokenSpan,
    /// The token after its type.
    end: u32,
    is_var: bool,
}

fn bindings(analysis: &Analysis, item: ItemId) -> Vec<Bound<'_>> {
    let mut found = Vec::new();
    for node in analysis.tree(item).nodes() {
        let Node::Statement(statement) = node else { continue };
        let start = statement.span.start;
        match &statement.kind {
            &StatementKind::Let { ref pattern, ref ty, mutable: is_var, .. } => {
                let names = pattern.names();
                let written = ty.as_ref().filter(|_| names.len() == 1).map(|ty| ty.span.end);
                let end = |span: TokenSpan| written.unwrap_or(span.end);
                found.extend(names.into_iter().map(|it| Bound {
                    start,
                    name: &it.name,
                    span: it.span,
                    end: end(it.span),
                    is_var,
                }));
            }
            StatementKind::Assign { target, .. } if let ExprKind::Name(name) = &target.kind => {
                found.push(Bound { start, name, span: target.span, end: target.span.end, is_var: true });
            }
            _ => {}
        }
    }
    found
}

impl Held {
    /// For an inlay hint.
    pub fn brief(&self) -> String {
        let shown = |value: &Option<f64>| value.map_or("not finite".to_owned(), rounded);
        let figures = match &self.course[..] {
            [first, .., last] if self.nans + self.infinities == 0 => format!("{} → {}", shown(first), shown(last)),
            _ => spread(self.spread, self.nans, self.infinities),
        };
        let marks = [(self.first_nan, " ⚠ first NaN"), (self.first_infinity, " ⚠ first infinity")];
        format!("‹{figures}{}›", String::from_iter(marks.map(|(first, mark)| first.map_or("", |_| mark))))
    }

    /// For a hover, as comments.
    pub fn details(&self) -> String {
        let times =
            if self.times > 1 { format!(", over {}", count(self.times as usize, "value")) } else { String::new() };
        let mut lines = vec![format!("# in the last run{times}: {}", spread(self.spread, self.nans, self.infinities))];
        if self.course.len() > 1 {
            lines.push(format!("# step by step: {}", sparkline(&self.course)));
        }
        lines.extend(histogram(&self.sample).map(|bars| format!("# histogram: {bars}")));
        lines.join("\n")
    }

    /// What it is the first to hold, as a sentence, and whether that is a NaN.
    pub fn fault(&self) -> Option<(String, bool)> {
        let nan = self.first_nan.map(|before| (before, "a NaN"));
        let (before, what) = nan.or(self.first_infinity.map(|before| (before, "an infinity")))?;
        let when =
            if self.times > 1 { format!(", at its value {} of {}", before + 1, self.times) } else { String::new() };
        Some((format!("in the last run, `{}` was the first to hold {what}{when}", self.name), nan.is_some()))
    }
}

fn ends(values: impl Iterator<Item = f64> + Clone) -> Option<(f64, f64)> {
    values.clone().reduce(f64::min).zip(values.reduce(f64::max))
}

/// `share` is from 0 to 1.
fn bar(share: f64) -> char {
    BARS[((share * BARS.len() as f64) as usize).min(BARS.len() - 1)]
}

fn sparkline(course: &[Option<f64>]) -> String {
    let (least, most) = ends(course.iter().flatten().copied()).unwrap_or_default();
    course.iter().map(|value| value.map_or('×', |value| bar((value - least) / (most - least)))).collect()
}

fn histogram(sample: &[f64]) -> Option<String> {
    const BINS: usize = 16;
    let (least, most) = ends(sample.iter().copied()).filter(|(least, most)| least < most)?;
    let mut counts = [0.0; BINS];
    sample.iter().for_each(|it| counts[(((it - least) / (most - least) * BINS as f64) as usize).min(BINS - 1)] += 1.0);
    let tallest = counts.into_iter().fold(1.0, f64::max);
    let bars = String::from_iter(counts.map(|count| if count > 0.0 { bar(count / tallest) } else { ' ' }));
    Some(format!("{} {bars} {}", rounded(least), rounded(most)))
}
