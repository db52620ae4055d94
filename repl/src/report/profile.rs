//! A profile: by operation, by call and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cg_check::Analysis;
use cg_inspect::{Cost, Profile};
use cg_render::report::printable;
use cg_source::Span;

use super::json::Timing;
use super::{Reporter, Row};
use crate::arguments::Format;
use crate::terminal::{Screen, say};

/// Room that a row's text has however narrow the screen is.
const LEAST_TEXT: usize = 40;

struct Tables {
    format: Format,
    total: Cost,
    runs: usize,
}

impl Reporter {
    /// Times are for one of the `runs`.
    pub fn profile(&mut self, analysis: &Analysis, profile: &Profile, runs: usize) {
        let mut place = |span: Span| {
            let at = analysis.locate(span);
            let file = self.files.get(&at.source);
            let text = at.source.text[file.lines.around(&(at.range.start..at.range.start))].trim();
            (file.name.clone(), file.lines.position(at.range.start).line, printable(text))
        };
        let (mut lines, mut calls, mut total) = (BTreeMap::new(), BTreeMap::new(), Cost::default());
        for (&span, &cost) in &profile.places {
            *lines.entry(place(span)).or_default() += cost;
            total += cost;
        }
        for ((span, graph), &cost) in &profile.calls {
            *calls.entry((place(*span), printable(graph))).or_default() += cost;
        }
        let tables = Tables { format: self.format, total, runs };
        tables.show("operation", &profile.operations, |name, timing| {
            (Row::ProfileOperation { name, timing }, name.clone())
        });
        tables.show("call, with those inside it", &calls, |&((ref file, line, _), ref graph), timing| {
            (Row::ProfileCall { graph, file, line, timing }, format!("{graph} at {file}:{line}"))
        });
        tables.show("line", &lines, |&(ref file, line, ref text), timing| {
            (Row::Profile { file, line, timing }, format!("{file}:{line}  {text}"))
        });
    }
}

impl Tables {
    /// The costliest row comes first.
    fn show<'a, K>(&self, title: &str, costs: &'a BTreeMap<K, Cost>, row: impl Fn(&'a K, Timing) -> (Row<'a>, String)) {
        let backward = |text: String| if self.total.backward.is_zero() { String::new() } else { format!(" {text:>9}") };
        if self.format == Format::Text && !costs.is_empty() {
            say(format!("\n{:>10}{} {:>6} {:>8}  {title}", "ms", backward("backward".into()), "share", "GFLOP/s"));
        }
        let mut costs = Vec::from_iter(costs);
        costs.sort_by_key(|(_, cost)| Reverse(cost.time));
        for (key, cost) in costs {
            let timing @ Timing { ms, backward_ms, share, gflops } = self.timing(cost);
            let (row, text) = row(key, timing);
            if self.format == Format::Json {
                row.say();
                continue;
            }
            let rate = if cost.flops > 0.0 { format!("{gflops:.2}") } else { "-".to_owned() };
            let figures =
                format!("{ms:10.3}{} {:5.1}% {rate:>8}  ", backward(format!("{backward_ms:.3}")), share * 100.0);
            let room = Screen::stdout().width.saturating_sub(figures.len()).max(LEAST_TEXT);
            say(figures + &text.chars().take(room).collect::<String>());
        }
    }

    fn timing(&self, cost: &Cost) -> Timing {
        let (seconds, to_ms) = (cost.time.as_secs_f64().max(1e-9), 1e3 / self.runs as f64);
        Timing {
            ms: seconds * to_ms,
            backward_ms: cost.backward.as_secs_f64() * to_ms,
            share: (seconds / self.total.time.as_secs_f64()).min(1.0),
            gflops: cost.flops / seconds / 1e9,
        }
    }
}
