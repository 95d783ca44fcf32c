//! An agent directs runs, through MCP or the skill, and a worker does not.

mod client;
mod insiders;
mod real;
mod skill;
mod tools;

const ASK: &str = r#"report '{"status": "blocked", "question": "Which colour?"}'"#;
const REFUSED: &str = "cannot steer the runs of the repository that it works for";
