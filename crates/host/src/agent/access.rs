//! What an agent needs that other commands do not get: its login, its keys and its own folders.

use std::{env, fs};

use camino::Utf8PathBuf;
use dualloop_core::text::wildcard::matches;

use super::{Agent, Invocation, Kind};

/// The variables of model vendors, for an agent that can use any of them.
pub(super) const MODEL_VENDORS: &[&str] = &[
    "AI_GATEWAY_API_KEY",
    "ANTHROPIC_*",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_API_KEY",
    "AZURE_OPENAI_*",
    "CEREBRAS_*",
    "CLAUDE_*",
    "CODEX_*",
    "COHERE_*",
    "COPILOT_*",
    "CURSOR_API_KEY",
    "DASHSCOPE_*",
    "DEEPINFRA_*",
    "DEEPSEEK_*",
    "FIREWORKS_*",
    "GEMINI_*",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GROQ_*",
    "LLM_API_KEY",
    "MINIMAX_*",
    "MISTRAL_*",
    "MOONSHOT_*",
    "OLLAMA_*",
    "OPENAI_*",
    "OPENCODE_*",
    "OPENROUTER_*",
    "PERPLEXITY_*",
    "TOGETHER*",
    "XAI_*",
    "ZHIPU_*",
];

/// A cloud that serves models, and whose usual credentials an agent may log in with.
struct Cloud {
    /// Words in an agent's settings, model or variables which show that it uses this cloud.
    signs: &'static [&'static str],
    variables: &'static str,
    /// The folder of its credentials, in the home folder.
    folder: &'static str,
    /// Variables that name other places for them.
    named_by: &'static [&'static str],
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        signs: &["CLAUDE_CODE_USE_BEDROCK", "amazon-bedrock"],
        variables: "AWS_*",
        folder: ".aws",
        named_by: &["AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"],
    },
    Cloud {
        signs: &[
            "CLAUDE_CODE_USE_VERTEX",
            "GOOGLE_GENAI_USE_VERTEXAI",
            "google-vertex",
            "vertex-ai",
        ],
        variables: "GOOGLE_*",
        folder: ".config/gcloud",
        named_by: &["CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"],
    },
    Cloud {
        signs: &["CLAUDE_CODE_USE_FOUNDRY"],
        variables: "AZURE_*",
        folder: ".azure",
        named_by: &["AZURE_CONFIG_DIR"],
    },
];

/// The names of the agents' settings files, in their state folders.
const SETTINGS_FILES: &[&str] = &[
    ".env",
    "config.json",
    "config.toml",
    "mcp-config.json",
    "opencode.json",
    "opencode.jsonc",
    "settings.json",
];

/// What a command may use beyond its checkout. For a check this is empty.
#[derive(Clone, Debug, Default)]
pub struct Access {
    /// The folders in which it keeps its login and its conversations.
    pub state: Vec<Utf8PathBuf>,
    /// Hidden places that it may read.
    pub readable: Vec<Utf8PathBuf>,
    /// The secret variables that it keeps, by name or by a pattern with `*`.
    pub variables: Vec<String>,
    /// Its settings files. It keeps any variable that they name.
    pub settings_files: Vec<Utf8PathBuf>,
    /// The settings in its arguments and variables, which count in the same way.
    pub inline_settings: String,
}

impl Access {
    /// Whether `variables` lists this name.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        self.variables.iter().any(|pattern| matches(pattern, name))
    }
}

impl Agent {
    /// Completes `invocation.access`, to which a built-in agent has added its own folders.
    pub(super) fn grant_access(&self, invocation: &mut Invocation) {
        let own = match self.kind {
            Kind::BuiltIn(cli) => cli.variables,
            Kind::Command { .. } => MODEL_VENDORS,
        };
        let values = self.definition.args.iter().chain(invocation.env.values()).chain(&self.model);
        let inline = Vec::from_iter(values.map(String::as_str)).join("\n");
        let access = &mut invocation.access;
        access.state.extend(self.definition.state.iter().map(Into::into));
        let files =
            |folder: &Utf8PathBuf| Vec::from_iter(SETTINGS_FILES.iter().map(|it| folder.join(it)));
        access.settings_files.extend(access.state.iter().flat_map(files));
        access.variables.extend(own.iter().map(|&name| name.to_owned()));
        access.variables.extend(self.definition.pass_env.iter().chain(&invocation.keys).cloned());
        access.inline_settings = inline;

        let settings = self.cloud_settings(invocation);
        for cloud in CLOUDS.iter().filter(|it| it.signs.iter().any(|it| settings.contains(it))) {
            let named = cloud.named_by.iter().map(|name| invocation.path_in(name));
            let usual = invocation.path_in("HOME").map(|home| home.join(cloud.folder));
            let places: Vec<_> = named.chain([usual]).flatten().collect();
            invocation.access.readable.extend(places);
            invocation.access.variables.push(cloud.variables.into());
        }
    }

    /// The text that may show which cloud the agent uses: its settings, and the names of those of
    /// its variables that are switched on.
    fn cloud_settings(&self, invocation: &Invocation) -> String {
        let access = &invocation.access;
        let inherited = CLOUDS.iter().flat_map(|cloud| cloud.signs);
        let inherited = inherited.filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?)));
        let variables =
            inherited.filter(|(name, _)| access.keeps(name)).chain(self.definition.env.clone());
        let on = variables.filter(|(_, value)| !["", "0", "false"].contains(&value.as_str()));
        // `.claude.json` is left out: it is the CLI's record of many things, and chooses no cloud.
        let files = access.settings_files.iter().filter(|file| !file.ends_with(".claude.json"));
        let texts = on.map(|(name, _)| name).chain(files.flat_map(fs::read_to_string));
        Vec::from_iter(texts.chain([access.inline_settings.clone()])).join("\n")
    }
}
