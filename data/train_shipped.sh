#!/usr/bin/env bash
# Train the four shipped models. A finished model is skipped and a killed one resumes, so run it again after a break.
set -euo pipefail
usage="usage: $0 DATA MVSA_SINGLE OUTPUT, where DATA holds texts/, mvsa-single/, mvsa-multiple/ and memosen/"
data=$(realpath "${1:?$usage}") mvsa=$(realpath "${2:?$usage}") here=$(dirname "$(realpath "$0")")
mkdir -p "${3:?$usage}"
cd "$3"

train() {
  [ -d "$1" ] || postmood train "${@:2}" -o "$1"
}

# MVSA-Single stays out of the larger text model, so that cross-validation on it is fair.
texts=("$data/texts" --extra "$here/everyday" --extra "$data/mvsa-multiple" --exclude "$mvsa" --recipe texts)
train first-pass "${texts[@]}"
train first-pass-fast "${texts[@]}" --recipe texts-fast

everyday=("$here/everyday" --extra "$data/texts" --extra "$data/mvsa-multiple" --recipe texts-everyday)
train texts "${everyday[@]}" --from first-pass --exclude "$mvsa"
train texts-fast "${everyday[@]}" --from first-pass-fast --extra "$data/mvsa-single" \
  --recipe extra_share=0.6 --recipe lora_learning_rate=5e-4

[ -f padded/buried.csv ] || python "$here/pad_texts.py" -o padded
padded=(padded --extra "$here/everyday" --extra "$data/texts" --exclude "$mvsa" --recipe texts-padded)
train texts-padded "${padded[@]}" --from texts
train texts-fast-padded "${padded[@]}" --from texts-fast --recipe lora_learning_rate=4e-4 --recipe epochs=2

[ -f generated/paired.csv ] || python "$here/generate.py" "$mvsa" -o generated
posts=("$mvsa" --extra generated --recipe after-texts)
train large "${posts[@]}" --from texts-padded --recipe large
train base "${posts[@]}" --from texts-padded --teacher ./large
train fast "${posts[@]}" --from texts-fast-padded --recipe fast --teacher ./large

bengali=("$here"/everyday/everyday-bengali*.csv)
train bengali "$data/memosen" --from texts --recipe bengali "${bengali[@]/#/--extra=}"
