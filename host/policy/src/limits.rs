//! The `limits` keys.

use std::time::Duration;

use crate::keys::{Key, Shape, Side};
use crate::{Grant, Layer};

/// The most that `max_output_chars` can ask for.
pub const MAX_OUTPUT_CHARS: usize = 128_000;

const WEEK_SEC: u64 = 7 * 24 * 3600;

const fn limit(name: &'static str, most: u64, about: &'static str) -> Key {
    Key { name, shape: Shape::Count(most), side: Side::Bound, about }
}

const TIMEOUT: Key = limit("limits.timeout_sec", WEEK_SEC, "Seconds after which a call is ended.");
const YIELD_AFTER: Key =
    limit("limits.yield_after_sec", WEEK_SEC, "Seconds after which a running call becomes a job.");
const MEMORY: Key =
    limit("limits.memory_mb", 1 << 16, "MiB of memory for all of a call's instances together.");
const STAGED: Key =
    limit("limits.staged_mb", 1 << 24, "MiB of file contents that a call may write.");
const OUTPUT: Key = limit(
    "limits.output_chars",
    MAX_OUTPUT_CHARS as u64,
    "Characters of output before the cut. `max_output_chars` can raise it, but not past a ceiling's.",
);

pub(crate) const KEYS: &[&Key] = &[&TIMEOUT, &YIELD_AFTER, &MEMORY, &STAGED, &OUTPUT];

/// The bounds of one call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The call's whole life, compilation and approval aside.
    pub timeout: Duration,
    /// When a call that is still running becomes a job.
    pub yield_after: Duration,
    /// For the memories and tables of all its instances.
    pub memory_bytes: u64,
    /// For the file contents that it stages.
    pub staged_bytes: u64,
    /// The output budget when the caller names none.
    pub output_chars: usize,
    /// The largest output budget that a caller may name.
    pub max_output_chars: usize,
}

/// A limit that a call can run into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// `limits.timeout_sec`.
    Time,
    /// `limits.memory_mb`.
    Memory,
    /// `limits.staged_mb`.
    Staged,
}

impl Grant {
    /// How to double a limit, in whichever tables hold it below that. It is empty if the limit is as
    /// high as a registry can set it.
    pub fn advice_on(&self, limit: Limit) -> String {
        let key = match limit {
            Limit::Time => &TIMEOUT,
            Limit::Memory => &MEMORY,
            Limit::Staged => &STAGED,
        };
        let most = if let Shape::Count(most) = key.shape { most } else { u64::MAX };
        let counts = || {
            let layers = self.layers().enumerate();
            layers.filter_map(|(index, layer)| Some((index, layer.setting(key)?.value.as_u64()?)))
        };
        let doubled = counts().map(|(_, count)| count * 2).min().unwrap_or(most).min(most);
        let short = counts().filter(|(_, count)| *count < doubled);
        let obstacles: Vec<_> =
            short.map(|(layer, _)| self.differs(layer, key, doubled.into())).collect();
        if obstacles.is_empty() {
            String::new()
        } else {
            self.refuse("", obstacles, None).advice().to_owned()
        }
    }

    /// The lowest of each limit among the grant and its ceilings.
    pub fn limits(&self) -> Limits {
        let count = |layer: &Layer, key| layer.setting(key)?.value.as_u64();
        // The built-in registry sets every limit, so only a registry without it falls back to 1.
        let lowest = |key| self.layers().filter_map(|layer| count(layer, key)).min().unwrap_or(1);
        let ceiling = self.ceilings().iter().filter_map(|layer| count(layer, &OUTPUT)).min();
        Limits {
            timeout: Duration::from_secs(lowest(&TIMEOUT)),
            yield_after: Duration::from_secs(lowest(&YIELD_AFTER)),
            memory_bytes: lowest(&MEMORY) << 20,
            staged_bytes: lowest(&STAGED) << 20,
            output_chars: lowest(&OUTPUT) as usize,
            max_output_chars: ceiling.map_or(MAX_OUTPUT_CHARS, |chars| chars as usize),
        }
    }
}
