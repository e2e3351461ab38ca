//! How much a StatusPage may hold.

pub(crate) const MAX_GROUPS: usize = 20;
pub(crate) const MAX_COMPONENTS: usize = 100;
pub(crate) const MAX_LINKS: usize = 10;
pub(crate) const MAX_NOTICES: usize = 100;
pub(crate) const MAX_NAME_LENGTH: usize = 100;
pub(crate) const MAX_TITLE_LENGTH: usize = 200;
pub(crate) const MAX_TEXT_LENGTH: usize = 4_000;
pub(crate) const MAX_URL_LENGTH: usize = 2_000;
pub(crate) const MAX_LOGO_LENGTH: usize = 128_000;
