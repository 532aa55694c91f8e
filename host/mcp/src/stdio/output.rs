//! Lines to standard output, in order. A client that is slow to read holds up nothing.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use toolcell_lease::lock;

use super::os;

enum Queued {
    Bytes(Vec<u8>),
    /// Answered once everything before it has been written.
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub(super) struct Output {
    /// To the thread that writes whatever has to wait.
    queue: mpsc::Sender<Queued>,
    /// How many lines that thread has yet to finish.
    backlog: Arc<Mutex<usize>>,
}

impl Output {
    /// `broken` is cancelled when a write fails.
    pub fn new(broken: CancellationToken) -> Self {
        let (queue, queued) = mpsc::channel();
        let output = Self { queue, backlog: Arc::default() };
        let backlog = output.backlog.clone();
        std::thread::spawn(move || {
            for item in queued {
                match item {
                    // They end in a line end, which flushes them.
                    Queued::Bytes(bytes) if io::stdout().write_all(&bytes).is_err() => {
                        return broken.cancel();
                    }
                    Queued::Bytes(_) => *lock(&backlog) -= 1,
                    Queued::Flush(done) => drop(done.send(())),
                }
            }
        });
        output
    }

    pub fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let mut line = Vec::with_capacity(8 << 10);
        serde_json::to_writer(&mut line, message)?;
        line.push(b'\n');
        let mut backlog = lock(&self.backlog);
        if *backlog == 0 {
            line.drain(..os::write_at_once(&line));
        }
        if line.is_empty() {
            return Ok(());
        }
        *backlog += 1;
        line.shrink_to_fit();
        self.queue.send(Queued::Bytes(line)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    /// Completes when everything sent so far has been written, or never can be.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        drop(self.queue.send(Queued::Flush(done)));
        drop(flushed.await);
    }
}
