//! A child while a call holds it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use toolcell_lease::lock;
use toolcell_runtime::{Slot, StopReason};

use crate::commands::Commands;
use crate::shells::Refuge;
use crate::{Child, Output, Result};

/// Dropping it ends the child. If the call has timed out or been cancelled, that spares what a
/// session's child had left running before the call.
pub struct HeldChild {
    /// None only once it has been taken out.
    child: Option<Child>,
    call: Arc<Commands>,
    /// The processes that ran in its background when the call resumed it, and where they can stay.
    earlier: Option<(HashSet<u32>, Refuge)>,
    _slot: Slot,
}

impl HeldChild {
    pub(crate) fn new(child: Child, call: Arc<Commands>, _slot: Slot) -> Self {
        Self { child: Some(child), call, earlier: None, _slot }
    }

    /// A child that comes out of a session.
    pub(crate) fn resumed(
        mut child: Child,
        call: Arc<Commands>,
        _slot: Slot,
        refuge: Refuge,
    ) -> Self {
        child.join(&call);
        let earlier =
            Some((child.background(), refuge)).filter(|(processes, _)| !processes.is_empty());
        Self { child: Some(child), call, earlier, _slot }
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        self.child.as_mut().expect("only `into_child` takes it out")
    }

    pub(crate) fn into_child(mut self) -> Child {
        self.child.take().expect("only this takes it out")
    }

    pub(crate) async fn read(&mut self, wait: Duration) -> Result<Output> {
        let stray = std::mem::take(&mut *lock(&self.call.stray_output));
        match stray.is_empty() {
            true => self.child().read(wait).await,
            false => Ok(Output { stderr: stray, ..Output::default() }),
        }
    }
}

impl Drop for HeldChild {
    fn drop(&mut self) {
        let (Some(mut child), Some((earlier, refuge))) = (self.child.take(), self.earlier.take())
        else {
            return;
        };
        if child.background().is_disjoint(&earlier) {
            return;
        }
        let note = match self.call.monitor.stop_reason() {
            Some(StopReason::Timeout | StopReason::Cancelled) => {
                child.end_all_but(&earlier);
                refuge.take_in(child);
                "What earlier commands left running in this session still runs"
            }
            _ => "The shell has ended, and with it what earlier commands left running",
        };
        lock(&self.call.findings).note(note.to_owned());
    }
}
