//! The prices that dualloop ships with. `docs/running.md` says how they were chosen.

use super::{ANY_MODEL, Model, Price, PriceOrigin, Source};

/// When the rows were collected.
pub const DATE: &str = "2026-12-25";

const MODELS_DEV: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "models.dev",
    detail: "https://models.dev, as shipped in opencode 1.19.5",
});
const GENAI_PRICES: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "genai-prices",
    detail: "https://github.com/pydantic/genai-prices at 08cc59d, Copilot's rates in September 2026",
});
const OPENAI: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "OpenAI",
    detail: "https://developers.openai.com/api/docs/models, undated",
});
const LITELLM: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "LiteLLM",
    detail: "https://github.com/BerriAI/litellm/discussions/52347",
});
const LAOZHANG: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "laozhang",
    detail: "https://docs.laozhang.ai/en/announcements/gpt-6-3-astra-2026-12, a reseller",
});
const LOCAL: PriceOrigin = PriceOrigin::Catalogue(Source {
    name: "local",
    detail: "a server on this machine sends no bill",
});

/// The catalogue's rows. Of two with the same price, the earlier is offered first.
pub(super) const MODELS: &[Model] = &[
    row("claude", "haiku", [0.10, 0.01, 0.50], MODELS_DEV).alias_of("claude-haiku-5-5"),
    row("claude", "sonnet", [2.0, 0.10, 10.0], MODELS_DEV).alias_of("claude-sonnet-5-5"),
    row("claude", "opus", [4.0, 0.20, 20.0], MODELS_DEV).alias_of("claude-opus-5-5"),
    row("codex", "gpt-6-luna", [0.10, 0.01, 0.50], GENAI_PRICES),
    row("codex", "gpt-6.2-sol", [2.0, 0.10, 10.0], OPENAI),
    row("codex", "gpt-6.1-sol", [2.0, 0.10, 10.0], GENAI_PRICES),
    row("codex", "gpt-6-sol", [2.0, 0.20, 10.0], GENAI_PRICES),
    row("codex", "gpt-6.3-astra", [8.0, 0.40, 40.0], LAOZHANG),
    row("codex", "gpt-6.2-astra", [8.0, 0.40, 40.0], LITELLM),
    row("codex", "gpt-6-astra", [10.0, 1.0, 50.0], GENAI_PRICES),
    row("copilot", "gpt-6-luna", [0.10, 0.01, 0.50], GENAI_PRICES),
    row("copilot", "claude-haiku-5.5", [0.10, 0.01, 0.50], MODELS_DEV),
    row("copilot", "gemini-3.8-flash", [0.75, 0.075, 3.75], MODELS_DEV),
    row("copilot", "claude-sonnet-5.5", [2.0, 0.10, 10.0], MODELS_DEV),
    row("copilot", "claude-opus-5.5", [4.0, 0.20, 20.0], MODELS_DEV),
    row("copilot", "gpt-6-astra", [10.0, 1.0, 50.0], GENAI_PRICES),
    row("gemini", "flash-lite", [0.30, 0.03, 2.50], MODELS_DEV).alias_of("gemini-3.5-flash-lite"),
    row("gemini", "flash", [0.75, 0.075, 3.75], MODELS_DEV).alias_of("gemini-3.8-flash"),
    row("gemini", "pro", [2.0, 0.20, 12.0], MODELS_DEV).alias_of("gemini-3.1-pro-preview"),
    row("opencode", "openai/gpt-6-luna", [0.10, 0.01, 0.50], MODELS_DEV),
    row("opencode", "anthropic/claude-haiku-5-5", [0.10, 0.01, 0.50], MODELS_DEV),
    row("opencode", "google/gemini-3.8-flash", [0.75, 0.075, 3.75], MODELS_DEV),
    row("opencode", "anthropic/claude-sonnet-5-5", [2.0, 0.10, 10.0], MODELS_DEV),
    row("opencode", "anthropic/claude-opus-5-5", [4.0, 0.20, 20.0], MODELS_DEV),
    row("agy", "gemini-3.8-flash-low", [0.75, 0.075, 3.75], MODELS_DEV),
    row("agy", "gemini-3.8-flash-high", [0.75, 0.075, 3.75], MODELS_DEV),
    row("agy", "gemini-3.1-pro-high", [2.0, 0.20, 12.0], MODELS_DEV),
    row("llama", ANY_MODEL, [0.0, 0.0, 0.0], LOCAL),
];

const fn row(
    agent: &'static str,
    name: &'static str,
    [input, cached, output]: [f64; 3],
    origin: PriceOrigin,
) -> Model<'static> {
    Model { agent, name, priced_as: None, price: Price { input, cached, output }, origin }
}

impl Model<'static> {
    const fn alias_of(self, id: &'static str) -> Self {
        Self { priced_as: Some(id), ..self }
    }
}
