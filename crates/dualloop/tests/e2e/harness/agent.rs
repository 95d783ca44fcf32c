//! The test's side of `bin/agent`: the scripts that it follows, and the records that it leaves.

use std::fs;
use std::os::unix::fs::symlink;

use camino::Utf8PathBuf;

use super::World;

/// What a worker was given.
pub struct Dispatch {
    pub packet: String,
    pub folder: String,
    pub model: String,
    /// Its arguments, joined by spaces.
    pub arguments: String,
    pub input: String,
}

impl World {
    /// Puts the scripted agent on the `PATH` under the name of a built-in one.
    pub fn stand_in_for(&self, cli: &str) {
        symlink("agent", self.root().join("bin").join(cli)).unwrap();
    }

    /// Sets the agent's script for each dispatch of this packet. The last script repeats.
    pub fn script(&self, id: &str, scripts: &[impl AsRef<str>]) {
        let folder = self.control_of(id);
        fs::create_dir_all(&folder).unwrap();
        for (turn, script) in (1..).zip(scripts) {
            fs::write(folder.join(format!("script-{turn}")), script.as_ref()).unwrap();
        }
    }

    /// Every dispatch of this packet, in any run.
    pub fn dispatches(&self, id: &str) -> Vec<Dispatch> {
        let records = (1..).map(|turn| self.control_of(id).join(format!("dispatch-{turn}")));
        let dispatch = |record: Utf8PathBuf| {
            let read = |name| fs::read_to_string(record.join(name)).unwrap().trim_end().to_owned();
            Dispatch {
                packet: read("packet"),
                folder: read("folder"),
                model: read("model"),
                arguments: read("arguments"),
                input: read("input"),
            }
        };
        records.take_while(|record| record.exists()).map(dispatch).collect()
    }

    fn control_of(&self, id: &str) -> Utf8PathBuf {
        self.root().join("control/packets").join(id)
    }
}
