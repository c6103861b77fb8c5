#pragma once

#include "drawn_files.h"
#include "picture_flags.h"
#include "video_flags.h"

namespace tercel::cli {

/// What jetson-inference's commands have in common.
class JetsonFlags : public PictureFlags {
 public:
  /// Also respells the arguments, since those tools ignore case and take `_` for `-`. Without
  /// a `default_network`, one must be named.
  void declare_common(CommandLine& line, const std::string& default_network);

  /// A flag that may name one of the model's outputs. Nothing depends on it, but it must be right.
  void declare_output_blob(CommandLine& line, const std::string& flag);

  /// A flag of the original that is not implemented, and is refused as such.
  static void declare_missing(CommandLine& line, const std::string& flag,
                              const std::string& advice);

  /// --visualize, which chooses one or both of two views.
  static void declare_views(CommandLine& line, const char* first, bool& has_first,
                            const char* second, bool& has_second);

  /// --filter-mode, which changes nothing: maps come at the picture's size.
  static void declare_filter(CommandLine& line);

  /// After parsing. Checks the blobs' names too, and settles `batch`.
  Engine load_network();

  /// The same, as a predictor, which it describes.
  Predictor create_predictor(PredictorOptions prediction = {});

  /// After that: whether the output is PNG files, and nothing else.
  bool writes_png() const;

  /// Gets a batch of pictures or a frame, and copies of them to draw on if they are to be shown.
  using Process = std::function<void(std::span<const ImageView> views, std::span<Image> copies)>;

  /// Goes through the input, writes the output, and returns the exit status. If `process` leaves
  /// its results in `undrawn`, pictures are saved with those as `predict` saves them.
  int run(const Process& process, const std::vector<Result>* undrawn = nullptr) const;

  /// Passes on a description, unless --log-level silences it.
  void inform(const std::string& line) const;

 private:
  int run_on_pictures(const Process& process, const std::vector<Result>* undrawn) const;
  int run_on_video(const Process& process) const;
  VideoSourceOptions source_options() const;
  VideoOutputOptions output_options(double rate) const;
  std::vector<VideoOutput> open_outputs(double rate) const;

  VideoFlags media_;
  FileGuard* guard_ = nullptr;
  std::optional<DrawnFiles> pictures_;  ///< Nothing for a video.
  std::string input_copy_;
  std::string output_copy_;
  std::vector<std::string> uris_;
  std::string network_;
  std::string input_blob_;
  std::map<std::string, std::string> output_blobs_;  ///< By flag.
  bool has_default_ = false;
  bool is_quiet_ = false;
  bool is_headless_ = false;
  bool profile_ = false;
  bool ignored_ = false;
};

/// With their tops level, on black.
Image side_by_side(const Image& left, const Image& right);

}  // namespace tercel::cli
