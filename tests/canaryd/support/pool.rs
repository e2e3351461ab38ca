//! Things that are dear to start, lent to one test at a time and kept for the next.

use std::ops::{Deref, DerefMut};

use parking_lot::{Condvar, Mutex};

pub struct Pool<T> {
    state: Mutex<State<T>>,
    returned: Condvar,
}

struct State<T> {
    idle: Vec<T>,
    /// How many more may be started.
    vacancies: usize,
}

impl<T> Pool<T> {
    pub const fn new(size: usize) -> Pool<T> {
        Pool {
            state: Mutex::new(State {
                idle: Vec::new(),
                vacancies: size,
            }),
            returned: Condvar::new(),
        }
    }

    /// Gives an idle one after `reset`, or else a new one from `start`. Waits while all are in use.
    pub fn take(&'static self, start: impl FnOnce() -> T, reset: impl FnOnce(&mut T)) -> Pooled<T> {
        let mut state = self.state.lock();
        (self.returned).wait_while(&mut state, |it| it.idle.is_empty() && it.vacancies == 0);
        let item = state.idle.pop();
        state.vacancies -= usize::from(item.is_none());
        drop(state);
        // Made first, so that a panic below gives the place back.
        let mut pooled = Pooled {
            item,
            pool: Some(self),
        };
        match &mut pooled.item {
            Some(item) => reset(item),
            None => pooled.item = Some(start()),
        }
        pooled
    }
}

/// Goes back to its pool when dropped. After a failure it is discarded, since it may be the cause.
pub struct Pooled<T: 'static> {
    item: Option<T>,
    pool: Option<&'static Pool<T>>,
}

impl<T> Pooled<T> {
    /// One that belongs to no pool, and ends when it is dropped.
    pub fn detached(item: T) -> Pooled<T> {
        Pooled {
            item: Some(item),
            pool: None,
        }
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item.as_ref().unwrap()
    }
}

impl<T> DerefMut for Pooled<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.item.as_mut().unwrap()
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        let Some(pool) = self.pool else { return };
        let item = self.item.take().filter(|_| !std::thread::panicking());
        let mut state = pool.state.lock();
        match item {
            Some(item) => state.idle.push(item),
            None => state.vacancies += 1,
        }
        pool.returned.notify_one();
    }
}

/// Hold this in a test that keeps a core busy for seconds. Many more tests run than there are
/// cores, and this leaves time for those that have timeouts to meet. Take it before any server.
#[must_use]
pub fn busy_core() -> Pooled<()> {
    static CORES: std::sync::LazyLock<Pool<()>> = std::sync::LazyLock::new(|| {
        Pool::new(std::thread::available_parallelism().map_or(1, usize::from))
    });
    CORES.take(|| (), |()| ())
}
