//! Tokens, sessions and audits each rest on a secret that nobody can guess.

pub fn generate() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}
