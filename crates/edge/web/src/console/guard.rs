//! Who may ask. Any page in the browser, and any user of this machine, can reach a port on loopback.

use std::io;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{
    Request, StatusCode,
    header::{AUTHORIZATION, HOST, ORIGIN},
    uri::Authority,
};
use refit_model::Digest;

const OWN_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// It is never put in a cookie, since a browser would send that to every other port on loopback too.
pub struct Token(String);

impl Token {
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(bytes)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn admit<B>(&self, request: &Request<B>) -> Result<(), (StatusCode, &'static str)> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // A stranger's name can be made to resolve to loopback. Any port will do, for the sake of `ssh -L`.
        let host = header(HOST).unwrap_or_default();
        let is_own = |it: Authority| OWN_NAMES.iter().any(|name| name.eq_ignore_ascii_case(it.host()));
        if host.contains('@') || !host.parse().is_ok_and(is_own) {
            return Err((StatusCode::FORBIDDEN, "refit ui answers only as 127.0.0.1 or localhost\n"));
        }
        if header(ORIGIN).is_some_and(|origin| !origin.eq_ignore_ascii_case(&format!("http://{host}"))) {
            return Err((StatusCode::FORBIDDEN, "refit ui answers only its own page\n"));
        }
        let given = match request.uri().path() {
            "/" => request.uri().query().and_then(|query| query.split('&').find_map(|it| it.strip_prefix("token="))),
            _ => header(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")),
        };
        // By their digests, so that the time it takes tells nothing of the token.
        match given.is_some_and(|given| Digest::of(given.as_bytes()) == Digest::of(self.0.as_bytes())) {
            true => Ok(()),
            false => {
                Err((StatusCode::UNAUTHORIZED, "open the whole address that refit ui has printed, with its token\n"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_own_page_with_the_token_gets_in() {
        let token = Token("secret".to_owned());
        let (own, bearer) = (("host", "127.0.0.1:81"), ("authorization", "Bearer secret"));
        let cases = [
            ("/?token=secret", &[own][..], 200),
            ("/view", &[own, bearer, ("origin", "http://127.0.0.1:81")], 200),
            ("/view", &[("host", "LocalHost:9000"), bearer, ("origin", "http://localhost:9000")], 200),
            ("/", &[own], 401),
            ("/?token=secre", &[own], 401),
            ("/view?token=secret", &[own], 401),
            ("/view", &[own, ("authorization", "Bearer ")], 401),
            ("/view", &[bearer], 403),
            ("/view", &[("host", "127.0.0.1.example.com:81"), bearer], 403),
            ("/view", &[("host", "example.com@127.0.0.1:81"), bearer], 403),
            ("/?token=secret", &[("host", "example.com")], 403),
            ("/runs", &[own, bearer, ("origin", "http://127.0.0.1:82")], 403),
            ("/runs", &[own, bearer, ("origin", "https://example.com")], 403),
            ("/runs", &[own, bearer, ("origin", "null")], 403),
        ];
        for (uri, headers, expected) in cases {
            let request =
                headers.iter().fold(Request::get(uri), |request, (name, value)| request.header(*name, *value));
            let status = token.admit(&request.body(()).unwrap()).map_or_else(|(status, _)| status.as_u16(), |()| 200);
            assert_eq!(status, expected, "{uri} {headers:?}");
        }
    }
}
