//! Plots: as characters, as real pictures in a terminal that can show them, or in a file.

mod chart;
mod figure;
mod picture;
mod text;

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cg_eval::Plot;
use figure::{Figure, Marks};

use crate::escape::trusted;
use crate::terminal::{Graphics, Screen};

/// The most data that one of kitty's escape sequences may hold.
const KITTY_CHUNK: usize = 4096;

/// Draws in the plot's file, or else gives the lines for `screen`. An error is a sentence.
pub fn draw(plot: &Plot, screen: Screen) -> Result<Option<String>, String> {
    let figure = Figure::of(plot)?;
    if let Some(path) = &plot.to {
        return save(&figure, path).map(|()| None);
    }
    let encoded = || picture::png(&figure, picture::ON_SCREEN).map(|(png, _)| BASE64_STANDARD.encode(png));
    Ok(Some(match screen.graphics.filter(|_| figure.is_drawable()) {
        None => text::draw(&figure, screen),
        Some(Graphics::Iterm) => trusted(&format!("\x1b]1337;File=inline=1:{}\x1b\\", encoded()?)),
        Some(Graphics::Kitty) => {
            let data = encoded()?;
            let chunk = |start: usize| {
                let end = data.len().min(start + KITTY_CHUNK);
                let settings = if start == 0 { "a=T,f=100,q=2," } else { "" };
                format!("\x1b_G{settings}m={};{}\x1b\\", u8::from(end < data.len()), &data[start..end])
            };
            trusted(&(0..data.len()).step_by(KITTY_CHUNK).map(chunk).collect::<String>())
        }
    }))
}

/// As a PNG in Base64, unless it goes to a file or has nothing to draw.
pub fn encoded(plot: &Plot) -> Result<Option<String>, String> {
    let figure = Some(Figure::of(plot)?).filter(|figure| plot.to.is_none() && figure.is_drawable());
    figure.map(|it| picture::png(&it, picture::ON_SCREEN).map(|(png, _)| BASE64_STANDARD.encode(png))).transpose()
}

fn save(figure: &Figure, path: &Path) -> Result<(), String> {
    let unwritten = |reason: String| format!("cannot write {}: {reason}", path.display());
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let bytes = match (extension.to_str(), &figure.marks) {
        (Some("png"), _) => picture::png(figure, usize::MAX).map(|(png, _)| png),
        (Some("svg"), Marks::Image(_)) => picture::png(figure, usize::MAX).map(|(png, [width, height])| {
            let (size, data) = (format!(r#"width="{width}" height="{height}""#), BASE64_STANDARD.encode(png));
            let image = format!(r#"<image {size} href="data:image/png;base64,{data}"/>"#);
            format!(r#"<svg xmlns="http://www.w3.org/2000/svg" {size}>{image}</svg>"#).into()
        }),
        (Some("svg"), _) => chart::svg(figure).map(Vec::from),
        _ => Err("a plot goes to an .svg or a .png file".to_owned()),
    };
    cg_formats::write_whole(path, &bytes.map_err(unwritten)?).map_err(|error| error.to_string())
}
