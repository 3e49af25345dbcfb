//! The settings are the operator's TOML file. An unknown key is refused: it may be a misspelt
//! `private`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use proctor_attempt::bridge::Reach;
#[cfg(feature = "_schemas")]
use proctor_core::limits::{GIB, Limits};
use proctor_core::task::{Endpoint, Level};
use proctor_core::transcript::{Capability, Options};
use proctor_core::{storage, text, values};
use proctor_model::ModelName;
use proctor_run::VerifierMode;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

#[cfg(feature = "_schemas")]
use crate::limits;
use crate::limits::{SETTINGS_BYTES, SUBMISSIONS_PER_DAY, UNFINISHED_SUBMISSIONS};

pub const TITLE: &str = "Proctor";
const VERSION: u32 = 1;
const SAMPLE: &str = "[boards.sample]\ntitle = 'Sample tasks'\ntasks = 'sample'";

/// This TOML file defines a server's leaderboards. It is read at the start, its paths begin at its
/// folder, and an unknown key is refused.
#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "_schemas", schemars(extend("required" = ["boards"])))]
pub struct Settings {
    /// This is the version of the file's format.
    #[cfg_attr(feature = "_schemas", schemars(range(max = VERSION), extend("default" = VERSION)))]
    version: Option<u32>,
    /// This is the title of the server's pages.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = TITLE)))]
    pub title: Option<String>,
    /// This is the server's public address, with no path. Sign-in needs it, unless the server is
    /// only tried on loopback.
    pub url: Option<String>,
    /// This says who may submit. It is "approval" by default where there is a provider in
    /// `sign_in`, and otherwise "tokens".
    pub sign_up: Option<SignUp>,
    /// Each provider of sign-in has a table, by its label. Its callback is
    /// `URL/sign-in/LABEL/callback`.
    #[serde(default)]
    pub sign_in: BTreeMap<String, ProviderSettings>,
    /// This many attempts run at once for public boards, as many for private ones, and as many for
    /// audits. The default is what fits the machine. `--jobs` overrides it.
    pub jobs: Option<NonZeroUsize>,
    /// This bounds an upload, and can be no more than its default. A compressed bundle may unpack
    /// to four times this, up to 1 GiB.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = gibibytes(limits::UPLOAD_BYTES))))]
    pub upload_limit: Option<Size>,
    /// Each submitter has this many, refused ones included.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = limits::UPLOADS_PER_HOUR)))]
    pub uploads_per_hour: Option<NonZeroU32>,
    /// Each address has this many. Unless it is set, loopback has no limit.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = limits::REQUESTS_PER_MINUTE)))]
    pub requests_per_minute: Option<NonZeroU32>,
    /// The `X-Forwarded-For` of these IP addresses is believed, as loopback's is.
    #[serde(default)]
    pub proxies: Vec<IpAddr>,
    /// This names a file of models' prices, as `--prices` does.
    pub prices: Option<PathBuf>,
    /// Each model has a table, by the label under which boards offer it. Keys come from the
    /// server's environment.
    #[serde(default)]
    pub models: BTreeMap<String, ModelSettings>,
    /// Each board has a table, by its id. The id is part of its address, so it has up to 60
    /// letters, digits, `-`, `_` and `.`, and starts with a letter or digit.
    #[serde(default)]
    #[cfg_attr(feature = "_schemas", schemars(extend("minProperties" = 1)))]
    pub boards: BTreeMap<String, BoardSettings>,
    /// The file's relative paths start here.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The operator named no file.
    #[serde(skip)]
    pub is_default: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum SignUp {
    /// Anyone who signs in may submit. One person can have many accounts, so a server with a
    /// private board refuses this.
    Open,
    /// Those who sign in may submit once the operator approves them.
    Approval,
    /// Nobody signs in, and the operator issues every token.
    Tokens,
}

/// A provider with no `issuer` is GitHub.
#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    /// The page for signing in shows this. The default is the label, or "GitHub".
    pub title: Option<String>,
    /// This is the address of an OpenID Connect provider. GitHub has the label `github`, and no
    /// issuer.
    pub issuer: Option<String>,
    /// This is the address of a GitHub Enterprise server.
    pub github_url: Option<String>,
    /// The provider gave the board this id.
    pub client_id: String,
    /// This variable of the server's environment holds the client's secret.
    pub client_secret_variable: String,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// This is the model, as `PROVIDER/NAME`.
    #[cfg_attr(feature = "_schemas", schemars(with = "String"))]
    pub model: ModelName,
    /// This model reads figures. The default is `model`.
    #[cfg_attr(feature = "_schemas", schemars(with = "Option<String>"))]
    pub vision_model: Option<ModelName>,
    /// This address stands in for the provider's own. It is kept out of published runs.
    pub base_url: Option<String>,
    /// This is the same for the vision model. The default is `base_url`.
    pub vision_base_url: Option<String>,
    /// An agent may choose these by their aliases, as with `--extra-model`. Each stands for
    /// `PROVIDER/NAME`, which has this `base_url` if it is of the main model's provider, or for
    /// another table's label, which gives its `model` and `base_url`.
    #[serde(default)]
    pub extra_models: BTreeMap<String, String>,
    /// These are as for `--model-option`.
    #[serde(default, deserialize_with = "options")]
    #[cfg_attr(feature = "_schemas", schemars(with = "BTreeMap<String, serde_json::Value>", extend("default" = {})))]
    pub options: Options,
    /// This bounds the requests at once, as `--model-concurrency` does.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = proctor_model::limits::CONCURRENT_REQUESTS)))]
    pub concurrency: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BoardSettings {
    /// The title is plain text. The default is the board's id.
    pub title: Option<String>,
    /// This is plain text. It may hold links, bare or as `[words](address)`.
    #[serde(default)]
    pub description: String,
    /// A closed board takes no more submissions.
    #[serde(default)]
    pub closed: bool,

    /// This is the task set, as for `--tasks`. Capsules that are missing are fetched at the start.
    pub tasks: String,
    /// This is the folder of capsules, as for `--capsules`.
    pub capsules: Option<PathBuf>,
    /// This keeps the tasks at these levels. With none, the set's own levels are taken.
    #[serde(default, deserialize_with = "any_case")]
    pub levels: BTreeSet<Level>,
    /// This keeps the capsules with these ids. With none, all are taken.
    #[serde(default)]
    pub only: BTreeSet<String>,
    /// This keeps the capsules in this programming language.
    pub language: Option<String>,
    /// This keeps the capsules in this field of research.
    pub field: Option<String>,
    /// This leaves out the tasks that need a GPU.
    #[serde(default)]
    pub no_gpu: bool,
    /// Each task is attempted this many times.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = 1)))]
    pub repeats: Option<NonZeroU32>,

    /// This says where the tests of tasks in Harbor's format run.
    #[cfg_attr(feature = "_schemas", schemars(extend("enum" = ["sealed", "shared"], "default" = "sealed")))]
    pub verifier: Option<VerifierMode>,
    /// This maps an image that a task in Harbor's format names to a local one, as `--image-for`
    /// does.
    #[serde(default)]
    pub image_for: BTreeMap<String, String>,
    /// This is a built-in grader or a `.wasm` file. The default is the set's own.
    pub grader: Option<String>,
    /// The grader is given these options.
    #[serde(default, deserialize_with = "options")]
    #[cfg_attr(feature = "_schemas", schemars(with = "BTreeMap<String, serde_json::Value>", extend("default" = {})))]
    pub grader_options: Options,
    /// Every component is given these options.
    #[serde(default, deserialize_with = "options")]
    #[cfg_attr(feature = "_schemas", schemars(with = "BTreeMap<String, serde_json::Value>", extend("default" = {})))]
    pub agent_options: Options,
    /// A submitter chooses one of these. Each is a label in `models`, or `PROVIDER/NAME`. A model
    /// with no known price needs `limits.tokens`.
    #[serde(default)]
    pub models: Vec<String>,
    /// These named agents may be submitted. The default is all of them, if there is a model.
    pub agents: Option<Vec<String>>,
    /// This says whether a submitter may pay with their own key. It is "allowed" by default, but
    /// always "refused" on a private board or a cluster.
    pub own_key: Option<OwnKey>,

    /// This is the image for agents' commands, as for `--image`.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = proctor_sandbox::recipe::DEFAULT_IMAGE)))]
    pub image: Option<String>,
    /// This is the engine's runtime, such as "runsc", as for `--runtime`.
    pub runtime: Option<String>,
    /// This is as for `--network`, and by default goes by the level. Keep "public" for submitters
    /// whom you trust. A private or audited board has none.
    pub network: Option<Reach>,
    /// Containers may also reach these hosts.
    #[serde(default)]
    pub mirrors: BTreeSet<Endpoint>,
    /// Calls to these capabilities are denied, as with `--deny`.
    #[serde(default, deserialize_with = "any_case")]
    pub deny: BTreeSet<Capability>,
    /// The defaults are the paper's. A board can waive no limit.
    #[serde(default)]
    pub limits: LimitSettings,
    /// A retry after a fault or a restart, and a rerun by the operator, take nothing more from a
    /// quota. A cancelled submission gives its share back, unless a score of it was ever shown.
    #[serde(default)]
    pub quotas: Quotas,
    /// Until its verdict, a submission counts at the most that it can cost, and then at what was
    /// spent.
    #[serde(default)]
    pub budget: Budget,

    /// An audited board runs each scored agent again, on secret variants of the tasks that it
    /// passed.
    #[serde(default)]
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = false)))]
    pub audit: AuditSetting,
    /// A private board shows only a rounded accuracy and a cost band. A board of variants is always
    /// private.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = false)))]
    pub private: Option<bool>,
    /// A private board rounds accuracies to this many percentage points. It must divide 100.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = limits::ROUND_TO)))]
    pub round_to: Option<NonZeroU32>,
    /// On a private board, the bands of a whole run's cost meet at these sums, which must rise.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = limits::COST_BANDS_USD)))]
    pub cost_bands_usd: Option<Vec<Positive>>,
    /// On a private board this is each submission's slot in the timetable, by default the longest
    /// that a run can take. On a cluster, this or `jobs` must be set. On an audited board, a
    /// verdict is shown after a whole number of these.
    pub release_after: Option<Time>,
}

/// This says whether a submitter pays for the public run with a key of their own.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum OwnKey {
    Allowed,
    Required,
    Refused,
}

#[derive(PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = "audit is true, false or the path of a set of variants"
)]
pub enum AuditSetting {
    /// With true, the board makes its own variants.
    Own(bool),
    /// This names a set from `proctor tasks vary`.
    File(String),
}

impl Default for AuditSetting {
    fn default() -> Self {
        Self::Own(false)
    }
}

/// These bound what a whole board costs its operator.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Its runs and audits may cost this in all. A submission that might not fit is refused.
    pub total_usd: Option<Positive>,
    /// They may cost this in each calendar month of UTC.
    pub monthly_usd: Option<Positive>,
    /// A submission that may cost the operator more than this waits for approval. With 0, any that
    /// may cost anything does.
    #[serde(deserialize_with = "zero_or_more")]
    #[cfg_attr(feature = "_schemas", schemars(extend("type" = ["number", "string", "null"], "minimum" = 0)))]
    pub approve_above_usd: Option<f64>,
}

/// These limits hold for each attempt.
#[derive(Default, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LimitSettings {
    /// This bounds the time on the agent's clock. The default is "135m", or "45m" for a set of
    /// version 1.1.
    pub time: Option<Time>,
    /// This bounds the cost of model calls.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = Limits::default().cost_usd)))]
    pub cost_usd: Option<Positive>,
    /// This bounds the tokens of model calls. By default there is no limit.
    pub tokens: Option<NonZeroU64>,
    /// This bounds the containers' memory. The default is lowered to what the machine has.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = gibibytes(Limits::default().memory_bytes))))]
    pub memory: Option<Size>,
    /// This bounds the containers' processors. The default is lowered to what the machine has.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = Limits::default().cpus)))]
    pub cpus: Option<Positive>,
    /// This limit on the disk is soft: it is measured as the attempt goes.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = gibibytes(Limits::default().disk_bytes))))]
    pub disk: Option<Size>,
    /// This bounds the containers' processes.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = Limits::default().processes)))]
    pub processes: Option<NonZeroU32>,
    /// This bounds calls from the agent and requests from its container, together.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = Limits::default().calls)))]
    pub calls: Option<NonZeroU64>,
    /// This bounds the transcript, which is never cut.
    #[cfg_attr(feature = "_schemas", schemars(extend("default" = gibibytes(Limits::default().transcript_bytes))))]
    pub transcript: Option<Size>,
}

/// These quotas hold for each submitter, on one board.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// This bounds their submissions in all. By default there is no limit.
    pub submissions: Option<u32>,
    /// This bounds their submissions in any 24 hours.
    pub submissions_per_day: u32,
    /// This bounds their submissions that are unfinished at one time.
    pub unfinished: u32,
    /// This bounds what their runs cost. A run counts at the most that it can cost until it is
    /// scored, and then at its cost. By default there is no limit.
    pub spend_usd: Option<Positive>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            submissions: None,
            submissions_per_day: SUBMISSIONS_PER_DAY,
            unfinished: UNFINISHED_SUBMISSIONS,
            spend_usd: None,
        }
    }
}

impl Settings {
    /// With no file, there is one public board on the sample set.
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            let (sample, is_default) = (Self::parse(SAMPLE.as_bytes())?, true);
            return Ok(Self {
                is_default,
                ..sample
            });
        };
        let bytes = storage::read(path, SETTINGS_BYTES)?;
        let mut settings = Self::parse(&bytes).with_context(|| path.display().to_string())?;
        settings.folder = std::path::absolute(path)?.with_file_name("");
        Ok(settings)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let settings: Self = toml::from_str(&text::decode(bytes)?)?;
        ensure!(
            settings.version.is_none_or(|version| version <= VERSION),
            "this Proctor reads up to version {VERSION} of the file; upgrade Proctor"
        );
        ensure!(
            !settings.boards.is_empty(),
            "there is no board; add a table such as [boards.sample], with tasks = \"sample\""
        );
        Ok(settings)
    }

    /// Returns the file that `name` leads to from this file's folder, or else `name`, as a built-in's.
    pub fn locate(&self, name: &str, is_built_in: bool) -> String {
        if is_built_in {
            return name.to_owned();
        }
        self.folder.join(name).to_string_lossy().into_owned()
    }
}

/// This is a size such as "512m" or "16g", in powers of 1,024. A bare number is bytes.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "_schemas", schemars(with = "f64", extend("type" = ["number", "string"], "exclusiveMinimum" = 0)))]
pub struct Size(pub u64);

/// This is a time such as "90s", "135m" or "2h 15m". A bare number is seconds.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "_schemas", schemars(with = "f64", extend("type" = ["number", "string"], "exclusiveMinimum" = 0)))]
pub struct Time(pub Duration);

/// This is a number above zero. A file may put it in quotes.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "_schemas", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "_schemas", schemars(with = "f64", extend("type" = ["number", "string"], "exclusiveMinimum" = 0)))]
pub struct Positive(pub f64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        as_flag(reader, values::size).map(Self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        as_flag(reader, values::duration).map(Self)
    }
}

impl<'de> Deserialize<'de> for Positive {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        as_flag(reader, values::positive).map(Self)
    }
}

/// Reads a value, quoted or not, as the command line would.
fn as_flag<'de, D: Deserializer<'de>, T>(
    reader: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    parse(unquoted(toml::Value::deserialize(reader)?).trim()).map_err(D::Error::custom)
}

fn zero_or_more<'de, D: Deserializer<'de>>(reader: D) -> Result<Option<f64>, D::Error> {
    as_flag(reader, |text| match text.parse() == Ok(0.0) {
        true => Ok(Some(0.0)),
        false => values::positive(text).map(Some),
    })
}

/// Writes a default size for the schema, as the file would have it.
#[cfg(feature = "_schemas")]
fn gibibytes(bytes: u64) -> String {
    format!("{}g", bytes as f64 / GIB as f64)
}

fn unquoted(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        other => other.to_string(),
    }
}

/// Options are sorted by key, so that moving a line changes nothing.
fn options<'de, D: Deserializer<'de>>(reader: D) -> Result<Options, D::Error> {
    let table = BTreeMap::<String, toml::Value>::deserialize(reader)?;
    let option = |(key, value)| (key, unquoted(value).replace("\r\n", "\n"));
    Ok(table.into_iter().map(option).collect())
}

fn any_case<'de, D: Deserializer<'de>, T: ValueEnum + Ord>(
    reader: D,
) -> Result<BTreeSet<T>, D::Error> {
    let parse = |word: String| {
        T::from_str(word.trim(), true).map_err(|_| {
            let known = T::value_variants().iter().filter_map(T::to_possible_value);
            let known: Vec<_> = known.map(|value| value.get_name().to_owned()).collect();
            D::Error::custom(format!("{word:?} is not one of: {}", known.join(", ")))
        })
    };
    Vec::deserialize(reader)?.into_iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "[boards.a]\ntasks = 'sample'\nlevels = ['Hard', ' easy']\n\
                    limits = { time = 90, memory = '2G', cpus = '1.5' }\n";
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let files: [Vec<u8>; 3] = [text.into(), windows.into(), wide];
        for file in files {
            let board = &Settings::parse(&file).unwrap().boards["a"];
            assert_eq!(board.levels, [Level::Easy, Level::Hard].into());
            assert_eq!(board.limits.time.unwrap().0, Duration::from_secs(90));
            assert_eq!(board.limits.memory.unwrap().0, 2 << 30);
            assert_eq!(board.limits.cpus.unwrap().0, 1.5);
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for (line, cause) in [
            ("privat = true", "unknown field `privat`"),
            ("private = 'yes'", "expected a boolean"),
            ("levels = ['esy']", "not one of: easy, medium, hard"),
            ("limits.time = '0s'", "a time above zero"),
            ("limits.cost_usd = nan", "a number above zero"),
            ("quotas.spend_usd = '1,000'", "a number above zero"),
            ("repeats = 0", "nonzero"),
            ("audit = 1", "true, false or the path"),
            ("own_key = 'yes'", "`allowed`, `required`, `refused`"),
            ("budget.approve_above_usd = -1", "a number above zero"),
        ] {
            let file = format!("[boards.a]\ntasks = 'sample'\n{line}\n");
            let error = Settings::parse(file.as_bytes()).err().unwrap().to_string();
            assert!(error.contains(cause) && error.contains("line 3"), "{error}");
        }
    }
}
