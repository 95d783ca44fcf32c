//! Writes a plan as TOML that is easy to edit, and that parses back to the same plan.

use toml_writer::{ToTomlValue, TomlStringBuilder};

use super::{Packet, Plan};

/// A list that would pass this column gets a line for each item.
const WIDTH: usize = 100;

impl Plan {
    /// Writes the plan, with keys in the manual's order. Those at their default are left out.
    pub fn to_toml(&self) -> String {
        let head = [("goal", &self.goal), ("list", &self.list)];
        let head = head.into_iter().filter_map(|(key, value)| Some(text(key, value.as_ref()?)));
        let packets = self.packets.iter().map(|packet| self.table(packet));
        let blocks = [head.collect::<String>()].into_iter().chain(packets);
        blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn table(&self, packet: &Packet) -> String {
        let hidden = packet.hidden_checks.iter().filter_map(|name| self.hidden_checks.get(name));
        [
            "[[packet]]\n".to_owned(),
            text("id", packet.id.as_str()),
            text("task", &packet.task),
            // Unlike `Display`, this keeps a folder's closing slash.
            list("files", packet.files.patterns().iter().cloned().map(String::from)),
            match packet.open.is_closed() {
                true => String::new(),
                false => format!("open = {}\n", packet.open.as_written()),
            },
            list("checks", &packet.checks),
            list("hidden_checks", hidden),
            flag("prove", packet.prove),
            list("criteria", &packet.criteria),
            list("evidence", &packet.evidence),
            list("after", &packet.after),
            flag("sweep", packet.sweep),
            list("allow", &packet.allow),
            list("agent", &packet.agent),
            list("on", &packet.on),
            packet.issue.map(|issue| text("issue", &issue.to_string())).unwrap_or_default(),
        ]
        .concat()
    }
}

fn quoted(value: &str) -> String {
    TomlStringBuilder::new(value).as_default().to_toml_value()
}

fn text(key: &str, value: &str) -> String {
    format!("{key} = {}\n", quoted(value))
}

fn flag(key: &str, is_set: bool) -> String {
    if is_set { format!("{key} = true\n") } else { String::new() }
}

fn list(key: &str, items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| quoted(&item.to_string())).collect();
    let line = format!("{key} = [{}]", items.join(", "));
    if items.is_empty() {
        String::new()
    } else if line.chars().count() <= WIDTH && !line.contains('\n') {
        line + "\n"
    } else {
        format!("{key} = [\n  {},\n]\n", items.join(",\n  "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;
    use crate::base::id::PacketId;
    use crate::base::scope::tests::{scope, seeded};
    use crate::plan::Allowance;

    const TIDY: &str = r##"goal = "Make exports reliable"
list = "TODO.md"

[[packet]]
id = "quote"
task = """
Quote fields.

Keep the "header" as it is."""
files = ["src/export.py", "tests/**/*.py"]
checks = ['grep -E "\bquote" src/export.py']
hidden_checks = ["sh held-out.sh"]
prove = true
criteria = [
  "A field that holds a comma, a quote or a line break is quoted",
  "No other field is quoted, so that old exports stay as they are",
]
evidence = ["src/export.py:40-52"]

[[packet]]
id = "tidy"
task = "Format it."
files = ["src", "docs/"]
after = ["quote"]
sweep = true
allow = ["test-changes"]
agent = ["claude:haiku", "codex"]
issue = "#12"
"##;

    #[test]
    fn a_tidy_plan_is_written_as_it_was_read() {
        assert_eq!(Plan::parse("plan.toml", TIDY).unwrap().value.to_toml(), TIDY);
    }

    fn awkward_text() -> impl Strategy<Value = String> {
        r#"(['"\\\n\r\t #\]\x01\x1b\x7f\u{feff}]|'''|"""|\PC){0,12}x['"\\\n\r ]{0,4}"#
    }

    prop_compose! {
        fn packet()(
            task in awkward_text(),
            files in subsequence(vec!["a b/it's", "src/**/*.rs", "x/*/", "\"é\".md", "."], 1..4),
            [checks, hidden_checks, criteria] in [0; 3].map(|_| vec(awkward_text(), 0..4)),
            evidence in subsequence(vec!["a.rs", "b.rs:7", "c d.rs:7-9"], 0..3),
            allow in subsequence(Allowance::ALL.to_vec(), 0..=2),
            agent in subsequence(vec!["codex", "llama:qwen:7b"], 0..=2),
            prove: bool,
        ) -> Packet {
            Packet {
                checks, hidden_checks, criteria, allow, prove,
                evidence: evidence.iter().map(|text| text.parse().unwrap()).collect(),
                agent: agent.iter().map(|text| text.parse().unwrap()).collect(),
                ..Packet::new(PacketId::from_static("unnamed"), task, scope(&files))
            }
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn any_plan_reads_back_the_same(
            goal in proptest::option::of(awkward_text()),
            list in proptest::option::of(awkward_text()),
            mut packets in vec(packet(), 1..4),
        ) {
            let id = |number: usize| PacketId::new(&number.to_string()).unwrap();
            for (number, packet) in packets.iter_mut().enumerate() {
                (packet.id, packet.after) = (id(number), (0..number).map(id).collect());
                packet.sweep = number == 2;
            }
            let hidden_checks = packets.iter_mut().flat_map(crate::plan::read::hide_checks).collect();
            let plan = Plan { goal, list, packets, hidden_checks, ..Plan::default() };
            prop_assert_eq!(Plan::parse("plan.toml", &plan.to_toml()).unwrap().value, plan);
        }
    }
}
