#!/bin/sh
# Create .venv, unless a usable one exists. The interpreter is $PYTHON, or else the first working
# python3.14 on PATH, or else any Python 3.14 or later. .venv/.location is written last.
set -eu

# Print the real path of interpreter $1, or fail if it is too old, lacks pip's installer or does not
# start. A pyenv shim can fail here, because of .python-version, and work in another directory.
resolve_python() {
    probe='import ensurepip, os, sys
assert sys.version_info >= (3, 14)
print(os.path.realpath(sys._base_executable))'
    "$1" -c "$probe" 2>/dev/null || (cd / && "$1" -c "$probe" 2>/dev/null)
}

find_python() (
    IFS=:
    for pattern in python3.14 python3 'python3.1[5-9]' 'python3.[2-9][0-9]'; do
        for directory in $PATH; do
            for candidate in "$directory"/$pattern; do
                [ -x "$candidate" ] && resolve_python "$candidate" && return
            done
        done
    done
    return 1
)

exit_with_error() {
    echo "error: $1. Install Python 3.14 (on Debian, with python3.14-venv), or run" \
        "make PYTHON=/path/to/python3.14" >&2
    exit 1
}

interpreter=
if [ -n "${PYTHON:-}" ]; then
    interpreter=$(resolve_python "$PYTHON") ||
        exit_with_error "PYTHON=$PYTHON is not a working Python 3.14 or later with ensurepip"
fi

# The scripts in .venv/bin contain absolute paths, so a moved .venv is unusable.
location=$(pwd -P)
if current=$(resolve_python "$location/.venv/bin/python") &&
    [ "${interpreter:-$current}" = "$current" ] &&
    [ "$(cat .venv/.location 2>/dev/null || echo "$location")" = "$location" ] &&
    .venv/bin/python -m pip --version >/dev/null 2>&1; then
    [ -f .venv/.location ] && exit
else
    [ -n "$interpreter" ] || interpreter=$(find_python) ||
        exit_with_error "found no working Python 3.14 or later with ensurepip on PATH"
    echo "Creating .venv with $interpreter"
    "$interpreter" -m venv --clear .venv
fi
echo "$location" >.venv/.location
