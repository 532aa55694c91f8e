//! Systems on which a program could be neither confined nor ended with all that it starts.

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::Receiver;

use crate::commands::Commands;
use crate::gate::Prepared;
use crate::{Error, Output, Result, Support};

/// No child can exist here.
pub(crate) struct Child(Infallible);

impl Child {
    pub async fn spawn(_prepared: Prepared, _own_binary: &Path) -> Result<Self> {
        Err(unsupported())
    }

    pub fn write(&mut self, _data: &[u8]) -> Result<()> {
        match self.0 {}
    }

    pub fn close_input(&mut self) {}

    pub fn type_in(&mut self, _data: &[u8], _more: Option<Receiver<Vec<u8>>>) -> Result<()> {
        match self.0 {}
    }

    pub async fn read(&mut self, _wait: Duration) -> Result<Output> {
        match self.0 {}
    }

    pub fn join(&mut self, _call: &Arc<Commands>) {}

    pub fn take_stray_output(&mut self, _call: &Commands) -> Vec<u8> {
        match self.0 {}
    }

    pub fn background(&self) -> HashSet<u32> {
        match self.0 {}
    }

    pub fn end_all_but(&mut self, _spared: &HashSet<u32>) {}

    pub async fn kill(&mut self) {}

    pub async fn idle(&mut self) {}
}

/// Never started here.
pub fn supervise() -> ExitCode {
    ExitCode::FAILURE
}

fn unsupported() -> Error {
    Error::System("toolcell cannot run programs on this system; on Windows, run it in WSL".into())
}

pub(crate) fn require_programs() -> Result<()> {
    Err(unsupported())
}

pub(crate) fn probe() -> Support {
    Support::default()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.is_file()
}

pub(crate) fn is_socket(_path: &Path) -> bool {
    false
}

pub(crate) fn machine_memory_mb() -> u64 {
    0
}

pub(crate) fn make_private_directory(_path: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

pub(crate) fn remove_tree(_root: &Path) {}
