//! Labels and a pool's selectors, from JSON.

use refit_model::labels::{Labels, Requirement, Selector};
use serde_json::Value;

use crate::field::Field;

pub fn labels_of(object: &Value) -> Labels {
    let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    labels.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect()
}

/// `None` for an empty one, which here selects nothing.
pub fn read(field: &Field) -> Result<Option<Selector>, String> {
    field.only(&["matchLabels", "matchExpressions"])?;
    let mut requirements = Vec::new();
    for (key, value) in field.get("matchLabels").entries()? {
        requirements.push(Requirement::equals(key, value.text()?.unwrap_or_default()));
    }
    for expression in field.get("matchExpressions").list()? {
        requirements.push(requirement(&expression)?);
    }
    Ok((!requirements.is_empty()).then_some(Selector(requirements)))
}

fn requirement(expression: &Field) -> Result<Requirement, String> {
    expression.only(&["key", "operator", "values"])?;
    let (key, operator, values) = (expression.get("key"), expression.get("operator"), expression.get("values"));
    let text = |value: &Field| Ok(value.text()?.unwrap_or_default().to_owned());
    let texts = values.list()?.iter().map(text).collect::<Result<Vec<_>, String>>()?;
    let has_values = !texts.is_empty();
    match Requirement::new(key.required_text()?.to_owned(), operator.required_text()?, texts) {
        None => Err(operator.fault("is not known; give In, NotIn, Exists or DoesNotExist")),
        Some(Requirement::In { .. } | Requirement::NotIn { .. }) if !has_values => {
            Err(values.fault("is empty; give at least one"))
        }
        Some(Requirement::Exists { .. } | Requirement::DoesNotExist { .. }) if has_values => {
            Err(values.fault("has no meaning with this operator; remove it"))
        }
        Some(requirement) => Ok(requirement),
    }
}
