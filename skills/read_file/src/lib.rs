use neo_sdk::{Error, Result, Value, json};

/// Half of Neo's limit on an output, which leaves room for JSON's escapes.
const MAX_BYTES: u64 = 4 << 20;

#[derive(serde::Deserialize)]
struct Input {
    path: String,
}

fn read(Input { path }: Input) -> Result<Value> {
    let cannot_read = |cause: String| Error::failed(format!("cannot read `{path}`: {cause}"));
    let metadata = std::fs::metadata(&path).map_err(|error| cannot_read(error.to_string()))?;
    if metadata.is_dir() {
        return Err(cannot_read("it is a folder; use list_files".into()));
    }
    if metadata.len() > MAX_BYTES {
        return Err(cannot_read(format!("it has {} bytes, and the limit is 4 MiB", metadata.len())));
    }
    let bytes = std::fs::read(&path).map_err(|error| cannot_read(error.to_string()))?;
    let content = decode(&bytes).ok_or_else(|| cannot_read("it is not UTF-8 or UTF-16 text".into()))?;
    Ok(json!({ "content": content }))
}

neo_sdk::neuro!(read);

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn a_byte_order_mark_picks_the_encoding_and_is_dropped() {
        for bytes in [&b"\xC3\xA4\r\n"[..], b"\xEF\xBB\xBF\xC3\xA4\r\n", b"\xFF\xFE\xE4\0\r\0\n\0"] {
            assert_eq!(decode(bytes).as_deref(), Some("ä\r\n"));
        }
        assert_eq!(decode(b"\x89PNG"), None);
    }
}
