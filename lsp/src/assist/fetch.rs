//! The quick fix for a file that is still on the hub. It runs `cg fetch`, so the server itself has no use for a network.

use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};

use cg_formats::hub::{Cached, HubFile};
use cg_syntax::TokenKind;
use tower_lsp::lsp_types::ExecuteCommandParams;

pub const FETCH_COMMAND: &str = "cg.fetch";

/// The paths on the lines of `range` that name files which the cache lacks, or lacks a part of.
pub fn missing(text: &str, range: Range<usize>, has_error: bool) -> Vec<&str> {
    let start = text[..range.start].rfind('\n').map_or(0, |end| end + 1);
    let lines = &text[start..text[range.end..].find('\n').map_or(text.len(), |end| range.end + end)];
    let strings =
        cg_syntax::lex(lines).filter(|(kind, _)| *kind == TokenKind::String).map(|(_, at)| lines[at].trim_matches('"'));
    let is_missing = |file: HubFile| match file.cached() {
        Cached::Unknown => true,
        Cached::At(_) => has_error,
        Cached::Absent => false,
    };
    strings.filter(|path| HubFile::of(Path::new(path)).and_then(Result::ok).is_some_and(is_missing)).collect()
}

/// The path that a command asks to fetch.
pub fn to_fetch(params: &ExecuteCommandParams) -> Option<String> {
    let path = params.arguments.first()?.as_str().filter(|_| params.command == FETCH_COMMAND)?;
    HubFile::of(Path::new(path))?.ok().map(|_| path.to_owned())
}

/// Waits for the download. An error is what the command said.
pub fn fetch(path: &str) -> Result<(), String> {
    let ran = std::env::current_exe().and_then(|cg| {
        Command::new(cg).args(["fetch", path]).env("HF_HUB_DISABLE_PROGRESS_BARS", "1").stdin(Stdio::null()).output()
    });
    let output = ran.map_err(|error| format!("cannot run `cg fetch`: {error}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()) }
}
