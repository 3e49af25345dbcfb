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
use proctor_core::task::{Endpoint, Level};
use proctor_core::transcript::{Capability, Options};
use proctor_core::{storage, text, values};
use proctor_model::ModelName;
use proctor_run::VerifierMode;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::limits::{SETTINGS_BYTES, SUBMISSIONS_PER_DAY, UNFINISHED_SUBMISSIONS};

const VERSION: u32 = 1;
const SAMPLE: &str = "[boards.sample]\ntitle = 'Sample tasks'\ntasks = 'sample'";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: Option<u32>,
    pub title: Option<String>,
    pub url: Option<String>,
    pub sign_up: Option<SignUp>,
    #[serde(default)]
    pub sign_in: BTreeMap<String, ProviderSettings>,
    pub jobs: Option<NonZeroUsize>,
    pub upload_limit: Option<Size>,
    pub uploads_per_hour: Option<NonZeroU32>,
    pub requests_per_minute: Option<NonZeroU32>,
    #[serde(default)]
    pub proxies: Vec<IpAddr>,
    pub prices: Option<PathBuf>,
    #[serde(default)]
    pub models: BTreeMap<String, ModelSettings>,
    #[serde(default)]
    pub boards: BTreeMap<String, BoardSettings>,
    /// The file's relative paths start here.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The operator named no file.
    #[serde(skip)]
    pub is_default: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SignUp {
    Open,
    Approval,
    /// Nobody signs in, and the operator issues every token.
    Tokens,
}

/// A provider with no `issuer` is GitHub.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub title: Option<String>,
    pub issuer: Option<String>,
    pub github_url: Option<String>,
    pub client_id: String,
    pub client_secret_variable: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub model: ModelName,
    pub vision_model: Option<ModelName>,
    pub base_url: Option<String>,
    pub vision_base_url: Option<String>,
    /// Each alias stands for another table's label, or for `PROVIDER/NAME`.
    #[serde(default)]
    pub extra_models: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "options")]
    pub options: Options,
    pub concurrency: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoardSettings {
    pub title: Option<String>,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub closed: bool,

    pub tasks: String,
    pub capsules: Option<PathBuf>,
    #[serde(default, deserialize_with = "any_case")]
    pub levels: BTreeSet<Level>,
    #[serde(default)]
    pub only: BTreeSet<String>,
    pub language: Option<String>,
    pub field: Option<String>,
    #[serde(default)]
    pub no_gpu: bool,
    pub repeats: Option<NonZeroU32>,

    pub verifier: Option<VerifierMode>,
    #[serde(default)]
    pub image_for: BTreeMap<String, String>,
    pub grader: Option<String>,
    #[serde(default, deserialize_with = "options")]
    pub grader_options: Options,
    #[serde(default, deserialize_with = "options")]
    pub agent_options: Options,
    #[serde(default)]
    pub models: Vec<String>,
    pub agents: Option<Vec<String>>,
    pub own_key: Option<OwnKey>,

    pub image: Option<String>,
    pub runtime: Option<String>,
    pub network: Option<Reach>,
    #[serde(default)]
    pub mirrors: BTreeSet<Endpoint>,
    #[serde(default, deserialize_with = "any_case")]
    pub deny: BTreeSet<Capability>,
    #[serde(default)]
    pub limits: LimitSettings,
    #[serde(default)]
    pub quotas: Quotas,
    #[serde(default)]
    pub budget: Budget,

    #[serde(default)]
    pub audit: AuditSetting,
    pub private: Option<bool>,
    pub round_to: Option<NonZeroU32>,
    pub cost_bands_usd: Option<Vec<Positive>>,
    pub release_after: Option<Time>,
}

/// This says whether a submitter pays for the public run with a key of their own.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OwnKey {
    Allowed,
    Required,
    Refused,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(
    untagged,
    expecting = "audit is true, false or the path of a set of variants"
)]
pub enum AuditSetting {
    /// The board makes its own variants, or has no audit.
    Own(bool),
    File(String),
}

impl Default for AuditSetting {
    fn default() -> Self {
        Self::Own(false)
    }
}

/// These bound what a whole board costs its operator.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub total_usd: Option<Positive>,
    pub monthly_usd: Option<Positive>,
    #[serde(deserialize_with = "zero_or_more")]
    pub approve_above_usd: Option<f64>,
}

/// These limits hold for each attempt.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitSettings {
    pub time: Option<Time>,
    pub cost_usd: Option<Positive>,
    pub tokens: Option<NonZeroU64>,
    pub memory: Option<Size>,
    pub cpus: Option<Positive>,
    pub disk: Option<Size>,
    pub processes: Option<NonZeroU32>,
    pub calls: Option<NonZeroU64>,
    pub transcript: Option<Size>,
}

/// These quotas hold for each submitter, on one board.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    pub submissions: Option<u32>,
    pub submissions_per_day: u32,
    pub unfinished: u32,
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

#[derive(Clone, Copy)]
pub struct Size(pub u64);

#[derive(Clone, Copy)]
pub struct Time(pub Duration);

#[derive(Clone, Copy, Serialize)]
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
