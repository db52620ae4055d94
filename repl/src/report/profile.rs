//! A profile, by source line.

use std::collections::BTreeMap;

use cg_check::Analysis;
use cg_inspect::{Cost, Profile};
use cg_render::report::printable;

use super::{Reporter, Row};
use crate::arguments::Format;
use crate::terminal::{Screen, say};

/// Room that a line's text has however narrow the screen is.
const LEAST_TEXT: usize = 24;

impl Reporter {
    /// The costliest line comes first. Times are for one of the `runs`.
    pub fn profile(&mut self, analysis: &Analysis, profile: &Profile, runs: usize) {
        let mut lines: BTreeMap<(String, usize), (Cost, String)> = BTreeMap::new();
        for (&span, &cost) in &profile.costs {
            let at = analysis.locate(span);
            let file = self.files.get(&at.source);
            let text = at.source.text[file.lines.around(&(at.range.start..at.range.start))].trim();
            let key = (file.name.clone(), file.lines.position(at.range.start).line);
            lines.entry(key).or_insert_with(|| (Cost::default(), printable(text))).0 += cost;
        }
        let total: f64 = lines.values().map(|(cost, _)| cost.time.as_secs_f64()).sum();
        let width = lines.keys().map(|(file, line)| format!("{file}:{line}").chars().count()).max().unwrap_or(0);
        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort_by_key(|(_, (cost, _))| std::cmp::Reverse(cost.time));
        if self.format == Format::Text {
            say(format!("{:>10} {:>6} {:>8}  line", "ms", "share", "GFLOP/s"));
        }
        for ((file, line), (cost, text)) in lines {
            let seconds = cost.time.as_secs_f64().max(1e-9);
            let (ms, share, gflops) =
                (seconds * 1e3 / runs as f64, (seconds / total).min(1.0), cost.flops / seconds / 1e9);
            if self.format == Format::Json {
                Row::Profile { file: &file, line, ms, share, gflops }.say();
                continue;
            }
            let rate = if cost.flops > 0.0 { format!("{gflops:.2}") } else { "-".to_owned() };
            let figures = format!("{ms:10.3} {:5.1}% {rate:>8}  {:width$}  ", share * 100.0, format!("{file}:{line}"));
            let room = Screen::stdout().width.saturating_sub(figures.chars().count()).max(LEAST_TEXT);
            say(figures + &text.chars().take(room).collect::<String>());
        }
    }
}
