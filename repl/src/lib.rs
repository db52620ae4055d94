//! The `cg` command and its REPL. It is a library so that the Python package can hold it too; it has no stable API.

mod arguments;
mod commands;
mod console;
mod download;
mod highlight;
mod repl;
mod report;
mod stop;
mod summary;
mod terminal;

use std::ffi::OsString;
use std::thread;

use arguments::{Arguments, Command};
use cg_check::STACK_BYTES;
use clap::Parser;
use stop::{Outcome, Stop};

/// Gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    // With this signal blocked, a write past `ulimit -f` is an error like any other. Threads inherit the mask.
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::SIGXFSZ).thread_block();
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        // It may quote an argument, such as a file's name.
        Err(misuse) if misuse.use_stderr() => {
            terminal::remark(misuse.to_string().trim_end());
            return Stop::Misused as u8;
        }
        Err(help) => help.exit(),
    };
    let worker = thread::Builder::new().name("cg".into()).stack_size(STACK_BYTES).spawn(|| dispatch(arguments));
    let outcome = match worker {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(Stop::failure(format!("cannot start a thread: {error}"))),
    };
    let outcome = outcome.and(if terminal::is_cut_short() { Err(Stop::CutShort) } else { Ok(()) });
    outcome.map_or_else(|stop| stop as u8, |()| 0)
}

fn dispatch(arguments: Arguments) -> Outcome {
    // The server writes no output file, and would only gather paths.
    if !matches!(arguments.command, Some(Command::Lsp { .. })) {
        cg_formats::remember_inputs();
    }
    // The REPL downloads only for an entry, and never for completion. The others must work with no network.
    match arguments.command {
        None | Some(Command::Kernel | Command::Check { .. } | Command::Fmt { .. } | Command::Lsp { .. }) => {
            obey(arguments)
        }
        Some(_) => download::allowed(|| obey(arguments)),
    }
}

fn obey(arguments: Arguments) -> Outcome {
    match arguments.command {
        None => repl::start(arguments.file_for_repl()?),
        Some(Command::Kernel) => repl::serve(),
        Some(Command::Run { job, summary: Some(path), .. }) => commands::run_summarised(&job, &path),
        Some(Command::Run { job, trap_nan, record, .. }) => commands::run(job, trap_nan, record.as_deref()),
        Some(Command::Diff(diff)) => commands::diff(diff),
        Some(Command::Info { file, graph, dim, format }) => commands::info(&file, graph.as_deref(), &dim, format),
        Some(Command::Check { paths, types, format }) => commands::check(&paths, types, format),
        Some(Command::Test(test)) => commands::test(&test),
        Some(Command::Draw { file, graph, output, depth }) => commands::draw(&file, graph.as_deref(), &output, depth),
        Some(Command::Export(export)) => commands::export(&export),
        Some(Command::Ir { file, graph, no_opt }) => commands::ir(&file, graph.as_deref(), no_opt),
        Some(Command::Fmt { paths, check }) => commands::fmt(&paths, check),
        Some(Command::Bench { job, seeds, profile, format }) => commands::bench(&job, &seeds, profile, format),
        Some(Command::Validate { job, validating, format }) => commands::validate(&job, &validating, format),
        Some(Command::Type { text, format }) => commands::describe_type(&text, format),
        Some(Command::Import { model, output, force }) => commands::import(&model, &output, force),
        Some(Command::Fetch { paths }) => commands::fetch(&paths),
        Some(Command::Schema { checkpoint }) => commands::schema(&checkpoint),
        Some(Command::Explain { code }) => commands::explain(&code),
        Some(Command::Completions { shell }) => commands::completions(shell),
        Some(Command::Lsp { .. }) => commands::lsp(),
    }
}
