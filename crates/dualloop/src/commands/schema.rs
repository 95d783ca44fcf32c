//! `schema`: one JSON Schema, or the list of them.

use dualloop_core::view::schema::SchemaKind;
use dualloop_host::Result;

use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

const FOR_EDITORS: &str = "
To have your editor complete a plan:
  dualloop schema plan > plan.schema.json
and make this the plan's first line:
  #:schema ./plan.schema.json";

pub fn schema(format: Option<SchemaKind>) -> Result<Exit> {
    if let Some(format) = format {
        term::print_json(&format.schema());
        return Ok(Exit::Success);
    }
    let mut list = Styled::default();
    for format in SchemaKind::ALL {
        list.add(Tone::Name, &format!("{:10}", format.name())).plain(format.purpose()).plain("\n");
    }
    term::print(&list);
    term::info(FOR_EDITORS);
    Ok(Exit::Success)
}
