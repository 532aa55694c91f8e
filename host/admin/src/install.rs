//! Registers toolcell with coding agents, and takes it out of their settings again.

pub(crate) mod carry;
pub(crate) mod entry;

use std::path::{Path, absolute};

use carry::Carriage;
pub use entry::{Given, Unset};
use serde::Serialize;
use toolcell_core::{ClientSession, Offered, harmless};

use crate::clients::{Change, Client, Home, Launch, Registration, environment};
use crate::setup::workspace_path;
use crate::{Error, Installation, Result};

/// Whose settings to change.
pub struct Scope {
    /// The clients. If there are none, it means all that are found.
    pub clients: Vec<Client>,
    /// Whether the project's settings are meant, in place of the user's.
    pub is_project: bool,
}

/// How to change toolcell's entry.
pub struct Request {
    /// The options to set.
    pub given: Vec<Given>,
    /// The parts to take out.
    pub unset: Vec<Unset>,
    /// Whether the client may run the harmless built-in tools without asking.
    pub safe_approve: bool,
    /// Whether those tools must first be bound by the client's own rules for paths.
    pub carry_rules: bool,
    /// Whether to turn off the client's own shell and edit tools.
    pub exclusive: bool,
}

/// One file in which a client lists its servers.
pub struct Target {
    /// The client.
    pub client: Client,
    registration: Registration,
    is_of_project: bool,
}

/// What registering with one client would do. Nothing has been saved yet.
#[derive(Serialize)]
pub struct Plan<'a> {
    /// The client.
    pub client: Client,
    /// The file that lists its servers.
    pub file: String,
    /// What the person should know about the entry.
    pub notes: Vec<String>,
    /// The client's deny rules that the registry lacks. If there are any, the front end calls
    /// [`Self::carry_rules`] or [`Self::decline_rules`] before it saves the changes.
    pub rules_to_carry: Vec<String>,
    /// The tools that the client will run without asking; none if approvals stay as they are.
    pub approved: Option<Vec<String>>,
    /// A host like the one that the entry starts, if one can be opened from here.
    #[serde(skip)]
    pub session: Option<ClientSession>,
    #[serde(skip)]
    registration: &'a Registration,
    #[serde(skip)]
    launch: Launch,
    #[serde(skip)]
    carriage: Option<Carriage>,
    #[serde(skip)]
    is_of_project: bool,
    /// Whether the client's own tools are to be off. None leaves them as they are.
    #[serde(skip)]
    exclusive: Option<bool>,
}

/// Why `--safe-approve` does not cover a tool, if it does not.
pub(crate) fn danger(tool: &Offered) -> Option<&'static str> {
    if !tool.grant.only_uses_storage() {
        return Some("can start programs or reach the network");
    }
    // A client approves a name, and any component could have that name later.
    tool.loaded.provider.is_custom().then_some("is not built in")
}

impl Scope {
    /// The files in which to register.
    pub fn to_install(&self, installation: &Installation) -> Result<Vec<Target>> {
        let project = match (self.is_project, installation.named_workspace()) {
            (false, _) => None,
            (true, Some(named)) if named.is_dir() => Some(workspace_path(Some(named))?),
            (true, Some(named)) => return Err(Error::NotADirectory(named.to_owned())),
            (true, None) => Some(installation.project().ok_or(Error::NoProject)?),
        };
        let targets = self.targets(project.as_deref(), Client::is_found)?;
        if targets.is_empty() { Err(Error::NoClient) } else { Ok(targets) }
    }

    /// The files from which to remove toolcell. This reads no registry, so that a broken one cannot
    /// stand in the way.
    pub fn to_uninstall(&self, workspace: Option<&Path>) -> Result<Vec<Target>> {
        let project = self.is_project.then(|| absolute(workspace.unwrap_or(Path::new("."))));
        self.targets(project.transpose()?.as_deref(), |_, _| true)
    }

    /// The files of the named clients, else of the ones that `by_default` accepts.
    fn targets(
        &self,
        project: Option<&Path>,
        by_default: fn(Client, &Home) -> bool,
    ) -> Result<Vec<Target>> {
        let (home, mut all) = (Home::find()?, Vec::new());
        for client in Client::ALL {
            let is_named = self.clients.contains(&client);
            if is_named || self.clients.is_empty() && by_default(client, &home) {
                let own = client.registrations(&home, project);
                if is_named && own.is_empty() {
                    return Err(Error::NoProjectSettings(client));
                }
                let is_of_project = self.is_project;
                all.extend(own.into_iter().map(|registration| Target {
                    client,
                    registration,
                    is_of_project,
                }));
            }
        }
        Ok(all)
    }
}

impl Target {
    /// Works out the entry, and checks that a server would start with it.
    pub async fn plan(&self, installation: &Installation, request: &Request) -> Result<Plan<'_>> {
        let (client, registration, home) = (self.client, &self.registration, Home::find()?);
        let present = registration.launch().map_err(Error::left_alone(&registration.file))?;
        let mut launch = present.unwrap_or_else(|| {
            let own = client.registrations(&home, None).into_iter().filter(|_| self.is_of_project);
            entry::first(own.into_iter().find_map(|own| own.launch().ok().flatten()))
        });
        let mut notes =
            entry::update(&mut launch, &request.given, &request.unset, self.is_of_project)?;
        if !client.knows_its_project() && launch.options("--workspace").next().is_none() {
            notes.push(format!(
                "It may not tell toolcell its project. If so, run `toolcell install {} --workspace DIR`.",
                client.name()
            ));
        }
        // A file that cannot take the entry is refused before anyone is asked anything.
        registration.add(&launch)?;
        let session = match entry::session(installation, &launch, self.is_of_project).await {
            Ok(session) => Some(session),
            Err(error) if !launch.is_reproducible() && !request.safe_approve => {
                notes.push(format!("From here, a server with these options fails: {error}"));
                None
            }
            Err(error) => {
                return Err(Error::WouldNotStart {
                    path: registration.file.clone(),
                    options: harmless(&launch.own_words().join(" ")),
                    cause: error.into(),
                });
            }
        };
        let mut plan = Plan {
            client,
            file: registration.file.display().to_string(),
            notes,
            rules_to_carry: Vec::new(),
            approved: None,
            session,
            registration,
            launch,
            carriage: None,
            is_of_project: self.is_of_project,
            exclusive: request
                .unset
                .iter()
                .any(|it| matches!(it, Unset::Exclusive))
                .then_some(false),
        };
        let stays_exclusive = plan.exclusive.is_none() && registration.is_exclusive()?;
        if request.exclusive || stays_exclusive && plan.session.is_some() && !plan.has_shell() {
            plan.make_exclusive(installation, &home, request)?;
        }
        if request.safe_approve {
            plan.approve(installation, &home, request.carry_rules)?;
        }
        Ok(plan)
    }

    /// Whether the client has no entry for toolcell yet.
    pub fn is_new(&self) -> bool {
        matches!(self.registration.launch(), Ok(None))
    }

    /// The changes that take toolcell out of the client's settings.
    pub fn removal(&self) -> Result<Vec<Change>> {
        self.registration.remove()?.changes()
    }
}

impl Plan<'_> {
    /// Whether the entry's profile lists a tool that runs programs.
    pub fn has_shell(&self) -> bool {
        let offer = self.session.as_ref().and_then(|session| session.offer().ok());
        offer.is_some_and(|it| {
            it.tools.iter().any(|tool| tool.is_listed && tool.grant.runs_processes())
        })
    }

    fn make_exclusive(
        &mut self,
        installation: &Installation,
        home: &Home,
        request: &Request,
    ) -> Result<()> {
        if !self.has_shell() {
            return Err(Error::Usage(
                "with its own tools off, the agent would have no shell: give it `--profile coding`, or `--unset exclusive`"
                    .to_owned(),
            ));
        }
        self.exclusive = self.registration.can_be_exclusive().then_some(true);
        let note = match (self.exclusive, self.client) {
            (None, _) => "Its own tools stay on: turn them off in the client itself.",
            (_, Client::Codex) => {
                "Its own shell is off, and `apply_patch` asks you unless a permission profile of yours allows it."
            }
            _ => "Its own shell and edit tools are off. `--unset exclusive` turns them on again.",
        };
        self.notes.push(note.to_owned());
        let rules = self.registration.shell_rules()?.join(", ");
        self.notes.extend((!rules.is_empty()).then(|| {
            format!("These rules of its own do not bind toolcell's commands: {rules}. Put them in `process.deny`.")
        }));
        if !request.safe_approve {
            self.plan_carriage(installation, home)?;
        }
        Ok(())
    }

    /// Works out which of the client's rules for paths the registry lacks.
    fn plan_carriage(&mut self, installation: &Installation, home: &Home) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        let project = installation.project();
        let rules = self.client.path_rules(home, project.as_deref())?;
        let carriage = Carriage::plan(&rules, session, project.as_deref())?;
        self.notes.extend_from_slice(&carriage.left_out);
        self.rules_to_carry.clone_from(&carriage.additions);
        self.carriage = Some(carriage);
        Ok(())
    }

    /// Chooses the tools to approve, and the client's rules that must then bind them.
    fn approve(&mut self, installation: &Installation, home: &Home, carries: bool) -> Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        if !self.registration.takes_approvals()? {
            let note = "Nothing is approved: this client takes approvals in its own settings.";
            self.notes.push(note.to_owned());
            return Ok(());
        }
        let mut safe = session.offer().map_err(Error::host)?.tools.clone();
        safe.retain(|tool| tool.is_listed && danger(tool).is_none());
        if carries {
            self.plan_carriage(installation, home)?;
            safe.retain(|tool| self.carriage.iter().all(|carriage| carriage.covers(tool)));
        }
        if !safe.is_empty() && self.registration.approves_collecting() {
            let note = "It collects jobs and cut output without asking. Other uses of `toolbox` still ask.";
            self.notes.push(note.to_owned());
        }
        self.approved = Some(safe.iter().map(|tool| tool.spec.name.clone()).collect());
        Ok(())
    }

    /// Saves [`Self::rules_to_carry`] in the registry and the project's ceiling.
    pub fn carry_rules(&self) -> Result<()> {
        self.carriage.iter().try_for_each(Carriage::save)
    }

    /// Leaves the registry as it is. No tool is then approved, since it would pass the rules by.
    pub fn decline_rules(&mut self) {
        self.approved = Some(Vec::new());
    }

    /// The changes to the client's files. There are none if it is registered like this already.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut edit = self.registration.add(&self.launch)?;
        let registration = self.registration;
        let names = environment::wanted(self.session.as_ref());
        registration.forward(&mut edit, &names, !self.is_of_project)?;
        let approved = self.approved.as_deref().unwrap_or_default();
        registration.approve(&mut edit, approved)?;
        registration.add_hook(&mut edit, &entry::own_command(false)?, !approved.is_empty())?;
        match self.exclusive {
            Some(true) => registration.turn_off_own_tools(&mut edit)?,
            Some(false) => registration.restore_own_tools(&mut edit)?,
            None => {}
        }
        edit.changes()
    }
}

/// Fills the compile cache with the plugins that the session's profile uses.
pub async fn compile(session: &ClientSession) -> Result<()> {
    let catalog = session.host.load_custom(|_| false).await;
    let offer = session.offer().map_err(Error::host)?;
    for provider in catalog.plugins().filter(|loaded| offer.uses(loaded)).map(|it| &it.provider) {
        provider.prepare().await.map_err(|error| Error::Compile {
            plugin: provider.name().to_owned(),
            cause: error.to_string(),
        })?;
    }
    Ok(())
}
