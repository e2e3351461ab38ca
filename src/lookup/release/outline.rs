//! Helm's YAML parser accepts some text that the standard does not. A document that does not parse
//! is therefore repaired, or else reduced to the lines that identify its objects. No I/O.

const NAMING: [&str; 6] = [
    "apiVersion",
    "kind",
    "name",
    "generateName",
    "namespace",
    "ttlSecondsAfterFinished",
];
const NESTING: [&str; 4] = ["items", "metadata", "spec", "<<"];

/// Adds a space before each comment that lacks one. This may also change a string, but never an
/// object's name.
pub(super) fn space_comments(document: &str) -> String {
    let mut spaced = String::with_capacity(document.len());
    for letter in document.chars() {
        let header = || spaced.strip_suffix(['-', '+']).unwrap_or(&spaced);
        if letter == '#'
            && (spaced.ends_with(['"', '\'', ']', '}']) || header().ends_with(['|', '>']))
        {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
}

/// Keeps the lines whose keys are in `NAMING` or `NESTING`, if their parent keys are kept too.
pub(super) fn outline(document: &str) -> String {
    let mut kept = String::new();
    // The depth of a key while its value goes on, and whether that value is kept.
    let mut within: Option<(usize, bool)> = None;
    let mut scalar = Scalar::Closed;
    for line in document.lines() {
        let content = line.trim_start_matches([' ', '-']);
        let depth = line.len() - content.len();
        if content.trim().is_empty() {
            continue;
        }
        let is_text = scalar.takes(line);
        if !is_text && content.starts_with('#') {
            continue;
        }
        let (key, value) = content.split_once(':').unwrap_or(("", content));
        if !is_text {
            scalar = Scalar::opened_by(value.trim(), depth);
        }
        within = within.filter(|(at, _)| is_text || depth > *at);
        let key = key.trim_matches(['"', '\'', ' ']);
        let shown = match within {
            Some((_, true)) => line,
            Some((_, false)) => continue,
            None if content.starts_with('{') || NESTING.contains(&key) => line,
            None if NAMING.contains(&key) => {
                within = Some((depth, true));
                line
            }
            None => {
                within = Some((depth, false));
                // The dash of a list's item stays.
                &line[..depth]
            }
        };
        kept.extend([shown, "\n"]);
    }
    kept
}

/// A multi-line string, any line of which may look like a key.
enum Scalar {
    Closed,
    /// Helm lets a quoted string continue at any indentation.
    Quoted(char),
    /// A block scalar, under a key of this depth.
    Block(usize),
}

impl Scalar {
    fn opened_by(value: &str, depth: usize) -> Scalar {
        let mut letters = value.chars();
        match letters.next() {
            Some(quote @ ('"' | '\'')) if !closes(letters.as_str(), quote) => Scalar::Quoted(quote),
            Some('|' | '>') => Scalar::Block(depth),
            _ => Scalar::Closed,
        }
    }

    fn takes(&mut self, line: &str) -> bool {
        match *self {
            Scalar::Closed => false,
            Scalar::Block(depth) => line.len() - line.trim_start_matches(' ').len() > depth,
            Scalar::Quoted(quote) => {
                if closes(line, quote) {
                    *self = Scalar::Closed;
                }
                true
            }
        }
    }
}

fn closes(text: &str, quote: char) -> bool {
    let unescaped = match quote {
        '"' => text.replace("\\\\", "").replace("\\\"", ""),
        _ => text.replace("''", ""),
    };
    unescaped.contains(quote)
}
