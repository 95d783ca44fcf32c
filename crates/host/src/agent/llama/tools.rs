//! The tools that a model is offered, and what each does.

use dualloop_core::text::excerpt::excerpt;
use serde_json::{Map, Value, json};

use super::reply::ToolCall;
use super::workspace::{Workspace, clip, has_crlf};
use super::{Conclusion, LlamaEvent};

pub(super) enum ToolResult {
    Output(String),
    End(Conclusion),
}

struct Tool {
    name: &'static str,
    purpose: &'static str,
    /// Each parameter's name and JSON type. The first `required` of them must be given.
    parameters: &'static [(&'static str, &'static str)],
    required: usize,
    only_reads: bool,
    perform: fn(&ToolUse) -> Result<ToolResult, String>,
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
        perform: |call| Ok(call.output(&call.workspace.list(call.path())?.join("\n"))),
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

    pub fn definitions(&self) -> Vec<Value> {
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

    /// Runs a tool call. An error is returned as output too, so that the model can correct it.
    pub fn perform(&self, call: &ToolCall) -> ToolResult {
        let Some(tool) = self.tools().find(|tool| tool.name == call.name) else {
            return ToolResult::Output(format!("Error: you have no tool `{}`.", call.name));
        };
        let call =
            ToolUse { workspace: self.workspace, arguments: &call.arguments, limit: self.limit };
        let subject = tool.parameters.first().and_then(|(name, _)| call.text(name).ok());
        LlamaEvent::doing(format!("{} {}", tool.name, subject.unwrap_or_default()));
        (tool.perform)(&call).unwrap_or_else(|error| call.output(&format!("Error: {error}")))
    }
}

struct ToolUse<'a> {
    workspace: &'a Workspace,
    arguments: &'a Value,
    limit: usize,
}

impl ToolUse<'_> {
    fn text(&self, name: &str) -> Result<&str, String> {
        self.arguments[name].as_str().ok_or_else(|| format!("Give `{name}` as a JSON string."))
    }

    fn path(&self) -> &str {
        self.text("path").ok().filter(|path| !path.is_empty()).unwrap_or(".")
    }

    fn output(&self, text: &str) -> ToolResult {
        ToolResult::Output(clip(if text.is_empty() { "Nothing found." } else { text }, self.limit))
    }

    fn save(&self, content: &str) -> Result<ToolResult, String> {
        self.workspace.write(self.text("path")?, content).map(|()| self.output("Saved."))
    }
}

fn read(call: &ToolUse) -> Result<ToolResult, String> {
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
    Ok(ToolResult::Output(if shown.is_empty() { "[No lines.]".into() } else { shown }))
}

fn search(call: &ToolUse) -> Result<ToolResult, String> {
    let (pattern, path) = (call.text("pattern")?, call.path());
    let argv = ["git", "grep", "--untracked", "--no-color", "-InE", "-e", pattern, "--", path];
    Ok(call.output(&call.workspace.run(&argv)?.output))
}

fn edit(call: &ToolUse) -> Result<ToolResult, String> {
    let mut text = call.workspace.read(call.text("path")?)?;
    if has_crlf(&text) {
        text = text.replace("\r\n", "\n");
    }
    let old = call.text("old")?;
    match text.matches(old).count() {
        1 => call.save(&text.replacen(old, call.text("new")?, 1)),
        0 => Err("`old` is not in the file. Read it again, and copy the text exactly.".into()),
        times => Err(format!("`old` is there {times} times. Include the lines around it.")),
    }
}

fn run(call: &ToolUse) -> Result<ToolResult, String> {
    let result = call.workspace.shell(call.text("command")?)?;
    Ok(call.output(&format!("{}\n[{}]", excerpt(&result.output), result.ending)))
}

fn report(call: &ToolUse) -> Result<ToolResult, String> {
    let text = call.text("text")?.to_owned();
    match call.text("status")? {
        "done" => Ok(ToolResult::End(Conclusion::Done { summary: text })),
        "blocked" => Ok(ToolResult::End(Conclusion::Blocked { question: text })),
        _ => Err("`status` must be `done` or `blocked`.".into()),
    }
}
