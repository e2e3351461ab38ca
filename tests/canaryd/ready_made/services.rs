//! The journey, the database and the domains, each against a server of the test's own.

use super::command;
use crate::http::proxies::tunnelling;
use crate::support::binary::{Folder, Output, assert_failed};
use crate::support::pki::Issued;
use crate::support::postgres::{self, Postgres};
use crate::support::registry::{directory, registry};
use crate::support::shop::{self, Shop};
use crate::support::web::Web;

#[test]
fn order_journey_makes_follows_and_deletes_an_order() {
    let (shop, folder) = (Shop::start(), Folder::new());
    let mut command = command(
        &folder,
        "order-journey.yaml",
        "",
        &[&format!("site={}", shop.web.url(""))],
    );
    let report = Output::of(command.env("LOGIN_PASSWORD", shop::PASSWORD)).report();
    assert_eq!(report.assert_ok().result("poll")["attempts"], 2);
    assert_eq!(shop.requests().last().unwrap(), "DELETE /orders/1");
    let refused = Output::of(command.env("LOGIN_PASSWORD", "mistyped")).report();
    assert_eq!(
        refused
            .assert_failed("login", "status", "401")
            .step("delete")["status"],
        "skipped"
    );
}

#[test]
fn postgres_passes_on_a_primary_and_measures_its_connections() {
    let (root, folder) = (Issued::root("Root"), Folder::new());
    let Some(server) = Postgres::start(Some(&root.issue(&["127.0.0.1"]))) else {
        return;
    };
    server.sql("CREATE USER probe PASSWORD 'of-the-probe'");
    let address = format!("address=127.0.0.1:{}", server.port);
    let mut command = command(&folder, "postgres.yaml", "", &[&address, "user=probe"]);
    command
        .arg("--ca-file")
        .arg(folder.write("root.pem", &root.pem));
    let report = Output::of(command.env("PGPASSWORD", "of-the-probe")).report();
    let used = &report.assert_ok().result("answers")["details"]["metrics"][0]["value"];
    assert!((0.01..0.05).contains(&used.as_f64().unwrap()), "{used}");
    let refused = Output::of(command.env("PGPASSWORD", postgres::PASSWORD)).report();
    refused.assert_failed("answers", "status", "28P01");
}

#[test]
fn domains_finds_the_one_that_ends_and_warns_of_the_next() {
    let (root, registry, folder) = (Issued::root("Root"), registry(), Folder::new());
    let iana = Web::https(directory(&registry), &root.issue(&["data.iana.org"]));
    let (proxy, _) = tunnelling(iana.address);
    let mut command = command(
        &folder,
        "domains.yaml",
        "",
        &["domains=[in20.test, in3.test, www.in90.test]"],
    );
    command
        .arg("--ca-file")
        .arg(folder.write("root.pem", &root.pem));
    let report = Output::of(command.env("HTTPS_PROXY", proxy.address.to_string())).report();
    let [soon, short, long] = report.results("registered") else {
        panic!("{:#}", report.0)
    };
    assert_eq!([&soon["state"], &long["state"]], ["degraded", "up"]);
    assert_failed(short, "expiry", "at least 7d");
}
