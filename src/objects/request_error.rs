//! Why a request to the API server failed, and how that is explained to the user.

use http::StatusCode;

use super::Error;
use super::scope::Scope;

pub(super) enum RequestError {
    /// Holds the status and the server's message.
    Refused(StatusCode, String),
    Other(Error),
}

impl From<kube::core::request::Error> for RequestError {
    fn from(error: kube::core::request::Error) -> RequestError {
        RequestError::Other(Error::Invalid(error.to_string()))
    }
}

impl RequestError {
    /// `action` completes "cannot …".
    pub(super) fn into_error(self, action: &str) -> Error {
        match self {
            RequestError::Refused(StatusCode::UNAUTHORIZED, _) => {
                Error::Forbidden("the API server does not accept canaryd's credentials".into())
            }
            RequestError::Refused(status, reply) => {
                let reply = if reply.is_empty() {
                    reply
                } else {
                    format!(": {reply}")
                };
                let message = format!("cannot {action}: the API server answered {status}{reply}");
                match status {
                    StatusCode::FORBIDDEN => Error::Forbidden(message),
                    _ => Error::Unavailable(message),
                }
            }
            RequestError::Other(error) => error,
        }
    }

    pub(super) fn unreachable(error: &kube::Error, place: &str) -> RequestError {
        let cause = root_cause(error);
        let message = format!("cannot reach the API server{place}: {cause}");
        RequestError::Other(Error::Unavailable(message))
    }
}

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}

/// Names the RBAC rule that is missing.
pub(super) fn forbidden(reply: &str, verb: &str, scope: &Scope) -> Error {
    let user = user_refused_by_rbac(reply).unwrap_or("canaryd");
    let role = match &scope.namespace {
        Some(_) => "a Role of that namespace",
        None => "a ClusterRole",
    };
    let (group, plural) = (&scope.kind.group, &scope.kind.plural);
    Error::Forbidden(format!(
        "{user} may not {verb} {scope}: add \
         {{apiGroups: [{group:?}], resources: [{plural}], verbs: [list, watch]}} to {role}"
    ))
}

/// The user named in the `message` of a 403, if RBAC is what refused.
///
/// A quota and an admission policy answer with the same code and reason, so only the wording tells
/// them apart. This is the one place that reads it.
pub(crate) fn user_refused_by_rbac(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("User \"")?;
    Some(rest.split_once('"')?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_by_rbac_names_a_user() {
        let rbac = r#"pods is forbidden: User "ann" cannot list resource "pods" in API group """#;
        assert_eq!(user_refused_by_rbac(rbac), Some("ann"));
        let quota = r#"configmaps "out" is forbidden: exceeded quota: small"#;
        assert_eq!(user_refused_by_rbac(quota), None);
    }
}
