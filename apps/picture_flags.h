#pragma once

#include "model_flags.h"
#include "tercel/predictor.h"
#include "vision/picture_files.h"
#include "vision/result_json.h"

namespace tercel::cli {

/// The flags that overrule what a model says or is assumed to want. They go into its metadata.
void declare_picture_settings(CommandLine& line, Metadata& metadata);
void declare_head_settings(CommandLine& line, Metadata& metadata);

/// --threshold, --iou and --max-detections.
void declare_selection(CommandLine& line, DetectorOptions& options);
void declare_selection(CommandLine& line, PredictorOptions& options);

void declare_top(CommandLine& line, int& top);

/// The value of --classes.
std::vector<std::string> parse_classes(const std::string& list);

/// The flags of a command that runs a model on pictures.
struct PictureFlags : ModelFlags {
  PictureFlags() { options.prefer_fp16 = true; }

  /// --batch, --shape and the picture settings.
  void declare_pictures(CommandLine& line);

  /// --batch if it was given. Otherwise several pictures share a run where that pays: on a GPU.
  int batch_for(const Engine& engine, std::size_t pictures) const;
};

/// `read_pictures` with a progress bar. Reports and skips those that cannot be read, and returns
/// the exit status, which shows whether there were any.
int for_each_group(std::span<const std::string> files, int batch,
                   const std::function<void(PictureGroup&)>& take);

}  // namespace tercel::cli
