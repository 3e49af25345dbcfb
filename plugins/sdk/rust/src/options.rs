use std::fmt::Display;
use std::str::FromStr;

/// Settings from `--agent-option KEY=VALUE` or `--grader-option KEY=VALUE`.
#[derive(Clone, Debug, Default)]
pub struct Options(pub Vec<(String, String)>);

impl Options {
    /// The last value given for `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == key)?;
        Some(value)
    }

    /// The value of `key` as a number or the like, or an error that names the option.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>, String> {
        let parse = |value: &str| {
            value
                .parse()
                .map_err(|error| format!("the option `{key}` cannot be {value:?}: {error}"))
        };
        self.get(key).map(parse).transpose()
    }

    /// Refuses any other key, so that a misspelt option is not silently ignored.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), String> {
        let Some((key, _)) = self.0.iter().find(|(key, _)| !known.contains(&&**key)) else {
            return Ok(());
        };
        let known = match known {
            [] => "none".into(),
            keys => keys.join(", "),
        };
        Err(format!("unknown option `{key}`: this plugin takes {known}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_wins_and_mistakes_are_named() {
        let pairs = [("steps", "1"), ("steps", "2"), ("time", "soon")];
        let options = Options(pairs.map(|(key, value)| (key.into(), value.into())).into());
        assert_eq!(options.parse("steps"), Ok(Some(2)));
        assert_eq!(options.parse::<u32>("absent"), Ok(None));
        assert!(options.parse::<u32>("time").unwrap_err().contains("`time`"));
        assert_eq!(options.allow_only(&["steps", "time"]), Ok(()));
        assert!(
            options
                .allow_only(&["steps"])
                .unwrap_err()
                .contains("`time`")
        );
    }
}
