//! Names a file's format by its first bytes. `read` and `analyze` share it.
//!
//! The `infer` crate knows the formats. The few signatures here are those that it lacks or mishandles.
#![forbid(unsafe_code)]

use infer::MatcherType;

/// The name of the format that `start` is the beginning of, if it is a known one.
pub fn format_of(start: &[u8]) -> Option<String> {
    let name = match start {
        // `infer` misses an ELF file that is cut short, and a WebAssembly component.
        [0x7f, b'E', b'L', b'F', ..] => "ELF program",
        [0, b'a', b's', b'm', ..] => "WebAssembly",
        // Both formats may start with a frame to skip, whose length can send `infer` into an endless
        // loop on a 32-bit target.
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => "zstd or LZ4 data",
        [_, _, _, _, rest @ ..] if rest.starts_with(b"\xef\xbe\xad\xdeNullsoftInst") => {
            "NSIS installer data"
        }
        _ if start.starts_with(b"Microsoft C/C++ MSF") => "PDB debugging symbols",
        _ if start.starts_with(b"MDMP") => "Windows minidump",
        _ if start.starts_with(b"hsqs") => "SquashFS",
        _ => return infer::get(start).map(name),
    };
    Some(name.to_owned())
}

/// A format's media type, unless that would mislead or there is a plainer name.
fn name(format: infer::Type) -> String {
    match format.extension() {
        "exe" => "DOS or Windows program".to_owned(),
        "mach" => "Mach-O program".to_owned(),
        "obj" => "COFF object file".to_owned(),
        // The first bytes do not tell one kind of compound file from another.
        "doc" => "OLE compound file (MSI or Office)".to_owned(),
        "sh" => "script".to_owned(),
        kind @ ("7z" | "ar" | "cab" | "rar" | "tar" | "zip") => format!("{kind} archive"),
        _ if format.matcher_type() == MatcherType::Image => {
            let kind = format.mime_type().rsplit(['/', '.', '-']).next().unwrap_or_default();
            format!("{} image", kind.to_uppercase())
        }
        _ => format.mime_type().to_owned(),
    }
}
