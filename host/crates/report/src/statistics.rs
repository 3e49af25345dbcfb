//! The estimators. docs/reference/reports.md gives their formulas.
//!
//! A capsule's levels, repeats and questions tend to succeed or fail together, so the capsule is
//! the unit that is sampled.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// These are the upper quantile of a two-sided 95% interval, and the normal distribution's value
/// there.
const QUANTILE: f64 = 0.975;
const Z: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub correct: u64,
    pub total: u64,
}

impl AddAssign for Count {
    fn add_assign(&mut self, more: Self) {
        self.correct += more.correct;
        self.total += more.total;
    }
}

/// This is a share from 0 to 1, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Accuracy {
    /// This counts the successes.
    pub correct: u64,
    /// This counts the trials.
    pub total: u64,
    /// This is `correct` over `total`.
    pub value: f64,
    /// The interval starts here.
    pub low: f64,
    /// The interval ends here.
    pub high: f64,
}

impl Accuracy {
    /// Estimates from a count for each capsule. Returns None if they count nothing.
    pub fn clustered(capsules: impl Iterator<Item = Count>) -> Option<Self> {
        let capsules: Vec<Count> = capsules.filter(|count| count.total > 0).collect();
        let correct = capsules.iter().map(|count| count.correct).sum();
        let total = capsules.iter().map(|count| count.total).sum();
        (total > 0).then(|| {
            let value = correct as f64 / total as f64;
            let (low, high) = wilson(value, effective_size(&capsules, value, total));
            Self {
                correct,
                total,
                value,
                low,
                high,
            }
        })
    }
}

/// Returns how many independent trials the capsules are worth, with Korn and Graubard's correction.
fn effective_size(capsules: &[Count], share: f64, total: u64) -> f64 {
    let trials = total as f64;
    let sum_of_squares = |of: &dyn Fn(&Count) -> f64| -> f64 {
        capsules.iter().map(|count| of(count).powi(2)).sum()
    };
    let if_wholly_correlated = trials.powi(2) / sum_of_squares(&|count| count.total as f64);
    if capsules.len() < 2 || share == 0.0 || share == 1.0 {
        return if_wholly_correlated;
    }
    let residuals = sum_of_squares(&|count| count.correct as f64 - share * count.total as f64);
    let by_design = share * (1.0 - share) * trials.powi(2) / residuals;
    let correction = (t_quantile(total - 1) / t_quantile(capsules.len() as u64 - 1)).powi(2);
    (by_design.min(trials) * correction).max(if_wholly_correlated)
}

fn wilson(share: f64, size: f64) -> (f64, f64) {
    let pull = Z * Z / size;
    let centre = (share + pull / 2.0) / (1.0 + pull);
    let reach = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt() / (1.0 + pull);
    (
        (centre - reach).clamp(0.0, share),
        (centre + reach).clamp(share, 1.0),
    )
}

fn t_quantile(freedom: u64) -> f64 {
    // With more freedom statrs loses digits, and the series is exact to the last few.
    if freedom > 1000 {
        let n = freedom as f64;
        let first = (Z.powi(3) + Z) / 4.0;
        let second = (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / 96.0;
        return Z + first / n + second / (n * n);
    }
    StudentsT::new(0.0, 1.0, freedom as f64).map_or(f64::INFINITY, |t| t.inverse_cdf(QUANTILE))
}

/// Returns the chance that `k` attempts, drawn from `attempts` without replacement, are all among
/// `some`.
pub fn all_drawn_from(some: u32, attempts: u32, k: u32) -> f64 {
    if some < k {
        return 0.0;
    }
    let draw = |drawn| f64::from(some - drawn) / f64::from(attempts - drawn);
    (0..k).map(draw).product()
}

/// This says how far one run's accuracy is above another's, on the same tasks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
pub struct Difference {
    /// This is the mean change in a task's pass rate, from -1 to 1.
    pub value: f64,
    /// The 95% interval starts here. There is none where every capsule moved alike, which gives no
    /// measure of spread.
    pub low: Option<f64>,
    /// The interval ends here.
    pub high: Option<f64>,
    /// This many capsules did better than in the baseline.
    pub capsules_better: u64,
    /// This many did worse.
    pub capsules_worse: u64,
    /// This many did the same.
    pub capsules_tied: u64,
    /// The p-value is that of the exact two-sided sign test.
    pub p_value: f64,
}

/// This holds one capsule's tasks, and the sum over them of the change in their pass rates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    pub sum: f64,
    pub tasks: u32,
}

impl Difference {
    /// This is smaller than any real change, and larger than the rounding in a sum of pass rates.
    const NOISE: f64 = 1e-10;

    pub fn paired(capsules: &[Change]) -> Option<Self> {
        let freedom = (capsules.len() as u64).checked_sub(1)?;
        let tasks: f64 = capsules.iter().map(|c| f64::from(c.tasks)).sum();
        let value = capsules.iter().map(|c| c.sum).sum::<f64>() / tasks;
        let residual = |c: &Change| (c.sum - value * f64::from(c.tasks)).powi(2);
        let spread = capsules.iter().map(residual).sum::<f64>().sqrt();
        let reach = (freedom > 0 && spread > Self::NOISE).then(|| {
            t_quantile(freedom) * spread / tasks * ((freedom + 1) as f64 / freedom as f64).sqrt()
        });
        let moved = |sign: f64| {
            let moved = capsules.iter().filter(|c| c.sum * sign > Self::NOISE);
            moved.count() as u64
        };
        let (better, worse) = (moved(1.0), moved(-1.0));
        let tail = Binomial::new(0.5, better + worse).ok()?;
        Some(Self {
            value,
            low: reach.map(|reach| (value - reach).max(-1.0)),
            high: reach.map(|reach| (value + reach).min(1.0)),
            capsules_better: better,
            capsules_worse: worse,
            capsules_tied: freedom + 1 - better - worse,
            p_value: (2.0 * tail.cdf(better.min(worse))).min(1.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn accuracy(capsules: impl IntoIterator<Item = (u64, u64)>) -> Accuracy {
        let counts = capsules.into_iter();
        Accuracy::clustered(counts.map(|(correct, total)| Count { correct, total })).unwrap()
    }

    #[test]
    fn repeats_that_always_agree_do_not_narrow_the_interval() {
        for passed in [0, 1, 9, 20] {
            let with =
                |repeats| accuracy((0..20).map(|n| (repeats * u64::from(n < passed), repeats)));
            assert!((with(1).low - with(50).low).abs() < 1e-12);
            assert!((with(1).high - with(50).high).abs() < 1e-12);
        }
    }

    #[test]
    fn one_capsule_says_little_however_often_it_is_tried() {
        let one = accuracy([(500, 1000)]);
        assert!(one.low < 0.06 && one.high > 0.94, "{one:?}");
    }

    #[test]
    fn the_interval_covers_the_truth_when_capsules_differ_in_difficulty() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let covers = |_: &u32| {
            let found = accuracy((0..45).map(|_| {
                // A uniform number's cube has a mean of a quarter.
                let chance = random.random::<f64>().powi(3);
                (
                    (0..9).filter(|_| random.random_bool(chance)).count() as u64,
                    9,
                )
            }));
            (found.low..=found.high).contains(&0.25)
        };
        let covered = (0..1000).filter(covers).count();
        assert!((935..=975).contains(&covered), "{covered} of 1000");
    }

    #[test]
    fn runs_that_never_differ_have_no_interval_and_no_evidence() {
        let same = Difference::paired(&[Change { sum: 0.0, tasks: 3 }; 5]).unwrap();
        assert_eq!((same.value, same.low, same.p_value), (0.0, None, 1.0));
        assert_eq!(Difference::paired(&[]), None);
    }
}
