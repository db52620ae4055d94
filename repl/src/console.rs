//! Where a running program's output goes, and its input comes from.

use std::io::{self, BufRead, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cg_eval::{Console, Plot, Value, Watcher};
use cg_inspect::{Recording, Trap};
use cg_render::show;
use cg_types::Type;
use indicatif::{ProgressBar, ProgressStyle};

use crate::summary::Summariser;
use crate::terminal::{Screen, stream_part};

/// A loop that ends sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

/// Set where the standard input is the script itself, whose lines a program must not take.
pub static INPUT_IS_SCRIPT: AtomicBool = AtomicBool::new(false);

/// Set by Ctrl-C, where that does not end the process.
pub static INTERRUPT: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Results to stdout, and progress to stderr if that is a terminal.
pub struct Terminal {
    screen: Screen,
    progress: Progress,
    /// Whether the last text has left its line open.
    is_mid_line: bool,
    has_read_ahead: bool,
    pub trap: Option<Trap>,
    pub recording: Option<Recording>,
    pub summariser: Option<Summariser>,
}

enum Progress {
    Unwatched,
    Idle,
    Waiting(Instant),
    Shown(ProgressBar),
}

impl Terminal {
    pub fn new() -> Terminal {
        let progress = if io::stderr().is_terminal() { Progress::Idle } else { Progress::Unwatched };
        Terminal {
            screen: Screen::stdout(),
            progress,
            is_mid_line: false,
            has_read_ahead: false,
            trap: None,
            recording: None,
            summariser: None,
        }
    }

    /// The value of a top-level expression.
    pub fn show(&mut self, value: &Value, ty: &Type) {
        if !ty.is_unit() {
            self.write(&show::typed(value, ty, self.screen), "\n");
        }
    }

    fn write(&mut self, text: &str, end: &str) {
        self.is_mid_line = text.chars().chain(end.chars()).next_back().map_or(self.is_mid_line, |last| last != '\n');
        if self.is_mid_line {
            self.stop_watching();
        }
        match &self.progress {
            Progress::Shown(bar) => bar.suspend(|| stream_part(text, end)),
            _ => stream_part(text, end),
        }
    }

    /// A bar would be drawn over a line that is being printed or typed.
    fn stop_watching(&mut self) {
        self.progress_end();
        self.progress = Progress::Unwatched;
    }
}

/// A prompt would overwrite a line that is left open.
impl Drop for Terminal {
    fn drop(&mut self) {
        if self.is_mid_line && io::stdout().is_terminal() {
            stream_part("", "\n");
        }
    }
}

impl Console for Terminal {
    fn print(&mut self, values: &[(Value, Type)], end: &str) -> io::Result<()> {
        self.write(&show::printed(values, self.screen), end);
        Ok(())
    }

    fn plot(&mut self, plot: &Plot) -> Result<(), String> {
        if crate::repl::is_serving()
            && let Some(png) = cg_render::plot::encoded(plot)?
        {
            crate::repl::display("image/png", png);
            return Ok(());
        }
        cg_render::plot::draw(plot, self.screen)?.into_iter().for_each(|lines| self.write(&lines, "\n"));
        Ok(())
    }

    fn has_line(&mut self) -> io::Result<bool> {
        if io::stdin().is_terminal() {
            self.stop_watching();
            #[cfg(unix)]
            if !self.has_read_ahead {
                await_input()?;
            }
        }
        self.has_read_ahead = !INPUT_IS_SCRIPT.load(Ordering::Relaxed) && !io::stdin().lock().fill_buf()?.is_empty();
        Ok(self.has_read_ahead)
    }

    fn read_line(&mut self) -> io::Result<String> {
        let line = if self.has_line()? { io::stdin().lines().next().transpose()? } else { None };
        self.has_read_ahead = false;
        self.is_mid_line &= line.is_none() || !io::stdin().is_terminal();
        Ok(line.unwrap_or_default())
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        match (&mut self.recording, &mut self.summariser) {
            (Some(recording), _) => Some(recording),
            (_, Some(summariser)) => Some(summariser),
            _ => Some(self.trap.as_mut()?),
        }
    }

    fn progress(&mut self, done: u64, total: Option<u64>) {
        match &self.progress {
            Progress::Idle => self.progress = Progress::Waiting(Instant::now()),
            Progress::Waiting(since) if since.elapsed() > PATIENCE => {
                self.progress = Progress::Shown(bar(total).with_position(done).with_elapsed(since.elapsed()));
            }
            Progress::Shown(bar) => bar.set_position(done),
            Progress::Unwatched | Progress::Waiting(_) => {}
        }
    }

    fn progress_end(&mut self) {
        match &self.progress {
            Progress::Unwatched => return,
            Progress::Shown(bar) => bar.finish_and_clear(),
            Progress::Idle | Progress::Waiting(_) => {}
        }
        self.progress = Progress::Idle;
    }
}

/// A read would outlast the REPL's Ctrl-C.
#[cfg(unix)]
fn await_input() -> io::Result<()> {
    use nix::poll::{PollFd, PollFlags, poll};
    let (stdin, Some(interrupt)) = (io::stdin(), INTERRUPT.get()) else { return Ok(()) };
    while !interrupt.load(Ordering::Relaxed) {
        match poll(&mut [PollFd::new(std::os::fd::AsFd::as_fd(&stdin), PollFlags::POLLIN)], 50_u8) {
            Ok(0) | Err(nix::errno::Errno::EINTR) => {}
            ready => return Ok(ready.map(drop)?),
        }
    }
    Err(io::ErrorKind::Interrupted.into())
}

fn bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:24} step {human_pos} of {human_len}, {elapsed}"),
        None => (ProgressBar::no_length(), "step {human_pos}, {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("both templates are valid"))
}
