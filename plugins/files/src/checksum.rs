//! The `checksum` tool.

use std::io::{BufRead, BufReader};

use sha2::Digest;
use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Located};

/// Hash a file.
#[derive(Deserialize, JsonSchema)]
pub struct Checksum {
    file_path: String,
    /// Default sha256
    #[serde(default)]
    algorithm: Algorithm,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Algorithm {
    #[default]
    Sha256,
    Sha1,
    Md5,
}

pub fn checksum(args: Checksum) -> Result<String> {
    let Located { value: file, path, note } = text::locate(&args.file_path, fs::File::open)?;
    let digest = match args.algorithm {
        Algorithm::Sha256 => hash::<sha2::Sha256>(file),
        Algorithm::Sha1 => hash::<sha1::Sha1>(file),
        Algorithm::Md5 => hash::<md5::Md5>(file),
    };
    Ok(format!("{note}{}  {path}", digest?))
}

fn hash<D: Digest>(file: fs::File) -> Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 20, file), D::new());
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hex::encode(hasher.finalize()))
}
