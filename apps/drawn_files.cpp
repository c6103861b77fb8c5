#include "drawn_files.h"

#include <map>
#include <set>

#include "base/atomic_file.h"
#include "command_line.h"
#include "video/footprint.h"
#include "vision/picture_files.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> by_name(const std::string& output, std::size_t count) {
  const std::string shown = printable(output);
  if (!is_writable_format(output)) {
    throw UsageError(text("{}: name a .jpg or a .png file, or a folder with / at its end", shown));
  }
  const auto numbered = video::NumberedName::of(output);
  if (!numbered && count > 1) {
    throw UsageError(
        text("{} cannot hold {} pictures; name a folder, or put %i in the name for their numbers",
             shown, count));
  }
  std::vector<std::string> files(count, output);
  for (Index i = 0; numbered && i < std::ssize(files); ++i) files[i] = numbered->with(i);
  return files;
}

}  // namespace

std::vector<std::string> names_in_folder(const fs::path& folder,
                                         const std::vector<std::string>& sources,
                                         const std::string& extension) {
  std::vector<std::string> files;
  std::set<std::string> taken;
  std::map<std::string, int> copies;  // So far, by name: searching from 2 would be quadratic.
  for (const fs::path source : sources) {
    const std::string stem = source.stem();
    const std::string ending = !extension.empty()           ? extension
                               : is_writable_format(source) ? source.extension().string()
                                                            : ".png";
    std::string name = stem + ending;
    int& copy = copies.emplace(lowercase(name), 1).first->second;
    while (!taken.insert(lowercase(name)).second) name = text("{}_{}{}", stem, ++copy, ending);
    files.push_back(folder / name);
  }
  return files;
}

DrawnFiles::DrawnFiles(const std::vector<std::string>& sources, const std::string& output,
                       FileGuard& guard, const std::string& extension)
    : overwrites_(guard.overwrites) {
  if (output.empty()) {
    sources_ = find_pictures(sources);
    return;
  }
  std::error_code ignored;
  const bool is_folder = fs::is_directory(output, ignored) || !fs::path(output).has_extension();
  const std::vector<FileSeries> results =
      is_folder ? std::vector{FileSeries{fs::path(output) / "", [](const auto&) { return true; }}}
                : video::files_written_by({video::Address::Kind::pictures, output});
  for (const std::string& source : sources) {
    std::ranges::move(video::without_earlier_results(find_pictures({source}), results),
                      std::back_inserter(sources_));
  }
  files_ =
      is_folder ? names_in_folder(output, sources_, extension) : by_name(output, sources_.size());
  try {
    for (const std::string& source : sources_) guard.reads(source);
    for (const std::string& file : files_) guard.writes(file);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void DrawnFiles::save(const Image& image, std::size_t number) const {
  image.save(prepared(number), overwrites_);
}

void DrawnFiles::save(Image image, const Result& result, std::size_t number) const {
  save_drawn(std::move(image), result, prepared(number), overwrites_);
}

fs::path DrawnFiles::prepared(std::size_t number) const {
  fs::path file = files_.at(number);
  if (file.has_parent_path()) create_folder(file.parent_path());
  return file;
}

}  // namespace tercel::cli
