//! These agents are programs that a recipe installs. Their models are scripted, and show no skill.

mod flags;
mod programs;
mod recipes;
