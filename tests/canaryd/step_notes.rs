//! What a step that passes says of itself.

use crate::support::binary::{Folder, canary, run};
use crate::support::daemon::Daemon;

#[test]
fn a_step_says_so_when_its_condition_leaves_out_every_item() {
    let report = run(&canary(
        "- {name: none, forEach: [1, 2, 3], when: item > 5, config: {value: $(item)}}
- {name: some, forEach: [1, 2, 3], when: item > 2, config: {value: $(item)}}",
    ));
    let message = |step| report.step(step)["message"].as_str().unwrap();
    report.assert_passed(&["none", "some"]);
    assert!(message("none").contains("when left out all 3"));
    assert!(!message("some").contains("left out all"));
}

#[test]
fn a_step_says_that_the_canary_which_it_reads_is_suspended() {
    let specs = |suspend: bool| {
        let reader = "schedule: '@every 1s'\nsteps: [{name: it, config: {value: '$(lookupCanary(\"list\").out.value)'}}]";
        format!(
            "{}---\nkind: Canary\nmetadata: {{name: list}}\nspec: {{suspend: {suspend}, steps: [{{name: out, config: {{value: [a]}}}}]}}",
            canary(reader)
        )
    };
    let folder = Folder::with_spec(&specs(false));
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a pass", |report| report.ok());
    folder.write("spec.yaml", specs(true));
    let note = "Canary list is suspended, and is read as it last ran";
    let report = daemon.await_report("the note", |report| report.step("it")["message"] == note);
    assert_eq!(report.assert_ok().step("it")["stale"], false);
}
