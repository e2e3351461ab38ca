//! `ulimit -f` fails a write, and does not end the process.

use crate::support::binary::{Folder, Output, canary};

#[test]
fn an_output_past_the_limit_fails_its_step_and_leaves_the_old_file() {
    let folder = Folder::with_spec(&canary(
        "- {name: write, config: {value: $('a' * 100000), file: out/value.txt}}
- {name: other, config: {value: 1}}",
    ));
    let old = folder.write("out/value.txt", "old");
    let arguments = ["run", "spec.yaml", "-o", "json"];
    Output::of(&mut folder.command_in_shell(r#"ulimit -f 8; exec "$@""#, &arguments))
        .report()
        .assert_failed("write", "unavailable", "File too large")
        .assert_passed(&["other"]);
    assert_eq!(std::fs::read_to_string(old).unwrap(), "old");
    assert_eq!(std::fs::read_dir(folder.path("out")).unwrap().count(), 1);
}
