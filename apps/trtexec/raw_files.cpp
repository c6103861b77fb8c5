#include "trtexec/raw_files.h"

#include <algorithm>
#include <array>
#include <ostream>

#include "base/atomic_file.h"
#include "base/decode_file.h"
#include "engine/measure.h"

namespace tercel::cli::trtexec {
namespace {

struct TypeName {
  DType dtype;
  std::string_view in_flags;
  std::string_view in_files;
};

constexpr auto type_names = std::to_array<TypeName>({
    {DType::f32, "fp32", "Float"},
    {DType::f16, "fp16", "Half"},
    {DType::bf16, "bf16", "BFloat16"},
    {DType::i32, "int32", "Int32"},
    {DType::i64, "int64", "Int64"},
    {DType::i8, "int8", "Int8"},
    {DType::u8, "uint8", "UInt8"},
    {DType::boolean, "bool", "Bool"},
});

/// The type in the file of the tensor at `index`, of `count`.
DType stored_type(const std::string& formats, std::size_t index, std::size_t count, DType own) {
  const std::vector<std::string_view> items = split(formats, ",");
  if (items.empty()) return own;
  if (items.size() != 1 && items.size() != count)
    fail("{}: give one format, or one for each of {} tensors", formats, count);
  const std::string_view format = items[items.size() == 1 ? 0 : index];
  const auto* found =
      std::ranges::find(type_names, format.substr(0, format.find(':')), &TypeName::in_flags);
  if (found == type_names.end() || !format.ends_with(":chw") ||
      is_float(found->dtype) != is_float(own)) {
    fail("a raw file of {} cannot be {}; use the layout chw, and floats for floats", to_string(own),
         format);
  }
  return found->dtype;
}

void write_raw(const std::string& file, const Tensor& tensor) {
  write_atomically(file, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(tensor.bytes().data()), std::ssize(tensor.bytes()));
  });
}

using RawFiles = std::vector<std::pair<std::string, Tensor>>;

void add_side(RawFiles& files, const char* side, const std::vector<TensorInfo>& infos,
              std::span<const TensorView> views, const std::string& formats) {
  for (std::size_t i = 0; i < views.size(); ++i) {
    const TensorView& view = views[i];
    const DType dtype = stored_type(formats, i, views.size(), view.dtype);
    const auto* known = std::ranges::find(type_names, dtype, &TypeName::dtype);
    std::string name = infos[i].name;
    std::ranges::replace_if(name, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
    files.emplace_back(text("{}.{}.{}.{}.raw", name, side, join(view.shape, "."),
                            known != type_names.end() ? known->in_files : to_string(dtype)),
                       Tensor({view.dtype, view.shape}, view.data, nullptr).cast(dtype));
  }
}

}  // namespace

std::vector<Tensor> load_inputs(const Engine& engine, const TensorTypes& types,
                                const Flags& flags) {
  std::vector<Tensor> inputs = random_inputs(types);
  for (const auto& entry : by_input(flags.input_files, engine)) {
    const std::size_t i = engine.input_index(entry.first);
    const TensorType stored{stored_type(flags.input_formats, i, types.size(), types[i].dtype),
                            types[i].shape};
    const auto decode = [&](const MappedFile& file) {
      if (std::ssize(file.bytes()) != stored.byte_size()) {
        fail("it has {} bytes, but input '{}' takes {} ({}); write it with NumPy's tofile",
             file.bytes().size(), entry.first, stored.byte_size(), to_string(stored));
      }
      Tensor copy(stored);
      std::ranges::copy(file.bytes(), copy.mutable_bytes().begin());
      return copy.cast(types[i].dtype);
    };
    inputs[i] = in_context(entry.second, [&] { return decode_file(entry.second, decode); });
  }
  return inputs;
}

void dump_raw(const Engine& engine, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs, const Flags& flags, FileGuard& guard) {
  RawFiles files;
  add_side(files, "input", engine.inputs(), inputs, flags.input_formats);
  // An input that is loaded from its own dump is there already.
  for (const auto& [input, source] : by_input(flags.input_files, engine)) {
    std::string& dump = files[engine.input_index(input)].first;
    if (std::error_code absent; std::filesystem::equivalent(source, dump, absent)) dump.clear();
  }
  std::erase_if(files, [](const auto& file) { return file.first.empty(); });
  add_side(files, "output", engine.outputs(), outputs, flags.output_formats);
  for (const auto& [name, tensor] : files) guard.writes(name);
  for (const auto& [name, tensor] : files) write_raw(name, tensor);
}

void expose_debug_tensors(Model& model, const Flags& flags) {
  std::map<std::string, Value*> by_name;
  for (const Node& node : model.graph.nodes()) {
    for (Value* value : node.outputs) {
      if (value != nullptr) by_name[value->name] = value;
    }
  }
  for (const Graph::Output& output : model.graph.outputs()) by_name[output.name] = output.value;
  model.graph.clear_outputs();
  model.outputs.clear();
  for (const auto& [name, file] : flags.debug_files) {
    if (!by_name.contains(name)) {
      fail(
          "--saveDebugTensors: there is no tensor '{}', or it was folded away; `tercel inspect "
          "--html` shows those that remain",
          name);
    }
    model.graph.add_output(name, by_name[name]);
    model.outputs.push_back({name});
  }
}

void save_debug_tensors(const Engine& exposed, std::span<const TensorView> inputs,
                        const Flags& flags) {
  std::vector<Input> named;
  for (const TensorView& input : inputs)
    named.push_back({exposed.inputs()[named.size()].name, input});
  Context context = exposed.create_context();
  auto file = flags.debug_files.begin();
  for (const TensorView& view : context.run(named)) {
    write_raw(file++->second, Tensor({view.dtype, view.shape}, view.data, nullptr));
  }
}

}  // namespace tercel::cli::trtexec
