//! All leases of one kind.

use std::sync::{Arc, Mutex};

use toolcell_policy::FsRules;

use crate::lease::{Lease, Leased, Owner, lock};

/// Every owner's leases of one kind, oldest first.
pub struct Leases<T>(Mutex<Vec<Arc<Lease<T>>>>);

/// The owner has as many leases of this kind as its quota allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QuotaFull;

fn check_quota<T: Leased>(leases: &[Arc<Lease<T>>], owner: &Owner) -> Result<(), QuotaFull> {
    let taken = leases.iter().filter(|lease| lease.owner == *owner && lease.takes_quota());
    if taken.count() < T::TERMS.quota { Ok(()) } else { Err(QuotaFull) }
}

impl<T: Leased> Leases<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Fails if the owner may have no further lease.
    pub fn check_quota(&self, owner: &Owner) -> Result<(), QuotaFull> {
        check_quota(&lock(&self.0), owner)
    }

    /// Keeps an object that exists already, and so whatever the quota says.
    pub fn add(&self, owner: Owner, rules: Option<Arc<FsRules>>, object: T) -> Arc<Lease<T>> {
        let lease = Lease::new(owner, rules, object);
        lock(&self.0).push(lease.clone());
        self.expire();
        lease
    }

    /// The owner's one lease of this kind, which no grant bears on. It is made if there is none.
    pub fn only(&self, owner: Owner, make: impl FnOnce() -> T) -> Arc<Lease<T>> {
        let mut leases = lock(&self.0);
        leases.iter().find(|lease| lease.owner == owner).cloned().unwrap_or_else(|| {
            let lease = Lease::new(owner, None, make());
            leases.push(lease.clone());
            lease
        })
    }

    /// The owner's lease that `is_same` as `new`, or else `new`, with whether it is the new one.
    pub fn find_or_add(
        &self,
        owner: Owner,
        rules: &Arc<FsRules>,
        new: T,
        is_same: impl Fn(&T, &T) -> bool,
    ) -> Result<(Arc<Lease<T>>, bool), QuotaFull> {
        let mut leases = lock(&self.0);
        if let Some(found) =
            leases.iter().rfind(|lease| lease.owner == owner && is_same(lease, &new))
        {
            found.touch();
            return Ok((found.clone(), false));
        }
        check_quota(&leases, &owner)?;
        let lease = Lease::new(owner, Some(rules.clone()), new);
        leases.push(lease.clone());
        drop(leases);
        self.expire();
        Ok((lease, true))
    }

    /// The owner's newest lease that is `wanted`. To find it is to use it.
    pub fn find(&self, owner: &Owner, wanted: impl Fn(&T) -> bool) -> Option<Arc<Lease<T>>> {
        let found = self.of(owner).into_iter().rfind(|lease| wanted(lease));
        found.inspect(|lease| lease.touch())
    }

    /// The owner's leases, oldest first.
    pub fn of(&self, owner: &Owner) -> Vec<Arc<Lease<T>>> {
        self.expire();
        lock(&self.0).iter().filter(|lease| lease.owner == *owner).cloned().collect()
    }

    /// Takes out the owner's newest object that nobody holds, for one user at a time.
    pub fn take(&self, owner: &Owner) -> Option<T> {
        let mut leases = lock(&self.0);
        let is_free =
            |lease: &Arc<Lease<T>>| lease.owner == *owner && Arc::strong_count(lease) == 1;
        let at = leases.iter().rposition(is_free)?;
        Arc::into_inner(leases.remove(at)).map(Lease::into_object)
    }

    /// Whether nobody has a lease of this kind.
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Takes leases out of the table. Each object lasts until its last holder lets go.
    pub fn remove(&self, mut goes: impl FnMut(&Arc<Lease<T>>) -> bool) -> Vec<Arc<Lease<T>>> {
        lock(&self.0).extract_if(.., |lease| goes(lease)).collect()
    }

    /// Ends the leases that have been idle for too long, and those beyond what is kept.
    pub(crate) fn expire(&self) {
        let mut leases = lock(&self.0);
        let mut bytes: u64 = leases.iter().map(|lease| lease.bytes()).sum();
        let is_held = |lease: &Arc<Lease<T>>| Arc::strong_count(lease) > 1;
        leases.iter().filter(|lease| lease.is_busy() || is_held(lease)).for_each(|it| it.touch());
        let mut kept: Vec<&Arc<Lease<T>>> = leases.iter().filter(|it| !it.is_busy()).collect();
        kept.sort_by_cached_key(|lease| lease.used());

        let (terms, mut due) = (T::TERMS, Vec::new());
        for (at, lease) in kept.iter().enumerate().filter(|(_, lease)| !is_held(lease)) {
            let newer = &kept[at..];
            let of_owner = || newer.iter().filter(|other| other.owner == lease.owner).count();
            if newer.len() > terms.kept_in_all
                || newer.len() > terms.kept_for_owner && of_owner() > terms.kept_for_owner
                || bytes > terms.kept_bytes
                || lease.used().elapsed() > terms.idle
            {
                bytes = bytes.saturating_sub(lease.bytes());
                due.push(Arc::as_ptr(lease));
            }
        }
        let ended: Vec<_> = leases.extract_if(.., |it| due.contains(&Arc::as_ptr(it))).collect();
        // Dropping an object may take a while, and must not hold up the table.
        drop(leases);
        drop(ended);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::lease::{ClientId, Terms};

    struct Thing {
        bytes: u64,
        is_busy: bool,
    }

    impl Leased for Thing {
        const TERMS: Terms = Terms {
            quota: 3,
            kept_for_owner: 2,
            kept_in_all: 3,
            kept_bytes: 100,
            ..Terms::UNLIMITED
        };

        fn is_busy(&self) -> bool {
            self.is_busy
        }

        fn bytes(&self) -> u64 {
            self.bytes
        }
    }

    fn owner(name: &str) -> Owner {
        Owner::from(&ClientId(name.into()))
    }

    /// Adds a thing that is known by its size.
    fn add(leases: &Leases<Thing>, name: &str, bytes: u64) -> Arc<Lease<Thing>> {
        leases.add(owner(name), None, Thing { bytes, is_busy: false })
    }

    fn sizes(leases: &Leases<Thing>, name: &str) -> Vec<u64> {
        leases.of(&owner(name)).iter().map(|lease| lease.bytes).collect()
    }

    #[test]
    fn past_each_limit_the_longest_unused_ends() {
        let leases = Leases::new();
        add(&leases, "a", 1);
        add(&leases, "a", 2);
        assert!(leases.find(&owner("b"), |_| true).is_none());
        leases.find(&owner("a"), |thing| thing.bytes == 1);
        add(&leases, "a", 3);
        assert_eq!(sizes(&leases, "a"), [1, 3]);
        add(&leases, "b", 4);
        add(&leases, "c", 5);
        assert_eq!(sizes(&leases, "a"), [3]);
        add(&leases, "d", 95);
        assert_eq!(["a", "b", "c", "d"].map(|name| sizes(&leases, name).len()), [0, 0, 1, 1]);
    }

    #[test]
    fn what_is_held_or_busy_stays_and_fills_the_quota() {
        let leases = Leases::new();
        let held = add(&leases, "a", 200);
        for bytes in [1, 2] {
            assert_eq!(leases.check_quota(&owner("a")), Ok(()));
            leases.add(owner("a"), None, Thing { bytes, is_busy: true });
        }
        assert_eq!(sizes(&leases, "a"), [200, 1, 2]);
        assert_eq!(leases.check_quota(&owner("a")), Err(QuotaFull));
        drop(held);
        assert_eq!(sizes(&leases, "a"), [1, 2]);
    }

    #[test]
    fn an_idle_lease_ends() {
        struct Brief;
        impl Leased for Brief {
            const TERMS: Terms = Terms { idle: Duration::from_millis(1), ..Terms::UNLIMITED };
        }
        let leases = Leases::new();
        leases.add(owner("a"), None, Brief);
        std::thread::sleep(Duration::from_millis(5));
        assert!(leases.of(&owner("a")).is_empty());
    }
}
