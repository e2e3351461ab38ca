//! The `domain` check: when a name's registration ends, by RDAP (RFC 9082, 9083 and 9224).

mod rdap;
mod suffix;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub(crate) use self::rdap::read_record;
use self::rdap::{Directory, Record};
use self::suffix::registered_domain;
use super::http::request::parse_url;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::dns::to_ascii;
use crate::net::fetch::{Download, Request};
use crate::net::{Cache, excerpt, proxy};
use crate::results::{
    DURATION, EXPIRES_AT, Failure, Field, Findings, Phase, Reason, Type, short_hash,
};
use crate::spec::{self, NameServer, Size};
use crate::value::Value;

/// Where IANA lists each top-level domain's server.
const DIRECTORY_URL: &str = "https://data.iana.org/rdap/dns.json";
const MAX_ANSWER_SIZE: Size = Size(1 << 20);
const DAY: Duration = Duration::from_secs(86_400);
/// How long a cached answer is used while the registry gives no newer one.
const STALE_FOR: Duration = Duration::from_secs(7 * 86_400);
/// How long a failure is cached when there is no earlier answer to fall back on.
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
        // Equal actions share one result, so every host is replaced by its registered domain.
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

/// Holds everything that can change the answer.
#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    domain: String,
    /// A hash of `server` and `proxy`, which may hold passwords.
    route_hash: u32,
    cache_key: (Option<NameServer>, bool),
}

/// Failures are cached too, so that a registry that is down is not asked at every run.
type ResultCache<T> = LazyLock<Cache<CacheKey, Result<Arc<T>, Failure>>>;

static RECORDS: ResultCache<Record> = LazyLock::new(|| Cache::new(200_000, STALE_FOR));
static DIRECTORIES: ResultCache<Directory> = LazyLock::new(|| Cache::new(64, STALE_FOR));

impl Domain {
    async fn latest_record(
        &self,
        domain: &str,
        context: &Context<'_>,
    ) -> Result<Arc<Record>, Failure> {
        let fetch = |earlier: Option<Result<Arc<Record>, Failure>>| async move {
            let answer = context
                .deadline
                .limit_early(self.fetch(domain, context))
                .await;
            let timeout = context.deadline.timeout;
            let late = || {
                unavailable(&format!(
                    "it gave no answer within {}",
                    spec::Duration(timeout)
                ))
            };
            let is_recent = |record: &Arc<Record>| record.asked_at + STALE_FOR > Timestamp::now();
            match (answer, earlier.and_then(Result::ok).filter(is_recent)) {
                (Some(Ok(record)), _) => Ok((Ok(Arc::new(record)), DAY)),
                (Some(Err(failure)), _) if failure.is_shortage => Err(failure),
                (_, Some(earlier)) => Ok((Ok(earlier), DAY)),
                (Some(Err(failure)), None) => Ok((Err(failure), RETRY_AFTER)),
                // This is not cached, since one step's short timeout must not fail other steps.
                (None, None) if timeout < Duration::from_secs(5) => Err(late()),
                (None, None) => Ok((Err(late()), RETRY_AFTER)),
            }
        };
        RECORDS.get(self.cache_key(domain, context), fetch).await?
    }

    fn cache_key(&self, domain: &str, context: &Context<'_>) -> CacheKey {
        CacheKey {
            domain: domain.to_owned(),
            route_hash: short_hash((&self.server, &self.proxy)),
            cache_key: context.net.cache_key(),
        }
    }

    async fn fetch(&self, domain: &str, context: &Context<'_>) -> Result<Record, Failure> {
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
                let url = parse_url(DIRECTORY_URL).map_err(unusable)?;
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
        DIRECTORIES.get(self.cache_key("", context), fetch).await?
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
        let answer = context.net.download(request, MAX_ANSWER_SIZE).await;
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

/// Builds a failure that blames the registry and says nothing about the domain.
fn unavailable(why: &str) -> Failure {
    Failure::new(
        Reason::Unavailable,
        format!("the RDAP server is of no help: {why}"),
    )
}
