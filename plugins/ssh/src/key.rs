//! The `ssh_key` tool.

use toolcell_sdk::history;
use toolcell_sdk::prelude::*;
use toolcell_ssh_keys::ssh_key::HashAlg;
use toolcell_ssh_keys::{Error as KeyError, Format, MAX_FILE_BYTES};

/// Convert an SSH private key to another format, or change its passphrase. Never shows the key.
#[derive(Deserialize, JsonSchema)]
pub struct SshKey {
    /// An OpenSSH, PEM, PKCS#8 or PuTTY key
    input_path: String,
    output_path: String,
    output_format: OutputFormat,
    input_passphrase: Option<String>,
    /// Default: the output is not encrypted
    output_passphrase: Option<String>,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OutputFormat {
    Openssh,
    Pem,
    Pkcs8,
    Ppk,
}

fn name(format: Format) -> &'static str {
    match format {
        Format::OpenSsh => "openssh",
        Format::Pem => "pem",
        Format::Pkcs8 => "pkcs8",
        Format::Ppk => "ppk",
    }
}

pub fn ssh_key(args: SshKey) -> Result<String> {
    let SshKey { input_path, output_path, .. } = &args;
    let format = match args.output_format {
        OutputFormat::Openssh => Format::OpenSsh,
        OutputFormat::Pem => Format::Pem,
        OutputFormat::Pkcs8 => Format::Pkcs8,
        OutputFormat::Ppk => Format::Ppk,
    };
    if !args.overwrite && fs::stat_entry(output_path)?.is_some() {
        return Err(Error::AlreadyExists(format!(
            "{output_path} exists; set `overwrite` to replace it"
        )));
    }
    // Made now, so that a dry run too is refused where the file cannot be written.
    let writer = fs::Writer::create(output_path)?;
    let fault = |error| match error {
        KeyError::Encrypted => {
            Error::Invalid(format!("{input_path} is encrypted: give `input_passphrase`"))
        }
        error => Error::invalid(error).within(input_path),
    };
    if fs::stat(input_path)?.size > MAX_FILE_BYTES as u64 {
        return Err(fault(KeyError::NotAKey));
    }
    let (key, found) =
        toolcell_ssh_keys::read(&fs::read(input_path)?, args.input_passphrase.as_deref())
            .map_err(fault)?;
    let passphrase = args.output_passphrase.as_deref().filter(|passphrase| !passphrase.is_empty());
    let random = || {
        context::random(16)?
            .try_into()
            .map_err(|_| Error::other("the host gave too few random bytes"))
    };
    let text = toolcell_ssh_keys::write(&key, format, passphrase, [random()?, random()?])
        .map_err(fault)?;
    // Another key that this replaces stays in the undo history, or it would be lost.
    let is_this_key = |old: Vec<u8>| {
        let mut passphrases = [args.input_passphrase.as_deref(), passphrase].into_iter();
        let old = passphrases.find_map(|passphrase| toolcell_ssh_keys::read(&old, passphrase).ok());
        old.is_some_and(|(old, _)| old.public_key().key_data() == key.public_key().key_data())
    };
    let is_small = fs::stat(output_path).is_ok_and(|old| old.size <= MAX_FILE_BYTES as u64);
    let replaces_itself = is_small && fs::read(output_path).is_ok_and(is_this_key);
    // The host answers a dry run with the diff of what was staged, which would show the key.
    let verb = if context::dry_run() {
        "Would write"
    } else {
        writer.append(text.as_bytes())?;
        writer.finish()?;
        fs::set_mode(output_path, 0o600)?;
        history::keep_secret(output_path, replaces_itself)?;
        "Wrote"
    };
    Ok(format!(
        "{verb} {} ({} from {}, {}, mode 0600): {} {}",
        fs::resolve(output_path)?,
        name(format),
        name(found),
        if passphrase.is_some() { "encrypted" } else { "not encrypted" },
        key.algorithm(),
        key.fingerprint(HashAlg::Sha256)
    ))
}
