//! What a step that passes says of itself.

use crate::support::binary::{canary, run};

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
