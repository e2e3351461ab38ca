//! The answer to a challenge for Digest authentication (RFC 7616).

use std::collections::HashMap;

use aws_lc_rs::digest;
use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue};
use md5::{Digest, Md5};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Position;

use super::request::Request;
use super::spec::Login;
use crate::results::text::hexadecimal;
use crate::results::{Failure, Reason};

/// The Authorization header for `request`, which got a 401 with these headers.
pub(super) fn authorization(
    refusal: &HeaderMap,
    login: &Login,
    request: &Request,
) -> Result<HeaderValue, Failure> {
    let headers = refusal.get_all(WWW_AUTHENTICATE).iter();
    let challenges = headers.flat_map(|header| {
        http_auth::ChallengeParser::new(header.to_str().unwrap_or_default()).map_while(Result::ok)
    });
    let mut challenges = challenges
        .filter(|it| it.scheme.eq_ignore_ascii_case("digest"))
        .peekable();
    let why = match challenges.peek() {
        Some(_) => "its Digest challenge has an algorithm or qop that canaryd does not know",
        None => "it does not ask for Digest authentication",
    };
    let mut random = [0; 16];
    aws_lc_rs::rand::fill(&mut random).ok();
    // A server lists the one that it prefers first.
    let header = challenges.find_map(|challenge| {
        let parameters = challenge.params.iter();
        let parameters =
            parameters.map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped()));
        answer(&parameters.collect(), login, request, &hexadecimal(&random))
    });
    let header = header.and_then(|header| HeaderValue::from_str(&header).ok());
    header.ok_or_else(|| Failure::new(Reason::Status, format!("status 401, and {why}")))
}

pub(super) fn refused() -> Failure {
    let message = "status 401: the server refused the user name or password of digestAuth";
    Failure::new(Reason::Status, message)
}

fn answer(
    challenge: &HashMap<String, String>,
    Login { username, password }: &Login,
    request: &Request,
    own_nonce: &str,
) -> Option<String> {
    let (realm, nonce) = (challenge.get("realm")?, challenge.get("nonce")?);
    let algorithm = challenge.get("algorithm").map_or("MD5", String::as_str);
    let upper = algorithm.to_ascii_uppercase();
    let hash: fn(&[u8]) -> String = match upper.trim_end_matches("-SESS") {
        "MD5" => |bytes| hexadecimal(&Md5::digest(bytes)),
        "SHA-256" => |bytes| hexadecimal(digest::digest(&digest::SHA256, bytes).as_ref()),
        "SHA-512-256" => |bytes| hexadecimal(digest::digest(&digest::SHA512_256, bytes).as_ref()),
        _ => return None,
    };
    let joined = |parts: &[&str]| hash(parts.join(":").as_bytes());
    let is_offered = |qop: &&str| challenge["qop"].split(',').any(|it| it.trim() == *qop);
    let qop = match challenge.contains_key("qop") {
        true => Some(["auth", "auth-int"].into_iter().find(is_offered)?),
        false => None,
    };
    let uri = &request.url[Position::BeforePath..Position::AfterQuery];
    let mut of_login = joined(&[username, realm, password]);
    if upper.ends_with("-SESS") {
        of_login = joined(&[&of_login, nonce, own_nonce]);
    }
    let of_request = match qop {
        Some("auth-int") => joined(&[request.method.as_str(), uri, &hash(&request.body)]),
        _ => joined(&[request.method.as_str(), uri]),
    };
    let response = match qop {
        Some(qop) => joined(&[&of_login, nonce, "00000001", own_nonce, qop, &of_request]),
        None => joined(&[&of_login, nonce, &of_request]),
    };
    let mut fields = vec![match challenge.get("userhash") {
        Some(wanted) if wanted.eq_ignore_ascii_case("true") => {
            format!(
                "{}, userhash=true",
                quoted("username", &joined(&[username, realm]))
            )
        }
        _ if username.chars().all(|it| matches!(it, ' '..='~')) => quoted("username", username),
        _ => format!(
            "username*=UTF-8''{}",
            utf8_percent_encode(username, NON_ALPHANUMERIC)
        ),
    }];
    let texts = [
        ("realm", &**realm),
        ("nonce", nonce),
        ("uri", uri),
        ("response", &response),
    ];
    fields.extend(texts.map(|(name, value)| quoted(name, value)));
    fields.push(format!("algorithm={algorithm}"));
    fields.extend(qop.map(|qop| format!("qop={qop}, nc=00000001, cnonce=\"{own_nonce}\"")));
    fields.extend(challenge.get("opaque").map(|it| quoted("opaque", it)));
    Some(format!("Digest {}", fields.join(", ")))
}

fn quoted(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
    format!("{name}=\"{escaped}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are those of RFC 7616, section 3.9.1.
    #[test]
    fn the_response_is_that_of_the_standards_example() {
        let login = Login {
            username: "Mufasa".into(),
            password: "Circle of Life".into(),
        };
        let request = Request::get("http://www.example.org/dir/index.html").unwrap();
        for (algorithm, response) in [
            ("MD5", Some("8ca523f5e9506fed4657c9700eebdbec")),
            (
                "SHA-256",
                Some("753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
            ),
            ("SHA-1", None),
        ] {
            let challenge = [
                ("realm", "http-auth@example.org"),
                ("qop", "auth, auth-int"),
                ("algorithm", algorithm),
                ("nonce", "7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v"),
            ];
            let challenge = challenge.map(|(name, value)| (name.into(), value.into()));
            let own_nonce = "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ";
            let header = answer(&challenge.into(), &login, &request, own_nonce);
            let sent = header
                .as_ref()
                .and_then(|it| it.split("response=\"").nth(1)?.split('"').next());
            assert_eq!(sent, response, "{header:?}");
        }
    }
}
