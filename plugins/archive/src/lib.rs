//! Zip and tar archives: `compress` and `decompress`.
#![forbid(unsafe_code)]

mod codec;
mod compress;
mod decompress;
mod member;
mod refused;
mod sink;
mod tar_format;
mod unpack;
mod zip_format;

use toolcell_sdk::prelude::*;

/// How much passes to or from the host at once.
const BUFFER_BYTES: usize = 256 << 10;

plugin![
    Tool::new("compress", compress::compress).writes_workspace(),
    Tool::new("decompress", decompress::decompress).writes_workspace(),
];
