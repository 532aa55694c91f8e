//! What `/proc` says of processes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use rustix::process::Pid;

/// The text of one of a process's or thread's files; empty if it has gone.
pub(super) fn read(process: u32, file: &str) -> String {
    let mut bytes = Vec::with_capacity(2048);
    // The size of such a file is not known, so `fs::read` would ask for it in vain.
    let _ = File::open(format!("/proc/{process}/{file}"))
        .and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What follows a field's name in such a text.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// A number in a process's or thread's status.
pub(super) fn status(process: u32, name: &str) -> Option<u32> {
    field(&read(process, "status"), name)?.parse().ok()
}

/// The parent of a process, its parent, and so on.
pub(super) fn ancestors(process: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(process), |&it| status(it, "PPid").filter(|parent| *parent > 1))
        .skip(1)
}

/// The name of the file that a process runs.
pub(super) fn program(process: u32) -> String {
    let file = fs::read_link(format!("/proc/{process}/exe")).unwrap_or_default();
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn numbered(directory: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Every process below one, each with its parent, parents first.
pub(in crate::unix) fn descendants(root: Pid) -> Vec<(Pid, Pid)> {
    // Not every kernel is built with the list of a thread's children.
    let by_parent = (!Path::new("/proc/thread-self/children").exists()).then(|| {
        let mut all = HashMap::<u32, Vec<u32>>::new();
        numbered("/proc")
            .for_each(|it| all.entry(status(it, "PPid").unwrap_or(0)).or_default().push(it));
        all
    });
    let children = |parent: u32| match &by_parent {
        Some(all) => all.get(&parent).cloned().unwrap_or_default(),
        None => {
            let threads = numbered(&format!("/proc/{parent}/task"));
            let lists: String =
                threads.map(|it| read(parent, &format!("task/{it}/children"))).collect();
            lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
        }
    };
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        let below = children(parent.as_raw_pid() as u32)
            .into_iter()
            .filter_map(|it| Pid::from_raw(it as i32));
        below.for_each(|child| {
            found.push((child, parent));
            parents.push(child);
        });
    }
    found
}

fn kilobytes(process: Pid, file: &str, names: &[&str]) -> Option<u64> {
    let text = read(process.as_raw_pid() as u32, file);
    let value = |name: &&str| field(&text, name)?.trim_end_matches(" kB").parse::<u64>().ok();
    names.iter().map(value).sum()
}

/// The memory that a process holds, less the pages of files.
pub(in crate::unix) fn resident_kb(process: Pid) -> u64 {
    kilobytes(process, "status", &["RssAnon", "RssShmem", "VmSwap"]).unwrap_or(0)
}

/// The same, with each page divided among the processes that share it. That takes longer to find.
pub(in crate::unix) fn shared_fairly_kb(process: Pid) -> u64 {
    let fair = kilobytes(process, "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"]);
    fair.unwrap_or_else(|| resident_kb(process))
}
