//! The cookies that the hops of one request set. They end with the request.

use std::collections::HashMap;

use cookie_store::CookieStore;
use http::header::{self, HeaderMap, HeaderValue};
use url::Url;

use super::latin1;

/// Cookies are text in Latin-1 here, so that their bytes go back as they came.
#[derive(Default)]
pub(super) struct Cookies {
    /// A browser would send them to any port of the host, where another party's server may listen.
    /// Here only the usual ports of HTTP and HTTPS, for which a URL has none, share their cookies.
    by_port: HashMap<Option<u16>, CookieStore>,
}

impl Cookies {
    /// Keeps the cookies of an answer. One that is malformed, or for another site, is ignored.
    pub fn keep(&mut self, url: &Url, headers: &HeaderMap) {
        for value in headers.get_all(header::SET_COOKIE) {
            let _ = self.by_port.entry(url.port()).or_default().parse(&latin1(value), url);
        }
    }

    /// Adds the cookies for `url` to those in `headers`, in place of any of the same name.
    pub fn add(&self, url: &Url, headers: &mut HeaderMap) {
        let Some(store) = self.by_port.get(&url.port()) else { return };
        let kept: Vec<_> = store.get_request_values(url).collect();
        if kept.is_empty() {
            return;
        }
        let given: Vec<_> = headers.get_all(header::COOKIE).iter().map(latin1).collect();
        let given = given.iter().flat_map(|line| line.split(';')).map(str::trim).filter(|pair| {
            !pair.is_empty() && kept.iter().all(|&(name, _)| pair.split('=').next() != Some(name))
        });
        let added = kept.iter().map(|(name, value)| format!("{name}={value}"));
        let line = given.map(str::to_owned).chain(added).collect::<Vec<_>>().join("; ");
        let bytes: Vec<u8> =
            line.chars().filter_map(|character| character.try_into().ok()).collect();
        if let Ok(mut value) = HeaderValue::from_bytes(&bytes) {
            value.set_sensitive(true);
            headers.insert(header::COOKIE, value);
        }
    }
}
