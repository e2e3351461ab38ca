//! The whole process stands still for longer than a check's timeout.

use std::sync::mpsc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::web::Raw;

#[test]
fn targets_in_flight_are_tried_again_after_a_stop() {
    let (sender, arrivals) = mpsc::channel();
    let count = std::sync::atomic::AtomicUsize::new(0);
    // The first connection of each check gets no answer, as if the server had given up on it.
    let server = Raw::start(move |mut stream| {
        let is_first = count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 3;
        sender.send(()).ok();
        async move {
            stream.read_u8().await?;
            if !is_first {
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
            }
            stream.read_to_end(&mut Vec::new()).await
        }
    });
    let address = server.address;
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@yearly'\nsteps: [{{name: it, forEach: range(3), timeout: 4s, http: {{url: '{address}/$(item)'}}}}]"
    )));
    let daemon = Daemon::spawn(folder.command(&["serve", "spec.yaml"]));
    for _ in 0..3 {
        arrivals.recv_timeout(Duration::from_secs(90)).unwrap();
    }
    daemon.process.signal("STOP");
    std::thread::sleep(Duration::from_millis(4_500));
    daemon.process.signal("CONT");

    let report = daemon.await_report("a run", |report| !report.step("it").is_null());
    for result in report.assert_ok().results("it") {
        assert_eq!(result["attempts"], 1);
    }
}
