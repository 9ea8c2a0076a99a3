//! A file's extended attributes and owner, which a restored copy would otherwise lack.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use neo_protocol::{Attributes, decode_name, encode_name};
use rustix::process::{getegid, geteuid};
use xattr::FileExt;

/// The system sets these on each new file, and may let nobody else.
const SYSTEMS_OWN: [&str; 3] = ["security.", "com.apple.provenance", "com.apple.macl"];

pub(super) fn read(file: &File) -> io::Result<Attributes> {
    let metadata = file.metadata()?;
    let owner = (metadata.uid(), metadata.gid());
    let is_our_own = owner == (geteuid().as_raw(), getegid().as_raw());
    let mut attributes = Attributes {
        owner: (!is_our_own).then_some(owner),
        ..Attributes::default()
    };
    for name in names(file)? {
        if let Some(value) = file.get_xattr(decode_name(&name))? {
            attributes.xattrs.insert(name, STANDARD.encode(value));
        }
    }
    Ok(attributes)
}

pub(super) fn write(file: &File, attributes: &Attributes) -> io::Result<()> {
    for name in names(file)?
        .iter()
        .filter(|name| !attributes.xattrs.contains_key(*name))
    {
        file.remove_xattr(decode_name(name))?;
    }
    for (name, value) in &attributes.xattrs {
        file.set_xattr(
            decode_name(name),
            &STANDARD.decode(value).map_err(io::Error::other)?,
        )?;
    }
    if let Some((user, group)) = attributes.owner {
        // Only root may give a file away, but its group may be one of ours.
        let _ = fchown(file, Some(user), Some(group)).or_else(|_| fchown(file, None, Some(group)));
    }
    Ok(())
}

fn names(file: &File) -> io::Result<Vec<String>> {
    let names = match file.list_xattr() {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(Vec::new()),
        names => names?.map(|name| encode_name(&name)),
    };
    Ok(names
        .filter(|name| !SYSTEMS_OWN.iter().any(|start| name.starts_with(start)))
        .collect())
}
