//! The tables of every kind of lease, and what happens to all of them at once.

use std::sync::{Arc, Mutex};

use toolcell_policy::FsRules;

use crate::lease::{ClientId, Ending, Leased, ToolNow, lock};
use crate::table::Leases;

/// Says what has become of the tool that had these rules for a client.
type Current<'a> = &'a dyn Fn(&ClientId, &FsRules) -> ToolNow;

trait Table: Send + Sync {
    fn expire(&self);
    fn review(&self, current: Current<'_>);
    fn release(&self, client: &ClientId);
}

impl<T: Leased> Table for Leases<T> {
    fn expire(&self) {
        Leases::expire(self);
    }

    fn review(&self, current: Current<'_>) {
        let narrowed = self.remove(|lease| {
            lease
                .rules()
                .is_some_and(|then| !lease.survives(&then, &current(&lease.owner.client, &then)))
        });
        narrowed.iter().for_each(|lease| lease.end(Ending::Narrowed));
    }

    fn release(&self, client: &ClientId) {
        let orphaned = self.remove(|lease| lease.owner.client == *client);
        orphaned.iter().for_each(|lease| lease.end(Ending::ClientGone));
    }
}

/// Every lease of the process.
#[derive(Default)]
pub struct LeaseTables(Mutex<Vec<Arc<dyn Table>>>);

impl LeaseTables {
    /// A new table. This is the only way to get one, so no kind of lease can escape the methods below.
    pub fn table<T: Leased>(&self) -> Arc<Leases<T>> {
        let table = Arc::new(Leases::new());
        lock(&self.0).push(table.clone());
        table
    }

    /// Ends the leases that have been idle for too long.
    pub fn expire(&self) {
        self.tables().for_each(|table| table.expire());
    }

    /// Ends each lease whose tool may no longer do what it could when the lease was made.
    pub fn review(&self, current: Current<'_>) {
        self.tables().for_each(|table| table.review(current));
    }

    /// Ends all leases of a client.
    pub fn release(&self, client: &ClientId) {
        self.tables().for_each(|table| table.release(client));
    }

    fn tables(&self) -> impl Iterator<Item = Arc<dyn Table>> + use<> {
        lock(&self.0).clone().into_iter()
    }
}
