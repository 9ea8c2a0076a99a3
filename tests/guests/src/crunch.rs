//! Work that only computes, for a guest and for native code alike.

pub fn run(work: &str, size: u64) -> u64 {
    if work == "sort" {
        let next = |state: &u64| {
            Some(
                state
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1),
            )
        };
        let mut numbers: Vec<u64> = std::iter::successors(Some(1), next)
            .take(size as usize)
            .collect();
        numbers.sort_unstable();
        return numbers[numbers.len() / 2] >> 16;
    }
    let steps = |pixel: u64| {
        let place = |along: u64| along as f64 / size as f64 * 3.0 - 1.5;
        let (re, im) = (place(pixel % size) - 0.5, place(pixel / size));
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| {
            Some((x * x - y * y + re, 2.0 * x * y + im))
        });
        orbit
            .take(200)
            .take_while(|(x, y)| x * x + y * y <= 4.0)
            .count() as u64
    };
    (0..size * size).map(steps).sum()
}
