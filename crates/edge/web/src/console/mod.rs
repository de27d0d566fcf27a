//! The server of `refit ui`. It knows nothing of clusters: it hands a view to the page, and the page's wishes back.
//!
//! | route | answer |
//! |---|---|
//! | `GET /?token=…` | the page |
//! | `GET /view` | what it shows, or 304 |
//! | `POST /runs` | 204, or 409 with the reason |

mod document;
mod guard;

use std::{io, net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    middleware::{Next, from_fn_with_state},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use refit_model::Digest;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};

pub use self::document::document;
use self::guard::Token;

const MAX_WISH_BYTES: usize = 4 << 10;
const WAITING_WISHES: usize = 16;
const HEADERS: [(header::HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
    // With `no-referrer`, a browser may hide the page's own origin too.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

/// What the page has posted, and where to say whether it was taken.
pub type Wish = (Bytes, oneshot::Sender<Result<(), String>>);

/// Listens until it is dropped.
pub struct Console {
    url: String,
    shared: Arc<Shared>,
    _server: JoinSet<io::Result<()>>,
}

struct Shared {
    token: Token,
    /// With its ETag.
    view: watch::Sender<(String, Bytes)>,
    wishes: mpsc::Sender<Wish>,
}

impl Console {
    /// On loopback. Port 0 is any free one.
    pub async fn open(port: u16, view: String) -> io::Result<(Self, mpsc::Receiver<Wish>)> {
        let (listener, token) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, Token::new()?);
        let url = format!("http://{}/?token={}", listener.local_addr()?, token.as_str());
        let (wishes, received) = mpsc::channel(WAITING_WISHES);
        let shared = Arc::new(Shared { token, view: watch::Sender::new(tagged(view)), wishes });
        let routes = Router::new()
            .route("/", get(async || Html(document("null", "refit ui needs JavaScript."))))
            .route("/view", get(give_view))
            .route("/runs", post(take_wish))
            .layer(DefaultBodyLimit::max(MAX_WISH_BYTES))
            .layer(from_fn_with_state(shared.clone(), guard))
            .with_state(shared.clone());
        let server = JoinSet::from_iter([axum::serve(listener, routes).into_future()]);
        Ok((Self { url, shared, _server: server }, received))
    }

    /// Whoever has it can do all that the page can.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn show(&self, view: String) {
        self.shared.view.send_replace(tagged(view));
    }
}

fn tagged(view: String) -> (String, Bytes) {
    (format!("\"{}\"", Digest::of(view.as_bytes())), view.into())
}

async fn guard(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    match shared.token.admit(&request) {
        Ok(()) => (HEADERS, next.run(request).await).into_response(),
        Err(refusal) => (HEADERS, refusal).into_response(),
    }
}

async fn give_view(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    let (tag, view) = shared.view.borrow().clone();
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    ([(header::ETAG, tag.as_str()), (header::CONTENT_TYPE, "application/json")], view).into_response()
}

async fn take_wish(State(shared): State<Arc<Shared>>, wish: Bytes) -> Response {
    let (reply, answer) = oneshot::channel();
    // If nobody listens any more, the reply is dropped with it.
    let _ = shared.wishes.send((wish, reply)).await;
    match answer.await.unwrap_or_else(|_| Err("refit ui is ending".to_owned())) {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(reason) => (StatusCode::CONFLICT, reason).into_response(),
    }
}
