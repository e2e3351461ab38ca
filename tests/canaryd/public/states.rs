//! What a component's state is made from.

use super::{Public, apps, await_first_runs, component, components, page};
use crate::incidents::Proxy;
use crate::support::binary::{Folder, canary, list};

#[test]
fn a_component_follows_its_targets_and_is_never_green_without_them() {
    let proxy = Proxy::start();
    for path in ["/0", "/1", "/4"] {
        proxy.answer(path, 503);
    }
    let url = proxy.url();
    let steps = format!(
        "- {{name: slow, http: {{url: '{url}'}}, warn: {{assert: [result.status == 1]}}}}
- {{name: off, http: {{url: '{url}'}}, when: 'false'}}
- {{name: none, forEach: '[1]', when: item == 2, http: {{url: '{url}'}}}}
- {{name: fails, http: {{url: '{url}0'}}}}
- {{name: skipped, needs: [fails], http: {{url: '{url}'}}}}
- {{name: unrendered, http: {{url: '{url}$(slow.headers.absent)'}}}}
"
    );
    let resting = canary(&format!("suspend: true\n{}", apps(&proxy)));
    let spec = [
        canary(&(apps(&proxy) + &steps)),
        format!("---\n{}", resting.replace("name: test", "name: resting")),
        page(
            "groups: [{name: Teams, componentsFrom: {canary: test, label: team}},
              {name: Nobody, componentsFrom: {canary: test, label: owner}},
              {name: Other, components: [
                {name: One, canary: default/test, labels: {team: team0, target: app3}},
                {name: Slow, canary: test, step: slow},
                {name: Off, canary: test, step: off},
                {name: Empty, canary: test, step: none},
                {name: Skipped, canary: test, step: skipped},
                {name: Unrendered, canary: test, step: unrendered},
                {name: Resting, canary: resting},
                {name: NoLabel, canary: test, labels: {team: team9}},
                {name: NoStep, canary: test, step: absent},
                {name: NoCanary, canary: absent}]}]",
        ),
    ];
    let folder = Folder::with_spec(&spec.concat());
    let (daemon, public) = Public::serve(&folder, &[]);
    await_first_runs(&daemon);
    let summary = public.await_states(
        "team0=partialOutage team1=outage team2=operational Nobody=unknown One=operational \
         Slow=degraded Off=paused Empty=unknown Skipped=unknown Unrendered=unknown Resting=paused \
         NoLabel=unknown NoStep=unknown NoCanary=unknown",
    );
    assert_eq!(summary["state"], "partialOutage");
    let nothing = component(&summary, "NoCanary");
    assert!(nothing["availability"].is_null() && nothing["knownShare"] == 0.0);
    assert_eq!(list(&nothing["days"]).len(), 90);
    assert!(
        list(&nothing["days"])
            .iter()
            .all(|it| it["state"] == "unknown")
    );
}

#[test]
fn components_past_the_limit_are_counted_and_hide_no_outage() {
    let spec = "steps: [{name: each, forEach: range(150), target: $(item), labels: {app: 'app$(item)'}, assert: [item != 99]}]";
    let groups = "groups: [{name: Apps, componentsFrom: {canary: test, label: app}}]";
    let folder = Folder::with_spec(&(canary(spec) + &page(groups)));
    let (daemon, public) = Public::serve(&folder, &[]);
    await_first_runs(&daemon);
    let summary = public.await_summary("an outage", |it| it["state"] == "partialOutage");
    assert_eq!(components(&summary).count(), 100);
    assert_eq!(summary["groups"][0]["omitted"], 50);
    assert_eq!(component(&summary, "app99")["state"], "outage");
    assert!(public.get("/").body.contains("50 more are not shown"));
}

#[test]
fn a_lookup_that_works_does_not_make_up_for_a_site_that_does_not() {
    let proxy = Proxy::start();
    proxy.answer("*", 503);
    let spec = format!(
        "- {{name: found, kubernetesResource: {{kind: ConfigMap}}}}\n- {{name: get, http: {{url: '{}'}}}}",
        proxy.url()
    );
    let groups = "groups: [{name: Shop, components: [{name: Site, canary: test}, {name: Lookup, canary: test, step: found}]}]";
    let folder = Folder::with_spec(&(canary(&spec) + &page(groups)));
    folder.write(
        "objects.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}",
    );
    let (_daemon, public) = Public::serve(&folder, &["--objects", "objects.yaml"]);
    public.await_states("Site=outage Lookup=operational");
    public.await_summary("their history", |summary| {
        component(summary, "Site")["availability"] == 0.0
            && component(summary, "Lookup")["availability"] == 1.0
    });
}
