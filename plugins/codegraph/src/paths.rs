//! How files' paths and modules' names correspond.

use crate::languages::Language;

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn last(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The path without a source file's extension.
pub fn stem(path: &str) -> &str {
    let stem = path
        .rsplit_once('.')
        .filter(|_| Language::of(path).is_some())
        .map_or(path, |(stem, _)| stem);
    stem.strip_suffix(".d").unwrap_or(stem)
}

/// The path by which other files import this one. Only JavaScript's imports come without a language.
pub fn module(path: &str) -> &str {
    match (Language::of(path), last(stem(path))) {
        (Some(Language::Go), _)
        | (Some(Language::Rust), "mod" | "lib")
        | (Some(Language::Python), "__init__")
        | (Some(Language::JavaScript) | None, "index") => folder(path),
        _ => stem(path),
    }
}

/// Where `relative` leads from the folder of `file`, as an import's target.
pub fn beside(file: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder(file).split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

/// Where `relative` leads from a folder, spelt as files' paths are. The workspace itself is empty.
pub fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    let folder = if relative.starts_with('/') { "/" } else { folder };
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if folder.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// The folders that hold a file, from its own outwards. They end with the workspace, if it is in that.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    let all = std::iter::successors(Some(folder(path)), |inner| {
        (!inner.is_empty()).then(|| folder(inner))
    });
    all.filter(|folder| !(folder.is_empty() && path.starts_with('/')))
}

/// A name such as `a.b`, `a::b` or `a/b`, in parts.
pub fn parts(name: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    name.split(['/', '.', ':']).map(str::trim).filter(|part| !part.is_empty())
}

/// A name such as `a.b` or `a::b`, as `a/b`.
pub fn slashed(name: &str) -> String {
    parts(name).collect::<Vec<_>>().join("/")
}

/// How many parts two paths share at their ends.
pub fn shared_end(a: &str, b: &str) -> usize {
    parts(a).rev().zip(parts(b).rev()).take_while(|(a, b)| a == b).count()
}

/// How many parts two paths share at their starts.
pub fn shared_start(a: &str, b: &str) -> usize {
    a.split('/').zip(b.split('/')).take_while(|(a, b)| a == b).count()
}
