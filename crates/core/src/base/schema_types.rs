//! Marker types that give the JSON Schema of a value as it is written in a file.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::id::PacketId;

/// Declares a marker type with the given schema, for use in `#[schemars(with)]`.
macro_rules! schema_type {
    ($(#[$doc:meta])* $name:ident, $schema:tt) => {
        $(#[$doc])*
        pub(crate) enum $name {}

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema_type! {
    /// A duration, as [`crate::text::duration::parse_duration`] takes it.
    DurationText, {
        "title": "duration",
        "type": "string",
        "pattern": concat!(
            r"^\s*([0-9]+\s*d[a-z]*,?\s*)?([0-9.]+\s*h[a-z]*,?\s*)?([0-9.]+\s*m(in[a-z]*)?,?\s*)?",
            r"([0-9.]+\s*s[a-z]*,?\s*)?([0-9.]+\s*m(s|illi)[a-z]*\s*)?$",
        ),
        "minLength": 2,
        "examples": ["90s", "10m", "1h30m"],
    }
}

schema_type! {
    /// A program and its arguments, or one string for `sh -c`.
    Invocation, {
        "title": "command",
        "type": "array",
        "items": {"type": "string", "minLength": 0},
        "minItems": 1,
        "minLength": 1,
    }
}

schema_type! {
    /// Text that may be empty. Other text in a plan or the settings may not.
    AnyText, {"type": "string", "minLength": 0}
}

schema_type! {
    /// An id, as [`crate::base::id::PacketId::new`] takes it. Editors' regular expressions have no
    /// common syntax for "letter", so the pattern accepts every non-ASCII character.
    Id, {
        "type": "string",
        "pattern": r"^[._-]*([A-Za-z0-9]|[^\x00-\x7F])([A-Za-z0-9._-]|[^\x00-\x7F])*$",
        "maxLength": PacketId::MAX_LENGTH,
    }
}

schema_type! {
    /// The number of a GitHub issue.
    IssueNumber, {"type": "string", "pattern": r"^#?\+?0*[1-9][0-9]*$"}
}

schema_type! {
    /// An instant, as in RFC 3339.
    Time, {"title": "time", "type": "string", "format": "date-time"}
}
