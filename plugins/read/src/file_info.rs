//! The `file_info` tool.

use toolcell_sdk::prelude::*;
use toolcell_sdk::text::{self, Indentation, LineEnds};

use crate::binary;
use crate::source::{Opened, Source};

/// A file's size, mode, encoding, line ends, indentation and line count.
#[derive(Deserialize, JsonSchema)]
pub struct FileInfo {
    file_path: String,
}

type Facts = Vec<(&'static str, String)>;

pub fn file_info(args: FileInfo) -> Result<String> {
    let text::Located { value: metadata, path, note } = text::locate(&args.file_path, fs::stat)?;
    let mut facts: Facts = vec![("path", path.clone())];
    if fs::stat_entry(&path)?.is_some_and(|entry| entry.kind == fs::Kind::Symlink) {
        facts.push(("link to", fs::read_link(&path)?));
    }
    facts.push(("mode", format!("{:04o}", metadata.mode)));
    match metadata.kind {
        fs::Kind::Directory => {
            facts.push(("kind", "directory".to_owned()));
            facts.push(("entries", fs::read_directory(&path)?.len().to_string()));
        }
        fs::Kind::File => describe(&Opened::new(&path)?, &mut facts)?,
        _ => facts.push(("kind", "FIFO, socket or device".to_owned())),
    }
    let lines: Vec<String> = facts.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    Ok(note + &lines.join("\n"))
}

fn describe(opened: &Opened, facts: &mut Facts) -> Result<()> {
    facts.push(("size", binary::size(opened.file.size())));
    if let Some(detection) = opened.charset(None)? {
        let source = Source::new(opened, detection);
        let (mut stream, mut ends) = (source.stream(0)?, LineEnds::default());
        while let piece @ [_, ..] = stream.fill_buf()? {
            ends.add(piece);
            let length = piece.len();
            stream.consume(length);
        }
        let indentation = Indentation::of(&source.head);
        let basis = if opened.is_whole() { "" } else { ", judged from the start of the file" };
        facts.extend([
            ("encoding", format!("{}{basis}", source.detection)),
            ("line ends", ends.to_string()),
            ("indentation", indentation.map_or("none".to_owned(), |habit| habit.to_string())),
            ("lines", ends.lines().to_string()),
            (
                "final newline",
                if ends.lines() > 0 && !ends.is_open() { "yes" } else { "no" }.to_owned(),
            ),
        ]);
    } else {
        facts.push(("kind", binary::kind(&opened.head)));
    }
    facts.extend(opened.is_whole().then(|| ("hash", text::hash(&opened.head))));
    Ok(())
}
