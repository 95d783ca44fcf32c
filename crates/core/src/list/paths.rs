//! Finds the paths that a task names in its prose.
//!
//! A packet that names a path runs beside others, so a word counts only if it is almost certainly
//! one. Once one does, leaving a path out is the greater harm, so likely paths count too.

use std::sync::LazyLock;

use regex::Regex;

use super::ListContext;
use super::mentions::{Markup, expanded, mentions, without_location};
use crate::base::scope::Pattern;
use crate::text::pattern;

const EXTENSIONS: &str = "astro bash bat c cc cfg cjs clj cmake conf cpp cs csproj css csv dart ejs \
    erb erl ex exs gd go gql gradle graphql h hbs hpp hs html ini ipynb j2 java jl js json jsonc \
    jsonl jsx kt kts less lock lua md mdx mjs ml mts nix php plist png prisma properties proto ps1 \
    py pyi rb rs rst sass scala scss sh sol sql svelte svg swift tex tf tmpl toml ts tsx txt vue \
    xaml xml yaml yml zig";
const WHOLE_NAMES: &str = "Makefile Dockerfile Gemfile Rakefile Justfile Procfile Jenkinsfile LICENSE \
    go.mod go.sum .gitignore .gitattributes .dockerignore .editorconfig .env.example .npmrc \
    .eslintrc .prettierrc";
/// Common top-level folders, by which `src/auth` is a path while `read/write` and `origin/main` are
/// not.
const USUAL_FOLDERS: &str = "src lib libs pkg cmd crates packages apps internal .github";
const PRODUCTS: &str = "node next nuxt vue react express three chart d3 p5 nest angular ember \
    alpine moment day pdf video auth solid highlight discord transformers llama whisper";
/// The documents that a bare name refers to in the folder of a spec's list.
const SPEC_DOCUMENTS: &str =
    "spec.md plan.md research.md data-model.md quickstart.md requirements.md design.md tasks.md";
/// Variable names whose members look like file names, as in `res.json` and `self.lock`.
const RECEIVERS: &str = "self this res req resp response request ctx express console window";
const MEMBERS: &str = "json lock html css sql xml cfg conf properties c h";
/// Words that begin a branch name or a media type when a slash follows.
const NOT_FOLDERS: &str = "origin upstream refs application text image multipart";

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Likely,
    Sure,
}

pub fn named_in<'a>(
    prose: impl IntoIterator<Item = &'a str>,
    context: &ListContext,
) -> Vec<Pattern> {
    let mut found: Vec<(Pattern, Certainty)> = Vec::new();
    for (text, markup) in prose.into_iter().flat_map(|prose| mentions(prose, context)) {
        for path in expanded(without_location(text)) {
            let read = read(&path, markup, context);
            found.extend(read.and_then(|(path, certainty)| Some((path.parse().ok()?, certainty))));
        }
    }
    if found.iter().all(|(_, certainty)| *certainty == Certainty::Likely) {
        return Vec::new();
    }
    let same_name = found.iter().flat_map(|(path, _)| context.files_named(path.as_str()));
    let same_name: Vec<Pattern> = same_name.filter_map(|path| path.parse().ok()).collect();
    found.into_iter().map(|(path, _)| path).chain(same_name).collect()
}

/// The path that the text stands for, if any.
fn read<'a>(
    text: &'a str,
    markup: Markup,
    context: &ListContext<'a>,
) -> Option<(&'a str, Certainty)> {
    let path = text.strip_prefix('@').filter(|_| !context.has_file(text)).unwrap_or(text);
    let (is_code, is_word) = (markup == Markup::Code, !path.contains(['/', '.']));
    let is_tracked = context.has_file(path) || (context.has_folder(path) && (is_code || !is_word));
    let certainty = if is_tracked && (!is_word || is_file(path)) {
        Certainty::Sure
    } else if is_tracked {
        // A script may be called `build`.
        Certainty::Likely
    } else if markup == Markup::Link {
        return None;
    } else if is_spec_document(path) {
        let path = context.sibling(path).unwrap_or(path);
        return (is_code && context.list_path != Some(path)).then_some((path, Certainty::Likely));
    } else if is_path(path) || (!is_word && !context.files_named(path).is_empty()) {
        Certainty::Sure
    } else if is_code && is_product(path) {
        Certainty::Likely
    } else if path == text {
        unknown_path_certainty(path, is_code, context)?
    } else {
        // A package, as in `@types/node`.
        return None;
    };
    Some((path, certainty))
}

/// How certain a path is whose folder is neither tracked nor a common one. An import such as
/// `net/http` looks the same.
fn unknown_path_certainty(path: &str, is_code: bool, context: &ListContext) -> Option<Certainty> {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w\.[a-zA-Z]\w*$"));
    let ((first, _), (folders, name)) = (path.split_once('/')?, path.rsplit_once('/')?);
    let (has_ending, is_spaced) = (ENDING.is_match(name), name.contains(' '));
    let is_command = is_spaced && (first == "." || name.contains(" -") || !has_ending);
    let is_other = is_command || is_product(name) || is_among(NOT_FOLDERS, first);
    if is_other || !has_path_shape(&format!("{folders}/{}", name.replace(' ', "_"))) {
        None
    } else if is_code && !is_spaced && (has_ending || context.has_folder(first)) {
        Some(Certainty::Sure)
    } else {
        (is_code || has_ending).then_some(Certainty::Likely)
    }
}

fn has_path_shape(text: &str) -> bool {
    static SHAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\w.*][\w.*+-]*(/(\([\w.-]+\)|[\w.*+@$\[\]-]+))*/?$"));
    let folders = text.rsplit_once('/').map_or("", |(folders, _)| folders);
    let first = folders.split('/').next().unwrap_or_default();
    // A host, as in `example.com/a.html`, or a choice, as in `a.py/b.py`.
    let is_other = first.trim_start_matches('.').contains('.') || folders.split('/').any(is_file);
    let is_placeholder = folders.starts_with("path/to") || text.contains("/...");
    SHAPE.is_match(text) && text.contains(char::is_alphabetic) && !is_other && !is_placeholder
}

fn is_path(text: &str) -> bool {
    let text = text.replace('\\', "/");
    if !has_path_shape(&text) {
        return false;
    }
    let Some((folders, name)) = text.rsplit_once('/') else { return is_bare_file_name(&text) };
    let first = folders.split('/').next().unwrap_or_default();
    let is_folder = matches!(name, "" | "*" | "**") || is_among(USUAL_FOLDERS, first);
    is_folder || (is_file(name) && !is_product(name))
}

fn is_bare_file_name(name: &str) -> bool {
    let (stem, end) = name.split_once('.').unwrap_or_default();
    let end = end.rsplit('.').next().unwrap_or(end);
    let is_member = is_among(RECEIVERS, stem) && is_among(MEMBERS, end);
    is_file(name) && !is_product(name) && !is_member && !name.contains('*')
}

fn is_spec_document(name: &str) -> bool {
    SPEC_DOCUMENTS.split(' ').any(|document| document == name)
}

fn is_file(name: &str) -> bool {
    let is_known = |(stem, end): (&str, &str)| {
        !stem.is_empty() && EXTENSIONS.split(' ').any(|extension| extension == end)
    };
    WHOLE_NAMES.split(' ').any(|whole| whole == name) || name.rsplit_once('.').is_some_and(is_known)
}

fn is_product(name: &str) -> bool {
    let stem = name.strip_suffix(".js").or_else(|| name.strip_suffix(".cpp"));
    // `auth.js` is most often a file, and `Auth.js` the library.
    stem.is_some_and(|stem| is_among(PRODUCTS, stem) && stem != "auth")
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}
