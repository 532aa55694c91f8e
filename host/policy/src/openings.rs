//! What the `[[allow]]` tables add to each tool's grant.

use serde_json::json;

use crate::document::Addition;
use crate::fs::{DENY, PROTECT, READ, WRITE};
use crate::grant::Openings;
use crate::key::Key;
use crate::list::{List, REST};
use crate::net::{HTTP, IDENTITIES, NETWORK, SSH, TCP};
use crate::patterns::Pattern;
use crate::process::{ALLOW, ENV};
use crate::value::erased;
use crate::{Allowance, AllowanceKind, Layer, Setting, ToolId};

impl AllowanceKind {
    /// The lists that it adds to.
    pub fn keys(self) -> Vec<&'static Key> {
        let all =
            [READ.key(), WRITE.key(), HTTP.key(), TCP.key(), SSH.key(), NETWORK.key(), ENV.key()];
        all.into_iter().filter(|key| key.opened_by == Some(self)).collect()
    }

    /// Says what is wrong with an entry of this kind, if anything is.
    pub fn check(self, entry: &str) -> Result<(), String> {
        if entry == REST {
            return Err("\"...\" belongs in a list".to_owned());
        }
        self.keys().iter().try_for_each(|key| key.check(&json!([entry])))
    }
}

impl Openings {
    pub fn of(own: &Layer, set_by_profile: &[&'static Key]) -> Self {
        let has = |key: &Key| own.entries(key).next().is_some();
        let (mut held, mut by_name) = (Vec::new(), Vec::new());
        for kind in AllowanceKind::ALL {
            let mut lists = kind.keys();
            lists.retain(|key| match kind {
                AllowanceKind::Read => has(key) || has(WRITE.key()),
                AllowanceKind::Env => has(ALLOW.key()),
                AllowanceKind::Write | AllowanceKind::Host => has(key),
            });
            held.extend(lists.iter().copied());
            if lists.is_empty() {
                let is_ssh = kind == AllowanceKind::Host && has(IDENTITIES.key());
                let first = kind.keys().into_iter().find(|key| !is_ssh || *key == SSH.key());
                // What a profile takes away, such as all writes, stays taken.
                lists.extend(first.filter(|key| !set_by_profile.contains(key)));
            }
            by_name.extend(lists);
        }
        Self { held, by_name }
    }
}

impl Allowance {
    /// The ways in which it can add to a grant, from the widest down.
    pub(crate) fn additions(&self) -> Result<Vec<Addition>, String> {
        self.kind.check(&self.entry)?;
        // What may be written may be read, also by the tools that only read.
        let also_reads = self.kind == AllowanceKind::Write && self.tool.is_none();
        let kinds = [self.kind].into_iter().chain(also_reads.then_some(AllowanceKind::Read));
        kinds.map(|kind| self.addition(kind)).collect()
    }

    fn addition(&self, kind: AllowanceKind) -> Result<Addition, String> {
        let setting = |key, value| Setting::new(key, value, self.source.clone());
        let entries = json!([REST, self.entry]);
        let lists =
            kind.keys().into_iter().map(|key| key.read(&entries).map(|list| setting(key, list)));
        let lifted = match kind {
            AllowanceKind::Read => vec![DENY.key()],
            AllowanceKind::Write => vec![DENY.key(), PROTECT.key()],
            AllowanceKind::Host | AllowanceKind::Env => Vec::new(),
        };
        let lifts = lifted.into_iter().map(|key| Setting {
            is_for_reading: kind == AllowanceKind::Read,
            ..setting(key, erased(List::adding(Pattern::exception(&self.entry))))
        });
        Ok(Addition { lists: lists.collect::<Result<_, _>>()?, lifts: lifts.collect() })
    }

    /// What its `additions` come to for a tool, in a workspace where it holds.
    pub(crate) fn settings_for(
        &self,
        additions: &[Addition],
        tool: ToolId<'_>,
        openings: &Openings,
    ) -> Option<Vec<Setting>> {
        let open = match self.tool.as_deref() {
            _ if self.plugin.as_deref() != tool.custom_plugin => return None,
            Some(name) if name != tool.name => return None,
            Some(_) => &openings.by_name,
            None => &openings.held,
        };
        additions.iter().find_map(|Addition { lists, lifts }| {
            let mut lists = lists.iter().filter(|list| open.contains(&list.key)).peekable();
            lists.peek()?;
            Some(lists.chain(lifts).cloned().collect())
        })
    }
}
