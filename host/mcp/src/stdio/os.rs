//! Standard input and output without a thread in between, where the system allows it.
//!
//! Neither is made non-blocking, because other processes may share them.

use tokio::io::AsyncRead;

/// Standard input.
pub(super) fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(target_os = "linux")]
    if let Some(input) = linux::Input::new() {
        return Box::new(input);
    }
    Box::new(tokio::io::stdin())
}

/// Writes what standard output takes without waiting, and gives how much that was.
#[cfg(target_os = "linux")]
pub(super) fn write_at_once(bytes: &[u8]) -> usize {
    use rustix::io::{ReadWriteFlags, pwritev2};
    const CURRENT_OFFSET: u64 = u64::MAX;
    let bytes = [std::io::IoSlice::new(bytes)];
    pwritev2(std::io::stdout(), &bytes, CURRENT_OFFSET, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn write_at_once(_bytes: &[u8]) -> usize {
    0
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{self, Stdin};
    use std::pin::Pin;
    use std::task::{Context, Poll, ready};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::io::{read, retry_on_intr};
    use tokio::io::unix::AsyncFd;
    use tokio::io::{AsyncRead, Interest, ReadBuf};

    pub struct Input(AsyncFd<Stdin>);

    impl Input {
        /// None if the system cannot watch the input, as when it is a file.
        pub fn new() -> Option<Self> {
            // SAFETY: nothing in the server closes or replaces its standard input.
            unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }
                .ok()
                .map(Self)
        }
    }

    impl AsyncRead for Input {
        fn poll_read(
            self: Pin<&mut Self>,
            context: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            loop {
                let mut readiness = ready!(self.0.poll_read_ready(context))?;
                if let Ok(count) = readiness.try_io(|input| read_at_once(input.get_ref(), buffer)) {
                    return Poll::Ready(count.map(|count| buffer.advance(count)));
                }
            }
        }
    }

    /// Readiness may be out of date, so it is asked for again: a read would wait.
    fn read_at_once(input: &Stdin, buffer: &mut ReadBuf<'_>) -> io::Result<usize> {
        let mut watched = [PollFd::new(input, PollFlags::IN)];
        if retry_on_intr(|| poll(&mut watched, Some(&Timespec::default())))? == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(retry_on_intr(|| read(input, buffer.initialize_unfilled()))?)
    }
}
