//! The `download` tool.

use sha2::{Digest, Sha256};
use toolcell_sdk::counted;
use toolcell_sdk::fs::{Kind, Writer};
use toolcell_sdk::http::Request;
use toolcell_sdk::prelude::*;

use crate::{links, webfetch};

/// Save a URL to a file. The file appears only once it is complete.
#[derive(Deserialize, JsonSchema)]
pub struct Download {
    url: String,
    output_path: String,
    /// Nothing is saved unless the file has this digest
    sha256: Option<String>,
    #[serde(default)]
    overwrite: bool,
}

pub fn download(args: Download) -> Result<String> {
    let expected = args
        .sha256
        .map(|digest| digest.trim().to_lowercase().replace("sha256:", ""))
        .filter(|digest| !digest.is_empty());
    if expected.as_ref().is_some_and(|digest| {
        digest.len() != 64 || !digest.bytes().all(|byte| byte.is_ascii_hexdigit())
    }) {
        bail!("`sha256` must be 64 hex digits");
    }
    let path = fs::resolve(&args.output_path)?;
    let existing = fs::stat_entry(&path)?;
    if args.output_path.ends_with('/')
        || existing.is_some_and(|found| found.kind == Kind::Directory)
    {
        bail!("`output_path` must name a file, and {} is a folder", args.output_path);
    } else if existing.is_some() && !args.overwrite {
        return Err(Error::AlreadyExists(format!("{path} exists; set `overwrite` to replace it")));
    }
    let writer = Writer::create(&path)?;
    // Some servers label a .gz file as gzip-coded, and it must be saved as it is.
    let request = Request::get(&links::complete(&args.url)?).header("Accept-Encoding", "identity");
    let response = webfetch::successful(request.send()?)?;
    if response.status() == 206 {
        return Err(Error::Other(format!(
            "{} sent only a part of the file; nothing was saved",
            response.url()
        )));
    }
    let total = response.header("content-length").and_then(|length| length.parse().ok());
    let (mut hasher, mut size) = (Sha256::new(), 0);
    for piece in response.pieces() {
        let piece = piece.map_err(|error| error.within("nothing was saved"))?;
        hasher.update(&piece);
        writer.append(&piece)?;
        size += piece.len() as u64;
        context::progress(size, total, &path);
    }
    let digest = hex::encode(hasher.finalize());
    if let Some(expected) = expected.filter(|expected| *expected != digest) {
        return Err(Error::Other(format!(
            "nothing was saved: the SHA-256 of the {size} bytes is {digest}, not {expected}"
        )));
    }
    writer.finish()?;
    let coding = response.header("content-encoding").filter(|coding| coding != "identity");
    let note =
        coding.map(|coding| format!("\nIt is saved as it was sent, in the coding {coding}."));
    Ok(format!(
        "Saved {} to {path}\nsha256: {digest}{}",
        counted(size, "byte"),
        note.unwrap_or_default()
    ))
}
