# shellcheck shell=bash
# The script makes one small download, since Bioconductor redirects its old releases to a host that no setting names.
Rscript -e 'options(timeout = 10)' \
    -e 'packages <- contrib.url(tools:::.get_repositories()["BioCsoft", "URL"], "source")' \
    -e 'tryCatch(download.file(file.path(packages, "PACKAGES.gz"), tempfile(), quiet = TRUE), warning = function(why) { message(conditionMessage(why)); quit(status = 1) })'
