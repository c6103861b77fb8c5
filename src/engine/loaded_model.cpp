#include "engine/loaded_model.h"

namespace tercel {

LoadedModel::LoadedModel(const std::filesystem::path& path, const Options& options,
                         const Change& change)
    : PreparedModel(path, options, change),
      notes_(std::make_shared<Notes>(options.on_note)),
      compiler_(*this, options, notes_) {
  for (const std::string& line : notes()) note(line);
}

Program LoadedModel::program_for(const TensorTypes& inputs) {
  return programs_.obtain(inputs, [&] {
    BatchedGraph batched = specialize(inputs);
    if (!batched.note.empty()) note(batched.note);
    return Program{inputs, compile(std::move(batched.graph)), batched.slices};
  });
}

}  // namespace tercel
