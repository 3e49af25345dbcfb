//! The frame around every page.

use maud::{DOCTYPE, Markup, html};
use proctor_core::text;

use super::headers::POLICY;

/// This is what a site puts around a page.
#[derive(Clone, Debug)]
pub struct Frame {
    /// This is the way from the page to the site's top, which has the assets: `/`, `../` or
    /// nothing.
    pub root: String,
    /// These are the site's name, and where it leads from the top.
    pub site: String,
    pub home: &'static str,
    /// Each link in the header has a label, and a path from the top.
    pub links: Vec<(&'static str, &'static str)>,
}

impl Frame {
    pub fn page(&self, title: &str, body: Markup) -> Markup {
        self.live_page(title, false, body)
    }

    /// While it is `live`, the page fetches itself again every few seconds, and replaces each
    /// element with an `id` and a `data-live` attribute that has changed.
    pub fn live_page(&self, title: &str, live: bool, body: Markup) -> Markup {
        let root = &self.root;
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (text::one_line(title, 100)) " · " (self.site) }
                    link rel="stylesheet" href={(root) "style.css"};
                    link rel="icon" href={(root) "icon.svg"};
                    script defer src={(root) "page.js"} {}
                }
                body.live[live] {
                    header.site {
                        a.brand href={(root) (self.home)} {
                            img src={(root) "icon.svg"} alt="" width="22" height="22";
                            (self.site)
                        }
                        span.pulse { "Live" }
                        nav { @for (label, path) in &self.links { a href={(root) (path)} { (label) } } }
                    }
                    main { (body) }
                }
            }
        }
    }
}
