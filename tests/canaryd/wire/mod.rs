//! What goes over the wire: odd answers, servers that hang up, and the spelling of a request.

mod answers;
mod hang_ups;

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{canary, run};
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering};

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await?.into());
    }
    Ok(head)
}

#[test]
fn header_names_are_sent_as_written_on_every_hop() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let server = Raw::start(move |mut stream| {
        let seen = seen.clone();
        async move {
            let (head, mut body) = (read_head(&mut stream).await?, [0; 10]);
            stream.read_exact(&mut body).await?;
            let answer = match head.starts_with("POST /next") {
                true => "HTTP/1.1 200 OK\r\n\r\n",
                false => "HTTP/1.1 307 Next\r\nLocation: /next\r\n\r\n",
            };
            seen.lock().push(head + str::from_utf8(&body).unwrap());
            stream.write_all(answer.as_bytes()).await
        }
    });
    let headers = "{authId: Authid, SOAPAction: a, x-low: b, user-agent: c, X-Title: d}";
    run(&canary(&format!(
        r#"- {{name: it, http: {{url: '{}', headers: {headers}, body: "\nAuthid: e"}}}}"#,
        server.address
    )))
    .assert_ok();
    let requests = requests.lock();
    assert_eq!(requests.len(), 2);
    for request in requests.iter() {
        for line in [
            "\nauthId: Authid\r",
            "\nSOAPAction: a\r",
            "\nx-low: b\r",
            "\nuser-agent: c\r",
            "\nX-Title: d\r",
            "\nAccept: */*\r",
            "\r\n\r\n\nAuthid: e",
        ] {
            assert!(request.contains(line), "no {line:?} in {request:?}");
        }
    }
}

#[test]
fn https_is_suggested_when_the_server_answers_in_tls() {
    let secure = Web::https(answering(200, ""), &Issued::root("Root"));
    let other = Raw::replying("SSH-2.0-OpenSSH\r\n");
    let (secure, other) = (secure.address, other.address);
    let report = run(&canary(&format!(
        "
- {{name: one, http: {{url: 'http://{secure}'}}}}
- {{name: two, http: {{url: 'http://{secure}', version: 2}}}}
- {{name: other, http: {{url: 'http://shop.test:8443', address: '{other}'}}}}"
    )));
    report
        .assert_failed("one", "protocol", "try https://")
        .assert_failed("two", "protocol", "try https://");
    assert_eq!(
        report.result("other")["message"],
        r#"the answer is not HTTP: it begins with "SSH-2.0-OpenSSH""#
    );
}
