//! Finds the passwords in what a check sends as raw text, where no field's name gives them away.

use super::payload::decode_base64;
use crate::credentials;
use crate::results::Findings;
use crate::value::{HIDDEN, Value};

const COMMANDS: [&str; 4] = ["AUTH", "AUTHINFO", "LOGIN", "PASS"];

/// Keeps the passwords in `sent` out of messages and the trace, since a server may repeat a command
/// that it does not know.
pub(super) fn hide(sent: &[u8], found: &mut Findings) {
    for line in String::from_utf8_lossy(&sent[..sent.len().min(4096)]).lines() {
        if command_end(line).is_some()
            && let Some(password) = line.split_whitespace().skip(1).last()
        {
            found.hide(password);
        }
    }
}

/// Returns a copy of a check's fields for a dry run, without the passwords in what it would send.
pub(crate) fn conceal(fields: &Value) -> Value {
    conceal_in(fields, &mut false)
}

/// Once a login has begun, all that is sent after it is hidden: SMTP and telnet take the password
/// on a line of its own.
fn conceal_in(fields: &Value, has_begun: &mut bool) -> Value {
    match fields {
        Value::List(rounds) => rounds
            .iter()
            .map(|it| conceal_round(it, has_begun))
            .collect(),
        // `dialogue` sorts before `send`, which is also the order in which they are sent.
        Value::Map(map) => Value::map(map.iter().map(|(name, value)| {
            let shown = match (name, value.scalar_text()) {
                ("command", _) => conceal_arguments(value),
                ("dialogue", _) => conceal_round(value, has_begun),
                ("send" | "sendWithGroups" | "sendBase64", _) if *has_begun => HIDDEN.into(),
                ("send" | "sendWithGroups", Some(text)) if let Some(end) = command_end(&text) => {
                    *has_begun = true;
                    format!("{} {HIDDEN}", &text[..end]).into()
                }
                ("sendBase64", Some(text)) if encodes_login(&text) => {
                    *has_begun = true;
                    HIDDEN.into()
                }
                _ => value.clone(),
            };
            (name, shown)
        })),
        other => other.clone(),
    }
}

/// A round that waits for a prompt such as `Password:` begins a login too.
fn conceal_round(round: &Value, has_begun: &mut bool) -> Value {
    let mut awaited = round["expect"].entries().filter_map(|(_, it)| it.as_str());
    *has_begun |= awaited.any(credentials::is_name);
    conceal_in(round, has_begun)
}

/// Hides the passwords of a Redis command, as in `CONFIG SET requirepass x` and `ACL SETUSER a >x`.
fn conceal_arguments(command: &Value) -> Value {
    let Value::List(words) = command else {
        return command.clone();
    };
    let mut follows_name = false;
    let conceal = |word: &Value| {
        let text = word.as_str().unwrap_or_default();
        let is_password = follows_name || text.starts_with('>');
        follows_name = credentials::is_name(text);
        if is_password {
            HIDDEN.into()
        } else {
            word.clone()
        }
    };
    words.iter().map(conceal).collect()
}

fn encodes_login(encoded: &str) -> bool {
    let bytes = decode_base64(encoded);
    bytes.is_some_and(|it| command_end(&String::from_utf8_lossy(&it)).is_some())
}

/// Returns the offset just past the first login command in `text`.
fn command_end(text: &str) -> Option<usize> {
    // IMAP has a tag before its command.
    let mut words = text.lines().flat_map(|it| it.split_whitespace().take(2));
    let command = words.find(|word| COMMANDS.iter().any(|it| it.eq_ignore_ascii_case(word)))?;
    Some(command.as_ptr().addr() - text.as_ptr().addr() + command.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    #[test]
    fn a_dry_run_shows_what_is_sent_up_to_a_login() {
        for (written, shown) in [
            ("{send: PING}", "{send: PING}"),
            (
                r#"{send: "USER ann\r\npass two words\r\n"}"#,
                r#"{send: "USER ann\r\npass ***"}"#,
            ),
            ("{send: a1 LOGIN ann hunter2}", "{send: a1 LOGIN ***}"),
            ("{sendBase64: UEFTUyB4}", "{sendBase64: '***'}"),
            (
                "{dialogue: [{send: EHLO a}, {send: AUTH LOGIN}, {send: eA==}], send: x}",
                "{dialogue: [{send: EHLO a}, {send: AUTH ***}, {send: '***'}], send: '***'}",
            ),
            (
                "{dialogue: {expect: {contains: Password}, send: x}}",
                "{dialogue: {expect: {contains: Password}, send: '***'}}",
            ),
            (
                "{command: [CONFIG, SET, requirepass, x]}",
                "{command: [CONFIG, SET, requirepass, '***']}",
            ),
        ] {
            let [written, shown] = [written, shown].map(|it| yaml::parse(it).unwrap());
            assert_eq!(conceal(&written), shown);
        }
    }
}
