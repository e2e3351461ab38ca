//! A summary as HTML, JSON and Atom, each also compressed.

use std::io::{self, Write};
use std::sync::LazyLock;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::HeaderValue;
use minijinja::value::Serde;
use minijinja::{Environment, Error, Value, context};
use url::Url;

use super::condition::Condition;
use super::feed::Feed;
use super::format;
use super::summary::{Component, Summary};
use crate::publish::html::{self, parse_time};
use crate::spec::StatusPage;

const STYLE: &str = include_str!("page.css");

/// The Content-Security-Policy of every response except a page.
pub(super) const DENY_ALL_POLICY: &str =
    "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static TEMPLATES: LazyLock<Result<Environment, Error>> = LazyLock::new(|| {
    let mut templates = html::environment(STYLE)?;
    templates.add_filter("length_of_time", format::length);
    templates.add_filter("percent", format::percent);
    templates.add_filter("utc", |time: &str| parse_time(time).map(format::time));
    templates.add_filter("through", |from: &str, until: &str| {
        Ok::<_, Error>(format::period(parse_time(from)?, parse_time(until)?))
    });
    // These extensions turn on escaping.
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("feed.xml", include_str!("feed.xml"))?;
    Ok(templates)
});

pub(super) struct Rendered {
    pub(super) html: Body,
    pub(super) json: Body,
    pub(super) atom: Body,
    pub(super) has_history: bool,
    /// The Content-Security-Policy of the HTML.
    pub(super) policy: HeaderValue,
}

pub(super) struct Body {
    pub(super) plain: Bytes,
    pub(super) gzip: Bytes,
}

impl Body {
    fn new(plain: impl Into<Bytes>) -> io::Result<Body> {
        let (plain, mut encoder) = (plain.into(), GzEncoder::new(vec![], Compression::fast()));
        encoder.write_all(&plain)?;
        let gzip = encoder.finish()?.into();
        Ok(Body { plain, gzip })
    }
}

impl Rendered {
    pub(super) fn new(page: &StatusPage, summary: &Summary, feed: &Feed) -> io::Result<Rendered> {
        // A browser gets the URL as it was parsed and validated, not as it was written.
        let logo = page.logo.as_deref().and_then(|it| Url::parse(it).ok());
        let links = page.links.iter().filter_map(|link| {
            let url = String::from(Url::parse(&link.url).ok()?);
            Some(context! { name => link.name.as_str(), url })
        });
        let bars = summary.groups.iter();
        let bars = bars.map(|group| Value::from_iter(group.components.iter().map(bars_of)));
        let all = summary.groups.iter().flat_map(|group| &group.components);
        let affected = all.filter(|it| it.state >= Condition::Degraded);
        let html = context! {
            affected => Value::from_iter(affected.map(|it| it.name.as_str())),
            page => Value::from(Serde(summary)),
            bars => Value::from_iter(bars),
            links => Value::from_iter(links),
            logo => logo.as_ref().map(Url::as_str),
            names => Value::from(Serde(names())),
        };
        let atom = context! { title => summary.title, feed => Value::from(Serde(feed)) };
        Ok(Rendered {
            has_history: summary.has_history,
            html: Body::new(fill("page.html", html)?)?,
            json: Body::new(serde_json::to_vec(summary)?)?,
            atom: Body::new(fill("feed.xml", atom)?.replace(is_forbidden_in_xml, "\u{fffd}"))?,
            policy: policy(logo.as_ref()).try_into().map_err(io::Error::other)?,
        })
    }
}

fn fill(name: &str, values: Value) -> io::Result<String> {
    let templates = TEMPLATES.as_ref().map_err(io::Error::other)?;
    let template = templates.get_template(name);
    (template.and_then(|it| it.render(values))).map_err(io::Error::other)
}

fn names() -> std::collections::BTreeMap<Condition, &'static str> {
    use Condition::{Degraded, Operational, Outage, PartialOutage, Paused, Unknown};
    let all = [
        Operational,
        Paused,
        Unknown,
        Degraded,
        PartialOutage,
        Outage,
    ];
    all.map(|it| (it, format::name(it))).into()
}

/// A page can have 18,000 bars, which is too slow for a template. They hold no user's text, so they
/// need no escaping.
fn bars_of(component: &Component) -> Value {
    let bars = component.days.iter().map(|day| {
        let class = match day.state {
            Condition::Operational => "operational",
            Condition::Paused => "paused",
            Condition::Unknown => "unknown",
            Condition::Degraded => "degraded",
            Condition::PartialOutage => "partialOutage",
            Condition::Outage => "outage",
        };
        format!(r#"<i class="{class}" title="{}"></i>"#, format::day(day))
    });
    let count = |state| component.days.iter().filter(|it| it.state == state).count();
    let counts = names()
        .into_iter()
        .map(|(state, name)| (name, count(state)));
    let counts = counts.filter(|(_, count)| *count > 0);
    let counts = Vec::from_iter(counts.map(|(name, count)| format!("{name}: {count}")));
    context! { html => Value::from_safe_string(bars.collect()), counts => counts.join(", ") }
}

/// Even as a character reference, one of these would make a reader refuse the whole feed.
fn is_forbidden_in_xml(letter: char) -> bool {
    (letter < ' ' && !"\t\n\r".contains(letter)) || matches!(letter, '\u{fffe}' | '\u{ffff}')
}

fn policy(logo: Option<&Url>) -> String {
    let style = html::hash_source(STYLE);
    let origin = logo.map(Url::origin).filter(url::Origin::is_tuple);
    let origin = origin.map_or_else(String::new, |it| format!(" {}", it.ascii_serialization()));
    format!("{DENY_ALL_POLICY}; style-src {style}; img-src data:{origin}")
}
