//! The commands that start with a colon.

use std::path::{Path, PathBuf};
use std::time::Instant;

use cg_check::{Host, Interface, NameKind, Proposal, STANDARD_LIBRARY, Session};
use cg_driver::Sources;
use cg_formats::Disk;
use cg_ir::Program;
use cg_render::show;
use cg_source::wording::nearest;
use cg_source::{Diagnostic, quoted};

use super::state::State;
use super::{compare, inspect};
use crate::highlight::{highlight, prose};
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, remark, stream};

struct Command {
    name: &'static str,
    argument: Argument,
    summary: &'static str,
    run: fn(&mut State, &str) -> Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    Nothing,
    Expression,
    Name,
    File,
}

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    Command { name: "type", argument: Argument::Expression, summary: "its type, with nothing run", run: type_of },
    Command { name: "info", argument: Argument::Name, summary: "its declaration and documentation; for a type, what `cg type` says", run: info },
    Command { name: "vars", argument: Argument::Nothing, summary: "all that is defined", run: vars },
    Command { name: "load", argument: Argument::File, summary: "enter a file's items and run its statements", run: load },
    Command { name: "reload", argument: Argument::Nothing, summary: "load and import the same files again", run: reload },
    Command { name: "save", argument: Argument::File, summary: "write the session as a file that runs; `--force` replaces any file", run: save },
    Command { name: "draw", argument: Argument::Name, summary: "draw a graph to NAME.svg, or to a FILE given next", run: draw },
    Command { name: "ir", argument: Argument::Expression, summary: "show it, or a graph, as it will run; with `--no-opt`, as written", run: inspect::ir },
    Command { name: "time", argument: Argument::Expression, summary: "run it, and say how long that took", run: time },
    Command { name: "profile", argument: Argument::Expression, summary: "run it, and give the time of each line", run: inspect::profile },
    Command { name: "validate", argument: Argument::Expression, summary: "score it, or a graph, as `cg validate` does", run: inspect::validate },
    Command { name: "cost", argument: Argument::Expression, summary: "its parameters, FLOPs and memory, or a graph's, with nothing run", run: inspect::cost },
    Command { name: "diff", argument: Argument::Expression, summary: "compare `A, B`; or two files, as `cg diff` does", run: compare::diff },
    Command { name: "schema", argument: Argument::File, summary: "the schemas that load a checkpoint, or a data file's type", run: schema },
    Command { name: "reset", argument: Argument::Nothing, summary: "forget everything", run: reset },
    Command { name: "help", argument: Argument::Name, summary: "its documentation, as `NAME?` gives; with no name, this text", run: help },
    Command { name: "quit", argument: Argument::Nothing, summary: "leave, as Ctrl-D does", run: quit },
];

impl Command {
    /// By its name, or by the start of no other's.
    fn named(name: &str) -> Option<&'static Command> {
        let mut matching = COMMANDS.iter().filter(|command| command.name.starts_with(name));
        matching.next().filter(|_| matching.next().is_none())
    }

    fn usage(&self) -> String {
        let argument = match self.argument {
            Argument::Nothing => "",
            Argument::Expression => " EXPRESSION",
            Argument::Name => " NAME",
            Argument::File => " FILE",
        };
        format!(":{}{argument}", self.name)
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().map(|command| command.name)
}

pub fn argument_of(name: &str) -> Option<Argument> {
    Command::named(name).map(|command| command.argument)
}

/// The name after a line's leading colon, and all that follows the name.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start().strip_prefix(':')?;
    Some(rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len())))
}

/// The name in `sum?` or `?nn.dense`.
pub fn asked_about(line: &str) -> Option<&str> {
    let name = line.trim().strip_suffix('?').or(line.trim().strip_prefix('?'))?.trim_matches('?');
    name.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '.')).then_some(name)
}

pub fn obey(state: &mut State, line: &str) -> Outcome {
    let (name, argument) = split(line).or(asked_about(line).map(|name| ("help", name))).unwrap_or_default();
    let Some(command) = Command::named(name) else {
        let matching: Vec<_> = names().filter(|known| known.starts_with(name) && !name.is_empty()).collect();
        let advice = match nearest(name, names()) {
            _ if !matching.is_empty() => format!("did you mean `:{}`?", matching.join("` or `:")),
            Some(near) => format!("did you mean `:{near}`?"),
            None => "`:help` lists them".to_owned(),
        };
        return Err(Stop::failure(format!("there is no command `:{name}`; {advice}")));
    };
    let is_absent = cg_syntax::lex(argument).all(|(kind, _)| kind.is_comment());
    if is_absent != (command.argument == Argument::Nothing) && command.name != "help" {
        return Err(Stop::failure(format!("this command is written `{}`", command.usage())));
    }
    (command.run)(state, argument.trim())
}

/// The command that someone who is used to another REPL meant by this failed entry.
pub fn meant_by(entry: &str) -> Option<&'static str> {
    match entry.trim().trim_end_matches("()") {
        "exit" | "quit" => Some(":quit"),
        "help" => Some(":help"),
        _ => None,
    }
}

/// What the last item of an entry gives: a value's type, each binding's, or a graph's signature.
pub fn type_given(session: &Session, proposal: &Proposal) -> Option<String> {
    let (analysis, item) = (session.analysis(), *proposal.items.last()?);
    match analysis.interface(item) {
        Interface::Graph(signature) => Some(signature.to_string()),
        // It uses a definition that has errors.
        Interface::Statement(statement) if statement.shown.is_unit() && analysis.function(item).is_none() => None,
        Interface::Statement(statement) if statement.exports.is_empty() || !statement.shown.is_unit() => {
            Some(statement.shown.to_string())
        }
        Interface::Statement(statement) => {
            let bindings = statement.exports.iter().map(|export| format!("{}: {}", quoted(&export.name), export.ty));
            Some(bindings.collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}

fn type_of(state: &mut State, expression: &str) -> Outcome {
    let (ty, errors) = state.try_out(expression, |session, proposal| {
        let errors: Vec<_> = proposal.diagnostics.iter().filter(|it| Diagnostic::is_error(it)).cloned().collect();
        (type_given(session, proposal).filter(|_| errors.is_empty()), errors)
    });
    // A graph, a schema or a storage is not a value, but its declaration answers the question.
    let declaration = || cg_ide::describe(state.session.analysis(), state.session.file(), expression).map(|it| it.code);
    // `describe` does not look at arguments or subscripts, and so would hide the errors in them.
    match ty.or_else(|| declaration().filter(|_| !expression.contains(['(', '[']))) {
        Some(text) => stream(highlight(&text, Screen::stdout())),
        None if errors.is_empty() => {
            return Err(Stop::failure(
                "that has no type: it is not an expression, or it uses a definition that has errors",
            ));
        }
        None => state.reporter.report_all(&errors)?,
    }
    Ok(())
}

fn info(state: &mut State, name: &str) -> Outcome {
    // A module of the standard library can be asked about before it is imported.
    let module = format!("std/{}", name.split('.').next().unwrap_or(name).trim_start_matches("std/"));
    let is_known = |session: &Session| cg_ide::describe(session.analysis(), session.file(), name).is_some();
    if STANDARD_LIBRARY.iter().any(|(path, _)| *path == module) && !is_known(&state.session) {
        let describe = |session: &Session, _: &Proposal| {
            cg_ide::describe(session.analysis(), session.file(), name.trim_start_matches("std/"))
        };
        if let Some(description) = state.try_out(&format!("import \"{module}\""), describe) {
            show(&description);
            return Ok(());
        }
    }
    let ty = state.session.describe_type(name);
    let (analysis, file) = (state.session.analysis(), state.session.file());
    let described = match (cg_ide::describe(analysis, file, name), ty) {
        (Some(named), Ok(ty)) => Some(named.with_type(&ty)),
        (Some(named), Err(_)) => Some(named),
        (None, Ok(ty)) => Some(cg_ide::Description { code: ty.comment(), doc: String::new() }),
        (None, Err(errors)) if name.contains(['[', '<', '(', '"']) => return state.reporter.report_all(&errors),
        (None, Err(_)) => None,
    };
    let Some(description) = described else {
        let visible = analysis.visible_names(file, None);
        let near = nearest(name, visible.iter().map(|it| it.name.as_str()));
        let advice = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        return Err(Stop::failure(format!("nothing is called `{name}`{advice}")));
    };
    show(&description);
    Ok(())
}

fn show(description: &cg_ide::Description) {
    let screen = Screen::stdout();
    stream(cg_ide::Description { code: highlight(&description.code, screen), doc: prose(&description.doc, screen) });
}

fn schema(_: &mut State, argument: &str) -> Outcome {
    crate::commands::schema(&path(argument))
}

fn vars(state: &mut State, _: &str) -> Outcome {
    let (analysis, file) = (state.session.analysis(), state.session.file());
    for member in analysis.members(file).into_iter().filter(|member| member.name != "_") {
        let name = quoted(&member.name);
        let declaration = match member.kind {
            NameKind::TopLevel { ty, mutable, global } => {
                let ty = state.machine.global(global).map_or(ty.clone(), |value| show::sized(value, &ty));
                Some(format!("{} {name}: {ty}", if mutable { "var" } else { "let" }))
            }
            NameKind::Item(_) | NameKind::Local(_) => cg_ide::describe(analysis, file, &name).map(|it| it.code),
        };
        declaration.inspect(|text| stream(highlight(text, Screen::stdout())));
    }
    Ok(())
}

/// With or without quotes, and with `~` for the home folder.
fn path(argument: &str) -> PathBuf {
    let path = Path::new(argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(argument));
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or(path.to_owned(), |(rest, home)| home.join(rest))
}

fn load(state: &mut State, argument: &str) -> Outcome {
    state.load(&path(argument))
}

fn reload(state: &mut State, _: &str) -> Outcome {
    let analysis = state.session.analysis();
    if state.loaded.is_empty() && analysis.with_imports(state.session.file()).len() == 1 {
        return Err(Stop::failure("no file has been loaded or imported"));
    }
    state.refresh();
    state.loaded.clone().iter().try_for_each(|path| state.load(path))?;
    let analysis = state.session.analysis();
    let imports = analysis.with_imports(state.session.file()).into_iter().skip(1);
    let errors: Vec<_> = imports.flat_map(|file| analysis.diagnostics(file)).filter(Diagnostic::is_error).collect();
    // Accepting an empty entry reports what a changed import has broken.
    state.reporter.report_all(&errors).and(state.enter(""))
}

/// Takes `--force` from either end of `argument`, and says whether it was there.
fn without_force(argument: &str) -> (&str, bool) {
    let leading =
        argument.strip_prefix("--force").filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
    let trailing = argument.strip_suffix("--force").filter(|rest| rest.ends_with(char::is_whitespace));
    leading.or(trailing).map_or((argument, false), |rest| (rest.trim(), true))
}

fn draw(state: &mut State, argument: &str) -> Outcome {
    let (argument, is_forced) = without_force(argument);
    let (name, file) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    let output = if file.is_empty() { PathBuf::from(format!("{name}.svg")) } else { path(file.trim()) };
    let picture = crate::commands::picture(state.session.analysis(), state.session.file(), Some(name), &output, None)?;
    if super::is_serving() && file.is_empty() {
        super::display("image/svg+xml", picture);
        return Ok(());
    }
    state.written.write(&output, picture, is_forced)?;
    remark(format!("drew {}", output.display()));
    Ok(())
}

fn save(state: &mut State, argument: &str) -> Outcome {
    let (argument, is_forced) = without_force(argument);
    if argument.is_empty() {
        return Err(Stop::failure("this command is written `:save FILE`"));
    }
    let path = path(argument);
    if cg_formats::Format::of(&path).is_some_and(|format| format != cg_formats::Format::Text) {
        return Err(Stop::failure("`:save` writes the session as source; `save(path, value)` writes data"));
    }
    let analysis = state.session.analysis();
    let mut imports = analysis.with_imports(state.session.file()).into_iter().skip(1);
    if imports.any(|file| Disk.identify(analysis.path(file)) == Disk.identify(&path)) {
        return Err(Stop::failure(format!("the session imports {}, so it cannot take its place", path.display())));
    }
    let text = state.transcript.text(&state.session, path.parent().unwrap_or(Path::new("")));
    state.written.write(&path, text.clone(), is_forced)?;
    remark(format!("saved {}", path.display()));
    // The saved file may not check: an import may have changed since it was entered, for example.
    let mut sources = Sources::for_checking();
    let file = sources.open_text(&path, text)?;
    match sources.analysis().diagnostics(file).into_iter().find(Diagnostic::is_error) {
        Some(error) => {
            state.reporter.report(&error);
            Err(Stop::failure(format!("{} has all the entries, but needs mending before it runs", path.display())))
        }
        None => Ok(()),
    }
}

fn time(state: &mut State, expression: &str) -> Outcome {
    let start = Instant::now();
    state.enter(expression)?;
    stream(Screen::stdout().paint(terminal::FAINT, format!("took {:.3} ms", start.elapsed().as_secs_f64() * 1e3)));
    Ok(())
}

fn reset(state: &mut State, _: &str) -> Outcome {
    state.reset();
    Ok(())
}

fn help(state: &mut State, name: &str) -> Outcome {
    if let Some(command) = name.strip_prefix(':').and_then(Command::named) {
        stream(format!("{}  {}", command.usage(), command.summary));
        return Ok(());
    }
    if cg_source::Code::ALL.iter().any(|code| code.name() == name) {
        return crate::commands::explain(name);
    }
    if cg_syntax::lex(name).any(|(kind, _)| !kind.is_comment()) {
        return info(state, name);
    }
    let screen = Screen::stdout();
    stream("Enter an expression, a statement or an item. An entry that fails changes nothing.\n");
    for example in ["let x = normal([4, 3], seed = 1)", "softmax(x)", "plot(sin(linspace(0, 2 * pi, 50)))"] {
        stream(format!("    {}", highlight(example, screen)));
    }
    stream("");
    for command in COMMANDS {
        stream(format!("{}{}", screen.paint(terminal::KEYWORD, format!("{:22}", command.usage())), command.summary));
    }
    stream(
        "\n`_` is the last value. Tab completes names, slots, commands and paths.\nCtrl-C stops an evaluation, or a loop after a whole step. Ctrl-R searches the history.",
    );
    Ok(())
}

fn quit(state: &mut State, _: &str) -> Outcome {
    state.has_quit = true;
    Ok(())
}
