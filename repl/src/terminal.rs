//! The standard streams. All text goes out through here, made harmless.

use std::fmt::Display;
use std::io::{self, Write};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering};

pub use cg_render::terminal::*;

use crate::stop::Stop;

static IS_CUT_SHORT: AtomicBool = AtomicBool::new(false);

/// Writes a line of a report. If its reader has gone, as `head` does, the command still finishes its work.
pub fn say(line: impl Display) {
    if !deliver(&harmless(&format!("{line}\n"))) {
        IS_CUT_SHORT.store(true, Ordering::Relaxed);
    }
}

/// Whether stdout was closed before the report ended.
pub fn is_cut_short() -> bool {
    IS_CUT_SHORT.load(Ordering::Relaxed)
}

/// Writes a line of a program's output. That may have no end, so the process ends quietly once its reader has gone.
pub fn stream(line: impl Display) {
    stream_part(&line.to_string(), "\n");
}

/// As [`stream`], with another `end`. That may be a carriage return, for a line that the next one overwrites.
pub fn stream_part(text: &str, end: &str) {
    let end = if end == "\r" { end.into() } else { harmless(end) };
    if !deliver(&(harmless(text) + end)) {
        process::exit(Stop::CutShort as i32);
    }
}

/// Whether stdout still has a reader.
fn deliver(harmless: &str) -> bool {
    match io::stdout().write_all(harmless.as_bytes()).and_then(|()| io::stdout().flush()) {
        Ok(()) => true,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => false,
        Err(error) => {
            complain(format!("cannot write the output: {error}"));
            process::exit(1);
        }
    }
}

/// Writes a line to stderr. A failure cannot be reported, and must not change the exit status.
pub fn remark(line: impl Display) {
    _ = io::stderr().write_all(harmless(&format!("{line}\n")).as_bytes());
}

/// Reports an error that has no source location.
pub fn complain(message: impl Display) {
    remark(format!("{} {message}", Screen::stderr().paint(ERROR, "error:")));
}
