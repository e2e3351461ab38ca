//! Every action that a step may have. Messages list them in this order.

use crate::action::ActionKind;
use crate::{check, config, lookup};

pub(crate) static ACTIONS: &[ActionKind] = &[
    ActionKind::of::<lookup::resource::KubernetesResource>(),
    ActionKind::of::<lookup::dns::Dns>(),
    ActionKind::of::<lookup::secret::Secret>(),
    ActionKind::of::<lookup::release::Release>(),
    ActionKind::of::<check::http::Http>(),
    ActionKind::of::<check::tls::Tls>(),
    ActionKind::of::<check::certificate::Certificate>(),
    ActionKind::of::<check::tcp::Tcp>(),
    ActionKind::of::<check::grpc::Grpc>(),
    ActionKind::of::<check::icmp::Icmp>(),
    ActionKind::of::<check::name_server::NameServer>(),
    ActionKind::of::<check::udp::Udp>(),
    ActionKind::of::<check::websocket::Websocket>(),
    ActionKind::of::<check::postgres::Postgres>(),
    ActionKind::of::<check::redis::Redis>(),
    ActionKind::of::<check::domain::Domain>(),
    ActionKind::of::<check::health::Health>(),
    ActionKind::of::<check::heartbeat::Heartbeat>(),
    ActionKind::of::<config::Config>(),
];

/// The action of a step that has only `assert` and `warn`. No field of a step holds it.
pub(crate) static NO_ACTION: ActionKind = ActionKind::of::<check::assert::Assert>();

pub(crate) fn action(name: &str) -> Option<&'static ActionKind> {
    (ACTIONS.iter().chain([&NO_ACTION])).find(|kind| kind.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_role_is_that_of_a_field_of_the_spec() {
        for kind in ACTIONS {
            let schema = (kind.schema)();
            assert!(schema["description"].is_string(), "{}", kind.name);
            for (path, _) in kind.roles {
                let field = path.split('.').fold(&schema, |schema, key| {
                    let some = schema.get("anyOf").map_or(schema, |forms| &forms[0]);
                    &some["properties"][key]
                });
                assert!(field.is_object(), "{} has no {path}", kind.name);
            }
        }
    }

    #[test]
    fn no_result_field_hides_another_or_one_of_the_engines() {
        for kind in ACTIONS {
            let mut names = vec![
                "ok", "passed", "failed", "up", "down", "results", "item", "target",
            ];
            for field in kind.result {
                assert!(!names.contains(&field.name), "{}.{}", kind.name, field.name);
                names.push(field.name);
            }
        }
    }
}
