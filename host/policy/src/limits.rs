//! The `limits` keys.

use std::time::Duration;

use crate::effects::Effects;
use crate::gate::{Declaration, Gate, Gated, Held};
use crate::grant::UsualLimits;
use crate::key::{Key, Side};
use crate::value::Count;
use crate::{Grant, Setting};

/// The most that `max_output_chars` can ask for.
pub const MAX_OUTPUT_CHARS: usize = 128_000;

const WEEK_SEC: u64 = 7 * 24 * 3600;

const MOST_MEMORY_MB: u64 = 1 << 16;
const MOST_STAGED_MB: u64 = 1 << 24;
const MOST_PROCESS_MB: u64 = 1 << 30;
const MOST_PROCESSES: u64 = 1 << 22;
const MOST_CHARS: u64 = MAX_OUTPUT_CHARS as u64;

const fn limit<const MOST: u64>(name: &'static str, about: &'static str) -> Gated<Lowest<MOST>> {
    Gated::new(Declaration { name, side: Side::Bound, effects: Effects::None, gate: Lowest, about })
}

static TIMEOUT: Gated<Lowest<WEEK_SEC>> =
    limit("limits.timeout_sec", "Seconds after which a call is ended.");
static YIELD_AFTER: Gated<Lowest<WEEK_SEC>> =
    limit("limits.yield_after_sec", "Seconds after which a running call becomes a job.");
static MEMORY: Gated<Lowest<MOST_MEMORY_MB>> =
    limit("limits.memory_mb", "MiB of memory for all of a call's instances together.");
static STAGED: Gated<Lowest<MOST_STAGED_MB>> =
    limit("limits.staged_mb", "MiB of file contents that a call may write.");
static OUTPUT: Gated<Lowest<MOST_CHARS>> = limit(
    "limits.output_chars",
    "Characters of output before the cut. `max_output_chars` can raise it, but not past a ceiling's.",
);

static PROCESS_MEMORY: Gated<Lowest<MOST_PROCESS_MB>> = limit(
    "limits.process_memory_mb",
    "MiB of memory for a program and all that it starts. By default, nine tenths of the machine's.",
);
static PROCESS_COUNT: Gated<Lowest<MOST_PROCESSES>> =
    limit("limits.process_count", "How many processes a program and all that it starts may be.");

pub(crate) const KEYS: &[&Key] = &[
    TIMEOUT.key(),
    YIELD_AFTER.key(),
    MEMORY.key(),
    STAGED.key(),
    OUTPUT.key(),
    PROCESS_MEMORY.key(),
    PROCESS_COUNT.key(),
];

/// Gives the tool's own limit, or else the usual one, unless a ceiling's is lower.
#[derive(Clone, Copy)]
struct Lowest<const MOST: u64>;

impl<const MOST: u64> Gate for Lowest<MOST> {
    type Value = Count<MOST>;
    type Question<'q> = u64;
    type Answer = u64;

    fn judge(held: Held<'_, Count<MOST>>, usual: u64) -> u64 {
        let own = held.own().map_or(usual, |count| count.0);
        held.ceilings().map(|(_, count)| count.0).fold(own, u64::min)
    }
}

impl UsualLimits {
    /// Takes them from the built-in `[defaults]`, or names one that is missing.
    pub fn among(defaults: &[Setting]) -> Result<Self, &'static str> {
        fn count<const MOST: u64>(
            key: &Gated<Lowest<MOST>>,
            defaults: &[Setting],
        ) -> Result<u64, &'static str> {
            let setting = defaults.iter().find(|setting| setting.key == key.key());
            Ok(setting.ok_or(key.name)?.typed::<Count<MOST>>().0)
        }
        Ok(Self {
            timeout_sec: count(&TIMEOUT, defaults)?,
            yield_after_sec: count(&YIELD_AFTER, defaults)?,
            memory_mb: count(&MEMORY, defaults)?,
            staged_mb: count(&STAGED, defaults)?,
            output_chars: count(&OUTPUT, defaults)?,
        })
    }
}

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

/// The bounds of one program with all that it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessLimits {
    /// `limits.process_memory_mb`.
    pub memory_mb: u64,
    /// `limits.process_count`.
    pub count: u64,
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
    /// `limits.process_memory_mb`, which stands at this value.
    ProcessMemory(u64),
    /// `limits.process_count`.
    ProcessCount,
}

impl Grant {
    /// How to double a limit, in whichever tables hold it below that. It is empty if the limit is as
    /// high as a registry can set it.
    pub fn advice_on(&self, limit: Limit) -> String {
        match limit {
            Limit::Time => self.advice_to_double(&TIMEOUT, self.usual.timeout_sec),
            Limit::Memory => self.advice_to_double(&MEMORY, self.usual.memory_mb),
            Limit::Staged => self.advice_to_double(&STAGED, self.usual.staged_mb),
            Limit::ProcessMemory(now) => self.advice_to_double(&PROCESS_MEMORY, now),
            Limit::ProcessCount => self.advice_to_double(&PROCESS_COUNT, MOST_PROCESSES),
        }
    }

    /// The bounds of the tool's programs on a machine with so much memory.
    pub fn process_limits(&self, machine_mb: u64) -> ProcessLimits {
        ProcessLimits {
            memory_mb: self.ask(&PROCESS_MEMORY, machine_mb / 10 * 9),
            count: self.ask(&PROCESS_COUNT, MOST_PROCESSES),
        }
    }

    fn advice_to_double<const MOST: u64>(
        &self,
        key: &'static Gated<Lowest<MOST>>,
        usual: u64,
    ) -> String {
        let doubled = MOST.min(2 * self.ask(key, usual));
        match self.held(key).require("", |count| count.0 >= doubled, |_| Count(doubled)) {
            Ok(()) => String::new(),
            Err(refusal) => refusal.advice().to_owned(),
        }
    }

    /// The lowest of each limit among the grant and its ceilings.
    pub fn limits(&self) -> Limits {
        let ceilings = self.held(&OUTPUT).ceilings().map(|(_, count)| count.0);
        Limits {
            timeout: Duration::from_secs(self.ask(&TIMEOUT, self.usual.timeout_sec)),
            yield_after: Duration::from_secs(self.ask(&YIELD_AFTER, self.usual.yield_after_sec)),
            memory_bytes: self.ask(&MEMORY, self.usual.memory_mb) << 20,
            staged_bytes: self.ask(&STAGED, self.usual.staged_mb) << 20,
            output_chars: self.ask(&OUTPUT, self.usual.output_chars) as usize,
            max_output_chars: ceilings.fold(MOST_CHARS, u64::min) as usize,
        }
    }
}
