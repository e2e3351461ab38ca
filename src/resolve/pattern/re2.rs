//! Rewrites a pattern of RE2 so that the `regex` crate reads it the same way.
//!
//! The two look alike, but in RE2 `\d`, `\s`, `\w` and `\b` are ASCII, any escaped punctuation is
//! itself, a stray `{` is a literal, and a class has no operators and no classes inside it. What
//! only the crate would accept is refused. What both refuse is left for the crate to explain.

const MAX_REPEATS: usize = 1000;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

type Outcome<T = ()> = Result<T, &'static str>;

pub(super) fn translate(pattern: &str) -> Outcome<String> {
    Ok(translate_with_names(pattern)?.0)
}

/// Also returns each named group's number. Names are removed from the pattern, since the two
/// syntaxes allow different ones.
pub(super) fn translate_with_names(pattern: &str) -> Outcome<(String, Vec<(&str, usize)>)> {
    let mut translator = Translator {
        groups: 0,
        names: Vec::new(),
        rest: pattern,
        written: String::new(),
    };
    let mut follows_repetition = false;
    while !translator.rest.is_empty() {
        let is_repetition = translator.repetition()?;
        if !is_repetition {
            translator.groups +=
                usize::from(translator.rest.starts_with('(') && !translator.rest.starts_with("(?"));
            translator.atom()?;
        } else if follows_repetition {
            return Err("a repetition cannot follow another");
        }
        follows_repetition = is_repetition;
    }
    Ok((translator.written, translator.names))
}

struct Translator<'a> {
    rest: &'a str,
    written: String,
    /// How many capturing groups have begun.
    groups: usize,
    names: Vec<(&'a str, usize)>,
}

impl<'a> Translator<'a> {
    /// Copies `*`, `+`, `?` or `{1,2}`, if one is next, with the `?` that makes it lazy.
    fn repetition(&mut self) -> Outcome<bool> {
        let length = match self.rest.as_bytes() {
            [b'*' | b'+' | b'?', ..] => 1,
            [b'{', ..] if let Some((length, most)) = counts(self.rest) => {
                if most > MAX_REPEATS {
                    return Err("a repetition count is over the limit of 1000");
                }
                length
            }
            _ => return Ok(false),
        };
        let is_lazy = self.rest[length..].starts_with('?');
        self.copy(length + usize::from(is_lazy));
        Ok(true)
    }

    fn atom(&mut self) -> Outcome {
        if self.skip("(?") {
            self.group()?;
        } else if self.skip("[") {
            self.class()?;
        } else if self.skip(r"\Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|character| self.literal(character));
            self.rest = rest;
        } else if self.skip(r"\b") {
            self.written += r"(?-u:\b)";
        } else if self.skip(r"\B") {
            self.written += r"(?-u:\B)";
        } else if self.rest.starts_with(r"\A") || self.rest.starts_with(r"\z") {
            self.copy(2);
        } else if self.rest.starts_with(['(', ')', '|', '^', '$', '.']) {
            self.copy(1);
        } else if !self.named_class(false)? {
            let character = self.character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// Translates what follows `(?`.
    fn group(&mut self) -> Outcome {
        if (["=", "!", "<=", "<!"].iter()).any(|look| self.rest.starts_with(look)) {
            return Err("look-ahead and look-behind are not supported");
        }
        if self.skip("P<") || self.skip("<") {
            let name =
                self.take_while(|character| character.is_ascii_alphanumeric() || character == '_');
            if name.is_empty() || !self.skip(">") {
                return Err("invalid name for a group");
            }
            self.groups += 1;
            self.names.push((name, self.groups));
            self.written.push('(');
            return Ok(());
        }
        let flags = self.take_while(|character| "imsU-".contains(character));
        if !self.rest.starts_with([':', ')']) {
            return Err("unknown flag: RE2 has i, m, s and U");
        }
        self.written.extend(["(?", flags]);
        self.copy(1);
        Ok(())
    }

    /// Translates what follows `[`. A `]` that comes first is a literal.
    fn class(&mut self) -> Outcome {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.written += opening;
        loop {
            if self.rest.is_empty() {
                return Err("unclosed character class");
            }
            if !self.posix_class()? && !self.named_class(true)? {
                let first = self.character()?;
                self.literal(first);
                if !self.rest.starts_with("-]") && self.skip("-") {
                    let last = self.character()?;
                    self.written.push('-');
                    self.literal(last);
                }
            }
            if self.skip("]") {
                self.written.push(']');
                return Ok(());
            }
        }
    }

    /// Copies `[:alpha:]` or its like, if one is next.
    fn posix_class(&mut self) -> Outcome<bool> {
        let Some(inside) = self.rest.strip_prefix("[:") else {
            return Ok(false);
        };
        let is_in_name = |character: char| character.is_ascii_alphabetic() || character == '^';
        let after = inside.trim_start_matches(is_in_name);
        if !after.starts_with(":]") {
            return Ok(false);
        }
        let name = &inside[..inside.len() - after.len()];
        if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
            return Err("unknown name of a character class");
        }
        self.copy(name.len() + 4);
        Ok(true)
    }

    /// Writes `\d`, `\pL` or their like, if one is next.
    fn named_class(&mut self, is_in_class: bool) -> Outcome<bool> {
        let &[b'\\', character, ..] = self.rest.as_bytes() else {
            return Ok(false);
        };
        let is_negated = character.is_ascii_uppercase();
        let members = match character.to_ascii_lowercase() {
            b'd' => "0-9",
            b's' => r"\t\n\f\r ",
            b'w' => "0-9A-Z_a-z",
            b'p' => return self.unicode_class(is_negated).map(|()| true),
            _ => return Ok(false),
        };
        self.rest = &self.rest[2..];
        self.written.extend(match (is_negated, is_in_class) {
            (true, _) => ["[^", members, "]"],
            (false, true) => ["", members, ""],
            (false, false) => ["[", members, "]"],
        });
        Ok(true)
    }

    fn unicode_class(&mut self, mut is_negated: bool) -> Outcome {
        self.rest = &self.rest[2..];
        let name = if self.skip("{") {
            is_negated ^= self.skip("^");
            let name =
                self.take_while(|character| character.is_ascii_alphanumeric() || character == '_');
            self.skip("}").then(|| name.to_owned())
        } else {
            self.next().map(String::from)
        };
        let opening = if is_negated { r"\P{" } else { r"\p{" };
        let name = name.ok_or("invalid Unicode character class")?;
        self.written.extend([opening, &name, "}"]);
        Ok(())
    }

    /// Reads one character, which may be an escape.
    fn character(&mut self) -> Outcome<char> {
        let first = self.next().ok_or("unclosed character class")?;
        if first != '\\' {
            return Ok(first);
        }
        if let [b'0', ..] | [b'1'..=b'7', b'0'..=b'7', ..] = self.rest.as_bytes() {
            return self.code(8, 1..=3);
        }
        Ok(match self.next().ok_or("it ends in a backslash")? {
            'a' => '\x07',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            'x' if self.skip("{") => {
                let character = self.code(16, 1..=8)?;
                (self.skip("}").then_some(character)).ok_or("invalid character code")?
            }
            'x' => self.code(16, 2..=2)?,
            '1'..='9' => return Err("backreferences are not supported"),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other,
            _ => return Err("RE2 has no such escape sequence"),
        })
    }

    fn code(&mut self, radix: u32, length: std::ops::RangeInclusive<usize>) -> Outcome<char> {
        let characters = self.rest.chars().take(*length.end());
        let found = characters
            .take_while(|character| character.is_digit(radix))
            .count();
        let (digits, rest) = self.rest.split_at(found);
        self.rest = rest;
        let code = u32::from_str_radix(digits, radix).ok();
        (code.filter(|_| length.contains(&found)))
            .and_then(char::from_u32)
            .ok_or("invalid character code")
    }

    fn literal(&mut self, character: char) {
        if regex_syntax::is_meta_character(character) {
            self.written.push('\\');
        }
        self.written.push(character);
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, expected: &str) -> bool {
        let rest = self.rest.strip_prefix(expected);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_while(&mut self, goes_on: fn(char) -> bool) -> &'a str {
        let rest = self.rest.trim_start_matches(goes_on);
        let taken = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        taken
    }

    fn copy(&mut self, length: usize) {
        let (copied, rest) = self.rest.split_at(length);
        self.written += copied;
        self.rest = rest;
    }
}

/// Returns the length and the larger count of the `{1}`, `{1,}` or `{1,2}` that `text` begins with.
fn counts(text: &str) -> Option<(usize, usize)> {
    let count = |digits: &str| {
        let is_plain = !digits.is_empty() && (digits == "0" || !digits.starts_with('0'));
        (is_plain && !digits.contains(',')).then(|| digits.parse().unwrap_or(usize::MAX))
    };
    let after = text[1..].trim_start_matches(|character| matches!(character, '0'..='9' | ','));
    let inside = &text[1..text.len() - after.len()];
    let most = match inside.split_once(',') {
        None => count(inside)?,
        Some((least, "")) => count(least)?,
        Some((least, most)) => count(least)?.max(count(most)?),
    };
    after.starts_with('}').then_some((inside.len() + 2, most))
}
