#include "tercel/hub.h"

#include <unistd.h>

#include "base/atomic_file.h"
#include "base/strings.h"
#include "formats/model_configs.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"
#include "hub/architectures.h"
#include "hub/catalog.h"
#include "hub/folder_lock.h"
#include "hub/repository.h"

namespace tercel {
namespace hub {
namespace {

using Path = std::filesystem::path;

/// A model as a repository has it, and the downloads that it lies in.
struct Source {
  Model model;
  std::vector<Path> files;
};

std::optional<Source> fetch_onnx(Repository& repository, const std::string& file) {
  const auto path = repository.fetch(file);
  if (!path) return std::nullopt;
  std::vector<Path> files{*path};
  for (const char* ending : {"_data", ".data"}) {  // Where Optimum and PyTorch put external data.
    if (const auto weights = repository.fetch(file + ending)) files.push_back(*weights);
  }
  return Source{in_context(file, [&] { return read_onnx(*path); }), files};
}

std::optional<Source> fetch_checkpoint(Repository& repository, const Json& config) {
  const auto says = [&](const char* key, std::initializer_list<Json> values) {
    const auto is_it = [&](const Json& value) { return value == member(config, key); };
    return std::ranges::any_of(values, is_it);
  };
  const bool is_resnet =
      says("architecture", {"resnet18", "resnet34", "resnet50", "resnet101", "resnet152"}) ||
      (says("model_type", {"resnet"}) && says("hidden_act", {"relu"}) &&
       !says("downsample_in_first_stage", {true}) && !says("downsample_in_bottleneck", {true}));
  const bool is_detr = says("model_type", {"detr"}) && says("activation_function", {"relu"}) &&
                       says("position_embedding_type", {"sine"}) && !says("dilation", {true});
  const auto path = is_resnet || is_detr ? repository.fetch("model.safetensors") : std::nullopt;
  if (!path) return std::nullopt;
  const Checkpoint weights(*path);
  if (is_resnet) return Source{build_resnet(weights), {*path}};
  constexpr Index side = 800;  // The shorter one of the pictures that it is evaluated on.
  return Source{
      build_detr(weights, as_integer(member(config, "encoder_attention_heads")), side, side),
      {*path}};
}

Source fetch_source(Repository& repository, const std::string& file, const Json& config) {
  const std::string own_name = Path(repository.name()).filename().string() + ".onnx";
  using Names = std::vector<std::string>;
  const Names names = file.empty() ? Names{"onnx/model.onnx", "model.onnx", own_name} : Names{file};
  for (const std::string& name : names) {
    if (auto source = fetch_onnx(repository, name)) return std::move(*source);
  }
  if (!file.empty()) fail(ErrorKind::not_found, "the repository has no such file; check the name");
  if (auto source = fetch_checkpoint(repository, config)) return std::move(*source);
  fail(ErrorKind::not_found,
       "found none of {}; check the name, or add the ONNX file's, as in hf:{}/FILE", join(names),
       repository.name());
}

/// Lies beside a cached model that has all the settings which this release takes from its configs.
Path stamp_of(const Path& model) { return model.string() + ".settings-2"; }

void keep(const Model& model, const Path& path) {
  write_atomically(path, [&](std::ostream& out) { write_onnx(model, out); });
  write_atomically(stamp_of(path), [](std::ostream& /*out*/) {});
}

/// Reads the configs again, from the cache, for a model that an earlier release fetched.
void bring_up_to_date(const Repository& repository, const Path& cached) {
  if (std::filesystem::exists(stamp_of(cached)) ||
      access(cached.parent_path().c_str(), W_OK) != 0) {
    return;
  }
  const FolderLock lock(repository.folder());
  Model model = read_onnx(cached);
  const auto read = [&](const char* file) {
    return repository.has(file) ? repository.read_json(file) : Json();
  };
  Model fresh;
  add_configs(fresh, read("config.json"), read("preprocessor_config.json"));
  if (fresh.metadata.contains("tercel.refused.fit")) model.metadata.erase("tercel.fit");
  fresh.metadata.merge(model.metadata);
  model.metadata = std::move(fresh.metadata);
  keep(model, cached);
}

/// The cache keeps one self-contained ONNX file for each model, and not the downloads behind it.
Path fetch_model(std::string_view address, const DownloadProgress& progress) {
  require_plain_path(address);
  const std::size_t first = address.find('/');
  if (first == std::string_view::npos) fail("write hf:OWNER/REPO or hf:OWNER/REPO/FILE");
  const std::size_t second = std::min(address.find('/', first + 1), address.size());
  Repository repository(std::string(address.substr(0, second)), progress);
  const std::string file(address.substr(std::min(second + 1, address.size())));
  Path finished = repository.folder() / (file.empty() ? "model.onnx" : "named/" + file);
  if (std::filesystem::exists(finished)) {
    bring_up_to_date(repository, finished);
    return finished;
  }

  const Json config = repository.fetch_json("config.json");
  const Json preprocessor = repository.fetch_json("preprocessor_config.json");
  create_folder(finished.parent_path());
  const FolderLock lock(repository.folder());
  if (std::filesystem::exists(finished)) return finished;
  Source source = fetch_source(repository, file, config);
  add_configs(source.model, config, preprocessor);
  keep(source.model, finished);
  for (const Path& download : source.files) std::filesystem::remove(download);
  return finished;
}

}  // namespace

std::vector<std::string> imagenet_labels() {
  try {
    Repository repository("microsoft/resnet-50", {});
    try {
      return labels_in(repository.read_json("config.json"));
    } catch (const Error&) {
      return labels_in(repository.fetch_json("config.json"));
    }
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace hub

std::filesystem::path find_model(std::string_view name, const DownloadProgress& progress) {
  const auto fetch = [&](std::string_view address) {
    try {
      return in_context(name, [&] { return hub::fetch_model(address, progress); });
    } catch (const std::filesystem::filesystem_error& error) {
      fail("{}: cannot use {} ({}); set TERCEL_CACHE_DIR to another folder", name,
           error.path1().string(), error.code().message());
    }
  };
  if (name.starts_with("hf:")) return fetch(name.substr(3));
  std::error_code ignored;
  if (std::filesystem::is_regular_file(name, ignored)) return name;
  std::vector<std::string> names;
  for (const hub::ShortName& known : hub::catalog) {
    if (lowercase(name) == known.name) return fetch(known.repository);
    names.emplace_back(known.name);
  }
  if (name.find_first_of("./") != std::string_view::npos) return name;
  fail("'{}' is neither a file nor one of the short names ({}){}", name, join(names),
       suggestion(name, names));
}

}  // namespace tercel
