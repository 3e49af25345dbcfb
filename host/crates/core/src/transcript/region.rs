//! A region is the part of a figure that an agent wants to see closely.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::failure::CallError;
use crate::limits::LEAST_REGION;

/// Each edge is a fraction of the figure's width or height, counted from its top left corner.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Region {
    pub const WHOLE: Self = Self {
        left: 0.0,
        top: 0.0,
        right: 1.0,
        bottom: 1.0,
    };

    pub fn check(&self) -> Result<(), CallError> {
        let spans = |from: f64, to: f64| 0.0 <= from && from + LEAST_REGION <= to && to <= 1.0;
        if spans(self.left, self.right) && spans(self.top, self.bottom) {
            return Ok(());
        }
        Err(CallError::Invalid(format!(
            "a region is left, top, right and bottom as fractions from 0 to 1, at least \
             {LEAST_REGION} apart: the top right quarter is 0.5, 0, 1, 0.5"
        )))
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let edges = [self.left, self.top, self.right, self.bottom];
        let [left, top, right, bottom] = edges.map(|edge| (edge * 1000.0).round() / 10.0);
        write!(f, "{left}–{right}% across, {top}–{bottom}% down")
    }
}
