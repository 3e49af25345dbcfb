//! Every page of the leaderboard has the same frame.

use proctor_report::web::Frame;

use crate::server::Server;

pub fn frame(server: &Server) -> Frame {
    let has_several = server.site.boards.len() > 1;
    Frame {
        root: "/".to_owned(),
        site: server.site.title.clone(),
        home: "",
        links: Vec::from_iter(has_several.then_some(("Boards", ""))),
    }
}
