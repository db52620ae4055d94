//! Downloads from the hub, with their progress on stderr.

use std::env;
use std::io::{self, IsTerminal};
use std::sync::atomic::Ordering;

use cg_formats::hub::{self, HubFile};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::console::INTERRUPT;
use crate::terminal::{harmless, remark};

/// While `work` runs, the files that it needs from the hub are downloaded.
pub fn allowed<T>(work: impl FnOnce() -> T) -> T {
    hub::downloading(|file| cg_hub::download(file, &mut Bar(ProgressBar::hidden())), work)
}

struct Bar(ProgressBar);

impl cg_hub::Progress for Bar {
    fn start(&mut self, file: &HubFile, bytes: Option<u64>) {
        if env::var("HF_HUB_DISABLE_PROGRESS_BARS").is_ok_and(|value| !["", "0"].contains(&value.as_str())) {
            return;
        }
        if !io::stderr().is_terminal() {
            return remark(format!("downloading {file}"));
        }
        let style = ProgressStyle::with_template("{bar:24} {bytes} of {total_bytes}, {eta} left  {wide_msg}");
        let bar = bytes.map_or_else(ProgressBar::no_length, ProgressBar::new).with_finish(ProgressFinish::AndClear);
        self.0 = bar
            .with_style(style.expect("the template is valid"))
            .with_message(harmless(&file.to_string()).into_owned());
    }

    fn advance(&mut self, bytes: u64) -> bool {
        self.0.inc(bytes);
        !INTERRUPT.get().is_some_and(|flag| flag.load(Ordering::Relaxed))
    }
}
