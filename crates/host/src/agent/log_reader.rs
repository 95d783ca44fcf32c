//! Parses an agent's log into steps, for display by a follower.

use dualloop_core::base::agent::AgentChoice;
use dualloop_core::config::AgentDefinition;

use super::CLIS;
use super::cli::{acp, llama};
use super::lines::{self, Lines};
use super::steps::{LogStep, Steps};
use super::stream::{Parser, StreamState};

pub(crate) struct LogReader {
    lines: Lines,
    error_lines: Lines,
    /// `None` for a command agent.
    parser: Option<Box<dyn Parser>>,
    stream: StreamState,
}

impl LogReader {
    /// Creates a reader for that agent's log. The agent need not be installed here.
    pub fn of(agent: &AgentChoice, definition: &AgentDefinition) -> Self {
        let cli = match definition.command {
            Some(_) => None,
            None if definition.acp.is_some() => Some(&acp::CLI),
            None if definition.is_endpoint(&agent.name) => Some(&llama::CLI),
            None => CLIS.iter().copied().find(|cli| cli.name == agent.name),
        };
        Self {
            lines: Lines::default(),
            error_lines: Lines::default(),
            parser: cli.map(|cli| (cli.parser)()),
            stream: StreamState { steps: Some(Steps::default()), ..StreamState::default() },
        }
    }

    /// Returns the steps that these bytes complete. With `is_last`, returns unfinished ones too.
    pub fn read(&mut self, stdout: &[u8], stderr: &[u8], is_last: bool) -> Vec<LogStep> {
        let Self { lines, error_lines, parser, stream } = self;
        let end: &[u8] = if is_last { b"\n" } else { b"" };
        lines.feed(&[stdout, end].concat(), |block| {
            for line in lines::untrimmed(block) {
                let event =
                    || serde_json::from_slice(line).ok().filter(serde_json::Value::is_object);
                match parser.as_mut().and_then(|parser| Some((parser, event()?))) {
                    Some((parser, event)) => parser.read(&event, stream),
                    None => stream.with_steps(|steps| steps.line(LogStep::Printed, line)),
                }
            }
        });
        let steps = stream.steps.get_or_insert_default();
        if is_last {
            steps.end_message();
        }
        error_lines.feed(&[stderr, end].concat(), |block| {
            lines::untrimmed(block).for_each(|line| steps.line(LogStep::Complained, line));
        });
        steps.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_reader(agent: &str) -> LogReader {
        LogReader::of(&agent.parse().unwrap(), &AgentDefinition::default())
    }

    #[test]
    fn recorded_output_gives_the_same_steps_however_it_is_chunked() {
        let mut snapshot = String::new();
        for sample in [
            "claude-write",
            "codex-write",
            "copilot-ok",
            "gemini-ok",
            "opencode-ok",
            "agy-documented",
        ] {
            let path = format!("{}/tests/samples/{sample}.jsonl", env!("CARGO_MANIFEST_DIR"));
            let (output, agent) = (std::fs::read(path).unwrap(), sample.split('-').next().unwrap());
            let whole = log_reader(agent).read(&output, b"", true);
            let mut live = log_reader(agent);
            let mut pieces: Vec<_> =
                output.chunks(7).flat_map(|it| live.read(it, b"", false)).collect();
            pieces.extend(live.read(b"", b"", true));
            assert_eq!(pieces, whole);
            snapshot += &format!("{agent}: {whole:?}\n");
        }
        insta::assert_snapshot!(snapshot, @r#"
        claude: [Did("Write: /res/tool.json"), Said("Done.")]
        codex: [Did("Edit b.txt, tool.json"), Said("Done.")]
        copilot: [Did("bash: echo edited >> a.txt && cat a.txt"), Said("Edited a.txt.")]
        gemini: [Did("run_shell_command: echo edited >> a.txt && cat a.txt"), Said("Edited a.txt.")]
        opencode: [Did("bash: echo edited >> a.txt && cat a.txt"), Said("Edited a.txt.")]
        agy: [Did("run_command: echo edited >> a.txt"), Said("Edited a.txt.")]
        "#);
    }

    #[test]
    fn other_lines_are_shown_without_escape_sequences() {
        let steps = log_reader("claude").read(
            b"  at \x1b[2Jmain\n42\n{\"type\": \"new\"}\n",
            b"oops",
            true,
        );
        let printed = |line: &str| LogStep::Printed(line.into());
        assert_eq!(
            steps,
            [printed("  at main"), printed("42"), LogStep::Complained("oops".into())]
        );
    }
}
