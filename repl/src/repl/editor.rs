//! Input from a terminal, with line editing and a history that lasts.

use std::cell::RefCell;
use std::path::Path;

use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Behavior, ColorMode, CompletionType, Config, Editor, EventHandler, KeyEvent};

use super::helper::Helper;
use super::history::{self, History};
use super::interrupted;
use super::layout::{Closer, Enter, with_margins, without_margins};
use super::state::{AfterFailure, State};
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, remark};

const PROMPT: &str = "cg> ";

pub fn run(state: State, file: Option<&Path>) -> Outcome {
    let brake = state.brake.clone();
    crate::console::INTERRUPT.get_or_init(|| brake.flag());
    ctrlc::set_handler(move || interrupted::press(&brake)).map_err(Stop::failure)?;
    let screen = Screen::stderr();
    remark(screen.paint(terminal::FAINT, format!("cg {}. Type :help for help.", env!("CARGO_PKG_VERSION"))));
    let state = RefCell::new(state);
    if let Some(file) = file {
        // Its errors have been shown, and `:reload` will try it again.
        _ = state.borrow_mut().guarded(|state| state.load(file));
    }
    converse(&state, screen).map_err(|error| Stop::failure(format!("cannot use the terminal: {error}")))
}

fn converse(state: &RefCell<State>, screen: Screen) -> rustyline::Result<()> {
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        // The highlighter draws the continuation prompt, with colours or without.
        .color_mode(ColorMode::Forced)
        .completion_type(CompletionType::List)
        .completion_show_all_if_ambiguous(true)
        .max_history_size(history::ENTRIES)?
        .build();
    let mut editor = Editor::with_history(config.clone(), MemHistory::with_config(&config))?;
    let closer = Closer::default();
    for key in [KeyEvent::from('\r'), KeyEvent::from('\n')] {
        editor.bind_sequence(key, EventHandler::Conditional(Box::new(Enter)));
    }
    for bracket in [')', ']', '}'] {
        editor.bind_sequence(KeyEvent::from(bracket), EventHandler::Conditional(Box::new(closer.clone())));
    }
    editor.set_helper(Some(Helper { state, screen, closer }));
    let mut history = History::locate();
    for entry in history.iter().flat_map(History::read) {
        editor.add_history_entry(with_margins(&entry))?;
    }

    while !state.borrow().has_quit {
        let input = match editor
            .readline(&(PROMPT, terminal::harmless(&screen.paint(terminal::STRONG, PROMPT)).into_owned()))
        {
            Ok(input) => without_margins(&input),
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                terminal::complain("that input is not UTF-8 text");
                continue;
            }
            Err(error) => return Err(error),
        };
        // Written at once, so that it outlasts a crash and other sessions' entries are kept.
        if editor.add_history_entry(with_margins(input.trim_end()))?
            && let Some(file) = &history
            && let Err(error) = file.append(input.trim_end())
        {
            remark(format!("the history is not being kept: cannot write {}: {error}", file.path.display()));
            history = None;
        }
        // In an interactive session, a failed entry does not affect the exit status.
        _ = state.borrow_mut().take(&input, AfterFailure::Stop);
    }
    Ok(())
}
