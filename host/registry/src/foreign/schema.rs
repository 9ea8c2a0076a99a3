//! JSON Schemas for WIT types. The sandbox maps the values that go with them.

use std::cell::Cell;
use std::collections::HashMap;

use neo_policy::Field;
use neo_protocol::{Object, limits};
use serde_json::{Value, json};
use wasmparser::PrimitiveValType as Primitive;
use wasmparser::component_types::{
    ComponentAnyTypeId as AnyType, ComponentDefinedType as Defined, ComponentDefinedTypeId,
    ComponentEntityType as Entity, ComponentFuncTypeId, ComponentValType as Type, ResourceId,
};
use wasmparser::types::Types;

use super::Docs;
use super::interface::short_name;
use crate::sections::Outline;

/// About what one type takes in a schema, apart from its names and its description.
const TYPE_BYTES: usize = 64;
/// A real type has one or two.
const MOST_ALIASES: usize = 16;

pub(super) struct Schemas<'a> {
    types: &'a Types,
    docs: &'a Docs,
    /// Each interface and name that a type goes by.
    names: HashMap<ComponentDefinedTypeId, Vec<(&'a str, &'a str)>>,
    resources: HashMap<ResourceId, &'a str>,
    bytes_left: Cell<usize>,
}

impl<'a> Schemas<'a> {
    pub fn new(types: &'a Types, outline: &'a Outline, docs: &'a Docs) -> Self {
        let mut schemas = Self {
            types,
            docs,
            names: HashMap::new(),
            resources: HashMap::new(),
            bytes_left: limits::FOREIGN_SCHEMA_BYTES.into(),
        };
        let imports = outline
            .imports
            .iter()
            .map(|name| (name, types.component_item_for_import(name)));
        let exports = outline
            .exports
            .iter()
            .map(|name| (name, types.component_item_for_export(name)));
        for (name, item) in imports.chain(exports) {
            match item.map(|item| item.ty) {
                Some(Entity::Instance(id)) => {
                    types[id]
                        .exports
                        .iter()
                        .for_each(|(inner, item)| schemas.note(short_name(name), inner, item.ty));
                }
                Some(entity) => schemas.note("", name, entity),
                None => {}
            }
        }
        schemas
    }

    fn note(&mut self, interface: &'a str, name: &'a str, entity: Entity) {
        /// Each lookup copies both names.
        const LONGEST_NAME: usize = 200;
        match entity {
            _ if interface.len().max(name.len()) > LONGEST_NAME => {}
            Entity::Type {
                created: AnyType::Defined(id),
                ..
            } => self
                .names
                .entry(self.original(id))
                .or_default()
                .push((interface, name)),
            Entity::Type {
                created: AnyType::Resource(id),
                ..
            } => {
                self.resources.insert(id.resource(), name);
            }
            _ => {}
        }
    }

    fn original(&self, id: ComponentDefinedTypeId) -> ComponentDefinedTypeId {
        std::iter::successors(Some(id), |id| self.types.peel_alias(*id))
            .take(MOST_ALIASES)
            .last()
            .unwrap_or(id)
    }

    /// Its inputs and its `result`. The error reads on from "since".
    pub fn of_function(
        &self,
        id: ComponentFuncTypeId,
    ) -> Result<(Vec<(String, Field)>, Field), String> {
        let function = &self.types[id];
        if function.async_ {
            return Err("it is async, which takes WASI 0.3".into());
        }
        let mut writer = SchemaWriter {
            schemas: self,
            types_left: limits::SIGNATURE_TYPES,
            depth: 0,
        };
        let field = |schema: Value| {
            serde_json::from_value::<Field>(schema).map_err(|error| error.to_string())
        };
        let mut inputs = Vec::new();
        for (name, kind) in &function.params {
            self.spend(2 * name.len())?;
            let mut schema = writer.schema(*kind)?;
            if self.is_option(*kind) {
                schema["optional"] = true.into();
            }
            if name.contains('-') {
                schema["aliases"] = json!([name.replace('-', "_")]);
            }
            inputs.push((name.to_string(), field(schema)?));
        }
        let result = match function.result.map(|kind| (kind, self.defined(kind))) {
            Some((_, Some(Defined::Result { ok, err, .. }))) => {
                writer.payload(*err).and(writer.payload(*ok))
            }
            other => writer.payload(other.map(|(kind, _)| kind)),
        };
        Ok((inputs, field(result?)?))
    }

    fn spend(&self, bytes: usize) -> Result<(), String> {
        let left = self.bytes_left.get().checked_sub(bytes);
        self.bytes_left.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| {
            format!(
                "the component's schemas are over {}",
                limits::size(limits::FOREIGN_SCHEMA_BYTES)
            )
        })
    }

    fn defined(&self, kind: Type) -> Option<&'a Defined> {
        match kind {
            Type::Type(id) => Some(&self.types[id]),
            Type::Primitive(_) => None,
        }
    }

    fn is_option(&self, kind: Type) -> bool {
        matches!(self.defined(kind), Some(Defined::Option { .. }))
    }

    /// The doc comment of a type, or with `.member` of one of its members.
    fn words(&self, id: ComponentDefinedTypeId, member: &str) -> Option<&'a str> {
        let names = self.names.get(&self.original(id))?;
        names
            .iter()
            .take(MOST_ALIASES)
            .find_map(|(interface, name)| self.docs.item(interface, &format!("{name}{member}")))
    }
}

struct SchemaWriter<'a> {
    schemas: &'a Schemas<'a>,
    types_left: usize,
    depth: usize,
}

impl SchemaWriter<'_> {
    fn schema(&mut self, kind: Type) -> Result<Value, String> {
        self.spend(1)?;
        let id = match kind {
            Type::Primitive(primitive) => return of_primitive(primitive),
            Type::Type(id) => id,
        };
        self.depth += 1;
        self.spend_on_text(id)?;
        let schema = self.of_defined(id)?;
        self.depth -= 1;
        Ok(described(schema, self.schemas.words(id, "")))
    }

    fn spend(&mut self, types: usize) -> Result<(), String> {
        let most = limits::SIGNATURE_TYPES;
        let deepest = limits::SIGNATURE_DEPTH;
        let left = self
            .types_left
            .checked_sub(types)
            .filter(|_| self.depth <= deepest);
        self.types_left = left.ok_or_else(|| {
            format!("its signature has over {most} types, or over {deepest} levels")
        })?;
        self.schemas.spend(types * TYPE_BYTES)
    }

    fn spend_on_text(&self, id: ComponentDefinedTypeId) -> Result<(), String> {
        let members: Vec<&str> = match &self.schemas.types[id] {
            Defined::Record(record) => record.fields.keys().map(|name| name.as_str()).collect(),
            Defined::Variant(variant) => variant.cases.keys().map(|name| name.as_str()).collect(),
            Defined::Enum(names) | Defined::Flags(names) => {
                names.iter().map(|name| name.as_str()).collect()
            }
            _ => Vec::new(),
        };
        let words = |member: &str| self.schemas.words(id, member).map_or(0, str::len);
        self.schemas.spend(words(""))?;
        members.iter().try_for_each(|name| {
            self.schemas
                .spend(2 * name.len() + words(&format!(".{name}")))
        })
    }

    fn payload(&mut self, kind: Option<Type>) -> Result<Value, String> {
        kind.map_or_else(|| Ok(json!({ "type": "null" })), |kind| self.schema(kind))
    }

    fn of_defined(&mut self, id: ComponentDefinedTypeId) -> Result<Value, String> {
        let schemas = self.schemas;
        let words = |member: &str| schemas.words(id, &format!(".{member}"));
        Ok(match &schemas.types[id] {
            Defined::Primitive(primitive) => of_primitive(*primitive)?,
            Defined::List { element, .. } => {
                json!({ "type": "array", "items": self.schema(*element)? })
            }
            Defined::FixedLengthList {
                element, length, ..
            } => {
                json!({ "type": "array", "items": self.schema(*element)?, "minItems": length, "maxItems": length })
            }
            Defined::Map { value, .. } => {
                json!({ "type": "object", "additionalProperties": self.schema(*value)? })
            }
            Defined::Tuple(tuple) => {
                let items = tuple
                    .types
                    .iter()
                    .map(|kind| self.schema(*kind))
                    .collect::<Result<Vec<_>, _>>()?;
                json!({ "type": "array", "minItems": items.len(), "maxItems": items.len(), "prefixItems": items })
            }
            Defined::Record(record) => {
                let fields = record.fields.iter().map(|(name, kind)| {
                    Ok((
                        name.to_string(),
                        described(self.schema(*kind)?, words(name)),
                    ))
                });
                let required = record
                    .fields
                    .iter()
                    .filter(|(_, kind)| !schemas.is_option(**kind));
                object(
                    fields.collect::<Result<_, String>>()?,
                    required.map(|(name, _)| name.as_str()).collect(),
                )
            }
            Defined::Enum(names) => self.one_of(
                names
                    .iter()
                    .map(|name| (name.as_str(), words(name)))
                    .collect(),
            )?,
            Defined::Flags(names) => {
                let name = self.one_of(
                    names
                        .iter()
                        .map(|name| (name.as_str(), words(name)))
                        .collect(),
                )?;
                json!({ "type": "array", "items": name, "uniqueItems": true })
            }
            Defined::Variant(variant) => {
                let cases = variant
                    .cases
                    .iter()
                    .map(|(name, case)| Ok(described(self.case(name, case.ty)?, words(name))));
                json!({ "type": ["object", "string"], "anyOf": cases.collect::<Result<Value, String>>()? })
            }
            Defined::Result { ok, err, .. } => {
                json!({ "type": ["object", "string"], "anyOf": [self.case("ok", *ok)?, self.case("err", *err)?] })
            }
            // Otherwise `some(none)` and `none` would both be null.
            Defined::Option { ty, .. } if schemas.is_option(*ty) => {
                or_null(self.case("some", Some(*ty))?)
            }
            Defined::Option { ty, .. } => or_null(self.schema(*ty)?),
            Defined::Own(resource) | Defined::Borrow(resource) => {
                let name = schemas
                    .resources
                    .get(&resource.resource())
                    .copied()
                    .unwrap_or("that it uses");
                return Err(format!(
                    "it needs the resource `{name}`, which cannot outlive a call"
                ));
            }
            Defined::Future { .. } | Defined::Stream { .. } => {
                return Err("a future or a stream takes WASI 0.3".into());
            }
        })
    }

    fn case(&mut self, name: &str, payload: Option<Type>) -> Result<Value, String> {
        self.spend(1)?;
        Ok(match payload {
            Some(kind) => object(
                [(name.to_owned(), self.schema(kind)?)]
                    .into_iter()
                    .collect(),
                vec![name],
            ),
            None => json!({ "const": name }),
        })
    }

    fn one_of(&mut self, members: Vec<(&str, Option<&str>)>) -> Result<Value, String> {
        self.spend(members.len())?;
        let lines: Vec<String> = members
            .iter()
            .filter_map(|(name, words)| Some(format!("{name}: {}", (*words)?)))
            .collect();
        let names: Vec<&str> = members.iter().map(|(name, _)| *name).collect();
        let schema = json!({ "type": "string", "enum": names });
        Ok(described(
            schema,
            (!lines.is_empty()).then(|| lines.join("\n")).as_deref(),
        ))
    }
}

fn of_primitive(primitive: Primitive) -> Result<Value, String> {
    macro_rules! integer {
        ($type:ty) => {
            json!({ "type": "integer", "minimum": <$type>::MIN, "maximum": <$type>::MAX })
        };
    }
    Ok(match primitive {
        Primitive::Bool => json!({ "type": "boolean" }),
        Primitive::S8 => integer!(i8),
        Primitive::U8 => integer!(u8),
        Primitive::S16 => integer!(i16),
        Primitive::U16 => integer!(u16),
        Primitive::S32 => integer!(i32),
        Primitive::U32 => integer!(u32),
        Primitive::S64 => integer!(i64),
        Primitive::U64 => integer!(u64),
        Primitive::F32 | Primitive::F64 => json!({ "type": "number" }),
        Primitive::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
        Primitive::String => json!({ "type": "string" }),
        Primitive::ErrorContext => return Err("an error context takes WASI 0.3".into()),
    })
}

fn object(properties: Object, required: Vec<&str>) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn or_null(mut schema: Value) -> Value {
    for (keyword, nothing) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({ "type": "null" })),
    ] {
        match schema.get_mut(keyword) {
            Some(Value::Array(choices)) => choices.push(nothing),
            Some(only) => *only = json!([only.take(), nothing]),
            None => {}
        }
    }
    schema
}

/// The words go before any that the schema has.
fn described(mut schema: Value, words: Option<&str>) -> Value {
    if let Some(words) = words {
        let both = [Some(words), schema["description"].as_str()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        schema["description"] = both.join("\n").into();
    }
    schema
}
