//! Input from a terminal, with line editing and a history that lasts.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use etcetera::BaseStrategy;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, ColorMode, CompletionType, Config, Editor};

use super::helper::Helper;
use super::state::{AfterFailure, State};
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, remark};

const PROMPT: &str = "cg> ";
const HISTORY_ENTRIES: usize = 10_000;

pub fn run(state: State, file: Option<&Path>) -> Outcome {
    let interrupt = state.interrupt.clone();
    ctrlc::set_handler(move || interrupt.store(true, Ordering::Relaxed)).map_err(Stop::failure)?;
    let screen = Screen::stderr();
    remark(screen.paint(terminal::FAINT, format!("cg {}. Type :help for help.", env!("CARGO_PKG_VERSION"))));
    let state = RefCell::new(state);
    if let Some(file) = file {
        // Its errors have been shown, and `:reload` will try it again.
        _ = state.borrow_mut().load(file);
    }
    converse(&state, screen).map_err(|error| Stop::failure(format!("cannot use the terminal: {error}")))
}

fn converse(state: &RefCell<State>, screen: Screen) -> rustyline::Result<()> {
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .color_mode(if screen.color { ColorMode::Forced } else { ColorMode::Disabled })
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .max_history_size(HISTORY_ENTRIES)?;
    let mut editor = Editor::<_, FileHistory>::with_config(config.build())?;
    editor.set_helper(Some(Helper { state, screen }));
    let mut history = history_path();
    if let Some(path) = &history {
        // There is none the first time, and whatever else is wrong is told when it is written.
        _ = editor.load_history(path);
    }

    while !state.borrow().has_quit {
        let input = match editor
            .readline(&(PROMPT, terminal::harmless(&screen.paint(terminal::STRONG, PROMPT)).into_owned()))
        {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                terminal::complain("that input is not UTF-8 text");
                continue;
            }
            Err(error) => return Err(error),
        };
        // Written at once, so that it outlasts a crash and other sessions' entries are kept.
        if editor.add_history_entry(input.trim_end())?
            && let Some(path) = &history
            && let Err(error) = make_folder_of(path).and_then(|()| editor.append_history(path))
        {
            remark(format!("the history is not being kept: cannot write {}: {error}", path.display()));
            history = None;
        }
        // On a terminal, a failure is over once it has been shown.
        _ = state.borrow_mut().take(&input, AfterFailure::Stop);
    }
    Ok(())
}

fn history_path() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("cg").join("history"))
}

fn make_folder_of(path: &Path) -> rustyline::Result<()> {
    Ok(path.parent().map_or(Ok(()), fs::create_dir_all)?)
}
