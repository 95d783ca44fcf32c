//! All output here was written to match the documents. None came from the real program.

use dualloop_core::base::agent::{Conversation, OutageKind};
use jiff::Timestamp;

use super::*;
use crate::agent::tests::review_call;
use crate::agent::{CallId, Reader, Transcript};

const GOOD: &str = include_str!("../../../../tests/samples/agy-documented.jsonl");

fn transcript_of(stdout: &str, stderr: &str, resume: Option<&Conversation>) -> Transcript {
    let mut reader = Reader::of_events(&CLI, resume);
    reader.feed(stdout.as_bytes());
    reader.finish(false, stderr, Timestamp::UNIX_EPOCH)
}

fn init_event() -> &'static str {
    GOOD.split_inclusive('\n').next().unwrap()
}

fn error(message: &str) -> String {
    let result = json!({"status": "ERROR", "error": message, "usage": {"input_tokens": 0}});
    json!({"event": "result", "result": result}).to_string()
}

#[test]
fn totals_are_charged_once_even_across_a_refused_call() {
    let first = transcript_of(GOOD, "", None);
    assert_eq!((first.finished, first.final_text.as_deref()), (true, Some("Edited a.txt.")));
    let usage = Usage {
        input_tokens: 200,
        cached_tokens: 50,
        output_tokens: 40,
        cost_usd: None,
        unpriced_calls: 0,
    };
    assert_eq!(first.usage, usage);

    let refused = transcript_of(
        &[init_event(), &error("UNAVAILABLE")].concat(),
        "",
        first.conversation.as_ref(),
    );
    let next = transcript_of(&GOOD.replace(":150", ":180"), "", refused.conversation.as_ref());
    assert_eq!(next.usage, Usage { input_tokens: 30, ..Usage::default() });
}

#[test]
fn a_denied_cut_short_or_empty_turn_fails_despite_reporting_success() {
    for (response, words) in [
        (r#""response":"So","denied_actions":[{"action":"command"}]"#, "denied `command`"),
        (r#""response":"So","finished_reason":"timeout""#, "cut short (timeout)"),
        (r#""response":"""#, "no answer"),
    ] {
        let transcript =
            transcript_of(&GOOD.replace(r#""response":"Edited a.txt.\n""#, response), "", None);
        assert!(!transcript.finished && transcript.failure.unwrap().contains(words), "{words}");
    }
}

#[test]
fn outages_are_read_from_the_result_or_from_the_error_line() {
    use OutageKind::{LimitUntil, NeedsUser, Passing};
    let reset = LimitUntil(Timestamp::constant(55 * 3600 + 7 * 60 + 23, 0));
    let quota = "error: Individual quota reached. Resets in 55h7m23s.\n\
        AGY_ERROR: {\"short_error\":\"RESOURCE_EXHAUSTED (code 429)\",\"retryable\":true}";
    let vague = [init_event(), &error("Agent execution terminated")].concat();
    for (stdout, stderr, kind, words) in [
        (init_event(), quota, reset, "usage limit"),
        (&error("Individual quota reached. Resets in 55h7m23s."), "", reset, "usage limit"),
        (&vague, r#"AGY_ERROR: {"error_code":503}"#, Passing, "unavailable"),
        (&vague, r#"AGY_ERROR: {"status":"UNAUTHENTICATED"}"#, NeedsUser, "run `agy`"),
        (&error("authentication failed or timed out"), "", NeedsUser, "run `agy`"),
        (&error("invalid model selection"), "", NeedsUser, "agy:MODEL"),
    ] {
        let outage = transcript_of(stdout, stderr, None).outage.expect(words);
        assert!(outage.kind == kind && outage.message.contains(words), "{outage:?}");
    }
}

#[test]
fn error_phrases_in_normal_output_are_not_an_outage() {
    let transcript = transcript_of(&GOOD.replace("Edited a.txt", "Quota. Resets in 1h"), "", None);
    assert!(transcript.finished && transcript.outage.is_none());
}

#[test]
fn a_reviewer_is_given_no_permissions_and_is_told_so() {
    let call_id = CallId::new("call", "/mail".into());
    let call = review_call("/slot".into(), &call_id);
    let mut invocation = Invocation::default();
    prepare(&mut invocation, None, &call);
    assert!(invocation.argv.join(" ").ends_with("--add-dir /slot --mode plan"));
    assert!(invocation.input.unwrap()("Judge.").contains("Judge.\\n\\nUse only the tools"));
}
