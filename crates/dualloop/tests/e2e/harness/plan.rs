//! Writes a plan, and beside each packet what its worker will do.

use toml::{Table, Value};

use super::World;

#[derive(Clone)]
pub struct Packet {
    id: String,
    keys: Table,
    scripts: Vec<String>,
}

/// A packet that by default owns `ID.txt` and has no check, and whose worker adds a line to that
/// file.
pub fn packet(id: &str) -> Packet {
    Packet { id: id.to_owned(), keys: Table::new(), scripts: Vec::new() }
        .with("id", id)
        .with("task", format!("Write {id}"))
        .files([&format!("{id}.txt")])
}

impl Packet {
    /// Sets any key of the packet.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    pub fn files<const N: usize>(self, files: [&str; N]) -> Self {
        self.with("files", files.to_vec())
    }

    pub fn check(self, command: &str) -> Self {
        self.with("checks", command)
    }

    pub fn after(self, id: &str) -> Self {
        self.with("after", id)
    }

    /// A script for each dispatch, counted across runs. The last one repeats.
    pub fn does<const N: usize>(self, scripts: [&str; N]) -> Self {
        Self { scripts: scripts.map(str::to_owned).into(), ..self }
    }
}

impl World {
    /// Writes `../plan.toml`, which is outside the checkout.
    pub fn plan(&self, packets: impl IntoIterator<Item = Packet>) {
        let mut tables = Vec::new();
        for Packet { id, keys, scripts } in packets {
            self.script(&id, &scripts);
            tables.push(keys);
        }
        self.write(
            "../plan.toml",
            Table::from_iter([("packet".into(), tables.into())]).to_string(),
        );
    }
}

/// A packet whose first worker waits for [`World::run_while`].
pub fn held(id: &str) -> Packet {
    packet(id).does([&format!("announce working; await go; echo {id} >> {id}.txt")])
}
