//! Derives the items and problems of many objects, and fetches the related objects that this needs.
//!
//! The result is cached on each object and shared by all Canaries, until one of those related
//! objects changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::query::Finder;
use super::related::{Inputs, Reference, Related, RelatedReader};
use super::subject::{Claim, Notes, Subject};
use crate::objects::{Error, Metadata, Object, run_blocking_if_many};
use crate::owner;
use crate::value::Value;

pub(super) trait Deriver: Send + 'static {
    fn derive(&self, object: &Object, subject: &mut Subject<'_>);

    /// Returns a cache key, which differs between derivers that give different results for this
    /// object.
    fn variant(&self, object: &Object) -> u64;

    /// Whether deriving this one object may block a thread.
    fn is_slow(&self, _: &Object) -> bool {
        false
    }
}

pub(super) struct Derived {
    pub(super) items: Box<[(Value, Claim)]>,
    pub(super) notes: Option<Box<Notes>>,
    inputs: Arc<Inputs>,
    variant: u64,
}

pub(super) struct Survey {
    /// The objects that were given, and then the children of those that were not among them.
    pub(super) entries: Vec<(Arc<Object>, Arc<Derived>)>,
    /// How many objects opted out with `canaryd.dev/skip`.
    pub(super) skipped: usize,
    pub(super) related: Related,
}

impl Survey {
    pub(super) async fn of(
        objects: Vec<Arc<Object>>,
        deriver: impl Deriver,
        finder: Finder<'_>,
    ) -> Result<Survey, Error> {
        let weight = match objects.iter().any(|object| deriver.is_slow(object)) {
            true => usize::MAX,
            false => objects.len(),
        };
        let mut builder = SurveyBuilder {
            deriver,
            pending: (0..objects.len()).collect(),
            entries: objects.into_iter().map(|object| (object, None)).collect(),
            related: Related::default(),
            shared_inputs: HashSet::new(),
            known: None,
            skipped: 0,
        };
        while !builder.pending.is_empty() {
            let missing;
            (missing, builder) =
                run_blocking_if_many(weight, move || (builder.advance(), builder)).await;
            builder.related.fetch(missing?, finder).await?;
        }
        let entries = builder.entries.into_iter();
        Ok(Survey {
            entries: (entries.filter_map(|(object, derived)| Some((object, derived?)))).collect(),
            skipped: builder.skipped,
            related: builder.related,
        })
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = &Notes> {
        (self.entries.iter()).filter_map(|(_, derived)| derived.notes.as_deref())
    }
}

struct SurveyBuilder<D> {
    deriver: D,
    entries: Vec<(Arc<Object>, Option<Arc<Derived>>)>,
    /// The indexes of the entries that are not derived yet.
    pending: Vec<usize>,
    related: Related,
    /// Interned inputs. The objects of one namespace mostly have the same ones.
    shared_inputs: HashSet<Arc<Inputs>>,
    /// The identities of the entries, built when the first child is added.
    known: Option<HashSet<[String; 3]>>,
    skipped: usize,
}

/// One pass over the pending objects.
#[derive(Default)]
struct Pass {
    missing: BTreeSet<Reference>,
    /// Whether cached inputs are unchanged, keyed by their address. It is `None` while some are not
    /// fetched.
    verdicts: HashMap<usize, (Arc<Inputs>, Option<bool>)>,
}

impl<D: Deriver> SurveyBuilder<D> {
    /// Derives what it can, and tells what must be fetched for the rest.
    fn advance(&mut self) -> Result<BTreeSet<Reference>, Error> {
        let (mut pass, now) = (Pass::default(), Timestamp::now());
        for index in std::mem::take(&mut self.pending) {
            let object = self.entries[index].0.clone();
            let variant = self.deriver.variant(&object);
            let cached = (object.cached::<Derived>()).filter(|it| it.variant == variant);
            let derived = match cached.map(|it| (pass.holds(&it.inputs, &self.related), it)) {
                Some((None, _)) => None,
                Some((Some(true), cached)) => Some(cached),
                Some((Some(false), _)) | None => {
                    let unpacked = object.value.unpacked();
                    if owner::is_skipped(&unpacked) {
                        self.skipped += 1;
                        continue;
                    }
                    self.derive(&object, &unpacked, variant, now, &mut pass)?
                }
            };
            match &derived {
                Some(derived) => self.add_children(derived),
                None => self.pending.push(index),
            }
            self.entries[index].1 = derived;
        }
        Ok(pass.missing)
    }

    /// Returns `None` if more related objects must be fetched first.
    fn derive(
        &mut self,
        object: &Object,
        unpacked: &Value,
        variant: u64,
        now: Timestamp,
        pass: &mut Pass,
    ) -> Result<Option<Arc<Derived>>, Error> {
        let reads = RelatedReader::new(&self.related);
        let mut subject = Subject::new(unpacked, &object.value, &reads, now);
        self.deriver.derive(object, &mut subject);
        let Subject { items, notes, .. } = subject;
        let log = reads.into_log();
        if !log.missing.is_empty() {
            pass.missing.extend(log.missing);
            return Ok(None);
        }
        log.error.map_or(Ok(()), Err)?;
        let inputs: Arc<Inputs> = log.inputs.into_iter().collect();
        let inputs = self.shared_inputs.get(&inputs).cloned().unwrap_or(inputs);
        self.shared_inputs.insert(inputs.clone());
        let is_cacheable = !notes.depends_on_time;
        let derived = Arc::new(Derived {
            items: items.into(),
            notes: (!notes.is_empty()).then(|| Box::new(notes)),
            inputs,
            variant,
        });
        if is_cacheable {
            object.cache(derived.clone());
        }
        Ok(Some(derived))
    }

    /// Adds the objects that this one delegates to. A lookup of one root would otherwise miss them.
    fn add_children(&mut self, derived: &Derived) {
        let children = derived.notes.iter().flat_map(|notes| &notes.children);
        for child in children.filter_map(|child| self.related.object(child)) {
            let of_entries = || self.entries.iter().map(|(it, _)| identity(it)).collect();
            if (self.known.get_or_insert_with(of_entries)).insert(identity(child)) {
                self.pending.push(self.entries.len());
                self.entries.push((child.clone(), None));
            }
        }
    }
}

impl Pass {
    fn holds(&mut self, inputs: &Arc<Inputs>, related: &Related) -> Option<bool> {
        let address = Arc::as_ptr(inputs).addr();
        let judge = || {
            let verdict = related.is_unchanged(inputs);
            let verdict = verdict.map_err(|missing| self.missing.extend(missing));
            (inputs.clone(), verdict.ok())
        };
        self.verdicts.entry(address).or_insert_with(judge).1
    }
}

fn identity(object: &Object) -> [String; 3] {
    let (kind, metadata) = (object.value["kind"].as_str(), Metadata::of(&object.value));
    [
        kind.unwrap_or_default(),
        metadata.namespace(),
        metadata.name(),
    ]
    .map(String::from)
}
