//! Notices a server that drops part of a long prompt without an error, as Ollama does. Its count of
//! the prompt's tokens is the only sign.

use serde_json::Value;

/// Text has about four bytes for each token. It seldom has more than this,
const MANY_BYTES_PER_TOKEN: usize = 5;
/// and hardly ever more than this.
const TOO_MANY_BYTES_PER_TOKEN: usize = 8;
/// The smallest context that a server is taken to have. Some report made-up small counts.
const MIN_CONTEXT: usize = 2048;

/// The size of the latest prompt that the server read whole.
#[derive(Default)]
pub(super) struct PromptSizes {
    bytes: usize,
    tokens: usize,
}

impl PromptSizes {
    /// Takes the server's count for these messages. If it has dropped some, returns about how many
    /// tokens its context has.
    pub fn context_if_cut(&mut self, messages: &[Value], tokens: usize) -> Option<usize> {
        // Reasoning is left out, since servers may not count it.
        let size = |it: &Value| it["content"].as_str().map_or(0, str::len) + arguments_in(it);
        let bytes = messages.iter().map(size).sum();
        let has_shrunk = bytes > self.bytes && tokens < self.tokens;
        let is_cut = match has_shrunk {
            true => tokens > 0 && bytes > tokens * MANY_BYTES_PER_TOKEN,
            false => tokens >= MIN_CONTEXT / 2 && bytes > tokens * TOO_MANY_BYTES_PER_TOKEN,
        };
        let context = tokens.max(self.tokens).next_power_of_two().max(MIN_CONTEXT);
        *self = if is_cut { Self::default() } else { Self { bytes, tokens } };
        is_cut.then_some(context)
    }
}

fn arguments_in(message: &Value) -> usize {
    let calls = message["tool_calls"].as_array().into_iter().flatten();
    calls.filter_map(|call| call["function"]["arguments"].as_str()).map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdicts(prompts: &[(usize, usize)]) -> Vec<Option<usize>> {
        let mut sizes = PromptSizes::default();
        let judge = |&(bytes, tokens): &(usize, usize)| {
            sizes.context_if_cut(&[json!({"content": "x".repeat(bytes)})], tokens)
        };
        prompts.iter().map(judge).collect()
    }

    #[test]
    fn a_count_that_falls_or_is_far_too_low_shows_a_cut() {
        assert_eq!(verdicts(&[(12_000, 3_500), (20_000, 900)]), [None, Some(4096)]);
        assert_eq!(verdicts(&[(40_000, 4_096)]), [Some(4096)]);
    }

    #[test]
    fn honest_missing_and_made_up_counts_do_not() {
        let honest = [(12_000, 3_500), (50_000, 9_000), (8_000, 2_000)];
        for prompts in [honest, [(9_000, 0); 3], [(9_000, 100), (20_000, 100), (30_000, 100)]] {
            assert_eq!(verdicts(&prompts), [None; 3], "{prompts:?}");
        }
    }
}
