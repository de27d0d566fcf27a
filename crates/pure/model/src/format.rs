//! The format version that everything stored or printed as JSON carries.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

/// Writes as the number `N`, and refuses to read any other, so that no release half-understands a newer one's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format<const N: u32>;

impl<const N: u32> Serialize for Format<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Format<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if found == N => Ok(Self),
            found => {
                Err(D::Error::custom(format!("it has format {found} and this refit reads {N}; use a newer refit")))
            }
        }
    }
}

/// Stores a type as the text of its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_format_is_refused_with_advice() {
        assert!(serde_json::from_str::<Format<1>>("1").is_ok());
        let error = serde_json::from_str::<Format<1>>("2").unwrap_err().to_string();
        assert!(error.contains("use a newer refit"), "{error}");
    }
}
