#include <algorithm>

#include "base/json.h"
#include "base/mapped_file.h"
#include "base/strings.h"
#include "vision/eval/datasets.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// The model's class for each of a data set's, by name if the model knows all the names, else by
/// position if it has as many. Empty if neither holds.
std::vector<int> align_classes(const Labels& names, const Labels& labels) {
  std::vector<int> classes;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(labels, lowercase(name), lowercase);
    if (found != labels.end()) classes.push_back(static_cast<int>(found - labels.begin()));
  }
  if (classes.size() == names.size()) return classes;
  classes.clear();
  for (int i = 0; names.size() == labels.size() && i < std::ssize(names); ++i) classes.push_back(i);
  return classes;
}

/// Lines of class, centre and size. `classes` renumbers the classes, unless it is empty.
std::vector<TrueBox> read_yolo_boxes(const fs::path& path, const std::vector<int>& classes) {
  std::vector<TrueBox> boxes;
  for (const std::string& line : read_lines(path)) {
    const std::vector<float> row = parse_numbers<float>(line);
    if (row.empty()) continue;
    if (row.size() != 5 || row[0] < 0 || row[0] > 1e6 || std::max(row[1], row[2]) > 2) {
      fail("expected a class, then x, y, width and height in 0..1; found '{:.60}'", line);
    }
    const int class_id = static_cast<int>(row[0]);
    boxes.push_back(
        {class_id < std::ssize(classes) ? classes[class_id] : class_id,
         {row[1] - row[3] / 2, row[2] - row[4] / 2, row[1] + row[3] / 2, row[2] + row[4] / 2}});
  }
  return boxes;
}

BoxedPictures read_yolo_folder(const fs::path& folder, const Labels& labels) {
  const bool is_split = fs::is_directory(folder / "images");
  const fs::path pictures = is_split ? folder / "images" : folder;
  // YOLO's files number COCO's classes without the gaps that DETR keeps.
  const std::vector<int> classes = align_classes(coco_labels(), labels);
  BoxedPictures set{pictures_in(pictures), {}, true};
  for (const std::string& file : set.files) {
    fs::path list =
        is_split ? folder / "labels" / fs::path(file).lexically_relative(pictures) : fs::path(file);
    list.replace_extension(".txt");
    set.boxes.emplace_back();
    if (!fs::exists(list)) continue;
    set.boxes.back() = in_context(list.string(), [&] {
      return read_yolo_boxes(list, labels.size() == 80 ? std::vector<int>() : classes);
    });
  }
  return set;
}

std::map<Index, int> classes_of_categories(const Json& categories, const Labels& labels) {
  std::map<Index, std::string> by_id;
  for (const Json& entry : categories.items())
    by_id[entry["id"].integer()] = entry["name"].string();
  Labels names;
  for (const auto& [id, name] : by_id) names.push_back(name);
  const std::vector<int> aligned = align_classes(names, labels);
  if (aligned.empty()) {
    fail("its {} categories are not the model's {} classes; pass --labels with their names",
         names.size(), labels.size());
  }
  std::map<Index, int> classes;
  for (const auto& [id, name] : by_id) classes.emplace(id, aligned[classes.size()]);
  return classes;
}

/// Each picture is looked for, by the end of its path, below `folder`.
BoxedPictures read_coco(const Json& coco, const fs::path& folder, const Labels& labels) {
  std::multimap<std::string, std::string> by_name;
  for (const std::string& file : pictures_in(folder))
    by_name.emplace(fs::path(file).filename(), file);
  BoxedPictures set;
  std::map<std::string, std::size_t> positions;
  for (const Json& image : coco["images"].items()) {
    const fs::path listed = image["file_name"].string();
    const bool is_elsewhere = !fs::exists(folder / listed) && by_name.count(listed.filename()) == 1;
    positions[image["id"].dump()] = set.files.size();
    set.files.push_back(is_elsewhere ? by_name.find(listed.filename())->second
                                     : (folder / listed).string());
  }
  set.boxes.resize(set.files.size());
  const std::map<Index, int> classes = classes_of_categories(coco["categories"], labels);
  for (const Json& entry : coco["annotations"].items()) {
    const auto position = positions.find(entry["image_id"].dump());
    const auto category = classes.find(entry["category_id"].integer());
    const Json::Array& box = entry["bbox"].items();
    if (position == positions.end() || category == classes.end() || box.size() != 4) {
      fail("annotation {} lacks a listed image, a listed category or a bbox", entry["id"].dump());
    }
    const auto at = [&](int i) { return static_cast<float>(box[i].number()); };
    const std::string crowd = entry["iscrowd"].dump();
    set.boxes[position->second].push_back({category->second,
                                           {at(0), at(1), at(0) + at(2), at(1) + at(3)},
                                           crowd == "1" || crowd == "true"});
  }
  return set;
}

std::vector<fs::path> json_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& place : {folder, folder / "annotations"}) {
    std::error_code ignored;
    for (const fs::directory_entry& file : fs::directory_iterator(place, ignored)) {
      if (file.path().extension() == ".json") files.push_back(file);
    }
  }
  return files;
}

}  // namespace

BoxedPictures read_boxed(const fs::path& path, const Labels& labels) {
  const bool is_file = path.extension() == ".json";
  const std::vector<fs::path> lists = is_file ? std::vector{path} : json_files_in(path);
  if (!is_file && (lists.empty() || fs::is_directory(path / "labels"))) {
    return read_yolo_folder(path, labels);
  }
  if (lists.size() > 1) fail("{}: it has several JSON files; name one instead", path.string());
  fs::path folder = fs::absolute(lists[0]).parent_path();
  if (folder.filename() == "annotations") folder = folder.parent_path();
  return in_context(lists[0].string(), [&] {
    return read_coco(Json::parse(MappedFile::open(lists[0])->chars()), folder, labels);
  });
}

}  // namespace tercel
