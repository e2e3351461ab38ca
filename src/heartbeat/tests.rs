use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Shared {
    records: Mutex<Records>,
    calls: AtomicUsize,
    is_away: AtomicBool,
}

impl Storage for Shared {
    fn save<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<Records, String>> {
        async move {
            self.calls.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(20)).await;
            if self.is_away.load(Relaxed) {
                return Err("it is away".into());
            }
            let mut records = self.records.lock();
            if let Some(changed) = change.applied_to(&records, true, Timestamp::now()) {
                *records = changed;
            }
            Ok(records.clone())
        }
        .boxed()
    }
}

impl Shared {
    fn record(&self) -> Record {
        self.records.lock().steps["job"].clone()
    }
}

fn key() -> Key {
    Key::new("default", "test")
}

fn ago(seconds: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(seconds)
}

/// A replica's inbox, with the step `job`.
fn replica(storage: &Arc<Shared>, loaded_at: Timestamp) -> Arc<Inbox> {
    let inbox = Arc::new(Inbox::new(storage.clone()));
    inbox.set_steps(&["job"], storage.clone(), loaded_at);
    let saved = inbox.clone();
    tokio::spawn(async move { saved.run_writer(&key()).await });
    inbox
}

async fn read(inbox: &Arc<Inbox>) -> (Subscription, Record) {
    let subscription = Subscription::new(Some(inbox.clone()));
    let record = subscription.record("job").await;
    (subscription, record)
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_reports_is_one_write_a_second_and_silence_is_none() {
    let storage = Arc::new(Shared::default());
    let inbox = &replica(&storage, ago(0));
    let send = async |number: u32| {
        sleep(Duration::from_millis(10) * number).await;
        let report = Report::new(ago(0), true, &number.to_string());
        inbox.receive("job", report).await
    };
    let answers = join_all((0..1_000).map(send)).await;
    assert!(answers.iter().all(Result::is_ok));
    assert_eq!(storage.record().last.unwrap().message, "999");
    sleep(60 * MINUTE).await;
    assert_eq!(storage.calls.load(Relaxed), 11);
}

#[tokio::test(start_paused = true)]
async fn a_report_that_cannot_be_saved_is_not_acknowledged_but_counts_and_is_saved_later() {
    let storage = Arc::new(Shared::default());
    storage.is_away.store(true, Relaxed);
    let (inbox, failure) = (replica(&storage, ago(0)), Report::new(ago(0), false, ""));
    let unread = Subscription::new(Some(inbox.clone()));
    assert!(timeout(MINUTE, unread.record("job")).await.is_err());
    assert_eq!(unread.wait_reason(), "it is away");

    let answer = inbox.receive("job", failure.clone()).await;
    assert_eq!(answer, Err("it is away".into()));
    assert_eq!(read(&inbox).await.1.last, Some(failure.clone()));
    storage.is_away.store(false, Relaxed);
    sleep(MINUTE).await;
    assert_eq!(storage.record().last, Some(failure));
}

#[tokio::test(start_paused = true)]
async fn a_late_write_gives_way_to_a_newer_report_and_a_prompt_one_to_none() {
    let storage = Arc::new(Shared::default());
    let [one, other] = [(); 2].map(|()| replica(&storage, ago(100)));
    storage.is_away.store(true, Relaxed);
    let answer = one.receive("job", Report::new(ago(9), true, "late")).await;
    assert!(answer.is_err());
    storage.is_away.store(false, Relaxed);
    let answer = other
        .receive("job", Report::new(ago(5), false, "new"))
        .await;
    answer.unwrap();
    sleep(MINUTE).await;
    assert_eq!(storage.record().last.unwrap().message, "new");

    let behind = Report::new(ago(20), true, "slow clock");
    one.receive("job", behind.clone()).await.unwrap();
    assert_eq!(storage.record().last, Some(behind));
}

#[tokio::test(start_paused = true)]
async fn the_first_load_starts_the_time_and_a_renamed_step_leaves_nothing_behind() {
    let (storage, first) = (Arc::new(Shared::default()), ago(100));
    read(&replica(&storage, first)).await;
    let later = replica(&storage, ago(0));
    assert_eq!(read(&later).await.1.loaded_at, first);

    later.set_steps(&["renamed"], storage.clone(), ago(0));
    sleep(MINUTE).await;
    let steps = storage.records.lock().steps.clone();
    assert_eq!(Vec::from_iter(steps.into_keys()), ["renamed"]);
}

#[test]
fn an_outdated_spec_adds_and_removes_no_step() {
    let stored = Records {
        revision: 3,
        steps: [("new".to_owned(), Record::new(ago(0)))].into(),
    };
    let change = Change {
        steps: [("old".to_owned(), ago(0))].into(),
        ..Change::default()
    };
    assert_eq!(change.applied_to(&stored, false, ago(0)), None);
    let written = change.applied_to(&stored, true, ago(0)).unwrap();
    assert_eq!((written.revision, written.steps.len()), (4, 1));
    assert!(written.steps.contains_key("old"));
}

#[tokio::test(start_paused = true)]
async fn a_run_is_outdated_by_a_new_report_or_its_expiry_and_not_by_an_old_state() {
    let storage = Arc::new(Shared::default());
    let inbox = replica(&storage, ago(0));
    let (run, _) = read(&inbox).await;
    let before = storage.records.lock().clone();
    let answer = inbox.receive("job", Report::new(ago(0), true, "")).await;
    answer.unwrap();
    assert_eq!(run.outdated().now_or_never(), Some(()));

    let ((run, _), started) = (read(&inbox).await, Instant::now());
    inbox.observe(before);
    run.expire_in(90 * MINUTE, ago(0));
    run.expire_in(60 * MINUTE, ago(0));
    run.outdated().await;
    assert_eq!(started.elapsed().as_secs(), 3_600);
}

#[tokio::test(start_paused = true)]
async fn a_report_from_the_future_counts_from_when_a_run_finds_it() {
    let storage = Arc::new(Shared::default());
    let inbox = replica(&storage, ago(0));
    let ahead = Report::new(ago(-86_400), true, "");
    inbox.receive("job", ahead).await.unwrap();
    read(&inbox).await.0.outdated().await;
    assert!(storage.record().silent_since() <= Timestamp::now());
}

#[tokio::test(start_paused = true)]
async fn only_the_present_token_admits_and_an_outage_of_its_source_keeps_it() {
    let (heartbeats, inbox) = (Heartbeats::default(), replica(&Arc::default(), ago(0)));
    heartbeats.insert(key(), inbox.clone());
    let admit = async |step, offered: &str| match heartbeats
        .admit(&key(), step, offered.as_bytes())
        .await
    {
        Admission::Granted(_) => "granted",
        Admission::Refused => "refused",
        Admission::Undecided => "undecided",
    };
    assert_eq!(admit("job", "one").await, "undecided");
    let open = |text| Access::Open(Token::new(text).unwrap());
    for (access, expected) in [
        (Access::Unreachable, "undecided"),
        (open("one\n"), "granted"),
        (Access::Unreachable, "granted"),
        (open("two"), "refused"),
        (open("one"), "granted"),
        (Access::Closed, "refused"),
    ] {
        inbox.set_access("job", access);
        assert_eq!(admit("job", "one").await, expected);
        assert_ne!(admit("job", "").await, "granted");
        assert_eq!(admit("other", "one").await, "refused");
    }
}
