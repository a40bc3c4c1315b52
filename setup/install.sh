#!/usr/bin/env bash
# Installs what the named targets need and this machine lacks: Debian or Ubuntu packages
# (apt.txt), and Python packages (pip.txt) and micromamba into the environment $VENV.
set -euo pipefail
here=$(dirname "$0")
venv=${VENV:-.venv}

sections_for() {
    case $1 in
    build) echo build ;;
    unit) echo build unit ;;
    lint) echo build python lint ;;
    demo) echo build python demo ;;
    test) echo build python demo unit test ;;
    test-all) echo build python demo unit test windows aarch64 test-all ;;
    fuzz) echo build python demo test fuzz ;;
    windows) echo build python unit windows ;;
    aarch64) echo build aarch64 ;;
    bench) echo build python demo test bench ;;
    *) echo "error: unknown target \`$1\`" >&2 && return 2 ;;
    esac
}

# Prints the lines of a list that stand under the wanted sections.
rows() {
    awk -v wanted="$sections " '
        /^\[/ { on = index(wanted, " " substr($0, 2, length($0) - 2) " "); next }
        on && NF && !/^#/' "$here/$1"
}

wants() {
    [[ "$sections " == *" $1 "* ]]
}

install_system_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "note: this is not Debian or Ubuntu; setup/apt.txt lists what must be installed"
        return
    fi
    local package missing=() as_root=()
    for package in $(rows apt.txt); do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0

    echo "Installing with apt-get: ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# The demo builds with any nvcc. The tests need the major that their torch was built with.
has_nvcc() {
    local nvcc release="release "
    wants test && release="release 13."
    for nvcc in "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" nvcc; do
        [[ $("$nvcc" --version 2>/dev/null) == *"$release"* ]] && return
    done
    return 1
}

install_python_packages() {
    if [[ ! -x $venv/bin/python ]]; then
        echo "Creating the Python environment $venv"
        "${PYTHON:-python3}" -m venv "$venv"
    elif ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        # uv makes such environments. Making one again would point it at another Python.
        echo "Adding pip to $venv"
        "$venv/bin/python" -m ensurepip >/dev/null
    fi
    local packages pip=("$venv/bin/python" -m pip --disable-pip-version-check)
    mapfile -t packages < <(rows pip.txt)
    # With no index this succeeds only if everything is there already.
    "${pip[@]}" install --no-index "${packages[@]}" >/dev/null 2>&1 && return

    echo "Installing with pip what $venv lacks of: ${packages[*]}"
    if wants test && ! compgen -G "$venv/lib/python*/site-packages/torch" >/dev/null; then
        echo "(torch and its CUDA libraries take about 5 GB)"
    fi
    "${pip[@]}" install --quiet --no-compile "${packages[@]}"
}

sections=
for target in "$@"; do
    sections+=" $(sections_for "$target")"
done
if wants demo && ! has_nvcc; then
    sections+=" nvcc"
fi
if wants test && ! command -v cargo >/dev/null; then
    sections+=" cargo"
fi

install_system_packages
if wants python; then
    install_python_packages
fi
if wants test-all && ! PATH=$venv/bin:$PATH command -v micromamba >/dev/null; then
    echo "Installing micromamba from conda-forge into $venv"
    "$venv/bin/python" "$here/install_micromamba.py" "$venv/bin"
fi
