//! One owner, expiry and quota for everything that outlives the request that made it.
//!
//! Shells, connections, helper processes, saved outputs, jobs and running calls are each kept as a
//! [`Lease`]. A kind of object implements [`Leased`] to state its [`Terms`], and gets its table of
//! [`Leases`] from the process's one [`LeaseTables`]. That ends a lease when it has been idle for too
//! long, when its client goes, and when the grant under which it was made is narrowed.
#![forbid(unsafe_code)]

mod lease;
mod table;
mod tables;

pub use lease::{ClientId, Ending, Lease, Leased, Owner, Terms, ToolNow, lock};
pub use table::{Leases, QuotaFull};
pub use tables::LeaseTables;
