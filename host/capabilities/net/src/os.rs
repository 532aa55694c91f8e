//! What differs between operating systems.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tokio::net::TcpStream;
use tokio::process::Command;

use crate::dial::Stream;

/// The largest config, key or known_hosts file that is read.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Characters with which one file's name would be a path here.
pub(crate) const NOT_IN_A_NAME: &[char] =
    if cfg!(windows) { &['/', '\0', '\\', ':'] } else { &['/', '\0'] };

/// Where the system's `ssh_config` and `ssh_known_hosts` are.
pub(crate) fn ssh_directory() -> PathBuf {
    match std::env::var_os("ProgramData") {
        Some(data) if cfg!(windows) => Path::new(&data).join("ssh"),
        _ => "/etc/ssh".into(),
    }
}

/// A path with its links resolved, if it exists. Windows puts `\\?\` before the drive, which would keep it
/// from matching the paths of a grant and toolcell's own.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    match real.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
        Some(plain) if cfg!(windows) && plain.get(1..2) == Some(":") => plain.into(),
        _ => real,
    }
}

/// A regular file's contents, or none if there is no such file. A FIFO is refused, not waited for.
pub(crate) fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
        Ok(_) if path == Path::new("/dev/null") => Ok(None),
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(metadata) if metadata.len() > MAX_FILE_BYTES => {
            Err(io::Error::other("it is over 64 MiB"))
        }
        Ok(_) => {
            let mut data = Vec::new();
            File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut data)?;
            Ok(Some(data))
        }
    }
}

/// [`read_file`], as text with LF line ends. A stray byte in a comment does not spoil it.
pub(crate) fn read_text(path: &Path) -> io::Result<Option<String>> {
    Ok(read_file(path)?.map(decode_text))
}

/// What [`read_text`] makes of a file's contents.
pub(crate) fn decode_text(data: Vec<u8>) -> String {
    toolcell_policy::decode_saved_text(&data).unwrap_or_else(|_| {
        let text = String::from_utf8_lossy(&data);
        toolcell_policy::decode_saved_text(text.as_bytes()).unwrap_or_else(|_| text.into_owned())
    })
}

/// Opens a file for appending. A directory made for it is the user's alone.
pub(crate) fn open_to_append(path: &Path) -> io::Result<File> {
    let mut directories = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut directories, 0o700);
    directories.recursive(true).create(path.parent().unwrap_or(path))?;
    OpenOptions::new().append(true).create(true).open(path)
}

/// The name of the user that this process runs as.
pub(crate) fn user_name() -> Option<String> {
    #[cfg(unix)]
    {
        let (mut entry, mut strings) = (std::mem::MaybeUninit::<libc::passwd>::uninit(), [0; 4096]);
        let mut found = std::ptr::null_mut();
        // SAFETY: every pointer is to a live local of the stated size. If `found` is set, it points to
        // `entry`, whose name is a NUL-terminated string inside `strings`.
        unsafe {
            libc::getpwuid_r(
                libc::getuid(),
                entry.as_mut_ptr(),
                strings.as_mut_ptr(),
                strings.len(),
                &mut found,
            );
            if !found.is_null() {
                return Some(
                    std::ffi::CStr::from_ptr((*found).pw_name).to_string_lossy().into_owned(),
                );
            }
        }
    }
    ["USER", "USERNAME"].iter().find_map(|name| std::env::var(name).ok())
}

/// The number of the user that this process runs as.
#[cfg(unix)]
pub(crate) fn user_id() -> u32 {
    // SAFETY: it takes no arguments and cannot fail.
    unsafe { libc::getuid() }
}

/// Windows does not number its users.
#[cfg(not(unix))]
pub(crate) fn user_id() -> u32 {
    0
}

/// Whether a user other than this one and root can change a file. A group with the user's own number
/// is taken to be that user's alone.
#[cfg(unix)]
pub(crate) fn is_writable_by_others(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let Ok(metadata) = path.metadata() else { return true };
    let is_trusted = |id| id == 0 || id == user_id();
    let others = if is_trusted(metadata.gid()) { 0o002 } else { 0o022 };
    !is_trusted(metadata.uid()) || metadata.mode() & others != 0
}

/// Access lists are not examined.
#[cfg(not(unix))]
pub(crate) fn is_writable_by_others(_path: &Path) -> bool {
    false
}

/// A command line for the user's shell, which gives way to the program if `replaces_shell` is set. It
/// has no terminal, so a program that wants to prompt fails and does not wait.
pub(crate) fn shell(line: &str, replaces_shell: bool) -> Command {
    #[cfg(unix)]
    {
        let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
        let mut command = Command::new(shell.unwrap_or_else(|| "/bin/sh".into()));
        command.arg("-c").arg(if replaces_shell {
            format!("exec {line}")
        } else {
            line.to_owned()
        });
        // SAFETY: setsid is safe to call between fork and exec, and the closure touches no memory.
        unsafe {
            command.pre_exec(|| {
                if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
            });
        }
        command
    }
    #[cfg(windows)]
    {
        let _ = replaces_shell;
        let mut command = Command::new("cmd");
        command.raw_arg(format!("/d /s /c \"{line}\""));
        command
    }
}

/// Ends what a [`shell`] has started. The shell must not have been waited for, so that its id is
/// still its own.
pub(crate) fn end_group(id: u32) {
    #[cfg(unix)]
    if let Ok(group) = id.try_into() {
        // SAFETY: it takes no pointers.
        unsafe { libc::killpg(group, libc::SIGTERM) };
    }
    #[cfg(not(unix))]
    let _ = id;
}

/// The name at the end of a name's CNAME records, by the system's resolver. None if it has no address.
pub(crate) fn canonical_name(name: &str) -> Option<String> {
    #[cfg(unix)]
    use libc::AI_CANONNAME;
    #[cfg(windows)]
    const AI_CANONNAME: i32 = 2;
    let hints = dns_lookup::AddrInfoHints { flags: AI_CANONNAME, ..Default::default() };
    let first = dns_lookup::getaddrinfo(Some(name), None, Some(hints)).ok()?.next()?.ok()?;
    Some(first.canonname.unwrap_or_default().trim_end_matches('.').to_lowercase())
}

/// Where the ssh agent listens unless the config says otherwise.
pub(crate) fn default_agent() -> Option<PathBuf> {
    let variable = std::env::var_os("SSH_AUTH_SOCK").filter(|path| !path.is_empty());
    variable
        .map(PathBuf::from)
        .or_else(|| cfg!(windows).then(|| r"\\.\pipe\openssh-ssh-agent".into()))
}

pub(crate) async fn connect_agent(path: &Path) -> io::Result<Box<dyn Stream>> {
    #[cfg(unix)]
    let stream = tokio::net::UnixStream::connect(path).await?;
    #[cfg(windows)]
    let stream = tokio::net::windows::named_pipe::ClientOptions::new().open(path)?;
    Ok(Box::new(stream))
}

/// Has what was just read acknowledged at once. Without a terminal, sshd leaves Nagle's algorithm on, so
/// a delayed acknowledgement would hold each command's next small packet back for 40 ms.
pub(crate) fn acknowledge(socket: &TcpStream) {
    #[cfg(target_os = "linux")]
    let _ = socket.set_quickack(true);
    #[cfg(not(target_os = "linux"))]
    let _ = socket;
}
