//! `canaryd check URL`.

use crate::support::binary::{Folder, Output};
use crate::support::grpc::Grpc;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

#[test]
fn each_scheme_is_checked_with_a_trace_and_its_spec_gives_the_same_verdict() {
    let Some(names) = Names::start("shop A 127.0.0.1\nshop MX 10 shop") else {
        return;
    };
    let (root, folder, grpc) = (Issued::root("Root"), Folder::new(), Grpc::plain());
    let web = Web::https(answering(200, "ok"), &root.issue(&["shop.test"]));
    let (site, server, grpc) = (
        format!("shop.test:{}", web.port),
        &names.address,
        grpc.web.address,
    );
    folder.write("root.pem", &root.pem);
    let common = ["--resolver", server, "--ca-file", "root.pem"];
    for (url, code, words) in [
        (
            format!("https://{site}/$(now)?a=${{b}}"),
            0,
            "> GET /$(now)?a=${b}\n",
        ),
        (site.clone(), 0, "< body: ok\n"),
        (format!("tcp://{site}"), 0, "* connected to "),
        (format!("TLS://{site}"), 0, "certificate: CN=shop.test"),
        (
            format!("tls://{}", web.address),
            1,
            "* failed (certificate)",
        ),
        (format!("grpc://{grpc}"), 0, "< SERVING\n"),
        (format!("grpc://{grpc}/shop.Cart"), 1, "\"shop.Cart\""),
        ("dns://shop.test".into(), 0, "< shop.test 60 A 127.0.0.1\n"),
        (
            format!("dns://{server}/shop.test?type=mx"),
            0,
            "MX 10 shop.test\n",
        ),
        (format!("wss://{site}"), 1, "status 200, expected 101"),
        (format!("rediss://{site}/1"), 1, "> PING\n"),
    ] {
        let output = folder.canaryd(&[&["check", &url][..], &common].concat());
        assert!(
            output.code == code && output.stderr.contains(words),
            "{url}: {output:#?}"
        );
        folder.write(
            "spec.yaml",
            folder.canaryd(&["check", &url, "--spec"]).stdout,
        );
        assert_eq!(folder.run(&common).ok(), code == 0, "{url}");
    }
    assert_eq!(folder.canaryd(&["check", "-k", &web.url("/")]).code, 0);
}

#[test]
fn a_password_is_sent_and_is_printed_nowhere() {
    let (web, folder) = (Web::http(answering(200, "")), Folder::new());
    let url = format!("http://me:s%40fe$(word@{}/", web.address);
    let outputs = [&["check", &url][..], &["check", &url, "--spec"]].map(|it| folder.canaryd(it));
    assert!(
        !format!("{outputs:?}").contains("word@") && !format!("{outputs:?}").contains("fe$"),
        "{outputs:#?}"
    );
    folder.write("spec.yaml", &outputs[1].stdout);
    assert_eq!(
        Output::of(
            folder
                .command(&["run", "spec.yaml"])
                .env("PASSWORD", "s@fe$(word")
        )
        .code,
        0
    );
    let requests = web.requests();
    let sent = Vec::from_iter(requests.iter().map(|it| it.header("authorization")));
    assert_eq!(sent, [Some("Basic bWU6c0BmZSQod29yZA=="); 2]);
}

#[test]
fn a_url_that_cannot_be_checked_is_a_usage_error() {
    for (url, words) in [
        ("ftp://a.test", "no check for ftp://"),
        ("tcp://a.test", "has no port"),
        ("tcp://a.test:1/path", "takes no path"),
        ("dns://a.test?typ=MX", "no parameter \"typ\""),
        ("dns://a.test?type=MXX", "did you mean \"MX\""),
        ("icmp://a.test:1", "no scheme or port"),
        ("https://", "not valid"),
    ] {
        let output = Folder::new().canaryd(&["check", url]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{url}: {output:?}"
        );
    }
}
