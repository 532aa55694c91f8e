//! Settings in JSON, with comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::{Value, json};

use super::error::{Result, SettingsError};
use super::settings::Settings;

pub struct JsonSettings(CstRootNode);

/// No client reads more than this, so anything looser is a mistake that the user should hear of.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

impl JsonSettings {
    pub fn parse(text: &str) -> Result<Self> {
        let root = CstRootNode::parse(text, &DIALECT)
            .map_err(|error| SettingsError::NotJson(error.to_string()))?;
        if root.value().is_some() && root.object_value().is_none() {
            return Err(SettingsError::NotAnObject);
        }
        Ok(Self(root))
    }

    fn find(&self, keys: &[&str]) -> Option<CstObjectProp> {
        let (last, parents) = keys.split_last()?;
        let parent = if parents.is_empty() {
            self.0.object_value()
        } else {
            self.find(parents)?.object_value()
        };
        property(&parent?, last)
    }

    fn array(&self, keys: &[&str]) -> Option<CstArray> {
        self.find(keys)?.array_value()
    }

    /// The parser's own `append` would spread the user's line over many.
    fn append_on_the_line(&mut self, object: CstObject, key: &str, value: &Value) {
        let mut parts: Vec<String> = object.children().iter().map(ToString::to_string).collect();
        let last = object.properties().last().map_or(0, CstObjectProp::child_index);
        parts.insert(last + 1, format!(", {}: {value}", Value::from(key)));
        // A number is written out as it is given, and the result is parsed afresh.
        object.replace_with(CstInputValue::Number(parts.concat()));
        *self = Self::parse(&self.text()).expect("a property after a property is still JSON");
    }
}

fn is_one_line(object: &CstObject) -> bool {
    !object.properties().is_empty() && !object.to_string().contains('\n')
}

/// Where a key is repeated, clients take the last.
fn property(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|property| property.decoded_name().as_deref() == Some(key))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(entries) => CstInputValue::Array(entries.iter().map(input).collect()),
        Value::Object(table) => CstInputValue::Object(
            table.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}

impl Settings for JsonSettings {
    fn values(&self) -> Value {
        self.0.to_serde_value().unwrap_or_default()
    }

    fn put(&mut self, keys: &[&str], value: &Value) {
        let mut object = self.0.object_value_or_set();
        for (depth, key) in keys.iter().enumerate() {
            let found = property(&object, key);
            let below = &keys[depth + 1..];
            if let Some(table) = found.as_ref().and_then(CstObjectProp::object_value)
                && !below.is_empty()
            {
                object = table;
                continue;
            }
            let nested =
                below.iter().rev().fold(value.clone(), |inner, key| json!({ *key: inner }));
            match found {
                Some(found) => found.set_value(input(&nested)),
                None if is_one_line(&object) => self.append_on_the_line(object, key, &nested),
                None => drop(object.append(key, input(&nested))),
            }
            break;
        }
    }

    fn remove(&mut self, keys: &[&str]) {
        if let Some(found) = self.find(keys) {
            found.remove();
        }
    }

    fn push(&mut self, keys: &[&str], entry: &Value) {
        if let Some(array) = self.array(keys) {
            array.append(input(entry));
        }
    }

    fn remove_entries(&mut self, keys: &[&str], unwanted: &dyn Fn(&Value) -> bool) {
        for element in self.array(keys).iter().flat_map(CstArray::elements) {
            if element.to_serde_value().as_ref().is_some_and(unwanted) {
                element.remove();
            }
        }
    }

    fn is_blank(&self, keys: &[&str]) -> bool {
        let text = self.find(keys).and_then(|found| found.value()).map(|value| value.to_string());
        text.is_some_and(|text| text.chars().all(|c| c.is_whitespace() || "{}[]".contains(c)))
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}
