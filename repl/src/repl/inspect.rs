//! `:validate`, `:cost`, `:profile` and `:ir`, which look into an entry and keep nothing of it.

use cg_check::Analysis;
use cg_driver::{Call, Error, Graphs, Inputs};
use cg_eval::{Listed, Machine, Options, Silent};
use cg_inspect::Profile;
use cg_inspect::validate::{Settings, Subject};
use cg_source::ItemId;
use clap::{Args, Parser};

use super::state::State;
use crate::arguments::{Format, Seeds, Validating};
use crate::commands::{graph_costs, listing, say_costs, validate_subject};
use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::{remark, stream};

/// The options after the expression or the graph.
#[derive(Parser)]
#[command(name = "EXPRESSION", no_binary_name = true)]
struct Flags<T: Args> {
    #[command(flatten)]
    options: T,
}

pub fn parsed<T: Args>(words: &str) -> Outcome<T> {
    Flags::try_parse_from(words.split_whitespace()).map(|flags| flags.options).map_err(|error| {
        remark(error.to_string().trim_end());
        Stop::Misused
    })
}

fn with_flags<T: Args>(argument: &str) -> Outcome<(&str, T)> {
    let is_flag = |&(at, _): &(usize, &str)| argument[at + 3..].starts_with(char::is_alphabetic);
    let (subject, flags) =
        argument.split_at(argument.match_indices(" --").find(is_flag).map_or(argument.len(), |it| it.0));
    Ok((subject, parsed(flags)?))
}

pub fn cost(state: &mut State, argument: &str) -> Outcome {
    let (subject, Seeds { dim }) = with_flags(argument)?;
    let (analysis, file, name) = (state.session.analysis(), state.session.file(), subject.trim());
    if analysis.graph(file, name).is_some() {
        return graph_costs(analysis, &*Graphs::of(analysis, file).find(Some(name))?, &dim, Format::Text);
    }
    on_trial(state, subject, |analysis, statements, _, _| {
        statements.iter().filter_map(|&it| analysis.statement_costs(it)).for_each(|it| say_costs(&it, Format::Text));
        Ok(())
    })
}

pub fn validate(state: &mut State, argument: &str) -> Outcome {
    let (subject, validating) = with_flags::<Validating>(argument)?;
    let settings = Settings {
        options: Options::default(),
        precision: validating.precision.map(Into::into),
        given: state.machine.globals().map(|(global, value)| (global, value.clone())).collect(),
        interrupt: state.brake.flag(),
    };
    let (analysis, file, name) = (state.session.analysis(), state.session.file(), subject.trim());
    if analysis.graph(file, name).is_some() {
        let inputs = Inputs { seeded: Some(&validating.seeds.dim), ..Inputs::default() };
        let call = Call::new(analysis, &*Graphs::of(analysis, file).find(Some(name))?, inputs, remark)?;
        let subject = Subject::Graph(call.entry.function, call.arguments);
        return validate_subject(analysis, &subject, &settings, &validating, &mut state.reporter);
    }
    on_trial(state, subject, |analysis, statements, _, reporter| {
        validate_subject(analysis, &Subject::Statements(statements.to_vec()), &settings, &validating, reporter)
    })
}

pub fn profile(state: &mut State, expression: &str) -> Outcome {
    on_trial(state, expression, |analysis, statements, machine, reporter| {
        let mut profile = Profile::default();
        for &statement in statements {
            let ran = machine.run_statement(analysis, statement, &mut Silent { watcher: Some(&mut profile) });
            ran.map_err(|error| Error::of_run(analysis, error))?;
        }
        reporter.profile(analysis, &profile, 1);
        Ok(())
    })
}

pub fn ir(state: &mut State, argument: &str) -> Outcome {
    let as_written = argument.strip_suffix("--no-opt").or(argument.strip_prefix("--no-opt"));
    let (subject, file) = (as_written.unwrap_or(argument).trim(), state.session.file());
    let show = |analysis: &Analysis, listed: Listed| {
        listing(analysis, file, listed, as_written.is_some()).map(|text| stream(text.trim_end()))
    };
    match state.session.analysis().graph(file, subject) {
        Some(graph) => show(state.session.analysis(), Listed::Graph(graph)),
        None => on_trial(state, subject, |analysis, entry, _, _| show(analysis, Listed::Statements(entry))),
    }
}

pub fn on_trial(
    state: &mut State,
    text: &str,
    work: impl FnOnce(&Analysis, &[ItemId], &mut Machine, &mut Reporter) -> Outcome,
) -> Outcome {
    let proposal = state.propose(text);
    let outcome = state.reporter.report_all(&proposal.diagnostics).and_then(|()| match &proposal.statements[..] {
        [] => Err(Stop::failure("that is not an expression, so there is nothing to run")),
        statements => work(state.session.analysis(), statements, &mut state.machine, &mut state.reporter),
    });
    state.withdraw();
    outcome
}
