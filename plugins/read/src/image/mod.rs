//! Images, in a form that a model's API will take. One that it refuses ruins the conversation, so
//! every image is decoded first.
//!
//! The four signatures are checked in full here. `infer` would take a text that starts with `GIF` for
//! an image.

mod decode;
mod pixels;

use toolcell_sdk::prelude::*;

use crate::source::Opened;

const MOST_SIDE: usize = 2000;
/// Five megabytes in base64.
const MOST_SENT_BYTES: usize = 3_750_000;
const MOST_FILE_BYTES: u64 = 64 << 20;

/// The formats that can be shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Png,
    Jpeg,
    Gif,
    WebP,
}

impl Format {
    /// The format that a file's first bytes claim. Its name plays no part.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [0xFF, 0xD8, 0xFF, ..] => Some(Self::Jpeg),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Gif => "GIF",
            Self::WebP => "WebP",
        }
    }
}

/// The image, and a line about it.
pub fn show(opened: &Opened, format: Format) -> Result<Output> {
    let (path, name, size) = (&opened.path, format.name(), opened.file.size());
    if size > MOST_FILE_BYTES {
        return Err(Error::Limit(format!(
            "{path} is over the limit of {} MB for images",
            MOST_FILE_BYTES >> 20
        )));
    }
    let bytes = if opened.is_whole() {
        opened.head.clone()
    } else {
        opened.file.read_at(0, size as usize)?
    };
    let image = decode::decode(&bytes, format).map_err(|cause| {
        Error::Invalid(format!("{path} starts as a {name} image but cannot be decoded: {cause}"))
    })?;
    let about = format!("{path}: {name} image, {}x{}, {size} bytes", image.width, image.height);
    let fits = image.width.max(image.height) <= MOST_SIDE && bytes.len() <= MOST_SENT_BYTES;
    // Only the first frame of an animation has been checked, so only that is sent.
    let (about, format, bytes) = if fits && !image.is_animated {
        (about, format, bytes)
    } else {
        let frame = if image.is_animated { "first frame " } else { "" };
        let image = image.scaled_to(MOST_SIDE).upright();
        let lossless = (format != Format::Jpeg).then(|| image.to_png()).transpose()?;
        let (format, bytes) = match lossless.filter(|png| png.len() <= MOST_SENT_BYTES) {
            Some(png) => (Format::Png, png),
            None => (Format::Jpeg, image.to_jpeg(MOST_SENT_BYTES)?),
        };
        (format!("{about}; {frame}shown at {}x{}", image.width, image.height), format, bytes)
    };
    let mime_type = format!("image/{}", format.name().to_ascii_lowercase());
    Ok(Output::new(format!("[{about}]")).with_image(&mime_type, bytes))
}
