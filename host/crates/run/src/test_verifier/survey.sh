# shellcheck shell=bash
# Prints where the pristine image finds its programs and libraries. Each line is a kind and a value.
say() {
    local kind=$1
    shift
    (($# == 0)) || printf "$kind %s\\n" "$@"
}
# A change is seen at the real path, and a link could also be put on the way there.
places() {
    local kind=$1 paths real
    IFS=: read -ra paths <<<"$2"
    mapfile -t real < <(realpath -m -- "${paths[@]}" 2>/dev/null)
    say "$kind" "${paths[@]}" "${real[@]}"
}
shopt -s nullglob

say home "$HOME"
places workdir "$PWD"
places programs "$PATH:$HOME/.local/bin:$HOME/.cargo/bin:$HOME/bin"
places libraries "${LD_LIBRARY_PATH-}:${R_LIBS-}:${R_LIBS_USER-}:${NODE_PATH-}:${PERL5LIB-}"
places hook "${BASH_ENV-}:${ENV-}:${PYTHONSTARTUP-}:${LD_PRELOAD-}:${R_PROFILE-}:${R_PROFILE_USER-}"

IFS=: read -ra folders <<<"$PATH"
for folder in "${folders[@]}"; do
    [[ $folder == /?* ]] || continue
    programs=("$folder"/*)
    say program "${programs[@]##*/}"
    mapfile -t targets < <(find "$folder" -maxdepth 1 -type l -exec realpath -m -- {} + 2>/dev/null | grep -v '^/usr/')
    say target "${targets[@]}"
done

libraries=({,/usr,/usr/local}/lib{,64,/*-linux-*}/*.so* {/usr,/usr/local}/lib/R/{,site-}library/*)
say library "${libraries[@]##*/}"

for python in python3 python; do
    [[ $python == python && $(type -P python) -ef $(type -P python3) ]] || "$python" -B -c '
import os, site, sys
for folder in sys.path + [site.getusersitepackages()]:
    for form in set([folder, os.path.realpath(folder)]) if folder else []:
        print("modules " + form)
for name in list(sys.builtin_module_names) + list(getattr(sys, "stdlib_module_names", [])):
    print("module " + name)
'
done
echo 'end .'
