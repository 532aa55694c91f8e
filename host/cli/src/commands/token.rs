//! `toolcell token`.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use toolcell_core::tokens::{DEFAULT_TOKEN, Token as Credential, TokenFile, Tokens};

use super::Exit;
use crate::Globals;
use crate::terminal::{Usage, complain, harmless, say};

/// The variable that takes the place of the stored default token.
pub const VARIABLE: &str = "TOOLCELL_TOKEN";

/// Its value when the process started.
pub static GIVEN: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os(VARIABLE));

/// Takes the token out of the environment, so that no `process.env` pattern hands it to a program.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn hide_variable() {
    LazyLock::force(&GIVEN);
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::remove_var(VARIABLE) };
}

#[derive(clap::Args)]
pub struct Token {
    /// The token. A new one needs --profile; the default one has the server's
    #[arg(default_value = DEFAULT_TOKEN, value_parser = name)]
    name: String,
    /// Replace its secret
    #[arg(long, group = "action")]
    rotate: bool,
    /// Delete it
    #[arg(long, group = "action")]
    revoke: bool,
    /// Show every token's name and profile
    #[arg(long, group = "action")]
    list: bool,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && (1..=64).contains(&text.len()) {
        Ok(text.to_owned())
    } else {
        Err("use 1 to 64 letters, digits, `-`, `_` and `.`")
    }
}

impl Token {
    pub async fn run(self, globals: &Globals) -> Exit {
        let (name, file) = (&self.name, TokenFile::new(&globals.locations()?.state));
        if self.list {
            for (name, token) in file.load()? {
                say(&harmless(&format!(
                    "{name}  {}",
                    token.profile.as_deref().unwrap_or("(the server's profile)")
                )));
            }
            return Ok(ExitCode::SUCCESS);
        }
        if name == DEFAULT_TOKEN && GIVEN.is_some() {
            complain(&format!(
                "{VARIABLE} is set. A server that is started with it does not use the stored default token."
            ));
        }
        if self.revoke {
            if file.update(|tokens| tokens.remove(name))?.is_none() {
                bail!("there is no token `{name}`");
            }
            say(&format!("Revoked `{name}`."));
            return Ok(ExitCode::SUCCESS);
        }
        let mut profile = globals.profile.clone();
        if name == DEFAULT_TOKEN {
            // Whoever types this expects a token that is held to the profile.
            let is_typed =
                globals.given.iter().any(|it| it.is_typed && it.option.name == "--profile");
            if profile.take().is_some() && is_typed {
                bail!(Usage(
                    "the default token has the server's profile; give the new token a name"
                        .to_owned()
                ));
            }
        } else if profile.is_some() {
            globals.session("cli").await?;
        }
        say(&file.update(|tokens| self.secret(tokens, profile))??);
        Ok(ExitCode::SUCCESS)
    }

    fn secret(&self, tokens: &mut Tokens, wanted: Option<String>) -> Result<String> {
        let name = &self.name;
        let profile = match tokens.get(name) {
            Some(Credential { profile: Some(bound), .. })
                if wanted.as_ref().is_some_and(|wanted| wanted != bound) =>
            {
                bail!(
                    "`{name}` is bound to the profile `{bound}`. To change that, run `toolcell token {name} --revoke` first"
                )
            }
            Some(token) if !self.rotate => return Ok(token.secret.clone()),
            Some(token) => token.profile.clone(),
            None if wanted.is_some() || name == DEFAULT_TOKEN => wanted,
            None => bail!(Usage(format!(
                "there is no token `{name}`; make it with `toolcell token {name} --profile P`"
            ))),
        };
        let token = Credential::generate(profile);
        tokens.insert(name.clone(), token.clone());
        Ok(token.secret)
    }
}
