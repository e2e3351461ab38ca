//! The pages that are served, each with its cached rendering.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

use super::feed::Feed;
use super::history::PageHistory;
use super::live::Live;
use super::render::Rendered;
use super::selection::Selection;
use super::summary::{Sources, Summary};
use crate::history::Millis;
use crate::publish::routes::Published;
use crate::spec::{Key, StatusPage};

const CACHE_TIME: Duration = Duration::from_secs(5);
/// After this wait, the page is rendered with the last history that was read, or with none.
const HISTORY_WAIT: Duration = Duration::from_secs(2);
const MAX_HISTORY_AGE: Millis = 60_000;

/// None until the specs are loaded.
#[derive(Default)]
pub(crate) struct Pages(RwLock<Option<BTreeMap<Key, Arc<Page>>>>);

impl Pages {
    /// An unchanged page keeps its cached rendering.
    pub(crate) fn replace(&self, specs: &BTreeMap<Key, Arc<StatusPage>>) {
        let mut pages = self.0.write();
        let mut old = pages.take().unwrap_or_default();
        let page = |(key, spec): (&Key, &Arc<StatusPage>)| {
            let same = old.remove(key).filter(|it| it.spec == *spec);
            (key.clone(), same.unwrap_or_else(|| Page::new(key, spec)))
        };
        *pages = Some(specs.iter().map(page).collect());
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.0.read().is_some()
    }

    pub(super) fn get(&self, key: &Key) -> Option<Arc<Page>> {
        self.0.read().as_ref()?.get(key).cloned()
    }

    pub(super) fn only(&self) -> Option<Arc<Page>> {
        let pages = self.0.read();
        let pages = pages.as_ref().filter(|pages| pages.len() == 1)?;
        pages.values().next().cloned()
    }
}

/// What all pages are rendered from.
pub(super) struct Renderer {
    published: Arc<Published>,
    is_cut_off: watch::Receiver<bool>,
    /// Only one read runs at a time, so that the staff's page never queues behind many.
    reading: Arc<Semaphore>,
    /// The last read failed, and that has been logged.
    has_failed: AtomicBool,
}

impl Renderer {
    pub(super) fn new(published: Arc<Published>, is_cut_off: watch::Receiver<bool>) -> Renderer {
        Renderer {
            published,
            is_cut_off,
            reading: Arc::new(Semaphore::new(1)),
            has_failed: AtomicBool::new(false),
        }
    }
}

pub(super) struct Page {
    key: Key,
    spec: Arc<StatusPage>,
    selections: Vec<Selection>,
    loaded_at: Timestamp,
    /// Requests that arrive during a render wait on this lock, and then share its outcome.
    latest: Arc<tokio::sync::Mutex<Option<CachedRender>>>,
    /// The history from the last read, until a render takes it.
    past: Mutex<Option<PageHistory>>,
}

struct CachedRender {
    at: Instant,
    /// None if it failed.
    rendered: Option<Arc<Rendered>>,
}

impl Page {
    fn new(key: &Key, spec: &Arc<StatusPage>) -> Arc<Page> {
        Arc::new(Page {
            key: key.clone(),
            spec: spec.clone(),
            selections: Selection::all(key, spec),
            loaded_at: Timestamp::now(),
            latest: Arc::default(),
            past: Mutex::default(),
        })
    }

    pub(super) async fn rendered(self: Arc<Self>, with: Arc<Renderer>) -> Option<Arc<Rendered>> {
        let mut latest = self.latest.clone().lock_owned().await;
        if let Some(latest) = latest.as_ref().filter(|it| it.at.elapsed() < CACHE_TIME) {
            return latest.rendered.clone();
        }
        // The render has its own task. Otherwise each client that disconnected would cancel it.
        let render = tokio::spawn(async move {
            let read = self.clone().read_history(with.clone());
            timeout(HISTORY_WAIT, read).await.ok();
            let rendered = spawn_blocking(move || self.render(&with)).await;
            let rendered = rendered.ok().flatten().map(Arc::new);
            *latest = Some(CachedRender {
                at: Instant::now(),
                rendered: rendered.clone(),
            });
            rendered
        });
        render.await.ok()?
    }

    /// A read that has begun continues if this future is dropped, and serves the next render.
    async fn read_history(self: Arc<Self>, with: Arc<Renderer>) {
        let permit = with.reading.clone().acquire_owned().await;
        let read = spawn_blocking(move || {
            let past = PageHistory::read(&with.published, &self.selections);
            let had_failed = with.has_failed.swap(past.is_err(), Ordering::Relaxed);
            if let (Err(error), false) = (&past, had_failed) {
                tracing::warn!(%error, "public pages are shown without their history");
            }
            *self.past.lock() = past.ok();
            drop(permit);
        });
        read.await.ok();
    }

    fn render(&self, with: &Renderer) -> Option<Rendered> {
        let (published, past, now) = (&with.published, self.past.lock().take(), Timestamp::now());
        let past = past.filter(|it| now.as_millisecond() - it.window.until < MAX_HISTORY_AGE);
        let sources = Sources {
            live: Live {
                store: &published.store,
                board: &published.incidents.board(),
                now,
                has_stalled: published.has_stalled(),
                is_cut_off: *with.is_cut_off.borrow(),
            },
            past: past.as_ref(),
            made_up_until: published.history.made_up_until(),
        };
        let summary = Summary::new(&self.spec, &self.selections, &sources);
        let feed = Feed::new(&self.key, &summary, &self.spec.notices, self.loaded_at);
        let rendered = Rendered::new(&self.spec, &summary, &feed);
        tracing::debug!(took = ?now.duration_until(Timestamp::now()), "rendered StatusPage {}", self.key);
        rendered
            .inspect_err(|error| tracing::error!(%error, "cannot render StatusPage {}", self.key))
            .ok()
    }
}
