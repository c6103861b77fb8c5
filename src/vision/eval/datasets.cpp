#include "vision/eval/datasets.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/strings.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

/// Without case, spaces and marks, and in COCO's words where VOC and Darknet have others.
std::string plain_name(const std::string& name) {
  static const std::map<std::string, std::string> synonyms{{"aeroplane", "airplane"},
                                                           {"hairdryer", "hairdrier"},
                                                           {"motorbike", "motorcycle"},
                                                           {"sofa", "couch"},
                                                           {"tvmonitor", "tv"}};
  const std::string plain = join(split(lowercase(name), " \t_-/"), "");
  const auto found = synonyms.find(plain);
  return found != synonyms.end() ? found->second : plain;
}

}  // namespace

std::filesystem::path listed_path(std::string written) {
  std::ranges::replace(written, '\\', '/');
  return written;
}

std::vector<int> align_classes(const Labels& names, const Labels& labels) {
  // A name as it is written goes before one that is only like it.
  std::map<std::string, int> known;
  for (int i = 0; i < std::ssize(labels); ++i) known.emplace(labels[i], i);
  for (int i = 0; i < std::ssize(labels); ++i) known.emplace(plain_name(labels[i]), i);
  std::vector<int> classes;
  bool may_go_by_position = names.size() == labels.size();
  for (int i = 0; i < std::ssize(names); ++i) {
    const auto found = known.find(known.contains(names[i]) ? names[i] : plain_name(names[i]));
    const bool is_in_place = i < std::ssize(labels) && labels[i] == names[i];
    classes.push_back(is_in_place ? i : found != known.end() ? found->second : -1);
    may_go_by_position = may_go_by_position && (classes[i] < 0 || classes[i] == i);
  }
  if (may_go_by_position) std::iota(classes.begin(), classes.end(), 0);
  return classes;
}

void refuse_class(const std::string& name, const Labels& labels) {
  fail("the category '{}' is none of the model's {} classes; pass --labels with their names", name,
       labels.size());
}

std::filesystem::path folder_described_by(const std::filesystem::path& path) {
  if (!is_listed(extension_of(path), ".json .yaml .yml") || !is_regular_file(path)) return path;
  const std::filesystem::path folder = absolute(path).parent_path();
  if (extension_of(path) == ".json") {
    return folder.filename() == "annotations" ? folder.parent_path() : folder;
  }
  const std::filesystem::path validation = YoloDescription::read(path).validation;
  return validation.empty() ? folder : validation;
}

std::filesystem::path validation_part(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (!coco_files_in(folder).empty() && !is_directory(folder / "labels", ignored)) return folder;
  for (const std::filesystem::path& parent : {folder, folder / "images"}) {
    for (const auto& [training, validation] : {std::pair{"train", "val"},
                                               {"train", "valid"},
                                               {"train", "validation"},
                                               {"training", "validation"},
                                               {"train2017", "val2017"}}) {
      if (is_directory(parent / training, ignored) && is_directory(parent / validation, ignored)) {
        return parent / validation;
      }
    }
  }
  return folder;
}

std::filesystem::path twin_path(const std::filesystem::path& picture,
                                std::string_view picture_folders, const char* folder,
                                const char* extension) {
  const std::filesystem::path whole = absolute(picture).lexically_normal();
  for (auto above = whole.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (!is_listed(above.filename().string(), picture_folders)) continue;
    return (above.parent_path() / folder / whole.lexically_relative(above))
        .replace_extension(extension);
  }
  return {};
}

SegmentedPictures read_segmented(const std::filesystem::path& folder) {
  SegmentedPictures set;
  for (const std::string& file : pictures_in(folder)) {
    for (const char* maps : {"masks", "annotations", "labels", "SegmentationClass"}) {
      const std::filesystem::path map = twin_path(file, "images JPEGImages", maps, ".png");
      if (std::error_code ignored; !is_regular_file(map, ignored)) continue;
      set.files.push_back(file);
      set.maps.push_back(map);
      break;
    }
  }
  return set;
}

}  // namespace tercel
