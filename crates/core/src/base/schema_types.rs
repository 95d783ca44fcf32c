//! Types that stand, in JSON Schemas, for the ways in which values are written.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::id::PacketId;

/// Declares a type that stands, in `#[schemars(with)]`, for a way of writing a value.
macro_rules! written_as {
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

written_as! {
    /// A duration, as [`crate::text::duration::parse_duration`] takes it.
    Span, {
        "title": "duration",
        "type": "string",
        "pattern": r"^\s*([0-9]+([.,][0-9]+)?\s*[dhms][a-z]*,?\s*)+$",
        "minLength": 2,
        "examples": ["90s", "10m", "1h30m"],
    }
}

written_as! {
    /// A program and its arguments, or one string for `sh -c`.
    Invocation, {
        "title": "command",
        "type": "array",
        "items": {"type": "string", "minLength": 0},
        "minItems": 1,
        "minLength": 1,
    }
}

written_as! {
    /// Text that may be empty, as most may not.
    AnyText, {"type": "string", "minLength": 0}
}

written_as! {
    /// What [`crate::base::id::PacketId::new`] takes. Editors have no common way to say "letter", so all
    /// beyond ASCII passes.
    Id, {
        "type": "string",
        "pattern": r"^[._-]*([A-Za-z0-9]|[^\x00-\x7F])([A-Za-z0-9._-]|[^\x00-\x7F])*$",
        "maxLength": PacketId::MAX_LENGTH,
    }
}

written_as! {
    /// The number of a GitHub issue.
    IssueNumber, {"type": "string", "pattern": r"^#?\+?0*[1-9][0-9]*$"}
}

written_as! {
    /// An instant, as in RFC 3339.
    Time, {"title": "time", "type": "string", "format": "date-time"}
}
