//! Runs uploads in the background, a few at a time and in their order.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

const AT_ONCE: usize = 4;

type Upload = Box<dyn FnOnce() + Send>;

/// The uploads that have not ended.
pub struct Uploads {
    has_threads: bool,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    is_done: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Upload>,
    /// Each has an upload in hand.
    threads: usize,
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("no thread panics with the lock")
    }

    /// A thread that gets none is to end.
    fn next(&self) -> Option<Upload> {
        let mut queue = self.queue();
        let upload = queue.waiting.pop_front();
        queue.threads -= usize::from(upload.is_none());
        self.is_done.notify_all();
        upload
    }
}

impl Uploads {
    pub fn new(has_threads: bool) -> Self {
        Self { has_threads, shared: Arc::default() }
    }

    pub fn add(&self, upload: impl FnOnce() + Send + 'static) {
        if !self.has_threads {
            return upload();
        }
        let mut queue = self.shared.queue();
        if queue.threads == AT_ONCE {
            return queue.waiting.push_back(Box::new(upload));
        }
        queue.threads += 1;
        let shared = Arc::clone(&self.shared);
        std::thread::spawn(move || {
            upload();
            std::iter::from_fn(|| shared.next()).for_each(|upload| upload());
        });
    }

    pub fn left(&self) -> usize {
        let queue = self.shared.queue();
        queue.waiting.len() + queue.threads
    }

    /// Says whether they have all ended within that `time`.
    pub fn wait(&self, time: Duration) -> bool {
        let waited = self.shared.is_done.wait_timeout_while(self.shared.queue(), time, |queue| queue.threads > 0);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }
}
