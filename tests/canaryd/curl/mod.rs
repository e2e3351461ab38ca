//! Odd servers, each checked by canaryd and by curl. The two must agree, unless the manual has a
//! row for the difference.

mod answers;
mod handshakes;

use std::path::Path;
use std::process::Command;

use crate::support::binary::{Folder, Output, canary};
use crate::support::lab::program;
use crate::support::project::project_text;

struct Case {
    /// For a difference: words of its row in the manual.
    name: &'static str,
    url: String,
    curl_passes: bool,
    canaryd_passes: bool,
}

/// Whether curl gets a 2xx and a whole body that holds `text`.
fn passes_in_curl(curl: &Path, url: &str, text: &str, folder: &Folder) -> (bool, String) {
    let options = "--disable --silent --show-error --fail --location --max-redirs 10 --compressed --max-time 30 --noproxy * --cookie cookies --cacert root.pem --output body --write-out %{http_code}";
    folder.write("body", "");
    let mut command = Command::new(curl);
    let output = Output::of(
        command
            .args(options.split(' '))
            .arg(url)
            .env_clear()
            .current_dir(folder.path("")),
    );
    let body = std::fs::read(folder.path("body")).unwrap();
    let has_text = String::from_utf8_lossy(&body).contains(text);
    (
        output.code == 0 && output.stdout.starts_with('2') && has_text,
        output.stderr,
    )
}

/// `folder` has the roots to trust, in `root.pem`.
fn compare(cases: &[Case], text: &str, folder: &Folder) {
    let Some(curl) = program("curl") else { return };
    let step = |(index, case): (usize, &Case)| {
        format!(
            "- {{name: s{index}, timeout: 30s, http: {{url: '{}', expect: {{bodyContains: '{text}'}}}}}}\n",
            case.url
        )
    };
    folder.write(
        "spec.yaml",
        canary(&cases.iter().enumerate().map(step).collect::<String>()),
    );
    let (report, manual) = (
        folder.run(&["--ca-file", "root.pem"]),
        project_text("docs/curl.md"),
    );
    let mut faults = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let (result, name) = (report.result(&format!("s{index}")), case.name);
        let (curl_passes, error) = passes_in_curl(&curl, &case.url, text, folder);
        // Where they differ, a later curl may have come round to canaryd's verdict.
        let differs = case.curl_passes != case.canaryd_passes;
        if result["ok"] != case.canaryd_passes || (curl_passes != case.curl_passes && !differs) {
            faults.push(format!(
                "{name}: curl {curl_passes} {error:?}, canaryd {} {}",
                result["ok"], result["message"]
            ));
        }
        if differs
            && !manual
                .lines()
                .any(|row| row.starts_with('|') && row.contains(name))
        {
            faults.push(format!("docs/curl.md has no row with {name:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
