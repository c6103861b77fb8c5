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
#include "hub/model_cache.h"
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
  const bool is_dinov2 = says("architectures", {Json::array({"Dinov2Model"})}) &&
                         says("hidden_act", {"gelu"}) && says("layer_norm_eps", {1e-6}) &&
                         !says("use_swiglu_ffn", {true});
  if (!is_resnet && !is_detr && !is_dinov2) return std::nullopt;
  const auto path = repository.fetch("model.safetensors");
  if (!path) return std::nullopt;
  const Checkpoint weights(*path);
  if (is_resnet) return Source{build_resnet(weights), {*path}};
  if (is_dinov2) {
    constexpr Index crop = 224;  // What Transformers' processor for it gives.
    return Source{build_dinov2(weights, as_integer(member(config, "num_attention_heads")), crop),
                  {*path}};
  }
  constexpr Index side = 800;  // The shorter one of the pictures that it is evaluated on.
  return Source{
      build_detr(weights, as_integer(member(config, "encoder_attention_heads")), side, side),
      {*path}};
}

using Names = std::vector<std::string>;

Names onnx_names(const Address& address) {
  if (!address.file.empty()) return {address.file};
  return {"onnx/model.onnx", "model.onnx", Path(address.repository).filename().string() + ".onnx"};
}

Source fetch_source(Repository& repository, const Address& address, const Json& config) {
  const Names names = onnx_names(address);
  for (const std::string& name : names) {
    if (auto source = fetch_onnx(repository, name)) return std::move(*source);
  }
  if (!address.file.empty())
    fail(ErrorKind::not_found, "the repository has no such file; check the name");
  if (auto source = fetch_checkpoint(repository, config)) return std::move(*source);
  fail(ErrorKind::not_found,
       "found none of {}; check the name, or add the ONNX file's, as in {}/FILE", join(names),
       address.name());
}

void keep(const Model& model, const Path& path) {
  write_atomically(path, [&](std::ostream& out) { write_onnx(model, out); });
  write_atomically(settings_stamp_of(path), [](std::ostream& /*out*/) {});
}

/// Reads the configs again, from the cache, for a model that an earlier release fetched.
void bring_up_to_date(const Repository& repository, const Path& cached) {
  if (std::filesystem::exists(settings_stamp_of(cached)) ||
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
/// What it held stays until the new file is whole. The caller locks the folder.
void download_model(Repository& repository, const Address& address, const Json& config,
                    const Json& preprocessor) {
  Source source = fetch_source(repository, address, config);
  add_configs(source.model, config, preprocessor);
  keep(source.model, file_of(address));
  record_commit(address, repository.commit());
  for (const Path& download : source.files) std::filesystem::remove(download);
}

Path fetch_model(const Address& address, const DownloadProgress& progress) {
  if (const std::optional<CachedModel> cached = find_cached(address)) {
    bring_up_to_date(Repository(cached->address, {}), cached->file);
    return cached->file;
  }
  Repository repository(address, progress);
  const Json config = repository.fetch_json("config.json");
  const Json preprocessor = repository.fetch_json("preprocessor_config.json");
  Path finished = file_of(address);
  create_folder(finished.parent_path());
  const FolderLock lock(repository.folder());
  if (!std::filesystem::exists(finished)) download_model(repository, address, config, preprocessor);
  return finished;
}

}  // namespace

bool update_model(const CachedModel& cached, const DownloadProgress& progress) {
  const Address& address = cached.address;
  if (address.revision == cached.commit) return false;
  Repository repository(address, progress);
  const Json config = repository.fetch_json("config.json");
  const auto is_offered = [&](const std::string& file) { return repository.offers(file); };
  const bool knows_commit =
      !repository.commit().empty() || std::ranges::any_of(onnx_names(address), is_offered);
  if (knows_commit && !cached.commit.empty() && repository.commit() == cached.commit) return false;
  const Json preprocessor = repository.fetch_json("preprocessor_config.json");
  const FolderLock lock(repository.folder());
  download_model(repository, address, config, preprocessor);
  return true;
}

std::vector<std::string> imagenet_labels() {
  try {
    const Address pinned = Address::of("resnet-50").value();
    if (const Repository cached(pinned, {}); cached.has("config.json"))
      return labels_in(cached.read_json("config.json"));
    Repository repository({.repository = pinned.repository}, {});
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
  std::error_code ignored;
  if (!name.starts_with("hf:") && std::filesystem::is_regular_file(name, ignored)) return name;
  try {
    if (const auto address = in_context(name, [&] { return hub::Address::of(name); }))
      return in_context(name, [&] { return hub::fetch_model(*address, progress); });
  } catch (const std::filesystem::filesystem_error& error) {
    fail("{}: cannot use {} ({}); set TERCEL_CACHE_DIR to another folder", name,
         error.path1().string(), error.code().message());
  }
  if (name.find_first_of("./") != std::string_view::npos) return name;
  std::vector<std::string> names;
  names.reserve(hub::catalog.size());
  for (const hub::ShortName& known : hub::catalog) names.emplace_back(known.name);
  fail("'{}' is neither a file nor one of the short names ({}){}", name, join(names),
       suggestion(name, names));
}

}  // namespace tercel
