#!/usr/bin/env bash
# A short search against a real llama-server, to show that the protocol holds against a server that we did not write.
# A small model writes poor definitions and labels, so the gain means nothing.
#
#     benchmarks/llama_server.sh -m model.gguf [more options for llama-server]
#     benchmarks/llama_server.sh -hf ggml-org/gemma-3-1b-it-GGUF
set -euo pipefail

if [ $# -eq 0 ] || ! command -v llama-server > /dev/null; then
    echo "Put llama-server on the PATH, and name a model: $0 -m model.gguf" >&2
    exit 2
fi
work=$(mktemp -d)
port=$(python -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
llama-server --host 127.0.0.1 --port "$port" --alias local --ctx-size 4096 --parallel 1 "$@" > "$work/server.log" 2>&1 &
server=$!
trap 'kill "$server" 2> /dev/null || true; rm -rf "$work"' EXIT

PYTHONPATH="$(dirname "$0")/../tests" python -c '
import sys
from support.reviews import reviews
reviews(120).to_csv(sys.argv[1], index=False)' "$work/reviews.csv"

until curl --silent --fail --noproxy '*' "http://127.0.0.1:$port/health" > /dev/null; do
    kill -0 "$server" 2> /dev/null || { tail "$work/server.log" >&2; exit 1; }
    sleep 1
done

featloom run "$work/reviews.csv" --text review --target helpful --out "$work/run" \
    --architect local --architect-url "http://127.0.0.1:$port/v1" --free local --iterations 1 --proposals 3 \
    --set context_tokens=4096 --set concurrency=1 --set timeout=900 --set pack_rows=10 --set check_packing=false \
    --set n_jobs=1 --set report=false
featloom show "$work/run" --json | python -c '
import json, sys
labelling = json.load(sys.stdin)["labelling"]
print("Labels: {bought} given, {failed} failed.".format(**labelling))
sys.exit(not labelling["bought"])'
