//! Renders actions: exactly what one would run, and its state.

use dualloop_core::action::{ActionState, ActionView, visible};

use super::{Styled, Tone};

/// Renders an action for approval. Nothing is truncated, and no line of its input can be mistaken
/// for our own output.
pub fn proposal(id: &str, name: &str, by: &str, command: Option<&[String]>, input: &str) -> Styled {
    let mut text = Styled::new(Tone::Name, &format!("{id}  {}", visible(name)));
    text.plain(&format!(", requested by {}\n", visible(by)));
    if let Some(command) = command {
        text.plain("  command: ").add(Tone::Strong, &format!("{command:?}\n"));
    }
    text.plain(if input.is_empty() { "  input: none\n" } else { "  input:\n" });
    for line in input.split_inclusive('\n') {
        text.add(Tone::Faint, "  | ").plain(&format!("{}\n", visible(line)));
    }
    text
}

/// One action's state, and below it what its command printed.
pub fn state_and_output(
    label: &str,
    state: ActionState,
    reason: Option<&str>,
    output: Option<&str>,
) -> Styled {
    let tone = match state {
        ActionState::Pending => Tone::Attention,
        ActionState::Done => Tone::Good,
        ActionState::Failed => Tone::Bad,
        ActionState::Rejected => Tone::Faint,
    };
    let mut text = Styled::new(Tone::Name, &format!("{label}  "));
    text.add(tone, &state.to_string());
    text.plain(&reason.map_or("\n".into(), |reason| format!("  {reason}\n")));
    for line in output.unwrap_or_default().lines() {
        text.add(Tone::Faint, &format!("    {line}\n"));
    }
    text
}

/// Renders a list of actions, with the output of those that failed. It is empty if there are none.
pub fn table(actions: &[ActionView]) -> Styled {
    let mut text = Styled::new(Tone::Plain, if actions.is_empty() { "" } else { "\nActions:\n" });
    for ActionView { id, name, state, reason, requested_by, output, .. } in actions {
        let output = output.as_deref().filter(|_| *state == ActionState::Failed);
        let label = format!("  {id} {name} ({requested_by})");
        text.append(&state_and_output(&label, *state, reason.as_deref(), output));
    }
    text
}
