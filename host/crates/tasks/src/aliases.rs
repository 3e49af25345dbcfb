//! A question's other accepted answers, as a grader is told of them.

use std::collections::HashMap;
use std::sync::LazyLock;

use proctor_core::task::Capsule;
use serde_json::{Map, Value};

use crate::{References, published};

type ByQuestion = HashMap<String, Vec<Value>>;

/// The authors of v1.1 keep these in their grader, by capsule and question. They are answers, so
/// they are encrypted as v1's test set is.
static PUBLISHED: LazyLock<HashMap<String, ByQuestion>> = LazyLock::new(|| {
    let clear = published::decrypt(include_bytes!("published_aliases.json.gpg"));
    serde_json::from_slice(&clear.expect("the published passphrase")).expect("valid JSON")
});

impl References {
    /// Returns the JSON object that goes to a grader with the capsule's question at `index`.
    ///
    /// The published aliases have a key of their own, since they are no part of v1's rule.
    pub fn details(&self, capsule: &Capsule, index: usize) -> String {
        let published = PUBLISHED.get(&capsule.id);
        let published = published.and_then(|all| all.get(&capsule.questions[index]));
        // A variant whose answer has moved must not accept the old one.
        let has_moved =
            (self.published.as_ref()).is_some_and(|old| old[index] != self.answers[index]);
        let lists = [
            ("aliases", self.aliases.get(index)),
            ("published_aliases", published.filter(|_| !has_moved)),
        ];
        let details = lists.into_iter().filter_map(|(key, list)| {
            let list = list.filter(|list| !list.is_empty())?;
            Some((key.to_owned(), Value::from(list.clone())))
        });
        Value::from(Map::from_iter(details)).to_string()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_variant_keeps_the_published_aliases_only_while_its_answer_stays() {
        assert_eq!(PUBLISHED.values().map(HashMap::len).sum::<usize>(), 6);
        let (id, questions) = PUBLISHED.iter().next().unwrap();
        let question = questions.keys().next().unwrap();
        for (was, has_aliases) in [("same", true), ("other", false)] {
            let file = json!([{"capsule_id": id, "task_prompt": "", "results": [{question: "same"}],
                "variant": {"published": {question: [was]}}}]);
            let (capsule, references) =
                &crate::file::parse(file.to_string().as_bytes()).unwrap()[0];
            assert_eq!(references.details(capsule, 0) != "{}", has_aliases);
        }
    }
}
