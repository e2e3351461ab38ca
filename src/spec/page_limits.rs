//! How much a StatusPage may hold.

pub(crate) const MOST_GROUPS: usize = 20;
pub(crate) const MOST_COMPONENTS: usize = 100;
pub(crate) const MOST_LINKS: usize = 10;
pub(crate) const MOST_NOTICES: usize = 100;
pub(crate) const LONGEST_NAME: usize = 100;
pub(crate) const LONGEST_TITLE: usize = 200;
pub(crate) const LONGEST_TEXT: usize = 4_000;
pub(crate) const LONGEST_URL: usize = 2_000;
pub(crate) const LONGEST_LOGO: usize = 128_000;
