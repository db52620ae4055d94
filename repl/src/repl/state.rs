//! A session's definitions and values. An entry is checked and run on trial, and kept only if all of it succeeds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cg_check::{Host, Proposal, Session};
use cg_disk::Disk;
use cg_eval::{Machine, Options};
use cg_ir::Program;
use cg_source::{Diagnostic, Location, Source};
use cg_syntax::TokenKind;
use cg_syntax::ast::ItemKind;

use super::commands;
use super::input::{Kind, Piece, pieces};
use super::transcript::{Transcript, name_of};
use crate::commands::refuse_other_kinds;
use crate::console::Terminal;
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, remark, stream};
use crate::wording::listed;

pub struct State {
    pub session: Session,
    pub machine: Machine,
    pub transcript: Transcript,
    pub reporter: Reporter,
    pub interrupt: Arc<AtomicBool>,
    /// What `:reload` loads, in order.
    pub loaded: Vec<PathBuf>,
    pub has_quit: bool,
    pub(super) accepting_took: Duration,
    /// The line of the input that is being taken, which names it in reports.
    line: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterFailure {
    Stop,
    GoOn,
}

impl State {
    pub fn new() -> State {
        State::with_interrupt(Arc::default())
    }

    fn with_interrupt(interrupt: Arc<AtomicBool>) -> State {
        State {
            session: Session::new(Disk),
            machine: Machine::new(Options::default(), interrupt.clone()),
            transcript: Transcript::default(),
            reporter: Reporter::default(),
            interrupt,
            loaded: Vec::new(),
            has_quit: false,
            accepting_took: Duration::ZERO,
            line: 1,
        }
    }

    pub fn reset(&mut self) {
        *self = State { line: self.line, ..State::with_interrupt(self.interrupt.clone()) };
    }

    /// Takes any number of whole lines.
    pub fn take(&mut self, input: &str, after_failure: AfterFailure) -> Outcome {
        self.interrupt.store(false, Ordering::Relaxed);
        let (mut outcome, mut counted) = (Ok(()), 0);
        let pieces = pieces(input);
        let mut lines = Vec::with_capacity(pieces.len());
        for piece in &pieces {
            self.line += input[counted..piece.offset].matches('\n').count();
            counted = piece.offset;
            lines.push(self.line);
        }
        let (last_line, mut next, mut batch) = (self.line, 0, 1);
        // Definitions up to here have been tried together, and have an error.
        let mut tried = 0;
        while next < pieces.len() && !self.has_quit && (outcome.is_ok() || after_failure == AfterFailure::GoOn) {
            let rest = &pieces[next..];
            self.line = lines[next];
            let (taken, result) = match rest[0].kind {
                Kind::Command => (1, commands::obey(self, rest[0].text)),
                Kind::Definition if next < tried => (1, self.enter(rest[0].text)),
                Kind::Definition => {
                    let run = &rest[..rest.iter().take_while(|piece| piece.kind == Kind::Definition).count()];
                    tried = next + run.len();
                    self.together(run, input).map_or((0, Ok(())), |text| (run.len(), self.enter(text)))
                }
                Kind::Code => {
                    // A `load` is checked against its file as the lines before it have left that.
                    let plain =
                        rest.iter().take(batch).take_while(|it| it.kind == Kind::Code && !it.text.contains("load"));
                    let entries: Vec<Source> =
                        plain.zip(&lines[next..]).map(|(piece, &line)| source(piece.text, line)).collect();
                    let taken = if entries.len() > 1 { self.enter_batch(entries) } else { (0, Ok(())) };
                    batch = (2 * taken.0.max(1)).min(self.largest_batch());
                    if taken.0 > 0 { taken } else { (1, self.enter(rest[0].text)) }
                }
            };
            next += taken;
            outcome = outcome.and(result);
        }
        self.line = last_line;
        self.line += input[counted..].lines().count();
        outcome
    }

    /// Neighbouring definitions as one piece, so that they may use each other in any order; unless one has an error.
    fn together<'a>(&mut self, run: &[Piece<'a>], input: &'a str) -> Option<&'a str> {
        let [first, .., last] = run else { return None };
        let text = &input[first.offset..last.offset + last.text.len()];
        let has_errors = self.try_out(text, |_, proposal| proposal.diagnostics.iter().any(Diagnostic::is_error));
        (!has_errors).then_some(text)
    }

    /// Puts `text` on trial, until it is accepted or withdrawn.
    pub(super) fn propose(&mut self, text: &str) -> Proposal {
        self.session.propose(source(text, self.line))
    }

    /// Checks `text` as if it were entered, and leaves no trace of it.
    pub fn try_out<T>(&mut self, text: &str, ask: impl FnOnce(&Session, &Proposal) -> T) -> T {
        let proposal = self.propose(text);
        let answer = ask(&self.session, &proposal);
        self.session.withdraw();
        answer
    }

    pub fn enter(&mut self, text: &str) -> Outcome {
        self.commit(source(text, self.line), true).inspect_err(|_| {
            commands::meant_by(text).inspect(|command| remark(format!("did you mean `{command}`?")));
        })
    }

    pub fn load(&mut self, path: &Path) -> Outcome {
        let text = refuse_other_kinds(path).and_then(|()| Disk.read_source(path));
        let text = text.map_err(|reason| self.reporter.unreadable(path, &reason))?;
        // Even if it has errors: mending them is what `:reload` is for.
        if !self.loaded.iter().any(|known| Disk.identify(known) == Disk.identify(path)) {
            self.loaded.push(path.to_owned());
        }
        self.commit(Source { path: path.to_owned(), text }, false)
    }

    /// Reads imported files again. Their `let`s run anew when they are next read.
    pub fn refresh(&mut self) {
        let (analysis, file) = (self.session.analysis(), self.session.file());
        self.machine.retain_globals(|global| analysis.file_of(global.statement) == file);
        self.session.refresh();
    }

    fn commit(&mut self, source: Source, runs_tests: bool) -> Outcome {
        if cg_syntax::lex(&source.text).any(|(kind, _)| kind == TokenKind::Import) {
            self.refresh();
        }
        let proposal = self.session.propose(source);
        self.run_or_forget(&proposal, runs_tests).inspect_err(|_| self.session.withdraw())?;
        self.accept(&proposal.items)
    }

    /// Reports on an entry and runs it. If that fails, none of its values are kept.
    pub(super) fn run_or_forget(&mut self, proposal: &Proposal, runs_tests: bool) -> Outcome {
        self.reporter.report_all(&proposal.diagnostics).and_then(|()| self.run(proposal, runs_tests)).inspect_err(
            |_| {
                let withdrawn: BTreeSet<_> = proposal.statements.iter().collect();
                self.machine.retain_globals(|global| !withdrawn.contains(&global.statement));
            },
        )
    }

    /// Keeps the `items` that are on trial.
    pub(super) fn accept(&mut self, items: &[cg_source::ItemId]) -> Outcome {
        self.transcript.record(&self.session, items);
        let start = Instant::now();
        let broken = self.session.accept();
        self.machine.retain_globals(self.session.liveness());
        self.session.forget_replaced();
        self.accepting_took = start.elapsed();
        if !broken.is_empty() {
            self.name_broken(&broken);
        }
        self.reporter.report_all(&broken)
    }

    /// Says which earlier items a redefinition has given these errors.
    fn name_broken(&self, errors: &[Diagnostic<Location>]) {
        let analysis = self.session.analysis();
        let items = analysis.items(self.session.file()).iter().map(|&item| (item, analysis.item_diagnostics(item)));
        let broken = items.filter(|(_, found)| found.iter().any(|diagnostic| errors.contains(diagnostic)));
        let names: Vec<_> =
            broken.filter_map(|(item, _)| name_of(analysis.tree(item))).map(|ident| &ident.name).collect();
        let note = Screen::stderr().paint(terminal::WARNING, "note:");
        let verb = if names.len() == 1 { "checks" } else { "check" };
        remark(format!("{note} the new definition is kept, but {} no longer {verb}", listed(names)));
    }

    fn run(&mut self, proposal: &Proposal, runs_tests: bool) -> Outcome {
        let (analysis, mut terminal) = (self.session.analysis(), Terminal::new());
        let mut fail = |error| -> Stop { self.reporter.fail(&analysis.locate_diagnostic(error)) };
        for &statement in &proposal.statements {
            let (value, ty) = self.machine.run_statement(analysis, statement, &mut terminal).map_err(&mut fail)?;
            terminal.show(&value, &ty);
        }
        for &item in proposal.items.iter().filter(|_| runs_tests) {
            if let (ItemKind::Test { name, .. }, Some(test)) = (&analysis.tree(item).kind, analysis.function(item)) {
                self.machine.call(analysis, &test, Vec::new(), &mut terminal).map_err(&mut fail)?;
                stream(format!("{}   {}", Screen::stdout().paint(terminal::SUCCESS, "ok"), name.name));
            }
        }
        Ok(())
    }
}

/// An entry, named by the line of the input that it starts on.
fn source(text: &str, line: usize) -> Source {
    Source { path: format!("<line {line}>").into(), text: text.to_owned() }
}
