//! `neuro.toml`: what a neuro is called, takes, gives and asks for.

use indexmap::IndexMap;
use neo_protocol::Sampling;
use serde::{Deserialize, Serialize, de};
use utoipa::ToSchema;

use crate::{Capabilities, Field, Limits, check_name, read_toml};

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(deserialize_with = "crate::name::deserialize_name")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub description: String,
    #[serde(default)]
    #[schema(value_type = HashMap<String, Object>)]
    pub inputs: IndexMap<String, Field>,
    /// With none declared, any object passes.
    #[schema(value_type = Option<HashMap<String, Object>>)]
    pub outputs: Option<IndexMap<String, Field>>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub limits: Limits,
    /// For its own questions to the model.
    #[serde(default, skip_serializing_if = "Sampling::is_empty")]
    pub sampling: Sampling,
    #[serde(skip_serializing)]
    #[schema(ignore, value_type = Object)]
    pub build: Option<Build>,
    /// One with scripts. It declares no hosts, so the person is asked about each as it reaches for it.
    #[serde(skip)]
    pub is_an_agent_skill: bool,
    /// An MCP tool may take params that it does not list.
    #[serde(skip)]
    pub takes_other_params: bool,
}

/// How `neo skill build` builds a language that Neo does not know. Nothing else ever runs it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    pub command: Vec<String>,
    /// The file that the command writes, from the neuro's folder.
    pub output: Option<String>,
}

/// The `neuro.toml` beside a foreign component, which all of its functions share.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForeignManifest {
    name: Option<String>,
    version: Option<String>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    capabilities: Capabilities,
    #[serde(default)]
    limits: Limits,
    build: Option<Build>,
    inputs: Option<de::IgnoredAny>,
    outputs: Option<de::IgnoredAny>,
}

impl Manifest {
    /// Reads a `neuro.toml`. That is enough to list it; [`Self::verify`] does the slower checks.
    pub fn parse(source: &str) -> Result<Self, String> {
        let manifest: Self = read_toml(source)?;
        let mut names: Vec<&String> = manifest.inputs.keys().collect();
        for alias in manifest.inputs.values().flat_map(Field::aliases) {
            if names.contains(&alias) {
                return Err(format!(
                    "the alias `{alias}` is already the name of an input; remove one"
                ));
            }
            names.push(alias);
        }
        manifest.capabilities.check_names()?;
        Ok(manifest)
    }

    /// Reads a foreign component's `neuro.toml`, in which every key is optional.
    pub fn parse_shared(source: &str, default_name: &str) -> Result<Self, String> {
        let ForeignManifest {
            name,
            version,
            description,
            capabilities,
            limits,
            build,
            inputs,
            outputs,
        } = read_toml(source)?;
        if inputs.or(outputs).is_some() {
            return Err(
                "the component does not export Neo's `run`, so its inputs and outputs come from its \
                        functions; remove [inputs] and [outputs]"
                    .into(),
            );
        }
        let name = name.unwrap_or_else(|| default_name.to_owned());
        check_name(&name)?;
        capabilities.check_names()?;
        Ok(Self {
            name,
            version,
            description,
            capabilities,
            limits,
            build,
            ..Self::default()
        })
    }

    /// Compiles each schema, and checks each default against its own.
    pub fn verify(&self) -> Result<(), String> {
        let outputs = self.outputs.iter().flatten().map(|field| ("output", field));
        for (side, (name, field)) in self
            .inputs
            .iter()
            .map(|field| ("input", field))
            .chain(outputs)
        {
            field
                .verify()
                .map_err(|problem| format!("the {side} `{name}`: {problem}"))?;
        }
        Ok(())
    }

    /// What it asks for that `other` does not, in plain words.
    pub fn asks_beyond(&self, other: &Self) -> Vec<String> {
        self.beyond(&other.capabilities, &other.limits)
    }

    pub(crate) fn beyond(&self, capabilities: &Capabilities, limits: &Limits) -> Vec<String> {
        let is_raised = !self.limits.within(&limits.at_least_default());
        let raised = if is_raised {
            self.limits.describe_excess()
        } else {
            Vec::new()
        };
        [self.capabilities.beyond(capabilities).describe(), raised].concat()
    }

    /// Its inputs as one JSON Schema, without Neo's own keys.
    pub fn input_schema(&self) -> serde_json::Value {
        let mut schema = schema_of(&self.inputs, false);
        schema["additionalProperties"] = self.takes_other_params.into();
        schema
    }

    pub fn output_schema(&self) -> serde_json::Value {
        schema_of(self.outputs.as_ref().unwrap_or(&IndexMap::new()), true)
    }

    /// Whether running it takes a person's consent.
    pub fn requests_anything(&self) -> bool {
        self.capabilities != Capabilities::default() || !self.limits.within(&Limits::default())
    }

    /// Its scripts or commands may want files and hosts that it does not list.
    pub(crate) fn reaches_beyond_its_lists(&self) -> bool {
        self.is_an_agent_skill || !self.capabilities.commands.is_empty()
    }

    /// What it asks for, in plain words, one line each.
    pub fn describe_request(&self) -> Vec<String> {
        [self.capabilities.describe(), self.limits.describe_excess()].concat()
    }
}

fn schema_of(fields: &IndexMap<String, Field>, may_be_null: bool) -> serde_json::Value {
    let property = |(place, (name, field)): (usize, (&String, &Field))| {
        let mut schema = field.schema().clone();
        if let Some(keys) = schema.as_object_mut() {
            keys.retain(|key, _| key != "optional" && key != "aliases");
        }
        // Its references start from itself, and not from the whole.
        if schema.to_string().contains("\"$ref\"") {
            schema["$id"] = format!("urn:neo:field:{place}").into();
        }
        (
            name.clone(),
            if may_be_null && !field.required() {
                serde_json::json!({ "anyOf": [schema, { "type": "null" }] })
            } else {
                schema
            },
        )
    };
    let required: Vec<_> = fields
        .iter()
        .filter(|(_, field)| field.required())
        .map(|(name, _)| name)
        .collect();
    serde_json::json!({ "type": "object", "properties": fields.iter().enumerate().map(property).collect::<neo_protocol::Object>(), "required": required })
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    fn parse(rest: &str) -> Result<Manifest, String> {
        let manifest = Manifest::parse(&format!("name = 'n'\ndescription = 'd'\n{rest}"))?;
        manifest.verify().map(|()| manifest)
    }

    pub fn manifest(rest: &str) -> Manifest {
        parse(rest).unwrap()
    }

    #[test]
    fn each_mistake_is_named_with_its_line_and_fix() {
        for (rest, expected) in [
            (
                "[capabilites]",
                "line 3: unknown key `capabilites`; did you mean `capabilities`?",
            ),
            (
                "[capabilities]\r\nhost = []",
                "line 4: unknown key `host`; did you mean `hosts`?",
            ),
            (
                "[inputs]\na = { tpye = 'string' }",
                "line 4: unknown key `tpye`; did you mean `type`?",
            ),
            (
                "[inputs]\na = { type = 'int' }",
                "line 4: unknown type `int`; did you mean `integer`?",
            ),
            (
                "[inputs]\na = { type = 'integer', default = 'x' }",
                "the input `a`: its default must be an integer",
            ),
            (
                "[inputs]\na = { pattern = '(' }",
                "the input `a`: its schema is not valid",
            ),
            (
                "[inputs]\na = { '$ref' = 'file:///etc/passwd' }",
                "the input `a`: its schema is not valid",
            ),
            (
                "[inputs]\na = {}\nb = { aliases = ['a'] }",
                "the alias `a` is already",
            ),
            ("[capabilities]\nread = ['../x']", "line 4: the glob `../x`"),
            (
                "[capabilities]\nhosts = ['a.com/path']",
                "line 4: `a.com/path` is not a host",
            ),
            (
                "[limits]\nmemory = '1 lot'",
                "line 4: `1 lot` is not a size",
            ),
            ("[limits]\nmemory = '5GiB'", "line 4: memory must be"),
            ("[limits]\ntimeout = '0s'", "line 4: a timeout must be"),
        ] {
            let error = parse(rest).unwrap_err();
            assert!(error.starts_with(expected), "{rest:?} gave {error:?}");
        }
    }

    #[test]
    fn only_limits_above_the_defaults_are_a_request() {
        assert!(
            !manifest("[limits]\nfuel = 5\nmemory = '1MiB'\ntimeout = '30s'").requests_anything()
        );
        assert_eq!(
            manifest("[limits]\nmemory = '1GiB'").describe_request(),
            ["use up to 1 GiB of memory"]
        );
    }
}
