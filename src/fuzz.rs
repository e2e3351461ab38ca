//! What the fuzzers in `fuzz/` call. Each function panics on a fault, and returns whether the
//! text was accepted.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::diagnostic::{Diagnostics, Path};
use crate::engine::Catalog;
use crate::load::{self, Problem};
use crate::lookup::endpoints::traefik_rule::Rule;
use crate::lookup::release::stored;
use crate::net::certificate::describe;
use crate::net::keystore::{Entry, Keystore, Work};
use crate::objects::{FieldSelector, LabelSelector};
use crate::owner::{Annotations, Place, Settings};
use crate::publish::flags;
use crate::resolve::{Dialect, FieldPath, Scope, Template};
use crate::spec::{Duration, Schedule, Share, Size};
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
            (0..4).fold(start, |after, _| {
                let next = crontab.next_after(after, &zone).unwrap();
                assert!(next > after);
                next
            });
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

pub fn keystore(bytes: &[u8]) -> bool {
    let opened = Keystore::read("", bytes).map(|it| it.open(&[SECRET], &mut Work::default()));
    let Some((entries, fault)) = opened else {
        return false;
    };
    let is_described = |entry: &Entry| describe(&entry.ders, None)[0].0 != "error";
    entries.iter().all(is_described) && !entries.is_empty() && fault.is_none()
}

/// A whole file, as `validate` reads it: YAML, translation and compiling.
pub fn spec(text: &str) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let input = load::read(&[file.path().to_owned()]);
    let (_, mut problems) = Catalog::compile(&input.documents);
    problems.extend(input.problems);
    assert!(problems.iter().all(|one| !one.to_string().is_empty()));
    !problems.iter().any(Problem::is_error)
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

    const TARGETS: [Target; 9] = [
        ("annotation", annotation),
        ("field_path", field_path),
        ("helm", helm),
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
