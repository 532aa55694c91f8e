//! A decoded image: scaling it and encoding it again.
//!
//! The `image` crate would do this, but its generic code for each kind of pixel would be compiled into
//! the plugin that is used most.

use toolcell_sdk::prelude::*;

/// Rows of pixels with a byte for each channel: grey, grey and alpha, RGB or RGBA.
pub struct Pixels {
    pub width: usize,
    pub height: usize,
    pub channels: usize,
    pub data: Vec<u8>,
    pub is_animated: bool,
    /// As in Exif, where 1 is upright.
    pub orientation: u16,
}

impl Pixels {
    /// The image with no side over `most`. Each new pixel is the mean of the area that it covers.
    pub fn scaled_to(self, most: usize) -> Self {
        let longest = self.width.max(self.height);
        if longest <= most {
            return self;
        }
        let scale = |side: usize| ((side as u64 * most as u64 / longest as u64) as usize).max(1);
        let (width, height, channels) = (scale(self.width), scale(self.height), self.channels);
        let mut data = Vec::with_capacity(width * height * channels);
        let mut row = vec![0.0; self.width * channels];
        for y in 0..height {
            row.fill(0.0);
            for (source, weight) in coverage(y, height, self.height) {
                let bytes = &self.data[source * row.len()..];
                row.iter_mut().zip(bytes).for_each(|(sum, &byte)| *sum += weight * f32::from(byte));
            }
            for x in 0..width {
                let mut sums = [0.5; 4];
                for (source, weight) in coverage(x, width, self.width) {
                    let pixel = &row[source * channels..][..channels];
                    sums.iter_mut().zip(pixel).for_each(|(sum, value)| *sum += weight * value);
                }
                data.extend(sums[..channels].iter().map(|&sum| sum as u8));
            }
        }
        Self { width, height, data, ..self }
    }

    /// The image turned as its orientation says, since encoding it again drops that tag.
    pub fn upright(self) -> Self {
        let (transposes, flips_x, flips_y) = match self.orientation {
            2 => (false, true, false),
            3 => (false, true, true),
            4 => (false, false, true),
            5 => (true, false, false),
            6 => (true, false, true),
            7 => (true, true, true),
            8 => (true, true, false),
            _ => return self,
        };
        let (width, height) =
            if transposes { (self.height, self.width) } else { (self.width, self.height) };
        let mut data = Vec::with_capacity(self.data.len());
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let (x, y) = if transposes { (y, x) } else { (x, y) };
            let x = if flips_x { self.width - 1 - x } else { x };
            let y = if flips_y { self.height - 1 - y } else { y };
            data.extend_from_slice(self.pixel(x, y));
        }
        Self { width, height, data, orientation: 1, ..self }
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][self.channels - 1]);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header().map_err(Error::other)?;
        writer.write_image_data(&self.data).and_then(|()| writer.finish()).map_err(Error::other)?;
        Ok(bytes)
    }

    /// A JPEG of the best of a few qualities that is at most `most_bytes` long.
    pub fn to_jpeg(&self, most_bytes: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for quality in [85, 60, 30] {
            bytes.clear();
            jpeg_encoder::Encoder::new(&mut bytes, quality)
                .encode_image(self)
                .map_err(Error::other)?;
            if bytes.len() <= most_bytes {
                break;
            }
        }
        Ok(bytes)
    }

    fn pixel(&self, x: usize, y: usize) -> &[u8] {
        &self.data[(y * self.width + x) * self.channels..][..self.channels]
    }
}

/// The old rows or columns that a new one covers, with weights that add up to 1.
fn coverage(
    index: usize,
    new_count: usize,
    old_count: usize,
) -> impl Iterator<Item = (usize, f32)> {
    let ratio = old_count as f64 / new_count as f64;
    let (start, end) = (index as f64 * ratio, (index + 1) as f64 * ratio);
    (start as usize..old_count.min(end.ceil() as usize))
        .map(move |old| (old, ((end.min(old as f64 + 1.0) - start.max(old as f64)) / ratio) as f32))
}

impl jpeg_encoder::ImageBuffer for &Pixels {
    fn get_jpeg_color_type(&self) -> jpeg_encoder::JpegColorType {
        jpeg_encoder::JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.width as u16
    }

    fn height(&self) -> u16 {
        self.height as u16
    }

    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        for x in 0..self.width {
            let pixel = self.pixel(x, y.into());
            let alpha =
                if self.channels.is_multiple_of(2) { pixel[self.channels - 1] } else { u8::MAX };
            // JPEG has no transparency, so the image goes on white.
            let channel = |index: usize| {
                let value = pixel[if self.channels < 3 { 0 } else { index }];
                (u16::from(value) * u16::from(alpha) / 255) as u8 + (u8::MAX - alpha)
            };
            let (luma, blue, red) = jpeg_encoder::rgb_to_ycbcr(channel(0), channel(1), channel(2));
            buffers
                .iter_mut()
                .zip([luma, blue, red])
                .for_each(|(buffer, value)| buffer.push(value));
        }
    }
}
