//! Rounding, in decimal. A tie may go either way, since languages differ on that.

/// `digits` × 10^`place`, with as few digits as will name the float.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    place: i32,
}

/// Whether the answer is the reference rounded to three or more significant digits, or rounds to a
/// reference that has two or more. A whole reference is a count, and is exact.
pub fn agree(answer: f64, reference: f64) -> bool {
    let (Some(answer), Some(reference)) = (Decimal::of(answer), Decimal::of(reference)) else {
        return false;
    };
    if reference.place >= 0 {
        return false;
    }
    let significant = reference.digits.unsigned_abs().ilog10() as i32 + 1;
    let third_digit = reference.place + significant - 3;
    answer.is_within_half(reference, answer.place.min(third_digit))
        || significant >= 2 && answer.is_within_half(reference, reference.place)
}

impl Decimal {
    fn of(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (mantissa, exponent) = text.split_once('e')?;
        let decimals = mantissa
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len());
        Some(Self {
            digits: mantissa.replace('.', "").parse().ok()?,
            place: exponent.parse::<i32>().ok()? - decimals as i32,
        })
    }

    /// Whether the two differ by at most half of 10^`place`. Overflow means that they are far apart.
    fn is_within_half(self, other: Self, place: i32) -> bool {
        let half = Self {
            digits: 5,
            place: place - 1,
        };
        let unit = self.place.min(other.place).min(half.place);
        let scaled = |number: Self| {
            10_i128
                .checked_pow((number.place - unit) as u32)?
                .checked_mul(number.digits)
        };
        match (scaled(self), scaled(other), scaled(half)) {
            (Some(one), Some(other), Some(half)) => one.abs_diff(other) <= half as u128,
            _ => false,
        }
    }
}
