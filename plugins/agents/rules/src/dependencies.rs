//! What to install when a script says that it lacks something.

use proctor_sdk::shell::quote;

/// Well-known modules whose packages go by another name.
const PACKAGES: [(&str, &str); 7] = [
    ("bs4", "beautifulsoup4"),
    ("cv2", "opencv-python-headless"),
    ("nbconvert", "nbconvert ipykernel"),
    ("PIL", "pillow"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
    ("yaml", "pyyaml"),
];

pub struct Installer {
    requirements: Option<String>,
    tried: Vec<String>,
}

impl Installer {
    pub fn new(paths: &[&str]) -> Self {
        let requirements = paths.iter().find(|path| path.ends_with("requirements.txt"));
        Self {
            requirements: requirements.map(|path| quote(path)),
            tried: Vec::new(),
        }
    }

    /// A command that may mend the failure that printed this, and has not been tried.
    pub fn remedy(&mut self, printed: &str) -> Option<String> {
        let command = if let Some(module) = name_after("No module named", printed) {
            let module = module.split('.').next().unwrap_or(module);
            let package = PACKAGES
                .iter()
                .find(|(name, _)| *name == module)
                .map_or(module, |(_, package)| package);
            match self.requirements.take() {
                Some(file) => format!("python -m pip install --quiet --requirement {file}"),
                None => format!("python -m pip install --quiet {package}"),
            }
        } else if let Some(package) = name_after("there is no package called", printed) {
            format!("Rscript -e 'install.packages(\"{package}\", quiet = TRUE)'")
        } else if printed.contains("pandoc version") {
            "apt-get update -qq && apt-get install -y -qq pandoc".into()
        } else {
            return None;
        };
        (!self.tried.contains(&command)).then(|| {
            self.tried.push(command.clone());
            command
        })
    }
}

/// The name, in quotes of any kind, after the last use of `phrase`. It is safe in a command.
fn name_after<'a>(phrase: &str, text: &'a str) -> Option<&'a str> {
    let rest = text
        .rsplit_once(phrase)?
        .1
        .trim_start_matches([' ', '\'', '"', '‘']);
    let mut names = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.');
    names.next().filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Installer;

    #[test]
    fn tries_the_requirements_and_then_each_missing_package_once() {
        let mut installer = Installer::new(&["fit.py", "requirements.txt"]);
        let python = "ModuleNotFoundError: No module named 'sklearn.svm'";
        assert!(
            installer
                .remedy(python)
                .unwrap()
                .ends_with("--requirement 'requirements.txt'")
        );
        assert!(installer.remedy(python).unwrap().ends_with(" scikit-learn"));
        assert_eq!(installer.remedy(python), None);
        let r = installer
            .remedy("Error: there is no package called ‘data.table’")
            .unwrap();
        assert!(r.contains("(\"data.table\","), "{r}");
        assert_eq!(installer.remedy("ZeroDivisionError"), None);
    }
}
