//! A range says which values are shown as darkest and brightest.
//!
//! Measurements seldom fill their type: a 12-bit camera writes 16 bits, and a mask holds 0 and 1.

use super::samples::Samples;

/// Values that take up less than this share of a range cannot be told apart in it.
const LEAST_SHARE: f64 = 0.25;
/// This share of the values, at each end, may be outliers such as hot pixels.
const OUTLIERS: f64 = 0.005;
/// About this many values are enough to find the percentiles.
const SURVEYED: usize = 100_000;
/// Maps mark a missing value with the largest number of their type, which is beyond this.
const LARGEST_MEASUREMENT: f64 = 1e30;

#[derive(Clone, Copy)]
pub struct Range {
    low: f64,
    high: f64,
}

impl Range {
    pub fn nominal(samples: &Samples) -> Self {
        let high = samples.full_scale();
        Self { low: 0.0, high }
    }

    /// This is the type's own range, unless the values of these bands would not be legible in it.
    pub fn fitting(samples: &Samples, bands: std::ops::Range<usize>, missing: f64) -> Self {
        let nominal = Self::nominal(samples);
        let Some((all, usual)) = survey(samples, bands.clone(), missing) else {
            return nominal;
        };
        let has_outliers = samples.bits > 8 && usual.span() < LEAST_SHARE * all.span();
        let used = match has_outliers && usual.span() > 0.0 {
            true => usual,
            false => all,
        };
        // Stretching a pale picture would change its colours, so only a dark one is stretched.
        let taken = if bands.len() > 1 {
            used.high
        } else {
            used.span()
        };
        let fits = used.low >= 0.0 && used.high <= nominal.high;
        match used.span() == 0.0 || (fits && taken >= LEAST_SHARE * nominal.high) {
            true => nominal,
            false => used,
        }
    }

    /// This is for alpha, which is opaque at its largest value.
    pub fn up_to_largest(samples: &Samples, band: usize) -> Option<Self> {
        let (Self { high, .. }, _) = survey(samples, band..band + 1, f64::NAN)?;
        (high > 0.0).then_some(Self { low: 0.0, high })
    }

    /// The result is from 0 to 1.
    pub fn place(self, value: f64) -> f64 {
        ((value - self.low) / self.span()).clamp(0.0, 1.0)
    }

    fn span(self) -> f64 {
        self.high - self.low
    }
}

pub fn is_measured(value: f64, missing: f64) -> bool {
    value.abs() < LARGEST_MEASUREMENT && value != missing
}

/// Returns the range of all the values and of all but the outliers, unless none is measured.
fn survey(
    samples: &Samples,
    bands: std::ops::Range<usize>,
    missing: f64,
) -> Option<(Range, Range)> {
    // An odd step does not keep to a few columns of the usual widths.
    let step = (samples.width * samples.height * bands.len() / SURVEYED) | 1;
    let (mut low, mut high, mut some, mut count) = (f64::MAX, f64::MIN, Vec::new(), 0);
    for y in 0..samples.height {
        for pixel in samples.row(y).chunks_exact(samples.bands) {
            for &value in &pixel[bands.clone()] {
                if is_measured(value, missing) {
                    (low, high) = (low.min(value), high.max(value));
                    if count % step == 0 {
                        some.push(value);
                    }
                    count += 1;
                }
            }
        }
    }
    let last = some.len().checked_sub(1)?;
    let outliers = (some.len() as f64 * OUTLIERS) as usize;
    let mut nth = |rank| *some.select_nth_unstable_by(rank, f64::total_cmp).1;
    let usual = Range {
        low: nth(outliers),
        high: nth(last - outliers),
    };
    Some((Range { low, high }, usual))
}
