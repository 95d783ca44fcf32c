//! The manual's pages, read as GitHub reads them.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// The path from the repository's root.
    pub path: Utf8PathBuf,
    pub blocks: Vec<Block>,
    pub spans: Vec<Span>,
    pub links: Vec<Link>,
    pub anchors: Vec<String>,
}

pub struct Block {
    /// Its location, as `FILE:LINE`.
    pub place: String,
    pub language: String,
    pub text: String,
}

/// An inline code span.
pub struct Span {
    pub place: String,
    pub text: String,
    /// The place of the list item that holds it.
    pub item: Option<String>,
}

pub struct Link {
    pub place: String,
    pub target: String,
    pub is_in_table: bool,
}

pub fn root() -> &'static Utf8Path {
    Utf8Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

pub fn all() -> Vec<Page> {
    let names = root().join("docs").read_dir_utf8().unwrap();
    let mut paths: Vec<_> = names.map(|e| format!("docs/{}", e.unwrap().file_name())).collect();
    paths.retain(|path| path.ends_with(".md"));
    paths.extend(["README.md".into(), "CONTRIBUTING.md".into()]);
    paths.sort();
    paths.iter().map(|path| Page::read(path)).collect()
}

/// Fails with all the faults at once, so that one run shows everything to fix.
#[track_caller]
pub fn assert_no_faults(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

impl Page {
    pub fn read(path: &str) -> Self {
        Self::parse(path, &fs::read_to_string(root().join(path)).unwrap())
    }

    pub fn parse(path: &str, source: &str) -> Self {
        let mut page = Self { path: path.into(), ..Self::default() };
        let (mut words, mut item, mut is_in_table) = (String::new(), None, false);
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let place = || format!("{path}:{}", source[..range.start].matches('\n').count() + 1);
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&words),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let language = match kind {
                        CodeBlockKind::Fenced(language) => language.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    page.blocks.push(Block { place: place(), language, text: String::new() });
                    words.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text.clone_from(&words);
                }
                Event::Start(Tag::Item) => item = Some(place()),
                Event::End(TagEnd::Item) => item = None,
                Event::Start(Tag::Table(_)) => is_in_table = true,
                Event::End(TagEnd::Table) => is_in_table = false,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    let target = dest_url.into_string();
                    page.links.push(Link { place: place(), target, is_in_table });
                }
                Event::Code(text) => {
                    words.push_str(&text);
                    let text = text.into_string();
                    page.spans.push(Span { place: place(), text, item: item.clone() });
                }
                Event::Text(text) => words.push_str(&text),
                _ => {}
            }
        }
        page
    }

    fn add_anchor(&mut self, heading: &str) {
        let mut plain = heading.to_lowercase().replace(' ', "-");
        plain.retain(|c| c.is_alphanumeric() || "-_".contains(c));
        let mut names = [plain.clone()].into_iter().chain((1..).map(|n| format!("{plain}-{n}")));
        let free = names.find(|name| !self.anchors.contains(name));
        self.anchors.extend(free);
    }
}
