//! `toolcell install` and `toolcell uninstall`.

pub mod carry;
pub mod entry;

use std::path::{Path, PathBuf, absolute};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use carry::Carriage;
use entry::Unset;
use toolcell_core::{ClientSession, Offered};
use toolcell_fs::real_path;

use super::Exit;
use crate::Globals;
use crate::clients::{Client, Edit, Home, Registration};
use crate::terminal::{complain, confirm, harmless, say};

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    target: Target,
    /// Let the client run the built-in tools that have no process or network grant without asking
    #[arg(long)]
    safe_approve: bool,
    /// Approve them without carrying the client's rules for paths into the registry
    #[arg(long, requires = "safe_approve")]
    no_carry_rules: bool,
    /// Take an option out of the entry, such as `profile`, `ceiling` or `ceiling=FILE`; may be repeated
    #[arg(long, value_name = "NAME", value_parser = Unset::parse)]
    unset: Vec<Unset>,
    /// Leave compiling the plugins to the first call
    #[arg(long)]
    no_compile: bool,
}

#[derive(clap::Args)]
pub struct Target {
    /// The coding agents [default: those that are found]
    #[arg(value_name = "CLIENT", ignore_case = true)]
    clients: Vec<Client>,
    /// Use the project's settings in place of the user's
    #[arg(long)]
    project: bool,
    /// Show the settings that would change
    #[arg(long)]
    dry_run: bool,
}

/// Why `--safe-approve` does not cover a tool, if it does not.
pub fn danger(tool: &Offered) -> Option<&'static str> {
    if tool.grant.runs_processes() || tool.grant.reaches_network() {
        return Some("can start programs or reach the network");
    }
    // A client approves a name, and any component could have that name later.
    tool.loaded.provider.is_custom().then_some("is not built in")
}

/// `--workspace`, else the current directory; none if that is too wide to be a project.
pub fn current_project(globals: &Globals) -> Option<PathBuf> {
    let path = real_path(&absolute(globals.workspace.as_deref().unwrap_or(Path::new("."))).ok()?);
    let holds_home = etcetera::home_dir().is_ok_and(|home| real_path(&home).starts_with(&path));
    Some(path).filter(|path| path.parent().is_some() && !holds_home)
}

impl Install {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (target, home) = (&self.target, Home::find()?);
        let project = match (target.project, &globals.workspace) {
            (false, _) => None,
            (true, Some(named)) => {
                ensure!(named.is_dir(), "the workspace {} is not a directory", named.display());
                Some(real_path(&absolute(named)?))
            }
            (true, None) => Some(current_project(globals).context(
                "the current directory is not a project; name one with --workspace DIR",
            )?),
        };
        let registrations =
            target.registrations(&home, project.as_deref(), |client| client.is_found(&home))?;
        if registrations.is_empty() {
            let names: Vec<String> = Client::all().iter().map(|client| client.name()).collect();
            bail!("found no client to register with. Name one of: {}", names.join(", "));
        }
        let (mut installed, mut sessions) = (0, Vec::new());
        for (client, registration) in &registrations {
            let mut notes = Vec::new();
            let prepared = self.prepare(globals, &home, *client, registration, &mut notes).await;
            let (edit, session) = match prepared {
                Ok((edit, session)) => (Ok(edit), session),
                Err(error) => (Err(error), None),
            };
            match target.apply(*client, edit) {
                Some(true) => {}
                Some(false) => {
                    let file = registration.file.display();
                    say(&format!("{}: already registered in {file}", client.name()));
                }
                None => continue,
            }
            installed += 1;
            sessions.extend(session);
            for note in notes {
                say(&format!("  {}", harmless(&note)));
            }
        }
        if let Some(session) = sessions.last().filter(|_| !target.dry_run) {
            if !self.no_compile {
                say("Compiling the plugins...");
                for session in &sessions {
                    compile(session).await?;
                }
            }
            say(
                "\nRestart the client. To make an agent prefer these tools, add this to AGENTS.md (or CLAUDE.md, GEMINI.md):\n",
            );
            say(&format!(
                "## Tools\nPrefer the tools of the toolcell MCP server to built-in ones.\n{}",
                session.offer().map_err(anyhow::Error::msg)?.advice().trim_end()
            ));
        }
        Ok(if installed == registrations.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The changes to one client's files, and a host like the one that its entry would start.
    async fn prepare(
        &self,
        globals: &Globals,
        home: &Home,
        client: Client,
        registration: &Registration,
        notes: &mut Vec<String>,
    ) -> Result<(Edit, Option<ClientSession>)> {
        let is_of_project = self.target.project;
        let left_alone = || format!("{} was left alone", registration.file.display());
        let mut launch = registration.launch().with_context(left_alone)?.unwrap_or_else(|| {
            let own = client.registrations(home, None).into_iter().filter(|_| is_of_project);
            entry::first(own.into_iter().find_map(|own| own.launch().ok().flatten()))
        });
        notes.extend(entry::update(&mut launch, globals, &self.unset, is_of_project)?);
        if !client.knows_its_project() && launch.options("--workspace").next().is_none() {
            let name = client.name();
            notes.push(format!("It may not tell toolcell its project. If so, run `toolcell install {name} --workspace DIR`."));
        }
        let mut edit = registration.add(&launch)?;
        let session = match entry::session(&launch, is_of_project).await {
            Ok(session) => session,
            Err(error) if !launch.is_reproducible() && !self.safe_approve => {
                notes.push(format!("From here, a server with these options fails: {error:#}"));
                return Ok((edit, None));
            }
            Err(error) => {
                let words = harmless(&launch.own_words().join(" "));
                let advice = "Give an option another value, or take it out with --unset NAME";
                bail!(
                    "{}, as `toolcell {words}` would not start: {error:#}\n{advice}.",
                    left_alone()
                );
            }
        };
        if self.safe_approve && !registration.takes_approvals()? {
            notes.push(
                "Nothing is approved: this client takes approvals in its own settings.".into(),
            );
        } else if self.safe_approve {
            let offer = session.offer().map_err(anyhow::Error::msg)?;
            let mut safe = offer.tools.clone();
            safe.retain(|tool| tool.is_listed && danger(tool).is_none());
            if !self.no_carry_rules {
                let project = current_project(globals);
                let rules = client.path_rules(home, project.as_deref())?;
                let carriage = Carriage::plan(&rules, &session, project.as_deref())?;
                let is_carried = self.carry(client, &carriage)?;
                safe.retain(|tool| is_carried && carriage.covers(tool));
                notes.extend(carriage.left_out);
            }
            let names: Vec<String> = safe.iter().map(|tool| tool.spec.name.clone()).collect();
            registration.approve(&mut edit, &names)?;
            notes.push(match (names.join(", "), self.target.dry_run) {
                (names, _) if names.is_empty() => {
                    "Nothing is approved. With --no-carry-rules, the client's rules for paths do not stand in the way.".to_owned()
                }
                (names, true) => format!("Would approve: {names}."),
                (names, false) => format!("Approved: {names}."),
            });
        }
        Ok((edit, Some(session)))
    }

    /// Offers to add the client's rules, and says whether the registry then has them.
    fn carry(&self, client: Client, carriage: &Carriage) -> Result<bool> {
        if carriage.additions.is_empty() {
            return Ok(true);
        }
        let name = client.name();
        say(&format!("{name}: its deny rules do not bind toolcell's tools. These lines would:"));
        carriage.additions.iter().all(|line| say(&format!("  {}", harmless(line))));
        if self.target.dry_run {
            return Ok(true);
        }
        // They only take away, so they are added if there is nobody to ask.
        let is_wanted = confirm("Add them?").unwrap_or(true);
        if is_wanted {
            carriage.save()?;
            say(&format!("{name}: added them"));
        }
        Ok(is_wanted)
    }
}

impl Target {
    /// Needs no registry, so that a broken one cannot stand in its way.
    pub fn uninstall(self, globals: &Globals) -> Exit {
        let project = self
            .project
            .then(|| absolute(globals.workspace.as_deref().unwrap_or(Path::new("."))))
            .transpose()?;
        let registrations = self.registrations(&Home::find()?, project.as_deref(), |_| true)?;
        let outcomes: Vec<_> = registrations
            .iter()
            .map(|(client, found)| self.apply(*client, found.remove()))
            .collect();
        if outcomes.iter().all(|outcome| *outcome == Some(false)) {
            say(if self.project {
                "toolcell is not registered in this project."
            } else {
                "toolcell is not registered there. For a project's settings, add --project."
            });
        }
        Ok(if outcomes.contains(&None) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// Those of the named clients, else of the ones that `by_default` accepts.
    fn registrations(
        &self,
        home: &Home,
        project: Option<&Path>,
        by_default: impl Fn(Client) -> bool,
    ) -> Result<Vec<(Client, Registration)>> {
        let is_wanted = |client: &Client| {
            if self.clients.is_empty() {
                by_default(*client)
            } else {
                self.clients.contains(client)
            }
        };
        let mut all = Vec::new();
        for client in Client::all().iter().copied().filter(is_wanted) {
            let own = client.registrations(home, project);
            ensure!(
                !own.is_empty() || self.clients.is_empty(),
                "{} has no settings for a project; use --workspace DIR in place of --project",
                client.name()
            );
            all.extend(own.into_iter().map(|registration| (client, registration)));
        }
        Ok(all)
    }

    /// Saves or shows an edit, and says whether it changes anything. A failure is reported, and gives none.
    fn apply(&self, client: Client, edit: Result<Edit>) -> Option<bool> {
        let name = client.name();
        let applied = edit.and_then(|edit| {
            let changed: Vec<_> = edit.files.iter().filter(|file| file.is_changed()).collect();
            for file in &changed {
                let path = file.path.display();
                if self.dry_run {
                    say(&format!("{name}: would change {path}\n{}", file.preview()?));
                } else {
                    file.save().with_context(|| format!("{path} was left alone"))?;
                    say(&format!("{name}: updated {path}"));
                }
            }
            Ok(!changed.is_empty())
        });
        applied.inspect_err(|error| complain(&format!("{name}: {error:#}"))).ok()
    }
}

/// Fills the compile cache with the plugins that the profile uses.
async fn compile(session: &ClientSession) -> Result<()> {
    let catalog = session.host.load_custom(|_| false).await;
    let offer = session.offer().map_err(anyhow::Error::msg)?;
    for provider in catalog.plugins().filter(|loaded| offer.uses(loaded)).map(|it| &it.provider) {
        let failure = || format!("cannot compile the plugin `{}`", provider.name());
        provider.prepare().await.with_context(failure)?;
    }
    Ok(())
}
