# shellcheck shell=bash
# The script prints the URLs that the image's package managers are set to use. It connects to nothing.
has() { command -v "$1" >/dev/null; }

if pip=$(command -v pip3 || command -v pip); then
    # The help shows the index in force, even where no file sets one.
    COLUMNS=1000 "$pip" download --help | grep -e '--index-url <'
    "$pip" config list | grep -E '(index-url|find-links)='
fi
if has apt-get; then
    apt-get update --print-uris | cut -d "'" -f 2 | sed -E 's|(//[^/]*)/.*|\1|' | sort -u
    grep -hs '^[^#]' /etc/apt/mirrors/*
fi
if conda=$(command -v conda || command -v mamba || command -v micromamba); then
    "$conda" info --json | sed -n '/"channels": \[$/,/^ *\]/p'
fi
if has Rscript; then
    Rscript -e 'cat(getOption("repos"), getOption("BioC_mirror"), sep = "\n")' \
        -e 'known <- tools:::.get_repositories()' \
        -e 'cat(known[startsWith(rownames(known), "BioC"), "URL"], sep = "\n")' \
        -e 'cat("\nbioconductor:", known["BioCsoft", "URL"], "\n")'
fi
true
