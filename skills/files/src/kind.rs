//! Tells documents and pictures from text.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Pdf,
    /// A zip archive or an OLE file, which Office's formats are.
    Office,
    /// With its media type.
    Picture(&'static str),
}

impl Kind {
    /// By a file's first 16 bytes.
    pub fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [b'%', b'P', b'D', b'F', b'-', ..] => Self::Pdf,
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Self::Office,
            [0x89, b'P', b'N', b'G', ..] => Self::Picture("image/png"),
            [0xFF, 0xD8, 0xFF, ..] => Self::Picture("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::Picture("image/gif"),
            [
                b'R',
                b'I',
                b'F',
                b'F',
                _,
                _,
                _,
                _,
                b'W',
                b'E',
                b'B',
                b'P',
                ..,
            ] => Self::Picture("image/webp"),
            _ => return None,
        })
    }
}
