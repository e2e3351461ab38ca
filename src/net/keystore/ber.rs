//! Walks BER, of which DER is a subset. Windows and Bouncy Castle write containers in BER.

use x509_parser::asn1_rs::{Any, Class, FromBer, Oid, Tag};

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    /// The whole encoding, including the header.
    pub(super) whole: &'a [u8],
    content: &'a [u8],
    class: Class,
    tag: Tag,
    is_constructed: bool,
}

impl<'a> Node<'a> {
    /// Parses the sequence that `bytes` begin with.
    pub(super) fn sequence(bytes: &'a [u8]) -> Option<Node<'a>> {
        Node::first(bytes).filter(|node| node.is(Tag::Sequence))
    }

    fn first(bytes: &'a [u8]) -> Option<Node<'a>> {
        let (rest, any) = Any::from_ber(bytes).ok()?;
        let node = Node {
            whole: &bytes[..bytes.len() - rest.len()],
            content: any.data,
            class: any.class(),
            tag: any.tag(),
            is_constructed: any.header.is_constructed(),
        };
        (!node.is(Tag::EndOfContent)).then_some(node)
    }

    pub(super) fn children(self) -> impl Iterator<Item = Node<'a>> {
        let mut rest = if self.is_constructed {
            self.content
        } else {
            &[]
        };
        std::iter::from_fn(move || Node::first(rest).inspect(|it| rest = &rest[it.whole.len()..]))
    }

    pub(super) fn child(self, index: usize) -> Option<Node<'a>> {
        self.children().nth(index)
    }

    pub(super) fn descend(self, path: &[usize]) -> Option<Node<'a>> {
        (path.iter()).try_fold(self, |node, index| node.child(*index))
    }

    pub(super) fn is_tagged(self, number: u32) -> bool {
        (self.class, self.tag) == (Class::ContextSpecific, Tag(number))
    }

    /// Returns the object identifier in dotted form.
    pub(super) fn oid(self) -> Option<String> {
        const MAX_OID_BYTES: usize = 32;
        let is_oid = self.is(Tag::Oid) && (1..=MAX_OID_BYTES).contains(&self.content.len());
        is_oid.then(|| Oid::new(self.content.into()).to_id_string())
    }

    /// Returns the integer, saturating at `u32::MAX`.
    pub(super) fn number(self) -> Option<u32> {
        let digit = |sum: u32, byte: &u8| sum.saturating_mul(256).saturating_add((*byte).into());
        (self.is(Tag::Integer)).then(|| self.content.iter().fold(0, digit))
    }

    /// Returns the content of a string, which BER may split into pieces.
    pub(super) fn bytes(self) -> Vec<u8> {
        match self.is_constructed {
            true => (self.children().flat_map(|piece| piece.content).copied()).collect(),
            false => self.content.to_vec(),
        }
    }

    fn is(self, tag: Tag) -> bool {
        (self.class, self.tag) == (Class::Universal, tag)
    }
}
