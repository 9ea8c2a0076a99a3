//! The fuzzer's properties, on seeded mutations of its seeds.

#[path = "../fuzz/properties.rs"]
mod shared;

use crate::harness::Dice;
use crate::harness::guests::repository;

const MUTANTS: usize = 2_000;

/// Replaces a few bytes of one seed with a few of another, which may be none.
fn splice(dice: &mut Dice, into: &mut Vec<u8>, from: &[u8]) {
    let (at, start) = (dice.below(into.len() + 1), dice.below(from.len()));
    let (cut, taken) = (dice.below(4).pow(2), dice.below(5).pow(2));
    into.splice(
        at..into.len().min(at + cut),
        from[start..].iter().copied().take(taken),
    );
}

#[test]
fn each_parser_keeps_its_properties() {
    for (name, property) in shared::ALL {
        let seeds =
            std::fs::read_to_string(repository().join(format!("tests/fuzz/seeds/{name}.txt")))
                .unwrap();
        let seeds: Vec<Vec<u8>> = seeds
            .lines()
            .map(|seed| seed.replace('¶', "\n").into())
            .collect();
        let mut dice = Dice(1);
        for round in 0..MUTANTS {
            let mut input = seeds[round % seeds.len()].clone();
            for _ in 0..round / seeds.len() % 4 {
                let other = &seeds[dice.below(seeds.len())];
                splice(&mut dice, &mut input, other);
            }
            let held = std::panic::catch_unwind(|| property(&input));
            assert!(
                held.is_ok(),
                "{name} fails on {:?}",
                String::from_utf8_lossy(&input)
            );
        }
    }
}
