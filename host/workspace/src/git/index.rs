//! Reads the entries of `.git/index`, as gitformat-index(5) describes versions 2 to 4.

const HEADER_BYTES: usize = 12;
/// An entry starts with ten numbers from `stat`, of which only the mode is part of what is staged.
const STAT_BYTES: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HASH_BYTES: [usize; 2] = [20, 32];
const IS_EXTENDED: u16 = 0x4000;
const LENGTH: u16 = 0x0fff;

pub fn is_an_index(path: &str) -> bool {
    path.ends_with("/index") && super::guard::is_gits_own(path)
}

/// Whether two stage the same. Even `git status` rewrites the file, to bring its copy of each `stat` up to date.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    let staged = |index| {
        fold(index, |staged: &mut Vec<u8>, path, details| {
            details[1..]
                .iter()
                .for_each(|detail| staged.extend(*detail));
            staged.extend(path);
            staged.push(0);
        })
    };
    staged(one).is_some_and(|one| Some(one) == staged(other))
}

/// The paths in it that are `wanted`. `None` if it cannot be told.
pub fn paths(index: &[u8], wanted: impl Fn(&[u8]) -> bool) -> Option<Vec<Vec<u8>>> {
    fold(index, |paths: &mut Vec<Vec<u8>>, path, _| {
        paths.extend(wanted(path).then(|| path.to_vec()))
    })
}

/// A file as git last saw it. Git keeps the low 32 bits of each number.
pub struct Seen {
    pub path: Vec<u8>,
    pub modified: u32,
    pub size: u32,
}

/// Without submodules, and entries with extended flags, which a sparse checkout may not have.
pub fn files(index: &[u8]) -> Option<Vec<Seen>> {
    const SUBMODULE: u32 = 0o160000;
    fold(
        index,
        |files: &mut Vec<Seen>, path, [stat, _, hash_and_flags]| {
            let number = |at: usize| {
                stat[at..]
                    .first_chunk()
                    .map_or(0, |bytes| u32::from_be_bytes(*bytes))
            };
            if number(MODE.start) != SUBMODULE && HASH_BYTES.contains(&(hash_and_flags.len() - 2)) {
                files.push(Seen {
                    path: path.to_vec(),
                    modified: number(8),
                    size: number(36),
                });
            }
        },
    )
}

/// The file does not say which hash it uses, but only one of them gives entries that fit together.
fn fold<T: Default>(index: &[u8], add: impl Fn(&mut T, &[u8], [&[u8]; 3])) -> Option<T> {
    HASH_BYTES.into_iter().find_map(|hash_bytes| {
        let mut all = T::default();
        read(index, hash_bytes, |path, details| {
            add(&mut all, path, details)
        })
        .map(|()| all)
    })
}

/// `visit` gets each path, with its numbers from `stat`, its mode, and its hash and flags.
fn read(index: &[u8], hash_bytes: usize, mut visit: impl FnMut(&[u8], [&[u8]; 3])) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version =
        number(4).filter(|version| index.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let mut rest = index.get(HEADER_BYTES..)?;
    let mut path = Vec::new();
    for _ in 0..number(8)? {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + hash_bytes..)?.first_chunk()?);
        let flag_bytes = if flags & IS_EXTENDED == 0 { 2 } else { 4 };
        let (fixed, mut name) = rest.split_at_checked(STAT_BYTES + hash_bytes + flag_bytes)?;
        let shared = match version {
            4 => path.len().checked_sub(take_varint(&mut name)?)?,
            _ => 0,
        };
        let length = name.iter().position(|byte| *byte == 0)?;
        path.truncate(shared);
        path.extend(&name[..length]);
        if path.len().min(LENGTH.into()) != usize::from(flags & LENGTH) || path.len() > 1 << 16 {
            return None;
        }
        rest = match version {
            4 => &name[length + 1..],
            _ => rest.get((fixed.len() + length + 8) & !7..)?,
        };
        visit(
            &path,
            [&fixed[..STAT_BYTES], &fixed[MODE], &fixed[STAT_BYTES..]],
        );
    }
    // The entries of a split index are mostly in another file.
    (!rest.starts_with(b"link")).then_some(())
}

fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add((byte & 0x7f).into())?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}
