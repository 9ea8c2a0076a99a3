//! Gives each part of an HTTP request `count` KiB, which the host would have to hold.
use guests::*;
use wasip2::http::types::{Fields, Method, OutgoingRequest, Scheme};

guest!(|params| {
    let (request, long) = (
        OutgoingRequest::new(Fields::new()),
        "a".repeat(number(&params, "count") << 10),
    );
    let set = [
        request.set_method(&Method::Other(long.clone())),
        request.set_scheme(Some(&Scheme::Other(long.clone()))),
        request.set_authority(Some(&long)),
        request.set_path_with_query(Some(&format!("/{long}"))),
    ];
    done(
        set.into_iter()
            .find(Result::is_ok)
            .ok_or_else(|| Error::failed("all four were refused"))?,
    )
});
