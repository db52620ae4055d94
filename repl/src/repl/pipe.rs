//! Input from a pipe or a file: a script, with no prompts.

use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use cg_source::limits::SOURCE_BYTES;

use super::input::{Kind, is_unfinished, pieces};
use super::panics;
use super::state::{AfterFailure, State};
use crate::stop::{Outcome, Stop};

/// A line waits in case the next continues it. After this long, the writer is taken to be waiting for output.
const PAUSE: Duration = Duration::from_millis(200);
/// A long script runs about this much at a time, so that its length costs no memory.
const CHUNK_BYTES: usize = 16 << 10;

pub fn run(mut state: State, file: Option<&Path>) -> Outcome {
    crate::console::INPUT_IS_SCRIPT.store(true, std::sync::atomic::Ordering::Relaxed);
    let mut outcome = file.map_or(Ok(()), |file| state.guarded(|state| state.load(file)));
    let unreadable = |reason: String| Stop::failure(format!("cannot read the input: {reason}"));
    let (chunks, mut pending, mut is_open) = (read_in_background(), Vec::new(), true);
    let mut enough = CHUNK_BYTES;
    while is_open && !state.has_quit {
        match chunks.recv_timeout(PAUSE) {
            Ok(chunk) => {
                pending.extend(chunk.map_err(|error| unreadable(error.to_string()))?);
                if pending.len() >= enough {
                    let text =
                        cg_formats::source_text(pending.drain(..settled(&pending)).collect()).map_err(unreadable)?;
                    outcome = outcome.and(state.take(&text, AfterFailure::GoOn));
                    enough = CHUNK_BYTES.max(2 * pending.len());
                }
                if pending.len() <= SOURCE_BYTES {
                    continue;
                }
            }
            Err(RecvTimeoutError::Disconnected) => is_open = false,
            Err(RecvTimeoutError::Timeout) if is_complete(&pending) => {}
            Err(RecvTimeoutError::Timeout) => continue,
        }
        let text = cg_formats::source_text(std::mem::take(&mut pending)).map_err(unreadable)?;
        outcome = outcome.and(state.take(&text, AfterFailure::GoOn));
    }
    outcome
}

/// The length of the entries that no further input can add to. Definitions wait, as they may use the next one.
fn settled(bytes: &[u8]) -> usize {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
    let last = || pieces(lines).iter().rfind(|piece| piece.kind != Kind::Definition).map_or(0, |last| last.offset);
    panics::catch(last).unwrap_or(lines.len())
}

fn is_complete(bytes: &[u8]) -> bool {
    bytes.ends_with(b"\n") && panics::catch(|| !is_unfinished(&String::from_utf8_lossy(bytes))).unwrap_or(true)
}

fn read_in_background() -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = io::stdin().read(&mut buffer).map(|length| buffer[..length].to_vec());
            if chunk.as_ref().is_ok_and(Vec::is_empty) || sender.send(chunk).is_err() {
                break;
            }
        }
    });
    receiver
}
