//! A pull uses what `docker login` or `podman login` stored.

use bollard::Docker;
use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError, DockerCredential};

use super::image_name::{self, DOCKER_HUB};

/// Docker keeps Docker Hub's credentials under this name.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";

/// This returns the credentials for an image's registry, if there are any.
pub async fn for_image(name: &str) -> Option<DockerCredentials> {
    let server = match image_name::registry(name) {
        DOCKER_HUB => DOCKER_HUB_SERVER.to_owned(),
        host => host.to_owned(),
    };
    // A credential helper is a program, which may take its time.
    let found = tokio::task::spawn_blocking(move || look_up(server));
    found.await.ok()?
}

fn look_up(server: String) -> Option<DockerCredentials> {
    let stored = docker_credential::get_credential(&server).or_else(|error| {
        // The error's own text may quote what a helper printed.
        if error == CredentialRetrievalError::HelperCommunicationError {
            tracing::warn!("cannot run the credential helper that Docker's config.json names");
        }
        docker_credential::get_podman_credential(&server)
    });
    let mut credentials = DockerCredentials {
        serveraddress: Some(server),
        ..Default::default()
    };
    match stored.ok()? {
        DockerCredential::IdentityToken(token) => credentials.identitytoken = Some(token),
        DockerCredential::UsernamePassword(name, password) => {
            (credentials.username, credentials.password) = (Some(name), Some(password));
        }
    }
    Some(credentials)
}

/// bollard writes credentials in standard Base64, and engines read only the alphabet for URLs.
pub fn with_url_alphabet(docker: Docker) -> Docker {
    docker.with_request_modifier(|mut request| {
        for name in ["x-registry-auth", "x-registry-config"] {
            if let Some(value) = request.headers_mut().get_mut(name)
                && let Ok(text) = value.to_str()
                && let Ok(mended) = text.replace('+', "-").replace('/', "_").parse()
            {
                *value = mended;
            }
        }
        request
    })
}
