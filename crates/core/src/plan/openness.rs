//! Whether a packet may change files beyond its `files`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::text::toml::Field;

const ON_REQUEST: &str = "on-request";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Openness {
    /// Only the user or the planner can grant it more.
    #[default]
    Closed,
    /// It is granted any unprotected file that its worker asks for.
    OnRequest,
    /// It may change any unprotected file, and then owns it.
    Open,
}

impl Openness {
    pub fn is_closed(&self) -> bool {
        *self == Self::Closed
    }

    pub(super) fn read(field: Field) -> Option<Self> {
        if field.is_flag() {
            return field.flag().map(|is_open| if is_open { Self::Open } else { Self::Closed });
        }
        field.parsed_by(|text| match text {
            ON_REQUEST => Ok(Self::OnRequest),
            _ => Err(format!("`open` is true, false or \"{ON_REQUEST}\"")),
        })
    }

    /// The value as a plan's file has it.
    pub fn as_written(self) -> serde_json::Value {
        match self {
            Self::OnRequest => ON_REQUEST.into(),
            Self::Closed | Self::Open => (self == Self::Open).into(),
        }
    }
}

impl JsonSchema for Openness {
    fn schema_name() -> Cow<'static, str> {
        "Openness".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "enum": [false, true, ON_REQUEST] })
    }
}
