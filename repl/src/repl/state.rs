//! A session's definitions and values. An entry is checked and run on trial, and kept only if all of it succeeds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cg_check::{Accepted, Host, Proposal, Session};
use cg_driver::Error;
use cg_eval::{Brake, Machine, Options, Stopped};
use cg_formats::Disk;
use cg_source::wording::listed;
use cg_source::{Diagnostic, ItemId, Source, Span};
use cg_syntax::TokenKind;
use cg_syntax::ast::{ItemKind, StatementKind};

use super::input::{Kind, Piece, pieces};
use super::transcript::Transcript;
use super::written::Written;
use super::{commands, panics};
use crate::console::Terminal;
use crate::report::Reporter;
use crate::stop::Outcome;
use crate::terminal::{self, Screen, remark, stream};

/// A collection takes time in proportion to the session. Pausing this many times as long keeps a long script linear.
const COLLECTION_PAUSES: u32 = 4;
const LEAST_PAUSE: Duration = Duration::from_millis(5);

pub struct State {
    pub session: Session,
    pub machine: Machine,
    pub transcript: Transcript,
    pub reporter: Reporter,
    pub brake: Arc<Brake>,
    pub written: Written,
    /// What `:reload` loads, in order.
    pub loaded: Vec<PathBuf>,
    pub has_quit: bool,
    next_collection: Instant,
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
        State::with_brake(Arc::default())
    }

    fn with_brake(brake: Arc<Brake>) -> State {
        State {
            session: cg_driver::session(),
            machine: Machine::new(Options::default(), brake.flag()),
            transcript: Transcript::default(),
            reporter: Reporter::default(),
            brake,
            written: Written::default(),
            loaded: Vec::new(),
            has_quit: false,
            next_collection: Instant::now(),
            line: 1,
        }
    }

    pub fn reset(&mut self) {
        *self = State { line: self.line, ..State::with_brake(self.brake.clone()) };
    }

    /// Takes any number of whole lines.
    pub fn take(&mut self, input: &str, after_failure: AfterFailure) -> Outcome {
        self.brake.release();
        let (mut outcome, mut counted) = (Ok(()), 0);
        let pieces = self.guarded(|_| Ok(pieces(input)))?;
        let mut lines = Vec::with_capacity(pieces.len());
        for piece in &pieces {
            self.line += input[counted..piece.offset].matches('\n').count();
            counted = piece.offset;
            lines.push(self.line);
        }
        let (last_line, mut next) = (self.line, 0);
        // Definitions up to here have been tried together, and have an error.
        let mut tried = 0;
        while next < pieces.len() && !self.has_quit && (outcome.is_ok() || after_failure == AfterFailure::GoOn) {
            let rest = &pieces[next..];
            self.line = lines[next];
            let mut taken = 1;
            let result = self.guarded(|state| match rest[0].kind {
                Kind::Command => commands::obey(state, rest[0].text),
                Kind::Definition if next >= tried => {
                    let run = &rest[..rest.iter().take_while(|piece| piece.kind == Kind::Definition).count()];
                    tried = next + run.len();
                    let together = state.together(run, input).inspect(|_| taken = run.len());
                    state.enter(together.unwrap_or(rest[0].text))
                }
                Kind::Definition | Kind::Code => state.enter(rest[0].text),
            });
            next += taken;
            outcome = outcome.and(result);
        }
        self.line = last_line;
        self.line += input[counted..].lines().count();
        outcome
    }

    /// Runs `work`. A panic in it is reported, and costs only the entry that is on trial.
    pub fn guarded<T>(&mut self, work: impl FnOnce(&mut State) -> Outcome<T>) -> Outcome<T> {
        panics::catch(|| crate::download::allowed(|| work(self))).unwrap_or_else(|error| {
            self.recover();
            Err(error.report())
        })
    }

    /// Withdraws the entry that panicked. That may panic again, but only after the entry has left the scope.
    pub fn recover(&mut self) {
        _ = panics::catch(|| self.withdraw());
    }

    /// Takes back the entry on trial, with all that it has stored.
    pub(super) fn withdraw(&mut self) {
        self.session.on_trial().iter().for_each(|&item| drop(self.machine.take_globals(item)));
        self.transcript.withdraw();
        self.session.withdraw();
    }

    /// Neighbouring definitions as one piece, so that they may use each other in any order; unless one has an error.
    fn together<'a>(&mut self, run: &[Piece<'a>], input: &'a str) -> Option<&'a str> {
        let [first, .., last] = run else { return None };
        let text = &input[first.offset..last.offset + last.text.len()];
        let is_sound = || self.try_out(text, |_, proposal| !proposal.diagnostics.iter().any(Diagnostic::is_error));
        // An internal error is met again, and reported, by the one definition that causes it.
        panics::catch(is_sound).inspect_err(|_| self.recover()).ok()?.then_some(text)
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
        let source = cg_driver::read_source(path)?;
        // Even if it has errors: mending them is what `:reload` is for.
        if !self.loaded.iter().any(|known| Disk.identify(known) == Disk.identify(path)) {
            self.loaded.push(path.to_owned());
        }
        self.commit(source, false)
    }

    /// Reads imported files again. Their `let`s run anew when they are next read.
    pub fn refresh(&mut self) {
        let (analysis, file) = (self.session.analysis(), self.session.file());
        self.machine.retain_globals(|global| analysis.file_of(global.statement) == file);
        self.session.refresh();
    }

    /// An entry that `is_typed`, and not loaded, runs its tests and sets `_`.
    fn commit(&mut self, source: Source, is_typed: bool) -> Outcome {
        if cg_syntax::lex(&source.text).any(|(kind, _)| kind == TokenKind::Import) {
            self.refresh();
        }
        let mut proposal = self.session.propose(source);
        let checked = self.reporter.report_all(&proposal.diagnostics);
        if checked.is_ok() && is_typed {
            proposal = self.session.keep_last_value().unwrap_or(proposal);
        }
        match checked.and_then(|()| self.run(&proposal, is_typed)) {
            Ok(None) => self.accept(),
            Ok(Some((statement, stopped))) => self.keep_whole_steps(&proposal, statement, stopped),
            Err(stop) => {
                self.withdraw();
                Err(stop)
            }
        }
    }

    /// Runs the entry on trial. If Ctrl-C stops a loop in it after some whole steps, it runs no further.
    fn run(&mut self, proposal: &Proposal, runs_tests: bool) -> Outcome<Option<(ItemId, Stopped)>> {
        let mut terminal = Terminal::new();
        let stopped = self.in_turn(proposal, |state, item| {
            let (analysis, machine) = (state.session.analysis(), &mut state.machine);
            let ran = match &analysis.tree(item).kind {
                ItemKind::Statement(it)
                    if matches!(it.kind, StatementKind::For { .. } | StatementKind::While { .. }) =>
                {
                    machine.run_loop(analysis, Span { item, tokens: it.span }, &state.brake, &mut terminal)
                }
                _ => machine.run_statement(analysis, item, &mut terminal).map(|(value, ty)| {
                    let kept = analysis.last_value(item).and_then(|(held, ty)| Some((machine.global(held)?, ty)));
                    let (value, ty) = kept.unwrap_or((&value, &ty));
                    terminal.show(value, ty);
                    None
                }),
            };
            let stopped = ran.map_err(|error| Error::of_run(analysis, error))?;
            Ok(stopped.map(|stopped| (item, stopped)))
        })?;
        let analysis = self.session.analysis();
        for &item in proposal.items.iter().filter(|_| runs_tests && stopped.is_none()) {
            if let ItemKind::Test { name, .. } = &analysis.tree(item).kind {
                cg_driver::run_test(analysis, item, &mut self.machine, &mut terminal)?;
                stream(format!("{}   {}", Screen::stdout().paint(terminal::SUCCESS, "ok"), name.name));
            }
        }
        Ok(stopped)
    }

    /// Calls `run` on each statement on trial and records it. Stops when `run` returns `Some`.
    pub(super) fn in_turn<T>(
        &mut self,
        proposal: &Proposal,
        mut run: impl FnMut(&mut State, ItemId) -> Outcome<Option<T>>,
    ) -> Outcome<Option<T>> {
        self.transcript.begin(&proposal.items);
        let mut statements = proposal.statements.iter().copied().peekable();
        for stage in self.session.stages(&proposal.items) {
            self.session.advance_to(stage[0]);
            for statement in stage.iter().filter_map(|item| statements.next_if_eq(item)) {
                if let Some(news) = run(self, statement)? {
                    return Ok(Some(news));
                }
                self.transcript.record(&self.session, statement);
            }
        }
        Ok(None)
    }

    /// Keeps the entry on trial, and says what that has done to the rest of the session.
    pub(super) fn accept(&mut self) -> Outcome {
        self.transcript.accept();
        let Accepted { broken, errors, outdated } = self.session.accept();
        for (ty, holders) in outdated {
            let (verb, pronoun) = if holders.len() == 1 { ("holds", "it") } else { ("hold", "them") };
            note(format!(
                "`{ty}` has changed, and {} still {verb} the old one; make {pronoun} again",
                listed(&holders)
            ));
        }
        if !broken.is_empty() {
            let names = broken.iter().filter_map(|&item| Some(self.session.analysis().declared_name(item)?.name));
            let verb = if broken.len() == 1 { "checks" } else { "check" };
            note(format!("the new definition is kept, but {} no longer {verb}", listed(Vec::from_iter(names))));
        }
        let outcome = self.reporter.report_all(&errors);
        if Instant::now() >= self.next_collection {
            self.collect();
        }
        outcome
    }

    /// Frees the values and the statements that no entry to come can refer to.
    fn collect(&mut self) {
        let size = |session: &Session| session.analysis().items(session.file()).len().max(1) as f64;
        let (start, before) = (Instant::now(), size(&self.session));
        self.machine.retain_globals(self.session.liveness());
        self.session.forget_replaced();
        let next_will_take = start.elapsed().mul_f64(size(&self.session) / before);
        self.next_collection = Instant::now() + LEAST_PAUSE.max(COLLECTION_PAUSES * next_will_take);
    }
}

pub fn note(message: String) {
    remark(format!("{} {message}", Screen::stderr().paint(terminal::WARNING, "note:")));
}

/// An entry, named by the line of the input that it starts on.
fn source(text: &str, line: usize) -> Source {
    Source::new(format!("<line {line}>"), text)
}
