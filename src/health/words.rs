//! What controllers mean by the words in their phases, condition types and reasons.

/// The variants are in rising order. In a phrase with several known words, the highest decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Meaning {
    /// An intermediate step, or a negated fault. It proves nothing.
    Neutral,
    /// Good as a phase. As a condition it is often just one stage of several.
    Active,
    Good,
    Unsure,
    Busy,
    Paused,
    Bad,
}

const VOCABULARY: [(Meaning, &str); 7] = [
    (
        Meaning::Neutral,
        "created disabled initialized launched registered scheduled skipped started",
    ),
    (Meaning::Active, "active running"),
    (
        Meaning::Good,
        "accepted admitted applied attached available bound complete completed configured \
         connected current deployed done established exists finished green healthy installed \
         issued latest ok online operational passed programmed provisioned ready reconciled \
         resolved stable succeeded success successful successfully synced synchronized uptodate \
         valid",
    ),
    (Meaning::Unsure, "already unknown"),
    (
        Meaning::Busy,
        "applying awaiting bootstrapping building configuring connecting creating deleting \
         deploying disrupting draining expanding importing initialising initializing installing \
         issuing migrating modifying outofsync pausing pending preparing processing progress \
         progressing promoting provisioning queued rebalancing reconciling recovering resizing \
         restarting restoring resuming retrying rolling scaling scheduling starting stopping \
         submitted syncing terminating unready updating upgrading wait waiting yellow",
    ),
    (
        Meaning::Paused,
        "halted hibernated hibernating paused stopped suspended",
    ),
    (
        Meaning::Bad,
        "abort aborted backoff broken canceled cancelled conflict conflicted crash crashed \
         critical degraded denied disconnected down err error errored errors exceeded expired \
         fail failed failing failure failures fatal forbidden inactive insufficient invalid lost \
         misconfigured missing offline red refused rejected stalled stuck terminal timeout \
         unauthorized unavailable unhealthy unreachable unschedulable unsuccessful warn warning",
    ),
];

/// None when no word of it is known.
pub(super) fn meaning(phrase: &str) -> Option<Meaning> {
    let words = split(phrase);
    let whole = words.concat();
    if whole.ends_with("notfound") {
        return Some(Meaning::Bad);
    }
    let (mut is_negated, mut last) = (false, "");
    let meanings = words.iter().filter_map(|word| {
        is_negated |= matches!(word.as_str(), "no" | "not" | "non" | "without");
        let before = std::mem::replace(&mut last, word);
        let Some(meaning) = of_word(word) else {
            is_negated &= !ends_negation(before, word);
            return None;
        };
        Some(match (std::mem::take(&mut is_negated), meaning) {
            (true, Meaning::Active | Meaning::Good | Meaning::Neutral) => Meaning::Busy,
            (true, _) => Meaning::Neutral,
            (false, meaning) => meaning,
        })
    });
    of_word(&whole).or_else(|| meanings.max())
}

/// In `NoSuchHostError` and `NotAuthorizedError`, the negation does not apply to the word "error".
fn ends_negation(before: &str, word: &str) -> bool {
    match (before, word) {
        ("no", "such") | ("not", "found") => true,
        _ => before == "not" && word.ends_with("ed"),
    }
}

fn of_word(word: &str) -> Option<Meaning> {
    let mut lists = VOCABULARY.iter();
    let found = lists.find(|(_, words)| words.split(' ').any(|known| known == word));
    found.map(|(meaning, _)| *meaning)
}

/// The words of `camelCase`, `UPPER_CASE` or a sentence, in lower case.
pub(super) fn split(phrase: &str) -> Vec<String> {
    const MAX_LENGTH: usize = 200;
    let letters: Vec<char> = phrase.chars().take(MAX_LENGTH).collect();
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
            ("Ready", Some(Meaning::Good)),
            ("UpToDate", Some(Meaning::Good)),
            ("TLSReady", Some(Meaning::Good)),
            ("NOT_READY", Some(Meaning::Busy)),
            ("not yet available", Some(Meaning::Busy)),
            ("OutOfSync", Some(Meaning::Busy)),
            ("Waiting for replicas to be ready", Some(Meaning::Busy)),
            ("CompletedWithErrors", Some(Meaning::Bad)),
            ("SecretNotFound", Some(Meaning::Bad)),
            ("NoErrors", Some(Meaning::Neutral)),
            ("NoConfigErrors", Some(Meaning::Neutral)),
            ("NotDegraded", Some(Meaning::Neutral)),
            ("NoSuchHostError", Some(Meaning::Bad)),
            ("NotAuthorizedError", Some(Meaning::Bad)),
            ("NotFoundError", Some(Meaning::Bad)),
            ("AlreadyExists", Some(Meaning::Unsure)),
            ("Thready", None),
        ] {
            assert_eq!(meaning(phrase), expected, "{phrase}");
        }
    }
}
