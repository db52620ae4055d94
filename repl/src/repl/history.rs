//! The file of past entries, in rustyline's format: one to a line, with `\n` for a line end and `\\` for a backslash.
//!
//! rustyline's own writer empties the file to rewrite it whenever it is full or another session has added to it, and a
//! full disk would then lose it. This one only appends, and shortens the file by replacing it whole.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use etcetera::BaseStrategy;

pub const ENTRIES: usize = 10_000;
const HEADER: &str = "#V2\n";

pub struct History {
    pub path: PathBuf,
}

impl History {
    pub fn locate() -> Option<History> {
        let folders = etcetera::choose_base_strategy().ok()?;
        Some(History { path: folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("cg").join("history") })
    }

    /// The latest entries. A missing file has none. Other errors are reported when an entry is added.
    pub fn read(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&fs::read(&self.path).unwrap_or_default()).into_owned();
        let lines: Vec<&str> = text.lines().filter(|line| *line != HEADER.trim_end()).collect();
        let latest = &lines[lines.len().saturating_sub(ENTRIES)..];
        if lines.len() > 2 * ENTRIES {
            _ = cg_formats::write_whole(&self.path, format!("{HEADER}{}\n", latest.join("\n")).as_bytes());
        }
        let unescaped = |line: &&str| Vec::from_iter(line.split(r"\\").map(|it| it.replace(r"\n", "\n"))).join(r"\");
        latest.iter().map(unescaped).collect()
    }

    pub fn append(&self, entry: &str) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.create(true).append(true).open(&self.path)?;
        let header = if file.metadata()?.len() == 0 { HEADER } else { "" };
        file.write_all(format!("{header}{}\n", entry.replace('\\', r"\\").replace('\n', r"\n")).as_bytes())
    }
}
