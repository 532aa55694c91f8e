//! Checks the whole installation, and says how to mend what is wrong.

mod clients;

use std::path::Path;

use serde::Serialize;
use toolcell_core::tokens::TokenFile;
use toolcell_core::{ClientSession, PluginState};

use crate::{Finding, Installation, Level};

const NO_SERVER: &str = "Mend that: no server starts until then.";

/// What was found, in the order in which it was looked for.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// What is well, and what is not.
    pub findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, level: Level, area: &'static str, message: &str, remedy: &str) {
        let remedy = (!remedy.is_empty()).then(|| remedy.to_owned());
        self.findings.push(Finding { remedy, ..Finding::new(level, area, message) });
    }

    fn fine(&mut self, area: &'static str, message: &str) {
        self.add(Level::Ok, area, message, "");
    }

    fn warn(&mut self, area: &'static str, message: &str, remedy: &str) {
        self.add(Level::Warning, area, message, remedy);
    }

    fn fail(&mut self, area: &'static str, message: &str, remedy: &str) {
        self.add(Level::Error, area, message, remedy);
    }
}

/// How many skills a workspace has that can be served, and the file and fault of each other one; or
/// why it serves none. Skills are a part of MCP, so the caller finds this out.
pub type Skills = Result<(usize, Vec<(String, String)>), String>;

/// Examines the installation.
pub async fn examine(installation: &Installation, skills: fn(&ClientSession) -> Skills) -> Report {
    let (mut report, locations) = (Report::default(), &installation.own.options.locations);
    report.fine("toolcell", env!("CARGO_PKG_VERSION"));
    for (area, directory) in [("state", &locations.state), ("cache", &locations.cache)] {
        check_directory(&mut report, area, directory);
    }
    match installation.own.clone().open("cli").await {
        Ok(session) => {
            check_plugins(&mut report, &session).await;
            check_workspace(&mut report, &session, skills);
        }
        Err(error) => report.fail("registry", &error.to_string(), NO_SERVER),
    }
    check_confinement(&mut report);
    match TokenFile::new(&locations.state).load() {
        Ok(tokens) => report.fine("tokens", &format!("{} stored for --http", tokens.len())),
        Err(fault) => {
            report.fail("tokens", &fault.to_string(), "--http serves nothing until then.")
        }
    }
    clients::check(&mut report, installation).await;
    report
}

fn check_directory(report: &mut Report, area: &'static str, directory: &Path) {
    let nearest = directory.ancestors().find(|path| path.exists()).unwrap_or(directory);
    match tempfile::tempfile_in(nearest) {
        Ok(_) => report.fine(area, &directory.display().to_string()),
        Err(error) => report.fail(
            area,
            &format!("{} cannot be written: {error}", directory.display()),
            "Make it a directory that you own, or set TOOLCELL_HOME to another place.",
        ),
    }
}

fn check_confinement(report: &mut Report) {
    let support = toolcell_process::Support::probe();
    let gaps = support.shortfalls();
    if gaps.is_empty() {
        report.fine("confinement", &support.to_string());
    } else {
        let remedy = "This affects only tools that run programs. `toolcell check` says whether \
                      they run here. Linux 6.12 or later with Landlock on has no gap.";
        report.warn("confinement", &format!("{support}: {}", gaps.join("; ")), remedy);
    }
}

async fn check_plugins(report: &mut Report, session: &ClientSession) {
    let (host, catalog) = (&session.host, session.host.load_custom(|_| false).await);
    let offer = match session.offer() {
        Ok(offer) => offer,
        Err(fault) => {
            return report.fail("registry", &fault, NO_SERVER);
        }
    };
    let file = &host.options.locations.registry;
    let file = if file.exists() {
        file.display().to_string()
    } else {
        format!("built in (yours would be {})", file.display())
    };
    report.fine(
        "registry",
        &format!("{file}; the profile `{}` has {} tools", offer.profile.spec, offer.tools.len()),
    );
    let serving = catalog.custom.iter().filter(|status| status.serving.is_some()).count();
    report.fine("plugins", &format!("{} built in, {serving} custom", catalog.built_ins.len()));
    for status in catalog.custom.iter().filter(|status| status.state != PluginState::Disabled) {
        let remedy = format!("Replace its file, or run `toolcell plugin remove {}`.", status.name);
        for trouble in offer.troubles_of(status) {
            let finding = format!("{}: {trouble}", status.name);
            match status.serving {
                Some(_) => report.warn("plugins", &finding, &remedy),
                None => report.fail("plugins", &finding, &remedy),
            }
        }
    }
    let cold =
        catalog.plugins().filter(|loaded| offer.uses(loaded) && !loaded.provider.is_prepared());
    match cold.map(|loaded| loaded.provider.name()).collect::<Vec<_>>().join(", ").as_str() {
        "" => report.fine("cache", "every plugin is compiled"),
        names => report.warn(
            "cache",
            &format!("not compiled yet: {names}"),
            "A first call takes seconds. `toolcell install CLIENT` compiles them ahead.",
        ),
    }
}

fn check_workspace(
    report: &mut Report,
    session: &ClientSession,
    skills: fn(&ClientSession) -> Skills,
) {
    let workspace = match session.host.fix_workspace() {
        Ok(workspace) => workspace,
        Err(_) => {
            return report.warn(
                "workspace",
                "this is not a project",
                "Run doctor in one to check its ceiling and skills.",
            );
        }
    };
    match workspace.ceilings() {
        Ok(_) => report.fine("workspace", &workspace.path.display().to_string()),
        Err(fault) => return report.fail("workspace", &fault, "Mend that file, or delete it."),
    }
    match skills(session) {
        Ok((served, skipped)) => {
            report.fine("skills", &format!("{served} served"));
            for (file, fault) in skipped {
                report.warn(
                    "skills",
                    &format!("{file}: {fault}"),
                    "It is not served until that is mended.",
                );
            }
        }
        Err(reason) => report.fine("skills", &reason),
    }
}
