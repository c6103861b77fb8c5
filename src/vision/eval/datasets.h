#pragma once

// Labelled folders, in the layouts that docs/pictures.md describes.

#include <filesystem>

#include "vision/eval/truth.h"
#include "vision/labels.h"

namespace tercel {

/// A path from a list that may have been made on Windows.
std::filesystem::path listed_path(std::string written);

struct ClassifiedPictures {
  std::vector<std::string> files;
  std::vector<int> classes;
};

/// From a `labels.txt`, else from a subfolder for each class. `synsets` may be empty.
ClassifiedPictures read_classified(const std::filesystem::path& folder, const Labels& labels,
                                   const Labels& synsets);

struct AnnotatedPictures {
  std::vector<std::string> files;
  std::vector<std::vector<TrueObject>> objects;
  bool is_relative = false;  ///< Positions are in 0..1, not in pixels.
};

/// The JSON files that may hold a folder's annotations.
std::vector<std::filesystem::path> coco_files_in(const std::filesystem::path& folder);

AnnotatedPictures read_coco(const std::filesystem::path& file, const Labels& labels);

/// What Ultralytics' `data.yaml` says.
struct YoloDescription {
  Labels names;
  std::filesystem::path validation;  ///< The folder of those pictures, if it is there.
  int keypoints = 0;
  int keypoint_size = 3;  ///< Or 2, without visibility.

  static YoloDescription read(const std::filesystem::path& file);
};

/// From a folder with YOLO's text files, or from its `data.yaml`. With `wants_poses`, a line that
/// could be a pose or an outline is a pose.
AnnotatedPictures read_yolo(const std::filesystem::path& path, const Labels& labels,
                            bool wants_poses);

struct SegmentedPictures {
  std::vector<std::string> files;
  std::vector<std::string> maps;  ///< A PNG file of classes for each.
};

SegmentedPictures read_segmented(const std::filesystem::path& folder);

/// For a COCO file or a `data.yaml`, the folder below which its pictures lie. Else `path` itself.
std::filesystem::path folder_described_by(const std::filesystem::path& path);

/// The part of a data set that is meant for measuring, if it also has one for training. Else
/// itself.
std::filesystem::path validation_part(const std::filesystem::path& folder);

/// Where what belongs to `picture` lies, if the last folder on its path that is named one of
/// `picture_folders` has a neighbour `folder` of the same layout. Else empty.
std::filesystem::path twin_path(const std::filesystem::path& picture,
                                std::string_view picture_folders, const char* folder,
                                const char* extension);

/// The model's class for each of a data set's names, or -1. They are matched by name, however that
/// is spelt. If some are unknown, there are as many, and none says otherwise, they go by position.
std::vector<int> align_classes(const Labels& names, const Labels& labels);

[[noreturn]] void refuse_class(const std::string& name, const Labels& labels);

}  // namespace tercel
