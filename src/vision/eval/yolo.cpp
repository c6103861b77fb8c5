// YOLO's layout: a text file for each picture, and the classes' names in a file of the whole set.

#include <yaml.h>

#include <algorithm>
#include <cmath>

#include "base/mapped_file.h"
#include "base/strings.h"
#include "vision/eval/datasets.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

class YamlFile {
 public:
  explicit YamlFile(std::string_view source) {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    const std::shared_ptr<void> cleanup(&parser, yaml_parser_delete);
    yaml_parser_set_input_string(
        &parser, reinterpret_cast<const unsigned char*>(source.empty() ? "" : source.data()),
        source.size());
    if (yaml_parser_load(&parser, &document_) != 0) return;
    fail("line {}: it is not YAML ({})", parser.problem_mark.line + 1,
         parser.problem != nullptr ? parser.problem : "out of memory");
  }
  YamlFile(const YamlFile&) = delete;
  YamlFile& operator=(const YamlFile&) = delete;
  ~YamlFile() { yaml_document_delete(&document_); }

  /// What a key of the file holds: one word, a list, or words by their numbers.
  std::vector<std::string> words(std::string_view key) {
    for (const auto& [name, value] : pairs_of(yaml_document_get_root_node(&document_))) {
      if (word_at(name) == key) return words_at(value);
    }
    return {};
  }

 private:
  static std::span<const yaml_node_pair_t> pairs_of(const yaml_node_t* node) {
    if (node == nullptr || node->type != YAML_MAPPING_NODE) return {};
    return {node->data.mapping.pairs.start, node->data.mapping.pairs.top};
  }

  std::string word_at(int index) {
    const yaml_node_t& node = *yaml_document_get_node(&document_, index);
    if (node.type != YAML_SCALAR_NODE) return "";
    return {reinterpret_cast<const char*>(node.data.scalar.value), node.data.scalar.length};
  }

  std::vector<std::string> words_at(int index) {
    const yaml_node_t* node = yaml_document_get_node(&document_, index);
    if (node->type == YAML_SCALAR_NODE) return {word_at(index)};
    std::vector<std::string> all;
    if (node->type == YAML_SEQUENCE_NODE) {
      for (const int item :
           std::span(node->data.sequence.items.start, node->data.sequence.items.top)) {
        all.push_back(word_at(item));
      }
    }
    for (const auto& [number, word] : pairs_of(node)) {
      const std::size_t place = parse_number<std::uint16_t>(word_at(number));
      all.resize(std::max(all.size(), place + 1));
      all[place] = word_at(word);
    }
    return all;
  }

  yaml_document_t document_{};
};

bool is_yaml(const fs::path& path) { return is_listed(extension_of(path), ".yaml .yml"); }

/// From the folders between the pictures and the top of their data set.
YoloDescription find_description(const fs::path& pictures) {
  fs::path folder = (fs::absolute(pictures) / "").lexically_normal().parent_path();
  for (std::error_code ignored;; folder = folder.parent_path()) {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) files.push_back(entry);
    std::ranges::sort(files, {},
                      [](const fs::path& it) { return std::pair(it.stem() != "data", it); });
    for (const fs::path& file : files) {
      if (!is_yaml(file) || file.filename().string().starts_with('.')) continue;
      if (YoloDescription found = YoloDescription::read(file); !found.names.empty()) return found;
    }
    for (const char* name : {"classes.txt", "labels/classes.txt", "obj.names", "_darknet.labels"}) {
      if (fs::exists(folder / name, ignored)) return {read_label_lines(folder / name)};
    }
    const bool is_part =
        is_listed(folder.filename().string(), "images test train val valid validation") ||
        folder.parent_path().filename() == "images";
    if (!is_part) return {};
  }
}

void read_outline(std::span<const float> numbers, TrueObject& object) {
  std::vector<Vertex>& outline = object.outlines.emplace_back();
  object.box = {numbers[0], numbers[1], numbers[0], numbers[1]};
  for (std::size_t i = 0; i + 1 < numbers.size(); i += 2) {
    const float x = numbers[i];
    const float y = numbers[i + 1];
    outline.push_back({x, y});
    const Box box = object.box;
    object.box = {std::min(box.x1, x), std::min(box.y1, y), std::max(box.x2, x),
                  std::max(box.y2, y)};
  }
}

/// A class, and then an outline, or else a centre and a size. Keypoints may follow those, or a
/// score.
TrueObject parse_object(const std::string& line, const YoloDescription& set, bool wants_poses) {
  const std::vector<float> row = parse_numbers<float>(line);
  const auto is_far = [](float number) { return std::abs(number) > 2; };
  const auto refuse = [&] {
    fail("expected a class, then x, y, width and height or an outline, in 0..1; found '{:.60}'",
         line);
  };
  if (row.size() < 5 || row[0] < 0 || row[0] > 1e6 || row[0] != std::floor(row[0]) ||
      std::any_of(row.begin() + 1, row.end(), is_far)) {
    refuse();
  }
  TrueObject object{static_cast<int>(row[0])};
  const std::span<const float> rest = std::span(row).subspan(5);
  const bool is_pose = set.keypoints > 0 || wants_poses || rest.size() % 2 != 0;
  if (!rest.empty() && !is_pose) {
    read_outline(std::span(row).subspan(1), object);
    return object;
  }
  const std::size_t step = set.keypoints > 0 ? set.keypoint_size : rest.size() % 3 == 0 ? 3 : 2;
  if (std::min(row[3], row[4]) < 0 || (rest.size() > 1 && rest.size() % step != 0)) refuse();
  object.box = {row[1] - row[3] / 2, row[2] - row[4] / 2, row[1] + row[3] / 2, row[2] + row[4] / 2};
  constexpr double usual_fill = 0.53;  // Of its box by a person, as Ultralytics takes it.
  object.area = usual_fill * row[3] * row[4];
  for (std::size_t i = 0; i + step <= rest.size(); i += step) {
    const bool is_inside = std::min(rest[i], rest[i + 1]) >= 0;
    object.keypoints.push_back({rest[i], rest[i + 1],
                                step == 3   ? rest[i + 2]
                                : is_inside ? 1.0F
                                            : 0.0F});
  }
  return object;
}

/// Empty if the picture has no labels.
fs::path labels_of(const fs::path& picture) {
  for (const char* extension : {".txt", ".TXT"}) {
    for (const fs::path& list : {twin_path(picture, "images JPEGImages", "labels", extension),
                                 fs::path(picture).replace_extension(extension)}) {
      if (std::error_code ignored; fs::exists(list, ignored)) return list;
    }
  }
  return {};
}

std::vector<TrueObject> read_objects(const fs::path& list, const YoloDescription& set,
                                     const Labels& labels, bool wants_poses) {
  const Index classes = std::ssize(set.names.empty() ? labels : set.names);
  std::vector<TrueObject> objects;
  const std::vector<std::string> lines = read_lines(list);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    in_context(text("line {}", i + 1), [&] {
      const int class_id = objects.emplace_back(parse_object(lines[i], set, wants_poses)).class_id;
      if (classes == 0 || class_id < classes) return;
      fail("the {} has no class {}; its {} count from 0", set.names.empty() ? "model" : "data set",
           class_id, classes);
    });
  }
  return objects;
}

/// Whether nameless labels count COCO's 80 classes, where the model has unused ones among those, as
/// DETR has. Otherwise they count the model's own.
bool counts_as_coco(const AnnotatedPictures& set, const Labels& labels) {
  const std::vector<int> places = align_classes(coco_labels(), labels);
  if (std::ranges::count(places, -1) > 0 || !std::ranges::is_sorted(places)) return false;
  const bool has_cocos_gaps = places.back() - places.front() == 89;
  bool names_unused_class = false;
  for (const std::vector<TrueObject>& objects : set.objects) {
    for (const TrueObject& object : objects) {
      if (object.class_id >= std::ssize(places)) return false;
      names_unused_class |= is_listed(lowercase(labels[object.class_id]),
                                      "- n/a bg background __background__ unlabeled ??? dummy");
    }
  }
  return has_cocos_gaps || names_unused_class;
}

}  // namespace

YoloDescription YoloDescription::read(const fs::path& file) {
  return in_context(file.string(), [&] {
    YamlFile yaml(MappedFile::open(file)->chars());
    YoloDescription set{yaml.words("names")};
    if (const auto shape = yaml.words("kpt_shape"); shape.size() == 2) {
      set.keypoints = parse_number<int>(shape[0]);
      set.keypoint_size = shape[1] == "2" ? 2 : 3;
    }
    const fs::path root = listed_path(join(yaml.words("path")));
    const std::string part = listed_path(join(yaml.words("val")));
    // Roboflow's starts with a step up that it does not mean, and a root is often another
    // machine's.
    const fs::path here = fs::absolute(file).parent_path();
    for (const fs::path& place :
         {here / root / part, here / part, here / part.substr(part.starts_with("../") ? 3 : 0)}) {
      std::error_code ignored;
      if (!part.empty() && set.validation.empty() && fs::is_directory(place, ignored))
        set.validation = place;
    }
    return set;
  });
}

AnnotatedPictures read_yolo(const fs::path& path, const Labels& labels, bool wants_poses) {
  const YoloDescription description =
      is_yaml(path) ? YoloDescription::read(path) : find_description(path);
  const fs::path folder = is_yaml(path) ? description.validation : path;
  if (folder.empty())
    fail("{}: its `val` is no folder here; name the pictures' folder instead", path.string());
  AnnotatedPictures set{
      pictures_in(fs::is_directory(folder / "images") ? folder / "images" : folder), {}, true};
  for (const std::string& file : set.files) {
    std::vector<TrueObject>& objects = set.objects.emplace_back();
    const fs::path list = labels_of(file);
    if (list.empty()) continue;
    objects = in_context(list.string(),
                         [&] { return read_objects(list, description, labels, wants_poses); });
  }

  const Labels names =
      description.names.empty() && counts_as_coco(set, labels) ? coco_labels() : description.names;
  if (names.empty() || labels.empty()) return set;
  const std::vector<int> classes = align_classes(names, labels);
  for (std::vector<TrueObject>& objects : set.objects) {
    for (TrueObject& object : objects) {
      if (classes[object.class_id] < 0)
        in_context(path.string(), [&] { refuse_class(names[object.class_id], labels); });
      object.class_id = classes[object.class_id];
    }
  }
  return set;
}

}  // namespace tercel
