//! The allow-list decides what of a request goes further. Its rules are in `allow_list.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use hyper::HeaderMap;
use proctor_core::failure::CallError;
use proctor_core::text::one_line;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::endpoint::Endpoint;
use crate::limits::{GATEWAY_NAME_CHARACTERS, GATEWAY_NOTICES};

const BETA_HEADER: &str = "anthropic-beta";

static RULES: LazyLock<Rules> =
    LazyLock::new(|| toml::from_str(include_str!("allow_list.toml")).expect("it is tested"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    headers: BTreeMap<String, Vec<String>>,
    betas: BTreeMap<String, Vec<String>>,
    shapes: BTreeMap<String, Shape>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Shape {
    plain: BTreeSet<String>,
    data: BTreeSet<String>,
    schemas: BTreeSet<String>,
    choices: BTreeMap<String, Vec<Value>>,
    objects: BTreeMap<String, String>,
    lists: BTreeMap<String, String>,
    refused: BTreeMap<String, String>,
    effort: BTreeSet<String>,
    id_needs: Vec<String>,
    needs: Map<String, Value>,
    types: BTreeMap<String, Shape>,
    untyped: Option<String>,
    other_types: Option<String>,
}

/// A filter takes out of one request whatever is not allowed, and remembers its names.
pub struct Filter {
    endpoint: Endpoint,
    is_effort_fixed: bool,
    pub dropped: BTreeSet<String>,
}

impl Filter {
    pub fn new(endpoint: Endpoint, is_effort_fixed: bool) -> Self {
        Self {
            endpoint,
            is_effort_fixed,
            dropped: BTreeSet::new(),
        }
    }

    pub fn body(&mut self, body: &mut Value) -> Result<(), CallError> {
        let Value::Object(fields) = body else {
            return Err(CallError::Invalid("a request is a JSON object".into()));
        };
        let had_tools = fields.get("tools").is_some_and(is_set);
        self.object(fields, self.endpoint.name(), "")?;
        // Providers refuse a choice among no tools.
        if had_tools && !fields.get("tools").is_some_and(is_set) {
            fields.retain(|key, _| key != "tools" && key != "tool_choice");
        }
        Ok(())
    }

    pub fn headers(&mut self, sent: &HeaderMap) -> Vec<(String, String)> {
        let names = RULES
            .headers
            .get(self.endpoint.name())
            .into_iter()
            .flatten();
        let mut kept = Vec::from_iter(names.filter_map(|name| {
            let value = sent.get(name.as_str())?.to_str().ok()?;
            Some((name.clone(), value.to_owned()))
        }));
        let allowed = RULES.betas.get(self.endpoint.name());
        let lines = sent.get_all(BETA_HEADER).iter();
        let betas = lines.flat_map(|line| line.to_str().unwrap_or_default().split(','));
        let mut betas = Vec::from_iter(betas.map(str::trim).filter(|beta| !beta.is_empty()));
        betas.retain(|beta| {
            let name = beta.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
            allowed.is_some_and(|all| all.iter().any(|one| one == name))
                || self.drop(&format!("{BETA_HEADER}: "), beta)
        });
        if !betas.is_empty() {
            kept.push((BETA_HEADER.into(), betas.join(",")));
        }
        kept
    }

    /// The result says whether the object stays. `holder` is the key that it lies under.
    fn object(
        &mut self,
        fields: &mut Map<String, Value>,
        shape: &str,
        holder: &str,
    ) -> Result<bool, CallError> {
        let shape = &RULES.shapes[shape];
        let mut own = shape;
        if !shape.types.is_empty() {
            let kind = match fields.get("type") {
                None | Some(Value::Null) => shape.untyped.as_deref(),
                Some(kind) => kind.as_str(),
            };
            let kind = kind.unwrap_or_default();
            let fits = |own: &&Shape| {
                own.needs
                    .iter()
                    .all(|(key, value)| fields.get(key) == Some(value))
            };
            own = match (shape.types.get(kind).filter(fits), &shape.other_types) {
                (Some(own), _) => own,
                (None, None) => return Ok(self.drop(&format!("{holder} of type "), kind)),
                (None, Some(advice)) => {
                    let kind = one_line(kind, GATEWAY_NAME_CHARACTERS);
                    return Err(refusal(&format!("`{holder}` of type `{kind}`"), advice));
                }
            };
        }
        let has = |key: &String| fields.get(key).is_some_and(is_set);
        let may_have_id = own.id_needs.iter().all(has);
        let mut unwanted = BTreeSet::new();
        for (key, value) in fields.iter_mut() {
            let stays = match key.as_str() {
                "type" if !shape.types.is_empty() => true,
                "id" if !may_have_id => false,
                _ => self.field(key, value, [shape, own])?,
            };
            if !stays {
                // An object of the wrong type has been noted already, and an empty value says nothing.
                if is_set(value) {
                    let dot = if holder.is_empty() { "" } else { "." };
                    self.drop(&format!("{holder}{dot}"), key);
                }
                unwanted.insert(key.clone());
            }
        }
        if !unwanted.is_empty() {
            fields.retain(|key, _| !unwanted.contains(key));
        }
        Ok(true)
    }

    fn field(
        &mut self,
        key: &str,
        value: &mut Value,
        shapes: [&Shape; 2],
    ) -> Result<bool, CallError> {
        for shape in shapes {
            if let Some(advice) = shape.refused.get(key).filter(|_| is_set(value)) {
                return Err(refusal(&format!("`{key}`"), advice));
            }
            if self.is_effort_fixed && shape.effort.contains(key) {
                return Ok(false);
            }
            if shape.schemas.contains(key) {
                return proctor_model::check_references(value).map(|()| true);
            }
            if shape.takes_whole(key, value) {
                return Ok(true);
            }
            match (&mut *value, shape.objects.get(key), shape.lists.get(key)) {
                (Value::Null, Some(_), _) | (Value::Null, _, Some(_)) => return Ok(true),
                (Value::Object(fields), Some(inner), _) => {
                    let stays = self.object(fields, inner, key)?;
                    if !stays {
                        fields.clear();
                    }
                    return Ok(stays);
                }
                (Value::Array(items), _, Some(inner)) => {
                    self.list(items, inner, key)?;
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    fn list(&mut self, items: &mut Vec<Value>, shape: &str, holder: &str) -> Result<(), CallError> {
        for mut item in std::mem::take(items) {
            let Value::Object(fields) = &mut item else {
                let message = format!("each item of `{holder}` must be a JSON object");
                return Err(CallError::Invalid(message));
            };
            if self.object(fields, shape, holder)? {
                items.push(item);
            }
        }
        Ok(())
    }

    /// This returns false, for a caller that must say whether the thing stays.
    fn drop(&mut self, place: &str, name: &str) -> bool {
        if self.dropped.len() < GATEWAY_NOTICES {
            let name = one_line(name, GATEWAY_NAME_CHARACTERS);
            self.dropped.insert(format!("{place}{name}"));
        }
        false
    }
}

impl Shape {
    fn takes_whole(&self, key: &str, value: &Value) -> bool {
        let members = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let is_scalar = |member: &Value| !member.is_object() && !member.is_array();
        let is_chosen = |choices: &Vec<Value>| members.iter().all(|one| choices.contains(one));
        // A list under a key for objects must hold objects, whatever else the key may hold.
        let is_for_objects = value.is_array() && self.lists.contains_key(key);
        self.data.contains(key)
            || (self.plain.contains(key) && !is_for_objects && members.iter().all(is_scalar))
            || self.choices.get(key).is_some_and(is_chosen)
    }
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

fn refusal(what: &str, advice: &str) -> CallError {
    CallError::Invalid(format!("the gateway does not take {what}: {advice}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_shape_that_is_named_exists_and_every_shape_is_named() {
        let shapes = RULES.shapes.values();
        let shapes = shapes.flat_map(|shape| shape.types.values().chain([shape]));
        let inner = shapes.flat_map(|shape| shape.objects.values().chain(shape.lists.values()));
        let roots = [
            Endpoint::Completions,
            Endpoint::Responses,
            Endpoint::Messages,
        ];
        let named = inner
            .map(String::as_str)
            .chain(roots.iter().map(|root| root.name()));
        assert_eq!(
            BTreeSet::from_iter(named),
            RULES.shapes.keys().map(String::as_str).collect()
        );
    }

    #[test]
    fn a_value_of_the_wrong_form_is_dropped_under_an_allowed_key() {
        let mut body = json!({
            "model": {"name": "m"}, "tools": {"type": "web_search"}, "tool_choice": "web_search",
            "include": ["reasoning.encrypted_content", "web_search_call.results"], "top_p": 1,
        });
        let mut filter = Filter::new(Endpoint::Responses, false);
        filter.body(&mut body).unwrap();
        assert_eq!(body, json!({"top_p": 1}));
        assert_eq!(
            Vec::from_iter(filter.dropped),
            ["include", "model", "tool_choice", "tools"]
        );
    }

    #[test]
    fn the_operators_effort_cannot_be_overridden_from_a_message() {
        for (is_fixed, effort) in [(false, json!("max")), (true, Value::Null)] {
            let mut body =
                json!({"messages": [{"role": "system", "output_config": {"effort": "max"}}]});
            Filter::new(Endpoint::Messages, is_fixed)
                .body(&mut body)
                .unwrap();
            assert_eq!(body["messages"][0]["output_config"]["effort"], effort);
        }
    }
}
