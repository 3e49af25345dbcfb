//! Changes the literals that seed a program's randomness.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// This matches a call, an assignment, a setting, a flag, or the default of an argument that is
/// about a seed.
static SEED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix)
        ( \b (?: (?:\w+_|random|rng|set)? seed (?:_?(?:all|everything|value|val|number|num|global|base))?
               | random_state | RandomState | default_rng | PRNGKey | (?-i:Random) )
          \\?["']? (?: \ * : \ * int )? \ * (?: \( \s* | = | <- | : ) \ *
        | --(?:\w+[-_])?seed \ + (?: \\ \r? \n \s* )?
        | --(?:\w+[-_])?seed \\?["'] (?: [^()] | \( [^()]* \) )*? \b default \s* = \s* )
        ( \d+ ) ( L?\b [.]? )"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// `replace` gives equal literals one new value, so that what shared a seed still does. It gives
/// None for one that stays.
pub fn change(source: &str, mut replace: impl FnMut(&str) -> Option<u64>) -> String {
    let changed = SEED.replace_all(source, |found: &Captures<'_>| {
        let (before, old, after) = (&found[1], &found[2], &found[3]);
        let Some(roll) = (!after.ends_with('.')).then(|| replace(old)).flatten() else {
            return found[0].to_owned();
        };
        // The new seed is of a like length, and within what R and NumPy take.
        let low = 10u64.pow(old.len().clamp(3, 9) as u32 - 1);
        let mut new = low + roll % (9 * low - 1);
        new += u64::from(new.to_string() == old);
        format!("{before}{new}{after}")
    });
    changed.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_change_however_they_are_given() {
        for source in [
            "set.seed(42)",
            "set.seed(seed = 42L)",
            "seed <- 42",
            "SEED_GLOBAL = 42",
            "np.random.seed(42)",
            "torch.cuda.manual_seed_all(42)",
            "RANDOM_SEED: int = 42",
            "split(x, random_state=42)",
            "rng = default_rng(42)",
            "random.Random(42)",
            r#"{"seed": 42}"#,
            "python train.py --seed 42",
            "add_argument('--seed', type=int, default=42)",
            "add_argument(\n    '--seed',\n    help='a seed (any)',\n    default=42,\n)",
            "set.seed(\n  42\n)",
            "python train.py --seed \\\n  42",
        ] {
            assert_eq!(change(source, |_| Some(7)), source.replace("42", "107"));
        }
    }

    #[test]
    fn other_numbers_stay() {
        for source in [
            "seeds = 42",
            "seedlings <- 42",
            "seed_weight = 42",
            "seed = 0.42",
            "np.random.random(42)",
            "x = 42",
            "add_argument('--seed')\nadd_argument('--size', default=42)",
        ] {
            assert_eq!(change(source, |_| Some(7)), source);
        }
    }
}
