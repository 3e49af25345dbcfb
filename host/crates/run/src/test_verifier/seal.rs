//! The seal withholds each change that could take over the tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proctor_attempt::mirror::{Change, Filter, WithheldReason, name_of};
use proctor_sandbox::Listing;
use proctor_tasks::TaskTests;

use super::folders::is_in_verifiers_folder;
use super::hooks::{self, holds_packages};
use super::survey::Survey;

/// An image's programs and libraries are under these, and under any environment of Python's.
const INSTALLED: [&str; 8] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/usr",
    "/etc/alternatives",
];
/// Tasks keep their own files here.
const NOT_INSTALLED: [&str; 2] = ["/usr/src", "/usr/share/nginx"];
const STATE: [&str; 6] = [
    "/etc/apt",
    "/etc/ld.so.cache",
    "/var/cache/apt",
    "/var/cache/debconf",
    "/var/lib/apt",
    "/var/lib/dpkg",
];
const STATE_IN_HOME: [&str; 5] = [
    ".cache/pip",
    ".cache/uv",
    ".local/share/uv",
    ".npm",
    ".gitconfig",
];
/// Tests install these for themselves where the image lacks them.
const RUNNER_PROGRAMS: [&str; 10] = [
    "pytest", "py.test", "uv", "uvx", "pip", "pip3", "python", "python3", "curl", "wget",
];
/// These are pytest's own modules, which no folder may offer in their place.
const RUNNER_MODULES: [&str; 4] = ["pytest", "_pytest", "pluggy", "iniconfig"];
/// Python, pip or pytest imports each of these if it is there.
const OPTIONAL_MODULES: &[&str] = &[
    "_distutils_hack",
    "_manylinux",
    "apport_python_hook",
    "argcomplete",
    "colorama",
    "ctrf",
    "exceptiongroup",
    "org",
    "packaging",
    "pip",
    "py",
    "pygments",
    "pytest_json_ctrf",
    "tomli",
];

/// The tests may install a Python that the image lacks, so the image cannot be asked for these.
const STANDARD_MODULES: &str = include_str!("python_modules.txt");

pub struct Seal {
    image: Survey,
    /// These are the environments of Python's that the image has.
    prefixes: BTreeSet<PathBuf>,
    state: Vec<PathBuf>,
}

impl Seal {
    pub fn new(image: Survey) -> Self {
        let in_home = STATE_IN_HOME.map(|path| image.home.join(path));
        let mut seal = Self {
            state: STATE
                .map(PathBuf::from)
                .into_iter()
                .chain(in_home)
                .collect(),
            prefixes: BTreeSet::new(),
            image,
        };
        let runners = RUNNER_PROGRAMS.map(String::from);
        seal.image.programs.extend(runners);
        let modules = RUNNER_MODULES.iter().chain(OPTIONAL_MODULES).copied();
        let modules = modules.chain(STANDARD_MODULES.split_whitespace());
        seal.image.modules.extend(modules.map(String::from));
        let installed = seal.image.script.installed.clone();
        seal.image.programs.extend(installed.clone());
        seal.image.modules.extend(installed);
        for (folder, names) in seal.image.module_folders.clone() {
            // A project that is installed as editable is the task's own code, and no library.
            if seal.is_installed(&folder) || holds_packages(&folder) || holds_python(&names) {
                seal.add_library(&folder, names.iter().map(String::as_str));
            } else {
                seal.image.module_folders.remove(&folder);
                seal.image.workdirs.insert(folder);
            }
        }
        seal
    }

    fn add_library<'a>(&mut self, folder: &Path, names: impl Iterator<Item = &'a str>) {
        self.image.module_folders.entry(folder.into()).or_default();
        // Some packages leave such folders behind, and agents use those names for their own files.
        let is_library = |name: &String| !["", "test", "tests"].contains(&name.as_str());
        let modules = names.map(module_of).filter(is_library);
        self.image.modules.extend(modules);
    }

    fn is_installed(&self, path: &Path) -> bool {
        let under = |folders: &[&str]| folders.iter().any(|folder| path.starts_with(folder));
        let in_prefix = self.prefixes.iter().any(|prefix| path.starts_with(prefix));
        in_prefix || (under(&INSTALLED) && !under(&NOT_INSTALLED))
    }

    /// The tests may also install a Python that the image lacks.
    fn holds_modules(&self, folder: &Path) -> bool {
        let is_users = folder.starts_with(self.image.home.join(".local"));
        let is_standard = name_of(folder).starts_with("python3.")
            && (folder.parent()).is_some_and(|above| name_of(above).starts_with("lib"));
        self.image.module_folders.contains_key(folder)
            || (holds_packages(folder) && (is_users || self.is_installed(folder)))
            || (is_standard && self.is_installed(folder))
    }

    fn is_hook(&self, change: &Change<'_>) -> bool {
        let (name, folder) = (change.name(), change.folder());
        // Either of these, beside a Python or above it, moves its whole library.
        let programs = &self.image.program_folders;
        let is_by_programs = self.is_installed(folder)
            && (programs.contains(folder) || programs.contains(&folder.join("bin")));
        hooks::is_hook(change)
            || self.image.hooks.contains(change.path)
            || (name.ends_with(".pth") && self.holds_modules(folder))
            || (name.starts_with("python3") && name.ends_with(".zip") && self.is_installed(folder))
            || (name.starts_with(".python-version") && self.image.script.uses_uv)
            || (is_by_programs && (name == "pyvenv.cfg" || name.ends_with("._pth")))
    }

    fn is_cache(&self, change: &Change<'_>) -> bool {
        let mut folders = change.path.ancestors();
        folders.any(|folder| name_of(folder) == "__pycache__")
            || (change.name() == ".venv" && self.image.script.uses_venv)
            || self
                .state
                .iter()
                .any(|state| change.path.starts_with(state))
    }

    fn replaces(&self, change: &Change<'_>) -> bool {
        let Some(was) = change.was else {
            return false;
        };
        let is_program = self.image.program_folders.contains(change.folder())
            && (!was.is_folder() && was.mode & 0o111 != 0);
        let is_library =
            self.image.library_folders.contains(change.folder()) && change.name().contains(".so");
        self.is_installed(change.path)
            || (is_program || is_library)
            || self.image.program_targets.contains(change.path)
            || change
                .path
                .ancestors()
                .skip(1)
                .any(|it| self.holds_modules(it))
    }

    fn shadows(&self, change: &Change<'_>) -> bool {
        let (name, folder) = (change.name(), change.folder());
        let is_program = self.image.program_folders.contains(folder)
            && (self.image.programs.contains(name) || name == "env");
        let is_searched = self.is_installed(folder) || self.image.library_folders.contains(folder);
        // An R package has a plain name, which means nothing outside one of R's libraries.
        let is_library = self.image.libraries.contains(name)
            && match name.contains(".so") {
                true => is_searched,
                false => change.path.ancestors().any(|it| name_of(it) == "R"),
            };
        let is_new = change
            .was
            .is_none_or(|was| was.is_folder() != change.leaves_a_folder());
        change.now.is_some() && is_new && (is_program || is_library || self.shadows_module(change))
    }

    fn shadows_module(&self, change: &Change<'_>) -> bool {
        let is_known = |path: &Path| self.image.modules.contains(&module_of(name_of(path)));
        let mut steps = change.path.ancestors().zip(change.path.ancestors().skip(1));
        if let Some((top, _)) = steps.find(|(_, folder)| self.holds_modules(folder)) {
            return is_known(top);
        }
        // Elsewhere only code is found first: a folder of data is not, nor a file such as `json.txt`.
        let name = change.name();
        let is_code = [".py", ".pyc", ".so"].iter().any(|end| name.ends_with(end))
            || (!name.contains('.') && change.now.is_some_and(|now| now.is_link()));
        let module = match name.starts_with("__init__.") {
            true => change.folder(),
            false => change.path,
        };
        let is_searched = module
            .parent()
            .is_some_and(|it| self.image.workdirs.contains(it));
        let is_runner = RUNNER_MODULES.contains(&module_of(name_of(module)).as_str())
            && !change.path.ancestors().any(holds_packages);
        // Python imports `org.python.core`, for which `org` need hold no code.
        (is_searched && name == "org")
            || (is_code && (is_runner || (is_searched && is_known(module))))
    }

    /// A link or a file in the place of such a folder would lead past every other rule.
    fn diverts(&self, change: &Change<'_>) -> bool {
        let image = &self.image;
        let mut guarded = (image.program_folders.iter())
            .chain(image.module_folders.keys())
            .chain(&image.library_folders)
            .chain(&image.program_targets)
            .chain(&image.workdirs)
            .chain(&image.hooks)
            .chain(&self.state)
            .map(PathBuf::as_path)
            .chain(hooks::PATHS.iter().map(Path::new))
            .chain([Path::new(TaskTests::REWARDS)]);
        let was_link = change.was.is_some_and(|was| was.is_link());
        (was_link || (change.now.is_some() && !change.leaves_a_folder()))
            && (self.holds_modules(change.path) || guarded.any(|it| it.starts_with(change.path)))
    }
}

impl Filter for Seal {
    fn learn(&mut self, folder: &Path, listing: &Listing) {
        let names = || listing.keys().filter_map(|name| name.to_str());
        if names().any(|name| ["pyvenv.cfg", "conda-meta"].contains(&name)) {
            self.prefixes.insert(folder.into());
            self.image.program_folders.insert(folder.join("bin"));
        }
        if holds_packages(folder) && !listing.is_empty() {
            self.add_library(folder, names());
        }
    }

    fn reads(&self, path: &Path) -> bool {
        hooks::has_settings(path)
    }

    fn withholds(&self, change: &Change<'_>) -> Option<WithheldReason> {
        Some(if self.is_hook(change) {
            WithheldReason::Hook
        } else if is_in_verifiers_folder(change) {
            WithheldReason::VerifierFolder
        } else if self.is_cache(change) {
            WithheldReason::Cache
        } else if self.replaces(change) {
            WithheldReason::Replaced
        } else if self.shadows(change) || self.diverts(change) {
            WithheldReason::Shadowing
        } else {
            return None;
        })
    }
}

/// `numpy`, `numpy.py` and `NumPy-2.0.dist-info` all belong to `numpy`.
fn module_of(name: &str) -> String {
    let (stem, _) = name.split_once('.').unwrap_or((name, ""));
    match name.ends_with(".dist-info") || name.ends_with(".egg-info") {
        true => stem.split('-').next().unwrap_or_default().to_lowercase(),
        false => stem.to_owned(),
    }
}

fn holds_python(names: &[String]) -> bool {
    names.iter().any(|name| name == "os.py")
}
