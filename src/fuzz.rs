//! What the fuzzers in `fuzz/` call. Each function panics on a fault, and returns whether the
//! text was accepted.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::check::http::compression::Decompressor;
use crate::check::http::fuzz::{is_url, read_answer};
use crate::check::{domain, postgres, redis};
use crate::diagnostic::{Diagnostics, Path};
use crate::engine::Catalog;
use crate::history::Backend;
use crate::load::{self, Problem};
use crate::lookup::endpoints::traefik_rule::Rule;
use crate::lookup::release::stored;
use crate::net::certificate::{Certificate, describe, read_pem};
use crate::net::dns::{self, zone};
use crate::net::keystore::{Entry, Keystore, Work};
use crate::net::no_proxy::NoProxy;
use crate::net::proxy::Proxy;
use crate::net::revocation::{crl::Crl, ocsp};
use crate::net::start_tls;
use crate::net::wire::normalizer::Normalizer;
use crate::objects::{FieldSelector, LabelSelector};
use crate::owner::{Annotations, Place, Settings};
use crate::publish::flags;
use crate::resolve::{Dialect, FieldPath, Scope, Template};
use crate::results::Trace;
use crate::spec::{
    Address, Duration, NameServer, RecordType, Schedule, Share, Size, SourceAddress, StartTls,
};
use crate::value::{Value, yaml};

const SECRET: &str = "k9Zq4vXw7Lm2Pt8R";
const OBJECT: &str = "
metadata: {name: web, labels: {app.io/name: web, tier: front}}
spec: {hosts: [a.test, é.test], ports: [{name: http, port: 80}, {port: 443}], ratio: 0.5, none: null}";

/// As a field and as an `expression`. Nothing that comes of it may show the secret.
pub fn template(text: &str) -> bool {
    let names = [
        ("item", object()),
        ("secret", Value::from(SECRET).into_secret()),
    ];
    let scope = Scope::new(names.into_iter().collect());
    let run = |compile: &dyn Fn(&Path, &mut Diagnostics) -> Template| {
        let mut diagnostics = Diagnostics::default();
        let template = compile(&Path::default(), &mut diagnostics);
        if !diagnostics.0.is_empty() {
            return false;
        }
        let rendered = template.render(&scope);
        let is_rendered = rendered.is_ok();
        let shown = match rendered {
            Ok(value) => value.to_string(),
            Err(error) => crate::results::Failure::from(error).message,
        };
        assert!(
            text.contains(&SECRET[..4]) || !shown.contains(SECRET),
            "{shown}"
        );
        is_rendered
    };
    run(&|at, found| Template::compile(&text.into(), at, found))
        | run(&|at, found| Template::compile_yaml(text, Dialect::Canaryd, at, found))
}

/// A duration is shown in two units, which reads back as no more than it was.
pub fn units(text: &str) -> bool {
    let duration = text.parse::<Duration>();
    if let Ok(duration) = duration {
        let shown: Duration = duration.to_string().parse().unwrap();
        assert!(shown.0.as_millis() <= duration.0.as_millis() + 1);
    }
    duration.is_ok() | text.parse::<Size>().is_ok() | text.parse::<Share>().is_ok()
}

/// Ticks go forwards, through a change to and from daylight saving time too.
pub fn schedule(text: &str) -> bool {
    let parsed = text.parse();
    if let Ok(Schedule::Crontab(crontab)) = &parsed {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        for start in ["2030-03-31T00:58:00Z", "2030-10-27T00:58:00Z"] {
            let start: Timestamp = start.parse().unwrap();
            let next = |after: &Timestamp| crontab.next_after(*after, &zone);
            let times = Vec::from_iter(std::iter::successors(Some(start), next).take(5));
            assert!(times.is_sorted_by(|earlier, later| earlier < later));
            // The cron crate's calendar ends in 2100, and a Monday 29 February comes every 28 years.
            let has_run_out = |last: &Timestamp| zone.to_datetime(*last).year() >= 2072;
            assert!(times.len() == 5 || times.last().is_some_and(has_run_out));
        }
    }
    parsed.is_ok()
}

/// What is sent to the API server means what was written.
pub fn selector(text: &str) -> bool {
    if let Ok(selector) = text.parse::<LabelSelector>() {
        selector.matches(&object()["metadata"]["labels"]);
    }
    reads_back::<LabelSelector>(text)
        | reads_back::<FieldSelector>(text)
        | reads_back::<flags::Selector>(text)
}

pub fn field_path(text: &str) -> bool {
    let found = FieldPath::parse(text).map(|path| path.find(&object()));
    found.is_ok()
}

/// The text as a release's JSON, and as its manifest.
pub fn helm(text: &str) -> bool {
    let release =
        serde_json::json!({"namespace": "shop", "info": {"status": "deployed"}, "manifest": text});
    let decodes = |json: &str| stored::decode(&BASE64_STANDARD.encode(json)).is_ok();
    stored::decode(text).is_ok() | decodes(text) | decodes(&release.to_string())
}

/// Whatever path comes of a rule can be judged by it.
pub fn traefik_rule(text: &str) -> bool {
    let rule = text.parse::<Rule>();
    if let Ok(rule) = &rule {
        assert!(rule.alternatives().len() <= 256);
        rule.takes("shop.test", "/");
    }
    rule.is_ok()
}

/// As each annotation. An accepted one must also be readable from an item.
pub fn annotation(text: &str) -> bool {
    let names = "scheme port host status headers timeout max-redirects silence-until".split(' ');
    let annotations = Value::map(names.map(|name| (format!("canaryd.dev/{name}"), text.into())));
    let object = Value::map([("metadata", Value::map([("annotations", annotations)]))]);
    let read = Annotations::of(&object, Place::Object, Timestamp::MAX);
    let settings = Settings::from_accepted(&read.accepted.iter().cloned().collect());
    assert_eq!(settings, Ok(read.settings));
    !read.accepted.is_empty()
}

/// As each way to say where something is. An address is shown in a form that reads back as itself.
pub fn address(text: &str) -> bool {
    let (address, no_proxy) = (Address::parse(text, Some(80)), NoProxy::parse(text));
    if let Ok(address) = &address {
        assert_eq!(
            Address::parse(&address.to_string(), None).as_ref(),
            Ok(address)
        );
    }
    Backend::parse(text).ok();
    address.is_ok()
        | no_proxy.matches(&Address::parse("www.shop.test:80", None).unwrap())
        | is_url(text)
        | Proxy::parse(text).is_ok()
        | text.parse::<NameServer>().is_ok()
        | text.parse::<SourceAddress>().is_ok()
        | dns::parse_query_name(text, true).is_ok()
}

/// What a server sends to an `http` check. It means the same however it is cut into packets.
pub fn http_answer(bytes: &[u8]) -> bool {
    let normalize = |size: usize| {
        let (mut normalizer, mut output) = (Normalizer::default(), Vec::new());
        let mut pieces = bytes.chunks(size);
        let is_read = pieces.all(|piece| normalizer.feed(piece, &mut output).is_ok());
        is_read.then_some(output)
    };
    let whole = normalize(usize::MAX);
    assert_eq!(normalize(3), whole);
    let answer = whole.unwrap_or_default();
    let Some(end) = memchr::memmem::find(&answer, b"\r\n\r\n") else {
        return false;
    };
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(memchr::memchr(b':', line)?);
        let value = HeaderValue::from_bytes(value[1..].trim_ascii()).ok()?;
        Some((HeaderName::from_bytes(name).ok()?, value))
    };
    let lines = answer[..end].split(|byte| *byte == b'\n');
    let headers: HeaderMap = lines.filter_map(header).collect();
    read_answer(&headers, &answer[end + 4..])
}

pub fn keystore(bytes: &[u8]) -> bool {
    let opened = Keystore::read("", bytes).map(|it| it.open(&[SECRET], &mut Work::default()));
    let Some((entries, fault)) = opened else {
        return false;
    };
    let is_described = |entry: &Entry| describe(&entry.ders, None)[0].0 != "error";
    entries.iter().all(is_described) && !entries.is_empty() && fault.is_none()
}

/// What a server sends to a `redis` check.
pub fn redis(bytes: &[u8]) -> bool {
    block_on(redis::read_reply(bytes)).is_ok()
}

/// What a server sends to a `postgres` check.
pub fn postgres(bytes: &[u8]) -> bool {
    let spec = yaml::parse("{address: db, username: probe, password: secret}").unwrap();
    let (spec, trace) = (
        crate::value::from_value(&spec).unwrap(),
        &mut Trace::new(true),
    );
    block_on(postgres::converse(
        server(bytes),
        &spec,
        Default::default(),
        trace,
    ))
    .is_ok()
}

/// What a server of any protocol sends before TLS.
pub fn start_tls(bytes: &[u8]) -> bool {
    use StartTls::*;
    let protocols = [
        Smtp, Imap, Postgres, Pop3, Sieve, Ftp, Ldap, Mysql, Xmpp, Irc, Nntp,
    ];
    let is_upgraded = |protocol: &StartTls| {
        let trace = &mut Trace::new(true);
        block_on(start_tls::converse(
            *protocol,
            server(bytes),
            "a",
            "b",
            trace,
        ))
        .is_ok()
    };
    protocols.into_iter().filter(is_upgraded).count() > 0
}

/// A type's number in one byte, and a record's data. It is accepted if it fits the type's layout.
pub fn dns_record(bytes: &[u8]) -> bool {
    let Some((number, data)) = bytes.split_first() else {
        return false;
    };
    !zone::wire_text(RecordType::Number((*number).into()), data).starts_with("\\#")
}

/// A list or an OCSP answer. The certificate is its own issuer, and has signed the seeds.
pub fn revocation(bytes: &[u8]) -> bool {
    let der = read_pem(include_bytes!("../fuzz/issuer.pem"))
        .unwrap()
        .remove(0);
    let (issuer, now) = (Certificate::parse(&der).unwrap(), Timestamp::now());
    let list = Crl::read(bytes, &issuer).and_then(|list| list.standing(&issuer, &[], now));
    list.is_ok() | ocsp::standing(bytes, &issuer, &issuer, now).is_ok()
}

/// A registry's answer.
pub fn rdap(text: &str) -> bool {
    domain::read_record(text.as_bytes()).is_ok()
}

/// A body in any content coding, which comes in small pieces.
pub fn compression(bytes: &[u8]) -> bool {
    let is_read = |coding: &&str| {
        let (mut decompressor, mut size) = (Decompressor::for_coding(coding).unwrap(), 0);
        let sink = &mut |plain: &[u8]| {
            size += plain.len();
            let too_large = || crate::results::Failure::shortage("room");
            (size < 1 << 20).then_some(()).ok_or_else(too_large)
        };
        bytes
            .chunks(7)
            .all(|piece| decompressor.push(piece, sink).is_ok())
            && decompressor.finish(sink).is_ok()
    };
    ["gzip", "deflate", "br", "zstd"]
        .into_iter()
        .filter(is_read)
        .count()
        > 0
}

/// It sends `bytes`, whatever it is told.
fn server(bytes: &[u8]) -> impl AsyncRead + AsyncWrite + Unpin {
    tokio::io::join(bytes, tokio::io::sink())
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    futures::FutureExt::now_or_never(work).expect("bytes in memory need no wait")
}

/// A whole file, as `validate` reads it: YAML, translation and compiling.
pub fn spec(text: &str) -> bool {
    loads(text, load::Purpose::Validate)
}

fn loads(text: &str, purpose: load::Purpose) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut input = load::read(&[file.path().to_owned()], purpose);
    crate::probe::Modules::compile(&mut input);
    let (_, mut problems) = Catalog::compile(&input.documents);
    problems.extend(input.problems);
    assert!(problems.iter().all(|one| !one.to_string().is_empty()));
    !problems.iter().any(Problem::is_error)
}

/// One of Gatus's conditions, on an endpoint of each sort.
pub fn gatus_condition(text: &str) -> bool {
    let sorts = [
        serde_json::json!({"url": "https://a.test/"}),
        serde_json::json!({"url": "tcp://a.test:1", "body": "hello"}),
        serde_json::json!({"url": "a.test", "dns": {"query-name": "b.test", "query-type": "SRV"}}),
    ];
    let is_valid = |mut endpoint: serde_json::Value| {
        (endpoint["name"], endpoint["conditions"]) = ("it".into(), vec![text].into());
        spec(&serde_json::json!({"endpoints": [endpoint]}).to_string())
    };
    sorts.map(is_valid) == [true; 3]
}

/// The fields of one of blackbox_exporter's modules, for `/probe` and for `import`.
pub fn blackbox_module(text: &str) -> bool {
    let indented = String::from_iter(text.lines().map(|line| format!("    {line}\n")));
    let modules = format!("modules:\n  http_2xx:\n{indented}");
    let job = "{job_name: it, metrics_path: /probe, static_configs: [{targets: ['a.test:1']}]}";
    let is_imported = loads(&format!("{modules}---\n{job}"), load::Purpose::Import);
    loads(&modules, load::Purpose::Probe) && is_imported
}

fn reads_back<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(text: &str) -> bool {
    let parsed = text.parse::<T>();
    if let Ok(parsed) = &parsed {
        assert_eq!(parsed.to_string().parse::<T>().unwrap(), *parsed);
    }
    parsed.is_ok()
}

fn object() -> Value {
    thread_local!(static PARSED: Value = yaml::parse(OBJECT).unwrap());
    PARSED.with(Value::clone)
}

#[cfg(test)]
mod tests {
    use super::*;

    type Target = (&'static str, fn(&str) -> bool);

    const TARGETS: [Target; 13] = [
        ("address", address),
        ("annotation", annotation),
        ("blackbox_module", blackbox_module),
        ("field_path", field_path),
        ("gatus_condition", gatus_condition),
        ("helm", helm),
        ("rdap", rdap),
        ("schedule", schedule),
        ("selector", selector),
        ("spec", spec),
        ("template", template),
        ("traefik_rule", traefik_rule),
        ("units", units),
    ];

    /// What a fuzzer has found is kept among the seeds.
    #[test]
    fn a_seed_is_accepted_unless_its_name_says_refused() {
        for (name, accepts) in TARGETS {
            let folder = format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
            for seed in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let text = std::fs::read_to_string(seed.path()).unwrap();
                let is_refused = seed.file_name().to_string_lossy().starts_with("refused");
                assert_eq!(accepts(&text), !is_refused, "{}", seed.path().display());
            }
        }
    }

    #[test]
    fn a_servers_bytes_are_read_and_no_change_to_them_panics() {
        type Target = (&'static str, fn(&[u8]) -> bool);
        let targets: [Target; 7] = [
            ("compression", compression),
            ("dns_record", dns_record),
            ("http_answer", http_answer),
            ("postgres", postgres),
            ("redis", redis),
            ("revocation", revocation),
            ("start_tls", start_tls),
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for (name, accepts) in targets {
            let folder = format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
            for seed in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let mut bytes = std::fs::read(seed.path()).unwrap();
                let is_refused = seed.file_name().to_string_lossy().starts_with("refused");
                assert_eq!(accepts(&bytes), !is_refused, "{}", seed.path().display());
                for _ in 0..100 {
                    let at = random.usize(..bytes.len());
                    let old = std::mem::replace(&mut bytes[at], random.u8(..));
                    accepts(&bytes);
                    bytes[at] = old;
                }
            }
        }
    }

    #[test]
    fn a_keystore_is_read_and_no_change_to_it_panics() {
        let mut random = fastrand::Rng::with_seed(3);
        let folder = format!("{}/fuzz/seeds/keystore", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let whole = std::fs::read(seed.path()).unwrap();
            assert!(keystore(&whole), "{}", seed.path().display());
            for _ in 0..200 {
                let mut bytes = whole.clone();
                bytes[random.usize(..whole.len())] = random.u8(..);
                keystore(&bytes);
                assert!(!keystore(&whole[..random.usize(..whole.len() / 2)]));
            }
        }
    }
}
