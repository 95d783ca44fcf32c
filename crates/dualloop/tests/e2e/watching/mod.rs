//! Watching and steering a run from outside: `log`, and the dashboard.

mod access;
mod buttons;
mod log;
mod pages;
mod review;
mod routes;
mod states;

const ASK: &str = r#"report '{"status": "blocked", "question": "Which colour?"}'"#;
