//! What the line editor asks while the user types: colours, completions and a hint.

use std::borrow::Cow;
use std::cell::RefCell;

use cg_source::Diagnostic;
use cg_syntax::TokenKind;
use rustyline::Context;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::Validator;

use super::commands::{self, Argument};
use super::layout::{CONTINUATION, Closer, INDENT, MARGIN, has_margins};
use super::panics;
use super::state::State;
use crate::highlight::highlight;
use crate::terminal::{self, Screen, harmless, is_harmful};

/// Longer input is not checked again at every key.
const HINTED_BYTES: usize = 4096;

pub struct Helper<'a> {
    pub state: &'a RefCell<State>,
    pub screen: Screen,
    pub closer: Closer,
}

impl rustyline::Helper for Helper<'_> {}

/// Where the cg in `line` starts, unless it is a command that takes none.
fn code_start(line: &str) -> Option<usize> {
    let Some((name, rest)) = commands::split(line) else { return Some(0) };
    matches!(commands::argument_of(name)?, Argument::Expression | Argument::Name).then_some(line.len() - rest.len())
}

impl Validator for Helper<'_> {}

impl Highlighter for Helper<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let mut coloured = panics::catch(|| self.coloured(line)).unwrap_or_else(|_| line.to_owned());
        if has_margins(line) {
            coloured = coloured.replace(MARGIN, &format!("\n{}", self.screen.paint(terminal::FAINT, CONTINUATION)));
        }
        harmless(&coloured).into_owned().into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        harmless(&self.screen.paint(terminal::FAINT, hint)).into_owned().into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

/// A hint that the right arrow does not insert, as it would a plain string.
pub struct TypeHint(String);

impl Hint for TypeHint {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Helper<'_> {
    type Hint = TypeHint;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<TypeHint> {
        self.recovering(|| self.type_hint(line, cursor))
            .unwrap_or_else(|_| Some(TypeHint("  # internal error".to_owned())))
    }
}

impl Completer for Helper<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        if let Some((start, replacement)) = self.closer.take() {
            return Ok((start, vec![Pair { display: String::new(), replacement }]));
        }
        self.recovering(|| self.completions(line, cursor)).unwrap_or_else(|error| {
            terminal::remark("");
            error.report();
            Ok((cursor, Vec::new()))
        })
    }
}

impl Helper<'_> {
    fn recovering<T>(&self, work: impl FnOnce() -> T) -> Result<T, panics::InternalError> {
        panics::catch(work).inspect_err(|_| self.state.borrow_mut().recover())
    }

    fn coloured(&self, line: &str) -> String {
        let Some((name, rest)) = commands::split(line) else { return highlight(line, self.screen) };
        let style = if commands::argument_of(name).is_some() { terminal::KEYWORD } else { terminal::Style::new() };
        let command = self.screen.paint(style, &line[..line.len() - rest.len()]);
        command + &code_start(line).map_or_else(|| rest.to_owned(), |_| highlight(rest, self.screen))
    }

    /// The signature of the call that the cursor is in, or else the type of the entry.
    fn type_hint(&self, line: &str, cursor: usize) -> Option<TypeHint> {
        let start = code_start(line)?;
        let code = line.get(start..).filter(|code| code.len() <= HINTED_BYTES && !code.trim().is_empty())?;
        let hint = self.state.borrow_mut().try_out(code, |session, proposal| {
            let call = cursor.checked_sub(start).filter(|_| !proposal.items.is_empty());
            let call = call.and_then(|cursor| cg_ide::signature_help(session.analysis(), session.file(), cursor));
            let is_sound = !proposal.diagnostics.iter().any(Diagnostic::is_error);
            call.map(|call| call.label).or_else(|| is_sound.then(|| commands::type_given(session, proposal))?)
        });
        let hint = hint.filter(|hint| hint != "()")?;
        let end = hint.floor_char_boundary(self.screen.width);
        Some(TypeHint(format!("  # {}{}", harmless(&hint[..end]), if end < hint.len() { "…" } else { "" })))
    }

    pub fn completions(&self, line: &str, cursor: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        let pair = |text: String| Pair { display: text.clone(), replacement: text };
        if before.rsplit('\n').next().is_some_and(|start| start.trim().is_empty()) {
            return Ok((cursor, vec![pair(INDENT.to_owned())]));
        }
        if let Some((typed, "")) = commands::split(before) {
            let names = commands::names().filter(|name| name.starts_with(typed));
            let gap = |name| if commands::argument_of(name) == Some(Argument::Nothing) { "" } else { " " };
            let command = |name| Pair { display: format!(":{name}"), replacement: format!("{name}{}", gap(name)) };
            return Ok((cursor - typed.len(), names.map(command).collect()));
        }
        match (code_start(before), cg_syntax::lex(before).last()) {
            (Some(_), Some((TokenKind::Unterminated, string))) if before[string.clone()].starts_with('"') => {
                paths(before, string.start + 1)
            }
            (None, _) => {
                let argument =
                    commands::split(before).map_or("", |(_, rest)| rest.trim_start().trim_start_matches('"'));
                paths(before, cursor - argument.len())
            }
            (Some(start), _) => {
                let found = self.state.borrow_mut().try_out(&line[start..], |session, proposal| {
                    (!proposal.items.is_empty())
                        .then(|| cg_ide::complete(session.analysis(), session.file(), cursor - start))
                });
                let cg_ide::Completions { replaces, candidates } = found.unwrap_or_default();
                Ok((
                    start + replaces.start,
                    candidates.into_iter().map(|it| pair(harmless(&it.text).into_owned())).collect(),
                ))
            }
        }
    }
}

/// The files that complete `before[start..]`. Asking within quotes keeps spaces from being escaped.
fn paths(before: &str, start: usize) -> rustyline::Result<(usize, Vec<Pair>)> {
    let quoted = format!("\"{}", &before[start..]);
    let (_, mut files) = FilenameCompleter::new().complete_path(&quoted, quoted.len())?;
    // The editor writes them to the terminal as they are.
    files.retain(|file| !file.replacement.contains(is_harmful));
    Ok((start, files))
}
