//! Profiles: which tools exist for an agent, and which of those are listed.

use crate::document::ProfileTable;
use crate::keys::REST;
use crate::{Registry, Source, ToolId, did_you_mean};

/// A profile with its inheritance and `+tool` parts resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Profile {
    /// As it was asked for, such as `core+ssh`.
    pub spec: String,
    /// The tools after each `+`.
    pub additions: Vec<String>,
    /// From the furthest ancestor to the profile itself.
    pub(crate) lineage: Vec<String>,
    allow: Vec<String>,
    list: Vec<String>,
    custom: bool,
}

/// Why a profile cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProfileError(String);

impl Profile {
    /// Under this, a grant is what the top-level tables say.
    pub fn none() -> Self {
        let (additions, lineage, allow, list) = Default::default();
        Self { spec: String::new(), additions, lineage, allow, list, custom: true }
    }

    /// Whether the tool can be called.
    pub fn allows(&self, tool: ToolId<'_>) -> bool {
        self.covers(&self.allow, tool) || self.lists(tool)
    }

    /// Whether the tool is in `tools/list`.
    pub fn lists(&self, tool: ToolId<'_>) -> bool {
        self.covers(&self.list, tool)
    }

    /// The tool's place in the profile's `list`, by which `tools/list` is ordered.
    pub fn position(&self, name: &str) -> usize {
        self.list.iter().position(|listed| listed == name).unwrap_or(usize::MAX)
    }

    fn covers(&self, names: &[String], tool: ToolId<'_>) -> bool {
        let named = |wanted: &str| names.iter().any(|name| name == wanted);
        named(tool.name) || if tool.custom_plugin.is_some() { self.custom } else { named("*") }
    }
}

impl Registry {
    /// Resolves `NAME` or `NAME+tool+tool`, or the default profile. Whether the added tools exist is
    /// for the caller to check.
    pub fn profile(&self, spec: Option<&str>) -> Result<Profile, ProfileError> {
        let default = self.documents().rev().find_map(|file| file.default_profile.as_deref());
        let spec = spec.or(default).unwrap_or_default();
        let parts: Vec<&str> = spec.split('+').map(str::trim).collect();
        if parts.contains(&"") {
            return Err(ProfileError(format!(
                "the profile \"{spec}\" has an empty part; write NAME or NAME+tool+tool"
            )));
        }
        let additions: Vec<String> = parts[1..].iter().map(|&tool| tool.to_owned()).collect();
        let lineage = self.lineage(parts[0])?;
        let (mut allow, mut list, mut custom) = (Vec::new(), Vec::new(), true);
        for name in &lineage {
            let names = |pick: fn(&ProfileTable) -> &Option<(Vec<String>, Source)>| {
                let lists = self.profile_tables(name).filter_map(|table| pick(table).as_ref());
                lists.fold(Vec::new(), |earlier: Vec<String>, (names, _)| {
                    let expand = |name: &String| {
                        if name == REST { earlier.clone() } else { vec![name.clone()] }
                    };
                    names.iter().flat_map(expand).collect()
                })
            };
            allow.extend(names(|table| &table.allow));
            list.extend(names(|table| &table.list));
            custom =
                self.profile_tables(name).rev().find_map(|table| table.custom).unwrap_or(custom);
        }
        list.extend(additions.iter().cloned());
        Ok(Profile { spec: spec.to_owned(), additions, lineage, allow, list, custom })
    }

    /// The name of every profile, sorted.
    pub fn profile_names(&self) -> Vec<&str> {
        let names = self.documents().flat_map(|file| file.profiles.keys()).map(String::as_str);
        names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn profile_tables(
        &self,
        name: &str,
    ) -> impl DoubleEndedIterator<Item = &ProfileTable> {
        self.documents().filter_map(move |file| file.profiles.get(name))
    }

    fn lineage(&self, name: &str) -> Result<Vec<String>, ProfileError> {
        let mut lineage = Vec::new();
        let mut next = Some((name.to_owned(), String::new()));
        while let Some((name, place)) = next {
            if lineage.contains(&name) {
                return Err(ProfileError(format!("{place}the profile `{name}` extends itself")));
            }
            if self.profile_tables(&name).next().is_none() {
                let known = self.profile_names();
                let hint = did_you_mean(&name, known.iter().copied());
                return Err(ProfileError(format!(
                    "{place}there is no profile `{name}`.{hint} The profiles are {}.",
                    known.join(", ")
                )));
            }
            let parent = self.profile_tables(&name).rev().find_map(|table| table.extends.clone());
            next =
                parent.map(|(name, source)| (name, format!("{}:{}: ", source.file, source.line)));
            lineage.insert(0, name);
        }
        Ok(lineage)
    }
}
