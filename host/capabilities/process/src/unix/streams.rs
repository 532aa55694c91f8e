//! The server's ends of a program's pipes and terminal.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use rustix::io::{Errno, FdFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::{Error, Result};

const MAX_QUEUED_BYTES: usize = 16 << 20;
/// A terminal gives its output in small pieces, and holds no more than this many of them.
const MAX_TERMINAL_READS: usize = 64;
const TERMINAL_PIECE_BYTES: usize = 4096;
/// Wide enough that programs neither wrap nor cut their lines.
const TERMINAL_SIZE: libc::winsize =
    libc::winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
/// What Ctrl-D types.
const END_OF_INPUT: u8 = 4;

fn watched(descriptor: impl Into<OwnedFd>, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    let descriptor: OwnedFd = descriptor.into();
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    // SAFETY: an `OwnedFd` stays open and the same for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

/// Completes when the descriptor may have become ready; never, if there is none.
async fn changed(descriptor: Option<&AsyncFd<OwnedFd>>, interest: Interest) -> io::Result<()> {
    let Some(descriptor) = descriptor else { return std::future::pending().await };
    descriptor.ready(interest).await?.clear_ready();
    Ok(())
}

/// A new terminal: the server's side, and the program's.
pub(super) fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut ours, mut theirs, mut size) = (0, 0, TERMINAL_SIZE);
    let none = std::ptr::null_mut();
    // SAFETY: the call writes two descriptors, which nothing else owns, and reads the size.
    let ends = unsafe {
        if libc::openpty(&raw mut ours, &raw mut theirs, none, none.cast(), &raw mut size) != 0 {
            return Err(io::Error::last_os_error());
        }
        (OwnedFd::from_raw_fd(ours), OwnedFd::from_raw_fd(theirs))
    };
    [&ends.0, &ends.1]
        .into_iter()
        .try_for_each(|end| rustix::io::fcntl_setfd(end, FdFlags::CLOEXEC))?;
    Ok(ends)
}

/// A pipe, socket or terminal, and what has been read from it.
#[derive(Default)]
pub(super) struct Source {
    /// None once it has closed.
    pub descriptor: Option<AsyncFd<OwnedFd>>,
    pub bytes: Vec<u8>,
}

impl Source {
    pub fn new(descriptor: impl Into<OwnedFd>) -> io::Result<Self> {
        Ok(Self { descriptor: Some(watched(descriptor, Interest::READABLE)?), bytes: Vec::new() })
    }

    /// Reads all that is there now, and no more: a writer in the background may never stop.
    pub fn collect(&mut self) -> io::Result<()> {
        let Some(descriptor) = &self.descriptor else { return Ok(()) };
        self.read(rustix::io::ioctl_fionread(descriptor)? as usize + 1).map(drop)
    }

    /// The same for a terminal, which cannot say how much is there.
    pub fn collect_from_terminal(&mut self) -> io::Result<()> {
        for _ in 0..MAX_TERMINAL_READS {
            if !self.read(TERMINAL_PIECE_BYTES)? {
                break;
            }
        }
        Ok(())
    }

    /// Says whether there was anything to read.
    fn read(&mut self, bytes: usize) -> io::Result<bool> {
        let Some(descriptor) = &self.descriptor else { return Ok(false) };
        self.bytes.reserve(bytes);
        match rustix::io::read(descriptor, rustix::buffer::spare_capacity(&mut self.bytes)) {
            // A terminal answers EIO once no program has it open.
            Ok(0) | Err(Errno::CONNRESET | Errno::IO) => self.descriptor = None,
            Ok(_) => return Ok(true),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(false)
    }

    pub async fn changed(&self) -> io::Result<()> {
        changed(self.descriptor.as_ref(), Interest::READABLE).await
    }
}

/// A pipe or terminal, and what is still to be written to it.
#[derive(Default)]
pub(super) struct Sink {
    descriptor: Option<AsyncFd<OwnedFd>>,
    queued: VecDeque<u8>,
    is_terminal: bool,
    is_ending: bool,
    is_mid_line: bool,
}

impl Sink {
    pub fn new(descriptor: impl Into<OwnedFd>, is_terminal: bool) -> io::Result<Self> {
        Ok(Self {
            descriptor: Some(watched(descriptor, Interest::WRITABLE)?),
            is_terminal,
            ..Self::default()
        })
    }

    pub fn is_open(&self) -> bool {
        self.descriptor.is_some() && !self.is_ending
    }

    pub fn is_drained(&self) -> bool {
        self.queued.is_empty()
    }

    pub fn queue(&mut self, data: &[u8]) -> Result<()> {
        if !self.is_open() {
            return Err(Error::Invalid("the program's standard input is closed".to_owned()));
        }
        if self.queued.len() + data.len() > MAX_QUEUED_BYTES {
            let most = MAX_QUEUED_BYTES >> 20;
            return Err(Error::Limit(format!(
                "at most {most} MiB can wait for a program to read it"
            )));
        }
        self.queued.extend(data);
        self.is_mid_line = data.last().map_or(self.is_mid_line, |last| *last != b'\n');
        Ok(())
    }

    /// Ends the input once what is queued has been sent. A terminal stays open for more.
    pub fn end(&mut self) {
        self.is_ending = !self.is_terminal;
        if self.is_terminal {
            // In the middle of a line, the first only hands that line over.
            let count = 1 + usize::from(std::mem::take(&mut self.is_mid_line));
            self.queued.extend(std::iter::repeat_n(END_OF_INPUT, count));
        }
    }

    /// Writes what can be written without waiting.
    pub fn send(&mut self) {
        while let Some(descriptor) = self.descriptor.as_ref().filter(|_| !self.queued.is_empty()) {
            match rustix::io::write(descriptor, self.queued.as_slices().0) {
                Ok(sent) => drop(self.queued.drain(..sent)),
                Err(Errno::AGAIN) => return,
                Err(Errno::INTR) => {}
                // The program reads no more, which is for it to decide.
                Err(_) => (self.descriptor, self.queued) = (None, VecDeque::new()),
            }
        }
        if self.is_ending {
            self.descriptor = None;
        }
    }

    /// Completes when more of what is queued may be written.
    pub async fn changed(&self) -> io::Result<()> {
        changed(self.descriptor.as_ref().filter(|_| !self.queued.is_empty()), Interest::WRITABLE)
            .await
    }
}
