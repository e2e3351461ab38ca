//! A cookie jar, with a browser's rules and limits.

use cookie_store::{Cookie, CookieDomain, CookieStore};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use url::Url;

use crate::results::Findings;

/// The minimum capacity that RFC 6265 requires of a client.
const MAX_COOKIES: usize = 3_000;
const MAX_COOKIE_BYTES: usize = 4_096;

#[derive(Default)]
pub(crate) struct CookieJar {
    store: Mutex<CookieStore>,
    /// True for the jar of a whole run, whose cookies count as secrets of each request.
    is_sensitive: bool,
}

impl CookieJar {
    pub(crate) fn for_a_run() -> CookieJar {
        CookieJar {
            is_sensitive: true,
            ..CookieJar::default()
        }
    }

    /// Stores the cookies that an answer sets.
    pub(crate) fn keep(&self, answer: &HeaderMap, from: &Url, found: &mut Findings) {
        let mut store = self.store.lock();
        for header in answer.get_all(SET_COOKIE) {
            let text = String::from_utf8_lossy(header.as_bytes());
            let (name, value) = name_and_value(&text);
            if self.is_sensitive {
                found.hide(value);
            }
            if let Err(why) = insert(&mut store, &text, from) {
                (found.trace).note(|| format!("the cookie {name} is not kept: {why}"));
            }
        }
    }

    /// Adds the matching cookies to a request. Each replaces the request's own cookie of that name.
    pub(crate) fn add_to(&self, request: &mut HeaderMap, url: &Url, found: &mut Findings) {
        let store = self.store.lock();
        let mut kept = store.matches(url);
        if kept.is_empty() {
            return;
        }
        // Servers take the first of two cookies with one name, so the one with the longer path goes
        // first.
        kept.sort_by_key(|cookie| (std::cmp::Reverse(cookie.path.len()), cookie.name()));
        if self.is_sensitive {
            found.has_sent_secret = true;
            kept.iter().for_each(|cookie| found.hide(cookie.value()));
        }
        let own = request.get(COOKIE);
        let own = own.and_then(|own| str::from_utf8(own.as_bytes()).ok());
        let own = (own.unwrap_or_default().split(';'))
            .filter_map(|pair| pair.trim().split_once('='))
            .filter(|(name, _)| kept.iter().all(|cookie| cookie.name() != *name));
        let all = own.chain(kept.iter().map(|cookie| cookie.name_value()));
        let pairs: Vec<_> = all.map(|(name, value)| format!("{name}={value}")).collect();
        if let Ok(value) = HeaderValue::from_bytes(pairs.join("; ").as_bytes()) {
            request.insert(COOKIE, value);
        }
    }
}

fn insert(store: &mut CookieStore, text: &str, from: &Url) -> Result<(), String> {
    let (name, value) = name_and_value(text);
    if name.len() + value.len() > MAX_COOKIE_BYTES || text.len() > 2 * MAX_COOKIE_BYTES {
        return Err("it is longer than 4 KiB".into());
    }
    let mut cookie = Cookie::parse(text.to_owned(), from).map_err(|error| error.to_string())?;
    if let CookieDomain::Suffix(domain) = &cookie.domain
        && psl::suffix(domain.as_bytes()).is_some_and(|suffix| suffix == domain.as_str())
    {
        if from.host_str() != Some(domain) {
            return Err("its Domain is a public suffix".into());
        }
        cookie.domain = CookieDomain::HostOnly(domain.clone());
    }
    let domain = String::from(&cookie.domain);
    if !store.contains_any(&domain, &cookie.path, cookie.name())
        && store.iter_any().nth(MAX_COOKIES - 1).is_some()
    {
        return Err("the jar is full".into());
    }
    let kept = store.insert(cookie, from);
    kept.map(drop).map_err(|error| error.to_string())
}

/// Splits a Set-Cookie header, or one pair of a Cookie header.
pub(crate) fn name_and_value(cookie: &str) -> (&str, &str) {
    let pair = cookie.split(';').next().unwrap_or_default();
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim(), value.trim())
}

/// A Set-Cookie header with its attributes and without its value.
pub(crate) fn concealed(cookie: &str) -> String {
    let attributes = cookie.find(';').map_or("", |start| &cookie[start..]);
    let (name, _) = name_and_value(cookie);
    format!("{name}={}{attributes}", crate::value::HIDDEN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent_after(cookies: &[&str], from: &str, to: &str) -> String {
        let (jar, found) = (CookieJar::for_a_run(), &mut Findings::default());
        let answer = cookies.iter().map(|it| (SET_COOKIE, it.parse().unwrap()));
        jar.keep(&answer.collect(), &from.parse().unwrap(), found);
        let mut request = HeaderMap::new();
        jar.add_to(&mut request, &to.parse().unwrap(), found);
        let sent = request.get(COOKIE).map(|it| it.to_str().unwrap());
        assert_eq!(found.has_sent_secret, sent.is_some());
        sent.unwrap_or_default().to_owned()
    }

    #[test]
    fn a_cookie_goes_where_a_browser_would_send_it() {
        let long = format!("a={}", "x".repeat(MAX_COOKIE_BYTES));
        for (cookies, to, sent) in [
            (&["a=1"][..], "https://www.shop.co.uk:8443/", "a=1"),
            (&["a=1"], "https://api.shop.co.uk/", ""),
            (
                &["a=1; Domain=shop.co.uk"],
                "https://api.shop.co.uk/",
                "a=1",
            ),
            (&["a=1; Domain=co.uk"], "https://other.co.uk/", ""),
            (&["a=1; Domain=other.co.uk"], "https://other.co.uk/", ""),
            (&["a=1; Secure"], "http://www.shop.co.uk/", ""),
            (&["a=1; Path=/cart"], "https://www.shop.co.uk/carton", ""),
            (
                &["a=1", "a=2; Path=/x"],
                "https://www.shop.co.uk/x",
                "a=2; a=1",
            ),
            (&["a=1", "a=; Max-Age=0"], "https://www.shop.co.uk/", ""),
            (&[&long], "https://www.shop.co.uk/", ""),
        ] {
            let from = "https://www.shop.co.uk/";
            assert_eq!(sent_after(cookies, from, to), sent, "{cookies:?}");
        }
    }

    #[test]
    fn a_host_with_no_dot_may_name_itself_as_the_domain() {
        let sent = sent_after(&["a=1; Domain=shop"], "http://shop/", "http://shop/");
        assert_eq!(sent, "a=1");
    }
}
