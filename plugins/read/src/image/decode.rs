//! From a file's bytes to its pixels.
//!
//! Orientation is the only Exif tag that matters here, so it is read without an Exif library.

use std::io::Cursor;

use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Format;
use super::pixels::Pixels;

const MOST_PIXELS: usize = 64_000_000;

type Decoded = Result<Pixels, Box<dyn std::error::Error>>;

/// The image, or an animation's first frame.
pub fn decode(bytes: &[u8], format: Format) -> Decoded {
    match format {
        Format::Png => png(bytes),
        Format::Jpeg => jpeg(bytes),
        Format::Gif => gif(bytes),
        Format::WebP => webp(bytes),
    }
}

/// A blank image, once its size is known to be reasonable.
fn blank(width: usize, height: usize, channels: usize) -> Decoded {
    if !width.checked_mul(height).is_some_and(|pixels| (1..=MOST_PIXELS).contains(&pixels)) {
        let limit = MOST_PIXELS / 1_000_000;
        return Err(
            format!("it is {width}x{height}, and the limit is {limit} million pixels").into()
        );
    }
    let data = vec![0; width * height * channels];
    Ok(Pixels { width, height, channels, data, is_animated: false, orientation: 1 })
}

fn png(bytes: &[u8]) -> Decoded {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let (width, height) = reader.info().size();
    let mut image = blank(width as usize, height as usize, reader.output_color_type().0.samples())?;
    image.is_animated = reader.info().is_animated();
    reader.next_frame(&mut image.data)?;
    reader.finish()?;
    Ok(image)
}

fn jpeg(bytes: &[u8]) -> Decoded {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let mut image = blank(width, height, 3)?;
    image.orientation = decoder.exif().and_then(|exif| orientation(exif)).unwrap_or(1);
    decoder.decode_into(&mut image.data)?;
    Ok(image)
}

/// The orientation tag in the first directory of some Exif data.
fn orientation(exif: &[u8]) -> Option<u16> {
    const TAG: u16 = 0x0112;
    let is_little = exif.starts_with(b"II");
    let short = |at: usize| {
        let pair = *exif.get(at..)?.first_chunk()?;
        Some(if is_little { u16::from_le_bytes(pair) } else { u16::from_be_bytes(pair) })
    };
    // Exif data is under 64 KiB, so the low half of the directory's offset is all of it.
    let directory = usize::from(short(if is_little { 4 } else { 6 })?);
    let mut entries = (0..usize::from(short(directory)?)).map(|index| directory + 2 + 12 * index);
    short(entries.find(|&entry| short(entry) == Some(TAG))? + 8)
}

fn gif(bytes: &[u8]) -> Decoded {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(bytes)?;
    let frame = decoder.next_frame_info()?.ok_or("it has no frame")?;
    let mut image = blank(frame.width.into(), frame.height.into(), 4)?;
    decoder.read_into_buffer(&mut image.data)?;
    let is_whole = (image.width, image.height) == (decoder.width().into(), decoder.height().into());
    image.is_animated = !is_whole || !matches!(decoder.next_frame_info(), Ok(None));
    Ok(image)
}

fn webp(bytes: &[u8]) -> Decoded {
    let mut decoder = image_webp::WebPDecoder::new(Cursor::new(bytes))?;
    let (width, height) = decoder.dimensions();
    let mut image =
        blank(width as usize, height as usize, if decoder.has_alpha() { 4 } else { 3 })?;
    image.is_animated = decoder.is_animated();
    decoder.read_image(&mut image.data)?;
    Ok(image)
}
