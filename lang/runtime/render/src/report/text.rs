//! A diagnostic as people read it.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use ariadne::{Color, Config, Label, Report, ReportKind};
use cg_source::{Diagnostic, Location, Severity};

use super::files::{File, Files, Quoted, printable};
use super::severity_name;
use crate::escape::{harmless, trusted};
use crate::terminal::{self, Screen};

/// A longer line was written by a program, and quoting it would bury the message.
const QUOTED_BYTES: usize = 600;
/// A longer span is marked on its first line only.
const MARKED_LINES: usize = 6;

struct Mark<'a> {
    at: &'a Location,
    message: String,
    is_primary: bool,
}

pub fn render(diagnostic: &Diagnostic<Location>, files: &mut Files, screen: Screen) -> String {
    let (style, color) = match diagnostic.severity() {
        Severity::Error => (terminal::ERROR, Color::Red),
        Severity::Warning | Severity::Hint => (terminal::WARNING, Color::Yellow),
    };
    let title = format!("{}[{}]:", severity_name(diagnostic.severity()), diagnostic.code.name());
    let message = screen.paint(terminal::STRONG, printable(&diagnostic.message));
    let mut text = format!("{} {message}\n", screen.paint(style, title));

    let marks = marks(diagnostic);
    text += &quotation(&diagnostic.at, &marks, color, files, screen).unwrap_or_else(|| references(&marks, files));

    let advice = diagnostic.help.clone().map(|help| ("help:", help));
    for (word, advice) in advice.into_iter().chain(fixed_lines(diagnostic, files).map(|lines| (" fix:", lines))) {
        let advice = printable(&advice).replace('\n', "\n        ");
        text += &format!("  {} {advice}\n", screen.paint(terminal::SUCCESS, word));
    }
    text
}

/// One for each labelled span. Those inside the diagnostic's own span come first, and there is always one.
fn marks(diagnostic: &Diagnostic<Location>) -> Vec<Mark<'_>> {
    let holds = |outer: &Location, inner: &Location| {
        Arc::ptr_eq(&outer.source, &inner.source)
            && outer.range.start <= inner.range.start
            && inner.range.end <= outer.range.end
    };
    let mut marks: Vec<Mark> = Vec::new();
    for cg_source::Label { at, message } in &diagnostic.labels {
        match marks.iter_mut().find(|mark| holds(mark.at, at) && holds(at, mark.at)) {
            Some(mark) => mark.message += &format!("; {message}"),
            None => marks.push(Mark { at, message: message.clone(), is_primary: holds(&diagnostic.at, at) }),
        }
    }
    if !marks.iter().any(|mark| mark.is_primary) {
        marks.push(Mark { at: &diagnostic.at, message: "here".to_owned(), is_primary: true });
    }
    marks.sort_by_key(|mark| !mark.is_primary);
    marks
}

/// The marked lines under the name of the place `at`, unless one is too long to quote.
fn quotation(at: &Location, marks: &[Mark], color: Color, files: &mut Files, screen: Screen) -> Option<String> {
    let mut quoted: Vec<Rc<File>> = Vec::new();
    let mut spans = Vec::new();
    for mark in marks {
        let file = files.get(&mark.at.source);
        let range = marked_range(mark.at, &file)?;
        let characters = file.lines.characters_before(range.start)..file.lines.characters_before(range.end);
        let last_line = file.lines.position(range.end).line;
        let index = quoted.iter().position(|it| Rc::ptr_eq(it, &file)).unwrap_or_else(|| {
            quoted.push(file);
            quoted.len() - 1
        });
        spans.push((index, last_line, characters, mark));
    }
    let start = quoted[0].lines.characters_before(at.range.start);
    let report = Report::build(ReportKind::Error, (0, start..start));
    // ariadne starts a new section whenever a label is above the one before. From the right, no two arrows cross.
    spans.sort_by_key(|(file, line, span, _)| (*file, *line, std::cmp::Reverse(span.start + span.end)));
    let labels = spans.into_iter().zip(0..).map(|((file, _, span, mark), order)| {
        let color = if mark.is_primary { color } else { Color::Blue };
        Label::new((file, span)).with_message(printable(&mark.message)).with_color(color).with_order(order)
    });
    let mut bytes = Vec::new();
    let report = report.with_config(Config::new().with_color(screen.color)).with_labels(labels).finish();
    report.write(Quoted(&quoted), &mut bytes).ok()?;
    // Its title line gives way to ours.
    Some(
        trusted(&String::from_utf8_lossy(&bytes))
            .lines()
            .skip(1)
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect(),
    )
}

fn marked_range(at: &Location, file: &File) -> Option<Range<usize>> {
    let Range { start, mut end } = at.range;
    if file.lines.position(end).line - file.lines.position(start).line >= MARKED_LINES {
        end = file.lines.around(&(start..start)).end;
    }
    let lines = &at.source.text[file.lines.around(&(start..end))];
    let fits = lines.len() <= MARKED_LINES * QUOTED_BYTES && lines.lines().all(|line| line.len() <= QUOTED_BYTES);
    (fits && !lines.is_empty()).then_some(start..end)
}

fn references(marks: &[Mark], files: &mut Files) -> String {
    let reference = |mark: &Mark| {
        let file = files.get(&mark.at.source);
        let position = file.lines.position(mark.at.range.start);
        format!("  {}:{}:{}: {}\n", harmless(&file.name), position.line, position.column, printable(&mark.message))
    };
    marks.iter().map(reference).collect()
}

/// The lines that the fix touches, as they would be after it.
fn fixed_lines(diagnostic: &Diagnostic<Location>, files: &mut Files) -> Option<String> {
    let mut edits: Vec<_> = diagnostic.fix.as_ref()?.iter().collect();
    edits.sort_by_key(|(at, _)| at.range.start);
    let (first, last) = (&edits.first()?.0, &edits.last()?.0);
    if !edits.iter().all(|(at, _)| Arc::ptr_eq(&at.source, &first.source)) {
        return None;
    }
    let lines = files.get(&first.source).lines.around(&(first.range.start..last.range.end));
    if lines.len() > QUOTED_BYTES {
        return None;
    }
    let (old, mut new, mut copied) = (&first.source.text, String::new(), lines.start);
    for (at, edit) in edits {
        new += old.get(copied..at.range.start)?;
        new += &edit.apply(at.text());
        copied = at.range.end;
    }
    new += old.get(copied..lines.end)?;
    let indent = &new[..new.len() - new.trim_start().len()];
    Some(new.lines().map(|line| line.strip_prefix(indent).unwrap_or(line).trim_end()).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use cg_source::{Code, Source};

    use super::*;

    fn find(source: &Arc<Source>, text: &str) -> Location {
        let start = source.text.find(text).unwrap();
        Location { source: source.clone(), range: start..start + text.len() }
    }

    fn source(path: &str, text: &str) -> Arc<Source> {
        Arc::new(Source::new(path, text))
    }

    #[test]
    fn a_report_has_its_place_labels_help_and_fixed_line() {
        let main = source("main.cg", "# \u{c}\u{2028}\r\n    let é = f(wide)\r\n");
        let library = source("library.cg", "# 🦀🦀🦀\ngraph f(x: f32) { x }");
        let diagnostic = Diagnostic::new(Code::StorageMismatch, find(&main, "wide"), "expected f32, found f64")
            .label(find(&library, "f32"), "the port")
            .help("convert it")
            .surround(find(&main, "wide"), "cast(", ", f32)");
        let text = render(&diagnostic, &mut Files::default(), Screen::PLAIN);
        assert!(text.starts_with("error[storage-mismatch]: expected f32, found f64\n"), "{text}");
        for part in
            ["main.cg:2:15", "library.cg:2:12", "the port", "help: convert it", "fix: let é = f(cast(wide, f32))\n"]
        {
            assert!(text.contains(part), "no {part:?} in\n{text}");
        }
        assert!(!text.contains('\x1b'));
    }

    #[test]
    fn a_very_long_line_is_named_and_not_quoted() {
        let long = source("long.cg", &format!("{}oops", "1 + ".repeat(10_000)));
        let diagnostic = Diagnostic::new(Code::UnknownName, find(&long, "oops"), "unknown");
        let text = render(&diagnostic, &mut Files::default(), Screen::PLAIN);
        assert_eq!(text, "error[unknown-name]: unknown\n  long.cg:1:40001: here\n");
    }
}
