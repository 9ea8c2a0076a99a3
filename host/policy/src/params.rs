//! Holds a call's params and its output to the manifest.

use neo_protocol::{Failure, FailureKind, Object, json, limits, text};
use serde_json::Value;

use crate::{Field, JsonType, Manifest};

/// What is known of a parameter before its node runs.
pub enum Given<'a> {
    Value(&'a Value),
    /// It will come from another node, and have one of these types. Empty means any.
    Later(Vec<JsonType>),
}

impl Manifest {
    /// The input that a parameter's name or alias stands for.
    pub fn input(&self, name: &str) -> Option<(&String, &Field)> {
        let by_alias = || {
            self.inputs
                .iter()
                .find(|(_, field)| field.aliases().iter().any(|alias| alias == name))
        };
        self.inputs.get_key_value(name).or_else(by_alias)
    }

    /// Every fault that can be seen in params of which some are not known yet.
    pub fn check_ahead<'a>(
        &self,
        params: impl IntoIterator<Item = (&'a str, Given<'a>)>,
    ) -> Vec<String> {
        let mut binder = Binder::new(self);
        for (name, given) in params {
            match given {
                Given::Value(value) => binder.value(name, value.clone()),
                Given::Later(types) => binder.later(name, &types),
            }
        }
        binder.finish().err().unwrap_or_default()
    }

    /// The params as the guest gets them: under their own names, coerced, and with defaults.
    pub fn bind(&self, params: Object) -> Result<Object, Failure> {
        let mut binder = Binder::new(self);
        params
            .into_iter()
            .for_each(|(name, value)| binder.value(&name, value));
        binder
            .finish()
            .map_err(|faults| Failure::invalid_input(faults.join("; ")))
    }

    /// The same for params that may be incomplete, to see what they would narrow a grant to.
    pub fn bind_what_is_given(&self, params: Object) -> Object {
        let mut binder = Binder::new(self);
        params
            .into_iter()
            .for_each(|(name, value)| binder.value(&name, value));
        binder.fill_defaults();
        binder.bound
    }

    /// Reads what a guest returned. Fields that are not declared pass.
    pub fn read_output(&self, output: &str) -> Result<Object, Failure> {
        let invalid = |message| Failure::new(FailureKind::InvalidOutput, message);
        if output.len() > limits::OUTPUT_BYTES {
            return Err(Failure::quota(format!(
                "its output is over {}",
                limits::size(limits::OUTPUT_BYTES)
            )));
        }
        let output = match json::parse(output) {
            Ok(Value::Object(output)) => output,
            Ok(other) => {
                return Err(invalid(format!(
                    "its output must be an object, not {}",
                    json::describe(&other)
                )));
            }
            Err(error) => return Err(invalid(format!("its output is not valid JSON: {error}"))),
        };
        let fault = |(name, field): (&String, &Field)| match output.get(name) {
            None => field
                .required()
                .then(|| format!("its output lacks `{name}`, which [outputs] declares")),
            Some(Value::Null) if !field.required() => None,
            Some(value) => field
                .check(value)
                .err()
                .map(|fault| format!("its output `{name}` {fault}")),
        };
        let faults: Vec<String> = self.outputs.iter().flatten().filter_map(fault).collect();
        if faults.is_empty() {
            Ok(output)
        } else {
            Err(invalid(faults.join("; ")))
        }
    }
}

struct Binder<'a> {
    manifest: &'a Manifest,
    bound: Object,
    faults: Vec<String>,
}

impl<'a> Binder<'a> {
    fn new(manifest: &'a Manifest) -> Self {
        Self {
            manifest,
            bound: Object::new(),
            faults: Vec::new(),
        }
    }

    fn input(&mut self, name: &str) -> Option<(&'a String, &'a Field)> {
        /// Enough to act on. Each costs a search for the nearest name.
        const REPORTED: usize = 50;
        let input = self.manifest.input(name);
        match input {
            Some((own_name, _)) if self.bound.contains_key(own_name) => {
                self.faults.push(format!(
                    "`{own_name}` is given twice, once under another name; remove one"
                ));
            }
            None if self.faults.len() < REPORTED => {
                let advice = text::suggest(name, self.manifest.inputs.keys().map(String::as_str));
                self.faults.push(format!(
                    "unknown parameter `{}` ({advice})",
                    text::shorten(name, 64)
                ));
            }
            _ => {}
        }
        input
    }

    /// Returns whether it is one that the manifest takes without listing it.
    fn passes(&mut self, name: &str, value: &Value) -> bool {
        let passes = self.manifest.takes_other_params && self.manifest.input(name).is_none();
        if passes {
            self.bound.insert(name.to_owned(), value.clone());
        }
        passes
    }

    fn value(&mut self, name: &str, mut value: Value) {
        if self.passes(name, &value) {
            return;
        }
        let Some((name, field)) = self.input(name) else {
            return;
        };
        // Models write null for a parameter that they mean to leave out.
        if value.is_null() && !field.required() && !field.types().contains(&JsonType::Null) {
            return;
        }
        field.coerce(&mut value);
        if let Err(fault) = field.check(&value) {
            self.faults.push(format!("`{name}` {fault}"));
        }
        self.bound.insert(name.clone(), value);
    }

    fn later(&mut self, name: &str, types: &[JsonType]) {
        if self.passes(name, &Value::Null) {
            return;
        }
        let Some((name, field)) = self.input(name) else {
            return;
        };
        let wanted = field.types();
        let may_fit = types
            .iter()
            .any(|given| wanted.iter().any(|wanted| given.may_become(*wanted)));
        if !(may_fit || types.is_empty() || wanted.is_empty()) {
            let wanted = JsonType::list(wanted);
            let given = JsonType::list(types);
            self.faults.push(format!(
                "`{name}` must be {wanted}, but it would get {given}"
            ));
        }
        self.bound.insert(name.clone(), Value::Null);
    }

    fn fill_defaults(&mut self) {
        for (name, field) in &self.manifest.inputs {
            if self.bound.contains_key(name) {
                continue;
            }
            if let Some(default) = field.default() {
                self.bound.insert(name.clone(), default.clone());
            } else if field.required() {
                self.faults
                    .push(format!("the parameter `{name}` is missing"));
            }
        }
    }

    fn finish(mut self) -> Result<Object, Vec<String>> {
        self.fill_defaults();
        if self.faults.is_empty() {
            Ok(self.bound)
        } else {
            Err(self.faults)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::tests::manifest;

    const FIELDS: &str = "[inputs]\nfile = { type = 'string', aliases = ['path'] }\n\
        top = { type = 'integer', default = 10 }\n[outputs]\nn = { type = 'integer' }";

    fn bind(params: Value) -> Result<Value, String> {
        let params = params.as_object().cloned().unwrap();
        manifest(FIELDS)
            .bind(params)
            .map(Value::from)
            .map_err(|failure| failure.message)
    }

    #[test]
    fn aliases_and_defaults_are_filled_in() {
        assert_eq!(
            bind(json!({ "path": "a", "top": null })),
            Ok(json!({ "file": "a", "top": 10 }))
        );
        assert!(
            bind(json!({ "path": "a", "file": "b" }))
                .unwrap_err()
                .contains("given twice")
        );
    }

    #[test]
    fn every_fault_is_reported_at_once() {
        assert_eq!(
            bind(json!({ "fiel": "a", "top": "many" })).unwrap_err(),
            "unknown parameter `fiel` (did you mean `file`?); `top` must be an integer, not the string \"many\"; \
             the parameter `file` is missing"
        );
    }

    #[test]
    fn an_output_is_checked_and_never_coerced() {
        let read = |output| {
            manifest(FIELDS)
                .read_output(output)
                .map_err(|failure| failure.kind)
        };
        assert!(read(r#"{"n": 1, "more": true}"#).is_ok());
        for output in [r#"{"n": "1"}"#, "{}", "[]", "nonsense"] {
            assert_eq!(read(output), Err(FailureKind::InvalidOutput), "{output}");
        }
    }
}
