//! URLs that may hold secrets.

use std::fmt;

use reqwest::Url;

/// An http or https URL that prints without its user, password and query, any of which may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub Url);

impl Address {
    /// The error is a clause that never quotes the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| format!("this URL is malformed: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("this is another kind of URL".to_owned());
        }
        // A password with a bare `/`, `?` or `#` ends the host early, and would be printed as host and path.
        if [Some(url.path()), url.query(), url.fragment()].into_iter().flatten().any(|part| part.contains('@')) {
            return Err("this URL has an @ after its host; percent-encode it, or the password before it".to_owned());
        }
        Ok(Self(url))
    }

    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        // Object stores read the `+` of `v1.34.3+k3s1` as a space.
        url.set_path(&url.path().replace('+', "%2B"));
        Self(url)
    }

    /// Where a redirect leads. The login stays with its origin, and https is never given up.
    pub fn follow(&self, location: &str) -> Option<Self> {
        let mut next = self.0.join(location).ok()?;
        if next.origin() == self.0.origin() {
            next.set_username(self.0.username()).and(next.set_password(self.0.password())).ok()?;
        }
        ["https", self.0.scheme()].contains(&next.scheme()).then_some(Self(next))
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host_str().is_some_and(refit_model::net::is_loopback)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_the_login_for_its_origin_only_and_keeps_to_https() {
        let from = Address::parse("https://me:p%40ss@a.invalid/x/y?token=1").unwrap();
        for (location, expected) in [
            ("z", Some("https://me:p%40ss@a.invalid/x/z")),
            ("https://a.invalid/z", Some("https://me:p%40ss@a.invalid/z")),
            ("https://a.invalid:8443/z", Some("https://a.invalid:8443/z")),
            ("//b.invalid/z?sig=2", Some("https://b.invalid/z?sig=2")),
            ("http://a.invalid/z", None),
            ("file:///z", None),
        ] {
            assert_eq!(from.follow(location).as_ref().map(|next| next.0.as_str()), expected, "{location}");
        }
    }
}
