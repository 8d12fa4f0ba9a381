#!/usr/bin/env bash
# Train the four shipped models. A finished model is skipped and a killed one resumes, so run it again after a break.
set -euo pipefail
usage="usage: $0 DATA MVSA_SINGLE OUTPUT, where DATA holds texts/, mvsa-multiple/ and memosen/"
data=$(realpath "${1:?$usage}") mvsa=$(realpath "${2:?$usage}") here=$(dirname "$(realpath "$0")")
mkdir -p "${3:?$usage}"
cd "$3"

train() {
  [ -d "$1" ] || postmood train "${@:2}" -o "$1"
}

# MVSA-Single stays out of the first stage, so that the second learns how far to trust the text model on new posts.
texts=("$data/texts" --extra "$here/everyday" --extra "$data/mvsa-multiple" --exclude "$mvsa" --recipe texts)
train texts "${texts[@]}"
train texts-fast "${texts[@]}" --recipe texts-fast

[ -f generated/paired.csv ] || python "$here/generate.py" "$mvsa" -o generated
posts=("$mvsa" --extra generated --recipe after-texts)
train large "${posts[@]}" --from texts --recipe large
train base "${posts[@]}" --from texts --teacher ./large
train fast "${posts[@]}" --from texts-fast --recipe fast --teacher ./large

train bengali "$data/memosen" --from texts --recipe bengali \
  --extra "$here/everyday/everyday-bengali.csv" --extra "$here/everyday/everyday-bengali-comments.csv"
