//! `toolcell install` and `toolcell uninstall`.

use std::path::{Path, PathBuf, absolute};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use toolcell_fs::real_path;
use toolcell_server::{Offered, Session};

use super::Exit;
use crate::Globals;
use crate::clients::{Client, Edit, Home, Launch, Registration, find_program};
use crate::terminal::{complain, say};

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    target: Target,
    /// Let the client run the tools that have no process or network grant without asking
    #[arg(long)]
    safe_approve: bool,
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
    /// Show the lines that would change
    #[arg(long)]
    dry_run: bool,
}

/// Whether `--safe-approve` covers a tool.
pub fn is_safe(tool: &Offered) -> bool {
    !tool.grant.runs_processes() && !tool.grant.reaches_network()
}

impl Install {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (target, home) = (&self.target, Home::find()?);
        let session = globals.session("cli").await?;
        let project = target
            .project
            .then(|| session.host.fix_workspace(None))
            .transpose()
            .map_err(anyhow::Error::msg)?;
        let project = project.map(|workspace| workspace.path.as_path());
        let registrations =
            target.registrations(&home, project, |client| client.is_found(&home))?;
        if registrations.is_empty() {
            let names: Vec<String> = Client::all().iter().map(|client| client.name()).collect();
            bail!("found no client to register with. Name one of: {}", names.join(", "));
        }
        // Custom tools count only once they have been compiled and have described themselves.
        session.host.load_custom(|_| !self.safe_approve).await;
        let offer = session.offer().map_err(anyhow::Error::msg)?;
        let safe = offer.tools.iter().filter(|tool| tool.is_listed && is_safe(tool));
        let safe: Vec<String> = safe.map(|tool| tool.spec.name.clone()).collect();
        let launch = launch(globals, target.project)?;

        let mut installed = 0;
        for (client, registration) in &registrations {
            let mut notes = Vec::new();
            let edit = registration.add(&launch).and_then(|mut edit| {
                if self.safe_approve {
                    notes.push(match registration.approve(&mut edit, &safe)? {
                        true if target.dry_run => format!("Would approve: {}.", safe.join(", ")),
                        true => format!("Approved: {}.", safe.join(", ")),
                        false => {
                            "Nothing is approved: this client takes approvals in its own settings."
                                .to_owned()
                        }
                    });
                }
                Ok(edit)
            });
            if !client.knows_its_project() && globals.workspace.is_none() {
                let name = client.name();
                notes.push(format!("It may not tell toolcell its project. If so, run `toolcell install {name} --workspace DIR`."));
            }
            match target.apply(*client, edit) {
                Some(true) => {}
                Some(false) => {
                    say(&format!(
                        "{}: already registered in {}",
                        client.name(),
                        registration.file.display()
                    ));
                }
                None => continue,
            }
            installed += 1;
            for note in notes {
                say(&format!("  {note}"));
            }
        }
        if installed > 0 && !target.dry_run {
            if !self.no_compile {
                compile(&session).await?;
            }
            say(
                "\nRestart the client. To make an agent prefer these tools, add this to AGENTS.md (or CLAUDE.md, GEMINI.md):\n",
            );
            say(&format!(
                "## Tools\nPrefer the tools of the toolcell MCP server to built-in ones.\n{}",
                offer.advice().trim_end()
            ));
        }
        Ok(if installed == registrations.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
                    say(&format!(
                        "{name}: would change {path}\n{}",
                        file.changed_lines().trim_end()
                    ));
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

fn text(path: impl Into<PathBuf>) -> Result<String> {
    let path = absolute(path.into())?;
    path.to_str().map(str::to_owned).with_context(|| {
        format!("{} is not Unicode, so no client's settings can hold it", path.display())
    })
}

/// The command line that starts a server with the options of this one.
fn launch(globals: &Globals, for_project: bool) -> Result<Launch> {
    let binary = std::env::current_exe().context("cannot find toolcell's own binary")?;
    // A package manager's link outlives the version that it points to.
    let command =
        match find_program("toolcell").filter(|found| real_path(found) == real_path(&binary)) {
            Some(_) if for_project => "toolcell".to_owned(),
            found => text(found.unwrap_or(binary))?,
        };
    let Globals {
        workspace,
        profile,
        registry,
        ceiling,
        tools_dir,
        session_id,
        fallback_encoding,
        structured,
        ..
    } = globals;
    let mut arguments = vec!["serve".to_owned()];
    let words = [
        ("--profile", profile.as_ref()),
        ("--session-id", Some(session_id).filter(|id| *id != "default")),
        ("--fallback-encoding", fallback_encoding.as_ref().filter(|label| !label.is_empty())),
    ];
    for (flag, word) in words {
        arguments.extend(word.into_iter().flat_map(|word| [flag.to_owned(), word.clone()]));
    }
    let paths = [
        ("--workspace", workspace.as_ref().filter(|_| !for_project)),
        ("--registry", registry.as_ref()),
        ("--tools-dir", tools_dir.as_ref()),
    ];
    let paths = paths.into_iter().filter_map(|(flag, path)| Some((flag, path?)));
    for (flag, path) in paths.chain(ceiling.iter().map(|path| ("--ceiling", path))) {
        arguments.extend([flag.to_owned(), text(path)?]);
    }
    arguments.extend(structured.then(|| "--structured".to_owned()));
    let toolcell_home =
        std::env::var_os("TOOLCELL_HOME").filter(|home| !home.is_empty()).map(text).transpose()?;
    Ok(Launch { command, arguments, toolcell_home })
}

/// Fills the compile cache with the plugins that the profile uses.
async fn compile(session: &Session) -> Result<()> {
    say("Compiling the plugins...");
    let catalog = session.host.load_custom(|_| false).await;
    let offer = session.offer().map_err(anyhow::Error::msg)?;
    for plugin in catalog.plugins().filter(|loaded| offer.uses(loaded)).map(|loaded| &loaded.plugin)
    {
        if !session.host.runtime.is_compiled(plugin) {
            session
                .host
                .runtime
                .warm(plugin)
                .await
                .with_context(|| format!("cannot compile the plugin `{}`", plugin.name()))?;
        }
    }
    Ok(())
}
