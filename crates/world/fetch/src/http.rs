//! GET requests that end: on success, after a stall, or after a few attempts.

use std::{error::Error, fmt, net::IpAddr, path::Path, time::Duration};

use reqwest::{Client, Response, StatusCode, Url};
use tokio::{fs::File, io::AsyncWriteExt};

use crate::{FetchError, checksum::MAX_TEXT_BYTES, error::doing};

/// For connecting, and between two reads. A slow download that still moves is never cut off.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// One before each further attempt.
const PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];
const MAX_FILE_BYTES: u64 = 16 << 30;

/// An http or https URL that prints without its user, password and query, any of which may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(pub Url);

impl Address {
    pub fn join<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut url = self.0.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        // Object stores read the `+` of `v1.34.3+k3s1` as a space.
        url.set_path(&url.path().replace('+', "%2B"));
        Self(url)
    }

    fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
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

pub struct Http(Client);

impl Http {
    /// Follows `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and like kubectl never sends loopback to a proxy.
    pub fn new(root: &Address) -> Result<Self, FetchError> {
        // It fails only where a provider is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that refit links")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = Client::builder()
            .user_agent(concat!("refit/", env!("CARGO_PKG_VERSION")))
            // A redirect would otherwise hand the query to the next server.
            .referer(false)
            .connect_timeout(STALL_LIMIT)
            .read_timeout(STALL_LIMIT);
        let builder = if root.is_loopback() { builder.no_proxy() } else { builder };
        builder.build().map(Self).map_err(|error| failed(root, cause(error), "check this machine's CA certificates"))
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
        let mut pauses = PAUSES.into_iter();
        loop {
            let attempt = match self.request(address).await {
                Ok(Some(response)) => read(response).await,
                Ok(None) => return Ok(None),
                Err(failure) => Err(failure),
            };
            match (attempt, pauses.next()) {
                (Ok(value), _) => return Ok(Some(value)),
                (Err(Failure::Final(error)), _) => return Err(error),
                (Err(Failure::Passing(_)), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(Failure::Passing(cause)), None) => {
                    let cause = format!("{cause} (tried {} times)", PAUSES.len() + 1);
                    return Err(failed(address, cause, "check the network and proxy, or give --artifacts a folder"));
                }
            }
        }
    }

    async fn request(&self, address: &Address) -> Result<Option<Response>, Failure> {
        let response = self.0.get(address.0.clone()).send().await?;
        let answer = format!("the server answers {}", response.status());
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Err(Failure::Passing(answer)),
            status if status.is_server_error() => Err(Failure::Passing(answer)),
            // Object stores answer 403 for a missing file too.
            _ => Err(failed(address, answer, "check the URL's credentials, and that the file exists").into()),
        }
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
    let error: &dyn Error = &error.without_url();
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
