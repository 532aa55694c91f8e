//! The process between the server and a program.
//!
//! It lives as long as anything that the program has started. Because the order to end them is the
//! closing of a socket, they end even if the server is killed.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use super::kernel::{ADOPTS_ORPHANS, children, spawn};
use super::line::{self, Report};
use crate::Exit;
use crate::gate::Plan;

/// How long programs have to tidy up, as git must to remove its lock, before they are killed.
const GRACE: Duration = Duration::from_millis(500);

/// The supervisor's whole life. Its standard input is the line to the server.
pub fn supervise() -> ExitCode {
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else {
        return ExitCode::FAILURE;
    };
    match run(&socket) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report(&socket, &Report::Failed(error.to_string()));
            ExitCode::FAILURE
        }
    }
}

/// The server may have gone, and then there is nobody to tell.
fn report(mut socket: &UnixStream, report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = socket.write_all(format!("{line}\n").as_bytes());
    }
}

fn run(socket: &UnixStream) -> io::Result<()> {
    // Out of the server's session there is no terminal to prompt on, and no Ctrl-C to die of too early.
    rustix::process::setsid()?;
    take_over_signals();
    let input = line::receive_descriptor(socket)?;
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;
    let temporary = private_directory(&plan.temporary).map_err(|error| {
        io::Error::other(format!("cannot make a TMPDIR in {}: {error}", plan.temporary.display()))
    })?;

    let mut command = Command::new(&plan.program);
    command
        .arg0(&plan.name)
        .args(&plan.arguments)
        .current_dir(&plan.directory)
        .env("TMPDIR", temporary.path())
        .envs(plan.environment)
        .env("PWD", &plan.directory);
    command.stdin(input.map_or_else(Stdio::null, Stdio::from)).process_group(0);
    let leader = spawn(command, plan.bounds, temporary.path())
        .map_err(|error| not_started(&plan.name, &error))?;
    report(socket, &Report::Started);

    let watched = socket.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut &watched, &mut io::sink());
        end_all(leader)
    })?;
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == leader => {
                let signal = status.terminating_signal();
                let code = status.exit_status().unwrap_or(128 + signal.unwrap_or(0));
                report(socket, &Report::Exited(Exit { code, signal }));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    // Where orphans cannot be adopted, what is left of the program's group is all that can be found.
    if !ADOPTS_ORPHANS {
        let _ = rustix::process::kill_process_group(leader, Signal::KILL);
    }
    unlock(temporary.path());
    Ok(())
}

/// A request to end, as when a user stops every toolcell process by name, is taken for the closing of
/// the line: dying of it would leave the program's children running.
fn take_over_signals() {
    extern "C" fn hang_up(_signal: libc::c_int) {
        // SAFETY: `shutdown` touches no memory, and may be called in a signal's handler.
        unsafe { libc::shutdown(libc::STDIN_FILENO, libc::SHUT_RD) };
    }
    let handler = hang_up as extern "C" fn(libc::c_int) as libc::sighandler_t;
    for (signal, action) in [
        (libc::SIGHUP, handler),
        (libc::SIGINT, handler),
        (libc::SIGTERM, handler),
        // If whoever started the server ignores this one, no exit code would ever be known.
        (libc::SIGCHLD, libc::SIG_DFL),
    ] {
        // SAFETY: the handler is safe at any point, and a program loses it when it starts.
        unsafe { libc::signal(signal, action) };
    }
}

/// Lets a tree be removed even if, as Go does, a program has made its directories read-only.
fn unlock(root: &Path) {
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        // What cannot be unlocked stays in the system's temporary directory.
        let _ = std::fs::set_permissions(&directory, private());
        let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
        let below = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        directories.extend(below.map(|entry| entry.path()));
    }
}

fn private() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

fn private_directory(parent: &Path) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("toolcell-")
        .permissions(private())
        .tempdir_in(parent.canonicalize()?)
}

fn not_started(name: &str, error: &io::Error) -> io::Error {
    // The gate has seen that the file itself is there and can be read.
    let cause = match error.kind() {
        io::ErrorKind::NotFound => {
            "the interpreter that its first line names is missing (or that line ends in CRLF)"
                .to_owned()
        }
        io::ErrorKind::PermissionDenied => {
            format!("{error}; its interpreter may be outside the tool's fs.read")
        }
        _ => error.to_string(),
    };
    io::Error::other(format!("cannot run `{name}`: {cause}"))
}

/// Signals this process's children until it exits for want of any. Each death hands the children of
/// the dead to this process, so the whole tree is reached, whatever sessions it has made.
fn end_all(leader: Pid) -> ! {
    let (start, mut warned) = (Instant::now(), Vec::new());
    loop {
        let is_late = start.elapsed() > GRACE;
        for child in children(leader) {
            if !is_late && warned.contains(&child) {
                continue;
            }
            warned.extend((!is_late).then_some(child));
            let signal = if is_late { Signal::KILL } else { Signal::TERM };
            // One signal only: many programs take a second as an order to skip their tidying up.
            let _ = rustix::process::kill_process_group(child, signal);
            let group = rustix::process::getpgid(Some(child));
            if is_late || group.is_ok_and(|group| !warned.contains(&group)) {
                let _ = rustix::process::kill_process(child, signal);
            }
        }
        std::thread::sleep(if start.elapsed() > 10 * GRACE {
            GRACE
        } else {
            Duration::from_millis(5)
        });
    }
}
