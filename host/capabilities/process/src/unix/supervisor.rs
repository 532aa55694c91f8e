//! The process between the server and a program.
//!
//! It lives as long as anything that the program has started. Because the order to end them is the
//! closing of a socket, they end even if the server is killed.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use super::kernel::{ADOPTS_ORPHANS, command_for, confine, descendants};
use super::line::{self, Report};
use crate::Exit;
use crate::gate::{Console, Plan};

/// How long programs have to tidy up, as git must to remove its lock, before they are killed.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// The descriptor of a console that is not on the standard streams, as the WIT gives it.
const CONSOLE: libc::c_int = 95;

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
    let server = rustix::process::getppid();
    let receive = || line::receive_descriptor(socket);
    let (input, console, broker) = (receive()?, receive()?, receive()?);
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    let plan: Plan = serde_json::from_str(&line)?;
    for directory in plan.bounds.iter().flat_map(|bounds| &bounds.wanted) {
        // A cache that cannot be made is one that the program could not make either.
        let _ = std::fs::create_dir_all(directory);
    }

    let mut command = command_for(&plan);
    command
        .args(&plan.arguments)
        .current_dir(&plan.directory)
        .env("TMPDIR", &plan.scratch)
        .envs(plan.environment.iter().cloned())
        .env("PWD", &plan.directory)
        .stdin(input.map_or_else(Stdio::null, Stdio::from));
    match plan.console.zip(console) {
        Some((console, descriptor)) => attach(&mut command, console, descriptor),
        None => drop(command.process_group(0)),
    }
    confine(&mut command, &plan, broker)?;
    let leader = command.spawn().map_err(|error| not_started(&plan.name, &error))?;
    // It holds the supervisor's copies of the program's descriptors.
    drop(command);
    report(socket, &Report::Started(leader.id()));
    let leader = Pid::from_child(&leader);

    let (announced, memory_mb, count) = (socket.try_clone()?, plan.memory_mb, plan.process_count);
    let announce = move |excess| report(&announced, &Report::Exceeded(excess));
    std::thread::Builder::new()
        .spawn(move || super::limits::enforce(memory_mb, count, announce))?;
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
    if has_gone(server, socket) {
        super::remove_tree(&plan.scratch);
    }
    Ok(())
}

/// Whether the server has ended. Its end of the socket closes a moment before this process is orphaned.
fn has_gone(server: Option<Pid>, mut socket: &UnixStream) -> bool {
    let is_orphan = || rustix::process::getppid() != server;
    let deadline = std::time::Instant::now() + GRACE;
    while !is_orphan() && socket.write(&[]).is_err() && std::time::Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
    is_orphan()
}

/// Gives the program its console. A terminal also controls it, so that Ctrl-C and `/dev/tty` work.
fn attach(command: &mut Command, console: Console, descriptor: OwnedFd) {
    let places: &[libc::c_int] = match console {
        Console { is_standard: false, .. } => &[CONSOLE],
        Console { is_terminal: false, .. } => &[0],
        Console { is_terminal: true, .. } => &[0, 1, 2],
    };
    let take = move || {
        rustix::process::setsid()?;
        if console.is_terminal {
            rustix::process::ioctl_tiocsctty(&descriptor)?;
        }
        // SAFETY: the call touches no memory, and the process is about to become another program.
        let has_failed =
            |place: &libc::c_int| unsafe { libc::dup2(descriptor.as_raw_fd(), *place) } < 0;
        if places.iter().any(has_failed) { Err(io::Error::last_os_error()) } else { Ok(()) }
    };
    // SAFETY: with one thread, no lock can be held across the fork, so the child may do anything.
    unsafe { command.pre_exec(take) };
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

fn not_started(name: &str, error: &io::Error) -> io::Error {
    // The gate has seen that the file itself is there.
    let cause = match error.kind() {
        io::ErrorKind::NotFound => {
            "the interpreter that its first line names is missing (or that line ends in CRLF)"
                .to_owned()
        }
        io::ErrorKind::PermissionDenied => {
            format!("{error}; it or its interpreter may be outside the tool's fs.read")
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
        let own = rustix::process::getpid();
        let children = descendants(own).into_iter().filter(|(_, parent)| *parent == own);
        for child in children.map(|(child, _)| child).chain((!ADOPTS_ORPHANS).then_some(leader)) {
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
