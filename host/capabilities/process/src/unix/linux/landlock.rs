//! The Landlock ruleset.
//!
//! Where there is a broker, a program itself can only list, run and bind sockets. So a way of changing
//! a file that the broker does not know of is refused, and not let through.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use crate::bounds::{Bounds, DEVICES, Region, TEMPORARY};

/// The newest interface that is used. An older kernel enforces the part that it knows.
const INTERFACE: ABI = ABI::V6;

/// The kernel's version of the interface, or 0.
pub(super) fn version() -> u32 {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes no memory and makes nothing.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            std::ptr::null::<u8>(),
            0_usize,
            ASK_VERSION,
        )
    };
    u32::try_from(version).unwrap_or(0)
}

pub(super) fn ruleset(bounds: &Bounds, has_broker: bool) -> io::Result<RulesetCreated> {
    let everything = AccessFs::from_all(INTERFACE);
    let ruleset = Ruleset::default()
        .handle_access(everything)
        .and_then(|ruleset| ruleset.scope(Scope::from_all(INTERFACE)));
    let mut ruleset = ruleset.and_then(Ruleset::create).map_err(io::Error::other)?;
    let read = AccessFs::from_read(INTERFACE);
    let whole = |root: &Path| Region { root: toolcell_fs::real_path(root), holes: Vec::new() };
    let (writable, write): (Vec<Region>, _) = if has_broker {
        let roots = bounds.write.iter().map(|region| region.root.as_path());
        (
            roots.chain(TEMPORARY.iter().map(Path::new)).map(whole).collect(),
            read | AccessFs::MakeSock,
        )
    } else {
        let shared = DEVICES.iter().chain(&["/dev/shm"]).map(|path| whole(path.as_ref()));
        let write = everything & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        (bounds.write.iter().cloned().chain(shared).collect(), write)
    };
    for (regions, access) in [(&bounds.read, read), (&writable, write)] {
        for region in regions {
            allow(&mut ruleset, &region.root, &region.holes, access)?;
        }
    }
    Ok(ruleset)
}

/// Landlock can only allow, so a directory with a hole below it is allowed entry by entry.
fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    holes: &[PathBuf],
    access: BitFlags<AccessFs>,
) -> io::Result<()> {
    if holes.iter().any(|hole| hole == path) {
        return Ok(());
    }
    if holes.iter().any(|hole| hole.starts_with(path)) {
        let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
        return entries.try_for_each(|entry| allow(ruleset, &entry.path(), holes, access));
    }
    // Paths arrive resolved, so a link here is either an entry that leads elsewhere or a swap.
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let Ok(file) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    else {
        return Ok(());
    };
    let is_directory =
        FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) == FileType::Directory;
    let access = if is_directory { access } else { access & AccessFs::from_file(INTERFACE) };
    ruleset.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
    Ok(())
}

/// Confines this thread.
pub(super) fn enter(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self() {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
        // Only an error's number gets back across the fork.
        _ => Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP)),
    }
}
