//! `/probe` and `import` of blackbox_exporter's files.

mod agreement;
mod import;
mod newer;
mod routes;

use std::collections::BTreeMap;
use std::process::Command;

use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::runtime;

/// Each series as `name{a="1",b="2"}`, with its labels in order.
type Series = BTreeMap<String, f64>;

fn folder_with(modules: &str) -> Folder {
    let folder = Folder::new();
    let indented = String::from_iter(modules.trim().lines().map(|line| format!("  {line}\n")));
    folder.write("modules.yml", format!("modules:\n{indented}"));
    folder
}

fn command(folder: &Folder, arguments: &[&str]) -> Command {
    folder.command(&[&["serve", "--blackbox-config", "modules.yml"], arguments].concat())
}

fn serve(modules: &str) -> (Daemon, Folder) {
    let folder = folder_with(modules);
    (Daemon::start(command(&folder, &[])), folder)
}

fn ask(port: u16, method: http::Method, path: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let mut request = client
        .build()
        .unwrap()
        .request(method, format!("http://127.0.0.1:{port}{path}"));
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    runtime().block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

/// `module` may go on with further parameters.
fn path(module: &str, target: &str) -> String {
    let target = String::from_iter(url::form_urlencoded::byte_serialize(target.as_bytes()));
    format!("/probe?target={target}&module={module}")
}

#[track_caller]
fn probe(port: u16, module: &str, target: &str) -> Series {
    let (status, text) = ask(port, http::Method::GET, &path(module, target), &[]);
    assert_eq!(status, 200, "{module} on {target}: {text}");
    parse(&text)
}

fn parse(text: &str) -> Series {
    let label = regex::Regex::new(r#"\w+="(?:[^"\\]|\\.)*""#).unwrap();
    let series = |line: &str| {
        let (whole, value) = line.rsplit_once(' ').unwrap();
        let (name, labels) = whole.split_once('{').unwrap_or((whole, ""));
        let mut labels = Vec::from_iter(label.find_iter(labels).map(|it| it.as_str()));
        labels.sort_unstable();
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", labels.join(","))
        };
        (format!("{name}{labels}"), value.parse().unwrap())
    };
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(series)
        .collect()
}

#[track_caller]
fn assert_has(series: &Series, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        assert_eq!(series.get(*name), Some(value), "{name} in {series:#?}");
    }
}
