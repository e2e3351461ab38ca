//! What the public listener answers, and what it does not.

use std::collections::BTreeSet;
use std::net::TcpStream;

use http::Method;
use jiff::Timestamp;

use super::{GROUPS, Public, page};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;

#[test]
fn it_needs_no_token_and_has_none_of_the_staffs_routes() {
    let folder = Folder::with_spec(&page(GROUPS));
    folder.write("token", "sesame");
    let (daemon, public) = Public::serve(&folder, &["--auth-token-file", "token"]);
    assert_eq!(daemon.get("/").0, 401);
    for (file, r#type) in [
        ("", "text/html"),
        ("summary.json", "application/json"),
        ("feed.atom", "application/atom+xml"),
    ] {
        for root in ["/", "/default/main/"] {
            let answer = public.get(&format!("{root}{file}"));
            let header = |name: &str| answer.headers[name].to_str().unwrap().to_owned();
            assert_eq!(answer.status, 200, "{root}{file}");
            assert!(header("content-type").starts_with(r#type));
            assert_eq!(header("x-content-type-options"), "nosniff");
            let policy = header("content-security-policy");
            assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        }
    }
    for path in [
        "/metrics",
        "/healthz",
        "/readyz",
        "/api/v1/canaries",
        "/api/v1/availability",
        "/badge/default/test.svg",
        "/default/",
        "/default/other/",
        "/default/main/metrics",
        "/default/main/summary.json/",
        "/%ff/%00/",
    ] {
        let answer = public.get(path);
        let expected = (404, "There is no such page.\n");
        assert_eq!((answer.status, &*answer.body), expected, "{path}");
    }
    assert_eq!(public.request(Method::POST, "/").status, 405);

    // Nothing starts at the root, so all of it holds behind a path prefix.
    let moved = public.get("/default/main");
    assert_eq!(moved.status, 308);
    assert_eq!(moved.headers["location"], "main/");
    let both = public.get("/").body + &public.get("/feed.atom").body;
    assert!(both.contains(r#"href="feed.atom""#) && !both.contains(r#"href="/"#));
}

#[test]
fn of_several_pages_only_a_named_one_is_at_the_root() {
    let other = page(GROUPS).replace("name: main", "name: other, namespace: blog");
    let folder = Folder::with_spec(&(page(GROUPS) + &other.replace("title: Shop", "title: Blog")));
    let (_daemon, public) = Public::serve(&folder, &[]);
    let statuses = ["/", "/default/main/", "/blog/other/"].map(|path| public.get(path).status);
    assert_eq!(statuses, [404, 200, 200]);

    let (public, mut command) = (Public::new(), folder.command(&["serve", "spec.yaml"]));
    command.env("CANARYD_PUBLIC_LISTEN", &public.0);
    command.env("CANARYD_PUBLIC_PAGE", "blog/other");
    let _daemon = Daemon::start(command);
    assert_eq!(public.summary()["title"], "Blog");

    let (daemon, public) = Public::serve(&folder, &["--public-page", "mian"]);
    assert_eq!(public.get("/").status, 404);
    crate::support::eventually("a warning", || match daemon.log() {
        log if log.contains("--public-page names default/mian") => Ok(()),
        log => Err(log),
    });
}

#[test]
fn a_crowd_shares_its_renders_and_leaves_the_staff_their_listener() {
    let folder = Folder::with_spec(&page(GROUPS));
    let public = Public::new();
    let arguments = ["serve", "spec.yaml", "--public-listen", &public.0];
    let daemon = Daemon::start(folder.command_in_shell(r#"ulimit -n 200; exec "$@""#, &arguments));
    let idle = Vec::from_iter((0..300).map(|_| TcpStream::connect(&public.0).unwrap()));
    assert_eq!(daemon.get("/healthz").0, 200);

    let rendered_at = || -> Timestamp {
        let summary = public.summary();
        summary["updatedAt"].as_str().unwrap().parse().unwrap()
    };
    let times: BTreeSet<_> = std::thread::scope(|scope| {
        let clients = [(); 8].map(|()| scope.spawn(|| [(); 5].map(|()| rendered_at())));
        (clients.into_iter().flat_map(|it| it.join().unwrap())).collect()
    });
    let times = Vec::from_iter(times);
    let is_apart = |pair: &[Timestamp]| pair[0].duration_until(pair[1]).as_secs() >= 5;
    assert!(times.windows(2).all(is_apart), "{times:?}");
    drop(idle);
}
