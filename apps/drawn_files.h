#pragma once

#include <string>
#include <vector>

#include "base/file_guard.h"
#include "tercel/predictor.h"

namespace tercel::cli {

/// A name in `folder` for each of `sources`, no two alike. Without an `extension`, each keeps its
/// own if that can be written.
std::vector<std::string> names_in_folder(const std::filesystem::path& folder,
                                         const std::vector<std::string>& sources,
                                         const std::string& extension);

/// The pictures that a command reads, and where the drawn copy of each goes.
class DrawnFiles {
 public:
  /// `sources` are pictures, folders and wildcards. `output` is a picture's name, one with %i for
  /// the source's number, a folder, or empty for no copies. No two copies share a name, and what an
  /// earlier run left in `output` is not taken for a source. `extension` is that of copies in a
  /// folder.
  DrawnFiles(const std::vector<std::string>& sources, const std::string& output, FileGuard& guard,
             const std::string& extension = "");

  const std::vector<std::string>& sources() const { return sources_; }
  bool is_wanted() const { return !files_.empty(); }

  /// Writes the copy of the source at `number`, making its folder if need be.
  void save(const Image& image, std::size_t number) const;

  /// The same, once `result` is drawn on it.
  void save(Image image, const Result& result, std::size_t number) const;

 private:
  std::filesystem::path prepared(std::size_t number) const;

  std::vector<std::string> sources_;
  std::vector<std::string> files_;
  bool overwrites_;
};

}  // namespace tercel::cli
