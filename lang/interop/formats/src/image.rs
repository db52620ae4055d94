//! PNG, JPEG and WebP pictures. What is in the file decides which it is, as many are misnamed.

use std::io::{BufReader, Read, Write};

use cg_source::limits;
use cg_tensor::{Number, Tensor};
use cg_types::{DType, Document, Type};
use image::codecs::png::PngEncoder;
use image::metadata::Orientation::{self, Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageError, ImageFormat, ImageReader};

use crate::data::Data;
use crate::error::{Outcome, Reason};
use crate::input::Input;

fn open(input: &Input) -> Outcome<(impl ImageDecoder, Orientation, Document)> {
    let mut reader = ImageReader::new(BufReader::new(input.at(0))).with_guessed_format()?;
    reader.format().ok_or("it is not a PNG, JPEG or WebP picture")?;
    let mut allowance = image::Limits::default();
    allowance.max_alloc = Some(8 * limits::PIXELS as u64);
    reader.limits(allowance);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let (mut width, mut height) = (width as usize, height as usize);
    if width.saturating_mul(height) > limits::PIXELS {
        return Err(format!("it has {width} by {height} pixels, and the limit is {} in all", limits::PIXELS).into());
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    if matches!(orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
        (width, height) = (height, width);
    }
    let channels = decoder.color_type().channel_count().into();
    Ok((decoder, orientation, Document::Image { height, width, channels }))
}

pub fn describe(input: &Input) -> Outcome<Document> {
    open(input).map(|(.., document)| document)
}

pub fn load(input: &Input, ty: &Type) -> Outcome<(Document, Data)> {
    let (decoder, orientation, document) = open(input)?;
    let found = document.ty(Some(ty))?;
    let (dtype, shape) =
        found.as_tensor().and_then(|it| it.storage.dtype().zip(it.shape.constants())).ok_or("it is no tensor")?;
    if !cg_tensor::could_hold((decoder.total_bytes() as usize).saturating_mul(4)) {
        return Err("its pixels do not fit in memory".into());
    }
    require_whole(input)?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    let channels = shape.get(2).copied().unwrap_or(1);
    let is_greyed = channels < 3 && picture.color().has_color();
    let pixels = match (dtype, if is_greyed { 4 } else { channels }) {
        (DType::U8, 1) => picture.into_luma8().into(),
        (DType::U8, 2) => picture.into_luma_alpha8().into(),
        (DType::U8, 3) => picture.into_rgb8().into(),
        (DType::U8, _) => picture.into_rgba8().into(),
        (_, 1) => picture.into_luma16().into(),
        (_, 2) => picture.into_luma_alpha16().into(),
        (_, 3) => picture.into_rgb16().into(),
        _ => DynamicImage::from(picture.into_rgba16()),
    };
    let tensor = match is_greyed {
        false => Tensor::from_le_bytes(dtype, &shape, pixels.as_bytes()),
        true => Tensor::from_fn(dtype, &shape, &mut |index| {
            let pixel = &pixels.as_bytes()[index / channels * 4 * dtype.size()..];
            let channel = |at: usize| Number::read(dtype, &pixel[at * dtype.size()..]).to_f64() as i128;
            // Pillow's weights, where the library has those of HDTV.
            let grey = (19595 * channel(0) + 38470 * channel(1) + 7471 * channel(2) + 0x8000) >> 16;
            Ok(Number::Int(if index % channels == 0 { grey } else { channel(3) }))
        }),
    };
    Ok((document, Data::Tensor(tensor.map_err(|error| error.message)?)))
}

/// The decoder would fill the missing rows of a JPEG with grey.
fn require_whole(input: &Input) -> Outcome<()> {
    if image::guess_format(&input.signature()).ok() != Some(ImageFormat::Jpeg) {
        return Ok(());
    }
    let mut bytes = Vec::new();
    input.at(0).read_to_end(&mut bytes)?;
    // Each segment before the first scan has a length. One may hold a thumbnail, with an end marker of its own.
    let mut rest = &bytes[2..];
    while let &[0xff, marker, high, low, ..] = rest
        && marker != 0xda
    {
        let length = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    let has_end = rest.windows(2).any(|pair| pair == [0xff, 0xd9]);
    if has_end { Ok(()) } else { Err("it is cut short, as by an unfinished download".into()) }
}

pub fn write(out: &mut impl Write, data: &Data) -> Outcome<()> {
    use ExtendedColorType::*;
    let refusal = "a picture is `u8[H, W]`, or `u8[H, W, C]` with 1 to 4 channels, and is not empty";
    let Data::Tensor(tensor) = data else { return Err(refusal.into()) };
    let (height, width, channels) = match *tensor.shape() {
        [height @ (1..), width @ (1..)] => (height, width, 1),
        [height @ (1..), width @ (1..), channels @ 1..=4] => (height, width, channels),
        _ => return Err(refusal.into()),
    };
    let colours = match tensor.dtype() {
        DType::U8 => [L8, La8, Rgb8, Rgba8],
        DType::U16 => [L16, La16, Rgb16, Rgba16],
        _ => return Err(refusal.into()),
    };
    if height * width > limits::PIXELS {
        return Err(format!("a picture has at most {} pixels", limits::PIXELS).into());
    }
    let bytes = tensor.to_le_bytes().map_err(|error| error.message)?;
    Ok(PngEncoder::new(out).write_image(&bytes, width as u32, height as u32, colours[channels - 1])?)
}

impl From<ImageError> for Reason {
    fn from(error: ImageError) -> Reason {
        match error {
            ImageError::IoError(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
            ImageError::IoError(_) => "it is cut short, as by an unfinished download".into(),
            ImageError::Limits(_) => format!("it is past the limit of {} pixels", limits::PIXELS).into(),
            ImageError::Unsupported(error) => {
                format!("it is not a PNG, JPEG or WebP picture that cg reads: {error}").into()
            }
            other => format!("it is damaged or cut short ({})", other.to_string().trim_end()).into(),
        }
    }
}
