//! Every page of the leaderboard has the same frame.

use proctor_report::web::Frame;

use crate::server::Server;

pub fn frame(server: &Server) -> Frame {
    let has_several = server.site.boards.len() > 1;
    let account = server
        .site
        .sign_in
        .is_offered()
        .then_some(("Account", "account"));
    Frame {
        root: "/".to_owned(),
        site: server.site.title.clone(),
        home: "",
        links: [has_several.then_some(("Boards", "")), account]
            .into_iter()
            .flatten()
            .collect(),
    }
}
