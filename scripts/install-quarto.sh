#!/bin/sh
# Makes sure that a new enough Quarto is at hand: one that is installed already, else
# conda-forge's, else the quarto-cli package. For 1.9.38, any from 1.9 on is new enough.
set -eu
version=$1
series=${version%.*}

new_enough() {
  found=$("$1" --version 2>/dev/null) || return 1
  echo "$found" | awk -F. -v major="${series%.*}" -v minor="${series#*.}" \
    '{ exit !($1 + 0 > major || ($1 + 0 == major && $2 + 0 >= minor)) }'
}

# conda-forge's build runs only with the variables that activation sets. One of them names an HTML
# parser that is not there, and Quarto would fall back on a much slower one.
write_launcher() {
  mkdir -p .tools/bin
  cat >.tools/bin/quarto <<'LAUNCHER'
#!/bin/bash
export CONDA_PREFIX="$(cd "$(dirname "$0")/../quarto" && pwd)"
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done
export QUARTO_DENO_DOM="${DENO_DOM_PLUGIN:-$QUARTO_DENO_DOM}"
exec "$CONDA_PREFIX/bin/quarto" "$@"
LAUNCHER
  chmod +x .tools/bin/quarto
}

# Keeps an earlier install's launcher up to date.
if [ -d .tools/quarto ]; then write_launcher; fi

if [ -n "${HELDOUT_QUARTO:-}" ]; then
  new_enough "$HELDOUT_QUARTO" && exit 0
  echo "HELDOUT_QUARTO names $HELDOUT_QUARTO, which does not run as Quarto $series or newer." >&2
  exit 1
fi

for quarto in quarto .tools/bin/quarto .venv/bin/quarto; do
  new_enough "$quarto" && exit 0
done
echo "Found no Quarto $series or newer. Installing $version inside this folder." >&2

for conda in micromamba mamba conda; do
  if command -v "$conda" >/dev/null; then
    "$conda" create --yes --quiet --prefix "$PWD/.tools/quarto" --override-channels \
      --channel conda-forge "quarto=$version"
    write_launcher
    exit 0
  fi
done

.venv/bin/pip install "quarto-cli==$version"
