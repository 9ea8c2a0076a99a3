//! Reads `path`, handing it to the host exactly as written.
use guests::*;

guest!(|params| {
    let file = raw::open(
        text(&params, "path"),
        raw::OpenFlags::empty(),
        raw::DescriptorFlags::READ,
    )?;
    Ok(json!({ "content": String::from_utf8(file.read(100, 0)?.0)? }))
});
