//! An output file is always whole: the old one or the new one.

use std::process::Stdio;

use crate::support::binary::{Folder, Report, canary};
use crate::support::isolated::isolated;
use crate::support::lab::Process;
use crate::support::pool::busy_core;

fn writing(times: usize) -> Folder {
    Folder::with_spec(&canary(&format!(
        "
params: [{{name: letter, value: a}}]
steps: [{{name: write, config: {{value: $(params.letter * {times}), file: out/value.txt}}}}]"
    )))
}

#[test]
fn a_full_disk_fails_the_step_and_leaves_the_last_output_and_no_litter() {
    let folder = writing(40_000);
    let script = r#"
mkdir out; mount -t tmpfs -o size=64k tmpfs out
"$@" run spec.yaml >/dev/null
"$@" run spec.yaml --param letter=b -o json || cp -r out kept"#;
    let Some(output) = isolated(&folder, script) else {
        return;
    };
    let report = Report(serde_json::from_str(&output.stdout).expect(&output.stderr));
    report.assert_failed("write", "unavailable", "value.txt: No space left on device");
    assert_eq!(std::fs::read_dir(folder.path("kept")).unwrap().count(), 1);
    assert_eq!(
        std::fs::read(folder.path("kept/value.txt")).unwrap(),
        [b'a'; 40_000]
    );
}

#[test]
fn a_kill_in_the_middle_of_a_write_leaves_the_last_output() {
    let _core = busy_core();
    const SIZE: usize = 20_000_000;
    let folder = writing(SIZE);
    let has_draft = || std::fs::read_dir(folder.path("out")).unwrap().count() > 1;
    // A write may end before the signal arrives, so this tries until one is caught.
    let was_caught = (0..20).any(|_| {
        let old = vec![b'o'; SIZE];
        folder.write("out/value.txt", &old);
        let mut command = folder.command(&["run", "spec.yaml"]);
        let mut process = Process::start(command.stdout(Stdio::null()));
        while !has_draft() && process.0.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        drop(process);
        let expected = if has_draft() { old } else { vec![b'a'; SIZE] };
        assert!(std::fs::read(folder.path("out/value.txt")).unwrap() == expected);
        has_draft()
    });
    assert!(was_caught);
    assert_eq!(folder.canaryd(&["run", "spec.yaml"]).code, 0);
    assert!(std::fs::read(folder.path("out/value.txt")).unwrap() == vec![b'a'; SIZE]);
}
