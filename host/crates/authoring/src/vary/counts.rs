//! Shortens loops a little: the way to move an answer that has neither data nor a seed behind it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// This matches an assignment or a named argument that says how often something is repeated.
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?imx)
        ( \b (?: n | num | max | total )? [_.]?
          (?: it | iters? | iterations | epochs? | runs | reps | repeats | repetitions | replicates
            | trials | sims? | simulations | boots? | resamples | permutations | generations )
          \ * (?: = | <- ) \ * )
        ( [1-9] \d{1,8} ) ( L? \ * (?: [,)\#;\r] | \\n | $ ) )";
    Regex::new(pattern).expect("a valid pattern")
});

/// Lowers each count by up to a fifth, but for those in `named`, which the task speaks of.
pub fn change(source: &str, named: &[f64], roll: impl Fn(&str) -> u64) -> String {
    let changed = COUNT.replace_all(source, |found: &Captures<'_>| {
        let (before, old, after) = (&found[1], &found[2], &found[3]);
        match old.parse::<u64>() {
            Ok(count) if !named.contains(&(count as f64)) => {
                format!("{before}{}{after}", count - 1 - roll(old) % (count / 5))
            }
            _ => found[0].to_owned(),
        }
    });
    changed.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counts_of_repetitions_that_the_task_does_not_name_change() {
        for source in [
            "MaxIt = 100\n",
            "n.boot <- 100L # slow",
            "fit(x, epochs=100)",
            "NUM_RUNS = 100",
        ] {
            assert_eq!(change(source, &[], |_| 26), source.replace("100", "93"));
            assert_eq!(change(source, &[100.0], |_| 26), source);
        }
        for source in [
            "width = 100",
            "split = 100",
            "epochs == 100",
            "runs = 100.5",
            "runs = 5",
        ] {
            assert_eq!(change(source, &[], |_| 26), source);
        }
    }
}
