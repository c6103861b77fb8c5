#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/mapped_file.h"
#include "base/strings.h"
#include "vision/eval/datasets.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// The position of `name` among `labels` in any case, or their number.
Index class_named(const std::string& name, const Labels& labels) {
  return std::ranges::find(labels, lowercase(trim(name)), lowercase) - labels.begin();
}

/// The model's class for each of a data set's, by name if the model knows all the names, else by
/// position if it has as many. Empty if neither holds.
std::vector<int> align_classes(const Labels& names, const Labels& labels) {
  std::vector<int> classes;
  for (const std::string& name : names) {
    const Index found = class_named(name, labels);
    if (found < std::ssize(labels)) classes.push_back(static_cast<int>(found));
  }
  if (classes.size() == names.size()) return classes;
  classes.clear();
  for (int i = 0; names.size() == labels.size() && i < std::ssize(names); ++i) classes.push_back(i);
  return classes;
}

/// A class, below `class_count` unless that is zero, and then a centre and a size.
TrueBox parse_yolo_box(const std::string& line, Index class_count) {
  const std::vector<float> row = parse_numbers<float>(line);
  if (row.size() != 5 || row[0] < 0 || row[0] > 1e6 || row[0] != std::floor(row[0]) ||
      std::max({row[1], row[2], row[3], row[4]}) > 2 || std::min(row[3], row[4]) < 0) {
    fail("expected a class, then x, y, width and height in 0..1; found '{}'", line.substr(0, 60));
  }
  const int class_id = static_cast<int>(row[0]);
  if (class_count > 0 && class_id >= class_count) {
    fail("the model has no class {}; its {} count from 0", class_id, class_count);
  }
  return {class_id,
          {row[1] - row[3] / 2, row[2] - row[4] / 2, row[1] + row[3] / 2, row[2] + row[4] / 2}};
}

/// `classes` renumbers the classes, unless it is empty.
std::vector<TrueBox> read_yolo_boxes(const fs::path& path, const std::vector<int>& classes,
                                     Index class_count) {
  std::vector<TrueBox> boxes;
  const std::vector<std::string> lines = read_lines(path);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    TrueBox box =
        in_context(text("line {}", i + 1), [&] { return parse_yolo_box(lines[i], class_count); });
    if (box.class_id < std::ssize(classes)) box.class_id = classes[box.class_id];
    boxes.push_back(box);
  }
  return boxes;
}

BoxedPictures read_yolo_folder(const fs::path& folder, const Labels& labels) {
  const bool is_split = fs::is_directory(folder / "images");
  const fs::path pictures = is_split ? folder / "images" : folder;
  // YOLO's files number COCO's classes without the gaps that DETR keeps.
  const std::vector<int> classes =
      labels.size() == 80 ? std::vector<int>() : align_classes(coco_labels(), labels);
  BoxedPictures set{pictures_in(pictures), {}, true};
  for (const std::string& file : set.files) {
    fs::path list =
        is_split ? folder / "labels" / fs::path(file).lexically_relative(pictures) : fs::path(file);
    set.boxes.emplace_back();
    if (!fs::exists(list.replace_extension(".txt")) && !fs::exists(list.replace_extension(".TXT")))
      continue;
    set.boxes.back() = in_context(
        list.string(), [&] { return read_yolo_boxes(list, classes, std::ssize(labels)); });
  }
  return set;
}

/// Hands `take` each item of one of COCO's lists. Errors say which.
void for_each_in(const Json& coco, const char* list, const std::function<void(const Json&)>& take) {
  const Json& items = member(coco, list);
  if (!items.is_array() || items.empty())
    fail("it has no \"{}\"; name a COCO file of annotations", list);
  for (std::size_t i = 0; i < items.size(); ++i) {
    in_context(text("{}[{}]", list, i), [&] { take(items[i]); });
  }
}

/// Tools write an id as 7, 7.0 or "7".
std::string id_text(const Json& id) {
  return id.is_number_integer() ? text("{}", as_integer(id))
         : id.is_number()       ? text("{:.17g}", as_number(id))
                                : as_string(id);
}

std::map<Index, int> classes_of_categories(const Json& coco, const Labels& labels) {
  std::map<Index, std::string> by_id;
  for_each_in(coco, "categories", [&](const Json& entry) {
    by_id[parse_number<Index>(id_text(member(entry, "id")))] = as_string(member(entry, "name"));
  });
  Labels names;
  for (const auto& [id, name] : by_id) names.push_back(name);
  const std::vector<int> aligned = align_classes(names, labels);
  if (aligned.empty()) {
    const auto is_unknown = [&](const auto& it) {
      return class_named(it, labels) == std::ssize(labels);
    };
    fail("the category '{}' is none of the model's {} classes; pass --labels with their names",
         *std::ranges::find_if(names, is_unknown), labels.size());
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
  for_each_in(coco, "images", [&](const Json& image) {
    const fs::path listed = listed_path(as_string(member(image, "file_name")));
    const std::string id = id_text(member(image, "id"));
    if (!positions.emplace(id, set.files.size()).second) fail("another has the id {} too", id);
    std::error_code ignored;
    const bool is_elsewhere =
        !fs::exists(folder / listed, ignored) && by_name.count(listed.filename()) == 1;
    set.files.push_back(is_elsewhere ? by_name.find(listed.filename())->second
                                     : (folder / listed).string());
  });
  set.boxes.resize(set.files.size());
  const std::map<Index, int> classes = classes_of_categories(coco, labels);
  for_each_in(coco, "annotations", [&](const Json& entry) {
    const auto position = positions.find(id_text(member(entry, "image_id")));
    const auto category = classes.find(parse_number<Index>(id_text(member(entry, "category_id"))));
    const Json& box = member(entry, "bbox");
    if (position == positions.end() || category == classes.end() || !box.is_array() ||
        box.size() != 4) {
      fail("it lacks a listed image, a listed category or a bbox");
    }
    const auto at = [&](int i) { return static_cast<float>(as_number(box[i])); };
    set.boxes[position->second].push_back(
        {category->second,
         {at(0), at(1), at(0) + at(2), at(1) + at(3)},
         is_listed(to_line(member(entry, "iscrowd")), R"(1 1.0 "1" true)")});
  });
  return set;
}

std::vector<fs::path> json_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& place : {folder, folder / "annotations"}) {
    std::error_code ignored;
    for (const fs::directory_entry& file : fs::directory_iterator(place, ignored)) {
      const bool is_hidden = file.path().filename().string().starts_with('.');
      if (extension_of(file) == ".json" && !is_hidden) files.push_back(file);
    }
  }
  return files;
}

}  // namespace

BoxedPictures read_boxed(const fs::path& path, const Labels& labels) {
  const bool is_file = extension_of(path) == ".json";
  const std::vector<fs::path> lists = is_file ? std::vector{path} : json_files_in(path);
  if (!is_file && (lists.empty() || fs::is_directory(path / "labels"))) {
    return read_yolo_folder(path, labels);
  }
  if (lists.size() > 1) fail("{}: it has several JSON files; name one instead", path.string());
  fs::path folder = fs::absolute(lists[0]).parent_path();
  if (folder.filename() == "annotations") folder = folder.parent_path();
  return in_context(lists[0].string(), [&] {
    return read_coco(parse_json(MappedFile::open(lists[0])->chars()), folder, labels);
  });
}

}  // namespace tercel
