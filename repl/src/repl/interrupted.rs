//! Ctrl-C in a top-level loop. The entry is kept as if it had been written to end after its last whole step, so that
//! `:save` and gradients need to know nothing of the interruption.

use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::Duration;

use cg_check::{Analysis, Interface, Proposal};
use cg_eval::{Brake, Stopped};
use cg_ir::Global;
use cg_source::wording::listed;
use cg_source::{Code, Diagnostic, ItemId, Source, Span, TokenSpan};
use cg_syntax::ast::{ExprKind, ItemKind, StatementKind};

use super::state::{State, note};
use crate::stop::{Outcome, Stop};

/// What the signal's handler does, on a thread of its own.
pub fn press(brake: &Brake) {
    brake.press();
    let is_still_waiting = |_| {
        thread::sleep(Duration::from_millis(10));
        brake.is_waiting()
    };
    if brake.is_waiting() && (0..30).all(is_still_waiting) {
        note("finishing this step, as it changes values in place; Ctrl-C again goes back to an earlier one".to_owned());
    }
}

impl State {
    /// Keeps the entry on trial up to its loop `statement`, which has `stopped`. The entry still counts as failed.
    pub(super) fn keep_whole_steps(&mut self, proposal: &Proposal, statement: ItemId, stopped: Stopped) -> Outcome {
        let analysis = self.session.analysis();
        let ran = &proposal.statements[..=proposal.statements.iter().take_while(|&&it| it != statement).count()];
        let values: Vec<_> = ran.iter().map(|&it| self.machine.take_globals(it)).collect();
        let report = analysis.locate_diagnostic(report(analysis, statement, stopped));
        let mut text = report.at.source.text.clone();
        blank(&mut text, analysis, &proposal.statements[ran.len()..]);
        let (at, shortened) = shortened(analysis, statement, stopped);
        text.replace_range(at, &shortened);

        self.withdraw();
        let Some(kept) = self.propose_sound_part(&report.at.source.path, text) else {
            self.withdraw();
            self.reporter.report(&report.help("the entry cannot be kept in part, and has changed nothing"));
            return Err(Stop::Failed);
        };
        let mut values = values.into_iter();
        self.in_turn::<()>(&kept, |state, statement| {
            for (value, index) in values.next().into_iter().flatten().zip(0..) {
                state.machine.set_global(Global { statement, index }, value);
            }
            Ok(None)
        })?;
        self.reporter.report(&report);
        self.accept().and(Err(Stop::Failed))
    }

    /// Leaves out the definitions that have errors, such as those that read a statement that has not run.
    fn propose_sound_part(&mut self, path: &Path, mut text: String) -> Option<Proposal> {
        loop {
            let proposal = self.session.propose(Source::new(path, text.clone()));
            if !proposal.diagnostics.iter().any(Diagnostic::is_error) {
                return Some(proposal);
            }
            let analysis = self.session.analysis();
            let has_errors = |item: &ItemId| analysis.item_diagnostics(*item).iter().any(Diagnostic::is_error);
            let unsound: Vec<ItemId> = proposal.items.iter().copied().filter(has_errors).collect();
            if unsound.is_empty() || unsound.iter().any(|item| proposal.statements.contains(item)) {
                return None;
            }
            blank(&mut text, analysis, &unsound);
        }
    }
}

fn report(analysis: &Analysis, statement: ItemId, Stopped { steps, total, .. }: Stopped) -> Diagnostic {
    let of = total.map_or(String::new(), |total| format!(" of {total}"));
    let report =
        Diagnostic::new(Code::Interrupted, analysis.whole(statement), format!("interrupted after step {steps}{of}"));
    match analysis.interface(statement) {
        Interface::Statement(it) if !it.exports.is_empty() => {
            let names = listed(it.exports.iter().map(|export| &export.name));
            let verb = if it.exports.len() == 1 { "is" } else { "are" };
            report.help(format!("{names} {verb} kept as of that step"))
        }
        _ => report,
    }
}

/// Overwrites `items` with spaces, so that no other offset changes.
fn blank(source: &mut String, analysis: &Analysis, items: &[ItemId]) {
    for &item in items {
        let at = analysis.locate(analysis.whole(item)).range;
        let spaces: String = source[at.clone()].bytes().map(|it| if it == b'\n' { '\n' } else { ' ' }).collect();
        source.replace_range(at, &spaces);
    }
}

/// The edit to the source of the loop `item` that makes it end where it `stopped`.
fn shortened(analysis: &Analysis, item: ItemId, stopped: Stopped) -> (Range<usize>, String) {
    let ItemKind::Statement(statement) = &analysis.tree(item).kind else { unreachable!("a loop is a statement") };
    let locate = |span| analysis.locate(Span { item, tokens: span });
    let text = |span| locate(span).text().to_owned();
    let (whole, steps) = (locate(statement.span), stopped.steps);
    match (&statement.kind, stopped.stop) {
        (StatementKind::For { over, .. }, Some((end, counts_down)))
            if let ExprKind::Call { callee, args, .. } = &over.kind
                && text(callee.span) == "range"
                && analysis.value_item(analysis.file_of(item), &"range".into()).is_none() =>
        {
            let stop = args[usize::from(args.len() > 1)].value.span;
            // What the body relies on, such as that the index is below a size, has to hold still.
            let bounded = format!("{}({}, {end})", if counts_down { "max" } else { "min" }, text(stop));
            (
                locate(stop).range,
                if stop.end == stop.start + 1 && text(stop).starts_with(char::is_numeric) {
                    end.to_string()
                } else {
                    bounded
                },
            )
        }
        (StatementKind::For { over, body, .. }, _) => {
            let unused = |name: &str| {
                (0..).map(|count| name.to_owned() + &"_".repeat(count)).find(|it| !whole.text().contains(it))
            };
            let [all, step] = ["all", "step"].map(|name| unused(name).expect("the text is finite"));
            let tokens = analysis.tokens(item);
            let keyword = |kind| (0..).zip(tokens.iter()).find(|(_, token)| token.kind == kind).map_or(0, |it| it.0);
            let pattern = text(TokenSpan {
                start: keyword(cg_syntax::TokenKind::For) + 1,
                end: keyword(cg_syntax::TokenKind::In),
            });
            let (over, body) = (text(over.span), text(body.span));
            // A list has no slices. The outer loop gives `all` a scope.
            let inner = format!("for {step} in range({steps}) {{ let {pattern} = {all}[{step}]; {}", &body[1..]);
            (whole.range.clone(), format!("for _ in range(1) {{ let {all} = {over}; {inner} }}"))
        }
        (StatementKind::While { condition, body }, _) => (
            whole.range.clone(),
            format!("for _ in range({steps}) {{ if {} {} }}", text(condition.span), text(body.span)),
        ),
        _ => unreachable!("only a loop stops"),
    }
}
