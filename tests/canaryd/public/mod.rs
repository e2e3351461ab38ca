//! StatusPages, and the listener that serves them to anyone.

mod files;
mod history;
mod leaks;
mod listener;
mod look;
mod operator;
mod states;

use http::{HeaderMap, Method};
use serde_json::Value;

use crate::incidents::Proxy;
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::{eventually, runtime};

/// Of six apps, 0 and 3 are `team0`'s, 1 and 4 `team1`'s, and 2 and 5 `team2`'s.
fn apps(proxy: &Proxy) -> String {
    format!("schedule: '@every 1s'\nsteps:\n- {}\n", proxy.step(6, ""))
}

/// A StatusPage called `main`. `fields` go beside its title.
fn page(fields: &str) -> String {
    format!(
        "---\napiVersion: canaryd.dev/v1\nkind: StatusPage\nmetadata: {{name: main}}\nspec: {{title: Shop, {fields}}}\n"
    )
}

/// The components `All`, `team0`, `team1` and `team2`.
const GROUPS: &str = "groups: [{name: Shop, components: [{name: All, canary: test}]}, \
    {name: Teams, componentsFrom: {canary: test, label: team}}]";

fn folder_with(proxy: &Proxy) -> Folder {
    Folder::with_spec(&(canary(&apps(proxy)) + &page(GROUPS)))
}

/// The address of a public listener.
struct Public(String);

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl Public {
    fn new() -> Public {
        Public(format!("127.0.0.1:{}", free_port()))
    }

    fn serve(folder: &Folder, arguments: &[&str]) -> (Daemon, Public) {
        let public = Public::new();
        let arguments = [&["--public-listen", &public.0], arguments].concat();
        (Daemon::serve(folder, &arguments), public)
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.0)
    }

    fn get(&self, path: &str) -> Answer {
        self.request(Method::GET, path)
    }

    fn request(&self, method: Method, path: &str) -> Answer {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.redirect(reqwest::redirect::Policy::none());
        runtime().block_on(async {
            let request = client.build().unwrap().request(method, self.url(path));
            let response = request.send().await.unwrap();
            Answer {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                body: response.text().await.unwrap(),
            }
        })
    }

    /// That of the page at `/`, or null.
    fn summary(&self) -> Value {
        serde_json::from_str(&self.get("/summary.json").body).unwrap_or_default()
    }

    #[track_caller]
    fn await_summary(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || match self.summary() {
            summary if summary.is_object() && condition(&summary) => Ok(summary),
            summary if summary.is_object() => Err(format!("{}\n{summary}", states(&summary))),
            _ => Err("no page".into()),
        })
    }

    /// `expected` is as `NAME=STATE NAME=STATE`.
    #[track_caller]
    fn await_states(&self, expected: &str) -> Value {
        self.await_summary(expected, |summary| states(summary) == expected)
    }
}

fn components(summary: &Value) -> impl Iterator<Item = &Value> {
    (list(&summary["groups"]).iter()).flat_map(|group| list(&group["components"]))
}

#[track_caller]
fn component<'a>(summary: &'a Value, name: &str) -> &'a Value {
    components(summary).find(|it| it["name"] == name).unwrap()
}

fn states(summary: &Value) -> String {
    let pair = |it: &Value| format!("{}={}", it["name"], it["state"]).replace('"', "");
    Vec::from_iter(components(summary).map(pair)).join(" ")
}

/// So that the first render, which is kept for five seconds, has results.
#[track_caller]
fn await_first_runs(daemon: &Daemon) {
    daemon.await_report("the first runs", |report| {
        (list(&report.0["canaries"]).iter()).all(|it| it["state"] != "pending")
    });
}
