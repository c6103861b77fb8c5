// COCO's layout: one JSON file for the whole set.

#include <algorithm>
#include <cmath>

#include "base/decode_file.h"
#include "base/json.h"
#include "base/strings.h"
#include "vision/eval/datasets.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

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

struct Category {
  std::string name;
  int class_id = -1;  ///< The model's, if it has one.
};

std::map<Index, Category> read_categories(const Json& coco, const Labels& labels) {
  std::map<Index, Category> by_id;
  for_each_in(coco, "categories", [&](const Json& entry) {
    by_id[parse_number<Index>(id_text(member(entry, "id")))].name =
        as_string(member(entry, "name"));
  });
  // Roboflow lists the whole set's name first, as the parent of the real categories.
  const Json& listed = member(coco, "categories");
  const bool has_parent = listed.size() > 1 && member(listed[0], "supercategory") == "none" &&
                          member(listed[1], "supercategory") == member(listed[0], "name");
  const auto first = std::next(by_id.begin(), has_parent && by_id.size() != labels.size() ? 1 : 0);
  Labels names;
  for (auto entry = first; entry != by_id.end(); ++entry) names.push_back(entry->second.name);
  auto entry = first;
  for (const int class_id : align_classes(names, labels)) (entry++)->second.class_id = class_id;
  return by_id;
}

double position_in(const Json& number) {
  constexpr double farthest = 1e6;
  const double position = as_number(number);
  if (std::abs(position) > farthest) fail("{} is past the limit of a million pixels", position);
  return position;
}

/// Each count takes five bits a letter, with a sixth to say that more follow. From the fourth on,
/// what is stored is the change from the count two before.
std::vector<Index> counts_in(std::string_view letters) {
  std::vector<Index> counts;
  Index count = 0;
  int shift = 0;
  for (const char letter : letters) {
    const Index code = letter - '0';
    if (code < 0 || code > 63 || shift > 30) fail("a mask's counts are damaged");
    count |= (code & 31) << shift;
    shift += 5;
    if ((code & 32) != 0) continue;
    if ((code & 16) != 0) count -= Index{1} << shift;
    counts.push_back(count + (counts.size() > 2 ? counts[counts.size() - 2] : 0));
    count = shift = 0;
  }
  return counts;
}

void read_shape(const Json& shape, TrueObject& object) {
  if (shape.is_array()) {
    for (const Json& numbers : shape) {
      if (!numbers.is_array() || numbers.size() < 6) continue;
      std::vector<Vertex>& outline = object.outlines.emplace_back();
      for (std::size_t i = 0; i + 1 < numbers.size(); i += 2) {
        outline.push_back({position_in(numbers[i]), position_in(numbers[i + 1])});
      }
    }
  } else if (const Json& size = member(shape, "size"); size.is_array() && size.size() == 2) {
    object.runs = {as_integer(size[0]), as_integer(size[1])};
    const Json& counts = member(shape, "counts");
    if (counts.is_string()) {
      object.runs.counts = counts_in(as_string(counts));
    } else {
      for (const Json& count : counts) object.runs.counts.push_back(as_integer(count));
    }
    const auto is_wild = [](Index count) { return count < 0 || count > Index{1} << 31; };
    if (std::ranges::any_of(object.runs.counts, is_wild)) fail("a mask's counts are damaged");
  }
}

TrueObject read_object(const Json& entry, int class_id) {
  const auto at = [](const Json& list, std::size_t i) {
    return static_cast<float>(as_number(list[i]));
  };
  const Json& box = member(entry, "bbox");
  TrueObject object{class_id,
                    {at(box, 0), at(box, 1), at(box, 0) + at(box, 2), at(box, 1) + at(box, 3)},
                    is_listed(to_line(member(entry, "iscrowd")), R"(1 1.0 "1" true)")};
  read_shape(member(entry, "segmentation"), object);
  const Json& points = member(entry, "keypoints");
  for (std::size_t i = 0; points.is_array() && i + 2 < points.size(); i += 3) {
    object.keypoints.push_back({at(points, i), at(points, i + 1), at(points, i + 2)});
  }
  const Json& area = member(entry, "area");
  object.area = area.is_number() ? as_number(area) : at(box, 2) * at(box, 3);
  return object;
}

/// Each picture is looked for, by the end of its path, below `folder`.
AnnotatedPictures read_annotations(const Json& coco, const fs::path& folder, const Labels& labels) {
  std::multimap<std::string, std::string> by_name;
  for (const std::string& file : pictures_in(folder))
    by_name.emplace(fs::path(file).filename(), file);
  AnnotatedPictures set;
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
  set.objects.resize(set.files.size());
  const std::map<Index, Category> classes = read_categories(coco, labels);
  for_each_in(coco, "annotations", [&](const Json& entry) {
    const auto position = positions.find(id_text(member(entry, "image_id")));
    const auto category = classes.find(parse_number<Index>(id_text(member(entry, "category_id"))));
    const Json& box = member(entry, "bbox");
    if (position == positions.end() || category == classes.end() || !box.is_array() ||
        box.size() != 4) {
      fail("it lacks a listed image, a listed category or a bbox");
    }
    const auto& [name, class_id] = category->second;
    if (class_id < 0) refuse_class(name, labels);
    set.objects[position->second].push_back(read_object(entry, class_id));
  });
  return set;
}

}  // namespace

std::vector<fs::path> coco_files_in(const fs::path& folder) {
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

AnnotatedPictures read_coco(const fs::path& file, const Labels& labels) {
  const fs::path folder = folder_described_by(file);
  return in_context(file.string(), [&] {
    const auto parse = [](const MappedFile& contents) { return parse_json(contents.chars()); };
    return read_annotations(decode_file(file, parse), folder, labels);
  });
}

}  // namespace tercel
