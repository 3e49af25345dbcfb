# shellcheck shell=bash disable=SC2016,SC2043
# The persistent shell's loop. At each line on stdin it runs the command that waits in a file, saves
# its own state, and writes the command's number and exit code to stdout.
#
# The supervisor joins these lines into one, so that errors count lines from the command's first.
# A command may redefine anything, hence `builtin`.
builtin unset __proctor_driver;
__proctor_save='{
    builtin declare -p;
    builtin shopt -p extglob;
    builtin declare -f;
    builtin declare -Fx;
    builtin alias -p;
    builtin umask -p;
    builtin printf "builtin cd -- %q\n# saved\n" "${PWD-}";
} >|/dev/.proctor/state 2>/dev/null';
builtin source /dev/.proctor/restore >/dev/null </dev/null;
builtin trap '{ builtin set +eux; builtin eval "$__proctor_save"; } 2>/dev/null' EXIT;
while
    # Here, so that it follows even `continue 2`.
    __proctor_status=$?;
    builtin set +aefmtuvxCE +o pipefail;
    builtin trap - DEBUG ERR RETURN;
    builtin unset __proctor_command __proctor_once;
    [[ -z ${__proctor_id-} ]] || {
        builtin eval "$__proctor_save";
        builtin printf '\n%s %s\n' "$__proctor_id" "$__proctor_status";
    };
    __proctor_id='';
    TMOUT='' builtin read -r __proctor_once;
do
    # A line that a command forged finds the file empty.
    { IFS='' builtin read -r __proctor_id && IFS='' builtin read -r -d '' __proctor_command; } </dev/.proctor/command ||
        { __proctor_id=''; builtin continue; };
    builtin : >|/dev/.proctor/command;
    # A stray `break` ends here.
    for __proctor_once in 1; do
        builtin eval -- "$__proctor_command" </dev/null >/dev/.proctor/stdout 2>/dev/.proctor/stderr;
    done;
done
