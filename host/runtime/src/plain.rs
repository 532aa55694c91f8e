//! Components without our exports: each exported function becomes a tool.

mod schema;
mod values;

use serde_json::{Value, json};
use wasmtime::Store;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex, Type, Val};

use crate::instance::Instance;
use crate::types::{Content, Error};

/// The functions of a plain component.
pub(crate) struct Functions {
    functions: Vec<Function>,
    /// The exports that cannot be tools, each with the reason.
    pub left_out: Vec<String>,
}

struct Function {
    tool: String,
    /// As WIT spells it, with its interface.
    export: String,
    index: ComponentExportIndex,
    signature: ComponentFunc,
    input_schema: Value,
}

/// A WIT name as a tool's or an argument's.
fn snake_case(name: &str) -> String {
    name.to_ascii_lowercase().replace('-', "_")
}

impl Functions {
    pub fn of(component: &Component) -> Self {
        let (engine, shape) = (component.engine(), component.component_type());
        let mut found = Vec::new();
        for (name, export) in shape.exports(engine) {
            match export.ty {
                ComponentItem::ComponentFunc(signature) => {
                    found.push((None, name.to_owned(), signature))
                }
                // `exports` is the start-up hook that componentize-py leaves in its components.
                ComponentItem::ComponentInstance(interface) if name != "exports" => {
                    for (function, export) in interface.exports(engine) {
                        if let ComponentItem::ComponentFunc(signature) = export.ty {
                            found.push((Some(name), function.to_owned(), signature));
                        }
                    }
                }
                _ => {}
            }
        }
        let mut functions = Self { functions: Vec::new(), left_out: Vec::new() };
        for (interface, name, signature) in &found {
            let export =
                interface.map_or_else(|| name.clone(), |interface| format!("{interface}#{name}"));
            let is_shared = found.iter().filter(|(_, other, _)| other == name).count() > 1;
            let tool = match interface.filter(|_| is_shared) {
                Some(interface) => snake_case(&format!("{}-{name}", short_name(interface))),
                None => snake_case(name),
            };
            let parent =
                interface.and_then(|interface| component.get_export_index(None, interface));
            match (
                schema::of_function(signature),
                component.get_export_index(parent.as_ref(), name.as_str()),
            ) {
                (Ok(input_schema), Some(index)) => {
                    functions.functions.push(Function {
                        tool,
                        export,
                        index,
                        signature: signature.clone(),
                        input_schema,
                    });
                }
                (Err(reason), _) => functions.left_out.push(format!("{export}: {reason}")),
                (Ok(_), None) => {
                    functions.left_out.push(format!("{export}: it cannot be looked up"))
                }
            }
        }
        functions
    }

    pub fn manifest(&self) -> String {
        let tool = |function: &Function| {
            let description = format!("Calls the component's function `{}`.", function.export);
            json!({ "name": function.tool, "description": description, "input_schema": function.input_schema })
        };
        let tools: Vec<_> = self.functions.iter().map(tool).collect();
        json!({ "name": "component", "version": "0.0.0", "tools": tools }).to_string()
    }

    pub async fn call(
        &self,
        store: &mut Store<Instance>,
        instance: wasmtime::component::Instance,
        tool: &str,
        arguments: &str,
    ) -> wasmtime::Result<Result<Content, Error>> {
        let missing = || wasmtime::format_err!("it has no function for `{tool}`");
        let function =
            self.functions.iter().find(|function| function.tool == tool).ok_or_else(missing)?;
        let arguments: Value = serde_json::from_str(arguments)?;
        let parameters: Vec<(&str, Type)> = function.signature.params().collect();
        let parameters = match values::fields(parameters, &arguments) {
            Ok(fields) => fields.into_iter().map(|(_, value)| value).collect::<Vec<_>>(),
            Err(fault) => return Ok(Err(Error::Invalid(fault))),
        };
        let mut results = vec![Val::Bool(false); function.signature.results().len()];
        let exported = instance.get_func(&mut *store, function.index).ok_or_else(missing)?;
        exported.call_async(&mut *store, &parameters, &mut results).await?;
        let returned = match results.pop() {
            Some(Val::Result(Err(error))) => {
                let message = error
                    .map_or_else(|| format!("`{tool}` returned an error"), |error| text(*error));
                return Ok(Err(Error::Other(message)));
            }
            Some(Val::Result(Ok(value))) => value.map(|value| *value),
            value => value,
        };
        // A function that returns nothing answers with what it printed.
        let text = returned.map_or_else(
            || Ok::<_, wasmtime::Error>(store.data().call()?.monitor().take_output()),
            |value| Ok(text(value)),
        )?;
        Ok(Ok(Content { text, images: Vec::new(), json: None, exit_code: None }))
    }
}

/// `math` for `example:calc/math@1.0.0`.
fn short_name(interface: &str) -> &str {
    let unversioned = interface.split('@').next().unwrap_or(interface);
    unversioned.rsplit('/').next().unwrap_or(unversioned)
}

/// A string as it stands, and anything else as JSON.
fn text(value: Val) -> String {
    match values::to_json(value) {
        Value::String(text) => text,
        other => other.to_string(),
    }
}
