//! The bearer tokens, in a file that only its owner can read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const VERSION: u32 = 1;
/// `ENFILE` and `EMFILE`, which have these numbers on every Unix and no `ErrorKind`.
const NO_DESCRIPTOR: [Option<i32>; 2] = [Some(23), Some(24)];

/// The token that needs no name. It has the server's own profile.
pub const DEFAULT_TOKEN: &str = "default";

/// One credential. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    /// What a client sends after `Bearer`.
    pub secret: String,
    /// The profile to which it is bound; none for the default token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
}

impl Token {
    /// A new token of 256 random bits.
    pub fn generate(profile: Option<String>) -> Self {
        let mut bits = [0; 32];
        getrandom::fill(&mut bits).expect("the system has a random generator");
        Self { secret: format!("tc_{}", hex::encode(bits)), profile }
    }

    /// Compares digests, so that the time taken tells nothing of the secret, its length included.
    pub fn matches(&self, offered: &str) -> bool {
        Sha256::digest(&self.secret).as_slice().ct_eq(Sha256::digest(offered).as_slice()).into()
    }

    /// Whether a header can carry this text.
    pub fn is_well_formed(secret: &str) -> bool {
        !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic())
    }
}

/// Tokens by name.
pub type Tokens = BTreeMap<String, Token>;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    tokens: T,
}

/// Why the tokens cannot be used. It never quotes the file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot use the tokens in {}: {reason}", path.display())]
pub struct TokenError {
    path: PathBuf,
    reason: String,
    lacks_descriptor: bool,
}

impl TokenError {
    /// Whether something is wrong with the file, and not just with this process for the moment.
    pub fn is_of_the_file(&self) -> bool {
        !self.lacks_descriptor
    }
}

/// Where the tokens are kept.
#[derive(Debug, Clone)]
pub struct TokenFile {
    directory: PathBuf,
}

impl TokenFile {
    /// The file in this state directory, which no grant reaches.
    pub fn new(state_directory: &Path) -> Self {
        Self { directory: state_directory.to_owned() }
    }

    /// The file's path.
    pub fn path(&self) -> PathBuf {
        self.directory.join("tokens.json")
    }

    fn error(&self, reason: impl ToString) -> TokenError {
        TokenError { path: self.path(), reason: reason.to_string(), lacks_descriptor: false }
    }

    /// The tokens as they are now; none if there is no file.
    pub fn load(&self) -> Result<Tokens, TokenError> {
        let mut file = match File::open(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Tokens::new()),
            Err(error) if cfg!(unix) && NO_DESCRIPTOR.contains(&error.raw_os_error()) => {
                return Err(TokenError { lacks_descriptor: true, ..self.error(error) });
            }
            file => file.map_err(|error| self.error(error))?,
        };
        if file.metadata().is_ok_and(|found| toolcell_fs::is_open_to_others(&found)) {
            return Err(self
                .error("other users can open it. Run `chmod 600` on it, then rotate the tokens"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|error| self.error(error))?;
        let damaged = || self.error("it is damaged. Delete it, and make the tokens again");
        let text = toolcell_policy::decode_saved_text(&bytes).map_err(|_| damaged())?;
        let Stored::<serde_json::Value> { version, tokens } =
            serde_json::from_str(&text).map_err(|_| damaged())?;
        if version != VERSION {
            return Err(
                self.error(format!("it has version {version}, and this toolcell reads {VERSION}"))
            );
        }
        let tokens: Tokens = serde_json::from_value(tokens).map_err(|_| damaged())?;
        if tokens.values().all(|token| Token::is_well_formed(&token.secret)) {
            Ok(tokens)
        } else {
            Err(damaged())
        }
    }

    /// Loads, changes and saves under a lock, so that two commands lose nothing of each other's.
    pub fn update<T>(&self, change: impl FnOnce(&mut Tokens) -> T) -> Result<T, TokenError> {
        let lock = toolcell_fs::append_private(&self.directory.join("tokens.lock"));
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let _lock = lock.map_err(|error| self.error(error))?;
        let before = self.load()?;
        let mut tokens = before.clone();
        let answer = change(&mut tokens);
        if tokens != before {
            self.save(&tokens).map_err(|error| self.error(error))?;
        }
        Ok(answer)
    }

    fn save(&self, tokens: &Tokens) -> io::Result<()> {
        toolcell_fs::replace_private(&self.path(), |file| {
            serde_json::to_writer_pretty(&mut *file, &Stored { version: VERSION, tokens })?;
            file.write_all(b"\n")?;
            file.sync_all()
        })
    }
}
