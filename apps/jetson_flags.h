#pragma once

#include "picture_flags.h"

namespace tercel::cli {

/// What jetson-inference's `imagenet` and `detectnet` have in common.
class JetsonFlags : public PictureFlags {
 public:
  /// Also respells the arguments, since those tools ignore case and take `_` for `-`.
  void declare_common(CommandLine& line, const std::string& default_network);

  /// A flag that may name one of the model's outputs. Nothing depends on it, but it must be right.
  void declare_output_blob(CommandLine& line, const std::string& flag);

  /// A flag of the original that is not implemented, and is refused as such.
  static void declare_missing(CommandLine& line, const std::string& flag,
                              const std::string& advice);

  /// After parsing. These refuse cameras and streams.
  std::vector<std::string> input_files() const;
  std::vector<std::string> output_files(const std::vector<std::string>& inputs) const;

  /// Checks the blobs' names too.
  Engine load_network();

  /// Passes on a description or a time, unless --log-level silences them.
  void inform(const std::string& line) const;

  bool profile = false;

 private:
  std::vector<std::string> uris_;
  std::string network_;
  std::string input_blob_;
  std::map<std::string, std::string> output_blobs_;  ///< By flag.
  bool is_quiet_ = false;
  bool ignored_ = false;
};

}  // namespace tercel::cli
