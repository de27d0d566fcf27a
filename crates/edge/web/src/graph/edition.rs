//! One catalog, and its graphs as they are sent.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::{Arc, PoisonError, RwLock},
};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::HeaderValue;
use refit_graph::{Catalog, Graph};
use refit_model::Digest;

/// Enough for some fifty channels of OpenShift's size.
const MAX_CACHED_BYTES: usize = 16 << 20;

pub struct Edition {
    catalog: Catalog,
    cache: RwLock<Cache>,
}

/// One graph in both encodings.
pub struct Bodies {
    pub plain: Body,
    pub gzip: Body,
}

pub struct Body {
    pub bytes: Bytes,
    /// Of the content, so that replicas agree on it, and a reload changes it only where the graph has changed.
    pub etag: HeaderValue,
}

/// A channel and an architecture. All that are not known share the key `None`, so no client can fill the cache.
type Key = Option<(String, String)>;

#[derive(Default)]
struct Cache {
    bodies: HashMap<Key, Arc<Bodies>>,
    bytes: usize,
}

impl Edition {
    pub fn new(catalog: Catalog) -> Self {
        Self { catalog, cache: RwLock::default() }
    }

    /// A miss takes milliseconds of the calling thread. So the number of threads bounds the memory that misses take.
    pub fn bodies(&self, channel: &str, architecture: &str) -> io::Result<Arc<Bodies>> {
        let key = self.catalog.has(channel, architecture).then(|| (channel.to_owned(), architecture.to_owned()));
        if let Some(bodies) = self.cache.read().unwrap_or_else(PoisonError::into_inner).bodies.get(&key) {
            return Ok(Arc::clone(bodies));
        }
        let bodies = Arc::new(Bodies::of(&self.catalog.graph(channel, architecture))?);
        self.cache.write().unwrap_or_else(PoisonError::into_inner).keep(key, Arc::clone(&bodies));
        Ok(bodies)
    }
}

impl Cache {
    /// A full cache starts afresh, which spares each hit the upkeep of an order of use.
    fn keep(&mut self, key: Key, bodies: Arc<Bodies>) {
        let bytes = bodies.plain.bytes.len() + bodies.gzip.bytes.len();
        if self.bytes + bytes > MAX_CACHED_BYTES {
            *self = Self::default();
        }
        if self.bodies.insert(key, bodies).is_none() {
            self.bytes += bytes;
        }
    }
}

impl Bodies {
    fn of(graph: &Graph) -> io::Result<Self> {
        let json = serde_json::to_vec(graph)?;
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&json)?;
        Ok(Self { gzip: Body::new(encoder.finish()?)?, plain: Body::new(json)? })
    }
}

impl Body {
    fn new(bytes: Vec<u8>) -> io::Result<Self> {
        let etag = HeaderValue::try_from(format!("\"{}\"", Digest::of(&bytes))).map_err(io::Error::other)?;
        Ok(Self { bytes: bytes.into_boxed_slice().into(), etag })
    }
}

#[cfg(test)]
mod tests {
    use refit_graph::Data;

    use super::*;

    #[test]
    fn the_cache_keeps_to_its_size() {
        let body = || Body { bytes: vec![0; MAX_CACHED_BYTES / 8].into(), etag: HeaderValue::from_static("\"\"") };
        let (mut cache, bodies) = (Cache::default(), Arc::new(Bodies { plain: body(), gzip: body() }));
        let counts = ["a", "a", "b", "c", "d", "e", "f"].map(|channel| {
            cache.keep(Some((channel.to_owned(), String::new())), Arc::clone(&bodies));
            cache.bodies.len()
        });
        assert_eq!(counts, [1, 1, 2, 3, 4, 1, 2]);
    }

    #[test]
    fn made_up_names_share_one_entry() {
        let data = Data::read([("channels/a.yaml", "{name: stable-1, versions: []}")]);
        let edition = Edition::new(Catalog::build(&[], &data).unwrap());
        for (channel, architecture) in [("stable-1", "amd64"), ("stable-1", "vax"), ("a", "amd64"), ("b", "amd64")] {
            edition.bodies(channel, architecture).unwrap();
        }
        assert_eq!(edition.cache.read().unwrap().bodies.len(), 2);
    }
}
