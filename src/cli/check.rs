//! `canaryd check URL`: one check with no file, and its trace.

use clap::Args;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::options::{GlobalOptions, OutputOption};
use super::{Error, Outcome, run, validate};
use crate::load::{Document, Input};
use crate::resolve::escape_text;
use crate::spec::{API_VERSION, Duration};
use crate::tenancy::Tenancy;
use crate::value::{Value, yaml};

const SCHEMES: &str =
    "https, http, tcp, tls, grpc, grpcs, icmp, dns, ws, wss, postgres, redis or rediss";

#[derive(Args)]
pub(super) struct Arguments {
    /// Such as https://example.com/, tcp://HOST:PORT, tls://HOST, grpc://HOST:PORT/SERVICE, icmp://HOST or dns://NAME?type=MX
    url: String,
    /// Print the check as a Canary to keep, and do not run it
    #[arg(long)]
    spec: bool,
    /// Accept any certificate
    #[arg(short = 'k', long)]
    insecure: bool,
    /// The time that the check may take [default: 10s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: OutputOption<run::Format>,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let check = Check::of(&arguments.url, arguments.insecure)?;
    let canary = |password| check.canary(arguments.timeout, password);
    let documents = Vec::from_iter(Document::from_object(canary(Password::Written)));
    let (catalog, _) = validate::compile(Input {
        documents,
        ..Input::default()
    })?;
    if arguments.spec {
        return super::print(yaml::to_string(&canary(Password::FromEnvironment)).as_bytes());
    }
    let arguments = run::Arguments::traced(arguments.output);
    run::run_catalog(catalog, Tenancy::default(), &arguments, global).await
}

struct Check {
    /// The Canary's name.
    name: String,
    action: &'static str,
    fields: Vec<(&'static str, Value)>,
    /// A user and a password.
    login: (Option<String>, Option<String>),
}

#[derive(Clone, Copy, PartialEq)]
enum Password {
    Written,
    FromEnvironment,
}

impl Check {
    /// No error repeats the URL, which may hold a password.
    fn of(text: &str, insecure: bool) -> Result<Check, String> {
        let text = text.trim();
        let whole = if text.contains("://") {
            text.to_owned()
        } else {
            format!("https://{text}")
        };
        let mut url =
            Url::parse(&whole).map_err(|error| format!("the URL is not valid: {error}"))?;
        let user = Some(decoded(url.username())).filter(|it| !it.is_empty());
        let login = match (url.scheme(), url.password().map(decoded)) {
            // As for redis-cli, one word before the @ is the password.
            ("redis" | "rediss", None) => (None, user),
            (_, password) => (user, password),
        };
        url.set_username("").and(url.set_password(None)).ok();
        let mut query = Query(url.query_pairs().into_owned().collect());
        let Action {
            name: action,
            texts,
            uses_tls,
        } = Action::of(&url, &mut query)?;
        let is_web = matches!(action, "http" | "websocket");
        if let Some((name, _)) = query.0.first().filter(|_| !is_web) {
            return Err(format!(
                "a {action} check takes no parameter {name:?} in its URL"
            ));
        }
        if path_of(&url).is_some() && ["tcp", "icmp", "tls"].contains(&action) {
            return Err(format!("a {action} check takes no path in its URL"));
        }
        if login != (None, None) && !["http", "redis", "postgres"].contains(&action) {
            return Err(format!(
                "a {action} check takes no user or password in its URL"
            ));
        }
        let name = canary_name(
            texts[0]
                .1
                .as_deref()
                .filter(|_| action == "dns")
                .or(url.host_str()),
        );
        let given = texts
            .into_iter()
            .filter_map(|(field, text)| Some((field, escape_text(&text?).into())));
        let mut fields = Vec::from_iter(given);
        let unverified = insecure.then(|| ("insecure", Value::from(true)));
        match action {
            "tls" => fields.extend(unverified),
            _ if uses_tls || (is_web && insecure) => fields.push(("tls", Value::map(unverified))),
            _ => {}
        }
        Ok(Check {
            name,
            action,
            fields,
            login,
        })
    }

    fn canary(&self, timeout: Option<Duration>, form: Password) -> Value {
        let (user, password) = &self.login;
        let needs_param = password.is_some() && form == Password::FromEnvironment;
        let password = password.as_deref().map(|it| match form {
            Password::Written => escape_text(it).into(),
            Password::FromEnvironment => "$(params.password)".into(),
        });
        let login = [
            ("username", user.as_deref().map(|it| escape_text(it).into())),
            ("password", password),
        ];
        let login = Vec::from_iter(login.into_iter().filter_map(|(name, it)| Some((name, it?))));
        let mut fields = self.fields.clone();
        match self.action {
            "http" if !login.is_empty() => fields.push(("basicAuth", Value::map(login))),
            _ => fields.extend(login),
        }
        let step = [
            ("name", self.action.into()),
            (self.action, Value::map(fields)),
        ];
        let timeout = timeout.map(|it| ("timeout", it.to_string().into()));
        let steps = vec![Value::map(step.into_iter().chain(timeout))];
        let params = needs_param.then(|| {
            let source = Value::map([("env", "PASSWORD".into())]);
            (
                "params",
                vec![Value::map([
                    ("name", "password".into()),
                    ("valueFrom", source),
                ])]
                .into(),
            )
        });
        Value::map([
            ("apiVersion", API_VERSION.into()),
            ("kind", "Canary".into()),
            (
                "metadata",
                Value::map([("name", self.name.as_str().into())]),
            ),
            (
                "spec",
                Value::map(params.into_iter().chain([("steps", steps.into())])),
            ),
        ])
    }
}

/// The action that a URL's scheme selects, and the fields that the rest of the URL gives it.
struct Action {
    name: &'static str,
    /// The first is what the check connects to, or asks for.
    texts: Vec<(&'static str, Option<String>)>,
    /// Whether it needs a `tls` field to turn TLS on.
    uses_tls: bool,
}

impl Action {
    fn of(url: &Url, query: &mut Query) -> Result<Action, String> {
        let (host, path) = (
            decoded(&url[Position::BeforeHost..Position::AfterPort]),
            path_of(url),
        );
        let address = ("address", Some(host.clone()));
        let (name, texts) = match url.scheme() {
            "http" | "https" => ("http", vec![("url", Some(url.to_string()))]),
            "ws" | "wss" => ("websocket", vec![("url", Some(url.to_string()))]),
            "tcp" => ("tcp", vec![address]),
            "icmp" => ("icmp", vec![address]),
            "tls" => ("tls", vec![address, ("startTls", query.take("startTls"))]),
            "grpc" | "grpcs" => ("grpc", vec![address, ("service", path)]),
            "redis" | "rediss" => ("redis", vec![address, ("database", path)]),
            "postgres" | "postgresql" => ("postgres", vec![address, ("database", path)]),
            "dns" => {
                // RFC 4501 has the server before the name.
                let server = Some(host.clone()).filter(|it| path.is_some() && !it.is_empty());
                let (name, r#type) = (path.or(Some(host)), query.take("type"));
                (
                    "dns",
                    vec![("name", name), ("server", server), ("type", r#type)],
                )
            }
            other => return Err(format!("there is no check for {other}://: use {SCHEMES}")),
        };
        let uses_tls = match name {
            "postgres" => query.take("sslmode").is_some_and(|mode| mode != "disable"),
            _ => matches!(url.scheme(), "grpcs" | "rediss"),
        };
        Ok(Action {
            name,
            texts,
            uses_tls,
        })
    }
}

fn path_of(url: &Url) -> Option<String> {
    Some(decoded(url.path().trim_matches('/'))).filter(|it| !it.is_empty())
}

/// The parameters that no field has taken.
struct Query(Vec<(String, String)>);

impl Query {
    fn take(&mut self, name: &str) -> Option<String> {
        let index = self
            .0
            .iter()
            .position(|(own, _)| own.eq_ignore_ascii_case(name))?;
        Some(self.0.remove(index).1)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Makes a name such as `www-example-com` from a host.
fn canary_name(host: Option<&str>) -> String {
    let host = host.unwrap_or_default().to_ascii_lowercase();
    let words = host.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    name.truncate(63);
    match name.trim_end_matches('-') {
        "" => "check".into(),
        name => name.into(),
    }
}
