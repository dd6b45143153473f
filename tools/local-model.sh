# Sourced after env.sh. A real model that needs no account.
# shellcheck disable=SC2154 # env.sh sets root and tools

local_repository=HuggingFaceTB/SmolLM3-3B
local_model=smollm3

# Leaves the user's choice of a model or backend alone. With neither, chooses the local model.
need_model() {
  [ -n "${HAL_MODEL:-}${HAL_BACKEND:-}" ] && return
  start_local_model
  export HAL_MODEL="ollama/$local_model"
}

# Serves the model on loopback until the script ends, and sets OLLAMA_HOST.
start_local_model() {
  local home="$tools/local-model" address=''
  need_program ollama 'ollama=*=cpu*'
  mkdir -p "$home"
  : >"$home/server.log"
  HOME=$home OLLAMA_MODELS="$home/models" OLLAMA_NO_CLOUD=1 OLLAMA_HOST=127.0.0.1:0 \
    ollama serve >"$home/server.log" 2>&1 &
  ollama_pid=$!
  trap 'kill "$ollama_pid" 2>/dev/null; wait "$ollama_pid" 2>/dev/null || true' EXIT
  for _ in $(seq 300); do
    address=$(sed -n 's/.*Listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$home/server.log")
    if [ -n "$address" ] || ! kill -0 "$ollama_pid" 2>/dev/null; then break; fi
    sleep 0.1
  done
  [ -n "$address" ] || die "Ollama did not start. See $home/server.log."
  export OLLAMA_HOST=$address
  say "Started Ollama on $address; it stops when this script ends."
  ollama show "$local_model" >/dev/null 2>&1 || import_local_model "$home"
}

import_local_model() {
  local weights="$1/weights" file
  need_program curl
  need_python
  say "Downloading $local_repository from huggingface.co (6.2 GB, once). Set HAL_MODEL to use another model."
  mkdir -p "$weights"
  for file in config.json tokenizer.json tokenizer_config.json model-0000{1,2}-of-00002.safetensors; do
    [ -f "$weights/$file" ] && continue
    curl --fail --location --silent --show-error --retry 3 --output "$weights/download" \
      "https://huggingface.co/$local_repository/resolve/main/$file" ||
      die "Could not download $file. Check the network, or set HAL_MODEL."
    mv "$weights/download" "$weights/$file"
  done
  say "Converting it for Ollama (a minute or two)"
  logged "$1/convert.log" "$tools/python/bin/python" -m pip install --upgrade --target "$weights/python" gguf==0.19.0
  PYTHONPATH="$weights/python" logged "$1/convert.log" \
    "$tools/python/bin/python" "$root/tools/local-model.py" "$weights" "$weights/model.gguf"
  cp "$root/tools/local-model.Modelfile" "$weights/Modelfile"
  logged "$1/create.log" ollama create "$local_model" --file "$weights/Modelfile"
  rm -r "$weights"
}
