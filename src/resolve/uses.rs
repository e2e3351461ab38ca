//! What a template reads, as far as its text tells.

use std::collections::BTreeSet;

use super::error::CompileError;
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::value::Value;

/// The function that reads another Canary, and the name in scope under which it finds them.
pub(super) const LOOKUP_CANARY: &str = "lookupCanary";

#[derive(Clone, Debug, Default)]
pub(crate) struct Uses {
    pub(crate) reads: Vec<Read>,
    /// The argument of each `lookupCanary`.
    pub(crate) canaries: Vec<(String, Path)>,
    /// Every attribute name and string literal, and the parts of a dotted one.
    pub(crate) words: BTreeSet<String>,
    /// Whether it writes out or walks a whole value, and so may see keys that it does not name.
    pub(crate) takes_whole_values: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Read {
    /// Root first, as far as it is literal: `steps["a-b"].x` gives `steps`, `a-b`, `x`.
    pub(crate) path: Vec<String>,
    /// Whether the expression allows for its absence.
    pub(crate) guarded: bool,
    pub(crate) at: Path,
    /// Bytes into the field's text.
    pub(crate) offset: usize,
    /// The literals that `==`, `!=` or `in` compares it with.
    pub(crate) compared_with: Vec<Value>,
    /// For a list that is filtered by `name` at once, the names that can pass the filter.
    pub(super) only_named: Option<Vec<String>>,
}

impl Uses {
    /// Reports each read that begins with none of `roots`, and each `lookupCanary`.
    pub(crate) fn allow(&self, roots: &[&str], why: &str, found: &mut Diagnostics) {
        for read in &self.reads {
            if let Some(root) = read
                .path
                .first()
                .filter(|root| !roots.contains(&root.as_str()))
            {
                let message = format!("{root:?} cannot be read here: {why}");
                found.error_at(&read.at, Anchor::Offset(read.offset), message);
            }
        }
        self.refuse_lookups(why, found);
    }

    pub(super) fn refuse_lookups(&self, why: &str, found: &mut Diagnostics) {
        for (_, at) in &self.canaries {
            found.error(at, format!("{LOOKUP_CANARY} cannot be used here: {why}"));
        }
    }
}

/// Collects the reads and errors of one expression, with their positions in the user's field.
pub(super) struct Collector<'a> {
    pub(super) at: &'a Path,
    /// Where the expression starts in the field's text.
    pub(super) start: usize,
    pub(super) uses: &'a mut Uses,
    pub(super) diagnostics: &'a mut Diagnostics,
}

impl Collector<'_> {
    pub(super) fn record_read(&mut self, path: Vec<String>, guarded: bool, offset: usize) {
        self.uses.reads.push(Read {
            path,
            guarded,
            at: self.at.clone(),
            offset: self.start + offset,
            compared_with: Vec::new(),
            only_named: None,
        });
    }

    /// Records that only items with these names are read from the list at `offset`.
    pub(super) fn record_name_filter(&mut self, offset: usize, names: Vec<String>) {
        if let Some(read) = self.read_at(offset) {
            read.only_named = Some(names);
        }
    }

    pub(super) fn record_comparison(&mut self, offset: usize, literals: Vec<Value>) {
        if let Some(read) = self.read_at(offset) {
            read.compared_with = literals;
        }
    }

    fn read_at(&mut self, offset: usize) -> Option<&mut Read> {
        let mut reads = self.uses.reads.iter_mut().rev();
        reads.find(|read| read.offset == self.start + offset)
    }

    pub(super) fn record_word(&mut self, word: &str) {
        let parts = word.split(['.', ',']).map(str::trim);
        let words = parts.chain([word]).map(str::to_owned);
        self.uses.words.extend(words);
    }

    pub(super) fn record_filter(&mut self, name: &str) {
        let whole = [
            "tojson",
            "toyaml",
            "string",
            "pprint",
            "items",
            "dictsort",
            "format",
            "urlencode",
            "json.doubles",
            "json.encode",
        ];
        self.uses.takes_whole_values |= whole.contains(&name);
    }

    /// `name` is the call's one argument, if that is literal text.
    pub(super) fn record_canary(&mut self, name: Option<&str>, offset: usize) {
        match name {
            Some(name) => self.uses.canaries.push((name.to_owned(), self.at.clone())),
            None => self.error(CompileError::new(
                offset,
                "lookupCanary takes one name in quotes, such as lookupCanary(\"ingresses\")",
            )),
        }
    }

    pub(super) fn error(&mut self, error: CompileError) {
        let anchor = Anchor::Offset(self.start + error.offset);
        self.diagnostics.error_at(self.at, anchor, error.message);
    }
}
