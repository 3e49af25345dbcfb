//! An identity is a person as a provider vouches for them.

use crate::limits::LOGIN_CHARACTERS;

pub struct Identity {
    /// The operator calls the provider this.
    pub label: String,
    pub issuer: String,
    /// The issuer never gives this to anyone else.
    pub subject: String,
    /// The person may have chosen this.
    pub login: String,
}

impl Identity {
    /// Names the account for the public, with no e-mail address and no look-alike letter in it. A
    /// `number` above 1 tells it from another's.
    pub fn account_name(&self, number: u32) -> String {
        let login = self.login.split('@').next().unwrap_or_default();
        let words = login.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
        let mut name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        name.truncate(LOGIN_CHARACTERS);
        if name.is_empty() {
            name.push_str("user");
        }
        match number {
            1 => format!("{name}@{}", self.label),
            _ => format!("{name}~{number}@{}", self.label),
        }
    }
}

#[cfg(test)]
#[test]
fn a_login_cannot_pass_for_another_providers_or_show_an_address() {
    for (login, number, expected) in [
        ("octo-cat", 1, "octo-cat@lab"),
        ("octocat@github", 2, "octocat~2@lab"),
        ("Ada <b>L</b>\u{202e}~2", 1, "Ada-b-L-b-2@lab"),
        ("艾达", 1, "user@lab"),
    ] {
        let [label, issuer, subject, login] = ["lab", "", "", login].map(str::to_owned);
        let identity = Identity {
            label,
            issuer,
            subject,
            login,
        };
        assert_eq!(identity.account_name(number), expected);
    }
}
