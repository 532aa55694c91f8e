//! `toolcell serve`.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use toolcell_core::ClientSession;
use toolcell_core::tokens::Token;
use toolcell_mcp::http::{self, HostName};

use super::{Exit, token};
use crate::terminal::complain;
use crate::{Globals, os};

/// A shorter token could be guessed.
const ADVISED_TOKEN_CHARS: usize = 16;

#[derive(clap::Args, Default, PartialEq)]
pub struct Serve {
    /// Serve Streamable HTTP at HOST:PORT, or at PORT on loopback. `toolcell token` gives the bearer token
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// A further name that Host and Origin may have, for a tunnel or proxy in front; may be repeated
    #[arg(long, value_name = "HOST", requires = "http")]
    allow_host: Vec<HostName>,
}

impl Serve {
    pub async fn run(self, globals: &Globals) -> Exit {
        let session = globals.session(if self.http.is_some() { "http" } else { "stdio" }).await?;
        session.start_upkeep(os::release_memory);
        let serve = async {
            if let Some(address) = &self.http {
                return serve_http(&session, address, self.allow_host).await;
            }
            if std::io::stdin().is_terminal() {
                complain(
                    "toolcell is waiting for an MCP client on standard input. Try `toolcell --help`.",
                );
            }
            Ok(toolcell_mcp::stdio::serve(session.clone()).await?)
        };
        tokio::select! {
            served = serve => served?,
            () = os::interrupted() => {}
        }
        session.host.shut_down().await;
        Ok(ExitCode::SUCCESS)
    }
}

async fn serve_http(
    session: &ClientSession,
    address: &str,
    mut allowed: Vec<HostName>,
) -> Result<()> {
    // No client can name a workspace here, so the lack of one is better said now.
    session.host.fix_workspace().map_err(anyhow::Error::msg)?;
    let address = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) if !address.starts_with("::") => format!("127.0.0.1:{port}"),
        _ => address.to_owned(),
    };
    let given = given_token()?;
    let source = if given.is_some() { token::VARIABLE } else { "what `toolcell token` prints" };
    allowed.extend(address.rsplit_once(':').and_then(|(host, _)| host.parse().ok()));
    let server = http::Server::new(session.clone(), given, allowed)?;
    let listener = TcpListener::bind(&address).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {address} (--http takes HOST:PORT or PORT)"))?;
    let bound = listener.local_addr()?;
    complain(&format!(
        "toolcell: serving http://{bound}{}\nThe bearer token is {source}.",
        http::PATH
    ));
    if !bound.ip().is_loopback() {
        tracing::warn!(
            "other machines can reach this address, and tokens and files cross the network unencrypted"
        );
    }
    server.serve(listener).await;
    Ok(())
}

fn given_token() -> Result<Option<Token>> {
    let Some(value) = &*token::GIVEN else { return Ok(None) };
    // A secret that was read from a file often ends in a line end.
    let secret = value.to_string_lossy().trim().to_owned();
    ensure!(
        Token::is_well_formed(&secret),
        "{} must be visible ASCII characters, and not empty; unset it to use the stored token",
        token::VARIABLE
    );
    if secret.len() < ADVISED_TOKEN_CHARS {
        tracing::warn!(
            "{} is short enough to guess: use {ADVISED_TOKEN_CHARS} characters or more",
            token::VARIABLE
        );
    }
    Ok(Some(Token { secret, profile: None }))
}
