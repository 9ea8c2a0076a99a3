//! Tries each change on a file that it opened only to read, unless told to `write`.
use guests::*;

guest!(|params| {
    let flags = if params["write"] == true {
        raw::DescriptorFlags::WRITE
    } else {
        raw::DescriptorFlags::READ
    };
    let file = raw::open(text(&params, "path"), raw::OpenFlags::empty(), flags)?;
    let now = raw::NewTimestamp::Now;
    let tries = [
        file.write(b"x", 0).map(drop),
        file.set_size(0),
        file.append_via_stream().map(drop),
        file.set_times(now, now),
    ];
    done(
        tries
            .into_iter()
            .reduce(|one, other| one.or(other))
            .transpose()?,
    )
});
