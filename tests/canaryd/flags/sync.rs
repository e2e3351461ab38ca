//! The sync service of `serve`, message by message.

use serde_json::json;
use tonic::Code;

use super::{Served, await_clients};
use crate::support::binary::Folder;
use crate::support::flags::{Call, Client, Dependency, flag_step};
use crate::support::lab::free_port;

#[test]
fn a_client_hears_of_each_change_to_its_flags_and_of_nothing_else() {
    let (database, other) = (Dependency::up(), Dependency::up());
    let others = other.canary("blog", "other", "");
    let spec = |steps: &str| database.canary("shop", "db", steps) + &others;
    let served = Served::start(&spec("{name: plain, config: {value: 1}}"));
    let client = Client::to(served.port);
    let (mut shop, mut blog) = (client.sync("shop"), client.sync("blog"));
    assert_eq!(shop.receive().0, json!({"shop/db": true}));
    assert_eq!(blog.receive().0, json!({"blog/other": true}));

    other.answer(503);
    assert_eq!(blog.receive().0, json!({"blog/other": false}));
    database.await_requests(database.web.requests().len() + 2);
    database.answer(503);
    assert_eq!(shop.receive().0, json!({"shop/db": false}));

    let write = |text: String| served.folder.write("spec.yaml", text);
    write(spec(&flag_step("pool", "[a]")));
    let pool = json!({"items": ["a"]});
    assert_eq!(
        shop.receive().0,
        json!({"shop/db": false, "shop/db/pool": pool})
    );
    write(spec(&flag_step("pool", "[a]")).replacen("spec:", "spec:\n  suspend: true", 1));
    assert_eq!(shop.receive().0, json!({"shop/db/pool": pool}));
    write(others.clone());
    assert_eq!(shop.receive().0, json!({}));
}

#[test]
fn a_selector_picks_namespaces_and_canaries() {
    let up = Dependency::up();
    let spec = [("a", "x"), ("a", "xy"), ("ab", "x"), ("b", "x")]
        .map(|(namespace, name)| up.canary(namespace, name, ""));
    let served = Served::start(&spec.concat());
    let client = Client::to(served.port);
    let all = ["a/x", "a/xy", "ab/x", "b/x"];
    for (selector, keys) in [
        ("", &all[..]),
        ("a/x,*", &all),
        ("a", &all[..2]),
        ("a/x", &all[..1]),
        (" b , a/x,", &["a/x", "b/x"]),
        ("a/x,a,a", &all[..2]),
        ("c,a/z", &[]),
    ] {
        assert_eq!(client.fetch(selector).keys(), keys, "{selector}");
    }
    let both = client
        .request("SyncFlags", "a")
        .header("flagd-selector", "b");
    assert_eq!(Call::start(both).receive().keys(), ["b/x"]);
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let served = Served::start(&Dependency::up().canary("a", "x", ""));
    let client = Client::to(served.port);
    let sync = |selector: &str| client.request("SyncFlags", selector);
    let sending = |body: &[u8]| sync("").body(body.to_vec());
    let invalid = Code::InvalidArgument;
    for (request, code, words) in [
        (sync("a,Shop"), invalid, "\"Shop\" in the selector"),
        (sync("a/x/step"), invalid, "NAMESPACE/NAME"),
        (sync("a/"), invalid, "NAMESPACE/NAME"),
        (sync("flagSetId=é"), invalid, "flagSetId=é"),
        (sending(b""), invalid, "one whole"),
        (sending(b"\0\xff\xff\xff\xff"), invalid, "one whole"),
        (sending(b"\0\0\0\0\x01\xff"), invalid, "decode"),
        (sending(b"\x01\0\0\0\0"), Code::Unimplemented, "compressed"),
        (sending(&[0; 65_537]), Code::ResourceExhausted, "65536"),
        (
            client.request("Resolve", ""),
            Code::Unimplemented,
            "in-process",
        ),
    ] {
        let status = Call::start(request).status();
        assert!(
            status.code() == code && status.message().contains(words),
            "{words}: {status}"
        );
    }
    assert_eq!(client.fetch("a").keys(), ["a/x"]);
}

#[test]
fn at_the_start_a_client_waits_for_the_first_runs_of_its_own_canaries_only() {
    let (quick, slow, late) = (Dependency::up(), Dependency::up(), Dependency::up());
    slow.hang();
    late.hang();
    let resting = quick
        .canary("shop", "resting", "")
        .replace("spec:", "spec:\n  suspend: true");
    let kept = quick.canary("shop", "quick", "") + &slow.canary("shop", "slow", "") + &resting;
    let served = Served::start(&(kept.clone() + &late.canary("blog", "doomed", "")));
    let client = Client::to(served.port);
    let (mut shop, mut blog) = (client.sync("shop"), client.sync("blog"));
    assert_eq!(client.fetch("shop/quick").0, json!({"shop/quick": true}));

    // Neither a Canary that has gone nor one that came later is waited for.
    served
        .folder
        .write("spec.yaml", kept + &late.canary("shop", "late", ""));
    assert_eq!(blog.receive().0, json!({}));
    slow.answer(503);
    assert_eq!(
        shop.receive().0,
        json!({"shop/quick": true, "shop/slow": false})
    );
}

#[test]
fn a_value_too_large_fails_its_step_and_the_last_good_one_stays() {
    let up = Dependency::up();
    let spec = |bytes| up.canary("a", "x", &flag_step("text", &"z".repeat(bytes)));
    let served = Served::start(&spec(32_000));
    let mut call = Client::to(served.port).sync("");
    let good = "z".repeat(32_000);
    assert_eq!(call.receive().0, json!({"a/x": true, "a/x/text": good}));
    served.folder.write("spec.yaml", spec(33_000));
    assert_eq!(call.receive().0, json!({"a/x": false, "a/x/text": good}));
    served.daemon.report().assert_failed("text", "limit", "32");
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody_and_skips_to_the_latest() {
    const VERSIONS: u64 = 8;
    let up = Dependency::up();
    let padding = (0..8).map(|index| flag_step(&format!("p{index}"), &"z".repeat(30_000)));
    let padding = up.canary("a", "padding", &padding.collect::<String>());
    let spec = |version: u64| up.canary("a", "x", &flag_step("n", &version.to_string())) + &padding;
    let served = Served::start(&spec(0));
    let [mut stalled, mut reading] = [(); 2].map(|()| Client::to(served.port).sync(""));
    for version in 0..=VERSIONS {
        served.folder.write("spec.yaml", spec(version));
        assert_eq!(reading.receive().0["a/x/n"], version);
    }
    let backlog = std::iter::repeat_with(|| stalled.receive());
    let backlog = backlog.take_while(|flags| flags.0["a/x/n"] != VERSIONS);
    assert!(backlog.count() <= 3);

    await_clients(&served.daemon, 2);
    drop((stalled, reading));
    await_clients(&served.daemon, 0);
}

#[test]
fn flags_too_many_for_a_client_are_logged() {
    let steps = (0..14).map(|index| flag_step(&format!("p{index}"), "\"$('z' * 32000)\""));
    let (up, steps) = (Dependency::up(), steps.collect::<String>());
    let spec = (0..10).map(|index| up.canary("big", &format!("c{index}"), &steps));
    let served = Served::start(&spec.collect::<String>().replace("@every 1s", "@yearly"));
    let client = Client::to(served.port);
    assert_eq!(client.fetch("big/c0").keys().len(), 15);
    assert!(!served.daemon.log().contains("4 MiB"));
    assert_eq!(client.fetch("big").keys().len(), 150);
    assert!(served.daemon.log().contains("4 MiB"));
}

#[test]
fn a_flags_port_in_use_stops_the_daemon() {
    let up = Dependency::up();
    let (taken, listen) = (
        up.web.address.to_string(),
        format!("127.0.0.1:{}", free_port()),
    );
    let arguments = [
        "serve",
        "spec.yaml",
        "--listen",
        &listen,
        "--flags-listen",
        &taken,
    ];
    let output = Folder::with_spec(&up.canary("a", "x", "")).canaryd(&arguments);
    assert!(
        output.code == 2 && output.stderr.contains(&format!("cannot listen on {taken}")),
        "{output:?}"
    );
}
