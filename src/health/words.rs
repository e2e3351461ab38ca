//! What controllers mean by the words in their phases, condition types and reasons.

/// In rising order: of several words in one phrase, the last here decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sense {
    /// A step on the way, or a fault that is denied. It proves nothing.
    Neutral,
    /// Good as a phase. As a condition it is often just one stage of several.
    Active,
    Good,
    Unsure,
    Busy,
    Paused,
    Bad,
}

const VOCABULARY: [(Sense, &str); 7] = [
    (
        Sense::Neutral,
        "created disabled initialized launched registered scheduled skipped started",
    ),
    (Sense::Active, "active running"),
    (
        Sense::Good,
        "accepted admitted applied attached available bound complete completed configured \
         connected current deployed done established exists finished green healthy installed \
         issued latest ok online operational passed programmed provisioned ready reconciled \
         resolved stable succeeded success successful successfully synced synchronized uptodate \
         valid",
    ),
    (Sense::Unsure, "already unknown"),
    (
        Sense::Busy,
        "applying awaiting bootstrapping building configuring connecting creating deleting \
         deploying disrupting draining expanding importing initialising initializing installing \
         issuing migrating modifying outofsync pausing pending preparing processing progress \
         progressing promoting provisioning queued rebalancing reconciling recovering resizing \
         restarting restoring resuming retrying rolling scaling scheduling starting stopping \
         submitted syncing terminating unready updating upgrading wait waiting yellow",
    ),
    (
        Sense::Paused,
        "halted hibernated hibernating paused stopped suspended",
    ),
    (
        Sense::Bad,
        "abort aborted backoff broken canceled cancelled conflict conflicted crash crashed \
         critical degraded denied disconnected down err error errored errors exceeded expired \
         fail failed failing failure failures fatal forbidden inactive insufficient invalid lost \
         misconfigured missing offline red refused rejected stalled stuck terminal timeout \
         unauthorized unavailable unhealthy unreachable unschedulable unsuccessful warn warning",
    ),
];

/// None when no word of it is known.
pub(super) fn sense(phrase: &str) -> Option<Sense> {
    let words = split(phrase);
    let whole = words.concat();
    if whole.ends_with("notfound") {
        return Some(Sense::Bad);
    }
    let (mut is_denied, mut last) = (false, "");
    let senses = words.iter().filter_map(|word| {
        is_denied |= matches!(word.as_str(), "no" | "not" | "non" | "without");
        let before = std::mem::replace(&mut last, word);
        let Some(sense) = of_word(word) else {
            is_denied &= !ends_denial(before, word);
            return None;
        };
        Some(match (std::mem::take(&mut is_denied), sense) {
            (true, Sense::Active | Sense::Good | Sense::Neutral) => Sense::Busy,
            (true, _) => Sense::Neutral,
            (false, sense) => sense,
        })
    });
    of_word(&whole).or_else(|| senses.max())
}

/// `NoSuchHostError` and `NotAuthorizedError` deny something else than the error.
fn ends_denial(before: &str, word: &str) -> bool {
    match (before, word) {
        ("no", "such") | ("not", "found") => true,
        _ => before == "not" && word.ends_with("ed"),
    }
}

fn of_word(word: &str) -> Option<Sense> {
    let mut lists = VOCABULARY.iter();
    let found = lists.find(|(_, words)| words.split(' ').any(|known| known == word));
    found.map(|(sense, _)| *sense)
}

/// The words of `camelCase`, `UPPER_CASE` or a sentence, in lower case.
pub(super) fn split(phrase: &str) -> Vec<String> {
    const LONGEST: usize = 200;
    let letters: Vec<char> = phrase.chars().take(LONGEST).collect();
    let mut spaced = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (is_lower(index.wrapping_sub(1)) || is_lower(index + 1)) {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
    (words.filter(|word| !word.is_empty()).map(String::from)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_word_decides_and_a_denial_turns_it() {
        for (phrase, expected) in [
            ("Ready", Some(Sense::Good)),
            ("UpToDate", Some(Sense::Good)),
            ("TLSReady", Some(Sense::Good)),
            ("NOT_READY", Some(Sense::Busy)),
            ("not yet available", Some(Sense::Busy)),
            ("OutOfSync", Some(Sense::Busy)),
            ("Waiting for replicas to be ready", Some(Sense::Busy)),
            ("CompletedWithErrors", Some(Sense::Bad)),
            ("SecretNotFound", Some(Sense::Bad)),
            ("NoErrors", Some(Sense::Neutral)),
            ("NoConfigErrors", Some(Sense::Neutral)),
            ("NotDegraded", Some(Sense::Neutral)),
            ("NoSuchHostError", Some(Sense::Bad)),
            ("NotAuthorizedError", Some(Sense::Bad)),
            ("NotFoundError", Some(Sense::Bad)),
            ("AlreadyExists", Some(Sense::Unsure)),
            ("Thready", None),
        ] {
            assert_eq!(sense(phrase), expected, "{phrase}");
        }
    }
}
