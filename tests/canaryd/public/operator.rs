//! StatusPages in a cluster, on the chart's own roles.

use serde_json::Value;

use super::{GROUPS, Public, apps, component, page};
use crate::incidents::Proxy;
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::operator::{Release, condition, path};
use crate::support::postgres::Postgres;

const ENABLED: &[&str] = &["publicPage.enabled=true"];

fn apply_page(release: &Release, namespace: &str, fields: &str) {
    let identity = format!("name: main, namespace: {namespace}");
    (release.cluster).apply(&page(fields).replace("name: main", &identity));
}

/// Gives the status, once `Ready` has this reason for the present generation.
#[track_caller]
fn await_reason(release: &Release, namespace: &str, reason: &str) -> Value {
    let mut page = release.await_object(&path("statuspages", namespace, "main"), reason, |page| {
        page["status"]["observedGeneration"] == page["metadata"]["generation"]
            && condition(&page["status"], "Ready")["reason"] == reason
    });
    page["status"].take()
}

fn replica(release: &Release, arguments: &[&str]) -> (Daemon, Public) {
    let public = Public::new();
    let own = ["--public-listen", &public.0, "--public-page", "main"];
    (release.operator(&[&own, arguments].concat()), public)
}

#[test]
fn the_status_says_why_a_page_is_not_served_and_what_matches_nothing() {
    let Some(release) = Release::shared("pages", ENABLED) else {
        return;
    };
    let (home, tenant, proxy) = (&release.name, &release.tenant, Proxy::start());
    apply_page(&release, home, GROUPS);
    let mut deaf = release.operator(&[]);
    assert!(await_reason(&release, home, "NoListener")["path"].is_null());
    deaf.process.signal("TERM");
    deaf.process.0.wait().unwrap();

    let (_operator, public) = replica(&release, &[]);
    let status = await_reason(&release, home, "Unmatched");
    assert_eq!(
        status["unmatched"][0],
        "Shop/All: there is no Canary pages/test"
    );
    release.apply_canary(home, "test", &apps(&proxy));
    let status = await_reason(&release, home, "Served");
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_eq!(status["path"], "/pages/main/");
    public.await_states("All=operational team0=operational team1=operational team2=operational");

    apply_page(&release, tenant, GROUPS);
    await_reason(&release, tenant, "Untrusted");
    assert_eq!(public.get("/pages-tenant/main/").status, 404);

    apply_page(
        &release,
        home,
        &GROUPS.replace("label: team", "label: owner"),
    );
    let status = await_reason(&release, home, "Unmatched");
    assert!(
        status["unmatched"][0]
            .to_string()
            .contains("the label owner")
    );
    apply_page(
        &release,
        home,
        &GROUPS.replace("label: team", "label: target"),
    );
    let status = await_reason(&release, home, "Invalid");
    assert!(
        condition(&status, "Stalled")["message"]
            .to_string()
            .contains("target")
    );
    assert_eq!(public.get("/pages/main/").status, 404);

    apply_page(&release, home, GROUPS);
    await_reason(&release, home, "Served");
    release.delete(&path("statuspages", home, "main"));
    crate::support::eventually("no page", || match public.get("/").status {
        404 => Ok(()),
        status => Err(status.to_string()),
    });
}

#[test]
fn a_tenant_may_not_dial_the_public_listener() {
    let Some(release) = Release::shared("page-dial", ENABLED) else {
        return;
    };
    let (_operator, public) = replica(&release, &["--deny-network", "none"]);
    let spec = format!("steps: [{{name: get, tcp: {{address: '{}'}}}}]", public.0);
    release.apply_canary(&release.tenant, "test", &spec);
    let status = release.await_state(&release.tenant, "test", "failing");
    assert_eq!(status["steps"][0]["failures"][0]["reason"], "forbidden");
}

#[test]
fn a_replica_without_a_shared_store_shows_only_what_status_vouches_for() {
    let Some(release) = Release::shared("page-standby", ENABLED) else {
        return;
    };
    let proxy = Proxy::start();
    release.apply_canary(&release.name, "test", &apps(&proxy));
    apply_page(&release, &release.name, GROUPS);
    let _leader = replica(&release, &[]);
    release.await_state(&release.name, "test", "passing");
    let (_standby, public) = replica(&release, &[]);
    let summary = public.await_states("All=operational Teams=unknown");
    assert_eq!(summary["state"], "unknown");
    assert!(component(&summary, "All")["availability"].is_null());

    // Nothing would tell this one if the Canary's own shard had stopped.
    let (_shard, other) = replica(&release, &["--selector", "a=b"]);
    assert_eq!(
        super::states(&other.await_summary("a page", |_| true)),
        "All=unknown Teams=unknown"
    );

    proxy.answer("/1", 503);
    public.await_states("All=partialOutage Teams=unknown");
    proxy.answer("*", 503);
    public.await_states("All=outage Teams=unknown");
}

#[test]
fn a_standby_on_postgresql_shows_what_the_leader_does() {
    let (Some(release), Some(postgres)) = (
        Release::shared("page-shared", ENABLED),
        Postgres::start(None),
    ) else {
        return;
    };
    let (proxy, url) = (Proxy::start(), postgres.url());
    proxy.answer("/1", 503);
    release.apply_canary(&release.name, "test", &apps(&proxy));
    apply_page(&release, &release.name, GROUPS);
    let replicas = [(); 2].map(|()| replica(&release, &["--store", &url]));
    assert_eq!(
        replicas[1].0.metrics().value("canaryd_leader", ""),
        Some(0.0)
    );
    let starts = replicas.each_ref().map(|(_, public)| {
        public.await_states(
            "All=partialOutage team0=operational team1=partialOutage team2=operational",
        );
        let summary =
            public.await_summary("the outage", |it| component(it, "All")["outageCount"] == 1);
        component(&summary, "team1")["outages"][0]["startedAt"].clone()
    });
    assert!(
        starts[0].is_string() && starts[0] == starts[1],
        "{starts:?}"
    );
}

#[test]
fn the_operator_starts_without_the_crd_and_takes_it_up_later() {
    let Some(release) = Release::alone("page-late", &["Canary"], ENABLED) else {
        return;
    };
    let (public, proxy) = (Public::new(), Proxy::start());
    let command = release.command(&["--public-listen", &public.0]);
    let _operator = Daemon::start(retrying_soon(command));
    release.apply_canary(&release.name, "test", &apps(&proxy));
    crate::support::eventually("no page", || match public.get("/page-late/main/").status {
        404 => Ok(()),
        status => Err(status.to_string()),
    });
    (release.cluster).apply(&release.folder.canaryd(&["crds", "StatusPage"]).stdout);
    apply_page(&release, &release.name, GROUPS);
    await_reason(&release, &release.name, "Served");
    // Only `--public-page` puts one at the root: else the first that anyone applied would be there.
    let statuses = ["/page-late/main/", "/"].map(|path| public.get(path).status);
    assert_eq!(statuses, [200, 404]);
}
