//! The interfaces that the runtime itself serves: the call's context, and files.

mod context;
mod fs;
mod history;

use std::sync::Arc;

use toolcell_fs::Transaction;
use toolcell_policy::keys::{self, Key};
use wasmtime::component::{HasSelf, Linker};

use crate::attempt::Attempt;
use crate::capability::{Capability, Setup};
use crate::instance::Instance;
use crate::types;

/// Adds what every plugin has, whatever its grant.
pub(crate) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)?;
    context::link(linker)
}

/// The capability to read and change files, and to undo changes.
pub struct Files;

impl Capability for Files {
    const KEYS: &'static [&'static Key] = keys::FS;

    type Gate<'a> = &'a Arc<Transaction>;

    fn new(_: &Setup<'_>) -> Self {
        Self
    }

    fn gate<'a>(&'a self, attempt: &'a Attempt) -> Self::Gate<'a> {
        &attempt.files
    }

    fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
        fs::link(linker)?;
        history::link(linker)
    }
}
