//! What to try when the provider refuses a request, and the host cannot tell why.
//!
//! Servers word their refusals as they please, so the loop reads none. It tries each remedy on a
//! copy of the conversation, those that lose least first, and keeps the copy that is accepted.

use super::history::{History, clip};

/// Most servers allow a reply this long, and it still has room for a script.
const SHORT_REPLY_TOKENS: u32 = 4096;
const SHORTEST_REPLY_TOKENS: u32 = 1024;
const REASON_BYTES: usize = 400;

#[derive(Clone, Copy)]
pub enum Remedy {
    /// Some servers refuse what the model wrote, which differs each time.
    AskAgain,
    /// At a temperature of zero it differs only if the conversation does.
    TellModel,
    LimitReply(u32),
    HalveOldTurns,
    DropOldTurns,
    CutLatestResults,
    TakeBackTurns(usize),
    StartOver,
}

impl Remedy {
    pub const IN_ORDER: [Self; 10] = [
        Self::AskAgain,
        Self::TellModel,
        Self::LimitReply(SHORT_REPLY_TOKENS),
        Self::HalveOldTurns,
        Self::DropOldTurns,
        Self::CutLatestResults,
        Self::LimitReply(SHORTEST_REPLY_TOKENS),
        Self::TakeBackTurns(1),
        Self::TakeBackTurns(2),
        Self::StartOver,
    ];

    /// Returns the conversation to try, or None if this remedy would change nothing in it.
    pub fn apply(self, refused: &History, reason: &str) -> Option<History> {
        let (mut history, reason) = (refused.clone(), clip(reason, REASON_BYTES));
        let applies = match self {
            Self::AskAgain => true,
            Self::TellModel => {
                history.remark(&format!(
                    "The provider refused the last request ({reason}). If your reply had a tool \
                     call, make it again, with a listed tool and with arguments in valid JSON."
                ));
                true
            }
            Self::LimitReply(tokens) => history.limit_reply(tokens),
            Self::HalveOldTurns => history.shrink_old_turns(history.size() / 2),
            Self::DropOldTurns => history.shrink_old_turns(0),
            Self::CutLatestResults => history.cut_latest_results(),
            Self::TakeBackTurns(turns) => {
                let had_enough = (0..turns).all(|_| history.take_back_turn());
                history.remark(&format!(
                    "Your last turn was removed because the provider refused it ({reason}). Its \
                     calls may have run. Go on in another way."
                ));
                had_enough
            }
            Self::StartOver => history.start_over() | history.limit_reply(SHORTEST_REPLY_TOKENS),
        };
        applies.then_some(history)
    }

    /// This completes a sentence in the log.
    pub fn describe(self) -> String {
        match self {
            Self::AskAgain => "asking again".into(),
            Self::TellModel => "telling the model of it".into(),
            Self::LimitReply(tokens) => format!("limiting the reply to {tokens} tokens"),
            Self::HalveOldTurns => "halving the conversation".into(),
            Self::DropOldTurns => "dropping all but the last turn".into(),
            Self::CutLatestResults => "cutting the latest results down".into(),
            Self::TakeBackTurns(1) => "taking back the last turn".into(),
            Self::TakeBackTurns(turns) => format!("taking back the last {turns} turns"),
            Self::StartOver => "dropping every turn".into(),
        }
    }
}
