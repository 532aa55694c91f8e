//! Bringing the index up to date with the files on disk.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hasher};

use toolcell_sdk::fs::{Kind, Walk};
use toolcell_sdk::native::Parser;
use toolcell_sdk::prelude::*;
use toolcell_sdk::serde_json;
use toolcell_sdk::sqlite::{Database, Value};
use toolcell_sdk::text;

use crate::facts::Facts;
use crate::languages::{self, Language};
use crate::store::{self, Contents, Entry, FACTS_VERSION};
use crate::{collector, modules};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// A file written this recently can be written again without its time changing.
const CLOCK_TICK_NS: i64 = 2_000_000_000;
/// Source that is parsed between two commits. A call that is cut short keeps what it has committed.
const BYTES_PER_COMMIT: u64 = 1 << 20;
/// Less than this is parsed sooner than another instance and its helper start.
const BYTES_PER_INSTANCE: u64 = 128 << 10;

/// The source files that a call can see, and what it did for them.
#[derive(Default)]
pub struct Refreshed {
    pub files: BTreeSet<String>,
    /// The files that say where modules are, and the sources in languages that are not read.
    pub others: BTreeSet<String>,
    pub parsed: usize,
    pub removed: usize,
    /// What the walks passed over.
    pub notes: Vec<String>,
    /// What the walk could not or would not look into, which bears on every answer.
    pub gaps: Vec<String>,
}

/// A file that may have changed.
#[derive(Serialize, Deserialize)]
struct Stale {
    path: String,
    size: u64,
    modified_ns: i64,
    /// Of the contents that the index has.
    digest: Option<u64>,
}

struct Known {
    size: u64,
    modified_ns: Option<i64>,
    digest: Option<u64>,
}

pub fn refresh(database: &Database, roots: &[String]) -> Result<Refreshed> {
    let known = database.query(
        "SELECT path, size, modified_ns, digest, version FROM files",
        &[],
        |row| {
            let (path, size, modified_ns, digest): (String, _, _, u64) =
                (row.take()?, row.take()?, row.take()?, row.take()?);
            let is_current = row.take::<u32>()? == FACTS_VERSION;
            Ok((path, Known { size, modified_ns, digest: is_current.then_some(digest) }))
        },
    )?;
    let known: HashMap<String, Known> = known.into_iter().collect();

    let (mut refreshed, mut stale) = (Refreshed::default(), Vec::new());
    for root in roots {
        let walk = Walk::open(root)?;
        for entry in walk.entries() {
            let fs::Entry { path, kind } = entry?;
            if kind == Kind::File && (modules::is_manifest(&path) || languages::is_foreign(&path)) {
                refreshed.others.insert(path);
                continue;
            }
            if kind != Kind::File
                || Language::of(&path).is_none()
                || refreshed.files.contains(&path)
            {
                continue;
            }
            // It may have gone since it was listed.
            let Ok(fs::Metadata { size, modified_ns, .. }) = fs::stat(&path) else { continue };
            let known =
                known.get(&path).filter(|known| known.size == size && known.digest.is_some());
            if known.is_none_or(|known| known.modified_ns != Some(modified_ns)) {
                stale.push(Stale {
                    path: path.clone(),
                    size,
                    modified_ns,
                    digest: known.and_then(|known| known.digest),
                });
            }
            refreshed.files.insert(path);
        }
        refreshed.notes.extend(walk.skipped().note(&[]));
        refreshed.gaps.extend(walk.gaps());
    }

    let is_gone = |path: &&String| {
        !refreshed.files.contains(*path) && roots.iter().any(|root| fs::below(root, path).is_some())
    };
    let gone: Vec<Value> = known.keys().filter(is_gone).map(|path| path.as_str().into()).collect();
    if !gone.is_empty() {
        store::forget(database, &gone)?;
    }
    refreshed.removed = gone.len();
    refreshed.parsed = spread(database, stale)?;
    Ok(refreshed)
}

/// Indexes the files, on all cores if there is much to do, and counts those that had changed.
fn spread(database: &Database, mut stale: Vec<Stale>) -> Result<usize> {
    let bytes: u64 = stale.iter().map(|file| file.size).sum();
    let instances =
        (bytes / BYTES_PER_INSTANCE).min(context::parallelism().into()).min(stale.len() as u64);
    if instances < 2 {
        return index(database, stale);
    }
    let mut shares: Vec<(u64, Vec<Stale>)> = (0..instances).map(|_| Default::default()).collect();
    stale.sort_by_key(|file| std::cmp::Reverse(file.size));
    for file in stale {
        if let Some((load, share)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
            *load += file.size;
            share.push(file);
        }
    }
    let inputs = shares
        .iter()
        .map(|(_, share)| serde_json::to_string(share))
        .collect::<Result<Vec<_>, _>>()?;
    context::run_instances(&inputs)?
        .iter()
        .map(|answer| answer.text.parse::<usize>().map_err(Error::other))
        .sum()
}

/// The work of an instance that [`spread`] has started.
pub fn index_share(input: &str) -> Result<String> {
    Ok(index(&store::open()?, serde_json::from_str(input)?)?.to_string())
}

fn index(database: &Database, stale: Vec<Stale>) -> Result<usize> {
    let (mut parsers, mut entries, mut bytes, mut parsed) = (Parsers::default(), Vec::new(), 0, 0);
    let total = stale.len();
    for (done, file) in (1..).zip(stale) {
        bytes += file.size;
        let entry = examine(file, &mut parsers)?;
        parsed += usize::from(!matches!(entry.contents, Contents::Unchanged));
        // A file that is still too recent has nothing new to record.
        if entry.modified_ns.is_some() || !matches!(entry.contents, Contents::Unchanged) {
            entries.push(entry);
        }
        if (bytes >= BYTES_PER_COMMIT || done == total) && !entries.is_empty() {
            store::write(database, &entries)?;
            context::progress(done as u64, Some(total as u64), "indexing");
            (entries, bytes) = (Vec::new(), 0);
        }
    }
    Ok(parsed)
}

fn examine(file: Stale, parsers: &mut Parsers) -> Result<Entry> {
    let Stale { path, size, modified_ns, digest: known } = file;
    let now_ns = (context::now_ms() as i64).saturating_mul(1_000_000);
    let modified_ns = Some(modified_ns).filter(|modified| *modified < now_ns - CLOCK_TICK_NS);
    let entry = |path, modified_ns, digest, contents| {
        Ok(Entry { path, size, modified_ns, digest, contents })
    };
    if size > MAX_FILE_BYTES {
        return entry(path, modified_ns, 0, Contents::Skipped("over 16 MiB"));
    }
    // Without a time, it is tried again by each call: a change of mode does not change a file's time.
    let Ok(bytes) = fs::read(&path) else {
        return entry(path, None, 0, Contents::Skipped("unreadable"));
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    let digest = hasher.finish();
    let contents =
        if known == Some(digest) { Contents::Unchanged } else { parsers.parse(&path, bytes)? };
    entry(path, modified_ns, digest, contents)
}

#[derive(Default)]
struct Parsers(HashMap<&'static str, Parser>);

impl Parsers {
    fn parse(&mut self, path: &str, bytes: Vec<u8>) -> Result<Contents> {
        let Some(source) = text::decode_file(path, bytes) else {
            return Ok(Contents::Skipped("binary"));
        };
        let (Some(language), Some(grammar)) =
            (Language::of(path), languages::grammar(path, &source))
        else {
            return Ok(Contents::Skipped("not source code"));
        };
        if language == Language::JavaScript
            && source.len() > 20_000
            && source.len() / source.lines().count() > 1000
        {
            return Ok(Contents::Skipped("minified"));
        }
        if !self.0.contains_key(grammar) {
            self.0.insert(grammar, Parser::new(grammar)?);
        }
        let (mut readings, mut all) = (language.readings(&source), None::<Facts>);
        for text in &mut readings {
            let facts = match self.0[grammar].parse(&text) {
                Ok(tree) => collector::collect(path, &source, &tree, language),
                Err(Error::Limit(_)) => {
                    return Ok(Contents::Skipped("too large or too slow to parse"));
                }
                Err(error) => return Err(error.within(format_args!("parsing {path}"))),
            };
            match &mut all {
                Some(all) => all.merge(facts),
                None => all = Some(facts),
            }
        }
        let mut facts = all.unwrap_or_default();
        facts.has_errors |= !readings.are_complete();
        Ok(Contents::Parsed(facts))
    }
}
