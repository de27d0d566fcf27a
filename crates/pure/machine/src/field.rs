//! Reads JSON strictly. Unlike serde's, its errors say where and never quote a value.

use std::fmt::Display;

use serde_json::Value;

const LONGEST_KEY_SHOWN: usize = 40;

/// An absent field and a null are the same.
pub struct Field<'a> {
    pub value: &'a Value,
    /// Such as `spec.config.storage.files[2].mode`.
    pub place: String,
}

impl<'a> Field<'a> {
    pub fn new(place: &str, value: &'a Value) -> Self {
        Self { value, place: place.to_owned() }
    }

    pub fn get(&self, key: &str) -> Self {
        Self { value: &self.value[key], place: format!("{}.{key}", self.place) }
    }

    /// An entry of a list, by its name in place of its index.
    pub fn known_as(&self, name: &str) -> Self {
        let list = self.place.rsplit_once('[').map_or(&*self.place, |(list, _)| list);
        Self { value: self.value, place: format!("{list}[{name}]") }
    }

    pub fn fault(&self, what: impl Display) -> String {
        format!("{} {what}", self.place)
    }

    /// Go writes out the sections that nobody has filled in.
    pub fn is_blank(&self) -> bool {
        is_blank(self.value)
    }

    /// A mapping with no other keys.
    pub fn only(&self, known: &[&str]) -> Result<(), String> {
        let mapping = self.typed(Value::as_object, "a mapping")?;
        let Some(key) = mapping.into_iter().flat_map(|it| it.keys()).find(|key| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        // A slip in the indentation can turn content into a key.
        match key.len() <= LONGEST_KEY_SHOWN && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
            true => Err(self.get(key).fault("is not a known field; correct its spelling, or remove it")),
            false => Err(self.fault("has a field that is not known; check its indentation")),
        }
    }

    /// Known fields that must stay blank.
    pub fn without(&self, keys: &[&str], advice: &str) -> Result<(), String> {
        let given = keys.iter().map(|key| self.get(key)).find(|field| !field.is_blank());
        given.map_or(Ok(()), |field| Err(field.fault(format!("is not supported; {advice}"))))
    }

    pub fn text(&self) -> Result<Option<&'a str>, String> {
        self.typed(Value::as_str, "a text")
    }

    /// An empty text counts as none.
    pub fn filled_text(&self) -> Result<Option<&'a str>, String> {
        Ok(self.text()?.filter(|text| !text.is_empty()))
    }

    pub fn required_text(&self) -> Result<&'a str, String> {
        self.filled_text()?.ok_or_else(|| self.fault("is missing; add it"))
    }

    pub fn switch(&self) -> Result<Option<bool>, String> {
        self.typed(Value::as_bool, "true or false, without quotes")
    }

    pub fn number(&self) -> Result<Option<u32>, String> {
        self.typed(|value| value.as_u64()?.try_into().ok(), "a whole number from 0, without quotes")
    }

    pub fn list(&self) -> Result<Vec<Self>, String> {
        let entries = self.typed(Value::as_array, "a list")?.into_iter().flatten().enumerate();
        Ok(entries.map(|(index, value)| Self { value, place: format!("{}[{index}]", self.place) }).collect())
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, String> {
        let keys = self.typed(Value::as_object, "a mapping")?.into_iter().flat_map(|it| it.keys());
        Ok(keys.map(|key| (key.as_str(), self.get(key))).collect())
    }

    fn typed<T>(&self, read: impl Fn(&'a Value) -> Option<T>, expected: &str) -> Result<Option<T>, String> {
        match self.value {
            Value::Null => Ok(None),
            value => read(value).map(Some).ok_or_else(|| self.fault(format!("has the wrong type; give {expected}"))),
        }
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(entries) => entries.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
