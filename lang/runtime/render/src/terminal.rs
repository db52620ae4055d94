//! What a stream can show: its colours, its width and its pictures.

use std::env;
use std::fmt::Display;
use std::io::{self, IsTerminal};

pub use anstyle::Style;
use anstyle::{AnsiColor, Effects};

use crate::escape::trusted;
pub use crate::escape::{harmless, harmless_json, is_harmful};

pub const ERROR: Style = AnsiColor::Red.on_default().effects(Effects::BOLD);
pub const WARNING: Style = AnsiColor::Yellow.on_default().effects(Effects::BOLD);
pub const SUCCESS: Style = AnsiColor::Green.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = AnsiColor::BrightBlack.on_default();
pub const TYPE: Style = AnsiColor::Cyan.on_default();
pub const KEYWORD: Style = AnsiColor::Magenta.on_default();
pub const LITERAL: Style = AnsiColor::Yellow.on_default();
pub const TEXT: Style = AnsiColor::Green.on_default();

/// What one stream can show.
#[derive(Clone, Copy)]
pub struct Screen {
    pub color: bool,
    pub width: usize,
    /// `None` for a file or a pipe.
    pub height: Option<usize>,
    pub graphics: Option<Graphics>,
}

/// A protocol by which a terminal shows pictures.
#[derive(Clone, Copy)]
pub enum Graphics {
    Kitty,
    Iterm,
}

impl Graphics {
    fn of_terminal() -> Option<Graphics> {
        let [term, program, forwarded] =
            ["TERM", "TERM_PROGRAM", "LC_TERMINAL"].map(|name| env::var(name).unwrap_or_default());
        match (term.as_str(), program.as_str(), forwarded.as_str()) {
            // A multiplexer passes neither on.
            _ if term.starts_with("screen") || term.starts_with("tmux") || env::var_os("TMUX").is_some() => None,
            ("xterm-kitty" | "xterm-ghostty", ..) => Some(Graphics::Kitty),
            (_, "iTerm.app" | "WezTerm" | "mintty", _) | (.., "iTerm2") => Some(Graphics::Iterm),
            _ => None,
        }
    }
}

impl Screen {
    /// A file or a pipe.
    pub const PLAIN: Screen = Screen { color: false, width: 100, height: None, graphics: None };

    pub fn stdout() -> Screen {
        Screen::of(io::stdout().is_terminal())
    }

    pub fn stderr() -> Screen {
        Screen::of(io::stderr().is_terminal())
    }

    fn of(is_terminal: bool) -> Screen {
        if !is_terminal {
            return Screen::PLAIN;
        }
        let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let (width, height) =
            terminal_size::terminal_size().map_or((80, 24), |(it, height)| (it.0.into(), height.0.into()));
        let color = !refused && env::var_os("TERM").is_none_or(|name| name != "dumb");
        Screen { color, width, height: Some(height), graphics: Graphics::of_terminal().filter(|_| color) }
    }

    /// The result is for [`harmless`], which turns its marks into colours.
    pub fn paint(self, style: Style, text: impl Display) -> String {
        if !self.color {
            return text.to_string();
        }
        format!("{}{text}{}", trusted(&format!("{style}")), trusted(&format!("{style:#}")))
    }
}
