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
    if !deliver(line) {
        IS_CUT_SHORT.store(true, Ordering::Relaxed);
    }
}

/// Whether stdout was closed before the report ended.
pub fn is_cut_short() -> bool {
    IS_CUT_SHORT.load(Ordering::Relaxed)
}

/// Writes a line of a program's output. That may have no end, so the process ends quietly once its reader has gone.
pub fn stream(line: impl Display) {
    if !deliver(line) {
        process::exit(Stop::CutShort as i32);
    }
}

fn write_line(mut out: impl Write, line: impl Display) -> io::Result<()> {
    out.write_all(harmless(&format!("{line}\n")).as_bytes())
}

/// Whether stdout still has a reader.
fn deliver(line: impl Display) -> bool {
    match write_line(io::stdout(), line) {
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
    _ = write_line(io::stderr(), line);
}

/// Reports an error that has no source location.
pub fn complain(message: impl Display) {
    remark(format!("{} {message}", Screen::stderr().paint(ERROR, "error:")));
}
