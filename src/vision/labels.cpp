#include "vision/labels.h"

#include <algorithm>

#include "base/strings.h"

namespace tercel {
namespace {

/// By COCO's category ids, from 0. Eleven of those are not in use.
constexpr std::string_view coco_categories =
    "-,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,"
    "backpack,umbrella,-,-,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,-,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,laptop,mouse,remote,keyboard,cell phone,"
    "microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,scissors,teddy bear,hair drier,"
    "toothbrush";

constexpr std::string_view voc_classes =
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,"
    "person,pottedplant,sheep,sofa,train,tvmonitor";

constexpr std::size_t synset_length = 9;

Labels listed(std::string_view names) {
  const auto pieces = split(names, ",");
  return {pieces.begin(), pieces.end()};
}

/// Blank lines are kept: a line's number is its class.
Labels lines_of(std::string_view rest) {
  Labels lines;
  while (!rest.empty()) {
    lines.emplace_back(trim(rest.substr(0, rest.find('\n'))));
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  }
  return lines;
}

bool starts_with_synset(std::string_view line) {
  return line.starts_with('n') && line.find_first_not_of("0123456789", 1) == synset_length &&
         (line[synset_length] == ' ' || line[synset_length] == '\t');
}

/// The quoted strings in a Python dict or list, such as {1: "o'clock", 0: 'person'}. A key that is
/// a number gives its string's place.
Labels python_strings(std::string_view rest) {
  constexpr std::size_t max_classes = 1 << 20;
  Labels strings;
  std::size_t place = 0;
  const auto take_key = [&](std::string_view key) {
    std::from_chars(key.data(), key.data() + key.size(), place);
  };
  for (std::size_t at = 0; (at = rest.find_first_of("'\"")) != std::string_view::npos;) {
    if (const auto before = split(rest.substr(0, at), "{,:"); !before.empty()) take_key(before[0]);
    std::string string;
    for (const char quote = rest[at++]; at < rest.size() && rest[at] != quote; ++at) {
      if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
      string += rest[at];
    }
    rest = trim(rest.substr(std::min(at + 1, rest.size())));
    if (rest.starts_with(':')) {
      take_key(string);
      continue;
    }
    if (place >= max_classes) fail("class {} is past the limit of {}", place, max_classes);
    strings.resize(std::max(strings.size(), place + 1));
    strings[place++] = std::move(string);
  }
  return strings;
}

}  // namespace

Labels read_label_lines(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    Labels lines = read_lines(path);
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    if (lines.empty()) fail("it is empty; put each class's name on a line");
    for (std::size_t i = 0; i < lines.size(); ++i) {
      std::ranges::replace(lines[i], '\t', ' ');
      if (printable(lines[i]) == lines[i]) continue;
      fail("line {}: '{}' is not plain UTF-8 text; save the file as that", i + 1,
           lines[i].substr(0, 60));
    }
    return lines;
  });
}

std::string read_labels_file(const std::filesystem::path& path) {
  return join(read_label_lines(path), "\n");
}

Labels given_labels(const Settings& settings) {
  Labels labels = settings.get_quietly("labels", "", lines_of);
  if (labels.empty()) labels = python_strings(settings.entry("names"));
  for (std::string& label : labels) {
    label = printable(starts_with_synset(label) ? trim(label.substr(synset_length)) : label);
  }
  return labels;
}

Labels given_synsets(const Settings& settings) {
  Labels synsets = lines_of(settings.given("labels"));
  for (std::string& line : synsets) line.resize(starts_with_synset(line) ? synset_length : 0);
  return synsets;
}

Labels coco_labels() {
  Labels labels = listed(coco_categories);
  std::erase(labels, "-");
  return labels;
}

Labels built_in_labels(Index classes, Settings& settings) {
  Labels labels;
  if (classes == 20) labels = listed(voc_classes);
  if (classes == 80) labels = coco_labels();
  if (classes == 90 || classes == 91) labels = listed(coco_categories);
  if (!labels.empty()) settings.assume_labels(classes == 20 ? "VOC" : "COCO");
  if (classes == 90) labels.erase(labels.begin());
  return labels;
}

Labels fit_labels(Labels labels, Index classes, const Settings& settings) {
  // Blank lines hold a class's place, unless the count shows that they are only spacing.
  if (std::ssize(labels) - std::ranges::count(labels, "") == classes) std::erase(labels, "");
  if (std::ssize(labels) == classes + 1) {
    constexpr const char* backgrounds = "background __background__ unlabeled ??? dummy";
    if (is_listed(lowercase(labels.front()), backgrounds)) labels.erase(labels.begin());
  }
  const bool may_be_short = labels.empty() || !settings.given("partial_labels").empty();
  if (std::ssize(labels) > classes || (std::ssize(labels) < classes && !may_be_short)) {
    fail(
        "the model has {} classes, but there are {} labels; give --labels a file with a line for "
        "each class",
        classes, labels.size());
  }
  labels.resize(classes);
  for (int i = 0; i < classes; ++i) labels[i] = label_of(labels, i);
  return labels;
}

std::string label_of(const Labels& labels, int class_id) {
  const bool is_named = class_id >= 0 && class_id < std::ssize(labels) && !labels[class_id].empty();
  return is_named ? labels[class_id] : text("{}", class_id);
}

}  // namespace tercel
