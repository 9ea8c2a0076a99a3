//! Puts a file that a person attaches to a message into the workspace.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use neo_protocol::{Failure, text};

use super::workspace::Workspace;

const FOLDER: &str = "attachments";

impl Workspace {
    /// Returns its path from the project. It gets a number if another file has its name.
    pub fn attach(
        &self,
        project: Option<&str>,
        name: &str,
        content: &[u8],
    ) -> Result<String, Failure> {
        let within = format!("{}/{FOLDER}", project.unwrap_or("."));
        let cannot = |why: String| Failure::failed(format!("cannot save in {FOLDER}/: {why}"));
        let real = (self.real_path(&within))
            .ok_or_else(|| cannot("it leads out of the workspace; remove that link".into()))?;
        let name = save(&self.path.join(real), &plain_name(name), content);
        Ok(format!(
            "{FOLDER}/{}",
            name.map_err(|error| cannot(error.to_string()))?
        ))
    }
}

/// One that a message can put between double quotes.
fn plain_name(given: &str) -> String {
    let last = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = text::one_line(last).replace('"', "'");
    // The end has its extension.
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(200))..];
    match name.trim_matches('.') {
        "" => "file".into(),
        _ => name.into(),
    }
}

fn save(folder: &Path, name: &str, content: &[u8]) -> io::Result<String> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(content)?;
    let mut number = 1;
    loop {
        // The name may be what marks it as a secret file, so another copy goes in a folder.
        let path = match number {
            1 => name.to_owned(),
            _ => format!("{number}/{name}"),
        };
        let whole = folder.join(&path);
        let own_folder = folder.join(number.to_string());
        number += 1;
        let is_in_the_way = own_folder.is_symlink() || own_folder.is_file();
        if path != name && is_in_the_way || whole.symlink_metadata().is_ok() {
            continue;
        }
        fs::create_dir_all(whole.parent().unwrap_or(folder))?;
        match file.persist_noclobber(&whole) {
            Ok(_) => return Ok(path),
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => {
                file = refused.file
            }
            Err(refused) => return Err(refused.error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_overwrites_a_file_or_leaves_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let outside = tempfile::tempdir().unwrap();
        let workspace = Workspace::open(folder.path()).unwrap();
        let attach = |name| workspace.attach(None, name, b"text").unwrap();
        assert_eq!(attach("../a \"b\".txt"), "attachments/a 'b'.txt");
        assert_eq!(attach("C:\\a 'b'.txt"), "attachments/2/a 'b'.txt");
        assert_eq!(attach(".."), "attachments/file");

        std::os::unix::fs::symlink(outside.path(), folder.path().join("away")).unwrap();
        assert!(workspace.attach(Some("away"), "a", b"").is_err());
        assert_eq!(outside.path().read_dir().unwrap().count(), 0);
    }
}
