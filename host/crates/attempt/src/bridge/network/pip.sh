# shellcheck shell=bash
# The script makes one small download, since pip's index may serve its files from a host that no setting names.
if pip=$(command -v pip3 || command -v pip); then
    "$pip" download --quiet --disable-pip-version-check --no-cache-dir --retries 1 --timeout 5 \
        --no-deps --only-binary :all: --dest /tmp/download wheel
fi
