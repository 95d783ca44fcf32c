//! One adapter for each built-in agent.

pub(crate) mod acp;
pub(crate) mod agy;
pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod copilot;
pub(crate) mod gemini;
pub(crate) mod llama;
pub(crate) mod opencode;
