#include "engine/loaded_model.h"

namespace tercel {

LoadedModel::LoadedModel(const std::filesystem::path& path, const Options& options,
                         const Change& change)
    : PreparedModel(path, options, change),
      notes_(std::make_shared<Notes>(options.on_note)),
      compiler_(*this, options, notes_) {
  if (!model().repairs.empty())
    note(text("repaired {}: {}", path.string(), join(model().repairs, "; ")));
  if (model().metadata.contains(made_up_ranges_key)) {
    note(
        "its INT8 ranges are made up, so times hold but results do not; `tercel quantize` measures "
        "them");
  }
}

Program LoadedModel::program_for(const TensorTypes& inputs) {
  return programs_.obtain(inputs, [&] {
    BatchedGraph batched = specialize(inputs);
    if (!batched.note.empty()) note(batched.note);
    return Program{inputs, compile(std::move(batched.graph)), batched.slices};
  });
}

}  // namespace tercel
