# shellcheck shell=bash
# What a session's shell runs. It is sent as one line without these comments, so that bash's messages
# count each command's own lines. Hence a semicolon ends every statement.

# Requests arrive on 96 and reports leave on 97. Commands write both streams to 98, which was standard
# error. The script itself now ends, so a command that throws bash out of the loop below, as
# `break 2` and `shift 1 2` do, ends the shell and cannot leave it waiting.
exec 96<&0 97>&1 98>&2 </dev/null 1>&2;

# Three fields, each ended by a NUL: the status, the quoted directory, and commands that restore the
# rest. Each shell has a proxy of its own, so that is left out.
__toolcell_report() {
    # A script's `set -euo pipefail` should not trip the next call.
    builtin set +euvx +o pipefail;
    [[ ${__toolcell_command+x} ]] || builtin return 0;
    builtin local IFS=' ' __toolcell_name;
    builtin printf '%s\0%q\0' "$1" "$PWD";
    for __toolcell_name in @VARIABLES@; do
        case $__toolcell_name in
        BASH | BASH_* | BASHOPTS | BASHPID | COMP_* | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS) ;;
        EUID | FUNCNAME | GROUPS | HISTCMD | IFS | LINENO | PIPESTATUS | PPID | PWD | RANDOM) ;;
        SECONDS | SHELLOPTS | SHLVL | SRANDOM | TMPDIR | UID | _ | __toolcell_*) ;;
        HTTP_PROXY | HTTPS_PROXY | http_proxy | https_proxy | npm_config_*proxy) ;;
        *) builtin declare -p "$__toolcell_name" ;;
        esac;
    done;
    builtin shopt -p extglob;
    builtin declare -f;
    builtin printf '\0';
};

__toolcell_read() {
    TMOUT='' IFS='' builtin read -r -d '' -u 96 "$1";
};

# The report is in the condition so that `continue 2` cannot skip it. After `set -n` everything
# succeeds, which ends an `until` and would never end a `while`.
until
    { __toolcell_report $? >&97; } 2>/dev/null;
    ! { __toolcell_read __toolcell_setup && __toolcell_read __toolcell_command; };
do
    # This loop is for a stray `break` to leave. Its redirections undo a command's `exec >file`.
    for __toolcell_once in 1; do
        builtin eval -- "$__toolcell_setup" &&
        # Some syntax errors corrupt the heap of bash 5.2, so a subshell meets them first. It runs
        # once more to show its message.
        if (builtin shopt -s extglob; builtin eval -- "builtin set -n; $__toolcell_command") 2>/dev/null; then
            builtin eval -- "$__toolcell_command";
        else
            (builtin shopt -s extglob; builtin eval -- "builtin set -n; $__toolcell_command");
        fi;
    done </dev/null >&98 2>&98 96<&- 97>&- 98>&-;
done
