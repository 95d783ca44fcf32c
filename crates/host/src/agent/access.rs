//! What an agent needs that other commands do not get: its login, its keys and its own folders.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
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

/// The names of the agents' settings files, in their folders.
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
    /// The folders that it may write, such as those with its conversations.
    pub state: Vec<Utf8PathBuf>,
    /// The folders with its settings, which it may only read.
    pub settings: Vec<Utf8PathBuf>,
    /// The folder that mixes its settings and its state, if a variable can move that.
    pub home: Option<Home>,
    /// The files that it rewrites when it renews its login.
    pub logins: Vec<Utf8PathBuf>,
    /// Whether it may not write its checkout.
    pub is_read_only: bool,
    /// Hidden places that it may read.
    pub readable: Vec<Utf8PathBuf>,
    /// The secret variables that it keeps, by name or by a pattern with `*`.
    pub variables: Vec<String>,
    /// Its settings files. It keeps any variable that they name.
    pub settings_files: Vec<Utf8PathBuf>,
    /// The settings in its arguments and variables, which count in the same way.
    pub inline_settings: String,
}

/// An agent's folder, and how to stand a private one in for it.
#[derive(Clone, Debug, Default)]
pub struct Home {
    pub folder: Utf8PathBuf,
    /// The variable that moves it.
    pub variable: &'static str,
    /// Where it lies in the folder that the variable names.
    pub subfolder: &'static str,
    /// Files elsewhere that the variable moves too.
    pub extra_files: Vec<Utf8PathBuf>,
    /// A folder whose entries join those of the subfolder with the same name.
    pub merged: Option<Utf8PathBuf>,
    /// How the names of the entries begin that the CLI writes for itself, and that start empty.
    pub scratch: &'static [&'static str],
    /// The subfolder with this checkout's conversations, which are written through.
    pub conversations: Option<Utf8PathBuf>,
    /// The entries with conversations that stay private, since memory is kept in them too.
    pub private_conversations: &'static [&'static str],
    /// A variable that moves only the login, with the locks under which it is renewed.
    pub login_variable: Option<&'static str>,
}

impl Access {
    /// All of the agent's own folders.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Utf8Path> {
        let home = self.home.iter().map(|home| &home.folder);
        self.state.iter().chain(&self.settings).chain(home).map(Utf8PathBuf::as_path)
    }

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
            access.folders().flat_map(|folder| SETTINGS_FILES.iter().map(|it| folder.join(it)));
        access.settings_files.extend(Vec::from_iter(files));
        access.logins.retain(|login| login.is_file());
        access.variables.extend(own.iter().map(|&name| name.to_owned()));
        access.variables.extend(self.definition.pass_env.iter().chain(&invocation.keys).cloned());
        let provider = self.model.as_ref().and_then(|model| model.split_once('/'));
        access.variables.extend(provider.filter(|_| own == MODEL_VENDORS).map(|it| keys_of(it.0)));
        access.inline_settings = inline;

        let settings = self.cloud_settings(invocation);
        for cloud in CLOUDS.iter().filter(|it| it.signs.iter().any(|it| is_on(it, &settings))) {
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

/// The pattern for the variables with a model provider's key. Of the 200 or so that opencode knows,
/// nearly all begin with the first word of the provider's name.
fn keys_of(provider: &str) -> String {
    match provider.split(['-', '.']).next().unwrap_or_default() {
        "huggingface" => "HF_TOKEN".into(),
        "volcengine" => "ARK_*".into(),
        "" => String::new(),
        word => format!("{}*", word.to_uppercase()),
    }
}

/// Whether the text has this sign, other than with a value that switches it off.
fn is_on(sign: &str, text: &str) -> bool {
    text.split(sign).skip(1).any(|rest| {
        let value = rest.trim_start_matches('"').trim_start_matches(' ').strip_prefix([':', '=']);
        let value = value.map(|value| value.trim_start_matches(' '));
        !value.is_some_and(|it| {
            ["0", "\"0\"", "false", "\"false\"", "\"\""].iter().any(|off| it.starts_with(off))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_that_is_switched_off_is_not_in_use() {
        for on in [r#"{"USE": "1"}"#, "USE=true", r#"{"USE": {}}"#, "USE\nOTHER=0", "USE/model"] {
            assert!(is_on("USE", on), "{on}");
        }
        for off in [r#"{"USE": "0"}"#, "USE=false", r#"{"USE":""}"#, "OTHER=1"] {
            assert!(!is_on("USE", off), "{off}");
        }
    }
}
