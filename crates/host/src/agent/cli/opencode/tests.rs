//! Replays what the real program printed, with a scripted model behind it.

use dualloop_core::base::agent::{Conversation, OutageKind};

use super::*;
use crate::agent::tests::review_call;
use crate::agent::{CallId, Reader, Transcript};

const RETRY: &str = r#"timestamp=2026-12-25T14:13:26.587Z level=ERROR run=a829aeee message="stream error" providerID=scripted small=false error.error="AI_APICallError: Rate limit reached""#;
const NO_MODEL: &str = r#"timestamp=2026-12-25T14:13:17.604Z level=ERROR message=failed error="ProviderModelNotFoundError: Model not found: scripted/nope.""#;

fn sample(name: &str) -> String {
    let path = format!("{}/tests/samples/opencode-{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn transcript_of(stdout: &str, stderr: &str, resume: Option<&Conversation>) -> Transcript {
    let mut reader = Reader::of_events(&CLI, resume);
    reader.feed(stdout.as_bytes());
    reader.finish(false, stderr, Timestamp::UNIX_EPOCH)
}

#[test]
fn steps_are_summed_and_a_cost_of_zero_is_unknown() {
    let first = transcript_of(&sample("ok"), "", None);
    assert!(first.finished);
    assert_eq!(first.final_text.as_deref(), Some("Edited a.txt."));
    assert_eq!(first.usage, Usage { input_tokens: 200, output_tokens: 40, ..Usage::default() });

    let priced = sample("ok").replace(r#""read":0}},"cost":0"#, r#""read":5}},"cost":0.25"#);
    let usage = transcript_of(&priced, "", first.conversation.as_ref()).usage;
    assert_eq!((usage.input_tokens, usage.cached_tokens, usage.cost_usd), (210, 10, Some(0.5)));
}

#[test]
fn a_run_that_ends_on_a_tool_call_has_not_finished() {
    let denied = transcript_of(&sample("denied"), "", None);
    assert!(!denied.finished && denied.outage.is_none() && denied.conversation.is_some());
}

#[test]
fn outages_name_the_remedy() {
    for (stdout, stderr, kind, words) in [
        (sample("auth"), "", OutageKind::NeedsUser, "opencode auth login"),
        (sample("ratelimit"), RETRY, OutageKind::Passing, "Rate limit"),
        (sample("unknown-model"), NO_MODEL, OutageKind::NeedsUser, "scripted/nope"),
        (String::new(), RETRY, OutageKind::Passing, "Rate limit"),
        (sample("denied"), RETRY, OutageKind::Passing, "Rate limit"),
    ] {
        let outage = transcript_of(&stdout, stderr, None).outage.expect(words);
        assert!(outage.kind == kind && outage.message.contains(words), "{outage:?}");
    }
}

#[test]
fn a_successful_retry_is_not_an_outage() {
    assert_eq!(transcript_of(&sample("denied"), &RETRY.replace("T14", "T01"), None).outage, None);
}

#[test]
fn resuming_a_lost_conversation_fails() {
    let ours = Conversation { id: "ses_gone".into(), totals: Usage::default() };
    assert!(
        transcript_of("", "\x1b[91m\x1b[1mError: \x1b[0mSession not found", Some(&ours))
            .resume_failed
    );
}

#[test]
fn our_settings_add_to_those_of_the_user() {
    let slot = tempfile::tempdir().unwrap();
    let workdir = camino::Utf8Path::from_path(slot.path()).unwrap();
    std::fs::write(workdir.join("CLAUDE.md"), "").unwrap();
    let call_id = CallId::new("call", "/mail".into());
    let call = review_call(workdir, &call_id);
    let theirs = r#"{"model": "a/b", "instructions": ["mine.md"], "agent": {"mine": {}}}"#;
    let mut invocation = Invocation::default();
    invocation.args(["opencode", "--variant", "high"]);
    invocation.set(SETTINGS, theirs);
    prepare(&mut invocation, None, &call);
    let line = invocation.argv.join(" ");
    assert!(
        line.starts_with("opencode run --variant") && line.contains(&format!("--dir {workdir}"))
    );
    let merged: Value = serde_json::from_str(&invocation.env[SETTINGS]).unwrap();
    assert_eq!((&merged["model"], &merged["agent"]["mine"]), (&json!("a/b"), &json!({})));
    assert_eq!(merged["instructions"], json!(["mine.md", workdir.join("CLAUDE.md")]));
    assert_eq!(merged["agent"][READER]["permission"]["*"], "deny");
}
