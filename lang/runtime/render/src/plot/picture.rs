//! A figure as a PNG picture.

use image::codecs::png::PngEncoder;
use image::{Rgb, RgbImage, imageops};
use plotters::prelude::*;

use super::chart;
use super::figure::{Figure, Marks};

/// The longest side of a picture in a terminal, in pixels.
pub const ON_SCREEN: usize = 800;
/// A smaller picture is enlarged there, so that its pixels can be seen.
const LEAST_ON_SCREEN: u32 = 128;
const TITLE_HEIGHT: u32 = 32;

/// The file's bytes, with its width and height. Neither side of a photograph is longer than `longest`.
pub fn png(figure: &Figure, longest: usize) -> Result<(Vec<u8>, [u32; 2]), String> {
    let picture = match &figure.marks {
        Marks::Image(image) if image.is_empty() => return Err("the picture is empty".to_owned()),
        Marks::Image(image) => titled(fitted(image, longest), &figure.title)?,
        _ => {
            let mut canvas = RgbImage::new(chart::SIZE.0, chart::SIZE.1);
            chart::draw(figure, &BitMapBackend::with_buffer(&mut canvas, chart::SIZE).into_drawing_area())?;
            canvas
        }
    };
    let mut bytes = Vec::new();
    picture.write_with_encoder(PngEncoder::new(&mut bytes)).map_err(|error| error.to_string())?;
    Ok((bytes, picture.dimensions().into()))
}

fn fitted(image: &RgbImage, longest: usize) -> RgbImage {
    let own = image.width().max(image.height());
    let shrunk = |side: u32| (side as usize * longest / own as usize).max(1) as u32;
    match LEAST_ON_SCREEN.div_ceil(own) {
        _ if own as usize > longest => imageops::thumbnail(image, shrunk(image.width()), shrunk(image.height())),
        factor if longest == ON_SCREEN => {
            RgbImage::from_fn(factor * image.width(), factor * image.height(), |x, y| image[(x / factor, y / factor)])
        }
        _ => image.clone(),
    }
}

fn titled(image: RgbImage, title: &str) -> Result<RgbImage, String> {
    if title.is_empty() {
        return Ok(image);
    }
    let font = chart::font(20);
    let needed = font.box_size(title).map_err(|error| error.to_string())?.0.min(2 * ON_SCREEN as u32) + 8;
    let size = (image.width().max(needed), image.height() + TITLE_HEIGHT);
    let mut canvas = RgbImage::from_pixel(size.0, size.1, Rgb([255; 3]));
    imageops::replace(&mut canvas, &image, 0, TITLE_HEIGHT.into());
    let drawn =
        BitMapBackend::with_buffer(&mut canvas, size).into_drawing_area().draw_text(title, &font.into(), (4, 6));
    drawn.map(|()| canvas).map_err(|error| error.to_string())
}
