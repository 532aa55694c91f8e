//! The `context` interface for unit tests.
#![allow(missing_docs, reason = "each function is documented in context.wit")]

use std::time::SystemTime;

use super::STATE;
use crate::context::Level;

pub fn workspace() -> String {
    "/workspace".to_owned()
}

pub fn settings() -> String {
    STATE.with_borrow(|state| state.settings.clone()).unwrap_or_else(|| "{}".to_owned())
}

pub fn fallback_encoding() -> Option<String> {
    None
}

pub fn locale() -> Option<String> {
    None
}

pub fn output_budget() -> u32 {
    STATE.with_borrow(|state| state.output_budget).unwrap_or(32_000)
}

pub fn dry_run() -> bool {
    false
}

pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

pub fn progress(_done: u64, _total: Option<u64>, _message: &str) {}

pub fn emit(text: &str) {
    eprint!("{text}");
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_millis() as u64)
}

pub fn parallelism() -> u32 {
    1
}

pub fn instance_input() -> Option<String> {
    None
}
