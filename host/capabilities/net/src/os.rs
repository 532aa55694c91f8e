//! What differs between operating systems.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tokio::net::TcpStream;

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
    let decode = |data: Vec<u8>| {
        toolcell_policy::decode_saved_text(&data)
            .unwrap_or_else(|_| String::from_utf8_lossy(&data).into_owned())
    };
    Ok(read_file(path)?.map(decode))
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
