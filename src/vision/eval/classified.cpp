#include <algorithm>
#include <set>

#include "base/strings.h"
#include "vision/eval/datasets.h"
#include "vision/picture_files.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// Lines of a file's name, which may hold spaces, and then its class's number.
ClassifiedPictures read_class_list(const fs::path& list, Index classes) {
  ClassifiedPictures set;
  std::size_t number = 0;
  for (const std::string& line : read_lines(list)) {
    ++number;
    if (line.empty()) continue;
    in_context(text("line {}", number), [&] {
      const std::size_t gap = line.find_last_of(" \t");
      if (gap == std::string::npos) fail("expected a file's name and a class's number");
      const int class_id = parse_number<int>(line.substr(gap + 1));
      if (class_id < 0 || class_id >= classes) fail("the model has no class {}", class_id);
      set.files.push_back(list.parent_path() / listed_path(std::string(trim(line.substr(0, gap)))));
      set.classes.push_back(class_id);
    });
  }
  return set;
}

/// By name, synset or number if that works for all folders, else by their alphabetical order.
std::map<std::string, int> classes_of_folders(const std::set<std::string>& names,
                                              const Labels& labels, const Labels& synsets) {
  const auto plain = [](const std::string& name) {
    std::string words = lowercase(name.substr(0, name.find(',')));
    std::ranges::replace(words, '_', ' ');
    return words;
  };
  std::map<std::string, int> known;
  for (int i = 0; i < std::ssize(labels); ++i) known.emplace(plain(labels[i]), i);
  for (int i = 0; i < std::ssize(labels); ++i) known.emplace(text("{}", i), i);
  // A model's leading background class has no synset.
  const int shift = static_cast<int>(std::ssize(labels) - std::ssize(synsets));
  for (int i = 0; i < std::ssize(synsets); ++i) known.emplace(synsets[i], i + shift);

  const auto unknown =
      std::ranges::find_if(names, [&](const auto& name) { return !known.contains(plain(name)); });
  if (unknown != names.end() && names.size() != labels.size()) {
    fail(
        "the subfolder '{}' is none of the model's classes; name subfolders by label, synset or "
        "number, or pass --labels",
        *unknown);
  }
  std::map<std::string, int> classes;
  for (const std::string& name : names) {
    classes.emplace(name, unknown == names.end() ? known.at(plain(name)) : classes.size());
  }
  return classes;
}

}  // namespace

ClassifiedPictures read_classified(const fs::path& folder, const Labels& labels,
                                   const Labels& synsets) {
  if (const fs::path list = folder / "labels.txt"; fs::exists(list)) {
    return in_context(list.string(), [&] { return read_class_list(list, std::ssize(labels)); });
  }
  ClassifiedPictures set{pictures_in(folder)};
  std::vector<std::string> folders;
  for (const std::string& file : set.files) {
    const fs::path inside = fs::path(file).lexically_relative(folder);
    if (!inside.has_parent_path()) {
      fail("{} has no class; put it in its class's subfolder, or list it in labels.txt", file);
    }
    folders.push_back(*inside.begin());
  }
  const auto classes = in_context(folder.string(), [&] {
    return classes_of_folders({folders.begin(), folders.end()}, labels, synsets);
  });
  for (const std::string& name : folders) set.classes.push_back(classes.at(name));
  return set;
}

}  // namespace tercel
