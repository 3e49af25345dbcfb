//! A budget bounds what a board's runs and audits cost its operator.

use anyhow::Result;

use super::settings::Budget;

/// Sums of cents are not exact.
const ROUNDING_USD: f64 = 1e-9;

impl Budget {
    pub fn is_set(&self) -> bool {
        self.total_usd.is_some() || self.monthly_usd.is_some() || self.approve_above_usd.is_some()
    }

    pub fn needs_approval(&self, most_usd: f64) -> bool {
        self.approve_above_usd
            .is_some_and(|free| most_usd > free + ROUNDING_USD)
    }

    /// `committed` sums this month, or all time, with the new `most_usd` in it. The inner error does
    /// not say what is left, which would give away the cost of secret runs.
    pub fn admit(
        &self,
        most_usd: f64,
        committed: impl Fn(bool) -> Result<f64>,
    ) -> Result<Result<(), String>> {
        for (budget, is_monthly, name) in [
            (self.total_usd, false, "budget"),
            (self.monthly_usd, true, "budget for this month"),
        ] {
            if let Some(budget) = budget.filter(|_| most_usd > 0.0)
                && committed(is_monthly)? > budget.0 + ROUNDING_USD
            {
                return Ok(Err(format!(
                    "this submission may cost the operator ${most_usd:.2}, which is more than is \
                     left of the board's {name}"
                )));
            }
        }
        Ok(Ok(()))
    }
}
