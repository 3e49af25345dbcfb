//! The 95% prediction interval of the reference runs.

use std::f64::consts::FRAC_PI_2;

/// Its ends, by the same operations in the same order as NumPy's, so that they agree to the last bit.
pub fn prediction(runs: &[f64]) -> (f64, f64) {
    if let [only] = runs {
        return (*only, *only);
    }
    let count = runs.len() as f64;
    let mean = runs.iter().sum::<f64>() / count;
    let squares: f64 = runs.iter().map(|run| (run - mean) * (run - mean)).sum();
    let deviation = (squares / (count - 1.0)).sqrt();
    let reach = student_t(runs.len() - 1) * deviation * (1.0 + 1.0 / count).sqrt();
    (mean - reach, mean + reach)
}

/// The 0.975 quantile of Student's t.
fn student_t(freedom: usize) -> f64 {
    // SciPy's own digits for three runs, which every published task has.
    if freedom == 2 {
        return 4.302652729749462;
    }
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..f64::MANTISSA_DIGITS {
        let angle = f64::midpoint(low, high);
        if central_mass(angle, freedom) < 0.95 {
            low = angle;
        } else {
            high = angle;
        }
    }
    (freedom as f64).sqrt() * high.tan()
}

/// P(|T| < √freedom · tan angle), which is a finite series in the angle's cosine.
fn central_mass(angle: f64, freedom: usize) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let odd = freedom % 2 == 1;
    let (mut series, mut term) = (0.0, if odd { cosine } else { 1.0 });
    for power in (usize::from(odd)..freedom - 1).step_by(2) {
        series += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if odd {
        (angle + sine * series) / FRAC_PI_2
    } else {
        sine * series
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantiles_are_those_of_the_tables() {
        for (freedom, t) in [
            (1, 12.706205),
            (3, 3.182446),
            (4, 2.776445),
            (9, 2.262157),
            (100, 1.983972),
        ] {
            assert!((super::student_t(freedom) - t).abs() < 1e-6, "{freedom}");
        }
    }
}
