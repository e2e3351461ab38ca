//! The command that repeats one target's check.

use crate::incidents::Member;
use crate::publish::routes::Published;
use crate::registry;

/// Returns None for a heartbeat, whose reports only the daemon receives.
pub(super) fn rerun_command(member: &Member, published: &Published) -> Option<String> {
    let (step, canary) = (&member.step, &member.step.canary);
    if registry::action(step.r#type).is_some_and(|kind| kind.report_token().is_some()) {
        return None;
    }
    let mut words = Vec::from(["canaryd", "run"].map(String::from));
    match published.file_arguments.get() {
        Some(files) => {
            words.extend(files.iter().cloned());
            words.extend(["--canary".into(), canary.to_string()]);
        }
        None => {
            words.extend([
                format!("cny/{}", canary.name),
                "-n".into(),
                canary.namespace.to_string(),
            ]);
            words.extend(
                published
                    .incidents
                    .trusts(&canary.namespace)
                    .then(|| "--trust".into()),
            );
        }
    }
    words.extend(option("--step", &step.name));
    // A failure of the whole step has the step's name as its target.
    if member.target != step.name {
        words.extend(option("--target", &member.target));
    }
    words.push("-v".into());
    Some(Vec::from_iter(words.iter().map(|word| quoted(word))).join(" "))
}

/// A value that begins with a hyphen would be read as a flag.
fn option(flag: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("{flag}={value}")],
        false => vec![flag.into(), value.into()],
    }
}

/// Quotes a word for any shell. fish interprets a backslash even within single quotes, so
/// backslashes go outside the quotes too.
fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:@".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    let escaped = word.chars().map(|letter| match letter {
        '\'' | '\\' => format!("'\\{letter}'"),
        _ => letter.to_string(),
    });
    format!("'{}'", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_a_quoted_word_as_it_was() {
        for word in [
            "https://a.test/",
            "",
            "a b",
            "$(id) `id`; it's \\' #*?",
            "é\"!",
        ] {
            let script = format!("printf '[%s]' {}", quoted(word));
            let output = std::process::Command::new("sh")
                .args(["-c", &script])
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8(output.stdout).unwrap(),
                format!("[{word}]")
            );
        }
    }
}
