# shellcheck shell=bash
# Sourced by the project's scripts. Moves to the top of the checkout and finds the installed tools.

script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

cache=${XDG_CACHE_HOME:-$HOME/.cache}/jvmpulse
PATH=$cache/venv/bin:$cache/node/bin:$cache/go/bin:$PATH

# The released agent is built against this glibc.
glibc_version=2.17
# shellcheck disable=SC2034 # For the scripts that source this.
sysroot=$cache/sysroot-$glibc_version/x86_64-conda-linux-gnu/sysroot

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Prints the comment at the top of the running script, and exits with the given status.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$script" >&$(($1 == 0 ? 1 : 2))
    exit "$1"
}

# receiver_go build|vet [ARGUMENT...]: in the tests' OTLP receiver, with flags that compile quickly.
receiver_go() {
    CGO_ENABLED=0 go -C tests/otlp-receiver "$1" -buildvcs=false -gcflags='all=-N -l -dwarf=false' \
        -gcflags=std= "${@:2}" .
}

# build FOLDER [MESON_OPTION...]: configures the folder if it is new, and compiles.
build() {
    [[ -f $1/build.ninja ]] || meson setup "$@"
    meson compile -C "$1"
}
