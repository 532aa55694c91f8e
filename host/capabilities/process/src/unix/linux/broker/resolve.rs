//! Finding the file that a program's path means, as the kernel would for that program.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::call::Call;
use super::request::At;
use super::{Broker, Outcome, processes};

const MAX_LINKS: usize = 40;

/// What a path has come to.
#[derive(Default)]
pub(super) struct Target {
    /// Absolute, with no link on the way. For a file that has been deleted, the path that it had.
    pub path: PathBuf,
    /// What is there, if anything is.
    pub found: Option<Metadata>,
    /// How the path was spelt at each link on the way.
    pub spellings: Vec<PathBuf>,
    /// A handle on a file that has no path, such as a pipe or a deleted file.
    pub unnamed: Option<OwnedFd>,
    /// Whether the path ended in a slash, or in `.` or `..`.
    pub ending: Ending,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    Name,
    Slash,
    Dots,
}

impl Target {
    /// A resolved path, as it is now.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), found: path.symlink_metadata().ok(), ..Self::default() }
    }

    pub fn existing(&self) -> Result<&Metadata, Errno> {
        self.found.as_ref().ok_or(Errno::NOENT)
    }

    pub fn is_dir(&self) -> bool {
        self.found.as_ref().is_some_and(Metadata::is_dir)
    }

    pub fn is_file(&self) -> bool {
        self.found.as_ref().is_some_and(Metadata::is_file)
    }

    /// Whether it is a file with several names.
    pub fn has_links(&self) -> bool {
        self.is_file() && self.found.as_ref().is_some_and(|found| found.nlink() > 1)
    }

    /// The folder that it is in, and its name there.
    pub fn spot(&self) -> Result<(OwnedFd, &OsStr), Errno> {
        let (folder, name) = self.path.parent().zip(self.path.file_name()).ok_or(Errno::BUSY)?;
        Ok((open(folder, OFlags::PATH | OFlags::DIRECTORY, 0)?, name))
    }

    /// A handle on the file itself, even if that is a link.
    pub fn handle(&self) -> Outcome<OwnedFd> {
        match &self.unnamed {
            Some(handle) => Ok(handle.try_clone()?),
            None => Ok(open(&self.path, OFlags::PATH | OFlags::NOFOLLOW, 0)?),
        }
    }
}

/// Opens a resolved path. A link that has been swapped in since makes it fail.
pub(super) fn open(path: &Path, flags: OFlags, mode: u32) -> Result<OwnedFd, Errno> {
    let mode = Mode::from_bits_truncate(mode);
    rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)
}

/// What is at a path that has no link before its last name.
pub(super) fn look(path: &Path) -> Result<Metadata, Errno> {
    File::from(open(path, OFlags::PATH | OFlags::NOFOLLOW, 0)?).metadata().map_err(|_| Errno::IO)
}

/// The path by which the broker reaches the file behind one of its own descriptors.
pub(super) fn through(handle: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

/// The process in whose folder of `/proc` a path lies, and the rest of the path.
pub(super) fn process_of(path: &Path) -> Option<(u32, &Path)> {
    let mut names = path.strip_prefix("/proc").ok()?.components();
    Some((names.next()?.as_os_str().to_str()?.parse().ok()?, names.as_path()))
}

fn read_link(path: &Path) -> Result<PathBuf, Errno> {
    Ok(OsString::from_vec(rustix::fs::readlink(path, Vec::new())?.into_bytes()).into())
}

/// What a link in a process's folder of `/proc` stands for, such as one of its descriptors.
fn behind(link: &Path) -> Result<Target, Errno> {
    let handle = File::from(rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
    let (found, handle) = (handle.metadata().map_err(|_| Errno::IO)?, OwnedFd::from(handle));
    let path = read_link(&through(&handle))?;
    let is_there = |now: Metadata| (now.dev(), now.ino()) == (found.dev(), found.ino());
    if path.is_absolute() && look(&path).is_ok_and(is_there) {
        return Ok(Target { path, found: Some(found), ..Target::default() });
    }
    let former = path.as_os_str().as_bytes().strip_suffix(b" (deleted)").map(OsStr::from_bytes);
    let path = former.map_or_else(|| path.clone(), PathBuf::from);
    Ok(Target { path, found: Some(found), unnamed: Some(handle), ..Target::default() })
}

impl Broker {
    /// Resolves a call's path under the flags `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    pub(super) fn locate(&self, call: &Call, at: At, flags: i32) -> Result<Target, Errno> {
        let start = || match at.folder {
            libc::AT_FDCWD => call.in_proc("cwd"),
            folder => call.in_proc(format_args!("fd/{folder}")),
        };
        let missing = |errno| if errno == Errno::NOENT { Errno::BADF } else { errno };
        let text = at.path.map(|address| call.string(address)).transpose()?;
        match text.filter(|text| !text.is_empty() || flags & libc::AT_EMPTY_PATH == 0) {
            None => behind(&start()).map_err(missing),
            Some(text) if text.is_empty() => Err(Errno::NOENT),
            Some(text) => {
                let base = if text[0] == b'/' {
                    "/".into()
                } else {
                    read_link(&start()).map_err(missing)?
                };
                base.is_absolute().then_some(()).ok_or(Errno::NOTDIR)?;
                self.resolve(call, base, &text, flags & libc::AT_SYMLINK_NOFOLLOW == 0)
            }
        }
    }

    /// Resolves a path from the resolved folder `base`.
    pub(super) fn resolve(
        &self,
        call: &Call,
        base: PathBuf,
        text: &[u8],
        follows: bool,
    ) -> Result<Target, Errno> {
        let last = text.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty());
        let ending = match last {
            Some(b"." | b"..") => Ending::Dots,
            _ if text.ends_with(b"/") => Ending::Slash,
            _ => Ending::Name,
        };
        let (rest, follows) =
            (Path::new(OsStr::from_bytes(text)), follows || ending == Ending::Dots);
        let target = match plainly(&base, rest, follows)? {
            Some(target) => target,
            None => self.walk(call, base, rest, follows)?,
        };
        match (ending, &target.found) {
            (Ending::Dots, None) => Err(Errno::NOENT),
            (Ending::Dots | Ending::Slash, Some(found)) if !found.is_dir() => Err(Errno::NOTDIR),
            _ => Ok(Target { ending, ..target }),
        }
    }

    /// Resolves a path name by name.
    fn walk(
        &self,
        call: &Call,
        mut path: PathBuf,
        rest: &Path,
        follows: bool,
    ) -> Result<Target, Errno> {
        let names = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let (mut pending, mut spellings) = (names(rest), Vec::new());
        let mut found = None;
        while let Some(name) = pending.pop() {
            found = None;
            match name.as_bytes() {
                b"." => continue,
                b".." => drop(path.pop()),
                _ => path.push(&name),
            }
            let now = match path.symlink_metadata().map_err(|error| Errno::from_io_error(&error)) {
                Ok(now) => now,
                Err(Some(Errno::NOENT)) if pending.is_empty() => {
                    return Ok(Target { path, spellings, ..Target::default() });
                }
                Err(errno) => return Err(errno.unwrap_or(Errno::IO)),
            };
            if !now.is_symlink() || pending.is_empty() && !follows {
                (now.is_dir() || pending.is_empty()).then_some(()).ok_or(Errno::NOTDIR)?;
                found = Some(now);
                continue;
            }
            (spellings.len() < MAX_LINKS).then_some(()).ok_or(Errno::LOOP)?;
            let tail = pending.iter().rev().take_while(|name| *name != "..");
            spellings.push(path.iter().chain(tail.map(OsString::as_os_str)).collect());
            let destination = match process_of(&path) {
                Some((process, _)) if !self.is_own(call, process) => return Err(Errno::ACCESS),
                Some(_) => match behind(&path)? {
                    target if pending.is_empty() => return Ok(target),
                    Target { unnamed: Some(_), .. } => return Err(Errno::NOTDIR),
                    target => target.path,
                },
                None if path.parent() == Some(Path::new("/proc")) => own_link(call, &path)?,
                None => read_link(&path)?,
            };
            path.pop();
            pending.extend(names(&destination));
        }
        let found = found.or_else(|| path.symlink_metadata().ok());
        Ok(Target { path, found, spellings, ..Target::default() })
    }
}

/// Where a link at the top of `/proc` leads for the caller, and not for the broker.
fn own_link(call: &Call, link: &Path) -> Result<PathBuf, Errno> {
    let process = || processes::status(call.thread, "Tgid").ok_or(Errno::SRCH);
    match link.file_name().unwrap_or_default().as_bytes() {
        b"self" => Ok(process()?.to_string().into()),
        b"thread-self" => Ok(format!("{}/task/{}", process()?, call.thread).into()),
        _ => read_link(link),
    }
}

/// Resolves, in one step, a path that neither climbs nor goes through a link. None for any other.
fn plainly(base: &Path, rest: &Path, follows: bool) -> Result<Option<Target>, Errno> {
    if rest.components().any(|name| name == Component::ParentDir) {
        return Ok(None);
    }
    let path: PathBuf = base.join(rest).components().collect();
    match look(&path) {
        Ok(found) if found.is_symlink() && follows => Ok(None),
        Ok(found) => Ok(Some(Target { path, found: Some(found), ..Target::default() })),
        Err(Errno::NOENT) => Ok(Some(Target { path, ..Target::default() })),
        Err(Errno::LOOP) => Ok(None),
        Err(errno) => Err(errno),
    }
}
