//! The `domain` check: when a name's registration ends, by RDAP (RFC 9082, 9083 and 9224).

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::http::request::parse_url;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::dns::to_ascii;
use crate::net::fetch::{Download, Request};
use crate::net::{Cache, Host, excerpt, proxy};
use crate::results::{
    DURATION, EXPIRES_AT, Failure, Field, Findings, Phase, Reason, Registration, Type, short_hash,
};
use crate::spec::{self, NameServer, Size};
use crate::value::Value;

/// Where IANA lists each top-level domain's server.
const DIRECTORY: &str = "https://data.iana.org/rdap/dns.json";
const LONGEST_ANSWER: Size = Size(1 << 20);
const DAY: Duration = Duration::from_secs(86_400);
/// How long an answer stands in while the registry gives no newer one.
const STALE_FOR: Duration = Duration::from_secs(7 * 86_400);
/// With no answer to stand in, the registry is asked again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// These fail the check whatever the date says, since a registry may add a year to a registration
/// that nobody has paid for.
const OUT_OF_SERVICE: [&str; 5] = [
    "redemption period",
    "pending restore",
    "pending delete",
    "client hold",
    "server hold",
];

/// Asks a domain's registry when its registration ends.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Domain {
    /// A registered domain, or any name below one.
    name: String,
    /// The base URL of the RDAP server. Default: the one that IANA lists for the top-level domain.
    server: Option<String>,
    /// A proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<String>,
    /// What the registration must be, beside not expired.
    #[serde(default)]
    expect: DomainExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DomainExpect {
    /// The registration must last this much longer.
    valid_for: Option<spec::Duration>,
}

result_fields! {
    [DURATION, EXPIRES_AT]
    DOMAIN = Field::new("domain", Type::Text).reported();
    STATUS = Field::new("status", Type::List(&Type::Text));
}

impl Action for Domain {
    const NAME: &str = "domain";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[
        ("name", Role::Host),
        ("server", Role::Location),
        ("proxy", Role::Location),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("name", registered_domain);
        fields.parse("server", parse_url);
        fields.parse("proxy", proxy::validate);
    }

    /// The hosts of one domain are one target.
    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["name"]).map(|name| registered_domain(&name).unwrap_or(name))
    }

    fn adapt(rendered: Value, _: &Value, _: &crate::owner::Settings) -> Value {
        // Equal actions share one result.
        match (
            rendered.as_map(),
            rendered["name"].as_str().map(registered_domain),
        ) {
            (Some(fields), Some(Ok(domain))) => fields.with("name", domain.into()).into(),
            _ => rendered,
        }
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let domain = registered_domain(&self.name).map_err(unusable)?;
        found.phases.enter(Phase::Wait);
        let record = self.latest_record(&domain, context).await?;
        found.set(DOMAIN, domain);
        let Some(registration) = record.registration else {
            return Err(Failure::new(
                Reason::Missing,
                "the domain is not registered, says its registry",
            ));
        };
        found.trace.received(|| {
            format!(
                "it expires at {}, said the registry at {:.0}",
                registration.end, record.asked_at
            )
        });
        found.set(EXPIRES_AT, registration.end);
        found.set(
            STATUS,
            record
                .statuses
                .iter()
                .map(String::as_str)
                .collect::<Value>(),
        );
        if let Some(status) = OUT_OF_SERVICE.into_iter().find(|it| record.has_status(it)) {
            let message = format!("the domain is out of service: its status is {status:?}");
            return Err(Failure::new(Reason::Expiry, message));
        }
        // The registration is sound, and an owner may leave a reserved name without servers on
        // purpose. So this degrades the target and does not fail it.
        if record.has_status("inactive") {
            let message = "the domain has no name servers: its status is \"inactive\"";
            found.warning = Some(Box::new(Failure::new(Reason::Dns, message)));
        }
        registration.expect_valid_for(self.expect.valid_for.unwrap_or_default())
    }
}

pub(crate) struct Record {
    /// None for a domain that is not registered.
    registration: Option<Registration>,
    statuses: Vec<String>,
    asked_at: Timestamp,
}

impl Record {
    /// Spaces are ignored, since some registries give EPP's spelling, such as `serverHold`.
    fn has_status(&self, status: &str) -> bool {
        let wanted = status.replace(' ', "");
        self.statuses.iter().any(|it| it.replace(' ', "") == wanted)
    }
}

/// Everything that decides who is asked.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    domain: String,
    /// A hash of `server` and `proxy`, which may hold passwords.
    way: u32,
    viewpoint: (Option<NameServer>, bool),
}

/// A failure is a value here, since it is kept too.
type Kept<T> = LazyLock<Cache<Question, Result<Arc<T>, Failure>>>;

static RECORDS: Kept<Record> = LazyLock::new(|| Cache::new(200_000, STALE_FOR));
static DIRECTORIES: Kept<Directory> = LazyLock::new(|| Cache::new(64, STALE_FOR));

impl Domain {
    async fn latest_record(
        &self,
        domain: &str,
        context: &Context<'_>,
    ) -> Result<Arc<Record>, Failure> {
        let ask = |earlier: Option<Result<Arc<Record>, Failure>>| async move {
            let answer = context
                .deadline
                .limit_early(self.ask(domain, context))
                .await;
            let timeout = context.deadline.timeout;
            let late = || {
                unavailable(&format!(
                    "it gave no answer within {}",
                    spec::Duration(timeout)
                ))
            };
            let is_young = |record: &Arc<Record>| record.asked_at + STALE_FOR > Timestamp::now();
            match (answer, earlier.and_then(Result::ok).filter(is_young)) {
                (Some(Ok(record)), _) => Ok((Ok(Arc::new(record)), DAY)),
                (Some(Err(failure)), _) if failure.is_shortage => Err(failure),
                (_, Some(earlier)) => Ok((Ok(earlier), DAY)),
                (Some(Err(failure)), None) => Ok((Err(failure), RETRY_AFTER)),
                // One step's short timeout must not fail the others that ask.
                (None, None) if timeout < Duration::from_secs(5) => Err(late()),
                (None, None) => Ok((Err(late()), RETRY_AFTER)),
            }
        };
        RECORDS.get(self.question(domain, context), ask).await?
    }

    fn question(&self, domain: &str, context: &Context<'_>) -> Question {
        Question {
            domain: domain.to_owned(),
            way: short_hash((&self.server, &self.proxy)),
            viewpoint: context.net.viewpoint(),
        }
    }

    async fn ask(&self, domain: &str, context: &Context<'_>) -> Result<Record, Failure> {
        let mut url = match &self.server {
            Some(server) => parse_url(server).map_err(unusable)?,
            None => self.directory(context).await?.server_of(domain)?,
        };
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["domain", domain]);
        }
        let answer = self.get(url, context).await?;
        if answer.status == StatusCode::NOT_FOUND && answer.is_json_or_empty() {
            return Ok(Record {
                registration: None,
                statuses: Vec::new(),
                asked_at: Timestamp::now(),
            });
        }
        let body = answer.success().map_err(|it| unavailable(&it.message))?;
        let (record, names) = read_record(&body).map_err(unavailable)?;
        expect_about(domain, &names).map(|()| record)
    }

    async fn directory(&self, context: &Context<'_>) -> Result<Arc<Directory>, Failure> {
        let fetch = |earlier: Option<Result<_, _>>| async move {
            let fetched = async {
                let url = parse_url(DIRECTORY).map_err(unusable)?;
                let body = self.get(url, context).await?.success();
                let body = body.map_err(|it| unavailable(&it.message))?;
                serde_json::from_slice(&body).map_err(|_| unavailable("its answer cannot be read"))
            };
            match (fetched.await, earlier) {
                (Ok(directory), _) => Ok((Ok(Arc::new(directory)), DAY)),
                (Err(failure), _) if failure.is_shortage => Err(failure),
                (Err(_), Some(Ok(earlier))) => Ok((Ok(earlier), DAY)),
                (Err(failure), _) => Ok((Err(failure.at("IANA's list of servers")), RETRY_AFTER)),
            }
        };
        DIRECTORIES.get(self.question("", context), fetch).await?
    }

    async fn get(&self, url: Url, context: &Context<'_>) -> Result<Download, Failure> {
        let accept = HeaderValue::from_static("application/rdap+json, application/json");
        let request = Request {
            method: Method::GET,
            url,
            headers: HeaderMap::from_iter([(ACCEPT, accept)]),
            body: Vec::new(),
            proxy: self.proxy.clone(),
        };
        let answer = context.net.download(request, LONGEST_ANSWER).await;
        answer.map_err(|failure| match failure.reason {
            Reason::Forbidden | Reason::Template | Reason::Limit => failure,
            _ => unavailable(&failure.message),
        })
    }
}

/// RDAP does not require an answer to name its domain, so one with no name is accepted.
fn expect_about(domain: &str, names: &[String]) -> Result<(), Failure> {
    let is_domain =
        |name: &String| to_ascii(name.trim().trim_end_matches('.')).eq_ignore_ascii_case(domain);
    match names.first() {
        Some(other) if !names.iter().any(is_domain) => {
            let failure = unavailable("its answer is about another domain");
            Err(failure.quoting(format!(", {}", excerpt(other))))
        }
        _ => Ok(()),
    }
}

/// The fault is the registry's, and says nothing of the domain.
fn unavailable(why: &str) -> Failure {
    Failure::new(
        Reason::Unavailable,
        format!("the RDAP server is of no help: {why}"),
    )
}

/// The name just below a suffix that a registry runs. Others, such as github.io, register nothing.
fn registered_domain(text: &str) -> Result<String, String> {
    let text = text.trim();
    let Ok(Host::Name(name)) = Host::parse(text.strip_prefix("*.").unwrap_or(text)) else {
        return Err("the name must be a domain such as example.com, with no scheme or port".into());
    };
    let mut rest = name.trim_end_matches('.');
    while let Some(suffix) = psl::suffix(rest.as_bytes())
        && suffix.typ() == Some(psl::Type::Private)
    {
        rest = &rest[rest.len() - suffix.as_bytes().len()..];
        match psl::domain_str(rest) {
            None => match rest.split_once('.') {
                Some((_, parent)) if is_registry_suffix(parent) => return Ok(rest.to_owned()),
                Some((_, parent)) => rest = parent,
                None => break,
            },
            Some(_) => break,
        }
    }
    let domain = psl::domain_str(rest).map(String::from);
    domain.ok_or_else(|| "the name is a suffix such as co.uk, and no registered domain".into())
}

fn is_registry_suffix(name: &str) -> bool {
    psl::suffix(name.as_bytes())
        .is_some_and(|it| it == name && it.typ() != Some(psl::Type::Private))
}

#[derive(Deserialize)]
struct Directory {
    /// Top-level domains, and their servers.
    services: Vec<(Vec<String>, Vec<String>)>,
}

impl Directory {
    fn server_of(&self, domain: &str) -> Result<Url, Failure> {
        let top = domain.rsplit('.').next().unwrap_or_default();
        let services = self.services.iter();
        let services =
            services.filter(|(tops, _)| tops.iter().any(|it| it.eq_ignore_ascii_case(top)));
        let urls = services
            .flat_map(|(_, urls)| urls)
            .flat_map(|url| parse_url(url));
        urls.max_by_key(|url| url.scheme() == "https")
            .ok_or_else(|| {
                let message = format!(
                    "IANA lists no RDAP server for .{top}; if it has one, give it as `server`"
                );
                Failure::new(Reason::Unavailable, message)
            })
    }
}

/// Returns the record, and the names that the answer gives for its domain.
pub(crate) fn read_record(body: &[u8]) -> Result<(Record, Vec<String>), &'static str> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        ldh_name: Option<String>,
        unicode_name: Option<String>,
        #[serde(default)]
        events: Vec<Event>,
        #[serde(default)]
        status: Vec<String>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        event_action: String,
        event_date: String,
    }

    let answer: Answer = serde_json::from_slice(body).map_err(|_| "its answer is not RDAP")?;
    // The registrar's date is the one that was paid for, and may be the earlier.
    let is_end = |event: &&Event| {
        ["expiration", "registrar expiration"].contains(&&*event.event_action.to_lowercase())
    };
    let ends = answer.events.iter().filter(is_end);
    let end = ends.filter_map(|event| read_time(&event.event_date)).min();
    let statuses = answer.status.iter().take(32);
    let record = Record {
        registration: Some(Registration {
            end: end.ok_or("it does not say when the registration ends")?,
        }),
        statuses: statuses
            .map(|it| crate::results::text::label(it).to_lowercase())
            .collect(),
        asked_at: Timestamp::now(),
    };
    let names = answer.ldh_name.into_iter().chain(answer.unicode_name);
    Ok((record, names.filter(|name| !name.is_empty()).collect()))
}

/// Some registries leave out the offset, or the time of day.
fn read_time(text: &str) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registered_domain_is_the_one_below_a_registrys_suffix() {
        for (name, domain) in [
            ("WWW.Example.com.", Some("example.com")),
            ("*.shop.example.co.uk", Some("example.co.uk")),
            ("team.github.io", Some("github.io")),
            ("github.io", Some("github.io")),
            ("files.s3.eu-west-1.amazonaws.com", Some("amazonaws.com")),
            ("a.b.compute.amazonaws.com", Some("amazonaws.com")),
            ("www.bücher.example", Some("xn--bcher-kva.example")),
            ("co.uk", None),
            ("localhost", None),
            ("192.0.2.1", None),
            ("https://example.com", None),
        ] {
            assert_eq!(registered_domain(name).ok().as_deref(), domain, "{name}");
        }
    }

    #[test]
    fn the_earliest_end_counts_however_it_is_written() {
        let end_of = |dates: &[(&str, &str)]| {
            let event =
                |(action, date)| serde_json::json!({"eventAction": action, "eventDate": date});
            let answer =
                serde_json::json!({"events": Vec::from_iter(dates.iter().copied().map(event))});
            let (record, _) = read_record(answer.to_string().as_bytes()).ok()?;
            Some(record.registration?.end.to_string())
        };
        let end = Some("2030-05-01T00:00:00Z".to_owned());
        assert_eq!(
            end_of(&[("expiration", "2030-05-01T02:00:00.000+02:00")]),
            end
        );
        assert_eq!(end_of(&[("Expiration", "2030-05-01T00:00:00")]), end);
        assert_eq!(
            end_of(&[
                ("expiration", "2031-05-01"),
                ("registrar expiration", "2030-05-01")
            ]),
            end
        );
        assert_eq!(
            end_of(&[
                ("registration", "2001-01-01T00:00:00Z"),
                ("expiration", "soon")
            ]),
            None
        );
    }
}
