//! Requests that end: on success, after a stall, or after a few attempts.

use std::{path::Path, time::Duration};

use reqwest::{
    Client, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderName, LOCATION},
    redirect,
};
use tokio::{fs::File, io::AsyncWriteExt};

use crate::{FetchError, address::Address, checksum::MAX_TEXT_BYTES, error::doing};

/// For connecting, and between two reads. A slow download that still moves is never cut off.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// One before each further attempt.
const PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];
const MAX_FILE_BYTES: u64 = 16 << 30;
const MAX_REDIRECTS: usize = 10;

type Header = (HeaderName, String);

/// Why one attempt failed.
enum Failure {
    Passing(String),
    Final(FetchError),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(cause(error))
    }
}

impl From<FetchError> for Failure {
    fn from(error: FetchError) -> Self {
        Self::Final(error)
    }
}

pub struct Http {
    proxied: Client,
    direct: Client,
}

impl Http {
    /// Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and like kubectl never sends loopback to a proxy.
    pub fn new(root: &Address) -> Result<Self, FetchError> {
        install_crypto();
        let builder = || {
            Client::builder()
                .user_agent(concat!("refit/", env!("CARGO_PKG_VERSION")))
                // reqwest's own would not choose the proxy afresh, nor log in to it again, for the next host.
                .redirect(redirect::Policy::none())
                .connect_timeout(STALL_LIMIT)
                .read_timeout(STALL_LIMIT)
        };
        let unusable = |error| failed(root, cause(error), "check this machine's CA certificates");
        Ok(Self {
            proxied: builder().build().map_err(unusable)?,
            direct: builder().no_proxy().build().map_err(unusable)?,
        })
    }

    /// Where `address` redirects to, without going there. `None` if it does not.
    pub async fn redirect_of(&self, address: &Address) -> Result<Option<String>, FetchError> {
        retry(address, async || {
            let response = self.send(address, &[]).await?;
            match location(&response) {
                Some(location) => Ok(Some(location)),
                None => found(response, address).map(|_| None),
            }
        })
        .await
    }

    /// The status of one attempt, and where it redirects to.
    pub async fn ask_once(
        &self,
        address: &Address,
        headers: &[Header],
    ) -> Result<(StatusCode, Option<String>), String> {
        self.send(address, headers).await.map(|response| (response.status(), location(&response))).map_err(cause)
    }

    /// Any answer but a redirect, and who gave it.
    pub async fn ask(&self, address: &Address, headers: &[Header]) -> Result<(Address, Response), String> {
        retry(address, async || self.follow(address, headers).await).await.map_err(FetchError::without_advice)
    }

    /// The error has nothing of the address.
    pub async fn post_json(&self, address: &Address, body: &serde_json::Value) -> Result<(), String> {
        let post = async || {
            let request = self.client(address).post(address.0.clone()).header(CONTENT_TYPE, "application/json");
            match request.body(body.to_string()).send().await?.status() {
                status if status.is_server_error() => Err(Failure::Passing(format!("it answers {status}"))),
                status => Ok(status),
            }
        };
        match retry(address, post).await {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(format!("it answers {status}")),
            Err(FetchError::Unreachable { cause, .. }) => Err(cause),
            Err(_) => Err("it cannot be asked".to_owned()),
        }
    }

    pub async fn exists(&self, address: &Address) -> Result<bool, FetchError> {
        Ok(self.get(address, async |_| Ok(())).await?.is_some())
    }

    /// `None` if there is no such file. Stops reading once past the limit for checksum files.
    pub async fn read_small(&self, address: &Address) -> Result<Option<Vec<u8>>, FetchError> {
        self.get(address, async |mut response| {
            let mut content = Vec::new();
            while content.len() <= MAX_TEXT_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                content.extend_from_slice(&chunk);
            }
            Ok(content)
        })
        .await
    }

    /// Each attempt starts the file afresh.
    pub async fn download(&self, address: &Address, path: &Path) -> Result<(), FetchError> {
        let unwritable = doing("writing to the download cache", path);
        let saved = self.get(address, async |mut response| {
            let mut file = File::create(path).await.map_err(&unwritable)?;
            let received = receive(&mut response, &mut file, address, path).await;
            // Also after a failure, so that no write is still on its way when the next attempt begins.
            file.flush().await.map_err(&unwritable)?;
            received
        });
        saved.await?.ok_or_else(|| FetchError::NoFile { place: address.to_string() })
    }

    async fn get<T>(
        &self,
        address: &Address,
        read: impl AsyncFn(Response) -> Result<T, Failure>,
    ) -> Result<Option<T>, FetchError> {
        retry(address, async || match found(self.follow(address, &[]).await?.1, address)? {
            Some(response) => read(response).await.map(Some),
            None => Ok(None),
        })
        .await
    }

    async fn follow(&self, address: &Address, headers: &[Header]) -> Result<(Address, Response), Failure> {
        let refused = |cause: &str| failed(address, cause.to_owned(), "give --artifacts the final URL, or a folder");
        let mut next = address.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_own = next.0.origin() == address.0.origin();
            let headers: Vec<_> = headers.iter().filter(|(name, _)| is_own || name != AUTHORIZATION).cloned().collect();
            let response = self.send(&next, &headers).await?;
            let Some(location) = location(&response) else { return Ok((next, response)) };
            next =
                next.follow(&location).ok_or_else(|| refused("it redirects to something other than an https URL"))?;
        }
        Err(refused("its redirects do not end").into())
    }

    async fn send(&self, address: &Address, headers: &[Header]) -> reqwest::Result<Response> {
        headers
            .iter()
            .fold(self.client(address).get(address.0.clone()), |request, (name, value)| request.header(name, value))
            .send()
            .await
    }

    fn client(&self, address: &Address) -> &Client {
        if address.is_loopback() { &self.direct } else { &self.proxied }
    }
}

pub fn install_crypto() {
    // It fails only where a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that refit links")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

async fn retry<T>(address: &Address, attempt: impl AsyncFn() -> Result<T, Failure>) -> Result<T, FetchError> {
    let mut pauses = PAUSES.into_iter();
    loop {
        match (attempt().await, pauses.next()) {
            (Ok(value), _) => return Ok(value),
            (Err(Failure::Final(error)), _) => return Err(error),
            (Err(Failure::Passing(_)), Some(pause)) => tokio::time::sleep(pause).await,
            (Err(Failure::Passing(cause)), None) => {
                let cause = format!("{cause} (tried {} times)", PAUSES.len() + 1);
                return Err(FetchError::Unreachable { place: address.to_string(), cause });
            }
        }
    }
}

fn location(response: &Response) -> Option<String> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    Some(String::from_utf8_lossy(location.as_bytes()).into_owned())
}

/// `None` if there is no such file.
fn found(response: Response, address: &Address) -> Result<Option<Response>, Failure> {
    let answer = format!("the server answers {}", response.status());
    match response.status() {
        StatusCode::OK => Ok(Some(response)),
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(Failure::Passing(answer)),
        status if status.is_server_error() => Err(Failure::Passing(answer)),
        StatusCode::FORBIDDEN => Err(FetchError::Forbidden { place: address.to_string() }.into()),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            Err(failed(address, answer, "check the login in HTTP_PROXY").into())
        }
        _ => Err(failed(address, answer, "check the URL's credentials, and that the file exists").into()),
    }
}

async fn receive(response: &mut Response, file: &mut File, address: &Address, path: &Path) -> Result<(), Failure> {
    let mut bytes = 0;
    while let Some(chunk) = response.chunk().await? {
        bytes += chunk.len() as u64;
        if bytes > MAX_FILE_BYTES {
            let cause = format!("it is larger than {} GiB", MAX_FILE_BYTES >> 30);
            return Err(failed(address, cause, "give --artifacts a folder").into());
        }
        file.write_all(&chunk).await.map_err(doing("writing to the download cache", path))?;
    }
    Ok(())
}

fn failed(address: &Address, cause: String, advice: &'static str) -> FetchError {
    FetchError::Download { place: address.to_string(), cause, advice }
}

fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("nothing arrived for {} s", STALL_LIMIT.as_secs());
    }
    refit_model::text::deepest(&error.without_url()).to_string()
}
