//! A thread that serves one client, and runs that client's guest itself.
//!
//! Waking another thread and being woken by it takes as long as a small call. So the thread that
//! drives the client's tasks puts them down to run a guest. If it is not back within moments, a
//! stand-in drives them meanwhile, and further guests get threads of their own: none stalls another.

use std::cell::RefCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use toolcell_lease::lock;

/// The tasks wait for a guest at most twice this long.
const PATIENCE: Duration = Duration::from_millis(2);

type Work = Box<dyn FnOnce() + Send>;

thread_local! {
    /// What the foreground thread has yet to do. Other threads have none.
    static CHORES: RefCell<Option<Vec<Work>>> = const { RefCell::new(None) };
}

/// Has a brief chore done once the answer is out. Outside the foreground it is dropped, undone.
pub(crate) fn at_leisure(chore: impl FnOnce() + Send + 'static) {
    CHORES.with_borrow_mut(|chores| chores.as_mut().map(|chores| chores.push(Box::new(chore))));
}

fn do_chores() {
    for chore in
        CHORES.with_borrow_mut(|chores| chores.as_mut().map(std::mem::take)).into_iter().flatten()
    {
        drop(catch_unwind(AssertUnwindSafe(chore)));
    }
}

struct Foreground {
    tasks: tokio::runtime::Runtime,
    /// Where guests' connections and children are driven, so that they never hold up the client.
    background: Handle,
    /// There while the thread is free.
    offer: Mutex<Option<oneshot::Sender<Work>>>,
    /// Counts the thread's leaving and its coming back, so it is odd while the thread is away.
    moves: AtomicU64,
    is_back: Notify,
}

/// The threads that guests run on.
#[derive(Default)]
pub(crate) struct Threads {
    foreground: OnceLock<Arc<Foreground>>,
}

impl Threads {
    /// Runs the tasks of the process's main client, such as that on standard input, in the foreground.
    pub async fn in_foreground(
        &self,
        client: impl Future<Output = ()> + Send + 'static,
    ) -> io::Result<()> {
        let foreground = Arc::new(Foreground {
            tasks: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .on_thread_park(do_chores)
                .build()?,
            background: Handle::current(),
            offer: Mutex::default(),
            moves: AtomicU64::new(0),
            is_back: Notify::new(),
        });
        let served = foreground.tasks.spawn(client);
        self.foreground.get_or_init(|| foreground.clone());
        // Both last as long as the process, because calls may outlive their client.
        let second = foreground.clone();
        let stand_in = thread::Builder::new().spawn(move || second.stand_in())?;
        thread::Builder::new().spawn(move || foreground.lead(stand_in.thread()))?;
        Ok(served.await?)
    }

    /// Runs work that blocks on a thread that may. Gives none if it panics.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        let (finish, finished) = oneshot::channel();
        let work: Work = Box::new(move || {
            drop(catch_unwind(AssertUnwindSafe(work)).map(|outcome| finish.send(outcome)));
        });
        match self.foreground.get() {
            Some(foreground) => foreground.start(work),
            None => drop(tokio::task::spawn_blocking(work)),
        }
        finished.await.ok()
    }
}

impl Foreground {
    fn start(&self, work: Work) {
        let offer = lock(&self.offer).take();
        let refused = match offer {
            Some(offer) => offer.send(work).err(),
            None => Some(work),
        };
        drop(refused.map(|work| self.background.spawn_blocking(work)));
    }

    fn lead(&self, stand_in: &thread::Thread) {
        CHORES.set(Some(Vec::new()));
        loop {
            let (offer, taken) = oneshot::channel();
            *lock(&self.offer) = Some(offer);
            let Ok(work) = self.tasks.block_on(taken) else { continue };
            self.moves.fetch_add(1, Ordering::SeqCst);
            stand_in.unpark();
            // A busy client leaves no pause for them.
            do_chores();
            let entered = self.background.enter();
            work();
            drop(entered);
            self.moves.fetch_add(1, Ordering::SeqCst);
            self.is_back.notify_one();
        }
    }

    fn stand_in(&self) {
        loop {
            thread::park();
            let seen = self.moves.load(Ordering::SeqCst);
            thread::sleep(PATIENCE);
            let is_still_away = || seen % 2 == 1 && self.moves.load(Ordering::SeqCst) == seen;
            while is_still_away() {
                self.tasks.block_on(self.is_back.notified());
            }
        }
    }
}
