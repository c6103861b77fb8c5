#!/usr/bin/env bash
# Builds, and runs the tests of what has changed: in the files named, else since the last commit.
# It is for the time between edits. .ci/run has the last word.
source "$(dirname "$0")/common.sh"

changed=("$@")
(($#)) || mapfile -t changed < <(git diff --name-only HEAD && git ls-files --others --exclude-standard)

folders=()  # Of tests/, for unit tests.
programs=() # Of tests/python, without "test_".
for file in "${changed[@]}"; do
  case $file in
    tests/python/test_*.py) programs+=("$(basename "${file#*/test_}" .py)") ;;
    tests/*/*_test.cpp) folders+=("$(basename "$(dirname "$file")")") ;;
    src/base/*) folders+=(base) programs+=(command_line lost_files replaced_files) ;;
    src/formats/*) programs+=(cases darknet malformed narrow_types) ;;
    src/graph/* | src/ops/*) folders+=(ops kernels) programs+=(lowering onnx_nodes specification) ;;
    src/passes/*) folders+=(passes compiler) programs+=(batches bounded_rows cases control_flow lowering repairs) ;;
    src/runtime/* | src/compiler/*) folders+=(compiler kernels) ;;
    src/cpu/*) folders+=(cpu kernels) ;;
    src/gpu/*) folders+=(cuda kernels vulkan) ;;
    src/cuda/*) folders+=(cuda kernels) ;;
    src/vulkan/*) folders+=(kernels vulkan) programs+=(vulkan) ;;
    src/engine/* | include/*) folders+=(engine) programs+=(engine_files python_engine released) ;;
    src/http/* | src/serve/*) folders+=(http) programs+=(serve serve_triton) ;;
    src/hub/*) programs+=(hub) ;;
    src/vision/eval/*) programs+=(eval) ;;
    src/vision/*) folders+=(vision) programs+=(heads pictures preprocessing tasks) ;;
    src/quantize/*) programs+=(quantize) ;;
    src/analytics/*) folders+=(analytics) programs+=(analytics) ;;
    src/video/*) folders+=(video) programs+=(analytics deepstream streams) ;;
    src/c_api/*) programs+=(installed released) ;;
    src/dla/* | src/inspect/*) programs+=(dla inspect) ;;
    *.md) programs+=(manual tutorial) ;;
    apps/*) programs+=(command_line doctor lost_files trtexec) ;;
    python/tercel/onnxruntime/* | python/tercel/tensorrt/*) programs+=(python_onnxruntime python_tensorrt) ;;
    python/*) programs+=(jetson python_engine python_operators python_pictures) ;;
  esac
done
if ((${#folders[@]} + ${#programs[@]} == 0)); then
  echo "Nothing that has tests has changed. Name a file, or run scripts/test.sh" >&2
  exit 0
fi

python=${TERCEL_VENV:-$build_dir/venv}/bin/python
[[ -d $build_dir/python && -x $python ]] || configure_all
cmake --build "$build_dir"

if ((${#folders[@]})); then
  suites=$(cd tests && grep -rhoP '^TEST(_[FP])?\(\K\w+' "${folders[@]}" | sort -u)
  # shellcheck disable=SC2086
  run_unit_tests "$build_dir/tercel_tests" --gtest_filter="$(printf '*%s.*:' $suites)"
fi
if ((${#programs[@]})); then
  mapfile -t files < <(printf 'tests/python/test_%s.py\n' "${programs[@]}" | sort -u)
  run_pytest -rN "${files[@]}"
fi
