#!/usr/bin/env bash
# Score one post over HTTP. Usage: http_curl.sh HOST:HTTP_PORT IMAGE_FILE TEXT
# This uses Triton's binary form, which is smaller than base64: a JSON header, then each
# BYTES element as a 4-byte little-endian length and its content.
set -euo pipefail
server=${1:?HOST:HTTP_PORT} image=${2:?IMAGE_FILE} text=${3-}

image_size=$(($(wc -c <"$image")))
text_size=$(($(printf %s "$text" | wc -c)))

input() { printf '{"name":"%s","shape":[1,1],"datatype":"BYTES","parameters":{"binary_data_size":%d}}' "$1" $(($2 + 4)); }
length() { printf %b "$(printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) $(($1 >> 24)))"; }

header="{\"inputs\":[$(input IMAGE "$image_size"),$(input TEXT "$text_size")]}"
{
  printf %s "$header"
  length "$image_size" && cat "$image"
  length "$text_size" && printf %s "$text"
} | curl --silent --show-error --fail-with-body --max-time 60 --data-binary @- \
  --header "Inference-Header-Content-Length: ${#header}" "http://$server/v2/models/postmood/infer"
echo
