//! Makes `count` random changes of every kind, from `seed`. Then it fetches `url` if given one, and traps if told to.
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use guests::*;

struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % sides
    }

    fn name(&mut self) -> &'static str {
        ["a", "b", "c", "ü d"][self.roll(4)]
    }

    fn path(&mut self) -> String {
        (0..=self.roll(3))
            .map(|_| self.name())
            .collect::<Vec<_>>()
            .join("/")
    }
}

/// Many of these fail, as the paths are random. That is part of the test.
fn change(dice: &mut Dice, held: &mut Option<File>) -> Result<()> {
    let (path, bytes) = (dice.path(), vec![dice.roll(256) as u8; dice.roll(9000)]);
    let open = || File::options().write(true).open(&path);
    match dice.roll(13) {
        0 | 1 => fs::write(&path, bytes)?,
        2 => File::options()
            .append(true)
            .open(&path)?
            .write_all(&bytes)?,
        3 => open()?.set_len(bytes.len() as u64)?,
        4 | 5 => fs::rename(&path, dice.path())?,
        6 => fs::remove_file(&path).or_else(|_| fs::remove_dir(&path))?,
        7 => fs::create_dir_all(&path)?,
        8 => fs::remove_dir_all(&path)?,
        9 => raw::root().symlink_at(dice.name(), &path)?,
        10 => fs::hard_link(&path, dice.path())?,
        // A file that stays open while it is renamed, linked or deleted.
        11 => *held = Some(open()?),
        _ => held.iter_mut().try_for_each(|file| {
            file.seek(SeekFrom::Start(7))
                .and_then(|_| file.write_all(&bytes))
        })?,
    }
    Ok(())
}

guest!(|params| {
    let (mut dice, mut held) = (Dice(number(&params, "seed") as u64), None);
    (0..number(&params, "count")).for_each(|_| _ = change(&mut dice, &mut held));
    params["url"].as_str().map(neo_sdk::http::get).transpose()?;
    assert!(params["trap"] != true);
    done(held)
});
