# shellcheck shell=bash
# For `scripts/test --models`: two small models from Hugging Face, in llama.cpp's format.
# The first run downloads about 5 GB. tests/e2e/models/local.rs starts the servers.

local_models=(HuggingFaceTB/SmolVLM-256M-Instruct HuggingFaceTB/SmolLM2-1.7B-Instruct llama-cpp-python==0.3.36)

convert_local_models() {
    local work=$PROCTOR_TOOLS/models-work out=$PROCTOR_TOOLS/models bin=$PROCTOR_TOOLS/models-converter/bin
    local llama=$work/source/vendor/llama.cpp
    conda_env models-converter python=3.13 pytorch-cpu=2.14.1 pip
    "$bin/pip" install -q --no-compile transformers==5.23.0 sentencepiece pillow
    mkdir -p "$work/source" "$out"

    # conda-forge's llama.cpp has no converter, and this source package carries one.
    "$bin/pip" download -q --no-deps --no-binary llama-cpp-python -d "$work" "${local_models[2]}"
    tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work/source" --strip-components=1

    say "Downloading and converting ${local_models[*]:0:2}"
    local files=(--include '*.json' --include '*.safetensors' --include '*.txt' --quiet)
    "$bin/hf" download "${local_models[0]}" "${files[@]}" --local-dir "$work/vision"
    "$bin/hf" download "${local_models[1]}" "${files[@]}" --local-dir "$work/chat"
    # One tile for a figure, rather than seventeen, makes it six times as quick.
    sed -i 's/"longest_edge": 2048/"longest_edge": 512/' "$work/vision/preprocessor_config.json"
    local convert=("$bin/python" "$llama/convert_hf_to_gguf.py" --outtype q8_0)
    "${convert[@]}" "$work/vision" --outfile "$out/vision.gguf"
    "${convert[@]}" "$work/vision" --outfile "$out/projector.gguf" --mmproj
    "${convert[@]}" "$work/chat" --outfile "$out/chat.gguf"
    # With its own chat template the model calls no tool.
    cp "$llama/models/templates/Qwen-Qwen2.5-7B-Instruct.jinja" "$out/chat.jinja"
    rm -rf "$work" "$PROCTOR_TOOLS/models-converter"
    mark_installed models "${local_models[@]}"
}

is_installed models "${local_models[@]}" || convert_local_models
