//! Gives an agent a home folder of its own, with a link to each entry of the user's.
//!
//! The CLIs write locks, logs and temporary files right beside their settings, so the user's folder
//! could not be read-only in place. Through the links it is, and the rest is private.

use camino::{Utf8Path, Utf8PathBuf};

use crate::agent::{Access, Home};
use crate::sys::error::{Doing, Result};
use crate::sys::files;
use crate::sys::process::Spec;

/// Makes the agent use a home in `own`, and returns `access` with what that needs. `shared` is a
/// folder that all slots share, for the locks under which a login is renewed.
pub(crate) fn give_private_home(
    spec: &mut Spec,
    access: &Access,
    own: &Utf8Path,
    shared: &Utf8Path,
) -> Result<(Access, Vec<Utf8PathBuf>)> {
    let mut access = access.clone();
    let is_writable = |home: &Home| access.state.iter().any(|it| home.folder.starts_with(it));
    let Some(home) = access.home.take().filter(|home| !is_writable(home)) else {
        return Ok((access, Vec::new()));
    };
    let root = own.join(home.variable.to_lowercase());
    let folder = root.join(home.subfolder);
    clear(&root, &home.private_conversations.iter().map(|it| folder.join(it)).collect::<Vec<_>>())?;
    for project in home.private_conversations.iter().flat_map(|it| entries(&folder.join(it))) {
        if files::is_folder(&project) {
            files::remove(project.join("memory"))?;
        }
    }
    files::make_folder(&folder)?;

    let is_scratch = |name: &str| {
        home.scratch.iter().chain(home.private_conversations).any(|it| name.starts_with(it))
    };
    for entry in entries(&home.folder).into_iter().chain(home.extra_files.iter().cloned()) {
        let name = entry.file_name().unwrap_or_default();
        let base = if entry.starts_with(&home.folder) { &folder } else { &root };
        if !is_scratch(name) && entry.exists() {
            files::link(&entry, &base.join(name))?;
        }
    }
    // These are read outside the sandbox, so no link may lead out of the checkout.
    let is_inside = |it: &&Utf8PathBuf| files::resolve(it).starts_with(files::resolve(&spec.cwd));
    if let Some(more) = home.merged.as_ref().filter(|it| it.is_dir()).filter(is_inside) {
        let name = more.file_name().unwrap_or_default();
        merge([&home.folder.join(name), more], &folder.join(name))?;
    }
    if let Some(conversations) = &home.conversations {
        files::link(&home.folder.join(conversations), &folder.join(conversations))?;
        access.state.push(home.folder.join(conversations));
    }

    let mut folders = vec![folder];
    if let Some(variable) = home.login_variable {
        folders.push(shared.join(variable.to_lowercase()));
        spec.env.extend(folders.last().map(|folder| (variable.into(), folder.to_string())));
    }
    for (login, folder) in
        access.logins.iter().flat_map(|it| folders.iter().map(move |folder| (it, folder)))
    {
        let place = folder.join(login.file_name().unwrap_or_default());
        files::link(login, &place)?;
        spec.write_back.push((place, files::resolve(login)));
    }
    spec.env.insert(home.variable.into(), root.to_string());
    folders[0] = root;
    folders.iter().try_for_each(|folder| files::make_folder(folder))?;
    access.home = Some(home);
    Ok((access, folders))
}

/// Makes `to` a folder with the files of both. They are copies, since gemini skips links.
fn merge(from: [&Utf8Path; 2], to: &Utf8Path) -> Result<()> {
    files::remove(to)?;
    files::make_folder(to)?;
    for file in from.into_iter().flat_map(entries).filter(|it| it.is_file() && !it.is_symlink()) {
        let copy = to.join(file.file_name().unwrap_or_default());
        std::fs::copy(&file, copy).doing("copy", &file)?;
    }
    Ok(())
}

/// Removes all that an earlier worker left in `folder`, except for what is `kept`.
fn clear(folder: &Utf8Path, kept: &[Utf8PathBuf]) -> Result<()> {
    for entry in entries(folder) {
        if entry.is_symlink() || !kept.iter().any(|it| it.starts_with(&entry)) {
            files::remove(entry)?;
        } else if !kept.contains(&entry) {
            clear(&entry, kept)?;
        }
    }
    Ok(())
}

fn entries(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    folder.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path()).collect()
}
