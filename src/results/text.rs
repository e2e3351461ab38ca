//! Other people's text, made fit for a label, a terminal or a log: one line, of bounded length.

use std::borrow::Borrow;
use std::fmt::Write;

use aws_lc_rs::digest;

const MAX_LABEL_BYTES: usize = 512;
const MAX_MESSAGE_BYTES: usize = 1024;

pub(crate) fn message(text: &str) -> String {
    cut(&one_line(text), MAX_MESSAGE_BYTES, "…")
}

pub(crate) fn label(text: &str) -> String {
    cut(&one_line(text), MAX_LABEL_BYTES, "…")
}

/// A target that had to be altered ends in a hash of the whole, so that it stays distinct.
pub(crate) fn target(text: String) -> String {
    if text.len() <= MAX_LABEL_BYTES && !text.contains(char::is_control) {
        return text;
    }
    let hash = format!("#{}", &sha256(text.as_bytes())[..16]);
    cut(&one_line(&text), MAX_LABEL_BYTES - hash.len(), "…") + &hash
}

/// The SHA-256 in 64 hexadecimal digits.
pub(crate) fn sha256(bytes: &[u8]) -> String {
    hexadecimal(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// The SHA-256 of a value's compact JSON, which is streamed and never held whole.
pub(crate) fn sha256_of_json(value: &impl serde::Serialize) -> String {
    struct Hasher(digest::Context);

    impl std::io::Write for Hasher {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut hasher = Hasher(digest::Context::new(&digest::SHA256));
    serde_json::to_writer(&mut hasher, value).ok();
    hexadecimal(hasher.0.finish().as_ref())
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut hex, byte| {
        write!(hex, "{byte:02x}").ok();
        hex
    })
}

/// At most `longest` bytes, `ending` included when something was left off.
pub(crate) fn cut(text: &str, longest: usize, ending: &str) -> String {
    if text.len() <= longest {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(longest.saturating_sub(ending.len()));
    format!("{}{ending}", &text[..end])
}

/// `a, b and 3 more`, from the first names of `total`.
pub(crate) fn listed(first: &[impl Borrow<str>], total: usize) -> String {
    match total.saturating_sub(first.len()) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// Drops each word that has a digit, so that `999ms` equals `1s2ms`, and one request ID another.
pub(crate) fn without_figures(message: &str) -> String {
    let words = message.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
    let words = words.filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()));
    words.collect()
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
