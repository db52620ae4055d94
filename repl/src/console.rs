//! Where a running program's output goes.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use cg_eval::{Console, Value, Watcher};
use cg_inspect::Trap;
use cg_kernels::Tensor;
use cg_render::show;
use cg_types::Type;
use indicatif::{ProgressBar, ProgressStyle};

use crate::terminal::{Screen, stream};

/// A loop that ends sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

/// Results to stdout, and progress to stderr if that is a terminal.
pub struct Terminal {
    screen: Screen,
    progress: Progress,
    pub trap: Option<Trap>,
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
        Terminal { screen: Screen::stdout(), progress, trap: None }
    }

    /// The value of a top-level expression.
    pub fn show(&mut self, value: &Value, ty: &Type) {
        if !ty.is_unit() {
            self.write(show::typed(value, ty, self.screen));
        }
    }

    fn write(&self, text: String) {
        match &self.progress {
            Progress::Shown(bar) => bar.suspend(|| stream(text)),
            _ => stream(text),
        }
    }
}

impl Console for Terminal {
    fn print(&mut self, values: &[(Value, Type)]) -> io::Result<()> {
        self.write(show::printed(values, self.screen));
        Ok(())
    }

    fn plot(&mut self, tensor: &Tensor) -> io::Result<()> {
        self.write(show::plot(tensor, self.screen)?);
        Ok(())
    }

    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        Some(self.trap.as_mut()?)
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

fn bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{bar:24} step {human_pos} of {human_len}, {elapsed}"),
        None => (ProgressBar::no_length(), "step {human_pos}, {elapsed}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("both templates are valid"))
}
