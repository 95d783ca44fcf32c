//! Git bundles, which carry commits to a repository on another machine.

use camino::Utf8Path;
use dualloop_core::base::id::ObjectId;

use super::{Git, RefEdit, Repo};
use crate::sys::error::Result;
use crate::sys::files;

impl Repo {
    /// Opens a repository with no checked-out files. If it is missing, it is created with the hash
    /// format of `like`.
    pub(crate) fn mirror(folder: &Utf8Path, like: &ObjectId) -> Result<Self> {
        if !files::exists(folder.join(".git/HEAD")) {
            files::make_folder(folder)?;
            let format = if like.as_str().len() == 64 { "sha256" } else { "sha1" };
            let init = ["init", "-q", "--template=", "--object-format", format];
            Git::in_folder(folder).args(init).run()?;
        }
        let repo = Self::discover(folder)?;
        files::make_folder(&repo.temp_folder)?;
        Ok(repo)
    }

    /// Bundles `commit` under the ref `name`, without what a repository that has `basis` already
    /// holds. With an empty `basis`, the tags in that history are included too, as `git describe`
    /// needs them.
    pub(crate) fn bundle(
        &self,
        name: &str,
        commit: &ObjectId,
        basis: &[ObjectId],
        file: &Utf8Path,
    ) -> Result<()> {
        let mut wanted = format!("{name}\n");
        if basis.is_empty() {
            let tags = ["for-each-ref", "--format=%(refname)", "--merged", commit.as_str()];
            wanted += &self.git(&tags).args(["refs/tags"]).text()?;
        }
        wanted.extend(basis.iter().map(|held| format!("^{held}\n")));
        self.edit_refs([RefEdit::Set(name.to_owned(), commit.clone())])?;
        self.git(&["bundle", "create", "-q", file.as_str(), "--stdin"]).input(wanted).run()
    }

    /// Imports a supervisor's bundle and its tags, and points the ref `name` at `commit`.
    pub(crate) fn unbundle(&self, file: &Utf8Path, name: &str, commit: &ObjectId) -> Result<()> {
        let listed = self.git(&["bundle", "unbundle", file.as_str()]).text()?;
        let tags = listed.lines().filter_map(|line| {
            let (id, name) = line.split_once(' ').filter(|(_, n)| n.starts_with("refs/tags/"))?;
            Some(RefEdit::Set(name.to_owned(), ObjectId::parse(id)?))
        });
        self.edit_refs(tags.chain([RefEdit::Set(name.to_owned(), commit.clone())]))
    }

    /// Imports a bundle's objects if they are well formed and complete. Its refs are ignored.
    pub(crate) fn unbundle_untrusted(&self, bundle: &[u8]) -> Result<()> {
        // Before 2.46, git's own ways to read a bundle check nothing in it.
        let header = bundle.windows(2).position(|pair| pair == b"\n\n").map_or(0, |end| end + 2);
        self.git(&["unpack-objects", "-q", "--strict"]).input(&bundle[header..]).run()
    }

    /// Repacks once there are many packs. Each bundle leaves a pack, and every pack slows every
    /// lookup.
    pub(crate) fn merge_packs(&self) -> Result<()> {
        const MAX_PACK_FILES: usize = 100;
        let packs = self.common_dir().join("objects/pack").read_dir();
        match packs.map_or(0, Iterator::count) > MAX_PACK_FILES {
            true => self.git(&["repack", "-q", "-d", "--geometric=2"]).run(),
            false => Ok(()),
        }
    }

    /// The name of a filter, such as LFS, that is configured here and applies to files of that
    /// commit.
    pub(crate) fn filter_in(&self, commit: &ObjectId) -> Result<Option<String>> {
        let search = ["grep", "-h", "-F", "filter=", commit.as_str(), "--"];
        let search = self.git(&search).args([".gitattributes", "*/.gitattributes"]);
        let mut rules = search.env("GIT_LITERAL_PATHSPECS", "0").answer()?.unwrap_or_default();
        let own = std::fs::read_to_string(self.common_dir().join("info/attributes"));
        rules += &format!("\n{}", own.unwrap_or_default());
        let words =
            rules.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        let config = self.config()?;
        let is_set_up =
            |name: &&str| config.iter().any(|(key, _)| key.starts_with(&format!("filter.{name}.")));
        Ok(words.filter_map(|word| word.strip_prefix("filter=")).find(is_set_up).map(Into::into))
    }
}
