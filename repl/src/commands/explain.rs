//! `cg explain`, whose pages are the sections of the manual.

use cg_source::Code;
use cg_source::wording::{listed, nearest};

use crate::highlight::prose;
use crate::stop::{Outcome, Stop};
use crate::terminal::{self, Screen, say};

const PAGES: &str = include_str!("../../../docs/diagnostics.md");

pub fn explain(code: &str) -> Outcome {
    let code = code.to_lowercase().replace('_', "-");
    let mut sections = PAGES.split("\n## ").skip(1).filter_map(|section| section.split_once('\n'));
    let Some((_, page)) = sections.find(|(heading, _)| heading.trim() == code) else {
        let codes = || Code::ALL.iter().map(|code| code.name());
        let advice = match nearest(&code, codes()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the codes are {}", listed(codes())),
        };
        return Err(Stop::misuse(format!("no diagnostic has the code `{code}`; {advice}")));
    };
    let screen = Screen::stdout();
    say(screen.paint(terminal::STRONG, &code));
    say(prose(page, screen));
    Ok(())
}
