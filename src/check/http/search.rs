//! Looks for `bodyContains` in text that comes piece by piece, and keeps almost none of it.

use crate::net::excerpt;

/// More than [`excerpt`] shows, so that it can tell that there was more.
const START_BYTES: usize = 512;

pub(super) struct Search<'a> {
    missing: Vec<&'a str>,
    /// The tail of the searched text, in which a match may begin, followed by the text not yet
    /// searched.
    window: String,
    longest: usize,
    start: String,
}

impl<'a> Search<'a> {
    pub(super) fn new(wanted: &'a [String]) -> Search<'a> {
        Search {
            missing: wanted.iter().map(String::as_str).collect(),
            window: String::new(),
            longest: wanted.iter().map(String::len).max().unwrap_or(0),
            start: String::new(),
        }
    }

    pub(super) fn push(&mut self, text: &str) {
        if self.missing.is_empty() {
            return;
        }
        if self.start.len() < START_BYTES {
            self.start += &text[..text.ceil_char_boundary(START_BYTES)];
        }
        self.window += text;
        // Waiting until half of the window is new keeps the work linear.
        if self.window.len() >= 2 * self.longest {
            self.search();
            let kept = self.window.len() - self.longest;
            self.window.drain(..self.window.floor_char_boundary(kept));
        }
    }

    /// The first text that was not found, and the start of the body.
    pub(super) fn missing(mut self) -> Option<(&'a str, String)> {
        self.search();
        Some((self.missing.first()?, excerpt(&self.start)))
    }

    fn search(&mut self) {
        let window = self.window.as_bytes();
        (self.missing).retain(|wanted| memchr::memmem::find(window, wanted.as_bytes()).is_none());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_search_of_the_whole_text_finds() {
        let mut random = fastrand::Rng::with_seed(11);
        let mut word = |longest| -> String {
            let length = random.usize(..=longest);
            (0..length)
                .map(|_| ['a', 'é', '語'][random.usize(..3)])
                .collect()
        };
        for _ in 0..3_000 {
            let pieces: Vec<String> = (0..12).map(|_| word(5)).collect();
            let (wanted, whole) = ([word(3), word(5)], pieces.concat());
            let mut search = Search::new(&wanted);
            pieces.iter().for_each(|piece| search.push(piece));
            let missing = wanted.iter().find(|wanted| !whole.contains(*wanted));
            let expected = missing.map(|missing| (missing.as_str(), excerpt(&whole)));
            assert_eq!(search.missing(), expected, "{pieces:?}");
        }
    }
}
