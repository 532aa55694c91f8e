//! Unix other than Linux, where nothing is confined and orphans cannot be adopted.

use std::io;
use std::path::Path;
use std::process::Command;

use rustix::process::Pid;

use crate::Support;
use crate::bounds::Bounds;

pub(super) const ADOPTS_ORPHANS: bool = false;

pub(crate) fn probe() -> Support {
    Support::default()
}

pub(super) fn spawn(
    mut command: Command,
    _bounds: Option<Bounds>,
    _temporary: &Path,
) -> io::Result<Pid> {
    Ok(Pid::from_child(&command.spawn()?))
}

pub(super) fn children(leader: Pid) -> Vec<Pid> {
    vec![leader]
}
