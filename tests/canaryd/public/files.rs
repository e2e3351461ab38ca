//! A StatusPage in files. `tests/cases/invalid/status-page.yaml` has its errors.

use super::{GROUPS, Public, apps, folder_with, page};
use crate::incidents::Proxy;
use crate::support::binary::{Folder, canary};

#[test]
fn what_the_files_lack_is_a_warning_and_run_passes_the_page_over() {
    let proxy = Proxy::start();
    let groups = "groups: [{name: Shop, componentsFrom: {canary: test, label: taem}, components: [
        {name: A, canary: tset}, {name: B, canary: test, step: got}]}]";
    let folder = Folder::with_spec(&(canary(&apps(&proxy)) + &page(groups)));
    let output = folder.canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 0, "{output:?}");
    for words in [
        r#"warning: these files have no Canary default/tset, did you mean "default/test"?"#,
        r#"warning: Canary default/test has no step "got", did you mean "get"?"#,
        r#"warning: Canary default/test sets no label "taem", did you mean "team"?"#,
    ] {
        assert!(output.stderr.contains(words), "{}", output.stderr);
    }
    folder.run(&[]).assert_ok();
    let sound = folder_with(&proxy).canaryd(&["validate", "spec.yaml"]);
    assert_eq!((sound.code, &*sound.stderr), (0, ""));
}

#[test]
fn each_limit_is_refused_by_name() {
    let many = |count: usize, item: &str| {
        let items = (0..count).map(|index| item.replace('#', &index.to_string()));
        Vec::from_iter(items).join(", ")
    };
    let component = "{name: c#, canary: test}";
    let group = "{name: g#, components: [{name: c, canary: test}]}";
    let (notice, link) = (
        "{title: t, from: 2027-01-01}",
        "{name: l, url: 'https://a.test'}",
    );
    for (fields, words) in [
        (
            format!("groups: [{}]", many(21, group)),
            "at most 20 groups",
        ),
        (
            format!(
                "groups: [{{name: g, components: [{}]}}]",
                many(101, component)
            ),
            "at most 100 components",
        ),
        (
            format!("{GROUPS}, notices: [{}]", many(101, notice)),
            "at most 100 notices",
        ),
        (
            format!("{GROUPS}, links: [{}]", many(11, link)),
            "at most 10 links",
        ),
        (
            format!("{GROUPS}, description: {}", "x".repeat(4001)),
            "over the limit of 4000",
        ),
        ("groups: []".into(), "at least one group"),
    ] {
        let output = Folder::with_spec(&page(&fields)).canaryd(&["validate", "spec.yaml"]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{words}: {output:?}"
        );
    }
}

#[test]
fn an_edit_takes_effect_and_a_bad_one_leaves_the_last_good_page() {
    let folder = Folder::with_spec(&page(GROUPS));
    let (daemon, public) = Public::serve(&folder, &[]);
    assert_eq!(public.summary()["title"], "Shop");
    folder.write(
        "spec.yaml",
        page(GROUPS).replace("title: Shop", "title: Store"),
    );
    public.await_summary("the new title", |it| it["title"] == "Store");

    folder.write(
        "spec.yaml",
        page(GROUPS).replace("label: team", "label: target"),
    );
    crate::support::eventually("the error", || match daemon.log() {
        log if log.contains("keep their last good specs") => Ok(()),
        log => Err(log),
    });
    assert_eq!(public.summary()["title"], "Store");

    folder.write("spec.yaml", canary("- {name: sure, assert: ['true']}"));
    crate::support::eventually("no page", || match public.get("/default/main/").status {
        404 => Ok(()),
        status => Err(status.to_string()),
    });
}
