//! The toolchains that the server's PATH leads to, wherever the user has installed them.
//!
//! The folder above a `bin` may be anything, such as a project or a tool's home with its login. So it
//! counts whole only if it bears the mark of a toolchain, and otherwise only for its libraries.

use std::path::{Path, PathBuf};

use toolcell_fs::real_path;
use toolcell_policy::Access;

use crate::bounds::{Bounds, TEMPORARY};
use crate::program;
use crate::system::is_executable;

/// The variables that name an installation whose `bin` need not be on PATH.
const VARIABLES: &[&str] = &["JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
/// What only the top folder of conda, a virtual environment, Go, a JDK, Maven or Gradle holds.
const MARKS: &[&str] =
    &["conda-meta", "pyvenv.cfg", "pkg/tool", "lib/jvm.cfg", "bin/m2.conf", "lib/plugins"];
const LIBRARIES: &[&str] = &["lib", "lib64", "libexec", "include"];
/// These hold thousands of programs, and no link that leads out of the system's folders.
const SYSTEM_PROGRAMS: &[&str] = &["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

/// The files and folders that programs must read to run what is on PATH, and cannot read yet.
pub(crate) fn find(bounds: &Bounds, home: Option<&Path>) -> Vec<PathBuf> {
    let named = VARIABLES.iter().filter_map(std::env::var_os).map(|it| Path::new(&it).join("bin"));
    let mut found = Vec::new();
    for folder in program::search_path().into_iter().chain(named) {
        // Where a program can put a link, it could lead this anywhere.
        let is_writable = |path: &Path| bounds.reaches(Access::Write, &real_path(path));
        let is_temporary = TEMPORARY.iter().any(|it| folder.starts_with(it))
            && !home.is_some_and(|home| folder.starts_with(home));
        let real = real_path(&folder);
        if SYSTEM_PROGRAMS.iter().any(|it| real == Path::new(it))
            || !folder.is_absolute()
            || folder.ancestors().any(is_writable)
            || is_temporary && real != folder
        {
            continue;
        }
        let entries = real.read_dir().into_iter().flatten().flatten().filter(|_| !is_temporary);
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        // The same goes for a link that leads through such a place.
        let is_steady = |link: &PathBuf| {
            link.read_link().is_ok_and(|to| !real.join(to).ancestors().any(is_writable))
        };
        let targets = links.map(|link| link.path()).filter(is_steady).map(|link| real_path(&link));
        for program in targets.filter(|it| is_executable(it) && !bounds.reaches(Access::Read, it)) {
            found.extend(program.parent().into_iter().flat_map(around));
            found.push(program);
        }
        found.extend(around(&real));
        found.push(real);
    }
    found.sort();
    found.dedup();
    let holds_too_much = |path: &Path| {
        home.is_some_and(|home| home.join(".local/share").starts_with(path))
            || TEMPORARY.iter().any(|it| Path::new(it).starts_with(path))
    };
    found.retain(|it| !holds_too_much(it) && !bounds.reaches(Access::Read, it) && it.exists());
    found
}

/// What belongs to a folder of programs.
fn around(folder: &Path) -> Vec<PathBuf> {
    let Some(top) = folder.parent().filter(|_| folder.ends_with("bin")) else { return Vec::new() };
    let is_toolchain = MARKS.iter().any(|mark| top.join(mark).exists());
    let parts = LIBRARIES.iter().map(|name| top.join(name)).filter(|it| !it.is_symlink());
    parts.chain([folder.to_owned()]).chain(is_toolchain.then(|| top.to_owned())).collect()
}
