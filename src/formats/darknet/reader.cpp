#include "formats/darknet/reader.h"

#include "base/strings.h"
#include "formats/darknet/network.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// The other file of the pair. Training saves `net.cfg`'s weights as `net_best.weights` and such.
fs::path partner(const fs::path& path, const char* extension) {
  fs::path same_name = fs::path(path).replace_extension(extension);
  if (fs::exists(same_name)) return same_name;
  const std::string stem = path.stem();
  fs::path shorter = path.parent_path() / (stem.substr(0, stem.rfind('_')) + extension);
  if (fs::exists(shorter) && shorter.extension() == ".cfg") return shorter;
  fail("a Darknet model is a .cfg and a .weights file of the same name; put {} beside it",
       same_name.filename().string());
}

}  // namespace

bool is_darknet_file(const fs::path& path) {
  return path.extension() == ".cfg" || path.extension() == ".weights";
}

Model read_darknet(const fs::path& path) {
  const bool is_config = path.extension() == ".cfg";
  const fs::path other = partner(path, is_config ? ".weights" : ".cfg");
  // The caller names `path`.
  const auto with_file = [&](bool config, const auto& work) {
    return config == is_config ? work(path)
                               : in_context(other.string(), [&] { return work(other); });
  };
  auto weights = with_file(false, [](const fs::path& file) { return darknet::Weights(file); });
  Model model = with_file(true, [&](const fs::path& file) {
    return darknet::build_network(darknet::read_config(file), weights);
  });
  weights.check_size();
  return model;
}

}  // namespace tercel
