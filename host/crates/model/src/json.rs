//! Providers leave fields out, or give them other types, so their JSON is read leniently.

use serde_json::Value;

pub fn items(array: &Value) -> impl Iterator<Item = &Value> + Clone {
    array.as_array().into_iter().flatten()
}

pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_filled(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

/// Returns the value at `path`, and makes an object of anything else that is on the way to it.
pub fn place<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Value::Object(Default::default());
        }
        &mut value[*key]
    })
}

pub fn remove(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.shift_remove(key)
}

/// Returns the array, having made one of anything else.
pub fn array(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut().expect("it was just made an array")
}

/// Returns about how long the value's JSON is, without writing it.
pub fn rough_bytes(value: &Value) -> usize {
    let field = |(key, value): (&String, &Value)| key.len() + 3 + rough_bytes(value);
    3 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(rough_bytes).sum(),
        Value::Object(fields) => fields.iter().map(field).sum(),
        _ => 0,
    }
}
