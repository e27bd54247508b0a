# Installs missing packages and configures build/, for the scripts that source this file.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
library_packages=(g++ cmake ninja-build pkg-config libfmt-dev libxxhash-dev libboost-dev libopenblas-openmp-dev
  liblapacke-dev libzip-dev nlohmann-json3-dev libdlpack-dev libcli11-dev libfftw3-single3 libfftw3-double3)
test_packages=(libgtest-dev libgmock-dev librandom123-dev libeigen3-dev gfortran python3-numpy
  libopenmpi-dev openmpi-bin locales)

have_command() { command -v "$1" >/dev/null; }

have_apt() { have_command apt-get && have_command dpkg-query; }

have_header() { "${CXX:-g++}" -std=c++20 -E -x c++ -include "$1" /dev/null &>/dev/null; }

# Takes Debian's name. Programs count wherever they came from, and so do libraries on other systems.
have_package() {
  case $1 in
    g++) have_command "${CXX:-g++}"; return ;;
    libopenmpi-dev) have_command mpicxx; return ;;
    openmpi-bin) have_command mpirun; return ;;
    ninja-build) have_command ninja; return ;;
    cmake | pkg-config | ccache | git | python3 | gfortran | file | clang | clang-*) have_command "$1"; return ;;
  esac
  if have_apt; then
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
    return
  fi
  case $1 in
    libfmt-dev) have_header fmt/format.h ;;
    libxxhash-dev) have_header xxhash.h ;;
    libboost-dev) have_header boost/version.hpp ;;
    libopenblas-openmp-dev) have_header cblas.h || have_header openblas/cblas.h ;;
    liblapacke-dev) have_header lapacke.h ;;
    libzip-dev) have_header zip.h ;;
    nlohmann-json3-dev) have_header nlohmann/json.hpp ;;
    libdlpack-dev) have_header dlpack/dlpack.h ;;
    libcli11-dev) have_header CLI/CLI.hpp ;;
    python3-numpy) python3 -c 'import numpy' 2>/dev/null ;;
    libfftw3-*) have_header fftw3.h ;;
    libeigen3-dev) pkg-config --exists eigen3 ;;
    librandom123-dev) have_header Random123/philox.h ;;
    libgtest-dev) have_header gtest/gtest.h ;;
    libgmock-dev) have_header gmock/gmock.h ;;
    *) return 1 ;;
  esac
}

require_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    have_package "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! have_apt; then
    echo "Missing, by their Debian names: ${missing[*]}. Install this system's equivalents and run again." >&2
    exit 1
  fi
  if (($(id -u) != 0)); then
    if ! have_command sudo; then
      echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing missing packages with apt-get: ${missing[*]}"
  # One unreachable source fails the update, though the packages may all come from the others.
  "${as_root[@]}" apt-get update -q || echo "apt-get update failed; trying the package lists at hand." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE_OPTION...]. A folder that is configured already keeps its generator and build type.
configure() {
  local folder=$1 options=()
  shift
  [[ -f $folder/CMakeCache.txt ]] || options+=(-G Ninja -DCMAKE_BUILD_TYPE=Release)
  if have_command ccache; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S "$root" -B "$folder" "${options[@]}" "$@"
}
