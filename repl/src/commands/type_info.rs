//! `cg type`.

use crate::arguments::Format;
use crate::report::{Reporter, Row};
use crate::stop::Outcome;
use crate::terminal::{self, Screen, say};

pub fn describe_type(text: &str, format: Format) -> Outcome {
    let info = match cg_driver::session().describe_type(text) {
        Ok(info) => info,
        Err(errors) => return Reporter::new(format).report_all(&errors),
    };
    match format {
        Format::Json => Row::TypeInfo {
            cg: &info.cg,
            mlir: info.mlir.as_deref(),
            dialect: info.dialect.as_deref(),
            width: info.width,
            is: info.kinds,
            promotes_to: &info.promotes_to,
        }
        .say(),
        Format::Text => {
            for (label, fact) in info.facts() {
                say(format!("{}{fact}", Screen::stdout().paint(terminal::FAINT, format!("{label:13}"))));
            }
        }
    }
    Ok(())
}
