//! The REPL for a notebook. Each line of input is a request in JSON, and each answer ends with a line of its own.
//!
//! Output goes to the usual streams. A line that starts with [`MARK`] is a message, which no program's text can imitate.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::{Value, json};

use super::helper::Helper;
use super::input::is_unfinished;
use super::state::{AfterFailure, State};
use super::{interrupted, panics};
use crate::stop::{Outcome, Stop};
use crate::terminal::Screen;

const MARK: char = '\x1e';

static IS_SERVING: AtomicBool = AtomicBool::new(false);

/// A cursor counts bytes.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Request {
    Execute { code: String },
    Complete { code: String, cursor: usize },
    Inspect { code: String, cursor: usize },
    IsComplete { code: String },
}

/// Whether pictures go to a notebook.
pub fn is_serving() -> bool {
    IS_SERVING.load(Ordering::Relaxed)
}

/// Shows a picture in its place among the output.
pub fn display(mime: &str, data: String) {
    send(&json!({"display": {mime: data}}));
}

/// If the kernel has gone, the input ends too, and with it this process.
fn send(message: &Value) {
    _ = writeln!(io::stdout(), "{MARK}{message}").and_then(|()| io::stdout().flush());
}

pub fn serve() -> Outcome {
    IS_SERVING.store(true, Ordering::Relaxed);
    crate::console::INPUT_IS_SCRIPT.store(true, Ordering::Relaxed);
    panics::keep_quiet();
    let state = RefCell::new(State::new());
    let brake = state.borrow().brake.clone();
    ctrlc::set_handler(move || interrupted::press(&brake)).map_err(Stop::failure)?;
    let mut line = String::new();
    while io::stdin().read_line(&mut line).map_err(Stop::failure)? > 0 {
        let request = serde_json::from_str(&std::mem::take(&mut line)).map_err(Stop::failure)?;
        let answer = panics::catch(|| answer(&state, request)).inspect_err(|_| state.borrow_mut().recover());
        send(&json!({"answer": answer.ok()}));
    }
    Ok(())
}

fn answer(state: &RefCell<State>, request: Request) -> Value {
    match request {
        Request::Execute { code } => state.borrow_mut().take(&code, AfterFailure::Stop).is_ok().into(),
        Request::IsComplete { code } => (!is_unfinished(&code)).into(),
        Request::Complete { code, cursor } => {
            let (start, all) = Helper { state, screen: Screen::PLAIN, closer: Default::default() }
                .completions(&code, cursor)
                .unwrap_or((cursor, Vec::new()));
            json!({"start": start, "matches": Vec::from_iter(all.into_iter().map(|it| it.replacement))})
        }
        Request::Inspect { code, cursor } => state.borrow_mut().try_out(&code, |session, _| {
            let hover = |at| cg_ide::hover(session.analysis(), session.file(), at);
            hover(cursor).or_else(|| hover(cursor.checked_sub(1)?)).map(|it| it.description.to_string()).into()
        }),
    }
}
