//! `grep`, `glob` and `listdir`.

mod gaps;
mod grep;
mod ignores;
mod large;
mod listing;
mod parity;
mod prefilter;

use serde_json::{Value, json};

use crate::harness::{Client, Sandbox, succeed};

/// The text of every page of a call, each without its footer.
#[track_caller]
fn pages(client: &mut Client, tool: &str, mut arguments: Value) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let text = client.call(tool, arguments.clone()).ok();
        let Some((page, footer)) = text.rsplit_once("\n[More results") else {
            pages.push(text);
            return pages;
        };
        pages.push(page.to_owned());
        let cursor = footer.split_once("next_cursor: ").unwrap().1.split(' ').next().unwrap();
        assert_ne!(arguments["cursor"], cursor, "a page must make progress");
        arguments["cursor"] = cursor.into();
    }
}

/// Grouped `content` pages as `path:LINE:text` and `path-LINE-text`.
fn ungrouped(pages: &[String]) -> Vec<String> {
    let mut flat = Vec::new();
    for group in pages.iter().flat_map(|page| page.split("\n\n")) {
        let mut lines = group.split('\n');
        let path = lines.next().unwrap();
        for line in lines.filter(|line| *line != "--") {
            let separator = line.chars().find(|c| !c.is_ascii_digit()).unwrap();
            flat.push(format!("{path}{separator}{line}"));
        }
    }
    flat
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

/// The files below `path` in which `grep` finds `hit`, and any notes, on one line.
#[track_caller]
fn listed(sandbox: &Sandbox, path: &str) -> String {
    let search = json!({ "pattern": "hit", "path": path, "output_mode": "files_with_matches" });
    sandbox.call("grep", search).ok().replace('\n', " ")
}

#[track_caller]
fn git(sandbox: &Sandbox, arguments: &[&str]) {
    succeed(sandbox.program("git").args(arguments));
}
