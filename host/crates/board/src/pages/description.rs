//! A board's description is plain text, with links written bare or as `[words](address)`.

use std::sync::LazyLock;

use maud::{Markup, html};
use regex::Regex;

/// A bare address does not take the punctuation that ends its sentence.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"\[([^\]\n]+)\]\(((?:https?://|mailto:|/)[^\s)]*)\)|https?://[^\s<>"]*[^\s<>".,;:!?)]"#;
    Regex::new(pattern).expect("a valid pattern")
});

pub fn description(text: &str) -> Markup {
    let paragraphs = text.split("\n\n").map(str::trim);
    html! { @for paragraph in paragraphs.filter(|it| !it.is_empty()) { p { (linked(paragraph)) } } }
}

fn linked(text: &str) -> Markup {
    let (mut parts, mut done) = (Vec::new(), 0);
    for link in LINK.captures_iter(text) {
        let whole = link.get_match();
        let [words, address] = [1, 2].map(|group| link.get(group).unwrap_or(whole).as_str());
        parts.push(html! { (&text[done..whole.start()]) a href=(address) { (words) } });
        done = whole.end();
    }
    html! { @for part in parts { (part) } (&text[done..]) }
}

#[cfg(test)]
#[test]
fn only_addresses_become_markup() {
    let text =
        "See [<the> rules](https://a.invalid/?a&b), or (https://b.invalid/x).\n\n[x](javascript:1)";
    assert_eq!(
        description(text).0,
        "<p>See <a href=\"https://a.invalid/?a&amp;b\">&lt;the&gt; rules</a>, or (<a \
         href=\"https://b.invalid/x\">https://b.invalid/x</a>).</p><p>[x](javascript:1)</p>"
    );
}
