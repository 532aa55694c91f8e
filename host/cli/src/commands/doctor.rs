//! `toolcell doctor`.

mod clients;

use std::path::Path;
use std::process::ExitCode;

use toolcell_core::tokens::TokenFile;
use toolcell_core::{ClientSession, PluginState};

use super::Exit;
use crate::Globals;
use crate::terminal::{harmless, say};

#[derive(clap::Args)]
pub struct Doctor {}

/// Prints findings as they are made.
#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    fn line(mark: &str, area: &str, finding: &str, remedy: &str) {
        say(&format!("{mark:<5} {area}: {}", harmless(finding)));
        if !remedy.is_empty() {
            say(&format!("      {}", harmless(remedy)));
        }
    }

    fn fine(&self, area: &str, finding: &str) {
        Self::line("ok", area, finding, "");
    }

    fn warn(&self, area: &str, finding: &str, remedy: &str) {
        Self::line("warn", area, finding, remedy);
    }

    fn fail(&mut self, area: &str, finding: &str, remedy: &str) {
        self.failures += 1;
        Self::line("FAIL", area, finding, remedy);
    }
}

impl Doctor {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (mut report, locations) = (Report::default(), globals.locations()?);
        report.fine("toolcell", env!("CARGO_PKG_VERSION"));
        for (area, directory) in [("state", &locations.state), ("cache", &locations.cache)] {
            check_directory(&mut report, area, directory);
        }
        match globals.session("cli").await {
            Ok(session) => {
                check_plugins(&mut report, &session).await;
                check_workspace(&mut report, &session);
            }
            Err(error) => report.fail(
                "registry",
                &format!("{error:#}"),
                "Mend that: no server starts until then.",
            ),
        }

        check_confinement(&report);
        match TokenFile::new(&locations.state).load() {
            Ok(tokens) => report.fine("tokens", &format!("{} stored for --http", tokens.len())),
            Err(error) => {
                report.fail("tokens", &error.to_string(), "--http serves nothing until then.")
            }
        }
        clients::check(&mut report, globals).await;
        Ok(if report.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn check_directory(report: &mut Report, area: &str, directory: &Path) {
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

fn check_confinement(report: &Report) {
    let support = toolcell_process::Support::probe();
    let gaps = support.gaps();
    if gaps.is_empty() {
        report.fine("confinement", &support.to_string());
    } else {
        report.warn("confinement", &format!("{support}: {}", gaps.join("; ")),
 "This affects only tools that run programs. Use Linux 6.12 or later with Landlock on, or a profile without them.");
    }
}

async fn check_plugins(report: &mut Report, session: &ClientSession) {
    let (host, catalog) = (&session.host, session.host.load_custom(|_| false).await);
    let offer = match session.offer() {
        Ok(offer) => offer,
        Err(fault) => {
            return report.fail("registry", &fault, "Mend that: no server starts until then.");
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

fn check_workspace(report: &mut Report, session: &ClientSession) {
    let workspace = match session.host.fix_workspace(None) {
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
    match toolcell_mcp::check_skills(session) {
        Ok((served, skipped)) => {
            report.fine("skills", &format!("{served} served"));
            for skill in skipped {
                report.warn(
                    "skills",
                    &format!("{}: {}", skill.file, skill.reason),
                    "It is not served until that is mended.",
                );
            }
        }
        Err(reason) => report.fine("skills", &reason),
    }
}
