//! The graph as written, against a shadow run in `f64`.

use std::collections::BTreeMap;

use cg_kernels::Tensor;
use cg_render::report::Files;
use cg_source::{Code, Diagnostic, Span};

use super::Ran;
use super::agreement::{Share, size};
use super::blame::{Fault, first_fault};
use super::narrow::Narrowing;
use super::rewrite::Change;
use super::trial::{Path, Trials};
use crate::is_finite;

/// The search for the lines that must stay wide runs the graph at most this often.
const MOST_TRIES: usize = 400;

/// The score, and the outputs of the shadow run.
pub(super) fn measure(
    trials: &Trials<'_>,
    written: &[Tensor],
    findings: &mut Vec<Diagnostic>,
) -> Ran<(Share, Vec<Tensor>)> {
    let nothing = Share { good: 0, total: written.iter().map(Tensor::len).sum() };
    let shadow = Path { change: Change::Widen, ..trials.as_written() };
    let truth = match trials.run(&shadow, None)? {
        Ok(truth) => truth,
        Err(error) => {
            findings.push(Diagnostic::new(
                Code::Unstable,
                error.at,
                format!("in `f64`, this fails: {}", error.message),
            ));
            return Ok((nothing, Vec::new()));
        }
    };

    let path = narrowed(trials, &trials.spans);
    let ran = if path.narrowing.is_some() { trials.run(&path, None)? } else { Ok(written.to_vec()) };
    let share = ran.as_ref().map_or(nothing, |outputs| path.gauge().share(outputs, &truth));
    if ran.is_ok() && share.is_whole() {
        return Ok((share, truth));
    }
    findings.extend(first_fault(trials, &path, &shadow)?.map(|fault| finding(&fault)));
    if let Err(error) = ran {
        findings.push(Diagnostic::new(Code::Unstable, error.at, format!("at that precision, {}", error.message)));
    } else if findings.is_empty() {
        findings.push(Diagnostic::new(Code::Unstable, trials.last_span(), "the result differs from that in `f64`"));
    }
    if let Some(narrowing) = &path.narrowing {
        let wide = path.gauge().share(written, &truth).good;
        // Report a gross fault before the many lines that each add a little drift.
        let nearly = wide - wide / 100;
        let good = if share.good < nearly { nearly } else { wide };
        let search = Search { trials, truth: &truth, good, narrow: Vec::new(), tries: 0 };
        findings.extend(search.wide_lines(narrowing)?);
    }
    Ok((share, truth))
}

fn narrowed(trials: &Trials<'_>, spans: &[Span]) -> Path {
    let narrowing = |precision| Narrowing { precision, spans: spans.iter().copied().collect() };
    Path { narrowing: trials.settings.precision.map(narrowing), ..trials.as_written() }
}

fn finding(fault: &Fault) -> Diagnostic {
    let (dtype, is_sound) = (fault.dtype, fault.expected.is_some_and(|(number, _)| is_finite(number)));
    let rescale = "work in a wider type here, or scale the operands first";
    let (what, help) = match size(fault.actual) {
        _ if dtype.int_range().is_some() || !is_sound => {
            ("turns on rounding".to_owned(), "an operand is close to where the result jumps; allow it a margin")
        }
        f64::INFINITY => (format!("overflows `{dtype}`"), rescale),
        size if size.is_nan() => {
            (format!("has no value in `{dtype}`"), "an operand or a term is out of the type's range")
        }
        0.0 => (format!("is lost to zero in `{dtype}`"), "work in a wider type here, or avoid the tiny result"),
        _ => (format!("loses its precision in `{dtype}`"), "work in a wider type here, or avoid the cancellation"),
    };
    let message = format!("{} {what}: {}", fault.subject, fault.contrast("in `f64`"));
    Diagnostic::new(Code::Unstable, fault.span, message).help(help)
}

/// Starts with every line wide, and narrows as many as it can while the outputs stay as good.
struct Search<'a> {
    trials: &'a Trials<'a>,
    truth: &'a [Tensor],
    /// How many elements have to go on agreeing.
    good: usize,
    narrow: Vec<Span>,
    tries: usize,
}

impl Search<'_> {
    fn wide_lines(mut self, narrowing: &Narrowing) -> Ran<Vec<Diagnostic>> {
        let (lines, precision) = (self.lines(), narrowing.precision);
        let (mut findings, mut waiting) = (Vec::new(), vec![&lines[..]]);
        while let Some(group) = waiting.pop() {
            let is_tried = self.tries < MOST_TRIES;
            match group {
                _ if group.is_empty() || is_tried && self.narrows(&group.concat())? => {}
                [line] => {
                    let message = match is_tried {
                        true => format!("this line must stay `f32`: at `{precision}`, the outputs stop agreeing"),
                        false => format!("this line may have to stay `f32`: the search ended after {MOST_TRIES} runs"),
                    };
                    let own = line.iter().filter(|span| span.item == line[0].item);
                    let tokens = own.fold(line[0].tokens, |tokens, span| tokens.to(span.tokens));
                    findings.push(Diagnostic::new(Code::NeedsPrecision, Span { tokens, ..line[0] }, message));
                }
                _ => waiting.extend([&group[group.len() / 2..], &group[..group.len() / 2]]),
            }
        }
        Ok(findings)
    }

    /// The operations of each line, in the order in which the lines first run.
    fn lines(&self) -> Vec<Vec<Span>> {
        let (mut files, mut positions, mut lines) = (Files::default(), BTreeMap::new(), Vec::new());
        for &span in &self.trials.spans {
            let at = self.trials.analysis.locate(span);
            let line = files.get(&at.source).lines.position(at.range.start).line;
            let position = *positions.entry((at.source.path.clone(), line)).or_insert(lines.len());
            lines.resize(lines.len().max(position + 1), Vec::new());
            lines[position].push(span);
        }
        lines
    }

    /// Narrows these too, if that does no harm.
    fn narrows(&mut self, spans: &[Span]) -> Ran<bool> {
        self.tries += 1;
        let path = narrowed(self.trials, &[&self.narrow, spans].concat());
        let ran = self.trials.run(&path, None)?;
        let is_harmless = ran.is_ok_and(|outputs| path.gauge().share(&outputs, self.truth).good >= self.good);
        self.narrow.extend(spans.iter().filter(|_| is_harmless));
        Ok(is_harmless)
    }
}
