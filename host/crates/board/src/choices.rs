//! A submitter's choices are checked against the board before any upload is read.

use proctor_model::ApiKey;
use serde::Deserialize;
use url::Url;

use super::board::Board;
use super::names::check_name;
use super::offers::NO_MODEL;
use super::problem::Problem;
use super::settings::OwnKey;
use crate::limits::{KEY_BYTES, LINK_CHARACTERS};

/// Anything else, such as a limit, is the operator's to decide, and is refused rather than ignored.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestedChoices {
    pub name: String,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub organisation: Option<String>,
    pub source: Option<String>,
    /// An address is logged on its way, so a key is never part of one.
    #[serde(skip)]
    pub key: Option<String>,
}

pub struct Choices {
    pub name: String,
    pub model: Option<String>,
    pub agent: Option<String>,
    pub organisation: Option<String>,
    pub source: Option<String>,
    pub key: Option<String>,
    /// The run can cost the operator at most this.
    pub reserved_usd: f64,
    pub audit_reserved_usd: f64,
}

impl Choices {
    pub fn check(board: &Board, requested: &RequestedChoices) -> Result<Self, Problem> {
        let name = check_name(&requested.name).map_err(Problem::invalid)?;
        let model = choose_model(board, given(&requested.model))?;
        let agent = given(&requested.agent).map(|agent| check_agent(board, agent, model));
        let organisation = given(&requested.organisation).map(check_name).transpose();
        let organisation =
            organisation.map_err(|flaw| Problem::invalid(format!("organisation: {flaw}")))?;
        let key = check_key(board, model, given(&requested.key))?;
        Ok(Self {
            name: name.to_owned(),
            model: model.map(str::to_owned),
            agent: agent.transpose()?,
            organisation: organisation.map(str::to_owned),
            source: given(&requested.source).map(check_link).transpose()?,
            reserved_usd: board.reserve_usd(model.filter(|_| key.is_none())),
            audit_reserved_usd: board.audit_reserve_usd(model),
            key,
        })
    }

    pub fn most_cost_usd(&self) -> f64 {
        self.reserved_usd + self.audit_reserved_usd
    }
}

/// A form sends its blank fields too.
fn given(field: &Option<String>) -> Option<&str> {
    field
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

/// A board with several models makes the submitter choose, rather than spend a quota on a guess.
fn choose_model<'a>(board: &'a Board, requested: Option<&str>) -> Result<Option<&'a str>, Problem> {
    let offer = match (requested, &board.offers[..]) {
        (Some(NO_MODEL), _) | (None, []) => return Ok(None),
        (None, [only]) => Some(only),
        (requested, _) => requested.and_then(|label| board.offer(label)),
    };
    offer
        .map(|offer| Some(offer.label.as_str()))
        .ok_or_else(|| {
            let labels = board.offers.iter().map(|offer| offer.label.as_str());
            let labels = Vec::from_iter(labels.chain([NO_MODEL])).join(", ");
            Problem::invalid(format!("choose a model that this board allows: {labels}"))
        })
}

fn check_agent(board: &Board, agent: &str, model: Option<&str>) -> Result<String, Problem> {
    let flaw = if board.agents.is_empty() {
        "this board takes no named agent; send a component or a bundle".to_owned()
    } else if !board.agents.iter().any(|allowed| allowed == agent) {
        format!(
            "choose an agent that this board allows: {}",
            board.agents.join(", ")
        )
    } else if model.is_none() {
        format!("{agent} needs a model; choose one of the board's")
    } else {
        return Ok(agent.to_owned());
    };
    Err(Problem::invalid(flaw))
}

fn check_key(
    board: &Board,
    model: Option<&str>,
    key: Option<&str>,
) -> Result<Option<String>, Problem> {
    let flaw = match (key, model) {
        (None, Some(_)) if board.own_key == OwnKey::Required => {
            "on this board you pay for the model; send your own API key with the submission"
        }
        (None, _) => return Ok(None),
        (Some(_), _) if board.is_private() => {
            "a private board takes no key of yours, since you could read its tasks at the provider; \
             leave the key out"
        }
        (Some(_), None) => "a run with no model needs no key; leave it out",
        (Some(_), Some(label)) if !board.takes_own_key(label) => {
            "this board takes no key of yours for that model; leave the key out"
        }
        (Some(key), _) if key.len() > KEY_BYTES || key.parse::<ApiKey>().is_err() => {
            "the API key has a space or other stray text in it; copy it again"
        }
        (Some(key), _) => return Ok(Some(key.to_owned())),
    };
    Err(Problem::invalid(flaw))
}

/// Any other scheme could run a script, and a user's name can make a host look like another.
fn check_link(link: &str) -> Result<String, Problem> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password()) == ("", None)
            && url.as_str().len() <= LINK_CHARACTERS
    };
    let url = Url::parse(link).ok().filter(is_plain).map(String::from);
    url.ok_or_else(|| {
        Problem::invalid(format!(
            "the source is a link that starts with https://, of up to {LINK_CHARACTERS} characters"
        ))
    })
}
