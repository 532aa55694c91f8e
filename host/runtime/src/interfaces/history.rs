//! `toolcell:plugin/history`.

use wasmtime::component::{HasSelf, Linker};

use self::toolcell::plugin::history::{
    self, Change, Direction, Entry, LaterWork, Replayed, Standing,
};
use crate::instance::Instance;
use crate::types::{Answer, Error};

crate::bindings!("../../wit", "import toolcell:plugin/history@1.0.0;", { default: trappable }, {});

pub(super) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    history::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

fn entry(change: toolcell_fs::Change) -> Entry {
    let toolcell_fs::Change { id, time_ms, tool, client, is_own, undone, paths, .. } = change;
    Entry {
        change: Change { id, time_ms, tool, undone, paths },
        client,
        is_own,
        standing: match change.standing {
            toolcell_fs::Standing::Done => Standing::Done,
            toolcell_fs::Standing::Skipped => Standing::Skipped,
            toolcell_fs::Standing::Redoable => Standing::Redoable,
            toolcell_fs::Standing::Undone => Standing::Undone,
        },
        forced: change.forced.map(|direction| match direction {
            toolcell_fs::Direction::Undo => Direction::Undo,
            toolcell_fs::Direction::Redo => Direction::Redo,
        }),
        is_damaged: change.damage.is_some(),
    }
}

fn unless_blocked(replayed: Replayed) -> Result<(), Error> {
    match replayed {
        Replayed::Staged(_) => Ok(()),
        Replayed::Blocked(sentence) => Err(Error::Invalid(sentence)),
    }
}

impl history::Host for Instance {
    fn changes(&mut self) -> Answer<Vec<Change>> {
        let readable = |entry: Entry| (!entry.is_damaged).then_some(entry.change);
        Ok(self.entries()?.map(|entries| entries.into_iter().filter_map(readable).collect()))
    }

    fn undo(&mut self, id: u64) -> Answer<()> {
        Ok(self.replay(id, Direction::Undo, false)?.and_then(unless_blocked))
    }

    fn redo(&mut self, id: u64) -> Answer<()> {
        Ok(self.replay(id, Direction::Redo, false)?.and_then(unless_blocked))
    }

    fn entries(&mut self) -> Answer<Vec<Entry>> {
        self.files(|files| Ok(files.changes()?.into_iter().map(entry).collect()))
    }

    fn client(&mut self) -> wasmtime::Result<String> {
        Ok(self.call()?.files.client_name())
    }

    fn replay(&mut self, id: u64, direction: Direction, force: bool) -> Answer<Replayed> {
        let direction = match direction {
            Direction::Undo => toolcell_fs::Direction::Undo,
            Direction::Redo => toolcell_fs::Direction::Redo,
        };
        self.files(|files| {
            Ok(match files.replay(id, direction, force)? {
                toolcell_fs::Replayed::Staged { merged, replaced } => {
                    Replayed::Staged(LaterWork { merged, replaced })
                }
                toolcell_fs::Replayed::Blocked(sentence) => Replayed::Blocked(sentence),
            })
        })
    }

    fn skip(&mut self, id: u64) -> Answer<()> {
        self.files(|files| files.skip(id))
    }

    fn preserve(&mut self, paths: Vec<String>) -> Answer<()> {
        let call = self.call()?;
        if let Err(error) = call.forgo_rerun("let a program change files") {
            return Ok(Err(error));
        }
        let history = call.invocation.history;
        self.files(|files| history.map_or(Ok(()), |limits| files.preserve(&paths, limits)))
    }

    fn keep_secret(&mut self, path: String, old: bool) -> Answer<()> {
        let is_built_in = !self.call()?.invocation.origin.is_custom;
        self.files(|files| files.keep_secret(&path, old && is_built_in))
    }
}
