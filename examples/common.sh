# shellcheck shell=bash
# Sourced by the examples. Gives each a folder, $work, and ends its background jobs when it exits.

# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/common.sh"

# With JP_BUILD set to a build folder, the examples use it as it is, and install nothing.
agent=${JP_BUILD:-$PWD/build}/agent/libjvmpulse.so
jvmpulse=${JP_BUILD:-$PWD/build}/collector/jvmpulse
work=$(mktemp -d)

# stop PID...: ends the background jobs, one after the other.
stop() {
    local job
    for job; do
        kill "$job" 2>/dev/null || true
        wait "$job" || true
    done
}

# shellcheck disable=SC2317 # The trap calls it.
clean_up() {
    local running
    # Newest first, so that a JVM can still reach the collector as it ends.
    mapfile -t running < <(jobs -pr | tac)
    stop "${running[@]}"
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# prepare GROUP...: installs those groups of tools/bootstrap, and builds $agent and $jvmpulse.
prepare() {
    if [[ -z ${JP_BUILD:-} ]]; then
        tools/bootstrap "$@" >&2
        say "building"
        build build >"$work/build.log" 2>&1 || die "the build failed: $(cat "$work/build.log")"
    fi
    [[ -f $agent && -x $jvmpulse ]] || die "there is no $agent or no $jvmpulse"
}

# await_line PID LOG PATTERN: waits for a line that starts with PATTERN, and prints the rest of it.
await_line() {
    local deadline=$((SECONDS + 180))
    until grep -qs "^$3" "$2"; do
        if ! kill -0 "$1" 2>/dev/null || ((SECONDS > deadline)); then
            die "gave up waiting for \"$3\": $(tail -n 50 "$2")"
        fi
        sleep 0.1
    done
    sed -n "\|^$3|{s|||p;q}" "$2"
}

# start_collector HOST:PORT: sets $url. Port 0 takes a free one.
start_collector() {
    # In a session of its own, Ctrl-C does not end it before the JVMs have sent their last windows.
    setsid "$jvmpulse" serve --listen "$1" --data "$work/data" 2>"$work/collector.log" &
    # shellcheck disable=SC2034 # The examples read it.
    url=$(await_line $! "$work/collector.log" "jvmpulse: listening on ")
}
