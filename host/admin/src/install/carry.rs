//! Carries a client's rules for paths into the registry, since an approved tool would pass them by.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use toolcell_core::{ClientSession, KEYS, Offered};
use toolcell_fs::real_path;
use toolcell_policy::Role;

use crate::Result;
use crate::clients::{PathRule, Place};
use crate::registry_file::{RegistryFile, Turn};

const PROJECT_CEILING: &str = ".toolcell/registry.toml";

/// The changes that would make toolcell keep a client's rules.
pub struct Carriage {
    /// The user's registry, and then the project's ceiling if rules can go there.
    files: Vec<RegistryFile>,
    /// The indices of the files that get a pattern.
    changed: BTreeSet<usize>,
    state: PathBuf,
    /// One line for each pattern that is added.
    pub additions: Vec<String>,
    /// One line for each rule that toolcell has no way to keep.
    pub left_out: Vec<String>,
    /// Whether tools that read, and tools that write, must still be asked about.
    pub asks_for: (bool, bool),
}

impl Carriage {
    pub fn plan(
        rules: &[PathRule],
        session: &ClientSession,
        project: Option<&Path>,
    ) -> Result<Self> {
        let locations = &session.host.options.locations;
        let mut files = vec![RegistryFile::open(&locations.registry, Role::Registry)?];
        if let Some(ceiling) = project.and_then(|project| ceiling_of(project, &locations.registry))
            && !rules.is_empty()
        {
            files.push(RegistryFile::open(&ceiling, Role::Ceiling)?);
        }
        let mut plan = Self {
            files,
            changed: BTreeSet::new(),
            state: locations.state.clone(),
            additions: Vec::new(),
            left_out: Vec::new(),
            asks_for: (false, false),
        };
        let home = locations.home.as_deref().map(real_path).unwrap_or_default();
        for rule in rules {
            let origin = &rule.origin;
            let key = if rule.covers_reading { "fs.deny" } else { "fs.protect" };
            let patterns = patterns(rule, &home, project);
            let is_valid = |pattern: &str| {
                KEYS.find(key).is_some_and(|key| key.check(&serde_json::json!([pattern])).is_ok())
            };
            if patterns.iter().any(|(pattern, _)| pattern.starts_with('!')) {
                // It could lift a rule of toolcell's own.
                plan.left_out.push(format!("The exception {origin} is not carried over."));
            } else if rule.only_asks || !patterns.iter().all(|(pattern, _)| is_valid(pattern)) {
                plan.asks_for = (plan.asks_for.0 || rule.covers_reading, true);
                plan.left_out.push(format!(
                    "The registry cannot say {origin}, so the tools that it is about are not approved."
                ));
            } else {
                for (pattern, is_of_project) in patterns {
                    let index = if is_of_project { plan.files.len() - 1 } else { 0 };
                    let file = &mut plan.files[index];
                    if file.add_default(key, &pattern)? {
                        plan.changed.insert(index);
                        let path = file.path().display();
                        plan.additions.push(format!("{key} {pattern:?} in {path}, for {origin}"));
                    }
                }
            }
        }
        Ok(plan)
    }

    /// Whether every rule that bears on a tool is kept once this is saved.
    pub fn covers(&self, tool: &Offered) -> bool {
        !(self.asks_for.0 || self.asks_for.1 && tool.grant.writes_files())
    }

    pub fn save(&self) -> Result<()> {
        let turn = Turn::take(&self.state)?;
        self.changed.iter().try_for_each(|&index| self.files[index].save(&turn))
    }
}

/// Only the nearest ceiling holds, so a new one must not hide one further up.
fn ceiling_of(project: &Path, registry: &Path) -> Option<PathBuf> {
    let own = project.join(PROJECT_CEILING);
    let mut all = project.ancestors().map(|folder| folder.join(PROJECT_CEILING));
    let nearest = all.find(|file| file.exists() && real_path(file) != real_path(registry));
    // A link in a stranger's project could lead the write anywhere.
    (nearest.is_none_or(|nearest| nearest == own)
        && real_path(&own) == own
        && own != real_path(registry))
    .then_some(own)
}

/// A rule in the registry's patterns, each with whether it is meant for the project alone. These
/// start at the workspace for a path inside it, and at any folder for a path outside.
fn patterns(rule: &PathRule, home: &Path, project: Option<&Path>) -> Vec<(String, bool)> {
    let (base, rest) = match &rule.place {
        Place::InWorkspace(pattern) => return vec![(pattern.clone(), rule.is_of_project)],
        Place::InHome(rest) => (names(home), rest),
        Place::Absolute(rest) => (Vec::new(), rest),
    };
    if rest.starts_with("**/") {
        return vec![(rest.clone(), rule.is_of_project)];
    }
    let parts = rest.split('/').filter(|part| !part.is_empty()).map(str::to_owned);
    let parts: Vec<String> = base.into_iter().chain(parts).collect();
    let inside = project.and_then(|project| within(&parts, &names(project)));
    let outside = (format!("/{}", parts.join("/")), rule.is_of_project);
    [outside].into_iter().chain(inside.map(|pattern| (pattern, true))).collect()
}

/// The folders of an absolute path, each as a pattern that matches only itself.
fn names(path: &Path) -> Vec<String> {
    let escape = |c: char| "\\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]);
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names
        .map(|name| name.as_os_str().to_string_lossy().chars().flat_map(escape).collect())
        .collect()
}

/// What an absolute pattern matches in the project, if it can match anything there.
fn within(pattern: &[String], project: &[String]) -> Option<String> {
    match (pattern, project) {
        ([], _) => Some("/**".to_owned()),
        (_, []) => Some(format!("/{}", pattern.join("/"))),
        ([first, rest @ ..], [_, below @ ..]) if first == "**" => {
            // The rest may name a folder that holds the project.
            let around = (0..=below.len()).filter_map(|skip| within(rest, &project[skip..]));
            let whole = around.into_iter().find(|found| found == "/**");
            whole.or_else(|| Some(pattern.join("/")))
        }
        ([first, rest @ ..], [name, below @ ..]) => {
            let fits = match first.split_once('*') {
                Some((start, _)) => {
                    name.starts_with(start)
                        && name.ends_with(first.rsplit('*').next().unwrap_or(""))
                }
                None => first == name,
            };
            within(rest, below).filter(|_| fits || first == name)
        }
    }
}
