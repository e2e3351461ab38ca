//! A request header may hold any text but control characters, as with curl.

use crate::support::binary::{canary, run};
use crate::support::web::{Web, answering};

#[test]
fn a_value_beyond_ascii_is_sent_as_utf_8() {
    let web = Web::http(answering(200, "ok"));
    let url = web.url("/");
    let step = format!("- {{name: a, http: {{url: '{url}', headers: {{X-Shop: Café 東京}}}}}}");
    run(&canary(&step)).assert_ok();
    let sent = &web.requests()[0].headers["x-shop"];
    assert_eq!(sent.as_bytes(), "Café 東京".as_bytes());
}
