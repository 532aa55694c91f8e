//! Whether one grant allows all that another does. Each key's type compares its own values.

use std::sync::Arc;

use crate::fs::{READ, WRITE};
use crate::key::{Key, Side};
use crate::{Access, Effect, FsRules, Grant, ProcessRules, Setting};

impl FsRules {
    /// Whether these rules allow all that `then` did. In doubt, they do not.
    pub fn covers(self: &Arc<Self>, then: &Arc<Self>) -> bool {
        ProcessRules(self.clone()).keeps(&ProcessRules(then.clone()), |_| true)
    }
}

impl ProcessRules {
    /// Whether these rules allow programs all that `other` does. In doubt, they do not.
    pub fn contains(&self, other: &Self) -> bool {
        self.keeps(other, |key| key.effects.concern(Effect::Runs))
    }

    /// Compares the files within reach, all denials, and the keys that are `of_interest`.
    fn keeps(&self, then: &Self, of_interest: impl Fn(&Key) -> bool) -> bool {
        // These two are compared by the real paths that they come to together.
        let is_path_list = |key: &Key| key == READ.key() || key == WRITE.key();
        let given = then.grant().own().all.iter().map(|setting| setting.key);
        Arc::ptr_eq(&self.0, &then.0)
            || given
                .filter(|key| matches!(key.side, Side::Allow | Side::Entrust))
                .filter(|key| of_interest(key) && !is_path_list(key))
                .all(|key| gives_no_less(self.grant(), then.grant(), key))
                && denies_no_more(self.grant(), then.grant())
                && reaches_no_less(&self.0, &then.0)
                && self.confine() <= then.confine()
    }
}

/// Whether each layer of `now` that has a say on a key allows what some layer of `then` was held to.
fn gives_no_less(now: &Grant, then: &Grant, key: &Key) -> bool {
    let earlier = || then.layers().filter_map(|layer| layer.setting(key));
    let is_wide = |wide: &Setting| earlier().any(|narrow| wide.value.allows_all_of(&*narrow.value));
    earlier().any(|setting| setting.value.allows_nothing())
        || now.own().setting(key).is_some()
            && now.layers().filter_map(|layer| layer.setting(key)).all(is_wide)
}

/// Whether `now` has no denial that `then` lacked, and still lifts all that `then` lifted.
fn denies_no_more(now: &Grant, then: &Grant) -> bool {
    fn lists(grant: &Grant) -> impl Iterator<Item = &Setting> {
        grant.layers().flat_map(|layer| &layer.all).filter(|list| list.key.side == Side::Deny)
    }
    let is_among = |some: &Grant, all: &Grant, lifts: bool| {
        let mut changed =
            lists(some).filter(|list| !lists(all).any(|old| old.says_the_same_as(list)));
        changed.all(|list| {
            let others = || all.layers().flat_map(|layer| layer.entries(list.key));
            let mut entries = list.entries().filter(|entry| entry.starts_with('!') == lifts);
            entries.all(|entry| others().any(|other| other == entry))
        })
    };
    is_among(now, then, false) && is_among(then, now, true)
}

fn reaches_no_less(now: &FsRules, then: &FsRules) -> bool {
    let covers = |access| {
        let roots = now.roots(access);
        then.roots(access).iter().all(|path| roots.iter().any(|root| path.starts_with(root)))
    };
    let roots = then.roots(Access::Read);
    let mut hidden =
        now.places().private.iter().filter(|path| !then.places().private.contains(path));
    covers(Access::Read)
        && covers(Access::Write)
        && hidden
            .all(|path| !roots.iter().any(|root| path.starts_with(root) || root.starts_with(path)))
}
