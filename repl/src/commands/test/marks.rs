//! The comments that say what must happen on their line: `#: f32[3]`, `#! error shape-mismatch`, `#! stops`.

use std::sync::Arc;

use cg_check::{Analysis, FileId};
use cg_driver::Error;
use cg_eval::{Machine, Silent};
use cg_render::report::{Files, severity_name};
use cg_source::{Diagnostic, ItemId, Location, Severity};

const TYPE: &str = "type";
const STOPS: &str = "stops";

struct Mark<'a> {
    line: usize,
    /// [`TYPE`], [`STOPS`], or a severity.
    kind: &'a str,
    words: &'a str,
}

pub struct Marks<'a> {
    analysis: &'a Analysis,
    file: FileId,
    all: Vec<Mark<'a>>,
}

impl<'a> Marks<'a> {
    pub fn of(analysis: &'a Analysis, file: FileId) -> Self {
        let (text, mut all, mut files) = (&analysis.source(file).text, Vec::new(), Files::default());
        let lines = &files.get(analysis.source(file)).lines;
        let follows_code = |at: usize| text[..at].rsplit('\n').next().is_some_and(|code| !code.trim().is_empty());
        for (_, range) in cg_syntax::lex(text).filter(|(kind, range)| kind.is_comment() && follows_code(range.start)) {
            let (line, mut parts) = (lines.position(range.start).line, text[range].split("#!"));
            let ty = parts.next().and_then(|first| first.strip_prefix("#:"));
            all.extend(ty.map(|words| Mark { line, kind: TYPE, words: words.trim() }));
            for part in parts.map(str::trim) {
                let (kind, words) = part.split_once(' ').unwrap_or((part, ""));
                all.push(Mark { line, kind, words });
            }
        }
        Marks { analysis, file, all }
    }

    pub fn first_line(&self) -> Option<usize> {
        self.all.first().map(|mark| mark.line)
    }

    pub fn any_in(&self, item: ItemId) -> bool {
        let (mut files, range) = (Files::default(), self.analysis.locate(self.analysis.whole(item)).range);
        let lines = &files.get(self.analysis.source(self.file)).lines;
        self.all
            .iter()
            .any(|mark| (lines.position(range.start).line..=lines.position(range.end).line).contains(&mark.line))
    }

    /// A sentence for each way in which the file does otherwise.
    pub fn faults(&self, checks: bool, machine: &mut Machine) -> Vec<String> {
        let (marks, source) = (&self.all, self.analysis.source(self.file));
        let mut files = Files::default();
        let file = files.get(source);
        let line_of = |at: &Location| Arc::ptr_eq(&at.source, source).then(|| file.lines.position(at.range.start).line);
        let (diagnostics, bindings) = (self.analysis.diagnostics(self.file), self.analysis.bindings(self.file));
        let is_marked = |found: &Diagnostic<Location>, mark: &Mark| {
            line_of(&found.at) == Some(mark.line) && severity_name(found.severity()) == mark.kind
        };
        let mut faults = Vec::new();
        for found in diagnostics.iter().filter(|it| it.severity() != Severity::Hint) {
            if !marks.iter().any(|mark| is_marked(found, mark)) {
                let fault = format!("unexpected {}: {}", severity_name(found.severity()), said(found));
                faults.push((line_of(&found.at).unwrap_or(1), fault));
            }
        }
        if !checks && !diagnostics.iter().any(Diagnostic::is_error) {
            faults.push((1, "a file that it imports has errors".to_owned()));
        }
        for mark @ &Mark { line, kind, words } in marks {
            let fault = match kind {
                TYPE => {
                    let here = bindings.iter().filter(|it| line_of(&it.at) == Some(line));
                    let found = Vec::from_iter(here.map(|it| it.ty.to_string()));
                    let is_found = |wanted: &str| found.iter().any(|ty| ty.replace(' ', "") == wanted.replace(' ', ""));
                    let shown = if found.is_empty() { "no name that is bound".to_owned() } else { found.join(" and ") };
                    (!words.split('|').any(is_found)).then(|| format!("expected the type {words}, found {shown}"))
                }
                STOPS => match checks.then(|| self.failure(machine)).flatten() {
                    Some(found) if line_of(&found.at) == Some(line) => misses(&said(&found), words, "failure"),
                    Some(found) => {
                        Some(format!("expected the run to stop here, but it stopped elsewhere: {}", said(&found)))
                    }
                    None => Some("expected the run to stop here".to_owned()),
                },
                "error" | "warning" | "hint" => {
                    match &Vec::from_iter(diagnostics.iter().filter(|it| is_marked(it, mark)).map(said))[..] {
                        [only] => misses(only, words, kind),
                        found => Some(format!("expected one {kind}, found {found:?}")),
                    }
                }
                _ => Some(format!("`#! {kind}` is no mark; write `error`, `warning`, `hint` or `stops`")),
            };
            faults.extend(fault.map(|fault| (line, fault)));
        }
        faults.into_iter().map(|(line, fault)| format!("{}:{line}: {fault}", file.name)).collect()
    }

    /// What stops the file's statements.
    fn failure(&self, machine: &mut Machine) -> Option<Diagnostic<Location>> {
        let statements = cg_eval::schedule(self.analysis, &self.analysis.statements(self.file));
        let mut run = |statement| machine.run_scheduled(self.analysis, statement, &mut Silent::default()).err();
        let failure = statements.iter().find_map(&mut run).map(|error| Error::of_run(self.analysis, error));
        machine.retain_globals(|_| false);
        if let Some(Error::Diagnostics(all)) = failure { all.into_iter().next() } else { None }
    }
}

/// All that a diagnostic says.
fn said(found: &Diagnostic<Location>) -> String {
    let labels = found.labels.iter().map(|label| label.message.as_str());
    Vec::from_iter([found.code.name(), &found.message].into_iter().chain(labels).chain(found.help.as_deref()))
        .join(" | ")
}

/// The fault, unless each of `words` stands in `text`, and not as part of a longer word.
fn misses(text: &str, words: &str, what: &str) -> Option<String> {
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    let stands = |word: &str| {
        let is_whole = |at: usize| !text[..at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word);
        text.match_indices(word).any(|(at, _)| is_whole(at))
    };
    words
        .split_whitespace()
        .find(|word| !stands(word))
        .map(|word| format!("the {what} does not mention `{word}`: {text}"))
}
