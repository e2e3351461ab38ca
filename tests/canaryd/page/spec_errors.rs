//! Files that do not load, on the page and in the API.

use serde_json::Value;

use super::{await_heading, await_words};
use crate::incidents::get_json;
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;

const FLEET: &str = "
kind: TargetCluster
metadata: {name: paris}
---
kind: PluginPreset
metadata: {name: store}
spec:
  plugin:
    optionValues: [{name: size, value: 1}]
";

/// Waits until `errors` has one for each place, and gives the answer.
#[track_caller]
fn await_errors(daemon: &Daemon, route: &str, places: &[&str]) -> Value {
    eventually(&format!("errors at {places:?}"), || {
        let answer = get_json(daemon, route);
        let errors = answer["errors"].as_array().cloned().unwrap_or_default();
        let is_at = |(error, place): (&Value, &&str)| error.as_str().unwrap().starts_with(place);
        match errors.len() == places.len() && errors.iter().zip(places).all(is_at) {
            true => Ok(answer),
            false => Err(answer.to_string()),
        }
    })
}

#[test]
fn each_error_has_its_file_and_line_and_nothing_of_that_file_is_green() {
    let folder = Folder::new();
    folder.write("specs/canary.yaml", canary("- {name: a, assert: [true]}"));
    folder.write("specs/fleet.yaml", FLEET);
    let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    folder.write("objects.yaml", object);
    let daemon = Daemon::start(folder.command(&["serve", "specs", "--objects", "objects.yaml"]));
    await_heading(&daemon, "All Canaries passing");

    folder.write("specs/fleet.yaml", FLEET.replace("value:", "valeu:"));
    folder.write("specs/new.yaml", "kind: Canary\n  : [");
    folder.write("objects.yaml", "a: [");
    let places = ["specs/fleet.yaml:9:", "specs/new.yaml:2:", "objects.yaml:"];
    let report = await_errors(&daemon, "/api/v1/canaries", &places);
    assert_eq!(report["ok"], false);
    let plugins = await_errors(&daemon, "/api/v1/plugins", &places);
    assert_eq!(plugins["ok"], false);
    for entry in [&plugins["plugins"], &plugins["presets"]].map(|it| &list(it)[0]) {
        assert_eq!(entry["ok"], false);
        assert!(entry["error"].as_str().unwrap().starts_with(places[0]));
    }
    assert_eq!(await_heading(&daemon, "A spec does not load"), "warn");
    let html = await_words(&daemon, "/", "Last good values");
    for place in ["fleet.yaml:9:", "new.yaml:2:", "objects.yaml:"] {
        assert!(html.contains(place), "{place} in {html}");
    }
    assert!(!html.contains("Resolved"), "{html}");

    folder.write("specs/fleet.yaml", FLEET);
    folder.write("objects.yaml", object);
    std::fs::remove_file(folder.path("specs/new.yaml")).unwrap();
    await_heading(&daemon, "All Canaries passing");
    assert_eq!(await_errors(&daemon, "/api/v1/plugins", &[])["ok"], true);
}
