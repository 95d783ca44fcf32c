//! The tools that a model is offered, and what each does.

use dualloop_core::text::excerpt::excerpt;
use serde_json::{Map, Value, json};

use super::reply::ToolCall;
use super::workspace::{Workspace, clip, has_windows_lines};
use super::{Conclusion, Event};

pub(super) enum Effect {
    Output(String),
    End(Conclusion),
}

struct Tool {
    name: &'static str,
    purpose: &'static str,
    /// Each one's name and JSON type. The first `required` must be given.
    parameters: &'static [(&'static str, &'static str)],
    required: usize,
    only_reads: bool,
    perform: fn(&Use) -> Result<Effect, String>,
}

const TOOLS: &[Tool] = &[
    Tool {
        name: "read",
        purpose: "Read a text file, from its start or from a line.",
        parameters: &[("path", "string"), ("line", "integer")],
        required: 1,
        only_reads: true,
        perform: read,
    },
    Tool {
        name: "list",
        purpose: "List the project's files, or those under a path.",
        parameters: &[("path", "string")],
        required: 0,
        only_reads: true,
        perform: |call| Ok(call.found(&call.workspace.list(call.place())?.join("\n"))),
    },
    Tool {
        name: "search",
        purpose: "Find the lines that match an extended regular expression.",
        parameters: &[("pattern", "string"), ("path", "string")],
        required: 1,
        only_reads: true,
        perform: search,
    },
    Tool {
        name: "edit",
        purpose: "Replace `old`, which must be in the file exactly once, with `new`.",
        parameters: &[("path", "string"), ("old", "string"), ("new", "string")],
        required: 3,
        only_reads: false,
        perform: edit,
    },
    Tool {
        name: "write",
        purpose: "Create a file, or replace all of its content.",
        parameters: &[("path", "string"), ("content", "string")],
        required: 2,
        only_reads: false,
        perform: |call| call.save(call.text("content")?),
    },
    Tool {
        name: "run",
        purpose: "Run a shell command in the project's folder.",
        parameters: &[("command", "string")],
        required: 1,
        only_reads: false,
        perform: run,
    },
    Tool {
        name: "report",
        purpose: "End your work. `status` is `done`, with a summary as `text`, or `blocked`, \
                  with your question.",
        parameters: &[("status", "string"), ("text", "string")],
        required: 2,
        only_reads: false,
        perform: report,
    },
];

pub(super) struct Toolbox<'a> {
    pub workspace: &'a Workspace,
    pub read_only: bool,
    /// The most bytes of one output.
    pub limit: usize,
}

impl Toolbox<'_> {
    fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        TOOLS.iter().filter(|tool| tool.only_reads || !self.read_only)
    }

    pub fn offer(&self) -> Vec<Value> {
        let describe = |tool: &Tool| {
            let typed = |&(name, kind): &(&str, &str)| (name.to_owned(), json!({"type": kind}));
            let properties: Map<_, _> = tool.parameters.iter().map(typed).collect();
            let required: Vec<_> = tool.parameters[..tool.required].iter().map(|p| p.0).collect();
            json!({"type": "function", "function": {
                "name": tool.name,
                "description": tool.purpose,
                "parameters": {"type": "object", "properties": properties, "required": required},
            }})
        };
        self.tools().map(describe).collect()
    }

    /// A mistake is output too, so that the model can fix it.
    pub fn perform(&self, call: &ToolCall) -> Effect {
        let Some(tool) = self.tools().find(|tool| tool.name == call.name) else {
            return Effect::Output(format!("Error: you have no tool `{}`.", call.name));
        };
        let call = Use { workspace: self.workspace, arguments: &call.arguments, limit: self.limit };
        let subject = tool.parameters.first().and_then(|(name, _)| call.text(name).ok());
        Event::doing(format!("{} {}", tool.name, subject.unwrap_or_default()));
        (tool.perform)(&call).unwrap_or_else(|error| call.found(&format!("Error: {error}")))
    }
}

struct Use<'a> {
    workspace: &'a Workspace,
    arguments: &'a Value,
    limit: usize,
}

impl Use<'_> {
    fn text(&self, name: &str) -> Result<&str, String> {
        self.arguments[name].as_str().ok_or_else(|| format!("Give `{name}` as a JSON string."))
    }

    fn place(&self) -> &str {
        self.text("path").ok().filter(|path| !path.is_empty()).unwrap_or(".")
    }

    fn found(&self, text: &str) -> Effect {
        Effect::Output(clip(if text.is_empty() { "Nothing found." } else { text }, self.limit))
    }

    fn save(&self, content: &str) -> Result<Effect, String> {
        self.workspace.write(self.text("path")?, content).map(|()| self.found("Saved."))
    }
}

fn read(call: &Use) -> Result<Effect, String> {
    let text = call.workspace.read(call.text("path")?)?;
    let first = call.arguments["line"].as_u64().unwrap_or(1);
    let mut shown = String::new();
    for (line, number) in text.lines().zip(1..).filter(|(_, number)| *number >= first) {
        if !shown.is_empty() && shown.len() + line.len() > call.limit {
            shown += &format!("[There is more: read on from line {number}.]");
            break;
        }
        shown += &(clip(line, call.limit) + "\n");
    }
    Ok(Effect::Output(if shown.is_empty() { "[No lines.]".into() } else { shown }))
}

fn search(call: &Use) -> Result<Effect, String> {
    let (pattern, place) = (call.text("pattern")?, call.place());
    let argv = ["git", "grep", "--untracked", "--no-color", "-InE", "-e", pattern, "--", place];
    Ok(call.found(&call.workspace.run(&argv)?.output))
}

fn edit(call: &Use) -> Result<Effect, String> {
    let mut text = call.workspace.read(call.text("path")?)?;
    if has_windows_lines(&text) {
        text = text.replace("\r\n", "\n");
    }
    let old = call.text("old")?;
    match text.matches(old).count() {
        1 => call.save(&text.replacen(old, call.text("new")?, 1)),
        0 => Err("`old` is not in the file. Read it again, and copy the text exactly.".into()),
        times => Err(format!("`old` is there {times} times. Include the lines around it.")),
    }
}

fn run(call: &Use) -> Result<Effect, String> {
    let ran = call.workspace.shell(call.text("command")?)?;
    Ok(call.found(&format!("{}\n[{}]", excerpt(&ran.output), ran.ending)))
}

fn report(call: &Use) -> Result<Effect, String> {
    let text = call.text("text")?.to_owned();
    match call.text("status")? {
        "done" => Ok(Effect::End(Conclusion::Done { summary: text })),
        "blocked" => Ok(Effect::End(Conclusion::Blocked { question: text })),
        _ => Err("`status` must be `done` or `blocked`.".into()),
    }
}
