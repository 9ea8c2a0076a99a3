use neo_sdk::{Result, Value, json};

/// With these witnesses, the Miller-Rabin test is exact for every 64-bit number.
const WITNESSES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];

#[derive(serde::Deserialize)]
struct Input {
    number: i128,
}

fn check(input: Input) -> Result<Value> {
    // Neo's integers have 64 bits, so only a negative one does not convert.
    Ok(json!({ "is_prime": u64::try_from(input.number).is_ok_and(is_prime) }))
}

neo_sdk::neuro!(check);

fn is_prime(number: u64) -> bool {
    if number < 2
        || WITNESSES
            .iter()
            .any(|&witness| number.is_multiple_of(witness))
    {
        return WITNESSES.contains(&number);
    }
    let multiply = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(number)) as u64;
    let twos = (number - 1).trailing_zeros();
    let odd_part = (number - 1) >> twos;
    WITNESSES.iter().all(|&witness| {
        let power = (0..u64::BITS).rev().fold(1, |power, bit| {
            let squared = multiply(power, power);
            if (odd_part >> bit) & 1 == 1 {
                multiply(squared, witness)
            } else {
                squared
            }
        });
        let mut squares =
            std::iter::successors(Some(power), |&x| Some(multiply(x, x))).take(twos as usize);
        power == 1 || squares.any(|x| x == number - 1)
    })
}

#[cfg(test)]
mod tests {
    use super::is_prime;

    #[test]
    fn agrees_with_trial_division() {
        for number in 0..5000u64 {
            let expected = number > 1 && (2..number).all(|divisor| !number.is_multiple_of(divisor));
            assert_eq!(is_prime(number), expected, "{number}");
        }
    }

    #[test]
    fn is_exact_at_64_bits() {
        assert!(is_prime(u64::MAX - 58));
        assert!(
            !is_prime(149_491 * 747_451 * 34_233_211),
            "a strong pseudoprime to the bases up to 23"
        );
    }
}
