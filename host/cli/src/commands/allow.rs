//! `toolcell allow`, which keeps the `[[allow]]` tables of the user's registry.

mod file;

use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use toolcell_core::Catalog;
use toolcell_fs::real_path;
use toolcell_policy::{
    Access, Allowance, AllowanceKind, Document, FsRules, Places, Profile, Registry, ToolId,
    did_you_mean, keys,
};

use self::file::AllowFile;
use super::Exit;
use crate::Globals;
use crate::terminal::{Usage, harmless, say};

/// Stands in for the workspace of a rule that holds in all of them. No real path is below it, so such a
/// rule names its path in full.
const ANY_WORKSPACE: &str = "/dev/null/workspace";

#[derive(clap::Args)]
pub struct Allow {
    /// What to allow
    #[arg(value_parser = kinds(), required_unless_present = "list", requires = "value")]
    kind: Option<AllowanceKind>,
    /// A path, a HOST[:PORT] or a variable's name
    value: Option<String>,
    /// In every workspace [default: only in this one]
    #[arg(long)]
    global: bool,
    /// For this tool [default: every built-in tool that already has this kind of access]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Take the rule back
    #[arg(long)]
    remove: bool,
    /// Show every rule
    #[arg(long, conflicts_with_all = ["kind", "remove"])]
    list: bool,
}

fn kinds() -> impl TypedValueParser<Value = AllowanceKind> {
    PossibleValuesParser::new(AllowanceKind::ALL.map(AllowanceKind::name))
        .try_map(|name: String| AllowanceKind::named(&name).ok_or("there is no such kind"))
}

/// Where a rule will be applied.
struct Scene<'a> {
    catalog: &'a Catalog,
    places: Arc<Places>,
    /// The workspace to which the rule is tied, and that workspace's ceilings.
    workspace: Option<PathBuf>,
    ceilings: Arc<[Document]>,
}

impl Allow {
    pub async fn run(self, globals: &Globals) -> Exit {
        let host = globals.session("cli").await?.host;
        let (catalog, locations) = (host.catalog(), &host.options.locations);
        let Some((kind, value)) = self.kind.zip(self.value.as_deref()) else {
            self.show(catalog.registry.user.allowances());
            return Ok(ExitCode::SUCCESS);
        };
        let catalog = match &self.tool {
            Some(tool) if !catalog.knows(tool) => {
                host.load_custom(|catalog| catalog.knows(tool)).await
            }
            _ => catalog,
        };
        let workspace = (!self.global).then(|| host.fix_workspace(None)).transpose();
        let workspace =
            workspace.map_err(|fault| anyhow!("{fault} For every workspace, add --global."))?;
        let ceilings = workspace.map(|workspace| workspace.ceilings()).transpose();
        let workspace = workspace.map(|workspace| workspace.path.clone());
        let scene = Scene {
            catalog: &catalog,
            places: locations
                .places(workspace.as_deref().unwrap_or(Path::new(ANY_WORKSPACE)), &[])
                .into(),
            workspace,
            ceilings: ceilings.map_err(anyhow::Error::msg)?.unwrap_or_default(),
        };
        let entries = match kind {
            AllowanceKind::Read | AllowanceKind::Write => {
                scene.path_entries(value, globals.workspace.as_deref())?
            }
            AllowanceKind::Host | AllowanceKind::Env => vec![value.to_owned()],
        };
        let mut file = AllowFile::open(locations)?;
        let mut report = Vec::new();
        for entry in &entries {
            kind.check(entry).map_err(Usage)?;
            report.extend(match self.remove {
                true => self.take_back(&mut file, &scene, kind, entry)?,
                false => self.add(&mut file, &scene, kind, entry)?,
            });
        }
        if report.is_empty() {
            bail!(
                "there is no such rule; `toolcell allow --list` shows each, and one for every workspace needs --global"
            );
        }
        file.save()?;
        say(&report.iter().map(|line| harmless(line)).collect::<Vec<_>>().join("\n"));
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, rules: &[Allowance]) {
        let is_wanted = |rule: &&Allowance| {
            (!self.global || rule.workspace.is_none())
                && (self.tool.is_none() || rule.tool == self.tool)
        };
        let lines: Vec<String> = rules.iter().filter(is_wanted).map(describe).collect();
        say(&if lines.is_empty() { "There are no rules.".to_owned() } else { lines.join("\n") });
    }

    fn add(
        &self,
        file: &mut AllowFile,
        scene: &Scene<'_>,
        kind: AllowanceKind,
        entry: &str,
    ) -> Result<Vec<String>> {
        let plugin =
            self.tool.as_deref().map(|tool| scene.custom_plugin_of(tool)).transpose()?.flatten();
        let is_same = |rule: &&Allowance| {
            scene.is_about(rule, kind, entry)
                && rule.tool == self.tool
                && rule.plugin.as_deref() == plugin
        };
        if let Some(rule) = file.document()?.allowances().iter().find(is_same) {
            return Ok(vec![format!("This is allowed already: {}", describe(rule))]);
        }
        let workspace = scene.workspace.as_deref().map(|path| {
            path.to_str().context("a registry cannot name this workspace, whose path is not UTF-8")
        });
        file.add(&[
            (kind.name(), Some(entry)),
            ("workspace", workspace.transpose()?),
            ("tool", self.tool.as_deref()),
            ("plugin", plugin),
        ]);
        let user = file.document()?;
        let rule =
            user.allowances().iter().find(is_same).context("the rule was not added")?.clone();
        let rules = scene.rules_with(user, &rule);
        let mut report = vec![format!("Allowed: {}", describe(&rule))];
        report.extend(check(&rule, &rules)?);
        Ok(report)
    }

    fn take_back(
        &self,
        file: &mut AllowFile,
        scene: &Scene<'_>,
        kind: AllowanceKind,
        entry: &str,
    ) -> Result<Vec<String>> {
        let (document, mut report) = (file.document()?, Vec::new());
        for (index, rule) in document.allowances().iter().enumerate().rev() {
            if scene.is_about(rule, kind, entry) && (self.tool.is_none() || rule.tool == self.tool)
            {
                file.remove(index)?;
                report.push(format!("Removed: {}", describe(rule)));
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
            None if value.is_empty() => return Err(Usage("the path is empty".to_owned()).into()),
            None => real_path(&std::path::absolute(base.unwrap_or(Path::new(".")))?).join(value),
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
                let mut settings = keys::all().flat_map(|key| grant.own().settings(key));
                settings.any(|setting| setting.source == rule.source)
            })
            .map(|grant| toolcell_fs::rules(grant.into(), self.places.clone()))
            .collect()
    }
}

/// Refuses a rule that would have no effect, and otherwise says what may still limit it.
fn check(rule: &Allowance, tools: &[FsRules]) -> Result<Option<String>> {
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
    let first =
        tools.first().context("no tool has this kind of access, so name one with --tool")?;
    let path = first.places().expand(&rule.entry).context("there is no home directory")?;
    // The directory that stands in for every workspace says nothing of them.
    if rule.workspace.is_none() && rule.entry.starts_with("${workspace}") {
        return Ok(None);
    }
    let passes =
        |path: &Path, is_dir| tools.iter().any(|tool| tool.judge(access, path, is_dir).is_ok());
    if !passes(&path, path.is_dir()) {
        let refusal = first.judge(access, &path, path.is_dir()).err();
        bail!(
            "this would have no effect, because {}",
            refusal.as_ref().map_or("", |refusal| refusal.rule())
        );
    }
    let missing = path.parent().filter(|parent| !parent.exists() && !passes(parent, true));
    Ok(missing
        .map(|parent| format!("{} does not exist, and no tool may make it.", parent.display())))
}

fn describe(rule: &Allowance) -> String {
    let place =
        rule.workspace.as_ref().map_or("every workspace".into(), |path| path.to_string_lossy());
    let tools = rule
        .tool
        .as_ref()
        .map_or("the built-in tools with such access".to_owned(), |tool| format!("`{tool}`"));
    harmless(&format!("{} {}, in {place}, for {tools}", rule.kind.name(), rule.entry))
}
