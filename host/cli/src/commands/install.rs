//! `toolcell install` and `toolcell uninstall`.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use toolcell_admin::Result;
use toolcell_admin::clients::{Change, Client, ServerOption};
use toolcell_admin::install::{self, Given, Plan, Request, Scope, Unset};

use super::{Exit, exit_code};
use crate::Globals;
use crate::terminal::{complain, confirm, say, say_lines};

const OFFER: &str = "Give the agent a confined shell and git too (the profile `coding`)?";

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
    /// Turn off the client's own shell and edit tools, so that the policy covers all that the agent changes
    #[arg(long)]
    exclusive: bool,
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
    #[arg(value_name = "CLIENT", ignore_case = true, value_parser = clients())]
    clients: Vec<Client>,
    /// Use the project's settings in place of the user's
    #[arg(long)]
    project: bool,
    /// Show the settings that would change
    #[arg(long)]
    dry_run: bool,
}

/// The names that a client goes by.
fn names(client: Client) -> PossibleValue {
    let name = PossibleValue::new(client.name());
    match client {
        Client::Claude => name.help("Claude Code").alias("claude-code"),
        Client::Windsurf => name.help("Also under its later name, Devin Desktop"),
        Client::Gemini => name.help("Gemini CLI").alias("gemini-cli"),
        Client::Vscode => name.help("Visual Studio Code").alias("code"),
        _ => name,
    }
}

fn clients() -> impl TypedValueParser<Value = Client> {
    PossibleValuesParser::new(Client::ALL.map(names)).try_map(|name: String| {
        let named = Client::ALL.into_iter().find(|client| names(*client).matches(&name, true));
        named.ok_or("there is no such client")
    })
}

/// Reports a failure with one client, which must not cost the others their turn.
fn reported<T>(client: Client, outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| complain(&format!("{}: {error}", client.name()))).ok()
}

impl Install {
    pub async fn run(self, globals: &Globals) -> Exit {
        let installation = globals.installation()?;
        let mut request = Request {
            given: globals.given.clone(),
            unset: self.unset.clone(),
            safe_approve: self.safe_approve,
            carry_rules: !self.no_carry_rules,
            exclusive: self.exclusive,
        };
        let (mut succeeded, mut sessions) = (true, Vec::new());
        let targets = self.target.scope().to_install(&installation)?;
        let is_undecided = globals.profile.is_none()
            && targets.iter().all(install::Target::is_new)
            && globals
                .session("cli")
                .await
                .is_ok_and(|it| it.offer().is_ok_and(|it| it.profile.spec == "core"));
        match (is_undecided && !self.target.dry_run).then(|| confirm(OFFER)) {
            Some(Some(true)) => {
                request.given.extend(ServerOption::of("--profile").map(|option| Given {
                    option,
                    value: "coding".into(),
                    is_typed: true,
                }))
            }
            Some(None) => {
                say(
                    "The agent gets no shell. To give it a confined one, and git, add `--profile coding`.",
                );
            }
            Some(Some(false)) | None => {}
        }
        for target in targets {
            let plan = target.plan(&installation, &request).await;
            let done = plan.and_then(|mut plan| self.carry_out(&mut plan).map(|()| plan.session));
            let done = reported(target.client, done);
            succeeded &= done.is_some();
            sessions.extend(done.flatten());
        }
        if let Some(session) = sessions.last().filter(|_| !self.target.dry_run) {
            if !self.no_compile {
                say("Compiling the plugins...");
                for session in &sessions {
                    install::compile(session).await?;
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
        Ok(exit_code(succeeded))
    }

    fn carry_out(&self, plan: &mut Plan<'_>) -> Result<()> {
        let (name, dry_run) = (plan.client.name(), self.target.dry_run);
        if !plan.rules_to_carry.is_empty() {
            say(&format!(
                "{name}: its deny rules do not bind toolcell's tools. These lines would:"
            ));
            say_lines("  ", &plan.rules_to_carry);
            // They only take away, so they are added if there is nobody to ask.
            match (!dry_run).then(|| confirm("Add them?").unwrap_or(true)) {
                Some(true) => {
                    plan.carry_rules()?;
                    say(&format!("{name}: added them"));
                }
                Some(false) => plan.decline_rules(),
                None => {}
            }
        }
        if !self.target.apply(plan.client, &plan.changes()?)? {
            say(&format!("{name}: already registered in {}", plan.file));
        }
        let approved = plan.approved.as_ref().map(|tools| match (tools.join(", "), dry_run) {
            _ if tools.is_empty() => {
                "Nothing is approved. With --no-carry-rules, the client's rules for paths do not stand in the way.".to_owned()
            }
            (names, true) => format!("Would approve: {names}."),
            (names, false) => format!("Approved: {names}."),
        });
        say_lines("  ", plan.notes.iter().chain(&approved));
        Ok(())
    }
}

impl Target {
    fn scope(&self) -> Scope {
        Scope { clients: self.clients.clone(), is_project: self.project }
    }

    pub fn uninstall(self, globals: &Globals) -> Exit {
        let mut outcomes = Vec::new();
        for target in self.scope().to_uninstall(globals.workspace.as_deref())? {
            let done = target.removal().and_then(|changes| self.apply(target.client, &changes));
            outcomes.push(reported(target.client, done));
        }
        if outcomes.iter().all(|outcome| *outcome == Some(false)) {
            say(if self.project {
                "toolcell is not registered in this project."
            } else {
                "toolcell is not registered there. For a project's settings, add --project."
            });
        }
        Ok(exit_code(!outcomes.contains(&None)))
    }

    /// Saves or shows the changes, and says whether there were any.
    fn apply(&self, client: Client, changes: &[Change]) -> Result<bool> {
        for change in changes {
            let (name, path) = (client.name(), &change.path);
            if self.dry_run {
                say(&format!("{name}: would change {path}\n{}", change.preview));
            } else {
                change.save()?;
                say(&format!("{name}: updated {path}"));
            }
        }
        Ok(!changes.is_empty())
    }
}
