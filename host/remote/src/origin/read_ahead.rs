//! Sends a small file along with the answer that opens it.

use neo_policy::host_api::{
    FileAnswer, FileError, FileHost, FileKind, FileOp, OpenId, OpenOp, PathOp, Stat,
};
use neo_protocol::limits;

const SMALL_BYTES: u64 = 64 * limits::KIB as u64;

pub(super) fn apply(files: &dyn FileHost, operation: FileOp) -> Result<FileAnswer, FileError> {
    let opens = matches!(operation, FileOp::At(_, PathOp::Open(_)));
    let mut answer = files.apply(operation)?;
    if let FileAnswer::Opened {
        id,
        is_writable: false,
        whole,
    } = &mut answer
        && opens
    {
        *whole = read(files, *id).map(Box::new);
    }
    Ok(answer)
}

fn read(files: &dyn FileHost, id: OpenId) -> Option<(Stat, bytes::Bytes)> {
    let Ok(FileAnswer::Stat(stat)) = files.apply(FileOp::On(id, OpenOp::Stat)) else {
        return None;
    };
    let is_small = matches!(stat.kind, FileKind::File) && stat.size <= SMALL_BYTES;
    let offset = 0;
    let length = is_small.then(|| stat.size as usize + 1)?;
    match files.apply(FileOp::On(id, OpenOp::Read { offset, length })) {
        Ok(FileAnswer::Bytes(bytes)) if bytes.len() as u64 == stat.size => Some((stat, bytes)),
        _ => None,
    }
}
