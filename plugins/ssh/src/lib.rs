//! Other machines: `ssh`, `sftp` and `ssh_key`.
#![forbid(unsafe_code)]

mod key;
mod powershell;
mod sftp;
mod ssh;

use toolcell_sdk::prelude::*;
use toolcell_sdk::ssh::ConnectionArguments;

fn logs_in(tool: Tool) -> Tool {
    tool.secrets(ConnectionArguments::SECRETS)
        .request("net.ssh", ["*"])
        .request("net.ssh_identities", ["*"])
}

fn with_operations(tool: Tool) -> Tool {
    const ALWAYS: &str = "host port user key_file password passphrase jump_host host_key_check connection_profile connection_id remote_path";
    let operations = [
        ("upload", "local_path recursive overwrite"),
        ("upload_many", "local_paths files recursive overwrite"),
        ("download", "local_path recursive overwrite"),
        ("sync", "local_path"),
        ("ls", ""),
        ("stat", ""),
        ("mkdir", "recursive"),
        ("rm", "recursive"),
        ("chmod", "mode"),
        ("rename", "new_path overwrite"),
    ];
    operations.into_iter().fold(tool, |tool, (name, own)| {
        tool.operation(name, &ALWAYS.split(' ').chain(own.split_whitespace()).collect::<Vec<_>>())
    })
}

plugin![
    logs_in(Tool::new("ssh", ssh::ssh)),
    logs_in(with_operations(Tool::new("sftp", sftp::sftp))).writes_workspace(),
    Tool::new("ssh_key", key::ssh_key)
        .secrets(&["input_passphrase", "output_passphrase"])
        .writes_workspace(),
];
