//! Answers that are read whole, within a size and a time.

use std::time::Duration;

use refit_model::text::{chain, size};
use reqwest::{
    StatusCode,
    header::{ACCEPT, AUTHORIZATION},
};

use crate::{address::Address, http::Http};

pub struct Request<'a> {
    pub address: &'a Address,
    pub bearer_token: Option<&'a str>,
    pub max_bytes: usize,
    /// For all attempts together, to the last byte.
    pub deadline: Duration,
}

pub struct Document {
    pub status: StatusCode,
    /// An error if it is too large.
    pub text: Result<String, String>,
}

impl Request<'_> {
    /// An error means that no whole answer came. It names the server, without the secrets in its address.
    pub async fn json(&self, http: &Http) -> Result<Document, String> {
        let late = |_| format!("{} did not answer within {} s", self.address, self.deadline.as_secs());
        tokio::time::timeout(self.deadline, self.read(http)).await.map_err(late)?
    }

    async fn read(&self, http: &Http) -> Result<Document, String> {
        let mut headers = vec![(ACCEPT, "application/json".to_owned())];
        headers.extend(self.bearer_token.map(|token| (AUTHORIZATION, format!("Bearer {token}"))));
        let (_, mut response) = http.ask(self.address, &headers).await?;

        let (status, mut body) = (response.status(), Vec::new());
        let cut_off = |error: reqwest::Error| format!("reading from {}: {}", self.address, chain(&error.without_url()));
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            if body.len() + chunk.len() > self.max_bytes {
                let text = Err(format!("the answer is larger than {}", size(self.max_bytes as u64)));
                return Ok(Document { status, text });
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Document { status, text: Ok(String::from_utf8_lossy(&body).into_owned()) })
    }
}
