//! The `postgres` check: a login, and one query in a read-only transaction.

mod session;
mod sqlstate;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::session::converse;
use super::lacks_tls;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::{Address, Closer, Dial, excerpt, start_tls};
use crate::resolve::is_template;
use crate::results::{ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Type};
use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, StartTls, TlsOptions};
use crate::value::Value;

const PORT: u16 = 5432;

/// Logs in to PostgreSQL, and runs one query in a read-only transaction.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Postgres {
    /// `host[:port]`. The port is 5432 by default.
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// Default: the user's name.
    database: Option<String>,
    /// The role to log in as.
    username: String,
    /// Best read from a param that is kept in a Secret.
    password: Option<String>,
    /// How to set up TLS; `{}` takes the defaults. Without it the connection is plaintext.
    tls: Option<TlsOptions>,
    /// One statement. It takes no template: write `$1`, `$2` and give `args`. Default `select 1`.
    query: Option<String>,
    /// The values of `$1`, `$2` and so on.
    #[serde(default)]
    args: Vec<Value>,
    /// What the exchange must give, beside no error.
    #[serde(default)]
    expect: PostgresExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct PostgresExpect {
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    valid_for: Option<Duration>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    ROWS = Field::new("rows", Type::List(&Type::Map(&Type::Any))).on_demand();
}

impl Action for Postgres {
    const NAME: &str = "postgres";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host), ("tls", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, Some(PORT)));
        fields.optional_tls();
        match fields.value["query"].as_str() {
            Some(query) if is_template(query) => {
                let why = "a query takes no template, so that no value can become SQL: write $1, and put the value in args";
                fields.refuse_value("query", why);
            }
            Some(query) if query.trim().is_empty() => fields.refuse("query", "the query is empty"),
            _ => {}
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written)
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        let address = target::text(&shown["address"])?;
        Some(match shown["database"].scalar_text() {
            Some(database) => format!("{address}/{database}"),
            None => address,
        })
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        found.hide(self.password.as_deref().unwrap_or_default());
        let dial = dial(self)?;
        let host = dial.to.host.clone();
        let mut socket = context.connect(dial, found).await?;
        if self.tls.is_some() {
            found.phases.enter(Phase::Wait);
            let names = start_tls::Names::default();
            start_tls::negotiate(StartTls::Postgres, &mut socket, names, &mut found.trace).await?;
        }
        let (tls, valid_for) = (self.tls.as_ref(), self.expect.valid_for);
        let (mut stream, lasting) = context.secure(socket, &host, tls, valid_for, found).await?;
        found.phases.enter(Phase::Wait);
        let timeout = context.deadline.timeout;
        let rows = converse(&mut stream, self, timeout, &mut found.trace).await;
        context.hang_up(stream, Closer::Server, found).await;
        let rows = rows?;
        found.trace.answer("", || excerpt(&rows.to_string()));
        if context.demand.wants(ROWS) {
            let size = crate::budget::owned_size(&rows);
            context.keep_answer(found, size, Size(size)).await;
            found.set(ROWS, rows);
        }
        lasting
    }
}

fn dial(spec: &Postgres) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, Some(PORT)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}
