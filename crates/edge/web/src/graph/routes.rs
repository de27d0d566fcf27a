//! From a request to its answer.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use refit_graph::{DEFAULT_ARCHITECTURE, is_channel_name};

use super::{
    Site,
    headers::{self, JSON},
    refusal::Refusal,
};

/// Where OpenShift's own service has its routes. They are served with it and without.
const PUBLIC_PREFIX: &str = "/api/upgrades_info";
const METHODS: &str = "GET, HEAD, OPTIONS";
const TEXT: &str = "text/plain; charset=utf-8";

type Answer = Response<Bytes>;

enum Route {
    Graph,
    OpenApi,
    Live,
    Ready,
}

impl Route {
    fn of(path: &str) -> Option<Self> {
        match (path, path.strip_prefix(PUBLIC_PREFIX).unwrap_or(path)) {
            (_, "/graph" | "/v1/graph") => Some(Self::Graph),
            (_, "/openapi" | "/v1/openapi") => Some(Self::OpenApi),
            ("/livez", _) => Some(Self::Live),
            ("/readyz", _) => Some(Self::Ready),
            _ => None,
        }
    }
}

impl Site {
    /// Answers HEAD as it does GET; the connection leaves the body out.
    pub fn answer<B>(&self, request: &Request<B>) -> Response<Bytes> {
        let answer = match (Route::of(request.uri().path()), request.method()) {
            (None, _) => empty(StatusCode::NOT_FOUND),
            (Some(route), &Method::GET | &Method::HEAD) => self.get(route, request),
            (Some(_), &Method::OPTIONS) => with(
                empty(StatusCode::NO_CONTENT),
                [(header::ACCESS_CONTROL_ALLOW_METHODS, METHODS), (header::ACCESS_CONTROL_ALLOW_HEADERS, "*")],
            ),
            (Some(_), _) => with(empty(StatusCode::METHOD_NOT_ALLOWED), [(header::ALLOW, METHODS)]),
        };
        with(answer, [(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")])
    }

    fn get<B>(&self, route: Route, request: &Request<B>) -> Answer {
        match route {
            Route::Graph => self.graph(request).unwrap_or_else(|refusal| full(refusal.status, JSON, refusal.json())),
            Route::OpenApi => full(StatusCode::OK, JSON, include_str!("openapi.json")),
            // Still ready: bad data reaches all replicas at once, and the last good graph is better than none.
            Route::Ready if self.is_stale() => {
                full(StatusCode::OK, TEXT, "stale: the last reload failed; see the log\n")
            }
            Route::Live | Route::Ready => full(StatusCode::OK, TEXT, "ok\n"),
        }
    }

    /// The checks are in the protocol's order.
    fn graph<B>(&self, request: &Request<B>) -> Result<Answer, Refusal> {
        let content_type = headers::content_type(request.headers()).ok_or_else(Refusal::unacceptable)?;
        let channel = parameter(request, "channel").ok_or_else(|| Refusal::missing("channel"))?;
        if !is_channel_name(&channel) {
            return Err(Refusal::malformed("channel", &channel, r"^[0-9a-z\-\.]+$"));
        }
        let architecture = parameter(request, "arch").unwrap_or(DEFAULT_ARCHITECTURE.into());
        if architecture.is_empty() || !architecture.chars().all(|c| matches!(c, '0'..='9' | 'a'..='z')) {
            return Err(Refusal::malformed("arch", &architecture, "^[0-9a-z]+$"));
        }

        let bodies = self.edition().bodies(&channel, &architecture).map_err(Refusal::unwritable)?;
        let is_gzip = headers::takes_gzip(request.headers());
        let body = if is_gzip { &bodies.gzip } else { &bodies.plain };
        let mut answer = if headers::has_already(request.headers(), &body.etag) {
            empty(StatusCode::NOT_MODIFIED)
        } else {
            let encoding = is_gzip.then_some((header::CONTENT_ENCODING, "gzip"));
            with(full(StatusCode::OK, content_type, body.bytes.clone()), encoding)
        };
        answer.headers_mut().insert(header::ETAG, body.etag.clone());
        // A cache must ask each time, or it would go on offering an edge that has been blocked.
        Ok(with(answer, [(header::CACHE_CONTROL, "no-cache"), (header::VARY, "Accept, Accept-Encoding")]))
    }
}

/// The last, if there are several.
fn parameter<'a, B>(request: &'a Request<B>, name: &str) -> Option<Cow<'a, str>> {
    let pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
    pairs.filter(|(own, _)| own == name).last().map(|(_, value)| value)
}

fn empty(status: StatusCode) -> Answer {
    let mut answer = Answer::default();
    *answer.status_mut() = status;
    answer
}

fn full(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Answer {
    with(empty(status).map(|_| body.into()), [(header::CONTENT_TYPE, content_type)])
}

fn with(mut answer: Answer, headers: impl IntoIterator<Item = (HeaderName, &'static str)>) -> Answer {
    for (name, value) in headers {
        answer.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    answer
}
