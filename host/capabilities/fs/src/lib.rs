//! The filesystem capability: gate, staged writes, journal and walk.
//!
//! A call sees files through its [`Transaction`]. Every path passes the gate, which resolves it and
//! has policy judge the result; the file is then opened by that resolved path without following any
//! link, so a link that is swapped in later can only make the operation fail. Writes are staged, and
//! [`Transaction::commit`] lands them through the [`ChangeStore`]'s journal, which is also the undo history.

mod client;
mod commit;
mod diff;
mod disk;
mod error;
mod gate;
mod history;
mod names;
mod os;
mod own;
mod record;
mod recorder;
mod spool;
mod store;
mod transaction;
mod walk;

pub use client::{Authorship, Client, ClientKind};
pub use commit::end_commits;
pub use disk::{Kind, Metadata};
pub use error::{Error, Interrupt, Result};
pub use gate::{ReadablePath, WritablePath, is_temporary, links_on_the_way, real_path, rules};
pub use history::{Change, Direction, Replayed, Standing};
pub use names::{parse_name, spell_name};
pub use os::{change_mark, create_private_directories, has_writer, is_open_to_others, keep_owner};
pub use own::{append_private, replace_private};
pub use recorder::{Recorder, Summary};
pub use spool::OpenFile;
pub use store::{ChangeStore, CommitLock};
pub use transaction::{Editorconfig, Entry, Transaction, Writer};
pub use walk::git::{Ignored, facts as git};
pub use walk::{Batch, Skipped, Walk, WalkedFile};

/// Locks a mutex whose data stays valid even if a holder panics.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
