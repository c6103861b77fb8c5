#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/json.h"
#include "hub/http/http.h"
#include "tercel/hub.h"

namespace tercel::hub {

/// The main branch of a repository on Hugging Face, and its folder in the user's cache. As for the
/// hub's own clients, HF_ENDPOINT, HF_HUB_OFFLINE and the user's token apply.
class Repository {
 public:
  /// `name` is "OWNER/REPO".
  Repository(std::string name, DownloadProgress progress);

  const std::string& name() const { return name_; }
  const std::filesystem::path& folder() const { return folder_; }

  /// A copy of a file that has been checked against the hub's hash, downloaded first if need be. An
  /// interrupted download is resumed. Nothing if the repository has no such file.
  std::optional<std::filesystem::path> fetch(const std::string& file);

  /// Null if the repository has no such file.
  Json fetch_json(const std::string& file);

  /// Whether a file was fetched before.
  bool has(const std::string& file) const { return std::filesystem::exists(place_of(file)); }

  /// One that was fetched before, without asking the hub.
  Json read_json(const std::string& file) const;

 private:
  std::filesystem::path place_of(const std::string& file) const;
  Request request_for(const std::string& file) const;

  std::string name_;
  DownloadProgress progress_;
  std::filesystem::path folder_;
  std::string revision_ = "main";  ///< Then its commit, so that all files are of one version.
};

/// Fails unless `path` is made of plain names, which can leave neither a folder nor a URL's path.
void require_plain_path(std::string_view path);

}  // namespace tercel::hub
