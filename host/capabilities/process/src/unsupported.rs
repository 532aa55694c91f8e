//! Systems on which a program could be neither confined nor ended with all that it starts.

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use crate::{Error, Launch, Output, Result, Support};

/// No child can exist here.
pub struct Child(Infallible);

#[allow(missing_docs, reason = "as on Unix")]
impl Child {
    pub async fn spawn(_launch: Launch, _own_binary: &Path) -> Result<Self> {
        Err(unsupported())
    }

    pub fn write(&mut self, _data: &[u8]) -> Result<()> {
        match self.0 {}
    }

    pub fn close_input(&mut self) {}

    pub async fn read(&mut self, _wait: Duration) -> Result<Output> {
        match self.0 {}
    }

    pub async fn kill(&mut self) {}

    pub(crate) async fn idle(&mut self) {}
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
