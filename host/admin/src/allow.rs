//! Keeps the `[[allow]]` tables of the user's registry.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use toolcell_core::{Catalog, ClientSession, KEYS};
use toolcell_fs::real_path;
use toolcell_policy::{
    Access, Allowance, AllowanceKind, Document, FsRules, Places, Profile, Registry, Role, ToolId,
    did_you_mean,
};

use crate::Error::Usage;
use crate::Result;
use crate::registry_file::{RegistryFile, Turn};
use crate::setup::workspace_path;

/// Stands in for the workspace of a rule that holds in all of them. No real path is below it, so such a
/// rule names its path in full.
const ANY_WORKSPACE: &str = "/dev/null/workspace";

/// Why a rule could not be added or removed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The rule is for this workspace, and there is none.
    #[error("{0} For every workspace, add --global.")]
    NoWorkspace(String),
    /// TOML cannot hold the workspace's path.
    #[error("a registry cannot name this workspace, whose path is not UTF-8")]
    WorkspaceNotUtf8,
    /// The path starts with `${home}`, which stands for nothing.
    #[error("there is no home directory")]
    NoHome,
    /// The rule would add to no tool.
    #[error("no tool has this kind of access, so name one with --tool")]
    NoTool,
    /// Something that the rule cannot lift, such as a ceiling, would still refuse.
    #[error("this would have no effect, because {0}")]
    NoEffect(String),
    /// There is nothing to remove, or the registry reads the new rule as another.
    #[error(
        "there is no such rule; `toolcell allow --list` shows each, and one for every workspace needs --global"
    )]
    NoSuchRule,
    /// The rule is written in a form that cannot be cut out by lines.
    #[error("that rule is not written as an [[allow]] table; remove it by hand")]
    NotATable,
}

/// A rule to add or to take back.
pub struct Request {
    /// What is allowed.
    pub kind: AllowanceKind,
    /// A path, a `HOST[:PORT]` or a variable's name.
    pub value: String,
    /// Whether it holds in every workspace.
    pub global: bool,
    /// The one tool that it is for; none for the built-in tools that have this kind of access.
    pub tool: Option<String>,
    /// Whether to take it back.
    pub remove: bool,
}

/// One `[[allow]]` table.
#[derive(Debug, Serialize)]
pub struct Rule {
    /// What is allowed, such as `host`.
    pub kind: &'static str,
    /// The path, host or variable, as the registry spells it.
    pub entry: String,
    /// Its workspace; none if it holds in all of them.
    pub workspace: Option<String>,
    /// The one tool that it is for.
    pub tool: Option<String>,
}

/// One thing that a request did or found.
#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The rule is new.
    Added(Rule),
    /// The rule was there already.
    Present(Rule),
    /// The rule is gone.
    Removed(Rule),
    /// Something may still limit the rule that was just added.
    Caveat(String),
}

/// Where a rule will be applied.
struct Scene<'a> {
    catalog: &'a Catalog,
    places: Arc<Places>,
    /// The workspace to which the rule is tied, and that workspace's ceilings.
    workspace: Option<PathBuf>,
    ceilings: Arc<[Document]>,
}

/// Every rule of the user's.
pub fn rules(session: &ClientSession) -> Vec<Rule> {
    session.host.catalog().registry.user.allowances().iter().map(Rule::of).collect()
}

impl Request {
    /// Changes the user's registry, and says what became of the rule.
    pub async fn apply(&self, session: &ClientSession) -> Result<Vec<Outcome>> {
        let (host, kind, value) = (&session.host, self.kind, self.value.as_str());
        let (catalog, locations) = (host.catalog(), &host.options.locations);
        let catalog = match &self.tool {
            Some(tool) if !catalog.knows(tool) => {
                host.load_custom(|catalog| catalog.knows(tool)).await
            }
            _ => catalog,
        };
        let workspace = (!self.global).then(|| host.fix_workspace()).transpose();
        let workspace = workspace.map_err(Error::NoWorkspace)?;
        let ceilings = workspace.as_ref().map(|workspace| workspace.ceilings()).transpose();
        let workspace = workspace.map(|workspace| workspace.path.clone());
        let scene = Scene {
            catalog: &catalog,
            places: locations
                .places(workspace.as_deref().unwrap_or(Path::new(ANY_WORKSPACE)), &[])
                .into(),
            workspace,
            ceilings: ceilings.map_err(crate::Error::host)?.unwrap_or_default(),
        };
        let entries = match kind {
            AllowanceKind::Read | AllowanceKind::Write => {
                scene.path_entries(value, host.options.workspace.as_deref())?
            }
            AllowanceKind::Host | AllowanceKind::Env => vec![value.to_owned()],
        };
        let turn = Turn::take(&locations.state)?;
        let mut file = RegistryFile::open(&locations.registry, Role::Registry)?;
        let mut report = Vec::new();
        for entry in &entries {
            kind.check(entry).map_err(Usage)?;
            report.extend(match self.remove {
                true => self.take_back(&mut file, &scene, kind, entry)?,
                false => self.add(&mut file, &scene, kind, entry)?,
            });
        }
        if report.is_empty() {
            return Err(Error::NoSuchRule.into());
        }
        file.save(&turn)?;
        Ok(report)
    }

    fn add(
        &self,
        file: &mut RegistryFile,
        scene: &Scene<'_>,
        kind: AllowanceKind,
        entry: &str,
    ) -> Result<Vec<Outcome>> {
        let plugin =
            self.tool.as_deref().map(|tool| scene.custom_plugin_of(tool)).transpose()?.flatten();
        let is_same = |rule: &&Allowance| {
            scene.is_about(rule, kind, entry)
                && rule.tool == self.tool
                && rule.plugin.as_deref() == plugin
        };
        if let Some(rule) = file.document()?.allowances().iter().find(is_same) {
            return Ok(vec![Outcome::Present(Rule::of(rule))]);
        }
        let workspace =
            scene.workspace.as_deref().map(|path| path.to_str().ok_or(Error::WorkspaceNotUtf8));
        file.add_allowance(&[
            (kind.name(), Some(entry)),
            ("workspace", workspace.transpose()?),
            ("tool", self.tool.as_deref()),
            ("plugin", plugin),
        ]);
        let user = file.document()?;
        let rule = user.allowances().iter().find(is_same).ok_or(Error::NoSuchRule)?.clone();
        let rules = scene.rules_with(user, &rule);
        let mut report = vec![Outcome::Added(Rule::of(&rule))];
        report.extend(check(&rule, &rules)?.map(Outcome::Caveat));
        Ok(report)
    }

    fn take_back(
        &self,
        file: &mut RegistryFile,
        scene: &Scene<'_>,
        kind: AllowanceKind,
        entry: &str,
    ) -> Result<Vec<Outcome>> {
        let (document, mut report) = (file.document()?, Vec::new());
        for (index, rule) in document.allowances().iter().enumerate().rev() {
            if scene.is_about(rule, kind, entry) && (self.tool.is_none() || rule.tool == self.tool)
            {
                file.remove_allowance(index)?;
                report.push(Outcome::Removed(Rule::of(rule)));
            }
        }
        Ok(report)
    }
}

impl Scene<'_> {
    /// A path as a registry spells it. If a link leads to it under a name that the patterns refuse,
    /// that name follows, since both are judged.
    fn path_entries(&self, value: &str, base: Option<&Path>) -> Result<Vec<String>> {
        if value.starts_with("${") {
            return Ok(vec![value.to_owned()]);
        }
        let spelt = match value.strip_prefix("~/").zip(self.places.home.as_ref()) {
            Some((rest, home)) => home.join(rest),
            None if value.is_empty() => return Err(Usage("the path is empty".to_owned())),
            None => workspace_path(base)?.join(value),
        };
        let (real, spelt) = (real_path(&spelt), spelt.components().collect::<PathBuf>());
        let grant =
            self.built_in().grant(&Profile::none(), ToolId { name: "", custom_plugin: None });
        let rules = toolcell_fs::rules(grant.into(), self.places.clone());
        let is_judged_too = spelt != real
            && spelt.components().all(|name| name != Component::ParentDir)
            && rules.judge_name(Access::Write, &spelt, real.is_dir()).is_err();
        // A closing slash has the directory made for programs.
        let closing = if value.ends_with('/') && !real.exists() { "/" } else { "" };
        let paths = [real].into_iter().chain(is_judged_too.then_some(spelt));
        Ok(paths.map(|path| self.places.abbreviate(&path) + closing).collect())
    }

    fn built_in(&self) -> Registry {
        Registry { user: Document::default(), ..Registry::clone(&self.catalog.registry) }
    }

    fn is_about(&self, rule: &Allowance, kind: AllowanceKind, entry: &str) -> bool {
        rule.kind == kind
            && rule.entry.trim_end_matches('/') == entry.trim_end_matches('/')
            && rule.workspace == self.workspace
    }

    fn tools(&self) -> impl Iterator<Item = ToolId<'_>> {
        self.catalog.plugins().flat_map(|loaded| {
            let custom_plugin = loaded.provider.is_custom().then(|| loaded.provider.name());
            loaded.manifest.tools.iter().map(move |spec| ToolId { name: &spec.name, custom_plugin })
        })
    }

    fn custom_plugin_of(&self, name: &str) -> Result<Option<&str>> {
        let tool = self.tools().find(|tool| tool.name == name).ok_or_else(|| {
            Usage(format!(
                "there is no tool `{name}` to allow anything.{}",
                did_you_mean(name, self.catalog.tool_names())
            ))
        })?;
        Ok(tool.custom_plugin)
    }

    /// The rules of each tool that `rule` adds to, once the user's registry is `user`.
    fn rules_with(&self, user: Document, rule: &Allowance) -> Vec<FsRules> {
        let registry = Registry { user, ..Registry::clone(&self.catalog.registry) };
        let grants = self.tools().map(|tool| {
            let grant = registry.grant(&Profile::none(), tool).in_workspace(&self.places.workspace);
            self.ceilings.iter().fold(grant, toolcell_policy::Grant::under)
        });
        grants
            .filter(|grant| {
                let mut settings = KEYS.all().flat_map(|key| grant.own().settings(key));
                settings.any(|setting| setting.source == rule.source)
            })
            .map(|grant| toolcell_fs::rules(grant.into(), self.places.clone()))
            .collect()
    }
}

/// Refuses a rule that would have no effect, and otherwise says what may still limit it.
fn check(rule: &Allowance, tools: &[FsRules]) -> Result<Option<String>, Error> {
    let access = match rule.kind {
        AllowanceKind::Read => Access::Read,
        AllowanceKind::Write => Access::Write,
        AllowanceKind::Host | AllowanceKind::Env => {
            let (keys, ceilings) =
                (rule.kind.keys(), tools.iter().flat_map(|tool| tool.grant().ceilings()));
            let bound =
                ceilings.flat_map(|layer| keys.iter().filter_map(|key| layer.setting(key))).next();
            return Ok(bound.map(|bound| {
                format!("It must also pass a ceiling, which sets {bound} ({}).", bound.source)
            }));
        }
    };
    let tools: Vec<_> = tools
        .iter()
        .filter(|tool| {
            access == Access::Read || tool.grant().own().entries(rule.kind.keys()[0]).count() > 0
        })
        .collect();
    let first = tools.first().ok_or(Error::NoTool)?;
    let path = first.places().expand(&rule.entry).ok_or(Error::NoHome)?;
    // The directory that stands in for every workspace says nothing of them.
    if rule.workspace.is_none() && rule.entry.starts_with("${workspace}") {
        return Ok(None);
    }
    let passes =
        |path: &Path, is_dir| tools.iter().any(|tool| tool.judge(access, path, is_dir).is_ok());
    if !passes(&path, path.is_dir()) {
        let refusal = first.judge(access, &path, path.is_dir()).err();
        return Err(Error::NoEffect(refusal.as_ref().map_or("", |it| it.rule()).to_owned()));
    }
    let missing = path.parent().filter(|parent| !parent.exists() && !passes(parent, true));
    Ok(missing
        .map(|parent| format!("{} does not exist, and no tool may make it.", parent.display())))
}

impl Rule {
    fn of(rule: &Allowance) -> Self {
        Self {
            kind: rule.kind.name(),
            entry: rule.entry.clone(),
            workspace: rule.workspace.as_ref().map(|path| path.display().to_string()),
            tool: rule.tool.clone(),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.workspace.as_deref().unwrap_or("every workspace");
        write!(f, "{} {}, in {place}, for ", self.kind, self.entry)?;
        match &self.tool {
            Some(tool) => write!(f, "`{tool}`"),
            None => f.write_str("the built-in tools with such access"),
        }
    }
}
