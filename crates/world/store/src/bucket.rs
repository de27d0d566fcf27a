//! One bucket of an S3-compatible store. Everything here blocks.
//!
//! Requests are signed in their URLs, and errors quote parts of a request. So no message shows a URL, and of an error
//! only its code and its sentence.

use std::{fmt, fs, io::Read, sync::OnceLock, thread, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use md5::{Digest, Md5};
use refit_model::{
    net::is_loopback,
    text::{deepest, printable},
};
use reqwest::{
    Certificate, Method, StatusCode, Url,
    blocking::{Client, Response},
    header::{CONTENT_LENGTH, ETAG, HeaderName, IF_MATCH, IF_NONE_MATCH},
    redirect,
};
use rusty_s3::{
    Credentials, S3Action, UrlStyle,
    actions::{CreateMultipartUpload, ListObjectsV2},
};

use crate::StoreError;

/// S3 takes 10,000 parts, which makes 78 GiB.
const PART_BYTES: u64 = 8 << 20;
const MAX_ANSWER_BYTES: u64 = 16 << 20;
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For sending one part, and between two reads.
const REQUEST_LIMIT: Duration = Duration::from_secs(180);
const SIGNED_FOR: Duration = Duration::from_secs(15 * 60);
/// One before each further attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// A bucket with Object Lock takes no write without it.
const CHECKSUM: &str = "content-md5";

pub type Condition = (HeaderName, String);

pub struct Bucket {
    bucket: rusty_s3::Bucket,
    credentials: Option<Credentials>,
    authorities: Option<String>,
    /// Made on first use, which is on a thread that may block.
    client: OnceLock<Result<Client, String>>,
}

impl Bucket {
    /// Credentials come from the variables alone: no file is read, and no metadata service is asked.
    pub fn new(name: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, StoreError> {
        let first = |names: &[&str]| names.iter().find_map(|name| variable(name).filter(|it| !it.trim().is_empty()));
        let first = |names: &[&str]| first(names).map(|value| value.trim().to_owned());
        let wrong = |problem: &str| StoreError::BucketSettings(problem.to_owned());
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')) {
            return Err(wrong("s3:// is followed by a bucket's name; set AWS_ENDPOINT_URL for a server of your own"));
        }
        let region = first(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".to_owned());
        let (endpoint, style) = match first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]) {
            Some(endpoint) => (endpoint, UrlStyle::Path),
            // Amazon's certificate covers no name with a dot.
            None if name.contains('.') => (format!("https://s3.{region}.amazonaws.com"), UrlStyle::Path),
            None => (format!("https://s3.{region}.amazonaws.com"), UrlStyle::VirtualHost),
        };
        let bucket =
            endpoint.parse().ok().and_then(|url| rusty_s3::Bucket::new(url, style, name.to_owned(), region).ok());
        let keys = first(&["AWS_ACCESS_KEY_ID"]).zip(first(&["AWS_SECRET_ACCESS_KEY"]));
        Ok(Self {
            bucket: bucket.ok_or_else(|| wrong("AWS_ENDPOINT_URL must be an http(s) URL, and AWS_REGION a region"))?,
            credentials: keys.map(|(key, secret)| match first(&["AWS_SESSION_TOKEN"]) {
                Some(token) => Credentials::new_with_token(key, secret, token),
                None => Credentials::new(key, secret),
            }),
            authorities: first(&["AWS_CA_BUNDLE"]),
            client: OnceLock::new(),
        })
    }

    pub fn place(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.bucket.name())
    }

    pub fn get(&self, key: &str) -> Result<Option<Response>, StoreError> {
        let url = self.bucket.get_object(self.login()?, key).sign(SIGNED_FOR);
        self.send("reading", key, Method::GET, url, Bytes::new(), None)
    }

    pub fn size(&self, key: &str) -> Result<Option<u64>, StoreError> {
        Ok(self.head(key, CONTENT_LENGTH)?.and_then(|length| length.parse().ok()))
    }

    /// Holds for as long as nobody writes the object.
    pub fn unchanged(&self, key: &str) -> Result<Condition, StoreError> {
        Ok(self.head(key, ETAG)?.map_or(Self::absent(), |tag| (IF_MATCH, tag)))
    }

    pub fn absent() -> Condition {
        (IF_NONE_MATCH, "*".to_owned())
    }

    /// Returns whether the condition held. A store that knows no conditions is written to without.
    pub fn put(&self, key: &str, content: Bytes, condition: Option<Condition>) -> Result<bool, StoreError> {
        Ok(self.send_content(self.bucket.put_object(self.login()?, key), key, content, condition)?.is_some())
    }

    fn send_content<'a>(
        &self,
        mut action: impl S3Action<'a>,
        key: &str,
        content: Bytes,
        condition: Option<Condition>,
    ) -> Result<Option<Response>, StoreError> {
        action.headers_mut().insert(CHECKSUM, checksum(&content));
        self.send("writing", key, Method::PUT, action.sign(SIGNED_FOR), content, condition)
    }

    /// Holds one part in memory at a time.
    pub fn upload(&self, key: &str, mut content: impl Read) -> Result<(), StoreError> {
        let mut next_part = || {
            let mut part = Vec::with_capacity(PART_BYTES as usize);
            let read = content.by_ref().take(PART_BYTES).read_to_end(&mut part);
            read.map(|_| Bytes::from(part)).map_err(|error| self.failed("writing", key, error))
        };
        let (mut part, login) = (next_part()?, self.login()?);
        if (part.len() as u64) < PART_BYTES {
            return self.put(key, part, None).map(drop);
        }
        let post = |url, body| self.text("writing", key, self.send("writing", key, Method::POST, url, body, None)?);
        let created = post(self.bucket.create_multipart_upload(login, key).sign(SIGNED_FOR), Bytes::new())?;
        let created = CreateMultipartUpload::parse_response(&created).map_err(|it| self.failed("writing", key, it))?;
        let (id, mut tags) = (created.upload_id(), Vec::new());
        let mut send_parts = || {
            for number in 1..=u16::MAX {
                let action = self.bucket.upload_part(login, key, number, id);
                let answer = self.send_content(action, key, std::mem::take(&mut part), None)?;
                tags.push(answer.and_then(|answer| header(&answer, ETAG)).unwrap_or_default());
                part = next_part()?;
                if part.is_empty() {
                    break;
                }
            }
            let complete = self.bucket.complete_multipart_upload(login, key, id, tags.iter().map(String::as_str));
            // This one can fail with the status 200.
            let answer = post(complete.sign(SIGNED_FOR), complete.body().into())?;
            complaint(&answer).map_or(Ok(()), |complaint| Err(self.failed("writing", key, complaint)))
        };
        send_parts().inspect_err(|_| {
            // The parts would take up room unseen. The first error is the one to tell.
            let url = self.bucket.abort_multipart_upload(login, key, id).sign(SIGNED_FOR);
            let _ = self.send("writing", key, Method::DELETE, url, Bytes::new(), None);
        })
    }

    pub fn delete(&self, key: &str) -> Result<(), StoreError> {
        let url = self.bucket.delete_object(self.login()?, key).sign(SIGNED_FOR);
        self.send("removing", key, Method::DELETE, url, Bytes::new(), None).map(drop)
    }

    /// At any depth, and relative to `folder`.
    pub fn keys_below(&self, folder: &str) -> Result<Vec<String>, StoreError> {
        let (prefix, mut keys) = (format!("{folder}/"), Vec::new());
        let mut list = self.bucket.list_objects_v2(self.login()?);
        list.with_prefix(&prefix);
        loop {
            let answer = self.send("listing", folder, Method::GET, list.sign(SIGNED_FOR), Bytes::new(), None)?;
            let page = ListObjectsV2::parse_response(&self.text("listing", folder, answer)?);
            let page = page.map_err(|error| self.failed("listing", folder, error))?;
            let names = page.contents.iter().filter_map(|object| object.key.strip_prefix(&prefix));
            keys.extend(names.filter(|name| !name.is_empty() && !name.ends_with('/')).map(str::to_owned));
            match page.next_continuation_token.filter(|token| !token.is_empty()) {
                Some(token) => list.with_continuation_token(token),
                None => return Ok(keys),
            }
        }
    }

    fn head(&self, key: &str, name: HeaderName) -> Result<Option<String>, StoreError> {
        let url = self.bucket.head_object(self.login()?, key).sign(SIGNED_FOR);
        Ok(self.send("reading", key, Method::HEAD, url, Bytes::new(), None)?.and_then(|answer| header(&answer, name)))
    }

    fn login(&self) -> Result<Option<&Credentials>, StoreError> {
        let advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as `aws configure export-credentials --format env` \
                      prints them";
        self.credentials.as_ref().map(Some).ok_or_else(|| self.failed("logging in to", "", advice))
    }

    /// `None` if there is no such object, or the condition does not hold.
    fn send(
        &self,
        operation: &'static str,
        key: &str,
        method: Method,
        url: Url,
        body: Bytes,
        mut condition: Option<Condition>,
    ) -> Result<Option<Response>, StoreError> {
        let client =
            self.client.get_or_init(|| self.connect()).as_ref().map_err(|it| self.failed(operation, key, it))?;
        let mut pauses = PAUSES.into_iter();
        loop {
            let request = client.request(method.clone(), url.clone()).body(body.clone());
            let request = if method == Method::PUT { request.header(CHECKSUM, checksum(&body)) } else { request };
            let cause = match condition.iter().fold(request, |it, (name, value)| it.header(name, value)).send() {
                Err(error) => {
                    format!("{}; check AWS_ENDPOINT_URL and the network", deepest(&error.without_url()))
                }
                Ok(answer) if answer.status().is_success() => return Ok(Some(answer)),
                Ok(answer) => {
                    let status = answer.status();
                    let said = self.text(operation, key, Some(answer)).ok().and_then(|text| complaint(&text));
                    let cause = said.unwrap_or_else(|| format!("the store answers {status}"));
                    let is_read = matches!(method, Method::GET | Method::HEAD | Method::DELETE);
                    match status {
                        StatusCode::NOT_FOUND if is_read && !cause.starts_with("NoSuchBucket") => return Ok(None),
                        StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT if condition.is_some() => {
                            return Ok(None);
                        }
                        StatusCode::NOT_IMPLEMENTED if condition.take().is_some() => continue,
                        StatusCode::TOO_MANY_REQUESTS => cause,
                        _ if status.is_server_error() => cause,
                        _ => {
                            return Err(self.failed(
                                operation,
                                key,
                                format!("{cause}; check the bucket, region and keys"),
                            ));
                        }
                    }
                }
            };
            thread::sleep(pauses.next().ok_or_else(|| self.failed(operation, key, cause))?);
        }
    }

    fn connect(&self) -> Result<Client, String> {
        // It fails only where a provider is installed already.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider that refit links")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client =
            Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_LIMIT).timeout(REQUEST_LIMIT);
        if self.bucket.base_url().host_str().is_some_and(is_loopback) {
            client = client.no_proxy();
        }
        if let Some(path) = &self.authorities {
            let pem = fs::read(path).map_err(|error| format!("AWS_CA_BUNDLE, {path}: {error}"))?;
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(|error| deepest(&error).to_string())?);
        }
        client.build().map_err(|error| deepest(&error).to_string())
    }

    fn text(&self, operation: &'static str, key: &str, answer: Option<Response>) -> Result<String, StoreError> {
        let mut bytes = Vec::new();
        let read = answer.map(|answer| answer.take(MAX_ANSWER_BYTES).read_to_end(&mut bytes)).transpose();
        read.map(|_| String::from_utf8_lossy(&bytes).into_owned())
            .map_err(|it| self.failed(operation, key, deepest(&it).to_string()))
    }

    fn failed(&self, operation: &'static str, key: &str, cause: impl fmt::Display) -> StoreError {
        StoreError::Bucket { operation, place: self.place(key), cause: printable(&cause.to_string()).into_owned() }
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place(""))
    }
}

fn checksum(content: &[u8]) -> String {
    BASE64_STANDARD.encode(Md5::digest(content))
}

fn header(answer: &Response, name: HeaderName) -> Option<String> {
    answer.headers().get(name)?.to_str().ok().map(str::to_owned)
}

fn complaint(xml: &str) -> Option<String> {
    let within = |tag: &str| Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0);
    Some(format!("{}: {}", within("Code")?, within("Message").unwrap_or_default().trim_end_matches('.')))
}
