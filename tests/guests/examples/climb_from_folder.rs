//! Opens the folder at `path`, and creates `to` relative to it.
use guests::*;

guest!(|params| {
    let folder = raw::open(
        text(&params, "path"),
        raw::OpenFlags::DIRECTORY,
        raw::DescriptorFlags::READ,
    )?;
    done(folder.open_at(
        raw::PathFlags::empty(),
        text(&params, "to"),
        raw::OpenFlags::CREATE,
        raw::DescriptorFlags::WRITE,
    )?)
});
