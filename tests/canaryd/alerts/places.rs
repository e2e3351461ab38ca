//! One Canary in three places, scraped as one job.

use serde_json::json;

use super::monitor;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::web::{Web, answering};

const PLACES: [&str; 3] = ["eu", "us", "asia"];

/// A daemon, and the site as it looks from there.
struct Place {
    daemon: Daemon,
    site: Option<Web>,
    _folder: Folder,
}

impl Place {
    fn start(name: &str) -> Place {
        let site = Web::http(answering(200, ""));
        let http = format!("{{url: 'http://shop.test/', address: '{}'}}", site.address);
        let folder = Folder::with_spec(&canary(&format!(
            "schedule: '@every 1s'\nsteps: [{{name: get, target: shop, labels: {{team: team-1}}, http: {http}}}]"
        )));
        Place {
            daemon: Daemon::serve(&folder, &["--location", name]),
            site: Some(site),
            _folder: folder,
        }
    }
}

#[test]
fn a_healthy_region_hides_neither_two_that_fail_nor_its_own_death() {
    let [mut eu, mut us, asia] = PLACES.map(Place::start);
    let targets = [&eu, &us, &asia].into_iter().zip(PLACES);
    let targets = targets.map(|(place, name)| (&place.daemon, json!({"region": name})));
    let Some((prometheus, alertmanager)) = monitor(&Vec::from_iter(targets)) else {
        return;
    };
    (eu.site, us.site) = (None, None);
    let firing = |selector: &str| format!("ALERTS{{alertstate='firing', {selector}}}");
    prometheus.await_series(
        &firing("alertname='CanarydCheckFailing', region=~'eu|us'"),
        2,
    );
    prometheus.await_series("canaryd:step_availability:ratio{region=~'eu|us'} == 0", 2);
    prometheus.await_series(&firing("region='asia', severity='critical'"), 0);
    alertmanager.await_delivery("team-1-pager firing CanarydCheckFailing");

    drop(asia);
    alertmanager.await_delivery("platform-pager firing CanarydDown");
    assert_eq!(
        alertmanager.first_alert("platform-pager")["labels"],
        json!({"alertname": "CanarydDown", "severity": "critical", "job": "canaryd", "region": "asia"})
    );
    prometheus.assert_rules_healthy();
}

#[test]
fn in_the_vote_one_location_warns_two_page_once_and_too_few_are_reported() {
    let [mut eu, mut us, asia] = PLACES.map(Place::start);
    let targets = [&eu, &us, &asia].into_iter().zip(PLACES);
    let targets = targets.map(|(place, name)| (&place.daemon, json!({"location": name})));
    let Some((prometheus, alertmanager)) = monitor(&Vec::from_iter(targets)) else {
        return;
    };
    let pages = || {
        Vec::from_iter(
            alertmanager
                .deliveries()
                .into_iter()
                .filter(|line| line.contains("pager")),
        )
    };
    eu.site = None;
    alertmanager.await_delivery("team-1-chat firing CanarydFailingInOneLocation");
    assert_eq!(pages(), [""; 0]);

    us.site = None;
    alertmanager.await_delivery("team-1-chat resolved CanarydFailingInOneLocation");
    assert_eq!(
        pages(),
        ["team-1-pager firing CanarydFailingInSeveralLocations"]
    );
    let page = alertmanager.first_alert("team-1-pager");
    let summary = page["annotations"]["summary"].as_str().unwrap();
    assert!(
        summary.contains("first in eu") && summary.contains("refused"),
        "{summary}"
    );

    // With no vote to stand in for it, the last location pages by itself.
    drop((us, asia));
    alertmanager.await_delivery("platform-chat firing CanarydTooFewLocations");
    alertmanager.await_delivery("team-1-pager firing CanarydCheckFailing");
    prometheus.assert_rules_healthy();
}
